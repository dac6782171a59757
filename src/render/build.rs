//! `build` as text.

use super::{
    style::{STRONG, WARNING, paint},
    table::Table,
};
use crate::{report::build::BuildReport, text::printable};

pub(crate) fn text(report: &BuildReport) -> String {
    let verdict = format!("Built a chain of {} with {}.", report.chain_bytes, report.algorithms);
    let mut table = Table::new("llllrl");
    table.header(["level", "name", "key", "signed with", "DER"]);
    for row in &report.certificates {
        table.row([
            row.level.to_string(),
            printable(&row.name).into(),
            row.key_algorithm.clone(),
            row.signer_algorithm.clone(),
            row.der_bytes.to_string(),
            if row.size_only { paint(WARNING, "size-only") } else { String::new() },
        ]);
    }
    format!("{}\n\n{table}\nWrote {}\n", paint(STRONG, verdict), printable(&report.files.join(", ")))
}
