//! A question about a server: how its chain is changed, how TLS is set up, and over which network it goes.
//!
//! Each setting is one row of `setting.rs`, from which its flag, help and parser follow. A [`Scenario`] is the defaults
//! under some settings, and a [`Subject`] is a chain with what was observed of its server. Every command takes the two
//! through one negotiation to a [`Setup`]. A [`Plan`] adds the flights and a [`Prediction`] runs them. A [`Grid`] is every
//! combination of several settings, `config` reads settings from a file, and `device` turns a profile into compute time.

mod conditions;
mod config;
mod declaration;
mod defaults;
pub(crate) mod device;
mod doubts;
mod eap;
mod estate;
mod files;
mod flags;
mod grid;
mod headroom;
mod inventory;
mod plan;
mod prediction;
pub(crate) mod probes;
mod setting;
mod setup;
mod subject;
#[cfg(test)]
mod tests;
mod trust;
pub(crate) mod value;

use std::sync::Arc;

pub(crate) use config::{Config, ConfigLine};
pub(crate) use declaration::{Declaration, Heading, InReplay, Reach};
pub(crate) use eap::Margin;
pub(crate) use estate::{Estate, Fixed, LinkKind, Service};
pub(crate) use files::{Files, FromFile, SecondChain, Terminal, captured_client, shown};
pub(crate) use flags::{FileFlag, ScenarioFlags, Variant};
pub(crate) use grid::{Grid, NamedSubject};
pub(crate) use headroom::Stair;
pub(crate) use inventory::{Skip, Skipped, Stored, files_in};
pub(crate) use plan::Plan;
pub(crate) use prediction::{GIVES_UP, ORDINARY_RATE, Prediction};
pub(crate) use setting::{Key, Setting};
pub(crate) use setup::Setup;
pub(crate) use subject::{Keys, SentChains, Subject};
pub(crate) use trust::{TrustList, TrustSource, reaches_public_root};

use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::network::{BySide, Network, Side, Transport},
    pki::{
        algorithm::Policy,
        chain::{Chain, Omit},
        issue::{Scts, Target},
    },
    scenario::device::DeviceProfile,
    tls::{
        self, Forwarding,
        compress::{Listing, Samples},
        dissect::Version,
        program::Program,
    },
};

const TLS12: Setting = Setting::Tls(Version::Tls12);

/// The defaults, changed by the settings that were given.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scenario {
    pub(crate) target: Option<Target>,
    pub(crate) scts: Scts,
    pub(crate) omit: Omit,
    pub(crate) second_chain: Option<SecondChain>,
    pub(crate) cross_signs: bool,
    /// The roots that each end holds, where a flag says.
    pub(crate) trust: BySide<Option<TrustList>>,
    pub(crate) policy: Option<Policy>,
    pub(crate) programs: BySide<Option<Arc<Program>>>,
    /// What the server passes the client's certificate on to, and how.
    pub(crate) backend: Option<Arc<Program>>,
    pub(crate) forwarding: Option<Forwarding>,
    /// In place of the backend's own.
    pub(crate) header_limit: Option<Bytes>,
    /// Whether the server leaves out its intermediates for a client that names them.
    pub(crate) has_trust_anchor_ids: bool,
    /// What abridged certificates and a dictionary would be made from.
    pub(crate) ca_bundle: Option<Arc<Listing>>,
    pub(crate) samples: Option<Arc<Samples>>,
    pub(crate) abridges: bool,
    pub(crate) has_dictionary: bool,
    pub(crate) client_chain: Option<Arc<Chain>>,
    pub(crate) client_target: Option<Target>,
    pub(crate) tls: tls::Options,
    pub(crate) network: Network,
    pub(crate) devices: BySide<Option<Arc<DeviceProfile>>>,
    /// In the order applied. Whatever is not here was assumed.
    pub(crate) given: Vec<Setting>,
}

