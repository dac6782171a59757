//! Many handshakes, summed up by server.

use std::{borrow::Cow, cmp::Reverse, collections::BTreeMap, net::IpAddr};

use rustc_hash::FxHashSet;

use super::summary::CauseTotals;
use crate::{
    base::units::Nanos,
    model::trace::Vantage,
    tasks::replay::report::{CapturedHandshake, Ending, Entries, Percentiles, ServerSummary},
};

/// What one server's handshakes add up to.
#[derive(Default)]
struct Totals {
    handshakes: u64,
    failed: u64,
    unknown: u64,
    disagreements: u64,
    observed: Vec<Nanos>,
    migrated: Vec<Nanos>,
    causes: CauseTotals,
}

/// Tells a proxy's own connections from those of its clients. Its address is one at which it accepts connections,
/// or else one next to the capture point, in a capture that was also taken at a server.
pub(super) fn mark_outgoing(entries: &mut Entries) {
    let is_at = |entry: &CapturedHandshake, vantage| entry.path.vantage == Some(vantage);
    let is_from_afar = |entry: &CapturedHandshake| entry.client.ip() != entry.server.ip();
    let (mut own, mut accepting) = (FxHashSet::<IpAddr>::default(), FxHashSet::default());
    for entry in entries.iter().filter(|entry| is_from_afar(entry)) {
        own.insert(entry.server.ip());
        accepting.extend(is_at(entry, Vantage::Server).then_some(entry.server));
    }
    if !accepting.is_empty() {
        let opened = entries.iter().filter(|entry| is_at(entry, Vantage::Client) && !accepting.contains(&entry.server));
        own.extend(opened.map(|entry| entry.client.ip()));
    }
    let is_outgoing =
        |entry: &CapturedHandshake| own.contains(&entry.client.ip()) && !accepting.contains(&entry.server);
    if !entries.iter().all(|entry| is_outgoing(entry)) {
        entries.iter_mut().for_each(|entry| entry.outgoing = is_outgoing(entry));
    }
}

/// By name. The busiest come first, and outgoing connections last.
pub(super) fn summaries(entries: &Entries) -> Vec<ServerSummary> {
    let mut totals = BTreeMap::<(Cow<'_, str>, bool), Totals>::new();
    for entry in entries {
        let name = match entry.tls.sni.as_deref() {
            Some(name) if name.bytes().any(|byte| byte.is_ascii_uppercase()) => name.to_ascii_lowercase().into(),
            Some(name) => name.into(),
            None => entry.server.to_string().into(),
        };
        totals.entry((name, entry.outgoing)).or_default().add(entry);
    }
    let mut servers: Vec<_> =
        totals.into_iter().map(|((name, outgoing), it)| it.summary(name.into(), outgoing)).collect();
    servers.sort_by_key(|server| (server.outgoing, Reverse(server.handshakes)));
    servers
}

impl Totals {
    fn add(&mut self, entry: &CapturedHandshake) {
        self.handshakes += 1;
        self.failed += u64::from(entry.ending.is_failure());
        self.unknown += u64::from(entry.ending == Ending::Unknown);
        self.disagreements += u64::from(entry.agrees == Some(false));
        self.observed.extend(entry.observed.handshake_ms.filter(|_| !entry.ending.is_failure()));
        self.migrated.extend(entry.migration.as_ref().and_then(|migration| migration.handshake_ms));
        self.causes.add(entry);
    }

    fn summary(self, name: String, outgoing: bool) -> ServerSummary {
        let Self { handshakes, failed, unknown, disagreements, observed, migrated, causes } = self;
        let (handshake_ms, migrated_ms) =
            (percentiles(observed), (!migrated.is_empty()).then(|| percentiles(migrated)));
        let causes = causes.largest_first();
        ServerSummary { name, outgoing, handshakes, failed, unknown, disagreements, handshake_ms, migrated_ms, causes }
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
