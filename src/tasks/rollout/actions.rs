//! Each action in words, with the settings of its program.

use std::sync::Arc;

use super::{
    link::{LinkState, ProgramRef, Renewal},
    planner::Planner,
    report::{ActionKind, PlannedAction},
    state::{Action, Beside, HeldRoots, Part, State},
};
use crate::{
    base::text::{distinct, listed},
    explain::{Change, Proposal, Recipe},
    model::network::{BySide, Side},
    pki::{
        algorithm::{Family, group_name},
        chain::Level,
    },
    tls::program::{Directive, Program},
};

/// What the settings call the files that a team makes.
const FILES: [(&str, &str); 4] =
    [("chain", "new-chain.pem"), ("key", "new.key"), ("second_chain", "old-chain.pem"), ("second_key", "old.key")];

/// One action, in the state after its step.
struct Wording<'a, 'b> {
    planner: &'b Planner<'a>,
    action: &'b Action,
    after: &'b State,
    /// Where the plan ends.
    end: &'b State,
}

impl Planner<'_> {
    /// `until_step` is the first step after which it cannot be undone alone.
    pub(super) fn describe(
        &self,
        action: &Action,
        [after, end]: [&State; 2],
        until_step: Option<usize>,
    ) -> PlannedAction {
        let wording = Wording { planner: self, action, after, end };
        let (kind, title, settings) = wording.what();
        let ladder = &self.ladders[action.service];
        let is_new_platform = action.part == Part::Program && ladder[action.to.program].platform.is_some();
        let undo = match until_step {
            _ if is_new_platform => "It cannot be undone: a distribution has no downgrade.".into(),
            Some(step) => format!("It can be undone until step {step} begins."),
            None => "It can be undone at any time.".into(),
        };
        PlannedAction {
            service: self.estate.services[action.service].name.clone(),
            action: kind,
            title,
            program: ladder[after.services[action.service].program].spelling.clone(),
            settings,
            caveats: wording.caveats(),
            reversible: !is_new_platform,
            reversible_until_step: until_step,
            undo,
        }
    }
}

