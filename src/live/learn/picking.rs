//! What a server picks among suites, groups and its own chains.
//!
//! Each answer is kept with its ClientHello. A description is right if the negotiation, given the same hellos, picks the same.

use std::sync::Arc;

use super::{
    Learner,
    abilities::Abilities,
    connection::{Observation, OwnEnd},
    harness::Placeholder,
    pki::TestChain,
};
use crate::{
    base::{
        error::Result,
        text::{distinct, listed},
    },
    live::peer::key_exchange,
    model::network::Side,
    pki::algorithm::{Family, Group, Signature, group_name},
    scenario::{FromFile, Keys, Scenario, SecondChain, Setting, Setup, Subject},
    tls::{
        self, Agreement, Offer,
        dissect::Version,
        program::{Behaviour, GroupList, KeyForm, PicksChain, Problem, Program, TwinKeys},
    },
};

/// AES-128, AES-256 and ChaCha20: under TLS 1.3, and under TLS 1.2 for each kind of key.
const TLS13_SUITES: [u16; 3] = [0x1301, 0x1302, 0x1303];
const TLS12_SUITES: [(Signature, [u16; 3]); 2] =
    [(Signature::P256, [0xc02b, 0xc02c, 0xcca9]), (Signature::RSA_2048, [0xc02f, 0xc030, 0xcca8])];
/// Code points from here are for private use (RFC 8446, 4.2.7).
const PRIVATE_GROUPS: u16 = 0xfe00;

/// One connection to a server that holds these chains.
struct Pick {
    held: Vec<TestChain>,
    seen: Observation,
}

impl Pick {
    /// Whether a server with this behaviour would have agreed on something that `is_same` finds in what was seen.
    fn is_explained(&self, server: &Behaviour, is_same: impl Fn(&Agreement, &Self) -> bool) -> bool {
        let agreed = || {
            let client = Arc::new(Program::of_hello(self.seen.facts.hello.as_ref()?).ok()?);
            let server = Arc::new(Program::generic().changed(|it| it.clone_from(server)));
            let second = self
                .held
                .get(1)
                .map(|it| Setting::SecondChain(SecondChain::File(FromFile::named("second", it.chain.clone()))));
            let settings = [Setting::program(Side::Client, &client), Setting::program(Side::Server, &server)];
            let (asked, subject) = (
                Scenario::default().with(settings.iter().chain(&second)),
                Arc::new(Subject::from(self.held[0].chain.clone())),
            );
            let chains = subject.chains(&asked, Keys::Real).ok()?;
            Some(Setup::new(&subject, asked, chains).agreed)
        };
        agreed().is_none_or(|agreed| is_same(&agreed, self))
    }

    fn served(&self) -> Option<usize> {
        self.held.iter().position(|chain| self.seen.shows(Side::Server, chain))
    }
}

fn lacks(agreed: &Agreement, problem: Problem) -> bool {
    agreed.refusals.iter().any(|refusal| refusal.problem == Some(problem))
}

