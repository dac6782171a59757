//! What each change is called, and what it costs or needs.

use super::{Change, Standing};
use crate::{
    model::network::{IpVersion, QUIC_MIN_DATAGRAM, Side, TCP_HEADER, Transport},
    pki::{algorithm::Signature, chain::Level},
    scenario::{Scenario, Setup},
    tls,
};

impl Change {
    /// For a cell of a table.
    pub(crate) fn title(self, after: &Scenario) -> String {
        let window = |side: Side| after.network.hosts[side].initcwnd;
        match self {
            Self::KeepChain => "keep serving today's chain alone".into(),
            Self::CheckServer => "check that the server can load the new key".into(),
            Self::OmitDuplicates => "drop the duplicate".into(),
            Self::OmitRoot => "drop the root".into(),
            Self::NoDelay(Side::Server) => "TCP_NODELAY".into(),
            Self::NoDelay(Side::Client) => "client TCP_NODELAY".into(),
            Self::ClampMss(mtu) => format!("clamp to MTU {}", mtu.0),
            Self::FragmentSize(side, size) => format!("{side} fragment_size {}", size.0),
            Self::Tls13 => "enable TLS 1.3".into(),
            Self::HeaderLimit(size) => format!("allow headers of {size}"),
            Self::Upgrade(side, _) => format!("upgrade the {side} to {}", after.program(side).least_title()),
            Self::TrustRoot(Side::Client) => "install the new root in every client".into(),
            Self::TrustRoot(Side::Server) => "install the clients' new root at the server".into(),
            Self::OnlyGroup(group) => format!("{group} at both ends"),
            Self::AddGroup(group) => format!("enable {group} at the server"),
            Self::SmallerDatagrams(side) => format!("{side} datagrams of {QUIC_MIN_DATAGRAM}"),
            Self::ClassicalGroup => "X25519 alone".into(),
            Self::NoRetry => "no Retry".into(),
            Self::Window(Side::Server) => format!("initcwnd {}", window(Side::Server)),
            Self::Window(Side::Client) => format!("client initcwnd {}", window(Side::Client)),
            Self::Compress(algorithm) => algorithm.to_string(),
            Self::Token => "address tokens".into(),
            Self::NoCaList => "send no CA names".into(),
            Self::NoStaple => "drop the staple".into(),
            Self::NoPacing => "CUBIC, which does not pace".into(),
            Self::KeyShare => "key share in the first ClientHello".into(),
            Self::ReceiveWindow => "larger receive window".into(),
            Self::LargerInitials(size) => format!("Initials of {size}"),
            Self::OmitIntermediates { .. } => "omit intermediates".into(),
            Self::Reissue([Level::Leaf], algorithm) => format!("{algorithm} leaf"),
            Self::Reissue([Level::Ca], algorithm) => format!("{algorithm} intermediate"),
            Self::Reissue([Level::Root], algorithm) => format!("{algorithm} root"),
            Self::Reissue([_, _], algorithm) => format!("{algorithm} CAs"),
            Self::Reissue(_, algorithm) => format!("{algorithm} throughout"),
            Self::ReissueClient(algorithm) => format!("{algorithm} client chain"),
            Self::SecondChain(None) => "keep today's chain beside it".into(),
            Self::SecondChain(Some(algorithm)) => format!("a {algorithm} chain beside it"),
            Self::TrustAnchorIds => "trust anchor IDs".into(),
            Self::Abridge => "abridged certificates".into(),
            Self::Dictionary => "zstd dictionary".into(),
            Self::MerkleTree(proof) => proof.to_string(),

            Self::NoLoss => "the same path without the loss".into(),
            Self::FastLink => "a link too fast to matter".into(),
        }
    }

    /// The same, where it is known whether the public is served.
    pub(super) fn title_in(self, after: &Scenario, setup: Option<&Setup>) -> String {
        match self {
            Self::TrustRoot(Side::Client) if setup.is_some_and(Setup::was_public) => {
                "install the new root in clients that you manage".into()
            }
            _ => self.title(after),
        }
    }

