//! The real settings that make a change.

use super::{Change, Recipe};
use crate::{
    model::network::{IpVersion, Side, TCP_HEADER},
    pki::{
        algorithm::{Family, Signature},
        chain::Level,
    },
    scenario::Scenario,
    tls::compress::Compression,
};

impl Change {
    /// `docs/configuration.md` says which of these the tests run.
    pub(super) fn recipes(self, after: &Scenario) -> Vec<Recipe> {
        let network = &after.network;
        let route = |option: String| {
            let change = match network.ip {
                IpVersion::V4 => "ip route change $(ip route show default | head -n 1)",
                // `show` prints the lifetime of an advertised route in a form that `change` refuses.
                IpVersion::V6 => "ip -6 route change default via GATEWAY dev DEVICE",
            };
            vec![("Linux", format!("{change} {option}"))]
        };
        let fixed = |rows: &[(&'static str, &str)]| rows.iter().map(|&(name, text)| (name, text.into())).collect();
        let rows: Vec<(&'static str, String)> = match self {
            Self::OmitDuplicates | Self::OmitRoot => chain_file("the leaf, then each intermediate once"),
            Self::OmitIntermediates { .. } => chain_file("the leaf alone"),
            Self::NoDelay(Side::Client) | Self::NoPacing | Self::InstantHost(_) | Self::NoLoss | Self::FastLink => {
                Vec::new()
            }
            Self::NoDelay(Side::Server) => fixed(&[
                ("nginx", "tcp_nodelay on;"),
                (
                    "OpenSSL",
                    "setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* before SSL_accept */",
                ),
                ("BoringSSL", "the same, before SSL_do_handshake"),
                ("rustls", "stream.set_nodelay(true)?;"),
            ]),
            Self::ClampMss(mtu) => {
                route(format!("mtu {} advmss {}", mtu.0, (mtu - network.ip.header() - TCP_HEADER).0))
            }
            Self::NoRetry => {
                fixed(&[("nginx", "quic_retry off;"), ("quinn", "incoming.accept(), not incoming.retry()")])
            }
            Self::Window(side) if !network.traits().is_in_kernel => {
                vec![("quinn", format!("CubicConfig::default().initial_window({})", network.quic_window(side).0))]
            }
            Self::Window(side) => route(format!("initcwnd {}", network.hosts[side].initcwnd)),
            Self::ReceiveWindow => route(format!(
                "initrwnd {}",
                network.hosts[Side::Client].receive_window.unwrap_or_default().0 / network.mss().0
            )),
            Self::Compress(algorithm) => compression(algorithm),
            Self::Token => {
                fixed(&[("quinn", "keep the bloom feature, which sends tokens, and give clients a TokenStore")])
            }
            Self::NoCaList => fixed(&[
                ("nginx", "ssl_trusted_certificate in place of ssl_client_certificate"),
                ("OpenSSL", "SSL_CTX_set_client_CA_list(ctx, sk_X509_NAME_new_null());"),
                ("rustls", "WebPkiClientVerifier::builder(roots).clear_root_hint_subjects()"),
            ]),
            Self::NoStaple => fixed(&[("nginx", "ssl_stapling off;")]),
            Self::KeyShare => vec![("OpenSSL", format!("Groups = *{}:X25519", after.tls.group))],
            Self::LargerInitials(size) => {
                vec![("quinn", format!("TransportConfig::default().initial_mtu({})", size.0))]
            }
            Self::Reissue(levels, algorithm) => new_keys(levels, algorithm),
        };
        rows.into_iter().map(|(software, setting)| Recipe { software, setting }).collect()
    }
}

fn chain_file(content: &str) -> Vec<(&'static str, String)> {
    vec![
        ("nginx", format!("ssl_certificate chain.pem;  # {content}")),
        ("rustls", format!("builder.with_single_cert(chain, key)  // {content}")),
        ("OpenSSL", "SSL_CTX_set_mode(ctx, SSL_MODE_NO_AUTO_CHAIN); /* else it adds CAs from its store */".into()),
    ]
}

fn compression(algorithm: Compression) -> Vec<(&'static str, String)> {
    let rustls = match algorithm {
        Compression::Zstd => "an own CertCompressor for zstd".into(),
        _ => format!("rustls::compress::{}_COMPRESSOR", algorithm.name().to_uppercase()),
    };
    vec![
        ("nginx", "ssl_certificate_compression on;".into()),
        ("OpenSSL", format!("SSL_CTX_compress_certs(ctx, TLSEXT_comp_cert_{algorithm});")),
        ("rustls", format!("config.cert_compressors = vec![{rustls}];")),
        ("BoringSSL", format!("SSL_CTX_add_cert_compression_alg(ctx, {}, compress, NULL);", algorithm.code_point())),
    ]
}

fn new_keys(levels: &[Level], algorithm: Signature) -> Vec<(&'static str, String)> {
    let option = match algorithm {
        Signature::P256 => "EC -pkeyopt ec_paramgen_curve:P-256".into(),
        _ if algorithm.family == Family::MlDsa => algorithm.to_string(),
        _ => return Vec::new(),
    };
    vec![("OpenSSL", format!("openssl genpkey -algorithm {option} -out {}.key", levels[0]))]
}
