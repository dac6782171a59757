//! Single rules of the kernel, each in a scenario whose packets show it, beside the model's.

use libtest_mimic::Trial;
use serde_json::Value;

use super::{lab, round_trips, with_words};
use crate::{
    common::{self, number},
    namespace::{self, Folder},
    needs::{self, Need, test},
};

/// Packets further apart than this are in different bursts. A delayed ACK takes twice as long.
const PAUSE_MS: f64 = 20.0;

pub fn tests(openssl: &Need<()>) -> Vec<Trial> {
    let veth = openssl.clone().and(namespace::need()).and(needs::all(&["nginx", "tc", "nsenter", "dumpcap"]));
    type Body = fn(());
    let cases: [(&str, Body); 10] = [
        ("duplicate_acks_are_not_merged_before_the_receiver_has_a_round_trip", |()| duplicates()),
        ("two_short_segments_are_acknowledged_on_the_read", |()| tickets()),
        ("segments_beyond_a_gap_count_towards_the_peers_size", |()| beyond_a_gap()),
        ("an_idle_window_starts_over", |()| idle()),
        // With those forgotten, the window has room too soon and the handshake ends two round trips earlier.
        ("retransmissions_stay_in_flight_after_an_undo", |()| {
            agrees("chains/mldsa44.pem --initcwnd 2 --drop s2,s4 --rate 32kbit")
        }),
        ("the_receive_buffer_grows_after_the_receivers_own_round_trip", |()| growing_buffer()),
        ("a_lost_syn_ack_starts_a_race", |()| race()),
        ("jitter_delays_the_kernel_as_it_does_the_model", |()| agrees("chains/mldsa65.pem --jitter 200ms --seed 3")),
        ("a_sack_of_older_data_restarts_the_timer", |()| agrees("chains/mldsa65.pem --initcwnd 6 --drop s3,s13")),
        ("segments_that_were_cut_anew_are_not_taken_for_lost", |()| {
            agrees("chains/mldsa65.pem --initcwnd 3 --path-mtu 1415")
        }),
    ];
    let cases = cases.into_iter().map(|(name, body)| test(&format!("lab::{name}"), openssl, body));
    cases.chain([test("lab::a_slow_device_joins_writes", &veth, |()| autocorking())]).collect()
}

/// The packets of the kernel, and of the model.
fn ladders(arguments: &str) -> [Value; 2] {
    ladders_of("openssl", arguments)
}

fn ladders_of(stack: &str, arguments: &str) -> [Value; 2] {
    with_words(&format!("{arguments} --stack {stack}"), |words| {
        common::text(words);
        let real = common::json(&["replay", words[2], "--packets"])["handshakes"][0]["observed"]["ladder"].take();
        [
            real,
            common::json(&[&["analyze", "--packets", "--tls", "1.3", "--kex", "X25519MLKEM768"], &words[3..]].concat())
                ["ladder"]
                .take(),
        ]
    })
}

/// When each packet of that side and kind left, if it arrived.
fn departures(ladder: &Value, from: &str, kind: &str) -> Vec<f64> {
    let is_wanted =
        |packet: &&Value| packet["from"] == from && packet["kind"] == kind && !packet["arrived_ms"].is_null();
    ladder["packets"].as_array().unwrap().iter().filter(is_wanted).map(|packet| number(&packet["sent_ms"])).collect()
}

fn bursts(ladder: &Value, from: &str, kind: &str) -> Vec<usize> {
    departures(ladder, from, kind).chunk_by(|a, b| b - a < PAUSE_MS).map(<[_]>::len).collect()
}

/// The server's packets in each round trip. Unlike a burst, a round is not split when a busy machine pauses.
fn rounds(ladder: &Value) -> Vec<usize> {
    departures(ladder, "server", "data").chunk_by(|a, b| b - a < super::RTT_MS / 2.0).map(<[_]>::len).collect()
}

fn agrees(arguments: &str) {
    round_trips(&lab(&format!("{arguments} --stack openssl")));
}

fn duplicates() {
    for ladder in ladders("chains/slhroot.pem --initcwnd 64 --mtu 576 --drop s2") {
        assert!(bursts(&ladder, "client", "ACK")[1] > 30, "{:?}", bursts(&ladder, "client", "ACK"));
    }
}

fn tickets() {
    for ladder in ladders("chains/mldsa44.pem") {
        let [tickets, ack] =
            [("server", "data"), ("client", "ACK")].map(|(from, kind)| departures(&ladder, from, kind).pop());
        assert!(ack.unwrap() - tickets.unwrap() < super::RTT_MS / 2.0 + PAUSE_MS);
    }
}

fn beyond_a_gap() {
    for ladder in ladders("chains/slhroot.pem --initcwnd 4 --mtu 1000 --drop s1") {
        assert_eq!(bursts(&ladder, "server", "data")[..3], [3, 2, 3]);
    }
}

/// The window has grown to 16 when the client's lost Finished keeps the tickets waiting.
fn idle() {
    for ladder in
        ladders("chains/mldsa65.pem --initcwnd 4 --client-chain chains/mldsa65.pem --client-initcwnd 20 --drop c13,c14")
    {
        assert_eq!(rounds(&ladder)[..3], [4, 8, 4]);
    }
}

/// The first buffer offers 69 such segments at most, so the third round fits only in a grown one. The limited rate lets
/// the reader keep pace.
fn growing_buffer() {
    let folder = tempfile::tempdir().unwrap();
    let pki = folder.path().display().to_string();
    common::text(&["build", "--alg", "mldsa87", "--depth", "9", "--seed", "1", "--out", &pki]);
    let flags = "--client-chain chains/p256.pem --ca-list 600 --mtu 1000 --initcwnd 20 --rate 10Mbit";
    for ladder in ladders_of("rustls", &format!("{pki}/chain.pem {flags}")) {
        assert!(matches!(rounds(&ladder)[..], [20, 40, third, ..] if third > 69), "{:?}", rounds(&ladder));
    }
}

fn race() {
    let report = lab("chains/mldsa65.pem --stack openssl --drop synack1");
    round_trips(&report);
    assert_eq!(report["trials"][0]["outcomes"].as_array().unwrap().len(), 2);
}

/// The model has no such queue, so its count is the larger one.
fn autocorking() {
    let folder = Folder::with_chains(&[("pki", "ML-DSA-65")]);
    let [apart, joined] = [0, 1].map(|setting| {
        let seen: Value =
            serde_json::from_str(&folder.run(&format!("source \"$TESTS/lab/autocork.sh\" {setting} 1mbit"))).unwrap();
        seen["handshakes"][0]["observed"]["server_segment_sizes"].as_array().unwrap().len()
    });
    let model = common::json(&["analyze", &folder.path("pki/chain.pem"), "--server", "nginx", "--client", "openssl"]);
    assert_eq!([apart, joined + 1], [model["transport"]["server_segment_sizes"].as_array().unwrap().len(); 2]);
}
