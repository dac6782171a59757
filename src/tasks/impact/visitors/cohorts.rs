//! Visitors on paths that are all but equal, which are run once. Their number is bounded, and with it time and memory.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Kind;
use crate::base::units::{BitRate, Bytes, Nanos};

/// RTTs that agree in this many leading bits are at most 1.6% from their mean.
const RTT_BITS: u32 = 7;
/// An MSS or a loss has no more bits than this, so that they begin exact.
const EXACT_BITS: u32 = 16;
/// Past this many, all values lose a bit.
const MAX_COHORTS: usize = 20_000;
/// With fewer, a mean would say little.
const MIN_BITS: u32 = 3;

/// `None` is the scenario's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct VisitorPath {
    pub(crate) rtt: Option<Nanos>,
    /// The payload of a full TCP segment.
    pub(crate) mss: Option<Bytes>,
    pub(crate) loss_per_mille: Option<u64>,
    pub(crate) rate: Option<BitRate>,
}

/// Visitors of one kind, at the mean of their paths.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cohort {
    pub(crate) path: VisitorPath,
    /// A visitor that is shared among assumed clients or paths adds a fraction.
    pub(crate) count: f64,
}

/// Each value times its connections.
#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    count: f64,
    rtt: f64,
    mss: f64,
    loss: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Cohorts {
    /// By paths that are cut to `bits`.
    sums: FxHashMap<(Kind, VisitorPath), Sums>,
    bits: u32,
}

pub(super) fn is_rtt(rtt: Nanos) -> bool {
    (Nanos::micros(1)..=Nanos::secs(30)).contains(&rtt)
}

pub(super) fn is_mss(mss: Bytes) -> bool {
    (Bytes(88)..=Bytes(65_000)).contains(&mss)
}

impl VisitorPath {
    fn cut_to(self, bits: u32) -> Self {
        let cut = |value: u64, bits: u32| {
            let low = (u64::BITS - value.leading_zeros()).saturating_sub(bits);
            value >> low << low
        };
        Self {
            rtt: self.rtt.map(|rtt| Nanos(cut(rtt.0, bits.min(RTT_BITS)))),
            mss: self.mss.map(|mss| Bytes(cut(mss.0, bits))),
            loss_per_mille: self.loss_per_mille.map(|loss| cut(loss, bits)),
            ..self
        }
    }
}

impl Sums {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.rtt += other.rtt;
        self.mss += other.mss;
        self.loss += other.loss;
    }

    fn cohort(&self, cut: VisitorPath) -> Cohort {
        let mean = |sum: f64| (sum / self.count).round() as u64;
        let path = VisitorPath {
            rtt: cut.rtt.map(|_| Nanos(mean(self.rtt))),
            mss: cut.mss.map(|_| Bytes(mean(self.mss))),
            loss_per_mille: cut.loss_per_mille.map(|_| mean(self.loss)),
            ..cut
        };
        Cohort { path, count: self.count }
    }
}

impl Default for Cohorts {
    fn default() -> Self {
        Self { sums: FxHashMap::default(), bits: EXACT_BITS }
    }
}

impl Cohorts {
    pub(super) fn add(&mut self, kind: Kind, path: VisitorPath, count: f64) {
        let times = |value: Option<u64>| value.unwrap_or(0) as f64 * count;
        let (rtt, mss) = (times(path.rtt.map(|it| it.0)), times(path.mss.map(|it| it.0)));
        let sums = Sums { count, rtt, mss, loss: times(path.loss_per_mille) };
        self.sums.entry((kind, path.cut_to(self.bits))).or_default().add(sums);
        while self.sums.len() > MAX_COHORTS && self.bits > MIN_BITS {
            self.bits -= 1;
            for ((kind, path), sums) in std::mem::take(&mut self.sums) {
                self.sums.entry((kind, path.cut_to(self.bits))).or_default().add(sums);
            }
        }
    }

    pub(super) fn take_without_rtt(&mut self) -> Vec<(Kind, Cohort)> {
        let taken = self.sums.extract_if(|(_, path), _| path.rtt.is_none());
        taken.map(|((kind, path), sums)| (kind, sums.cohort(path))).collect()
    }

    pub(crate) fn by_kind(&self) -> BTreeMap<Kind, Vec<Cohort>> {
        let mut by_kind: BTreeMap<Kind, Vec<Cohort>> = BTreeMap::new();
        for (&(kind, path), sums) in BTreeMap::from_iter(&self.sums) {
            by_kind.entry(kind).or_default().push(sums.cohort(path));
        }
        by_kind
    }

    pub(crate) fn len(&self) -> usize {
        self.sums.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sums.is_empty()
    }

    pub(crate) fn any(&self, holds: fn(&Kind, &VisitorPath) -> bool) -> bool {
        self.sums.keys().any(|(kind, path)| holds(kind, path))
    }

    /// The percentage by which the values of one cohort may differ, if there were too many to keep apart.
    pub(crate) fn coarseness_percent(&self) -> Option<f64> {
        (self.bits < EXACT_BITS).then(|| 100.0 / f64::from(1 << (self.bits.min(RTT_BITS) - 1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_paths_keeps_its_count_and_its_mean_within_the_bound() {
        let (mut cohorts, mut total_mss) = (Cohorts::default(), 0);
        for number in 0..60_000 {
            let (rtt, mss) = (Nanos::micros(1_000 + number * 7), Bytes(536 + number % 900));
            let path = VisitorPath { rtt: Some(rtt), mss: Some(mss), loss_per_mille: Some(number % 47), rate: None };
            cohorts.add(Kind::default(), path, 1.0);
            total_mss += mss.0;
        }
        let all = cohorts.by_kind().remove(&Kind::default()).unwrap();
        assert!(all.len() <= MAX_COHORTS && cohorts.coarseness_percent().is_some());
        assert_eq!(all.iter().map(|it| it.count).sum::<f64>(), 60_000.0);
        let kept: f64 = all.iter().map(|it| it.path.mss.unwrap().0 as f64 * it.count).sum();
        assert!((kept / total_mss as f64 - 1.0).abs() < 1e-3);
    }
}
