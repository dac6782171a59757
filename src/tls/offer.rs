//! What a client is willing to agree to. It comes from a program's description or from a captured ClientHello.

use schemars::JsonSchema;
use serde::Serialize;

use super::{compress::Compression, dissect::Version};

/// The lists of a ClientHello in the client's order, as code points and without GREASE.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub(crate) struct Offer {
    /// Without supported_versions, only the highest: the client does not say how low it would go.
    pub(crate) versions: Vec<Version>,
    pub(crate) cipher_suites: Vec<u16>,
    pub(crate) groups: Vec<u16>,
    /// The groups for which the hello holds a share.
    pub(crate) key_shares: Vec<u16>,
    pub(crate) signature_schemes: Vec<u16>,
    /// `None`: `signature_schemes` holds for certificates too (RFC 8446, 4.2.3).
    pub(crate) certificate_signature_schemes: Option<Vec<u16>>,
    pub(crate) compression: Vec<Compression>,
    /// Raw from the wire.
    pub(crate) alpn: Vec<String>,
    /// Whether it asks for a staple.
    pub(crate) status_request: bool,
}
