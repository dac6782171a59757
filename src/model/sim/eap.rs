//! EAP-TLS over RADIUS, in lock step. The client is the supplicant with its access point, which repeats lost requests.

use super::{
    engine::Endpoint,
    link::{Link, Travelling},
};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{Flight, Handshake, Stream},
        network::{EAP_TLS_HEADER, EAP_TLS_LENGTH, Network, PacketClass, RADIUS_FIRST_WAIT, RADIUS_PATIENCE, Side},
        trace::{PacketKind, Resend, Span},
    },
};

/// The header, the type and a short name.
const IDENTITY: Bytes = Bytes(4 + 1 + 6);
/// EAP-Success, with room for the two keys of 58 bytes that come with it (RFC 2548, 2.4.2).
const SUCCESS: Bytes = Bytes(4 + 2 * 58);

/// One RADIUS packet.
#[derive(Clone, Copy)]
struct RadiusPacket {
    /// The number of the request that it is, or answers.
    round: u32,
    kind: PacketKind,
    /// Its part of the sender's TLS stream.
    start: Bytes,
    end: Bytes,
    has_more: bool,
    eap_bytes: Bytes,
}

/// One IP packet of a message.
#[derive(Clone, Copy)]
pub(super) struct IpFragment {
    message: RadiusPacket,
    index: u8,
    count: u8,
}

pub(super) struct EapEndpoint {
    side: Side,
    network: Network,
    /// Where each of its turns ends in its stream. Flights that follow one another go out as one.
    turns: Vec<Bytes>,
    state: EapState,
}

#[derive(Clone, Copy, Default)]
struct EapState {
    written: Bytes,
    sent: Bytes,
    held: Bytes,
    /// The peer's last message, until it is answered.
    unanswered: Option<RadiusPacket>,
    last_sent: Option<RadiusPacket>,
    /// The pieces of one copy of a message that have arrived without a gap.
    assembled: Option<(u32, u8)>,
    is_started: bool,
    is_accepted: bool,
    /// When the open request first left, and when it is next repeated.
    waiting: Option<(Nanos, Nanos)>,
}

impl Endpoint for EapEndpoint {
    type Packet = IpFragment;

    fn new(side: Side, handshake: &Handshake, network: &Network) -> Self {
        let runs = handshake.flights.chunk_by(|a, b| a.from == b.from).filter(|run| run[0].from == side);
        let turns = runs.filter_map(|run| Some(run.last()?.end()?.offset)).collect();
        Self { side, network: network.clone(), turns, state: EapState::default() }
    }

    fn restart(&mut self, link: &mut Link<IpFragment>) {
        self.state = EapState::default();
        if self.side == Side::Client {
            self.send(self.empty(1, PacketKind::Identity, IDENTITY), None, link);
        }
    }

    fn receive(&mut self, &IpFragment { message, index, count }: &IpFragment, _: &Self, link: &mut Link<IpFragment>) {
        let state = &mut self.state;
        let follows = index == 0 || state.assembled == Some((message.round, index));
        state.assembled = follows.then_some((message.round, index + 1));
        if !follows || index + 1 < count {
            return;
        }
        match (self.side, state.last_sent) {
            // RFC 5080, 2.2.2.
            (Side::Server, Some(reply)) if reply.round == message.round => self.send(reply, Some(Resend::Reply), link),
            (Side::Server, Some(reply)) if reply.round > message.round => {}
            (Side::Client, Some(request)) if request.round != message.round || state.waiting.is_none() => {}
            _ => {
                state.is_accepted = message.kind == PacketKind::Accept;
                state.unanswered = Some(message).filter(|_| !state.is_accepted);
                (state.held, state.is_started, state.waiting) = (message.end, true, None);
            }
        }
    }

    fn is_open(&self) -> bool {
        self.state.is_started
    }

    fn is_accepted(&self) -> bool {
        self.state.is_accepted
    }

    fn held(&self, _: Stream) -> Bytes {
        self.state.held
    }

