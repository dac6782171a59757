//! `measure --compare` in a terminal.

use crate::{
    base::text::counted,
    commands::measure::report::{Compared, Comparison, Ratio},
    output::{Block, Document, Table, Text, Tone, cells},
    scenario::device::three_digits,
};

pub(crate) fn comparison(report: &Comparison) -> Document {
    let verdict = format!(
        "B takes {} times as long as A: the geometric mean of {}.",
        three_digits(report.mean_ratio),
        counted(report.operations.len() as u64, "operation")
    );
    let sides = [("A", &report.a), ("B", &report.b)];
    let mut table = Table::default().words(["Algorithm", "code", "operation"]).figures(["A", "B", "B / A"]).words([""]);
    for pair in &report.operations {
        table.row(ratio_cells(pair));
    }
    Document {
        command: "measure",
        verdict: verdict.into(),
        lead: sides.map(|(label, side)| format!("{label}: {}", side.name).into()).into(),
        body: vec![
            table.block(),
            Block::Terms(sides.into_iter().filter_map(|(label, side)| unmatched(label, side)).collect()),
        ],
        ..Document::default()
    }
}

fn ratio_cells(pair: &Ratio) -> Vec<Text> {
    let mut codes =
        [&pair.a_implementation, &pair.b_implementation].map(|code| code.as_deref().unwrap_or("-")).to_vec();
    codes.dedup();
    cells![
        &pair.algorithm,
        codes.join(" / "),
        pair.operation.to_string(),
        pair.a_us.to_string(),
        pair.b_us.to_string(),
        three_digits(pair.ratio),
        Tone::Faint.on(if pair.within_spread == Some(true) { "within the spread" } else { "" }),
    ]
}

fn unmatched(label: &str, side: &Compared) -> Option<(String, String)> {
    let mut names = Vec::new();
    for row in &side.unmatched {
        let code = row.implementation.as_ref().map_or(String::new(), |code| format!(" ({code})"));
        names.push(format!("{}{code}", row.algorithm));
    }
    names.dedup();
    (!names.is_empty()).then(|| (format!("Times only in {label}"), names.join(", ")))
}
