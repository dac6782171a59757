//! Captures as an operator gets them: odd paths, other protocols, rotated files, and many handshakes at once.

use serde_json::{Value, json};

use super::{assert_says, find, large_causes, main_cause, replay, report, round_trips};
use crate::{
    common::{self, TempFile, number},
    frames::{Frame, frames_in, pcap_of_link},
};

/// The file with its frames edited.
fn edited(file: &str, edit: impl FnOnce(&mut Vec<Frame>)) -> Value {
    let path = format!("pcaps/field/{file}");
    let link_type = std::fs::read(&path).unwrap()[20..24].try_into().unwrap();
    let mut frames = frames_in(&path);
    edit(&mut frames);
    let file = TempFile::with(pcap_of_link(u32::from_le_bytes(link_type), &frames));
    common::json(&["replay", file.path()])["handshakes"][0].take()
}

#[test]
fn a_nat_that_acknowledges_at_once_hides_no_path() {
    let got = replay("vm-nat.pcap");
    assert_eq!((number(&got["path"]["rtt_ms"]).round(), large_causes(&got)), (302.0, vec![]));
    assert_says(find(&got["notes"], "local-acks"), &["470 µs", "302.1 ms"]);
}

#[test]
fn a_client_that_leaves_without_a_request_is_noted() {
    let is_noted = |file| common::json(&["replay", file]).to_string().contains("closed-unused");
    assert_eq!(["pcaps/field/duplicates.pcap", "pcaps/programs/chrome-nginx.pcap"].map(is_noted), [true, false]);
}

#[test]
fn a_wait_at_the_window_is_the_windows_though_its_acks_are_late() {
    let got = replay("window-wait-late-acks.pcap");
    assert_eq!((large_causes(&got), &got["path"]["initcwnd"]), (vec!["initial-window"], &json!(10)));
    assert_says(&got["causes"][0], &["timestamps", "110.3 ms late"]);
}

#[test]
fn nagle_behind_a_proxy_header_is_not_the_clients_processing_time() {
    let both = report("proxy-header-nagle.pcap", &[]);
    let (held, control) = (&both["handshakes"][0], &both["handshakes"][1]);
    assert_eq!((large_causes(held), large_causes(control)), (vec!["nagle"], vec![]));
    assert_eq!(
        (&held["causes"][0]["fix"]["action"], &held["tested"]),
        (&json!("set TCP_NODELAY at the client"), &json!(["nagle"]))
    );
}

#[test]
fn the_time_behind_a_tunnelling_proxy_is_not_the_servers() {
    let slow = |request: &'static [u8]| {
        edited("proxy-header-nagle.pcap", |frames| {
            let header = &mut frames[3].bytes;
            let at = header.windows(6).position(|start| start == b"PROXY ").unwrap();
            header[at..at + request.len()].copy_from_slice(request);
            frames.truncate(19);
            frames[7..].iter_mut().for_each(|frame| frame.delay(100));
        })
    };
    assert_eq!(large_causes(&slow(b"PROXY ")), ["nagle", "server-time"]);
    assert_eq!(large_causes(&slow(b"CONNECT ")), ["nagle", "unknown"]);
}

#[test]
fn an_answer_in_another_protocol_is_named() {
    let got = replay("plain-http-port.pcap");
    assert_eq!((&got["ending"], large_causes(&got)), (&json!("unfinished"), vec![]));
    assert_says(find(&got["notes"], "not-tls"), &["in HTTP", "400 Bad Request"]);
    let mail = edited("plain-http-port.pcap", |frames| {
        let reply = &mut frames[6].bytes;
        let at = reply.windows(5).position(|start| start == b"HTTP/").unwrap();
        reply[at..at + 14].copy_from_slice(b"220 mx ESMTP\r\n");
    });
    assert_says(find(&mail["notes"], "not-tls"), &["in SMTP", "\"220 mx ESMTP\"", "STARTTLS"]);
}

