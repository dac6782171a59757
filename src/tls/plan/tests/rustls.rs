//! Real rustls handshakes in memory: every record and write of both sides.

use super::*;
use crate::{
    algorithm::Group,
    compress::Compression,
    handshake::MessageKind,
    network::Network,
    peer::{Identity, Peers},
    tls::{self, CertificateMessage, LIMITS, Options, Stack},
    units::Bytes,
};

fn options() -> Options {
    Options { stack: Stack::Rustls, server_name: Some("www.example.com".into()), ..Options::default() }
}

fn peers(server: &Chain, client: Option<&Chain>, options: &Options) -> Peers {
    Peers::new(&Identity::size_only(server), client.map(Identity::size_only).as_ref(), options).unwrap()
}

/// Runs a full handshake and then a resumed one.
fn assert_planned(server: &Chain, client: Option<&Chain>, options: &Options) {
    let peers = peers(server, client, options);
    for resume in [false, true] {
        let turns = peers.handshake().unwrap();
        let plan = tls::plan(server, client, &Options { resume, ..options.clone() }, &Network::default()).unwrap();
        for side in Side::BOTH {
            let real: Vec<Vec<u8>> = turns.iter().filter(|turn| turn.0 == side).map(|turn| turn.1.clone()).collect();
            let case = format!("{side}, resumed: {resume}, {:?}", options.compression);
            assert_eq!(planned_records(&plan, side), real_records(&real), "{case}");
            assert_eq!(planned_writes(&plan, side), real_writes(&real), "{case}");
        }
    }
}

#[test]
fn each_chain_is_sent_as_planned_with_and_without_compression() {
    for name in ["p256", "rsa2048", "mldsa65", "slhroot"] {
        let server = chain(&format!("chains/{name}.pem"));
        for compression in Compression::ALL.iter().copied().map(Some).chain([None]) {
            assert_planned(&server, None, &Options { compression, ..options() });
        }
    }
}

#[test]
fn a_retry_a_staple_a_ca_list_and_a_client_chain_are_sent_as_planned() {
    let (server, client) = (chain("chains/mldsa44.pem"), chain("chains/mldsa87.pem"));
    for compression in [None, Some(Compression::Brotli)] {
        let staple = Some(server.leaf().der()[..500].to_vec());
        let ca_names = vec![Bytes(90); 144];
        let options = Options { compression, staple, ca_names, hello_retry: true, tickets: Some(3), ..options() };
        assert_planned(&server, Some(&client), &options);
    }
}

#[test]
fn another_group_and_an_address_for_a_name_are_sent_as_planned() {
    let options = Options { group: Group::X25519, server_name: Some("192.0.2.1".into()), ..options() };
    assert_planned(&chain("chains/p256.pem"), None, &options);
}

#[test]
fn the_shuffled_server_name_stays_within_its_planned_place() {
    let server = chain("chains/p256.pem");
    let place = tls::server_name_place(&server, &options(), &Network::default()).unwrap();
    for _ in 0..50 {
        let hello = &peers(&server, None, &options()).handshake().unwrap()[0].1;
        let start = Bytes::from(memchr::memmem::find(hello, b"www.example.com").unwrap());
        assert!((place.earliest.start..=place.latest.start).contains(&start), "{start} is not in {place:?}");
    }
}

#[test]
fn a_chain_past_the_limit_gets_the_error_in_the_table() {
    let limit = LIMITS.iter().find(|limit| limit.stack == "rustls").unwrap();
    let server = chain("chains/p256.pem");
    for (staple, is_refused) in [(63_800, false), (64_100, true)] {
        let options = Options { staple: Some(vec![0; staple]), ..options() };
        let check =
            limit.check(MessageKind::Certificate, CertificateMessage::new(&server, options.staple.as_deref()).bytes());
        let error = peers(&server, None, &options).handshake().err().map(|error| error.to_string());
        assert_eq!(check.counted > check.limit, is_refused);
        assert_eq!(error, is_refused.then(|| format!("rustls: {}", check.error)));
    }
}
