//! From a certificate's identifiers, key and signature to rows of the catalogue.

use der::asn1::ObjectIdentifier;

use super::ber::Element;
use crate::{
    base::units::Bytes,
    pki::algorithm::{Family, Signature, merkle},
};

pub(crate) const EC_PUBLIC_KEY: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.2.1");
/// RSA keys and signatures, with any hash and padding (RFC 8017, appendix C).
const PKCS_1: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1");
/// ECDSA signatures with any hash (RFC 5480, appendix A).
const ECDSA_SIGNATURES: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4");

/// Of Merkle Tree Certificates before draft 07.
const EXPERIMENTAL_MTC_PROOF: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.44363.47.0");

/// oqs-provider's identifiers for Falcon without padding, whose keys are the same.
const UNPADDED_FALCON: [(ObjectIdentifier, &str); 2] = [
    (ObjectIdentifier::new_unwrap("1.3.9999.3.11"), "Falcon-512"),
    (ObjectIdentifier::new_unwrap("1.3.9999.3.14"), "Falcon-1024"),
];
/// Keys and signatures that certificates hold and the catalogue has no row for.
const OTHER_NAMES: [(&str, &str); 10] = [
    ("1.2.840.10040.4.1", "DSA"),
    ("1.2.840.10040.4.3", "DSA"),
    ("2.16.840.1.101.3.4.3.2", "DSA"),
    ("1.2.840.10045.2.1", "ECDSA"),
    ("1.3.132.0.10", "secp256k1"),
    ("1.3.101.110", "X25519"),
    ("1.3.101.111", "X448"),
    ("2.16.840.1.101.3.4.4.1", "ML-KEM-512"),
    ("2.16.840.1.101.3.4.4.2", "ML-KEM-768"),
    ("2.16.840.1.101.3.4.4.3", "ML-KEM-1024"),
];

/// What is known of a key's algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Algorithm {
    Listed(Signature),
    /// RSA with a modulus that has no row.
    Rsa {
        modulus: Bytes,
    },
    Other(Option<ObjectIdentifier>),
}

impl Algorithm {
    pub(super) fn of_key(identifier: &[u8], key: &[u8]) -> Self {
        match oid_in(identifier, 0) {
            Some(oid) if oid.starts_with(PKCS_1) => integer_length(key, 0).map_or(Self::Other(Some(oid)), Self::rsa),
            Some(EC_PUBLIC_KEY) => Self::named(oid_in(identifier, 1).or(Some(EC_PUBLIC_KEY))),
            oid => Self::named(oid),
        }
    }

    /// The issuer's key, as far as its signature shows it.
    pub(super) fn of_signer(identifier: &[u8], signature: &[u8]) -> Self {
        match oid_in(identifier, 0) {
            Some(oid) if oid.starts_with(PKCS_1) => Self::rsa(Bytes::of(signature)),
            Some(oid) if oid.starts_with(ECDSA_SIGNATURES) => {
                // The identifier names only the hash, but the two integers are as long as the curve's order.
                let longest = integer_length(signature, 0).max(integer_length(signature, 1));
                match longest.map_or(0, |length| length.0) {
                    30..=32 => Self::Listed(Signature::P256),
                    46..=48 => Self::Listed(Signature::P384),
                    65..=66 => Self::Listed(Signature::P521),
                    _ => Self::Other(Some(EC_PUBLIC_KEY)),
                }
            }
            Some(oid) if [Signature::MTC_LANDMARK.oid, EXPERIMENTAL_MTC_PROOF].contains(&oid) => {
                // A proof ends with its list of cosignatures, which only a landmark-relative one leaves empty.
                let is_landmark = signature.ends_with(&[0, 0]) && Bytes::of(signature) < merkle::COSIGNATURE;
                Self::Listed(if is_landmark { Signature::MTC_LANDMARK } else { Signature::MTC_STANDALONE })
            }
            oid => Self::named(oid),
        }
    }

    fn rsa(modulus: Bytes) -> Self {
        let row = Signature::find(|row| row.family == Family::Rsa && row.signature == modulus);
        row.map_or(Self::Rsa { modulus }, Self::Listed)
    }

    fn named(oid: Option<ObjectIdentifier>) -> Self {
        let unpadded = UNPADDED_FALCON.iter().find(|(listed, _)| Some(*listed) == oid).map(|&(_, name)| name);
        Signature::find(|row| Some(row.oid) == oid || Some(row.name) == unpadded).map_or(Self::Other(oid), Self::Listed)
    }

    pub(super) fn row(self) -> Option<Signature> {
        match self {
            Self::Listed(row) => Some(row),
            _ => None,
        }
    }

    pub(super) fn family(self) -> Option<Family> {
        match self {
            Self::Listed(row) => Some(row.family),
            Self::Rsa { .. } => Some(Family::Rsa),
            Self::Other(oid) => (oid == Some(EC_PUBLIC_KEY)).then_some(Family::Ecdsa),
        }
    }

    pub(super) fn signature_bytes(self) -> Option<Bytes> {
        match self {
            Self::Listed(row) => Some(row.signature),
            Self::Rsa { modulus } => Some(modulus),
            Self::Other(_) => None,
        }
    }

    pub(super) fn name(self) -> String {
        match self {
            Self::Listed(row) => row.to_string(),
            Self::Rsa { modulus } => format!("RSA-{}", modulus.0 * 8),
            Self::Other(None) => "unknown".into(),
            Self::Other(Some(oid)) => {
                let dotted = oid.to_string();
                OTHER_NAMES.iter().find(|(listed, _)| *listed == dotted).map_or(dotted, |&(_, name)| name.into())
            }
        }
    }
}

/// id-RSASSA-PSS (RFC 4055, 3.1).
pub(super) fn is_pss(identifier: &[u8]) -> bool {
    const RSASSA_PSS: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.10");
    oid_in(identifier, 0) == Some(RSASSA_PSS)
}

pub(super) fn oid_in(sequence: &[u8], index: usize) -> Option<ObjectIdentifier> {
    let element = Element::first(sequence).ok()?.child(index).filter(|element| element.tag == super::ber::OID)?;
    ObjectIdentifier::from_bytes(element.content()).ok()
}

/// The length of an INTEGER in a SEQUENCE, without its leading zeros.
fn integer_length(sequence: &[u8], index: usize) -> Option<Bytes> {
    let digits = Element::first(sequence).ok()?.child(index)?.content();
    Some(digits.iter().skip_while(|&&digit| digit == 0).count().into())
}
