//! `measure`, and device profiles in an analysis.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{TempFile, json, number, refusal, text};

/// Round times that differ, so that a sum tells which operations it holds.
const BOARD: &str = r#"profile_version = 1
name = "board"
[power]
active_mw = 100
send_nj_per_byte = 1000
receive_nj_per_byte = 500
[[algorithm]]
name = "X25519"
keygen = { us = 100 }
encapsulate = { us = 200 }
decapsulate = { us = 400 }
[[algorithm]]
name = "ML-KEM-768"
keygen = { us = 1_000 }
encapsulate = { us = 2_000 }
decapsulate = { us = 4_000 }
[[algorithm]]
name = "P-256"
sign = { us = 8_000 }
verify = { us = 10_000 }
"#;

struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn with(&self, name: &str, content: &str) -> String {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }
}

/// Two P-256 certificates on a path of 100 ms, with `profile` at both ends.
fn analysis(profile: &str, flags: &[&str]) -> Value {
    let files = Files::new();
    let device = files.with("board.toml", profile);
    let command = ["analyze", "chains/p256.pem", "--to", "p256", "--rtt", "100ms"];
    json(&[&command[..], &["--client-device", &device, "--server-device", &device], flags].concat())
}

fn assert_near(value: &Value, expected: f64) {
    assert!((number(value) - expected).abs() < 1e-6, "{value} is not {expected}");
}

#[test]
fn each_operation_delays_the_flight_that_needs_it() {
    for stack in ["generic", "generic+rustls", "generic+go", "generic+jdk"] {
        let report = analysis(BOARD, &["--stack", stack]);
        let (hello, server, client) = (1.1, 2.2 + 8.0, 4.4 + 3.0 * 10.0);
        assert_near(&report["transport"]["handshake_ms"], 200.0 + hello + server);
        assert_near(&report["compute"]["handshake"]["network_ms"], 200.0);
        assert_near(&report["compute"]["complete"]["compute_ms"], hello + server + client);
    }
}

#[test]
fn a_refused_hello_costs_a_key_and_resuming_spares_the_signatures() {
    assert_near(&analysis(BOARD, &["--hello-retry"])["compute"]["handshake"]["compute_ms"], 0.1 + 1.1 + 10.2);
    assert_near(&analysis(BOARD, &["--resume"])["compute"]["complete"]["compute_ms"], 1.1 + 2.2 + 4.4);
}

#[test]
fn the_server_checks_a_client_chain_before_it_answers() {
    let report = analysis(BOARD, &["--client-chain", "chains/p256.pem", "--client-to", "p256", "--app", "mqtt"]);
    let to_finished = 1.1 + 10.2 + 34.4 + 8.0;
    assert_near(&report["compute"]["complete"]["compute_ms"], to_finished);
    assert_near(&report["compute"]["response"]["compute_ms"], to_finished + 30.0);
}

#[test]
fn an_accelerator_speeds_up_its_half_of_a_hybrid() {
    let report = analysis(&format!("{BOARD}[[scale]]\nalgorithm = 'mlkem768'\nfaster = 100"), &[]);
    assert_near(&report["compute"]["handshake"]["compute_ms"], 0.1 + 0.01 + 0.2 + 0.02 + 8.0);
}

#[test]
fn energy_is_estimated_from_compute_and_bytes_and_names_what_it_lacks() {
    let report = analysis(BOARD, &[]);
    let [client, server] = [0, 1].map(|side| &report["compute"]["devices"][side]["energy_estimate"]);
    assert_eq!(client["received_bytes"], server["sent_bytes"]);
    let radio = number(&client["sent_bytes"]) / 1e3 + number(&client["received_bytes"]) / 2e3;
    assert_near(&client["total_mj"], 0.1 * 35.5 + radio);
    assert_eq!(client["missing"], serde_json::json!(["idle_mw"]));
    let unknown = analysis(&BOARD.replace("active_mw", "idle_mw"), &[]);
    assert!(unknown["compute"]["devices"][0]["energy_estimate"]["total_mj"].is_null());
}

#[test]
fn a_missing_time_is_reported_and_never_taken_as_zero() {
    let files = Files::new();
    let device = files.with("board.toml", BOARD);
    let message = refusal(&["analyze", "chains/mldsa65.pem", "--kex", "secp256r1", "--server-device", &device]);
    assert!(
        message.contains("--server-device") && message.contains("secp256r1 encapsulate, ML-DSA-65 sign"),
        "{message}"
    );
}

