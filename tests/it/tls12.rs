//! TLS 1.2 as a flag, and as all that a live server has.

use rustls::crypto::aws_lc_rs::kx_group::X25519;

use crate::{
    common::{json, number, refusal, run, words},
    server::Server,
};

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
fn beside_a_post_quantum_leaf_it_is_the_second_chain_that_is_sent() {
    assert_eq!(analysis("chains/mldsa65.pem", &["--second-chain", "p256"])["chain"]["algorithms"], "P-256");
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

#[test]
fn a_live_server_without_tls_1_3_gets_no_time_for_ml_dsa_until_that_is_enabled() {
    let server = old_server();
    let report = |more: &str| json(&words(&format!("analyze {server} --rtt 80ms --to {more}"), &[]));
    let refused = report("ml-dsa-65");
    assert_eq!(refused["verdict"], "ML-DSA-65 does not connect: a leaf of ML-DSA-65 needs TLS 1.3.");
    assert!(refused["transport"]["handshake_ms"].is_null());
    assert_eq!(refused["fixes"][0]["flags"], serde_json::json!(["--stack", "generic", "--tls", "1.3"]));
    assert_eq!(report("rsa2048")["transport"]["handshake_ms"], 240.0);
    for flags in ["ml-dsa-44 --server nginx --tls 1.3", "ml-dsa-44 --server nginx --kex X25519MLKEM768"] {
        let upgraded = report(flags);
        assert!(upgraded["verdict"].as_str().unwrap().starts_with("ML-DSA-44 saves one round trip (240 -> 160 ms)."));
        assert!(upgraded["notes"][0].as_str().unwrap().contains("TLS 1.3, which you must enable"));
    }
}

#[test]
fn impact_choose_and_sweep_know_that_a_live_server_has_only_tls_1_2() {
    let server = old_server();
    let impact = json(&words("impact --to ml-dsa-65 --server nginx --client chrome", &[&server]));
    assert_eq!(impact["cannot_connect_percent"], 100.0);
    let upgraded = &impact["changes"][1];
    assert_eq!(upgraded["title"], "ML-DSA-65 + enable TLS 1.3");
    assert_eq!([&upgraded["cannot_connect_percent"], &upgraded["slower_percent"]], [0.0, 0.0]);

    let choice = json(&["choose", &server]);
    assert_eq!(
        choice["least_changes"][0]["flags"],
        serde_json::json!(["--to", "ML-DSA-44", "--stack", "generic", "--tls", "1.3"])
    );
    assert!(!choice["least_changes"].to_string().contains("--second-chain"));
    for report in [impact, choice] {
        assert!(report["notes"][0].as_str().unwrap().contains("speaks only TLS 1.2"), "{}", report["notes"]);
    }
    assert!(String::from_utf8(run(&["sweep", &server]).stderr).unwrap().contains("speaks only TLS 1.2"));
}

fn old_server() -> String {
    Server { is_tls12: true, only_group: Some(X25519), ..Server::default() }.start()
}
