//! The one list of what someone can change. Each has the setting that models it here, its words in `words.rs`, and
//! the real programs' settings in `recipes.rs`.

mod recipes;
mod words;

use schemars::JsonSchema;
use serde::Serialize;

use super::stall::{no_delay, smallest_window};
use crate::{
    base::{
        text::{distinct, named_enum},
        units::Bytes,
    },
    model::{
        handshake::Handshake,
        network::{CongestionControl, DropList, QUIC_MIN_DATAGRAM, Side, Transport, Trial},
        sim,
    },
    pki::{
        algorithm::{Family, Group, Signature},
        chain::{Level, Omit},
        issue::Target,
    },
    scenario::{FromFile, Prediction, Scenario, SecondChain, Setting, Setup},
    tls::{compress::Compression, dissect::Version, program::Program},
};

/// Listed from the least disruptive to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// Not to re-issue at all, where clients cannot be given a root.
    KeepChain,
    /// To make sure of what a probe cannot show: that the server could load the new key.
    CheckServer,
    /// That end gets the root of its peer's chain, beside those that it has.
    TrustRoot(Side),
    /// Beside the first: today's, or one under this algorithm.
    SecondChain(Option<Signature>),
    OmitDuplicates,
    OmitRoot,
    NoDelay(Side),
    ClampMss(Bytes),
    FragmentSize(Side, Bytes),
    Tls13,
    /// The backend's limit on the headers of a request.
    HeaderLimit(Bytes),
    /// That one of the program's [`upgrades`](crate::tls::program::Program::upgrades).
    Upgrade(Side, usize),
    /// The only group at both ends.
    OnlyGroup(Group),
    /// The server prefers it to its others.
    AddGroup(Group),
    SmallerDatagrams(Side),
    ClassicalGroup,
    NoRetry,
    /// The smallest initial window that fits, after all other changes.
    Window(Side),
    Compress(Compression),
    Token,
    NoCaList,
    NoStaple,
    NoPacing,
    KeyShare,
    ReceiveWindow,
    LargerInitials(Bytes),
    /// With the root, if that is sent.
    OmitIntermediates {
        root: bool,
    },
    Reissue(&'static [Level], Signature),
    /// The client's whole chain.
    ReissueClient(Signature),
    TrustAnchorIds,
    Abridge,
    Dictionary,
    MerkleTree(Signature),
    // Nobody can simply set these. They show what a captured handshake lost to each.
    NoLoss,
    FastLink,
}

named_enum! {
    /// Whether a change can be made today. A mix of changes has that of its least ready one.
    Standing {
        Shipping = "shipping",
        Draft = "draft",
        /// No specification has it.
        Experiment = "experiment",
    }
}

named_enum! {
    /// Who must act.
    Actor {
        /// Whoever runs the server.
        Operator = "you",
        Ca = "your CA",
        Clients = "clients",
        Network = "the network",
    }
}

/// A change as one piece of software takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Recipe {
    pub(crate) software: String,
    pub(crate) setting: String,
    /// Whether a test runs it on the real program and sees its effect.
    pub(crate) verified: bool,
}

/// One or more changes as a report gives them.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Proposal {
    pub(crate) title: String,
    /// What models it, when added to the same command.
    pub(crate) flags: Vec<String>,
    pub(crate) who: Vec<Actor>,
    pub(crate) standing: Standing,
    pub(crate) lowers_security: bool,
    /// What it costs or needs.
    pub(crate) caveats: Vec<String>,
    pub(crate) settings: Vec<Recipe>,
}

