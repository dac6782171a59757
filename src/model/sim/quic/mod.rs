//! QUIC's handshake, datagram by datagram (RFC 9000, 9001 and 9002).
//!
//! Where those leave a choice, it is a value of the [`QuicProfile`] or, named as such, quinn's.

mod congestion;
mod receive;
mod recovery;
mod rtt;
mod space;
#[cfg(test)]
mod tests;
mod transmit;
mod wire;

use std::collections::VecDeque;

use congestion::{CongestionWindow, Pacer};
use rtt::QuicRtt;
use space::{KeyState, Space};
use wire::{ByLevel, EncryptionLevel, SentDatagram, SentPacket};

use super::engine::Endpoint;
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{Flight, FlightKind, Handshake, Stream},
        network::{Network, QuicProfile, Side},
    },
};

type QuicLink = super::link::Link<SentDatagram>;

/// The default of the max_ack_delay transport parameter (RFC 9000, 18.2).
const MAX_ACK_DELAY: Nanos = Nanos::millis(25);

/// One end. It answers each datagram before it reads the next, and does neither while it computes a flight.
pub(super) struct QuicEndpoint {
    setup: EndpointSetup,
    /// The state in which every trial starts.
    start: EndpointState,
    state: EndpointState,
    spaces: ByLevel<Space>,
    /// Datagrams that arrived during compute time.
    unread: VecDeque<(SentDatagram, ByLevel<Option<SentPacket>>)>,
    /// Packets that arrived before their keys.
    early: Vec<(EncryptionLevel, SentPacket)>,
}

/// What no trial changes.
struct EndpointSetup {
    side: Side,
    profile: &'static QuicProfile,
    /// The length of the IDs that the peer chooses, and so of the destination in this end's packets.
    peer_id: Bytes,
    own_id: Bytes,
    datagram: Bytes,
    udp_overhead: Bytes,
    token: Bytes,
    retries: bool,
    /// One for each of this side's flights.
    cues: Vec<Cue>,
    /// Where the ServerHello ends in the server's Initial stream.
    server_hello_end: Bytes,
    /// Where the peer's Finished ends in its Handshake stream.
    peer_finished_end: Bytes,
}

/// What a flight waits for: the peer's stream of a level up to an offset, and then its compute time.
#[derive(Clone, Copy)]
struct Cue {
    level: EncryptionLevel,
    offset: Bytes,
    delay: Nanos,
}

#[derive(Clone, Copy)]
struct EndpointState {
    phase: ConnectionState,
    flights_written: usize,
    next_flight: Cue,
    is_computing: bool,
    /// Whether the application has closed, and waits for its bytes to be acknowledged.
    is_closing: bool,
    /// Whether a packet or a Retry of the peer has been taken.
    has_heard: bool,
    has_token: bool,
    /// Whether the first connection ID has been replaced.
    has_switched_id: bool,

    /// Whether the amplification limit is lifted. A client never has one.
    is_validated: bool,
    bytes_received: Bytes,
    bytes_sent: Bytes,

    rtt: QuicRtt,
    window: CongestionWindow,
    pacer: Pacer,
    /// Whether the window or the pacer stopped the last sending: only then does an ACK grow the window.
    is_congestion_limited: bool,
    eliciting_in_flight: u32,
    probe_count: u32,

    loss_timer: Nanos,
    /// Whether the loss timer is to be set anew once the sending of this moment is done.
    must_rearm: bool,
    pacing_timer: Nanos,
    ack_timer: Nanos,
    /// Whether one 1-RTT packet waits for its ACK.
    delays_ack: bool,
    /// From when an ACK that is not owed rides along with other frames.
    ack_rides_from: Nanos,
    idle_since: Nanos,
    /// Whether the next packet that asks for an ACK restarts the idle time (RFC 9000, 10.1).
    sending_ends_idle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ConnectionState {
    /// A server before it has accepted an Initial.
    Listening,
    Handshaking,
    /// The peer's Finished has arrived.
    Established,
    Closed,
}

impl Endpoint for QuicEndpoint {
    type Packet = SentDatagram;

