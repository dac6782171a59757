//! Acknowledgments, loss detection and the probe timer (RFC 9002, 6).

use super::{
    ConnectionState, MAX_ACK_DELAY, QuicEndpoint,
    space::KeyState,
    wire::{ByLevel, EncryptionLevel, SentPacket},
};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        network::{AMPLIFICATION_FACTOR, Side},
        trace::Resend,
    },
};

/// RFC 9002, 6.1.1.
const PACKET_THRESHOLD: u32 = 3;
/// In probe time-outs (RFC 9002, 7.6.1).
const PERSISTENT_CONGESTION: u64 = 3;
/// Keeps the back-off in range. The idle time-out comes first.
const MAX_DOUBLINGS: u32 = 16;

impl QuicEndpoint {
    #[inline]
    pub(super) fn on_ack(&mut self, level: EncryptionLevel, packet: &SentPacket, now: Nanos) {
        let (state, space, ack) = (&mut self.state, &mut self.spaces[level], packet.ack);
        let is_new_largest = space.largest_acknowledged.replace(ack.largest) < Some(ack.largest);
        let (mut any_new, mut any_eliciting, mut any_passed_over) = (false, false, false);
        let covered = space.log.get_mut(space.oldest as usize..ack.largest as usize + 1).unwrap_or_default();
        for own in covered.iter_mut().filter(|own| !own.is_acknowledged) {
            if !ack.contains(own.number) {
                any_passed_over = true;
                continue;
            }
            (own.is_acknowledged, any_new) = (true, true);
            space.in_flight -= own.in_flight();
            // The peer has seen that ACK frame, so later ones leave its ranges out (RFC 9000, 13.2.4).
            if !own.ack.is_empty() {
                space.received.forget_through(own.ack.largest);
            }
            if own.elicits_ack {
                any_eliciting = true;
                state.eliciting_in_flight -= 1;
                // RFC 9002, 7.8.
                if state.is_congestion_limited {
                    state.window.grow(own.in_flight(), own.sent, state.rtt.smoothed, now);
                }
            }
        }
        if !any_new {
            return;
        }
        if is_new_largest && any_eliciting {
            let delay =
                if level == EncryptionLevel::OneRtt { packet.ack_delay().min(MAX_ACK_DELAY) } else { Nanos::ZERO };
            state.rtt.update(now - space.log[ack.largest as usize].sent, delay, now);
        }
        if any_passed_over {
            self.detect_losses(level, true, now);
        } else {
            (space.oldest, space.loss_time) = (ack.largest + 1, None);
        }
        // A client keeps its back-off until it knows that the server may send freely (RFC 9002, 6.2.1).
        if self.state.probe_count > 0 && self.peer_is_free() {
            self.state.probe_count = 0;
        }
        self.state.must_rearm = true;
    }

    /// Declares the packets lost that later ones have passed by too many or for too long (RFC 9002, 6.1).
    fn detect_losses(&mut self, level: EncryptionLevel, after_ack: bool, now: Nanos) {
        let (state, space) = (&mut self.state, &mut self.spaces[level]);
        let largest = space.largest_acknowledged.unwrap_or_default();
        let delay = state.rtt.loss_delay();
        let persistent_span = (state.rtt.probe_timeout() + MAX_ACK_DELAY) * PERSISTENT_CONGESTION;
        let (mut last_lost, mut run_start, mut is_persistent) = (None, None, false);
        space.loss_time = None;
        while space.oldest <= largest {
            let packet = space.log[space.oldest as usize];
            if packet.is_acknowledged {
                run_start = None;
            } else if packet.sent + delay > now && space.oldest + PACKET_THRESHOLD > largest {
                space.loss_time = Some(packet.sent + delay);
                break;
            } else {
                space.in_flight -= packet.in_flight();
                state.eliciting_in_flight -= u32::from(packet.elicits_ack);
                if !packet.is_resent {
                    space.send_again(packet.content, Resend::Fast);
                }
                last_lost = if packet.in_flight > 0 { Some(packet.sent) } else { last_lost };
                if after_ack && packet.elicits_ack && packet.sent >= state.rtt.known_since {
                    is_persistent |= packet.sent - *run_start.get_or_insert(packet.sent) > persistent_span;
                }
            }
            space.oldest += 1;
        }
        if let Some(sent) = last_lost {
            state.window.shrink(sent, is_persistent, now);
        }
    }

