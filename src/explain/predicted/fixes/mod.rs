//! The search for fixes. Each is a list of settings, run through the engine like any other scenario.

mod applied;
mod combination;
mod describe;
mod levers;

use applied::Applied;
use levers::Lever;

use super::{Case, CommonClients, UserLimit, Waits, limit, waits::gains_nothing};
use crate::{
    base::{error::Result, units::Nanos},
    explain::{Change, Code, Fix, Proposal, is_stall},
    model::{
        handshake::FlightKind,
        network::{Side, Transport},
        trace::Timing,
    },
    scenario::{Keys, Prediction, Scenario, Setting},
};

/// The changes that were tried, least disruptive first.
#[derive(Default)]
pub(crate) struct Attempts {
    pub(crate) fixes: Vec<Attempt>,
    pub(crate) not_enough: Vec<Attempt>,
    /// What lets in common clients. It is among the fixes too, unless both ends are generic.
    pub(crate) for_other_clients: Vec<Attempt>,
    /// Changes that could not be run, each with the reason.
    pub(crate) untried: Vec<String>,
}

/// One or more changes, and what they lead to.
#[derive(Clone)]
pub(crate) struct Attempt {
    pub(crate) changes: Vec<Change>,
    pub(crate) proposal: Proposal,
    pub(crate) effect: String,
    pub(crate) settings: Vec<Setting>,
    pub(crate) prediction: Prediction,
}

impl Attempt {
    fn after(self, first: &Self) -> Self {
        let settings = Scenario::default().with(first.settings.iter().chain(&self.settings)).given;
        let proposal = self.proposal.after(&first.proposal, &settings);
        Self { changes: [&first.changes[..], &self.changes].concat(), proposal, settings, ..self }
    }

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
struct FixSearch<'a> {
    case: &'a Case<'a>,
    is_slow: bool,
    is_link_bound: bool,
    refusers: Vec<String>,
    /// The common clients that cannot connect.
    absent: Vec<String>,
}

/// What fixes one handshake, without regard to other clients.
pub(crate) fn fixes(prediction: &Prediction, limits: &[UserLimit]) -> Result<Vec<Attempt>> {
    Ok(Case { prediction, waits: &Waits::of(prediction)?, limits, clients: &CommonClients::default() }.attempts().fixes)
}

/// The mildest change of settings that saves the most round trips, and leaves the chains and programs as they are.
pub(crate) fn setting_fix(prediction: &Prediction) -> Option<Attempt> {
    let case =
        &Case { prediction, waits: &Waits::of(prediction).ok()?, limits: &[], clients: &CommonClients::default() };
    let search = FixSearch { case, is_slow: true, is_link_bound: false, refusers: Vec::new(), absent: Vec::new() };
    let levers = [levers::tidying(case), levers::no_delay(case), levers::remedies(case, false)].concat();
    let levers = levers.iter().filter(|lever| !matches!(lever[0], Change::ReissueClient(_)));
    let mut all = Vec::from_iter(levers.filter_map(|lever| Some(search.best_of(lever, &mut Vec::new())?.1)));
    let together = Vec::from_iter(all.iter().map(|single| single.changes[0]));
    all.extend(combination::smallest(case, &Vec::from_iter(&all)));
    all.extend(Applied::of(case, &together).ok().flatten());
    let gains = |it: &Applied| it.works(case) && it.prediction.all_round_trips() < prediction.all_round_trips();
    let best = all.into_iter().filter(gains).min_by_key(|it| it.prediction.all_round_trips())?;
    Some(describe::attempt(case, &[], &[], best))
}

