//! Filling datagrams: what the limits allow, then packets, frames and padding.

use super::{
    Connection, Link, MAX_ACK_DELAY,
    rtt::GRANULARITY,
    space::{Keys, Sent},
    wire::{Control, Datagram, Level, QuicPacket, TAG, long_header, number_bytes, varint},
};
use crate::{
    network::{PacketClass, QUIC_LEAST_DATAGRAM, Side},
    sim::link::Envelope,
    trace::{Packet, PacketKind, Span},
    units::{Bytes, Nanos},
};

/// Header protection samples from this far behind the start of the packet number (RFC 9001, 5.4.2).
const LEAST_NUMBER_AND_FRAMES: Bytes = Bytes(4);
/// The type, an error code, the offending frame's type and an empty reason (RFC 9000, 19.19).
const CLOSE_FRAME: Bytes = Bytes(4);
/// The type, two sequence numbers, a length and a reset token, beside the ID (RFC 9000, 19.15).
const NEW_ID_FRAME: Bytes = Bytes(4 + 16);
/// No such frame is begun in less room (quinn's `NewConnectionId::SIZE_BOUND`).
const NEW_ID_ROOM: Bytes = Bytes(54);
/// RFC 9000, 19.16.
const RETIRE_ID_FRAME: Bytes = Bytes(2);

impl Connection {
    /// Sends until nothing waits or a limit says stop.
    #[inline]
    pub(super) fn transmit(&mut self, link: &mut Link) {
        self.state.is_congestion_limited = false;
        while let Some((level, room)) = self.next_datagram(link.now()) {
            self.send_datagram(level, room, link);
        }
        if self.state.is_closing && self.state.eliciting_in_flight == 0 && !self.spaces[Level::OneRtt].has_frames() {
            self.close(Level::OneRtt, link);
        }
    }

    /// Whether `level` has anything to send, and if so whether that asks for an ACK.
    #[inline]
    fn waiting(&self, level: Level) -> Option<bool> {
        let space = &self.spaces[level];
        let elicits_ack = space.has_frames() || space.probes > 0;
        (elicits_ack || space.owes_ack).then_some(elicits_ack)
    }

    /// The first level of the next datagram, and the most that it may hold.
    #[inline]
    fn next_datagram(&mut self, now: Nanos) -> Option<(Level, Bytes)> {
        for level in Level::ALL {
            let Some(elicits_ack) = self.waiting(level) else { continue };
            let room = self.allowance();
            let needed = if level == Level::Initial && elicits_ack {
                QUIC_LEAST_DATAGRAM
            } else {
                self.setup.profile.coalescing_room
            };
            if room < needed {
                return None;
            }
            // Neither a bare ACK nor a probe waits for the window or the pacer (RFC 9002, 7 and 7.5).
            if elicits_ack && self.spaces[level].probes == 0 {
                if self.is_window_full() {
                    self.state.is_congestion_limited = true;
                    continue;
                }
                let state = &mut self.state;
                if let Some(later) = state.pacer.holds_until(state.window.size, state.rtt.smoothed, now) {
                    (state.is_congestion_limited, state.pacing_timer) = (true, later);
                    return None;
                }
            }
            self.state.is_congestion_limited = false;
            return Some((level, room));
        }
        None
    }

    #[inline]
    fn is_window_full(&self) -> bool {
        let in_flight: Bytes = self.spaces.0.iter().map(|space| space.in_flight).sum();
        in_flight + self.setup.datagram + Bytes((!self.setup.profile.fills_window).into()) > self.state.window.size
    }

