//! Many handshakes, summed up by how they ended, where their time went, and what would help.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{
    base::units::Nanos,
    explain::{
        Actor, Code,
        observed::{Cause, CauseFix},
    },
    tasks::replay::report::{AgreementTotals, CapturedHandshake, CauseTotal, EndingTotal, Entries, FixTotal, Summary},
};

/// The time of each cause, the client's flight included.
#[derive(Default)]
pub(super) struct CauseTotals(BTreeMap<Code, CauseTotal>);

/// By cause and by who must act, each with the segments of the handshake whose action it has.
#[derive(Default)]
struct FixTotals<'a>(BTreeMap<(Code, &'a [Actor]), (usize, FixTotal)>);

pub(super) fn of(entries: &Entries) -> Summary {
    let (mut causes, mut fixes) = (CauseTotals::default(), FixTotals::default());
    let (mut endings, mut agreement) = (BTreeMap::new(), AgreementTotals::default());
    for (example, entry) in entries.iter().enumerate() {
        if let Some(reason) = &entry.ending_reason {
            let none = || EndingTotal { ending: entry.ending, reason: reason.clone(), handshakes: 0, example };
            endings.entry((entry.ending, reason)).or_insert_with(none).handshakes += 1;
        }
        causes.add(entry);
        for cause in entry.all_causes() {
            cause.fix.iter().for_each(|fix| fixes.add(entry, cause, fix));
        }
        agreement.compared += u64::from(entry.agrees.is_some());
        agreement.agree += u64::from(entry.agrees == Some(true));
        agreement.round_trips_only += u64::from(entry.agrees == Some(true) && entry.tested.is_empty());
        entry.tested.iter().for_each(|&code| *agreement.tested.entry(code).or_default() += 1);
    }
    let mut endings: Vec<EndingTotal> = endings.into_values().collect();
    endings.sort_by_key(|total| (!total.ending.is_failure(), Reverse(total.handshakes)));
    let mut fixes: Vec<FixTotal> = fixes.0.into_values().map(|(_, total)| total).collect();
    // What somebody can set comes before what only a better network would give.
    fixes.sort_by_key(|total| (total.who == [Actor::Network], Reverse(total.cause_ms)));
    Summary { endings, causes: causes.largest_first(), fixes, agreement }
}

impl CauseTotals {
    pub(super) fn add(&mut self, entry: &CapturedHandshake) {
        for (index, Cause { code, ms, .. }) in entry.all_causes().enumerate() {
            let total = self.0.entry(*code).or_insert(CauseTotal { code: *code, handshakes: 0, total_ms: Nanos::ZERO });
            let is_counted = index >= entry.causes.len() && entry.causes.iter().any(|cause| cause.code == *code);
            total.handshakes += u64::from(!is_counted);
            total.total_ms = sum(total.total_ms, *ms);
        }
    }

    pub(super) fn largest_first(self) -> Vec<CauseTotal> {
        let mut totals: Vec<CauseTotal> = self.0.into_values().collect();
        totals.sort_by_key(|total| Reverse(total.total_ms));
        totals
    }
}

impl<'a> FixTotals<'a> {
    fn add(&mut self, entry: &CapturedHandshake, cause: &Cause, fix: &'a CauseFix) {
        let (code, who) = (cause.code, &fix.proposal.who);
        let none = || {
            let (action, who) = (fix.action.clone(), who.clone());
            (0, FixTotal { code, action, who, handshakes: 0, cause_ms: Nanos::ZERO, modelled: 0, saves_ms: None })
        };
        let (largest, total) = self.0.entry((code, who)).or_insert_with(none);
        // The window that serves all is the one for the most segments.
        let segments = match &entry.client_flight {
            Some(flight) if who.contains(&Actor::Clients) => flight.segments,
            _ => entry.observed.server_segment_sizes.len(),
        };
        if segments > *largest {
            *largest = segments;
            total.action.clone_from(&fix.action);
        }
        total.handshakes += 1;
        total.cause_ms = sum(total.cause_ms, cause.ms);
        if let Some(saving) = fix.saves_ms {
            total.modelled += 1;
            total.saves_ms = Some(sum(total.saves_ms.unwrap_or_default(), saving));
        }
    }
}

fn sum(total: Nanos, more: Nanos) -> Nanos {
    Nanos(total.0.saturating_add(more.0))
}
