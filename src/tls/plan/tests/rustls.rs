//! Real rustls handshakes in memory: every record and write of both sides.

use ::rustls::{ClientConfig, ClientConnection, Connection, RootCertStore, crypto::aws_lc_rs};

use super::*;
use crate::{
    base::units::Bytes,
    live::peer::{Identity, Peers},
    model::{handshake::MessageKind, network::Network},
    pki::algorithm::Group,
    tls::{CertificateMessage, Options, compress::Compression, dissect::Version},
};

fn options() -> Options {
    Options {
        version: Some(Version::Tls13),
        group: Some(Group::X25519_MLKEM768),
        server_name: Some("www.example.com".into()),
        ..Options::default()
    }
}

fn peers(server: &Chain, client: Option<&Chain>, options: &Options) -> Peers {
    Peers::new(&Identity::size_only(server), client.map(Identity::size_only).as_ref(), options).unwrap()
}

/// Runs a full handshake and then a resumed one.
fn assert_planned(server: &Chain, client: Option<&Chain>, options: &Options) {
    assert_planned_by(&peers(server, client, options), server, client, options);
}

fn assert_planned_by(peers: &Peers, server: &Chain, client: Option<&Chain>, options: &Options) {
    for resume in [false, true] {
        let turns = peers.handshake().unwrap();
        let plan = Pair::of("rustls", server, client).plan(&Options { resume, ..options.clone() }).unwrap();
        let case = format!("resumed: {resume}, {:?}", options.compression);
        for side in Side::BOTH {
            let real: Vec<Vec<u8>> = turns.iter().filter(|turn| turn.0 == side).map(|turn| turn.1.clone()).collect();
            assert_eq!(planned_records(&plan, side), real_records(&real), "{side}, {case}");
        }
        // These peers read all that waits before they write, so an early ChangeCipherSpec shares its turn.
        let planned_turns = plan.flights.chunk_by(|a, b| a.from == b.from);
        let planned_turns: Vec<Bytes> = planned_turns.map(|turn| turn.iter().map(Flight::bytes).sum()).collect();
        assert_eq!(planned_turns, turns.iter().map(|turn| Bytes::of(&turn.1)).collect::<Vec<_>>(), "{case}");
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
        let options = Options { compression, staple, ca_names, hello_retry: Some(true), tickets: Some(3), ..options() };
        assert_planned(&server, Some(&client), &options);
    }
}

#[test]
fn another_group_and_an_address_for_a_name_are_sent_as_planned() {
    let options = Options { group: Some(Group::X25519), server_name: Some("192.0.2.1".into()), ..options() };
    assert_planned(&chain("chains/p256.pem"), None, &options);
}

#[test]
fn tls_1_2_is_sent_as_planned_with_and_without_a_staple_and_a_client_chain() {
    // TLS 1.2 ties the suite to a real key, and Ed25519's signatures have one length.
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
    let leaf = rcgen::CertificateParams::new(["www.example.com".into()]).unwrap().self_signed(&key).unwrap();
    let chain = Chain::parse(leaf.der(), None).unwrap();
    let identity = Identity::new(&chain, &key.serialize_der()).unwrap();
    let plain = Options { version: Some(Version::Tls12), group: Some(Group::X25519), ..options() };
    assert_planned_by(&Peers::new(&identity, None, &plain).unwrap(), &chain, None, &plain);
    let laden = Options { staple: Some(vec![0; 500]), ca_names: vec![Bytes(90); 200], ..plain };
    assert_planned_by(&Peers::new(&identity, Some(&identity), &laden).unwrap(), &chain, Some(&chain), &laden);
}

#[test]
fn the_shuffled_server_name_stays_within_its_planned_place() {
    let server = chain("chains/p256.pem");
    let place = Pair::of("rustls", &server, None)
        .with_planner(&options(), &Network::default(), |it| it.server_name_place())
        .unwrap();
    for _ in 0..50 {
        let hello = &peers(&server, None, &options()).handshake().unwrap()[0].1;
        let start = Bytes::from(memchr::memmem::find(hello, b"www.example.com").unwrap());
        assert!((place.earliest.start..=place.latest.start).contains(&start), "{start} is not in {place:?}");
    }
}

#[test]
fn a_chain_past_the_limit_gets_the_error_in_the_table() {
    let rustls = Program::built_in("rustls").unwrap();
    let limits = &rustls.behaviour(None).limits;
    let server = chain("chains/p256.pem");
    for (staple, is_refused) in [(63_800, false), (64_100, true), (65_000, true)] {
        let options = Options { staple: Some(vec![0; staple]), ..options() };
        let length = CertificateMessage::new(&server, options.staple.as_deref()).bytes();
        let past =
            limits.iter().find(|it| it.on_message(Side::Server, MessageKind::Certificate, length, length).is_some());
        let error = peers(&server, None, &options).handshake().err().map(|error| error.to_string());
        assert_eq!(past.is_some(), is_refused);
        assert_eq!(error, past.map(|limit| format!("rustls: {}", limit.error)));
    }
}

#[test]
fn the_client_writes_after_its_first_read_what_the_plan_says() {
    for name in ["p256", "mldsa65"] {
        let server = chain(&format!("chains/{name}.pem"));
        let peers = peers(&server, None, &options());
        let [mut client_end, mut server_end] = Side::BOTH.map(|side| peers.connection(side).unwrap());
        let written = |from: &mut Connection| {
            let mut written = Vec::new();
            from.write_tls(&mut written).unwrap();
            written
        };
        let read_once = |into: &mut Connection, waiting: &[u8]| {
            into.read_tls(&mut &waiting[..]).unwrap();
            into.process_new_packets().unwrap();
        };
        let hello = written(&mut client_end);
        read_once(&mut server_end, &hello);
        let flight = written(&mut server_end);
        read_once(&mut client_end, &flight);

        let plan = Pair::of("rustls", &server, None).plan(&options()).unwrap();
        assert_eq!(planned_writes(&plan, Side::Server)[..1], real_writes(&[flight]), "{name}");
        assert_eq!(planned_writes(&plan, Side::Client)[..2], real_writes(&[hello, written(&mut client_end)]), "{name}");
    }
}

#[test]
fn an_unconfigured_client_sends_the_planned_hello() {
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let mut config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(RootCertStore::empty())
        .with_no_client_auth();
    // This project enables the features for compression, which are off by default.
    config.cert_decompressors.clear();
    let mut hello = Vec::new();
    let name = "www.example.com".try_into().unwrap();
    ClientConnection::new(config.into(), name).unwrap().write_tls(&mut hello).unwrap();

    let plan = Pair::of("rustls", &chain("chains/p256.pem"), None).plan(&Options::default()).unwrap();
    assert_eq!(plan.client_hello_bytes(), Some(Bytes::of(&hello[5..])));
}
