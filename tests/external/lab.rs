//! Handshakes through the real kernel. They assert on packets and whole round trips, never on tight times.

#[path = "lab/campaign.rs"]
mod campaign;
#[path = "lab/rules.rs"]
mod rules;

use std::{fs, process::Stdio, thread, time::Duration};

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::{
    common::{self, number},
    needs::{self, Need, test},
};

/// Long enough that a busy machine does not add half of one.
const RTT_MS: f64 = 300.0;

pub fn tests() -> Vec<Trial> {
    let lab = namespaces();
    let openssl = lab.clone().and(needs::openssl()).map(drop);
    let tshark = lab.clone().and(needs::program("tshark"));
    macro_rules! named {
        ($need:expr, $body:ident) => {
            test(concat!("lab::", stringify!($body)), &$need, |()| $body())
        };
    }
    let own = [
        named!(lab, ml_dsa_65_takes_a_third_round_trip_unless_the_window_holds_it),
        named!(lab, ipv6_and_the_mtu_set_the_segment_size),
        named!(lab, every_tap_sees_the_same_handshake),
        named!(lab, each_compressor_shrinks_the_certificate_message),
        named!(lab, a_retry_a_client_chain_and_a_padded_hello_go_on_the_wire),
        named!(lab, a_resumed_handshake_has_no_certificate),
        named!(lab, a_fixed_receive_window_adds_round_trips),
        named!(lab, a_lost_syn_costs_a_second),
        named!(lab, a_narrow_hop_shrinks_the_segments_and_a_black_hole_fails_the_check),
        named!(lab, a_given_key_keeps_the_chain_and_a_foreign_key_is_refused),
        named!(lab, a_chain_past_the_limit_of_rustls_is_captured_with_its_failure),
        named!(lab, quic_waits_a_round_trip_at_the_amplification_limit),
        named!(lab, trials_share_one_capture_and_give_percentiles),
        named!(openssl, openssl_writes_as_the_model_says_and_stalls_on_nagle),
        named!(openssl, a_staple_that_openssl_will_not_send_is_refused),
        named!(openssl, a_killed_lab_leaves_no_process_and_no_file),
        test("lab::tshark_decrypts_the_capture_unaided", &tshark, tshark_decrypts_the_capture_unaided),
        test("lab::a_short_part_of_the_campaign_agrees", &openssl, |()| campaign::part()),
        test("lab::campaign", &openssl, |()| campaign::whole()).with_ignored_flag(true),
    ];
    own.into_iter().chain(rules::tests(&openssl)).collect()
}

