//! One host's link to the path: its clock, and the packets that it has sent.

use std::{cell::RefCell, ops::Range, rc::Rc};

use super::path::Path;
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        network::{BySide, Gaps, LossProcess, Network, PacketClass, Phase, RandomDrops, Side, Trial},
        trace::{Packet, PacketKind, Resend},
    },
};

/// The random losses of one trial.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Losses {
    pub(crate) draws: BySide<RandomDrops>,
    /// How many of each side's draws take effect; later ones lose nothing.
    pub(crate) allowed: BySide<u32>,
    /// It gives the jitter and the timers' phases, which are drawn only when they matter.
    pub(crate) trial: Trial,
}

/// What the path sees of a packet.
#[derive(Clone, Copy)]
pub(super) struct Travelling {
    pub(super) class: PacketClass,
    pub(super) ip_bytes: Bytes,
    pub(super) resend: Option<Resend>,
}

pub(super) struct Link<P> {
    side: Side,
    pub(super) totals: LinkTotals,
    now: Nanos,
    millis: u32,
    delay: Nanos,
    /// All that it has sent. Those beyond the totals are only queued.
    packets: Vec<P>,
    /// Those that arrive, in that order.
    trains: Vec<Train>,
    /// How many of the peer's trains it has received.
    taken: usize,
    /// Until it has sent this many, a packet needs only its delay.
    undisturbed: u32,
    gaps: Gaps,
    draws: RandomDrops,
    allowed: u32,
    trial: Trial,
    known_phase: Phase,
    is_blocked: bool,

    /// When the next ICMP message reaches it. Those that overlap that one say the same.
    too_big: Nanos,
    path: Rc<RefCell<Path>>,
}

/// One host's part of a run.
#[derive(Clone, Copy, Default)]
pub(super) struct LinkTotals {
    /// Lost packets included.
    pub(super) packets: u32,
    pub(super) ip_bytes: Bytes,
    pub(super) timeouts: u32,
    /// The longest chain of crossings, each sent after the last arrived, that has reached it.
    pub(super) crossings: u32,
    /// The longest period, in milliseconds, of its timers that ran out.
    pub(super) period: u16,
}

/// Packets that travel together.
pub(super) struct Train {
    arrival: Nanos,
    crossings: u32,
    packets: Range<u32>,
}

impl Losses {
    #[inline]
    pub(crate) fn drawn(process: &LossProcess, trial: Trial) -> Self {
        Self { draws: process.draw(trial), allowed: BySide::both(u32::MAX), trial }
    }
}

impl<P: Copy> Link<P> {
    pub(super) fn new(side: Side, network: &Network, path: Rc<RefCell<Path>>) -> Self {
        let outward = network.rtt / 2;
        Self {
            side,
            totals: LinkTotals::default(),
            now: Nanos::ZERO,
            millis: 0,
            delay: if side == Side::Client { outward } else { network.rtt - outward },
            packets: Vec::with_capacity(32),
            trains: Vec::with_capacity(16),
            taken: 0,
            undisturbed: 0,
            gaps: Gaps::after_loss(network, side),
            draws: RandomDrops::NONE,
            allowed: 0,
            trial: Trial::default(),
            known_phase: network.hosts[side].timer_phase,
            is_blocked: false,

            too_big: Nanos::NEVER,
            path,
        }
    }

