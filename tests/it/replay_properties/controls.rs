//! Negative controls: a sender that breaks a rule must not agree with the model, and an agreement tests what it claims.

use serde_json::Value;

use super::{Draw, handshake};
use crate::{
    common::{json, number, words},
    frames::{MILLISECOND, frames_in, from_on},
};

/// The kernel's captures, as `replay` gives them with these flags.
fn kernel(flags: &str) -> Vec<Value> {
    let files = std::fs::read_dir("pcaps/kernel").unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let mut paths: Vec<String> = files.filter(|path| path.ends_with(".pcap")).collect();
    paths.sort();
    let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
    json(&words(format!("replay {flags}").trim(), &paths))["handshakes"].as_array().unwrap().clone()
}

fn tests(entry: &Value, code: &str) -> bool {
    entry["tested"].as_array().unwrap().iter().any(|tested| tested == code)
}

#[test]
fn a_sender_that_resumes_at_the_wrong_time_does_not_agree() {
    let (mut draw, clean) = (Draw(0xc0de), kernel(""));
    for code in ["initial-window", "nagle", "loss"] {
        let mut controls = 0;
        for entry in clean.iter().filter(|it| it["causes"][0]["code"] == code) {
            let frames = frames_in(entry["file"].as_str().unwrap());
            let resumed = number(entry["causes"][0]["frames"].as_array().unwrap().last().unwrap()) as usize - 1;
            if !frames[resumed].is_from_server() || frames[resumed].payload() == 0 {
                continue;
            }
            let [rtt, tolerance] =
                [&entry["path"]["rtt_ms"], &entry["comparison"]["tolerance_ms"]].map(|it| number(it) as u64);
            // The phase of a timer is not known, and moves a repair by about as much again as the tolerance.
            let least = if code == "loss" { tolerance * 5 / 2 } else { tolerance * 3 / 2 };
            for round in 0..18 {
                let shift = match round % 3 {
                    0 if least + 5 < rtt => -((least + draw.below(rtt - least - 5)) as i32),
                    1 => (least + draw.below(rtt)) as i32,
                    _ => (least + draw.below(5 * rtt)) as i32,
                };
                let mut edited = frames.clone();
                from_on(&mut edited, resumed, |frame| match round % 2 {
                    0 => frame.delay(shift),
                    _ => frame.at = frame.at.wrapping_add_signed(i64::from(shift) * MILLISECOND as i64),
                });
                edited.sort_by_key(|frame| frame.at);
                let got = handshake(&edited);
                assert_ne!(got["agrees"], true, "{} by {shift} ms in round {round}: {}", entry["file"], got["causes"]);
                controls += 1;
            }
        }
        assert!(controls >= 36, "{code}: {controls}");
    }
}

#[test]
fn a_rule_counts_as_tested_only_if_the_model_disagrees_without_it() {
    let clean = kernel("");
    for (code, flags) in [("initial-window", "--initcwnd 100"), ("nagle", "--nagle=off"), ("loss", "--drop none")] {
        let claims: Vec<_> = clean.iter().zip(kernel(flags)).filter(|(entry, _)| tests(entry, code)).collect();
        assert!(!claims.is_empty(), "{code}");
        claims.iter().for_each(|(entry, without)| assert_eq!(without["agrees"], false, "{code}: {}", entry["file"]));
    }
}

#[test]
fn no_fix_saves_more_than_its_cause_took() {
    let all = kernel("");
    let causes = all.iter().flat_map(|entry| entry["causes"].as_array().unwrap());
    let savings: Vec<_> = causes.filter_map(|cause| Some((cause["fix"]["saves_ms"].as_f64()?, cause))).collect();
    assert!(savings.len() > 20);
    savings.iter().for_each(|(saving, cause)| assert!(*saving <= number(&cause["ms"]), "{cause}"));
}
