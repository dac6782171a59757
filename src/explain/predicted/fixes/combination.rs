//! Changes that are enough only together.

use super::{
    applied::Applied,
    describe::{keeps_post_quantum, lowered},
};
use crate::{
    explain::{Actor, Change, Standing, is_stall, predicted::Case},
    pki::algorithm::Signature,
};

/// Where the operator has no single fix that is enough: the fewest of the other changes that together are,
/// or else that get further than any alone. One that keeps the security level wins over any that lowers it.
pub(super) fn smallest(case: &Case, singles: &[&Applied]) -> Option<Applied> {
    let (strong, weak): (Vec<&Applied>, Vec<&Applied>) =
        singles.iter().partition(|it| case.waits.is_best(&it.prediction));
    if strong.iter().any(|single| single.changes[0].who() == [Actor::Operator]) {
        return None;
    }
    let shipping = singles.iter().filter(|single| single.changes[0].standing() == Standing::Shipping);
    let mut fastest = shipping.map(|single| single.prediction.ideal_complete()).min()?;
    let mut best = None;
    for changes in subsets(case, &pool(case, weak)) {
        let Ok(Some(applied)) = Applied::of(case, &changes) else { continue };
        let complete = applied.prediction.ideal_complete();
        if !applied.works(case) {
            continue;
        } else if case.waits.is_best(&applied.prediction) {
            return Some(applied);
        } else if is_stall(fastest.saturating_sub(complete), case.prediction.network()) {
            (fastest, best) = (complete, Some(applied));
        }
    }
    best
}

/// Of the changes of algorithm, only the standard and post-quantum one that saves most takes part.
fn pool<'a>(case: &Case, weak: Vec<&'a Applied>) -> Vec<&'a Applied> {
    let (reissues, mut pool): (Vec<&Applied>, Vec<&Applied>) =
        weak.into_iter().partition(|single| matches!(single.changes[0], Change::Reissue(..)));
    pool.retain(|single| {
        single.changes[0].standing() == Standing::Shipping
            && !matches!(single.changes[0], Change::ReissueClient(Signature::P256))
    });
    let is_sound = |it: &&Applied| {
        keeps_post_quantum(case.prediction, &it.prediction) && it.changes[0].standing() == Standing::Shipping
    };
    pool.extend(reissues.into_iter().filter(is_sound).min_by_key(|single| single.prediction.flight_bytes()));
    pool
}

/// Every set of two or more, in the order of preference. As a number, a set rises with its most disruptive change.
fn subsets(case: &Case, pool: &[&Applied]) -> Vec<Vec<Change>> {
    let members = |set: u32| pool.iter().enumerate().filter(move |(bit, _)| set >> bit & 1 == 1).map(|(_, it)| *it);
    let lowers = |single: &&Applied| lowered(case.prediction, &single.prediction).is_some();
    let lowering = pool.iter().position(lowers).map_or(0, |bit| 1 << bit);
    let mut sets: Vec<u32> = (0..1 << pool.len()).filter(|set: &u32| set.count_ones() > 1).collect();
    sets.sort_by_key(|&set| (set & lowering, set.count_ones(), set));
    sets.into_iter().map(|set| members(set).map(|single| single.changes[0]).collect()).collect()
}
