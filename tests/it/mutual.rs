//! What a client's chain costs, in every place that counts round trips or names a cause.

use crate::common::{json, row, run, text, words};

/// The server's flight fits its window, and the client's does not fit its own.
const MIGRATION: &str =
    "chains/p256.pem --client-chain chains/p256.pem --to ml-dsa-65 --client-to ml-dsa-65 --server nginx --initcwnd 16";

fn command<'a>(name: &'a str, flags: &'a str) -> Vec<&'a str> {
    words(name, &words(MIGRATION, &words(flags, &[])))
}

#[test]
fn a_list_of_clients_counts_the_round_trip_of_their_chain() {
    let command = command("analyze", "--client curl,node");
    let report = text(&command);
    assert!(report.starts_with("2 of 2 cases take more round trips than today with ML-DSA-65."), "{report}");
    assert!(report.contains("The client's chain costs a round trip of its own in 2 cases."), "{report}");
    assert!(row(&report, "Client").starts_with("Client round trips") && !report.contains("of the chains"));
    assert!(row(&report, "node").starts_with("node 2 -> 3 125 ms -> 175 ms"), "{report}");
    let summary = &json(&command)["summary"];
    assert_eq!([&summary["slow"], &summary["gain_round_trips"]], [2, 2]);
    let table = text(&[&command[..], &["--csv"]].concat());
    assert!(table.lines().skip(1).all(|line| line.contains(",1,0,")), "{table}");
}

#[test]
fn the_verdict_the_gate_the_table_and_the_fixes_give_one_count() {
    let report = String::from_utf8(run(&command("analyze", "--client curl --max-round-trips 2")).stdout).unwrap();
    assert!(
        report.contains("adds one round trip (125 -> 175 ms until the server is done), since the client"),
        "{report}"
    );
    assert!(row(&report, "Failed:").starts_with("Failed: 3 round trips"));
    assert_eq!(row(&report, "round trips"), "round trips 2 3 the least is 2; the client's chain costs 1");
    assert_eq!(row(&report, "time"), "time 125 ms 175 ms until the server is done");
    let with_roots = text(&command("analyze", "--client curl --client-trust new --server-trust new"));
    assert!(row(&with_roots, "1.").contains("until the server is done; 1 round trip fewer"), "{with_roots}");
    assert_eq!(row(&text(&command("analyze", "--client curl --verbose")), "round trips"), "round trips 2 3");
}

#[test]
fn the_line_on_quic_counts_it_too() {
    let line = "analyze chains/p256.pem --kex X25519 --client-chain chains/mldsa87.pem";
    let (glance, full) = (json(&words(line, &[])), json(&words(line, &["--transport", "quic"])));
    assert_eq!([&full["transport"]["round_trips"], &full["transport"]["client_chain_round_trips"]], [1, 1]);
    assert_eq!(glance["quic"]["verdict"], "Over QUIC it takes 2 round trips where 1 would do.");
}

#[test]
fn a_sweep_says_in_how_many_cells_it_costs_one() {
    let command = command("sweep", "--client-initcwnd 10,20 --trials 1");
    let cells = &json(&command)["cells"];
    assert_eq!([&cells[0]["client_chain_round_trips"], &cells[1]["client_chain_round_trips"]], [1, 0]);
    assert!(text(&command).contains("In 1 cell the client's chain then costs a round trip"));
}

#[test]
fn a_forwarded_certificate_that_overflows_is_named_and_its_header_limit_offered() {
    let line = "analyze chains/p256.pem --client-chain chains/mldsa65.pem --server nginx --client curl --forward-to";
    for (backend, limit, setting, is_run) in [
        ("nginx", "16384", "large_client_header_buffers 4 16k;", true),
        ("node --forward-as url-pem-chain", "32768", "--max-http-header-size=32768", false),
    ] {
        let command = words(line, &words(backend, &[]));
        let report = json(&command);
        assert!(report["verdict"].as_str().unwrap().starts_with("P-256 with a client of ML-DSA-65 does not connect"));
        let fix = &report["fixes"][0];
        assert_eq!(fix["flags"], serde_json::json!(["--header-limit", limit]));
        assert!(fix["settings"][0]["setting"].as_str().unwrap().contains(setting), "{fix}");
        assert_eq!(fix["settings"][0]["verified"], is_run);
        let connects = |limit| json(&[&command[..], &["--header-limit", limit]].concat())["connects"] == true;
        assert!(connects(limit) && !connects("8300"), "{backend}");
    }
}
