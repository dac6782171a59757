//! What must hold for a verdict, and what falls below the policy.

use std::sync::Arc;

use super::{FromFile, Plan, Setting, Setup};
use crate::{
    base::text::{capitalized, distinct, listed},
    model::network::Side,
    pki::{
        algorithm::Family,
        chain::{Chain, KeyType},
    },
    tls::{
        StartTls,
        program::{Program, VerifyDepth},
    },
};

impl Setting {
    /// Puts `program` at that end.
    pub(crate) fn program(side: Side, program: &Arc<Program>) -> Self {
        let named = FromFile::named(&program.spelling, program.clone());
        if side == Side::Client { Self::Client(named) } else { Self::Server(named) }
    }
}

impl Setup {
    /// The keys of that end's chain that its peer relies on, or all of them if the peer does not get it.
    pub(crate) fn keys(&self, owner: Side) -> Vec<KeyType> {
        Some(self.agreed.checked[owner].clone())
            .filter(|keys| !keys.is_empty())
            .or_else(|| self.chain(owner).map(Chain::keys))
            .unwrap_or_default()
    }

    /// The names of the keys that the policy does not allow, in any chain of that end.
    pub(crate) fn keys_below_policy(&self, owner: Side) -> Vec<String> {
        let other = self.chains.other.iter().filter(|_| owner == Side::Server).flat_map(|(chain, _)| chain.keys());
        let keys = self
            .scenario
            .policy
            .map(|policy| self.keys(owner).into_iter().chain(other).filter(move |key| !policy.allows_key(key.row)));
        distinct(keys.into_iter().flatten().map(|key| key.name))
    }

    pub(crate) fn is_group_below_policy(&self) -> bool {
        self.scenario.policy.is_some_and(|policy| !policy.allows_group(self.agreed.group))
    }

    /// A sentence for each chain or group that the policy does not allow.
    pub(crate) fn below_policy(&self) -> Vec<String> {
        let Some(policy) = self.scenario.policy else { return Vec::new() };
        let of_chain = |owner| {
            let keys = Some(self.keys_below_policy(owner)).filter(|keys| !keys.is_empty())?;
            Some(format!("The {owner} authenticates with {}", listed(keys)))
        };
        let group = self.is_group_below_policy().then(|| format!("The key exchange is {}", self.agreed.group));
        let faults = [of_chain(Side::Server), of_chain(Side::Client), group].into_iter().flatten();
        faults.map(|fault| format!("{fault}, and {}.", policy.requirement())).collect()
    }

    /// tls-server-end-point hashes the leaf with the hash of its signature, and most have none (RFC 5929, 4.1).
    pub(crate) fn breaks_channel_binding(&self) -> bool {
        let binds =
            self.agreed.ends[Side::Server].binds_channel || self.scenario.tls.starttls == Some(StartTls::Postgres);
        binds && !matches!(self.chains.server.leaf().signer_family(), Some(Family::Rsa | Family::Ecdsa))
    }

    /// The setting that `verifier` needs for a path this long. Whoever turns verification on may have set it.
    pub(crate) fn verify_depth(&self, verifier: Side) -> Option<String> {
        let VerifyDepth { setting, default, counts_root } = self.agreed.ends[verifier].verify_depth.as_ref()?;
        let needed = self.keys(verifier.peer()).len().checked_sub(2)? + usize::from(*counts_root);
        (needed > *default).then(|| format!("{setting} {needed}"))
    }

