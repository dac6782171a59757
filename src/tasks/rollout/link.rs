//! One link in one state of the estate: the flags that describe it, and how it fares.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use rustc_hash::FxHashMap;

use super::state::{Beside, HeldRoots, NewChain};
use crate::{
    model::network::{BySide, Side},
    pki::{
        algorithm::Policy,
        chain::{Chain, Level},
        issue::Target,
    },
    scenario::{
        Estate, FromFile, Key, LinkKind, Plan, Scenario, SecondChain, Setting, Setup, Subject, TrustList, TrustSource,
        reaches_public_root,
    },
    tls::{
        Refusal,
        dissect::Version,
        program::{GroupList, PicksChain, Problem, Program},
    },
};

/// What the target asks of one of today's chains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Renewal {
    /// It has the target's algorithms already.
    Done,
    UnderSameRoot,
    UnderNewRoot,
}

/// A program, told from others by its address.
#[derive(Clone, Copy)]
pub(super) struct ProgramRef<'a>(pub(super) &'a Arc<Program>);

/// All that decides a link. What has no effect on it is at its default, so that links that are alike are equal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct LinkState<'a> {
    pub(super) kind: usize,
    /// Whether that end relies on the public roots, which no plan removes.
    pub(super) is_public: BySide<bool>,
    pub(super) programs: BySide<ProgramRef<'a>>,
    pub(super) enables_tls13: bool,
    pub(super) enables_group: BySide<bool>,
    pub(super) raises_header_limit: bool,
    /// Whether its client may bind a password login to a chain that it is not given today.
    pub(super) binds_channel: bool,
    pub(super) roots: BySide<HeldRoots>,
    pub(super) serves: Option<NewChain>,
    pub(super) presents_new_chain: bool,
}

/// How a link fares.
#[derive(Clone, Debug, Default)]
pub(super) struct Outcome {
    pub(super) connects: Option<bool>,
    /// Whether that end authenticates with a chain of the target's algorithms.
    pub(super) is_new: BySide<bool>,
    pub(super) is_post_quantum: bool,
    pub(super) is_group_allowed: bool,
    /// Whether either chain of the server is below the policy.
    pub(super) holds_weak_chain: bool,
    /// Why it does not connect, or may not.
    pub(super) obstacle: Option<Arc<Obstacle>>,
}

#[derive(Debug)]
pub(super) struct Obstacle {
    /// The end that lacks something.
    pub(super) side: Side,
    /// A clause.
    pub(super) reason: String,
    /// Sentences on what would settle a doubt, or raise a limit.
    pub(super) remedy: Option<String>,
}

impl Renewal {
    pub(super) fn of(chain: &Chain, target: Target) -> Self {
        let present = Target::present(chain);
        let differs = |level| target.at(level).zip(present.at(level)).is_some_and(|(wanted, own)| wanted != own);
        let has_unknown_key = chain.keys().iter().any(|key| key.row.is_none()) && target != Target::default();
        let root = chain.path().last().map_or(Level::Root, |&top| chain.issuer_level(top));
        match Level::ALL.iter().copied().any(differs) || has_unknown_key {
            false => Self::Done,
            true if target.at(root).is_some() => Self::UnderNewRoot,
            true => Self::UnderSameRoot,
        }
    }
}

