//! Every capture of `pcaps/kernel`, against the set-up that made it. `replay` is told nothing of that set-up.

use std::{fs, path::Path, sync::LazyLock};

use serde_json::Value;

use crate::{common, common::number};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/pcaps/kernel");

struct Case {
    name: String,
    row: Value,
    /// Without keys.
    got: Value,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let rows: Vec<Value> = serde_json::from_slice(&fs::read(format!("{FOLDER}/cases.json")).unwrap()).unwrap();
    let case = |row: Value| {
        let name = row["name"].as_str().unwrap().to_owned();
        Case { got: only_handshake(&name, &[]), name, row }
    };
    rows.into_iter().map(case).collect()
});

fn only_handshake(name: &str, flags: &[&str]) -> Value {
    let report = common::json(&[&["replay", &format!("{FOLDER}/{name}.pcap")], flags].concat());
    assert_eq!(report["handshakes"].as_array().unwrap().len(), 1, "{name}");
    report["handshakes"][0].clone()
}

fn strings<'a>(list: &'a Value, pick: impl Fn(&'a Value) -> &'a Value) -> Vec<&'a str> {
    let mut strings: Vec<&str> = list.as_array().unwrap().iter().map(|item| pick(item).as_str().unwrap()).collect();
    strings.sort_unstable();
    strings
}

impl Case {
    /// A SYN that never reached the server leaves no trace there.
    fn hides_a_drop(&self) -> bool {
        self.row["captured_at"] == "server" && self.drops().contains(&"syn1")
    }

    fn drops(&self) -> Vec<&str> {
        strings(&self.row["setup"]["drop"], |drop| drop)
    }

    fn input(&self, name: &str) -> &Value {
        &self.got["inputs"].as_array().unwrap().iter().find(|input| input["name"] == name).unwrap()["value"]
    }
}

#[test]
fn every_capture_is_a_case() {
    let files = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(files.filter(|path| path.extension().unwrap() == "pcap").count(), CASES.len());
}

#[test]
fn the_flight_and_its_time_are_those_that_were_measured() {
    for case @ Case { name, row, got } in CASES.iter() {
        let measured = &row["measured"];
        assert_eq!(got["server_flight_bytes"], measured["server_flight_bytes"], "{name}");
        assert_eq!(got["observed"]["server_segment_sizes"], measured["server_segment_sizes"], "{name}");
        for key in ["handshake_ms", "complete_ms"].into_iter().filter(|_| !case.hides_a_drop()) {
            assert!((number(&got["observed"][key]) - number(&measured[key])).abs() < 2.0, "{name}: {key}");
        }
    }
}

#[test]
fn the_path_and_the_server_are_inferred_as_they_were_set_up() {
    for case @ Case { name, row, got } in CASES.iter() {
        let (path, setup) = (&got["path"], &row["setup"]);
        let headers = if setup["ip"] == 6 { 72.0 } else { 52.0 };
        assert_eq!(path["vantage"], row["captured_at"], "{name}");
        assert!((number(&path["rtt_ms"]) - number(&setup["rtt_ms"])).abs() < 1.0, "{name}");
        assert_eq!(number(&path["mss_bytes"]) + headers, number(&setup["mtu"]), "{name}");
        assert_eq!(path["rate_bps"], setup["rate_bps"], "{name}");
        assert!(path["initcwnd"].is_null() || path["initcwnd"] == setup["initcwnd"], "{name}");
        assert!(number(&path["initcwnd_at_least"]) <= number(&setup["initcwnd"]), "{name}");
        assert!(row["cause"] != "initial-window" || path["initcwnd"] == setup["initcwnd"], "{name}");
        assert_eq!(case.input("nagle") == "on", setup["nagle"] == true, "{name}");
        assert_eq!(case.input("cc"), &setup["cc"], "{name}");
        assert_eq!(case.input("stack"), "openssl", "{name}");
    }
}

#[test]
fn the_lost_packets_are_those_that_were_dropped() {
    for case in CASES.iter().filter(|case| !case.hides_a_drop()) {
        assert_eq!(strings(&case.got["losses"], |loss| &loss["packet"]), case.drops(), "{}", case.name);
    }
}

#[test]
fn the_model_agrees_with_each() {
    for Case { name, got, .. } in CASES.iter() {
        assert_eq!(got["agrees"], true, "{name}: {} against {}", got["model"], got["observed"]);
    }
}

#[test]
fn the_planted_cause_is_named_and_none_that_the_set_up_excludes() {
    for Case { name, row, got } in CASES.iter().filter(|case| !case.hides_a_drop()) {
        let large = got["causes"].as_array().unwrap().iter().filter(|cause| number(&cause["ms"]) > 20.0);
        let codes: Vec<&str> = large.map(|cause| cause["code"].as_str().unwrap()).collect();
        let setup = &row["setup"];
        let is_possible = |code: &&str| match *code {
            "initial-window" => true,
            "loss" => setup["drop"][0].is_string(),
            "nagle" => setup["nagle"] == true,
            "hello-retry" => setup["offer"].is_string(),
            "link-rate" => setup["rate_bps"].is_number(),
            "pacing" => setup["cc"] == "bbr",
            _ => false,
        };
        assert!(codes.iter().all(is_possible), "{name}: {codes:?}");
        match row["cause"].as_str() {
            Some("none") => assert!(codes.is_empty(), "{name}: {codes:?}"),
            Some(planted) => assert!(codes.contains(&planted), "{name}: {codes:?}"),
            None => {}
        }
    }
}

#[test]
fn the_causes_and_the_least_round_trips_add_up_to_the_observed_time() {
    for Case { name, got, .. } in CASES.iter() {
        let times: Vec<f64> = got["causes"].as_array().unwrap().iter().map(|cause| number(&cause["ms"])).collect();
        let sum = number(&got["least_ms"]) + times.iter().sum::<f64>();
        assert!((sum - number(&got["observed"]["handshake_ms"])).abs() < 0.01, "{name}");
        assert!(times.is_sorted_by(|a, b| a >= b), "{name}");
    }
}

#[test]
fn keys_show_the_certificates_and_change_no_conclusion() {
    let keys = |case: &Case| format!("{FOLDER}/{}.keys", case.name);
    for case @ Case { name, row, got } in CASES.iter().filter(|case| Path::new(&keys(case)).exists()) {
        let opened = only_handshake(name, &["--keylog", &keys(case)]);
        assert_eq!((&got["certificate_count"], &opened["certificate_count"]), (&Value::Null, &2.into()), "{name}");
        assert_eq!(opened["compression"]["used"], row["setup"]["compress"].is_string(), "{name}");
        for key in ["certificate_message_bytes", "observed", "model", "causes"] {
            assert_eq!(opened[key], got[key], "{name}: {key}");
        }
    }
}

#[test]
fn each_recovery_is_named() {
    for (name, sign, recovery) in [
        ("loss-mldsa65-synack1", "repeated-request", "reply to a duplicate"),
        ("loss-mldsa65-s11", "sequence-gap", "fast retransmit"),
        ("loss-mldsa65-s12", "unacknowledged", "fast retransmit"),
        ("loss-mldsa65-s13", "skipped-ip-id", "tail loss probe"),
        ("loss-mldsa44-s14-s2-s5-syn1", "unacknowledged", "time-out"),
    ] {
        let loss = &only_handshake(name, &[])["losses"][0];
        assert_eq!((&loss["shown_by"], &loss["recovered_by"]), (&sign.into(), &recovery.into()), "{name}");
    }
}
