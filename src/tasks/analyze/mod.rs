//! The work of `analyze`.

mod assumptions;
mod compute;
pub(crate) mod connection;
mod figures;
mod fleet;
mod gate;
mod live;
pub(crate) mod programs;
pub(crate) mod quic;
mod regression;
pub(crate) mod report;
mod smaller;
mod verdict;

use std::sync::Arc;

pub(crate) use fleet::{built_in, fleet};
pub(crate) use gate::Checks;
pub(crate) use smaller::MerkleClients;

use crate::{
    base::{error::Result, units::Nanos},
    explain::predicted::{self, Attempt, Case, CommonClients, UserLimit, Waits},
    model::{
        network::{BySide, Side, Trial},
        trace::ladder::Ladder,
        trials::Trials,
    },
    pki::chain::KeyType,
    scenario::{Keys, Prediction, Scenario, Setting, Setup, Subject},
    tasks::{
        Versions,
        analyze::report::{Analysis, ClientRow, Figures, Remedies, eap::Eap},
        sweep,
    },
};

/// What is asked about each chain.
#[derive(Clone, Debug, Default)]
pub(crate) struct Question {
    pub(crate) scenario: Scenario,
    /// The draw that is run under random loss.
    pub(crate) trial: Trial,
    pub(crate) limits: Vec<UserLimit>,
    pub(crate) clients: CommonClients,
    pub(crate) checks: Checks,
    /// What to compare with, as it is today.
    pub(crate) baseline: Option<Arc<Subject>>,
    pub(crate) merkle_clients: Option<MerkleClients>,
    /// What sets it apart, where it is one of several about each chain.
    pub(crate) variant: Vec<Setting>,
    pub(crate) reconnect_every: Option<Nanos>,
    pub(crate) wants_ladder: bool,
    /// Whether the output has no compressed sizes, so that they are needed only where they could save a round trip.
    pub(crate) hides_compression: bool,
    /// Whether to run many trials as well, under random loss.
    pub(crate) wants_distribution: bool,
}

impl Question {
    pub(crate) fn is_varied(&self) -> bool {
        !self.variant.is_empty()
    }

    /// What a row of a fleet is.
    fn noun(&self) -> &'static str {
        if self.is_varied() { "case" } else { "chain" }
    }

    /// Refuses what no chain could answer, so that no chain is blamed for it.
    pub(crate) fn validate(&self) -> Result<()> {
        self.scenario.tls.validate()?;
        self.reconnect_every.map_or(Ok(()), |interval| connection::check_interval(self.scenario.tls.app, interval))
    }
}

/// Everything about one chain.
pub(crate) fn analyze(source: &str, subject: &Arc<Subject>, question: &Question) -> Result<Analysis> {
    let exam = Analyzer::new(subject, question)?;
    // Brotli takes longer than all else together. Its result is kept, so the figures find it ready.
    // The remedies may wait for it, so they come last.
    let (_, rest) = rayon::join(
        || figures::compress_ahead(&exam.prediction),
        || Ok::<_, crate::Error>((exam.clients(), exam.case().sensitivities(), exam.baseline()?, exam.remedies())),
    );
    let (clients, sensitivities, baseline, remedies) = rest?;
    let (prediction, network) = (&exam.prediction, exam.prediction.network());
    let trials = Trials::new(affordable_trials(prediction), question.trial.seed);
    let wants_latency = question.wants_distribution
        && !prediction.is_refused()
        && (network.has_random_loss() || network.jitter > Nanos::ZERO);
    Ok(Analysis {
        remedies: Some(remedies),
        sensitivities,
        merkle_tree: question.merkle_clients.map(|clients| smaller::merkle_tree(&exam.case(), clients)).transpose()?,
        ladder: (question.wants_ladder && !prediction.is_refused())
            .then(|| Ladder::of(&prediction.trial(question.trial))),
        latency: wants_latency.then(|| Box::new(sweep::latency(&prediction.handshake, network, &trials))),
        assumptions: assumptions::of_chain(prediction, &clients),
        ..exam.report(source, clients, baseline)?
    })
}

/// Each trial runs a long response to its end, so that has fewer: but enough to bound the 99th percentile.
fn affordable_trials(prediction: &Prediction) -> u64 {
    const PACKET_BUDGET: u64 = 3_000_000;
    const FEWEST: u64 = 400;
    let packets = prediction.ideal.trace.packets.len() as u64;
    (PACKET_BUDGET / packets.max(1)).clamp(FEWEST, Trials::DEFAULT_COUNT)
}

/// The figures and findings of one chain among many, on this thread alone.
pub(crate) fn analyze_briefly(source: &str, subject: &Arc<Subject>, question: &Question) -> Result<Analysis> {
    let exam = Analyzer::new(subject, question)?;
    exam.report(source, exam.clients(), exam.baseline()?)
}

/// One subject, planned and run.
struct Analyzer<'a> {
    question: &'a Question,
    prediction: Prediction,
    waits: Waits,
}

impl<'a> Analyzer<'a> {
    fn new(subject: &Arc<Subject>, question: &'a Question) -> Result<Self> {
        let replaces = question.baseline.as_ref().map(|old| old.served());
        let successor = replaces.map(|replaces| Arc::new(Subject { replaces, ..Subject::clone(subject) }));
        let prediction = Prediction::new(successor.as_ref().unwrap_or(subject), question.scenario.clone(), Keys::Real)?;
        Ok(Self { question, waits: Waits::of(&prediction)?, prediction })
    }