impl LinkState<'_> {
    /// Its flags, before any header limit. `renewals` are those of the kind's chains.
    pub(super) fn asked(&self, kind: &LinkKind, target: Target, renewals: BySide<Renewal>) -> Scenario {
        let mut asked = kind.scenario.clone();
        let mut added = Vec::from_iter(Side::BOTH.map(|side| Setting::program(side, self.programs[side].0)));
        if let Some(NewChain { beside, is_cross_signed }) = self.serves {
            if beside != Beside::Second {
                asked = asked.without(|it| it.key() == Key::SecondChain);
            }
            let is_probed = kind.scenario.second_chain.is_none() && kind.has_second_chain();
            added
                .extend((beside == Beside::Nothing && is_probed).then_some(Setting::SecondChain(SecondChain::Removed)));
            added.extend(self.reissues(Side::Server, renewals).then_some(Setting::To(target)));
            added
                .extend((beside == Beside::First).then(|| Setting::SecondChain(SecondChain::Reissued(Box::default()))));
            added.extend(is_cross_signed.then_some(Setting::CrossSign(true)));
        }
        added.extend(self.reissues(Side::Client, renewals).then_some(Setting::ClientTo(target)));
        added.extend(self.trust(Side::Client, kind, renewals).map(Setting::ClientTrust));
        added.extend(self.trust(Side::Server, kind, renewals).map(Setting::ServerTrust));
        added.extend(self.enables_tls13.then_some(Setting::Tls(Version::Tls13)));
        added.extend(self.groups(Side::Server, kind).map(Setting::ServerGroups));
        added.extend(self.groups(Side::Client, kind).map(Setting::ClientGroups));

        asked.with(&added)
    }

    pub(super) fn outcome(&self, plan: &Plan, target: Target, renewals: BySide<Renewal>) -> Outcome {
        let is_renewed = |owner| renewals[owner] == Renewal::Done || self.reissues(owner, renewals);
        let lacks_old_root = |&side: &Side| self.roots[side] == HeldRoots::New && !is_renewed(side.peer());
        let setups = || [&plan.setup].into_iter().chain(&plan.alternatives);
        let lacks_new_root = self.keeps_second_root()
            && self.roots[Side::Client] == HeldRoots::Today
            && setups().any(|it| it.assumed_new_root(Side::Client).is_some() && !it.chains.sends_second());
        let is_lengthened =
            self.serves.is_some_and(|it| it.is_cross_signed) && self.roots[Side::Client] == HeldRoots::Today;
        let loses_logins = self.binds_channel && plan.breaks_channel_binding();
        let obstacle = |side, reason: &str| Some(Obstacle { side, reason: reason.into(), remedy: None });
        let (connects, obstacle) = match (Side::BOTH.into_iter().find(lacks_old_root), plan.connects()) {
            (Some(side), _) => (Some(false), obstacle(side, "today's root has been removed")),
            (None, _) if lacks_new_root => {
                (Some(false), obstacle(Side::Client, "the client does not hold the new root"))
            }
            (None, Some(true)) if let Some(setting) = plan.verify_depth(Side::Client).filter(|_| is_lengthened) => {
                (None, obstacle(Side::Client, &format!("the cross-certificate needs `{setting}`")))
            }
            (None, Some(true)) if loses_logins => {
                (None, obstacle(Side::Client, "a password login with channel binding fails with the new chain"))
            }
            (None, Some(true)) => (Some(true), None),
            (None, connects) => (connects, Obstacle::of(plan)),
        };
        let works = connects == Some(true);
        let sends_new = |it: &Setup| match it.chains.sends_second() {
            true => Renewal::of(&it.chains.server, target) == Renewal::Done,
            false => is_renewed(Side::Server),
        };
        let is_mutual = plan.chains.client.is_some();
        Outcome {
            connects,
            is_new: BySide::new(works && is_mutual && is_renewed(Side::Client), works && setups().all(sends_new)),
            is_post_quantum: works && plan.is_post_quantum(),
            is_group_allowed: works && !setups().any(Setup::is_group_below_policy),
            holds_weak_chain: !plan.keys_below_policy(Side::Server).is_empty(),
            obstacle: obstacle.map(Arc::new),
        }
    }

    pub(super) fn reissues(&self, owner: Side, renewals: BySide<Renewal>) -> bool {
        let is_replaced = if owner == Side::Server { self.serves.is_some() } else { self.presents_new_chain };
        is_replaced && renewals[owner] != Renewal::Done
    }

    /// Whether a client without `roots` still holds that of the server's second chain, which no flag can name.
    fn keeps_second_root(&self) -> bool {
        self.serves == Some(NewChain { beside: Beside::Second, is_cross_signed: false })
            && self.roots[Side::Client] != HeldRoots::New
            && !self.is_public[Side::Client]
    }

    /// `None` where no flag is needed: the verifier is then assumed to hold the roots of today's chains.
    fn trust(&self, verifier: Side, kind: &LinkKind, renewals: BySide<Renewal>) -> Option<TrustList> {
        let (owner, given) = (verifier.peer(), kind.scenario.trust[verifier].clone());
        if !self.reissues(owner, renewals) {
            let current = TrustList(vec![TrustSource::Current]);
            return match self.roots[verifier] {
                HeldRoots::Both if renewals[owner] == Renewal::Done => given.map(|roots| roots.and(current)),
                // The root of a second chain goes with today's.
                HeldRoots::New if renewals[owner] == Renewal::Done => Some(current),
                _ => None,
            };
        }
        if given.is_none() && verifier == Side::Client && self.keeps_second_root() {
            return None;
        }
        let assumed = if self.is_public[verifier] { TrustSource::Public } else { TrustSource::Current };
        let (today, new) = (given.unwrap_or(TrustList(vec![assumed])), TrustList(vec![TrustSource::New]));
        Some(match self.roots[verifier] {
            HeldRoots::Today => today,
            HeldRoots::Both => today.and(new),
            HeldRoots::New => new,
        })
    }

    /// Those of that end, after the policy's.
    pub(super) fn groups(&self, side: Side, kind: &LinkKind) -> Option<GroupList> {
        let wanted = kind.scenario.policy.filter(|_| self.enables_group[side]).map(Policy::group)?.code_point?;
        let tls = kind.subject.value.scenario(&kind.scenario).tls;
        let of_both = tls.group.and_then(|it| it.code_point).map(GroupList::only);
        let own = tls.groups[side].clone().or(of_both);
        let own = own.unwrap_or_else(|| self.programs[side].0.end(side, None).groups.clone());
        let shares = if side == Side::Client { vec![wanted] } else { Vec::new() };
        Some(GroupList { shares, ..own.behind(wanted) })
    }
}

