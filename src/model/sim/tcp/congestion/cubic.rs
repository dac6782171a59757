//! CUBIC (RFC 9438) and its HyStart, with the constants of tcp_cubic.c.

use std::{hint::cold_path, sync::LazyLock};

use super::AckProgress;
use crate::{
    base::units::Nanos,
    model::sim::{
        rarely,
        tcp::{timer::JIFFY, wire::Seq},
    },
};

/// The share of the window that a loss leaves, in 1024ths.
const BETA: u64 = 717;
/// The curve's C, in segments a second cubed: bic_scale * 10 / 1024.
const STEEPNESS: f64 = 410.0 / 1024.0;
/// Before any loss, the window grows by at least one in this many ACKs.
const FIRST_PRICE: u32 = 20;
/// How long a price stands for an unchanged window: HZ / 32.
const PRICE_LIFE: Nanos = Nanos::millis(28);
/// HyStart looks only at windows of this size, and at round trips with this many samples.
const HYSTART_WINDOW: u32 = 16;
const HYSTART_SAMPLES: u32 = 8;
/// ACKs this close together are a train.
const TRAIN_GAP: Nanos = Nanos::millis(2);

#[derive(Clone, Copy, Default)]
pub(super) struct Cubic {
    last_peak: u32,
    epoch: Option<Epoch>,
    least_delay: Option<Nanos>,
    round: Round,
    has_left_slow_start: bool,
}

/// The growth since the last loss.
#[derive(Clone, Copy)]
struct Epoch {
    start: Nanos,
    plateau: u32,
    seconds_to_plateau: f32,
    /// What Reno would have, and the ACKs towards its next increase.
    reno_window: u32,
    reno_credit: u32,
    /// The last price, with the window and the time that it was found for.
    price: u32,
    priced: (u32, Nanos),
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
            cold_path();
            epoch.start = (epoch.start + idle).min(now);
        }
    }

    /// cubictcp_recalc_ssthresh, with fast convergence.
    pub(super) fn threshold_after_loss(&mut self, window: u32) -> u32 {
        let share = |parts: u64| (u64::from(window) * parts / 2_048) as u32;
        self.epoch = None;
        self.last_peak = if window < self.last_peak { share(1_024 + BETA) } else { window };
        share(2 * BETA).max(2)
    }

    /// How many segments must be acknowledged for the window to gain one (bictcp_update).
    pub(super) fn acks_per_increase(&mut self, window: u32, acked: u32, now: Nanos) -> u32 {
        let plateau = self.last_peak.max(window);
        let epoch = self.epoch.get_or_insert_with(|| {
            let seconds_to_plateau = seconds_to_climb(plateau - window);
            let (reno_window, priced) = (window, (0, Nanos::NEVER));
            Epoch { start: now, plateau, seconds_to_plateau, reno_window, reno_credit: 0, price: 0, priced }
        });
        epoch.reno_credit += acked;
        let age = now.0.checked_sub(epoch.priced.1.0).map_or(Nanos::NEVER, Nanos);
        if epoch.priced.0 == window && age <= PRICE_LIFE {
            return epoch.price;
        }
        // The curve is read at most once in a tick, so a burst of ACKs pays one price (bictcp_update).
        // The next tick is half of one away, on average.
        if age >= JIFFY / 2 {
            epoch.priced = (window, now);
            epoch.price = epoch.price_on_curve(window, now + self.least_delay.unwrap_or_default());
            if self.last_peak == 0 {
                epoch.price = epoch.price.min(FIRST_PRICE);
            }
        }
        epoch.keep_up_with_reno(window);
        epoch.price
    }

    /// Whether a train of ACKs has filled half a round trip, or the delay has begun to rise (hystart_update).
    #[inline]
    pub(super) fn should_leave_slow_start(&mut self, progress: &AckProgress, window: u32, threshold: u32) -> bool {
        let (Some(delay), now) = (progress.rtt, progress.now) else { return false };
        let least = match self.least_delay {
            Some(least) if least <= delay => least,
            _ => {
                cold_path();
                *self.least_delay.insert(delay)
            }
        };
        if self.has_left_slow_start || window >= threshold {
            return false;
        }
        let round = &mut self.round;
        if rarely(progress.acked > round.end) {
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
        if rarely(round.samples > HYSTART_SAMPLES) {
            self.has_left_slow_start |=
                round.least_delay > least + (least / 8).clamp(Nanos::millis(4), Nanos::millis(16));
        }
        self.has_left_slow_start
    }
}

/// The curve's K. A cube root is slow, so those of a handshake's small windows are kept.
fn seconds_to_climb(segments: u32) -> f32 {
    fn root(segments: usize) -> f32 {
        (segments as f64 / STEEPNESS).cbrt() as f32
    }
    static SMALL: LazyLock<[f32; 32]> = LazyLock::new(|| std::array::from_fn(root));
    SMALL.get(segments as usize).copied().unwrap_or_else(|| root(segments as usize))
}

impl Epoch {
    fn price_on_curve(&self, window: u32, at: Nanos) -> u32 {
        let seconds = (at - self.start).0 as f64 / 1e9 - f64::from(self.seconds_to_plateau);
        let target = (f64::from(self.plateau) + (STEEPNESS * seconds.powi(3)).trunc()) as u32;
        if target > window { window / (target - window) } else { 100 * window }
    }

    /// The Reno-friendly region (RFC 9438, 4.3). The window grows by at most half in a round trip.
    fn keep_up_with_reno(&mut self, window: u32) {
        let reno_price = (u64::from(window) * (8 * (1_024 + BETA) / 3 / (1_024 - BETA)) / 8).max(1) as u32;
        while self.reno_credit > reno_price {
            self.reno_credit -= reno_price;
            self.reno_window += 1;
        }
        if self.reno_window > window {
            self.price = self.price.min(window / (self.reno_window - window));
        }
        self.price = self.price.max(2);
    }
}
