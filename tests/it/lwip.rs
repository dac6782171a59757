//! Clients whose TCP is not Linux's, and paths whose directions differ.

use serde_json::Value;

use crate::common::{json, number, refusal, words};

const DEVICE: &str =
    "--client openssl --tls 1.3 --kex X25519 --client-tcp esp-idf --server mosquitto --app mqtt --rtt 100ms";

fn analysis(flags: &str) -> Value {
    json(&words(&format!("analyze chains/mldsa65.pem {flags}"), &[]))
}

fn range(flags: &str) -> [f64; 2] {
    let report = analysis(&format!("{DEVICE}{flags}"));
    [0, 1].map(|end| number(&report["connection"]["response_ms_range"][end]))
}

#[test]
fn real_lwip_is_told_by_its_syn_and_the_model_agrees() {
    for name in ["lwip-mutual", "lwip-loss"] {
        let seen = json(&["replay", &format!("pcaps/field/{name}.pcap")])["handshakes"][0].take();
        assert!(seen["inputs"].to_string().contains("esp-idf"), "{name}");
        assert_eq!(seen["agrees"], true, "{name}");
    }
}

#[test]
fn the_server_fills_a_small_window_to_the_byte() {
    let sizes = analysis(DEVICE)["transport"]["server_segment_sizes"].take();
    assert_eq!(sizes.as_array().unwrap()[..6], [1_440, 1_440, 1_216, 1_440, 224, 1_440]);
}

#[test]
fn the_tick_spreads_the_time_only_where_nagle_waits_for_it() {
    let ([least, most], [quick, slowest]) = (range(""), range(" --nagle=off --client-nagle=off"));
    assert!((200.0..=250.0).contains(&(most - least)) && quick == slowest && slowest < least);
}

#[test]
fn a_sweep_draws_the_phase_within_that_range() {
    let cell = json(&words(&format!("sweep chains/mldsa65.pem {DEVICE} --trials 400 --percentiles 5,95"), &[]));
    let [low, high] = ["p5", "p95"].map(|key| number(&cell["cells"][0]["response_ms"][key]));
    let [least, most] = range("");
    assert!(least <= low && low + 150.0 < high && high <= most + 1.0, "{low} to {high} in {least} to {most}");
}

#[test]
fn fixes_name_the_devices_settings_and_its_own_chain() {
    let report = analysis(&format!("{DEVICE} --client-chain chains/mldsa65.pem"));
    let offered = format!("{}{}", report["fixes"], report["not_enough"]);
    for words in ["TCP_WND", "set_tcp_nodelay true", "--client-to"] {
        assert!(offered.contains(words), "{words}");
    }
}

#[test]
fn a_response_that_nagle_holds_is_a_finding_though_the_handshake_fits() {
    let report = json(&words(&format!("analyze chains/p256.pem {DEVICE}"), &[]));
    assert_eq!((&report["fits"], &report["findings"][0]["code"]), (&true.into(), &"nagle".into()));
    assert_eq!(report["fixes"][0]["settings"][0]["setting"], "set_tcp_nodelay true");
    assert_eq!(report["fixes"][0]["effect"], "saves 200 ms until the response");
}

#[test]
fn windows_has_no_timestamps_and_lwip_no_sack() {
    assert_eq!(analysis("--client-tcp windows")["transport"]["server_segment_sizes"][0], 1_460);
    assert!(refusal(&["analyze", "--client-tcp", "lwip", "--client-sack"]).contains("without SACK"));
}

#[test]
fn a_slow_uplink_delays_the_clients_flight_by_its_bytes() {
    let wait = |flags: &str| {
        let transport = analysis(&format!("--client-chain chains/mldsa65.pem{flags}"))["transport"].take();
        number(&transport["complete_ms"]) - number(&transport["handshake_ms"])
    };
    // 15 kB at 100 kbit/s.
    assert!(wait("") < 100.0 && (1_200.0..1_500.0).contains(&wait(" --rate 1Gbit --up-rate 100kbit")));
}
