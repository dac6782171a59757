//! When a kernel timer fires.

use super::wire::Output;
use crate::{base::units::Nanos, model::network::Phase};

/// One tick at HZ=250, the default of the kernel and of Debian.
pub(in crate::model::sim) const JIFFY: Nanos = Nanos::millis(4);

/// A timer on the kernel's wheel. Few run out, so its slot is looked for only once its time has come.
#[derive(Clone, Copy)]
pub(super) struct WheelTimer {
    pub(super) due: Nanos,
    /// Zero once `due` is final.
    timeout: Nanos,
}

impl WheelTimer {
    pub(super) const OFF: Self = Self::exactly(Nanos::NEVER);

    #[inline]
    pub(super) fn after(now: Nanos, timeout: Nanos) -> Self {
        Self { due: now + timeout, timeout }
    }

    /// A high-resolution timer.
    pub(super) const fn exactly(due: Nanos) -> Self {
        Self { due, timeout: Nanos::ZERO }
    }

    /// Whether it fires now. If its slot is yet to end, it moves there.
    pub(super) fn fires(&mut self, out: &mut Output) -> bool {
        if self.due <= out.now() && self.timeout > Nanos::ZERO {
            *self = Self::exactly(fires_at(
                self.due - self.timeout,
                self.timeout,
                out.link.phase(JIFFY * slot(self.timeout)),
            ));
        }
        self.due <= out.now()
    }
}

impl Default for WheelTimer {
    fn default() -> Self {
        Self::OFF
    }
}

/// A duration rounded up to whole ticks (usecs_to_jiffies).
#[inline]
#[expect(clippy::manual_div_ceil, reason = "`div_ceil` guards against overflow, at thrice the cost")]
pub(super) fn whole_ticks(duration: Nanos) -> Nanos {
    JIFFY * ((duration.0 + JIFFY.0 - 1) / JIFFY.0)
}

/// The wheel has levels of 63 slots, each eight times coarser than the last (calc_wheel_index). In ticks.
fn slot(timeout: Nanos) -> u64 {
    let mut slot = 1;
    while timeout.0.div_ceil(JIFFY.0) >= slot * 63 {
        slot *= 8;
    }
    slot
}

/// A timer fires at the end of its slot. On average that is half a slot late.
fn fires_at(set: Nanos, timeout: Nanos, phase: Phase) -> Nanos {
    let (ticks, slot) = (timeout.0.div_ceil(JIFFY.0), slot(timeout));
    match phase {
        Some(phase) => JIFFY * ((((set + phase).0 / JIFFY.0 + ticks) / slot + 1) * slot) - phase,
        None => set + JIFFY / 2 * (2 * ticks + slot),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn longer_timers_fire_later_after_their_time() {
        let fired = [27, 248, 1_000, 2_000, 4_000].map(|millis| fires_at(Nanos::ZERO, Nanos::millis(millis), None));
        assert_eq!(fired, [30, 250, 1_016, 2_016, 4_128].map(Nanos::millis));
    }

    #[test]
    fn the_phase_spreads_a_timer_evenly_over_one_slot() {
        let fired = (0..32).map(|phase| fires_at(Nanos::ZERO, Nanos::secs(1), Some(Nanos::millis(phase))));
        let mut fired: Vec<_> = fired.collect();
        fired.sort();
        assert_eq!(fired, Vec::from_iter((1_001..=1_032).map(Nanos::millis)));
    }
}