impl Case<'_> {
    /// Each way to a smaller chain that is no standard yet, between ends that both have it.
    pub(crate) fn smaller_chains(&self) -> Vec<Attempt> {
        let (asked, ends) = (&self.prediction.asked, self.prediction.generic_ends());
        let Ok(prediction) = self.prediction.with(&ends) else { return Vec::new() };
        let case = Case { prediction: &prediction, clients: &CommonClients::default(), ..*self };
        let attempt = |change| {
            let mut applied = Applied::of(&case, &[change]).ok()??;
            if applied.prediction.untrusted_chain(Side::Client).is_some() {
                applied = Applied::of(&case, &[change, Change::TrustRoot(Side::Client)]).ok()??;
            }
            applied.settings.splice(0..0, ends.iter().filter(|_| asked.names_a_program()).cloned());
            (!applied.prediction.is_refused()).then(|| describe::attempt(&case, &[], &[], applied))
        };
        levers::beyond_the_standards(&case).into_iter().filter_map(attempt).collect()
    }

    /// What fixes it. A change that all others need, such as installing a root, comes first and is part of each.
    pub(crate) fn attempts(&self) -> Attempts {
        let Some(change) = levers::prerequisite(self.prediction) else { return self.search() };
        let applied = Applied::with_keys(self, &[change], Keys::Real).ok().flatten();
        let Some(applied) = applied.filter(|it| levers::prerequisite(&it.prediction) != Some(change)) else {
            return Attempts::default();
        };
        let works = applied.works(self);
        let first = describe::attempt(self, &[], &self.clients.failing(self.prediction), applied);
        let Ok(waits) = Waits::of(&first.prediction) else { return Attempts::default() };
        let mut rest = Case { prediction: &first.prediction, waits: &waits, ..*self }.attempts();
        for list in [&mut rest.fixes, &mut rest.not_enough, &mut rest.for_other_clients] {
            *list = std::mem::take(list).into_iter().map(|attempt| attempt.after(&first)).collect();
        }
        rest.fixes.splice(0..0, works.then_some(first));
        if change == Change::TrustRoot(Side::Client) && self.prediction.chains.trust.is_public {
            // Nobody can install a root in the public's clients, and a second chain does not spare them.
            let has_one_chain = |it: &Attempt| !it.changes.iter().any(|it| matches!(it, Change::SecondChain(_)));
            rest.fixes.retain(has_one_chain);
            rest.for_other_clients.clear();
            let kept = Applied::of(self, &[Change::KeepChain]).ok().flatten().filter(|it| it.works(self));
            rest.fixes.splice(0..0, kept.map(|applied| describe::attempt(self, &[], &[], applied)));
        }
        rest
    }

    fn search(&self) -> Attempts {
        let search = FixSearch {
            case: self,
            is_slow: !self.waits.is_best(self.prediction) && !self.prediction.is_refused(),
            absent: self.clients.failing(self.prediction),
            is_link_bound: self.prediction.link_time() >= self.prediction.network().rtt,
            refusers: self.refusers(),
        };
        let mut attempts = Attempts::default();
        // Before the singles, which may have to wait for the compressor's thread.
        let second = search.for_absent_clients();
        let mut graded = search.singles(&mut attempts.untried);
        let singles: Vec<&Applied> = graded.iter().map(|(_, single)| single).collect();
        if let Some(combined) = search.is_slow.then(|| combination::smallest(self, &singles)).flatten() {
            // It follows its most disruptive change.
            let last = singles.iter().rposition(|single| combined.changes.contains(&single.changes[0]));
            graded.insert(last.map_or(0, |last| last + 1), (search.grade(&combined), combined));
        }
        let has_second = graded.iter().any(|(_, it)| matches!(it.changes[0], Change::SecondChain(_)));
        let second = second.filter(|_| !has_second);
        let second = second.map(|applied| describe::attempt(self, &search.refusers, &search.absent, applied));
        attempts.fixes.extend(second.clone().filter(|_| self.prediction.scenario.names_a_program()));
        attempts.for_other_clients.extend(second);
        for (grade, applied) in graded {
            let list = if grade == Grade::NotEnough { &mut attempts.not_enough } else { &mut attempts.fixes };
            list.push(describe::attempt(self, &search.refusers, &search.absent, applied));
        }
        let hybrid = levers::post_quantum_group(self.prediction).and_then(|it| Applied::of(self, &it).ok().flatten());
        let hybrid = hybrid.filter(|it| it.works(self) && it.prediction.agreed.group.is_post_quantum());
        attempts.fixes.extend(hybrid.map(|applied| describe::attempt(self, &[], &search.absent, applied)));
        let roots: Vec<Change> = levers::assumed_roots(self.prediction).collect();
        let installed = Applied::of(self, &roots).ok().flatten().filter(|it| !roots.is_empty() && it.works(self));
        attempts.fixes.splice(0..0, installed.map(|applied| describe::attempt(self, &[], &search.absent, applied)));
        attempts
    }
}

