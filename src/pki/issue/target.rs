//! Which algorithm each level of a chain is to have.

use std::{fmt, str::FromStr};

use crate::{
    base::text::{printable, same_name},
    pki::{
        algorithm::{Family, Signature},
        chain::{Chain, Level},
    },
};

/// The target that changes no level.
const CURRENT: &str = "current";

/// The algorithm of each level's key: `--to` and `--alg`. A level without one keeps its own.
/// It displays as it is parsed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Target([Option<Signature>; 3]);

impl Target {
    /// One algorithm at every level. A Merkle tree has no key for a leaf, which gets ML-DSA-44.
    pub(crate) fn throughout(algorithm: Signature) -> Self {
        match algorithm.family {
            Family::MerkleTree => Self([Some(Signature::ML_DSA_44), Some(algorithm), None]),
            _ => Self([Some(algorithm); 3]),
        }
    }

    /// The algorithms that `chain` has now, where they are known. Of several CAs, the leaf's issuer counts.
    pub(crate) fn present(chain: &Chain) -> Self {
        let mut present = Self::default();
        for index in chain.path().into_iter().rev() {
            let certificate = &chain.certificates()[index];
            present.0[chain.issuer_level(index) as usize] = certificate.signer_algorithm();
            present.0[chain.level(index) as usize] = certificate.key_algorithm();
        }
        present
    }

    /// `None` if it leaves the chain as it is.
    pub(crate) fn unless_current(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }

    pub(crate) fn with(mut self, level: Level, algorithm: Signature) -> Self {
        self.0[level as usize] = Some(algorithm);
        self
    }

    pub(crate) fn at(&self, level: Level) -> Option<Signature> {
        self.0[level as usize]
    }

    fn set(&mut self, part: &str) -> Result<(), String> {
        let (level, name) = part.split_once('=').ok_or("expected one algorithm, or leaf=A,ca=B,root=C")?;
        let level: Level = match level.trim() {
            word if word.eq_ignore_ascii_case("intermediate") => Level::Ca,
            word => word.parse().map_err(|expected| format!("`{}` is no level: {expected}", printable(word)))?,
        };
        let algorithm: Signature = name.parse()?;
        if algorithm.family == Family::MerkleTree && level != Level::Ca {
            return Err(format!("{algorithm} stands in for the CA's signature: write ca={algorithm}"));
        }
        match self.0[level as usize].replace(algorithm) {
            Some(_) => Err(format!("{level} is named twice")),
            None => Ok(()),
        }
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(spec: &str) -> Result<Self, String> {
        if same_name(spec, CURRENT) {
            return Ok(Self::default());
        }
        // Custom sizes hold a comma of their own.
        let mut parts: Vec<String> = Vec::new();
        for word in spec.split(',').map(str::trim) {
            match parts.last_mut() {
                Some(part) if ["pk=", "sig="].iter().any(|key| word.to_lowercase().starts_with(key)) => {
                    *part = format!("{part},{word}");
                }
                _ => parts.push(word.into()),
            }
        }
        if let [only] = &parts[..]
            && !only.split(':').next().is_some_and(|head| head.contains('='))
        {
            return only.parse().map(Self::throughout);
        }
        let mut target = Self::default();
        parts.iter().try_for_each(|part| target.set(part))?;
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(algorithm) = self.at(Level::Ca).filter(|&algorithm| *self == Self::throughout(algorithm)) {
            return algorithm.fmt(f);
        }
        if *self == Self::default() {
            return f.pad(CURRENT);
        }
        let named = Level::ALL.iter().filter_map(|&level| Some(format!("{level}={}", self.at(level)?)));
        f.pad(&named.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_displays_as_it_is_parsed() {
        let specs = [
            "current",
            "ML-DSA-65",
            "leaf=P-256",
            "custom:pk=1,sig=2",
            "ca=custom:pk=1,sig=2,root=Ed25519",
            "MTC-landmark",
        ];
        for spec in specs {
            assert_eq!(spec.parse::<Target>().unwrap().to_string(), spec);
        }
        assert_eq!("root=p256, LEAF=p256,intermediate=p256".parse::<Target>().unwrap().to_string(), "P-256");
    }

    #[test]
    fn a_muddled_target_is_refused() {
        for spec in ["", "p256,p384", "leaf=p256,leaf=p384", "top=p256", "leaf=", "leaf=mtc-landmark", "leaf=p256,"] {
            assert!(spec.parse::<Target>().is_err(), "{spec}");
        }
    }
}
