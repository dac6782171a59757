//! An estate with its target: how any link fares in any state. Each distinct case is worked out once.

use std::{cell::RefCell, collections::hash_map::Entry, sync::Arc};

use rustc_hash::FxHashMap;

use super::{
    link::{LinkState, Outcome, ProgramRef, Renewal, is_public},
    state::{HeldRoots, NewChain, Part, ServiceState, State},
};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::network::{BySide, Side, Transport},
    pki::{algorithm::Policy, issue::Target},
    scenario::{Estate, Fixed, Keys, LinkKind, Plan, SentChains, Service, Setting, Setup, reaches_public_root},
    tls::{StartTls, dissect::Version, program::Program},
};

/// Each takes about 25 kB.
const MAX_CHAINS: usize = 512;

/// The parts of a [`LinkState`] that its chains depend on.
type ChainsKey = (usize, BySide<HeldRoots>, Option<NewChain>, bool);

pub(super) struct Planner<'a> {
    pub(super) estate: &'a Estate,
    pub(super) target: Target,
    /// For each service: today's program, then its upgrades from the smallest.
    pub(super) ladders: Vec<Vec<&'a Arc<Program>>>,
    /// For each service: the links that it takes part in.
    pub(super) links_of: Vec<Vec<usize>>,
    /// For each kind of link, of each end's chain.
    renewals: Vec<BySide<Renewal>>,
    is_public: Vec<BySide<bool>>,
    can_cross_sign: Vec<bool>,
    /// For each link.
    today: Vec<(LinkState<'a>, Outcome)>,
    outcomes: RefCell<FxHashMap<LinkState<'a>, Outcome>>,
    /// Those that were made last, since the same ones are tried with one program after another.
    chains: RefCell<FxHashMap<ChainsKey, Arc<SentChains>>>,
}

impl<'a> Planner<'a> {
    /// Refuses a link whose flags are impossible today.
    pub(super) fn new(estate: &'a Estate, target: Target) -> Result<Self> {
        let mut links_of = vec![Vec::new(); estate.services.len()];
        for (index, link) in estate.links.iter().enumerate() {
            link.services().into_iter().for_each(|service| links_of[service].push(index));
        }
        let renewal = |kind: &LinkKind, side| kind.chain(side).map_or(Renewal::Done, |it| Renewal::of(it, target));
        let mut planner = Self {
            estate,
            target,
            ladders: estate.services.iter().map(ladder).collect(),
            links_of,
            renewals: estate.kinds.iter().map(|kind| BySide::from_fn(|side| renewal(kind, side))).collect(),
            is_public: estate.kinds.iter().map(|kind| BySide::from_fn(|side| is_public(kind, side))).collect(),
            can_cross_sign: estate
                .kinds
                .iter()
                .map(|kind| &kind.subject.value.chain)
                .map(|it| it.has_root_ca() && !reaches_public_root(it))
                .collect(),
            today: Vec::new(),
            outcomes: RefCell::default(),
            chains: RefCell::default(),
        };
        let start = planner.start();
        for link in 0..estate.links.len() {
            let own = planner.link_state(&start, link);
            if !planner.outcomes.get_mut().contains_key(&own) {
                let named = |error: Error| error.at(format_args!("the link {}", planner.link_name(link)));
                let outcome = own.outcome(&planner.plan(&own).map_err(named)?, target, planner.renewals[own.kind]);
                planner.outcomes.get_mut().insert(own, outcome);
            }
            planner.today.push((own, planner.outcome_of(own)));
        }
        Ok(planner)
    }

    pub(super) fn start(&self) -> State {
        let Estate { services, links, .. } = self.estate;
        State { services: vec![ServiceState::default(); services.len()], takes_client_chain: vec![true; links.len()] }
    }

    /// `from web to api`.
    pub(super) fn link_name(&self, link: usize) -> String {
        format!("from {} to {}", self.end(link, Side::Client).name, self.end(link, Side::Server).name)
    }

