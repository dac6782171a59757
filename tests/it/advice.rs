//! Findings and fixes, with the situations that operators report.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{json, number, text};

const P256: &str = "chains/p256.pem";
const RSA: &str = "chains/rsa2048.pem";
const ML_DSA_44: &str = "chains/mldsa44.pem";
const ML_DSA_65: &str = "chains/mldsa65.pem";
const SLH_DSA: &str = "chains/slhroot.pem";

fn analyze(words: &[&str]) -> Value {
    json(&[&["analyze"], words].concat())
}

fn list<'a>(report: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    report[key].as_array().unwrap().iter()
}

/// Apart from the one that every post-quantum chain has.
fn codes(report: &Value) -> Vec<&str> {
    let all = list(report, "findings").map(|finding| finding["code"].as_str().unwrap());
    all.filter(|&code| code != "common-clients").collect()
}

/// Requires a finding of `code` whose message has all the `parts`, and gives its severity.
#[track_caller]
fn says<'a>(report: &'a Value, code: &str, parts: &[&str]) -> &'a Value {
    let has_parts = |finding: &&Value| parts.iter().all(|part| finding["message"].as_str().unwrap().contains(part));
    let found = list(report, "findings").filter(|finding| finding["code"] == code).find(has_parts);
    &found.unwrap_or_else(|| panic!("no {code} with {parts:?} in {:#}", report["findings"]))["severity"]
}

fn flags(fix: &Value) -> Vec<&str> {
    list(fix, "flags").map(|flag| flag.as_str().unwrap()).collect()
}

fn tried(report: &Value, key: &str) -> Vec<String> {
    list(report, key).map(|fix| flags(fix).join(" ")).collect()
}

/// A new P-256 chain, whose certificates can be put in any order.
struct Pki(TempDir);

impl Pki {
    fn new(options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        text(&[&["build", "--alg", "p256", "--seed", "1", "--out", folder.path().to_str().unwrap()], options].concat());
        Self(folder)
    }

    /// A file of the certificates at these places, from the leaf at 0 up to the root.
    fn file(&self, places: &[usize]) -> String {
        let all = ["chain.pem", "root.pem"].map(|name| fs::read_to_string(self.0.path().join(name)).unwrap()).concat();
        let blocks: Vec<&str> = all.split_inclusive("-----END CERTIFICATE-----\n").collect();
        let path = self.0.path().join(format!("{places:?}.pem"));
        fs::write(&path, places.iter().map(|&place| blocks[place]).collect::<String>()).unwrap();
        path.to_str().unwrap().into()
    }
}

#[test]
fn a_sound_chain_has_no_findings_and_needs_no_fix() {
    for words in [&[P256, "--kex", "X25519"][..], &[RSA], &[ML_DSA_44], &[ML_DSA_65, "--initcwnd", "13"]] {
        let report = analyze(words);
        assert_eq!(codes(&report), [""; 0], "{words:?}");
        assert_eq!(list(&report, "fixes").chain(list(&report, "not_enough")).count(), 0);
    }
}

#[test]
fn the_flags_of_a_fix_reproduce_its_figures() {
    let pki = Pki::new(&[]);
    let untidy = pki.file(&[0, 1, 1, 2]);
    let scenarios = [
        &[ML_DSA_65][..],
        &[ML_DSA_65, "--nagle", "--compress", "zstd", "--loss", "5%", "--trial", "2"],
        &[ML_DSA_44, "--transport", "quic", "--quic-retry"],
        &[ML_DSA_44, "--path", "lte-m", "--staple", "2000", "--ca-list", "40"],
        &[&untidy, "--to", "ml-dsa-65", "--omit", "duplicates", "--hello-retry"],
    ];
    for words in scenarios {
        let report = analyze(words);
        assert!(list(&report, "fixes").count() > 0, "{words:?}");
        // Each costs a run of brotli, so take both ends of each list.
        let ends = |key| list(&report, key).take(2).chain(list(&report, key).skip(2).last());
        for fix in ends("fixes").chain(ends("not_enough")) {
            let again = analyze(&[words, &flags(fix)].concat());
            assert_eq!(again["handshake"]["server_flight_bytes"], fix["server_flight_bytes"], "{words:?} {fix}");
            for key in ["round_trips", "handshake_ms", "complete_ms"] {
                assert_eq!(again["transport"][key], fix[key], "{words:?} {fix}");
            }
        }
    }
}

