//! CUBIC (RFC 9438) and its HyStart, with the constants of tcp_cubic.c.

use super::AckProgress;
use crate::{
    base::units::Nanos,
    model::sim::tcp::{timer::JIFFY, wire::Seq},
};

/// The share of the window that a loss leaves, in 1024ths.
const BETA: u64 = 717;
/// The curve's C, in segments a second cubed: bic_scale * 10 / 1024.
const C: f64 = 410.0 / 1024.0;
/// Before any loss, the window grows by at least one in this many ACKs.
const INITIAL_CNT: u32 = 20;
/// How long `cnt` stands for an unchanged window: HZ / 32.
const UPDATE_INTERVAL: Nanos = Nanos::millis(28);
/// HyStart looks only at windows of this size, and at round trips with this many samples.
const HYSTART_WINDOW: u32 = 16;
const HYSTART_SAMPLES: u32 = 8;
/// ACKs this close together are a train.
const TRAIN_GAP: Nanos = Nanos::millis(2);

#[derive(Clone, Copy, Default)]
pub(super) struct Cubic {
    w_max: u32,
    epoch: Option<Epoch>,
    least_delay: Option<Nanos>,
    round: Round,
    has_left_slow_start: bool,
}

/// The growth since the last loss.
#[derive(Clone, Copy)]
struct Epoch {
    start: Nanos,
    origin_point: u32,
    k_seconds: f32,
    /// What Reno would have, and the ACKs towards its next increase.
    w_est: u32,
    reno_credit: u32,
    /// The kernel's `cnt`: the ACKs for each increase. `updated` has the window and the time that it was computed for.
    cnt: u32,
    updated: (u32, Nanos),
}

#[derive(Clone, Copy, Default)]
struct Round {
    end: Seq,
    start: Nanos,
    last_in_train: Nanos,
    least_delay: Nanos,
    samples: u32,
}

impl Cubic {
    #[inline]
    pub(super) fn skip(&mut self, idle: Nanos, now: Nanos) {
        if let Some(epoch) = &mut self.epoch {
            epoch.start = (epoch.start + idle).min(now);
        }
    }

    /// cubictcp_recalc_ssthresh, with fast convergence.
    pub(super) fn threshold_after_loss(&mut self, window: u32) -> u32 {
        let share = |parts: u64| (u64::from(window) * parts / 2_048) as u32;
        self.epoch = None;
        self.w_max = if window < self.w_max { share(1_024 + BETA) } else { window };
        share(2 * BETA).max(2)
    }

    /// How many segments must be acknowledged for the window to gain one (bictcp_update).
    pub(super) fn acks_per_increase(&mut self, window: u32, acked: u32, now: Nanos) -> u32 {
        let origin_point = self.w_max.max(window);
        let epoch = self.epoch.get_or_insert_with(|| {
            let k_seconds = (f64::from(origin_point - window) / C).cbrt() as f32;
            let (w_est, updated) = (window, (0, Nanos::NEVER));
            Epoch { start: now, origin_point, k_seconds, w_est, reno_credit: 0, cnt: 0, updated }
        });
        epoch.reno_credit += acked;
        let age = now.0.checked_sub(epoch.updated.1.0).map_or(Nanos::NEVER, Nanos);
        if epoch.updated.0 == window && age <= UPDATE_INTERVAL {
            return epoch.cnt;
        }
        // The curve is read at most once in a tick, so a burst of ACKs shares one `cnt` (bictcp_update).
        // The next tick is half of one away, on average.
        if age >= JIFFY / 2 {
            epoch.updated = (window, now);
            epoch.cnt = epoch.cubic_cnt(window, now + self.least_delay.unwrap_or_default());
            if self.w_max == 0 {
                epoch.cnt = epoch.cnt.min(INITIAL_CNT);
            }
        }
        epoch.keep_up_with_reno(window);
        epoch.cnt
    }

    /// Whether a train of ACKs has filled half a round trip, or the delay has begun to rise (hystart_update).
    #[inline]
    pub(super) fn should_leave_slow_start(&mut self, progress: &AckProgress, window: u32, threshold: u32) -> bool {
        let (Some(delay), now) = (progress.rtt, progress.now) else { return false };
        let least = *self.least_delay.insert(self.least_delay.map_or(delay, |least| least.min(delay)));
        if self.has_left_slow_start || window >= threshold {
            return false;
        }
        let round = &mut self.round;
        if progress.acked > round.end {
            *round = Round { end: progress.next, start: now, last_in_train: now, least_delay: delay, samples: 0 };
        }
        if window < HYSTART_WINDOW {
            return false;
        }
        if now - round.last_in_train <= TRAIN_GAP {
            round.last_in_train = now;
            self.has_left_slow_start = now - round.start > (least + Nanos::millis(1)) / 2;
        }
        round.least_delay = round.least_delay.min(delay);
        round.samples += 1;
        if round.samples > HYSTART_SAMPLES {
            self.has_left_slow_start |=
                round.least_delay > least + (least / 8).clamp(Nanos::millis(4), Nanos::millis(16));
        }
        self.has_left_slow_start
    }
}

impl Epoch {
    fn cubic_cnt(&self, window: u32, at: Nanos) -> u32 {
        let seconds = (at - self.start).0 as f64 / 1e9 - f64::from(self.k_seconds);
        let target = (f64::from(self.origin_point) + (C * seconds.powi(3)).trunc()) as u32;
        if target > window { window / (target - window) } else { 100 * window }
    }

    /// The Reno-friendly region (RFC 9438, 4.3). The window grows by at most half in a round trip.
    fn keep_up_with_reno(&mut self, window: u32) {
        let reno_cnt = (u64::from(window) * (8 * (1_024 + BETA) / 3 / (1_024 - BETA)) / 8).max(1) as u32;
        while self.reno_credit > reno_cnt {
            self.reno_credit -= reno_cnt;
            self.w_est += 1;
        }
        if self.w_est > window {
            self.cnt = self.cnt.min(window / (self.w_est - window));
        }
        self.cnt = self.cnt.max(2);
    }
}
