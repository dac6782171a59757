//! Real connections, read back as a capture would show them.

use std::sync::Arc;

use chacha20::{
    ChaCha8Rng,
    rand_core::{Rng, SeedableRng},
};
use rustls::{
    crypto::aws_lc_rs::cipher_suite::TLS13_CHACHA20_POLY1305_SHA256,
    quic::{ClientConnection, KeyChange, ServerConnection, Space, Version},
};

use super::{
    fuzzing::{Captured, initial_keys, read, read_script, seal},
    *,
};
use crate::{
    capture::{CaptureSummary, Novelty},
    live::peer::{Identity, Peers, QuinnPeer, QuinnSetup},
    model::{
        handshake::{FlightKind, MessageKind},
        network::{Network, Trial},
        trace::PacketKind,
    },
    pki::chain::Chain,
    tls,
    tls::dissect::Progress,
};

/// Of `chains/mldsa65.pem`.
const CERTIFICATE_MESSAGE: Bytes = Bytes(11_658);

fn peers(options: &tls::Options) -> Peers {
    let chain = Chain::parse(include_bytes!("../../../chains/mldsa65.pem"), None).unwrap();
    Peers::new(&Identity::size_only(&chain), None, options).unwrap()
}

/// An ML-DSA-65 handshake of quinn's, captured at the client.
fn quinn(options: &tls::Options, change: impl FnOnce(&mut Network)) -> (Vec<Captured>, KeyLog) {
    let (peers, mut network) = (peers(options), Network::quic_by_default());
    change(&mut network);
    let run = QuinnPeer::run_in_memory(&peers, QuinnSetup::example(&network), Trial::default());
    let seen = run.datagrams.into_iter().filter_map(|datagram| {
        let at = if datagram.from == Side::Client { datagram.sent } else { datagram.arrived? };
        Some(Captured { from: datagram.from, at, payload: datagram.payload, snap_length: usize::MAX })
    });
    let mut datagrams: Vec<Captured> = seen.collect();
    datagrams.sort_by_key(|datagram| (datagram.at, datagram.from == Side::Client));
    (datagrams, KeyLog::parse(peers.keys.take().as_bytes()).unwrap())
}

fn plain() -> (Vec<Captured>, KeyLog) {
    quinn(&tls::Options::default(), |_| {})
}

fn warnings(datagrams: &[Captured], keys: &KeyLog) -> Vec<&'static str> {
    let mut summary = CaptureSummary { notices: read(datagrams, keys).1, ..CaptureSummary::default() };
    summary.place_notices(&Default::default());
    summary.warnings().iter().map(|warning| warning.code).collect()
}

fn only(datagrams: &[Captured], keys: &KeyLog) -> Connection {
    let [connection] = read(datagrams, keys).0.try_into().unwrap();
    connection
}

fn is_read_in_full(connection: &Connection) -> bool {
    let certificates = connection.tls.certificates[Side::Server].as_ref();
    let read = certificates.and_then(|message| Some((message.length, message.chain.as_ref()?.len())));
    read == Some((CERTIFICATE_MESSAGE, 2)) && connection.tls.progress == Progress::Finished
}

fn count(connection: &Connection, novelty: Novelty) -> usize {
    connection.packets.iter().filter(|sighting| sighting.novelty == novelty).count()
}

fn server_sizes(connection: &Connection) -> Vec<Bytes> {
    let packets = connection.packets.iter().map(|sighting| &sighting.packet);
    packets.filter(|packet| packet.from == Side::Server).map(|packet| packet.payload).collect()
}

fn nth_of_server(datagrams: &[Captured], nth: usize) -> usize {
    (0..datagrams.len()).filter(|&index| datagrams[index].from == Side::Server).nth(nth).unwrap()
}

fn crypto_frame(offset: usize, bytes: &[u8]) -> Vec<u8> {
    let integer = |value: usize| (0x8000_0000 | value as u32).to_be_bytes();
    [&[6][..], &integer(offset), &integer(bytes.len()), bytes].concat()
}

#[test]
fn with_keys_every_flight_is_named() {
    let (datagrams, keys) = plain();
    let connection = only(&datagrams, &keys);
    let kinds: Vec<FlightKind> = connection.handshake.flights.iter().map(|flight| flight.kind).collect();
    assert_eq!(kinds, [FlightKind::Hello, FlightKind::Server, FlightKind::Client, FlightKind::Tickets]);
    assert!(is_read_in_full(&connection));
    assert_eq!(count(&connection, Novelty::New), datagrams.len());
    assert_eq!(warnings(&datagrams, &keys), [""; 0]);
}

