//! `measure --leakage` in a terminal.

use super::machine_line;
use crate::{
    base::text::thousands,
    commands::measure::report::{Leakage, LeakageTest, LeakageVerdict},
    output::{Block, Document, Table, Text, Tone, cells},
};

pub(crate) fn leakage(report: &Leakage) -> Document {
    let Leakage { threshold, caveat, .. } = report;
    let verdict = match report.verdict {
        LeakageVerdict::Pass => {
            format!("No timing leak found: |t| stays under {threshold}, and the leaky control was detected.")
        }
        LeakageVerdict::Leak => {
            format!("The time depends on the ciphertext: |t| is above {threshold}. Run again to rule out chance.")
        }
        LeakageVerdict::Inconclusive => {
            "Inconclusive: the leaky control went unnoticed. Raise --samples, or use a quieter machine.".into()
        }
    };
    let mut table = Table::default()
        .words(["Decapsulation", "code"])
        .figures(["largest t", "t of all", "fixed - random"])
        .words([""]);
    for test in &report.tests {
        table.row(test_cells(test));
    }
    let method = format!(
        "Welch's t-test on {} samples each: one valid ciphertext against random ones, under one key.",
        thousands(report.samples)
    );
    Document {
        command: "measure",
        verdict: verdict.into(),
        lead: cells![machine_line(&report.machine)],
        body: vec![table.block(), Block::Paragraphs(cells![Tone::Faint.on(method), caveat])],
        ..Document::default()
    }
}

fn test_cells(test: &LeakageTest) -> Vec<Text> {
    let outcome = match (test.control, test.detected) {
        (false, false) => Tone::Good.on("no leak found"),
        (false, true) => Tone::Bad.on("leak"),
        (true, true) => Tone::Good.on("detected, as it must be"),
        (true, false) => Tone::Warning.on("not detected"),
    };
    cells![
        test.algorithm,
        if test.control { "leaky control" } else { test.implementation },
        format!("{:+.2}", test.t),
        format!("{:+.2}", test.uncropped_t),
        format!("{:+.1} ns", test.difference_ns),
        outcome,
    ]
}
