//! The path. A packet meets, in this order: loss, the limited link, jitter, a narrow hop halfway, and the delay.

use super::RunSummary;
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        network::{
            Bottleneck, BySide, IpVersion, Jitter, LossProcess, NamedDrops, Network, PacketClass, Phase, RandomDrops,
            Side, Trial,
        },
        trace::{Packet, PacketKind, Resend, Timing},
    },
};

/// The random losses of one trial.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Losses {
    pub(crate) draws: BySide<RandomDrops>,
    /// How many of each side's draws take effect; later ones are spared.
    pub(crate) allowed: BySide<u32>,
    /// It gives the jitter and the timers' phases, which are drawn only when they matter.
    pub(crate) trial: Trial,
}

/// What the path sees of a packet.
#[derive(Clone, Copy)]
pub(super) struct Travelling {
    pub(super) from: Side,
    pub(super) class: PacketClass,
    pub(super) ip_bytes: Bytes,
    pub(super) resend: Option<Resend>,
}

pub(super) struct Link<P> {
    now: Nanos,
    millis: u32,
    /// Whether nothing but random loss and delay is to be done to a packet.
    is_plain: bool,
    /// By receiver. Each direction keeps its order.
    in_flight: BySide<Vec<InFlight<P>>>,
    /// How many of those have arrived.
    taken: BySide<usize>,
    /// By sender.
    delay: BySide<Nanos>,
    bottleneck: Bottleneck,
    named: NamedDrops,
    jitter: Jitter,
    known_phases: BySide<Phase>,
    losses: Losses,
    is_blocked: bool,
    path_mtu: Bytes,
    /// The largest ICMP message of the narrow hop; `None` if it sends none.
    icmp_limit: Option<Bytes>,
    /// When the next ICMP message reaches each side. Those that overlap it say the same.
    too_big: BySide<Nanos>,
    /// The longest chain of crossings, each sent after the last arrived, that has reached each side.
    crossings: BySide<u32>,
    totals: RunSummary,
    recording: Option<Vec<Packet>>,
}

#[derive(Clone, Copy)]
struct InFlight<P> {
    arrival: Nanos,
    crossings: u32,
    packet: P,
}

impl Losses {
    #[inline]
    pub(crate) fn drawn(process: &LossProcess, trial: Trial) -> Self {
        let draws = BySide::from_fn(|side| process.draw(trial, side));
        Self { draws, allowed: BySide::both(u32::MAX), trial }
    }

    #[inline]
    fn drops(&mut self, from: Side, ordinal: u32) -> bool {
        let is_lost = self.draws[from].drops(ordinal) && self.allowed[from] > 0;
        self.allowed[from] -= u32::from(is_lost);
        is_lost
    }
}

impl<P: Copy> Link<P> {
    pub(super) fn new(network: &Network) -> Self {
        let outward = network.rtt / 2;
        // An ICMP error quotes as much as fits in the least MTU (RFC 1812, 4.3.2.3; RFC 4443, 2.4).
        let icmp_limit = Bytes(if network.ip == IpVersion::V4 { 576 } else { 1_280 });
        Self {
            now: Nanos::ZERO,
            millis: 0,
            is_plain: network.drops.is_empty()
                && network.rate.is_none()
                && network.path_mtu.is_none()
                && network.jitter == Nanos::ZERO,
            in_flight: BySide::from_fn(|_| Vec::with_capacity(32)),
            taken: BySide::default(),
            delay: BySide::from_fn(|side| if side == Side::Client { outward } else { network.rtt - outward }),
            bottleneck: Bottleneck::new(network),
            named: NamedDrops::new(network),
            jitter: Jitter::new(network),
            known_phases: BySide::from_fn(|side| network.hosts[side].timer_phase),
            losses: Losses::drawn(&LossProcess::new(network), Trial::default()),
            is_blocked: false,
            path_mtu: network.path_mtu.unwrap_or(Bytes(u64::MAX)),
            icmp_limit: (!network.black_hole).then_some(icmp_limit),
            too_big: BySide::default(),
            crossings: BySide::default(),
            totals: RunSummary::default(),
            recording: None,
        }
    }

    pub(super) fn restart(&mut self, losses: Losses) {
        self.advance(Nanos::ZERO);
        Side::BOTH.into_iter().for_each(|side| self.in_flight[side].clear());
        self.taken = BySide::default();
        self.bottleneck.reset();
        self.named.reset();
        self.jitter.reset();
        self.losses = losses;
        self.too_big = BySide::from_fn(|_| Nanos::NEVER);
        self.crossings = BySide::default();
        self.totals = RunSummary::default();
    }

    #[inline]
    pub(super) fn now(&self) -> Nanos {
        self.now
    }

    #[inline]
    pub(super) fn millis(&self) -> u32 {
        self.millis
    }

    /// For a timer that repeats with `period`. A run that never asks for it is the same at every phase.
    pub(super) fn phase(&mut self, side: Side, period: Nanos) -> Phase {
        self.totals.periods[side] = self.totals.periods[side].max((period.0 / 1_000_000) as u16);
        self.known_phases[side].or_else(|| self.losses.trial.phase(side))
    }