impl Learner<'_> {
    /// `leaves` are the keys that it signs with.
    pub(super) fn picking(&mut self, end: &OwnEnd, leaves: &Abilities) -> Result<()> {
        let signs = |key: Signature| leaves.has(key) == Some(true);
        if self.behaviour().signature_schemes.is_empty() {
            let own = leaves
                .0
                .iter()
                .filter(|(_, works)| *works)
                .flat_map(|&(key, _)| tls::schemes(&key.into(), Version::Tls13));
            self.facts.signature_schemes = Some(own.collect());
        }
        self.begin("its suites and groups");
        let (mut suites, mut held) = (Vec::new(), Vec::new());
        for (key, own) in TLS12_SUITES.into_iter().filter(|&(key, _)| signs(key)) {
            held = vec![self.harness.pki.leaf(key)?];
            self.harness.load(&held)?;
            if suites.is_empty() {
                suites.extend(self.suites(end, &held, Version::Tls13, TLS13_SUITES)?);
            }
            suites.extend(self.suites(end, &held, Version::Tls12, own)?);
        }
        // With RSA if it can, since under TLS 1.2 an ECDSA leaf needs its curve among the groups.
        let groups = self.groups(end, &held)?;
        self.explain_suites(&suites);
        self.explain_groups(&groups);
        if self.harness.has(Placeholder::SecondChain) {
            return self.two_chains(end, leaves);
        }
        self.facts.picks_chain = self.base.is_none().then_some(PicksChain::Unknown);
        self.unknown("Of two chains it sends", "it was given no {second_chain} and {second_key}");
        Ok(())
    }

    fn pick(&mut self, end: &OwnEnd, held: &[TestChain], change: impl FnOnce(&mut Offer)) -> Result<Pick> {
        Ok(Pick { held: held.into(), seen: self.offering(end, change)? })
    }

    /// Its order, by taking out each that it picks. Then the two AES suites the other way round.
    fn suites(&mut self, end: &OwnEnd, held: &[TestChain], version: Version, all: [u16; 3]) -> Result<Vec<Pick>> {
        let mut offer = |suites: &[u16]| {
            self.pick(end, held, |offer| (offer.versions, offer.cipher_suites) = (vec![version], suites.into()))
        };
        let (mut picks, mut left) = (Vec::new(), all.to_vec());
        while !left.is_empty() {
            picks.push(offer(&left)?);
            let picked = picks.last().and_then(|pick| pick.seen.facts.cipher_suite).filter(|it| left.contains(it));
            left.retain(|&suite| picked.is_some_and(|it| it != suite));
        }
        picks.push(offer(&[all[1], all[0], all[2]])?);
        Ok(picks)
    }

    fn explain_suites(&mut self, picks: &[Pick]) {
        let is_same = |agreed: &Agreement, pick: &Pick| match pick.seen.facts.cipher_suite {
            Some(suite) => agreed.cipher_suite == suite && !lacks(agreed, Problem::Suite),
            None => !agreed.refusals.is_empty(),
        };
        if self.base.is_some() && picks.iter().all(|pick| pick.is_explained(&self.behaviour(), is_same)) {
            return;
        }
        let follows = |pick: &Pick| {
            let first = pick.seen.facts.hello.as_ref().and_then(|hello| hello.offer.cipher_suites.first());
            pick.seen.facts.cipher_suite.is_none_or(|suite| Some(&suite) == first)
        };
        self.facts.cipher_suites = Some(distinct(picks.iter().filter_map(|pick| pick.seen.facts.cipher_suite)));
        self.facts.keeps_own_order = Some(!picks.iter().all(follows));
        // Suites that rustls lacks were not tried, so a client with only those gets no verdict.
        self.facts.other_suites = self.base.is_none().then_some(1);
    }

    /// Each group alone. Then its order, by taking out each that it picks of an offer without shares. Then each group
    /// with a share, before and after each other without.
    fn groups(&mut self, end: &OwnEnd, held: &[TestChain]) -> Result<Vec<Pick>> {
        let mut offer = |groups: &[u16], shares: &[u16]| {
            self.pick(end, held, |offer| (offer.groups, offer.key_shares) = (groups.into(), shares.into()))
        };
        let listed = Group::ALL.iter().filter_map(|group| group.code_point).filter(|&it| it < PRIVATE_GROUPS);
        let all = distinct(end.offer.groups.iter().copied().chain(listed));
        let alone = all.iter().filter(|_| !held.is_empty()).map(|&group| offer(&[group], &[group]));
        let mut picks = alone.collect::<Result<Vec<_>>>()?;
        let mut left = distinct(picks.iter().filter_map(|pick| pick.seen.facts.group));
        let mut order = Vec::new();
        while left.len() > 1 {
            let pick = offer(&left, &[])?;
            let Some(place) = left.iter().position(|&it| Some(it) == pick.seen.facts.group) else { break };
            order.push(left.remove(place));
            picks.push(pick);
        }
        order.extend(left);
        let reversed = Vec::from_iter(order.iter().rev().copied());
        picks.push(offer(&reversed, &[])?);
        let follows_client =
            order.len() > 1 && picks.last().and_then(|pick| pick.seen.facts.group) == Some(reversed[0]);
        for (place, &shared) in order.iter().enumerate().filter(|(_, group)| key_exchange(**group).is_some()) {
            for &better in &order[..place] {
                picks.extend([offer(&[shared, better], &[shared])?, offer(&[better, shared], &[shared])?]);
            }
        }
        let is_retried = |groups: [u16; 2], shared: u16| {
            let is_it = |offer: &Offer| offer.groups == groups && offer.key_shares == [shared];
            picks.iter().any(|pick| {
                pick.seen.facts.hello_retry && pick.seen.facts.hello.as_ref().is_some_and(|it| is_it(&it.offer))
            })
        };
        let mut tuples: Vec<Vec<u16>> = Vec::new();
        for &group in &order {
            match tuples.last_mut() {
                Some(tuple) if !is_retried([group, tuple[0]], group) => tuple.push(group),
                _ => tuples.push(vec![group]),
            }
        }
        self.facts.follows_client_groups = Some(follows_client);
        self.facts.ignores_key_shares =
            Some(tuples.iter().any(|tuple| tuple[1..].iter().any(|&it| is_retried([tuple[0], it], it))));
        self.facts.groups = (!order.is_empty()).then_some(GroupList { tuples, shares: Vec::new() });
        self.measured("Groups", listed_or_none(&order));
        Ok(picks)
    }

    /// Takes back what was derived, if the base's groups do as well.
    fn explain_groups(&mut self, picks: &[Pick]) {
        let keeps_own_order = self.behaviour().keeps_own_order;
        self.facts.follows_client_groups.take_if(|_| !keeps_own_order);
        let Some(base) = &self.base else { return };
        self.facts.groups.take_if(|groups| groups.tuples == base.groups.tuples);
        let is_same = |agreed: &Agreement, pick: &Pick| match pick.seen.facts.group {
            Some(group) => {
                (agreed.group.code_point, agreed.is_retried) == (Some(group), pick.seen.facts.hello_retry)
                    && !lacks(agreed, Problem::Group)
            }
            None => !agreed.refusals.is_empty() || !agreed.doubts.is_empty(),
        };
        let unchanged =
            Behaviour { groups: base.groups.clone(), ignores_key_shares: base.ignores_key_shares, ..self.behaviour() };
        if picks.iter().all(|pick| pick.is_explained(&unchanged, is_same)) {
            (self.facts.groups, self.facts.ignores_key_shares) = (None, None);
        }
    }

    fn two_chains(&mut self, end: &OwnEnd, leaves: &Abilities) -> Result<()> {
        use Signature as Key;
        let form = self.behaviour().key_forms.first().copied().unwrap_or(KeyForm::Both);
        let pairs = [
            [Key::ML_DSA_65, Key::P256],
            [Key::P256, Key::ML_DSA_65],
            [Key::ML_DSA_65, Key::RSA_2048],
            [Key::RSA_2048, Key::P256],
            [Key::P256, Key::P384],
        ];
        let (mut picks, mut starts) = (Vec::new(), Vec::new());
        for pair in pairs {
            self.begin(&format!("two chains: {} and {}", pair[0], pair[1]));
            let held =
                pair.iter().map(|&key| Ok(self.harness.pki.leaf(key)?.in_form(form))).collect::<Result<Vec<_>>>()?;
            self.harness.load(&held)?;
            // Real clients list rsa_pkcs1 too, and HAProxy 2.6 knows RSA only by that.
            let version = |key: Signature| if key.family == Family::Rsa { Version::Tls12 } else { Version::Tls13 };
            let [first, second] = pair.map(|key| tls::schemes(&key.into(), version(key)));
            let before = picks.len();
            for schemes in [[&first[..], &second].concat(), [&second[..], &first].concat(), first, second] {
                // A server may check the CAs' signatures against the same list.
                let pick = self.pick(end, &held, |offer| {
                    offer.signature_schemes = schemes;
                    offer.signature_schemes.extend(Key::P256.code_point.filter(|_| !pair.contains(&Key::P256)));
                })?;
                if !pick.seen.is_connected {
                    break;
                }
                picks.push(pick);
            }
            let is_served = picks[before..].iter().any(|pick| pick.served().is_some());
            picks.truncate(if is_served { picks.len() } else { before });
            starts.push((pair, is_served));
        }
        for (pair, is_served) in starts {
            if pair.iter().any(|&key| leaves.has(key) == Some(false)) {
                self.facts.skips_unusable_keys = Some(is_served && self.facts.skips_unusable_keys != Some(false));
            } else if pair.iter().all(|key| key.family == Family::Ecdsa) {
                self.facts.twin_keys = (!is_served).then_some(TwinKeys::Refuses);
            }
        }
        self.explain_chains(&picks);
        Ok(())
    }

    /// The first rule that explains every pick, beginning with the base's.
    fn explain_chains(&mut self, picks: &[Pick]) {
        let known = Behaviour { skips_unusable_keys: true, twin_keys: TwinKeys::AsOthers, ..self.behaviour() };
        let is_same = |agreed: &Agreement, pick: &Pick| {
            pick.served() == (!lacks(agreed, Problem::Scheme)).then_some(agreed.chain)
        };
        let (twins, others): (Vec<&Pick>, Vec<&Pick>) = picks
            .iter()
            .partition(|pick| pick.held.iter().all(|it| it.chain.leaf().key_family() == Some(Family::Ecdsa)));
        let explains = |picks: &[&Pick], picks_chain: PicksChain, twin_keys: TwinKeys| {
            picks.iter().all(|pick| pick.is_explained(&Behaviour { picks_chain, twin_keys, ..known.clone() }, is_same))
        };
        let rules = [known.picks_chain].into_iter().chain(PicksChain::ALL.iter().copied());
        let rules = rules.filter(|rule| ![PicksChain::HoldsOne, PicksChain::Unknown].contains(rule));
        let rules = Vec::from_iter(rules.filter(|&rule| explains(&others, rule, TwinKeys::AsOthers)));
        // A file of keys may have no order, so one run shows too little where the base leaves this unknown.
        let ways = [TwinKeys::AsOthers, TwinKeys::KeepsFirst]
            .into_iter()
            .filter(|_| self.behaviour().twin_keys != TwinKeys::Unknown);
        let mut pairs = ways.flat_map(|way| rules.iter().map(move |&rule| (rule, way)));
        let found = pairs.find(|&(rule, way)| explains(&twins, rule, way));
        let rule = found.map(|(rule, _)| rule).or(rules.first().copied());
        if !twins.is_empty() {
            self.facts.twin_keys = Some(found.map_or(TwinKeys::Unknown, |(_, way)| way));
        }
        let rule = if picks.is_empty() { Some(PicksChain::HoldsOne) } else { rule };
        self.facts.picks_chain = rule.or(Some(PicksChain::Unknown));
        match rule {
            Some(rule) => self.measured("Of two chains it sends", rule.in_words()),
            None => self.unknown("Of two chains it sends", "its picks follow no rule that is known"),
        }
    }
}

fn listed_or_none(groups: &[u16]) -> String {
    if groups.is_empty() { "none that is known".into() } else { listed(groups.iter().copied().map(group_name)) }
}
