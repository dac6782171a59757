//! What goes wrong in the field, one capture of `pcaps/field` for each, and what `replay` says of it.

mod production;

use std::path::Path;

use serde_json::{Value, json};

use crate::{common, common::number};

fn replay_with(file: &str, flags: &[&str]) -> Value {
    let path = format!("{}/pcaps/field/{file}", env!("CARGO_MANIFEST_DIR"));
    let keys = Path::new(&path).with_extension("keys");
    let keylog = ["--keylog", keys.to_str().unwrap()];
    common::json(&[&["replay", &path][..], if keys.exists() { &keylog[..] } else { &[] }, flags].concat())["handshakes"]
        [0]
    .clone()
}

fn replay(file: &str) -> Value {
    replay_with(file, &[])
}

fn find<'a>(list: &'a Value, code: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item["code"] == code).unwrap_or_else(|| panic!("no {code} in {list}"))
}

/// The largest cause, which must be `code`.
fn main_cause<'a>(handshake: &'a Value, code: &str) -> &'a Value {
    assert_eq!(handshake["causes"][0]["code"], code, "{}", handshake["causes"]);
    &handshake["causes"][0]
}

#[track_caller]
fn assert_says(item: &Value, parts: &[&str]) {
    let message = item["message"].as_str().unwrap();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

fn round_trips(time: &Value, handshake: &Value) -> f64 {
    (number(time) / number(&handshake["path"]["rtt_ms"]) * 10.0).round() / 10.0
}

#[test]
fn a_flight_over_4096_bytes_waits_for_an_ack_with_room_in_the_window() {
    let got = replay("nagle.pcapng");
    let cause = main_cause(&got, "nagle");
    assert_eq!([round_trips(&cause["ms"], &got), round_trips(&cause["fix"]["saves_ms"], &got)], [1.0, 1.0]);
    assert!(got["ruled_out"].as_array().unwrap().contains(&json!("initial-window")));
    assert_eq!(got["agrees"], true);
}

#[test]
fn a_delayed_ack_adds_its_40_ms_to_the_stall() {
    let got = replay("nagle-delayed-ack.pcapng");
    let cause = main_cause(&got, "nagle");
    assert!((38.0..48.0).contains(&(number(&cause["ms"]) - number(&got["path"]["rtt_ms"]))), "{cause}");
    assert_says(cause, &["the ACK was delayed by 4"]);
}

#[test]
fn a_staple_is_named_with_the_threshold_that_it_crosses() {
    let got = replay("staple.pcapng");
    main_cause(&got, "nagle");
    assert!(number(&got["server_flight_bytes"]) - number(&got["staple_bytes"]) < 4_096.0);
    assert_says(find(&got["notes"], "ocsp-staple"), &["OCSP staple", "4,096 B"]);
}

#[test]
fn a_dropped_hello_is_said_to_be_split_with_the_place_of_its_name() {
    let got = replay("split-hello-dropped.pcapng");
    // The file ends before the next repeat is due.
    assert_eq!(got["ending"], "unknown");
    assert_says(main_cause(&got, "no-reply"), &["split over 2 packets", "server name in packet"]);
}

#[test]
fn a_hello_retry_costs_one_round_trip() {
    let got = replay("hello-retry.pcapng");
    assert_eq!(round_trips(&main_cause(&got, "hello-retry")["ms"], &got), 1.0);
}

#[test]
fn a_black_hole_shows_from_either_end_and_for_either_sides_packets() {
    for (file, sender) in [("black-hole", "server"), ("black-hole-server", "server"), ("black-hole-hello", "client")] {
        let got = replay(&format!("{file}.pcapng"));
        assert_ne!(got["ending"], "completed");
        assert_says(
            find(&got["causes"], "black-hole"),
            &[&format!("the {sender}'s packets of 1,500 B vanish"), "clamp the MSS"],
        );
    }
    let fix = &replay("black-hole-server.pcapng")["causes"][0]["fix"];
    assert_eq!((&fix["action"], &fix["saves_ms"]), (&json!("clamp the MSS to 1240, if that passes"), &Value::Null));
}

#[test]
fn an_icmp_message_is_cited() {
    let got = replay("path-mtu.pcapng");
    assert_says(main_cause(&got, "path-mtu"), &["ICMP in frame", &format!("MTU of {}", got["path"]["icmp_mtu"])]);
    assert_eq!((&got["losses"][0]["recovered_by"], &got["agrees"]), (&json!("path MTU"), &json!(true)));
}

#[test]
fn copies_from_several_interfaces_are_no_retransmissions() {
    let got = replay("duplicates.pcap");
    assert_eq!((&got["observed"]["retransmissions"], &got["losses"]), (&json!(0), &json!([])));
    assert_says(find(&got["notes"], "duplicates"), &["not retransmissions"]);
}

#[test]
fn a_refused_chain_is_set_beside_the_limit_with_its_error_and_setting() {
    let got = replay("stack-limit.pcap");
    assert_eq!(got["ending"], "refused");
    assert_says(
        find(&got["notes"], "stack-limit"),
        &["32,768 B", "exceeds the maximum", "jdk.tls.maxHandshakeMessageSize"],
    );
}

#[test]
fn a_refusal_shows_without_keys_though_its_alert_is_padded() {
    let got = &common::json(&["replay", "pcaps/field/stack-limit.pcap"])["handshakes"][0];
    assert_eq!((&got["ending"], &got["client_flight_bytes"]), (&json!("refused"), &Value::Null));
    assert_says(find(&got["notes"], "stack-limit"), &["32,768 B"]);
}

#[test]
fn a_lost_server_hello_that_quic_never_repairs_is_one_loss_and_no_black_hole() {
    let got = replay("quic-lost-server-hello.pcapng");
    main_cause(&got, "loss");
    let lost: Vec<_> = got["losses"].as_array().unwrap().iter().map(|loss| &loss["packet"]).collect();
    assert_eq!((&got["ending"], lost), (&json!("unknown"), vec![&json!("s2")]));
}

#[test]
fn an_empty_key_log_draws_a_warning() {
    let empty = tempfile::NamedTempFile::new().unwrap();
    let output = common::run(&["replay", "pcaps/field/stack-limit.pcap", "--keylog", empty.path().to_str().unwrap()]);
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("holds no TLS 1.3 secret"));
}