    fn new(side: Side, handshake: &Handshake, network: &Network) -> Self {
        let setup = EndpointSetup::new(side, handshake, network);
        let start = EndpointState::new(&setup, network);
        Self { setup, start, state: start, spaces: ByLevel::default(), unread: VecDeque::new(), early: Vec::new() }
    }

    fn restart(&mut self, _link: &mut QuicLink) {
        self.state = self.start;
        self.spaces.0.iter_mut().for_each(Space::clear);
        self.spaces[EncryptionLevel::Initial].keys = KeyState::Ready;
        self.unread.clear();
        self.early.clear();
    }

    #[inline]
    fn receive(&mut self, &datagram: &SentDatagram, peer: &Self, link: &mut QuicLink) {
        let packets = ByLevel::from_fn(|level| datagram.packet(level, &peer.spaces[level].log));
        if self.state.is_computing {
            self.unread.push_back((datagram, ByLevel::from_fn(|level| packets[level].copied())));
        } else {
            self.serve(datagram, &packets, link);
        }
    }

    fn is_open(&self) -> bool {
        matches!(self.state.phase, ConnectionState::Handshaking | ConnectionState::Established)
    }

    #[inline]
    fn held(&self, stream: Stream) -> Bytes {
        self.spaces[EncryptionLevel::of(stream)].held
    }

    fn write(&mut self, flight: &Flight, link: &mut QuicLink) {
        for write in &flight.writes {
            self.spaces[EncryptionLevel::of(write.stream)].fresh.end = write.wire.end;
        }
        match flight.kind {
            FlightKind::Server => {
                self.spaces[EncryptionLevel::Handshake].keys = KeyState::Ready;
                self.install_application_keys();
            }
            FlightKind::Close => self.state.is_closing = true,
            _ => {}
        }
        self.state.flights_written += 1;
        self.state.next_flight = self.setup.cue(self.state.flights_written);
        self.state.is_computing = false;
        // A next flight that is ready at once shares this one's last datagram.
        if self.state.next_flight.delay > Nanos::ZERO {
            self.transmit(link);
        }
        self.respond(link);
        while !self.state.is_computing
            && let Some((datagram, packets)) = self.unread.pop_front()
        {
            self.serve(datagram, &ByLevel::from_fn(|level| packets[level].as_ref()), link);
        }
    }

    #[inline]
    fn deadline(&self) -> Nanos {
        let state = &self.state;
        if state.is_computing { Nanos::NEVER } else { state.loss_timer.min(state.pacing_timer).min(state.ack_timer) }
    }

    fn expire(&mut self, link: &mut QuicLink) {
        let now = link.now();
        if self.has_closed(now) {
            return;
        }
        // Whichever timer has woken it, quinn sends what the pacer allows by now before it looks at the timers.
        if std::mem::replace(&mut self.state.pacing_timer, Nanos::NEVER) != Nanos::NEVER {
            self.transmit(link);
        }
        if self.state.loss_timer <= now {
            self.on_loss_timer(now);
        }
        if self.state.ack_timer <= now {
            self.state.ack_timer = Nanos::NEVER;
            self.spaces[EncryptionLevel::OneRtt].owes_ack = true;
        }
        self.transmit(link);
    }
}

impl QuicEndpoint {
    fn serve(&mut self, datagram: SentDatagram, packets: &ByLevel<Option<&SentPacket>>, link: &mut QuicLink) {
        if !self.has_closed(link.now()) {
            self.read(datagram, packets, link);
            self.respond(link);
        }
    }

    /// Sends what is due, unless the application has a flight to compute first.
    #[inline]
    fn respond(&mut self, link: &mut QuicLink) {
        if !self.is_open() {
            return;
        }
        let Cue { level, offset, .. } = self.state.next_flight;
        self.state.is_computing = self.spaces[level].held >= offset;
        if !self.state.is_computing {
            self.transmit(link);
            while self.deadline() <= link.now() {
                self.expire(link);
            }
        }
    }

    fn install_application_keys(&mut self) {
        let space = &mut self.spaces[EncryptionLevel::OneRtt];
        space.keys = KeyState::Ready;
        space.control.new_ids = self.setup.profile.extra_connection_ids;
    }