    fn case(&self) -> Case<'_> {
        let Question { limits, clients, .. } = self.question;
        Case { prediction: &self.prediction, waits: &self.waits, limits, clients }
    }

    /// Today's figures, where a chain is re-issued and no other baseline is given.
    fn baseline(&self) -> Result<Option<Figures>> {
        let Setup { subject, asked, .. } = &self.prediction.setup;
        if asked.target.is_none() && asked.client_target.is_none() || self.question.baseline.is_some() {
            return Ok(None);
        }
        let today = Prediction::new(subject, subject.today(asked), Keys::Real)?;
        figures::of(&today, &today.trial(self.question.trial), self.question).map(Some)
    }

    fn clients(&self) -> Vec<ClientRow> {
        self.question.clients.cases(&self.prediction).iter().map(programs::row).collect()
    }

    fn report(&self, source: &str, clients: Vec<ClientRow>, baseline: Option<Figures>) -> Result<Analysis> {
        let case = self.case();
        let (setup, trial) = (&self.prediction.setup, self.question.trial);
        let (Setup { subject, asked, scenario, .. }, probes) = (setup, setup.subject.probes.as_deref());
        let exchange = self.prediction.trial(trial);
        let figures = figures::of(&self.prediction, &exchange, self.question)?;
        let connects = predicted::connects(&self.prediction, case.limits);
        let mut findings = case.findings();
        findings.extend(programs::warning(&self.prediction, &clients, connects));

        findings.extend(probes.into_iter().flat_map(|probed| live::findings(probed, asked, &figures)));
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let mut notes = verdict::notes(&case, &figures);
        notes.extend(programs::absent(&clients, connects).into_iter().chain(programs::notes(&self.prediction)));
        // A short report shows only the first few, and what a server lacks qualifies all others.
        notes.splice(0..0, subject.version_note(asked));
        notes.extend(probes.map(live::note));
        let of_trial = verdict::losses(&self.prediction, &figures);
        notes.extend(of_trial.clone());

        let is_timed = !self.prediction.is_refused();
        let old = self.question.baseline.as_ref().map(|old| {
            let question = Question { scenario: old.today(asked), baseline: None, ..self.question.clone() };
            let old = Arc::new(old.in_place_of(&self.prediction.subject, &question.scenario));
            analyze_briefly(source, &old, &question).map_err(|error| error.at("--baseline"))
        });
        let old = old.transpose()?;
        let baseline = old.as_ref().map(|old| old.figures.clone()).or(baseline);
        notes.splice(0..0, verdict::once_trusted(&case, &figures, baseline.as_ref()));
        let refusal = predicted::refusals(&self.prediction, case.limits).into_iter().next();
        let turned_away = probes.and_then(live::refusal).filter(|_| scenario.named(Side::Client).is_none());
        let keys = self.prediction.keys(Side::Server);
        let mut analysis = Analysis {
            conditions: self.prediction.conditions(),
            refused_by: refusal.as_ref().map(|refusal| refusal.by),
            reason: refusal.map(|refusal| refusal.reason).or_else(|| self.prediction.failure()),
            programs: BySide::from_fn(|side| scenario.program(side).to_string()),
            post_quantum: is_timed && self.prediction.is_post_quantum(),
            levels: [
                keys.iter().filter_map(KeyType::level).min(),
                keys.first().and_then(KeyType::level),
                self.prediction.agreed.group.level,
            ],
            changes: None,
            sensitivities: Vec::new(),
            merkle_tree: None,
            versions: Versions::CURRENT,
            source: source.into(),
            variant: self.question.variant.clone(),
            verdict: Vec::from_iter(turned_away.into_iter().chain([verdict::of(&case, &figures, baseline.as_ref())]))
                .join(" "),
            notes,
            random_trial: of_trial.filter(|_| scenario.network.has_random_loss()),
            connects,
            negotiated: programs::negotiated(&self.prediction),
            clients,
            fits: self.waits.is_best(&self.prediction) && self.prediction.finishes() && is_timed,
            quic: quic::glance(&self.prediction),
            eap: Eap::of(&self.prediction),
            is_observed: !subject.observed.is_empty(),
            server: probes.map(live::report),
            gate: None,
            figures,
            baseline,
            findings,
            remedies: None,
            connection: connection::cost(setup, trial, self.question.reconnect_every)?
                .filter(|_| is_timed)
                .map(Box::new),
            compute: compute::compute(setup, &exchange, trial)?.filter(|_| is_timed).map(Box::new),
            latency: None,
            ladder: None,
            assumptions: Vec::new(),
        };
        analysis.changes = old.map(|old| regression::differences(&old, &analysis));
        analysis.gate = self.question.checks.judge(&self.prediction, &analysis);
        Ok(analysis)
    }

    fn remedies(&self) -> Remedies {
        let attempts = self.case().attempts();
        let fix = |attempt: Attempt| {
            let timing = attempt.prediction.trial(self.question.trial).outcome().timing;
            attempt.timed(timing)
        };
        let fixes = |attempts: Vec<Attempt>| attempts.into_iter().map(fix).collect();
        Remedies {
            fixes: fixes(attempts.fixes),
            not_enough: fixes(attempts.not_enough),
            for_other_clients: fixes(attempts.for_other_clients),
            smaller_chains: fixes(self.case().smaller_chains()),
            untried: attempts.untried,
        }
    }
}
