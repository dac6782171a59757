//! EAP-TLS: the model beside real authentications, and those read from RADIUS and EAPOL.

use serde_json::Value;

use crate::{
    common::{TempFile, json, number, refusal, words},
    frames::{Frame, frames_in, pcap_of_link},
};

const HOSTAPD: &str = "pcaps/programs/supplicant-hostapd.pcap";
/// Where IP starts in an Ethernet frame, and RADIUS's attributes in its datagram.
const IP: usize = 14;
const ATTRIBUTES: usize = 8 + 20;

fn analysis(chain: &str, flags: &str) -> Value {
    json(&words(&format!("analyze {chain} --client-chain {chain} --transport eap-tls --tls 1.3 {flags}"), &[]))
}

fn replayed(path: &str) -> Value {
    json(&["replay", path])["handshakes"][0].take()
}

fn edited(frames: &[Frame]) -> Value {
    replayed(TempFile::with(pcap_of_link(1, frames)).path())
}

fn is_later_fragment(frame: &Frame) -> bool {
    frame.bytes[IP + 7] != 0
}

#[test]
fn each_server_takes_the_requests_and_datagrams_of_its_capture() {
    for (name, server) in
        [("freeradius", "freeradius@3.2.1"), ("freeradius3.2.7", "freeradius"), ("hostapd", "hostapd")]
    {
        let seen = replayed(&format!("pcaps/programs/supplicant-{name}.pcap"));

        let model = analysis("chains/p256.pem", &format!("--server {server}"));
        assert_eq!((&seen["ending"], &model["connects"]), (&"completed".into(), &true.into()), "{name}");
        assert_eq!(seen["client_hello_bytes"], model["handshake"]["client_hello_bytes"], "{name}");
        for (side, key) in [("client", "largest_request_bytes"), ("server", "largest_reply_bytes")] {
            let largest = model["eap"][side]["radius_sizes"].as_array().unwrap().iter().map(number).fold(0.0, f64::max);
            assert_eq!(number(&seen["eap"][key]), largest, "{name}");
        }
    }
}

