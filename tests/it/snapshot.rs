//! What the model says of a whole grid of losses. Any change to a rule shows here as a diff.
//!
//! To accept one, raise `model_version` if its figures were released, and run with `UPDATE_SNAPSHOT=1`.

use std::{env, fmt::Write, fs};

use crate::common;

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/loss-grid.txt");
const GRID: &str = "sweep chains/p256.pem chains/mldsa65.pem --transport tcp,quic --initcwnd 4,10 --rtt 10ms,200ms \
    --rate unlimited,1Mbit --loss 0%,3%,15% --percentiles 50,90,99 --trials 500 --seed 1";

fn grid() -> String {
    let sweep = common::json(&GRID.split(' ').collect::<Vec<_>>());
    let mut text = format!("model_version {}\n", sweep["model_version"]);
    for cell in sweep["cells"].as_array().unwrap() {
        let keys = [
            "chain",
            "transport",
            "initcwnd",
            "rtt_ms",
            "rate_bps",
            "loss_percent",
            "round_trips",
            "failed",
            "mean_ip_bytes",
            "handshake_ms",
        ];
        let figures = keys.map(|key| cell[key].to_string().replace('"', "")).join(" ");
        writeln!(text, "{figures} mean {}", cell["complete_spread"]["mean_ms"]).unwrap();
    }
    text
}

#[test]
fn the_loss_grid_is_that_of_this_model_version() {
    let now = grid();
    if env::var_os("UPDATE_SNAPSHOT").is_some() {
        fs::write(SNAPSHOT, &now).unwrap();
    }
    let kept = fs::read_to_string(SNAPSHOT).unwrap();
    let changes: Vec<String> = kept
        .lines()
        .zip(now.lines())
        .filter(|(was, is)| was != is)
        .map(|(was, is)| format!("- {was}\n+ {is}"))
        .collect();
    assert!(
        changes.is_empty() && kept.lines().count() == now.lines().count(),
        "the model has changed:\n{}",
        changes.join("\n")
    );
}
