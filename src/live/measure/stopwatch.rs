//! Running an operation many times, and summing its times up.

use std::{hint::black_box, time::Instant};

use super::{counter::Counter, malfunction, random_seed};
use crate::{
    base::{error::Result, units::Nanos},
    scenario::device::OperationTime,
};

/// An operation gets this fraction of the limit. There are about 100, and the slow ones need the rest.
const SLICES: u64 = 500;
/// An operation that is short of this many samples may take this many slices.
const FEW: usize = 8;
const MAX_SAMPLES: usize = 100_000;

pub(super) struct Stopwatch {
    started: Instant,
    limit: Nanos,
    /// The time for one operation in one round.
    slice: Nanos,
    counter: Option<Counter>,
}

pub(super) struct Sample {
    time: Nanos,
    cycles: Option<u64>,
}

impl Stopwatch {
    pub(super) fn start(limit: Nanos) -> Self {
        let started = Instant::now();
        // AWS-LC gathers entropy at its first use, which takes longer than a thousand key generations.
        random_seed();
        Self { started, limit, slice: limit / SLICES, counter: Counter::open() }
    }

    pub(super) fn share_among(&mut self, rounds: u64) {
        self.slice = self.limit / SLICES / rounds;
    }

    pub(super) fn has_time_for(&self, work: Nanos) -> bool {
        Nanos::from(self.started.elapsed()) + work < self.limit
    }

    /// Times each call of `operation` alone, and gives its last result too.
    pub(super) fn time<T>(&self, mut operation: impl FnMut() -> Option<T>) -> Result<(Vec<Sample>, T)> {
        let mut sample = || {
            let (sample, result) = self.sample(&mut operation);
            result.map(|result| (sample, result)).ok_or_else(malfunction)
        };
        let slice = self.slice;
        let (first, mut result) = sample()?;
        if first.time >= slice * FEW as u64 {
            return Ok((vec![first], result));
        }
        // The first run filled the caches, and does not count.
        let (started, mut samples) = (Instant::now(), Vec::new());
        let allowed = |count: usize| if count < FEW { slice * FEW as u64 } else { slice };
        while samples.is_empty()
            || Nanos::from(started.elapsed()) < allowed(samples.len()) && samples.len() < MAX_SAMPLES
        {
            let (next, latest) = sample()?;
            samples.push(next);
            result = latest;
        }
        Ok((samples, result))
    }

    fn sample<T>(&self, operation: impl FnOnce() -> T) -> (Sample, T) {
        let cycles = || self.counter.as_ref().and_then(Counter::read);
        let (before, started) = (cycles(), Instant::now());
        let result = black_box(operation());
        let (time, after) = (started.elapsed().into(), cycles());
        (Sample { time, cycles: after.zip(before).and_then(|(after, before)| after.checked_sub(before)) }, result)
    }
}

/// Medians and quartiles, which an interrupted sample does not move.
pub(super) fn summary(samples: &[Sample]) -> OperationTime {
    let mut times: Vec<Nanos> = samples.iter().map(|sample| sample.time).collect();
    let mut cycles: Vec<u64> = samples.iter().filter_map(|sample| sample.cycles).filter(|&cycles| cycles > 0).collect();
    times.sort_unstable();
    cycles.sort_unstable();
    OperationTime {
        median: at_percent(&times, 50),
        quartiles: (times.len() >= 4).then(|| [25, 75].map(|percent| at_percent(&times, percent))),
        cycles: (!cycles.is_empty()).then(|| at_percent(&cycles, 50)),
        samples: Some(times.len() as u64),
        scale: 1.0,
    }
}

/// By nearest rank.
pub(super) fn at_percent<T: Copy>(sorted: &[T], percent: usize) -> T {
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary_of(times: &[u64]) -> OperationTime {
        summary(&times.iter().map(|&time| Sample { time: Nanos(time), cycles: Some(time * 2) }).collect::<Vec<_>>())
    }

    #[test]
    fn an_interrupted_sample_moves_neither_median_nor_spread() {
        let timing = summary_of(&[12, 9_000_000, 10, 13, 11]);
        assert_eq!((timing.median, timing.cycles), (Nanos(12), Some(24)));
        assert_eq!(timing.quartiles, Some([Nanos(11), Nanos(13)]));
    }

    #[test]
    fn a_few_samples_claim_no_spread() {
        let timing = summary_of(&[7]);
        assert_eq!((timing.median, timing.quartiles, timing.samples), (Nanos(7), None, Some(1)));
    }

    #[test]
    fn the_first_run_is_not_a_sample() {
        let mut runs = 0;
        let count = || {
            runs += 1;
            Some(runs)
        };
        let (samples, last) = Stopwatch::start(Nanos::secs(100)).time(count).unwrap();
        assert_eq!(samples.len(), last - 1);
    }

    #[test]
    fn a_failing_operation_is_not_timed() {
        assert!(Stopwatch::start(Nanos::secs(1)).time(|| None::<()>).is_err());
    }
}
