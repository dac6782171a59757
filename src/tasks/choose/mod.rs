//! The search for the strongest algorithms that cost no round trip.

mod notes;
pub(crate) mod report;

use std::{cmp::Reverse, sync::Arc};

use rayon::prelude::*;
use report::{Choice, Choices};

use crate::{
    base::{
        error::{Error, Result},
        text::distinct,
        units::Bytes,
    },
    explain::{
        Change, Fix, Standing,
        predicted::{self, Attempt, CommonClients, UserLimit},
    },
    model::{
        handshake::FlightKind,
        network::{BySide, Side, Trial},
    },
    pki::{
        algorithm::{Family, Policy, SecurityLevel, Signature},
        chain::{Chain, Level},
        issue::Target,
    },
    scenario::{Key, Keys, Prediction, Setting, Subject, Variant},
    tasks::{Inputs, Versions},
};

pub(crate) struct ChooseRequest<'a> {
    pub(crate) subject: &'a Arc<Subject>,
    pub(crate) clients: &'a CommonClients,
    pub(crate) variants: &'a [Variant],
    pub(crate) limits: &'a [UserLimit],
    pub(crate) max_round_trips: Option<u32>,
    pub(crate) has_all_algorithms: bool,
}

/// The keys of one chain, from the leaf up.
type Mix = [Signature; 3];

/// The search, with the round trips that each scenario may take.
struct MixSearch<'a> {
    request: &'a ChooseRequest<'a>,
    budgets: Vec<u32>,
    /// What the policy needs beside the chains, and what a probe cannot show.
    beside: Vec<Setting>,
    /// The algorithm of each end's root. A mix keeps that root if its own is alike, or both are classical.
    roots: BySide<Option<Signature>>,
}

pub(crate) fn choose(request: &ChooseRequest) -> Result<Choices> {
    let (subject, asked) = (request.subject, &request.variants[0].scenario);
    if let Some(key) = [Key::To, Key::ClientTo].into_iter().find(|&key| asked.is_given(key)) {
        return Err(Error::usage(format!("{key} is what choose searches for: leave it out")));
    }
    let budget = |variant: &Variant| {
        let today = Prediction::new(subject, subject.today(&variant.scenario), Keys::Real)?;
        Ok(request.max_round_trips.or(today.all_round_trips()).unwrap_or(today.least_round_trips()))
    };

    let (budgets, scenario) = (request.variants.iter().map(budget).collect::<Result<_>>()?, subject.scenario(asked));
    let present = Prediction::new(subject, asked.clone(), Keys::Filler)?;
    let is_weak = present.is_group_below_policy();
    let is_unprobed = subject.probes.is_some() && scenario.programs[Side::Server].is_none();
    let able_server = Change::CheckServer.setting_for(&present).filter(|_| is_unprobed);
    let group =
        scenario.policy.filter(|_| is_weak && !asked.is_given(Key::Kex)).map(|policy| Setting::Kex(policy.group()));
    let root = |chain: &Chain| chain.top().signer_algorithm();
    let search = MixSearch {
        request,
        budgets,
        beside: group.into_iter().chain(able_server).collect(),
        roots: BySide::new(scenario.client_chain.as_deref().and_then(root), root(&subject.chain)),
    };
    let mut candidates = candidates(request.has_all_algorithms);
    candidates.retain(|&key| scenario.policy.is_none_or(|policy| policy.allows_key(Some(key))));
    let mixes = mixes(&candidates);
    // The two flights do not wait for each other, so each is searched beside the smallest other one.
    let smallest = [scenario.policy.map_or(Signature::P256, Policy::signature); 3];
    let servers = search.fitting(&mixes, Side::Server, |mix| (mix, scenario.client_chain.as_ref().map(|_| smallest)));
    let clients =
        scenario.client_chain.as_ref().map(|_| search.fitting(&mixes, Side::Client, |mix| (smallest, Some(mix))));
    let choices = search.trade_offs(&servers, clients.as_deref());

    let best = choices.first().filter(|choice| choice.security_level > 0);
    let verdict = match best {
        Some(best) => {
            let start = if is_unprobed { "If the server can load its key, the" } else { "The" };
            format!(
                "{start} strongest chain that fits has NIST level {}: {}.",
                best.security_level,
                best.flags.join(" ")
            )
        }
        None if scenario.policy.is_some() => {
            "No chain that meets the policy connects without a further round trip.".into()
        }
        None => "No chain that is post-quantum throughout connects without a further round trip.".into(),
    };
    let (least_changes, obstacles) =
        if best.is_none() { search.least_changes(clients.is_some())? } else { Default::default() };
    let of_others = choices.first().map(|choice| choice.conditions.clone()).unwrap_or_default();
    let programs =
        request.variants.iter().flat_map(|variant| Side::BOTH.map(|side| variant.scenario.named(side))).flatten();
    let programs = distinct(programs.map(|program| format!("{program} with default settings")));
    let has_scts = !subject.chain.leaf().scts().is_empty() && !scenario.is_given(Key::Scts);
    let scts = has_scts
        .then(|| "The SCTs keep their classical signatures. Add --scts resign to see what fits if they do not.".into());
    Ok(Choices {
        versions: Versions::CURRENT,
        verdict,
        notes: subject
            .version_note(asked)
            .into_iter()
            .chain(
                is_unprobed
                    .then(|| "A probe cannot tell which keys the server could load: name it with --server.".into()),
            )
            .chain(best.map_or_else(|| [obstacles, of_others].concat(), |best| best.notes.clone()))
            .chain(scts)
            .collect(),
        tried: mixes.len() * (1 + usize::from(clients.is_some())),
        least_changes,
        choices,
        inputs: Inputs::of(subject, asked, programs),
    })
}

