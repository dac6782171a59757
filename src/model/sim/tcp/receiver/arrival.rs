//! What a receiver learns from data as it arrives: the peer's segment size, the round trip, and how long an ACK may wait.

use super::{Owed, Reception};
use crate::{
    base::units::Nanos,
    model::{
        network::DEFAULT_MSS,
        sim::tcp::{
            rtt::TcpRtt,
            timer::whole_ticks,
            wire::{Segment, Seq},
        },
    },
};

/// TCP_MIN_MSS.
const MIN_MSS: Seq = 88;

impl Reception {
    /// tcp_measure_rcv_mss. Two equal segments that could be full ones lower the estimate.
    #[inline]
    pub(super) fn measure_peer_mss(&mut self, segment: &Segment) {
        let (length, last_short) = (segment.payload(), std::mem::take(&mut self.last_short));
        if length >= self.peer_mss {
            if length != self.peer_mss {
                self.window.charge_for(length);
                self.peer_mss = length.min(self.advertised_mss);
            }
            return self.owed = self.owed.max(if segment.is_pushed { Owed::Pushed } else { Owed::Data });
        }
        let least = if segment.is_pushed || segment.is_fin { DEFAULT_MSS.0 as Seq } else { MIN_MSS };
        if length + self.option_bytes >= least {
            self.last_short = length;
            if length == last_short {
                return self.peer_mss = length;
            }
        }
        self.owed = self.owed.max(if self.owed >= Owed::Pushed { Owed::PushedTwice } else { Owed::Pushed });
    }

    /// A whole window takes at least a round trip to arrive (tcp_rcv_rtt_measure).
    #[inline]
    fn time_window(&mut self, now: Nanos) {
        let (end, since) = self.timed_window;
        if self.next >= end {
            if end > 0 && (self.rtt == Nanos::ZERO || now - since < self.rtt) {
                self.rtt = (now - since).max(Nanos::micros(1));
            }
            self.timed_window = (self.next.saturating_add(self.window.offered()), now);
        }
    }

    #[inline]
    pub(super) fn advance(&mut self, segment: &Segment, now: Nanos, rtt: &TcpRtt) {
        (self.next, self.duplicate_acks) = (segment.end, 0);
        if segment.payload() > 0 {
            self.note_arrival(segment, now, rtt);
        }
    }

    /// tcp_event_data_recv.
    #[inline]
    fn note_arrival(&mut self, segment: &Segment, now: Nanos, rtt: &TcpRtt) {
        self.measure_peer_mss(segment);
        self.time_window(now);
        let pause = now - std::mem::replace(&mut self.last_data, now);
        if self.ack_delay == Nanos::ZERO {
            self.refill_quick_acks();
            self.ack_delay = self.min_ack_delay;
        } else if pause < self.ack_delay {
            self.ack_delay = (self.ack_delay / 2 + pause.max(self.min_ack_delay / 2)).min(rtt.timeout);
        } else if pause > rtt.timeout {
            self.refill_quick_acks();
        }
        self.grow_window(segment.payload());
        if self.rtt > Nanos::ZERO {
            self.window.note_read(self.next, now, self.rtt);
        }
    }

    /// An opening window is announced at once, so it keeps a quick ACK in hand (tcp_grow_window).
    #[inline]
    pub(super) fn grow_window(&mut self, payload: Seq) {
        if self.window.open_for(payload) {
            self.quick_acks |= u32::from(self.acks_on_read);
        }
    }

    /// tcp_incr_quickack.
    fn refill_quick_acks(&mut self) {
        let half_window = self.window.size() / (2 * self.peer_mss);
        self.quick_acks = self.quick_acks.max(if half_window == 0 { 2 } else { half_window.min(self.most_quick_acks) });
    }

    pub(super) fn enter_quick_mode(&mut self) {
        self.refill_quick_acks();
        (self.is_interactive, self.ack_delay) = (false, self.min_ack_delay);
    }

    /// tcp_send_delayed_ack.
    pub(super) fn longest_ack_delay(&self, rtt: &TcpRtt) -> Nanos {
        self.ack_delay.min(whole_ticks(rtt.smoothed)).clamp(self.min_ack_delay, self.max_ack_delay)
    }
}
