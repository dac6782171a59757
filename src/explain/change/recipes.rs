//! The real settings that make a change. One that is marked as run has a test in `tests/external`.

use super::{Actor, Change, Recipe};
use crate::{
    base::{text::same_name, units::Bytes},
    model::network::{IpVersion, Network, Side, TCP_HEADER, TcpStack},
    pki::{
        algorithm::{Family, Signature},
        chain::{Chain, Level},
    },
    scenario::Scenario,
    tls,
};

/// What is shown where no program is named.
const USUAL_SOFTWARE: [&str; 6] = ["Linux", "nginx", "OpenSSL", "rustls", "BoringSSL", "quinn"];

fn run(software: &'static str, setting: impl Into<String>) -> Recipe {
    Recipe { software, setting: setting.into(), verified: true }
}

fn not_run(software: &'static str, setting: impl Into<String>) -> Recipe {
    Recipe { verified: false, ..run(software, setting) }
}

impl Change {
    /// Those for the user's own program, or else for its library. `chain` is what the server sends, where known.
    pub(super) fn recipes(self, after: &Scenario, chain: Option<&Chain>) -> Vec<Recipe> {
        if let Some(own) = self.for_device(&after.network) {
            return vec![own];
        }
        let mut all = self.all_recipes(after, chain);
        let side = if self.who() == [Actor::Clients] { Side::Client } else { Side::Server };
        let (quic, is_generic) = (after.network.quic.stacks[side].name(), matches!(self, Self::Reissue(..)));
        let is_of_transport = |it: &Recipe| after.network.traits().validates_address && same_name(it.software, quic);
        let program = if matches!(self, Self::HeaderLimit(_)) { &after.backend } else { &after.programs[side] };
        match program.as_ref().filter(|_| !is_generic) {
            None if all.iter().any(is_of_transport) => all.retain(is_of_transport),
            None => all.retain(|recipe| USUAL_SOFTWARE.contains(&recipe.software)),
            Some(program) if all.iter().any(|recipe| same_name(recipe.software, &program.name)) => {
                all.retain(|recipe| same_name(recipe.software, &program.name));
            }
            Some(program) => all.retain(|it| {
                it.software == "Linux" || is_of_transport(it) || program.is_built_on(&it.software.to_lowercase())
            }),
        }
        all
    }

    fn for_device(self, network: &Network) -> Option<Recipe> {
        let client = network.hosts[Side::Client];
        let window = client.receive_window.unwrap_or_default().0;
        Some(match (self, client.tcp.stack) {
            (Self::ReceiveWindow, TcpStack::EspIdf) => {
                not_run("ESP-IDF", format!("CONFIG_LWIP_TCP_WND_DEFAULT={window}  # TCP_WND"))
            }
            (Self::ReceiveWindow, TcpStack::Lwip) => not_run("lwIP", format!("#define TCP_WND {window}")),
            (Self::NoDelay(Side::Client), stack) if stack.is_lwip() => {
                not_run("lwIP", "setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));")
            }
            _ => return None,
        })
    }

