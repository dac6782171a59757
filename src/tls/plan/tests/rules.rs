//! What holds for every stack and option, and what is refused.

use super::*;
use crate::{
    base::units::Bytes,
    model::{
        handshake::{FlightKind, MessageKind, Stream},
        network::{BySide, Network, Transport},
    },
    pki::algorithm::Group,
    tls::{self, App, CertificateMessage, Options, compress::Compression, dissect::Version, program::Catalogue},
};

fn planned_by(program: &str, options: &Options) -> Result<Handshake> {
    Pair::of(program, &chain("chains/mldsa65.pem"), None).plan(options)
}

fn planned(options: &Options) -> Handshake {
    planned_by("generic", options).unwrap()
}

fn lengths(handshake: &Handshake, kind: MessageKind) -> Vec<u64> {
    let messages = handshake.flights.iter().flat_map(|flight| &flight.messages);
    messages.filter(|message| message.kind == kind).map(|message| message.length.0).collect()
}

/// Messages, writes and records each cover a stream without a gap, and a flight waits only for earlier bytes.
fn assert_consistent(handshake: &Handshake, transport: Transport) {
    let mut sent = std::collections::BTreeMap::<(Side, Stream), [Bytes; 2]>::new();
    for flight in &handshake.flights {
        if let Some(after) = flight.after {
            assert!(after.offset <= sent[&(flight.from.peer(), after.stream)][0]);
        }
        let messages = flight.messages.iter().map(|message| (0, message.stream, &message.wire));
        for (layer, stream, wire) in messages.chain(flight.writes.iter().map(|write| (1, write.stream, &write.wire))) {
            let end = &mut sent.entry((flight.from, stream)).or_default()[layer];
            assert!(wire.start == *end && wire.end > *end && (stream == Stream::Tcp) == (transport == Transport::Tcp));
            *end = wire.end;
        }
        assert!(sent.values().all(|[messages, writes]| messages == writes));
        let in_records = if transport == Transport::Tcp { flight.bytes() } else { Bytes::ZERO };
        assert_eq!(flight.records.iter().copied().sum::<Bytes>(), in_records);
        assert!(flight.records.iter().all(|&record| record <= Bytes(16_384 + 22)));
    }
}

#[test]
fn every_combination_of_options_gives_consistent_flights() {
    let (server, client) = (chain("chains/slhroot.pem"), chain("chains/mldsa44.pem"));
    for stack in Catalogue::built_in().stacks() {
        let pair = Pair::of(&format!("generic+{}", stack.name), &server, None);
        for switches in 0..1 << 7 {
            let on = |bit: u32| switches >> bit & 1 == 1;
            let options = Options {
                hello_retry: Some(on(0)),
                resume: on(1),
                compression: on(2).then_some(Compression::Zstd),
                tickets: on(3).then_some(0),
                app: if on(4) { App::Mqtt } else { App::None },
                ..Options::default()
            };
            let transport = if on(5) { Transport::Quic } else { Transport::Tcp };
            let network = Network { transport, ..Network::default() };
            let pair = Pair {
                client_chain: on(6).then(|| client.clone()),
                chain: server.clone(),
                programs: pair.programs.clone(),
            };
            assert_consistent(&pair.plan_over(&options, &network).unwrap(), transport);
        }
    }
}

#[test]
fn openssl_writes_an_ml_dsa_65_flight_in_three_pieces() {
    let handshake = planned(&Options::default());
    assert_eq!(planned_writes(&handshake, Side::Server), [4_096, 8_833, 3_413, 255, 255]);
    assert_eq!(planned_writes(&handshake, Side::Client), [1_413, 80]);
}

/// The lengths are those of the reference C libraries.
#[test]
fn compression_at_openssls_settings_gives_the_reference_lengths() {
    for (name, expected) in
        [("p256", [898, 847, 903]), ("mldsa65", [11_199, 11_119, 11_175]), ("slhroot", [27_004, 26_923, 26_992])]
    {
        let server = chain(&format!("chains/{name}.pem"));
        let (message, stack) =
            (CertificateMessage::new(&server, None), Catalogue::built_in().stack("openssl").unwrap());
        let compressed = Compression::ALL.iter().map(|&algorithm| message.compressed(algorithm, &stack).unwrap().0);
        assert_eq!(compressed.collect::<Vec<_>>(), expected, "{name}");
    }
}

#[test]
fn each_end_follows_its_own_stack() {
    let chain = Chain::built_in().unwrap().pop().unwrap().1;
    let planned = |client, server| {
        let programs = [client, server].map(|it| Program::built_in(&format!("generic+{it}")).unwrap());
        let [client, server] = programs;
        Pair { programs: BySide::new(client, server), chain: chain.clone(), client_chain: None }
            .plan(&Options::default())
            .unwrap()
    };
    let (mixed, go, openssl) = (planned("go", "openssl"), planned("go", "go"), planned("openssl", "openssl"));
    let writes = |handshake: &Handshake, kind| handshake.flights_of(kind).next().unwrap().writes.clone();
    assert_eq!(writes(&mixed, FlightKind::Hello), writes(&go, FlightKind::Hello));
    // The last write ends in a Finished, whose length follows the suite that the client prefers.
    assert_eq!(writes(&mixed, FlightKind::Server)[..2], writes(&openssl, FlightKind::Server)[..2]);
    assert_ne!(writes(&mixed, FlightKind::Server), writes(&go, FlightKind::Server));
}

