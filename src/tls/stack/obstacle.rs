//! Why compression that is configured may go unused.

use crate::{
    model::network::Side,
    pki::{algorithm::Family, chain::Chain},
    tls::{Agreement, compress::Compression, program::Catalogue},
};

/// Whether a real server would send `chain` uncompressed although `algorithm` is configured.
pub(crate) fn compression_is_blocked(chain: &Chain, agreed: &Agreement, algorithm: Compression) -> bool {
    agreed.compression != Some(algorithm) || skips_precompression(chain, agreed)
}

/// Sentences on why the server would not send `chain` under `algorithm`, or on what else that needs.
pub(crate) fn compression_obstacles(chain: &Chain, agreed: &Agreement, algorithm: Compression) -> Vec<String> {
    let (client, server) = (&agreed.ends[Side::Client], &agreed.ends[Side::Server]);
    let cause = if agreed.is_tls12() {
        Some("TLS 1.2 has no certificate compression (RFC 8879, 3)".into())
    } else if !server.can_compress(algorithm) {
        Some(format!("This server has no {algorithm}"))
    } else if skips_precompression(chain, agreed) {
        let library = &server.stack.title;
        Some(format!("{library} compresses in advance, which needs an RSA, ECDSA or EdDSA leaf without a staple"))
    } else {
        agreed.compression.is_none().then(|| format!("This client does not offer {algorithm}"))
    };
    let blocked = cause.map(|cause: String| format!("{cause}, so the chain is sent uncompressed."));
    let caveat = server
        .compression_caveat
        .as_ref()
        .filter(|it| agreed.compression.is_some() && it.only.is_none_or(|only| only == algorithm));
    // The generic client offers what it is told to, and real ones do not.
    let others = Catalogue::built_in().common_clients().iter().filter(|_| client.is_generic && !agreed.is_tls12());
    let others = others.filter(|(_, other)| !other.behaviour(None).compression.contains(&algorithm));
    let others = others.map(|(_, other)| other.title.as_str()).collect::<Vec<_>>().join(", ");
    let others = (!others.is_empty()).then(|| format!("These clients do not offer {algorithm}: {others}."));
    blocked.into_iter().chain(caveat.map(|caveat| format!("{}.", caveat.text))).chain(others).collect()
}

/// The generic server is planned with compression all the same, to show what it would save.
fn skips_precompression(chain: &Chain, agreed: &Agreement) -> bool {
    agreed.ends[Side::Server].compresses_in_advance && !can_precompress(chain, agreed.is_stapled)
}

/// OpenSSL's ssl_cert_comp.c goes through its built-in key types only. Seen with `s_server -cert_comp` and ML-DSA.
pub(crate) fn can_precompress(chain: &Chain, is_stapled: bool) -> bool {
    !is_stapled && matches!(chain.leaf().key_family(), Some(Family::Rsa | Family::Ecdsa | Family::EdDsa))
}
