//! Where what is known of the programs does not settle whether they connect.

use super::{Plan, Scenario, Setting, Setup, probes::Failure};
use crate::{
    base::error::Result,
    model::network::Side,
    pki::chain::Chain,
    tls::{
        Doubt, Refusal,
        program::{Problem, Vintage},
    },
};

const LEARN: &str = "`certflight learn` describes the version that you run.";

impl Plan {
    /// A newer version than any that is known may have what is missing, and an older one may lack what is there.
    pub(super) fn weigh_versions(&mut self) {
        for side in Side::BOTH {
            let program = self.setup.scenario.program(side);
            let note = program.notes.join(" ");
            match program.vintage {
                Vintage::Known | Vintage::Between => {}
                Vintage::Newer => {
                    let doubtful = self.refusals.extract_if(.., |refusal| refusal.depends_on(side));
                    let reason = |reason| format!("{reason}, but the {side} is newer than that");
                    self.doubts.extend(
                        doubtful.map(|it| Doubt { reason: reason(it.reason), remedy: format!("{note} {LEARN}") }),
                    );
                }
                Vintage::Older => self.doubts.push(Doubt {
                    reason: format!("the {side} is older than {program}, the oldest that is known"),
                    remedy: LEARN.into(),
                }),
            }
        }
    }

    /// A probe shows what a server has loaded, and not what it could load.
    pub(crate) fn unprobed_key(&self) -> Option<Doubt> {
        let probed = self.subject.probes.as_ref().filter(|_| self.scenario.programs[Side::Server].is_none())?;
        let seen: Vec<_> = probed.visits().flat_map(|visit| visit.chain.keys()).map(|key| key.family).collect();
        let mut keys = self.chains.held().into_iter().flat_map(Chain::keys);
        let new = keys.find(|key| key.is_post_quantum() && !seen.contains(&key.family))?;
        Some(Doubt {
            reason: format!("a probe cannot tell whether the server could load {}", new.name),
            remedy: "Name the program with --server, such as nginx@debian13.".into(),
        })
    }

    /// The probes had no certificate either.
    pub(super) fn lacking_certificate(&self) -> Option<Doubt> {
        let is_demanded = self.subject.probes.as_ref()?.best().demands_certificate();
        (is_demanded && self.chains.client.is_none()).then(|| Doubt {
            reason: "the server refuses a client without a certificate, and none is given".into(),
            remedy: "Give the client's with --client-chain.".into(),
        })
    }

    /// What the server did with the named client's own offer outranks what is predicted of it.
    pub(super) fn weigh_probe(&mut self) {
        let client = self.scenario.program(Side::Client).to_string();
        let named = self.subject.probes.as_ref().and_then(|probed| probed.named.as_ref());
        let Some((_, Err(failure))) = named.filter(|(probed, _)| *probed == client && self.refusals.is_empty()) else {
            return;
        };
        let reason = format!("a probe with the offer of {client} got no chain, as {failure}");
        let is_today = self.subject.today(&self.asked).given.len() == self.asked.given.len();
        if is_today && !matches!(failure, Failure::Unreached(_)) {
            let message = format!("The server refuses: {reason}. Its log may say why.");
            self.refusals.push(Refusal::new(Side::Server, "the server".into(), Some(Problem::Alert), reason, message));
        } else {
            self.doubts.push(Doubt { reason, remedy: "Try that client itself against the server.".into() });
        }
    }

    /// Runs every meaning of the two programs' spellings. Where they differ, it has the figures of one that connects.
    pub(super) fn among_alternatives(self) -> Result<Self> {
        let [clients, servers] = Side::BOTH.map(|side| {
            let program = self.scenario.program(side);
            Vec::from_iter([program].into_iter().chain(&program.alternatives).cloned())
        });
        if clients.len() * servers.len() == 1 {
            return Ok(self);
        }
        let mut all = Vec::new();
        for (client, server) in clients.iter().flat_map(|client| servers.iter().map(move |server| (client, server))) {
            let own = [
                (&clients, Setting::program(Side::Client, client)),
                (&servers, Setting::program(Side::Server, server)),
            ];
            let asked = self.asked.with(own.iter().filter(|(all, _)| all.len() > 1).map(|(_, setting)| setting));
            // Every what-if starts from the spelling again.
            let setup = Setup { asked: self.asked.clone(), ..Setup::new(&self.subject, asked, self.chains.clone()) };
            all.push(Self::alone(setup)?);
        }
        let Some(best) =
            all.iter().position(|plan| plan.refusals.is_empty()).or_else(|| all.iter().position(|it| !it.is_refused()))
        else {
            return Ok(self);
        };
        let mut plan = all.remove(best);
        let failing =
            all.iter().filter(|other| !other.refusals.is_empty()).min_by_key(|other| plan.differing(other).len());
        if let Some(other) = failing.filter(|_| plan.refusals.is_empty()) {
            plan.doubts.insert(0, plan.decided_by(other));
        }
        plan.doubts.extend(all.iter().flat_map(|other| other.doubts.clone()));
        plan.alternatives =
            all.into_iter().filter(|other| other.refusals.is_empty()).map(|other| other.setup).collect();
        Ok(plan)
    }

    /// Its set-up under flags that differ only in the network, with the same meaning of each program's spelling.
    pub(super) fn setup_under(&self, asked: Scenario) -> Setup {
        let is_open = |&side: &Side| asked.programs[side].as_ref().is_some_and(|it| !it.alternatives.is_empty());
        let meant = Vec::from_iter(
            Side::BOTH.into_iter().filter(is_open).map(|side| Setting::program(side, self.scenario.program(side))),
        );
        Setup { asked: asked.clone(), ..Setup::new(&self.subject, asked.with(&meant), self.chains.clone()) }
    }

    fn differing(&self, other: &Self) -> Vec<Side> {
        Side::BOTH.into_iter().filter(|&side| self.scenario.program(side) != other.scenario.program(side)).collect()
    }

    /// This one connects, and `other` does not.
    fn decided_by(&self, other: &Self) -> Doubt {
        let side = self.differing(other).pop().unwrap_or(Side::Server);
        let (good, bad) = (self.scenario.program(side), other.scenario.program(side));
        let (what, example) = match &good.library {
            Some(library) if good.title == bad.title => {
                ("library", format!(", as in {}+{}@VERSION", good.spelling, library.name))
            }
            _ => ("exact version", String::new()),
        };
        Doubt {
            reason: format!("the {side}'s {what} decides: {good} connects, and {bad} does not"),
            remedy: format!("There {}. Name the {what}{example}.", other.refusals[0].reason),
        }
    }
}
