//! Many chains: the built-in ones side by side, or a row for each of the user's.

use super::{
    advice, joined,
    sheet::{Sheet, or_dash, paragraph, time},
    sizes::{self, Column},
};
use crate::{
    render::style::{STRONG, paint},
    report::analyze::{Analysis, Figures, Fleet},
    text::{counted, thousands},
};

pub(crate) fn fleet_text(fleet: &Fleet) -> String {
    let body = if fleet.built_in { side_by_side(fleet) } else { listed(fleet) };
    joined(body.into_iter().chain([advice::gate(fleet.gate.as_ref()), advice::assumptions(&fleet.assumptions)]))
}

fn side_by_side(fleet: &Fleet) -> Vec<String> {
    let columns = built_in_columns(fleet);
    let mut sections = vec![
        fleet.chains.iter().map(|analysis| super::opening(analysis, "  ")).collect(),
        format!("{BUILT_IN}\n"),
        sizes::certificates(&columns).text(),
        sizes::comparison_with_bars(&columns).text(),
        savings(&columns).text(),
    ];
    for analysis in &fleet.chains {
        let details = super::details(analysis);
        if !details.is_empty() {
            sections.push(paint(STRONG, format_args!("== {} ==", analysis.source)) + "\n");
            sections.push(details);
        }
    }
    sections
}

pub(in crate::render) const BUILT_IN: &str =
    "These are built-in chains. For your own: certflight analyze fullchain.pem --to ml-dsa-65";

pub(in crate::render) fn built_in_columns(fleet: &Fleet) -> Vec<Column<'_>> {
    let title = |analysis: &Analysis| match &analysis.baseline {
        Some(_) => format!("{} as {}", analysis.source, analysis.figures.chain.algorithms),
        None => analysis.source.clone(),
    };
    fleet.chains.iter().map(|analysis| Column { title: title(analysis), figures: &analysis.figures }).collect()
}

/// What each algorithm saves of each column's Certificate message.
pub(in crate::render) fn savings(columns: &[Column]) -> Sheet {
    let titles = columns.iter().map(|column| column.title.as_str());
    let mut sheet = Sheet::new("lr", ["Compression saves"].into_iter().chain(titles));
    let algorithms = columns.first().into_iter().flat_map(|column| &column.figures.compression);
    for (index, first) in algorithms.enumerate() {
        let saved = columns.iter().map(|column| {
            let row = &column.figures.compression[index];
            format!("{} ({:.1}%)", sizes::signed_bytes(row.saved_bytes), row.saved_percent)
        });
        sheet.row([first.algorithm.to_string()].into_iter().chain(saved));
    }
    sheet
}

fn listed(fleet: &Fleet) -> Vec<String> {
    let mut opening = paint(STRONG, &fleet.verdict) + "\n";
    opening.extend(fleet.notes.iter().map(|aside| paragraph("", aside)));
    let sheets = [rows(fleet), finding_counts(fleet), errors(fleet)];
    [opening].into_iter().chain(sheets.iter().flatten().map(Sheet::text)).collect()
}

pub(in crate::render) fn rows(fleet: &Fleet) -> Option<Sheet> {
    let header = ["Chain", "algorithms", "flight", "packets", "round trips", "time", "findings"];
    let mut sheet = Sheet::new("llrrrrl", header);
    for analysis in &fleet.chains {
        let change =
            |cell: fn(&Figures) -> String| match (analysis.baseline.as_ref().map(cell), cell(&analysis.figures)) {
                (Some(before), after) if before != after => format!("{before} -> {after}"),
                (_, after) => after,
            };
        sheet.row([
            analysis.source.clone(),
            change(|figures| figures.chain.algorithms.clone()),
            change(|figures| figures.handshake.server_flight_bytes.to_string()),
            change(|figures| figures.transport.server_segment_sizes.len().to_string()),
            change(|figures| or_dash(figures.transport.round_trips)),
            change(|figures| time(figures.transport.handshake_ms)),
            codes(analysis).join(", "),
        ]);
    }
    (!fleet.chains.is_empty()).then_some(sheet)
}

pub(super) fn codes(analysis: &Analysis) -> Vec<&'static str> {
    analysis.codes().into_iter().map(|code| code.name()).collect()
}

pub(in crate::render) fn finding_counts(fleet: &Fleet) -> Option<Sheet> {
    let mut sheet = Sheet::new("lr", ["Findings", "chains"]);
    for count in &fleet.summary.findings {
        sheet.row([count.code.to_string(), thousands(count.chains as u64)]);
    }
    sheet.notes.push("Analyze one chain for its findings in full, and its fixes.".into());
    (!fleet.summary.findings.is_empty()).then_some(sheet)
}

pub(in crate::render) fn errors(fleet: &Fleet) -> Option<Sheet> {
    let mut sheet = Sheet::new("l", [format!("No result for {}", counted(fleet.errors.len() as u64, "input"))]);
    fleet.errors.iter().for_each(|error| sheet.row([&error.message]));
    (!fleet.errors.is_empty()).then_some(sheet)
}
