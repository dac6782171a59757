//! Seeded random bytes in the shape of keys and signatures. Zeros would compress, and real ones do not.

use chacha20::{
    ChaCha20Rng,
    rand_core::{Rng, SeedableRng},
};
use sha2::{Digest, Sha256};

use crate::{
    base::units::Bytes,
    pki::{
        algorithm::{Family, Signature},
        chain::ber,
    },
};

/// A generator that depends on `parts` alone.
pub(crate) fn seeded(parts: &[&[u8]]) -> ChaCha20Rng {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(Sha256::digest(part)));
    ChaCha20Rng::from_seed(hash.finalize().into())
}

pub(crate) fn filler(length: Bytes, random: &mut ChaCha20Rng) -> Vec<u8> {
    let mut bytes = vec![0; length.as_usize()];
    random.fill_bytes(&mut bytes);
    bytes
}

pub(super) fn public_key(algorithm: Signature, random: &mut ChaCha20Rng) -> Vec<u8> {
    const F4: [u8; 5] = [ber::INTEGER, 3, 1, 0, 1];
    const UNCOMPRESSED_POINT: u8 = 4;
    match algorithm.family {
        Family::Rsa => ber::encode(ber::SEQUENCE, &[&integer(algorithm.signature + Bytes(1), random), &F4]),
        Family::Ecdsa => [vec![UNCOMPRESSED_POINT], filler(algorithm.public_key - Bytes(1), random)].concat(),
        _ => filler(algorithm.public_key, random),
    }
}

pub(super) fn signature(algorithm: Signature, random: &mut ChaCha20Rng) -> Vec<u8> {
    if algorithm.family != Family::Ecdsa {
        return filler(algorithm.signature, random);
    }
    let framing = if algorithm.signature < Bytes(130) { Bytes(6) } else { Bytes(7) };
    let both = algorithm.signature - framing;
    ber::encode(ber::SEQUENCE, &[&integer(both / 2, random), &integer(both - both / 2, random)])
}

/// A positive INTEGER with `length` bytes of content, the first of them its sign.
fn integer(length: Bytes, random: &mut ChaCha20Rng) -> Vec<u8> {
    let mut digits = filler(length - Bytes(1), random);
    digits[0] |= 0x80;
    ber::encode(ber::INTEGER, &[&[0], &digits])
}