#[test]
fn fixes_come_mildest_first_and_say_when_they_lower_security() {
    let report = analyze(&[ML_DSA_65]);
    assert_eq!(tried(&report, "fixes")[..3], ["--initcwnd 13", "--omit intermediates", "--to ML-DSA-44"]);
    let lowers: Vec<&Value> = list(&report, "fixes").map(|fix| &fix["lowers_security"]).collect();
    assert_eq!(lowers[..3], [false, false, true]);
    assert_eq!(report["fixes"][2]["caveats"][0], "Lowers the security level from NIST level 3 to NIST level 2.");
    assert_eq!(tried(&report, "not_enough")[..2], ["--compress brotli", "--to leaf=ML-DSA-44"]);
    assert_eq!(analyze(&[ML_DSA_65, "--initcwnd", "12"])["transport"]["round_trips"], 3);
}

#[test]
fn two_causes_that_hide_each_other_are_fixed_together() {
    let report = analyze(&[ML_DSA_65, "--nagle"]);
    assert_eq!(codes(&report), ["initial-window", "nagle"]);
    assert_eq!(tried(&report, "fixes"), ["--nagle=off --initcwnd 13"]);
    assert_eq!(tried(&report, "not_enough")[..2], ["--nagle=off", "--initcwnd 13"]);
}

#[test]
fn a_larger_window_is_no_fix_where_the_link_is_busy_anyway() {
    let report = analyze(&[ML_DSA_65, "--rate", "1Mbit"]);
    assert_eq!(says(&report, "initial-window", &["and 0 ms on this one"]), "info");
    assert_eq!(tried(&report, "not_enough")[0], "--initcwnd 13");
    assert!(tried(&report, "fixes").contains(&"--omit intermediates".into()));
}

#[test]
fn on_a_limited_link_a_change_claims_only_the_time_that_it_saves_there() {
    let report = analyze(&[ML_DSA_65, "--path", "nb-iot", "--app", "mqtt", "--client-chain", ML_DSA_65]);
    assert!(tried(&report, "fixes").iter().all(|fix| !fix.contains("--initcwnd")));
    let window = list(&report, "fixes").find(|fix| flags(fix)[0] == "--client-initcwnd").unwrap();
    let saved = number(&report["transport"]["complete_ms"]) - number(&window["complete_ms"]);
    assert_eq!(window["effect"], format!("saves {saved:.1} ms until the server is done; 1 round trip fewer"));
}

#[test]
fn the_clients_own_window_and_its_receive_window_are_told_apart() {
    let mutual = analyze(&[P256, "--client-chain", ML_DSA_65]);
    says(&mutual, "client-window", &["client's flight"]);
    assert_eq!([&mutual["transport"]["complete_ms"], &mutual["fixes"][0]["complete_ms"]], [175.0, 125.0]);
    let narrow = analyze(&[ML_DSA_44, "--receive-window", "4096"]);
    assert_eq!(codes(&narrow), ["receive-window"]);
    assert!(list(&narrow, "fixes").any(|fix| flags(fix)[0] == "--receive-window" && fix["round_trips"] == 2));
}

#[test]
fn a_flight_in_two_writes_waits_on_nagle_with_the_window_not_full() {
    let report = analyze(&[ML_DSA_44, "--nagle"]);
    assert_eq!(codes(&report), ["nagle"]);
    says(&report, "nagle", &["window is not full", "TCP_NODELAY before the handshake"]);
    assert_eq!((tried(&report, "fixes")[0].as_str(), &report["fixes"][0]["round_trips"]), ("--nagle=off", &2.into()));
    assert_eq!(codes(&analyze(&[RSA, "--nagle"])), [""; 0]);
}

#[test]
fn a_staple_that_pushes_the_flight_past_the_write_buffer_is_named() {
    let stapled = [RSA, "--staple", "500"];
    assert_eq!(says(&analyze(&stapled), "ocsp-staple", &["500 B", "from 4,087 B", "past the 4,096 B"]), "info");
    assert_eq!(says(&analyze(&[&stapled[..], &["--nagle"]].concat()), "ocsp-staple", &["costs"]), "warning");
    assert_eq!(codes(&analyze(&[P256, "--staple", "500"])), [""; 0]);
}

#[test]
fn a_split_hello_has_its_size_its_segments_and_the_place_of_the_name() {
    says(&analyze(&[P256, "--mtu", "1280"]), "split-client-hello", &["1,408 B", "2 segments", "name in segment 1"]);
    says(&analyze(&[P256, "--client-hello", "1800"]), "split-client-hello", &["1,800 B", "from segment 1 to 2"]);
}

#[test]
fn a_retry_is_advised_only_where_it_makes_the_hello_fit() {
    let advises = |words: &[&str]| {
        let report = analyze(&[&[P256], words].concat());
        let split = list(&report, "findings").find(|finding| finding["code"] == "split-client-hello").unwrap();
        split["message"].as_str().unwrap().contains("--hello-retry")
    };
    assert!(advises(&["--mtu", "1280"]));
    assert!(!advises(&["--kex", "X25519", "--client-hello", "1800"]));
    assert!(!advises(&["--resume", "--client-chain", ML_DSA_44]));
}

