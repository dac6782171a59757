//! A signature algorithm with one parameter set.

use std::{fmt, str::FromStr};

use der::asn1::ObjectIdentifier;

use super::{SecurityLevel, candidates::CANDIDATES, custom_sizes, merkle::Proof, standards::STANDARDS, unknown_name};
use crate::base::{
    text::{named_enum, same_name},
    units::Bytes,
};

/// The enterprise number for documentation (RFC 5612). With one more arc it is as long as NIST's identifiers.
const PLACEHOLDER_ARC: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.32473");

/// Above the largest key of any candidate, and far below the 16 MiB that a Certificate message can hold.
const CUSTOM_LIMIT: Bytes = Bytes(4 << 20);

const ALIASES: [(&str, &str); 12] = [
    ("secp256r1", "P-256"),
    ("prime256v1", "P-256"),
    ("ECDSA-P256", "P-256"),
    ("secp384r1", "P-384"),
    ("ECDSA-P384", "P-384"),
    ("secp521r1", "P-521"),
    ("ECDSA-P521", "P-521"),
    ("FN-DSA-512", "Falcon-512"),
    ("FN-DSA-1024", "Falcon-1024"),
    ("MTC", "MTC-standalone"),
    ("ECDSA", "P-256"),
    ("RSA", "RSA-2048"),
];

named_enum! {
    /// Algorithms that are encoded and run alike.
    Family {
        Rsa = "RSA",
        Ecdsa = "ECDSA",
        EdDsa = "EdDSA",
        MlDsa = "ML-DSA",
        SlhDsa = "SLH-DSA",
        Composite = "composite",
        Falcon = "Falcon",
        MerkleTree = "Merkle tree",
        Candidate = "NIST candidate",
        Custom = "custom",
    }
}

/// A row of the catalogue, or custom sizes. It displays as it is parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    pub(crate) name: &'static str,
    pub(crate) family: Family,
    /// `None` for custom sizes.
    pub(crate) level: Option<SecurityLevel>,
    /// The content of the certificate's `subjectPublicKey`.
    pub(crate) public_key: Bytes,
    /// The usual length.
    pub(crate) signature: Bytes,
    /// The key's identifier; for ECDSA, the curve's.
    pub(crate) oid: ObjectIdentifier,
    /// The TLS SignatureScheme.
    pub(crate) code_point: Option<u16>,
    pub(crate) source: &'static str,
    /// The source notes an attack that puts the claimed level in doubt.
    pub(crate) is_attacked: bool,
}

impl Signature {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        STANDARDS.iter().chain(CANDIDATES).copied()
    }

    pub(crate) fn find(wanted: impl Fn(&Self) -> bool) -> Option<Self> {
        STANDARDS.iter().chain(CANDIDATES).find(|row| wanted(row)).copied()
    }

    /// The algorithm of a SignatureScheme. `None` for RSA, whose schemes do not tell the key's size.
    pub(crate) fn from_code_point(code_point: u16) -> Option<Self> {
        Self::find(|row| row.code_point == Some(code_point) && row.family != Family::Rsa)
    }

    pub(crate) fn is_post_quantum(self) -> bool {
        self.level.is_some_and(SecurityLevel::is_post_quantum)
    }

    /// The two algorithms of a composite, ML-DSA first; any other algorithm alone.
    pub(crate) fn parts(self) -> Vec<Self> {
        if self.family != Family::Composite {
            return vec![self];
        }
        let words = self.name.split('-');
        words.filter_map(|word| Self::find(|row| same_name(row.name, word))).collect()
    }

    /// Whether `oid` is the algorithm's own, and no stand-in of ours.
    pub(crate) fn has_oid(self) -> bool {
        !self.oid.starts_with(PLACEHOLDER_ARC)
    }

    /// What the rows of one specification share.
    pub(super) const fn series(family: Family, source: &'static str) -> Self {
        Self {
            name: family.name(),
            family,
            level: None,
            public_key: Bytes::ZERO,
            signature: Bytes::ZERO,
            oid: PLACEHOLDER_ARC,
            code_point: None,
            source,
            is_attacked: false,
        }
    }

    pub(super) const fn set(self, name: &'static str, level: SecurityLevel, public_key: u64, signature: u64) -> Self {
        Self { name, level: Some(level), public_key: Bytes(public_key), signature: Bytes(signature), ..self }
    }

    pub(super) const fn proof(self, name: &'static str, level: SecurityLevel, proof: Proof) -> Self {
        self.set(name, level, 0, proof.length().0)
    }

    pub(super) const fn oid(self, oid: &str) -> Self {
        Self { oid: ObjectIdentifier::new_unwrap(oid), ..self }
    }

    /// Files that `build` wrote hold `number`, so a row keeps its own for ever.
    pub(super) const fn placeholder(self, number: u32) -> Self {
        match PLACEHOLDER_ARC.push_arc(number) {
            Ok(oid) => Self { oid, ..self },
            Err(_) => panic!("one more arc fits"),
        }
    }

    pub(super) const fn scheme(self, code_point: u16) -> Self {
        Self { code_point: Some(code_point), ..self }
    }

    pub(super) const fn attacked(self) -> Self {
        Self { is_attacked: true, ..self }
    }

    /// Composites and SLH-DSA's SHA2 sets may be named without their hash.
    fn short_name(&self) -> Option<String> {
        match self.family {
            Family::Composite => self.name.rsplit_once('-').map(|(name, _)| name.into()),
            Family::SlhDsa => Some(self.name.replace("SHA2-", "")),
            _ => None,
        }
    }
}

impl FromStr for Signature {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const CUSTOM: Signature = Signature::series(Family::Custom, "given").placeholder(0);
        let text = text.trim();
        if let Some(sizes) = custom_sizes(text, ["pk", "sig"], CUSTOM_LIMIT) {
            return sizes.map(|[public_key, signature]| Self { public_key, signature, ..CUSTOM });
        }
        if text.to_lowercase().starts_with("dilithium") {
            return Err("Dilithium was standardized, with other sizes, as ML-DSA-44, ML-DSA-65 and ML-DSA-87".into());
        }
        let name = ALIASES.iter().find(|(alias, _)| same_name(alias, text)).map_or(text, |&(_, name)| name);
        Self::find(|row| same_name(row.name, name) || row.short_name().is_some_and(|short| same_name(&short, name)))
            .ok_or_else(|| unknown_name("signature algorithm", text, Self::all().map(|row| row.name)))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.family {
            Family::Custom => f.pad(&format!("custom:pk={},sig={}", self.public_key.0, self.signature.0)),
            _ => f.pad(self.name),
        }
    }
}
