//! The same connections with another chain, key exchange or compression.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use super::{report::Migration, subject};
use crate::{
    base::{
        error::{Error, Result},
        text::distinct,
        units::{Bytes, Nanos},
    },
    capture::Connection,
    explain::{
        Code,
        observed::{Diagnosis, Model},
    },
    model::{
        handshake::{FlightKind, Handshake},
        network::{Side, Trial},
        sim,
    },
    pki::chain::Chain,
    scenario::{FromFile, Key, Keys, Plan, Scenario, SentChains, Setting, Setup, Subject},
    tls::{Refusal, dissect::Version, program::Program},
};

/// Re-issued chains are kept up to this number, and then made anew.
const MAX_CHAINS: usize = 1_024;
/// A hidden chain may exceed its stand-in by this much in names, SCTs and a staple. More is keys and signatures.
const MAX_UNEXPLAINED: Bytes = Bytes(4_096);

/// Applies one change to many connections.
pub(super) struct Migrator {
    /// The change, with the flags that replace what a capture suggests of its path.
    asked: Scenario,
    words: String,
    /// The built-in chains from the smallest up, to stand in for those that a capture hides.
    stand_ins: Vec<Chain>,
    /// By the certificates of the server and the client.
    reissued: Mutex<HashMap<Vec<Vec<u8>>, Arc<SentChains>>>,
}

impl Migrator {
    /// `None` if nothing is to change.
    pub(super) fn new(path: &Scenario, change: &[Setting]) -> Result<Option<Self>> {
        if change.is_empty() {
            return Ok(None);
        }
        let stand_ins = Chain::built_in()?.into_iter().map(|(_, chain)| chain).collect();
        let words = Scenario::default().with(change).words().join(" ");
        Ok(Some(Self { asked: path.with(change), words, stand_ins, reissued: Mutex::default() }))
    }

    /// Models the changed handshake on the connection's path without its losses. The error says why it cannot.
    pub(super) fn migrate(&self, connection: &Connection, diagnosis: &Diagnosis) -> Result<Migration> {
        if connection.tls.resumed {
            return Err(Error::input("a resumed handshake sends no certificate"));
        }
        let model = subject::timed_model(diagnosis)
            .ok_or_else(|| Error::input("the capture shows too little of the handshake or its path"))?;
        let visible = subject::visible_chain(connection, Side::Server)?;
        let chain_assumed = visible.is_none();
        let (subject, today) = match visible {
            Some(chain) => subject::fitted(connection, Some(model), chain)?,
            None => self.stand_in(connection, model)?,
        };
        let after = self.plan(&Arc::new(subject))?;
        if let Some(doubt) = after.doubts.first().filter(|_| after.refusals.is_empty()) {
            return Err(Error::input(format!("it is unknown whether it would connect: {}", doubt.reason)));
        }
        let not_offered = |plan: &Plan| distinct(plan.refusals.iter().flat_map(|it| it.not_offered.clone()));
        let refusal = after.refusals.first().map(|refusal| refusal.reason.clone());
        if let Some(today_too) =
            today.refusals.first().filter(|_| refusal.is_some() && not_offered(&today) == not_offered(&after))
        {
            return Err(Error::input(format!("the model refuses it even without the change: {}", today_too.reason)));
        }
        let (connects, has_times) = (refusal.is_none(), !model.misses(diagnosis.ending));
        if connects && !has_times {
            return Err(Error::input("it failed, and the capture cannot show whether the change fixes that"));
        }

        if connects && !model.reproduces() {
            return Err(Error::input("the model does not reproduce this handshake, so it gives no time for another"));
        }

        let is_timed = connects || after.refusals.iter().all(Refusal::is_of_trust);
        let upgraded = (!is_timed).then(|| upgraded(&after, connection)).flatten();
        let Plan { mut handshake, setup, .. } = upgraded.clone().unwrap_or_else(|| after.clone());
        let (observed, network) = (&model.exchange.handshake, setup.scenario.network.lossless());
        copy_delays(observed, &mut handshake);
        let outcome = sim::simulate(&handshake, &network, Trial::default()).outcome();
        let preamble: Nanos =
            diagnosis.causes.iter().filter(|cause| cause.code == Code::Preamble).map(|cause| cause.ms).sum();
        let preamble_trips = observed.flights_of(FlightKind::Preamble).filter(|it| it.from == Side::Server).count();
        let time = outcome.timing.handshake.filter(|_| has_times).map(|time| time + preamble);
        Ok(Migration {
            connects,
            refusal,
            not_offered: not_offered(&after),
            upgraded_ms: upgraded.and(time),
            conditions: [after.below_policy(), after.root_conditions()].concat(),
            change: self.words.clone(),
            chain_assumed,
            server_flight_bytes: handshake.bytes_of(FlightKind::Server),
            server_segments: outcome.server_flight.len(),
            round_trips: sim::round_trips(&handshake, &network)
                .filter(|_| is_timed)
                .map(|it| it + preamble_trips as u32),
            handshake_ms: time.filter(|_| is_timed),
            baseline_round_trips: sim::round_trips(observed, &network).filter(|_| has_times),
            baseline_ms: sim::handshake_time(observed, &network).filter(|_| has_times),
        })
    }