    pub(super) fn end(&self, link: usize, side: Side) -> &'a Service {
        &self.estate.services[self.estate.links[link].ends[side]]
    }

    pub(super) fn kind(&self, link: usize) -> &'a LinkKind {
        &self.estate.kinds[self.estate.links[link].kind]
    }

    pub(super) fn renewals(&self, link: usize) -> BySide<Renewal> {
        self.renewals[self.estate.links[link].kind]
    }

    /// The links on which `service` has that role.
    pub(super) fn links_as(&self, service: usize, role: Side) -> impl Iterator<Item = usize> {
        self.links_of[service].iter().copied().filter(move |&link| self.estate.links[link].ends[role] == service)
    }

    /// Whether `service` serves a chain that the target changes.
    pub(super) fn is_due(&self, service: usize) -> bool {
        self.links_as(service, Side::Server).any(|link| self.renewals(link)[Side::Server] != Renewal::Done)
    }

    /// Whether `verifier` would need another root for its peer's new chain.
    pub(super) fn needs_root(&self, link: usize, verifier: Side) -> bool {
        match self.renewals(link)[verifier.peer()] {
            Renewal::UnderNewRoot => true,
            Renewal::UnderSameRoot => false,
            Renewal::Done => self.kind(link).scenario.trust[verifier].is_some(),
        }
    }

    /// Whether the program at that place in the service's ladder has the setting of `part`.
    pub(super) fn has_setting(&self, service: usize, program: usize, part: Part) -> bool {
        let end = |side| self.ladders[service][program].end(side, None);
        match part {
            Part::Tls13(side) => end(side).highest_version >= Version::Tls13,
            Part::Group(side) => {
                let mut wanted =
                    self.links_as(service, side).filter_map(|link| self.kind(link).scenario.policy).peekable();
                wanted.peek().is_some()
                    && wanted.flat_map(|it| Policy::group(it).code_point).all(|group| end(side).has_group(group))
                    && !end(side).is_fixed
            }
            _ => true,
        }
    }

    pub(super) fn link_state(&self, state: &State, link: usize) -> LinkState<'a> {
        let (ends, kind) = (self.estate.links[link].ends, self.kind(link));
        let (index, own) = (self.estate.links[link].kind, BySide::from_fn(|side| state.services[ends[side]]));
        let programs = BySide::from_fn(|side| ProgramRef(self.ladders[ends[side]][own[side].program]));
        let has_tls13 = |side| {
            let is_limited = kind.scenario.tls.version == Some(Version::Tls12)
                || side == Side::Server && kind.subject.value.lacks_tls13();
            kind.scenario.tls.version == Some(Version::Tls13)
                || kind.scenario.network.transport == Transport::Quic
                || !is_limited && programs[side].0.end(side, None).enabled_version >= Version::Tls13
        };
        let lacking = Side::BOTH.map(|side| (!has_tls13(side)).then_some(own[side].enables_tls13[side]));
        let behind = self.estate.links[link].backend.unwrap_or(ends[Side::Server]);
        let renewals = self.renewals[index];
        let mut found = LinkState {
            kind: index,
            is_public: self.is_public[index],
            programs,
            enables_tls13: lacking.contains(&Some(true)) && !lacking.contains(&Some(false)),
            enables_group: BySide::from_fn(|side| own[side].enables_group[side] && kind.scenario.policy.is_some()),
            raises_header_limit: kind.scenario.backend.is_some() && state.services[behind].raises_header_limit,
            binds_channel: false,
            roots: BySide::default(),
            serves: own[Side::Server].serves,
            presents_new_chain: own[Side::Client].presents_new_chain
                && state.takes_client_chain[link]
                && renewals[Side::Client] != Renewal::Done,
        };
        for side in Side::BOTH {
            let is_done = renewals[side.peer()] == Renewal::Done;
            let has_second = side == Side::Client && kind.has_second_chain() && found.serves != Some(NewChain::ALONE);
            let needs_root = self.needs_root(link, side);
            found.roots[side] = match own[side].roots {
                HeldRoots::New if !found.is_public[side] && if is_done { has_second } else { needs_root } => {
                    HeldRoots::New
                }
                // A root that nothing leads to yet has no effect.
                HeldRoots::Both | HeldRoots::New
                    if needs_root && (is_done || found.reissues(side.peer(), renewals)) =>
                {
                    HeldRoots::Both
                }
                _ => HeldRoots::Today,
            };
        }
        // Logins on a link as it runs today are taken to work.
        let is_postgres = programs[Side::Server].0.end(Side::Server, None).binds_channel
            || kind.subject.value.probes.as_ref().map_or(kind.scenario.tls.starttls, |it| it.starttls)
                == Some(StartTls::Postgres);
        found.binds_channel = is_postgres
            && !own[Side::Client].disables_channel_binding
            && self.today.get(link).is_some_and(|(today, _)| *today != found);
        found
    }

    /// A public CA signs no root of the estate's.
    pub(super) fn can_cross_sign(&self, link: usize) -> bool {
        self.renewals(link)[Side::Server] == Renewal::UnderNewRoot && self.can_cross_sign[self.estate.links[link].kind]
    }

    pub(super) fn plan(&self, link: &LinkState<'a>) -> Result<Plan> {
        let kind = &self.estate.kinds[link.kind];
        let (subject, asked) = (&kind.subject.value, link.asked(kind, self.target, self.renewals[link.kind]));
        let mut recent = self.chains.borrow_mut();
        if recent.len() >= MAX_CHAINS {
            recent.clear();
        }
        let chains = match recent.entry((link.kind, link.roots, link.serves, link.presents_new_chain)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(vacant) => {
                let compresses =
                    subject.scenario(&asked).tls.compression.is_some() || asked.abridges || asked.has_dictionary;
                vacant.insert(subject.chains(&asked, if compresses { Keys::Real } else { Keys::Filler })?).clone()
            }
        };
        let plan = Plan::of(Setup::new(subject, asked, chains))?;
        match plan.needed_header_limit().filter(|_| link.raises_header_limit) {
            Some(needed) => plan.with([&Setting::HeaderLimit(Bytes(needed.0.next_power_of_two()))]),
            None => Ok(plan),
        }
    }

    pub(super) fn outcome_of(&self, link: LinkState<'a>) -> Outcome {
        let work_out = || match self.plan(&link) {
            Ok(plan) => link.outcome(&plan, self.target, self.renewals[link.kind]),
            Err(error) => Outcome::impossible(error.to_string()),
        };
        self.outcomes.borrow_mut().entry(link).or_insert_with(work_out).clone()
    }

    pub(super) fn outcome(&self, state: &State, link: usize) -> Outcome {
        self.outcome_of(self.link_state(state, link))
    }

    /// A link that is unknown is safe only while nothing about it changes. One that fails today cannot get worse.
    /// One that is post-quantum, or has the policy's group, must keep that.
    pub(super) fn is_safe(&self, state: &State, link: usize) -> bool {
        let (own, (today, outcome)) = (self.link_state(state, link), &self.today[link]);
        let keeps = |now: Outcome| {
            now.connects == Some(true)
                && now.is_post_quantum >= outcome.is_post_quantum
                && now.is_group_allowed >= outcome.is_group_allowed
        };
        own == *today || outcome.connects == Some(false) || keeps(self.outcome_of(own))
    }
}

/// An upgrade keeps the program's TLS library.
fn ladder(service: &Service) -> Vec<&Arc<Program>> {
    let library = |program: &Program| program.library.as_ref().map(|it| it.name.clone());
    let is_open = |it: &&Arc<Program>| service.fixed == Fixed::Nothing && library(it) == library(&service.program);
    [&service.program].into_iter().chain(service.program.upgrades().iter().filter(is_open)).collect()
}
