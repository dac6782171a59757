//! A rustls client that makes a given offer and notes what the server sends. It verifies nothing.

use std::sync::{Arc, OnceLock};

use rustls::{
    ClientConfig, DigitallySignedStruct, NamedGroup, ProtocolVersion, SignatureScheme, SupportedCipherSuite,
    client::{
        KeyShareSelection, KeyShareSelector, ResolvesClientCert,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{ActiveKeyExchange, CryptoProvider, SupportedKxGroup, aws_lc_rs},
    pki_types::{CertificateDer, ServerName, UnixTime},
    sign::CertifiedKey,
    version::{TLS12, TLS13},
};

use super::{Identity, KeyRecorder, decompressor, refused};
use crate::{
    base::{error::Result, units::Bytes},
    pki::algorithm::Group,
    tls::{Offer, dissect::Version},
};

/// What the dissector does not keep of a handshake, and the keys that it needs.
#[derive(Debug)]
pub(crate) struct Witness {
    schemes: Vec<u16>,
    identity: Option<Identity>,
    pub(crate) keys: Arc<KeyRecorder>,
    /// The certificates, and the staple or nothing.
    pub(crate) certificate: OnceLock<(Vec<Vec<u8>>, Vec<u8>)>,
    /// Of a CertificateRequest: the length of each name, and the schemes.
    pub(crate) request: OnceLock<(Vec<Bytes>, Vec<u16>)>,
}

/// A group that rustls lacks. A HelloRetryRequest for it still shows that the server picked it.
#[derive(Debug)]
struct ListedOnly(u16);

#[derive(Debug)]
struct Shares(KeyShareSelection);

/// rustls's key exchange for a group, if it has one.
pub(crate) fn key_exchange(code_point: u16) -> Option<&'static dyn SupportedKxGroup> {
    aws_lc_rs::ALL_KX_GROUPS.iter().copied().find(|known| u16::from(known.name()) == code_point)
}

impl Witness {
    /// It leaves out the suites and key shares that rustls lacks, and signature_algorithms_cert.
    pub(crate) fn client(offer: &Offer, identity: Option<Identity>) -> Result<(ClientConfig, Arc<Self>)> {
        let (keys, certificate, request) = Default::default();
        let witness = Arc::new(Self { schemes: offer.signature_schemes.clone(), identity, keys, certificate, request });
        // rustls wants these for the life of the process, and each is a few bytes.
        let group =
            |&code_point: &u16| key_exchange(code_point).unwrap_or_else(|| Box::leak(Box::new(ListedOnly(code_point))));
        let has_share =
            |(_, group): &(usize, &u16)| offer.key_shares.contains(group) && key_exchange(**group).is_some();
        let shares = offer.groups.iter().enumerate().filter(has_share);
        let shares = shares.fold(KeyShareSelection::new(), |shares, (index, _)| shares.with(index));
        let suite =
            |&code_point: &u16| aws_lc_rs::ALL_CIPHER_SUITES.iter().find(|it| u16::from(it.suite()) == code_point);
        let kx_groups: Vec<_> = offer.groups.iter().map(group).collect();
        // rustls refuses a suite that none of the groups can serve.
        let is_usable =
            |suite: &SupportedCipherSuite| kx_groups.iter().any(|it| it.usable_for_version(suite.version().version));
        let cipher_suites = offer.cipher_suites.iter().filter_map(suite).copied().filter(is_usable).collect();
        let provider = CryptoProvider { kx_groups, cipher_suites, ..aws_lc_rs::default_provider() };
        let versions =
            Vec::from_iter(offer.versions.iter().map(|&it| if it == Version::Tls13 { &TLS13 } else { &TLS12 }));
        let builder =
            ClientConfig::builder_with_provider(provider.into()).with_protocol_versions(&versions).map_err(refused)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(witness.clone());
        let mut config = builder.with_client_cert_resolver(witness.clone());
        config.kx_selector = Box::leak(Box::new(Shares(shares)));
        config.cert_decompressors = offer.compression.iter().copied().map(decompressor).collect();
        config.cert_compressors.clear();
        config.alpn_protocols = offer.alpn.iter().map(|name| name.as_bytes().into()).collect();
        config.key_log = witness.keys.clone();
        Ok((config, witness))
    }
}

impl SupportedKxGroup for ListedOnly {
    fn start(&self) -> RustlsResult<Box<dyn ActiveKeyExchange>> {
        Err(rustls::Error::General("the server picked a group that certflight can only list".into()))
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        version == ProtocolVersion::TLSv1_3 || Group::from_code_point(self.0).is_some_and(Group::is_tls12_curve)
    }

    fn name(&self) -> NamedGroup {
        self.0.into()
    }
}

impl KeyShareSelector for Shares {
    fn select_key_shares(&self, _hint: Option<usize>, _groups: &[&'static dyn SupportedKxGroup]) -> KeyShareSelection {
        self.0
    }
}

type RustlsResult<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        staple: &[u8],
        _: UnixTime,
    ) -> RustlsResult<ServerCertVerified> {
        let certificates = [leaf].into_iter().chain(others).map(|der| der.to_vec()).collect();
        self.certificate.get_or_init(|| (certificates, staple.into()));
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> RustlsResult<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> RustlsResult<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.iter().map(|&scheme| scheme.into()).collect()
    }
}

impl ResolvesClientCert for Witness {
    fn resolve(&self, names: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let schemes = schemes.iter().map(|&scheme| u16::from(scheme));
        self.request.get_or_init(|| (names.iter().copied().map(Bytes::of).collect(), schemes.collect()));
        self.identity.as_ref().map(Identity::certified_key)
    }

    fn has_certs(&self) -> bool {
        self.identity.is_some()
    }
}
