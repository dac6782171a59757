//! QUIC as a user meets it: analysis, sweeps, refusals, and the captures in `pcaps/quic`.

use serde_json::{Value, json};

use crate::common::{json, number, refusal};

fn analysis(chain: &str, flags: &[&str]) -> Value {
    json(&[&["analyze", &format!("chains/{chain}.pem"), "--transport", "quic"], flags].concat())
}

fn replayed(name: &str) -> Value {
    let report = json(&["replay", &format!("pcaps/quic/{name}.pcapng")]);
    assert_eq!(report["capture"]["warnings"], json!([]));
    report["handshakes"][0].clone()
}

/// The codes of the causes that took most of a round trip of 100 ms, in alphabetical order.
fn large_causes(handshake: &Value) -> Vec<&str> {
    let causes = handshake["causes"].as_array().unwrap().iter().filter(|cause| number(&cause["ms"]) > 80.0);
    let mut codes: Vec<&str> = causes.map(|cause| cause["code"].as_str().unwrap()).collect();
    codes.sort();
    codes
}

fn is_limited(report: &Value) -> bool {
    report["findings"].as_array().unwrap().iter().any(|finding| finding["code"] == "amplification-limit")
}

#[test]
fn larger_initials_lift_an_rsa_flight_over_a_strict_limit() {
    let run = |size| {
        analysis(
            "rsa2048",
            &["--to", "custom:pk=550,sig=512", "--kex", "X25519", "--quic-stack", "strict", "--initial-datagram", size],
        )
    };
    let (small, large) = (run("1200"), run("1472"));
    assert_eq!((is_limited(&small), &small["transport"]["round_trips"]), (true, &json!(2)));
    assert_eq!((is_limited(&large), &large["transport"]["round_trips"]), (false, &json!(1)));
}

#[test]
fn a_sweep_sets_both_transports_side_by_side() {
    let report = json(&["sweep", "chains/mldsa65.pem", "--transport", "tcp,quic", "--loss", "1%", "--trials", "2000"]);
    let cells = report["cells"].as_array().unwrap();
    let figures: Vec<_> =
        cells.iter().map(|cell| (number(&cell["handshake_ms"]["p50"]), number(&cell["failed"]))).collect();
    assert_eq!(figures, [(150.0, 0.0), (100.0, 0.0)]);
}

#[test]
fn what_quic_cannot_do_is_refused_by_name() {
    let cases: [(&[&str], &str); 2] =
        [(&["--drop", "syn1"], "--drop takes c and s"), (&["--nagle"], "--nagle is a TCP setting")];
    for (flags, cause) in cases {
        let message = refusal(&[&["analyze", "chains/p256.pem", "--transport", "quic"], flags].concat());
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_datagram_over_the_mtu_is_a_failure_with_a_fix() {
    let report = json(&[
        "analyze",
        "chains/p256.pem",
        "--transport",
        "quic",
        "--server",
        "caddy",
        "--client",
        "chrome",
        "--mtu",
        "1300",
    ]);
    assert_eq!(report["connects"], false);
    assert_eq!(report["fixes"][0]["flags"], serde_json::json!(["--server-datagram", "1200"]));
}

/// The values are those that tshark reads from the same file.
#[test]
fn the_ml_dsa_65_capture_waits_at_the_amplification_limit_as_the_model_does() {
    let handshake = replayed("mldsa65");
    let expected = json!({
        "transport": "quic", "sni": "www.example.com", "group": 4588, "cipher_suite": 4866, "signature_scheme": 2309,
        "client_hello_bytes": 1482, "certificate_message_bytes": 11658, "certificate_count": 2, "agrees": true,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&handshake[key], value, "{key}");
    }
    assert_eq!(handshake["observed"]["server_segment_sizes"].as_array().unwrap().len(), 15);
    assert_eq!(large_causes(&handshake), ["amplification-limit"]);
}

#[test]
fn a_retry_the_window_and_a_loss_each_get_their_round_trip() {
    let handshake = replayed("retry-loss");
    assert_eq!(large_causes(&handshake), ["initial-window", "loss", "quic-retry"]);
    assert_eq!(handshake["agrees"], true);
}

/// The lengths are tshark's, with their headers.
#[test]
fn openssls_quic_is_read_with_keys_and_estimated_without() {
    let read =
        |flags: &[&str]| json(&[&["replay", "pcaps/quic/openssl.pcap"], flags].concat())["handshakes"][0].clone();
    let (exact, estimated) = (read(&["--keylog", "pcaps/quic/openssl.keys"]), read(&[]));
    assert_eq!(exact["certificate_message_bytes"], 11_567);
    assert_eq!((&exact["client_hello_bytes"], &estimated["client_hello_bytes"]), (&json!(1_498), &json!(1_498)));
    assert!((number(&estimated["server_flight_bytes"]) / number(&exact["server_flight_bytes"]) - 1.0).abs() < 0.01);
    assert_eq!(estimated["observed"]["server_segment_sizes"], exact["observed"]["server_segment_sizes"]);
}
