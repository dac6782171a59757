//! The event loop. Two packet queues and each end's next deadline stand in for an event heap.

use std::{cell::RefCell, rc::Rc};

use super::{
    link::{Link, LinkTotals, Losses},
    path::Path,
    script::Script,
};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{Flight, Handshake, Stream},
        network::{BySide, Network, Side},
        trace::{Packet, Timing},
    },
};

/// One end of a connection.
///
/// At each instant an end first receives every packet that has arrived, then is given the flights that
/// are due, then has its timers run, and last is flushed. The time is `link.now()`.
pub(super) trait Endpoint {
    /// What the peer needs to know of a packet.
    type Packet: Copy;

    fn new(side: Side, handshake: &Handshake, network: &Network) -> Self;

    /// Forgets the last trial. A TCP client sends its SYN here.
    fn restart(&mut self, link: &mut Link<Self::Packet>);

    /// `peer` is there for a packet that is only an index into what its sender has kept.
    fn receive(&mut self, packet: &Self::Packet, peer: &Self, link: &mut Link<Self::Packet>);

    /// A router has reported that the path carries only `mtu` IP bytes.
    fn learn_path_mtu(&mut self, _mtu: Bytes, _link: &mut Link<Self::Packet>) {}

    /// Whether the application may write.
    fn is_open(&self) -> bool;

    /// Whether the transport's own verdict is in, where it has one. The client's handshake lasts until then.
    fn is_accepted(&self) -> bool {
        true
    }

    /// The bytes of the peer's `stream` that the application can read.
    fn held(&self, stream: Stream) -> Bytes;

    fn write(&mut self, flight: &Flight, link: &mut Link<Self::Packet>);

    /// The earliest timer, or [`Nanos::NEVER`]. An end that has given up sets no more.
    fn deadline(&self) -> Nanos;

    /// Runs a timer that is due, and moves or clears it.
    fn expire(&mut self, link: &mut Link<Self::Packet>);

    /// Sends what was held back to share a packet with later output of this instant.
    fn flush(&mut self, _link: &mut Link<Self::Packet>) {}
}

/// Where a run stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    ServerFlight,
    LastMilestone,
    Silence,
}

/// What one run came to, up to where it stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RunSummary {
    pub(crate) timing: Timing,
    /// Half the crossings of the path that followed one another before the client held the server flight.
    pub(crate) round_trips: Option<u32>,
    /// How many more pass before the server holds the client's Finished, where that is not on its way at once.
    pub(crate) client_round_trips: u32,
    /// By sender, lost packets included.
    pub(crate) packets: BySide<u32>,
    /// The first so many of those can change the run by being lost. The rest left as it ended.
    pub(crate) decisive: BySide<u32>,
    /// Of both directions.
    pub(crate) ip_bytes: Bytes,
    /// Packets sent again because a retransmission timer ran out.
    pub(crate) timeouts: u32,
    /// The longest period, in milliseconds, of each host's timers that ran out. Its phase counts only within that.
    pub(crate) periods: BySide<u16>,
}

impl RunSummary {
    /// Whether another phase of the timers could give another run.
    pub(crate) fn felt_phase(&self) -> bool {
        self.periods != BySide::default()
    }
}

pub(super) struct Engine<'a, E: Endpoint> {
    nodes: BySide<Box<Node<E>>>,
    path: Rc<RefCell<Path>>,
    script: Script<'a>,
}

struct Node<E: Endpoint> {
    end: E,
    link: Link<E::Packet>,
    /// Its next timer or write. Only its own steps change that.
    wakes: Nanos,
}

impl<'a, E: Endpoint> Engine<'a, E> {
    pub(super) fn new(handshake: &'a Handshake, network: &Network) -> Self {
        let path = Rc::new(RefCell::new(Path::new(network)));
        let node = |side| {
            Box::new(Node {
                end: E::new(side, handshake, network),
                link: Link::new(side, network, path.clone()),
                wakes: Nanos::NEVER,
            })
        };
        Self { nodes: BySide::new(node(Side::Client), node(Side::Server)), path, script: Script::new(handshake) }
    }

    pub(super) fn record(&mut self, losses: &Losses) -> Vec<Packet> {
        self.path.borrow_mut().recording = Some(Vec::with_capacity(64));
        self.run(losses, Until::Silence);
        self.path.borrow_mut().take_recording()
    }

    pub(super) fn run(&mut self, losses: &Losses, until: Until) -> RunSummary {
        self.path.borrow_mut().restart();
        self.script.restart(until);
        for side in Side::BOTH {
            let Node { end, link, wakes } = &mut *self.nodes[side];
            link.restart(losses);
            end.restart(link);
            *wakes = end.deadline();
        }
        let (mut now, mut side) = (Nanos::ZERO, Side::Client);
        let decisive = loop {
            let earlier = self.each(|totals| totals.packets);
            if now == Nanos::NEVER {
                break earlier;
            }
            let (node, peer) = self.nodes.split(side);
            node.step(now, peer, &mut self.script);
            if self.script.is_finished() {
                break earlier;
            }
            let (client, server) = (self.next_event(Side::Client), self.next_event(Side::Server));
            (now, side) = if client <= server { (client, Side::Client) } else { (server, Side::Server) };
        };
        let (round_trips, client_round_trips) = self.script.round_trips();
        let [client, server] = self.each(|totals| *totals).into_array();
        RunSummary {
            timing: self.script.timing(),
            round_trips,
            client_round_trips,
            packets: self.each(|totals| totals.packets),
            decisive,
            ip_bytes: client.ip_bytes + server.ip_bytes,
            timeouts: client.timeouts + server.timeouts,
            periods: self.each(|totals| totals.period),
        }
    }

    #[inline]
    fn each<T>(&self, part: impl Fn(&LinkTotals) -> T) -> BySide<T> {
        BySide::new(part(&self.nodes[Side::Client].link.totals), part(&self.nodes[Side::Server].link.totals))
    }

    #[inline]
    fn next_event(&self, side: Side) -> Nanos {
        self.nodes[side].link.next_arrival(&self.nodes[side.peer()].link).min(self.nodes[side].wakes)
    }
}

impl<E: Endpoint> Node<E> {
    /// Not inlined, so that the compiler knows the two nodes to be apart.
    #[inline(never)]
    fn step(&mut self, now: Nanos, peer: &Self, script: &mut Script<'_>) {
        let (Self { end, link, wakes }, side) = (self, peer.link.side.peer());
        link.advance(now);
        if let Some(mtu) = link.take_too_big() {
            end.learn_path_mtu(mtu, link);
        }
        link.take_arrivals(&peer.link, |packet, link| end.receive(packet, &peer.end, link));
        script.note_milestones(side, end, now, link.totals.crossings);
        while let Some(flight) = script.take_due(side, end, now) {
            end.write(flight, link);
        }
        while end.deadline() <= now {
            end.expire(link);
        }
        end.flush(link);
        *wakes = end.deadline().min(script.next_write(side));
    }
}
