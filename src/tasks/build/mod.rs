//! The work of `build`.

pub(crate) mod report;
mod specification;

pub(crate) use specification::{DEFAULT_NAME, DEFAULT_ORGANIZATION, Specification, leaf_name, organization};

use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    pki::{
        chain::{Certificate, Chain, Level, pem},
        issue::{self, Authority, Issued},
    },
    tasks::{
        Versions,
        build::report::{BuildReport, BuiltCertificate},
    },
};

/// A new chain as PEM. It has no `Debug`, which would show the keys.
pub(crate) struct Built {
    /// With no files listed yet.
    pub(crate) report: BuildReport,
    pub(crate) chain: String,
    pub(crate) root: String,
    /// Each key is `None` for a size-only algorithm.
    pub(crate) leaf_key: Option<String>,
    /// Of the leaf's issuer.
    pub(crate) ca_key: Option<String>,
    pub(crate) root_key: Option<String>,
    /// This root signed by the other, and the other signed by this one.
    pub(crate) cross_certificates: Option<[String; 2]>,
}

/// What an earlier `build` left, with the key of one of its CAs.
pub(crate) struct Kept {
    pub(crate) chain: Chain,
    pub(crate) root: Certificate,
    pub(crate) authority: Authority,
}

/// How a new chain stands to an earlier one.
pub(crate) enum Relation {
    Unrelated,
    /// A further leaf, under the issuer of the kept one.
    Sibling(Kept),
    /// A root of its own, cross-signed with the kept root.
    Crossed(Kept),
}

pub(crate) fn build(specification: &Specification, relation: &Relation) -> Result<Built> {
    let order = specification.order()?;
    let issued = match relation {
        Relation::Unrelated | Relation::Crossed(_) => issue::build(&order)?,
        Relation::Sibling(kept) => {
            Issued { root: Some(kept.root.clone()), ..issue::build_under(&order, &kept.authority, &kept.chain)? }
        }
    };
    let sent = issued.chain.certificates();
    let levels = (0..sent.len()).map(|index| issued.chain.level(index)).chain([Level::Root]);
    let report = BuildReport {
        versions: Versions::CURRENT,
        algorithms: if issued.ca_keys.is_empty() { issue::Target::present(&issued.chain) } else { order.target }
            .to_string(),
        certificates: sent.iter().chain(&issued.root).zip(levels).map(row).collect(),
        chain_bytes: sent.iter().map(|certificate| Bytes::of(certificate.der())).sum(),
        files: Vec::new(),
    };
    let as_pem = |key: Option<&Option<Vec<u8>>>| key?.as_ref().map(|key| pem("PRIVATE KEY", key));
    Ok(Built {
        report,
        chain: issued.chain.to_pem(),
        root: issued.root.iter().map(Certificate::to_pem).collect(),
        leaf_key: as_pem(Some(&issued.leaf_key)),
        ca_key: as_pem(issued.ca_keys.first()),
        root_key: as_pem(issued.ca_keys.last()),
        cross_certificates: if let Relation::Crossed(other) = relation {
            Some(cross_sign(&issued, other)?)
        } else {
            None
        },
    })
}

fn cross_sign(issued: &Issued, other: &Kept) -> Result<[String; 2]> {
    let (Some(root), Some(Some(key))) = (&issued.root, issued.ca_keys.last()) else {
        return Err(Error::usage("--cross-sign: a size-only root cannot sign"));
    };
    Ok([other.authority.certify(root)?.to_pem(), Authority::new(root, key)?.certify(&other.root)?.to_pem()])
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
