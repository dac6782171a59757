//! What `algorithms` reports.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::units::Bytes,
    pki::algorithm::{Family, SecurityLevel},
    tasks::Versions,
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct AlgorithmsReport {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    pub(crate) signatures: Vec<SignatureRow>,
    pub(crate) groups: Vec<GroupRow>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct SignatureRow {
    pub(crate) name: &'static str,
    pub(crate) family: Family,
    pub(crate) public_key_bytes: Bytes,
    pub(crate) signature_bytes: Bytes,
    pub(crate) code_point: Option<u16>,
    pub(crate) oid: Option<String>,
    #[serde(flatten)]
    pub(crate) security: Security,
    /// The source notes an attack that lowers the claimed security.
    pub(crate) attacked: bool,
    /// There is no signer for it here.
    pub(crate) size_only: bool,
    pub(crate) source: &'static str,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct GroupRow {
    pub(crate) name: &'static str,
    pub(crate) client_share_bytes: Bytes,
    pub(crate) server_share_bytes: Bytes,
    pub(crate) code_point: Option<u16>,
    #[serde(flatten)]
    pub(crate) security: Security,
    pub(crate) source: &'static str,
}

/// One of the two is set.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Security {
    pub(crate) nist_level: Option<u8>,
    pub(crate) classical_security_bits: Option<u16>,
}

impl From<Option<SecurityLevel>> for Security {
    fn from(level: Option<SecurityLevel>) -> Self {
        match level {
            Some(SecurityLevel::Nist(category)) => Self { nist_level: Some(category), ..Self::default() },
            Some(SecurityLevel::Classical(bits)) => Self { classical_security_bits: Some(bits), ..Self::default() },
            None => Self::default(),
        }
    }
}
