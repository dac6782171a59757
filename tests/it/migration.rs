//! `impact`, `choose`, the staircase, smaller chains and the assumptions that decide an answer.

use serde_json::Value;

use crate::common::{TempFile, json, number, refusal, text, words};

const CHROME: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0 Safari/537.36";
const IMPACT: &str = "impact chains/p256.pem --to ml-dsa-65 --server nginx --visitors";

fn impact(visitors: impl AsRef<[u8]>) -> Value {
    json(&words(IMPACT, &[TempFile::with(visitors).path()]))
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
}

#[test]
fn impact_weighs_each_visitor_and_counts_what_it_cannot_model() {
    let report = impact(format!(
        "rtt_ms,user_agent,count,resumed\n20,\"{CHROME}\",40,\n200,\"{CHROME}\",10,\n20,\"{CHROME}\",20,r\n\
         30,Mozilla/5.0 Firefox/153.0,25,\n30,toaster,5,\nsoon,curl/8.23.0,1,\n"
    ));
    let shares = ["cannot_connect_percent", "slower_percent", "unknown_percent"].map(|key| number(&report[key]));
    assert_eq!(shares, [25.0, 50.0, 5.0]);
    assert_eq!(["p50", "p95"].map(|key| number(&report["added_ms"][key])), [20.0, 200.0]);
    assert_eq!(report["unknown_agents"][0]["agent"], "toaster");
    assert_eq!([&report["bad_rows"][0]["rows"], &report["bad_rows"][0]["first"]], [1, 7]);
    let best = report["changes"].as_array().unwrap().last().unwrap();
    assert_eq!([number(&best["cannot_connect_percent"]), number(&best["slower_percent"])], [0.0, 0.0]);
}

#[test]
fn each_remedy_does_alone_what_impact_says_of_it() {
    let visitors = TempFile::with("rtt_ms,client\n20,chrome\n70,firefox\n90,curl\n");
    for change in json(&words(IMPACT, &[visitors.path()]))["changes"].as_array().unwrap() {
        let flags = [&[visitors.path()], &strings(&change["flags"])[..]].concat();
        let alone = json(&words("impact chains/p256.pem --server nginx --visitors", &flags));
        for key in ["cannot_connect_percent", "slower_percent"] {
            assert_eq!(alone[key], change[key], "{flags:?}");
        }
    }
}

