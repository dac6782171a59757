//! `programs` as text and as a page.

use serde_json::Value;

use super::{
    abilities::{Ability, Since},
    report::{ProgramRow, Programs},
};
use crate::{
    base::text::or_dash,
    model::network::Side,
    output::{Block, Document, Table, Text, Tone, cells},
    tls::program::Facts,
};

pub(super) fn document(report: &Programs, in_full: bool) -> Document {
    if let ([only], []) = (&report.programs[..], &report.support[..]) {
        let body = [versions(report).block()].into_iter().chain(details(only)).collect();
        return Document { command: "programs", subject: only.name.clone(), body, ..Document::default() };
    }
    let mut body = vec![support(report).block()];
    if in_full {
        body.push(Block::section("Distributions", [platforms(report).block()]));
        body.push(Block::section("Ranges of versions", [versions(report).block()]));
    }
    let verdict = "The version from which each program has each ability, over TCP and with default settings.".into();
    Document { command: "programs", subject: "the catalogue".into(), verdict, body, ..Document::default() }
}

fn answer(has: Option<bool>) -> Text {
    has.map_or(Tone::Warning.on("unknown"), |has| if has { Tone::Good.on("yes") } else { Tone::Bad.on("no") })
}

fn roles(roles: &[Side]) -> &'static str {
    if let [only] = roles { only.name() } else { "both" }
}

fn support(report: &Programs) -> Table {
    let mut table = Table::default().words(["program", "role", "known versions"]).words(Ability::ALL);
    let cell = |since: &Since| {
        let least = Vec::from_iter(since.version.iter().chain(&since.library).map(String::as_str)).join(", ");
        if since.supported == Some(true) && !least.is_empty() { Tone::Good.on(least) } else { answer(since.supported) }
    };
    for row in &report.support {
        table.row(cells![&row.name, roles(&row.roles), &row.known].into_iter().chain(row.abilities.iter().map(cell)));
    }
    table.note("\"yes\" is every known version. Name one as nginx@1.24, nginx@debian12 or nginx@1.24+openssl@3.0.");
    table.note(
        "--verbose lists each range and distribution. `certflight programs NAME` gives each value with its source.",
    );
    table
}

fn platforms(report: &Programs) -> Table {
    let mut table = Table::default().words(["after the @", "with ML-DSA", "without", "unknown"]);
    for row in &report.platforms {
        let lists = [&row.with_ml_dsa, &row.without_ml_dsa, &row.unknown].map(|names| names.join(", "));
        table.row([row.name.clone()].into_iter().chain(lists));
    }
    table
}

fn versions(report: &Programs) -> Table {
    let mut table = Table::default()
        .words(["--client, --server", "role", "library"])
        .words(Ability::ALL)
        .words(["QUIC", "backed by"]);
    for row in &report.programs {
        let backing = if row.verified { "a run".into() } else { Tone::Faint.on("its source or manual") };
        let own = cells![&row.name, roles(&row.roles), or_dash(row.library.as_ref())].into_iter();
        table.row(own.chain(row.abilities.iter().copied().map(answer)).chain(cells![or_dash(row.quic), backing]));
    }
    table
}

fn details(row: &ProgramRow) -> Vec<Block> {
    let block = |facts: &Facts| {
        let backing =
            facts.capture.as_ref().map_or(if facts.is_learned { "learned" } else { "no capture" }.into(), |name| {
                format!("pcaps/programs/{name}.pcap")
            });
        let Ok(Value::Object(values)) = serde_json::to_value(facts) else {
            return Block::paragraphs([Text::default()]);
        };
        let values = values.iter().filter(|(key, _)| !["source", "capture", "is_learned"].contains(&key.as_str()));
        let values =
            values.map(|(key, value)| (key.clone(), shown(value, key.ends_with("schemes") || key == "cipher_suites")));
        Block::section(format!("{} ({backing})", facts.source), [Block::Terms(values.collect())])
    };
    [Block::paragraphs(&row.notes)].into_iter().chain(row.facts.iter().map(block)).collect()
}

fn shown(value: &Value, in_hex: bool) -> String {
    let joined = |parts: Vec<String>, by: &str| parts.join(by);
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if in_hex => format!("{:#06x}", number.as_u64().unwrap_or_default()),
        Value::Array(items) => {
            joined(items.iter().map(|item| shown(item, in_hex)).collect(), if in_hex { " " } else { "; " })
        }
        Value::Object(pairs) => {
            let given = pairs.iter().filter(|(_, value)| !matches!(value, Value::Null | Value::Bool(false)));
            joined(given.map(|(key, value)| format!("{key} = {}", shown(value, false))).collect(), ", ")
        }
        other => other.to_string(),
    }
}
