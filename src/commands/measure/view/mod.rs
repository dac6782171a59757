//! `measure` in a terminal.

mod compare;

mod leakage;

use std::fmt;

pub(crate) use compare::comparison;
pub(crate) use leakage::leakage;

use crate::{
    base::{text::thousands, units::Micros},
    commands::measure::report::{Measurement, TimedOperation},
    output::{Block, Document, Table, Tone, cells},
    pki::algorithm::Group,
    scenario::device::{CycleCounter, Machine, three_digits},
};

pub(crate) fn measurement(report: &Measurement) -> Document {
    let counter = match report.machine.cycle_counter {
        Some(CycleCounter::Core) => "Cycles are the core's own, in user space.",
        Some(CycleCounter::TimeStamp) => {
            "Cycles are time-stamp ticks at the nominal frequency: the core's own counter is not open here."
        }
        None => "This machine offers no cycle counter.",
    };
    let method = [
        "Times are medians. The spread is the range of the middle half of the samples.",
        counter,
        "Both libraries use vector instructions where they can. docs/claims.md shows how to measure without them.",
    ];
    Document {
        command: "measure",
        verdict: verdict(report).unwrap_or_default().into(),
        lead: cells![machine_line(&report.machine)],
        body: vec![
            operations(report).block(),
            key_exchanges(report).block(),
            Block::paragraphs(method.map(|line| Tone::Faint.on(line))),
        ],
        ..Document::default()
    }
}

fn verdict(report: &Measurement) -> Option<String> {
    let total = |group: Group| Some(report.key_exchanges.iter().find(|found| found.group == group.name)?.total_us);
    let (hybrid, classical) = (total(Group::X25519_MLKEM768)?, total(Group::X25519)?);
    let added = Micros(hybrid.0.saturating_sub(classical.0));
    Some(format!("X25519MLKEM768 takes {hybrid} for both sides together, {added} more than X25519."))
}

fn machine_line(machine: &Machine) -> String {
    let names = [&machine.cpu, &machine.architecture, &machine.system];
    let names: Vec<&str> = names.into_iter().filter_map(Option::as_deref).collect();
    let features = if machine.vector_features.is_empty() { "none".into() } else { machine.vector_features.join(" ") };
    format!("{}. Vector features: {features}", names.join(", "))
}

fn operations(report: &Measurement) -> Table {
    let mut table = Table::default()
        .words(["Algorithm", "code", "operation"])
        .figures(["median", "spread", "cycles", "samples"])
        .words([""]);
    let same_code =
        |a: &TimedOperation, b: &TimedOperation| (&a.algorithm, &a.implementation) == (&b.algorithm, &b.implementation);
    for rows in report.operations.chunk_by(same_code) {
        for (index, row) in rows.iter().enumerate() {
            let once = |text: &str| if index == 0 { text.into() } else { String::new() };
            let number = |number: Option<u64>| number.map_or("-".into(), thousands);
            table.row([
                once(&row.algorithm),
                once(row.implementation.as_deref().unwrap_or_default()),
                row.operation.to_string(),
                row.median_us.to_string(),
                row.spread_percent.map_or("-".into(), |spread| format!("{spread:.1}%")),
                number(row.cycles),
                number(row.samples),
                against_tuned(report, row),
            ]);
        }
    }
    table
}

fn against_tuned(report: &Measurement, row: &TimedOperation) -> String {
    use crate::live::measure::{PORTABLE, TUNED};
    let mut speedups = report.speedups.iter().filter(|_| row.implementation.as_deref() == Some(PORTABLE));
    let speedup = speedups.find(|speedup| speedup.algorithm == row.algorithm && speedup.operation == row.operation);
    speedup.map_or(String::new(), |speedup| format!("{}x {TUNED}", three_digits(speedup.ratio)))
}

fn key_exchanges(report: &Measurement) -> Table {
    let mut table = Table::default().words(["Key exchange"]).figures(["client", "server", "both"]);
    for exchange in &report.key_exchanges {
        let times = [exchange.client_us, exchange.server_us, exchange.total_us].map(|time| time.to_string());
        table.row([exchange.group.to_string()].into_iter().chain(times));
    }
    table
}

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scale, unit) = match self.0.0 {
            ..999_500 => (1e3, "µs"),
            999_500..999_500_000 => (1e6, "ms"),
            _ => (1e9, "s"),
        };
        f.pad(&format!("{} {unit}", three_digits(self.0.0 as f64 / scale)))
    }
}
