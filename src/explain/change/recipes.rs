//! The real settings that make a change. Those of programs stand in `programs/`, and those of TCP stacks here.

use std::sync::Arc;

use super::{Actor, Change, Recipe};
use crate::{
    base::{text::distinct, units::Bytes},
    model::network::{IpVersion, Network, QUIC_MIN_DATAGRAM, Side, TCP_HEADER, TcpStack, Transport},
    pki::algorithm::{Family, Signature, group_name},
    scenario::{Scenario, Setup},
    tls::{
        self,
        program::{Behaviour, Directive, KeyForm, Program},
    },
};

/// What stands for the names in a template's braces.
#[derive(Default)]
struct Values {
    size: Option<Bytes>,
    others: Vec<(&'static str, String)>,
}

/// The files that a setting names, unless the caller knows them.
const FILES: [(&str, &str); 5] = [
    ("second_chain", "classical.pem"),
    ("second_key", "classical.key"),
    ("chain", "chain.pem"),
    ("key", "leaf.key"),
    ("roots", "both-roots.pem"),
];

/// One that is marked as run has a test in `tests/external`.
fn run(software: &str, setting: impl Into<String>) -> Recipe {
    Recipe { software: software.into(), setting: setting.into(), verified: true }
}

fn not_run(software: &str, setting: impl Into<String>) -> Recipe {
    Recipe { verified: false, ..run(software, setting) }
}

impl Change {
    /// Those of the user's own program or its libraries, or else of some usual ones.
    pub(super) fn recipes(self, after: &Scenario, setup: Option<&Setup>) -> Vec<Recipe> {
        if let Some(recipe) = self.for_tcp(&after.network) {
            let lasting = if let Self::Window(side) = self { Some(after.network.hosts[side].initcwnd) } else { None };
            let lasting = lasting.map(|it| {
                not_run(
                    "networkd",
                    format!("InitialCongestionWindow={it}  # in [Route] or [DHCPv4]; outlasts a reboot"),
                )
            });
            return [recipe].into_iter().chain(lasting).collect();
        }
        let Some((directive, values)) = self.directive(after, setup) else { return Vec::new() };
        if self == Self::TrustRoot(Side::Client) && after.named(Side::Client).is_none() {
            return vec![not_run(
                "Debian",
                "cp root.pem /usr/local/share/ca-certificates/new.crt && update-ca-certificates",
            )];
        }
        let side = if self.who() == [Actor::Clients] { Side::Client } else { Side::Server };
        let named = match self {
            Self::HeaderLimit(_) => after.backend.as_ref(),
            // Keys are made with a tool, whatever serves them.
            Self::Reissue(..) => None,
            _ => after.named(side),
        };
        let quic = Some(after.network.quic.stacks[side]).filter(|_| after.network.transport == Transport::Quic);
        let quic = quic.and_then(|stack| Program::built_in(stack.name())).filter(|program| !program.is_generic());
        let can_precompress = setup.is_none_or(|it| tls::can_precompress(&it.chains.server, it.agreed.is_stapled));
        let recipe = |program: Arc<Program>| {
            let behaviour = program.end(side, None);
            let works = directive != Directive::Compress || can_precompress || !behaviour.compresses_in_advance;
            Recipe::of(behaviour, directive, &values).filter(|_| works)
        };
        match named.cloned().into_iter().chain(quic).find_map(recipe) {
            None if named.is_none() => distinct(Program::examples().filter_map(recipe)),
            own => Vec::from_iter(own),
        }
    }

    fn for_tcp(self, network: &Network) -> Option<Recipe> {
        let client = network.hosts[Side::Client];
        let window = client.receive_window.unwrap_or_default().0;
        Some(match (self, client.tcp.stack) {
            (Self::ReceiveWindow, TcpStack::EspIdf) => {
                not_run("ESP-IDF", format!("CONFIG_LWIP_TCP_WND_DEFAULT={window}  # TCP_WND"))
            }
            (Self::ReceiveWindow, TcpStack::Lwip) => not_run("lwIP", format!("#define TCP_WND {window}")),
            // A route's initrwnd can only lower the window. Linux offers about half of the buffer (tcp_win_from_space).
            (Self::ReceiveWindow, _) => not_run(
                "Linux",
                format!("setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){{{window}}}, sizeof(int)); /* before connect */"),
            ),
            (Self::NoDelay(Side::Client), stack) if stack.is_lwip() => {
                not_run("lwIP", "setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));")
            }
            (Self::ClampMss(mtu), _) => {
                default_route(network, &format!("mtu {} advmss {}", mtu.0, (mtu - network.ip.header() - TCP_HEADER).0))
            }
            (Self::Window(side), _) if network.transport == Transport::Tcp => {
                default_route(network, &format!("initcwnd {}", network.hosts[side].initcwnd))
            }
            _ => return None,
        })
    }

