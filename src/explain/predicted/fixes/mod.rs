//! The search for fixes. Each is a list of settings, run through the engine like any other scenario.

mod applied;
mod combination;
mod describe;
mod levers;

use applied::Applied;
use levers::Lever;

use super::{Case, limit, waits::gains_nothing};
use crate::{
    explain::{Change, Code, Fix, Proposal, is_stall},
    model::trace::Timing,
    scenario::{Prediction, Setting},
};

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
    pub(crate) proposal: Proposal,
    pub(crate) effect: String,
    pub(crate) settings: Vec<Setting>,
    pub(crate) prediction: Prediction,
}

impl Attempt {
    pub(crate) fn timed(self, timing: Timing) -> Fix {
        Fix::new(self.proposal, self.effect, &self.prediction, timing)
    }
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
        let singles: Vec<&Applied> = graded.iter().map(|(_, single)| single).collect();
        if let Some(combined) = search.is_slow.then(|| combination::smallest(self, &singles)).flatten() {
            // It follows its most disruptive change.
            let last = singles.iter().rposition(|single| combined.changes.contains(&single.changes[0]));
            graded.insert(last.map_or(0, |last| last + 1), (search.grade(&combined), combined));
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
        let is_too_large = [Code::AmplificationLimit, Code::InitialWindow, Code::ReceiveWindow, Code::Nagle]
            .iter()
            .any(|&it| self.case.waits.has(it));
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
        let refusers = limit::refusers(after, self.case.limits).len();
        // On a limited link, a round trip that passes while the link is busy anyway is no gain.
        let is_gain = !gains_nothing(before, after);
        let saves_a_wait = is_gain && is_stall(before.time_saved_by(after), before.network());
        let is_enough = match (self.is_slow, self.refusers.len()) {
            (true, _) => self.case.waits.is_best(after) && is_gain,
            (false, 1..) => refusers == 0,
            (false, 0) => {
                !self.is_link_bound || matches!(applied.changes[0], Change::OmitRoot | Change::OmitDuplicates)
            }
        };
        match is_enough {
            true => Grade::Enough,
            false if saves_a_wait || refusers < self.refusers.len() => Grade::Helps,
            false => Grade::NotEnough,
        }
    }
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