impl FixSearch<'_> {
    fn singles(&self, untried: &mut Vec<String>) -> Vec<(Grade, Applied)> {
        let mut levers = levers::tidying(self.case);
        levers.extend(levers::no_delay(self.case));
        levers.extend(levers::unsplit(self.case));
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

    /// The first second chain that lets all those clients in that any does, and keeps the first chain in use.
    fn for_absent_clients(&self) -> Option<Applied> {
        let mut best = (self.absent.len(), None);
        for change in levers::second_chains(self.case) {
            let Some(applied) = (best.0 > 0).then(|| Applied::of(self.case, &[change]).ok()).flatten().flatten() else {
                continue;
            };
            let absent = self.case.clients.failing(&applied.prediction).len();
            if absent < best.0 && self.is_real(&applied) && applied.works(self.case) {
                best = (absent, Some(applied));
            }
        }
        best.1
    }

    fn has_trouble(&self) -> bool {
        self.is_slow || self.is_link_bound || !self.refusers.is_empty()
    }

    /// A smaller flight cannot undo a HelloRetryRequest or pass a black hole.
    fn wants_fewer_bytes(&self) -> bool {
        let is_too_large = [Code::AmplificationLimit, Code::InitialWindow, Code::ReceiveWindow, Code::Nagle]
            .iter()
            .any(|&it| self.case.waits.has(it));
        let is_too_large =
            is_too_large || self.is_slow && self.case.prediction.network().transport == Transport::EapTls;
        let is_of_algorithm = self.case.prediction.refusals.iter().any(|refusal| refusal.problem.is_some());
        !is_of_algorithm && (is_too_large || self.is_link_bound || !self.refusers.is_empty())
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

    /// Whether nobody refuses it, and a change to a chain changes what is sent. It does not in a resumed handshake, for one.
    fn is_real(&self, applied: &Applied) -> bool {
        let (before, after) = (self.case.prediction, &applied.prediction);
        let shrinks = |kind| after.handshake.bytes_of(kind) < before.handshake.bytes_of(kind);
        let has_effect = |setting: &Setting| match setting {
            Setting::SecondChain(_) => !super::findings::is_first_chain_unused(after),
            _ if before.connects() != Some(true) => true,
            Setting::To(_) | Setting::Omit(_) | Setting::TrustAnchorIds(_) => shrinks(FlightKind::Server),
            Setting::ClientTo(_) => shrinks(FlightKind::Client),
            Setting::Compress(_) => after.agreed.compression.is_some(),
            _ => true,
        };
        let is_accepted = after.is_accepted() == Some(true)
            || !after.is_refused() && after.refusals.iter().any(|it| it.problem.is_none());
        let is_unused = super::findings::is_first_chain_unused;
        is_accepted
            && (!is_unused(after) || is_unused(before))
            && after.below_policy().is_empty()
            && applied.settings.iter().all(has_effect)
    }

    fn grade(&self, applied: &Applied) -> Grade {
        let (before, after) = (self.case.prediction, &applied.prediction);
        if !applied.works(self.case) {
            return Grade::NotEnough;
        }

        let refusers = limit::refusers(after, self.case.limits).len();
        // On a limited link, a round trip that passes while the link is busy anyway is no gain.
        let is_gain = !gains_nothing(before, after);
        let is_no_delay = matches!(applied.changes[..], [Change::NoDelay(_)]);
        let saves_a_wait = is_gain && is_stall(before.time_saved_by(after), before.network())
            || is_no_delay && is_stall(before.response_saved_by(after), before.network());
        let is_enough = match (self.is_slow, self.refusers.len()) {
            _ if before.is_refused() => true,
            // Fragments always cost time, so there it is enough to get through.
            _ if before.network().transport == Transport::EapTls && !before.finishes() => after.finishes(),
            (true, _) => self.case.waits.is_best(after) && is_gain,
            (false, 1..) => refusers == 0,
            (false, 0) if is_no_delay => saves_a_wait,
            (false, 0) => {
                !self.is_link_bound || matches!(applied.changes[0], Change::OmitRoot | Change::OmitDuplicates)
            }
        };
        // A full queue or compute time can undo what the change gains on an ideal path.
        let [was, is] = [before, after]
            .map(|it| it.steady())
            .map(|it| [it.finished(), it.response].map(|time| time.unwrap_or(Nanos::NEVER)));
        let is_faster = is[0] < was[0] || is[0] == was[0] && is[1] < was[1];
        let is_only_for_time = !before.is_refused() && refusers >= self.refusers.len();
        match is_enough {
            // Its gain is not in time.
            _ if describe::ends_ip_fragments(before, applied) && !before.is_refused() => Grade::Helps,
            _ if is_only_for_time && (is[0] > was[0] || self.is_slow && !is_faster) => Grade::NotEnough,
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
