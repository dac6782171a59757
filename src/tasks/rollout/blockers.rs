//! Why a link does not get all the way, and which service is the cause.

use std::collections::BTreeMap;

use super::{
    link::{LinkState, Obstacle, ProgramRef, Renewal},
    planner::Planner,
    state::{Beside, HeldRoots, NewChain, Part, ServiceState, State},
};
use crate::{
    base::text::{capitalized, distinct},
    model::network::{BySide, Side},
    scenario::Fixed,
    tls::program::Program,
};

/// A service, and sentences on what it lacks.
pub(super) type Cause = (usize, String);

pub(super) struct Inquiry<'a, 'b> {
    planner: &'b Planner<'a>,
    /// Where the plan ends.
    end: &'b State,
    newest: State,
    /// For a server that kept today's chain, the link that made it.
    holdouts: BTreeMap<usize, Option<usize>>,
}

impl<'a, 'b> Inquiry<'a, 'b> {
    pub(super) fn new(planner: &'b Planner<'a>, end: &'b State) -> Self {
        Self { planner, end, newest: planner.newest(), holdouts: BTreeMap::new() }
    }

    /// Empty if nothing holds it back.
    pub(super) fn causes(&mut self, link: usize) -> Vec<Cause> {
        let (planner, own) = (self.planner, self.planner.link_state(self.end, link));
        let outcome = planner.outcome_of(own);
        if outcome.connects != Some(true) {
            let verb = if outcome.connects.is_none() { "is unknown, so it does not count as safe" } else { "fails" };
            let message = |it: &Obstacle| format!("The link {} {verb}: {}", planner.link_name(link), it.in_words());
            return self.culprits(link, own, |_, obstacle| message(obstacle));
        }
        let owners = Side::BOTH.into_iter().rev().filter(|&it| it == Side::Server || planner.kind(link).is_mutual());
        let mut causes =
            Vec::from_iter(owners.filter(|&it| !outcome.is_new[it]).flat_map(|it| self.of_chain(link, it)));
        if outcome.is_new[Side::Server]
            && own.serves.is_some_and(|it| it.is_cross_signed)
            && own.roots[Side::Client] == HeldRoots::Today
        {
            let message = "It is fixed, so it does not get the new root, and goes on relying on today's through a cross-certificate.";
            causes.push((planner.estate.links[link].ends[Side::Client], message.into()));
        }
        if outcome.is_new[Side::Server] && outcome.holds_weak_chain && causes.is_empty() {
            let (server, name) = (planner.estate.links[link].ends[Side::Server], &planner.end(link, Side::Server).name);
            causes.push(match self.holdout(server).filter(|_| planner.can_change(server)) {
                Some(other) => (
                    planner.estate.links[other].ends[Side::Client],
                    format!("{name} keeps a chain below the policy for this service."),
                ),
                None => (server, "It keeps a certificate that is below the policy.".into()),
            });
        }
        causes.extend((!outcome.is_group_allowed).then(|| self.of_group(link)).into_iter().flatten());
        causes.dedup_by_key(|(service, _)| *service);
        distinct(causes)
    }

    /// Why `owner` keeps today's chain on this link.
    fn of_chain(&mut self, link: usize, owner: Side) -> Vec<Cause> {
        let (planner, ends) = (self.planner, self.planner.estate.links[link].ends);
        let (newest, is_done) = (&mut self.newest, planner.renewals(link)[owner] == Renewal::Done);
        let best = newest.trying(ends[owner], planner.moved(newest, link, owner), |it| planner.link_state(it, link));
        let lacks = match planner.outcome_of(best).is_new[owner] {
            true => Vec::new(),
            false => self
                .of_settings(link, owner, best)
                .unwrap_or_else(|| self.culprits(link, best, |side, obstacle| self.lack(link, side, best, obstacle))),
        };
        if !planner.can_change(ends[owner]) {
            let what = if is_done { "goes on sending its other chain" } else { "keeps today's chain" };
            let of_others = lacks.into_iter().filter(|&(service, _)| service != ends[owner]);
            return [(ends[owner], format!("It is fixed, so it {what}."))].into_iter().chain(of_others).collect();
        }
        if !lacks.is_empty() {
            return lacks;
        }
        if planner.outcome(self.end, link).is_post_quantum && !planner.outcome_of(best).is_post_quantum {
            return vec![(ends[owner], "Its link is post-quantum, and the new chain would undo that.".into())];
        }
        let (server, kept) = (planner.end(link, Side::Server), self.kept_chain(link));
        let beside = LinkState { serves: best.serves.map(|it| NewChain { beside: kept, ..it }), ..best };
        let holdout = if owner == Side::Server { self.holdout(ends[owner]) } else { None };
        match holdout {
            Some(other) if !planner.outcome_of(beside).is_new[owner] => {
                let fault = planner.outcome_of(beside).obstacle.map(|it| it.reason.clone());
                let fault = fault.unwrap_or_else(|| {
                    format!("{} sends the classical chain when it holds both", server.program.title)
                });
                let message = format!(
                    "{} needs today's chain, and {fault}. Serve the new chain on a second port or name, and list that as a service of its own.",
                    planner.end(other, Side::Client).name
                );
                vec![(ends[owner], message)]
            }
            Some(other) => {
                let message =
                    format!("{} keeps today's chain, since it would not be safe for this service.", server.name);
                vec![(planner.estate.links[other].ends[Side::Client], message)]
            }
            None => vec![(ends[owner], "No order was found in which all of its links stay safe.".into())],
        }
    }

