//! TLS 1.2 in `analyze` and `sweep`.

use crate::common::{json, number, refusal};

fn analysis(chain: &str, more: &[&str]) -> serde_json::Value {
    json(&[&["analyze", chain, "--tls", "1.2", "--rtt", "100ms"], more].concat())
}

#[test]
fn the_time_runs_to_the_servers_finished() {
    for (more, trips) in [(&[][..], 3.0), (&["--resume"], 2.0), (&["--client-chain", "chains/pqca.pem"], 3.0)] {
        let report = analysis("chains/pqca.pem", more);
        let figures = ["round_trips", "least_round_trips", "handshake_ms"].map(|key| number(&report["transport"][key]));
        assert_eq!(figures, [trips, trips, 100.0 * trips], "{more:?}");
        assert_eq!(report["fits"], true, "{more:?}");
    }
}

#[test]
fn a_first_flight_past_the_window_costs_a_round_trip_that_a_larger_window_saves() {
    let report = analysis("chains/pqca.pem", &["--initcwnd", "4"]);
    assert_eq!(report["transport"]["round_trips"], 4);
    assert_eq!(report["fixes"][0]["flags"], serde_json::json!(["--initcwnd", "8"]));
    assert_eq!(report["fixes"][0]["round_trips"], 3);
    assert!(!report["not_enough"].to_string().contains("--compress"));
}

#[test]
fn a_sweep_sets_both_versions_side_by_side() {
    let cells = json(&["sweep", "chains/p256.pem", "--tls", "1.2,1.3", "--trials", "1"])["cells"].take();
    assert_eq!([&cells[0]["round_trips"], &cells[1]["round_trips"]], [3, 2]);
}

#[test]
fn what_only_tls_1_3_has_is_refused() {
    for flags in
        [&["--transport", "quic"][..], &["--kex", "X25519MLKEM768"], &["--kex", "MLKEM768"], &["--hello-retry"]]
    {
        let message = refusal(&[&["analyze", "chains/p256.pem", "--tls", "1.2"], flags].concat());
        assert!(message.contains("needs TLS 1.3"), "{message}");
    }
    assert!(refusal(&["analyze", "--tls", "1.1"]).contains("1.2, 1.3"));
}
