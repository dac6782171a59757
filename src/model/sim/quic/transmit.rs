//! Filling datagrams: what the limits allow, then packets, frames and padding.

use super::{
    MAX_ACK_DELAY, QuicEndpoint, QuicLink,
    rtt::GRANULARITY,
    space::KeyState,
    wire::{
        ByLevel, Control, EncryptionLevel, PacketContent, SentDatagram, SentPacket, TAG, long_header, number_bytes,
        varint,
    },
};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        network::{PacketClass, QUIC_MIN_DATAGRAM, Side},
        sim::link::Travelling,
        trace::{Packet, PacketKind, Resend, Span},
    },
};

/// Header protection samples from this far behind the start of the packet number (RFC 9001, 5.4.2).
const MIN_NUMBER_AND_FRAMES: Bytes = Bytes(4);
/// The type, an error code, the offending frame's type and an empty reason (RFC 9000, 19.19).
const CLOSE_FRAME: Bytes = Bytes(4);
/// The type, two sequence numbers, a length and a reset token, beside the ID (RFC 9000, 19.15).
const NEW_ID_FRAME: Bytes = Bytes(4 + 16);
/// No such frame is begun in less room (quinn's `NewConnectionId::SIZE_BOUND`).
const NEW_ID_ROOM: Bytes = Bytes(54);
/// RFC 9000, 19.16.
const RETIRE_ID_FRAME: Bytes = Bytes(2);

/// A datagram while it is filled.
struct DatagramDraft {
    datagram: SentDatagram,
    room: Bytes,
    is_padded: bool,
    has_new_bytes: bool,
    resend: Option<Resend>,
}

impl QuicEndpoint {
    /// Sends until nothing waits or a limit says stop.
    pub(super) fn transmit(&mut self, link: &mut QuicLink) {
        // quinn sets its timer before it counts a datagram, so the one that spends the budget leaves it running.
        let was_silenced = self.is_silenced();
        self.state.is_congestion_limited = false;
        // Written out, so that the compiler makes code for each level: most of a trial is spent here.
        let _all_went = self.drain(EncryptionLevel::Initial, link)
            && self.drain(EncryptionLevel::Handshake, link)
            && self.drain(EncryptionLevel::OneRtt, link);
        if std::mem::take(&mut self.state.must_rearm) {
            self.state.loss_timer = self.next_loss_timer(was_silenced, link.now());
        }
        if self.state.is_closing
            && self.state.eliciting_in_flight == 0
            && !self.spaces[EncryptionLevel::OneRtt].has_frames()
        {
            self.close(EncryptionLevel::OneRtt, link);
        }
    }

    /// Sends the datagrams that start with a packet of `level`, and says whether higher levels may go on.
    #[inline]
    fn drain(&mut self, level: EncryptionLevel, link: &mut QuicLink) -> bool {
        while self.spaces[level].has_output() {
            let space = &self.spaces[level];
            let (has_frames, is_probe) = (space.has_frames(), space.probes > 0);
            // A client pads every datagram with an Initial, a server those that ask for an ACK (RFC 9000, 14.1).
            let is_padded =
                level == EncryptionLevel::Initial && (self.setup.side == Side::Client || has_frames || is_probe);
            let limit = self.allowance();
            if limit < if is_padded { QUIC_MIN_DATAGRAM } else { self.setup.profile.coalescing_room } {
                return false;
            }
            // Neither a bare ACK nor a probe waits for the window or the pacer (RFC 9002, 7 and 7.5).
            if has_frames && !is_probe {
                if self.is_window_full() {
                    self.state.is_congestion_limited = true;
                    return true;
                }
                let state = &mut self.state;
                if let Some(later) = state.pacer.holds_until(state.window.size, state.rtt.smoothed, link.now()) {
                    (state.is_congestion_limited, state.pacing_timer) = (true, later);
                    return false;
                }
            }
            self.send_datagram(level, limit, is_padded, link);
            self.spaces[level].probes -= u8::from(is_probe);
        }
        true
    }

    #[inline]
    fn is_window_full(&self) -> bool {
        let in_flight: Bytes = self.spaces.0.iter().map(|space| space.in_flight).sum();
        in_flight + self.setup.datagram + Bytes((!self.setup.profile.fills_window).into()) > self.state.window.size
    }

    #[inline]
    fn send_datagram(&mut self, first: EncryptionLevel, limit: Bytes, is_padded: bool, link: &mut QuicLink) {
        let datagram = SentDatagram::empty(self.state.has_token);
        let mut draft = DatagramDraft { datagram, room: limit, is_padded, has_new_bytes: false, resend: None };
        if let Some(next) = self.add_packet(&mut draft, first, link.now()) {
            self.coalesce(&mut draft, next, link.now());
        }
        self.state.bytes_sent += limit - draft.room;
        // A datagram with any new bytes is a first transmission.
        self.emit(draft.datagram, limit - draft.room, draft.resend.filter(|_| !draft.has_new_bytes), link);
    }