/// 0 for a classical algorithm.
fn level(algorithm: Signature) -> u8 {
    match algorithm.level {
        Some(SecurityLevel::Nist(level)) => level,
        _ => 0,
    }
}

fn weakest(mix: &Mix) -> u8 {
    mix.iter().map(|&algorithm| level(algorithm)).min().unwrap_or_default()
}

/// P-256, and of each family and level the sets that are smallest with their key and without it, as a root's is.
fn candidates(has_all: bool) -> Vec<Signature> {
    let is_standard = |it: &Signature| matches!(it.family, Family::MlDsa | Family::SlhDsa);
    let is_sound = |it: &Signature| it.is_post_quantum() && !it.is_attacked && it.family != Family::MerkleTree;
    let all: Vec<Signature> = Signature::all().filter(|it| is_standard(it) || has_all && is_sound(it)).collect();
    let are_rivals = |a: &Signature, b: &Signature| {
        a.level == b.level && (a.family == b.family || !is_standard(a) && !is_standard(b))
    };
    let is_least = |it: &Signature, size: fn(&&Signature) -> Bytes| {
        all.iter().filter(|other| are_rivals(it, other)).min_by_key(size) == Some(it)
    };
    let is_smallest =
        |it: &&Signature| is_least(it, |it| it.public_key + it.signature) || is_least(it, |it| it.signature);
    [Signature::P256].into_iter().chain(all.iter().filter(is_smallest).copied()).collect()
}

fn mixes(candidates: &[Signature]) -> Vec<Mix> {
    let each = || candidates.iter().copied();
    each().flat_map(|leaf| each().flat_map(move |ca| each().map(move |root| [leaf, ca, root]))).collect()
}

