//! What a person sees first: one screen, and effects that the figures bear out.

use chacha20::{
    ChaCha8Rng,
    rand_core::{Rng, SeedableRng},
};

use crate::common::{json, number, row, text, words};

/// Seeded commands, with one choice from each row.
fn commands(count: usize, rows: &[&[&str]]) -> Vec<String> {
    let mut dice = ChaCha8Rng::seed_from_u64(1);
    let mut one = || rows.iter().map(|row| row[dice.next_u32() as usize % row.len()]).collect::<String>();
    (0..count).map(|_| format!("analyze chains/{}", one())).collect()
}

const CHAINS: &[&str] = &["mldsa44.pem", "mldsa65.pem", "mldsa87.pem"];

#[test]
fn the_default_report_has_at_most_40_lines_that_fit_the_page() {
    let rows = [
        CHAINS,
        &["", " --to falcon-512", " --server nginx --client chrome", " --transport quic"],
        &["", " --client-chain chains/mldsa65.pem --app mqtt --reconnect-every 1h", " --app https --response 1MB"],
        &["", " --loss 5%", " --hello-retry --ca-list 100 --max-round-trips 1"],
    ];
    for line in commands(8, &rows).into_iter().chain(["analyze".into(), "analyze chains".into()]) {
        let output = crate::common::run(&words(&line, &[]));
        let report = String::from_utf8(output.stdout).unwrap();
        assert!((10..=40).contains(&report.lines().count()), "{line}\n{report}");
        assert!(report.lines().skip(1).all(|line| line.chars().count() <= 110), "{report}");
    }
}

#[test]
fn a_replay_has_at_most_40_lines_however_many_handshakes_or_losses_it_shows() {
    let found = walkdir::WalkDir::new("pcaps").sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let is_capture = |path: &String| path.contains(".pcap");
    let captures: Vec<String> = found.map(|path| path.display().to_string()).filter(is_capture).collect();
    let captures: Vec<&str> = captures.iter().map(String::as_str).collect();
    assert!(captures.len() > 100);
    for some in captures.chunks(1).chain([&captures[..]]) {
        let report = text(&[&["replay"], some].concat());
        assert!((1..=40).contains(&report.lines().count()), "{some:?}\n{report}");
    }
    let [short, full] = [&[][..], &["--verbose"]]
        .map(|flags| text(&[&["replay", "pcaps/kernel/lossless-mldsa65.pcap"], flags].concat()));
    assert!(short.contains("raise the server's initcwnd to 13") && !short.contains("ip route change"), "{short}");
    assert!(full.contains("ip route change") && full.contains("CertificateVerify"), "{full}");
}

#[test]
fn a_short_replay_gives_each_smaller_chain_with_its_caveats() {
    let line = "replay pcaps/kernel/lossless-mixed.pcap --keylog pcaps/kernel/lossless-mixed.keys";
    let report = text(&words(line, &[])).split_whitespace().collect::<Vec<_>>().join(" ");
    let fixes = json(&words(line, &[]))["handshakes"][0]["chain_fixes"].take();
    let shown = fixes.as_array().unwrap().iter().filter(|fix| report.contains(fix["title"].as_str().unwrap()));
    let caveats: Vec<_> = shown.flat_map(|fix| fix["caveats"].as_array().unwrap()).collect();
    assert!(!caveats.is_empty() && caveats.iter().all(|it| report.contains(it.as_str().unwrap())), "{report}");
}

#[test]
fn short_help_is_one_screen_with_examples_and_long_help_has_every_flag() {
    for name in ["analyze", "impact", "choose", "sweep", "replay", "lab", "build", "measure"] {
        let short = text(&[name, "-h"]);
        assert!(short.lines().count() <= 40 && short.contains(&format!("  certflight {name} ")), "{short}");
    }
    assert!(
        !text(&["analyze", "-h"]).contains("--black-hole") && text(&["analyze", "--help"]).contains("--black-hole")
    );
}

#[test]
fn repeats_are_folded() {
    let report = text(&words("analyze chains/p256.pem --app https --response 10MB --verbose", &[]));
    assert!(report.lines().count() < 100 && report.contains("16,406 ×610"), "{report}");
}

#[test]
fn a_fixs_effect_is_the_difference_of_its_own_figures() {
    let rows = [
        CHAINS,
        &["", " --transport quic", " --transport quic --quic-stack nginx", " --nagle"],
        &["", " --rate 100Mbit --queue 1", " --rate 100Mbit --queue 4", " --rate 256kbit"],
        &["", " --client-device profiles/cortex-m4.toml", " --server-device profiles/cortex-m4.toml"],
    ];
    for line in commands(10, &rows) {
        let report = json(&words(&line, &[]));
        let now = &report["transport"];
        for (list, fix) in ["fixes", "not_enough"]
            .into_iter()
            .flat_map(|list| report[list].as_array().unwrap().iter().map(move |fix| (list, fix)))
        {
            let effect = fix["effect"].as_str().unwrap().replace(',', "");
            let Some((was, is)) = now["handshake_ms"].as_f64().zip(fix["handshake_ms"].as_f64()) else { continue };
            let stated = match effect.split([' ', ';']).collect::<Vec<_>>()[..] {
                [_, _, _, "until", ..] | ["saves", "no", ..] => 0.0,
                [verb, amount, unit, ..] => {
                    let scale = [("µs", 0.001), ("ms", 1.0), ("s", 1e3)].into_iter().find(|it| it.0 == unit).unwrap().1;
                    amount.parse::<f64>().unwrap() * if verb == "saves" { scale } else { -scale }
                }
                _ => panic!("{effect}"),
            };
            assert!(
                (stated - (was - is)).abs() <= 0.06 + 0.005 * stated.abs(),
                "{line}: {effect}, but {was} becomes {is}"
            );
            assert_eq!(
                number(&fix["round_trips"]) > number(&now["round_trips"]),
                effect.contains(" more"),
                "{line}: {effect}"
            );
            let is_slower = number(&fix["complete_ms"]) > number(&now["complete_ms"]);
            assert!(
                list == "not_enough" || !is_slower || effect.contains("fits"),
                "{line}: {} is slower",
                fix["title"]
            );
        }
    }
}

#[test]
fn the_verdict_names_the_causes_that_cost_time_and_an_excess_says_what_it_is_over() {
    let report = text(&words("analyze chains/mldsa65.pem --client-tcp esp-idf --server mosquitto --path lte-m", &[]));
    let verdict = report.lines().next().unwrap();
    // The initial window is a third wait, which passes while this link is busy.
    assert!(
        verdict.contains("since the client's receive window is too small, the server has not set TCP_NODELAY, and")
    );
    assert!(!report.contains("initial-window"), "{report}");
    assert!(row(&report, "headroom").ends_with("B too many for the fewest round trips"), "{report}");
}

#[test]
fn a_crowded_report_keeps_of_the_changes_only_those_for_the_worse() {
    let line = "analyze chains/mldsa65.pem --baseline chains/p256.pem --fail-on-regression";
    let shown = |more: &[&str]| String::from_utf8(crate::common::run(&words(line, more)).stdout).unwrap();
    let (short, full) = (shown(&[]), shown(&["--verbose"]));
    assert_eq!(row(&short, "Firefox 153"), "Firefox 153 connects fails worse");
    assert!(!short.contains("round trips over QUIC") && full.contains("round trips over QUIC"), "{short}");
}