    /// Packets of higher levels ride along while there is room (RFC 9000, 12.2).
    fn coalesce(&mut self, draft: &mut DatagramDraft, mut level: EncryptionLevel, now: Nanos) {
        while let Some(next) = self.add_packet(draft, level, now) {
            level = next;
        }
    }

    /// Returns the level of the packet that will follow it in this datagram. The last one takes the padding.
    #[inline]
    fn add_packet(&mut self, draft: &mut DatagramDraft, level: EncryptionLevel, now: Nanos) -> Option<EncryptionLevel> {
        if level == EncryptionLevel::Handshake && self.setup.side == Side::Client {
            self.discard(EncryptionLevel::Initial);
        }
        let mut packet = SentPacket { number: self.spaces[level].next_number(), sent: now, ..SentPacket::default() };
        let size = self.fill(&mut packet, level, draft.room);
        draft.room -= size;
        let has_room = draft.room >= self.setup.profile.coalescing_room;
        let follows = |above: EncryptionLevel| has_room && level < above && self.spaces[above].has_output();
        let next = if follows(EncryptionLevel::Handshake) {
            Some(EncryptionLevel::Handshake)
        } else {
            follows(EncryptionLevel::OneRtt).then_some(EncryptionLevel::OneRtt)
        };
        let padding = if draft.is_padded && next.is_none() { std::mem::take(&mut draft.room) } else { Bytes::ZERO };
        if packet.elicits_ack || padding > Bytes::ZERO {
            self.count_in_flight(&mut packet, level, size + padding);
            draft.has_new_bytes |= packet.content.chunks().any(|chunk| chunk.resend.is_none());
            draft.resend = draft.resend.or(packet.content.chunks[0].resend);
        }
        draft.datagram.add(level, packet.number);
        self.spaces[level].log.push(packet);
        next
    }

    /// Puts frames into `packet`, and returns its size.
    #[inline]
    fn fill(&mut self, packet: &mut SentPacket, level: EncryptionLevel, limit: Bytes) -> Bytes {
        let (header, number) = self.header(level);
        let frames_limit = limit - header - number - TAG;
        let mut room = frames_limit;
        let space = &mut self.spaces[level];
        if space.probes > 0 {
            space.prepare_probe();
            // A PING, or in 1-RTT an IMMEDIATE_ACK.
            room -= Bytes((level == EncryptionLevel::OneRtt || !space.has_frames()).into());
            packet.is_probe = true;
        }
        packet.elicits_ack = packet.is_probe || space.has_frames();
        if space.owes_ack {
            self.add_ack(packet, level, &mut room);
        }
        if packet.elicits_ack {
            self.add_frames(&mut packet.content, level, &mut room);
            if room > Bytes::ZERO && packet.ack.is_empty() && self.state.ack_rides_from <= packet.sent {
                self.add_ack(packet, level, &mut room);
            }
        }
        header + (number + frames_limit - room).max(MIN_NUMBER_AND_FRAMES) + TAG
    }

    /// The header up to the packet number, and the packet number (RFC 9000, 17.2 and 17.3).
    #[inline]
    fn header(&self, level: EncryptionLevel) -> (Bytes, Bytes) {
        const LENGTH: Bytes = Bytes(2);
        let (profile, space) = (self.setup.profile, &self.spaces[level]);
        let (id, peer_id) = (self.setup.own_id, self.setup.peer_id);
        let header = match level {
            EncryptionLevel::Initial => {
                let token = self.setup.token * u64::from(self.state.has_token);
                let destination = if self.state.has_heard { peer_id } else { profile.first_connection_id };
                long_header(destination, id) + varint(token.0) + token + LENGTH
            }
            EncryptionLevel::Handshake => long_header(peer_id, id) + LENGTH,
            EncryptionLevel::OneRtt => Bytes(1) + peer_id,
        };
        (header, number_bytes(space.next_number() - space.largest_acknowledged.unwrap_or_default()))
    }

    #[inline]
    fn add_ack(&mut self, packet: &mut SentPacket, level: EncryptionLevel, room: &mut Bytes) {
        let (state, space, now) = (&mut self.state, &mut self.spaces[level], packet.sent);
        let delay = now - space.received_at;
        let size = space.received.frame_bytes(delay);
        if space.received.is_empty() || size > *room {
            return;
        }
        *room -= size;
        (packet.ack, space.owes_ack) = (space.received, false);
        if level == EncryptionLevel::OneRtt {
            packet.ack_delay_micros = (delay.min(MAX_ACK_DELAY).0 / 1_000) as u16;
            state.delays_ack = false;
        }
        // quinn has one timer for all levels.
        state.ack_timer = Nanos::NEVER;
        // quinn's `next_bundled_ack_delay`: time for the peer to acknowledge this one.
        state.ack_rides_from = now + state.rtt.smoothed + MAX_ACK_DELAY + GRANULARITY;
    }

