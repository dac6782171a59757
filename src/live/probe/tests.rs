//! Against servers on loopback. tests/external/openssl.rs has OpenSSL and nginx.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use super::*;
use crate::{
    live::peer::{Identity, Peers},
    model::network::Side,
    tls,
};

fn fetch_from(timeout: Nanos, serve: impl FnOnce(TcpStream) + Send) -> Result<Probed> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = Address { host: "127.0.0.1".into(), port: listener.local_addr().unwrap().port() };
    thread::scope(|scope| {
        scope.spawn(|| serve(listener.accept().unwrap().0));
        fetch(&address, Some("www.example.com"), timeout)
    })
}

#[test]
fn the_chain_staple_group_and_compression_are_those_that_were_sent() {
    let chain = Chain::built_in().unwrap().pop().unwrap().1;
    for (compression, group) in [(Some(Compression::Zstd), "secp384r1"), (None, "X25519MLKEM768")] {
        let (group, staple) = (group.parse().unwrap(), Some(vec![7; 471]));
        let options = tls::Options { compression, group, staple: staple.clone(), ..tls::Options::default() };
        let peers = Peers::new(&Identity::size_only(&chain), None, &options).unwrap();
        let mut server = peers.connection(Side::Server).unwrap();
        let probed = fetch_from(Nanos::secs(60), |mut stream| drop(server.complete_io(&mut stream))).unwrap();
        assert_eq!((&probed.chain, probed.staple, probed.version), (&chain, staple, "1.3"));
        assert_eq!((probed.group, probed.compression), (Some(group), compression));
    }
}

#[test]
fn a_server_that_trickles_bytes_meets_the_deadline() {
    let error = fetch_from(Nanos::millis(500), |mut stream| {
        let mut bytes: &[u8] = &[22, 3, 3, 0x30, 0];
        while stream.write_all(bytes).is_ok() {
            bytes = &[0];
            thread::sleep(Nanos::millis(20).into());
        }
    });
    assert!(error.unwrap_err().to_string().ends_with("sent no chain within 500 ms"));
}

#[test]
fn a_server_that_speaks_no_tls_is_named_as_such() {
    let error = fetch_from(Nanos::secs(60), |mut stream| {
        stream.write_all(b"220 mail.example.com ESMTP\r\n").unwrap();
        drop(stream.read_to_end(&mut Vec::new()));
    });
    assert!(error.unwrap_err().to_string().contains("does not speak TLS"));
}
