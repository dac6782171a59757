//! A rustls client that notes what the server sends. It verifies nothing, and so carries no data.

use std::{
    cell::Cell,
    sync::{Arc, OnceLock},
};

use rustls::{
    CertificateCompressionAlgorithm, ClientConfig, DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    compress::{CertDecompressor, DecompressionFailed},
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, ServerName, UnixTime},
};

use crate::{
    base::error::Result,
    live::peer::{self, Verifier},
    pki::algorithm::{Group, Signature},
    tls::compress::Compression,
};

thread_local! {
    /// rustls takes only static decompressors and does not say which ran. They run on the connection's thread.
    static DECOMPRESSED: Cell<Option<Compression>> = const { Cell::new(None) };
}

/// The server's Certificate message.
#[derive(Debug)]
pub(super) struct Witnessed {
    pub(super) certificates: Vec<Vec<u8>>,
    pub(super) staple: Vec<u8>,
    pub(super) compression: Option<Compression>,
}

#[derive(Debug, Default)]
pub(super) struct Witness(pub(super) OnceLock<Witnessed>);

/// Offers all that rustls can do: TLS 1.3 and 1.2, every group with X25519MLKEM768 first, and every compressor.
pub(super) fn client(witness: Arc<Witness>) -> Result<ClientConfig> {
    let others = aws_lc_rs::ALL_KX_GROUPS.iter().filter_map(|group| Group::from_code_point(group.name().into()));
    let groups = [Group::X25519_MLKEM768].into_iter().chain(others.filter(|&group| group != Group::X25519_MLKEM768));
    let builder = ClientConfig::builder_with_provider(peer::provider(groups)?).with_safe_default_protocol_versions();
    let builder = builder.map_err(peer::refused)?.dangerous().with_custom_certificate_verifier(witness);
    let mut config = builder.with_no_client_auth();
    config.cert_decompressors =
        vec![&Noting(Compression::Brotli), &Noting(Compression::Zstd), &Noting(Compression::Zlib)];
    DECOMPRESSED.set(None);
    Ok(config)
}

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        staple: &[u8],
        _: UnixTime,
    ) -> Verified<ServerCertVerified> {
        let certificates = [leaf].into_iter().chain(others).map(|der| der.to_vec()).collect();
        self.0.get_or_init(|| Witnessed { certificates, staple: staple.into(), compression: DECOMPRESSED.take() });
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    /// Since no signature is checked, a server with any algorithm of the catalogue can be asked for its chain.
    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        const RSA_PSS_KEYS: [u16; 3] = [0x0809, 0x080a, 0x080b];
        let mut schemes = Verifier::any().supported_verify_schemes();
        for scheme in Signature::all().filter_map(|row| row.code_point).chain(RSA_PSS_KEYS).map(SignatureScheme::from) {
            if !schemes.contains(&scheme) {
                schemes.push(scheme);
            }
        }
        // A server with a chain of each kind then sends the post-quantum one.
        schemes
            .sort_by_key(|&scheme| !Signature::from_code_point(scheme.into()).is_some_and(Signature::is_post_quantum));
        schemes
    }
}

#[derive(Debug)]
struct Noting(Compression);

impl CertDecompressor for Noting {
    fn decompress(&self, input: &[u8], output: &mut [u8]) -> std::result::Result<(), DecompressionFailed> {
        DECOMPRESSED.set(Some(self.0));
        peer::decompressor(self.0).decompress(input, output)
    }

    fn algorithm(&self) -> CertificateCompressionAlgorithm {
        self.0.code_point().into()
    }
}
