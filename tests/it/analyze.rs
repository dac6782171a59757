//! `analyze` on one chain: its figures, its formats and its gate.

use serde_json::{Value, json};

use crate::common::{json, number, refusal, run, text};

const P256: &str = "chains/p256.pem";
const RSA: &str = "chains/rsa2048.pem";
const ML_DSA: &str = "chains/mldsa65.pem";

fn sum(values: &Value) -> f64 {
    match values {
        Value::Object(map) => map.values().map(number).sum(),
        _ => values.as_array().unwrap().iter().map(number).sum(),
    }
}

#[test]
fn an_ml_dsa_65_flight_takes_thirteen_segments_and_a_third_round_trip() {
    let report = json(&["analyze", ML_DSA]);
    assert_eq!(report["schema_version"], 1);
    assert_eq!(report["chain"]["certificate_message_bytes"], 11_658);
    assert_eq!(report["handshake"]["server_flight_bytes"], 16_342);
    assert_eq!(report["handshake"]["flights"][1]["write_sizes"], json!([4_096, 8_833, 3_413]));
    let transport = &report["transport"];
    assert_eq!(sum(&transport["server_segment_sizes"]), 16_342.0);
    assert_eq!([&transport["round_trips"], &transport["smallest_initcwnd"]], [3, 13]);
    assert_eq!([&transport["handshake_ms"], &transport["complete_ms"]], [150.0, 175.0]);
    assert_eq!((&report["fits"], &report["baseline"]), (&json!(false), &Value::Null));
}

#[test]
fn the_fields_of_a_certificate_add_up_to_its_bytes() {
    for certificate in json(&["analyze", RSA])["chain"]["certificates"].as_array().unwrap() {
        assert_eq!(sum(&certificate["fields"]), number(&certificate["der_bytes"]));
    }
}

#[test]
fn compression_saves_a_segment_of_ml_dsa_65_and_no_round_trip() {
    let report = json(&["analyze", ML_DSA]);
    let brotli = &report["compression"][1];
    assert_eq!(brotli["algorithm"], "brotli");
    assert_eq!([&brotli["saved_bytes"], &brotli["saved_segments"], &brotli["saved_round_trips"]], [539, 1, 0]);
    assert_eq!(report["chain"]["incompressible_bytes"], 2 * (1_952 + 3_309));
    assert_eq!(json(&["analyze", ML_DSA, "--compress", "zstd"])["compression"], report["compression"]);
}

#[test]
fn a_migration_opens_with_its_verdict_and_ends_with_the_assumptions() {
    let words = ["analyze", RSA, "--to", "ml-dsa-65", "--rtt", "80ms"];
    let page = text(&[&words[..], &["--verbose"]].concat());
    assert!(page.starts_with("ML-DSA-65 adds one round trip (160 -> 240 ms), since its 13 packets exceed"), "{page}");
    let last = page.rsplit("\n\n").next().unwrap();
    assert!(last.starts_with("Given: --to ML-DSA-65, --rtt 80ms\nAssumed: TLS 1.3") && last.contains("MTU 1500"));
    assert!(!page.contains('\x1b'));
    let (report, alone) = (json(&words), json(&["analyze", RSA, "--rtt", "80ms"]));
    for part in ["chain", "compression", "handshake", "transport"] {
        assert_eq!(report["baseline"][part], alone[part]);
    }
}

#[test]
fn without_a_chain_the_built_in_ones_stand_side_by_side() {
    let page = text(&["analyze"]);
    assert!(page.contains("built-in"));
    let row = page.lines().find(|line| line.trim_start().starts_with("round trips")).unwrap();
    assert_eq!(row.split_whitespace().skip(2).take(3).collect::<Vec<_>>(), ["2", "2", "3"]);
    assert_eq!(json(&["analyze"])["chains"][2]["fixes"], json(&["analyze", ML_DSA])["fixes"]);
}

#[test]
fn the_ladder_is_drawn_only_on_request() {
    assert!(json(&["analyze", P256]).get("ladder").is_none());
    assert_eq!(json(&["analyze", P256, "--packets"])["ladder"]["packets"][0]["kind"], "SYN");
    assert!(text(&["analyze", P256, "--packets"]).contains("SYN-ACK"));
}

