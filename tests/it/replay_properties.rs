//! What must hold of a replay however a capture's times were disturbed, and whichever packet it missed.

mod controls;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    common::{TempFile, json, number, words},
    frames::{Frame, MILLISECOND, frames, frames_in, pcap, pcap_of_link},
};

/// A seeded xorshift generator.
struct Draw(u64);

impl Draw {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0 % bound
    }
}

fn report(frames: &[Frame]) -> Value {
    serde_json::from_str(&certflight::replay(&pcap(frames)[..], None).unwrap().to_json()).unwrap()
}

fn handshake(frames: &[Frame]) -> Value {
    report(frames)["handshakes"][0].take()
}

fn codes(handshake: &Value) -> BTreeSet<&str> {
    let large = handshake["causes"].as_array().unwrap().iter().filter(|cause| number(&cause["ms"]) > 20.0);
    large.map(|cause| cause["code"].as_str().unwrap()).collect()
}

/// The kernel's captures on an unlimited link without loss, at either end, each with its replay.
fn lossless() -> Vec<(String, Vec<Frame>, Value)> {
    let names = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/pcaps/kernel")).unwrap();
    let names: BTreeSet<String> = names.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    let chosen = names.iter().filter(|name| name.starts_with("lossless")).filter_map(|name| name.strip_suffix(".pcap"));
    let cases: Vec<_> = chosen.map(|name| (name.to_owned(), frames(name), handshake(&frames(name)))).collect();
    for vantage in ["client", "server"] {
        assert!(cases.iter().any(|case| case.2["path"]["vantage"] == vantage));
    }
    cases
}

/// The place of the frame that completes the server's flight.
fn last_frame(clean: &Value) -> usize {
    number(clean["observed"]["server_segment_frames"].as_array().unwrap().last().unwrap()) as usize - 1
}

fn retimed(frames: &[Frame], mut time: impl FnMut(usize, u64) -> u64) -> Vec<Frame> {
    let mut times: Vec<u64> = frames.iter().enumerate().map(|(index, frame)| time(index, frame.at)).collect();
    times.sort_unstable();
    frames.iter().zip(times).map(|(frame, at)| Frame { at, ..frame.clone() }).collect()
}

#[test]
fn pauses_jitter_and_coarse_clocks_invent_no_link_and_no_loss_and_times_stay_facts() {
    let mut draw = Draw(0x5eed);
    for (name, frames, clean) in lossless() {
        let last = last_frame(&clean);
        for round in 0..18 {
            let (start, size) = (1 + draw.below(last as u64) as usize, (1 + draw.below(100)) * MILLISECOND);
            let edited = match round % 3 {
                0 => retimed(&frames, |index, at| at + size * u64::from(index >= start)),
                1 => retimed(&frames, |_, at| at + draw.below(size / 5)),
                _ => retimed(&frames, |_, at| at - at % (size / 5)),
            };
            let (got, case) = (handshake(&edited), format!("{name}, round {round}, {size} µs from {start}"));
            let (observed, path) = (&got["observed"], &got["path"]);
            assert!(path["rate_bps"].is_null() && got["losses"][0].is_null(), "{case}: {got}");
            assert_eq!(got["ending"], "completed", "{case}");
            let captured = (edited[last].at - edited[0].at) as f64 / MILLISECOND as f64;
            assert!((number(&observed["captured_ms"]) - captured).abs() < 0.002, "{case}: {observed}");
            let correction = number(&observed["handshake_ms"]) - captured;
            assert!((-0.002..number(&path["rtt_ms"]) + 0.002).contains(&correction), "{case}: {correction}");
            assert!(path["initcwnd"].is_null() || path["initcwnd"] == clean["path"]["initcwnd"], "{case}: {path}");
        }
    }
}

#[test]
fn a_missed_packet_gives_no_other_cause_and_no_failure() {
    for (name, frames, clean) in lossless() {
        for missed in 1..=last_frame(&clean) + 1 {
            let got = handshake(&[&frames[..missed], &frames[missed + 1..]].concat());
            let new: Vec<_> =
                codes(&got).difference(&codes(&clean)).filter(|&&code| code != "unknown").copied().collect();
            assert_eq!(new, [""; 0], "{name} without frame {}", missed + 1);
            assert!(got["ending"] == "completed" || got["ending"] == "unknown", "{name} without {}", missed + 1);
        }
    }
}

#[test]
fn a_capture_that_stops_early_shows_neither_success_nor_failure() {
    for (name, frames, clean) in lossless() {
        for length in 5..=last_frame(&clean) + 1 {
            let got = handshake(&frames[..length]);
            assert!(got.is_null() || got["ending"] == "unknown", "{name}, {length} frames: {}", got["ending"]);
        }
    }
}

