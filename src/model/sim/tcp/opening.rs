//! The three-way handshake and its retransmissions.

use super::{
    rtt::{self, MAX_TIMEOUT},
    timer::WheelTimer,
    wire::{Output, Segment, Seq, Stamp},
};
use crate::{
    base::units::Nanos,
    model::{
        network::{Side, TcpProfile},
        trace::Resend,
    },
};

/// net.ipv4.tcp_invalid_ratelimit.
const CHALLENGE_INTERVAL: Nanos = Nanos::millis(500);

#[derive(Clone, Copy)]
pub(super) struct Opening {
    side: Side,
    profile: TcpProfile,
    /// When the first SYN or SYN-ACK left. A server without one is listening.
    first: Option<(Nanos, Stamp)>,
    retransmissions: u32,
    timeouts: u32,
    timer: WheelTimer,
    next_challenge: Nanos,
}

/// What the handshake has taught the sender.
#[derive(Clone, Copy)]
pub(super) struct Opened {
    pub(super) rtt: Option<Nanos>,
    pub(super) peer_window: Seq,
    /// Whether the congestion window starts at one segment.
    pub(super) is_congested: bool,
}

impl Opening {
    pub(super) fn new(side: Side, profile: TcpProfile) -> Self {
        Self {
            side,
            profile,
            first: None,
            retransmissions: 0,
            timeouts: 0,
            timer: WheelTimer::OFF,
            next_challenge: Nanos::ZERO,
        }
    }

    #[inline]
    fn forget(&mut self) {
        (self.first, self.retransmissions, self.timeouts) = (None, 0, 0);
        (self.timer, self.next_challenge) = (WheelTimer::OFF, Nanos::ZERO);
    }

    #[inline]
    pub(super) fn restart(&mut self, out: &mut Output) {
        self.forget();
        if self.side == Side::Client {
            self.send(None, out);
        }
    }

    pub(super) fn receive(&mut self, segment: &Segment, out: &mut Output) -> Option<Opened> {
        match (self.side, segment.is_syn, self.first) {
            (Side::Server, true, None) => {
                out.receiver.note_syn(segment);
                self.send(None, out);
                None
            }
            // A duplicate SYN draws a SYN-ACK and restarts its timer (tcp_check_req).
            (Side::Server, true, Some(_)) => {
                self.send(Some(Resend::Reply), out);
                None
            }
            (Side::Client, true, Some(first)) => {
                out.receiver.note_syn(segment);
                Some(self.opened(first, segment, out))
            }
            (Side::Server, false, Some(first)) => Some(self.opened(first, segment, out)),
            _ => None,
        }
    }

    fn opened(&self, (sent, stamp): (Nanos, Stamp), answer: &Segment, out: &Output) -> Opened {
        // After a retransmission only the echoed timestamp tells which packet was answered (tcp_ack_update_rtt).
        let rtt =
            if self.retransmissions == 0 { Some(out.now() - sent) } else { rtt::echoed(answer.echo, out.stamp()) };
        // tcp_try_undo_spurious_syn, then tcp_init_transfer.
        let was_needless = stamp != 0 && answer.echo == stamp;
        let is_congested = self.retransmissions > 1 && self.timeouts > 0 && !was_needless;
        Opened { rtt, peer_window: answer.window, is_congested }
    }

    /// Answers a SYN-ACK that comes after the connection is open (RFC 5961, 4.2).
    pub(super) fn challenge(&mut self, out: &mut Output) {
        if out.now() >= self.next_challenge {
            self.next_challenge = out.now() + CHALLENGE_INTERVAL;
            out.send_ack();
        }
    }

    pub(super) fn deadline(&self) -> Nanos {
        self.timer.due
    }

    pub(super) fn expire(&mut self, out: &mut Output) {
        if !self.timer.fires(out) {
            return;
        }
        let retries = if self.side == Side::Client {
            self.profile.syn_retries + self.profile.linear_syn_timeouts
        } else {
            self.profile.syn_ack_retries
        };
        if self.timeouts == retries {
            self.forget();
        } else {
            self.timeouts += 1;
            self.send(Some(Resend::Timeout), out);
        }
    }

    #[inline]
    fn send(&mut self, resend: Option<Resend>, out: &mut Output) {
        self.first.get_or_insert((out.now(), out.stamp()));
        self.retransmissions += u32::from(resend.is_some());
        let linear = if self.side == Side::Client { self.profile.linear_syn_timeouts } else { 0 };
        let doublings = self.timeouts.saturating_sub(linear);
        self.timer = WheelTimer::after(out.now(), (self.profile.first_timeout * (1 << doublings)).min(MAX_TIMEOUT));
        out.send_syn(resend);
    }
}
