//! A chain in a scenario, planned and run. Every "what if" is another one of these.

use std::sync::Arc;

use super::{Scenario, SentChains, Setting};
use crate::{
    base::{
        error::Result,
        units::{Bytes, Nanos},
    },
    model::{
        handshake::{Flight, FlightKind, Handshake},
        network::{Network, Side, Trial},
        sim,
        trace::{Exchange, Outcome},
    },
};

/// What the model says of one chain in one scenario.
#[derive(Clone, Debug)]
pub(crate) struct Prediction {
    pub(crate) scenario: Scenario,
    pub(crate) chains: Arc<SentChains>,
    pub(crate) handshake: Handshake,
    pub(crate) round_trips: Option<u32>,
    /// Without loss, rate limit or compute time: only the protocols make it wait.
    pub(crate) ideal: Exchange,
    pub(crate) ideal_outcome: Outcome,
}

impl Prediction {
    pub(crate) fn new(scenario: Scenario, chains: Arc<SentChains>) -> Result<Self> {
        let handshake = scenario.plan(&chains)?;
        let ideal = sim::simulate(&handshake.instant(), &scenario.network.ideal(), Trial::default());
        let round_trips = sim::round_trips(&handshake, &scenario.network);
        Ok(Self { scenario, chains, handshake, round_trips, ideal_outcome: ideal.outcome(), ideal })
    }

    /// The same chains under further settings, which must not be ones that change a chain.
    pub(crate) fn with<'a>(&self, settings: impl IntoIterator<Item = &'a Setting>) -> Result<Self> {
        Self::new(self.scenario.with(settings), Arc::clone(&self.chains))
    }

    pub(crate) fn network(&self) -> &Network {
        &self.scenario.network
    }

    /// When the client holds the server flight if nothing is lost.
    pub(crate) fn lossless_time(&self) -> Option<Nanos> {
        sim::summarize(&self.handshake, &self.network().lossless(), Trial::default()).timing.handshake
    }

    /// Whether both sides finish if nothing is lost. A slow link or device can outlast a peer's patience.
    pub(crate) fn finishes(&self) -> bool {
        let timing = sim::summarize(&self.handshake, &self.network().lossless(), Trial::default()).timing;
        timing.finished().is_some()
    }

    /// One run on the scenario's own path, with its losses.
    pub(crate) fn trial(&self, trial: Trial) -> Exchange {
        sim::simulate(&self.handshake, self.network(), trial)
    }

    pub(crate) fn flight_bytes(&self) -> Bytes {
        self.handshake.bytes_of(FlightKind::Server)
    }

    /// The last ClientHello, with its header.
    pub(crate) fn client_hello_bytes(&self) -> Bytes {
        self.handshake.client_hello_bytes().unwrap_or_default()
    }

    /// The segments or datagrams of the server flight; under TLS 1.2, of the first of its two.
    pub(crate) fn segments(&self) -> usize {
        let end = self.handshake.flights_of(FlightKind::Server).next().and_then(Flight::end);
        let packets = self.ideal_outcome.server_flight.iter();
        packets.filter(|packet| end.is_some_and(|end| packet.end <= (end.stream, end.offset))).count()
    }

    pub(crate) fn least_round_trips(&self) -> u32 {
        self.network().traits().opening_round_trips + self.handshake.flights_of(FlightKind::Server).count() as u32
    }

    /// The largest message or record that `side` receives before the handshake is over.
    pub(crate) fn buffer_needed(&self, side: Side) -> Bytes {
        let flights = self.handshake.flights.iter().filter(|flight| flight.from == side.peer());
        let flights = flights.filter(|flight| flight.kind.is_handshake() || flight.kind == FlightKind::Tickets);
        let sizes = flights.flat_map(|flight| {
            flight.messages.iter().map(|message| message.length).chain(flight.records.iter().copied())
        });
        sizes.max().unwrap_or_default()
    }

    /// When the client holds the server flight on the ideal path; [`Nanos::NEVER`] if it does not.
    pub(crate) fn ideal_handshake(&self) -> Nanos {
        self.ideal_outcome.timing.handshake.unwrap_or(Nanos::NEVER)
    }

    /// When each side holds the other's Finished on the ideal path.
    pub(crate) fn ideal_complete(&self) -> Nanos {
        self.ideal_outcome.timing.finished().unwrap_or(Nanos::NEVER)
    }

    /// The same on the lossless path, at its rate and without compute time.
    pub(crate) fn limited_complete(&self) -> Nanos {
        if self.network().rate.is_none() {
            return self.ideal_complete();
        }
        let limited = sim::summarize(&self.ideal.handshake, &self.network().lossless(), Trial::default());
        limited.timing.finished().unwrap_or(Nanos::NEVER)
    }

    /// What `after` saves until the handshake is complete, on the lossless path at its rate.
    pub(crate) fn time_saved_by(&self, after: &Self) -> Nanos {
        self.limited_complete().saturating_sub(after.limited_complete())
    }

    /// The time that a limited link adds.
    pub(crate) fn link_time(&self) -> Nanos {
        match self.limited_complete() {
            Nanos::NEVER => Nanos::ZERO,
            time => time.saturating_sub(self.ideal_complete()),
        }
    }
}
