//! A chain in a scenario, planned and run. Every "what if" is another one of these.

use std::{ops::Deref, sync::Arc};

use super::{Keys, Plan, Scenario, Setting, Subject};
use crate::{
    base::{
        error::{Error, Result},
        text::thousands,
        units::{BitRate, Bytes, Nanos},
    },
    model::{
        handshake::{Flight, FlightKind},
        network::{Network, Side, Transport, Trial},
        sim,
        trace::{Exchange, Outcome, Packet, Timing},
    },
};

/// Each is kept with its ACK, several times over. This holds 100 MB each way at an MTU of 1,280.
const MAX_PACKETS: u64 = 200_000;

/// What bytes are priced at where no rate is given: that of Lighthouse's desktop profile, `desktopDense4G`.
pub(crate) const ORDINARY_RATE: BitRate = BitRate(10_000_000);

/// Why a handshake fails that nobody refuses.
pub(crate) const GIVES_UP: &str = "a side gives up before the handshake is over";

/// What the model says of one chain in one scenario.
#[derive(Clone, Debug)]
pub(crate) struct Prediction {
    pub(crate) plan: Plan,
    /// These and all times below hold if nobody refuses: see [`Plan::connects`].
    pub(crate) round_trips: Option<u32>,
    /// Those that the client's chain adds before the server has it.
    pub(crate) client_round_trips: u32,
    /// Without loss, rate limit or compute time: only the protocols make it wait.
    pub(crate) ideal: Exchange,
    pub(crate) ideal_outcome: Outcome,
}

impl Deref for Prediction {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

impl Plan {
    /// `None` if that is unknown.
    pub(crate) fn connects(&self) -> Option<bool> {
        if self.refusals.is_empty() && !self.finishes() { Some(false) } else { self.is_accepted() }
    }

    /// Why it does not connect, or may not, as a clause.
    pub(crate) fn failure(&self) -> Option<String> {
        let refusal = self.refusals.first().map(|refusal| refusal.reason.clone());
        let failure = refusal.or_else(|| (!self.finishes()).then(|| GIVES_UP.into()));
        failure.or_else(|| self.doubts.first().map(|doubt| doubt.reason.clone()))
    }

    pub(crate) fn network(&self) -> &Network {
        &self.scenario.network
    }

    /// The milestones if nothing is lost, at the link's rate and with compute time.
    pub(crate) fn steady(&self) -> Timing {
        sim::summarize(&self.handshake, &self.network().lossless(), Trial::default()).timing
    }

    /// Whether both sides finish if nothing is lost. A slow link or device can make a peer time out.
    pub(crate) fn finishes(&self) -> bool {
        self.steady().finished().is_some()
    }
}

impl Prediction {
    /// `subject` under the flags of `asked`.
    pub(crate) fn new(subject: &Arc<Subject>, asked: Scenario, keys: Keys) -> Result<Self> {
        Self::of(Plan::new(subject, asked, keys)?)
    }

    pub(crate) fn of(plan: Plan) -> Result<Self> {
        let packets = plan.handshake.flights.iter().map(Flight::bytes).sum::<Bytes>().0 / plan.scenario.network.mss().0;
        if packets > MAX_PACKETS {
            let [packets, most] = [packets, MAX_PACKETS].map(thousands);
            return Err(Error::usage(format!(
                "that is {packets} packets of data, and the limit is {most}: lower --request or --response, or raise --mtu"
            )));
        }
        let ideal = sim::simulate(&plan.handshake.instant(), &plan.scenario.network.ideal(), Trial::default());
        let run = sim::ideal_run(&plan.handshake, &plan.scenario.network);
        let client_round_trips = if plan.chains.client.is_some() { run.client_round_trips } else { 0 };
        Ok(Self { plan, round_trips: run.round_trips, client_round_trips, ideal_outcome: ideal.outcome(), ideal })
    }

    /// When both ends are done without loss, on a link of [`ORDINARY_RATE`]. `None` if the path has a rate of its own.
    pub(crate) fn ordinary_link_time(&self) -> Option<Nanos> {
        let network = Network { rate: Some(ORDINARY_RATE), ..self.network().lossless() };
        let timing = self
            .network()
            .rate
            .is_none()
            .then(|| sim::summarize(&self.handshake, &network, Trial::default()).timing)?;
        self.unless_refused(if self.chains.client.is_some() { timing.finished() } else { timing.handshake })
    }

    /// `value`, unless real programs would refuse: a handshake that fails has no time.
    pub(crate) fn unless_refused<T>(&self, value: Option<T>) -> Option<T> {
        value.filter(|_| !self.is_refused())
    }

    /// The round trips until each side has received the other's flight.
    pub(crate) fn all_round_trips(&self) -> Option<u32> {
        self.unless_refused(self.round_trips).filter(|_| self.finishes()).map(|trips| trips + self.client_round_trips)
    }

    /// The packets that a full queue drops, where nothing else is lost.
    pub(crate) fn overflow(&self) -> usize {
        let Some(_) = self.network().queue else { return 0 };
        let run = sim::simulate(&self.handshake, &self.network().lossless(), Trial::default());
        let is_dropped =
            |it: &&Packet| it.arrived.is_none() && self.network().path_mtu.is_none_or(|mtu| it.ip_bytes <= mtu);
        run.trace.packets.iter().filter(is_dropped).count()
    }

    /// The same chains under further settings, which must not be ones that change a chain.
    pub(crate) fn with<'a>(&self, settings: impl IntoIterator<Item = &'a Setting>) -> Result<Self> {
        Self::of(self.plan.with(settings)?)
    }

    /// When the client has received the server flight if nothing is lost.
    pub(crate) fn lossless_time(&self) -> Option<Nanos> {
        self.steady().handshake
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
        let (flights, transport) = (&self.handshake.flights, self.network().transport);
        let is_awaited =
            |it: &&Flight| it.from == Side::Server && matches!(it.kind, FlightKind::Preamble | FlightKind::Server);
        match transport {
            Transport::Tcp | Transport::Quic => {
                transport.opening_round_trips() + flights.iter().filter(is_awaited).count() as u32
            }
            // The identity, the ClientHello, the client's flight, and the ACK of the server's flight if that is last.
            Transport::EapTls => 3 + u32::from(flights.last().is_some_and(|last| last.from == Side::Server)),
        }
    }

    /// When the client has received the server flight on the ideal path; [`Nanos::NEVER`] if it does not.
    pub(crate) fn ideal_handshake(&self) -> Nanos {
        self.ideal_outcome.timing.handshake.unwrap_or(Nanos::NEVER)
    }

    /// When each side has received the other's Finished on the ideal path.
    pub(crate) fn ideal_complete(&self) -> Nanos {
        self.ideal_outcome.timing.finished().unwrap_or(Nanos::NEVER)
    }

    /// What `after` saves until the client holds the application's response, on the ideal path.
    pub(crate) fn response_saved_by(&self, after: &Self) -> Nanos {
        let times = self.ideal_outcome.timing.response.zip(after.ideal_outcome.timing.response);
        times.map_or(Nanos::ZERO, |(before, after)| before.saturating_sub(after))
    }

    /// [`Self::ideal_complete`] on the lossless path, at its rate and without compute time.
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
