//! What a change does to a population of clients.

use std::{io::Read, time::Duration};

use super::{Chain, Client, Scenario};
use crate::{
    Error,
    model::network::Side,
    scenario::{Key, Setting},
    tasks::impact::{
        self, report,
        visitors::{Counts, Population, ReadOptions, VisitorReader},
    },
    tls::program::Catalogue,
};

/// What the report calls them.
const SOURCE: &str = "visitors";

/// Runs each visitor before and after the scenario's change of algorithms, as `certflight impact` does. Without
/// `visitors` it takes the command's assumed mix.
pub fn impact(chain: &Chain, scenario: &Scenario, visitors: Option<&Visitors>) -> Result<Impact, Error> {
    let is_target = |setting: &Setting| setting.key() == Key::To;
    let targets: Vec<Setting> = scenario.flags.given.iter().filter(|it| is_target(it)).cloned().collect();
    let asked = scenario.flags.without(is_target);
    let population = match visitors {
        Some(Visitors(own)) if own.is_empty() => return Err(Error::usage("there are no visitors")),
        Some(Visitors(own)) => own.clone(),
        None => Population::assumed(Catalogue::built_in(), &asked, asked.programs[Side::Client].as_slice())?,
    };
    impact::impact("chain".into(), &chain.0, &asked, &targets, population).map(|report| Impact(Box::new(report)))
}

/// Who connects, and from how far. The default has nobody.
#[derive(Clone, Debug, Default)]
pub struct Visitors(Population);

/// The result of [`impact()`].
#[derive(Clone, Debug)]
pub struct Impact(Box<report::Impact>);

/// What a change does to some connections. Shares are of all of them, those of unknown clients included.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Effect {
    /// How many there are.
    pub connections: u64,
    /// Those that fail after the change, whether or not they fail today.
    pub cannot_connect_percent: f64,
    /// Those that wait at least half a round trip longer, or 40 ms.
    pub slower_percent: f64,
    /// Those that connect, and rely on post-quantum keys alone for authentication.
    pub post_quantum_percent: f64,
    /// Of those that connect before and after.
    pub median_added_time: Option<Duration>,
    /// The same at the 95th percentile.
    pub p95_added_time: Option<Duration>,
}

/// The same for one client's connections.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClientImpact {
    /// Such as `Chrome 156`.
    pub title: String,
    /// Its shares are of this client's connections.
    pub effect: Effect,
    /// Why most of those fail that do.
    pub reason: Option<String>,
}

impl Visitors {
    /// Reads a log or a capture in any form that `--visitors` knows. Those without an RTT get the scenario's, or
    /// else the command's built-in spread.
    pub fn read(input: impl Read) -> Result<Self, Error> {
        let options = ReadOptions::default();
        let mut reader = VisitorReader::new(Catalogue::built_in(), &options);
        reader.read(SOURCE.into(), input)?;
        reader.finish().map(Self)
    }

    /// Adds `connections` of one client over one round-trip time.
    pub fn add(&mut self, client: &Client, rtt: Duration, connections: u32) -> Result<(), Error> {
        self.0.sources = vec![SOURCE.into()];
        self.0.add_client(client.0.value.clone(), rtt.into(), connections)
    }
}

impl Effect {
    fn of(effect: &report::Effect) -> Self {
        Self {
            connections: effect.connections,
            cannot_connect_percent: effect.cannot_connect_percent,
            slower_percent: effect.slower_percent,
            post_quantum_percent: effect.post_quantum_percent,
            median_added_time: effect.added_ms.p50.map(Into::into),
            p95_added_time: effect.added_ms.p95.map(Into::into),
        }
    }
}

impl Impact {
    /// The result in one sentence.
    pub fn verdict(&self) -> &str {
        &self.0.verdict
    }

    /// On all connections.
    pub fn effect(&self) -> Effect {
        Effect::of(&self.0.first)
    }

    /// The connections of clients that are not known. They count neither as failed nor as slower, and may be either.
    pub fn unknown_percent(&self) -> f64 {
        self.0.first.unknown_percent
    }

    /// Whether the log had a line for each request, so that the counts and shares are of those.
    pub fn counts_requests(&self) -> bool {
        self.0.counts == Counts::Requests
    }

    /// The commonest first.
    pub fn clients(&self) -> Vec<ClientImpact> {
        let export = |row: &report::ClientEffect| ClientImpact {
            title: row.client.clone(),
            effect: Effect::of(&row.effect),
            reason: row.reason.clone(),
        };
        self.0.changes.iter().take(1).flat_map(|change| &change.by_client).map(export).collect()
    }

    /// Everything, with the fixes, as `impact --json` prints it.
    pub fn to_json(&self) -> String {
        super::json(&self.0)
    }
}
