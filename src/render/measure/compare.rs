//! `measure --compare` in a terminal.

use crate::{
    device::three_digits,
    render::{
        style::{FAINT, STRONG, paint},
        table::Table,
    },
    report::measure::{Compared, Comparison, Ratio},
    text::{counted, printable},
};

pub(crate) fn comparison(report: &Comparison) -> String {
    let verdict = format!(
        "B takes {} times as long as A: the geometric mean of {}.",
        three_digits(report.mean_ratio),
        counted(report.operations.len() as u64, "operation")
    );
    let sides = [("A", &report.a), ("B", &report.b)];
    let mut table = Table::new("lllrrrl");
    table.header(["Algorithm", "code", "operation", "A", "B", "B / A", ""]);
    for pair in &report.operations {
        table.row(cells(pair));
    }
    let names = sides.map(|(label, side)| format!("{label}: {}\n", printable(&side.name))).concat();
    let unmatched = sides.map(|(label, side)| unmatched(label, side)).concat();
    format!("{}\n{names}\n{table}{unmatched}", paint(STRONG, verdict))
}

fn cells(pair: &Ratio) -> [String; 7] {
    let mut codes =
        [&pair.a_implementation, &pair.b_implementation].map(|code| code.as_deref().unwrap_or("-")).to_vec();
    codes.dedup();
    [
        printable(&pair.algorithm).into(),
        printable(&codes.join(" / ")).into(),
        pair.operation.to_string(),
        pair.a_us.to_string(),
        pair.b_us.to_string(),
        three_digits(pair.ratio),
        paint(FAINT, if pair.within_spread == Some(true) { "within the spread" } else { "" }),
    ]
}

fn unmatched(label: &str, side: &Compared) -> String {
    let mut names = Vec::new();
    for row in &side.unmatched {
        let code = row.implementation.as_ref().map_or(String::new(), |code| format!(" ({code})"));
        names.push(format!("{}{code}", row.algorithm));
    }
    names.dedup();
    if names.is_empty() {
        String::new()
    } else {
        format!("\nTimes only in {label}: {}\n", printable(&names.join(", ")))
    }
}
