//! The round-trip estimate and the retransmission time-out (RFC 6298, as tcp_rtt_estimator varies it).

use super::{
    timer::whole_ticks,
    wire::{Seq, Stamp},
};
use crate::base::units::Nanos;

/// TCP_RTO_MAX.
pub(super) const MAX_TIMEOUT: Nanos = Nanos::secs(120);
/// TCP_TIMEOUT_FALLBACK, when the handshake gave no sample (RFC 6298, 5.7).
const FALLBACK_TIMEOUT: Nanos = Nanos::secs(3);

#[derive(Clone, Copy, Debug)]
pub(super) struct TcpRtt {
    /// Zero before the first sample.
    pub(super) smoothed: Nanos,
    pub(super) least: Nanos,
    pub(super) timeout: Nanos,
    /// Four times the mean deviation: now, at its largest in this round trip, and as the time-out uses it.
    deviation: Nanos,
    round_deviation: Nanos,
    variance: Nanos,
    round_end: Seq,
    /// The least time-out. Linux puts it under the variance term, not under the sum.
    floor: Nanos,
}

impl TcpRtt {
    pub(super) const fn unknown(floor: Nanos) -> Self {
        Self {
            floor,
            smoothed: Nanos::ZERO,
            least: Nanos::NEVER,
            timeout: FALLBACK_TIMEOUT,
            deviation: Nanos::ZERO,
            round_deviation: Nanos::ZERO,
            variance: Nanos::ZERO,
            round_end: 0,
        }
    }

    /// `acked` and `next` tell when a round trip has passed. A sample also ends any back-off.
    #[inline]
    pub(super) fn sample(&mut self, sample: Nanos, acked: Seq, next: Seq) {
        self.least = self.least.min(sample);

        if self.smoothed == Nanos::ZERO {
            self.smoothed = sample;
            self.deviation = sample * 2;
            self.variance = self.deviation.max(self.floor);
            (self.round_deviation, self.round_end) = (self.variance, next);
        } else {
            self.smooth(sample);
            if acked > self.round_end {
                self.variance -= self.variance.saturating_sub(self.round_deviation) / 4;
                (self.round_deviation, self.round_end) = (self.floor, next);
            }
        }
        self.timeout = whole_ticks(self.smoothed + self.variance).min(MAX_TIMEOUT);
    }

    #[inline]
    fn smooth(&mut self, sample: Nanos) {
        let (error, mean_error) = (Nanos(sample.0.abs_diff(self.smoothed.0)), self.deviation / 4);
        // A falling round-trip time raises the deviation only an eighth as much as a rising one.
        let is_damped = sample < self.smoothed && error > mean_error;
        self.deviation =
            if is_damped { self.deviation + (error - mean_error) / 8 } else { self.deviation + error - mean_error };
        self.smoothed = (self.smoothed * 7 + sample) / 8;
        self.round_deviation = self.round_deviation.max(self.deviation);
        self.variance = self.variance.max(self.round_deviation);
    }

    pub(super) fn back_off(&mut self) {
        self.timeout = (self.timeout * 2).min(MAX_TIMEOUT);
    }
}

/// The sample that an echoed timestamp gives, of at least one tick of its clock (tcp_rtt_tsopt_us).
pub(super) fn echoed(echo: Stamp, now: Stamp) -> Option<Nanos> {
    (echo != 0).then(|| Nanos::millis(now.wrapping_sub(echo).max(1).into()))
}