#[test]
fn a_small_hello_and_a_retry_cost_one_round_trip() {
    let report = analyze(&[P256, "--mtu", "1280", "--hello-retry"]);
    assert_eq!(codes(&report), ["hello-retry"]);
    says(&report, "hello-retry", &["costs 1 round trip"]);
}

#[test]
fn a_tunnel_that_swallows_full_segments_needs_the_mss_clamped() {
    let report = analyze(&[P256, "--path-mtu", "1420", "--black-hole"]);
    assert_eq!(says(&report, "black-hole", &["1,420 B", "Clamp the MSS"]), "error");
    assert_eq!(tried(&report, "fixes"), ["--mtu 1420"]);
    assert!(report["fixes"][0]["settings"][0]["setting"].as_str().unwrap().contains("mtu 1420 advmss 1380"));
}

#[test]
fn a_black_hole_is_found_where_it_swallows_only_the_clients_flight() {
    let small = [P256, "--kex", "X25519", "--omit", "intermediates"];
    let report = analyze(&[&small[..], &["--client-chain", RSA, "--path-mtu", "1400", "--black-hole"]].concat());
    assert_eq!(codes(&report), ["black-hole"]);
    assert_eq!(tried(&report, "fixes"), ["--mtu 1400"]);
    assert_eq!(report["fixes"][0]["effect"], "the handshake completes");
}

