//! A key of any algorithm in the catalogue: real where there is a signer, and otherwise of the right size.

use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use chacha20::ChaCha20Rng;
use der::asn1::ObjectIdentifier;
use rustc_hash::FxHashMap;

use super::{
    filler::{self, seeded},
    signers::{self, Secret},
};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    pki::{
        algorithm::{Family, Signature},
        chain::{EC_PUBLIC_KEY, ber},
    },
};

const NULL: [u8; 2] = [5, 0];
const SHA256_WITH_RSA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.11");
const ECDSA_WITH_SHA256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.2");
const ECDSA_WITH_SHA384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.3");
const ECDSA_WITH_SHA512: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.4");

/// Whether keys and signatures of `algorithm` can be real.
pub(crate) fn has_signer(algorithm: Signature) -> bool {
    signers::key_maker(algorithm).is_some()
}

pub(crate) struct IssuingKey {
    pub(crate) algorithm: Signature,
    /// The content of `subjectPublicKey`.
    pub(crate) public: Vec<u8>,
    secret: Option<Secret>,
}

impl IssuingKey {
    /// A real key if `algorithm` has a signer.
    pub(crate) fn generate(algorithm: Signature, random: &mut ChaCha20Rng) -> Result<Self> {
        let Some(maker) = signers::key_maker(algorithm) else { return Ok(Self::size_only(algorithm, random)) };
        let key = (maker.generate)(random).and_then(|pkcs8| Self::load(algorithm, &pkcs8));
        key.ok_or_else(|| Error::environment(format!("a key of {algorithm} could not be made")))
    }

    /// From PKCS#8 DER.
    pub(super) fn load(algorithm: Signature, pkcs8: &[u8]) -> Option<Self> {
        let (public, sign) = (signers::key_maker(algorithm)?.load)(pkcs8)?;
        Some(Self { algorithm, public, secret: Some(Secret { pkcs8: pkcs8.into(), sign }) })
    }

    /// The key numbered `slot`, which is the same in every run and so no secret. A real one is made only once.
    pub(super) fn numbered(algorithm: Signature, slot: usize, is_real: bool) -> Result<Arc<Self>> {
        type Cell = Arc<OnceLock<Result<Arc<IssuingKey>>>>;
        static MADE: LazyLock<Mutex<FxHashMap<(&str, usize), Cell>>> = LazyLock::new(Mutex::default);

        let mut random = seeded(&[algorithm.name.as_bytes(), &(slot as u64).to_be_bytes()]);
        if !is_real || !has_signer(algorithm) {
            return Ok(Arc::new(Self::size_only(algorithm, &mut random)));
        }
        let cell =
            MADE.lock().unwrap_or_else(PoisonError::into_inner).entry((algorithm.name, slot)).or_default().clone();
        cell.get_or_init(|| Self::generate(algorithm, &mut random).map(Arc::new)).clone()
    }

    fn size_only(algorithm: Signature, random: &mut ChaCha20Rng) -> Self {
        Self { algorithm, public: filler::public_key(algorithm, random), secret: None }
    }

    pub(super) fn is_real(&self) -> bool {
        self.secret.is_some()
    }

    /// PKCS#8 DER.
    pub(super) fn private(&self) -> Option<Vec<u8>> {
        self.secret.as_ref().map(|secret| secret.pkcs8.clone())
    }

    /// One signature, or filler of its length.
    pub(crate) fn sign(&self, message: &[u8], random: &mut ChaCha20Rng) -> Vec<u8> {
        match &self.secret {
            Some(secret) => (secret.sign)(message, random),
            None => filler::signature(self.algorithm, random),
        }
    }

    /// A signature that depends only on the key and the message. ECDSA's length varies with its nonce,
    /// so it is drawn again until it has `length`; a length that is too rare is given up on.
    pub(super) fn sign_to_length(&self, message: &[u8], length: Bytes) -> Vec<u8> {
        let redraws = if self.algorithm.family == Family::Ecdsa { 64 } else { 0 };
        let mut random = seeded(&[message]);
        let mut signature = self.sign(message, &mut random);
        for _ in 0..redraws {
            if Bytes::of(&signature) != length {
                signature = self.sign(message, &mut random);
            }
        }
        signature
    }

    /// The SubjectPublicKeyInfo.
    pub(super) fn info(&self) -> Vec<u8> {
        let oid = self.algorithm.oid;
        let identifier = match self.algorithm.family {
            Family::Rsa => identifier(oid, &NULL),
            Family::Ecdsa => identifier(EC_PUBLIC_KEY, &ber::encode(ber::OID, &[oid.as_bytes()])),
            _ => identifier(oid, &[]),
        };
        ber::encode(ber::SEQUENCE, &[&identifier, &ber::encode(ber::BIT_STRING, &[&[0], &self.public])])
    }

    /// The AlgorithmIdentifier of this key's signatures. ECDSA's hash goes with the curve (RFC 5480, 4).
    pub(super) fn signature_identifier(&self) -> Vec<u8> {
        match (self.algorithm.family, self.algorithm.public_key) {
            (Family::Rsa, _) => identifier(SHA256_WITH_RSA, &NULL),
            (Family::Ecdsa, size) if size <= Signature::P256.public_key => identifier(ECDSA_WITH_SHA256, &[]),
            (Family::Ecdsa, size) if size <= Signature::P384.public_key => identifier(ECDSA_WITH_SHA384, &[]),
            (Family::Ecdsa, _) => identifier(ECDSA_WITH_SHA512, &[]),
            _ => identifier(self.algorithm.oid, &[]),
        }
    }
}

pub(super) fn identifier(oid: ObjectIdentifier, parameters: &[u8]) -> Vec<u8> {
    ber::encode(ber::SEQUENCE, &[&ber::encode(ber::OID, &[oid.as_bytes()]), parameters])
}
