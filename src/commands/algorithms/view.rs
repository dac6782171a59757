//! `algorithms` as text.

use crate::{
    commands::algorithms::report::{AlgorithmsReport, GroupRow, Security, SignatureRow},
    output::{Block, Document, Table, Tone, cells},
};

const ATTACKED: &str = "* The source notes an attack that lowers the claimed security.";
const SIZE_ONLY: &str = "size-only: there is no signer here, so keys and signatures are seeded random filler.";

pub(crate) fn document(report: &AlgorithmsReport) -> Document {
    Document {
        command: "algorithms",
        body: vec![signatures(&report.signatures), groups(&report.groups)],
        ..Document::default()
    }
}

fn signatures(rows: &[SignatureRow]) -> Block {
    let mut table = Table::default()
        .words(["signature (--to, --alg)"])
        .figures(["key", "signature"])
        .words(["security", "code", "signs", "source"]);
    for row in rows {
        table.row(cells![
            row.name,
            row.public_key_bytes.to_string(),
            row.signature_bytes.to_string(),
            security(row.security) + if row.attacked { "*" } else { "" },
            code_point(row.code_point),
            if row.size_only { "size-only" } else { "real" },
            Tone::Faint.on(row.source),
        ]);
    }
    let notes = [(rows.iter().any(|row| row.size_only), SIZE_ONLY), (rows.iter().any(|row| row.attacked), ATTACKED)];
    notes.into_iter().filter(|&(applies, _)| applies).for_each(|(_, note)| table.note(note));
    table.block()
}

fn groups(rows: &[GroupRow]) -> Block {
    let mut table = Table::default()
        .words(["key exchange (--kex)"])
        .figures(["client", "server"])
        .words(["security", "code", "source"]);
    for row in rows {
        table.row(cells![
            row.name,
            row.client_share_bytes.to_string(),
            row.server_share_bytes.to_string(),
            security(row.security),
            code_point(row.code_point),
            Tone::Faint.on(row.source),
        ]);
    }
    table.block()
}

fn security(security: Security) -> String {
    let classical = || security.classical_security_bits.map(|bits| format!("classical {bits}"));
    security.nist_level.map(|level| format!("NIST {level}")).or_else(classical).unwrap_or_default()
}

fn code_point(code_point: Option<u16>) -> String {
    code_point.map_or("-".into(), |code_point| format!("{code_point:#06x}"))
}