    fn all_recipes(self, after: &Scenario, chain: Option<&Chain>) -> Vec<Recipe> {
        let network = &after.network;
        match self {
            Self::OmitDuplicates | Self::OmitRoot => chain_file("the leaf, then each intermediate once"),
            Self::OmitIntermediates { .. } => chain_file("the leaf alone"),
            Self::SecondChain(_) => second_chain(),
            Self::Abridge | Self::Dictionary | Self::MerkleTree(_) | Self::Newer(_) => Vec::new(),
            Self::HeaderLimit(size) => header_limit(size),
            Self::FragmentSize(Side::Client, size) => vec![run("wpa-supplicant", format!("fragment_size={}", size.0))],
            Self::FragmentSize(Side::Server, size) => vec![
                run("FreeRADIUS", format!("fragment_size = {}  # in tls-config", size.0)),
                run("hostapd", format!("fragment_size={}", size.0)),
            ],
            Self::Tls13 if !network.traits().is_lock_step => vec![
                run("nginx", "ssl_protocols TLSv1.2 TLSv1.3;  # in the default server too"),
                not_run("OpenSSL", "SSL_CTX_set_max_proto_version(ctx, TLS1_3_VERSION);"),
            ],
            Self::Tls13 => {
                let client = "and at the supplicant phase1=\"tls_disable_tlsv1_3=0\"";
                vec![
                    run("FreeRADIUS", format!("tls_max_version = \"1.3\"  # {client}")),
                    run("hostapd", format!("tls_flags=[ENABLE-TLSv1.3]  # {client}")),
                ]
            }
            Self::ClassicalGroup => vec![not_run("OpenSSL", "Groups = X25519  # in the server's openssl.cnf")],
            Self::TrustAnchorIds => vec![not_run(
                "BoringSSL",
                "SSL_CREDENTIAL_set1_trust_anchor_id(leaf_alone, id, length); /* beside the whole chain */",
            )],
            Self::NoPacing | Self::InstantHost(_) | Self::NoLoss | Self::FastLink | Self::ReissueClient(_) => {
                Vec::new()
            }
            Self::NoDelay(Side::Client) => vec![not_run("JDK", "socket.setTcpNoDelay(true);")],
            Self::NoDelay(Side::Server) => vec![
                not_run("nginx", "tcp_nodelay on;"),
                run("mosquitto", "set_tcp_nodelay true"),
                not_run("JDK", "socket.setTcpNoDelay(true);  // on each accepted socket"),
                not_run(
                    "OpenSSL",
                    "setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* before SSL_accept */",
                ),
                not_run("BoringSSL", "the same, before SSL_do_handshake"),
                not_run("rustls", "stream.set_nodelay(true)?;"),
            ],
            Self::ClampMss(mtu) => {
                routes(network, &[("mtu", mtu.0), ("advmss", (mtu - network.ip.header() - TCP_HEADER).0)])
            }
            Self::NoRetry => {
                vec![not_run("nginx", "quic_retry off;"), not_run("quinn", "incoming.accept(), not incoming.retry()")]
            }
            Self::Window(side) if !network.traits().is_in_kernel => {
                let packets = network.hosts[side].initcwnd;
                vec![
                    not_run("quinn", format!("CubicConfig::default().initial_window({})", network.quic_window(side).0)),
                    not_run("quiche", format!("config.set_initial_congestion_window_packets({packets});")),
                    not_run("msquic", format!("Settings.InitialWindowPackets = {packets};")),
                ]
            }
            Self::Window(side) => routes(network, &[("initcwnd", network.hosts[side].initcwnd.0.into())]),
            // A route's initrwnd can only lower the window. Linux offers about half of the buffer (tcp_win_from_space).
            Self::ReceiveWindow => {
                let window = network.hosts[Side::Client].receive_window.unwrap_or_default().0;
                vec![not_run(
                    "Linux",
                    format!(
                        "setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){{{window}}}, sizeof(int)); /* before connect */"
                    ),
                )]
            }
            Self::Compress(algorithm) => {
                let mut all = vec![
                    not_run("nginx", "ssl_certificate_compression on;  # from 1.29.1"),
                    not_run("OpenSSL", "SSL_CTX_compress_certs(ctx, 0); /* every codec of the build */"),
                    not_run("rustls", "features = [\"brotli\", \"zlib\"]  # both are then used by default"),
                    not_run(
                        "BoringSSL",
                        format!("SSL_CTX_add_cert_compression_alg(ctx, {}, compress, NULL);", algorithm.code_point()),
                    ),
                ];
                let openssl_can = chain.is_none_or(|chain| tls::can_precompress(chain, after.tls.staple.is_some()));
                all.drain(..if openssl_can { 0 } else { 2 });
                all
            }
            Self::Token => {
                vec![not_run("quinn", "keep the bloom feature, which sends tokens, and give clients a TokenStore")]
            }
            Self::NoCaList => vec![
                run("nginx", "ssl_trusted_certificate ca.pem;  # in place of ssl_client_certificate, from 1.27.2"),
                not_run("HAProxy", "bind ... ca-verify-file ca.pem no-ca-names"),
                not_run("OpenSSL", "SSL_CTX_set_client_CA_list(ctx, sk_X509_NAME_new_null());"),
                not_run("rustls", "WebPkiClientVerifier::builder(roots).clear_root_hint_subjects()"),
            ],
            Self::NoStaple => vec![run("nginx", "ssl_stapling off;"), not_run("Caddy", "ocsp_stapling off")],
            // The default groups stay, for TLS 1.2 and for other servers.
            Self::KeyShare => vec![run("OpenSSL", format!("Groups = *{}:DEFAULT", after.tls.group))],
            Self::LargerInitials(size) => vec![
                not_run("quinn", format!("TransportConfig::default().initial_mtu({})", size.0)),
                not_run("quic-go", format!("quic.Config{{InitialPacketSize: {}}}", size.0)),
            ],
            Self::Reissue(levels, algorithm) => new_keys(levels, algorithm),
        }
    }
}