#[test]
fn a_long_ca_list_is_set_beside_the_most_that_fits() {
    assert_says(
        find(&replay("long-ca-list.pcap")["notes"], "large-ca-list"),
        &["14,814 B", "143 CAs", "65,535 B", "about 487 more"],
    );
}

#[test]
fn tickets_that_hold_the_clients_chain_are_counted() {
    assert_says(find(&replay("mqtt-mldsa65-60kbit.pcap")["notes"], "large-tickets"), &["2 tickets", "11,602 B"]);
    let resumed = replay("mqtt-mldsa65-resumed.pcap");
    assert_eq!(resumed["resumed"], true);
    assert_says(find(&resumed["notes"], "large-tickets"), &["7,300 B"]);
}

#[test]
fn client_certificates_show_in_the_clients_flight_without_keys() {
    let flight = |file| number(&replay(file)["client_flight_bytes"]);
    assert!(flight("mqtt-p256-full.pcap") < 2_000.0);
    assert_eq!(flight("mqtt-mldsa65-full.pcap"), 14_773.0);
}

#[test]
fn needless_retransmissions_on_a_slow_link_are_no_loss() {
    let got = replay("mqtt-mldsa65-60kbit.pcap");
    main_cause(&got, "link-rate");
    assert!((number(&got["path"]["rate_bps"]) / 60_000.0 - 1.0).abs() < 0.02);
    assert!(number(&got["observed"]["retransmissions"]) > 0.0);
    assert_eq!(got["losses"], json!([]));
}

