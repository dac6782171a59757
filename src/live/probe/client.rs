//! The two rustls clients, which note what the server sends. They verify nothing, and so carry no data.

use std::sync::{Arc, OnceLock};

use rustls::{
    ClientConfig, DigitallySignedStruct, SignatureScheme,
    client::{
        ResolvesClientCert,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, ServerName, UnixTime},
    sign::CertifiedKey,
};

use super::Persona;
use crate::{
    base::{error::Result, units::Bytes},
    live::peer::{self, KeyRecorder, Verifier},
    pki::algorithm::{Group, Signature},
    tls::{compress::Compression, dissect::KeyLog},
};

/// What the dissector does not keep of a handshake, and the keys that it needs.
#[derive(Debug)]
pub(super) struct Witness {
    persona: Persona,
    keys: Arc<KeyRecorder>,
    /// The certificates, and the staple or nothing.
    pub(super) certificate: OnceLock<(Vec<Vec<u8>>, Vec<u8>)>,
    /// The length of each name in a CertificateRequest.
    pub(super) ca_names: OnceLock<Vec<Bytes>>,
}

impl Persona {
    /// rustls sends a share for the first post-quantum group and for the first classical one.
    fn groups(self) -> Vec<Group> {
        let known = aws_lc_rs::ALL_KX_GROUPS.iter().filter_map(|group| Group::from_code_point(group.name().into()));
        let mut groups: Vec<Group> = known.filter(|group| self.offers(group.is_post_quantum())).collect();
        groups
            .sort_by_key(|&group| (group != Group::X25519_MLKEM768, !group.is_post_quantum(), group != Group::X25519));
        groups
    }

    /// Since no signature is checked, a server with any algorithm of the catalogue can be asked for its chain.
    fn schemes(self) -> Vec<SignatureScheme> {
        const RSA_PSS_KEYS: [u16; 3] = [0x0809, 0x080a, 0x080b];
        let is_post_quantum =
            |scheme: SignatureScheme| Signature::from_code_point(scheme.into()).is_some_and(Signature::is_post_quantum);
        let mut schemes = Verifier::any().supported_verify_schemes();
        for scheme in Signature::all().filter_map(|row| row.code_point).chain(RSA_PSS_KEYS).map(SignatureScheme::from) {
            if !schemes.contains(&scheme) {
                schemes.push(scheme);
            }
        }
        schemes.retain(|&scheme| self.offers(is_post_quantum(scheme)));
        schemes.sort_by_key(|&scheme| !is_post_quantum(scheme));
        schemes
    }

    fn offers(self, is_post_quantum: bool) -> bool {
        self == Self::PostQuantum || !is_post_quantum
    }
}

impl Witness {
    pub(super) fn client(persona: Persona) -> Result<(ClientConfig, Arc<Self>)> {
        let (keys, certificate, ca_names) = Default::default();
        let witness = Arc::new(Self { persona, keys, certificate, ca_names });
        let builder = ClientConfig::builder_with_provider(peer::provider(persona.groups())?);
        let builder = builder.with_safe_default_protocol_versions().map_err(peer::refused)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(witness.clone());
        let mut config = builder.with_client_cert_resolver(witness.clone());
        config.cert_decompressors =
            [Compression::Brotli, Compression::Zstd, Compression::Zlib].map(peer::decompressor).into();
        config.key_log = witness.keys.clone();
        Ok((config, witness))
    }

    pub(super) fn keys(&self) -> KeyLog {
        let mut log = KeyLog::default();
        log.add(self.keys.take().as_bytes());
        log
    }
}

type SignatureResult<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        staple: &[u8],
        _: UnixTime,
    ) -> SignatureResult<ServerCertVerified> {
        let certificates = [leaf].into_iter().chain(others).map(|der| der.to_vec()).collect();
        self.certificate.get_or_init(|| (certificates, staple.into()));
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> SignatureResult<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> SignatureResult<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.persona.schemes()
    }
}

impl ResolvesClientCert for Witness {
    fn resolve(&self, names: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.ca_names.get_or_init(|| names.iter().copied().map(Bytes::of).collect());
        None
    }

    fn has_certs(&self) -> bool {
        false
    }
}