#[test]
fn a_trial_under_loss_says_that_it_is_one_and_can_be_drawn_again() {
    let lossy = ["analyze", ML_DSA, "--loss", "20%", "--seed", "7", "--trial"];
    let times = |trial| json(&[&lossy[..], &[trial]].concat())["transport"].clone();
    assert_eq!(times("3"), times("3"));
    assert_ne!(times("3")["handshake_ms"], times("4")["handshake_ms"]);
    assert_eq!(times("3")["lossless_handshake_ms"], 150.0);
    let note = json(&[&lossy[..], &["3"]].concat())["notes"].to_string();
    assert!(note.contains("one random trial") && text(&[&lossy[..], &["3"]].concat()).contains("--trial 3"), "{note}");
}

#[test]
fn a_handshake_that_never_finishes_has_no_times_and_fails_the_gate() {
    let words = ["analyze", ML_DSA, "--path-mtu", "1400", "--black-hole"];
    let transport = &json(&words)["transport"];
    assert!(transport["round_trips"].is_null() && transport["handshake_ms"].is_null());
    assert_eq!(run(&[&words[..], &["--max-round-trips", "99"]].concat()).status.code(), Some(1));
}

#[test]
fn a_handshake_that_outlasts_a_peer_or_loses_the_clients_flight_fails_the_gate() {
    let small = [P256, "--kex", "X25519", "--omit", "intermediates"];
    let swallowed = [&small[..], &["--client-chain", RSA, "--path-mtu", "1400", "--black-hole"]].concat();
    for scenario in [&[P256, "--transport", "quic", "--rate", "100bit"][..], &swallowed] {
        let words = [&["analyze"], scenario].concat();
        let report = json(&words);
        assert!(report["verdict"].as_str().unwrap().contains("never finishes"), "{words:?}");
        assert_eq!(report["fits"], false);
        assert_eq!(run(&[&words[..], &["--max-round-trips", "99"]].concat()).status.code(), Some(1));
    }
}

#[test]
fn a_fleet_counts_the_chains_that_never_finish() {
    let report = json(&["analyze", P256, RSA, "--transport", "quic", "--rate", "100bit"]);
    assert_eq!(report["notes"][0], "The handshake never finishes with 2 chains.");
    assert_eq!(report["summary"]["slow"], 2);
}

#[test]
fn the_verdict_names_the_clients_new_algorithm() {
    let page = text(&["analyze", P256, "--client-chain", P256, "--client-to", "mldsa44"]);
    assert!(page.starts_with("P-256 with a client of ML-DSA-44 adds no round trip"), "{page}");
}

#[test]
fn a_resumed_handshake_says_that_it_sends_no_chain() {
    assert!(json(&["analyze", P256, "--resume"])["notes"][0].as_str().unwrap().contains("sends no certificate"));
}

#[test]
fn a_tcp_analysis_gives_the_verdict_of_quic_in_one_line() {
    let (glance, full) = (&json(&["analyze", ML_DSA])["quic"], json(&["analyze", ML_DSA, "--transport", "quic"]));
    assert_eq!(glance["round_trips"], full["transport"]["round_trips"]);
    assert_eq!(glance["amplification"], full["transport"]["amplification"]);
    assert!(text(&["analyze", ML_DSA]).lines().take(3).any(|line| line.starts_with("Over QUIC")));
    assert!(full["quic"].is_null() && json(&["analyze", ML_DSA, "--server", "postgresql"])["quic"].is_null());
    assert!(text(&["analyze", ML_DSA, "--mtu", "576"]).contains("Over QUIC it does not connect"));
}

#[test]
fn each_check_of_the_gate_holds_at_its_limit_and_fails_past_it() {
    let cases =
        [("--max-round-trips", "3", "2"), ("--max-flight-bytes", "16342", "16341"), ("--fail-on", "error", "warning")];
    for (flag, holds, fails) in cases {
        assert_eq!(json(&["analyze", ML_DSA, flag, holds])["gate"]["passed"], true);
        let failed = run(&["analyze", ML_DSA, flag, fails, "--json"]);
        assert_eq!(failed.status.code(), Some(1));
        assert_eq!(serde_json::from_slice::<Value>(&failed.stdout).unwrap()["gate"]["passed"], false);
        assert!(String::from_utf8_lossy(&failed.stderr).contains(flag));
    }
}

#[test]
fn markdown_is_the_short_report_and_with_verbose_has_the_settings() {
    let short = text(&["analyze", ML_DSA, "--markdown"]);
    assert!(short.starts_with("### certflight: chains/mldsa65.pem\n\n**ML-DSA-65 takes 3 round trips"), "{short}");
    assert!(short.lines().count() <= 40 && short.contains("Try --initcwnd 13"), "{short}");
    let page = text(&["analyze", ML_DSA, "--markdown", "--verbose"]);
    assert!(page.contains("**ML-DSA-65 takes 3 round trips"));
    assert!(page.contains("| initcwnd 13 | 13 | 2 | 100 ms | you |"));
    assert!(page.contains("\n    ssl_certificate chain.pem;"));
}

