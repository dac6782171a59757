//! The packet-level event engine. It has no I/O and no clock, and sees lengths, never certificates.

mod eap;
mod engine;
mod link;
mod path;
mod phases;
mod quic;
mod script;
mod tcp;
#[cfg(test)]
mod tests;

use std::ops::BitOr;

pub(crate) use engine::RunSummary;
use engine::{Engine, Until};
pub(crate) use link::Losses;
pub(crate) use phases::{Branch, branches, other_phases, range};

use crate::{
    base::units::Nanos,
    model::{
        handshake::Handshake,
        network::{LossProcess, Network, Transport, Trial},
        trace::{Exchange, Trace, Vantage},
    },
};

/// The same expression for whichever engine a [`Simulator`] holds.
macro_rules! with_engine {
    ($simulator:expr, $engine:ident => $body:expr) => {
        match $simulator {
            Simulator::Tcp($engine) => $body,
            Simulator::Lwip($engine) => $body,
            Simulator::Quic($engine) => $body,
            Simulator::Eap($engine) => $body,
        }
    };
}

/// Runs one trial until nothing more happens, and records its packets.
pub(crate) fn simulate(handshake: &Handshake, network: &Network, trial: Trial) -> Exchange {
    let losses = Losses::drawn(&LossProcess::new(network), trial);
    let packets = with_engine!(&mut Simulator::new(handshake, network), engine => engine.record(&losses));
    let trace = Trace { vantage: Vantage::Model, packets };
    Exchange { handshake: handshake.clone(), network: network.clone(), trace }
}

/// The times of [`simulate`] without its packets, for a search that runs the engine often.
pub(crate) fn summarize(handshake: &Handshake, network: &Network, trial: Trial) -> RunSummary {
    Simulator::new(handshake, network).run(Losses::drawn(&LossProcess::new(network), trial))
}

/// When the client holds the server flight in the first trial. The run stops there.
pub(crate) fn handshake_time(handshake: &Handshake, network: &Network) -> Option<Nanos> {
    let losses = Losses::drawn(&LossProcess::new(network), Trial::default());
    Simulator::new(handshake, network).run_until(&losses, Until::ServerFlight).timing.handshake
}

/// The round trips until the client holds the server flight, on the lossless and unlimited path
/// and without compute time. `None` if it never does, as in a black hole.
pub(crate) fn round_trips(handshake: &Handshake, network: &Network) -> Option<u32> {
    ideal_run(handshake, network).round_trips
}

/// One run on that path, and without compute time.
pub(crate) fn ideal_run(handshake: &Handshake, network: &Network) -> RunSummary {
    let mut handshake = std::borrow::Cow::Borrowed(handshake);
    if handshake.flights.iter().any(|flight| flight.delay.0 > 0) {
        handshake.to_mut().flights.iter_mut().for_each(|flight| flight.delay.0 = 0);
    }
    summarize(&handshake, &network.ideal(), Trial::default())
}

/// The engine of one handshake on one network. Further trials reuse its buffers.
pub(crate) enum Simulator<'a> {
    #[expect(private_interfaces, reason = "only this module looks inside")]
    Tcp(Engine<'a, tcp::Socket>),
    #[expect(private_interfaces, reason = "only this module looks inside")]
    Lwip(Engine<'a, tcp::DeviceOrServer>),
    #[expect(private_interfaces, reason = "only this module looks inside")]
    Quic(Engine<'a, quic::QuicEndpoint>),
    #[expect(private_interfaces, reason = "only this module looks inside")]
    Eap(Engine<'a, eap::EapEndpoint>),
}

impl<'a> Simulator<'a> {
    pub(crate) fn new(handshake: &'a Handshake, network: &Network) -> Self {
        match network.transport {
            Transport::Tcp if network.has_lwip() => Self::Lwip(Engine::new(handshake, network)),
            Transport::Tcp => Self::Tcp(Engine::new(handshake, network)),
            Transport::Quic => Self::Quic(Engine::new(handshake, network)),
            Transport::EapTls => Self::Eap(Engine::new(handshake, network)),
        }
    }

    /// Runs to the last milestone, or to the end if the conversation closes its connection.
    pub(crate) fn run(&mut self, losses: Losses) -> RunSummary {
        self.run_until(&losses, Until::LastMilestone)
    }

    /// The same for one of `trials` in each of `simulators`, a step of each in turn.
    pub(crate) fn run_abreast(simulators: &mut [Self], trials: &[Losses]) {
        for (simulator, losses) in simulators.iter_mut().zip(trials) {
            with_engine!(simulator, engine => engine.start(losses, Until::LastMilestone));
        }
        let advance = |simulator: &mut Self| with_engine!(simulator, engine => engine.advance());
        while simulators.iter_mut().map(advance).fold(false, BitOr::bitor) {}
    }

    /// Of the latest run.
    #[inline]
    pub(crate) fn summary(&self) -> RunSummary {
        with_engine!(self, engine => engine.summary())
    }

    fn run_until(&mut self, losses: &Losses, until: Until) -> RunSummary {
        with_engine!(self, engine => {
            engine.start(losses, until);
            while engine.advance() {}
        });
        self.summary()
    }
}
