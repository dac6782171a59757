//! What a question is asked about: a chain, and what was observed of its server, its client and its path.
//!
//! A file shows only the chain. A live server or a capture shows settings too, and flags override those.

use std::sync::Arc;

use super::{Heading, Key, Scenario, SecondChain, Setting, TLS12, needs_tls13, probes::Probed};
use crate::{
    base::{error::Result, text::Origin, units::Bytes},
    model::network::{BySide, Transport},
    pki::{
        chain::Chain,
        issue::{self, Scts, Target},
    },
    tls::Trust,
};

/// The flags that change what is served. They never describe today.
const WHAT_IFS: [Key; 9] = [
    Key::To,
    Key::CrossSign,
    Key::ClientTo,
    Key::Scts,
    Key::SecondChain,
    Key::Pad,
    Key::TrustAnchorIds,
    Key::Abridge,
    Key::Dictionary,
];
/// These describe today's server where only its chain is known. Where the server was observed they are what-ifs too.
const OF_THE_SERVER: [Key; 9] = [
    Key::Omit,
    Key::Kex,
    Key::ServerGroups,
    Key::Compress,
    Key::Staple,
    Key::CaList,
    Key::AskCertificate,
    Key::QuicRetry,
    Key::ServerDatagram,
];

/// What a capture shows of its client.
const OF_THE_CLIENT: [Key; 11] = [
    Key::Client,
    Key::ClientHello,
    Key::ClientChain,
    Key::ClientTcp,
    Key::ClientTimestamps,
    Key::ClientMss,
    Key::ClientSendBuffer,
    Key::ClientNagle,
    Key::ReceiveWindow,
    Key::InitialDatagram,
    Key::QuicToken,
];

/// One server as it is today.
#[derive(Clone, Debug)]
pub(crate) struct Subject {
    pub(crate) chain: Chain,
    /// Each is measured or inferred. Empty for a file.
    pub(crate) observed: Vec<(Setting, Origin)>,
    /// The bytes of an observed server flight that the settings do not account for.
    pub(crate) unexplained: Bytes,
    /// What a live server did for each probe.
    pub(crate) probes: Option<Box<Probed>>,
    /// The chains of `--baseline`, whose roots clients hold today.
    pub(crate) replaces: Vec<Chain>,
}

/// How the keys and signatures of a re-issued chain are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keys {
    Real,
    /// The same lengths in microseconds. Only real keys compress to the byte.
    Filler,
}

/// The chains as they go on the wire. Making them is the slow step, so keep them while only other settings change.
#[derive(Clone, Debug)]
pub(crate) struct SentChains {
    pub(crate) server: Chain,
    /// The server's other chain, and whether that stands first in its configuration.
    pub(crate) other: Option<(Chain, bool)>,
    pub(crate) client: Option<Chain>,
    pub(crate) trust: Trust,
    /// For each verifier, the algorithm of its peer's root, if that is another than today.
    pub(crate) new_roots: BySide<Option<String>>,
}

impl From<Chain> for Subject {
    fn from(chain: Chain) -> Self {
        Self { chain, observed: Vec::new(), unexplained: Bytes::ZERO, probes: None, replaces: Vec::new() }
    }
}

impl Subject {
    /// The observed settings that still hold under the flags of `asked`.
    pub(crate) fn observed_under(&self, asked: &Scenario) -> impl Iterator<Item = &(Setting, Origin)> {
        let seen = |it: &(Setting, Origin)| if let Setting::Transport(seen) = it.0 { Some(seen) } else { None };
        let has_other_transport = asked.is_given(Key::Transport)
            && self.observed.iter().find_map(seen).is_some_and(|it| it != asked.network.transport);
        let has_groups = [Key::Kex, Key::ServerGroups, Key::ClientGroups].iter().any(|&key| asked.is_given(key));
        let is_overridden = move |setting: &Setting| match setting.key() {
            key if asked.is_given(key) => true,
            Key::Tls => asked.asks_for_tls13(),
            Key::ServerGroups => asked.is_given(Key::Kex),
            Key::Client | Key::Server => asked.is_given(Key::Stack),
            // These are of the client that was seen, and another negotiates for itself.
            Key::HelloRetry | Key::ClientHello => has_groups || asked.names_a_program(),
            Key::Rtt | Key::Mtu | Key::Rate | Key::Ipv6 => asked.is_given(Key::Path),
            Key::Starttls => asked.network.transport != Transport::Tcp,
            key => has_other_transport && (setting.is_of_host() || key.declaration().heading == Heading::Quic),
        };
        self.observed.iter().filter(move |(setting, _)| !is_overridden(setting))
    }

    /// The flags of `asked` on top of what was observed.
    pub(crate) fn scenario(&self, asked: &Scenario) -> Scenario {
        if self.observed.is_empty() {
            return asked.clone();
        }
        let observed = self.observed_under(asked).map(|(setting, _)| setting);
        let mut scenario = Scenario::default().with(observed.chain(&asked.given));
        scenario.tls.unexplained = self.unexplained;
        scenario
    }

