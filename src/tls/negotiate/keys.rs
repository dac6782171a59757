//! Which keys an end can sign with, verify, and name a scheme for.

use crate::{
    pki::{
        algorithm::Family,
        chain::{Chain, KeyType},
    },
    tls::{dissect::Version, program::Behaviour},
};

/// rsa_pss_rsae with each hash, and what TLS 1.2 adds: rsa_pkcs1 (RFC 8446, 4.2.3).
pub(super) const RSA_SCHEMES: [u16; 6] = [0x0804, 0x0805, 0x0806, 0x0401, 0x0501, 0x0601];
/// rsa_pss_pss.
const PSS_SCHEMES: [u16; 3] = [0x0809, 0x080a, 0x080b];
/// Under TLS 1.2 these name only the hash.
pub(super) const ECDSA_SCHEMES: [u16; 3] = [0x0403, 0x0503, 0x0603];

/// The name of a leaf's key that can only agree on secrets, whoever holds it.
pub(crate) fn unusable_key(chain: &Chain) -> Option<String> {
    Some(chain.leaf().key_algorithm_name())
        .filter(|name| name.starts_with("ML-KEM") || ["X25519", "X448"].contains(&&**name))
}

/// The schemes under which the key can sign a handshake.
pub(crate) fn schemes(key: &KeyType, version: Version) -> Vec<u16> {
    match (key.family, version == Version::Tls13) {
        _ if key.is_pss => PSS_SCHEMES.to_vec(),
        (Some(Family::Rsa), true) => RSA_SCHEMES[..3].to_vec(),
        (Some(Family::Rsa), false) => RSA_SCHEMES.to_vec(),
        (Some(Family::Ecdsa), false) => ECDSA_SCHEMES.to_vec(),
        (Some(Family::EdDsa), _) | (_, true) => Vec::from_iter(key.row.and_then(|row| row.code_point)),
        (_, false) => Vec::new(),
    }
}

/// The place in `order` of the best scheme for the key that `verifier` offers.
pub(super) fn scheme_rank(verifier: &Behaviour, order: &[u16], key: &KeyType, version: Version) -> Option<usize> {
    let own = schemes(key, version);
    if verifier.is_generic {
        // Under TLS 1.3 that includes algorithms without a code point.
        return (version == Version::Tls13 || !own.is_empty()).then_some(0);
    }
    let offered = own.into_iter().filter(|scheme| verifier.signature_schemes.contains(scheme));
    offered.map(|scheme| order.iter().position(|&it| it == scheme).unwrap_or(usize::MAX)).min()
}

fn has_scheme(end: &Behaviour, key: &KeyType) -> bool {
    schemes(key, Version::Tls13).iter().any(|scheme| end.signature_schemes.contains(scheme))
}

/// `None` where that is not known. Not even a generic end is assumed to have an algorithm that the catalogue lacks.
pub(crate) fn can_sign(end: &Behaviour, key: &KeyType) -> Option<bool> {
    match &end.signs {
        _ if end.is_generic => key.family.map(|_| true),
        _ if end.cannot_sign.holds(key) => Some(false),
        _ if end.may_sign.holds(key) => None,
        Some(algorithms) => Some(algorithms.holds(key) && (!key.is_pss || has_scheme(end, key))),
        None => Some(has_scheme(end, key)),
    }
}

/// Whether it offers a scheme for the peer's leaf, and then verifies that. `None` where that is not known.
pub(crate) fn accepts_leaf(end: &Behaviour, key: &KeyType) -> Option<bool> {
    (!end.may_verify.holds(key)).then(|| has_scheme(end, key) && !end.fails_to_verify.holds(key))
}

/// The same of a CA's key.
pub(crate) fn can_verify(end: &Behaviour, key: &KeyType) -> Option<bool> {
    match end.is_generic {
        true => key.family.map(|_| true),
        false if end.cannot_verify.holds(key) => Some(false),
        false if end.may_verify.holds(key) => None,
        false => Some(end.verifies.holds(key) && (!key.is_pss || has_scheme(end, key))),
    }
}
