//! The search for fixes. Each is a list of settings, run through the engine like any other scenario.

mod change;
mod describe;
mod levers;

pub(super) use change::without_staple;
use change::{Applied, Change};
use levers::Lever;

use super::{Actor, Case, Obstacle, Prediction, Recipe, limit, obstacle::is_stall};
use crate::scenario::Setting;

/// The changes that were tried, least disruptive first.
#[derive(Default)]
pub(crate) struct Attempts {
    pub(crate) fixes: Vec<Attempt>,
    pub(crate) not_enough: Vec<Attempt>,
    /// Changes that could not be run, each with the reason.
    pub(crate) untried: Vec<String>,
}

/// One or more changes, and what they lead to.
pub(crate) struct Attempt {
    pub(crate) title: String,
    pub(crate) settings: Vec<Setting>,
    pub(crate) prediction: Prediction,
    pub(crate) who: Vec<Actor>,
    pub(crate) effect: String,
    pub(crate) lowers_security: bool,
    pub(crate) caveats: Vec<String>,
    pub(crate) recipes: Vec<Recipe>,
}

/// How far a change gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    NotEnough,
    Helps,
    Enough,
}

/// What is wrong with the handshake as it stands, to grade changes by.
struct Search<'a> {
    case: &'a Case<'a>,
    is_slow: bool,
    is_link_bound: bool,
    refusers: Vec<String>,
}

impl Case<'_> {
    pub(crate) fn attempts(&self) -> Attempts {
        let search = Search {
            case: self,
            is_slow: !self.waits.is_best(self.prediction),
            is_link_bound: self.prediction.link_time() >= self.prediction.network().rtt,
            refusers: self.refusers(),
        };
        let mut attempts = Attempts::default();
        let mut graded = search.singles(&mut attempts.untried);
        if let Some(combination) = search.combination(&graded) {
            // It stands where its most disruptive change would.
            let last = graded.iter().rposition(|(_, single)| combination.1.changes.contains(&single.changes[0]));
            graded.insert(last.unwrap_or(0), combination);
        }
        for (grade, applied) in graded {
            let list = if grade == Grade::NotEnough { &mut attempts.not_enough } else { &mut attempts.fixes };
            list.push(describe::attempt(self, &search.refusers, applied));
        }
        attempts
    }
}