    /// For the start of a sentence.
    pub(crate) fn action(self, after: &Scenario) -> String {
        let network = &after.network;
        match self {
            Self::NoDelay(Side::Server) => "set TCP_NODELAY before the handshake".into(),
            Self::NoDelay(Side::Client) => "set TCP_NODELAY at the client".into(),
            Self::ClampMss(mtu) => format!("clamp the MSS to {}", (mtu - network.ip.header() - TCP_HEADER).0),
            Self::Window(side) => format!("raise the {side}'s initcwnd to {}", network.hosts[side].initcwnd),
            Self::Compress(algorithm) => format!("compress the chain with {algorithm}"),

            Self::NoRetry => "disable Retry".into(),
            Self::Token => "use an address token from an earlier connection".into(),
            Self::KeyShare => "offer the server's group in the first ClientHello".into(),
            Self::ReceiveWindow => format!(
                "give the client a receive window of {}",
                network.hosts[Side::Client].receive_window.unwrap_or_default()
            ),
            _ => self.title(after),
        }
    }

    pub(super) fn caveats(self, after: &Scenario, setup: Option<&Setup>) -> Vec<String> {
        let caveat = match self {
            Self::Compress(algorithm) if let Some(setup) = setup => {
                return tls::compression_obstacles(&setup.chains.server, &setup.agreed, algorithm);
            }
            Self::SecondChain(_) if setup.is_some_and(|it| it.agreed.is_tls12()) => {
                "Under TLS 1.2 every client gets the classical chain, and has no post-quantum authentication."
            }
            Self::SecondChain(_) => "Clients that get the classical chain have no post-quantum authentication.",
            Self::Window(_) | Self::ClampMss(_)
                if after.network.ip == IpVersion::V6 && after.network.transport == Transport::Tcp =>
            {
                "A router advertisement puts the default route back as it was: set it in the network manager."
            }
            Self::Window(_) => "Every connection on the route starts with this burst, which a short queue may drop.",
            Self::KeepChain => {
                "Visitors then have no post-quantum authentication. Their key exchange can still have it."
            }
            Self::CheckServer => "Name it with --server, or describe it with `certflight learn server`.",
            Self::TrustRoot(Side::Client) if setup.is_some_and(Setup::was_public) => {
                "Serve it under a name of its own: visitors from the public fail, even beside today's chain."
            }
            Self::TrustRoot(_) => "Do this before the new chain is in use anywhere, and keep the old root.",
            Self::AddGroup(group) if group.is_post_quantum() && after.named(Side::Server).is_none() => {
                "The server's TLS library must have it, as OpenSSL has from 3.5: name the server with --server."
            }
            Self::OnlyGroup(_) => "A peer without that group can then no longer connect.",
            Self::ClassicalGroup => "The key exchange is then not post-quantum: recorded traffic can be read later.",
            Self::Tls13 if after.named(Side::Server).is_none() => {
                "The server's TLS library must have the chain's algorithms too: name it with --server."
            }
            Self::HeaderLimit(_) => {
                "Set it at the program behind the proxy, where each request may then take more memory."
            }
            Self::Upgrade(Side::Client, _) => "Helps only once the clients are updated.",
            Self::NoRetry => "Keep Retry for times of attack.",
            Self::Token => "Helps only clients that return from the same address.",
            Self::NoCaList => "A client with several certificates must then choose without a hint.",
            Self::NoStaple => "Clients that check revocation will ask the responder themselves.",
            Self::KeyShare => "The larger ClientHello may span two packets, which some middleboxes drop.",
            Self::LargerInitials(_) => "On a path with a smaller MTU the handshake fails.",
            Self::OmitIntermediates { .. } => "Works only with clients that already hold them.",
            Self::TrustAnchorIds => {
                "Helps only clients that hold the intermediate and name it. Today Chrome names only roots."
            }
            Self::Abridge => "Every client must hold the same list of CAs, and none does yet.",
            Self::Dictionary => "Every client must hold the same dictionary. It was trained without this chain.",
            Self::MerkleTree(Signature::MTC_LANDMARK) => {
                "Only for clients that hold a recent landmark: others need a standalone or a classical chain."
            }
            Self::MerkleTree(_) => "Clients without Merkle Tree Certificates need a classical chain beside it.",
            _ if self.standing() == Standing::Draft => "FN-DSA is not a final standard yet: these are sizes only.",
            _ => return Vec::new(),
        };
        vec![caveat.into()]
    }
}
