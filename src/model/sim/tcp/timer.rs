//! When a kernel timer fires.

use crate::base::units::Nanos;

/// One tick at HZ=250, the default of the kernel and of Debian.
pub(super) const JIFFY: Nanos = Nanos::millis(4);

/// A duration rounded up to whole ticks (usecs_to_jiffies).
#[inline]
pub(super) fn whole_ticks(duration: Nanos) -> Nanos {
    JIFFY * duration.0.div_ceil(JIFFY.0)
}

/// When a timer that is set now fires, on average.
///
/// The timer wheel has levels of 63 slots, each eight times coarser than the last, and a timer fires at
/// the end of its slot (calc_wheel_index). The wheel's phase is unknown, so that is half a slot late.
#[inline]
pub(super) fn fires_at(now: Nanos, timeout: Nanos) -> Nanos {
    let ticks = timeout.0.div_ceil(JIFFY.0);
    let mut slot = 1;
    while ticks >= slot * 63 {
        slot *= 8;
    }
    now + JIFFY / 2 * (2 * ticks + slot)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn longer_timers_fire_later_after_their_time() {
        let fired = [27, 248, 1_000, 2_000, 4_000].map(|millis| fires_at(Nanos::ZERO, Nanos::millis(millis)));
        assert_eq!(fired, [30, 250, 1_016, 2_016, 4_128].map(Nanos::millis));
    }
}