#[test]
fn a_fix_saves_its_cause_and_has_no_figure_where_the_model_misses() {
    let got = replay("retry-after-idle.pcap");
    assert_eq!(round_trips(&find(&got["causes"], "hello-retry")["fix"]["saves_ms"], &got), 1.0);
    let got = replay("nagle-slow-ack-at-client.pcap");
    let fix = &main_cause(&got, "nagle")["fix"];
    assert_eq!(fix["action"], "set TCP_NODELAY before the handshake");
    assert!(got["agrees"] == false && fix["saves_ms"].is_null() && fix["handshake_ms"].is_null(), "{fix}");
}

#[test]
fn fast_open_takes_one_round_trip_and_has_no_model() {
    let got = replay("fast-open.pcap");
    assert_eq!((&got["least_round_trips"], &got["agrees"], large_causes(&got)), (&json!(1), &Value::Null, vec![]));
}

#[test]
fn a_hang_is_a_failure_only_if_the_file_goes_on_past_the_next_repeat() {
    assert_eq!(replay("file-ends-during-repair.pcap")["ending"], "unknown");
    let goes_on = edited("file-ends-during-repair.pcap", |frames| {
        frames.push(Frame { at: frames[0].at + 30_000_000, bytes: vec![0; 60] });
    });
    assert_eq!(goes_on["ending_reason"], "lost packets were never repaired");
}

#[test]
fn the_files_of_a_ring_are_one_capture_in_either_order() {
    let [first, second] = ["pcaps/field/ring.pcap0", "pcaps/field/ring.pcap1"];
    for files in [[first, second], [second, first]] {
        let got = common::json(&["replay", files[0], files[1]]);
        let [only] = &got["handshakes"].as_array().unwrap()[..] else { panic!("{got}") };
        assert_eq!((number(&only["observed"]["handshake_ms"]).round(), &only["file"]), (956.0, &json!(first)));
    }
    let twice = common::json(&["replay", "pcaps/field/vm-nat.pcap", "pcaps/field/vm-nat.pcap"]);
    assert_eq!(twice["handshakes"][0], twice["handshakes"][1]);
}

#[test]
fn a_later_file_of_a_ring_keeps_its_own_numbers() {
    let path = "pcaps/field/haproxy-both-legs.pcap";
    let (frames, link_type) = (frames_in(path), std::fs::read(path).unwrap()[20..24].try_into().unwrap());
    let [first, second] =
        [&frames[..20], &frames[20..]].map(|part| TempFile::with(pcap_of_link(u32::from_le_bytes(link_type), part)));
    let last = |files: &[&str]| {
        let mut got = common::json(&[&["replay"], files].concat());
        let all = got["handshakes"].as_array_mut().unwrap();
        (all.len(), ["stream", "first_frame", "causes"].map(|key| all.last().unwrap()[key].clone()))
    };
    assert_eq!(last(&[first.path(), second.path()]), (6, last(&[second.path()]).1));
}

#[test]
fn an_alert_after_the_peers_close_is_no_refusal() {
    let got = replay("server-closes-on-hello.pcap");
    assert_eq!(got["ending_reason"], "the server closed the connection without a reply");
    assert_eq!((&got["ending"], large_causes(&got)), (&json!("unfinished"), vec!["no-reply"]));
}

#[test]
fn a_hint_names_the_mismatch() {
    for (file, code, parts) in [
        ("alert-after-retry.pcap", "alert", &["second ClientHello", "1,493 B", "X25519MLKEM768"][..]),
        ("pq-only-server-old-client.pcap", "alert", &["no ML-KEM group"]),
        ("mfl-client-record.pcap", "alert", &["max_fragment_length of 512 B", "client sent a record of 1,323 B"]),
    ] {
        assert_says(find(&replay(file)["notes"], code), parts);
    }
    assert_says(
        main_cause(&replay("radius-frag.pcap"), "black-hole"),
        &["first IP fragment of a reply", "at the server"],
    );
    let stalled = replay("server-stall-tls12.pcap");
    main_cause(&stalled, "server-stall");
    assert!(!stalled["notes"].to_string().contains("stack-limit"), "{}", stalled["notes"]);
}