#[test]
fn a_large_chain_costs_quic_a_round_trip() {
    let got = replay("quic-amplification.pcapng");
    let cause = main_cause(&got, "amplification-limit");
    assert_eq!(round_trips(&cause["ms"], &got), 1.0);
    assert!((2.9..3.5).contains(&number(&got["amplification"]["factor"])));
    assert_eq!((&got["least_round_trips"], &got["agrees"]), (&json!(1), &json!(true)));
}

#[test]
fn compression_that_was_offered_and_not_used_is_priced() {
    let got = replay("compression-unused.pcap");
    let usage = &got["compression"];
    assert_eq!((&usage["offered"], &usage["used"]), (&json!(["brotli"]), &json!(false)));
    let compressed = &replay_with("compression-unused.pcap", &["--compress", "brotli"])["migration"];
    let saved = number(&got["server_flight_bytes"]) - number(&compressed["server_flight_bytes"]);
    assert!(saved > 100.0 && (saved - number(&usage["saves_bytes"])).abs() < 48.0, "{saved}, {usage}");
}

#[test]
fn a_root_that_is_sent_twice_wastes_more_after_migration() {
    let got = replay("root-twice.pcapng");
    assert_says(find(&got["notes"], "root-sent"), &["--omit root"]);
    assert_says(find(&got["notes"], "duplicate-certificate"), &["--omit duplicates"]);
    let flight = |flags: &[&str]| number(&replay_with("root-twice.pcapng", flags)["migration"]["server_flight_bytes"]);
    let wasted = flight(&["--to", "ml-dsa-65"]) - flight(&["--to", "ml-dsa-65", "--omit", "root,duplicates"]);
    assert!(wasted > 2.0 * (1_952.0 + 3_309.0), "{wasted}");
}

fn report(file: &str, flags: &[&str]) -> Value {
    common::json(&[&["replay", &format!("pcaps/field/{file}")][..], flags].concat())
}

fn large_causes(handshake: &Value) -> Vec<&str> {
    let large = handshake["causes"].as_array().unwrap().iter().filter(|cause| number(&cause["ms"]) > 20.0);
    large.map(|cause| cause["code"].as_str().unwrap()).collect()
}

#[test]
fn short_segments_that_each_wait_for_an_ack_are_nagles_and_no_window() {
    for (file, causes) in [
        ("jdk-nagle.pcap", &["server-time", "nagle"][..]),
        ("jdk-nodelay-control.pcap", &["server-time"]),
        ("nagle-slow-ack-at-client.pcap", &["nagle"]),
    ] {
        let got = replay(file);
        assert_eq!((&large_causes(&got)[..], &got["path"]["initcwnd"]), (causes, &Value::Null), "{file}");
    }
    let got = replay("nagle-slow-ack-at-client.pcap");
    assert!(main_cause(&got, "nagle")["message"].as_str().unwrap().contains("on at the server"));
    let note = find(&replay("ticket-nagle.pcap")["notes"], "nagle")["message"].clone();
    assert!(note.as_str().unwrap().contains("frames 12 and 14"), "{note}");
}

#[test]
fn an_ending_needs_evidence_and_none_against_it() {
    let gave_up = replay("client-gave-up.pcap");
    assert_eq!((&gave_up["ending"], &gave_up["agrees"]), (&json!("unfinished"), &Value::Null));
    assert_eq!(large_causes(&gave_up), ["server-time"]);
    // The server turns the client's certificate down. Without keys that is only a short record and a close.
    assert_eq!(replay("jdk-nagle.pcap")["ending"], "refused");
    assert_eq!(report("jdk-nagle.pcap", &[])["handshakes"][0]["ending"], "unknown");

    let quic = report("quicgo-close.pcap", &["--keylog", "pcaps/field/quicgo-close.keys"]);
    assert_eq!([0, 1].map(|index| quic["handshakes"][index]["ending"].clone()), ["completed", "refused"]);
    let notes = quic["handshakes"][1]["notes"].to_string();
    assert!(notes.contains("CRYPTO_BUFFER_EXCEEDED") && notes.contains("16,384 B in quic-go"), "{notes}");
    assert_ne!(report("quicgo-close.pcap", &[])["handshakes"][1]["ending"], "completed");
}

