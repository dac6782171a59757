//! The times of any number of trials in bounded memory. Merging in any order gives the same result.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Percentile, Ranks};
use crate::base::units::Nanos;

/// Times that agree in this many leading bits share a bin, so a bin is at most 0.05% wide.
const SIGNIFICANT_BITS: u32 = 12;
/// The most steps in a [`Spread`]'s curve.
const CURVE_STEPS: f64 = 120.0;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Histogram {
    bins: FxHashMap<u64, Bin>,
    /// Trials that never got there. They rank above every time.
    missing: u64,
    /// Of the times in microseconds, and of their squares.
    sum: u128,
    sum_of_squares: u128,
}

/// A bin stands for its longest time, so that a percentile is a time that a trial really took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Bin {
    count: u64,
    longest: (Nanos, Reverse<u64>),
}

/// How the trials' times are distributed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spread {
    pub(crate) estimates: Vec<Estimate>,
    /// Of the trials that got there.
    pub(crate) mean: Option<Nanos>,
    pub(crate) deviation: Option<Nanos>,
    /// Rising times, each with the share of all trials that took no longer.
    pub(crate) curve: Vec<(Nanos, f64)>,
}

/// One percentile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Estimate {
    pub(crate) percentile: Percentile,
    /// Whether there were enough trials. If not, the rest is `None`.
    pub(crate) is_supported: bool,
    /// `None` where it falls among the trials that failed.
    pub(crate) time: Option<Nanos>,
    /// With 95% confidence.
    pub(crate) interval: [Option<Nanos>; 2],
    /// The first trial that took this time.
    pub(crate) trial: Option<u64>,
}

impl Histogram {
    /// Counts `count` trials with this time, of which `trial` is the first.
    #[inline]
    pub(crate) fn add(&mut self, time: Option<Nanos>, count: u64, trial: u64) {
        let Some(time) = time else { return self.missing += count };
        let low_bits = (u64::BITS - time.0.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
        self.add_bin(time.0 >> low_bits << low_bits, Bin { count, longest: (time, Reverse(trial)) });
        let micros = u128::from(time.0 / 1_000);
        self.sum += micros * u128::from(count);
        self.sum_of_squares += micros * micros * u128::from(count);
    }

    #[inline]
    fn add_bin(&mut self, floor: u64, added: Bin) {
        let bin = self.bins.entry(floor).or_insert(Bin { count: 0, ..added });
        *bin = Bin { count: bin.count + added.count, longest: bin.longest.max(added.longest) };
    }

    pub(crate) fn merge(&mut self, other: Self) {
        other.bins.into_iter().for_each(|(floor, bin)| self.add_bin(floor, bin));
        self.missing += other.missing;
        self.sum += other.sum;
        self.sum_of_squares += other.sum_of_squares;
    }

    /// `ranks` must have been made for the number of trials that were added.
    pub(crate) fn spread(&self, ranks: &[Ranks]) -> Spread {
        let mut bins: Vec<Bin> = self.bins.values().copied().collect();
        bins.sort_unstable_by_key(|bin| bin.longest);
        let mut arrived = 0;
        for bin in &mut bins {
            arrived += bin.count;
            bin.count = arrived;
        }
        let at = |rank: u64| bins.get(bins.partition_point(|bin| bin.count < rank)).map(|bin| bin.longest);
        let estimate = |ranks: &Ranks| {
            let middle = ranks.interval.and(at(ranks.middle));
            Estimate {
                percentile: ranks.percentile,
                is_supported: ranks.interval.is_some(),
                time: middle.map(|(time, _)| time),
                interval: [0, 1].map(|end| Some(at(ranks.interval?[end])?.0)),
                trial: middle.map(|(_, Reverse(trial))| trial),
            }
        };
        let mean = self.sum as f64 / arrived as f64;
        let variance = (self.sum_of_squares as f64 / arrived as f64 - mean * mean).max(0.0);
        let time = |micros: f64| (arrived > 0).then(|| Nanos::micros(micros.round() as u64));
        Spread {
            estimates: ranks.iter().map(estimate).collect(),
            mean: time(mean),
            deviation: time(variance.sqrt()),
            curve: curve(&bins, arrived + self.missing),
        }
    }
}

/// Thins cumulative bins to steps of equal height on a logarithmic scale of the tail, and ends
/// where fewer than ten trials are left to support it.
fn curve(bins: &[Bin], trials: u64) -> Vec<(Nanos, f64)> {
    let step = (trials as f64).powf(1.0 / CURVE_STEPS);
    let (mut curve, mut threshold) = (Vec::new(), f64::MAX);
    for bin in bins {
        let left = trials - bin.count;
        if left as f64 <= threshold || left < 10 || bins.last() == Some(bin) {
            curve.push((bin.longest.0, bin.count as f64 / trials as f64));
            threshold = left as f64 / step;
        }
        if left < 10 {
            break;
        }
    }
    curve
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_trials_rank_above_every_time() {
        let mut histogram = Histogram::default();
        histogram.add(Some(Nanos::millis(100)), 600, 0);
        histogram.add(Some(Nanos::millis(300)), 380, 7);
        histogram.add(None, 20, 9);
        let spread = histogram.spread(&Percentile::USUAL.map(|percentile| percentile.ranks(1_000)));
        let found: Vec<_> = spread.estimates.iter().map(|estimate| (estimate.time, estimate.trial)).collect();
        assert_eq!(found, [(Some(Nanos::millis(100)), Some(0)), (Some(Nanos::millis(300)), Some(7)), (None, None)]);
        assert_eq!(spread.curve, [(Nanos::millis(100), 0.6), (Nanos::millis(300), 0.98)]);
    }

    #[test]
    fn a_percentile_that_the_trials_cannot_support_is_withheld() {
        let mut histogram = Histogram::default();
        (1..=100).for_each(|trial| histogram.add(Some(Nanos::millis(trial)), 1, trial));
        let spread = histogram.spread(&Percentile::USUAL.map(|percentile| percentile.ranks(100)));
        assert_eq!(spread.estimates[0].interval, [40, 61].map(|millis| Some(Nanos::millis(millis))));
        assert_eq!((spread.estimates[2].is_supported, spread.estimates[2].time), (false, None));
        assert_eq!((spread.mean, spread.deviation), (Some(Nanos::micros(50_500)), Some(Nanos::micros(28_866))));
    }
}
