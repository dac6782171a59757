//! The smaller chains that `analyze` would offer, for a captured handshake that shows its own.

use std::sync::Arc;

use super::migration::{copy_delays, extras, not_offered, observed_options};
use crate::{
    capture::Connection,
    explain::{
        Code, Fix, is_stall,
        observed::Diagnosis,
        predicted::{Attempt, Case, Panel, Waits},
    },
    model::{handshake::FlightKind, network::Trial, sim},
    pki::chain::Chain,
    scenario::{InReplay, Prediction, Scenario, SentChains, Setting},
};

/// The causes that fewer bytes can take away.
const OF_SIZE: [Code; 4] = [Code::InitialWindow, Code::AmplificationLimit, Code::ReceiveWindow, Code::LinkRate];

/// Their figures are those of the `migration` that their flags bring. `None` where there is nothing to search.
pub(super) fn of(connection: &Connection, diagnosis: &Diagnosis) -> Option<Vec<Fix>> {
    let (facts, model) =
        (&connection.tls, diagnosis.model.as_ref()?.as_ref().ok().filter(|it| !it.misses(diagnosis.ending))?);
    let network = model.exchange.network.lossless();
    let is_too_large =
        diagnosis.causes.iter().any(|cause| OF_SIZE.contains(&cause.code) && is_stall(cause.ms, &network));
    let chain = Chain::from_ders(facts.server_chain().filter(|_| is_too_large && facts.is_tls13())?.clone()).ok()?;
    let mut tls = observed_options(connection, model);
    let flight = connection.handshake.flights_of(FlightKind::Server).next()?.bytes();
    tls.staple = super::migration::filler(extras(&chain, flight, &tls, &network).ok()?);
    let chains = Arc::new(SentChains { server: chain.clone(), spare: None, client: None });
    let prediction = Prediction::new(Scenario { tls, network, ..Scenario::default() }, chains).ok()?;
    let case = Case {
        given: &chain,
        prediction: &prediction,
        waits: &Waits::of(&prediction).ok()?,
        limits: &[],
        panel: &Panel::default(),
    };
    let offered = facts.hello.as_ref().map_or(&[][..], |hello| &hello.offer.compression);
    let is_possible = |setting: &Setting| match setting {
        Setting::Compress(Some(algorithm)) => offered.contains(algorithm),
        _ => setting.in_replay() == InReplay::Change,
    };
    let connects = |attempt: &Attempt| {
        not_offered(connection, &attempt.prediction.scenario, &attempt.prediction.chains.server).is_empty()
    };
    let fix = |attempt: Attempt| {
        let mut handshake = attempt.prediction.handshake.clone();
        copy_delays(&model.exchange.handshake, &mut handshake);
        attempt.timed(sim::summarize(&handshake, prediction.network(), Trial::default()).timing)
    };
    Some(
        case.attempts()
            .fixes
            .into_iter()
            .filter(|attempt| attempt.settings.iter().all(is_possible) && connects(attempt))
            .map(fix)
            .collect(),
    )
}
