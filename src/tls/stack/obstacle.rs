//! Why compression that is configured may go unused.

use super::Stack;
use crate::{
    model::network::Side,
    pki::{algorithm::Family, chain::Chain},
    tls::{Options, compress::Compression},
};

/// The clients that offer only some of the algorithms.
const NARROW_OFFERS: [(&str, Compression); 2] = [("Chrome", Compression::Brotli), ("Safari", Compression::Zlib)];

const NEEDS_CODEC: &str = "OpenSSL compresses only when it is built with the codec, and a default build has none.";

/// Whether the server is known to send `chain` plain although `algorithm` is configured.
pub(crate) fn compression_is_blocked(chain: &Chain, options: &Options, algorithm: Compression) -> bool {
    options.agreed.as_ref().is_some_and(|agreed| agreed.compression != Some(algorithm))
        || options.is_tls12()
        || lacks_compression(options, algorithm).is_some()
        || openssl_skips(chain, options)
}

/// Sentences on why the stack would not send `chain` under `algorithm`, or which clients would not ask for it.
pub(crate) fn compression_obstacles(chain: &Chain, options: &Options, algorithm: Compression) -> Vec<String> {
    let stack = options.stacks[Side::Server];
    if options.is_tls12() {
        return vec!["TLS 1.2 has no certificate compression (RFC 8879, 3), so the chain is sent plain.".into()];
    }
    if let Some(stack) = lacks_compression(options, algorithm) {
        return vec![format!("{} has no certificate compression, so the chain is sent plain.", stack.profile().title)];
    }
    if let Some(agreed) = options.agreed.as_ref().filter(|_| !openssl_skips(chain, options)) {
        let has = |side: Side| {
            [&agreed.ends[side].compression, &agreed.ends[side].other_compression]
                .iter()
                .any(|it| it.contains(&algorithm))
        };
        return Vec::from_iter(match agreed.compression {
            None if has(Side::Server) => {
                Some(format!("This client does not offer {algorithm}, so the chain is sent plain."))
            }
            None => Some(format!("This server has no {algorithm}, so the chain is sent plain.")),
            Some(_) => (stack == Stack::OpenSsl).then(|| NEEDS_CODEC.into()),
        });
    }
    let is_openssl = stack == Stack::OpenSsl;
    let of_the_server = [
        (
            openssl_skips(chain, options),
            "OpenSSL compresses in advance: only without a staple, and only for RSA, ECDSA and EdDSA leaves. It sends this chain plain.",
        ),
        (is_openssl, NEEDS_CODEC),
        (
            stack == Stack::Rustls && algorithm == Compression::Zstd,
            "rustls brings zlib and brotli only: zstd needs a CertCompressor of your own.",
        ),
        (stack == Stack::BoringSsl, "BoringSSL needs a compressor from SSL_CTX_add_cert_compression_alg."),
    ];
    let of_the_server = of_the_server.into_iter().filter(|(applies, _)| *applies).map(|(_, why)| why.to_owned());
    let narrow = NARROW_OFFERS.into_iter().filter(|&(_, offer)| offer != algorithm);
    let narrow: String = narrow.map(|(client, offer)| format!("{client} offers only {offer}; ")).collect();
    of_the_server.chain([format!("{narrow}Go and JDK clients offer no compression.")]).collect()
}

fn lacks_compression(options: &Options, algorithm: Compression) -> Option<Stack> {
    options.stacks.into_array().into_iter().rfind(|stack| !stack.compresses(algorithm))
}

/// Unless programs are named, the plan compresses all the same, to show what a mended OpenSSL would save.
fn openssl_skips(chain: &Chain, options: &Options) -> bool {
    options.stacks[Side::Server] == Stack::OpenSsl && !can_precompress(chain, options.staple.is_some())
}

/// OpenSSL's ssl_cert_comp.c goes through its built-in key types only. Seen with `s_server -cert_comp` and ML-DSA.
pub(crate) fn can_precompress(chain: &Chain, is_stapled: bool) -> bool {
    !is_stapled && matches!(chain.leaf().key_family(), Some(Family::Rsa | Family::Ecdsa | Family::EdDsa))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openssl_is_blocked_by_an_ml_dsa_leaf_and_not_by_ml_dsa_issuers() {
        let blocked = |pem: &[u8], stack| {
            let options = Options { stacks: crate::model::network::BySide::both(stack), ..Options::default() };
            compression_is_blocked(&Chain::parse(pem, None).unwrap(), &options, Compression::Brotli)
        };
        let (leaf, issuers) =
            (include_bytes!("../../../chains/mldsa65.pem"), include_bytes!("../../../chains/pqca.pem"));
        assert!(blocked(leaf, Stack::OpenSsl) && blocked(issuers, Stack::Jdk));
        assert!(!blocked(issuers, Stack::OpenSsl) && !blocked(leaf, Stack::Rustls));
    }
}