/// Sets `metrics` on every route, those to the own subnets too, and keeps all else that a route has. `show` prints a
/// state and resolved next hops that `change` refuses, and a multipath route takes metrics only before its hops. Of routes
/// with one destination and priority it replaces the first, whatever the device, so the others are left alone.
fn routes(network: &Network, metrics: &[(&str, u64)]) -> Vec<Recipe> {
    const FIRST: &str = r#"awk '{m=$0; sub(/.*metric /,"",m)} !seen[$1,m+0]++'"#;
    let old: Vec<String> = metrics.iter().map(|(name, _)| format!("{name} (lock )?[0-9]+")).collect();
    let new: Vec<String> = metrics.iter().map(|(name, value)| format!("{name} {value}")).collect();
    let (ip, learned) = if network.ip == IpVersion::V4 { ("ip", "") } else { ("ip -6", "/expires|proto ra/d; ") };
    let edit = format!(
        r"{learned}s/[\]|linkdown|{}//g; /nhid/s/nexthop.*|(via|dev) [^ ]+//g; s/[^ ]+/route change & {}/",
        old.join("|"),
        new.join(" ")
    );
    vec![run("Linux", format!("{ip} -o route show type unicast | {FIRST} | sed -E '{edit}' | {ip} -batch -"))]
}

fn chain_file(content: &str) -> Vec<Recipe> {
    vec![
        run("nginx", format!("ssl_certificate chain.pem;  # {content}")),
        not_run("Caddy", format!("tls chain.pem leaf.key  # {content}")),
        not_run("HAProxy", format!("bind ... ssl crt chain.pem  # {content}, then the key")),
        not_run("Node", format!("https.createServer({{ cert, key }})  // cert: {content}")),
        not_run("mosquitto", format!("certfile chain.pem  # {content}; it adds CAs from cafile")),
        not_run("rustls", format!("builder.with_single_cert(chain, key)  // {content}")),
        not_run("OpenSSL", "SSL_CTX_set_mode(ctx, SSL_MODE_NO_AUTO_CHAIN); /* else it adds CAs from its store */"),
    ]
}

fn header_limit(size: Bytes) -> Vec<Recipe> {
    /// What HAProxy keeps free in a buffer: tune.maxrewrite.
    const REWRITE_SPACE: u64 = 1_024;
    let (bytes, kibibytes) = (size.0, size.0.div_ceil(1_024));
    vec![
        run("nginx", format!("large_client_header_buffers 4 {kibibytes}k;  # in the http block")),
        not_run("HAProxy", format!("tune.bufsize {}", bytes + REWRITE_SPACE)),
        not_run("Node", format!("node --max-http-header-size={bytes}")),
        not_run("Envoy", format!("max_request_headers_kb: {kibibytes}")),
        not_run("Tomcat", format!("<Connector maxHttpHeaderSize=\"{bytes}\" ... />")),
    ]
}

fn second_chain() -> Vec<Recipe> {
    vec![
        // Without the server's order, a client that lists ECDSA before ML-DSA gets the classical chain.
        run("nginx", "ssl_certificate classical.pem; ssl_certificate_key classical.key; ssl_prefer_server_ciphers on;"),
        not_run("Node", "https.createServer({ cert: [chain, classical], key: [key, classicalKey] })"),
        not_run("Go", "tls.Config{Certificates: []tls.Certificate{chain, classical}}"),
        not_run(
            "OpenSSL",
            "SSL_CTX_use_certificate_chain_file(ctx, \"classical.pem\"); /* and its key, after the first */",
        ),
    ]
}

fn new_keys(levels: &[Level], algorithm: Signature) -> Vec<Recipe> {
    let option = match algorithm {
        Signature::P256 => "EC -pkeyopt ec_paramgen_curve:P-256".into(),
        _ if algorithm.family == Family::MlDsa => algorithm.to_string(),
        _ => return Vec::new(),
    };
    vec![run("OpenSSL", format!("openssl genpkey -algorithm {option} -out {}.key", levels[0]))]
}
