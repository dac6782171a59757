//! `measure --leakage` in a terminal.

use super::machine_line;
use crate::{
    render::{
        style::{BAD, FAINT, GOOD, STRONG, WARNING, paint},
        table::Table,
    },
    report::measure::{Leakage, LeakageTest, LeakageVerdict},
    text::thousands,
};

pub(crate) fn leakage(report: &Leakage) -> String {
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
    let mut table = Table::new("llrrrl");
    table.header(["Decapsulation", "code", "largest t", "t of all", "fixed - random", ""]);
    for test in &report.tests {
        table.row(cells(test));
    }
    let method = format!(
        "Welch's t-test on {} samples each: one valid ciphertext against random ones, under one key.",
        thousands(report.samples)
    );
    format!(
        "{}\n{}\n\n{table}\n{}\n{caveat}\n",
        paint(STRONG, verdict),
        machine_line(&report.machine),
        paint(FAINT, method)
    )
}

fn cells(test: &LeakageTest) -> [String; 6] {
    let outcome = match (test.control, test.detected) {
        (false, false) => paint(GOOD, "no leak found"),
        (false, true) => paint(BAD, "leak"),
        (true, true) => paint(GOOD, "detected, as it must be"),
        (true, false) => paint(WARNING, "not detected"),
    };
    [
        test.algorithm.into(),
        if test.control { "leaky control" } else { test.implementation }.into(),
        format!("{:+.2}", test.t),
        format!("{:+.2}", test.uncropped_t),
        format!("{:+.1} ns", test.difference_ns),
        outcome,
    ]
}
