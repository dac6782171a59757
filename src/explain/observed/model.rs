//! The engine's inputs as the capture and the flags give them, and its run.

use std::sync::Arc;

use super::{
    account::Account,
    departure::Departure,
    ending::Ending,
    path::{has_timestamps, ip_version},
    stall::NarrowHop,
    thresholds::TIMER_LATENESS,
    timeline::{Timeline, Transmission},
    writes::{self, Cuts},
};
use crate::{
    base::{
        error::Result,
        units::{Bytes, Nanos, Segments},
    },
    capture::SynOptions,
    explain::Code,
    model::{
        handshake::{Flight, FlightKind, Handshake},
        judge::{self, ModelComparison, Terms},
        network::{
            BySide, CongestionControl, DEFAULT_MSS, DropList, Host, Network, PacketClass, QUIC_MIN_DATAGRAM, QuicStack,
            Side, TcpStack, Transport, Trial,
        },
        sim,
        trace::{Exchange, Outcome, PacketKind},
    },
    scenario::{Key, Scenario, Setting},
    tls::Stack,
};

/// Bounds the windows that are tried when lost packets blur the end of the first burst.
const MAX_WINDOWS: usize = 6;
/// Two ticks of the clock in TCP timestamps: less pacing than this does not show that a sender paces.
const MIN_PACING: Nanos = Nanos::millis(2);

/// Finds all but the rarest outcome of a race between timers.
const MAX_PHASES: usize = 24;
const TIMER_PHASE: &str = "timer phase";
pub(crate) const PAUSE_IN_FLIGHT: &str = "a pause inside the flight";

/// The engine's run on an observed handshake.
pub(crate) struct Model {
    pub(crate) exchange: Exchange,
    pub(crate) outcome: Outcome,
    pub(crate) agreement: ModelComparison,
    /// Whether it gives the time at which the server had the client's certificate, where there is one.
    pub(super) complete_agrees: Option<bool>,
    /// Whether the time fits only as it copied a pause inside the server's flight, where a rule of TCP may hide.
    copies_a_pause: bool,
    /// The network before the flags replaced parts of it.
    pub(crate) inferred: Network,
    pub(super) cuts: Cuts,
    /// The inputs for which several values were tried, and this one kept because it fits.
    pub(crate) fitted: Vec<&'static str>,
}

/// What the model is made from.
pub(super) struct Clues<'e, 'a> {
    pub(super) timeline: &'e Timeline<'a>,
    pub(super) departure: &'e Departure<'e, 'a>,
    pub(super) account: &'e Account,
    pub(super) narrow: Option<NarrowHop>,
    pub(super) observed: &'e Outcome,
}

impl Model {
    /// Where the capture leaves a choice open, the likeliest one that fits is taken; if none fits, the likeliest.
    pub(super) fn fit(evidence: &Clues<'_, '_>, given: &[Setting]) -> Result<Box<Self>> {
        if evidence.timeline.is_fast_open() {
            return Err(crate::Error::input("TCP Fast Open is not modelled"));
        }
        let server = |setting: &Setting| match setting {
            Setting::Stack(named) | Setting::Server(named) => Some(named.value.behaviour(None).stack.clone()),
            _ => None,
        };
        let stack = given.iter().rev().find_map(server);
        let uncut = evidence.handshake();
        let networks = evidence.networks();
        let (mut best, mut first): (Option<Box<Self>>, _) = (None, None);
        for cuts in Cuts::candidates(evidence.timeline, stack, evidence.departure.receive_window().is_some()) {
            let handshake = cuts.apply(&uncut, &evidence.account.breaks);
            for inferred in &networks {
                let mut model = Self::run(evidence, &handshake, &cuts, inferred, given)?;
                if let Some(first) = first.as_ref() {
                    model.fitted = model.differences(first);
                }
                if model.misfit() == (false, false) {
                    return Ok(model);
                }
                first.get_or_insert_with(|| (inferred.clone(), cuts.clone()));
                best = best.filter(|best| best.misfit() <= model.misfit()).or(Some(model));
            }
        }
        let best = best.ok_or_else(|| crate::Error::input("the capture shows no flight to model"))?;
        Ok(best.at_fitting_phase(evidence, given).unwrap_or(best))
    }

