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

pub(crate) use engine::RunSummary;
use engine::{Engine, Until};
pub(crate) use link::Losses;
pub(crate) use phases::{Branch, branches, other_phases, range};
#[cfg(test)]
pub(crate) use tests::server_writes;

use crate::{
    base::units::Nanos,
    model::{
        handshake::Handshake,
        network::{LossProcess, Network, Transport, Trial},
        trace::{Exchange, Trace, Vantage},
    },
};

/// Runs one trial until nothing more happens, and records its packets.
pub(crate) fn simulate(handshake: &Handshake, network: &Network, trial: Trial) -> Exchange {
    let losses = Losses::drawn(&LossProcess::new(network), trial);
    let packets = match Simulator::new(handshake, network) {
        Simulator::Tcp(mut engine) => engine.record(&losses),
        Simulator::Lwip(mut engine) => engine.record(&losses),
        Simulator::Quic(mut engine) => engine.record(&losses),
        Simulator::Eap(mut engine) => engine.record(&losses),
    };
    let trace = Trace { vantage: Vantage::Model, packets };
    Exchange { handshake: handshake.clone(), network: network.clone(), trace }
}

/// The times of [`simulate`] without its packets, for a search that runs the engine often.
pub(crate) fn summarize(handshake: &Handshake, network: &Network, trial: Trial) -> RunSummary {
    Simulator::new(handshake, network).run(Losses::drawn(&LossProcess::new(network), trial))
}

/// When the client has received the server flight in the first trial. The run stops there.
pub(crate) fn handshake_time(handshake: &Handshake, network: &Network) -> Option<Nanos> {
    let losses = Losses::drawn(&LossProcess::new(network), Trial::default());
    Simulator::new(handshake, network).run_until(&losses, Until::ServerFlight).timing.handshake
}

/// The round trips until the client has received the server flight, on the lossless and unlimited path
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

    #[inline]
    fn run_until(&mut self, losses: &Losses, until: Until) -> RunSummary {
        match self {
            Self::Tcp(engine) => engine.run(losses, until),
            Self::Lwip(engine) => engine.run(losses, until),
            Self::Quic(engine) => engine.run(losses, until),
            Self::Eap(engine) => engine.run(losses, until),
        }
    }
}
