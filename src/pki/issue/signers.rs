//! The algorithms that really sign. They are RustCrypto's, which repeat from a seed, as aws-lc's do not.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{KeyPair as _, RSA_PKCS1_SHA256, RsaKeyPair},
};
use chacha20::{ChaCha20Rng, rand_core::Rng};
use der::AnyRef;
use ml_dsa::{Keypair, MlDsa44, MlDsa65, MlDsa87, MlDsaParams, SignatureEncoding, Signer, Verifier};
use p256::{
    ecdsa::signature::RandomizedSigner,
    elliptic_curve::Generate,
    pkcs8::{DecodePrivateKey, EncodePrivateKey, spki::AssociatedAlgorithmIdentifier},
};
use slh_dsa::{
    Sha2_128f, Sha2_128s, Sha2_192f, Sha2_192s, Sha2_256f, Sha2_256s, Shake128f, Shake128s, Shake192f, Shake192s,
    Shake256f, Shake256s,
};

use super::key::identifier;
use crate::pki::{algorithm::Signature, chain::ber};

/// The private half of a key. It has no `Debug`, so that it cannot be printed.
pub(super) struct Secret {
    pub(super) pkcs8: Vec<u8>,
    pub(super) sign: Box<Sign>,
}

type Sign = dyn Fn(&[u8], &mut ChaCha20Rng) -> Vec<u8> + Send + Sync;
/// A public key, and what signs for it.
type Loaded = (Vec<u8>, Box<Sign>);
/// Takes a public key, a message and a signature.
type Check = fn(&[u8], &[u8], &[u8]) -> Option<()>;

/// Makes and reads the PKCS#8 DER of one algorithm's keys.
#[derive(Clone, Copy)]
pub(super) struct KeyMaker {
    pub(super) generate: fn(&mut ChaCha20Rng) -> Option<Vec<u8>>,
    pub(super) load: fn(&[u8]) -> Option<Loaded>,
}

macro_rules! ecdsa {
    ($curve:ident) => {
        KeyMaker {
            generate: |random| pkcs8_of(&$curve::ecdsa::SigningKey::generate_from_rng(random)),
            load: |pkcs8| {
                let key = $curve::ecdsa::SigningKey::from_pkcs8_der(pkcs8).ok()?;
                let public = key.verifying_key().to_sec1_point(false).as_bytes().to_vec();
                let sign = move |message: &[u8], random: &mut ChaCha20Rng| {
                    let signature: $curve::ecdsa::DerSignature = key.sign_with_rng(random, message);
                    signature.to_vec()
                };
                Some((public, Box::new(sign)))
            },
        }
    };
}

const CLASSICAL: [(&str, KeyMaker); 6] = [
    ("RSA-2048", rsa_keys::<2048>()),
    ("RSA-3072", rsa_keys::<3072>()),
    ("RSA-4096", rsa_keys::<4096>()),
    ("P-256", ecdsa!(p256)),
    ("P-384", ecdsa!(p384)),
    ("Ed25519", KeyMaker { generate: new_ed25519_key, load: load_ed25519_key }),
];

const POST_QUANTUM: [(&str, KeyMaker, Check); 15] = [
    ml_dsa_set::<MlDsa44>("ML-DSA-44"),
    ml_dsa_set::<MlDsa65>("ML-DSA-65"),
    ml_dsa_set::<MlDsa87>("ML-DSA-87"),
    slh_dsa_set::<Sha2_128s>(),
    slh_dsa_set::<Sha2_128f>(),
    slh_dsa_set::<Sha2_192s>(),
    slh_dsa_set::<Sha2_192f>(),
    slh_dsa_set::<Sha2_256s>(),
    slh_dsa_set::<Sha2_256f>(),
    slh_dsa_set::<Shake128s>(),
    slh_dsa_set::<Shake128f>(),
    slh_dsa_set::<Shake192s>(),
    slh_dsa_set::<Shake192f>(),
    slh_dsa_set::<Shake256s>(),
    slh_dsa_set::<Shake256f>(),
];

pub(super) fn key_maker(algorithm: Signature) -> Option<KeyMaker> {
    let mut all = CLASSICAL.into_iter().chain(POST_QUANTUM.map(|(name, maker, _)| (name, maker)));
    all.find(|&(name, _)| name == algorithm.name).map(|(_, maker)| maker)
}

/// Whether an ML-DSA or SLH-DSA signature is good. It is false for any other algorithm.
pub(crate) fn verify(algorithm: Signature, public: &[u8], message: &[u8], signature: &[u8]) -> bool {
    POST_QUANTUM.iter().any(|&(name, _, check)| name == algorithm.name && check(public, message, signature).is_some())
}

const fn rsa_keys<const BITS: usize>() -> KeyMaker {
    KeyMaker { generate: |random| pkcs8_of(&rsa::PrivateKey::new(random, BITS).ok()?), load: load_rsa_key }
}