impl Change {
    pub(crate) fn who(self) -> &'static [Actor] {
        match self {
            Self::Window(Side::Client)
            | Self::NoDelay(Side::Client)
            | Self::FragmentSize(Side::Client, _)
            | Self::Upgrade(Side::Client, _)
            | Self::TrustRoot(Side::Client)
            | Self::SmallerDatagrams(Side::Client)
            | Self::KeyShare
            | Self::ReceiveWindow
            | Self::LargerInitials(_) => &[Actor::Clients],
            Self::MerkleTree(_) => &[Actor::Operator, Actor::Ca, Actor::Clients],
            Self::Tls13
            | Self::OnlyGroup(_)
            | Self::TrustAnchorIds
            | Self::Abridge
            | Self::Dictionary
            | Self::OmitIntermediates { .. } => &[Actor::Operator, Actor::Clients],
            Self::Reissue([Level::Leaf], _) => &[Actor::Operator, Actor::Ca],
            Self::SecondChain(Some(_)) => &[Actor::Operator, Actor::Ca],
            Self::Reissue([.., Level::Root], _) | Self::ReissueClient(_) => &[Actor::Ca, Actor::Clients],
            Self::Reissue(..) => &[Actor::Ca],
            Self::NoLoss | Self::FastLink => &[Actor::Network],
            _ => &[Actor::Operator],
        }
    }

    /// The setting on top of `scenario`, in which the [instant](Handshake::instant) `handshake` is sent.
    /// `None` if no setting has anything left to do.
    pub(crate) fn setting(self, scenario: &Scenario, handshake: &Handshake) -> Option<Setting> {
        let (omit, network) = (scenario.omit, &scenario.network);
        Some(match self {
            Self::KeepChain => scenario.target.map(|_| Setting::To(Target::default()))?,
            Self::CheckServer if scenario.programs[Side::Client].is_some() => {
                Setting::program(Side::Server, scenario.program(Side::Server))
            }
            Self::CheckServer => Setting::Stack(FromFile::named(&Program::generic().name, Program::generic().clone())),
            Self::OmitDuplicates => Setting::Omit(Omit { duplicates: true, ..omit }),
            Self::OmitRoot => Setting::Omit(Omit { root: true, ..omit }),
            Self::OmitIntermediates { root } => {
                Setting::Omit(Omit { intermediates: true, root: root || omit.root, ..omit })
            }
            Self::NoDelay(side) => network.hosts[side].nagle.then(|| no_delay(side))?,
            Self::FragmentSize(Side::Server, size) => Setting::FragmentSize(size),
            Self::FragmentSize(Side::Client, size) => Setting::ClientFragmentSize(size),
            Self::Tls13 => Setting::Tls(Version::Tls13),
            Self::ClassicalGroup => Setting::Kex(Group::X25519),
            Self::HeaderLimit(size) => Setting::HeaderLimit(size),
            Self::Upgrade(side, step) => Setting::program(side, scenario.program(side).upgrades().get(step)?),
            Self::OnlyGroup(group) => Setting::Kex(group),
            Self::AddGroup(group) => {
                let own = &scenario.program(Side::Server).end(Side::Server, None).groups;
                Setting::ServerGroups(
                    scenario.tls.groups[Side::Server].as_ref().unwrap_or(own).behind(group.code_point?),
                )
            }
            Self::SmallerDatagrams(Side::Server) => Setting::ServerDatagram(QUIC_MIN_DATAGRAM),
            Self::SmallerDatagrams(Side::Client) => Setting::InitialDatagram(QUIC_MIN_DATAGRAM),
            Self::NoRetry => Setting::QuicRetry(false),
            Self::Token => Setting::QuicToken(true),
            Self::KeyShare => Setting::HelloRetry(false),
            Self::ClampMss(mtu) => (network.transport == Transport::Tcp).then_some(Setting::Mtu(mtu))?,
            Self::Window(side) => {
                let window =
                    smallest_window(handshake, scenario, side).filter(|&it| it > network.hosts[side].initcwnd)?;
                if side == Side::Server { Setting::Initcwnd(window) } else { Setting::ClientInitcwnd(window) }
            }
            Self::ReceiveWindow => {
                let segments =
                    sim::simulate(handshake, &network.ideal(), Trial::default()).outcome().server_flight.len();
                // A sender fills a window with whole segments only.
                Setting::ReceiveWindow(network.mss() * (segments as u64 + 1))
            }
            Self::Compress(algorithm) => Setting::Compress(Some(algorithm)),
            Self::NoCaList => Setting::CaList(FromFile::none()),
            Self::NoStaple => Setting::Staple(FromFile::none()),
            Self::NoPacing => (network.hosts[Side::Server].congestion_control == CongestionControl::Bbr)
                .then_some(Setting::Cc(CongestionControl::Cubic))?,
            Self::LargerInitials(size) => Setting::InitialDatagram(size),
            Self::Reissue(levels, algorithm) => {
                let target = scenario.target.unwrap_or_default();
                Setting::To(levels.iter().fold(target, |target, &level| target.with(level, algorithm)))
            }
            Self::ReissueClient(algorithm) => Setting::ClientTo(Target::throughout(algorithm)),
            Self::SecondChain(algorithm) => Setting::SecondChain(SecondChain::Reissued(
                algorithm.map(Target::throughout).unwrap_or_default().into(),
            )),
            Self::TrustAnchorIds => Setting::TrustAnchorIds(true),
            Self::Abridge => Setting::Abridge(true),
            Self::Dictionary => Setting::Dictionary(true),
            Self::MerkleTree(proof) => {
                let leaf = scenario.target.and_then(|target| target.at(Level::Leaf));
                Setting::To(leaf.iter().fold(Target::throughout(proof), |target, &leaf| target.with(Level::Leaf, leaf)))
            }
            Self::TrustRoot(_) => return None,
            Self::NoLoss => (!network.drops.is_empty()).then(|| Setting::Drop(DropList::default()))?,
            Self::FastLink => network.rate.map(|_| Setting::Rate(None))?,
        })
    }

    /// The same on top of a prediction, which also knows the roots, and the spelling of a program.
    pub(crate) fn setting_for(self, prediction: &Prediction) -> Option<Setting> {
        match self {
            Self::TrustRoot(Side::Client) => Some(Setting::ClientTrust(prediction.with_root_installed(Side::Client))),
            Self::TrustRoot(Side::Server) => Some(Setting::ServerTrust(prediction.with_root_installed(Side::Server))),
            Self::Upgrade(..) => self.setting(&prediction.subject.scenario(&prediction.asked), &prediction.handshake),
            _ => self.setting(&prediction.scenario, &prediction.ideal.handshake),
        }
    }

    pub(crate) fn standing(self) -> Standing {
        match self {
            Self::Reissue(_, algorithm) if algorithm.family == Family::Falcon => Standing::Draft,
            Self::TrustAnchorIds | Self::Abridge | Self::MerkleTree(_) => Standing::Draft,
            Self::Dictionary => Standing::Experiment,
            _ => Standing::Shipping,
        }
    }
}

