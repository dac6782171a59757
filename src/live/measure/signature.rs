//! Signatures, verified from the key's bytes as a handshake does it.

use aws_lc_rs::{rand::SystemRandom, rsa::KeySize, signature as lc};
use chacha20::{ChaCha20Rng, rand_core::SeedableRng};

use super::{Benchmark, PORTABLE, Stopwatch, TUNED, Timings, random_seed, stopwatch::summary};
use crate::{
    base::error::Result,
    pki::{
        algorithm::{Family, Signature},
        issue,
    },
    scenario::device::Operation,
};

/// What a CertificateVerify signs: 64 spaces, a context string and a SHA-384 hash (RFC 8446, 4.4.3).
const MESSAGE_BYTES: usize = 64 + 34 + 48;

/// `None` is a failure.
pub(super) trait Scheme {
    fn generate(&self) -> Option<KeyPair>;
    fn verify(&self, public: &[u8], message: &[u8], signature: &[u8]) -> bool;

    /// Whether an operation can take a good part of a second.
    fn is_slow(&self) -> bool;

    /// About the most key generations that one signature can cost, where that is worth knowing beforehand.
    fn keygens_per_signature(&self) -> u64 {
        0
    }
}

type Signer = Box<dyn FnMut(&[u8]) -> Option<Vec<u8>>>;

pub(super) struct KeyPair {
    public: Vec<u8>,
    sign: Signer,
}

struct TunedSigner {
    key: TunedKey,
    verifier: &'static dyn lc::VerificationAlgorithm,
}

/// The signer that issues this program's chains.
struct PortableSigner(Signature);

#[derive(Clone, Copy)]
enum TunedKey {
    Ecdsa(&'static lc::EcdsaSigningAlgorithm),
    Ed25519,
    Rsa(KeySize),
    MlDsa(&'static lc::PqdsaSigningAlgorithm),
}

/// The most used come first and the slowest last, where the time limit may cut them off.
pub(super) fn subjects() -> Vec<Benchmark<Box<dyn Scheme>>> {
    use TunedKey::{Ecdsa, Ed25519, MlDsa, Rsa};
    let mut subjects = vec![
        tuned(Signature::P256, Ecdsa(&lc::ECDSA_P256_SHA256_ASN1_SIGNING), &lc::ECDSA_P256_SHA256_ASN1),
        tuned(Signature::P384, Ecdsa(&lc::ECDSA_P384_SHA384_ASN1_SIGNING), &lc::ECDSA_P384_SHA384_ASN1),
        tuned(Signature::P521, Ecdsa(&lc::ECDSA_P521_SHA512_ASN1_SIGNING), &lc::ECDSA_P521_SHA512_ASN1),
        tuned(Signature::ED25519, Ed25519, &lc::ED25519),
        tuned(Signature::ML_DSA_44, MlDsa(&lc::ML_DSA_44_SIGNING), &lc::ML_DSA_44),
        portable(Signature::ML_DSA_44),
        tuned(Signature::ML_DSA_65, MlDsa(&lc::ML_DSA_65_SIGNING), &lc::ML_DSA_65),
        portable(Signature::ML_DSA_65),
        tuned(Signature::ML_DSA_87, MlDsa(&lc::ML_DSA_87_SIGNING), &lc::ML_DSA_87),
        portable(Signature::ML_DSA_87),
        tuned(Signature::RSA_2048, Rsa(KeySize::Rsa2048), &lc::RSA_PSS_2048_8192_SHA256),
        tuned(Signature::RSA_3072, Rsa(KeySize::Rsa3072), &lc::RSA_PSS_2048_8192_SHA256),
        tuned(Signature::RSA_4096, Rsa(KeySize::Rsa4096), &lc::RSA_PSS_2048_8192_SHA256),
    ];
    let mut hash_based: Vec<Signature> =
        Signature::all().filter(|row| row.family == Family::SlhDsa && issue::has_signer(*row)).collect();
    hash_based.sort_by_key(|row| (is_small_and_slow(*row), row.level));
    subjects.extend(hash_based.into_iter().map(portable));
    subjects
}

fn is_small_and_slow(slh_dsa: Signature) -> bool {
    slh_dsa.name.ends_with('s')
}

fn portable(algorithm: Signature) -> Benchmark<Box<dyn Scheme>> {
    Benchmark { algorithm: algorithm.name, implementation: PORTABLE, code: Box::new(PortableSigner(algorithm)) }
}

fn tuned(
    algorithm: Signature,
    key: TunedKey,
    verifier: &'static dyn lc::VerificationAlgorithm,
) -> Benchmark<Box<dyn Scheme>> {
    Benchmark { algorithm: algorithm.name, implementation: TUNED, code: Box::new(TunedSigner { key, verifier }) }
}

/// Nothing if a signature would not be done in time.
pub(super) fn time(scheme: &dyn Scheme, stopwatch: &Stopwatch) -> Result<Timings> {
    let (keygen, mut key) = stopwatch.time(|| scheme.generate())?;
    if !stopwatch.has_time_for(summary(&keygen).median * scheme.keygens_per_signature()) {
        return Ok(Timings::new());
    }
    // ML-DSA's number of attempts depends on the message, so each sample signs another.
    let (mut message, mut serial) = ([b' '; MESSAGE_BYTES], 0_u64);
    let (sign, signature) = stopwatch.time(|| {
        serial += 1;
        message[MESSAGE_BYTES - 8..].copy_from_slice(&serial.to_be_bytes());
        (key.sign)(&message)
    })?;
    let (verify, ()) = stopwatch.time(|| scheme.verify(&key.public, &message, &signature).then_some(()))?;
    Ok([(Operation::KeyGen, keygen), (Operation::Sign, sign), (Operation::Verify, verify)].into())
}

impl Scheme for TunedSigner {
    fn is_slow(&self) -> bool {
        matches!(self.key, TunedKey::Rsa(_))
    }

    fn generate(&self) -> Option<KeyPair> {
        Some(match self.key {
            TunedKey::Ecdsa(curve) => key_pair(lc::EcdsaKeyPair::generate(curve).ok()?, |key, message| {
                Some(key.sign(&SystemRandom::new(), message).ok()?.as_ref().to_vec())
            }),
            TunedKey::Ed25519 => key_pair(lc::Ed25519KeyPair::generate().ok()?, |key, message| {
                Some(key.try_sign(message).ok()?.as_ref().to_vec())
            }),
            TunedKey::Rsa(size) => key_pair(lc::RsaKeyPair::generate(size).ok()?, |key, message| {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&lc::RSA_PSS_SHA256, &SystemRandom::new(), message, &mut signature).ok().map(|()| signature)
            }),
            TunedKey::MlDsa(set) => key_pair(lc::PqdsaKeyPair::generate(set).ok()?, |key, message| {
                let mut signature = vec![0; key.algorithm().signature_len()];
                key.sign(message, &mut signature).ok().map(|_| signature)
            }),
        })
    }

    fn verify(&self, public: &[u8], message: &[u8], signature: &[u8]) -> bool {
        lc::UnparsedPublicKey::new(self.verifier, public).verify(message, signature).is_ok()
    }
}

fn key_pair<K: lc::KeyPair + 'static>(key: K, sign: fn(&K, &[u8]) -> Option<Vec<u8>>) -> KeyPair {
    KeyPair { public: key.public_key().as_ref().to_vec(), sign: Box::new(move |message| sign(&key, message)) }
}