    pub(super) fn on_loss_timer(&mut self, now: Nanos) {
        if let Some((_, level)) = self.earliest(|level| self.spaces[level].loss_time) {
            self.detect_losses(level, false, now);
        } else if self.state.eliciting_in_flight == 0 {
            // The client's probe against deadlock gives the server more budget (RFC 9002, 6.2.2.1).
            let level = if self.spaces[EncryptionLevel::Handshake].keys == KeyState::Ready {
                EncryptionLevel::Handshake
            } else {
                EncryptionLevel::Initial
            };
            self.ask_for_probes(level, 1);
        } else if let Some((_, level)) = self.earliest(|level| self.probe_time(level)) {
            let waiting = EncryptionLevel::ALL.into_iter().find(|&level| self.spaces[level].has_frames());
            let lower = waiting.filter(|&lower| self.setup.profile.probes_lowest_level && lower < level);
            self.ask_for_probes(lower.unwrap_or(level), self.setup.profile.probes);
        }
        self.state.must_rearm = true;
    }

    fn ask_for_probes(&mut self, level: EncryptionLevel, count: u8) {
        self.spaces[level].probes = self.spaces[level].probes.saturating_add(count);
        self.state.probe_count += 1;
    }

    /// RFC 9002, A.8.
    #[inline]
    pub(super) fn next_loss_timer(&self, is_silenced: bool, now: Nanos) -> Nanos {
        let least = |times: ByLevel<Option<Nanos>>| {
            let [initial, handshake, one_rtt] = times.0;
            let or_never = |time: Option<Nanos>| time.unwrap_or(Nanos::NEVER);
            or_never(initial).min(or_never(handshake)).min(or_never(one_rtt))
        };
        let loss_time = least(ByLevel::from_fn(|level| self.spaces[level].loss_time));
        if loss_time != Nanos::NEVER || is_silenced {
            loss_time
        } else if self.state.eliciting_in_flight > 0 {
            least(ByLevel::from_fn(|level| self.probe_time(level)))
        } else if self.peer_is_free() {
            Nanos::NEVER
        } else {
            now + self.backed_off(self.state.rtt.probe_timeout())
        }
    }

    fn earliest(&self, time: impl Fn(EncryptionLevel) -> Option<Nanos>) -> Option<(Nanos, EncryptionLevel)> {
        EncryptionLevel::ALL.into_iter().filter_map(|level| Some((time(level)?, level))).min_by_key(|&(time, _)| time)
    }

    /// RFC 9002, 6.2.1.
    #[inline]
    fn probe_time(&self, level: EncryptionLevel) -> Option<Nanos> {
        let space = &self.spaces[level];
        let last = space.last_eliciting.filter(|_| space.in_flight > Bytes::ZERO)?;
        let ack_delay = match (level, self.state.phase) {
            (EncryptionLevel::OneRtt, ConnectionState::Handshaking) => return None,
            // Each side discards its Handshake keys when the handshake is confirmed (RFC 9001, 4.9.2).
            (EncryptionLevel::OneRtt, _)
                if self.setup.profile.has_rfc_probe_timer
                    && self.spaces[EncryptionLevel::Handshake].keys != KeyState::Discarded =>
            {
                return None;
            }
            (EncryptionLevel::OneRtt, _) => MAX_ACK_DELAY,
            _ => Nanos::ZERO,
        };
        Some(last + self.backed_off(self.state.rtt.probe_timeout() + ack_delay))
    }

    fn backed_off(&self, timeout: Nanos) -> Nanos {
        Nanos(timeout.0 << self.state.probe_count.min(MAX_DOUBLINGS))
    }

    /// Whether this end knows that the peer is not waiting at its amplification limit (RFC 9002, A.8).
    fn peer_is_free(&self) -> bool {
        let handshake = &self.spaces[EncryptionLevel::Handshake];
        self.setup.side == Side::Server
            || handshake.largest_acknowledged.is_some()
            || handshake.keys == KeyState::Discarded
            || self.spaces[EncryptionLevel::OneRtt].largest_acknowledged.is_some()
    }

    /// The largest datagram that the amplification limit allows now (RFC 9000, 8.1).
    #[inline]
    pub(super) fn allowance(&self) -> Bytes {
        if self.state.is_validated {
            return self.setup.datagram;
        }
        let left = (self.state.bytes_received * AMPLIFICATION_FACTOR).saturating_sub(self.state.bytes_sent);
        if left > Bytes::ZERO && self.setup.profile.overshoots_budget {
            self.setup.datagram
        } else {
            left.min(self.setup.datagram)
        }
    }

    /// Whether the amplification limit leaves no room for a packet.
    #[inline]
    pub(super) fn is_silenced(&self) -> bool {
        !self.state.is_validated && self.allowance() < self.setup.profile.coalescing_room
    }
}