/// The lab itself says what is missing, with exit status 3.
fn namespaces() -> Need<()> {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("probe.pcapng");
    let output = common::run(&["lab", "chains/p256.pem", "--rtt", "1ms", "--out", out.to_str().unwrap()]);
    match output.status.code() {
        Some(3) => Err(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ").into()),
        _ => Ok(()),
    }
}

/// Calls `run` with the words of a `lab` command that writes into a temporary folder.
fn with_words<T>(arguments: &str, run: impl FnOnce(&[&str]) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let (out, rtt) = (folder.path().join("lab.pcapng"), format!("{RTT_MS}ms"));
    let fixed = ["lab", "--out", out.to_str().unwrap(), "--rtt", &rtt];
    run(&fixed.into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
}

fn lab(arguments: &str) -> Value {
    with_words(arguments, common::json)
}

/// The measured round trips, which must be the predicted ones, as must the segments.
fn round_trips(report: &Value) -> u32 {
    let trial = &report["trials"][0];
    let [observed, predicted] = ["observed", "predicted"].map(|side| number(&trial[side]["handshake_ms"]) / RTT_MS);
    assert!((observed - predicted).abs() < 0.5 && trial["segments_agree"] == true, "{trial:#}");
    assert_eq!(trial["failure"], Value::Null);
    predicted.round() as u32
}

fn segments(report: &Value) -> Vec<u64> {
    serde_json::from_value(report["handshakes"][0]["observed"]["server_segment_sizes"].clone()).unwrap()
}

fn ml_dsa_65_takes_a_third_round_trip_unless_the_window_holds_it() {
    let report = lab("chains/mldsa65.pem");
    assert_eq!((round_trips(&report), segments(&report).len()), (3, 12));
    assert_eq!(report["handshakes"][0]["certificate_message_bytes"], 11_658);
    assert_eq!(report["handshakes"][0]["causes"][0]["code"], "initial-window");
    assert_eq!(report["lab"]["server_key"], "reissued");
    assert_eq!(round_trips(&lab("chains/mldsa65.pem --initcwnd 12 --cc reno")), 2);
}

fn ipv6_and_the_mtu_set_the_segment_size() {
    let report = lab("chains/rsa2048.pem --ipv6 --mtu 1280");
    assert_eq!((round_trips(&report), segments(&report)[0]), (2, 1_280 - 40 - 32));
    assert_eq!(report["handshakes"][0]["server"], "[2001:db8::2]:443");
}

fn every_tap_sees_the_same_handshake() {
    for place in ["server", "between"] {
        let report = lab(&format!("chains/mldsa65.pem --capture-at {place}"));
        assert_eq!((round_trips(&report), &report["handshakes"][0]["path"]["vantage"]), (3, &json!(place)));
    }
}

fn each_compressor_shrinks_the_certificate_message() {
    for algorithm in ["zlib", "brotli", "zstd"] {
        let report = lab(&format!("chains/mldsa65.pem --compress {algorithm}"));
        assert_eq!(report["handshakes"][0]["compression"]["algorithm"], algorithm);
        assert!(number(&report["handshakes"][0]["certificate_message_bytes"]) < 11_400.0);
        assert_eq!(round_trips(&report), 3);
    }
}

fn a_retry_a_client_chain_and_a_padded_hello_go_on_the_wire() {
    let report = lab("chains/p256.pem --hello-retry --client-chain chains/mldsa44.pem");
    assert_eq!(round_trips(&report), 3);
    assert!(number(&report["handshakes"][0]["client_flight_bytes"]) > 10_000.0);
    assert_eq!(lab("chains/p256.pem --client-hello 2000")["handshakes"][0]["client_hello_bytes"], 2_000);
}

fn a_resumed_handshake_has_no_certificate() {
    let report = lab("chains/mldsa65.pem --resume");
    assert_eq!((round_trips(&report), segments(&report).len()), (2, 1));
}

fn a_fixed_receive_window_adds_round_trips() {
    assert_eq!(round_trips(&lab("chains/mldsa65.pem --receive-window 5792")), 4);
}

fn a_lost_syn_costs_a_second() {
    let report = lab("chains/p256.pem --drop syn1");
    assert_eq!(
        report["trials"][0]["predicted"]["handshake_ms"].as_f64().map(|ms| ms >= 1_000.0 + 2.0 * RTT_MS),
        Some(true)
    );
    round_trips(&report);
    assert_eq!(report["handshakes"][0]["causes"][0]["code"], "loss");
}

fn a_narrow_hop_shrinks_the_segments_and_a_black_hole_fails_the_check() {
    for ip in ["--ipv6=off", "--ipv6"] {
        let report = lab(&format!("chains/mldsa44.pem --kex X25519 --path-mtu 1300 {ip}"));
        assert_eq!(report["trials"][0]["failure"], Value::Null);
    }
    let output =
        with_words("chains/mldsa44.pem --kex X25519 --path-mtu 1300 --black-hole --timeout 2s --check", common::run);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("no end within the time-out of 2,000 ms"));
}

fn a_given_key_keeps_the_chain_and_a_foreign_key_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    common::text(&["build", "--alg", "ed25519", "--out", folder]);
    let report = lab(&format!("{folder}/chain.pem --key {folder}/leaf.key"));
    assert_eq!((round_trips(&report), &report["lab"]["server_key"]), (2, &json!("given")));
    let message = with_words(&format!("chains/p256.pem --key {folder}/leaf.key"), common::refusal);
    assert!(message.contains("--key: the key does not belong to the chain"), "{message}");
}