impl Proposal {
    /// `changes` came to `settings`, which gave the scenario `after`. A capture alone has no `setup`.
    pub(crate) fn of(changes: &[Change], settings: &[Setting], after: &Scenario, setup: Option<&Setup>) -> Self {
        let mut who: Vec<Actor> = changes.iter().flat_map(|change| change.who()).copied().collect();
        who.sort();
        who.dedup();
        Self {
            title: changes.iter().map(|change| change.title_in(after, setup)).collect::<Vec<_>>().join(" + "),
            flags: settings.iter().flat_map(Setting::words).collect(),
            who,
            standing: changes.iter().map(|change| change.standing()).max().unwrap_or(Standing::Shipping),
            lowers_security: false,
            caveats: distinct(changes.iter().flat_map(|change| change.caveats(after, setup))),
            settings: distinct(changes.iter().flat_map(|change| change.recipes(after, setup))),
        }
    }

    /// This one after `first`, without which it does not work. `settings` are those of both.
    pub(crate) fn after(self, first: &Self, settings: &[Setting]) -> Self {
        let mut who = [&first.who[..], &self.who].concat();
        who.sort();
        who.dedup();
        Self {
            title: format!("{}, then {}", first.title, self.title),
            flags: settings.iter().flat_map(Setting::words).collect(),
            who,
            caveats: distinct([&self.caveats[..], &first.caveats].concat()),
            settings: [&first.settings[..], &self.settings].concat(),
            ..self
        }
    }
}