#[test]
fn ml_dsa_65_fails_on_the_older_freeradius_and_each_fix_authenticates() {
    let report = analysis("chains/mldsa65.pem", "--server freeradius@3.2.1+openssl@3.6");
    assert_eq!((&report["connects"], &report["transport"]["handshake_ms"]), (&false.into(), &Value::Null));
    assert!(report["findings"][0]["message"].as_str().unwrap().contains("the peer is misbehaving"));
    for fix in report["fixes"].as_array().unwrap() {
        let flags: Vec<_> = fix["flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap()).collect();
        let mended =
            analysis("chains/mldsa65.pem", &format!("--server freeradius@3.2.1+openssl@3.6 {}", flags.join(" ")));
        assert_eq!(mended["connects"], true, "{flags:?}");
    }
}

#[test]
fn the_first_fix_ends_the_ip_fragments_and_none_brings_them_back() {
    let is_split = |report: &Value| report["findings"].to_string().contains("ip-fragments");
    let report = analysis("chains/mldsa44.pem", "--server freeradius");
    assert!(is_split(&report) && report["findings"].to_string().contains("fragment_size of 1319 at the client"));
    let titles = [0, 1].map(|index| &report["fixes"][index]["title"]);
    assert_eq!(titles, ["client fragment_size 1319", "server fragment_size 1398"]);
    for flags in ["--client-fragment-size 1319", "--client-fragment-size 900 --fragment-size 700 --mtu 1280"] {
        let mended = analysis("chains/mldsa44.pem", flags);
        assert!(!is_split(&mended), "{flags}");
        for fix in mended["fixes"].as_array().unwrap().iter().filter(|fix| fix["title"].to_string().contains("frag")) {
            let more: Vec<_> = fix["flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap()).collect();
            assert!(!is_split(&analysis("chains/mldsa44.pem", &format!("{flags} {}", more.join(" ")))), "{more:?}");
        }
    }
}

#[test]
fn an_access_point_and_a_firewall_can_each_end_it() {
    let connects = |flags| analysis("chains/mldsa44.pem", &format!("--server hostapd {flags}"))["connects"] == true;
    assert!(connects("--max-requests 40") && !connects("--max-requests 10"));
    assert!(!connects("--drop-fragments") && connects("--drop-fragments --client-fragment-size 1300"));
}

#[test]
fn a_lost_datagram_costs_the_access_points_time_out() {
    let cell = json(&words(
        "sweep chains/p256.pem --client-chain chains/p256.pem --transport eap-tls --rtt 10ms --loss 2% --trials 500",
        &[],
    ));
    let [median, tail] = ["p50", "p95"].map(|key| number(&cell["cells"][0]["handshake_ms"][key]));
    assert!(median < 100.0 && (tail - median - 3_000.0).abs() < 50.0, "{median} and {tail}");
}

#[test]
fn other_transports_are_named_as_left_out() {
    for name in ["dtls", "ikev2"] {
        assert!(refusal(&["analyze", "--transport", name]).contains("not modelled"), "{name}");
    }
}

#[test]
fn a_failure_is_explained_by_the_limit_that_it_met() {
    for (name, words) in [("flight-cut", "the peer is misbehaving"), ("client-too-large", "greater than the size")] {
        let seen = replayed(&format!("pcaps/field/eap-{name}.pcap"));
        assert_eq!(seen["ending"], "refused");
        assert!(seen["notes"].to_string().contains(words), "{}", seen["notes"]);
    }
}

#[test]
fn fragments_that_never_arrive_are_a_black_hole() {
    let all = frames_in(HOSTAPD);
    let first = all.iter().position(is_later_fragment).unwrap() - 1;
    let mut frames = all[..=first].to_vec();
    frames.push(Frame { at: all[first].at + 3_000_000, ..all[first].clone() });
    frames.last_mut().unwrap().bytes[IP + 5] ^= 1;
    let seen = edited(&frames);
    assert_eq!((&seen["ending"], &seen["causes"][0]["code"]), (&"unfinished".into(), &"black-hole".into()));
}

#[test]
fn a_capture_that_begins_after_the_identity_is_read() {
    assert_eq!(edited(&frames_in(HOSTAPD)[2..])["ending"], "completed");
}

#[test]
fn the_same_packets_in_eapol_frames_give_the_same_handshake() {
    let mut datagrams: Vec<Frame> = Vec::new();
    for frame in frames_in(HOSTAPD) {
        let payload = frame.bytes[IP + 20..].to_vec();
        match is_later_fragment(&frame) {
            true => datagrams.last_mut().unwrap().bytes.extend(payload),
            false => datagrams.push(Frame { bytes: payload, ..frame }),
        }
    }
    let in_eapol = |datagram: Frame| {
        let (mut rest, mut eap) = (&datagram.bytes[ATTRIBUTES..], Vec::new());
        while let [kind, length, ..] = *rest {
            eap.extend(if kind == 79 { &rest[2..length.into()] } else { &[] });
            rest = &rest[length.into()..];
        }
        let group = [1, 0x80, 0xc2, 0, 0, 3];
        let header = [&group[..], &[2, 0, 0, 0, 0, u8::from(eap[0] == 2)], &[0x88, 0x8e, 2, 0], &eap[2..4]].concat();
        Frame { bytes: [header, eap].concat(), ..datagram }
    };
    let (seen, whole) = (edited(&datagrams.into_iter().map(in_eapol).collect::<Vec<_>>()), replayed(HOSTAPD));
    assert_eq!((&seen["eap"]["carrier"], &seen["ending"]), (&"EAPOL".into(), &"completed".into()));
    assert_eq!((&seen["eap"]["requests"], &seen["messages"]), (&whole["eap"]["requests"], &whole["messages"]));
}