    /// Packets of later levels ride along while there is room (RFC 9000, 12.2).
    #[inline]
    fn send_datagram(&mut self, first: Level, limit: Bytes, link: &mut Link) {
        let now = link.now();
        let mut datagram = Datagram { has_token: self.state.has_token, ..Datagram::default() };
        let (mut room, mut level) = (limit, first);
        // A client pads every datagram with an Initial, a server those that ask for an ACK (RFC 9000, 14.1).
        let is_padded =
            first == Level::Initial && (self.setup.side == Side::Client || self.waiting(first) == Some(true));
        loop {
            if level == Level::Handshake && self.setup.side == Side::Client {
                self.discard(Level::Initial, now);
            }
            let packet = &mut datagram.packets[usize::from(datagram.count)];
            datagram.count += 1;
            let size = self.fill(packet, level, room, now);
            room -= size;
            let later = Level::ALL[level as usize + 1..].iter().copied();
            let next = later
                .filter(|_| room >= self.setup.profile.coalescing_room)
                .find(|&level| self.waiting(level).is_some());
            let padding = if is_padded && next.is_none() { std::mem::take(&mut room) } else { Bytes::ZERO };
            self.track(packet, size + padding, padding > Bytes::ZERO, now);
            let Some(next) = next else { break };
            level = next;
        }
        self.spaces[first].probes = self.spaces[first].probes.saturating_sub(1);
        self.emit(datagram, limit - room, link);
    }

    /// Puts frames into `packet`, and returns its size.
    #[inline]
    fn fill(&mut self, packet: &mut QuicPacket, level: Level, limit: Bytes, now: Nanos) -> Bytes {
        let (header, number) = self.header(level);
        let frames_limit = limit - header - number - TAG;
        let mut room = frames_limit;
        let space = &mut self.spaces[level];
        (packet.level, packet.number) = (level, space.next_number());
        if space.probes > 0 {
            space.prepare_probe();
            // A PING, or in 1-RTT an IMMEDIATE_ACK.
            room -= Bytes((level == Level::OneRtt || !space.has_frames()).into());
            packet.is_probe = true;
        }
        packet.elicits_ack = packet.is_probe || space.has_frames();
        if space.owes_ack {
            self.add_ack(packet, &mut room, now);
        }
        if packet.elicits_ack {
            self.add_frames(packet, &mut room);
            if packet.ack.is_empty() && self.state.ack_rides_from <= now {
                self.add_ack(packet, &mut room, now);
            }
        }
        header + (number + frames_limit - room).max(LEAST_NUMBER_AND_FRAMES) + TAG
    }

    /// The header up to the packet number, and the packet number (RFC 9000, 17.2 and 17.3).
    #[inline]
    fn header(&self, level: Level) -> (Bytes, Bytes) {
        const LENGTH: Bytes = Bytes(2);
        let (profile, space) = (self.setup.profile, &self.spaces[level]);
        let id = profile.connection_id;
        let header = match level {
            Level::Initial => {
                let token = self.setup.token * u64::from(self.state.has_token);
                let destination = if self.state.has_heard { id } else { profile.first_connection_id };
                long_header(destination, id) + varint(token.0) + token + LENGTH
            }
            Level::Handshake => long_header(id, id) + LENGTH,
            Level::OneRtt => Bytes(1) + id,
        };
        (header, number_bytes(space.next_number() - space.largest_acknowledged.unwrap_or_default()))
    }

    #[inline]
    fn add_ack(&mut self, packet: &mut QuicPacket, room: &mut Bytes, now: Nanos) {
        let (state, space) = (&mut self.state, &mut self.spaces[packet.level]);
        let delay = now - space.received_at;
        let size = space.received.frame_bytes(delay);
        if space.received.is_empty() || size > *room {
            return;
        }
        *room -= size;
        (packet.ack, space.owes_ack) = (space.received, false);
        if packet.level == Level::OneRtt {
            packet.ack_delay_micros = (delay.min(MAX_ACK_DELAY).0 / 1_000) as u16;
            state.delays_ack = false;
        }
        // quinn has one timer for all levels.
        state.ack_timer = Nanos::NEVER;
        // quinn's `next_bundled_ack_delay`: time for the peer to acknowledge this one.
        state.ack_rides_from = now + state.rtt.smoothed + MAX_ACK_DELAY + GRANULARITY;
    }