    /// The same inputs with the hosts' timers at a phase that fits, if one does.
    fn at_fitting_phase(&self, evidence: &Clues<'_, '_>, given: &[Setting]) -> Option<Box<Self>> {
        let handshake = &self.exchange.handshake;
        let networks = sim::other_phases(handshake, &self.inferred, Trial::default()).take(MAX_PHASES);
        let mut models =
            networks.filter_map(|network| Self::run(evidence, handshake, &self.cuts, &network, given).ok());
        let mut fitting = models.find(|model| model.misfit() == (false, false))?;
        fitting.fitted = [&self.fitted[..], &[TIMER_PHASE]].concat();
        Some(fitting)
    }

    fn run(
        evidence: &Clues<'_, '_>,
        handshake: &Handshake,
        cuts: &Cuts,
        inferred: &Network,
        given: &[Setting],
    ) -> Result<Box<Self>> {
        let network = with_given(inferred, given);
        network.validate()?;
        let exchange = sim::simulate(handshake, &network, Trial::default());
        let outcome = exchange.outcome();
        let done = evidence.observed.timing.handshake.unwrap_or(Nanos::NEVER);
        let after_loss = evidence.timeline.losses().any(|lost| lost.packet.sent < done);
        let jitter = evidence.account.total(Code::Jitter);
        let terms =
            Terms { network: &network, observed_rtt: inferred.rtt, after_loss, copied_ends: cuts.copied(), jitter };
        let mut agreement = ModelComparison::of(evidence.observed, &outcome, terms);
        // Times that the capture's own timestamps contradict bear nothing out.
        agreement.time_agrees.take_if(|agrees| *agrees && evidence.account.is_contradicted);
        let complete = evidence.observed.timing.complete.zip(evidence.account.client_flight.as_ref());
        let complete_agrees = complete.map(|(time, waits)| {
            let later: Nanos = waits.iter().filter(|wait| wait.code == Code::Jitter).map(|wait| wait.time).sum();
            let after_loss = evidence.timeline.losses().any(|lost| lost.packet.sent < time);
            judge::same_time(Some(time.saturating_sub(jitter + later)), outcome.timing.complete, after_loss)
        });
        let copies_a_pause = agreement.tolerance_ms.is_some_and(|tolerance| evidence.account.paused > tolerance);
        let (inferred, cuts) = (inferred.clone(), cuts.clone());
        Ok(Box::new(Self {
            exchange,
            outcome,
            agreement,
            complete_agrees,
            copies_a_pause,
            inferred,
            cuts,
            fitted: Vec::new(),
        }))
    }