#[test]
fn a_malformed_profile_is_refused_with_its_file_and_line() {
    let files = Files::new();
    let device = files.with("typo.toml", &BOARD.replace("sign =", "sing ="));
    for command in
        [["analyze", "chains/p256.pem", "--client-device", &device], ["measure", "--compare", &device, &device]]
    {
        assert!(refusal(&command).contains("typo.toml: line 19: unknown field `sing`"));
    }
}

#[test]
fn a_measured_profile_drives_an_analysis_and_is_not_overwritten() {
    let files = Files::new();
    let out = files.path("here.toml");
    let command = ["measure", "--only", "X25519MLKEM768,p256", "--time", "20s", "--out", &out];
    let report = json(&command);
    assert_eq!(report["operations"].as_array().unwrap().len(), 12);
    assert_eq!(report["speedups"].as_array().unwrap().len(), 3);
    let profile = fs::read_to_string(&out).unwrap();
    assert!(number(&analysis(&profile, &[])["compute"]["complete"]["compute_ms"]) > 0.0);
    assert!(refusal(&command).contains("--force"));
    assert_eq!(fs::read_to_string(&out).unwrap(), profile);
}

#[test]
fn a_comparison_gives_ratios_and_lists_what_only_one_profile_has() {
    let files = Files::new();
    let slower = BOARD.replace("P-256", "P-384") + "[[scale]]\nalgorithm = 'X25519'\nslower = 4";
    let (a, b) = (files.with("a.toml", BOARD), files.with("b.toml", &slower));
    let report = json(&["measure", "--compare", &a, &b]);
    assert_near(&report["operations"][0]["ratio"], 4.0);
    assert_near(&report["mean_ratio"], 2.0);
    assert!(text(&["measure", "--compare", &a, &b]).contains("Times only in B: P-384"));
}

#[test]
fn every_shipped_profile_names_its_source_and_prices_a_post_quantum_handshake() {
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/profiles")).unwrap() {
        let path = file.unwrap().path();
        let report = json(&["analyze", "chains/mldsa65.pem", "--client-device", path.to_str().unwrap()]);
        assert!(report["compute"]["devices"][0]["source"].is_string(), "{path:?}");
    }
}

#[test]
fn the_leaky_control_is_detected_and_a_pass_is_not_called_proof() {
    let report = json(&["measure", "--leakage", "--only", "mlkem512", "--samples", "2000"]);
    let control = report["tests"].as_array().unwrap().iter().find(|test| test["control"] == true).unwrap();
    assert!(number(&control["t"]) > number(&report["threshold"]), "{control}");
    assert!(report["caveat"].as_str().unwrap().contains("evidence and not proof"));
}

#[test]
fn impossible_requests_are_refused() {
    assert!(refusal(&["measure", "--only", "Falcon-512"]).contains("cannot run Falcon-512"));
    assert!(refusal(&["measure", "--leakage", "--only", "X25519"]).contains("expected ML-KEM-512"));
    assert!(refusal(&["measure", "--leakage", "--samples", "10"]).contains("from 1,000"));
}

#[test]
fn each_shipped_profile_works_by_its_name_from_any_folder() {
    let (root, elsewhere) = (env!("CARGO_MANIFEST_DIR"), tempfile::tempdir().unwrap());
    let chain = format!("{root}/chains/mldsa44.pem");
    let times = |flag: &str, value: &str| {
        let output =
            crate::common::command(&["analyze", &chain, "--json", flag, value]).current_dir(&elsewhere).output();
        serde_json::from_slice::<serde_json::Value>(&output.unwrap().stdout).unwrap()["transport"].take()
    };
    for file in std::fs::read_dir(format!("{root}/profiles")).unwrap().map(|entry| entry.unwrap().path()) {
        let (name, from_file) =
            (file.file_stem().unwrap().to_str().unwrap(), times("--client-device", file.to_str().unwrap()));
        assert_eq!(times("--client-device", name), from_file, "{name}");
        let settings = TempFile::with(format!("config_version = 1\n[scenario]\nclient_device = '{name}'\n"));
        assert_eq!(times("--config", settings.path()), from_file, "{name}");
    }
    assert!(refusal(&["analyze", &chain, "--client-device", "cortex-m5"]).contains("cortex-m4, xeon-skylake"));
}
