//! Many handshakes, summed up by server.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{
    base::units::Nanos,
    explain::Code,
    tasks::replay::report::{CapturedHandshake, CauseTotal, Percentiles, ServerSummary},
};

/// What one server's handshakes add up to.
#[derive(Default)]
struct Totals {
    handshakes: u64,
    failed: u64,
    disagreements: u64,
    observed: Vec<Nanos>,
    migrated: Vec<Nanos>,
    causes: BTreeMap<Code, CauseTotal>,
}

/// By name. The order in which handshakes are added changes nothing.
#[derive(Default)]
pub(super) struct Servers(BTreeMap<String, Totals>);

impl Servers {
    pub(super) fn add(&mut self, entry: &CapturedHandshake) {
        let name = entry.tls.sni.as_deref().map_or_else(|| entry.server.to_string(), str::to_ascii_lowercase);
        self.0.entry(name).or_default().add(entry);
    }

    /// The busiest first.
    pub(super) fn summaries(self) -> Vec<ServerSummary> {
        let mut servers: Vec<ServerSummary> = self.0.into_iter().map(|(name, totals)| totals.summary(name)).collect();
        servers.sort_by_key(|server| Reverse(server.handshakes));
        servers
    }
}

impl Totals {
    fn add(&mut self, entry: &CapturedHandshake) {
        self.handshakes += 1;
        self.failed += u64::from(entry.ending.is_failure());
        self.disagreements += u64::from(entry.agrees == Some(false));
        self.observed.extend(entry.observed.handshake_ms.filter(|_| !entry.ending.is_failure()));
        self.migrated.extend(entry.migration.as_ref().and_then(|migration| migration.handshake_ms));
        for cause in &entry.causes {
            let none = CauseTotal { code: cause.code, handshakes: 0, total_ms: Nanos::ZERO };
            let total = self.causes.entry(cause.code).or_insert(none);
            total.handshakes += 1;
            total.total_ms = Nanos(total.total_ms.0.saturating_add(cause.ms.0));
        }
    }

    fn summary(self, name: String) -> ServerSummary {
        let Self { handshakes, failed, disagreements, observed, migrated, causes } = self;
        let mut causes: Vec<CauseTotal> = causes.into_values().collect();
        causes.sort_by_key(|total| Reverse(total.total_ms));
        let (handshake_ms, migrated_ms) =
            (percentiles(observed), (!migrated.is_empty()).then(|| percentiles(migrated)));
        ServerSummary { name, handshakes, failed, disagreements, handshake_ms, migrated_ms, causes }
    }
}

/// By nearest rank.
fn percentiles(mut times: Vec<Nanos>) -> Percentiles {
    times.sort_unstable();
    let at = |percent: usize| times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).copied();
    let in_the_tail = |percent: usize| at(percent).filter(|_| times.len() * (100 - percent) >= 100);
    Percentiles { p50: at(50), p95: in_the_tail(95), p99: in_the_tail(99), max: times.last().copied() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_percentile_is_withheld_until_there_are_enough_handshakes() {
        let of = |count| percentiles((1..=count).rev().map(Nanos).collect());
        assert_eq!(of(0), Percentiles::default());
        assert_eq!(of(19), Percentiles { p50: Some(Nanos(10)), p95: None, p99: None, max: Some(Nanos(19)) });
        assert_eq!((of(20).p95, of(20).p99), (Some(Nanos(19)), None));
        assert_eq!((of(100).p95, of(100).p99), (Some(Nanos(95)), Some(Nanos(99))));
    }
}