impl MixSearch<'_> {
    fn kept_root(&self, owner: Side, mix: Mix) -> Option<Signature> {
        self.roots[owner].filter(|&root| root == mix[2] || !root.is_post_quantum() && !mix[2].is_post_quantum())
    }

    fn settings(&self, server: Mix, client: Option<Mix>) -> Vec<Setting> {
        let target = |owner, mix: Mix| {
            let levels = Level::ALL.iter().zip(mix).take(if self.kept_root(owner, mix).is_some() { 2 } else { 3 });
            levels.fold(Target::default(), |target, (&level, key)| target.with(level, key))
        };
        let of_client = client.map(|mix| Setting::ClientTo(target(Side::Client, mix)));
        [Setting::To(target(Side::Server, server))].into_iter().chain(of_client).chain(self.beside.clone()).collect()
    }

    fn fits(&self, prediction: &Prediction, budget: u32) -> bool {
        predicted::connects(prediction, self.request.limits) == Some(true)
            && prediction.below_policy().is_empty()
            && prediction.untrusted_chain(Side::Client).is_none()
            && prediction.all_round_trips().is_some_and(|it| it <= budget)
    }

    /// The predictions under `settings`, if each scenario fits.
    fn run(&self, settings: &[Setting], keys: Keys) -> Option<Vec<Prediction>> {
        let run = |(variant, &budget): (&Variant, &u32)| {
            Prediction::new(self.request.subject, variant.scenario.with(settings), keys)
                .ok()
                .filter(|prediction| self.fits(prediction, budget))
        };
        self.request.variants.iter().zip(&self.budgets).map(run).collect()
    }

    /// The mixes that fit as the chain of `side`, from the smallest flight up.
    fn fitting(&self, mixes: &[Mix], side: Side, pair: impl Fn(Mix) -> (Mix, Option<Mix>) + Sync) -> Vec<Mix> {
        let kind = if side == Side::Server { FlightKind::Server } else { FlightKind::Client };
        let sized = |&mix: &Mix| {
            let (server, client) = pair(mix);
            let predictions = self.run(&self.settings(server, client), Keys::Filler)?;
            // A client that is given the second chain has not taken this one.
            let own = predictions.iter().filter(|prediction| side == Side::Client || !prediction.chains.sends_second());
            Some((own.map(|prediction| prediction.handshake.bytes_of(kind)).max()?, mix))
        };
        let mut fitting: Vec<(Bytes, Mix)> = mixes.par_iter().filter_map(sized).collect();
        fitting.sort_by_key(|&(bytes, _)| bytes);
        fitting.into_iter().map(|(_, mix)| mix).collect()
    }

    /// For each level, the smallest mix that has it and the one with the strongest other keys. Of those with a classical
    /// key, the ones with the most post-quantum keys.
    fn trade_offs(&self, servers: &[Mix], clients: Option<&[Mix]>) -> Vec<Choice> {
        let strength =
            |mix: &&Mix| (mix.iter().filter(|&&it| level(it) > 0).count(), mix.iter().map(|&it| level(it)).sum::<u8>());
        let mut choices: Vec<Choice> = Vec::new();
        for least in (0..=5).rev() {
            let client = match clients.map(|clients| clients.iter().find(|mix| weakest(mix) >= least)) {
                Some(None) => continue,
                client => client.flatten().copied(),
            };
            let is_at_level =
                |mix: &&Mix| weakest(mix).min(client.as_ref().map_or(u8::MAX, weakest)) == least && strength(mix).0 > 0;
            let mut by_size: Vec<&Mix> = servers.iter().filter(is_at_level).collect();
            by_size.sort_by_key(|mix| Reverse(strength(mix).0));
            let mut by_strength = by_size.clone();
            by_strength.sort_by_key(|mix| Reverse(strength(mix)));
            for ranked in [by_size, by_strength] {
                let choice = ranked.into_iter().find_map(|&mix| self.choice(mix, client, least));
                let is_new = |it: &Choice| choices.iter().all(|other| other.flags != it.flags);
                choices.extend(choice.filter(is_new));
            }
        }
        choices
    }

    fn choice(&self, server: Mix, client: Option<Mix>, security_level: u8) -> Option<Choice> {
        let settings = self.settings(server, client);
        let names =
            |owner, mix: Mix| [mix[0], mix[1], self.kept_root(owner, mix).unwrap_or(mix[2])].map(|it| it.name).to_vec();
        let predictions = self.run(&settings, Keys::Real)?;
        let own = || predictions.iter().filter(|prediction| !prediction.chains.sends_second());
        Some(Choice {
            flags: settings.iter().flat_map(Setting::words).collect(),
            security_level,
            algorithms: names(Side::Server, server),
            client_algorithms: client.map(|mix| names(Side::Client, mix)),
            server_flight_bytes: own().map(Prediction::flight_bytes).max()?,
            headroom_bytes: own()
                .filter_map(|prediction| {
                    prediction.headroom(&|plan| predicted::is_past(plan, self.request.limits)).growth
                })
                .min(),
            round_trips: predictions.iter().filter_map(Prediction::all_round_trips).max()?,
            failing_clients: self.request.clients.failing(&predictions[0]),
            conditions: distinct(predictions.iter().flat_map(|prediction| prediction.conditions())),
            notes: notes::of_choice(&predictions, self.request.clients),
        })
    }

    /// The fixes of each scenario that the smallest post-quantum chain does not fit, as far as they fix all, and
    /// a sentence on what is in its way in each.
    fn least_changes(&self, has_client_chain: bool) -> Result<(Vec<Fix>, Vec<String>)> {
        let smallest = [self.request.variants[0].scenario.policy.map_or(Signature::ML_DSA_44, Policy::signature); 3];
        let settings = self.settings(smallest, has_client_chain.then_some(smallest));
        let (mut fixes, mut obstacles) = (Vec::<Fix>::new(), Vec::new());
        for (variant, &budget) in self.request.variants.iter().zip(&self.budgets) {
            let prediction = Prediction::new(self.request.subject, variant.scenario.with(&settings), Keys::Real)?;
            if self.fits(&prediction, budget) {
                continue;
            }
            let attempts = predicted::fixes(&prediction, self.request.limits)?;
            obstacles.push(notes::obstacle(&prediction, self.request.limits, variant, budget, &attempts));
            // One program in place of a list would only leave the others out.
            let is_listed = |key| variant.own.iter().any(|own| own.key() == key);
            let is_fixed = |key| {
                matches!(key, Key::To | Key::ClientTo) || matches!(key, Key::Client | Key::Server) && is_listed(key)
            };
            let usable = attempts.into_iter().filter(|it| {
                !it.settings.iter().any(|setting| is_fixed(setting.key())) && it.proposal.standing == Standing::Shipping
            });
            let is_taken = |all: Vec<Prediction>| all.iter().any(|prediction| !prediction.chains.sends_second());
            let mends_all =
                |it: &Attempt| self.run(&[&settings[..], &it.settings].concat(), Keys::Real).is_some_and(is_taken);
            for mut attempt in usable.filter(mends_all) {
                attempt.proposal.flags.splice(0..0, settings.iter().flat_map(Setting::words));
                let timing = attempt.prediction.trial(Trial::default()).outcome().timing;
                let is_new = fixes.iter().all(|fix| fix.proposal.flags != attempt.proposal.flags);
                fixes.extend(is_new.then(|| attempt.timed(timing)));
            }
        }
        Ok((fixes, distinct(obstacles)))
    }
}
