//! One host's link to the path: its clock, and the packets that it has sent.

use std::{cell::RefCell, rc::Rc};

use super::path::Path;
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        network::{BySide, LossProcess, Network, PacketClass, Phase, RandomDrops, Side, Trial},
        trace::{Packet, PacketKind, Resend},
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
    pub(super) class: PacketClass,
    pub(super) ip_bytes: Bytes,
    pub(super) resend: Option<Resend>,
}

pub(super) struct Link<P> {
    pub(super) side: Side,
    pub(super) totals: LinkTotals,
    now: Nanos,
    millis: u32,
    delay: Nanos,
    /// Those of its packets that arrive, in that order.
    delivered: Vec<InFlight<P>>,
    /// How many of the peer's it has received.
    taken: usize,
    /// Until it has sent this many, a packet needs only its delay.
    undisturbed: u32,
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

#[derive(Clone, Copy)]
struct InFlight<P> {
    arrival: Nanos,
    crossings: u32,
    packet: P,
}

impl Losses {
    #[inline]
    pub(crate) fn drawn(process: &LossProcess, trial: Trial) -> Self {
        let draws = BySide::new(process.draw(trial, Side::Client), process.draw(trial, Side::Server));
        Self { draws, allowed: BySide::both(u32::MAX), trial }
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
            delivered: Vec::with_capacity(40),
            taken: 0,
            undisturbed: 0,
            draws: RandomDrops::default(),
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
        self.delivered.clear();
        (self.draws, self.allowed, self.trial) = (losses.draws[self.side], losses.allowed[self.side], losses.trial);
        (self.totals, self.taken, self.too_big) = (LinkTotals::default(), 0, Nanos::NEVER);
        self.undisturbed = next_disturbed(&self.path.borrow(), &self.draws);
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

    /// Sends a packet. `describe` is called only while recording, to fill in its kind, payload, spans and ack.
    #[inline(always)]
    pub(super) fn send(&mut self, packet: P, envelope: Travelling, describe: impl FnOnce(&P, &mut Packet)) {
        self.delivered.push(InFlight { arrival: self.now + self.delay, crossings: self.totals.crossings + 1, packet });
        self.totals.packets += 1;
        self.totals.ip_bytes += envelope.ip_bytes;
        self.totals.timeouts += u32::from(envelope.resend == Some(Resend::Timeout));
        if self.totals.packets > self.undisturbed {
            self.disturb_last(envelope.class, envelope.ip_bytes, envelope.resend, describe);
        }
    }

    /// Takes the packet just sent through all that the path can do to it. The envelope comes in parts, which stay in
    /// registers.
    #[cold]
    #[inline(never)]
    fn disturb_last(
        &mut self,
        class: PacketClass,
        ip_bytes: Bytes,
        resend: Option<Resend>,
        describe: impl FnOnce(&P, &mut Packet),
    ) {
        let (side, now, delay, sent) = (self.side, self.now, self.delay, self.totals.packets);
        let is_drawn = self.draws.drops(sent - 1) && self.allowed > 0;
        self.allowed -= u32::from(is_drawn);
        let (is_lost, path) = (is_drawn || self.is_blocked, &mut *self.path.borrow_mut());
        self.undisturbed = next_disturbed(path, &self.draws);
        let departure = match path.is_plain {
            true => (!is_lost).then_some(now),
            false => path.departure((side, sent), Travelling { class, ip_bytes, resend }, now, is_lost, self.trial),
        };
        let fits = ip_bytes <= path.mtu;
        let arrived = departure.filter(|_| fits).map(|departure| departure + delay);
        let Some(last) = self.delivered.last_mut() else { return };
        if let Some(packets) = &mut path.recording {
            let recorded = Packet { arrived, ip_bytes, resend, ..Packet::new(side, PacketKind::Data, now) };
            describe(&last.packet, packets.push_mut(recorded));
        }
        match arrived {
            Some(arrival) => last.arrival = arrival,
            None => drop(self.delivered.pop()),
        }
        if let Some(icmp) = departure.filter(|_| !fits).and_then(|at| path.bounce(side, at, delay, ip_bytes)) {
            self.too_big = self.too_big.min(icmp);
        }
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
        peer.delivered.get(self.taken).map_or(Nanos::NEVER, |next| next.arrival).min(self.too_big)
    }

    /// Hands on each of the peer's packets that has arrived by now.
    #[inline(always)]
    pub(super) fn take_arrivals(&mut self, peer: &Self, mut each: impl FnMut(&P, &mut Self)) {
        for next in peer.delivered.get(self.taken..).unwrap_or_default() {
            if next.arrival > self.now {
                break;
            }
            self.taken += 1;
            self.totals.crossings = self.totals.crossings.max(next.crossings);
            each(&next.packet, self);
        }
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

/// The ordinal of the next packet that is more than delayed, or that is recorded.
#[inline]
fn next_disturbed(path: &Path, draws: &RandomDrops) -> u32 {
    if path.is_plain && path.recording.is_none() { draws.peek().unwrap_or(u32::MAX) } else { 0 }
}