fn a_chain_past_the_limit_of_rustls_is_captured_with_its_failure() {
    let report = lab("chains/p256.pem --to custom:pk=20000,sig=20000 --initcwnd 100");
    assert_eq!(report["lab"]["server_key"], "filler");
    assert!(report["trials"][0]["failure"].as_str().unwrap().starts_with("the client: rustls: "));
}

fn quic_waits_a_round_trip_at_the_amplification_limit() {
    assert_eq!(round_trips(&lab("chains/p256.pem --transport quic")), 1);
    let report = lab("chains/mldsa65.pem --transport quic");
    assert_eq!(round_trips(&report), 2);
    assert_eq!(report["handshakes"][0]["causes"][0]["code"], "amplification-limit");
}

fn trials_share_one_capture_and_give_percentiles() {
    let report = lab("chains/mldsa65.pem --trials 16 --loss 2% --seed 1");
    assert_eq!(report["handshakes"].as_array().unwrap().len(), 16);
    let times = || report["trials"].as_array().unwrap().iter().map(|trial| number(&trial["observed"]["handshake_ms"]));
    assert!(times().any(|ms| ms > 3.5 * RTT_MS), "some trial must have lost a packet that mattered");
    let median = &report["distribution"]["percentiles"][0];
    assert_eq!([&median["measured_ms"], &median["model_ms"]].map(|ms| (number(ms) / RTT_MS).round()), [3.0, 3.0]);
}

fn openssl_writes_as_the_model_says_and_stalls_on_nagle() {
    let report = lab("chains/mldsa65.pem --stack openssl --initcwnd 20 --client-chain chains/p256.pem");
    assert_eq!((round_trips(&report), &segments(&report)[..3]), (2, &[1_448, 1_448, 1_200][..]));
    let report = lab("chains/mldsa65.pem --stack openssl --initcwnd 20 --nagle");
    assert_eq!((round_trips(&report), &report["handshakes"][0]["causes"][0]["code"]), (3, &json!("nagle")));
}

fn a_staple_that_openssl_will_not_send_is_refused() {
    assert!(with_words("chains/p256.pem --stack openssl --staple 500", common::refusal).contains("--staple"));
    assert_eq!(lab("chains/p256.pem --staple 500")["handshakes"][0]["staple_bytes"], 500);
}

fn a_killed_lab_leaves_no_process_and_no_file() {
    // No other process has this name in its command line.
    let name = format!("killed-{}.example", std::process::id());
    let is_peer = |entry: &fs::DirEntry| {
        let line = fs::read_to_string(entry.path().join("cmdline")).unwrap_or_default();
        line.contains("s_client") && line.contains(&name)
    };
    let has_peer = || fs::read_dir("/proc").unwrap().flatten().any(|entry| is_peer(&entry));
    let soon =
        |wanted: bool| (0..600).inspect(|_| thread::sleep(Duration::from_millis(50))).any(|_| has_peer() == wanted);
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("lab.pcapng");
    let words = ["lab", "chains/p256.pem", "--stack", "openssl", "--loss", "100%", "--sni", &name, "--out"];
    let mut lab = common::command(&words).arg(out).env("TMPDIR", folder.path()).stdout(Stdio::null()).spawn().unwrap();
    let started = soon(true);
    lab.kill().unwrap();
    lab.wait().unwrap();
    assert!(started && soon(false));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

fn tshark_decrypts_the_capture_unaided(tshark: std::path::PathBuf) {
    for transport in ["tcp", "quic"] {
        let listed = with_words(&format!("chains/mldsa65.pem --transport {transport}"), |words| {
            common::text(words);
            let fields = ["-r", words[2], "-T", "fields", "-e", "tls.handshake.certificate_length"];
            std::process::Command::new(&tshark).args(fields).output().unwrap().stdout
        });
        assert_eq!(String::from_utf8_lossy(&listed).trim(), "5858,5782", "{transport}");
    }
}