    fn differences(&self, (network, cuts): &(Network, Cuts)) -> Vec<&'static str> {
        let (own, other) = (self.inferred.hosts[Side::Server], network.hosts[Side::Server]);
        let inputs = [
            (Key::Initcwnd, own.initcwnd != other.initcwnd),
            (Key::Nagle, own.nagle != other.nagle),
            (Key::Cc, own.congestion_control != other.congestion_control),
            (Key::QuicStack, self.inferred.quic.stacks != network.quic.stacks),
            (Key::Stack, self.cuts != *cuts),
        ];
        inputs.into_iter().filter(|&(_, differs)| differs).map(|(key, _)| key.name()).collect()
    }

    /// A pause that was copied cannot bear the model out, though it can fail to.
    pub(crate) fn agrees(&self) -> Option<bool> {
        self.agreement.agrees().filter(|&agrees| !(agrees && self.copies_a_pause))
    }

    /// Whether it gives the observed packets and time, so that a figure from it holds for this handshake.
    pub(crate) fn reproduces(&self) -> bool {
        self.agreement.time_agrees.is_some() && self.misfit() == (false, false)
    }

    /// What it takes over from the capture, and so cannot be said to predict.
    pub(crate) fn copied(&self) -> Vec<&'static str> {
        let has_delay =
            |side| self.exchange.handshake.flights.iter().any(|it| it.from == side && it.delay > Nanos::ZERO);
        let inputs = [
            ("flight sizes", true),
            (Code::ServerTime.name(), has_delay(Side::Server)),
            (Code::ClientTime.name(), has_delay(Side::Client)),
            (
                TIMER_PHASE,
                self.inferred.hosts[Side::Client].timer_phase.is_some() && !self.fitted.contains(&TIMER_PHASE),
            ),
            (PAUSE_IN_FLIGHT, self.copies_a_pause),
            ("losses", self.inferred.drops != DropList::default()),
            ("writes", !self.cuts.copied().is_empty()),
        ];
        inputs.into_iter().filter(|&(_, is_copied)| is_copied).map(|(name, _)| name).collect()
    }

    /// Whether the handshake failed in a way that the engine lacks, so that any time from it would mislead.
    pub(crate) fn misses(&self, ending: Ending) -> bool {
        ending.is_failure() && !self.inferred.black_hole
    }

    fn misfit(&self) -> (bool, bool) {
        let ModelComparison { segments_agree, round_trips_agree, time_agrees, .. } = self.agreement;
        (segments_agree == Some(false), [time_agrees, round_trips_agree].contains(&Some(false)))
    }

    /// The stack whose writes the model used, if it did not copy them.
    pub(crate) fn stack(&self) -> Option<&Arc<Stack>> {
        self.cuts.stack.as_ref()
    }
}

/// The flights through the last Finished, without the messages and records that neither the engine nor a fold reads.
pub(super) fn outline(handshake: &Handshake) -> Handshake {
    let flights = handshake.through_finished().iter();
    let outline = |flight: &Flight| Flight {
        joined: flight.joined,
        writes: flight.writes.clone(),
        ..Flight::new(flight.from, flight.kind, flight.after)
    };
    Handshake { flights: flights.map(outline).collect() }
}

fn with_given(inferred: &Network, given: &[Setting]) -> Network {
    if given.is_empty() {
        return inferred.clone();
    }
    let mut network = Scenario { network: inferred.clone(), ..Scenario::default() }.with(given).network;
    let has = |key| given.iter().any(|setting| setting.key() == key);
    if has(Key::Loss) && !has(Key::Drop) {
        network.drops = DropList::default();
    }
    Network { transport: inferred.transport, ..network }
}

impl Clues<'_, '_> {
    /// The observed flights through the last Finished, with the time that their senders took.
    fn handshake(&self) -> Handshake {
        let mut flights = outline(&self.timeline.connection.handshake).flights;
        let seen = &self.timeline.connection.handshake.flights;
        for ((flight, seen), &delay) in flights.iter_mut().zip(seen).zip(&self.account.delays) {
            flight.delay = delay;
            // lwIP opens its window record by record.
            if self.timeline.connection.syn[Side::Client].is_some_and(|syn| stack_of(syn).is_lwip()) {
                flight.records.clone_from(&seen.records);
            }
            if flight.kind != FlightKind::Server {
                writes::copy(self.timeline, flight);
            }
        }
        Handshake { flights }
    }

