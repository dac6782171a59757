//! Each program that names a capture, planned and held against that capture.

use std::{collections::BTreeSet, fs, path::PathBuf};

use super::{Keys, *};
use crate::{
    capture::{self, Connection},
    model::handshake::{Handshake, MessageKind},
    tls::{dissect::KeyLog, program::Catalogue},
};

const CAPTURES: [(&str, &str); 18] = [
    ("chrome-nginx", "--client chrome@156 --server nginx"),
    ("chrome-node", "--client chrome@156 --server node"),
    ("chrome-caddy-quic", "--client chrome@156 --server caddy --transport quic"),
    ("firefox-nginx", "--client firefox --server nginx"),
    ("firefox-caddy-quic", "--client firefox --server caddy --transport quic"),
    ("curl-caddy", "--client curl --server caddy"),
    ("node-nginx", "--client node --server nginx"),
    ("go-nginx", "--client go@1.26 --server nginx"),
    ("mbedtls-mosquitto", "--client mbedtls@4.1 --server mosquitto"),
    ("mbedtls-mosquitto-tls12", "--client mbedtls@4.1 --server mosquitto --tls 1.2"),
    ("mbedtls2-mosquitto", "--client mbedtls@2.28 --server mosquitto"),
    ("openssl-openssl", "--client openssl@3.6"),
    ("openssl3.0-openssl", "--client openssl@3.0"),
    ("jdk-openssl", "--client jdk@25"),
    ("wolfssl-openssl", "--client wolfssl"),
    ("openssl-haproxy", "--server haproxy@2.6"),
    ("openssl-jdk", "--server jdk@25"),
    ("openssl-go", "--server go@1.26"),
];

pub(super) fn predict(chain: &Chain, flags: &str) -> Prediction {
    let flags = ScenarioFlags::parse(flags.split_whitespace().map(Into::into).collect()).unwrap();
    let scenario = flags.scenario(&Files::default()).unwrap();
    Prediction::new(&Arc::new(chain.clone().into()), scenario, Keys::Real).unwrap()
}

fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("pcaps/programs").join(name)
}

fn captured(name: &str) -> Connection {
    let (mut keys, mut found) = (KeyLog::default(), Vec::new());
    keys.add(&fs::read(path(&format!("{name}.keys"))).unwrap());
    capture::read(&fs::read(path(&format!("{name}.pcap"))).unwrap()[..], keys, |it| found.push(it)).unwrap();
    found.swap_remove(0)
}

/// How far a message's length may be from the plan's.
fn slack(name: &str, kind: MessageKind) -> u64 {
    match kind {
        // The ECH decoy, and QUIC's GREASE.
        MessageKind::ClientHello if name.starts_with("chrome") => 64 + 8,
        MessageKind::EncryptedExtensions if name.ends_with("quic") => 8,
        // An ECDSA signature has up to two sign bytes.
        MessageKind::CertificateVerify | MessageKind::ServerKeyExchange => 2,
        _ => 0,
    }
}

#[test]
fn each_program_agrees_on_and_sends_what_its_capture_shows() {
    for (name, flags) in CAPTURES {
        let seen = captured(name);
        let plan = predict(&Chain::from_ders(seen.tls.server_chain().unwrap().clone()).unwrap(), flags);
        let agreed = &plan.agreed;
        assert_eq!(plan.refusals, [], "{name}");
        let terms = (Some(agreed.version), Some(agreed.cipher_suite), agreed.group.code_point, agreed.is_retried);
        assert_eq!(terms, (seen.tls.version, seen.tls.cipher_suite, seen.tls.group, seen.tls.hello_retry), "{name}");

        let (client, offer) = (&agreed.ends[Side::Client], &seen.tls.hello.as_ref().unwrap().offer);
        assert_eq!(
            (&client.signature_schemes, &client.compression),
            (&offer.signature_schemes, &offer.compression),
            "{name}"
        );
        assert!(client.groups.all().collect::<Vec<_>>().starts_with(&offer.groups), "{name}");

        let lengths = |handshake: &Handshake| -> Vec<(MessageKind, u64)> {
            let flights = handshake.flights.iter().filter(|flight| flight.kind.is_handshake());
            let messages = flights.flat_map(|flight| &flight.messages).map(|it| (it.kind, it.length.0));
            messages
                .filter(|(kind, _)| ![MessageKind::ChangeCipherSpec, MessageKind::NewSessionTicket].contains(kind))
                .collect()
        };
        let (planned, real) = (lengths(&plan.handshake), lengths(&seen.handshake));
        let is_near =
            |(a, b): (&(MessageKind, u64), &(MessageKind, u64))| a.0 == b.0 && a.1.abs_diff(b.1) <= slack(name, a.0);
        assert!(planned.len() == real.len() && planned.iter().zip(&real).all(is_near), "{name}: {planned:?}\n{real:?}");
    }
}

#[test]
fn every_capture_that_a_program_names_is_among_those() {
    let catalogue = Catalogue::built_in();
    let programs = catalogue
        .descriptions()
        .iter()
        .map(|it| it.spelling())
        .collect::<Vec<_>>()
        .into_iter()
        .map(|spelling| catalogue.find(&spelling).unwrap());
    let named: BTreeSet<String> =
        programs.flat_map(|program| program.facts.to_vec()).filter_map(|facts| facts.capture).collect();
    // `tests/it/eap.rs` holds the supplicant's.
    let others = named.iter().map(String::as_str).filter(|name| !name.starts_with("supplicant-"));
    assert_eq!(others.collect::<BTreeSet<_>>(), CAPTURES.iter().map(|&(name, _)| name).collect());
}

#[test]
fn a_captured_hello_is_planned_at_its_own_length_with_its_own_offer() {
    let (classical, post_quantum) = (&Chain::built_in().unwrap()[0].1, &Chain::built_in().unwrap()[2].1);
    for (name, has_ml_dsa) in
        [("chrome-nginx", true), ("firefox-nginx", false), ("mbedtls2-mosquitto", false), ("go-nginx", false)]
    {
        let flags = format!("--client {}", path(&format!("{name}.pcap")).display());
        assert_eq!(predict(classical, &flags).client_hello_bytes(), captured(name).tls.hello.unwrap().length, "{name}");
        assert_eq!(predict(post_quantum, &flags).failure().is_none(), has_ml_dsa, "{name}");
    }
}