impl<'a> Wording<'a, '_> {
    fn what(&self) -> (ActionKind, String, Vec<Recipe>) {
        let (planner, Action { service, part, to, .. }) = (self.planner, *self.action);
        let configure = |title, settings| (ActionKind::Configure, title, settings);
        match part {
            Part::Program => (ActionKind::Upgrade, format!("upgrade to {}", self.least_program()), Vec::new()),
            Part::Tls13(role) => {
                configure(format!("enable TLS 1.3 as a {role}"), self.recipe(role, Directive::EnableTls13, &[]))
            }
            Part::Group(role) => {
                let lists = self.group_lists(role);
                let directive = if role == Side::Server { Directive::ServerGroups } else { Directive::ClientGroups };
                let settings =
                    lists.iter().flat_map(|names| self.recipe(role, directive, &[("groups", &names.join(":"))]));
                let first = lists.iter().flatten().next().map_or("", String::as_str);
                configure(format!("prefer {first} as a {role}"), settings.collect())
            }
            Part::HeaderLimit => {
                let plans = planner.links_of[service].iter().flat_map(|&link| planner.plan(&self.at_end(link)));
                let scenario =
                    plans.map(|plan| plan.setup.scenario).max_by_key(|it| it.header_limit).unwrap_or_default();
                let change = Change::HeaderLimit(scenario.header_limit.unwrap_or_default());
                let proposal = Proposal::of(&[change], &[], &scenario, None);
                let backend = scenario.backend.map(|it| format!(" at {}", it.title)).unwrap_or_default();
                configure(proposal.title + &backend, proposal.settings)
            }
            Part::ChannelBinding => {
                configure("disable channel binding".into(), self.recipe(Side::Client, Directive::NoChannelBinding, &[]))
            }
            Part::Roots if to.roots == HeldRoots::New => {
                (ActionKind::RemoveRoot, "remove today's root".into(), self.trust())
            }
            Part::Roots => (ActionKind::TrustRoot, "trust the new root too".into(), self.trust()),
            Part::ServerChain => self.server_chain(),
            Part::ClientChain => {
                let some = if self.keeps_client_chain_for().is_empty() { "" } else { " to some servers" };
                let title = format!("present the new client chain{some}");
                (ActionKind::ReplaceChain, title, self.recipe(Side::Client, Directive::ClientChain, &[]))
            }
        }
    }

    /// With the least library that its links need, where today's is only assumed.
    fn least_program(&self) -> String {
        let (planner, service) = (self.planner, self.action.service);
        let program = planner.ladders[service][self.action.to.program];
        let will_do = |older: &&'a Arc<Program>| {
            planner.links_of[service].iter().all(|&link| {
                let (own, ends) = (self.at_end(link), planner.estate.links[link].ends);
                let programs =
                    BySide::from_fn(|it| if ends[it] == service { ProgramRef(older) } else { own.programs[it] });
                planner.outcome_of(LinkState { programs, ..own }).gains() == planner.outcome_of(own).gains()
            })
        };
        let older = program.assumed_versions()[1];
        let enough = Vec::from_iter(older.iter().take_while(will_do));
        match enough.last().unwrap_or(&program).deciding_library().filter(|_| enough.len() < older.len()) {
            Some(library) => format!("{} on {library} or later", program.rung_title()),
            None => program.least_title(),
        }
    }

    fn server_chain(&self) -> (ActionKind, String, Vec<Recipe>) {
        let serves = self.action.to.serves;
        let is_crossed = serves.is_some_and(|it| it.is_cross_signed);
        let (new, content) = match is_crossed {
            true => ("the new chain, cross-signed,", "the leaf, its intermediates, and the new root signed by today's"),
            false => ("the new chain", "the leaf, then its intermediates"),
        };
        let first = self.recipe(Side::Server, Directive::ChainFile, &[("content", content)]);
        if !self.planner.is_due(self.action.service) {
            (ActionKind::RemoveChain, format!("serve only its {} chain", self.planner.target), first)
        } else if serves.is_some_and(|it| it.beside == Beside::Nothing) {
            (ActionKind::ReplaceChain, format!("serve {new} in place of today's"), first)
        } else {
            let old =
                if serves.is_some_and(|it| it.beside == Beside::Second) { "today's second chain" } else { "today's" };
            let both = [first, self.recipe(Side::Server, Directive::SecondChain, &[])].concat();
            (ActionKind::AddChain, format!("serve {new} beside {old}"), both)
        }
    }

    /// The servers that cannot take this client's new chain.
    fn keeps_client_chain_for(&self) -> Vec<&str> {
        let links = self.planner.links_as(self.action.service, Side::Client);
        let kept = links.filter(|&link| self.planner.kind(link).is_mutual() && !self.end.takes_client_chain[link]);
        distinct(kept.map(|link| self.planner.end(link, Side::Server).name.as_str()))
    }

    /// Its links may list different groups, and each list keeps its own.
    fn group_lists(&self, role: Side) -> Vec<Vec<String>> {
        let groups = |link| self.at_end(link).groups(role, self.planner.kind(link));
        let lists = self.planner.links_as(self.action.service, role).filter_map(groups);
        distinct(lists.map(|it| Vec::from_iter(it.all().map(group_name))))
    }

    /// The name of its file of roots, and what that holds.
    fn roots_file(&self) -> (&'static str, Vec<String>) {
        let (planner, is_final) = (self.planner, self.action.to.roots == HeldRoots::New);
        let verified = Side::BOTH.into_iter().flat_map(|role| {
            let links = planner.links_as(self.action.service, role);
            links.filter(move |&link| planner.kind(link).chain(role.peer()).is_some()).map(move |link| (link, role))
        });
        let (mut has_new, mut has_public, mut peers) = (false, false, Vec::new());
        for (link, role) in verified {
            let (own, renewals) = (self.at_end(link), planner.renewals(link));
            has_public |= own.is_public[role];
            match renewals[role.peer()] {
                Renewal::UnderNewRoot => has_new |= own.reissues(role.peer(), renewals),
                _ if is_final && !own.is_public[role] || planner.needs_root(link, role) => {
                    peers.push(&planner.end(link, role.peer()).name);
                }
                _ => {}
            }
        }
        let held = [
            (!is_final).then(|| "every root that it trusts today".into()),
            has_public.then(|| "the public roots".into()),
            has_new.then(|| "the new root".into()),
            (!peers.is_empty())
                .then(|| format!("the root of the {} chain of {}", planner.target, listed(distinct(peers)))),
        ];
        let held = Vec::from_iter(held.into_iter().flatten());
        let name = match is_final {
            false => "both-roots.pem",
            true if held.len() == usize::from(has_new) => "new-root.pem",
            true => "kept-roots.pem",
        };
        (name, held)
    }

    fn trust(&self) -> Vec<Recipe> {
        let (file, _) = self.roots_file();
        let verifies = |&(role, _): &(Side, Directive)| {
            self.planner.links_as(self.action.service, role).any(|link| self.planner.needs_root(link, role))
        };
        let roles = [(Side::Client, Directive::TrustServers), (Side::Server, Directive::TrustClients)];
        distinct(roles.into_iter().filter(verifies).flat_map(|(role, it)| self.recipe(role, it, &[("roots", file)])))
    }

    fn caveats(&self) -> Vec<String> {
        let Action { service, part, to, .. } = *self.action;
        let has_ml_dsa = self.planner.target.at(Level::Leaf).is_some_and(|it| it.family == Family::MlDsa);
        let program = self.planner.ladders[service][self.after.services[service].program];
        let key_form = part.role().filter(|_| part.is_chain() && has_ml_dsa);
        let caveat = match part {
            Part::ChannelBinding => Some(
                "PostgreSQL cannot bind a password login to the new chain. The client must then verify the server.",
            ),
            Part::ServerChain | Part::ClientChain => Some("Keep today's key until the plan is done."),
            Part::Roots if to.roots == HeldRoots::New => Some("Peers that the estate does not list may still need it."),
            _ => None,
        };
        let kept = Some(self.keeps_client_chain_for()).filter(|names| part == Part::ClientChain && !names.is_empty());
        let kept = kept.map(|names| format!("Go on presenting today's chain to {}.", listed(names)));
        let key_form = key_form.and_then(|role| program.end(role, None).key_form_note(role));
        let content = match part {
            Part::Roots => Some(self.roots_file()).map(|(name, held)| format!("{name} must hold {}.", listed(held))),
            Part::ServerChain if to.serves.is_some_and(|it| it.is_cross_signed) => {
                Some("Today's root must allow one more CA below it, which a pathLenConstraint can forbid.".into())
            }
            Part::Group(role) if self.group_lists(role).len() > 1 => {
                Some("Its links list different groups, so there is a setting for each.".into())
            }
            _ => None,
        };
        [content, kept, key_form, caveat.map(Into::into)].into_iter().flatten().collect()
    }

    fn at_end(&self, link: usize) -> LinkState<'a> {
        self.planner.link_state(self.end, link)
    }

    fn recipe(&self, role: Side, directive: Directive, values: &[(&'static str, &str)]) -> Vec<Recipe> {
        let service = self.action.service;
        let program = self.planner.ladders[service][self.after.services[service].program];
        let values = Vec::from_iter(values.iter().chain(&FILES).map(|&(name, value)| (name, value.to_owned())));
        Vec::from_iter(Recipe::filled(program.end(role, None), directive, &values))
    }
}