impl Search<'_> {
    fn singles(&self, untried: &mut Vec<String>) -> Vec<(Grade, Applied)> {
        let mut levers = levers::tidying(self.case);
        if self.has_trouble() {
            levers.extend(levers::remedies(self.case, self.wants_fewer_bytes()));
        }
        // Compressing is the slow step, and another thread has usually done it by the time the rest is through.
        let mut order: Vec<usize> = (0..levers.len()).collect();
        order.sort_by_key(|&index| matches!(levers[index][0], Change::Compress(_)));
        let mut found: Vec<(usize, (Grade, Applied))> = Vec::new();
        for index in order {
            let is_needless =
                found.iter().any(|(_, (grade, it))| *grade == Grade::Enough && widens(&levers[index], it));
            if !is_needless {
                found.extend(self.best_of(&levers[index], untried).map(|graded| (index, graded)));
            }
        }
        found.sort_by_key(|(index, _)| *index);
        found.into_iter().map(|(_, graded)| graded).collect()
    }

    fn has_trouble(&self) -> bool {
        self.is_slow || self.is_link_bound || !self.refusers.is_empty()
    }

    /// A smaller flight cannot undo a HelloRetryRequest or pass a black hole.
    fn wants_fewer_bytes(&self) -> bool {
        use Obstacle::{Amplification, Nagle, ReceiveWindow, Window};
        let is_too_large = [Amplification, Window, ReceiveWindow, Nagle].iter().any(|&it| self.case.waits.has(it));
        is_too_large || self.is_link_bound || !self.refusers.is_empty()
    }

    /// The mildest change of `lever` that is enough, or else the one that gets furthest.
    fn best_of(&self, lever: &Lever, untried: &mut Vec<String>) -> Option<(Grade, Applied)> {
        let mut tried = Vec::new();
        for &change in lever {
            match Applied::of(self.case, &[change]) {
                Ok(Some(applied)) if self.is_real(&applied) => match self.grade(&applied) {
                    Grade::Enough => return Some((Grade::Enough, applied)),
                    grade => tried.push((grade, applied)),
                },
                Ok(_) => {}
                Err(cause) => untried.push(describe::untried(self.case, change, &cause)),
            }
        }
        // Among equals, the later of two sizes gives the more budget.
        tried.into_iter().max_by_key(|(grade, applied)| (*grade, std::cmp::Reverse(applied.prediction.flight_bytes())))
    }

    /// Whether a change to the chain changes what is sent. It does not in a resumed handshake, for one.
    fn is_real(&self, applied: &Applied) -> bool {
        let is_of_chain = applied.settings.iter().any(|setting| matches!(setting, Setting::To(_) | Setting::Omit(_)));
        !is_of_chain || applied.prediction.flight_bytes() < self.case.prediction.flight_bytes()
    }

    fn grade(&self, applied: &Applied) -> Grade {
        let (before, after) = (self.case.prediction, &applied.prediction);
        let refusers = limit::refusers(after, self.case.limits);
        let saves_link_time = self.is_link_bound && before.link_time() >= after.link_time() + before.network().rtt / 2;
        let is_enough = match (self.is_slow, self.refusers.is_empty()) {
            (true, _) => self.case.waits.is_best(after),
            (false, false) => refusers.is_empty(),
            (false, true) => !self.is_link_bound,
        };
        if is_enough {
            Grade::Enough
        } else if is_faster(after, before) || refusers.len() < self.refusers.len() || saves_link_time {
            Grade::Helps
        } else {
            Grade::NotEnough
        }
    }

    /// Where the operator has no single fix that is enough: the fewest of the other changes that together are,
    /// or that get further than any alone. One that keeps the security level wins over any that lowers it.
    fn combination(&self, singles: &[(Grade, Applied)]) -> Option<(Grade, Applied)> {
        let is_own = |applied: &Applied| applied.changes[0].who() == [Actor::Operator];
        if !self.is_slow || singles.iter().any(|(grade, single)| *grade == Grade::Enough && is_own(single)) {
            return None;
        }
        let weak = || singles.iter().filter(|(grade, _)| *grade != Grade::Enough).map(|(_, single)| single);
        let is_reissue = |single: &&Applied| matches!(single.changes[0], Change::Reissue(..));
        let keeps_post_quantum =
            |single: &&Applied| describe::keeps_post_quantum(self.case.prediction, &single.prediction);
        let reissues =
            weak().filter(is_reissue).filter(keeps_post_quantum).filter(|it| !it.changes[0].is_unstandardized());
        let reissue = reissues.min_by_key(|single| single.prediction.flight_bytes());
        let pool: Vec<Change> = weak().filter(|it| !is_reissue(it)).chain(reissue).map(|it| it.changes[0]).collect();

        let lowering = reissue.filter(|it| describe::lowered(self.case.prediction, &it.prediction).is_some());
        let lowering_bit = u32::from(lowering.is_some()) << pool.len().saturating_sub(1);
        let mut subsets: Vec<u32> = (0..1 << pool.len()).filter(|subset: &u32| subset.count_ones() > 1).collect();
        subsets.sort_by_key(|&subset| (subset & lowering_bit, subset.count_ones(), subset));

        let fastest_single = singles.iter().map(|(_, single)| &single.prediction).min_by_key(|it| it.ideal_complete());
        let mut best: Option<Applied> = None;
        for subset in subsets {
            let changes: Vec<Change> =
                (0..pool.len()).filter(|bit| subset >> bit & 1 == 1).map(|bit| pool[bit]).collect();
            let Ok(Some(applied)) = Applied::of(self.case, &changes) else { continue };
            if self.case.waits.is_best(&applied.prediction) {
                return Some((Grade::Enough, applied));
            }
            if is_faster(&applied.prediction, best.as_ref().map(|it| &it.prediction).or(fastest_single)?) {
                best = Some(applied);
            }
        }
        best.map(|applied| (Grade::Helps, applied))
    }
}

fn is_faster(after: &Prediction, before: &Prediction) -> bool {
    is_stall(before.ideal_complete().saturating_sub(after.ideal_complete()), before)
}

/// Whether `lever` would re-issue the levels of `done` and more, with nothing stronger to offer.
fn widens(lever: &Lever, done: &Applied) -> bool {
    match (lever[0], done.changes[0]) {
        (Change::Reissue(wide, strongest), Change::Reissue(narrow, algorithm)) => {
            strongest.level <= algorithm.level && narrow.iter().all(|level| wide.contains(level))
        }
        _ => false,
    }
}
