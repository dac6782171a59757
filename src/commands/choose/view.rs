//! `choose` as text.

use crate::{
    base::text::or_dash,
    commands::fixes,
    output::{Block, Document, Table, Text, Tone, cells},
    tasks::choose::report::Choices,
};

pub(super) fn document(report: &Choices) -> Document {
    let mut table = Table::default().words(["weakest key"]).figures(["flight", "headroom"]).words(["flags"]);
    for choice in &report.choices {
        let level = if choice.security_level == 0 {
            "classical".into()
        } else {
            format!("NIST level {}", choice.security_level)
        };
        table.row(cells![level, choice.server_flight_bytes, or_dash(choice.headroom_bytes), choice.flags.join(" ")]);
    }
    Document {
        command: "choose",
        verdict: if report.least_changes.is_empty() { Tone::Plain } else { Tone::Warning }.on(&report.verdict),
        lead: report.notes.iter().map(Text::from).collect(),
        body: vec![
            table.block(),
            fixes::table("What would make it fit", &report.least_changes, fixes::how).block(),
            Block::Terms(report.inputs.terms(", ")),
        ],
        ..Document::default()
    }
}
