//! `sweep`, as a user runs it.

use crate::{
    common,
    common::{json, number, refusal, text},
};

const CHAIN: &str = "chains/mldsa65.pem";

#[test]
fn the_grid_marks_where_the_flight_starts_to_fit() {
    let grid = text(&["sweep", CHAIN, "--mtu", "1280,1500", "--initcwnd", "8..16"]);
    let row = |mtu| grid.lines().find(|line| line.trim_start().starts_with(mtu)).unwrap();
    assert!(row("1280").ends_with("fits from initcwnd 15"), "{grid}");
    assert!(row("1500").ends_with("fits from initcwnd 13") && row("1500").contains("3  |2"), "{grid}");
}

#[test]
fn a_cells_flags_give_the_same_figures_in_analyze() {
    let report = json(&["sweep", CHAIN, "--transport", "tcp,quic", "--compress", "none,zstd", "--rate", "1Mbit"]);
    let cells = report["cells"].as_array().unwrap();
    assert_eq!(cells.len(), 4);
    for cell in cells {
        let flags = cell["flags"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let alone = json(&["analyze", CHAIN].into_iter().chain(flags).collect::<Vec<_>>());
        assert_eq!(cell["round_trips"], alone["transport"]["round_trips"]);
        assert_eq!(cell["handshake_ms"]["p50"], alone["transport"]["handshake_ms"]);
    }
}

#[test]
fn the_thread_count_changes_nothing_and_the_seed_does() {
    let sweep = |seed, threads| {
        json(&["sweep", CHAIN, "--loss", "2%", "--trials", "40000", "--seed", seed, "--threads", threads])["cells"]
            .take()
    };
    assert_eq!(sweep("7", "1"), sweep("7", "3"));
    assert_ne!(sweep("7", "1"), sweep("8", "1"));
}

#[test]
fn analyze_draws_the_trial_behind_a_percentile() {
    let report = json(&["sweep", CHAIN, "--loss", "5%", "--trials", "2000", "--seed", "3"]);
    let cell = &report["cells"][0];
    let trial = cell["handshake_spread"]["example_trial"]["p99"].to_string();
    let drawn = json(&["analyze", CHAIN, "--loss", "5%", "--seed", "3", "--trial", &trial]);
    assert_eq!(drawn["transport"]["handshake_ms"], cell["handshake_ms"]["p99"]);
}

#[test]
fn a_lost_syn_counts_only_when_the_clock_starts_at_the_syn() {
    let time =
        |clock| number(&json(&["sweep", CHAIN, "--drop", "syn1", "--clock", clock])["cells"][0]["handshake_ms"]["p50"]);
    // The SYN's timer is late by 16 ms on average.
    assert_eq!(((time("syn") / 2.0).round() * 2.0, time("client-hello")), (1_166.0, 100.0));
}

#[test]
fn trials_that_time_out_are_counted_and_never_flatter_a_percentile() {
    let cell = json(&["sweep", CHAIN, "--loss", "5%", "--trials", "1000", "--timeout", "1s"])["cells"][0].take();
    assert!((80.0..160.0).contains(&number(&cell["failed"])), "{cell}");
    assert!(cell["handshake_ms"]["p50"].is_number() && cell["handshake_ms"]["p95"].is_null(), "{cell}");
}

#[test]
fn a_percentile_that_needs_more_trials_is_withheld() {
    let words = ["sweep", CHAIN, "--loss", "1%", "--trials", "100"];
    assert!(json(&words)["cells"][0]["handshake_ms"]["p99"].is_null());
    assert!(text(&words).contains("p99 is withheld: it needs 368 trials"));
}

#[test]
fn a_preset_says_what_it_stands_for() {
    assert!(text(&["sweep", CHAIN, "--path", "pppoe,wireguard"]).contains("--path wireguard stands for --mtu 1420"));
}

#[test]
fn csv_has_a_record_for_each_cell_and_keeps_a_file_name_text() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(CHAIN), folder.path().join("=1,2.pem"))
        .unwrap();
    let mut sweep = common::command(&["sweep", "=1,2.pem", "--initcwnd", "10,13", "--csv"]);
    let output = sweep.current_dir(folder.path()).output().unwrap();
    let mut reader = csv::Reader::from_reader(&output.stdout[..]);
    let column = reader.headers().unwrap().iter().position(|name| name == "round_trips").unwrap();
    let records: Vec<_> = reader.records().map(Result::unwrap).collect();
    let found: Vec<_> = records.iter().map(|record| (&record[0], &record[column])).collect();
    assert_eq!(found, [("'=1,2.pem", "3"), ("'=1,2.pem", "2")]);
}

#[test]
fn an_impossible_or_oversized_grid_is_refused_with_its_cause() {
    for (words, cause) in [
        (&["--mtu", "576..9000", "--initcwnd", "1..100000"][..], "842,500,000 cells"),
        (&["--mtu", "576,1500", "--ipv6"], "the cell --mtu 576"),
        (&["--loss", "1%", "--trials", "99999999999999"], "the limit is"),
        (&["--trials", "0"], "--trials"),
        (&["--burst", "3"], "--burst needs --loss"),
        (&["--html", "-"], "name a file"),
        (&["--percentiles", "50,100"], "below 100"),
    ] {
        let message = refusal(&[&["sweep", CHAIN], words].concat());
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_page_never_replaces_its_own_input() {
    let chain = tempfile::NamedTempFile::new().unwrap();
    std::fs::copy(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(CHAIN), &chain).unwrap();
    let path = chain.path().to_str().unwrap();
    for command in ["sweep", "analyze"] {
        assert!(refusal(&[command, path, "--html", path, "--force"]).contains("is also an input"));
    }
    assert!(std::fs::read_to_string(path).unwrap().contains("BEGIN CERTIFICATE"));
}

#[test]
fn a_repeated_flag_adds_to_a_sweep_and_replaces_in_analyze() {
    let twice = [CHAIN, "--initcwnd", "8,10", "--initcwnd", "13", "--nagle=on", "--nagle=off"];
    assert_eq!(json(&[&["sweep"], &twice[..]].concat())["cells"].as_array().unwrap().len(), 6);
    assert_eq!(json(&[&["analyze"], &twice[..]].concat())["transport"]["round_trips"], 2);
}

#[test]
fn repeated_drops_and_omissions_all_count() {
    let flags = |words: &[&str]| json(&[&["sweep", CHAIN], words].concat())["cells"][0]["flags"].take();
    assert_eq!(flags(&["--drop", "s1", "--drop", "c1"]), flags(&["--drop", "s1,c1"]));
    assert_eq!(flags(&["--omit", "root", "--omit", "intermediates"]), flags(&["--omit", "root,intermediates"]));
}

#[test]
fn the_current_chain_stands_beside_its_reissues() {
    let sweep = json(&["sweep", "chains/rsa2048.pem", "--to", "current", "--to", "ml-dsa-65"]);
    let alone = json(&["analyze", "chains/rsa2048.pem"]);
    assert_eq!([&sweep["cells"][0]["to"], &sweep["cells"][1]["to"]], ["current", "ML-DSA-65"]);
    assert_eq!(sweep["cells"][0]["server_flight_bytes"], alone["handshake"]["server_flight_bytes"]);
}
