//! Where an estate can get to, and with how few changes.
//!
//! Every service starts at its newest, with every setting and root. Then each gives up, in turn, all that none of its
//! links gains from. So no action can be left out, though another set of actions may be smaller still.

use std::cmp::Reverse;

use super::{
    link::Renewal,
    planner::Planner,
    state::{Beside, HeldRoots, NewChain, Part, ServiceState, State},
};
use crate::{
    model::network::{BySide, Side},
    scenario::Fixed,
};

/// Fewer links at risk first, then more gains.
type Score = (Reverse<usize>, usize);

impl Planner<'_> {
    pub(super) fn goal(&self) -> State {
        let (mut state, services) = (self.newest(), 0..self.estate.services.len());
        services.clone().for_each(|service| self.choose_program(&mut state, service));
        services.clone().filter(|&it| self.can_change(it)).for_each(|service| self.choose_chains(&mut state, service));
        for service in services.filter(|&it| self.can_change(it)) {
            state.services[service].presents_new_chain = true;
            for link in self.links_as(service, Side::Client) {
                state.takes_client_chain[link] = self.outcome(&state, link).is_new[Side::Client];
            }
        }
        state
    }

    /// Every service ready for new chains, with the newest program that it may have.
    pub(super) fn newest(&self) -> State {
        let newest = |service| self.prepared(service, self.newest_program(service));
        State { services: (0..self.ladders.len()).map(newest).collect(), ..self.start() }
    }

    fn newest_program(&self, service: usize) -> usize {
        let ladder = self.ladders[service].iter().enumerate().rev();
        ladder.max_by_key(|(_, it)| (it.newness(), it.alternatives.is_empty())).map_or(0, |(place, _)| place)
    }

    pub(super) fn can_change(&self, service: usize) -> bool {
        self.estate.services[service].fixed != Fixed::Everything
    }

    /// With that program, and every setting and root that might be needed.
    fn prepared(&self, service: usize, program: usize) -> ServiceState {
        let all = ServiceState {
            program,
            enables_tls13: BySide::from_fn(|side| self.has_setting(service, program, Part::Tls13(side))),
            enables_group: BySide::from_fn(|side| self.has_setting(service, program, Part::Group(side))),
            raises_header_limit: true,
            disables_channel_binding: true,
            roots: HeldRoots::Both,
            ..ServiceState::default()
        };
        if self.can_change(service) { all } else { ServiceState::default() }
    }

    /// What `look` finds if `owner` had its new chain on this link, whatever its other links need.
    pub(super) fn with_new_chain<T>(
        &self,
        state: &mut State,
        (link, owner): (usize, Side),
        look: impl FnOnce(&mut State) -> T,
    ) -> T {
        let service = self.estate.links[link].ends[owner];
        let moved = if self.can_change(service) { self.moved(state, link, owner) } else { state.services[service] };
        state.trying(service, moved, look)
    }

    /// `owner` with the new chain that suits this link.
    pub(super) fn moved(&self, state: &State, link: usize, owner: Side) -> ServiceState {
        let ends = self.estate.links[link].ends;
        let is_cross_signed = !self.can_change(ends[Side::Client]) && self.can_cross_sign(link);
        let own = state.services[ends[owner]];
        match owner {
            Side::Client => ServiceState { presents_new_chain: true, ..own },
            Side::Server => ServiceState { serves: Some(NewChain { is_cross_signed, ..NewChain::ALONE }), ..own },
        }
    }

    /// The least program that lets as many of its links move as the newest does, and breaks none.
    fn choose_program(&self, state: &mut State, service: usize) {
        let mut score = |program: usize| -> Score {
            state.trying(service, self.prepared(service, program), |state| {
                let (at_risk, mut gains) = self.score(state, &self.links_of[service]);
                for case in self.links_of[service].iter().flat_map(|&link| Side::BOTH.map(|owner| (link, owner))) {
                    gains +=
                        usize::from(self.with_new_chain(state, case, |it| self.outcome(it, case.0).is_new[case.1]));
                }
                (at_risk, gains)
            })
        };
        let (mut programs, newest) = (0..self.ladders[service].len(), self.newest_program(service));
        let best = Some(score(newest)).filter(|(Reverse(at_risk), _)| *at_risk == 0);
        let best = best.or_else(|| programs.clone().map(&mut score).max());
        let least = programs.find(|&program| Some(score(program)) >= best);
        state.services[service] = self.prepared(service, least.unwrap_or_default());
    }

    fn choose_chains(&self, state: &mut State, service: usize) {
        let links = Vec::from_iter(self.links_as(service, Side::Server));
        let has_second = links.iter().any(|&link| self.kind(link).has_second_chain());

        let wants_cross = links.iter().any(|&link| self.end(link, Side::Client).fixed == Fixed::Everything)
            && links.iter().all(|&link| self.can_cross_sign(link));
        let applies = |it: &NewChain| match self.is_due(service) {
            true => (it.beside != Beside::Second || has_second) && (!it.is_cross_signed || wants_cross),
            false => has_second && *it == NewChain::ALONE,
        };
        let own = state.services[service];
        let options = [None].into_iter().chain(NewChain::all().filter(applies).map(Some));
        let options = options.map(|serves| ServiceState { serves, ..own });
        let best = options.min_by_key(|&it| Reverse(state.trying(service, it, |state| self.score(state, &links))));
        state.services[service] = best.unwrap_or(own);
    }

    fn score(&self, state: &State, links: &[usize]) -> Score {
        let gains = links.iter().flat_map(|&link| self.outcome(state, link).gains()).filter(|&has| has);
        (Reverse(links.iter().filter(|&&link| !self.is_safe(state, link)).count()), gains.count())
    }

    /// Puts `service` in the `other` state if each of its links loses nothing by it.
    fn try_instead(&self, state: &mut State, service: usize, other: ServiceState) -> bool {
        let is_same = state.services[service] == other;
        let keeps_all = |&link: &usize| {
            let (had, was_safe) = (self.outcome(state, link).gains(), self.is_safe(state, link));
            state.trying(service, other, |state| {
                let has = self.outcome(state, link).gains();
                had.iter().zip(has).all(|(&had, has)| has >= had) && self.is_safe(state, link) >= was_safe
            })
        };
        let is_harmless = is_same || self.links_of[service].iter().all(keeps_all);
        if is_harmless {
            state.services[service] = other;
        }
        is_harmless
    }

    /// Drops each action that no link gains from, and lowers each upgrade to the least that will do.
    pub(super) fn prune(&self, state: &mut State) {
        // Chains first, since the rest is there for them. A lesser upgrade is worth a setting.
        let (chains, others): (Vec<Part>, Vec<Part>) = Part::ALL.iter().partition(|part| part.is_chain());
        for part in chains.into_iter().chain(others) {
            for service in 0..state.services.len() {
                let own = state.services[service];
                let lesser = (0..own.program.max(1)).map(|program| ServiceState { program, ..ServiceState::default() });
                let count = if part == Part::Program { own.program } else { 1 };
                let has = |it: ServiceState, part| self.has_setting(service, it.program, part);
                let possible = |it: ServiceState| {
                    let lacking = Part::ALL.into_iter().filter(|&part| !has(it, part));
                    lacking.fold(it, |it, part| it.with(part, ServiceState::default()))
                };
                lesser.take(count).any(|other| self.try_instead(state, service, possible(own.with(part, other))));
            }
        }
    }

    /// Without the second chains and the old roots that nothing needs any more.
    pub(super) fn retired(&self, mut state: State) -> State {
        for service in (0..state.services.len()).filter(|&it| self.can_change(it)) {
            let is_spare =
                |link| self.renewals(link)[Side::Server] == Renewal::Done && self.kind(link).has_second_chain();
            let own = state.services[service];
            if own.serves.is_none() && self.links_as(service, Side::Server).any(is_spare) {
                self.try_instead(&mut state, service, ServiceState { serves: Some(NewChain::ALONE), ..own });
            }
        }
        for service in 0..state.services.len() {
            let without = ServiceState { roots: HeldRoots::New, ..state.services[service] };
            let holds_both = state.services[service].roots == HeldRoots::Both;
            let differs = |&link: &usize| {
                self.link_state(&state, link) != state.trying(service, without, |it| self.link_state(it, link))
            };
            let changed = Vec::from_iter(self.links_of[service].iter().copied().filter(|_| holds_both).filter(differs));
            let is_renewed = |&link: &usize| Side::BOTH.iter().any(|&it| self.renewals(link)[it] != Renewal::Done);
            // A link that fails for another reason must not lose its root as well.
            if changed.iter().any(is_renewed)
                && changed.iter().all(|&it| self.outcome(&state, it).connects == Some(true))
            {
                self.try_instead(&mut state, service, without);
            }
        }
        state
    }
}
