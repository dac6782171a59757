//! What became of some visitors, added up.

use std::collections::BTreeMap;

use super::report::{Added, Effect};
use crate::base::units::Nanos;

/// Each figure counts connections. A trial under loss stands for a part of its cohort's.
#[derive(Clone, Default)]
pub(super) struct VisitorTally {
    pub(super) connections: f64,
    pub(super) failed: f64,
    pub(super) failed_before: f64,
    pub(super) slower: f64,
    pub(super) post_quantum: f64,
    pub(super) falls_back: f64,
    /// Those of which it is unknown whether they connect.
    pub(super) unknown: f64,
    pub(super) added: Vec<(Nanos, f64)>,
    pub(super) reasons: BTreeMap<String, f64>,
}

impl VisitorTally {
    pub(super) fn unknown(connections: f64, reason: &str) -> Self {
        let reasons = [(format!("unknown: {reason}"), connections)].into();
        Self { connections, unknown: connections, reasons, ..Self::default() }
    }

    /// The connections that the change makes fail or wait.
    pub(super) fn harmed(&self) -> f64 {
        self.failed - self.failed_before + self.slower
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.connections += other.connections;
        self.failed += other.failed;
        self.failed_before += other.failed_before;
        self.slower += other.slower;
        self.post_quantum += other.post_quantum;
        self.falls_back += other.falls_back;
        self.unknown += other.unknown;
        self.added.extend(&other.added);
        other.reasons.iter().for_each(|(reason, count)| *self.reasons.entry(reason.clone()).or_default() += count);
    }

    pub(super) fn effect(mut self) -> Effect {
        self.added.sort_unstable_by_key(|&(time, _)| time);
        let total: f64 = self.added.iter().map(|&(_, weight)| weight).sum();
        let nearest_rank = |percentile: f64| {
            let mut below = 0.0;
            let reaches = |&&(_, weight): &&(Nanos, f64)| {
                below += weight;
                below * 100.0 >= total * percentile
            };
            self.added.iter().find(reaches).map(|&(time, _)| time)
        };
        Effect {
            connections: self.connections.round() as u64,
            cannot_connect_percent: share(self.failed, self.connections),
            cannot_connect_today_percent: share(self.failed_before, self.connections),
            unknown_percent: share(self.unknown, self.connections),
            slower_percent: share(self.slower, self.connections),
            post_quantum_percent: share(self.post_quantum, self.connections),
            falls_back_percent: share(self.falls_back, self.connections),
            added_ms: Added { p50: nearest_rank(50.0), p95: nearest_rank(95.0), p99: nearest_rank(99.0) },
        }
    }
}

pub(super) fn share(part: f64, whole: f64) -> f64 {
    (part * 1e8 / whole).round() / 1e6
}
