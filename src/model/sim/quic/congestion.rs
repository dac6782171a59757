//! The congestion window, in bytes (RFC 9002, 7), and the pacer that spreads it over a round trip.

use super::rtt::QuicRtt;
use crate::{
    base::units::{Bytes, Nanos},
    model::network::{CongestionControl, QuicProfile},
};

/// RFC 9438, 4.1.
const CUBIC_BETA: f64 = 0.7;
const CUBIC_C: f64 = 0.4;

#[derive(Clone, Copy, Debug)]
pub(super) struct CongestionWindow {
    pub(super) size: Bytes,
    datagram: Bytes,
    control: CongestionControl,
    threshold: Bytes,
    /// Packets sent before this time neither grow nor shrink the window.
    recovered_from: Nanos,
    /// CUBIC's W_max in datagrams.
    plateau: f64,
    /// Progress towards the next datagram of congestion avoidance.
    credit: Bytes,
}

/// A bucket that fills at 5/4 of the window each round trip (RFC 9002, 7.7).
///
/// As in quinn's `Pacer`, it is topped up only when it runs short, and then waits until it is full.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pacer {
    datagram: Bytes,
    least_burst: Bytes,
    /// Whether it waits only for the next datagram, as quic-go's `TimeUntilSend` does.
    is_single: bool,
    tokens: Bytes,
    /// The window and the round trip when the window last changed. They give the bucket's size.
    sized_for: (Bytes, Nanos),
    pub(super) filled_at: Nanos,
}

impl CongestionWindow {
    pub(super) fn new(size: Bytes, datagram: Bytes, control: CongestionControl) -> Self {
        let (threshold, recovered_from) = (Bytes(u64::MAX), Nanos::ZERO);
        Self { size, datagram, control, threshold, recovered_from, plateau: 0.0, credit: Bytes::ZERO }
    }

    #[inline]
    pub(super) fn grow(&mut self, acknowledged: Bytes, sent: Nanos, rtt: Nanos, now: Nanos) {
        if sent < self.recovered_from {
            return;
        }
        if self.size < self.threshold {
            self.size += acknowledged;
        } else if self.control == CongestionControl::Reno {
            self.credit += acknowledged;
            if self.credit >= self.size {
                self.credit -= self.size;
                self.size += self.datagram;
            }
        } else {
            self.credit += self.cubic_step(rtt, now);
            if self.credit >= self.datagram {
                self.credit = Bytes::ZERO;
                self.size += self.datagram;
            }
        }
    }

    /// Answers the loss of a packet that was sent at `sent`.
    pub(super) fn shrink(&mut self, sent: Nanos, is_persistent: bool, now: Nanos) {
        if sent < self.recovered_from {
            return;
        }
        let least = self.datagram * 2;
        let datagrams = self.datagrams();
        let kept = if self.control == CongestionControl::Reno { 0.5 } else { CUBIC_BETA };
        // Fast convergence (RFC 9438, 4.7).
        self.plateau = if datagrams < self.plateau { datagrams * (1.0 + CUBIC_BETA) / 2.0 } else { datagrams };
        self.threshold = Bytes((self.size.0 as f64 * kept) as u64).max(least);
        self.credit = Bytes((self.credit.0 as f64 * kept) as u64);
        self.size = if is_persistent { least } else { self.threshold };
        self.recovered_from = now + Nanos(1);
    }

    fn datagrams(&self) -> f64 {
        self.size.0 as f64 / self.datagram.0 as f64
    }

    /// What one ACK adds in congestion avoidance (RFC 9438, 4.2 to 4.5).
    fn cubic_step(&self, rtt: Nanos, now: Nanos) -> Bytes {
        let seconds = |time: Nanos| time.0 as f64 / 1e9;
        let (elapsed, rtt) = (seconds(now.saturating_sub(self.recovered_from)), seconds(rtt));
        let to_plateau = (self.plateau * (1.0 - CUBIC_BETA) / CUBIC_C).cbrt();
        let cubic = CUBIC_C * (elapsed + rtt - to_plateau).powi(3) + self.plateau;
        let reno = self.plateau * CUBIC_BETA + 3.0 * (1.0 - CUBIC_BETA) / (1.0 + CUBIC_BETA) * elapsed / rtt;
        let now = self.datagrams();
        let step = if cubic < reno { reno - now } else { (cubic - now) / now };
        Bytes((step.clamp(0.0, 1.0) * self.datagram.0 as f64) as u64)
    }
}

impl Pacer {
    /// A burst may also be as large as the window's share of this time, up to [`Self::MAX_DATAGRAMS`].
    const BURST_TIME: Nanos = Nanos::millis(2);
    const MAX_DATAGRAMS: u64 = 256;

    pub(super) fn new(datagram: Bytes, profile: &QuicProfile, window: Bytes) -> Self {
        let (least_burst, sized_for) =
            (profile.burst.map_or(window, |burst| datagram * burst), (window, QuicRtt::UNKNOWN.smoothed));
        Self {
            datagram,
            least_burst,
            is_single: profile.paces_singly,
            tokens: least_burst,
            sized_for,
            filled_at: Nanos::ZERO,
        }
    }

    pub(super) fn spend(&mut self, bytes: Bytes) {
        self.tokens = self.tokens.saturating_sub(bytes);
    }

    /// When the next full datagram may leave, if not now.
    #[inline]
    pub(super) fn holds_until(&mut self, window: Bytes, rtt: Nanos, now: Nanos) -> Option<Nanos> {
        if window != self.sized_for.0 {
            self.sized_for = (window, rtt);
        }
        if self.tokens >= self.datagram { None } else { self.top_up(rtt, now) }
    }

    fn top_up(&mut self, rtt: Nanos, now: Nanos) -> Option<Nanos> {
        let (window, sizing_rtt) = self.sized_for;
        let share = Bytes(window.0.saturating_mul(Self::BURST_TIME.0) / sizing_rtt.0.max(1));
        let capacity = share.min(self.datagram * Self::MAX_DATAGRAMS).max(self.least_burst);
        let per_nanosecond = 1.25 * window.0 as f64 / rtt.0.max(1) as f64;
        self.tokens += Bytes((per_nanosecond * (now - self.filled_at).0 as f64) as u64).min(capacity - self.tokens);
        self.filled_at = now;
        let enough = if self.is_single { self.datagram + Bytes(1) } else { capacity };
        let wait = || Nanos(((enough - self.tokens).0 as f64 / per_nanosecond) as u64);
        (self.tokens < self.datagram).then(|| now + wait().max(Nanos(1)))
    }
}
