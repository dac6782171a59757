//! Findings, fixes, the gate and the assumptions of an analysis.

use super::{
    markup::{Markup, tag},
    page::{Tone, badge, by_origin, folded, note, remarks, section, table},
};
use crate::{
    render::analyze::{advice::fix_sheet, sheet::time},
    report::analyze::{Assumption, Finding, Fix, Gate, Remedies, Severity},
    text::counted,
};

pub(super) fn findings(findings: &[Finding]) -> Markup {
    remarks(findings.iter().map(|Finding { code, severity, message, .. }| {
        let tone = match severity {
            Severity::Error => Tone::Bad,
            Severity::Warning => Tone::Warning,
            Severity::Info => Tone::Plain,
        };
        (badge(tone, code), message.clone())
    }))
}

pub(super) fn fixes(remedies: Option<&Remedies>) -> Markup {
    let Some(Remedies { fixes, not_enough, .. }) = remedies else { return Markup::NOTHING };
    let helpful = (!fixes.is_empty()).then(|| {
        [
            note("Each fix was simulated. The least disruptive comes first."),
            tag("ol").class("fixes").with(fixes.iter().map(fix)),
        ]
    });
    helpful.into_iter().flatten().chain([table(&fix_sheet("Not enough", not_enough))]).collect()
}

fn fix(fix: &Fix) -> Markup {
    let who: Vec<&str> = fix.who.iter().map(|actor| actor.name()).collect();
    let who = badge(Tone::Plain, format_args!("who acts: {}", who.join(", ")));
    let warning = fix.lowers_security.then(|| badge(Tone::Warning, "lowers security"));
    let outcome = format!("{}, {}", counted(fix.server_segments as u64, "packet"), time(fix.handshake_ms));
    let recipes = fix.settings.iter().map(|recipe| (recipe.software, recipe.setting.clone()));
    let settings = recipes.chain([("To simulate it, add", fix.flags.join(" "))]);
    tag("li").with([
        tag("h3").text(&fix.title),
        tag("p").class("outcome").text(outcome),
        tag("p").with([who].into_iter().chain(warning).chain([tag("span").class("effect").text(&fix.effect)])),
        fix.caveats.iter().map(note).collect(),
        folded("Settings", settings.flat_map(|(software, setting)| [note(software), tag("pre").text(setting)])),
    ])
}

pub(super) fn gate_badge(gate: Option<&Gate>) -> Markup {
    match gate {
        None => Markup::NOTHING,
        Some(gate) if gate.passed => badge(Tone::Good, "gate passed"),
        Some(_) => badge(Tone::Bad, "gate failed"),
    }
}

pub(super) fn gate_failures(gate: Option<&Gate>) -> Markup {
    remarks(gate.iter().flat_map(|gate| &gate.failures).map(|why| (badge(Tone::Bad, "gate"), why.clone())))
}

pub(super) fn assumptions(assumptions: &[Assumption]) -> Markup {
    section("Assumptions", [by_origin(assumptions.iter().map(|input| (input.origin.name(), input.text.clone())))])
}
