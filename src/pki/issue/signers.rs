//! The algorithms that really sign. They are RustCrypto's, which repeat from a seed, as aws-lc's do not.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use chacha20::{ChaCha20Rng, rand_core::Rng};
use der::AnyRef;
use ml_dsa::{Keypair, MlDsa44, MlDsa65, MlDsa87, MlDsaParams, SignatureEncoding, Signer, Verifier};
use p256::{
    ecdsa::signature::RandomizedSigner,
    elliptic_curve::Generate,
    pkcs8::{EncodePrivateKey, spki::AssociatedAlgorithmIdentifier},
};
use rsa::pkcs1::EncodeRsaPublicKey;
use slh_dsa::{
    Sha2_128f, Sha2_128s, Sha2_192f, Sha2_192s, Sha2_256f, Sha2_256s, Shake128f, Shake128s, Shake192f, Shake192s,
    Shake256f, Shake256s,
};

use super::key::identifier;
use crate::{
    base::error::{Error, Result},
    pki::{algorithm::Signature, chain::ber},
};

/// The private half of a key. It has no `Debug`, so that it cannot be printed.
pub(super) struct Secret {
    pub(super) pkcs8: Vec<u8>,
    pub(super) sign: Box<Sign>,
}

type Sign = dyn Fn(&[u8], &mut ChaCha20Rng) -> Vec<u8> + Send + Sync;
/// Makes a public key and its secret.
type Generator = fn(&mut ChaCha20Rng) -> Result<(Vec<u8>, Secret)>;
/// Takes a public key, a message and a signature.
type Check = fn(&[u8], &[u8], &[u8]) -> Option<()>;

const CLASSICAL: [(&str, Generator); 6] = [
    ("RSA-2048", rsa_key::<2048>),
    ("RSA-3072", rsa_key::<3072>),
    ("RSA-4096", rsa_key::<4096>),
    ("P-256", p256_key),
    ("P-384", p384_key),
    ("Ed25519", ed25519_key),
];

const POST_QUANTUM: [(&str, Generator, Check); 15] = [
    ("ML-DSA-44", ml_dsa_key::<MlDsa44>, ml_dsa_check::<MlDsa44>),
    ("ML-DSA-65", ml_dsa_key::<MlDsa65>, ml_dsa_check::<MlDsa65>),
    ("ML-DSA-87", ml_dsa_key::<MlDsa87>, ml_dsa_check::<MlDsa87>),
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

pub(super) fn generator(algorithm: Signature) -> Option<Generator> {
    let mut all = CLASSICAL.into_iter().chain(POST_QUANTUM.map(|(name, generate, _)| (name, generate)));
    all.find(|&(name, _)| name == algorithm.name).map(|(_, generate)| generate)
}

/// Whether an ML-DSA or SLH-DSA signature is good. It is false for any other algorithm.
pub(crate) fn verify(algorithm: Signature, public: &[u8], message: &[u8], signature: &[u8]) -> bool {
    POST_QUANTUM.iter().any(|&(name, _, check)| name == algorithm.name && check(public, message, signature).is_some())
}

fn rsa_key<const BITS: usize>(random: &mut ChaCha20Rng) -> Result<(Vec<u8>, Secret)> {
    let key = rsa::PrivateKey::new(random, BITS).map_err(failed)?;
    let public = key.to_public_key().to_pkcs1_der().map_err(failed)?.into_vec();
    let pkcs8 = pkcs8_of(&key)?;
    // PKCS#1 v1.5 draws nothing at random, so the faster aws-lc may sign.
    let key = RsaKeyPair::from_pkcs8(&pkcs8).map_err(failed)?;
    let sign = move |message: &[u8], _: &mut ChaCha20Rng| {
        let mut signature = vec![0; key.public_modulus_len()];
        let signed = key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature);
        signed.map(|()| signature).expect("the buffer has the modulus's length")
    };
    Ok((public, Secret { pkcs8, sign: Box::new(sign) }))
}

macro_rules! ecdsa_key {
    ($name:ident, $curve:ident) => {
        fn $name(random: &mut ChaCha20Rng) -> Result<(Vec<u8>, Secret)> {
            let key = $curve::ecdsa::SigningKey::generate_from_rng(random);
            let public = key.verifying_key().to_sec1_point(false).as_bytes().to_vec();
            let pkcs8 = pkcs8_of(&key)?;
            let sign = move |message: &[u8], random: &mut ChaCha20Rng| {
                let signature: $curve::ecdsa::DerSignature = key.sign_with_rng(random, message);
                signature.to_vec()
            };
            Ok((public, Secret { pkcs8, sign: Box::new(sign) }))
        }
    };
}
ecdsa_key!(p256_key, p256);
ecdsa_key!(p384_key, p384);

fn ed25519_key(random: &mut ChaCha20Rng) -> Result<(Vec<u8>, Secret)> {
    let seed = seed(random);
    let key = ed25519_dalek::SigningKey::from_bytes(&seed);
    // The crate writes PKCS#8 version 2, which not every stack reads (RFC 8410, 7).
    let private = ber::encode(ber::OCTET_STRING, &[&ber::encode(ber::OCTET_STRING, &[&seed])]);
    let version = ber::encode(ber::INTEGER, &[&[0]]);
    let pkcs8 = ber::encode(ber::SEQUENCE, &[&version, &identifier(Signature::ED25519.oid, &[]), &private]);
    let public = key.verifying_key().to_bytes().to_vec();
    Ok((public, Secret { pkcs8, sign: Box::new(move |message, _| key.sign(message).to_vec()) }))
}

fn ml_dsa_key<P>(random: &mut ChaCha20Rng) -> Result<(Vec<u8>, Secret)>
where
    P: MlDsaParams + AssociatedAlgorithmIdentifier<Params = AnyRef<'static>> + 'static,
    ml_dsa::SigningKey<P>: Send + Sync,
{
    let key = ml_dsa::SigningKey::<P>::from_seed(&seed(random).into());
    let (public, pkcs8) = (key.verifying_key().encode().to_vec(), pkcs8_of(&key)?);
    Ok((public, Secret { pkcs8, sign: Box::new(move |message, _| key.sign(message).encode().to_vec()) }))
}

fn ml_dsa_check<P: MlDsaParams>(public: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    let key = ml_dsa::VerifyingKey::<P>::decode(&public.try_into().ok()?);
    key.verify(message, &signature.try_into().ok()?).ok()
}

const fn slh_dsa_set<P: slh_dsa::ParameterSet + 'static>() -> (&'static str, Generator, Check)
where
    slh_dsa::SigningKey<P>: Send + Sync,
{
    let generate: Generator = |random| {
        let key = slh_dsa::SigningKey::<P>::new(random);
        let (public, pkcs8) = (key.verifying_key().to_vec(), pkcs8_of(&key)?);
        Ok((public, Secret { pkcs8, sign: Box::new(move |message, _| key.sign(message).to_vec()) }))
    };
    let check: Check = |public, message, signature| {
        slh_dsa::VerifyingKey::<P>::try_from(public).ok()?.verify(message, &signature.try_into().ok()?).ok()
    };
    (P::NAME, generate, check)
}

fn seed(random: &mut ChaCha20Rng) -> [u8; 32] {
    let mut seed = [0; 32];
    random.fill_bytes(&mut seed);
    seed
}

fn pkcs8_of(key: &impl EncodePrivateKey) -> Result<Vec<u8>> {
    Ok(key.to_pkcs8_der().map_err(failed)?.as_bytes().to_vec())
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::environment(format!("a key could not be made: {cause}"))
}
