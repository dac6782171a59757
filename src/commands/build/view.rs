//! What `build` says of the chain.

use crate::{
    output::{Block, Document, Table, Tone, cells},
    tasks::build::report::BuildReport,
};

pub(crate) fn document(report: &BuildReport) -> Document {
    let mut table = Table::default().words(["level", "name", "key", "signed with"]).figures(["DER"]).words([""]);
    for row in &report.certificates {
        let warning = Tone::Warning.on(if row.size_only { "size-only" } else { "" });
        table.row(cells![row.level, &row.name, &row.key_algorithm, &row.signer_algorithm, row.der_bytes, warning]);
    }
    Document {
        command: "build",
        verdict: format!("Built a chain of {} with {}.", report.chain_bytes, report.algorithms).into(),
        body: vec![table.block(), Block::paragraphs([format!("Wrote {}", report.files.join(", "))])],
        ..Document::default()
    }
}
