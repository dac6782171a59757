//! Real keys and certificates: new chains, and a user's chain under other algorithms.

mod authority;
mod draft;
mod filler;
mod key;
mod merkle;
mod reissue;
mod signers;
mod stand_in;
mod target;
mod template;
#[cfg(test)]
mod tests;

pub(crate) use authority::Authority;
pub(crate) use filler::{filler, seeded};
pub(crate) use key::{IssuingKey, has_signer};
pub(crate) use reissue::{cross_signed, reissue, resize};
pub(crate) use signers::{expanded_ml_dsa_key, verify};
pub(crate) use stand_in::stand_in;
pub(crate) use target::Target;
pub(crate) use template::{Order, Validity, build, build_under, is_uri};

use crate::{
    base::text::named_enum,
    pki::chain::{Certificate, Chain},
};

named_enum! {
    /// What becomes of the leaf's embedded signed certificate timestamps.
    #[derive(Default)]
    Scts {
        /// The logs keep their present keys.
        #[default]
        Keep = "keep",
        /// The logs sign with the algorithm of the leaf's issuer.
        Resign = "resign",
        None = "none",
    }
}

/// A chain that was issued here.
pub(crate) struct Issued {
    pub(crate) chain: Chain,
    /// PKCS#8 DER; `None` for a size-only algorithm.
    pub(crate) leaf_key: Option<Vec<u8>>,
    /// The trust anchor, from `build` and `stand_in`.
    pub(crate) root: Option<Certificate>,
    /// From `build`: the keys of the CAs as PKCS#8 DER, from the leaf's issuer up. A size-only algorithm has none.
    pub(crate) ca_keys: Vec<Option<Vec<u8>>>,
}
