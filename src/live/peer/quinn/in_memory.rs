//! A real quinn connection on a virtual clock. It shares the rules of loss and rate with the model, and nothing else.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{QuinnPeer, QuinnSetup};
use crate::{
    base::units::{Bytes, Nanos},
    live::peer::Peers,
    model::network::{Bottleneck, BySide, LossProcess, NamedDrops, Network, PacketClass, RandomDrops, Side, Trial},
};

/// What a real connection did.
#[derive(Default)]
pub(crate) struct QuinnRun {
    /// In the order sent.
    pub(crate) datagrams: Vec<Crossing>,
    /// When each side held the other's Finished.
    pub(crate) connected: BySide<Option<Nanos>>,
    /// Half the longest chain of datagrams, each sent after the last arrived, until the client was connected.
    pub(crate) round_trips: Option<u32>,
}

pub(crate) struct Crossing {
    pub(crate) from: Side,
    pub(crate) sent: Nanos,
    pub(crate) arrived: Option<Nanos>,
    pub(crate) payload: Vec<u8>,
    chain: u32,
}

struct MemoryLink<'a> {
    network: &'a Network,
    named: NamedDrops,
    process: LossProcess,
    random: BySide<RandomDrops>,
    bottleneck: Bottleneck,
    sent: BySide<u32>,
    /// By receiver, as places in the run's list.
    in_flight: BySide<VecDeque<usize>>,
    longest_chain: BySide<u32>,
    run: QuinnRun,
}

impl QuinnPeer {
    /// Runs a connection until both ends have timed out.
    pub(crate) fn run_in_memory(peers: &Peers, setup: QuinnSetup<'_>, trial: Trial) -> QuinnRun {
        // A connection is always older than its first packet. quinn's NewReno ignores packets that are not younger.
        const MOMENT: Duration = Duration::from_nanos(1);
        let start = Instant::now();
        let mut ends = Self::pair(peers, setup, start - MOMENT).unwrap();
        let mut path = MemoryLink::new(setup.network, trial);
        let mut next = Some((Nanos::ZERO, Side::Client));
        while let Some((now, side)) = next {
            let (end, clock) = (&mut ends[side], start + Duration::from(now));
            if let Some(payload) = path.take_arrival(side, now) {
                // A failed end has still to say so.
                let _ = end.receive(if end.connection.is_some() { clock } else { clock - MOMENT }, payload);
            }
            if end.is_connected() && path.run.connected[side].is_none() {
                path.run.connected[side] = Some(now);
                path.run.round_trips.get_or_insert(path.longest_chain[side] / 2);
            }
            while let Some(payload) = end.transmit(clock) {
                path.send(side, payload, now);
            }
            let events = Side::BOTH.into_iter().flat_map(|side| {
                let deadline = ends[side].deadline().map(|deadline| Nanos::from(deadline - start).max(now));
                [deadline, path.next_arrival(side)].into_iter().flatten().map(move |time| (time, side))
            });
            next = events.min();
        }
        path.run
    }
}

impl<'a> MemoryLink<'a> {
    fn new(network: &'a Network, trial: Trial) -> Self {
        Self {
            network,
            named: NamedDrops::new(network),
            process: LossProcess::new(network),
            random: LossProcess::new(network).draw(trial),
            bottleneck: Bottleneck::new(network),
            sent: BySide::default(),
            in_flight: BySide::default(),
            longest_chain: BySide::default(),
            run: QuinnRun::default(),
        }
    }

    fn send(&mut self, from: Side, payload: Vec<u8>, now: Nanos) {
        let is_lost = self.named.drops(from, PacketClass::Data)
            | self.random[from].drops(self.sent[from], &self.process.later[from]);
        self.sent[from] += 1;
        let ip_bytes = Bytes::of(&payload) + self.network.udp_overhead();
        let departure = if is_lost { None } else { self.bottleneck.departure(now, from, ip_bytes) };
        let arrived = departure.map(|departure| departure + self.network.rtt / 2);
        self.in_flight[from.peer()].extend(arrived.map(|_| self.run.datagrams.len()));
        self.run.datagrams.push(Crossing { from, sent: now, arrived, payload, chain: self.longest_chain[from] + 1 });
    }

    fn next_arrival(&self, to: Side) -> Option<Nanos> {
        self.run.datagrams[*self.in_flight[to].front()?].arrived
    }

    fn take_arrival(&mut self, to: Side, now: Nanos) -> Option<&[u8]> {
        self.next_arrival(to).filter(|&arrival| arrival <= now)?;
        let crossing = &self.run.datagrams[self.in_flight[to].pop_front()?];
        self.longest_chain[to] = self.longest_chain[to].max(crossing.chain);
        Some(&crossing.payload)
    }
}

impl<'a> QuinnSetup<'a> {
    /// Between two addresses of the ranges for documentation.
    pub(crate) fn example(network: &'a Network) -> Self {
        let addresses = match network.ip {
            crate::model::network::IpVersion::V4 => ["192.0.2.1:40000", "192.0.2.2:443"],
            crate::model::network::IpVersion::V6 => ["[2001:db8::1]:40000", "[2001:db8::2]:443"],
        };
        let addresses = BySide::from_fn(|side| addresses[side as usize].parse().unwrap());
        Self { network, addresses, resume: false, seed: 0 }
    }
}
