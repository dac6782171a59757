//! What a datagram does to its receiver.

use super::{
    ConnectionState, MAX_ACK_DELAY, QuicEndpoint, QuicLink,
    space::KeyState,
    wire::{ByLevel, Control, EncryptionLevel, SentDatagram, SentPacket},
};
use crate::{
    base::units::{Bytes, Nanos},
    model::network::Side,
};

impl QuicEndpoint {
    #[inline]
    pub(super) fn read(&mut self, datagram: SentDatagram, packets: &ByLevel<Option<&SentPacket>>, link: &mut QuicLink) {
        let now = link.now();
        if datagram.is_retry() {
            return self.follow_retry(now);
        }
        // The server keeps no state for these, so each one draws a Retry.
        if self.setup.retries && self.setup.side == Side::Server && !datagram.has_token {
            return self.send_retry(link);
        }
        if self.state.phase == ConnectionState::Listening {
            self.state.phase = ConnectionState::Handshaking;
            self.state.is_validated = datagram.has_token;
            self.state.pacer.filled_at = now;
        }
        // RFC 9002, 6.2.2.1.
        self.state.must_rearm |= self.is_silenced();
        // Packets that are discarded count too (RFC 9000, 8.1).
        self.state.bytes_received += datagram.size();
        // Written out, so that the compiler makes code for each level.
        self.offer(EncryptionLevel::Initial, packets, link);
        self.offer(EncryptionLevel::Handshake, packets, link);
        self.offer(EncryptionLevel::OneRtt, packets, link);
        if !self.early.is_empty() {
            self.read_early_packets(link);
        }
    }

    #[inline]
    fn offer(&mut self, level: EncryptionLevel, packets: &ByLevel<Option<&SentPacket>>, link: &mut QuicLink) {
        let Some(packet) = packets[level] else { return };
        match self.keys_for_reading(level) {
            KeyState::Ready if self.early.is_empty() => self.read_packet(level, packet, link),
            KeyState::Ready | KeyState::Awaited if self.setup.profile.keeps_early_packets => {
                self.early.push((level, *packet))
            }
            _ => {}
        }
    }

    /// The client starts over with the token, and goes on counting its packets (RFC 9000, 17.2.5).
    fn follow_retry(&mut self, now: Nanos) {
        if self.state.has_heard {
            return;
        }
        self.note_life(now);
        self.state.has_token = true;
        self.abandon(EncryptionLevel::Initial);
        self.spaces[EncryptionLevel::Initial].fresh.start = Bytes::ZERO;
    }

    fn note_life(&mut self, now: Nanos) {
        let state = &mut self.state;
        (state.has_heard, state.idle_since, state.sending_ends_idle) = (true, now, true);
    }

    /// A server has its 1-RTT keys early, and must not read with them before the client's Finished (RFC 9001, 5.7).
    fn keys_for_reading(&self, level: EncryptionLevel) -> KeyState {
        match (self.state.phase, level) {
            (ConnectionState::Closed, _) => KeyState::Discarded,
            (ConnectionState::Handshaking, EncryptionLevel::OneRtt) => KeyState::Awaited,
            _ => self.spaces[level].keys,
        }
    }

    fn read_early_packets(&mut self, link: &mut QuicLink) {
        while let Some(index) =
            self.early.iter().position(|&(level, _)| self.keys_for_reading(level) != KeyState::Awaited)
        {
            let (level, packet) = self.early.remove(index);
            if self.keys_for_reading(level) == KeyState::Ready {
                self.read_packet(level, &packet, link);
            }
        }
    }

    #[inline]
    fn read_packet(&mut self, level: EncryptionLevel, packet: &SentPacket, link: &mut QuicLink) {
        let now = link.now();
        if packet.closes {
            return self.stop();
        }
        self.note_life(now);
        if level == EncryptionLevel::Handshake && self.setup.side == Side::Server {
            self.state.is_validated = true;
            self.discard(EncryptionLevel::Initial);
        }
        let space = &mut self.spaces[level];
        let follows_gap = packet.number > space.received.largest + 1;
        space.received.push(packet.number);
        space.received_at = now;
        if !packet.ack.is_empty() {
            self.on_ack(level, packet, now);
        }
        if level == EncryptionLevel::OneRtt {
            self.read_application_frames(packet, follows_gap, now);
        } else if packet.elicits_ack {
            self.read_handshake_frames(level, packet, link);
        }
    }

    #[inline]
    fn read_handshake_frames(&mut self, level: EncryptionLevel, packet: &SentPacket, link: &mut QuicLink) {
        let space = &mut self.spaces[level];
        // These are acknowledged at once (RFC 9000, 13.2.1).
        space.owes_ack = true;
        for chunk in packet.content.chunks() {
            // CRYPTO_BUFFER_EXCEEDED (RFC 9000, 7.5).
            if self.setup.profile.crypto_buffer.is_some_and(|buffer| chunk.wire().end > space.held + buffer) {
                return self.close(level, link);
            }
            space.reassemble(chunk.wire());
        }
        let held = space.held;
        if level == EncryptionLevel::Handshake {
            if held >= self.setup.peer_finished_end && self.state.phase == ConnectionState::Handshaking {
                self.establish();
            }
        } else if self.setup.side == Side::Client && held >= self.setup.server_hello_end {
            self.spaces[EncryptionLevel::Handshake].keys = KeyState::Ready;
        }
    }

    fn establish(&mut self) {
        self.state.phase = ConnectionState::Established;
        match self.setup.side {
            Side::Client => self.install_application_keys(),
            // The handshake is confirmed (RFC 9001, 4.1.2).
            Side::Server => {
                self.spaces[EncryptionLevel::OneRtt].control.handshake_done = 1;
                self.discard(EncryptionLevel::Handshake);
            }
        }
    }

    fn read_application_frames(&mut self, packet: &SentPacket, follows_gap: bool, now: Nanos) {
        let (state, space) = (&mut self.state, &mut self.spaces[EncryptionLevel::OneRtt]);
        packet.content.chunks().for_each(|chunk| space.reassemble(chunk.wire()));
        let Control { handshake_done, new_ids, retired_ids } = packet.content.control;
        // The server moves to another connection ID at once, and the client replaces the one retired.
        let cause = if self.setup.side == Side::Server { new_ids } else { retired_ids };
        if cause > 0 && self.setup.profile.switches_connection_id && !state.has_switched_id {
            state.has_switched_id = true;
            match self.setup.side {
                Side::Server => space.control.retired_ids += 1,
                Side::Client => space.control.new_ids += 1,
            }
        }
        // Every second packet is acknowledged at once, as is one after a gap (RFC 9000, 13.2.1 and 13.2.2).
        if packet.elicits_ack {
            space.owes_ack |= follows_gap || packet.is_probe || state.delays_ack;
            if !space.owes_ack {
                (state.delays_ack, state.ack_timer, state.ack_rides_from) = (true, now + MAX_ACK_DELAY, now);
            }
        }
        if handshake_done > 0 {
            self.discard(EncryptionLevel::Handshake);
        }
    }
}
