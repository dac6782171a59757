//! What `build` reports.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{base::units::Bytes, pki::chain::Level, tasks::Versions};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct BuildReport {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    /// As `--alg` takes it.
    pub(crate) algorithms: String,
    /// From the leaf up, the root last.
    pub(crate) certificates: Vec<BuiltCertificate>,
    /// The DER that a server sends: all but the root.
    pub(crate) chain_bytes: Bytes,
    /// The paths that were written, the chain's first.
    pub(crate) files: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct BuiltCertificate {
    pub(crate) level: Level,
    pub(crate) name: String,
    pub(crate) key_algorithm: String,
    pub(crate) signer_algorithm: String,
    pub(crate) der_bytes: Bytes,
    /// Its key or its signature is filler.
    pub(crate) size_only: bool,
}