#[test]
fn a_clock_that_steps_back_gets_a_warning_and_no_time() {
    let mut draw = Draw(0xc10c);
    for (name, mut frames, clean) in lossless() {
        let start = 1 + draw.below(last_frame(&clean) as u64) as usize;
        frames[start..].iter_mut().for_each(|frame| frame.at -= 2_000 * MILLISECOND);
        let got = report(&frames);
        assert_eq!(got["capture"]["warnings"][0]["code"], "clock-step", "{name} from {start}");
        assert!(got["handshakes"][0]["observed"]["handshake_ms"].is_null() && codes(&got["handshakes"][0]).is_empty());
    }
}

#[test]
fn a_leap_that_tcps_timestamps_lack_gets_a_warning_and_blames_no_host() {
    let mut draw = Draw(0x1ea9);
    for (name, mut frames, clean) in lossless() {
        let (start, leap) = (1 + draw.below(last_frame(&clean) as u64) as usize, 1 + draw.below(7_200));
        frames[start..].iter_mut().for_each(|frame| frame.at += leap * 1_000 * MILLISECOND);
        let got = report(&frames);
        assert_eq!(got["capture"]["warnings"][0]["code"], "clock-step", "{name}: {leap} s from {start}");
        assert!(got["handshakes"][0]["observed"]["handshake_ms"].is_null() && codes(&got["handshakes"][0]).is_empty());
    }
}

#[test]
fn a_clock_that_is_set_from_1970_during_a_handshake_gets_a_warning_and_no_time() {
    for early in [1, 4, 10] {
        let mut frames = frames("lossless-mldsa65");
        let start = frames[0].at;
        frames[..early].iter_mut().for_each(|frame| frame.at -= start);
        let got = report(&frames);
        assert_eq!(got["capture"]["warnings"][0]["code"], "clock-step", "after {early}");
        assert!(got["handshakes"][0]["observed"]["handshake_ms"].is_null() && codes(&got["handshakes"][0]).is_empty());
    }
}

#[test]
fn one_wild_time_gets_a_warning_and_no_cause_over_any_transport() {
    let captures = [("kernel/lossless-mldsa65", 101, 2), ("quic/openssl", 1, 1), ("field/eap-flight-cut", 1, 4)];
    for (name, link_type, index) in captures {
        for wild in [0, u64::from(u32::MAX) * 1_000_000] {
            let mut frames = frames_in(&format!("pcaps/{name}.pcap"));
            frames[index].at = wild;
            let got = json(&["replay", TempFile::with(pcap_of_link(link_type, &frames)).path()]);
            let handshake = &got["handshakes"][0];
            assert_eq!(got["capture"]["warnings"][0]["code"], "clock-step", "{name} at {wild}");
            assert!(handshake["path"]["rtt_ms"].is_null() && codes(handshake).is_empty(), "{name}: {handshake}");
        }
    }
}

#[test]
fn no_flag_changes_what_was_observed_or_why() {
    let facts = |entry: &Value| {
        let causes = entry["causes"].as_array().unwrap().iter().map(|it| [it["code"].clone(), it["ms"].clone()]);
        (["observed", "path", "losses", "ending"].map(|key| entry[key].clone()), causes.collect::<Vec<_>>())
    };
    let names = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/pcaps/kernel")).unwrap();
    let paths: Vec<String> =
        names.map(|it| it.unwrap().path().display().to_string()).filter(|it| it.ends_with(".pcap")).collect();
    let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
    let all = |line| json(&words(line, &paths))["handshakes"].as_array().unwrap().clone();
    let plain = all("replay");
    assert_eq!(plain.len(), paths.len());
    for flags in ["replay --initcwnd 40", "replay --rtt 5ms --rate 100kbit --nagle"] {
        for (flagged, plain) in all(flags).iter().zip(&plain) {
            assert_eq!(facts(flagged), facts(plain), "{flags} {}", plain["file"]);
            let fixes = flagged["causes"].as_array().unwrap().iter().map(|cause| &cause["fix"]["saves_ms"]);
            assert!(fixes.into_iter().all(|saving| saving != 0.0), "{flags} {}", plain["file"]);
        }
    }
}

#[test]
fn json_holds_no_character_that_a_terminal_obeys() {
    let mut frames = frames("lossless-p256");
    let hello = frames.iter_mut().find(|frame| frame.payload() > 0).unwrap();
    let at = hello.bytes.windows(15).position(|name| name == b"www.example.com").unwrap();
    hello.bytes[at..at + 5].copy_from_slice("\u{9b}\u{202e}".as_bytes());
    let text = crate::common::text(&["replay", "--json", TempFile::with(pcap(&frames)).path()]);
    assert!(text.is_ascii() && text.contains(r"\u009b\u202example.com"), "{text}");
}
