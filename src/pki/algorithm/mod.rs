//! Tables of signature algorithms, key exchange groups and cipher suites.

mod candidates;
mod group;
pub(crate) mod merkle;
mod names;
mod policy;
mod signature;
mod standards;

use std::fmt;

pub(crate) use group::Group;
pub(crate) use names::{cipher_suite_name, group_name, signature_scheme_name};
pub(crate) use policy::Policy;
pub(crate) use signature::{Family, Signature};

use crate::base::units::Bytes;

/// How hard an algorithm is to break. Any post-quantum level ranks above any classical one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SecurityLevel {
    /// Bits of security, against classical computers only.
    Classical(u16),
    /// NIST's post-quantum category, 1 to 5.
    Nist(u8),
}

impl SecurityLevel {
    pub(crate) const fn is_post_quantum(self) -> bool {
        matches!(self, Self::Nist(_))
    }
}

impl fmt::Display for SecurityLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Classical(bits) => format!("classical {bits}-bit"),
            Self::Nist(category) => format!("NIST level {category}"),
        })
    }
}

/// Reads `custom:A=N,B=N`, in either order. `None` if `text` is not of that kind.
fn custom_sizes(text: &str, keys: [&str; 2], most: Bytes) -> Option<Result<[Bytes; 2], String>> {
    let (word, list) = text.split_once(':').unwrap_or((text, ""));
    let size = |key: &str| {
        let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
        let mut values = pairs.filter(|(name, _)| name.trim().eq_ignore_ascii_case(key));
        match values.next().filter(|_| list.split(',').count() == keys.len()) {
            None => Err(format!("expected custom:{}=N,{}=N", keys[0], keys[1])),
            Some((_, value)) => match value.parse::<Bytes>().map_err(|cause| format!("{key}: {cause}"))? {
                size if size == Bytes::ZERO || size > most => Err(format!("{key} must be from 1 B to {most}")),
                size => Ok(size),
            },
        }
    };
    word.trim().eq_ignore_ascii_case("custom").then(|| Ok([size(keys[0])?, size(keys[1])?]))
}

/// A name without its case and punctuation, for partial matches.
pub(crate) fn name_letters(name: &str) -> String {
    name.to_lowercase().replace(['-', '_', ' '], "")
}

/// The message for a name that no table has, with the names that begin most like it.
fn unknown_name<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    const SUGGESTIONS: usize = 4;
    const MIN_SHARED: usize = 3;
    let wanted = name_letters(name);
    let shared = |other: &str| name_letters(other).chars().zip(wanted.chars()).take_while(|(a, b)| a == b).count();
    let scored: Vec<(usize, &str)> = known.map(|other| (shared(other), other)).collect();
    let best = scored.iter().map(|&(score, _)| score).max().unwrap_or(0).max(MIN_SHARED);
    let close: Vec<&str> = scored.iter().filter(|row| row.0 == best).map(|row| row.1).take(SUGGESTIONS).collect();
    let hint = if close.is_empty() { String::new() } else { format!(" (close: {})", close.join(", ")) };
    format!("no {what} is named `{}`{hint}; `certflight algorithms` lists them", crate::base::text::printable(name))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_name_finds_its_own_row() {
        for signature in Signature::all() {
            assert_eq!(signature.name.to_lowercase().replace('-', "").parse(), Ok(signature));
        }
        for &group in Group::ALL {
            assert_eq!(group.name.parse(), Ok(group));
            assert_eq!(Group::from_code_point(group.code_point.unwrap()), Some(group));
        }
    }

    #[test]
    fn an_object_identifier_names_one_parameter_set() {
        let mut seen = HashSet::new();
        for signature in Signature::all().filter(|row| !matches!(row.family, Family::Rsa | Family::MerkleTree)) {
            assert!(seen.insert(signature.oid), "{signature}");
        }
        assert!(seen.len() >= 70);
    }

    #[test]
    fn a_hybrid_is_as_large_as_its_parts() {
        for signature in Signature::all() {
            let parts = signature.parts();
            assert_eq!(parts.iter().map(|part| part.public_key).sum::<Bytes>(), signature.public_key, "{signature}");
        }
        for group in Group::ALL {
            assert_eq!(group.parts().iter().map(|part| part.server_share).sum::<Bytes>(), group.server_share);
        }
    }

    #[test]
    fn other_tools_names_are_understood() {
        assert_eq!("prime256v1".parse(), Ok(Signature::P256));
        assert_eq!("ECDSA-P384".parse(), Ok(Signature::P384));
        assert_eq!("fn-dsa-512".parse(), Ok(Signature::FALCON_512));
        assert_eq!("mldsa65-ecdsa-p256".parse::<Signature>().unwrap().public_key, Bytes(2_017));
        assert_eq!("slh-dsa-128s".parse::<Signature>().unwrap().name, "SLH-DSA-SHA2-128s");
        assert_eq!("P-256".parse::<Group>().unwrap().name, "secp256r1");
        assert_eq!("ML-KEM-768".parse::<Group>().unwrap().server_share, Bytes(1_088));
    }

    #[test]
    fn custom_sizes_display_as_they_are_parsed() {
        assert_eq!("custom:sig=2,pk=1".parse::<Signature>().unwrap().to_string(), "custom:pk=1,sig=2");
        assert_eq!("custom:client=3,server=4".parse::<Group>().unwrap().to_string(), "custom:client=3,server=4");
        for bad in ["custom", "custom:pk=1", "custom:pk=0,sig=1", "custom:pk=1,sig=1,x=1", "custom:pk=1,sig=99999999"] {
            assert!(bad.parse::<Signature>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_wrong_name_draws_close_ones() {
        assert!("ml-dsa-66".parse::<Signature>().unwrap_err().contains("close: ML-DSA-65"));
        assert!("dilithium3".parse::<Signature>().unwrap_err().contains("ML-DSA"));
    }

    #[test]
    fn post_quantum_levels_rank_above_classical_ones() {
        assert!(Signature::P521.level < Signature::FALCON_512.level);
        assert!(Signature::ML_DSA_44.level < Signature::ML_DSA_65.level);
    }
}
