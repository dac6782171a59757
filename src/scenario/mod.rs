//! A question about a chain: how it is changed, how TLS is set up, and over which network it goes.
//!
//! Each setting is one row of `setting.rs`, from which its flag, help and parser follow. A [`Scenario`] is the defaults
//! under some settings, a [`Grid`] is every combination of several, and a [`Prediction`] is a chain planned and run in
//! one. `device` turns a profile into compute time.

mod declaration;
mod defaults;
pub(crate) mod device;
mod files;
mod flags;
mod grid;
mod headroom;
mod prediction;
mod setting;
mod value;

use std::sync::Arc;

pub(crate) use declaration::{Declaration, InReplay, Reach};
pub(crate) use files::{Files, FromFile, Terminal};
pub(crate) use flags::ScenarioFlags;
pub(crate) use grid::{Grid, NamedChain};
pub(crate) use prediction::Prediction;
pub(crate) use setting::{Key, Setting};

use crate::{
    base::error::{Error, Result},
    model::{
        handshake::Handshake,
        network::{BySide, Network},
    },
    pki::{
        chain::{Chain, Omit},
        issue::{self, Scts, Target},
    },
    scenario::device::DeviceProfile,
    tls,
};

/// The defaults, changed by the settings that were given.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scenario {
    pub(crate) target: Option<Target>,
    pub(crate) scts: Scts,
    pub(crate) omit: Omit,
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
    pub(crate) client: Option<Chain>,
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
        if let Some(setting) = self.given.iter().find(|setting| self.is_given(Key::Tls) && self.needs_tls13(setting)) {
            return Err(Error::usage(format!("{} needs TLS 1.3, and --tls is 1.2", setting.words().join(" "))));
        }
        self.network.validate()
    }

    /// Whether TLS 1.2 is in use, and has no place for `setting`.
    fn needs_tls13(&self, setting: &Setting) -> bool {
        match setting {
            _ if !self.tls.is_tls12() => false,
            Setting::Kex(group) => *group != self.tls.key_exchange(),
            Setting::Transport(transport) => !transport.traits().has_tls_records,
            setting => *setting == Setting::HelloRetry(true),
        }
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
            client: client.map(|chain| reissued(chain, self.client_target.as_ref(), Scts::Keep)).transpose()?,
        })
    }

    /// The flights of both sides, with the devices' compute time.
    pub(crate) fn plan(&self, chains: &SentChains) -> Result<Handshake> {
        self.validate()?;
        let client = chains.client.as_ref();
        let mut handshake = tls::plan(&chains.server, client, &self.tls, &self.network)?;
        let devices = BySide::from_fn(|side| self.devices[side].as_deref());
        device::charge(&mut handshake, devices, self.tls.key_exchange(), &chains.server, client)?;
        Ok(handshake)
    }
}
