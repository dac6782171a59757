//! Issuing a chain.

use std::fmt;

use super::{Algorithm, Chain};
use crate::{
    Error,
    pki::{chain::Level, issue::Target},
    tasks::build::{self, Specification},
};

/// Issues a real chain with new keys, as `certflight build` does.
pub fn issue(template: &Template) -> Result<IssuedChain, Error> {
    let built = build::build(&template.0, &build::Relation::Unrelated)?;
    Ok(IssuedChain {
        chain: Chain::parse(built.chain.as_bytes())?,
        root: Chain::parse(built.root.as_bytes())?,
        leaf_key: built.leaf_key,
    })
}

/// What a new chain is to be like. An impossible value is reported by [`issue()`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Template(Specification);

/// The result of [`issue()`].
#[derive(Clone)]
#[non_exhaustive]
pub struct IssuedChain {
    /// The leaf first, without the root.
    pub chain: Chain,
    /// The one certificate that clients must trust.
    pub root: Chain,
    /// PKCS#8 in PEM. `None` for an algorithm of which only the sizes are known.
    pub leaf_key: Option<String>,
}

impl Template {
    /// A leaf for www.example.com, one intermediate and a root, all with keys of `algorithm` and valid for 90 days.
    pub fn new(algorithm: Algorithm) -> Self {
        Self(Specification {
            target: Target::throughout(algorithm.0),
            names: vec![build::DEFAULT_NAME.into()],
            organization: build::DEFAULT_ORGANIZATION.into(),
            intermediates: 1,
            is_web_like: true,
            days: None,
            seed: None,
        })
    }

    /// Gives the leaf a key of another algorithm.
    pub fn leaf_algorithm(self, algorithm: Algorithm) -> Self {
        Self(Specification { target: self.0.target.with(Level::Leaf, algorithm.0), ..self.0 })
    }

    /// Gives the root a key of another algorithm.
    pub fn root_algorithm(self, algorithm: Algorithm) -> Self {
        Self(Specification { target: self.0.target.with(Level::Root, algorithm.0), ..self.0 })
    }

    /// Sets the leaf's DNS names, IP addresses or URIs.
    pub fn names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Specification { names: names.into_iter().map(Into::into).collect(), ..self.0 })
    }

    /// Sets the organization in the CAs' names.
    pub fn organization(self, name: impl Into<String>) -> Self {
        Self(Specification { organization: name.into(), ..self.0 })
    }

    /// Sets the number of CAs between the leaf and the root.
    pub fn intermediates(self, count: u8) -> Self {
        Self(Specification { intermediates: count, ..self.0 })
    }

    /// Sets how long the chain is valid from now.
    pub fn days(self, days: u16) -> Self {
        Self(Specification { days: Some(days), ..self.0 })
    }

    /// Gives the same bytes each time, valid from 2025 to 2049. Whoever knows the seed has the keys.
    pub fn seed(self, seed: u64) -> Self {
        Self(Specification { seed: Some(seed), ..self.0 })
    }
}

/// Without the key.
impl fmt::Debug for IssuedChain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IssuedChain").field("chain", &self.chain).field("root", &self.root).finish_non_exhaustive()
    }
}