#[test]
fn a_quic_black_hole_shows_from_either_end() {
    let got = replay("quic-mtu1280-at-server.pcap");
    assert_eq!((&got["path"]["vantage"], &got["path"]["rtt_ms"]), (&json!("server"), &Value::Null));
    assert_eq!(large_causes(&got), ["black-hole"]);
    assert_says(&got["causes"][0], &["1,308 B vanish", "1,228 B pass"]);
    assert!(got["losses"].as_array().unwrap().iter().all(|loss| loss["recovered_by"].is_null()));

    // As the client sees it, 40 ms away.
    let got = edited("quic-mtu1280-at-server.pcap", |frames| {
        let request = frames[0].bytes.len();
        frames.retain(|frame| frame.bytes.len() <= request);
        frames.iter_mut().filter(|frame| frame.bytes.len() < request).for_each(|frame| frame.at += 40_000);
    });
    assert_eq!((&got["path"]["vantage"], large_causes(&got)), (&json!("client"), vec!["black-hole"]));
    assert_eq!(number(&got["path"]["rtt_ms"]).round(), 40.0);
}

#[test]
fn the_summary_gives_the_alerts_and_counts_the_unknown_endings() {
    let refused = common::text(&["replay", "pcaps/field/refused-after-switch.pcap"]);
    assert!(
        refused.contains("2  refused  tcp 3  the server sent handshake_failure to a client without TLS 1.3"),
        "{refused}"
    );
    assert!(refused.contains("raise the server's initcwnd to 13"), "{refused}");
    let rejected = report("mtls-rejected.pcap", &[]);
    let ending = &rejected["summary"]["endings"][0];
    assert_eq!([&rejected["servers"][0]["unknown"], &ending["handshakes"]], [2, 2]);
    assert!(ending["reason"].as_str().unwrap().contains("looks like an alert"), "{ending}");
}

#[test]
fn the_two_sides_of_a_proxy_have_a_row_each() {
    let got = report("haproxy-both-legs.pcap", &[]);
    let row = |row: &Value| {
        (row["outgoing"] == true, number(&row["handshakes"]), number(&row["handshake_ms"]["p50"]).round())
    };
    let rows: Vec<_> = got["servers"].as_array().unwrap().iter().map(row).collect();
    assert_eq!(rows, [(false, 3.0, 931.0), (true, 3.0, 7.0)]);
}

#[test]
fn the_clients_certificate_is_timed_and_explained() {
    let replayed = |flags: &[&str]| {
        common::json(&[&["replay", "pcaps/kernel/mtls-mldsa65-mtu576.pcap"], flags].concat())["handshakes"][0].take()
    };
    let got = replayed(&[]);
    let (flight, observed) = (&got["client_flight"], &got["observed"]);
    let cause = main_cause(flight, "initial-window");
    assert_eq!([round_trips(&cause["ms"], &got), round_trips(&cause["fix"]["saves_ms"], &got)], [1.0, 1.0]);
    let explained: f64 = flight["causes"].as_array().unwrap().iter().map(|cause| number(&cause["ms"])).sum();
    let whole = number(&observed["handshake_ms"]) + number(&flight["least_ms"]) + explained;
    assert!((whole - number(&observed["complete_ms"])).abs() < 0.01, "{flight}");
    let flags: Vec<&str> = cause["fix"]["flags"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    assert_eq!(
        (flags[0], &replayed(&flags)["model"]["complete_ms"]),
        ("--client-initcwnd", &cause["fix"]["complete_ms"])
    );
    assert_eq!(replay("vm-nat.pcap")["client_flight"], Value::Null);
}
