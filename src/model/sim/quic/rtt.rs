//! The round-trip estimate (RFC 9002, 5).

use crate::base::units::Nanos;

/// RFC 9002, 6.1.2.
pub(super) const GRANULARITY: Nanos = Nanos::millis(1);
/// RFC 9002, 6.2.2.
const INITIAL_RTT: Nanos = Nanos::millis(333);

#[derive(Clone, Copy, Debug)]
pub(super) struct QuicRtt {
    pub(super) smoothed: Nanos,
    /// When the first sample was taken.
    pub(super) known_since: Nanos,
    latest: Nanos,
    variation: Nanos,
    least: Nanos,
}

impl QuicRtt {
    pub(super) const UNKNOWN: Self = Self::first(INITIAL_RTT, Nanos::NEVER);

    const fn first(sample: Nanos, now: Nanos) -> Self {
        Self { smoothed: sample, known_since: now, latest: sample, variation: Nanos(sample.0 / 2), least: sample }
    }

    pub(super) fn update(&mut self, sample: Nanos, ack_delay: Nanos, now: Nanos) {
        if self.known_since == Nanos::NEVER {
            *self = Self::first(sample, now);
            return;
        }
        self.latest = sample;
        self.least = self.least.min(sample);
        let adjusted = if sample >= self.least + ack_delay { sample - ack_delay } else { sample };
        self.variation = (self.variation * 3 + Nanos(self.smoothed.0.abs_diff(adjusted.0))) / 4;
        self.smoothed = (self.smoothed * 7 + adjusted) / 8;
    }

    /// Before back-off and the peer's ACK delay (RFC 9002, 6.2.1).
    pub(super) fn probe_timeout(&self) -> Nanos {
        self.smoothed + (self.variation * 4).max(GRANULARITY)
    }

    /// The age at which a packet is lost once a later one is acknowledged (RFC 9002, 6.1.2).
    pub(super) fn loss_delay(&self) -> Nanos {
        (self.smoothed.max(self.latest) * 9 / 8).max(GRANULARITY)
    }
}
