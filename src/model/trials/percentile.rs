//! Which of the sorted trials stand for a percentile and for the ends of its confidence interval.

use std::{fmt, str::FromStr};

/// The chance that the true percentile lies beyond either end of its interval: 95% confidence.
const TAIL: f64 = 0.025;
const WHOLE: u64 = 1_000_000;

/// A share of the trials, in millionths. It displays as `p99.9`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Percentile(u32);

/// Positions from 1 among the sorted trials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ranks {
    pub(super) percentile: Percentile,
    pub(super) middle: u64,
    /// `None` if the trials are too few to bound the percentile on both sides.
    pub(super) interval: Option<[u64; 2]>,
}

impl Percentile {
    pub(crate) const USUAL: [Self; 3] = [Self(500_000), Self(950_000), Self(990_000)];

    /// `None` unless it is above 0 and below 100.
    pub(crate) fn from_percent(percent: f64) -> Option<Self> {
        let share = (percent * 1e4).round() as u64;
        (1..WHOLE).contains(&share).then_some(Self(share as u32))
    }

    pub(crate) fn as_percent(self) -> f64 {
        f64::from(self.0) / 1e4
    }

    /// The fewest trials that bound it on both sides.
    pub(crate) fn least_trials(self) -> u64 {
        let share = self.as_percent() / 100.0;
        (TAIL.ln() / share.max(1.0 - share).ln()).ceil() as u64
    }

    /// The nearest rank, and the interval of order statistics, which assumes no distribution:
    /// the number of trials below the true percentile is binomial.
    pub(crate) fn ranks(self, trials: u64) -> Ranks {
        let middle = (trials * u64::from(self.0)).div_ceil(WHOLE).max(1);
        let (first, chances) = binomial(trials, self.as_percent() / 100.0);
        let in_tail = |chances: &mut dyn Iterator<Item = &f64>| {
            let mut sum = 0.0;
            chances
                .take_while(|&&chance| {
                    sum += chance;
                    sum <= TAIL
                })
                .count() as u64
        };
        let low = first + in_tail(&mut chances.iter());
        let high = first + chances.len() as u64 - in_tail(&mut chances.iter().rev());
        Ranks { percentile: self, middle, interval: (low >= 1 && high <= trials).then_some([low, high]) }
    }
}

impl Ranks {
    /// With all the trials for its interval, where they are too few for a narrower one.
    pub(super) fn or_whole(self, trials: u64) -> Self {
        Self { interval: self.interval.or(Some([1, trials])), ..self }
    }
}

/// The chances of the counts from the returned one on; the others are negligible.
fn binomial(trials: u64, chance: f64) -> (u64, Vec<f64>) {
    let mean = trials as f64 * chance;
    let reach = 8.0 * (mean * (1.0 - chance)).sqrt() + 8.0;
    let (first, last) = ((mean - reach) as u64, ((mean + reach) as u64).min(trials));
    let mut weights = vec![1.0];
    for count in first..last {
        let ratio = (trials - count) as f64 / (count + 1) as f64 * chance / (1.0 - chance);
        weights.push(weights[weights.len() - 1] * ratio);
    }
    let total: f64 = weights.iter().sum();
    (first, weights.into_iter().map(|weight| weight / total).collect())
}

impl FromStr for Percentile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let percent = text.trim().trim_start_matches(['p', 'P']).trim_end_matches('%').parse().ok();
        percent.and_then(Self::from_percent).ok_or("expected a number above 0 and below 100, such as 50 or 99.9".into())
    }
}

impl fmt::Display for Percentile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("p{}", self.as_percent()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_a_hundred_lies_between_the_textbook_ranks() {
        let ranks = Percentile::USUAL[0].ranks(100);
        assert_eq!((ranks.middle, ranks.interval), (50, Some([40, 61])));
    }

    #[test]
    fn a_percentile_has_an_interval_from_its_least_trials_on() {
        for percentile in ["1", "50", "95", "99", "99.9"].map(|text| text.parse::<Percentile>().unwrap()) {
            let least = percentile.least_trials();
            assert!(percentile.ranks(least).interval.is_some(), "{percentile}");
            assert!(percentile.ranks(least - 1).interval.is_none(), "{percentile}");
        }
        assert_eq!(Percentile::USUAL[2].least_trials(), 368);
    }

    #[test]
    fn only_shares_between_none_and_all_are_percentiles() {
        assert_eq!("p99.9".parse::<Percentile>().unwrap().to_string(), "p99.9");
        for text in ["0", "100", "-5", "NaN", "inf", "median"] {
            assert!(text.parse::<Percentile>().is_err(), "{text}");
        }
    }
}