#[test]
fn a_stack_limit_has_the_margin_the_error_and_the_setting() {
    let report = analyze(&[P256, "--to", "slh-dsa-sha2-128f", "--compress", "zlib"]);
    let over = number(&report["chain"]["certificate_message_bytes"]) - 4.0 - 32_768.0;
    let margin = format!("2,{:03} B over", over - 2_000.0);
    says(
        &report,
        "stack-limit",
        &["JDK", "32,768 B", &margin, "exceeds the maximum allowed", "jdk.tls.maxHandshakeMessageSize"],
    );
    says(&report, "stack-limit", &["mbedTLS", "-0x0087", "No setting raises it"]);
    says(&analyze(&[P256, "--to", "slh-dsa-sha2-192f"]), "stack-limit", &["rustls", "HandshakePayloadTooLarge"]);
    says(&analyze(&[P256, "--client-chain", SLH_DSA]), "stack-limit", &["mbedTLS", "client's Certificate"]);
    let pki = Pki::new(&["--depth", "12"]);
    let deep = pki.file(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    says(&analyze(&[&deep]), "stack-limit", &["JDK takes 10 certificates", "11"]);
}

#[test]
fn a_ca_list_is_set_against_what_tls_can_carry() {
    assert_eq!(
        says(&analyze(&[P256, "--ca-list", "144"]), "large-ca-list", &["144 CAs", "65,535 B", "room for"]),
        "warning"
    );
    let report = analyze(&[P256, "--ca-list", "700"]);
    assert_eq!(says(&report, "large-ca-list", &["700 CAs", "Remove at least"]), "error");
    assert!(tried(&report, "fixes").contains(&"--ca-list none".into()));
}

#[test]
fn tickets_that_hold_the_clients_chain_are_counted() {
    let words = [ML_DSA_65, "--client-chain", ML_DSA_65];
    let hello = number(&analyze(&[&words[..], &["--resume"]].concat())["handshake"]["client_hello_bytes"]);
    says(&analyze(&words), "large-tickets", &["2 tickets", &format!("ClientHello is 7,{:03} B", hello - 7_000.0)]);
}

#[test]
fn a_modem_is_told_the_smallest_buffer_in_each_direction() {
    let report = analyze(&[ML_DSA_44, "--limit", "modem=4kB"]);
    let message = number(&report["chain"]["certificate_message_bytes"]);
    assert_eq!(number(&report["handshake"]["client_buffer_bytes"]), message + 22.0);
    says(&report, "stack-limit", &["modem holds 4,000 B", "to receive and 1,413 B to send"]);
    assert_eq!(codes(&analyze(&[P256, "--limit", "modem=4kB"])), [""; 0]);
}

#[test]
fn quic_is_told_its_budget_and_what_a_larger_initial_would_buy() {
    let report = analyze(&[RSA, "--transport", "quic", "--kex", "X25519", "--staple", "500"]);
    says(
        &report,
        "amplification-limit",
        &["may send 3,600 B", "Initials of 1,472 B would raise the budget to 4,416 B"],
    );
    let limit = &report["transport"]["amplification"];
    assert_eq!(number(&limit["margin_bytes"]), 3_600.0 - number(&limit["flight_bytes"]));
    for fix in ["--compress brotli", "--quic-token", "--staple none"] {
        assert!(tried(&report, "fixes").contains(&fix.into()), "{fix}");
    }
    assert!(tried(&report, "fixes").iter().any(|fix| fix.starts_with("--initial-datagram")));
}

#[test]
fn a_retry_costs_a_round_trip_and_lifts_the_amplification_limit() {
    let report = analyze(&[ML_DSA_44, "--transport", "quic", "--quic-retry", "--omit", "intermediates"]);
    says(&report, "quic-retry", &["1 round trip"]);
    assert!(!codes(&report).contains(&"amplification-limit") && report["transport"]["amplification"].is_null());
    assert_eq!(tried(&report, "fixes"), ["--quic-token"]);
}

#[test]
fn compression_that_is_configured_and_unused_is_reported_with_its_saving() {
    let report = analyze(&[P256, "--stack", "go", "--compress", "brotli"]);
    assert_eq!(says(&report, "compression-unused", &["sent uncompressed", "brotli saves 560 B"]), "warning");
    assert_eq!(says(&analyze(&[ML_DSA_65, "--compress", "brotli"]), "compression-unused", &["in advance"]), "warning");
    assert_eq!(says(&analyze(&[P256, "--compress", "zstd"]), "compression-unused", &["Chrome"]), "info");
}

#[test]
fn a_root_or_a_duplicate_wastes_bytes_now_and_more_after_migration() {
    let pki = Pki::new(&[]);
    let file = pki.file(&[0, 1, 1, 2]);
    let (report, migrated) = (analyze(&[&file]), analyze(&[&file, "--to", "ml-dsa-65"]));
    assert_eq!(codes(&report), ["root-sent", "duplicate-certificate"]);
    assert_eq!(tried(&report, "fixes"), ["--omit duplicates", "--omit root"]);
    for (code, place) in [("duplicate-certificate", 2), ("root-sent", 3)] {
        let entry = |report: &Value| number(&report["chain"]["certificates"][place]["der_bytes"]) + 5.0;
        let bytes = format!("{} B now and 5,{:03} B", entry(&report), entry(&migrated) - 5_000.0);
        says(&report, code, &[&bytes, "with ML-DSA-65"]);
        says(&migrated, code, &[&bytes, "after migration"]);
    }
}

#[test]
fn a_leaf_that_stands_last_is_an_error_and_swapped_issuers_a_warning() {
    let pki = Pki::new(&["--depth", "4"]);
    assert_eq!(says(&analyze(&[&pki.file(&[2, 1, 0])]), "chain-order", &["place 3 of 3"]), "error");
    assert_eq!(says(&analyze(&[&pki.file(&[0, 2, 1])]), "chain-order", &["1, 3, 2"]), "warning");
}

#[test]
fn a_missing_intermediate_is_found_unless_it_was_left_out_on_purpose() {
    let pki = Pki::new(&["--depth", "4"]);
    assert_eq!(codes(&analyze(&[&pki.file(&[0])])), ["missing-intermediate"]);
    assert!(codes(&analyze(&[&pki.file(&[0, 2])])).contains(&"missing-intermediate"));
    assert_eq!(codes(&analyze(&[P256, "--omit", "intermediates"])), [""; 0]);
}

#[test]
fn a_list_of_names_larger_than_a_segment_is_found() {
    let names: Vec<String> = (0..100).map(|number| format!("host{number}.example.com")).collect();
    let pki = Pki::new(&["--name", &names.join(",")]);
    says(&analyze(&[&pki.file(&[0, 1])]), "large-san-list", &["100 alternative names"]);
}

#[test]
fn a_narrow_hop_that_answers_with_icmp_is_named() {
    assert_eq!(says(&analyze(&[RSA, "--path-mtu", "1400"]), "path-mtu", &["ICMP", "50 ms"]), "warning");
}

#[test]
fn a_link_too_slow_for_the_transports_timeouts_is_an_error() {
    assert_eq!(says(&analyze(&[ML_DSA_65, "--transport", "quic", "--rate", "100bit"]), "time-out", &[]), "error");
}

#[test]
fn a_certificate_of_another_chain_is_unrelated() {
    let other = Pki::new(&["--organization", "Other"]);
    let path = other.file(&[1]);
    fs::write(&path, [P256, &path].map(|path| fs::read_to_string(path).unwrap()).concat()).unwrap();
    assert_eq!(says(&analyze(&[&path]), "unrelated-certificate", &["Issuing CA 1"]), "warning");
}
