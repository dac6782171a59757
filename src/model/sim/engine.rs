//! The event loop. Two queues of packet trains and each end's next deadline stand in for an event heap.

use std::{cell::RefCell, rc::Rc};

use super::{
    link::{Link, Losses},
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

    /// Has the link post what this end has only queued there.
    fn post(&self, _link: &mut Link<Self::Packet>) {}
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
    client: Box<Node<'a, E>>,
    server: Box<Node<'a, E>>,
    path: Rc<RefCell<Path>>,
}

struct Node<'a, E: Endpoint> {
    end: E,
    link: Link<E::Packet>,
    script: Script<'a>,
    /// Its next timer, write or ICMP message. Only its own steps change that.
    wakes: Nanos,
}

impl<'a, E: Endpoint> Engine<'a, E> {
    pub(super) fn new(handshake: &'a Handshake, network: &Network) -> Self {
        let path = Rc::new(RefCell::new(Path::new(network)));
        let [client, server] = Side::BOTH.map(|side| {
            Box::new(Node {
                end: E::new(side, handshake, network),
                link: Link::new(side, network, path.clone()),
                script: Script::new(side, handshake),
                wakes: Nanos::NEVER,
            })
        });
        Self { client, server, path }
    }

    pub(super) fn record(&mut self, losses: &Losses) -> Vec<Packet> {
        self.path.borrow_mut().recording = Some(Vec::with_capacity(40));
        self.run(losses, Until::Silence);
        self.path.borrow_mut().take_recording()
    }

    pub(super) fn run(&mut self, losses: &Losses, until: Until) -> RunSummary {
        self.path.borrow_mut().restart();
        let (client, server) = (&mut *self.client, &mut *self.server);
        client.restart(losses, until);
        server.restart(losses, until);
        if client.end.is_open() {
            client.wakes = Nanos::ZERO;
        }
        let decisive = loop {
            let earlier = BySide::new(client.link.totals.packets, server.link.totals.packets);
            match [client.next_event(server), server.next_event(client)] {
                [first, second] if second < first => server.step(second, client),
                [Nanos::NEVER, _] => break earlier,
                [first, _] => client.step(first, server),
            }
            if client.script.is_finished() && server.script.is_finished() {
                break earlier;
            }
        };
        let (ours, theirs) = (client.script.milestones, server.script.milestones);
        let round_trips = ours.flight.map(|_| ours.round_trips);
        let (client, server) = (client.link.totals, server.link.totals);
        RunSummary {
            timing: Timing {
                hello_sent: ours.hello_sent,
                handshake: ours.flight,
                complete: theirs.flight,
                response: ours.response,
            },
            round_trips,
            client_round_trips: round_trips.map_or(0, |trips| theirs.round_trips.saturating_sub(trips)),
            packets: BySide::new(client.packets, server.packets),
            decisive,
            ip_bytes: client.ip_bytes + server.ip_bytes,
            timeouts: client.timeouts + server.timeouts,
            periods: BySide::new(client.period, server.period),
        }
    }
}

impl<E: Endpoint> Node<'_, E> {
    fn restart(&mut self, losses: &Losses, until: Until) {
        let Self { end, link, script, wakes } = self;
        script.restart(until);
        link.restart(losses);
        end.restart(link);
        end.post(link);
        *wakes = end.deadline().min(link.next_too_big());
    }

    #[inline]
    fn next_event(&self, peer: &Self) -> Nanos {
        self.link.next_arrival(&peer.link).min(self.wakes)
    }

    fn step(&mut self, now: Nanos, peer: &Self) {
        let Self { end, link, script, wakes } = self;
        link.advance(now);
        if let Some(mtu) = link.take_too_big() {
            end.learn_path_mtu(mtu, link);
        }
        while let Some(train) = link.arrived(&peer.link) {
            end.post(link);
            link.take(train, &peer.link).iter().for_each(|packet| end.receive(packet, &peer.end, link));
        }
        script.note_milestones(end, now, link.totals.crossings);
        while let Some(flight) = script.take_due(end, now) {
            end.write(flight, link);
        }
        while end.deadline() <= now {
            end.expire(link);
        }
        end.flush(link);
        end.post(link);
        *wakes = end.deadline().min(script.next_write()).min(link.next_too_big());
    }
}