    /// RFC 9001, 4.9, and RFC 9002, 6.4.
    #[inline]
    fn discard(&mut self, level: EncryptionLevel) {
        if self.spaces[level].keys == KeyState::Ready {
            self.spaces[level].keys = KeyState::Discarded;
            self.abandon(level);
        }
    }

    fn abandon(&mut self, level: EncryptionLevel) {
        let space = &mut self.spaces[level];
        self.state.eliciting_in_flight -= space.outstanding().filter(|packet| packet.elicits_ack).count() as u32;
        self.state.must_rearm = true;
        space.abandon();
        if self.setup.profile.has_rfc_probe_timer {
            self.state.probe_count = 0;
        }
    }

    /// Whether the connection is over. It ends in silence after the idle time-out (RFC 9000, 10.1).
    #[inline]
    fn has_closed(&mut self, now: Nanos) -> bool {
        let idle = now - self.state.idle_since;
        if idle >= self.setup.profile.idle_timeout && self.is_open() && idle >= self.state.rtt.probe_timeout() * 3 {
            self.stop();
        }
        self.state.phase == ConnectionState::Closed
    }

    fn stop(&mut self) {
        let state = &mut self.state;
        state.phase = ConnectionState::Closed;
        (state.loss_timer, state.pacing_timer, state.ack_timer) = (Nanos::NEVER, Nanos::NEVER, Nanos::NEVER);
    }
}

impl Cue {
    fn of(flight: &Flight) -> Self {
        let (level, offset) =
            flight.after.map_or_else(Default::default, |after| (EncryptionLevel::of(after.stream), after.offset));
        Self { level, offset, delay: flight.delay }
    }
}

impl EndpointSetup {
    fn cue(&self, flight: usize) -> Cue {
        let never = Cue { level: EncryptionLevel::Initial, offset: Bytes(u64::MAX), delay: Nanos::ZERO };
        self.cues.get(flight).copied().unwrap_or(never)
    }

    fn new(side: Side, handshake: &Handshake, network: &Network) -> Self {
        let end_in = |kind, stream| {
            let writes = handshake.flights_of(kind).flat_map(|flight| &flight.writes);
            let ends = writes.filter(|write| write.stream == stream).map(|write| write.wire.end);
            ends.max().unwrap_or(Bytes(u64::MAX))
        };
        let peer_flight = if side == Side::Client { FlightKind::Server } else { FlightKind::Client };
        Self {
            side,
            profile: network.quic.profile(side),
            peer_id: network.quic.profile(side.peer()).connection_id[side.peer()],
            own_id: network.quic.profile(side).connection_id[side],
            datagram: network.quic.datagram(side),
            udp_overhead: network.udp_overhead(),
            token: network.quic.token_bytes(network.ip),
            retries: network.quic.retries(),
            cues: handshake.flights.iter().filter(|flight| flight.from == side).map(Cue::of).collect(),
            server_hello_end: end_in(FlightKind::Server, Stream::Initial),
            peer_finished_end: end_in(peer_flight, Stream::Handshake),
        }
    }
}

impl EndpointState {
    fn new(setup: &EndpointSetup, network: &Network) -> Self {
        let is_client = setup.side == Side::Client;
        let (window, control) = (network.quic_window(setup.side), network.hosts[setup.side].congestion_control);
        Self {
            phase: if is_client { ConnectionState::Handshaking } else { ConnectionState::Listening },
            flights_written: 0,
            next_flight: setup.cue(0),
            is_computing: false,
            is_closing: false,
            has_heard: false,
            has_token: is_client && network.quic.token,
            has_switched_id: false,
            is_validated: is_client,
            bytes_received: Bytes::ZERO,
            bytes_sent: Bytes::ZERO,
            rtt: QuicRtt::UNKNOWN,
            window: CongestionWindow::new(window, setup.datagram, control),
            pacer: Pacer::new(setup.datagram, setup.profile, window),
            is_congestion_limited: false,
            eliciting_in_flight: 0,
            probe_count: 0,
            loss_timer: Nanos::NEVER,
            must_rearm: false,
            pacing_timer: Nanos::NEVER,
            ack_timer: Nanos::NEVER,
            delays_ack: false,
            ack_rides_from: Nanos::NEVER,
            idle_since: Nanos::ZERO,
            sending_ends_idle: true,
        }
    }
}
