//! The work of `algorithms`.

use crate::{
    commands::algorithms::report::{AlgorithmsReport, GroupRow, SignatureRow},
    pki::{
        algorithm::{Group, Signature, name_letters},
        issue::has_signer,
    },
    tasks::Versions,
};

/// The rows whose name or family holds `filter`, whatever its case and hyphens.
pub(crate) fn algorithms(filter: &str) -> AlgorithmsReport {
    let matches = |name: &str| name_letters(name).contains(&name_letters(filter));
    let signatures = Signature::all().filter(|row| matches(row.name) || matches(row.family.name()));
    AlgorithmsReport {
        versions: Versions::CURRENT,
        signatures: signatures.map(signature_row).collect(),
        groups: Group::ALL.iter().filter(|group| matches(group.name)).map(group_row).collect(),
    }
}

fn signature_row(algorithm: Signature) -> SignatureRow {
    SignatureRow {
        name: algorithm.name,
        family: algorithm.family,
        public_key_bytes: algorithm.public_key,
        signature_bytes: algorithm.signature,
        code_point: algorithm.code_point,
        oid: algorithm.has_oid().then(|| algorithm.oid.to_string()),
        security: algorithm.level.into(),
        attacked: algorithm.is_attacked,
        size_only: !has_signer(algorithm),
        source: algorithm.source,
    }
}

fn group_row(group: &Group) -> GroupRow {
    GroupRow {
        name: group.name,
        client_share_bytes: group.client_share,
        server_share_bytes: group.server_share,
        code_point: group.code_point,
        security: group.level.into(),
        source: group.source,
    }
}
