//! `programs` as text.

use serde_json::Value;

use super::report::{ProgramRow, Programs};
use crate::{
    base::text::or_dash,
    output::{Block, Document, Table, Text, Tone, cells},
    tls::program::Facts,
};

pub(super) fn document(report: &Programs, in_full: bool) -> Document {
    let mut table =
        Table::default().words(["--client, --server", "role", "library", "ML-KEM", "ML-DSA", "QUIC", "backed by"]);
    let yes = |has: bool| if has { "yes" } else { "no" };
    for row in &report.programs {
        table.row(cells![
            &row.name,
            row.roles.iter().map(|role| role.name()).collect::<Vec<_>>().join(", "),
            or_dash(row.library.as_ref()),
            yes(row.post_quantum_key_exchange),
            yes(row.ml_dsa),
            or_dash(row.quic),
            if row.verified { "a capture".into() } else { Tone::Faint.on("its source or manual") },
        ]);
    }
    if !in_full {
        table.note("Link another library as in nginx@1.24+openssl@3.0. For each value and its source: certflight programs NAME");
    }
    let details = report.programs.iter().filter(|_| in_full).flat_map(details);
    Document { command: "programs", body: [table.block()].into_iter().chain(details).collect(), ..Document::default() }
}

fn details(row: &ProgramRow) -> Vec<Block> {
    let block = |facts: &Facts| {
        let backing = facts.capture.as_ref().map_or("no capture".into(), |name| format!("pcaps/programs/{name}.pcap"));
        let Ok(Value::Object(values)) = serde_json::to_value(facts) else {
            return Block::paragraphs([Text::default()]);
        };
        let values = values.iter().filter(|(key, _)| !["source", "capture"].contains(&key.as_str()));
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