#[test]
fn a_page_is_written_beside_the_usual_output_and_replaces_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    let (plain, path) = (["analyze", ML_DSA, "--loss", "1%"], ["--html", page.to_str().unwrap()]);
    let words = [&plain[..], &path].concat();
    assert_eq!(text(&words), text(&plain));
    assert!(std::fs::read_to_string(&page).unwrap().contains("its 13 packets"));
    assert!(refusal(&words).contains("--force"));
}

#[test]
fn an_application_adds_its_bytes_for_a_month() {
    let connection = &json(&["analyze", P256, "--app", "mqtt", "--reconnect-every", "1h"])["connection"];
    assert_eq!(number(&connection["ip_bytes_per_month"]), 720.0 * number(&connection["ip_bytes"]));
}

#[test]
fn flags_that_contradict_each_other_are_refused() {
    assert!(refusal(&["analyze", P256, "--json", "--csv"]).contains("--csv"));
    assert!(refusal(&["analyze", P256, RSA, "--packets"]).contains("one chain"));
    assert!(refusal(&["analyze", P256, RSA, "--reconnect-every", "1h"]).contains("--app"));
    assert!(refusal(&["analyze", P256, "--limit", "modem=0"]).contains("above zero"));
    assert!(refusal(&["analyze", P256, "--fail-on", "fatal"]).contains("info, warning, error"));
}

#[test]
fn a_bad_flag_is_refused_once_and_blamed_on_no_chain() {
    for flags in [&["--request", "100"][..], &["--app", "mqtt", "--reconnect-every", "1ms"]] {
        let message = refusal(&[&["analyze", P256, RSA], flags].concat());
        assert!(message.starts_with("error: --re") && message.lines().count() == 1, "{message}");
    }
}

#[test]
fn standard_input_is_read_only_once() {
    assert!(refusal(&["analyze", "-", "--password-file", "-"]).contains("named twice"));
}

#[test]
fn a_page_never_replaces_a_chain_in_the_folder_that_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let chain = folder.path().join("chain.pem");
    std::fs::copy(P256, &chain).unwrap();
    let words = ["analyze", folder.path().to_str().unwrap(), "--html", chain.to_str().unwrap(), "--force"];
    assert!(refusal(&words).contains("also an input"));
    assert_eq!(std::fs::read(chain).unwrap(), std::fs::read(P256).unwrap());
}

#[test]
fn padding_lengthens_the_message_by_exactly_its_bytes_and_does_not_compress() {
    let [plain, padded] = ["0", "5000"].map(|pad| json(&["analyze", "chains/p256.pem", "--pad", pad]));
    let grown = |path: &str| [&plain, &padded].map(|report| report.pointer(path).unwrap().as_i64().unwrap());
    for path in ["/chain/certificate_message_bytes", "/compression/1/message_bytes"] {
        assert_eq!(grown(path)[1] - grown(path)[0], 5_000, "{path}");
    }
    assert_eq!(grown("/transport/headroom_bytes")[0] - grown("/transport/headroom_bytes")[1], 5_000);
}

/// tcp_tso_should_defer and is_cwnd_limited. Bursts are longer than two segments only on a short path.
#[test]
fn a_wait_for_room_for_a_burst_lets_the_window_grow() {
    let folder = tempfile::tempdir().unwrap();
    let [pki, chain] = ["", "chain.pem"].map(|name| folder.path().join(name).display().to_string());
    text(&["build", "--alg", "leaf=mldsa65,ca=slh-dsa-sha2-192f,root=slh-dsa-sha2-192f", "--seed", "1", "--out", &pki]);
    let report = json(&["analyze", &chain, "--packets", "--rtt", "8ms", "--cc", "reno", "--drop", "s2"]);
    let is_data = |it: &&serde_json::Value| it["from"] == "server" && it["kind"] == "data";
    let sent = report["ladder"]["packets"].as_array().unwrap().iter().filter(is_data);
    let sent: Vec<f64> = sent.map(|packet| packet["sent_ms"].as_f64().unwrap()).collect();
    // Without the rule there is one round more.
    assert_eq!(sent.chunk_by(|a, b| b - a < 3.0).count(), 9);
}