    /// The networks that the capture allows, the likeliest first.
    fn networks(&self) -> Vec<Network> {
        let mut networks = vec![self.network()];
        let has_lwip = networks[0].has_lwip();
        let mut vary = |count: usize, change: &dyn Fn(&mut Network, usize)| {
            if count > 1 {
                networks = networks.iter().flat_map(|network| std::iter::repeat_n(network, count)).cloned().collect();
            }
            networks.iter_mut().zip((0..count).cycle()).for_each(|(network, choice)| change(network, choice));
        };
        let windows = self.windows();
        vary(windows.len(), &|network, choice| network.hosts[Side::Server].initcwnd = windows[choice]);
        match self.timeline.connection.transport {
            Transport::Quic => vary(QuicStack::RULE_SETS.len(), &|network, choice| {
                network.quic.stacks = BySide::both(QuicStack::RULE_SETS[choice])
            }),
            Transport::Tcp if self.account.total(Code::Pacing) >= MIN_PACING => {
                // Of Linux's controls, only BBR paces without the fq queue discipline.
                let controls = [CongestionControl::Bbr, CongestionControl::Cubic];
                vary(controls.len(), &|network, choice| {
                    network.hosts[Side::Server].congestion_control = controls[choice]
                });
            }
            // A device's small window cuts the flight much as Nagle's rule does.
            Transport::Tcp if self.departure.nagle.is_none() && has_lwip => {
                vary(2, &|network, choice| network.hosts[Side::Server].nagle = choice == 1);
            }
            Transport::Tcp | Transport::EapTls => {}
        }
        networks
    }

    fn windows(&self) -> Vec<Segments> {
        let usual = Network::default().hosts[Side::Server].initcwnd;
        let least = self.timeline.transport().least_window();
        let segments =
            |count: usize| Segments(u32::try_from(count).unwrap_or(u32::MAX)).clamp(least, Segments::UNLIMITED);
        let burst = &self.departure.first_burst;
        match self.departure.window() {
            None => {
                let (least, most) = (usual.max(segments(*burst.start())), usual.max(segments(*burst.end())));
                // Pacing keeps a window from showing: it may have held the whole flight.
                let whole =
                    (self.account.total(Code::Pacing) > Nanos::ZERO).then(|| segments(self.departure.packets.len()));
                let mut windows: Vec<_> =
                    [least, most].into_iter().chain(whole.filter(|&whole| whole > most)).collect();
                windows.dedup();
                windows
            }
            Some(range) => {
                let mut windows: Vec<Segments> = range.rev().take(MAX_WINDOWS).map(segments).collect();
                windows.sort_by_key(|&window| window != usual);
                windows
            }
        }
    }

    fn network(&self) -> Network {
        let (timeline, connection) = (self.timeline, self.timeline.connection);
        let mut network = Network {
            transport: connection.transport,
            ip: ip_version(connection),
            rate: timeline.path.rate.map(|rate| rate.bits),

            ..Network::default()
        };
        if let Some(syn) = connection.syn[Side::Client] {
            stack_of(syn).apply(&mut network.hosts[Side::Client]);
        }
        network.hosts[Side::Client].tcp.timestamps = has_timestamps(connection);
        if timeline.path.has_rtt {
            network.rtt = timeline.path.rtt().max(Nanos::micros(1));
        }
        match connection.transport {
            Transport::Tcp => self.set_up_tcp(&mut network),
            Transport::Quic => self.set_up_quic(&mut network),
            Transport::EapTls => {}
        }
        match self.narrow {
            Some(narrow) => {
                network.path_mtu =
                    narrow.mtu(self.observed.timing.handshake.is_some()).or(Some(narrow.vanishes - Bytes(1)));
                network.black_hole = !narrow.adapted;
            }
            None => network.drops = drops(timeline),
        }
        network
    }