impl Scheme for PortableSigner {
    fn is_slow(&self) -> bool {
        self.0.family == Family::SlhDsa
    }

    fn generate(&self) -> Option<KeyPair> {
        let mut random = ChaCha20Rng::from_seed(random_seed()?);
        let key = issue::IssuingKey::generate(self.0, &mut random).ok()?;
        Some(KeyPair {
            public: key.public.clone(),
            sign: Box::new(move |message| Some(key.sign(message, &mut random))),
        })
    }

    fn verify(&self, public: &[u8], message: &[u8], signature: &[u8]) -> bool {
        issue::verify(self.0, public, message, signature)
    }

    /// An SLH-DSA key is one tree. A signature builds one for each layer, at most 8 or 22 (FIPS 205, table 2),
    /// and a FORS forest, for which half as much again is allowed.
    fn keygens_per_signature(&self) -> u64 {
        match self.0.family {
            Family::SlhDsa if is_small_and_slow(self.0) => 12,
            Family::SlhDsa => 33,
            _ => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Bytes;

    #[test]
    fn every_algorithm_that_can_sign_here_is_timed() {
        let subjects = subjects();
        for algorithm in Signature::all().filter(|&algorithm| issue::has_signer(algorithm)) {
            assert!(subjects.iter().any(|subject| subject.algorithm == algorithm.name), "{algorithm}");
        }
    }

    #[test]
    fn each_ml_dsa_implementation_checks_the_signatures_of_the_other() {
        let subjects = subjects();
        let pair: Vec<_> = subjects.iter().filter(|subject| subject.algorithm == "ML-DSA-44").collect();
        for (signer, verifier) in [(pair[0], pair[1]), (pair[1], pair[0])] {
            let mut key = signer.code.generate().unwrap();
            let signature = (key.sign)(b"this").unwrap();
            assert_eq!(Bytes::of(&signature), Signature::ML_DSA_44.signature);
            assert!(verifier.code.verify(&key.public, b"this", &signature));
            assert!(!verifier.code.verify(&key.public, b"that", &signature));
        }
    }
}
