//! `analyze` as text, Markdown and CSV.

pub(super) mod advice;
mod csv;
pub(super) mod fleet;
mod markdown;
pub(super) mod sheet;
pub(super) mod sizes;

pub(crate) use csv::csv;
pub(crate) use fleet::fleet_text;
pub(crate) use markdown::{fleet_markdown, markdown};

use super::style::{BAD, GOOD, STRONG, WARNING, paint};
use crate::{
    report::analyze::{Analysis, Severity},
    text::printable,
};

/// The verdict, the evidence, what to do, and what was assumed.
pub(crate) fn text(analysis: &Analysis) -> String {
    let columns = sizes::columns(analysis);
    let sections = [
        opening(analysis, ""),
        sizes::certificates(&columns).text(),
        sizes::comparison_with_bars(&columns).text(),
        sizes::compression(&analysis.figures).text(),
        sizes::flights(&analysis.figures),
        details(analysis),
        advice::gate(analysis.gate.as_ref()),
        advice::assumptions(&analysis.assumptions),
    ];
    joined(sections)
}

/// What one chain has to say beyond its figures.
fn details(analysis: &Analysis) -> String {
    let advice =
        [advice::findings(&analysis.findings), analysis.remedies.as_ref().map(advice::remedies).unwrap_or_default()];
    joined(extras(analysis).chain(advice))
}

/// The sections that only some flags bring.
fn extras(analysis: &Analysis) -> impl Iterator<Item = String> {
    let sections = [
        analysis.connection.as_deref().map(super::connection::text),
        analysis.compute.as_deref().map(super::measure::compute),
        analysis.ladder.as_ref().map(super::ladder::text),
    ];
    sections.into_iter().flatten()
}

fn opening(analysis: &Analysis, indent: &str) -> String {
    analysis.asides().fold(verdict(analysis), |text, aside| text + &sheet::paragraph(indent, aside))
}

fn verdict(analysis: &Analysis) -> String {
    let fails = analysis.findings.iter().any(|finding| finding.severity == Severity::Error);
    let colour = match (fails, analysis.fits) {
        (true, _) => BAD,
        (false, false) => WARNING,
        (false, true) => GOOD,
    };
    paint(colour.effects(STRONG.get_effects()), printable(&analysis.verdict)) + "\n"
}

/// Sections that end in a newline, parted by a blank line. Empty ones are left out.
fn joined(sections: impl IntoIterator<Item = String>) -> String {
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}