/// PKCS#1 v1.5 draws nothing at random, so the faster aws-lc may sign.
fn load_rsa_key(pkcs8: &[u8]) -> Option<Loaded> {
    let key = RsaKeyPair::from_pkcs8(pkcs8).ok()?;
    let public = key.public_key().as_ref().to_vec();
    let sign = move |message: &[u8], _: &mut ChaCha20Rng| {
        let mut signature = vec![0; key.public_modulus_len()];
        let signed = key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature);
        signed.map(|()| signature).expect("the buffer has the modulus's length")
    };
    Some((public, Box::new(sign)))
}

/// The crate writes PKCS#8 version 2, which not every stack reads (RFC 8410, 7).
fn new_ed25519_key(random: &mut ChaCha20Rng) -> Option<Vec<u8>> {
    Some(pkcs8(Signature::ED25519, &ber::encode(ber::OCTET_STRING, &[&seed(random)])))
}

fn load_ed25519_key(pkcs8: &[u8]) -> Option<Loaded> {
    let key = ed25519_dalek::SigningKey::from_pkcs8_der(pkcs8).ok()?;
    Some((key.verifying_key().to_bytes().to_vec(), Box::new(move |message, _| key.sign(message).to_vec())))
}

const fn ml_dsa_set<P>(name: &'static str) -> (&'static str, KeyMaker, Check)
where
    P: MlDsaParams + AssociatedAlgorithmIdentifier<Params = AnyRef<'static>> + 'static,
    ml_dsa::SigningKey<P>: Send + Sync,
{
    let maker = KeyMaker {
        generate: |random| pkcs8_of(&ml_dsa::SigningKey::<P>::from_seed(&seed(random).into())),
        load: |pkcs8| {
            let key = ml_dsa::SigningKey::<P>::from_pkcs8_der(pkcs8).ok()?;
            Some((
                key.verifying_key().encode().to_vec(),
                Box::new(move |message, _| key.sign(message).encode().to_vec()),
            ))
        },
    };
    let check: Check = |public, message, signature| {
        ml_dsa::VerifyingKey::<P>::decode(&public.try_into().ok()?).verify(message, &signature.try_into().ok()?).ok()
    };
    (name, maker, check)
}

/// An ML-DSA key that holds its seed, written with the expanded key in place of that or beside it (RFC 9881, 6).
pub(crate) fn expanded_ml_dsa_key(algorithm: Signature, seeded: &[u8], keeps_seed: bool) -> Option<Vec<u8>> {
    #[expect(deprecated, reason = "some programs read only this form")]
    fn parts<P>(pkcs8: &[u8]) -> Option<[Vec<u8>; 2]>
    where
        P: MlDsaParams + AssociatedAlgorithmIdentifier<Params = AnyRef<'static>>,
    {
        let key = ml_dsa::SigningKey::<P>::from_pkcs8_der(pkcs8).ok()?;
        Some([key.to_seed().to_vec(), key.expanded_key().to_expanded().to_vec()])
    }
    let parts = parts::<MlDsa44>(seeded).or_else(|| parts::<MlDsa65>(seeded)).or_else(|| parts::<MlDsa87>(seeded))?;
    let [seed, expanded] = parts.map(|part| ber::encode(ber::OCTET_STRING, &[&part]));
    Some(pkcs8(algorithm, &if keeps_seed { ber::encode(ber::SEQUENCE, &[&seed, &expanded]) } else { expanded }))
}

const fn slh_dsa_set<P: slh_dsa::ParameterSet + 'static>() -> (&'static str, KeyMaker, Check)
where
    slh_dsa::SigningKey<P>: Send + Sync,
{
    let maker = KeyMaker {
        generate: |random| pkcs8_of(&slh_dsa::SigningKey::<P>::new(random)),
        load: |pkcs8| {
            let key = slh_dsa::SigningKey::<P>::from_pkcs8_der(pkcs8).ok()?;
            Some((key.verifying_key().to_vec(), Box::new(move |message, _| key.sign(message).to_vec())))
        },
    };
    let check: Check = |public, message, signature| {
        slh_dsa::VerifyingKey::<P>::try_from(public).ok()?.verify(message, &signature.try_into().ok()?).ok()
    };
    (P::NAME, maker, check)
}

fn seed(random: &mut ChaCha20Rng) -> [u8; 32] {
    let mut seed = [0; 32];
    random.fill_bytes(&mut seed);
    seed
}

fn pkcs8_of(key: &impl EncodePrivateKey) -> Option<Vec<u8>> {
    Some(key.to_pkcs8_der().ok()?.as_bytes().to_vec())
}

/// A PrivateKeyInfo (RFC 5208, 5) for an algorithm without parameters.
pub(super) fn pkcs8(algorithm: Signature, private: &[u8]) -> Vec<u8> {
    let (version, private) = (ber::encode(ber::INTEGER, &[&[0]]), ber::encode(ber::OCTET_STRING, &[private]));
    ber::encode(ber::SEQUENCE, &[&version, &identifier(algorithm.oid, &[]), &private])
}