/// Where only a server's second chain has the target's algorithms and the order has no effect, makes that the first.
pub(super) fn put_target_first(estate: &mut Estate, target: Target) {
    let Estate { services, links, kinds } = estate;
    let mut swapped: FxHashMap<usize, Option<usize>> = FxHashMap::default();
    let swap = |LinkKind { subject, scenario }: &LinkKind| {
        let Some(SecondChain::File(second)) = &scenario.second_chain else { return None };
        let chains = [&subject.value.chain, &*second.value];
        let is_due = subject.value.observed.is_empty()
            && chains.map(|it| Renewal::of(it, target) == Renewal::Done) == [false, true]
            && chains[0].leaf().key_family() != chains[1].leaf().key_family();
        is_due.then(|| {
            let first = SecondChain::File(FromFile::named(&subject.argument, chains[0].clone()));
            LinkKind {
                subject: FromFile::named(&second.argument, Subject::from(chains[1].clone())),
                scenario: scenario.with([&Setting::SecondChain(first)]),
            }
        })
    };
    let ignores_order = |it: &Arc<Program>| {
        use PicksChain::{ByKeyType, ClassicalFirst, ClientOrder};
        matches!(it.end(Side::Server, None).picks_chain, ByKeyType | ClientOrder | ClassicalFirst)
    };
    for link in links.iter_mut().filter(|link| ignores_order(&services[link.ends[Side::Server]].program)) {
        let other = swapped.entry(link.kind).or_insert_with(|| {
            kinds.push(swap(&kinds[link.kind])?);
            Some(kinds.len() - 1)
        });
        link.kind = other.unwrap_or(link.kind);
    }
}

pub(super) fn is_public(kind: &LinkKind, verifier: Side) -> bool {
    match &kind.scenario.trust[verifier] {
        Some(roots) => roots.0.contains(&TrustSource::Public),
        None => verifier == Side::Client && reaches_public_root(&kind.subject.value.chain),
    }
}

impl Outcome {
    /// Of flags that cannot go together.
    pub(super) fn impossible(reason: String) -> Self {
        let obstacle = Obstacle { side: Side::Server, reason, remedy: None };
        Self { connects: Some(false), obstacle: Some(Arc::new(obstacle)), ..Self::default() }
    }

    /// What a plan is for. No action is dropped at the cost of any of these.
    pub(super) fn gains(&self) -> [bool; 5] {
        let (works, is_new) = (self.connects == Some(true), self.is_new);
        [works, is_new[Side::Server], is_new[Side::Client], self.is_post_quantum, self.is_group_allowed]
    }
}

impl Obstacle {
    fn of(plan: &Plan) -> Option<Self> {
        let side = |it: &Refusal| if it.problem == Some(Problem::Scheme) { Side::Client } else { it.by };
        let remedy = match plan.refusals.first() {
            Some(refusal) => refusal.problem.is_none().then(|| refusal.message.clone()),
            None => plan.doubts.first().map(|doubt| doubt.remedy.clone()),
        };
        Some(Self { side: plan.refusals.first().map_or(Side::Server, side), reason: plan.failure()?, remedy })
    }
}

impl PartialEq for ProgramRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.0, other.0)
    }
}

impl Eq for ProgramRef<'_> {}

impl Hash for ProgramRef<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(self.0).hash(hasher);
    }
}
