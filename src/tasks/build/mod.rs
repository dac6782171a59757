//! The work of `build`.

pub(crate) mod report;
mod specification;

pub(crate) use specification::{DEFAULT_NAME, DEFAULT_ORGANIZATION, Specification, leaf_name, organization};

use crate::{
    base::{error::Result, units::Bytes},
    pki::{
        chain::{Certificate, Level, pem},
        issue::{self},
    },
    tasks::{
        Versions,
        build::report::{BuildReport, BuiltCertificate},
    },
};

/// A new chain as PEM. It has no `Debug`, which would show the key.
pub(crate) struct Built {
    /// With no files listed yet.
    pub(crate) report: BuildReport,
    pub(crate) chain: String,
    pub(crate) root: String,
    /// `None` for a size-only algorithm.
    pub(crate) leaf_key: Option<String>,
}

pub(crate) fn build(specification: &Specification) -> Result<Built> {
    let order = specification.order()?;
    let issued = issue::build(&order)?;
    let sent = issued.chain.certificates();
    let levels = (0..sent.len()).map(|index| issued.chain.level(index)).chain([Level::Root]);
    let report = BuildReport {
        versions: Versions::CURRENT,
        algorithms: order.target.to_string(),
        certificates: sent.iter().chain(&issued.root).zip(levels).map(row).collect(),
        chain_bytes: sent.iter().map(|certificate| Bytes::of(certificate.der())).sum(),
        files: Vec::new(),
    };
    Ok(Built {
        report,
        chain: issued.chain.to_pem(),
        root: issued.root.iter().map(Certificate::to_pem).collect(),
        leaf_key: issued.leaf_key.map(|key| pem("PRIVATE KEY", &key)),
    })
}

fn row((certificate, level): (&Certificate, Level)) -> BuiltCertificate {
    BuiltCertificate {
        level,
        name: certificate.label(),
        key_algorithm: certificate.key_algorithm_name(),
        signer_algorithm: certificate.signer_algorithm_name(),
        der_bytes: Bytes::of(certificate.der()),
        size_only: certificate.is_size_only(),
    }
}
