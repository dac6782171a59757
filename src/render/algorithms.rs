//! `algorithms` as text.

use super::{
    style::{FAINT, paint},
    table::Table,
};
use crate::report::algorithms::{AlgorithmsReport, GroupRow, Security, SignatureRow};

const ATTACKED: &str = "* The source notes an attack that lowers the claimed security.\n";
const SIZE_ONLY: &str = "size-only: there is no signer here, so keys and signatures are seeded random filler.\n";

pub(crate) fn text(report: &AlgorithmsReport) -> String {
    let mut parts = Vec::new();
    if !report.signatures.is_empty() {
        parts.push(signatures(&report.signatures));
    }
    if !report.groups.is_empty() {
        parts.push(groups(&report.groups));
    }
    parts.join("\n")
}

fn signatures(rows: &[SignatureRow]) -> String {
    let mut table = Table::new("lrrl");
    table.header(["signature (--to, --alg)", "key", "signature", "security", "code", "signs", "source"]);
    for row in rows {
        table.row([
            row.name.into(),
            row.public_key_bytes.to_string(),
            row.signature_bytes.to_string(),
            security(row.security) + if row.attacked { "*" } else { "" },
            code_point(row.code_point),
            if row.size_only { "size-only" } else { "real" }.into(),
            paint(FAINT, row.source),
        ]);
    }
    let note = |applies: fn(&SignatureRow) -> bool, note| if rows.iter().any(applies) { note } else { "" };
    format!("{table}{}{}", note(|row| row.size_only, SIZE_ONLY), note(|row| row.attacked, ATTACKED))
}

fn groups(rows: &[GroupRow]) -> String {
    let mut table = Table::new("lrrl");
    table.header(["key exchange (--kex)", "client", "server", "security", "code", "source"]);
    for row in rows {
        table.row([
            row.name.into(),
            row.client_share_bytes.to_string(),
            row.server_share_bytes.to_string(),
            security(row.security),
            code_point(row.code_point),
            paint(FAINT, row.source),
        ]);
    }
    table.to_string()
}

fn security(security: Security) -> String {
    let classical = || security.classical_security_bits.map(|bits| format!("classical {bits}"));
    security.nist_level.map(|level| format!("NIST {level}")).or_else(classical).unwrap_or_default()
}

fn code_point(code_point: Option<u16>) -> String {
    code_point.map_or("-".into(), |code_point| format!("{code_point:#06x}"))
}
