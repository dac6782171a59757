//! The smaller chains that `analyze` offers, for a captured handshake that shows its own.

use std::sync::Arc;

use super::{migration::copy_delays, subject};
use crate::{
    capture::Connection,
    explain::{
        Code, Fix, is_stall,
        observed::Diagnosis,
        predicted::{self, Attempt},
    },
    model::{
        network::{Side, Trial},
        sim,
    },
    scenario::{InReplay, Keys, Prediction, Scenario},
};

/// The causes that fewer bytes can take away.
const OF_SIZE: [Code; 4] = [Code::InitialWindow, Code::AmplificationLimit, Code::ReceiveWindow, Code::LinkRate];

/// Their figures are those of the `migration` that their flags bring. `None` where there is nothing to search.
pub(super) fn of(connection: &Connection, diagnosis: &Diagnosis, path: &Scenario) -> Option<Vec<Fix>> {
    let model = subject::timed_model(diagnosis).filter(|model| !model.misses(diagnosis.ending))?;
    diagnosis.causes.iter().find(|it| OF_SIZE.contains(&it.code) && is_stall(it.ms, &model.exchange.network))?;
    let chain = subject::visible_chain(connection, Side::Server).ok()??;
    let (subject, _) = subject::fitted(connection, Some(model), chain).ok()?;
    let today =
        Prediction::new(&Arc::new(subject), path.clone(), Keys::Real).ok().filter(|it| it.refusals.is_empty())?;
    let is_change = |it: &Attempt| it.settings.iter().all(|setting| setting.in_replay() == InReplay::Change);
    let timed = |attempt: Attempt| {
        let mut handshake = attempt.prediction.handshake.clone();
        copy_delays(&model.exchange.handshake, &mut handshake);
        attempt.timed(sim::summarize(&handshake, &today.network().lossless(), Trial::default()).timing)
    };
    Some(predicted::fixes(&today, &[]).ok()?.into_iter().filter(is_change).map(timed).collect())
}
