//! Against servers on loopback. tests/external has OpenSSL, nginx and Caddy.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
};

use super::*;
use crate::{
    base::units::Bytes,
    live::peer::{Identity, Peers},
    model::network::Side,
    pki::chain::Chain,
    tls::{self, compress::Compression, dissect::Version},
};

/// `serve` gets each of the two connections.
fn fetch_from(scheme: &str, timeout: Nanos, serve: impl Fn(TcpStream) + Sync) -> Result<Probed> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = Address::parse(&format!("{scheme}://{}", listener.local_addr().unwrap())).unwrap();
    let mut scenario = Scenario::default();
    scenario.tls.server_name = Some("www.example.com".into());
    thread::scope(|scope| {
        for _ in Persona::ALL {
            scope.spawn(|| serve(listener.accept().unwrap().0));
        }
        probe(&address, &scenario, timeout)
    })
}

fn built_in(index: usize) -> Chain {
    Chain::built_in().unwrap().swap_remove(index).1
}

fn answer(peers: &Peers, mut stream: TcpStream) {
    drop(peers.connection(Side::Server).unwrap().complete_io(&mut stream));
}

#[test]
fn the_chain_staple_group_and_compression_are_those_that_were_sent() {
    let chain = built_in(0);
    for (compression, group, is_retried) in
        [(Some(Compression::Zstd), "secp384r1", true), (None, "X25519MLKEM768", false)]
    {
        let (group, staple) = (group.parse().ok(), Some(vec![7; 471]));
        let options = tls::Options { compression, group, staple: staple.clone(), ..tls::Options::default() };
        let peers = Peers::new(&Identity::size_only(&chain), None, &options).unwrap();
        let probed = fetch_from("https", Nanos::secs(60), |stream| answer(&peers, stream)).unwrap();
        let visit = probed.best();
        assert_eq!((&visit.chain, &visit.staple, visit.version), (&chain, &staple, Version::Tls13));
        assert_eq!((visit.group, visit.compression, visit.hello_retry), (group, compression, is_retried));
        // The classical client has no group in common with a server that takes only the hybrid.
        assert_eq!(probed.visited(Persona::Classical).is_ok(), is_retried);
    }
}

#[test]
fn a_request_for_a_certificate_is_kept_with_its_names() {
    let (identity, ca_names) = (Identity::size_only(&built_in(0)), vec![Bytes(90); 3]);
    let options = tls::Options { ca_names: ca_names.clone(), group: "X25519".parse().ok(), ..tls::Options::default() };
    let peers = Peers::new(&identity, Some(&identity), &options).unwrap();
    let probed = fetch_from("https", Nanos::secs(60), |stream| answer(&peers, stream)).unwrap();
    assert_eq!(probed.best().ca_names, Some(ca_names));
}

#[test]
fn each_protocol_is_spoken_up_to_its_start_of_tls() {
    let options = tls::Options { group: "X25519".parse().ok(), ..tls::Options::default() };
    let peers = Peers::new(&Identity::size_only(&built_in(0)), None, &options).unwrap();
    let dialogues: [(&str, &[(&str, &str)]); 3] = [
        ("smtp", &[("", "220 mail\r\n"), ("EHLO", "250-mail\r\n250 STARTTLS\r\n"), ("STARTTLS", "220 go\r\n")]),
        ("imap", &[("", "* OK ready\r\n"), ("a STARTTLS", "* CAPABILITY IMAP4rev2\r\na OK go\r\n")]),
        ("postgres", &[("\0\0\0\x08", "S")]),
    ];
    for (scheme, steps) in dialogues {
        let probed = fetch_from(scheme, Nanos::secs(60), |mut stream| {
            for (expected, reply) in steps {
                let mut command = Vec::new();
                let end = if scheme == "postgres" { b'/' } else { b'\n' };
                if !expected.is_empty() {
                    BufReader::new(&stream).read_until(end, &mut command).unwrap();
                }
                assert!(command.starts_with(expected.as_bytes()), "{scheme}: {command:?}");
                stream.write_all(reply.as_bytes()).unwrap();
            }
            answer(&peers, stream);
        });
        assert_eq!(probed.unwrap().best().chain, built_in(0), "{scheme}");
    }
}

#[test]
fn a_server_that_trickles_bytes_meets_the_deadline() {
    let error = fetch_from("https", Nanos::millis(500), |mut stream| {
        let mut bytes: &[u8] = &[22, 3, 3, 0x30, 0];
        while stream.write_all(bytes).is_ok() {
            bytes = &[0];
            thread::sleep(Nanos::millis(20).into());
        }
    });
    assert!(error.unwrap_err().to_string().ends_with("did not finish the handshake within 500 ms"));
}

#[test]
fn a_server_that_speaks_no_tls_is_named_as_such() {
    let error = fetch_from("https", Nanos::secs(60), |mut stream| {
        stream.write_all(b"220 mail.example.com ESMTP\r\n").unwrap();
        drop(stream.read_to_end(&mut Vec::new()));
    });
    assert!(error.unwrap_err().to_string().contains("give --starttls"));
}