    /// Sends a packet. `describe` is called only while recording, to fill in its kind, payload, spans and ack.
    #[inline(always)]
    pub(super) fn send(&mut self, packet: P, envelope: Travelling, describe: impl FnOnce(&mut Packet)) {
        let Travelling { from, ip_bytes, resend, .. } = envelope;
        let is_lost = self.losses.drops(from, self.totals.packets[from]) | self.is_blocked;
        self.totals.packets[from] += 1;
        self.totals.ip_bytes += ip_bytes;
        self.totals.timeouts += u32::from(resend == Some(Resend::Timeout));
        let departure = if self.is_plain { (!is_lost).then_some(self.now) } else { self.departure(envelope, is_lost) };
        let fits = ip_bytes <= self.path_mtu;
        let arrival = departure.filter(|_| fits).map(|departure| departure + self.delay[from]);
        if let Some(arrival) = arrival {
            self.in_flight[from.peer()].push(InFlight { arrival, crossings: self.crossings[from] + 1, packet });
        }
        if self.recording.is_some() {
            describe(self.record(envelope, arrival));
        }
        if let (Some(departure), false) = (departure, fits) {
            self.bounce(from, departure, ip_bytes);
        }
    }

    #[inline(never)]
    fn departure(&mut self, Travelling { from, class, ip_bytes, .. }: Travelling, is_lost: bool) -> Option<Nanos> {
        let is_lost = is_lost | self.named.drops(from, class);
        let departure = (!is_lost).then(|| self.bottleneck.departure(self.now, from, ip_bytes))??;
        Some(self.jitter.delayed(departure, from, self.totals.packets[from], self.losses.trial))
    }

    /// Has the path drop the next packet, whatever chance says.
    pub(super) fn block_next(&mut self, is_blocked: bool) {
        self.is_blocked = is_blocked;
    }

    /// The last `count` packets are one datagram, which arrives only if all of them do.
    pub(super) fn lose_with_earlier(&mut self, count: usize) {
        self.is_blocked = false;
        if let Some([earlier @ .., last]) = self.recording.as_mut().and_then(|all| all.rchunks_mut(count).next()) {
            last.arrived.take_if(|_| earlier.iter().any(|packet| packet.arrived.is_none()));
        }
    }

    #[cold]
    fn record(&mut self, envelope: Travelling, arrived: Option<Nanos>) -> &mut Packet {
        let Travelling { from, ip_bytes, resend, .. } = envelope;
        let packet = Packet { arrived, ip_bytes, resend, ..Packet::new(from, PacketKind::Data, self.now) };
        self.recording.get_or_insert_default().push_mut(packet)
    }

    #[cold]
    fn bounce(&mut self, from: Side, departure: Nanos, ip_bytes: Bytes) {
        let Some(icmp_limit) = self.icmp_limit else { return };
        let arrival = departure + self.delay[from];
        self.too_big[from] = self.too_big[from].min(arrival);
        if let Some(packets) = &mut self.recording {
            let icmp = Packet::new(from.peer(), PacketKind::TooBig, departure + self.delay[from] / 2);
            packets.push(Packet { arrived: Some(arrival), ip_bytes: ip_bytes.min(icmp_limit), ..icmp });
        }
    }

    #[inline]
    pub(super) fn advance(&mut self, now: Nanos) {
        (self.now, self.millis) = (now, (now.0 / 1_000_000) as u32);
    }

    #[inline]
    pub(super) fn next_arrival(&self, to: Side) -> Nanos {
        self.in_flight[to].get(self.taken[to]).map_or(Nanos::NEVER, |next| next.arrival).min(self.too_big[to])
    }

    #[inline]
    pub(super) fn take_arrival(&mut self, to: Side) -> Option<P> {
        let next = *self.in_flight[to].get(self.taken[to]).filter(|next| next.arrival <= self.now)?;
        self.taken[to] += 1;
        self.crossings[to] = self.crossings[to].max(next.crossings);
        Some(next.packet)
    }

    /// The path's MTU, if an ICMP message has just arrived.
    #[inline]
    pub(super) fn take_too_big(&mut self, to: Side) -> Option<Bytes> {
        (self.too_big[to] <= self.now).then(|| {
            self.too_big[to] = Nanos::NEVER;
            // Halfway and back is one crossing.
            self.crossings[to] += 1;
            self.path_mtu
        })
    }

    /// By sender, lost packets included.
    pub(super) fn sent(&self) -> BySide<u32> {
        self.totals.packets
    }

    pub(super) fn crossings(&self, to: Side) -> u32 {
        self.crossings[to]
    }

    pub(super) fn summary(&self, timing: Timing, round_trips: Option<u32>) -> RunSummary {
        RunSummary { timing, round_trips, ..self.totals }
    }

    pub(super) fn start_recording(&mut self) {
        self.recording = Some(Vec::with_capacity(64));
    }

    pub(super) fn take_recording(&mut self) -> Vec<Packet> {
        let mut packets = self.recording.take().unwrap_or_default();
        // ICMP messages were noted before their time.
        packets.sort_by_key(|packet| packet.sent);
        packets
    }
}