#[test]
fn without_keys_the_hellos_are_read_and_the_flights_are_estimated() {
    let (datagrams, keys) = plain();
    let (exact, estimated) = (only(&datagrams, &keys), only(&datagrams, &KeyLog::default()));
    assert_eq!((estimated.tls.group, &estimated.tls.hello), (Some(0x11ec), &exact.tls.hello));
    assert_eq!((estimated.tls.progress, estimated.tls.decrypted), (Progress::Finished, false));
    for kind in [FlightKind::Server, FlightKind::Client] {
        assert!(estimated.handshake.bytes_of(kind).0.abs_diff(exact.handshake.bytes_of(kind).0) < 30, "{kind}");
    }
}

#[test]
fn a_retry_and_a_hello_retry_change_the_keys_and_the_flights() {
    let options = tls::Options { hello_retry: Some(true), ..Default::default() };
    let (datagrams, keys) = quinn(&options, |network| network.quic.retry = true);
    let connection = only(&datagrams, &keys);
    assert!(is_read_in_full(&connection) && connection.tls.hello_retry);
    assert_eq!(connection.packets[1].packet.kind, PacketKind::Retry);
    assert_eq!(connection.handshake.flights_of(FlightKind::Hello).count(), 2);
    assert_eq!(count(&connection, Novelty::Repeat), 0);
}

#[test]
fn datagrams_in_any_order_give_the_same_messages() {
    let (mut datagrams, keys) = plain();
    datagrams.swap(0, 1);
    datagrams[2..].reverse();
    let connection = only(&datagrams, &keys);
    assert!(is_read_in_full(&connection));
    assert_eq!(count(&connection, Novelty::Repair), 0);
}

#[test]
fn a_loss_is_told_from_a_packet_that_the_capture_missed() {
    let (lossy, keys) = quinn(&tls::Options::default(), |network| network.drops = "s5".parse().unwrap());
    let repaired = only(&lossy, &keys);
    assert_eq!((count(&repaired, Novelty::Repair), count(&repaired, Novelty::Missed)), (1, 0));

    let (mut datagrams, keys) = plain();
    datagrams.remove(nth_of_server(&datagrams, 4));
    let missed = only(&datagrams, &keys);
    assert_eq!((count(&missed, Novelty::Repair), count(&missed, Novelty::Missed)), (0, 1));
    assert_eq!(missed.tls.progress, Progress::Finished);
}

#[test]
fn datagrams_joined_by_offload_are_split_and_copies_are_dropped() {
    let (datagrams, keys) = plain();
    let mut joined: Vec<Captured> = Vec::new();
    for datagram in &datagrams {
        let is_open = |last: &Captured| {
            (last.from, last.at) == (datagram.from, datagram.at) && last.payload.len().is_multiple_of(1_200)
        };
        match joined.last_mut().filter(|last| is_open(last)) {
            Some(last) => last.payload.extend(&datagram.payload),
            None => joined.push(datagram.clone()),
        }
    }
    let twice: Vec<Captured> = joined.iter().flat_map(|datagram| [datagram.clone(), datagram.clone()]).collect();
    let connection = only(&twice, &keys);
    assert!(is_read_in_full(&connection) && joined.len() + 12 < datagrams.len());
    assert_eq!(server_sizes(&connection), server_sizes(&only(&datagrams, &keys)));
    assert_eq!(connection.artifacts.duplicates as usize, datagrams.len());
}

#[test]
fn two_connections_between_the_same_sockets_are_kept_apart() {
    let ((first, keys), (second, _)) = (plain(), plain());
    let mixed: Vec<Captured> = first.into_iter().zip(second).flat_map(<[Captured; 2]>::from).collect();
    let connections = read(&mixed, &keys).0;
    let decrypted: Vec<bool> = connections.iter().map(|connection| connection.tls.decrypted).collect();
    assert_eq!(decrypted, [true, false]);
    assert!(is_read_in_full(&connections[0]));
}