    fn set_up_tcp(&self, network: &mut Network) {
        if let Some(full) = self.timeline.path.full[Side::Server] {
            network.mtu = (full + network.tcp_overhead()).min(Bytes(65_535));
        }
        network.hosts[Side::Server].nagle = self.departure.nagle == Some(true);
        if network.hosts[Side::Client].tcp.stack.is_lwip() {
            return self.set_up_device(&mut network.hosts[Side::Client]);
        }
        network.hosts[Side::Client].receive_window = self.departure.receive_window();
        let is_clients_stall = |flight: usize| self.timeline.connection.handshake.flights[flight].from == Side::Client;
        let mut waits = self.account.waits.iter().chain(self.account.client_flight.iter().flatten());
        network.hosts[Side::Client].nagle =
            waits.any(|wait| wait.code == Code::Nagle && wait.flight.is_some_and(is_clients_stall));
    }

    /// Its SYN gives its window and its MSS, and an ACK that it delayed gives the phase of its timer.
    fn set_up_device(&self, host: &mut Host) {
        let (timeline, syn) = (self.timeline, self.timeline.connection.syn[Side::Client].unwrap_or_default());
        (host.receive_window, host.tcp.mss) = (Some(syn.window.max(Bytes(256))), syn.mss.or(host.tcp.mss));
        host.tcp.send_buffer = host.tcp.send_buffer.max(host.tcp.mss.unwrap_or_default() * 2);
        let is_delayed = |sent: &&Transmission<'_>| {
            sent.packet.kind == PacketKind::Ack && timeline.silence_before(&sent.packet) >= TIMER_LATENESS
        };
        if let Some(tick) = timeline.sent[Side::Client].iter().find(is_delayed) {
            let period = host.tcp.min_ack_delay.0;
            host.timer_phase = Some(Nanos((period - tick.packet.sent.0 % period) % period));
        }
    }

    fn set_up_quic(&self, network: &mut Network) {
        let timeline = self.timeline;
        let first = timeline.sent[Side::Client].first().map(|first| first.packet.payload.max(QUIC_MIN_DATAGRAM));
        let largest = self.departure.packets.iter().map(|sent| sent.packet.payload.max(QUIC_MIN_DATAGRAM)).max();
        network.quic.initial_datagram = first;
        network.quic.server_datagram = largest;
        network.quic.retry = timeline.retry().is_some();
        network.quic.token = timeline.has_token();
        network.mtu = network.mtu.max(first.max(largest).unwrap_or_default() + network.udp_overhead());
    }
}

/// Whose TCP sends a SYN with these options. lwIP offers only its MSS, and a window scale where it is built with one.
fn stack_of(syn: SynOptions) -> TcpStack {
    match (syn.window_scale, syn.timestamps, syn.window.0) {
        (None, false, _) if syn.mss <= Some(DEFAULT_MSS) => TcpStack::Lwip,
        (None, false, ..16_384) => TcpStack::EspIdf,
        (Some(_), false, _) if !syn.sack => TcpStack::Lwip,
        (Some(8), false, _) => TcpStack::Windows,
        (Some(5 | 6), true, 65_535) => TcpStack::Apple,
        _ => TcpStack::Linux,
    }
}

/// The lost packets by the names that `--drop` takes.
fn drops(timeline: &Timeline<'_>) -> DropList {
    let mut drops = DropList::default();
    for (lost, class, ordinal) in numbered_losses(timeline) {
        drops.push(lost.packet.from, class, ordinal);
    }
    drops
}

/// Each lost packet, with its class and its ordinal among its sender's packets of that class.
pub(super) fn numbered_losses<'t, 'a>(timeline: &'t Timeline<'a>) -> Vec<(&'t Transmission<'a>, PacketClass, u32)> {
    let mut numbered = Vec::new();
    for side in Side::BOTH {
        let (mut opening, mut data) = (0, 0);
        for sent in &timeline.sent[side] {
            let (class, count) = match sent.packet.kind {
                PacketKind::Syn | PacketKind::SynAck => (PacketClass::Open, &mut opening),
                _ if sent.packet.payload > Bytes::ZERO => (PacketClass::Data, &mut data),
                _ => continue,
            };
            *count += 1;
            numbered.extend(sent.loss.map(|_| (sent, class, *count)));
        }
    }
    numbered
}