    /// This server, with the client and the path of `other`, so that a comparison shows only what the servers differ in.
    pub(crate) fn in_place_of(&self, other: &Self, asked: &Scenario) -> Self {
        let transport = Setting::Transport(other.scenario(asked).network.transport);
        let own = self
            .observed_under(&asked.with([&transport]))
            .filter(|(setting, _)| is_of_server(setting))
            .cloned()
            .collect::<Vec<_>>();
        let lent = other.observed.iter().filter(|(setting, _)| !is_of_server(setting)).cloned();
        Self { observed: lent.chain(own).collect(), ..self.clone() }
    }

    /// The flags of `asked` that describe today: the path and the programs, and no change.
    pub(crate) fn today(&self, asked: &Scenario) -> Scenario {
        asked.without(|setting| {
            let key = setting.key();
            WHAT_IFS.contains(&key)
                || OF_THE_SERVER.contains(&key) && self.observed.iter().any(|(seen, _)| is_of_server(seen))
                // A server that was seen without TLS 1.3 was not seen over QUIC either, so that stays as asked.
                || self.lacks_tls13() && needs_tls13(setting) && key != Key::Transport
        })
    }

    /// Its chain, and a second one that a probe was sent.
    pub(crate) fn served(&self) -> Vec<Chain> {
        let second = self.observed.iter().find_map(|(setting, _)| match setting {
            Setting::SecondChain(SecondChain::File(file)) => Some(&*file.value),
            _ => None,
        });
        [&self.chain].into_iter().chain(second).cloned().collect()
    }

    /// The chains whose roots clients hold today.
    pub(super) fn predecessors(&self) -> &[Chain] {
        if self.replaces.is_empty() { std::slice::from_ref(&self.chain) } else { &self.replaces }
    }

    pub(crate) fn lacks_tls13(&self) -> bool {
        self.observed.iter().any(|(setting, _)| *setting == TLS12)
    }

    /// The sentence that qualifies every result for a server without TLS 1.3.
    pub(crate) fn version_note(&self, asked: &Scenario) -> Option<String> {
        let rest = match asked.asks_for_tls13() {
            true => "The new figures are for TLS 1.3, which you must enable.",
            false => "A post-quantum leaf needs TLS 1.3: --tls 1.3 shows it enabled.",
        };
        self.lacks_tls13().then(|| format!("Today the server speaks only TLS 1.2. {rest}"))
    }

    /// The observed settings of one origin, as flags.
    pub(crate) fn words(&self, asked: &Scenario, origin: Origin) -> Vec<String> {
        let own = self.observed_under(asked).filter(|(_, own)| *own == origin);
        own.map(|(setting, _)| setting.words().join(" ")).collect()
    }

    /// Re-issues and trims the server's chains and the client's.
    pub(crate) fn chains(&self, asked: &Scenario, keys: Keys) -> Result<Arc<SentChains>> {
        let scenario = self.scenario(asked);
        let client = scenario.client_chain.as_deref();
        let first = keys.reissue(&self.chain, scenario.target, scenario.scts)?;
        let client = client.map(|chain| keys.reissue(chain, scenario.client_target, Scts::Keep)).transpose()?;
        self.assemble(&scenario, first, self.second_chain(&scenario)?, client).map(Arc::new)
    }

    /// The chain of `--second-chain`, which may be made from today's.
    fn second_chain(&self, scenario: &Scenario) -> Result<Option<Chain>> {
        match &scenario.second_chain {
            Some(SecondChain::File(file)) => Ok(Some(Chain::clone(&file.value))),
            Some(SecondChain::Reissued(target)) => {
                Keys::Real.reissue(&self.chain, target.unless_current(), Scts::Keep).map(Some)
            }
            Some(SecondChain::Removed) | None => Ok(None),
        }
    }
}

fn is_of_server(setting: &Setting) -> bool {
    !OF_THE_CLIENT.contains(&setting.key()) && setting.key().declaration().heading != Heading::Network
}

impl Keys {
    pub(crate) fn reissue(self, chain: &Chain, target: Option<Target>, scts: Scts) -> Result<Chain> {
        match (self, target, scts) {
            (_, None, Scts::Keep) => Ok(chain.clone()),
            (Self::Real, ..) => issue::reissue(chain, target.as_ref(), scts).map(|issued| issued.chain),
            (Self::Filler, ..) => issue::resize(chain, target.as_ref(), scts),
        }
    }
}

impl SentChains {
    /// The server's, in the order of its configuration.
    pub(crate) fn held(&self) -> Vec<&Chain> {
        match &self.other {
            None => vec![&self.server],
            Some((other, false)) => vec![&self.server, other],
            Some((other, true)) => vec![other, &self.server],
        }
    }

    /// Whether the server sends the chain of `--second-chain`.
    pub(crate) fn sends_second(&self) -> bool {
        self.other.as_ref().is_some_and(|(_, is_first)| *is_first)
    }

    /// Makes the one at this place in [`Self::held`] the one that is sent.
    pub(super) fn serve(chains: &mut Arc<Self>, index: usize) {
        if chains.sends_second() != (index == 1)
            && let Self { server, other: Some((other, is_first)), .. } = Arc::make_mut(chains)
        {
            std::mem::swap(server, other);
            *is_first = !*is_first;
        }
    }
}