    #[inline]
    pub(super) fn restart(&mut self, losses: &Losses) {
        self.advance(Nanos::ZERO);
        self.packets.clear();
        self.trains.clear();
        (self.draws, self.allowed, self.trial) = (losses.draws[self.side], losses.allowed[self.side], losses.trial);
        (self.totals, self.taken, self.too_big) = (LinkTotals::default(), 0, Nanos::NEVER);
        self.note_next_disturbance();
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
    pub(super) fn phase(&mut self, period: Nanos) -> Phase {
        self.totals.period = self.totals.period.max((period.0 / 1_000_000) as u16);
        self.known_phase.or_else(|| self.trial.phase(self.side))
    }

    /// Sends one packet. `describe` is called only while recording, to fill in its kind, payload, spans and ack.
    #[inline]
    pub(super) fn send(&mut self, packet: P, envelope: Travelling, describe: impl Fn(&P, &mut Packet)) {
        self.queue(packet, envelope.ip_bytes, envelope.resend);
        self.post(move |_| envelope, describe);
    }

    /// The packet waits for [`Self::post`], which must follow before anything more arrives.
    #[inline]
    pub(super) fn queue(&mut self, packet: P, ip_bytes: Bytes, resend: Option<Resend>) {
        self.packets.push(packet);
        self.totals.ip_bytes += ip_bytes;
        self.totals.timeouts += u32::from(resend == Some(Resend::Timeout));
    }

    /// Sends what is queued. Packets that the path only delays travel as one train.
    #[inline]
    pub(super) fn post(&mut self, envelope: impl Fn(&P) -> Travelling, describe: impl Fn(&P, &mut Packet)) {
        let (mut first, end) = (self.totals.packets as usize, self.packets.len());
        self.totals.packets = end as u32;
        while first < end {
            let disturbed = (self.undisturbed as usize).clamp(first, end);
            self.add_train(self.now + self.delay, first..disturbed);
            if let Some(&packet) = self.packets.get(disturbed) {
                let arrival = self.travel(disturbed as u32, envelope(&packet), |recorded| describe(&packet, recorded));
                arrival.into_iter().for_each(|arrival| self.add_train(arrival, disturbed..disturbed + 1));
                self.note_next_disturbance();
            }
            first = disturbed + 1;
        }
    }

    #[inline]
    fn add_train(&mut self, arrival: Nanos, packets: Range<usize>) {
        if !packets.is_empty() {
            let packets = packets.start as u32..packets.end as u32;
            self.trains.push(Train { arrival, crossings: self.totals.crossings + 1, packets });
        }
    }

    fn note_next_disturbance(&mut self) {
        self.undisturbed = if self.path.borrow().only_loses() && !self.is_blocked { self.draws.next() } else { 0 };
    }

    #[inline]
    fn is_drawn(&mut self, ordinal: u32) -> bool {
        let is_drawn = self.draws.drops(ordinal, &self.gaps) && self.allowed > 0;
        self.allowed -= u32::from(is_drawn);
        is_drawn
    }

    /// When one packet arrives, if it does.
    fn travel(&mut self, ordinal: u32, envelope: Travelling, describe: impl FnOnce(&mut Packet)) -> Option<Nanos> {
        let (side, now, delay, Travelling { ip_bytes, resend, .. }) = (self.side, self.now, self.delay, envelope);
        let (is_lost, path) = (self.is_drawn(ordinal) || self.is_blocked, &mut *self.path.borrow_mut());
        let departure = match path.is_plain {
            true => (!is_lost).then_some(now),
            false => path.departure((side, ordinal + 1), envelope, now, is_lost, self.trial),
        };
        let fits = ip_bytes <= path.mtu;
        let arrived = departure.filter(|_| fits).map(|departure| departure + delay);
        if let Some(packets) = &mut path.recording {
            describe(packets.push_mut(Packet {
                arrived,
                ip_bytes,
                resend,
                ..Packet::new(side, PacketKind::Data, now)
            }));
        }
        if let Some(icmp) = departure.filter(|_| !fits).and_then(|at| path.bounce(side, at, delay, ip_bytes)) {
            self.too_big = self.too_big.min(icmp);
        }
        arrived
    }

    /// Has the path drop the next packet, whatever chance says.
    pub(super) fn block_next(&mut self, is_blocked: bool) {
        (self.is_blocked, self.undisturbed) = (is_blocked, 0);
    }

    /// The last `count` packets are one datagram, which arrives only if all of them do.
    pub(super) fn lose_with_earlier(&mut self, count: usize) {
        self.is_blocked = false;
        let recording = &mut self.path.borrow_mut().recording;
        if let Some([earlier @ .., last]) = recording.as_mut().and_then(|all| all.rchunks_mut(count).next()) {
            last.arrived.take_if(|_| earlier.iter().any(|packet| packet.arrived.is_none()));
        }
    }

    #[inline]
    pub(super) fn advance(&mut self, now: Nanos) {
        (self.now, self.millis) = (now, (now.0 / 1_000_000) as u32);
    }

    #[inline]
    pub(super) fn next_arrival(&self, peer: &Self) -> Nanos {
        if self.taken < peer.trains.len() { peer.trains[self.taken].arrival } else { Nanos::NEVER }
    }

    /// The peer's next train, if it has arrived by now.
    #[inline]
    pub(super) fn arrived<'a>(&self, peer: &'a Self) -> Option<&'a Train> {
        peer.trains.get(self.taken).filter(|train| train.arrival <= self.now)
    }

    /// The packets of the train that has [arrived](Self::arrived).
    #[inline]
    pub(super) fn take<'a>(&mut self, train: &Train, peer: &'a Self) -> &'a [P] {
        self.taken += 1;
        self.totals.crossings = self.totals.crossings.max(train.crossings);
        &peer.packets[train.packets.start as usize..train.packets.end as usize]
    }

    #[inline]
    pub(super) fn next_too_big(&self) -> Nanos {
        self.too_big
    }

    /// The path's MTU, if an ICMP message has just arrived.
    #[inline]
    pub(super) fn take_too_big(&mut self) -> Option<Bytes> {
        (self.too_big <= self.now).then(|| {
            self.too_big = Nanos::NEVER;
            // Halfway and back is one crossing.
            self.totals.crossings += 1;
            self.path.borrow().mtu
        })
    }
}
