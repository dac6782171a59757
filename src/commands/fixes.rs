//! Findings and fixes, as `analyze` and `replay` both show them.

use std::cmp::Reverse;

use crate::{
    base::text::{distinct, or_dash},
    explain::{Finding, Fix, Proposal, Recipe, Severity, Standing},
    output::{Block, Table, Text, Tone, cells, or_never},
};

pub(crate) fn findings(findings: &[Finding]) -> Block {
    let remark = |finding: &Finding| {
        let tone = match finding.severity {
            Severity::Error => Tone::Bad,
            Severity::Warning => Tone::Warning,
            Severity::Info => Tone::Faint,
        };
        (tone.on(finding.severity), format!("{}: {}", finding.code, finding.message).into())
    };
    Block::Remarks(findings.iter().map(remark).collect())
}

/// The gravest in full. Those past `most` are only named.
pub(crate) fn gravest(mut all: Vec<Finding>, most: usize) -> [Block; 2] {
    all.sort_by_key(|it| Reverse(it.severity));
    let (shown, rest) = all.split_at(most.min(all.len()));
    let rest = distinct(rest.iter().map(|it| format!("{} ({})", it.code, it.severity)));
    let also = if shown.is_empty() { "" } else { "Also: " };
    [findings(shown), Block::paragraphs((!rest.is_empty()).then(|| format!("{also}{}", rest.join(", "))))]
}

/// What stands under a fix's row, such as [`how`] or [`caveats`].
pub(crate) type Details = fn(&Proposal) -> Vec<Block>;

/// A row for each fix.
pub(crate) fn table(title: &str, fixes: &[Fix], details: Details) -> Table {
    let mut table = Table::titled(title).figures(["packets", "trips", "time"]).words(["who acts", "effect"]);
    for fix in fixes {
        let proposal = &fix.proposal;
        let warning = proposal.lowers_security.then(|| Tone::Warning.on("; lowers security"));
        let effect = Text::from(&fix.effect).then(warning.unwrap_or_default());
        let standing = (proposal.standing != Standing::Shipping).then(|| format!(" ({})", proposal.standing));
        let row = cells![
            proposal.title.clone() + &standing.unwrap_or_default(),
            fix.server_segments,
            or_dash(fix.all_round_trips()),
            or_never(fix.handshake_ms),
            who(proposal),
            effect
        ];
        table.row_with(row, details(proposal));
    }
    table
}

pub(crate) fn who(proposal: &Proposal) -> String {
    proposal.who.iter().map(|actor| actor.name()).collect::<Vec<_>>().join(", ")
}

pub(crate) fn caveats(proposal: &Proposal) -> Vec<Block> {
    vec![Block::paragraphs(&proposal.caveats)]
}

/// With the program that takes it.
pub(crate) fn setting(recipe: &Recipe) -> (String, String) {
    (format!("{}{}", recipe.software, if recipe.verified { "" } else { " (not run)" }), recipe.setting.clone())
}

/// The caveats, the real settings and the flags that try it.
pub(crate) fn how(proposal: &Proposal) -> Vec<Block> {
    let recipes = proposal.settings.iter().map(setting);
    let flags = (!proposal.flags.is_empty()).then(|| ("try it".into(), proposal.flags.join(" ")));
    [caveats(proposal), vec![Block::Settings(recipes.chain(flags).collect())]].concat()
}
