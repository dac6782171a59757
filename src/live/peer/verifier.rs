//! Accepts the chain under test, whoever issued it and whenever it expired. It authenticates nobody.

use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime},
    server::danger::{ClientCertVerified, ClientCertVerifier},
};

use super::Identity;
use crate::base::units::Bytes;

type Verified = Result<HandshakeSignatureValid, Error>;

/// Offers rustls's signature schemes, and checks at most the CertificateVerify.
#[derive(Debug)]
pub(crate) struct Verifier {
    key: Option<SubjectPublicKeyInfoDer<'static>>,
    ca_names: Vec<DistinguishedName>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Checks nothing at all: for a connection that only looks at what a server sends.
    pub(crate) fn any() -> Self {
        let algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
        Self { key: None, ca_names: Vec::new(), algorithms }
    }

    /// Checks the signatures of `peer`, if it has an identity, and names CAs of these lengths in a CertificateRequest.
    pub(super) fn of(peer: Option<&Identity>, ca_names: &[Bytes]) -> Self {
        Self {
            key: peer.and_then(Identity::public_key).map(SubjectPublicKeyInfoDer::into_owned),
            ca_names: ca_names.iter().map(|length| vec![0; length.as_usize()].into()).collect(),
            ..Self::any()
        }
    }

    pub(crate) fn schemes(&self) -> Vec<u16> {
        self.algorithms.supported_schemes().into_iter().map(u16::from).collect()
    }

    fn check(&self, message: &[u8], signed: &DigitallySignedStruct) -> Verified {
        match &self.key {
            Some(key) => verify_tls13_signature_with_raw_key(message, key, signed, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        _leaf: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _staple: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified {
        self.check(message, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified {
        self.check(message, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl ClientCertVerifier for Verifier {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.ca_names
    }

    fn verify_client_cert(
        &self,
        _leaf: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified {
        self.check(message, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified {
        self.check(message, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
