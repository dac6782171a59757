//! Key exchange, from key bytes to secret bytes as a handshake does it.

use std::marker::PhantomData;

use aws_lc_rs::{agreement, kem};
use chacha20::{ChaCha20Rng, rand_core::SeedableRng};
use ml_kem::{Decapsulate, Encapsulate, KeyExport, MlKem512, MlKem768, MlKem1024, TryKeyInit};

use super::{Benchmark, PORTABLE, Stopwatch, TUNED, Timings, malfunction, random_seed};
use crate::{base::error::Result, scenario::device::Operation};

/// `None` is a failure.
pub(super) trait Kem {
    fn generate(&self) -> Option<KemKeys>;
    fn encapsulate(&self, public: &[u8]) -> Option<Encapsulated>;
}

pub(super) type Decapsulation = Box<dyn Fn(&[u8]) -> Option<Vec<u8>>>;

pub(super) struct KemKeys {
    pub(super) public: Vec<u8>,
    pub(super) decapsulate: Decapsulation,
}

pub(super) struct Encapsulated {
    pub(super) ciphertext: Vec<u8>,
    secret: Vec<u8>,
}

struct DiffieHellman(&'static agreement::Algorithm);
struct TunedKem(&'static kem::Algorithm);
struct PortableKem<P>(PhantomData<P>);

pub(super) fn subjects() -> Vec<Benchmark<Box<dyn Kem>>> {
    let mut subjects = vec![
        subject("X25519", TUNED, DiffieHellman(&agreement::X25519)),
        subject("secp256r1", TUNED, DiffieHellman(&agreement::ECDH_P256)),
        subject("secp384r1", TUNED, DiffieHellman(&agreement::ECDH_P384)),
        subject("secp521r1", TUNED, DiffieHellman(&agreement::ECDH_P521)),
    ];
    subjects.extend(ml_kem_subjects());
    subjects
}

pub(super) fn ml_kem_subjects() -> Vec<Benchmark<Box<dyn Kem>>> {
    vec![
        subject("ML-KEM-512", TUNED, TunedKem(&kem::ML_KEM_512)),
        subject("ML-KEM-512", PORTABLE, PortableKem::<MlKem512>(PhantomData)),
        subject("ML-KEM-768", TUNED, TunedKem(&kem::ML_KEM_768)),
        subject("ML-KEM-768", PORTABLE, PortableKem::<MlKem768>(PhantomData)),
        subject("ML-KEM-1024", TUNED, TunedKem(&kem::ML_KEM_1024)),
        subject("ML-KEM-1024", PORTABLE, PortableKem::<MlKem1024>(PhantomData)),
    ]
}

fn subject(algorithm: &'static str, implementation: &'static str, kem: impl Kem + 'static) -> Benchmark<Box<dyn Kem>> {
    Benchmark { algorithm, implementation, code: Box::new(kem) }
}

pub(super) fn time(kem: &dyn Kem, stopwatch: &Stopwatch) -> Result<Timings> {
    let (keygen, key) = stopwatch.time(|| kem.generate())?;
    let (encapsulate, sent) = stopwatch.time(|| kem.encapsulate(&key.public))?;
    let (decapsulate, secret) = stopwatch.time(|| (key.decapsulate)(&sent.ciphertext))?;
    if secret != sent.secret {
        return Err(malfunction());
    }
    Ok([(Operation::KeyGen, keygen), (Operation::Encapsulate, encapsulate), (Operation::Decapsulate, decapsulate)]
        .into())
}

impl Kem for DiffieHellman {
    fn generate(&self) -> Option<KemKeys> {
        let curve = self.0;
        let private = agreement::PrivateKey::generate(curve).ok()?;
        let public = private.compute_public_key().ok()?.as_ref().to_vec();
        let decapsulate = move |share: &[u8]| {
            let peer = agreement::UnparsedPublicKey::new(curve, share);
            agreement::agree(&private, peer, (), |secret| Ok(secret.to_vec())).ok()
        };
        Some(KemKeys { public, decapsulate: Box::new(decapsulate) })
    }

    fn encapsulate(&self, public: &[u8]) -> Option<Encapsulated> {
        let own = self.generate()?;
        Some(Encapsulated { secret: (own.decapsulate)(public)?, ciphertext: own.public })
    }
}

impl Kem for TunedKem {
    fn generate(&self) -> Option<KemKeys> {
        let private = kem::DecapsulationKey::generate(self.0).ok()?;
        let public = private.encapsulation_key().ok()?.key_bytes().ok()?.as_ref().to_vec();
        let decapsulate = move |ciphertext: &[u8]| Some(private.decapsulate(ciphertext.into()).ok()?.as_ref().to_vec());
        Some(KemKeys { public, decapsulate: Box::new(decapsulate) })
    }

    fn encapsulate(&self, public: &[u8]) -> Option<Encapsulated> {
        let (ciphertext, secret) = kem::EncapsulationKey::new(self.0, public).ok()?.encapsulate().ok()?;
        Some(Encapsulated { ciphertext: ciphertext.as_ref().to_vec(), secret: secret.as_ref().to_vec() })
    }
}

impl<P: ml_kem::Kem<DecapsulationKey: Decapsulate>> Kem for PortableKem<P> {
    fn generate(&self) -> Option<KemKeys> {
        let (private, public) = P::generate_keypair_from_rng(&mut ChaCha20Rng::from_seed(random_seed()?));
        let decapsulate = move |ciphertext: &[u8]| Some(private.decapsulate_slice(ciphertext).ok()?.to_vec());
        Some(KemKeys { public: public.to_bytes().to_vec(), decapsulate: Box::new(decapsulate) })
    }

    fn encapsulate(&self, public: &[u8]) -> Option<Encapsulated> {
        let public = P::EncapsulationKey::new_from_slice(public).ok()?;
        let (ciphertext, secret) = public.encapsulate_with_rng(&mut ChaCha20Rng::from_seed(random_seed()?));
        Some(Encapsulated { ciphertext: ciphertext.to_vec(), secret: secret.to_vec() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pki::algorithm::Group;

    #[test]
    fn each_kem_has_the_share_sizes_of_the_group_that_it_is_named_after() {
        for Benchmark { algorithm, code, .. } in subjects() {
            let group: Group = algorithm.parse().unwrap();
            let key = code.generate().unwrap();
            let sent = code.encapsulate(&key.public).unwrap();
            assert!(crate::base::text::same_name(group.name, algorithm), "{algorithm}");
            assert_eq!(
                [key.public.len(), sent.ciphertext.len()].map(crate::base::units::Bytes::from),
                [group.client_share, group.server_share]
            );
        }
    }

    #[test]
    fn the_two_ml_kem_implementations_agree_on_a_secret() {
        for pair in ml_kem_subjects().chunks(2) {
            let key = pair[0].code.generate().unwrap();
            let sent = pair[1].code.encapsulate(&key.public).unwrap();
            assert_eq!((key.decapsulate)(&sent.ciphertext), Some(sent.secret));
        }
    }
}
