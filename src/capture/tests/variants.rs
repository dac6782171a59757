//! OpenSSL's handshakes in each variant that `tests/data/capture/record.sh` recorded.

use super::*;
use crate::tls::dissect::Version;

const VARIANTS: &[u8] = include_bytes!("../../../tests/data/capture/variants.pcap");
const VARIANT_KEYS: &[u8] = include_bytes!("../../../tests/data/capture/variants.keys");

fn name(connection: &Connection) -> &str {
    connection.tls.hello.as_ref().unwrap().server_name.as_deref().unwrap().trim_end_matches(".example")
}

fn variant(wanted: &str, keys: &[u8]) -> Connection {
    read_all(VARIANTS, keys).0.into_iter().find(|connection| name(connection) == wanted).unwrap()
}

fn handshake_flights(connection: &Connection) -> Vec<(FlightKind, Bytes)> {
    use FlightKind::*;
    let flights = connection
        .handshake
        .flights
        .iter()
        .filter(|flight| matches!(flight.kind, Hello | HelloRetry | Server | Client));
    flights.map(|flight| (flight.kind, flight.bytes())).collect()
}

fn kinds(connection: &Connection) -> Vec<FlightKind> {
    handshake_flights(connection).into_iter().map(|(kind, _)| kind).collect()
}

#[test]
fn every_cipher_of_tls_13_is_decrypted() {
    let suites = [
        ("aes-128-gcm-sha256", 0x1301),
        ("full", 0x1302),
        ("chacha20-poly1305-sha256", 0x1303),
        ("aes-128-ccm-sha256", 0x1304),
        ("aes-128-ccm-8-sha256", 0x1305),
    ];
    for (name, suite) in suites {
        let tls = variant(name, VARIANT_KEYS).tls;
        let certificates = tls.certificates[Side::Server].clone().unwrap();
        assert_eq!(
            (tls.cipher_suite, certificates.evidence, certificates.chain.unwrap().len()),
            (Some(suite), Evidence::Decrypted, 1)
        );
    }
}

#[test]
fn what_is_inferred_without_keys_is_what_the_keys_show() {
    let (with_keys, without) = (read_all(VARIANTS, VARIANT_KEYS).0, read_all(VARIANTS, b"").0);
    assert_eq!(without.len(), 17);
    for (known, inferred) in with_keys.iter().zip(&without) {
        assert_eq!(handshake_flights(inferred), handshake_flights(known), "{}", name(known));
        assert_eq!(inferred.tls.progress, known.tls.progress);
        for side in Side::BOTH.into_iter().filter(|_| name(known) != "padded") {
            let up_to_finished = |connection| {
                messages(connection, side).into_iter().take_while(|&(kind, _)| kind != MessageKind::Finished)
            };
            assert!(up_to_finished(inferred).eq(up_to_finished(known)), "{}: {side}", name(known));
            assert!(!inferred.tls.evidence[side].contains(&Evidence::Decrypted));
        }
    }
}

#[test]
fn padded_records_are_not_named() {
    assert_eq!(variant("padded", b"").tls.certificates[Side::Server], None);
    assert_eq!(variant("full", b"").tls.certificates[Side::Server].clone().unwrap().evidence, Evidence::Inferred);
}

#[test]
fn a_short_snap_length_keeps_the_flights_of_full_handshakes() {
    let cut = read_all(&pcap(&frames_of(VARIANTS), 1, 128), b"").0;
    for (whole, cut) in read_all(VARIANTS, VARIANT_KEYS).0.iter().zip(&cut) {
        // Early data and an alert hide behind the cut.
        if !["early-data", "untrusted"].contains(&name(whole)) {
            assert_eq!(
                (handshake_flights(cut), cut.tls.version),
                (handshake_flights(whole), whole.tls.version),
                "{}",
                name(whole)
            );
            assert_eq!(cut.tls.progress, whole.tls.progress, "{}", name(whole));
        }
    }
}

#[test]
fn a_hello_retry_has_its_own_flights() {
    use FlightKind::*;
    let connection = variant("hello-retry", b"");
    assert_eq!(kinds(&connection), [Hello, HelloRetry, Hello, Server, Client]);
    let tls = connection.tls;
    assert_eq!((tls.hello_retry, tls.hello.unwrap().offer.key_shares, tls.group), (true, vec![29], Some(23)));
}

#[test]
fn resumption_and_early_data_are_seen_without_keys() {
    for (name, resumed, early_data) in [
        ("full", false, None),
        ("resumed", true, None),
        ("early-data", true, Some(true)),
        ("tls12-resumed", true, None),
    ] {
        let tls = variant(name, b"").tls;
        assert_eq!((tls.resumed, tls.early_data_accepted), (resumed, early_data), "{name}");
    }
    assert!(messages(&variant("early-data", b""), Side::Client).contains(&(MessageKind::EarlyData, 6)));
}

#[test]
fn client_certificates_are_counted() {
    for (name, count) in [("mutual", 1), ("no-client-certificate", 0), ("tls12-mutual", 1)] {
        let tls = variant(name, VARIANT_KEYS).tls;
        assert_eq!(tls.certificate_request.unwrap().authorities, Some(1), "{name}");
        assert_eq!(tls.certificates[Side::Client].clone().unwrap().chain.unwrap().len(), count, "{name}");
    }
}

#[test]
fn tls_12_has_two_server_flights_and_names_its_curve() {
    use FlightKind::*;
    let connection = variant("tls12", b"");
    assert_eq!(kinds(&connection), [Hello, Server, Client, Server]);
    let tls = connection.tls;
    assert_eq!(
        (tls.version, tls.group, tls.signature_scheme[Side::Server]),
        (Some(Version::Tls12), Some(29), Some(0x0403))
    );
    assert_eq!(tls.certificates[Side::Server].clone().unwrap().evidence, Evidence::Clear);
}

#[test]
fn alerts_end_a_handshake_where_it_stood() {
    for (name, from, alert, progress) in [
        ("refused", Side::Server, "handshake_failure", Progress::Replied),
        ("untrusted", Side::Client, "unknown_ca", Progress::ServerFlight),
    ] {
        let tls = variant(name, b"").tls;
        assert_eq!(
            (tls.alerts[0].from, tls.alerts[0].name().as_str(), tls.alerts[0].fatal, tls.progress),
            (from, alert, true, progress)
        );
    }
}

#[test]
fn the_protocols_offered_and_chosen_are_read() {
    let tls = variant("full", VARIANT_KEYS).tls;
    assert_eq!(
        (tls.hello.unwrap().offer.alpn, tls.alpn),
        (vec!["h2".to_string(), "http/1.1".into()], Some("h2".into()))
    );
}
