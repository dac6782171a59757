//! A question about a chain: how it is changed, how TLS is set up, and over which network it goes.
//!
//! Each setting is one row of `setting.rs`, from which its flag, help and parser follow. A [`Scenario`] is the defaults
//! under some settings, a [`Grid`] is every combination of several, and a [`Prediction`] is a chain planned and run in
//! one. `config` reads settings from a file, and `device` turns a profile into compute time.

mod config;
mod declaration;
mod defaults;
pub(crate) mod device;
mod eap;
mod files;
mod flags;
mod grid;
mod headroom;
mod inventory;
mod plan;
mod prediction;
mod setting;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

pub(crate) use config::{Config, ConfigLine};
pub(crate) use declaration::{Declaration, InReplay, Reach};
pub(crate) use eap::Margin;
pub(crate) use files::{Files, FromFile, SecondChain, Terminal};
pub(crate) use flags::{ScenarioFlags, Variant};
pub(crate) use grid::{Grid, NamedChain};
pub(crate) use headroom::Stair;
pub(crate) use inventory::Stored;
pub(crate) use plan::Plan;
pub(crate) use prediction::Prediction;
pub(crate) use setting::{Key, Setting};

use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::network::{BySide, Network, Side},
    pki::{
        chain::{Chain, Omit},
        issue::{
            Scts, Target, {self},
        },
    },
    scenario::device::DeviceProfile,
    tls::{
        Forwarding,
        compress::{Listing, Samples},
        dissect::Version,
        program::Program,
        {self},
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

/// The chains as they go on the wire. Making them is the slow step, so keep them while only other settings change.
#[derive(Clone, Debug)]
pub(crate) struct SentChains {
    pub(crate) server: Chain,
    /// The server's other chain, and whether that stands first in its configuration.
    pub(crate) spare: Option<(Chain, bool)>,
    pub(crate) client: Option<Chain>,
}

impl SentChains {
    /// The server's, in the order of its configuration.
    pub(crate) fn held(&self) -> Vec<&Chain> {
        match &self.spare {
            None => vec![&self.server],
            Some((spare, false)) => vec![&self.server, spare],
            Some((spare, true)) => vec![spare, &self.server],
        }
    }

    /// Whether the server sends the chain of `--second-chain`.
    pub(crate) fn sends_second(&self) -> bool {
        self.spare.as_ref().is_some_and(|(_, is_first)| *is_first)
    }

    /// Makes the one at this place in [`Self::held`] the one that is sent.
    fn serve(chains: &mut Arc<Self>, index: usize) {
        if chains.sends_second() != (index == 1)
            && let Self { server, spare: Some((spare, is_first)), .. } = Arc::make_mut(chains)
        {
            std::mem::swap(server, spare);
            *is_first = !*is_first;
        }
    }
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

    /// As if these had not been given. That is enough for what named programs settle anew.
    pub(crate) fn forgetting(mut self, keys: &[Key]) -> Self {
        self.given.retain(|setting| !keys.contains(&setting.key()));
        self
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
            if let Some(program) = program.as_ref().filter(|program| !program.roles.contains(&role)) {
                return Err(Error::usage(format!(
                    "{} is not known as a {role}: `certflight programs` lists them",
                    program.title
                )));
            }
        }
        let has_header_limit = |it: &Program| it.behaviour(None).limits.iter().any(|limit| limit.of.is_of_http());
        if let Some(backend) = self.backend.as_ref().filter(|backend| !has_header_limit(backend)) {
            return Err(Error::usage(format!("--forward-to: no limit on the headers of {} is known", backend.title)));
        }
        if self.tls.starttls.is_some() && !self.network.traits().has_tls_records {
            return Err(Error::usage(tls::StartTls::NEEDS_TCP));
        }
        self.validate_eap()?;
        self.network.validate()
    }

    /// How the server passes the client's certificate on.
    pub(crate) fn forwarding(&self) -> Forwarding {
        self.forwarding.unwrap_or(self.program(Side::Server).behaviour(None).forwards)
    }

    /// The same before any chain is re-issued.
    pub(crate) fn before_change(&self) -> Self {
        Self { target: None, client_target: None, scts: Scts::Keep, ..self.clone() }
    }

    /// The same over QUIC, without the settings that were TCP's.
    pub(crate) fn over_quic(&self) -> Self {
        Self { network: self.network.over_quic(), ..self.clone() }.forgetting(&[Key::Initcwnd, Key::ClientInitcwnd])
    }

    /// Whether a flag asks for what TLS 1.2 lacks.
    pub(crate) fn asks_for_tls13(&self) -> bool {
        self.given.iter().any(needs_tls13)
    }

    /// The same at a server that has only TLS 1.2, without the flags that need more. QUIC has no such server.
    pub(crate) fn under_tls12(&self) -> Self {
        if !self.network.traits().has_tls_records {
            return self.clone();
        }
        Self::default().with(self.given.iter().filter(|setting| !needs_tls13(setting)).chain([&TLS12]))
    }

    /// Re-issues and trims `chain` and the client's chain.
    pub(crate) fn chains(&self, chain: &Chain) -> Result<SentChains> {
        let reissued = |chain: &Chain, target: Option<&Target>, scts| match (target, scts) {
            (None, Scts::Keep) => Ok(chain.clone()),
            _ => issue::reissue(chain, target, scts).map(|issued| issued.chain),
        };
        let client = self.client_chain.as_deref();
        Ok(SentChains {
            server: reissued(chain, self.target.as_ref(), self.scts)?.without(self.omit),
            spare: self.second(chain)?.map(|second| (second, false)),
            client: client.map(|chain| reissued(chain, self.client_target.as_ref(), Scts::Keep)).transpose()?,
        })
    }

    /// [`Self::chains`] at the same lengths and in microseconds, with filler for each new key and signature.
    pub(crate) fn resized_chains(&self, chain: &Chain) -> Result<SentChains> {
        let client = self.client_chain.as_deref();
        Ok(SentChains {
            server: issue::resize(chain, self.target.as_ref(), self.scts)?.without(self.omit),
            spare: self.second(chain)?.map(|second| (second, false)),
            client: client.map(|chain| issue::resize(chain, self.client_target.as_ref(), Scts::Keep)).transpose()?,
        })
    }

    /// The chain of `--second-chain`, which may be made from the `first`.
    pub(crate) fn second(&self, first: &Chain) -> Result<Option<Chain>> {
        let made = |second: &SecondChain| match second {
            SecondChain::File(file) => Ok(Chain::clone(&file.value)),
            SecondChain::Reissued(target) => match target.unless_current() {
                None => Ok(first.clone()),
                Some(target) => issue::reissue(first, Some(&target), Scts::Keep).map(|issued| issued.chain),
            },
        };
        Ok(self.second_chain.as_ref().map(made).transpose()?.map(|chain| chain.without(self.omit)))
    }
}

/// Whether TLS 1.2 has no place for `setting`.
fn needs_tls13(setting: &Setting) -> bool {
    match setting {
        Setting::Kex(group) => *group != group.parts()[0],
        Setting::Transport(transport) => !transport.traits().has_tls_records,
        Setting::Tls(version) => *version == Version::Tls13,
        setting => *setting == Setting::HelloRetry(true),
    }
}