impl Scenario {
    /// This scenario with further settings; a later one replaces an earlier one of its kind.
    pub(crate) fn with<'a>(&self, settings: impl IntoIterator<Item = &'a Setting>) -> Self {
        let mut scenario = self.clone();
        for setting in settings {
            setting.apply(&mut scenario);
            scenario.given.retain(|earlier| earlier.key() != setting.key());
            scenario.given.push(setting.clone());
        }
        scenario
    }

    /// As if the settings that `is_dropped` picks had not been given.
    pub(crate) fn without(&self, is_dropped: impl Fn(&Setting) -> bool) -> Self {
        Self::default().with(self.given.iter().filter(|setting| !is_dropped(setting)))
    }

    /// The program at one end.
    pub(crate) fn program(&self, side: Side) -> &Arc<Program> {
        self.programs[side].as_ref().unwrap_or_else(|| match self.network.transport {
            Transport::Tcp | Transport::Quic if self.programs[side.peer()].is_none() => Program::generic(),
            transport => Program::default_for(transport, side),
        })
    }

    /// The server that a named client meets.
    pub(crate) fn server_of_named_clients(&self) -> &Program {
        self.programs[Side::Server]
            .as_ref()
            .unwrap_or_else(|| Program::default_for(self.network.transport, Side::Server))
    }

    /// The program at one end, if the user or the transport says which real one it is.
    pub(crate) fn named(&self, side: Side) -> Option<&Arc<Program>> {
        let is_named = self.programs[side].is_some() || self.network.transport == Transport::EapTls;
        Some(self.program(side)).filter(|program| is_named && !program.is_generic())
    }

    pub(crate) fn names_a_program(&self) -> bool {
        Side::BOTH.iter().any(|&side| self.named(side).is_some())
    }

    pub(crate) fn is_given(&self, key: Key) -> bool {
        self.given.iter().any(|setting| setting.key() == key)
    }

    /// The flags that give this scenario.
    pub(crate) fn words(&self) -> Vec<String> {
        self.given.iter().flat_map(Setting::words).collect()
    }

    /// Refuses settings that are impossible, or that would silently do nothing.
    pub(crate) fn validate(&self) -> Result<()> {
        for key in self.given.iter().map(Setting::key) {
            if let Some(needed) = key.declaration().needs.iter().find(|&&needed| !self.is_given(needed)) {
                return Err(Error::usage(format!("{key} needs {needed}")));
            }
        }
        if let Some(setting) =
            self.given.iter().find(|setting| needs_tls13(setting)).filter(|_| self.given.contains(&TLS12))
        {
            return Err(Error::usage(format!("{} needs TLS 1.3, and --tls is 1.2", setting.words().join(" "))));
        }
        if self.abridges && self.has_dictionary {
            return Err(Error::usage("--abridge and --dictionary are two ways to compress: give one"));
        }
        let (client, server) = (Side::Client, Side::Server);
        for (program, role) in
            [(&self.programs[client], client), (&self.programs[server], server), (&self.backend, server)]
        {
            program.iter().try_for_each(|program| program.check_role(role))?;
        }
        let has_header_limit =
            |it: &Program| it.end(Side::Server, None).limits.iter().any(|limit| limit.of.is_of_http());
        if let Some(backend) = self.backend.as_ref().filter(|backend| !has_header_limit(backend)) {
            return Err(Error::usage(format!("--forward-to: no limit on the headers of {} is known", backend.title)));
        }
        if self.tls.starttls.is_some() && self.network.transport == Transport::Quic {
            return Err(Error::usage(tls::StartTls::NEEDS_TCP));
        }
        self.validate_eap()?;
        self.network.validate()
    }

    /// How the server passes the client's certificate on.
    pub(crate) fn forwarding(&self) -> Forwarding {
        self.forwarding.unwrap_or(self.program(Side::Server).end(Side::Server, None).forwards)
    }

    /// The same over QUIC, without the settings of TCP's hosts and packets.
    pub(crate) fn over_quic(&self) -> Self {
        let is_of_tcp = |it: &Setting| it.is_of_host() || it.key() == Key::Drop;
        self.without(is_of_tcp).with([&Setting::Transport(Transport::Quic)])
    }

    /// Whether a flag asks for what TLS 1.2 lacks.
    pub(crate) fn asks_for_tls13(&self) -> bool {
        self.given.iter().any(needs_tls13)
    }
}

/// Whether TLS 1.2 has no place for `setting`.
fn needs_tls13(setting: &Setting) -> bool {
    match setting {
        Setting::Kex(group) => group.code_point.is_some() && !group.is_tls12_curve(),
        Setting::Transport(transport) => *transport == Transport::Quic,
        Setting::Tls(version) => *version == Version::Tls13,
        Setting::HelloRetry(on) | Setting::TrustAnchorIds(on) | Setting::Abridge(on) | Setting::Dictionary(on) => *on,
        _ => false,
    }
}