    fn plan(&self, subject: &Arc<Subject>) -> Result<Plan> {
        let client = subject.scenario(&self.asked).client_chain;
        let certificates =
            [Some(&subject.chain), client.as_deref()].into_iter().flatten().flat_map(Chain::certificates);
        let key: Vec<Vec<u8>> = certificates.map(|certificate| certificate.der().to_vec()).collect();
        let reissued = || self.reissued.lock().unwrap_or_else(PoisonError::into_inner);
        let known = reissued().get(&key).cloned();
        let chains = known.map_or_else(|| subject.chains(&self.asked, Keys::Real), Ok)?;
        if reissued().len() < MAX_CHAINS {
            reissued().insert(key, chains.clone());
        }
        Plan::of(Setup::new(subject, self.asked.clone(), chains))
    }

    /// The largest built-in chain that the client takes and that the observed flight could hold, or else the smallest.
    fn stand_in(&self, connection: &Connection, model: &Model) -> Result<(Subject, Plan)> {
        let all = self.stand_ins.iter().map(|chain| subject::fitted(connection, Some(model), chain.clone()));
        let mut all = all.collect::<Result<Vec<_>>>()?;
        let flight = subject::first_flight(&connection.handshake);
        let fits = |(_, plan): &(Subject, Plan)| {
            plan.is_accepted() == Some(true) && subject::first_flight(&plan.handshake) <= flight
        };
        let taken = || all.iter().position(|(_, plan)| plan.refusals.is_empty());
        let (mut subject, plan) = all.swap_remove(all.iter().rposition(fits).or_else(taken).unwrap_or(0));
        if subject.unexplained > MAX_UNEXPLAINED {
            subject.unexplained = Bytes::ZERO;
        }
        Ok((subject, plan))
    }
}

/// The handshake that is `refused`, between ends that have TLS 1.3 and every algorithm.
fn upgraded(refused: &Plan, connection: &Connection) -> Option<Plan> {
    let client = Setting::Client(FromFile::named(&Program::generic().name, Program::generic().clone()));
    let retry = Setting::HelloRetry(connection.tls.hello_retry && !refused.asked.is_given(Key::Kex));
    refused
        .with(&[client, retry, Setting::Tls(Version::Tls13)])
        .ok()
        .filter(|plan| plan.refusals.iter().all(Refusal::is_of_trust))
}

/// Both hosts are assumed to compute for as long as they did.
pub(super) fn copy_delays(observed: &Handshake, planned: &mut Handshake) {
    for kind in [FlightKind::Hello, FlightKind::HelloRetry, FlightKind::Server] {
        let mut delays = observed.flights_of(kind).map(|flight| flight.delay);
        for flight in planned.flights.iter_mut().filter(|flight| flight.kind == kind) {
            flight.delay =
                if kind == FlightKind::Server { delays.by_ref().sum() } else { delays.next().unwrap_or_default() };
        }
    }
}
