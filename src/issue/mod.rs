//! Real keys and certificates: new chains, and a user's chain under other algorithms.

use crate::{chain::Chain, error::Result, text::named_enum};

/// The algorithm of each level's key: `--to` and `--alg`. It displays as it is parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Target(String);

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
}

/// `chain` with the same names and extensions under other keys. `None` keeps each level's algorithm.
/// The same inputs give the same bytes.
pub(crate) fn reissue(_chain: &Chain, _target: Option<&Target>, _scts: Scts) -> Result<Issued> {
    todo!()
}

impl std::str::FromStr for Target {
    type Err = String;

    fn from_str(spec: &str) -> std::result::Result<Self, String> {
        Ok(Self(spec.into()))
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}