    fn write(&mut self, flight: &Flight, _: &mut Link<IpFragment>) {
        self.state.written += flight.bytes();
    }

    fn deadline(&self) -> Nanos {
        self.state.waiting.map_or(Nanos::NEVER, |(_, next)| next)
    }

    fn expire(&mut self, link: &mut Link<IpFragment>) {
        let (Some((since, _)), Some(request)) = (self.state.waiting.take(), self.state.last_sent) else { return };
        let waited = link.now() - since;
        if waited < RADIUS_PATIENCE {
            self.send(request, Some(Resend::Timeout), link);
            self.state.waiting = Some((since, since + (waited * 2 + RADIUS_FIRST_WAIT).min(RADIUS_PATIENCE)));
        }
    }

    fn flush(&mut self, link: &mut Link<IpFragment>) {
        if let Some(answer) = self.state.unanswered.and_then(|message| self.answer(message)) {
            (self.state.unanswered, self.state.sent) = (None, answer.end);
            self.send(answer, None, link);
        }
    }
}

impl EapEndpoint {
    /// `None` while this end still computes its turn.
    fn answer(&self, to: RadiusPacket) -> Option<RadiusPacket> {
        let (round, sent) = (to.round + u32::from(self.side == Side::Client), self.state.sent);
        let turn = self.turns.iter().position(|&end| end > sent);
        let Some(turn) = turn.filter(|_| !to.has_more && to.kind != PacketKind::Identity) else {
            let is_over = self.side == Side::Server && turn.is_none() && !to.has_more;
            let (kind, bytes) = if is_over { (PacketKind::Accept, SUCCESS) } else { (PacketKind::Ack, EAP_TLS_HEADER) };
            return Some(self.empty(round, kind, bytes));
        };
        let (last, eap) = (Some(self.turns[turn]).filter(|&last| self.state.written >= last)?, &self.network.eap);
        let is_first = sent == turn.checked_sub(1).map_or(Bytes::ZERO, |before| self.turns[before]);
        let end = sent + eap.fragment(self.side, last - sent, is_first);
        let states_length = eap.profiles[self.side].always_states_length || is_first && end < last;
        let eap_bytes = EAP_TLS_HEADER + EAP_TLS_LENGTH * u64::from(states_length) + (end - sent);
        Some(RadiusPacket { round, kind: PacketKind::Data, start: sent, end, has_more: end < last, eap_bytes })
    }

    fn empty(&self, round: u32, kind: PacketKind, eap_bytes: Bytes) -> RadiusPacket {
        RadiusPacket { round, kind, start: self.state.sent, end: self.state.sent, has_more: false, eap_bytes }
    }

    fn send(&mut self, message: RadiusPacket, resend: Option<Resend>, link: &mut Link<IpFragment>) {
        let (from, radius) = (self.side, self.network.eap.radius_bytes(self.side, message.eap_bytes));
        self.state.last_sent = Some(message);
        if from == Side::Client {
            self.state.waiting = Some((link.now(), link.now() + RADIUS_FIRST_WAIT));
        }
        let sizes = self.network.ip_fragments(radius);
        let count = sizes.clone().count() as u8;
        let class = if message.kind == PacketKind::Data { PacketClass::Data } else { PacketClass::Ack };
        for (index, ip_bytes) in (0..).zip(sizes) {
            let is_last = index + 1 == count;
            // A firewall finds ports only in the first fragment.
            link.block_next(index > 0 && self.network.eap.drops_fragments);
            let envelope = Travelling { class, ip_bytes, resend: resend.filter(|_| is_last) };
            link.send(IpFragment { message, index, count }, envelope, |_, packet| {
                (packet.kind, packet.payload) =
                    if is_last { (message.kind, radius) } else { (PacketKind::IpFragment, Bytes::ZERO) };
                let span = Span { stream: Stream::Tcp, wire: message.start..message.end };
                packet.spans.extend((is_last && !span.wire.is_empty()).then_some(span));
            });
        }
        link.lose_with_earlier(count.into());
    }
}