    /// Which chain the server of this link would keep for older clients.
    fn kept_chain(&self, link: usize) -> Beside {
        if self.planner.renewals(link)[Side::Server] == Renewal::Done { Beside::Second } else { Beside::First }
    }

    /// A fixed service that lacks only a setting. `best` is the link with both ends at their newest.
    fn of_settings(&self, link: usize, owner: Side, best: LinkState<'a>) -> Option<Vec<Cause>> {
        let (planner, link) = (self.planner, &self.planner.estate.links[link]);
        let options = [
            (link.backend.unwrap_or(link.ends[Side::Server]), LinkState { raises_header_limit: true, ..best }),
            (link.ends[Side::Client], LinkState { binds_channel: false, ..best }),
        ];
        let (service, _) = options.into_iter().find(|&(_, set)| planner.outcome_of(set).is_new[owner])?;
        Some(vec![(service, format!("It is fixed, and {}.", planner.outcome_of(best).obstacle?.reason))])
    }

    /// A link to `server` that would not be safe with its new chain: beside today's if there is one, or else alone.
    fn holdout(&mut self, server: usize) -> Option<usize> {
        let (planner, links) = (self.planner, Vec::from_iter(self.planner.links_as(server, Side::Server)));
        let (kept, is_cross_signed) =
            (self.kept_chain(*links.first()?), links.iter().all(|&it| planner.can_cross_sign(it)));
        let state = &mut self.newest;
        let mut unsafe_with = |beside| {
            let moved = ServiceState { serves: Some(NewChain { beside, is_cross_signed }), ..state.services[server] };
            state.trying(server, moved, |state| {
                let (at_risk, fine): (Vec<usize>, Vec<usize>) =
                    links.iter().partition(|&&link| !planner.is_safe(state, link));
                at_risk.first().copied().filter(|_| !fine.is_empty())
            })
        };
        *self.holdouts.entry(server).or_insert_with(|| unsafe_with(kept).or_else(|| unsafe_with(Beside::Nothing)))
    }

    /// The ends that fail even with a peer that has every algorithm, or else the one that refuses.
    fn culprits(&self, link: usize, own: LinkState<'a>, word: impl Fn(Side, &Obstacle) -> String) -> Vec<Cause> {
        let (planner, generic) = (self.planner, ProgramRef(Program::generic()));
        let obstacle = |kept: Option<Side>| {
            let programs = BySide::from_fn(|side| if Some(side) == kept { own.programs[side] } else { generic });
            planner.outcome_of(LinkState { programs, ..own }).obstacle
        };
        let alone = Side::BOTH.into_iter().filter(|_| obstacle(None).is_none());
        let mut found = Vec::from_iter(alone.filter_map(|side| Some((side, obstacle(Some(side))?))));
        if found.is_empty() {
            found.extend(planner.outcome_of(own).obstacle.map(|it| (it.side, it)));
        }
        found.into_iter().map(|(side, it)| (planner.estate.links[link].ends[side], word(side, &it))).collect()
    }

    /// `best` is the link with both ends at their newest.
    fn lack(&self, link: usize, side: Side, best: LinkState<'a>, obstacle: &Obstacle) -> String {
        let (service, why) = (self.planner.end(link, side), obstacle.in_words());
        let would_do = service.program.upgrades().iter().find(|&program| {
            let mut other = best;
            other.programs[side] = ProgramRef(program);
            self.planner.outcome_of(other).connects == Some(true)
        });
        let generic = LinkState { programs: BySide::from_fn(|_| ProgramRef(Program::generic())), ..best };
        let is_of_any_program = self.planner.outcome_of(generic).obstacle.is_some();
        match (service.fixed, would_do) {
            (Fixed::Nothing, _) if obstacle.remedy.is_some() || is_of_any_program => capitalized(&why),
            _ if is_of_any_program => format!("It is fixed, and {why}"),
            (Fixed::Nothing, _) => format!("No known release will do: {why}"),
            (_, Some(program)) => format!("It is fixed, and {why} {} would do.", program.least_title()),
            (_, None) => format!("It is fixed, and {why} No known release would change that."),
        }
    }

    fn of_group(&self, link: usize) -> Vec<Cause> {
        let (planner, ends) = (self.planner, self.planner.estate.links[link].ends);
        let Some(group) = planner.kind(link).scenario.policy.map(|policy| policy.group()) else { return Vec::new() };
        let cause = |side: Side| {
            let service = ends[side];
            let has_it = planner.has_setting(service, self.newest.services[service].program, Part::Group(side));
            let why = if planner.end(link, side).fixed == Fixed::Nothing {
                "No known release can be set to"
            } else {
                "It is fixed, and does not use"
            };
            (!has_it || !planner.can_change(service))
                .then(|| (service, format!("{why} {group}, which the policy asks for.")))
        };
        let causes = Vec::from_iter(Side::BOTH.into_iter().filter_map(cause));
        let unsafe_to_enable = || (ends[Side::Server], format!("No safe way was found to enable {group}."));
        if causes.is_empty() { vec![unsafe_to_enable()] } else { causes }
    }
}

impl Obstacle {
    /// Its reason with a full stop, and any remedy.
    fn in_words(&self) -> String {
        format!("{}.{}", self.reason, self.remedy.as_ref().map(|it| format!(" {it}")).unwrap_or_default())
    }
}
