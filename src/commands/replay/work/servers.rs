//! Many handshakes, summed up by server.

use std::{borrow::Cow, cmp::Reverse, collections::BTreeMap};

use crate::{
    base::units::Nanos,
    commands::replay::report::{CapturedHandshake, CauseTotal, Percentiles, ServerSummary},
    explain::Code,
};

pub(super) fn summarize(entries: &[CapturedHandshake]) -> Vec<ServerSummary> {
    let mut groups: BTreeMap<Cow<'_, str>, Vec<&CapturedHandshake>> = BTreeMap::new();
    for entry in entries {
        let name = match entry.tls.sni.as_deref() {
            Some(name) if name.bytes().any(|byte| byte.is_ascii_uppercase()) => name.to_ascii_lowercase().into(),
            Some(name) => name.into(),
            None => entry.server.to_string().into(),
        };
        groups.entry(name).or_default().push(entry);
    }
    let mut servers: Vec<ServerSummary> =
        groups.into_iter().map(|(name, entries)| server(name.into(), &entries)).collect();
    servers.sort_by_key(|server| Reverse(server.handshakes));
    servers
}

fn server(name: String, entries: &[&CapturedHandshake]) -> ServerSummary {
    let count = |counts: fn(&CapturedHandshake) -> bool| entries.iter().filter(|entry| counts(entry)).count() as u64;
    let migrated: Vec<Nanos> = entries.iter().filter_map(|entry| entry.migration.as_ref()?.handshake_ms).collect();
    let timed = entries.iter().filter(|entry| !entry.ending.is_failure());
    ServerSummary {
        name,
        handshakes: entries.len() as u64,
        failed: count(|entry| entry.ending.is_failure()),
        disagreements: count(|entry| entry.agrees == Some(false)),
        handshake_ms: percentiles(timed.filter_map(|entry| entry.observed.handshake_ms).collect()),
        migrated_ms: (!migrated.is_empty()).then(|| percentiles(migrated)),
        causes: totals(entries),
    }
}

fn totals(entries: &[&CapturedHandshake]) -> Vec<CauseTotal> {
    let mut totals: BTreeMap<Code, CauseTotal> = BTreeMap::new();
    for cause in entries.iter().flat_map(|entry| &entry.causes) {
        let total =
            totals.entry(cause.code).or_insert(CauseTotal { code: cause.code, handshakes: 0, total_ms: Nanos::ZERO });
        total.handshakes += 1;
        total.total_ms = Nanos(total.total_ms.0.saturating_add(cause.ms.0));
    }
    let mut totals: Vec<CauseTotal> = totals.into_values().collect();
    totals.sort_by_key(|total| Reverse(total.total_ms));
    totals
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
