//! The order of the actions. A fleet does not change at once, so a step must be safe with any subset of its actions done.

use super::{
    planner::Planner,
    state::{Action, Part, State},
};
use crate::model::network::Side;

impl Planner<'_> {
    /// The steps, and the state that they reach.
    pub(super) fn steps(&self) -> (Vec<Vec<Action>>, State) {
        let mut goal = self.goal();
        // An action that has no safe place is dropped, and with it all that was there only for its sake.
        let mut steps = loop {
            self.prune(&mut goal);
            let mut reached = goal.today();
            let steps = self.advance(&mut reached, &goal);
            if reached == goal {
                break steps;
            }
            goal = reached;
        };
        let retired = self.retired(goal.clone());
        steps.extend(self.advance(&mut goal, &retired));
        (steps, goal)
    }

    /// Takes `state` as near to `goal` as is safe. No chain changes while anything else can still be prepared.
    fn advance(&self, state: &mut State, goal: &State) -> Vec<Vec<Action>> {
        let mut steps = Vec::new();
        loop {
            let (chains, others): (Vec<Action>, Vec<Action>) =
                state.actions_to(goal).into_iter().partition(|action| action.part.is_chain());
            let step = [others, chains].into_iter().map(|due| self.step(state, due)).find(|step| !step.is_empty());
            let Some(step) = step else { return steps };
            step.iter().for_each(|action| state.apply(action));
            steps.push(step);
        }
    }

    /// As many of the actions that are `due` as can go together from `state`.
    fn step(&self, state: &mut State, due: Vec<Action>) -> Vec<Action> {
        let mut taken: Vec<Vec<Action>> = vec![Vec::new(); state.services.len()];
        let mut fits = |action: &Action| {
            let is_possible = self.has_setting(action.service, state.services[action.service].program, action.part);
            let is_safe = |&link: &usize| {
                let on_link = self.estate.links[link].services().into_iter().flat_map(|service| &taken[service]);
                let others = Vec::from_iter(on_link.filter(|it| self.concerns(it, link)).copied());
                let (before, own) = (self.outcome(state, link).connects, state.services[action.service]);
                let done = own.with(action.part, action.to);
                state.trying(action.service, done, |state| self.holds_throughout(state, link, before, &others))
            };
            let mut links = self.links_of[action.service].iter().filter(|&&link| self.concerns(action, link));
            let fits = is_possible && links.all(is_safe);
            taken[action.service].extend(fits.then_some(action));
            fits
        };
        due.into_iter().filter(|action| fits(action)).collect()
    }

    fn concerns(&self, action: &Action, link: usize) -> bool {
        let link = &self.estate.links[link];
        match action.part.role() {
            _ if action.part == Part::HeaderLimit => link.backend.unwrap_or(link.ends[Side::Server]) == action.service,
            Some(role) => link.ends[role] == action.service,
            None => Side::BOTH.iter().any(|&role| link.ends[role] == action.service),
        }
    }

    /// Whether the link is safe with every subset of `others` done as well. Once it has connected, it must go on.
    fn holds_throughout(&self, state: &mut State, link: usize, before: Option<bool>, others: &[Action]) -> bool {
        let Some((first, rest)) = others.split_first() else {
            return self.holds(state, link, before);
        };
        let done = state.services[first.service].with(first.part, first.to);
        self.holds_throughout(state, link, before, rest)
            && state.trying(first.service, done, |state| self.holds_throughout(state, link, before, rest))
    }

    fn holds(&self, state: &State, link: usize, before: Option<bool>) -> bool {
        self.is_safe(state, link) && (before != Some(true) || self.outcome(state, link).connects == before)
    }

    /// Whether every link holds if `action` alone is taken back in `state`.
    pub(super) fn can_undo(&self, state: &mut State, action: &Action) -> bool {
        let undone = state.services[action.service].with(action.part, action.from);
        self.links_of[action.service].iter().filter(|&&link| self.concerns(action, link)).all(|&link| {
            let before = self.outcome(state, link).connects;
            state.trying(action.service, undone, |state| self.holds(state, link, before))
        })
    }
}