    #[inline]
    fn add_frames(&mut self, packet: &mut QuicPacket, room: &mut Bytes) {
        let space = &mut self.spaces[packet.level];
        let Control { handshake_done, new_ids, retired_ids } = &mut packet.content.control;
        *handshake_done = std::mem::take(&mut space.control.handshake_done);
        *room -= Bytes((*handshake_done).into());
        for place in &mut packet.content.chunks {
            let Some(chunk) = space.take_chunk(room) else { break };
            *place = chunk;
        }
        while space.control.new_ids > 0 && *room > NEW_ID_ROOM {
            (space.control.new_ids, *new_ids) = (space.control.new_ids - 1, *new_ids + 1);
            *room -= NEW_ID_FRAME + self.setup.profile.connection_id;
        }
        if space.control.retired_ids > 0 && *room >= RETIRE_ID_FRAME {
            (space.control.retired_ids, *retired_ids) = (space.control.retired_ids - 1, 1);
            *room -= RETIRE_ID_FRAME;
        }
    }

    /// RFC 9002, A.5.
    #[inline]
    fn track(&mut self, packet: &QuicPacket, size: Bytes, is_padded: bool, now: Nanos) {
        let (state, space) = (&mut self.state, &mut self.spaces[packet.level]);
        let QuicPacket { content, elicits_ack, ack, .. } = *packet;
        let size = if elicits_ack || is_padded { size } else { Bytes::ZERO };
        let acknowledged = (!ack.is_empty()).then_some(ack.largest);
        space.sent.push(Sent { at: now, content, acknowledged, size: size.0 as u16, elicits_ack, is_settled: false });
        if elicits_ack {
            space.last_eliciting = Some(now);
            state.eliciting_in_flight += 1;
            if std::mem::take(&mut state.sending_ends_idle) {
                state.idle_since = now;
            }
        }
        if size > Bytes::ZERO {
            space.in_flight += size;
            state.pacer.spend(size);
            self.arm_loss_timer(now);
        }
    }

    /// RFC 9000, 17.2.5. It is no part of the connection, and so not of its budget.
    pub(super) fn send_retry(&mut self, link: &mut Link) {
        let id = self.setup.profile.connection_id;
        let counted = self.state.bytes_sent;
        self.emit(Datagram::default(), long_header(id, id) + self.setup.token + TAG, link);
        self.state.bytes_sent = counted;
    }

    /// Sends CONNECTION_CLOSE once, and nothing after it (RFC 9000, 10.2).
    #[cold]
    pub(super) fn close(&mut self, level: Level, link: &mut Link) {
        if self.spaces[level].keys == Keys::Ready {
            let (header, number) = self.header(level);
            let mut datagram = Datagram { count: 1, has_token: self.state.has_token, ..Datagram::default() };
            datagram.packets[0] = QuicPacket { level, closes: true, ..QuicPacket::default() };
            self.emit(datagram, header + number + CLOSE_FRAME + TAG, link);
        }
        self.stop();
    }

    #[inline]
    fn emit(&mut self, mut datagram: Datagram, size: Bytes, link: &mut Link) {
        datagram.size = size.0 as u16;
        self.state.bytes_sent += size;
        // A datagram with any new bytes is a first transmission.
        let chunks = datagram.packets().iter().flat_map(|packet| packet.content.chunks());
        let resend = chunks.map(|chunk| chunk.resend).min().flatten();
        let ip_bytes = size + self.setup.udp_overhead;
        let envelope = Envelope { from: self.setup.side, class: PacketClass::Data, ip_bytes, resend };
        link.send(datagram, envelope, |packet| describe(&datagram, packet));
    }
}

fn describe(datagram: &Datagram, recorded: &mut Packet) {
    let packets = datagram.packets();
    recorded.payload = datagram.size();
    for packet in packets {
        let stream = packet.level.stream();
        recorded.spans.extend(packet.content.chunks().map(|chunk| Span { stream, wire: chunk.wire() }));
    }
    recorded.kind = if datagram.is_retry() {
        PacketKind::Retry
    } else if packets.iter().any(|packet| packet.closes) {
        if packets[0].level == Level::OneRtt { PacketKind::Fin } else { PacketKind::Reset }
    } else if packets.iter().any(|packet| !packet.content.is_empty()) {
        PacketKind::Data
    } else if packets.iter().any(|packet| packet.is_probe) {
        PacketKind::Probe
    } else {
        PacketKind::Ack
    };
}
