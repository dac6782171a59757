//! `analyze` as a comment for a pull request.

use super::{
    advice, fleet, joined,
    sheet::{Sheet, markdown_text},
    sizes,
};
use crate::{
    report::analyze::{Analysis, Assumption, Finding, Fix, Fleet, Gate},
    text::printable,
};

pub(crate) fn markdown(analysis: &Analysis) -> String {
    let columns = sizes::columns(analysis);
    let evidence = [sizes::certificates(&columns).markdown(), sizes::compression(&analysis.figures).markdown()];
    joined([
        format!("### certflight: {}\n", markdown_text(&analysis.source)),
        opening(&analysis.verdict, analysis.asides()),
        gate(analysis.gate.as_ref()),
        sizes::comparison(&columns).markdown(),
        details(analysis),
        folded("Bytes by field, and compression", joined(evidence)),
        assumptions(&analysis.assumptions),
    ])
}

pub(crate) fn fleet_markdown(fleet: &Fleet) -> String {
    let mut sections = vec![
        "### certflight\n".into(),
        opening(&fleet.verdict, fleet.notes.iter().map(String::as_str)),
        gate(fleet.gate.as_ref()),
    ];
    if fleet.built_in {
        let columns = fleet::built_in_columns(fleet);
        sections.push(format!("{}\n", fleet::BUILT_IN));
        sections.extend([sizes::comparison(&columns).markdown(), fleet::savings(&columns).markdown()]);
        sections.extend(fleet.chains.iter().map(|analysis| folded(&analysis.source, details(analysis))));
    } else {
        let sheets = [fleet::rows(fleet), fleet::finding_counts(fleet), fleet::errors(fleet)];
        sections.extend(sheets.iter().flatten().map(Sheet::markdown));
    }
    sections.push(assumptions(&fleet.assumptions));
    joined(sections)
}

fn opening<'a>(verdict: &str, asides: impl Iterator<Item = &'a str>) -> String {
    let verdict = format!("**{}**\n", markdown_text(verdict));
    joined([verdict].into_iter().chain(asides.map(|aside| markdown_text(aside) + "\n")))
}

fn gate(gate: Option<&Gate>) -> String {
    match gate {
        None => String::new(),
        Some(gate) if gate.passed => "Gate passed.\n".into(),
        Some(gate) => {
            let failures = gate.failures.iter().map(|why| format!("- Failed: {}\n", markdown_text(why)));
            format!("**Gate failed**\n\n{}", failures.collect::<String>())
        }
    }
}

/// Findings and fixes, and the sections that only some flags bring.
fn details(analysis: &Analysis) -> String {
    let mut sections = vec![findings(&analysis.findings)];
    if let Some(remedies) = &analysis.remedies {
        let table = |heading, fixes: &[Fix]| match fixes {
            [] => String::new(),
            _ => advice::fix_sheet(heading, fixes).markdown(),
        };
        sections.push(table("Fixes, mildest first", &remedies.fixes));
        sections.push(folded("Settings", joined(remedies.fixes.iter().map(how))));
        sections.push(folded("Not enough", table("Change", &remedies.not_enough)));
    }
    sections.extend(super::extras(analysis).map(|text| code_block(&anstream::adapter::strip_str(&text).to_string())));
    joined(sections)
}

fn findings(findings: &[Finding]) -> String {
    let item = |it: &Finding| format!("- **{}** `{}`: {}\n", it.severity, it.code, markdown_text(&it.message));
    findings.iter().map(item).collect()
}

fn how(fix: &Fix) -> String {
    let mut lines = String::new();
    for recipe in &fix.settings {
        lines += &format!("# {}\n{}\n", recipe.software, printable(&recipe.setting));
    }
    lines += &format!("# try it\n{}\n", printable(&fix.flags.join(" ")));
    let caveats = markdown_text(&fix.caveats.join(" "));
    format!("{}\n\n{}", format!("**{}.** {caveats}", markdown_text(&fix.title)).trim_end(), code_block(&lines))
}

/// Indented, so that no text inside it can end the block.
fn code_block(text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("    {line}\n")).collect();
    // The comment ends any list above, which would otherwise take the block for one of its paragraphs.
    format!("<!-- -->\n\n{lines}")
}

/// A section that opens on a click. `summary` must not be foreign text.
fn folded(summary: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("<details><summary>{summary}</summary>\n\n{body}\n</details>\n") }
}

fn assumptions(assumptions: &[Assumption]) -> String {
    joined(advice::by_origin(assumptions).map(|(label, list)| format!("{label}: {}\n", markdown_text(&list))))
}