    #[inline]
    fn add_frames(&mut self, content: &mut PacketContent, level: EncryptionLevel, room: &mut Bytes) {
        let space = &mut self.spaces[level];
        let Control { handshake_done, new_ids, retired_ids } = &mut content.control;
        if level == EncryptionLevel::OneRtt {
            *handshake_done = std::mem::take(&mut space.control.handshake_done);
            *room -= Bytes((*handshake_done).into());
        }
        if let Some(first) = space.take_chunk(room) {
            content.chunks = [first, space.take_chunk(room).unwrap_or_default()];
        }
        if level != EncryptionLevel::OneRtt {
            return;
        }
        while space.control.new_ids > 0 && *room > NEW_ID_ROOM {
            (space.control.new_ids, *new_ids) = (space.control.new_ids - 1, *new_ids + 1);
            *room -= NEW_ID_FRAME + self.setup.own_id;
        }
        if space.control.retired_ids > 0 && *room >= RETIRE_ID_FRAME {
            (space.control.retired_ids, *retired_ids) = (space.control.retired_ids - 1, 1);
            *room -= RETIRE_ID_FRAME;
        }
    }

    /// RFC 9002, A.5.
    #[inline]
    fn count_in_flight(&mut self, packet: &mut SentPacket, level: EncryptionLevel, size: Bytes) {
        let (state, space) = (&mut self.state, &mut self.spaces[level]);
        packet.in_flight = size.0 as u16;
        space.in_flight += size;
        state.pacer.spend(size);
        state.must_rearm = true;
        if packet.elicits_ack {
            space.last_eliciting = Some(packet.sent);
            state.eliciting_in_flight += 1;
            if std::mem::take(&mut state.sending_ends_idle) {
                state.idle_since = packet.sent;
            }
        }
    }

    /// RFC 9000, 17.2.5. It is no part of the connection, and so not of its budget.
    pub(super) fn send_retry(&self, link: &mut QuicLink) {
        let id = self.setup.own_id;
        self.emit(SentDatagram::empty(false), long_header(self.setup.peer_id, id) + self.setup.token + TAG, None, link);
    }

    /// Sends CONNECTION_CLOSE once, and nothing after it (RFC 9000, 10.2).
    pub(super) fn close(&mut self, level: EncryptionLevel, link: &mut QuicLink) {
        if self.spaces[level].keys == KeyState::Ready {
            let (header, number) = self.header(level);
            let mut datagram = SentDatagram::empty(self.state.has_token);
            datagram.add(level, self.spaces[level].next_number());
            self.spaces[level].log.push(SentPacket { closes: true, ..SentPacket::default() });
            self.emit(datagram, header + number + CLOSE_FRAME + TAG, None, link);
        }
        self.stop();
    }

    #[inline]
    fn emit(&self, mut datagram: SentDatagram, size: Bytes, resend: Option<Resend>, link: &mut QuicLink) {
        datagram.size = size.0 as u16;
        let ip_bytes = size + self.setup.udp_overhead;
        let envelope = Travelling { class: PacketClass::Data, ip_bytes, resend };
        link.send(datagram, envelope, |&datagram, recorded| self.describe(datagram, recorded));
    }

    fn describe(&self, datagram: SentDatagram, recorded: &mut Packet) {
        let packets = ByLevel::from_fn(|level| datagram.packet(level, &self.spaces[level].log));
        recorded.payload = datagram.size();
        for level in EncryptionLevel::ALL {
            let chunks = packets[level].iter().flat_map(|packet| packet.content.chunks());
            recorded.spans.extend(chunks.map(|chunk| Span { stream: level.stream(), wire: chunk.wire() }));
        }
        let any = |test: fn(&SentPacket) -> bool| packets.0.into_iter().flatten().any(test);
        recorded.kind = if datagram.is_retry() {
            PacketKind::Retry
        } else if any(|packet| packet.closes) {
            if packets[EncryptionLevel::OneRtt].is_some() { PacketKind::Fin } else { PacketKind::Reset }
        } else if any(|packet| !packet.content.is_empty()) {
            PacketKind::Data
        } else if any(|packet| packet.is_probe) {
            PacketKind::Probe
        } else {
            PacketKind::Ack
        };
    }
}