    fn directive(self, after: &Scenario, setup: Option<&Setup>) -> Option<(Directive, Values)> {
        let plain = |directive| (directive, Values::default());
        let sized = |directive, size| (directive, Values { size: Some(size), ..Values::default() });
        let with = |directive, name, value: String| (directive, Values { size: None, others: vec![(name, value)] });
        Some(match self {
            Self::OmitDuplicates | Self::OmitRoot => {
                with(Directive::ChainFile, "content", "the leaf, then each intermediate once".into())
            }
            Self::OmitIntermediates { .. } => with(Directive::ChainFile, "content", "the leaf alone".into()),
            Self::SecondChain(_) => plain(Directive::SecondChain),
            Self::TrustRoot(Side::Client) => plain(Directive::TrustServers),
            Self::TrustRoot(Side::Server) => plain(Directive::TrustClients),
            Self::OnlyGroup(group) => with(Directive::ServerGroups, "groups", group.to_string()),
            Self::AddGroup(_) => {
                let groups = after.tls.groups[Side::Server].as_ref()?.all().map(group_name);
                with(Directive::ServerGroups, "groups", groups.collect::<Vec<_>>().join(":"))
            }
            Self::SmallerDatagrams(_) => sized(Directive::InitialDatagram, QUIC_MIN_DATAGRAM),
            Self::HeaderLimit(size) => sized(Directive::HeaderLimit, size),
            Self::FragmentSize(_, size) => sized(Directive::FragmentSize, size),
            Self::Tls13 => plain(Directive::EnableTls13),
            Self::ClassicalGroup => plain(Directive::ClassicalGroup),
            Self::TrustAnchorIds => plain(Directive::TrustAnchorIds),
            Self::NoDelay(Side::Client) => plain(Directive::ClientNoDelay),
            Self::NoDelay(Side::Server) => plain(Directive::ServerNoDelay),
            Self::NoRetry => plain(Directive::NoRetry),
            Self::Window(side) => {
                let others = vec![("packets", after.network.hosts[side].initcwnd.to_string())];
                (Directive::InitialWindow, Values { size: Some(after.network.quic_window(side)), others })
            }
            Self::Compress(algorithm) => with(Directive::Compress, "code_point", algorithm.code_point().to_string()),
            Self::Token => plain(Directive::AddressTokens),
            Self::NoCaList => plain(Directive::NoCaList),
            Self::NoStaple => plain(Directive::NoStaple),
            Self::KeyShare => {
                with(Directive::KeyShare, "group", setup.map(|it| it.agreed.group).or(after.tls.group)?.to_string())
            }
            Self::LargerInitials(size) => sized(Directive::InitialDatagram, size),
            Self::Reissue(levels, Signature::P256) => with(Directive::NewP256Key, "level", levels[0].to_string()),
            Self::Reissue(levels, algorithm) if algorithm.family == Family::MlDsa => {
                // Not every server reads the form that OpenSSL writes by default.
                let form =
                    after.program(Side::Server).end(Side::Server, None).needed_key_form().unwrap_or(KeyForm::Seed);
                let others = vec![
                    ("level", levels[0].to_string()),
                    ("algorithm", algorithm.to_string()),
                    ("form", form.to_string()),
                ];
                (Directive::NewMlDsaKey, Values { size: None, others })
            }
            _ => return None,
        })
    }
}

impl Recipe {
    fn of(end: &Behaviour, directive: Directive, values: &Values) -> Option<Self> {
        let template = end.recipes.get(&directive)?;
        let setting = values.fill(&template.setting, Bytes(template.reserved_bytes.into()));
        Some(Self { software: template.software.clone(), setting, verified: template.verified })
    }

    /// The setting of one end for `directive`, with `values` in place of the names in its braces.
    pub(crate) fn filled(end: &Behaviour, directive: Directive, values: &[(&'static str, String)]) -> Option<Self> {
        Self::of(end, directive, &Values { size: None, others: values.to_vec() })
    }
}

impl Values {
    fn fill(&self, template: &str, reserved: Bytes) -> String {
        let sizes = self.size.map(|size| (size + reserved).0).into_iter();
        let sizes =
            sizes.flat_map(|bytes| [("bytes", bytes.to_string()), ("kibibytes", bytes.div_ceil(1_024).to_string())]);
        let fill = |text: String, (name, value): (&str, String)| text.replace(&format!("{{{name}}}"), &value);
        sizes
            .chain(self.others.clone())
            .chain(FILES.map(|(name, file)| (name, file.into())))
            .fold(template.into(), fill)
    }
}

/// Sets `metrics` on the default route until the next boot. Peers on the host's own subnet take another route.
fn default_route(network: &Network, metrics: &str) -> Recipe {
    let ip = if network.ip == IpVersion::V4 { "ip" } else { "ip -6" };
    run("Linux", format!("{ip} route change $({ip} route show default | head -1) {metrics}"))
}