#[test]
fn visitors_are_read_as_programs_and_spreadsheets_save_them() {
    let utf16 = |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let clean = impact("rtt_ms,client,count\n20.5,chrome,1200\n80,firefox,300\n");
    for saved in [
        "\u{feff}RTT (ms);Client;Count\r\n20,5;chrome;1.200\r\n80;firefox;300\r\n;;\r\n".into(),
        "Visitors in May\n\ncount,rtt_ms,client\n\"1,200\",20.5,chrome\n300,80,firefox".into(),
        utf16("\u{feff}rtt_ms\tclient\tcount\r\n20.5\tchrome\t1200\r\n80\tfirefox\t300\r\n"),
        br#"{"rtt_us":"20500","client":"chrome","count":1200}
            {"rtt_us":80000,"client":"firefox","count":300,"mss":null}"#
            .to_vec(),
    ] {
        assert_eq!(impact(&saved)["changes"], clean["changes"], "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn a_file_of_visitors_that_cannot_be_used_says_why() {
    for (content, cause) in [
        ("a,b\n1,2\n", "no column user_agent, client or rtt_ms"),
        ("rtt_ms\n20\n", "it names no client"),
        ("rtt_ms,client,RTT ms\n20,chrome,30\n", "two columns `RTT ms`"),
        ("rtt_ms,user_agent\n20,toaster\n", "no program is known for `toaster`"),
        ("rtt,client\n20,chrome\n", "at line 2, the RTT has no unit"),
        ("[\n {\"rtt_ms\": 20}\n]", "one JSON array"),
    ] {
        let message = refusal(&words(IMPACT, &[TempFile::with(content).path()]));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_capture_brings_each_connections_own_hello_and_path() {
    let capture = "tests/data/capture/mldsa65.pcap";
    let (report, replay) = (json(&words(IMPACT, &[capture])), json(&["replay", capture]));
    assert_eq!(number(&report["connections"]), replay["handshakes"].as_array().unwrap().len() as f64);
    assert_eq!(number(&report["slower_percent"]), 100.0);
    assert!((number(&report["added_ms"]["p50"]) - number(&replay["handshakes"][0]["path"]["rtt_ms"])).abs() < 1.0);
}

#[test]
fn the_built_in_visitors_are_labelled_as_assumed() {
    assert!(text(&words("impact chains/p256.pem --to ml-dsa-65", &[])).contains("These visitors are assumed"));
}

#[test]
fn each_choice_fits_with_the_headroom_that_it_states() {
    for scenario in ["chains/rsa2048.pem --client chrome --server nginx", "chains/p256.pem --initcwnd 16 --mtu 1280"] {
        let report = json(&words("choose", &words(scenario, &[])));
        assert_eq!(report["choices"][0]["security_level"], if scenario.contains("16") { 3 } else { 2 });
        for choice in report["choices"].as_array().unwrap() {
            let alone = json(&words("analyze", &words(scenario, &strings(&choice["flags"]))));
            assert_eq!(alone["connects"], true);
            assert_eq!(alone["transport"]["round_trips"], 2);
            assert_eq!(alone["transport"]["headroom_bytes"], choice["headroom_bytes"]);
        }
    }
}

#[test]
fn where_nothing_fits_the_least_change_does() {
    let scenario = "chains/rsa2048.pem --mtu 1280 --initcwnd 4";
    let report = json(&words("choose", &words(scenario, &[])));
    let flags = strings(&report["least_changes"][0]["flags"]);
    assert_eq!(json(&words("analyze", &words(scenario, &flags)))["transport"]["round_trips"], 2);
}

#[test]
fn a_stair_ends_where_the_headroom_does() {
    let alone = json(&["analyze", "chains/rsa2048.pem"]);
    let last = number(&alone["handshake"]["server_flight_bytes"]) + number(&alone["transport"]["headroom_bytes"]);
    let shown = text(&words("sweep chains/rsa2048.pem --pad 0..20000:5000", &[])).replace(',', "");
    let stair = shown.split(&format!("to {last} B")).nth(1).unwrap().split(" to ").next().unwrap();
    assert!(stair.contains("this chain") && stair.contains("ML-DSA-44") && !stair.contains("ML-DSA-65"), "{stair}");
}

#[test]
fn each_smaller_chain_is_what_its_flags_give() {
    let scenario = "analyze chains/mldsa65.pem --ca-bundle chains/mldsa65.pem";
    let report = json(&words(scenario, &[]));
    assert_eq!(report["smaller_chains"].as_array().unwrap().len(), 4);
    for way in report["smaller_chains"].as_array().unwrap() {
        let alone = json(&words(scenario, &strings(&way["flags"])));
        assert_eq!(alone["handshake"]["server_flight_bytes"], way["server_flight_bytes"], "{way}");
        assert_eq!([&alone["transport"]["round_trips"], &way["round_trips"]], [2, 2], "{way}");
    }
}

#[test]
fn an_assumption_is_named_only_if_it_decides_and_is_not_given() {
    let scenario = "analyze chains/rsa2048.pem --to ml-dsa-44";
    let deciding = |more: &[&str]| json(&words(scenario, more))["sensitivities"].as_array().unwrap().clone();
    assert_eq!(deciding(&[]).iter().map(|it| it["assumption"].clone()).collect::<Vec<_>>(), ["mtu", "staple"]);
    for other in deciding(&[]) {
        assert_eq!(json(&words(scenario, &strings(&other["flags"])))["transport"]["round_trips"], 3);
    }
    assert_eq!(deciding(&["--mtu", "1500"]).len(), 1);
    assert_eq!(deciding(&["--initcwnd", "30"]).len(), 0);
}

#[test]
fn a_choice_has_the_line_on_quic_that_analyze_gives_for_it() {
    for scenario in [
        "chains/p256.pem --client chrome --server nginx",
        "chains/p256.pem --client chrome --server nginx --second-chain current",
    ] {
        let report = json(&words("choose", &words(scenario, &[])));
        let alone = json(&words("analyze", &words(scenario, &strings(&report["choices"][0]["flags"]))));
        let verdict = alone["quic"]["verdict"].as_str().unwrap();
        assert!(verdict.contains("Chrome 156") && strings(&report["notes"]).contains(&verdict), "{}", report["notes"]);
    }
}

#[test]
fn a_dead_end_names_what_is_in_the_way() {
    for (flags, obstacle) in [
        (
            "--client curl,go@1.26",
            "Even ML-DSA-44 does not connect: Go 1.26 offers no ML-DSA-44. It connects if you upgrade the client to Go 1.27.",
        ),
        ("--initcwnd 4,10", "Even ML-DSA-44 takes 3 round trips with --initcwnd 4, and the most is 2."),
    ] {
        let report = json(&words("choose chains/p256.pem --server nginx", &words(flags, &[])));
        assert_eq!(report["notes"][0], obstacle);
        assert!(!report["least_changes"].to_string().contains("\"--client\""), "{}", report["least_changes"]);
    }
}

#[test]
fn impact_says_which_versions_another_one_stands_for() {
    let report = impact("rtt_ms,user_agent\n20,Firefox/140.0\n20,Chrome/131.0\n20,Chrome/135.0\n20,Chrome/156.0\n");
    let expected = ": Chrome 142 for versions 131 to 135, Firefox 153 for version 140.";
    assert!(strings(&report["notes"]).iter().any(|note| note.ends_with(expected)), "{}", report["notes"]);
}
