//! Why compression that is configured may go unused.

use super::Stack;
use crate::{
    model::network::Side,
    pki::chain::Chain,
    tls::{Options, compress::Compression},
};

/// The clients that offer only some of the algorithms.
const NARROW_OFFERS: [(&str, Compression); 2] = [("Chrome", Compression::Brotli), ("Safari 16", Compression::Zlib)];

/// Whether the server is known to send `chain` plain although `algorithm` is configured.
pub(crate) fn compression_is_blocked(chain: &Chain, options: &Options, algorithm: Compression) -> bool {
    options.is_tls12()
        || lacks_compression(options, algorithm).is_some()
        || openssl_skips(chain, options.stacks[Side::Server])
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
    let is_openssl = stack == Stack::OpenSsl;
    let of_the_server = [
        (
            openssl_skips(chain, stack),
            "OpenSSL 4.1.0 cannot pre-compress a chain whose leaf key is ML-DSA, and sends it plain.",
        ),
        (is_openssl, "OpenSSL compresses only when it is built with the codec, and a default build has none."),
        (is_openssl && options.staple.is_some(), "nginx refuses ssl_certificate_compression together with stapling."),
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

/// Seen with `s_server -cert_comp`. The plan compresses all the same, to show what a mended OpenSSL would save.
fn openssl_skips(chain: &Chain, stack: Stack) -> bool {
    stack == Stack::OpenSsl && chain.leaf().key_algorithm_name().starts_with("ML-DSA")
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