#[test]
fn a_stall_and_a_black_hole_are_named_from_what_was_acknowledged() {
    let stalled = replay("server-stall-tls13.pcap");
    assert!(main_cause(&stalled, "server-stall")["message"].as_str().unwrap().contains("after 17,408 B"));
    let hole = &report("hello-hole-at-server.pcap", &[])["handshakes"][1];
    assert_eq!((large_causes(hole), &hole["ending"]), (vec!["black-hole"], &json!("unknown")));
}

#[test]
fn a_missed_packet_gives_the_true_cause_or_unknown() {
    assert_eq!(large_causes(&replay("missed-first-hello.pcap")), ["hello-retry"]);
    assert_eq!(large_causes(&replay("missed-segment-before-loss.pcap")), ["unknown"]);
}

#[test]
fn notes_name_the_message_and_the_limit() {
    let note = |file, code| find(&replay(file)["notes"], code)["message"].as_str().unwrap().to_owned();
    assert!(note("hello-two-records.pcap", "split-client-hello").contains("several TLS records"));
    assert!(note("go-too-large.pcap", "stack-limit").contains("at least 65,536 B"));
    assert!(note("zlib-open.pcap", "malformed").contains("CompressedCertificate, which starts in frame 6"));
    assert!(replay("zlib-open.pcap")["compression"]["saves_bytes"].is_null());
}

#[test]
fn a_key_log_without_the_servers_secret_gets_a_warning() {
    let keys =
        include_str!("../../pcaps/kernel/lossless-p256.keys").lines().filter(|it| !it.starts_with("SERVER_HAND"));
    let keys = common::TempFile::with(keys.collect::<Vec<_>>().join("\n"));
    let got = common::json(&["replay", "pcaps/kernel/lossless-p256.pcap", "--keylog", keys.path()]);
    assert!(got["capture"]["warnings"].to_string().contains("lacks SERVER_HANDSHAKE_TRAFFIC_SECRET"));
    assert_eq!(got["handshakes"][0]["decrypted"], false);
}

#[test]
fn what_else_a_file_holds_is_named() {
    for (file, words) in [("dtls-hole.pcap", "DTLS datagrams"), ("pktmon-wifi.pcap", "editcap -T ieee-802-11")] {
        assert!(report(file, &[])["capture"]["contents"].as_str().unwrap().contains(words), "{file}");
    }
}

#[test]
fn a_client_that_lacks_the_new_algorithm_gets_no_time_for_it() {
    let old = replay_with("stack-limit.pcap", &["--to", "ml-dsa-44"])["migration"].take();
    assert_eq!((&old["connects"], &old["not_offered"]), (&json!(false), &json!(["ML-DSA-44"])));
    // It failed already, so the model has no time for it either way.
    assert!(["handshake_ms", "upgraded_ms", "baseline_ms"].iter().all(|&key| old[key].is_null()), "{old}");
    let old = replay_with("ticket-nagle.pcap", &["--to", "ml-dsa-44"])["migration"].take();
    assert!(old["connects"] == false && old["handshake_ms"].is_null() && number(&old["upgraded_ms"]) > 0.0, "{old}");
}

#[test]
fn a_handshake_that_failed_gets_no_time_from_a_fix_or_a_migration() {
    for file in ["stack-limit.pcap", "client-gave-up.pcap"] {
        let handshake = replay_with(file, &["--to", "p256"]);
        let causes = handshake["causes"].as_array().unwrap();
        assert!(number(&causes[0]["ms"]) > 100.0 && causes.iter().all(|cause| cause["fix"].is_null()), "{causes:?}");
        assert!(handshake["migration"].is_null());
        find(&handshake["notes"], "not-migrated");
    }
}

#[test]
fn round_trips_too_short_to_count_are_not_compared_at_a_given_rtt() {
    let handshake = replay_with("mqtt-mldsa65-full.pcap", &["--rtt", "80ms"]);
    assert!(number(&handshake["path"]["rtt_ms"]) < 1.0);
    assert_eq!(handshake["comparison"]["round_trips_agree"], Value::Null);
}