#[test]
fn a_stack_without_compression_sends_the_chain_plain() {
    let compressed = Options { compression: Some(Compression::Brotli), ..Options::default() };
    assert_eq!(planned_by("go", &compressed), planned_by("go", &Options::default()));
    assert_ne!(planned(&compressed), planned(&Options::default()));
}

#[test]
fn a_given_hello_is_the_last_one() {
    let handshake =
        planned(&Options { client_hello: Some(Bytes(1_800)), hello_retry: Some(true), ..Options::default() });
    assert_eq!(lengths(&handshake, MessageKind::ClientHello), [1_800 - 1_216 + 32, 1_800]);
}

#[test]
fn a_server_that_wants_x25519_needs_no_retry() {
    let plain = Options { group: Some(Group::X25519), ..Options::default() };
    assert_eq!(planned(&Options { hello_retry: Some(true), ..plain.clone() }), planned(&plain));
}

#[test]
fn a_ca_list_is_planned_past_its_limit_and_declined_without_a_client_chain() {
    let handshake = planned(&Options { ca_names: vec![Bytes(98); 700], ..Options::default() });
    assert_eq!(lengths(&handshake, MessageKind::CertificateRequest), [53 + 6 + 70_000]);
    assert_eq!(handshake.bytes_of(FlightKind::Client), Bytes(110));
}

#[test]
fn a_session_too_large_for_a_ticket_gets_none_and_cannot_be_resumed() {
    let (server, network) = (chain("chains/slhroot.pem"), Network::default());
    let client = Chain::new([server.certificates(), server.certificates()].concat()).unwrap();
    let (pair, full) = (Pair::of("generic+go", &server, Some(&client)), Options::default());
    assert_eq!(pair.plan(&full).unwrap().bytes_of(FlightKind::Tickets), Bytes::ZERO);
    assert!(!pair.with_planner(&full, &network, |planner| planner.can_resume()));
    let error = pair.plan(&Options { resume: true, ..full }).unwrap_err();
    assert!(error.to_string().starts_with("--resume: a ticket"), "{error}");
}

#[test]
fn boringssl_holds_its_tickets_until_it_responds() {
    let planned = |app| planned_by("generic+boringssl", &Options { app, ..Options::default() }).unwrap();
    assert_eq!(planned(App::None).bytes_of(FlightKind::Tickets), Bytes::ZERO);
    let handshake = planned(App::Mqtt);
    let together = handshake.bytes_of(FlightKind::Tickets) + handshake.bytes_of(FlightKind::Response);
    assert_eq!(lengths(&handshake, MessageKind::NewSessionTicket).len(), 2);
    assert_eq!(planned_writes(&handshake, Side::Server)[1], together.0);
}

#[test]
fn what_tls_cannot_carry_is_refused_with_its_cause() {
    let group = |text: &str| Some(text.parse::<Group>().unwrap());
    let cases = [
        (
            Options { client_hello: Some(Bytes(1_000)), ..Options::default() },
            "too short: with a key share for X25519MLKEM768",
        ),
        (Options { client_hello: Some(Bytes(1_400)), resume: true, ..Options::default() }, "and a ticket"),
        (Options { client_hello: Some(Bytes(70_000)), ..Options::default() }, "ClientHello's extensions"),
        (Options { group: group("custom:client=65500,server=32"), ..Options::default() }, "ClientHello's extensions"),
        (Options { group: group("custom:client=32,server=65530"), ..Options::default() }, "ServerHello's extensions"),
        (Options { staple: Some(vec![0; 65_528]), ..Options::default() }, "the staple has 65,528 B"),
        (Options { server_name: Some("a".repeat(254)), ..Options::default() }, "DNS allows 253 B"),
        (Options { response: Some(Bytes(5)), ..Options::default() }, "need --app"),
        (Options { app: App::Https, response: Some(Bytes(0)), ..Options::default() }, "--response must be between"),
        (Options { app: App::Https, request: Some(Bytes(1 << 40)), ..Options::default() }, "--request must be between"),
    ];
    for (options, cause) in cases {
        let message = planned_by("generic", &options).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn padding_lengthens_the_certificate_message_under_either_version() {
    let pair = Pair::of("generic", &chain("chains/p256.pem"), None);
    for version in [Version::Tls12, Version::Tls13] {
        let length = |pad| {
            let options = Options { version: Some(version), pad: Bytes(pad), ..Options::default() };
            lengths(&pair.plan(&options).unwrap(), MessageKind::Certificate)[0]
        };
        assert_eq!(length(500), length(0) + 500, "{version}");
    }
}

#[test]
fn openssl_compresses_in_advance_under_ml_dsa_issuers_and_not_with_an_ml_dsa_leaf() {
    let options = Options { compression: Some(Compression::Zlib), ..Options::default() };
    let is_blocked = |program, name| {
        Pair::of(program, &chain(name), None).with_planner(&options, &Network::default(), |it| {
            tls::compression_is_blocked(it.chain, it.agreed, Compression::Zlib)
        })
    };
    assert!(is_blocked("openssl", "chains/mldsa65.pem") && is_blocked("generic", "chains/mldsa65.pem"));
    assert!(!is_blocked("openssl", "chains/pqca.pem") && !is_blocked("rustls", "chains/mldsa65.pem"));
    assert!(is_blocked("jdk@25", "chains/p256.pem") && !is_blocked("jdk@27", "chains/p256.pem"));
}
