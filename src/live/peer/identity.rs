//! A chain with something that can sign for it.

use std::sync::Arc;

use rustls::{
    SignatureAlgorithm, SignatureScheme,
    crypto::aws_lc_rs::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, SubjectPublicKeyInfoDer},
    sign::{CertifiedKey, Signer, SigningKey, SingleCertAndKey},
};

use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    pki::{chain::Chain, issue},
};

/// What a peer presents. The certificates are sent as they stand, in any order.
#[derive(Clone, Debug)]
pub(crate) struct Identity(CertifiedKey);

impl Identity {
    /// `key` is the DER of a PKCS#8, PKCS#1 or SEC 1 key.
    pub(crate) fn new(chain: &Chain, key: &[u8]) -> Result<Self> {
        Self::from_der(ders(chain), key)
    }

    /// Any chain, without its key: the CertificateVerify holds filler, which the peer does not check.
    pub(crate) fn size_only(chain: &Chain) -> Self {
        let certificates = ders(chain).into_iter().map(CertificateDer::from).collect();
        Self(CertifiedKey::new(certificates, Arc::new(Filler(chain.leaf().key_signature_bytes()))))
    }

    pub(super) fn from_der(certificates: Vec<Vec<u8>>, key: &[u8]) -> Result<Self> {
        let key = PrivateKeyDer::try_from(key).ok().and_then(|key| any_supported_type(&key).ok());
        let key = key.ok_or_else(|| Error::input("rustls signs only with RSA, ECDSA, Ed25519 and ML-DSA keys"))?;
        let identity = Self(CertifiedKey::new(certificates.into_iter().map(CertificateDer::from).collect(), key));
        let is_certified = |key: SubjectPublicKeyInfoDer<'_>| {
            identity.certificates().iter().any(|der| memchr::memmem::find(der, &key).is_some())
        };
        if !identity.public_key().is_some_and(is_certified) {
            return Err(Error::input("the key does not belong to the chain"));
        }
        Ok(identity)
    }

    /// `None` if the identity signs with filler.
    pub(crate) fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        self.0.key.public_key()
    }

    pub(super) fn certificates(&self) -> &[CertificateDer<'static>] {
        &self.0.cert
    }

    pub(super) fn certified_key(&self) -> Arc<CertifiedKey> {
        Arc::new(self.0.clone())
    }

    pub(crate) fn resolver(&self, staple: Option<Vec<u8>>) -> Arc<SingleCertAndKey> {
        Arc::new(CertifiedKey { ocsp: staple, ..self.0.clone() }.into())
    }
}

fn ders(chain: &Chain) -> Vec<Vec<u8>> {
    chain.certificates().iter().map(|certificate| certificate.der().to_vec()).collect()
}

/// Seeded bytes in place of a signature of this length.
#[derive(Clone, Copy, Debug)]
struct Filler(Bytes);

impl SigningKey for Filler {
    fn choose_scheme(&self, _offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        Some(Box::new(*self))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::Anonymous
    }
}

impl Signer for Filler {
    fn sign(&self, _message: &[u8]) -> std::result::Result<Vec<u8>, rustls::Error> {
        Ok(issue::filler(self.0, &mut issue::seeded(&[b"CertificateVerify"])))
    }

    /// The first code point for private use (RFC 8446, 4.2.3), so that no capture passes it off as a real scheme.
    fn scheme(&self) -> SignatureScheme {
        SignatureScheme::Unknown(0xfe00)
    }
}
