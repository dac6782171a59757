//! Findings, fixes, the gate and the assumptions.

use super::sheet::{Sheet, or_dash, paragraph, time};
use crate::{
    render::style::{BAD, FAINT, GOOD, STRONG, WARNING, paint},
    report::analyze::{Assumption, Finding, Fix, Gate, Origin, Remedies, Severity},
    text::printable,
};

pub(super) fn findings(findings: &[Finding]) -> String {
    if findings.is_empty() {
        return String::new();
    }
    let entry = |finding: &Finding| {
        let colour = match finding.severity {
            Severity::Error => BAD,
            Severity::Warning => WARNING,
            Severity::Info => FAINT,
        };
        let lead = format!("  {}  ", paint(colour, format_args!("{:7}", finding.severity)));
        paragraph(&lead, &format!("{}: {}", finding.code, finding.message))
    };
    findings.iter().fold(paint(STRONG, "Findings") + "\n", |text, finding| text + &entry(finding))
}

pub(super) fn remedies(remedies: &Remedies) -> String {
    let mut text = String::new();
    if !remedies.fixes.is_empty() {
        let table = fix_sheet("Fixes, mildest first", &remedies.fixes).text();
        let details = [String::new()].into_iter().chain(remedies.fixes.iter().map(how));
        text.extend(table.lines().zip(details).map(|(row, details)| format!("{row}\n{details}")));
    }
    if !remedies.not_enough.is_empty() {
        text = super::joined([text, fix_sheet("Not enough", &remedies.not_enough).text()]);
    }
    text.extend(remedies.untried.iter().map(|why| paragraph("  not tried: ", why)));
    text
}

pub(in crate::render) fn fix_sheet(heading: &str, fixes: &[Fix]) -> Sheet {
    let mut sheet = Sheet::new("lrrrl", [heading, "packets", "trips", "time", "who acts", "effect"]);
    for fix in fixes {
        let who: Vec<&str> = fix.who.iter().map(|actor| actor.name()).collect();
        let warning = if fix.lowers_security { "; lowers security" } else { "" };
        sheet.row([
            fix.title.clone(),
            fix.server_segments.to_string(),
            or_dash(fix.round_trips),
            time(fix.handshake_ms),
            who.join(", "),
            format!("{}{warning}", fix.effect),
        ]);
    }
    sheet
}

/// The caveats, the real settings and the flags that try the fix. A setting is never broken across lines.
fn how(fix: &Fix) -> String {
    let mut text: String = fix.caveats.iter().map(|caveat| paragraph("      ", caveat)).collect();
    let settings = fix.settings.iter().map(|recipe| (recipe.software, recipe.setting.clone()));
    for (software, setting) in settings.chain([("try it", fix.flags.join(" "))]) {
        text += &format!("      {} {}\n", paint(FAINT, format_args!("{software:10}")), printable(&setting));
    }
    text
}

pub(super) fn gate(gate: Option<&Gate>) -> String {
    match gate {
        None => String::new(),
        Some(gate) if gate.passed => paint(GOOD, "Gate passed.") + "\n",
        Some(gate) => {
            gate.failures.iter().fold(paint(BAD, "Gate failed") + "\n", |text, why| text + &paragraph("  ", why))
        }
    }
}

pub(super) fn assumptions(assumptions: &[Assumption]) -> String {
    by_origin(assumptions).map(|(label, list)| paragraph(&format!("{label}: "), &list)).collect()
}

/// A label and a list for each origin that has any input, the assumed ones last.
pub(in crate::render) fn by_origin(assumptions: &[Assumption]) -> impl Iterator<Item = (&'static str, String)> {
    let labels = [(Origin::Measured, "Measured"), (Origin::Given, "Given"), (Origin::Assumed, "Assumed")];
    labels.into_iter().filter_map(|(origin, label)| {
        let own = assumptions.iter().filter(|assumption| assumption.origin == origin);
        let texts: Vec<&str> = own.map(|assumption| assumption.text.as_str()).collect();
        (!texts.is_empty()).then(|| (label, texts.join(", ")))
    })
}