    /// Sentences on the roots that are needed, and not known to be there.
    pub(crate) fn root_conditions(&self) -> Vec<String> {
        let of_new = |verifier: Side| {
            let who = if verifier == Side::Client { "Every client that gets the new chain" } else { "The server" };
            Some(format!("{who} must first hold the new {} root.", self.assumed_new_root(verifier)?))
        };
        let mut conditions = Vec::from_iter(Side::BOTH.into_iter().filter_map(of_new));
        if let [first, second] = self.chains.held()[..]
            && conditions.is_empty()
            && !self.knows_roots(Side::Client)
            && first.top().signer_type() != second.top().signer_type()
        {
            conditions.push("Clients must hold the roots of both chains: the server picks by what they offer, not by what they trust.".into());
        }
        if self.untrusted_chain(Side::Client).is_some() && self.agreed.refusals.is_empty() {
            conditions.push("Clients that are given the other chain do not hold its root, and fail.".into());
        }
        let is_omitted = self.scenario.omit.intermediates && !self.knows_roots(Side::Client);
        conditions.extend(is_omitted.then(|| "Every client must hold the intermediates that are left out.".into()));
        let depth = |verifier| {
            Some(format!("The {verifier} needs `{}`, which is above its default.", self.verify_depth(verifier)?))
        };
        conditions.extend(Side::BOTH.into_iter().filter_map(depth));
        let is_unissued = self.chains.trust.is_public && self.keys(Side::Server).iter().any(KeyType::is_post_quantum);
        let unissued =
            "A public CA would have to issue it, and the Baseline Requirements allow only RSA and ECDSA keys.";
        conditions.extend((is_unissued && self.untrusted_chain(Side::Client).is_none()).then(|| unissued.into()));
        conditions
    }
}

impl Plan {
    /// Whether every key that either end relies on is, whichever library each has.
    pub(crate) fn is_post_quantum(&self) -> bool {
        let is_so = |it: &Setup| Side::BOTH.iter().flat_map(|&side| it.keys(side)).all(|key| key.is_post_quantum());
        is_so(self) && self.alternatives.iter().all(is_so)
    }

    /// Sentences on what the verdict rests on: roots, versions, libraries and forms of key.
    pub(crate) fn conditions(&self) -> Vec<String> {
        if self.is_refused() {
            return Vec::new();
        }
        let [client, server] =
            Side::BOTH.map(|side| listed(self.least_versions(side).iter().map(|title| format!("{title} or later"))));
        let needs = match client == server {
            true => vec![("both ends need", server)],
            false => vec![("the server needs", server), ("the client needs", client)],
        };
        let needs =
            needs.into_iter().filter(|(_, least)| !least.is_empty()).map(|(who, least)| format!("{who} {least}"));
        let needs = Some(needs.collect::<Vec<_>>().join("; "))
            .filter(|it| !it.is_empty())
            .map(|it| format!("{}.", capitalized(&it)));
        let forms = Side::BOTH.into_iter().filter_map(|side| self.key_form(side));
        self.root_conditions().into_iter().chain(needs).chain(forms).chain(self.other_library()).collect()
    }

    /// The first version and the first library that do the same, where an earlier one does not and none was named.
    fn least_versions(&self, side: Side) -> Vec<String> {
        let does_the_same = |program: &&Arc<Program>| {
            let other = self.with([&Setting::program(side, program)]);
            other.is_ok_and(|it| {
                !it.is_refused()
                    && it.doubts.len() <= self.doubts.len()
                    && it.is_post_quantum() >= self.is_post_quantum()
            })
        };
        let least = |earlier: &[Arc<Program>]| {
            earlier.last().filter(|oldest| !does_the_same(oldest))?;
            earlier.iter().take_while(does_the_same).last().cloned()
        };
        let [versions, libraries] = self.scenario.program(side).assumed_versions();
        let version = least(versions).map(|it| it.rung_title());
        version.into_iter().chain(least(libraries).and_then(|it| Some(it.library.as_ref()?.title.clone()))).collect()
    }

    fn key_form(&self, side: Side) -> Option<String> {
        let held = if side == Side::Server { self.chains.held() } else { Vec::from_iter(&self.chains.client) };
        held.iter().find(|chain| chain.leaf().key_family() == Some(Family::MlDsa))?;
        self.agreed.ends[side].key_form_note(side)
    }

    /// Where another library that a program may have connects on other terms.
    fn other_library(&self) -> Option<String> {
        let terms = |it: &Setup| format!("{} with {}", it.chains.server.algorithms(), it.agreed.group);
        let other = self.alternatives.iter().find(|other| terms(other) != terms(self))?;
        let side = Side::BOTH.into_iter().rfind(|&side| other.scenario.program(side) != self.scenario.program(side))?;
        let (own, another) = (self.scenario.program(side), other.scenario.program(side));
        Some(format!("This holds for {own}. With {another}, the handshake uses {}.", terms(other)))
    }
}
