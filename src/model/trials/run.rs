//! Numbered trials of one handshake on one network. Their tally does not depend on the threads that ran them.

use std::ops::Range;

use rayon::prelude::*;

use super::{Histogram, Percentile, Ranks, reuse::KnownRuns};
use crate::{
    base::{text::named_enum, units::Nanos},
    model::{
        handshake::{FlightKind, Handshake},
        network::{LossProcess, Network, Trial},
        sim::{Losses, RunSummary, Simulator, summarize},
    },
};

/// Trials between two reports of progress.
const BATCH: u64 = 1 << 14;

named_enum! {
    /// Where a trial's times are counted from.
    Clock {
        /// The client's first packet.
        Syn = "syn",
        ClientHello = "client-hello",
    }
}

/// Which trials to run, and how to time them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Trials {
    pub(crate) count: u64,
    pub(crate) seed: u64,
    pub(crate) clock: Clock,
    /// The application's time-out; `None` waits until the transport gives up.
    pub(crate) timeout: Option<Nanos>,
    /// Whether trials with the same losses share one run of the engine. It changes no result.
    pub(crate) reuse: bool,
}

/// What the trials came to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub(crate) handshake: Histogram,
    pub(crate) complete: Histogram,
    /// Empty without an application.
    pub(crate) response: Histogram,
    /// Trials that missed a milestone.
    pub(crate) failed: u64,
    /// Trials in which a retransmission timer ran out.
    pub(crate) with_timeouts: u64,
    pub(crate) ip_bytes: u128,
}

impl Trials {
    pub(crate) const DEFAULT_COUNT: u64 = 10_000;

    pub(crate) fn new(count: u64, seed: u64) -> Self {
        Self { count, seed, clock: Clock::Syn, timeout: None, reuse: true }
    }

    /// Where the path leaves nothing to chance, a few trials bear any percentile: at most a timer's phase differs.
    pub(crate) fn ranks(&self, percentiles: &[Percentile], network: &Network) -> Vec<Ranks> {
        let ranks = |each: &Percentile| each.ranks(self.count);
        percentiles
            .iter()
            .map(ranks)
            .map(|ranks| if network.is_random() { ranks } else { ranks.or_whole(self.count) })
            .collect()
    }

    /// Runs them in `parts` side by side. `progress` hears how many more are done.
    pub(crate) fn run(
        &self,
        handshake: &Handshake,
        network: &Network,
        parts: u64,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Tally {
        if self.reuse && !network.is_random() {
            let only = summarize(handshake, network, Trial::default());
            if !only.felt_phase() {
                let mut tally = Tally::default();
                tally.add(self, handshake.end_of(FlightKind::Response).is_some(), &only, self.count, 0);
                progress(self.count);
                return tally;
            }
        }
        let parts = parts.min(self.count.div_ceil(BATCH)).max(1);
        let numbers = |part: u64| self.count * part / parts..self.count * (part + 1) / parts;
        let tallies = (0..parts).into_par_iter().map(|part| self.run_part(handshake, network, numbers(part), progress));
        tallies.reduce(Tally::default, Tally::merged)
    }

    fn run_part(&self, handshake: &Handshake, network: &Network, numbers: Range<u64>, progress: &dyn Fn(u64)) -> Tally {
        let (mut simulator, process) = (Simulator::new(handshake, network), LossProcess::new(network));
        let draw = |number| Losses::drawn(&process, Trial { seed: self.seed, number });
        let responds = handshake.end_of(FlightKind::Response).is_some();
        let mut tally = Tally::default();
        let is_fixed_by_losses = !network.has_lwip() && network.jitter == Nanos::ZERO;
        let mut known = (self.reuse && is_fixed_by_losses).then(|| KnownRuns::new(&mut simulator, &process, draw(0)));
        for first in numbers.clone().step_by(BATCH as usize) {
            let batch = first..numbers.end.min(first + BATCH);
            for losses in batch.clone().map(draw) {
                if !known.as_mut().is_some_and(|known| known.absorb(losses, &mut simulator)) {
                    tally.add(self, responds, &simulator.run(losses), 1, losses.trial.number);
                }
            }

            progress(batch.end - batch.start);
        }
        for (summary, count, first) in known.into_iter().flat_map(KnownRuns::into_counts) {
            tally.add(self, responds, &summary, count, first);
        }
        tally
    }

    /// A milestone by this clock; `None` if it came too late or never.
    pub(crate) fn read(&self, milestone: Option<Nanos>, hello_sent: Option<Nanos>) -> Option<Nanos> {
        let start = if self.clock == Clock::Syn { Nanos::ZERO } else { hello_sent? };
        Some(milestone?.saturating_sub(start)).filter(|&time| self.timeout.is_none_or(|timeout| time <= timeout))
    }
}

impl Tally {
    #[inline]
    fn add(&mut self, trials: &Trials, responds: bool, summary: &RunSummary, count: u64, first: u64) {
        let timing = &summary.timing;
        let [handshake, complete, response] =
            [timing.handshake, timing.complete, timing.response].map(|time| trials.read(time, timing.hello_sent));
        self.handshake.add(handshake, count, first);
        self.complete.add(complete, count, first);
        if responds {
            self.response.add(response, count, first);
        }
        self.failed += count * u64::from(complete.is_none() || handshake.is_none() || (responds && response.is_none()));
        self.with_timeouts += count * u64::from(summary.timeouts > 0);
        self.ip_bytes += u128::from(count) * u128::from(summary.ip_bytes.0);
    }

    fn merged(mut self, other: Self) -> Self {
        self.handshake.merge(other.handshake);
        self.complete.merge(other.complete);
        self.response.merge(other.response);
        self.failed += other.failed;
        self.with_timeouts += other.with_timeouts;
        self.ip_bytes += other.ip_bytes;
        self
    }
}
