//! Real handshakes through the real kernel: two fresh network namespaces, joined by a link in user space.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports, reason = "only Linux runs trials"))]

mod credential;
mod link;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod machine;
mod outcome;
mod pcapng;
mod support;
mod wire;

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use credential::Credential;
pub(crate) use credential::{KeySource, PrivateKey};
use link::TappedPacket;
pub(crate) use machine::LabMachine;
use outcome::View;
use support::LabLibrary;

use crate::{
    base::{
        error::{Error, Result},
        text::{named_enum, thousands},
        units::Nanos,
    },
    model::{
        handshake::Handshake,
        network::{BySide, Network, Side, Transport, Trial},
        trace::{Outcome, Vantage},
    },
    pki::chain::Chain,
    scenario::{Keys, Scenario, SentChains, Setup, Subject},
    tls,
};

/// Each trial has a client port of its own, and the capture of them all is built in memory.
const MAX_TRIALS: u32 = 10_000;
/// The link normally delivers within a tenth of this.
pub(crate) const STARVED: Nanos = Nanos::millis(3);

named_enum! {
    /// Where the capture is taken.
    Tap {
        Client = "client",
        Server = "server",
        /// Halfway along the delay, past the losses and the limited link of both directions.
        Between = "between",
    }
}

/// How a scenario is run.
pub(crate) struct LabOptions {
    pub(crate) keys: BySide<Option<PrivateKey>>,
    /// `None` is the first on PATH.
    pub(crate) openssl: Option<PathBuf>,
    pub(crate) tap: Tap,
    /// The first trial's random losses; further trials count on from it.
    pub(crate) first: Trial,
    pub(crate) trials: u32,
    /// When a handshake is given up.
    pub(crate) timeout: Nanos,
}

/// A scenario that the lab can run, with the chains that its peers will present.
pub(crate) struct Experiment<'a> {
    /// What the model expects the peers to send.
    pub(crate) planned: Handshake,
    pub(crate) network: &'a Network,
    pub(crate) settings: &'a LabOptions,
    /// With the server name filled in.
    tls: tls::Options,
    library: LabLibrary,
    server: Credential,
    client: Option<Credential>,
    /// ALPN names that bring the ClientHello to the length asked for.
    hello_padding: Vec<Vec<u8>>,
}

/// What all trials left.
pub(crate) struct Recording {
    /// pcapng, with the keys.
    pub(crate) capture: Vec<u8>,
    pub(crate) runs: Vec<TrialRun>,
    /// The implementation that ran, such as `rustls`.
    pub(crate) peers: String,
    pub(crate) key_sources: BySide<Option<KeySource>>,
}

/// One trial.
pub(crate) struct TrialRun {
    pub(crate) trial: Trial,
    pub(crate) client: SocketAddr,
    /// Why the server never held the client's Finished.
    pub(crate) failure: Option<String>,
    /// The longest that a packet waited past its time, for want of a processor.
    pub(crate) lateness: Nanos,
    pub(crate) had_real_time_priority: bool,
    pub(crate) observed: Outcome,
    frames: Vec<TappedPacket>,
}

impl<'a> Experiment<'a> {
    pub(crate) fn new(chain: &Chain, scenario: &'a Scenario, settings: &'a LabOptions) -> Result<Self> {
        let subject = Arc::new(Subject::from(chain.clone()));
        let sent = Arc::unwrap_or_clone(subject.chains(scenario, Keys::Real)?);
        let (server, client) = (sent.server.clone(), sent.client.clone());
        let server = Credential::new(server, settings.keys[Side::Server].as_ref())?;
        let client = client.map(|chain| Credential::new(chain, settings.keys[Side::Client].as_ref())).transpose()?;
        let chains = SentChains {
            server: server.chain.clone(),
            other: None,
            client: client.as_ref().map(|client| client.chain.clone()),
            ..sent
        };
        // A refusal does not count here: the lab's peers accept any algorithm, or say so when they start.
        let setup = Setup::new(&subject, scenario.clone(), Arc::new(chains));
        Ok(Self {
            planned: setup.flights()?,
            library: LabLibrary::of(scenario)?,
            network: &scenario.network,
            settings,
            tls: tls::Options { server_name: setup.planner().server_name(), ..scenario.tls.clone() },
            hello_padding: hello_padding(setup)?,
            server,
            client,
        })
    }

    /// Runs the trials side by side, and calls `finished` after each.
    pub(crate) fn run(&self, machine: &LabMachine, comment: &str, finished: &(dyn Fn() + Sync)) -> Result<Recording> {
        let (mut recording, keys) = machine.run(self, finished)?;
        let mut frames: Vec<TappedPacket> = recording.runs.iter_mut().flat_map(|run| run.frames.drain(..)).collect();
        frames.sort_by_key(|frame| frame.at);
        let capture = |place: Tap| pcapng::write(frames.iter().filter(|frame| frame.place == place), &keys, comment);
        let at_client = View::of(&capture(Tap::Client)?, Vantage::Client, self.network.rtt)?;
        let at_server = View::of(&capture(Tap::Server)?, Vantage::Server, self.network.rtt)?;
        if self.tls.staple.is_some() && !self.tls.resume && at_client.misses_a_staple() {
            return Err(Error::usage(
                "--staple was not sent: OpenSSL staples only a real response for the leaf, given with --key",
            ));
        }
        for run in &mut recording.runs {
            run.observed = outcome::merged(run.client, run.failure.is_none(), &at_client, &at_server);
        }
        recording.capture = capture(self.settings.tap)?;
        Ok(recording)
    }

    fn credential(&self, side: Side) -> Option<&Credential> {
        match side {
            Side::Client => self.client.as_ref(),
            Side::Server => Some(&self.server),
        }
    }
}

impl LabOptions {
    /// Refuses what the lab cannot do as asked. It is quick, and needs nothing of the machine.
    pub(crate) fn validate(&self, scenario: &Scenario) -> Result<()> {
        support::check(scenario)?;
        if !(1..=MAX_TRIALS).contains(&self.trials) {
            return Err(Error::limit(format!("--trials must be between 1 and {}", thousands(MAX_TRIALS.into()))));
        }
        if !(Nanos::millis(1)..=Nanos::secs(600)).contains(&self.timeout) {
            return Err(Error::usage("--timeout must be between 1ms and 10min"));
        }
        for (side, flag, reissues) in [
            (Side::Server, "--key", scenario.target.is_some()),
            (Side::Client, "--client-key", scenario.client_target.is_some()),
        ] {
            if reissues && self.keys[side].is_some() {
                return Err(Error::usage(format!("a chain under another algorithm gets a new key: leave {flag} out")));
            }
        }
        if self.openssl.is_some() && LabLibrary::of(scenario)? != LabLibrary::OpenSsl {
            return Err(Error::usage("--openssl needs --stack openssl"));
        }
        Ok(())
    }
}

impl From<Side> for Tap {
    fn from(side: Side) -> Self {
        match side {
            Side::Client => Self::Client,
            Side::Server => Self::Server,
        }
    }
}

fn hello_padding(mut setup: Setup) -> Result<Vec<Vec<u8>>> {
    let Some(wanted) = setup.scenario.tls.client_hello.take() else { return Ok(Vec::new()) };
    let natural = setup.flights()?.client_hello_bytes().unwrap_or_default();
    // QUIC requires ALPN (RFC 9001, 8.1).
    support::hello_padding(natural, wanted, setup.scenario.network.transport == Transport::Quic)
}