#[test]
fn version_2_is_read_with_chacha20_after_a_first_flight_in_version_1() {
    let mut peers = peers(&tls::Options::default());
    let mut provider = (**peers.client.crypto_provider()).clone();
    provider.cipher_suites.insert(0, TLS13_CHACHA20_POLY1305_SHA256);
    let builder = rustls::ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    peers.server = builder.unwrap().with_no_client_auth().with_cert_resolver(peers.server.cert_resolver.clone());
    peers.server.ignore_client_order = true;
    let mut client = ClientConnection::new(Arc::new(peers.client), Version::V2, peers.server_name, vec![]).unwrap();
    let mut server = ServerConnection::new(Arc::new(peers.server), Version::V2, vec![]).unwrap();
    let (mut hello, mut server_hello, mut rest) = (Vec::new(), Vec::new(), Vec::new());
    client.write_hs(&mut hello);
    server.read_hs_in_space(&hello, Space::Initial).unwrap();
    let Some(KeyChange::Handshake { keys }) = server.write_hs(&mut server_hello) else { panic!("no keys") };
    server.write_hs(&mut rest);
    client.read_hs_in_space(&server_hello, Space::Initial).unwrap();

    // The hello's halves in the wrong order, as Chrome sends them.
    let scattered = [crypto_frame(500, &hello[500..]), crypto_frame(0, &hello[..500])].concat();
    let first = seal(Version::V1, Stream::Initial, &initial_keys(Version::V1, Side::Client), 0, &scattered);
    let initial = initial_keys(Version::V2, Side::Server);
    let answer = [
        seal(Version::V2, Stream::Initial, &initial, 0, &crypto_frame(0, &server_hello)),
        seal(Version::V2, Stream::Handshake, &keys.local, 0, &crypto_frame(0, &rest)),
    ];
    let datagrams = [(Side::Client, first), (Side::Server, answer.concat())].map(|(from, payload)| Captured {
        from,
        at: Nanos::ZERO,
        payload,
        snap_length: usize::MAX,
    });
    let tls = only(&datagrams, &KeyLog::parse(peers.keys.take().as_bytes()).unwrap()).tls;
    assert_eq!((tls.cipher_suite, tls.progress), (Some(0x1303), Progress::ServerFlight));
    assert_eq!(tls.certificates[Side::Server].as_ref().unwrap().length, CERTIFICATE_MESSAGE);
}

#[test]
fn a_damaged_packet_is_skipped_and_counted() {
    let (mut datagrams, keys) = plain();
    let place = nth_of_server(&datagrams, 4);
    let mut damaged = datagrams[place].clone();
    damaged.payload[100] ^= 1;
    datagrams.insert(place, damaged);
    assert!(is_read_in_full(&only(&datagrams, &keys)));
    assert_eq!(warnings(&datagrams, &keys), ["malformed-quic-packet"]);
}

#[test]
fn a_capture_without_a_whole_first_initial_says_why_it_has_no_handshake() {
    let (mut datagrams, keys) = plain();
    assert_eq!(warnings(&datagrams[2..], &keys), ["quic-no-initial"]);
    datagrams.iter_mut().for_each(|datagram| datagram.snap_length = 100);
    assert!(warnings(&datagrams, &keys).contains(&"quic-cut"));
}

#[test]
fn a_frame_far_out_in_the_stream_meets_the_limit_and_a_close_gives_its_alert() {
    let (hello, far, close) = (crypto_frame(0, &[1, 0, 0, 0]), crypto_frame(1 << 29, &[0]), vec![0x1c, 0x41, 40, 0, 0]);
    let datagrams =
        [(Side::Client, 0, hello), (Side::Client, 1, far), (Side::Server, 0, close)].map(|(from, number, frames)| {
            let payload = seal(Version::V1, Stream::Initial, &initial_keys(Version::V1, from), number, &frames);
            Captured { from, at: Nanos::ZERO, payload, snap_length: usize::MAX }
        });
    let connection = only(&datagrams, &KeyLog::default());
    assert_eq!(connection.handshake.flights[0].messages[0].kind, MessageKind::ClientHello);
    assert_eq!(connection.tls.alerts[0].name(), "handshake_failure");
    assert_eq!(warnings(&datagrams, &KeyLog::default()), ["limit-quic-connection"]);
}

#[test]
fn random_damage_never_panics_and_leaves_no_span_outside_its_messages() {
    let mut dice = ChaCha8Rng::seed_from_u64(1);
    let (datagrams, keys) = plain();
    let check = |connection: &Connection| {
        for packet in connection.packets.iter().map(|sighting| &sighting.packet) {
            let mut messages = connection.handshake.messages_from(packet.from);
            let last = packet.spans.last().map(|span| (span.stream, span.wire.end));
            assert!(last.is_none_or(|(stream, end)| {
                messages.any(|message| message.stream == stream && message.wire.end >= end)
            }));
        }
    };
    for _ in 0..100 {
        let mut damaged = datagrams.clone();
        for _ in 0..6 {
            let datagram = &mut damaged[dice.next_u32() as usize % datagrams.len()];
            let place = dice.next_u32() as usize % datagram.payload.len().min(40);
            datagram.payload[place] = dice.next_u32() as u8;
            datagram.snap_length = dice.next_u32() as usize % 4_000;
        }
        read(&damaged, &keys).0.iter().for_each(check);
        // Small values make frames that parse.
        let script: Vec<u8> = (0..400).map(|_| dice.next_u32() as u8 % 8).collect();
        read_script(&script).iter().for_each(check);
    }
}
