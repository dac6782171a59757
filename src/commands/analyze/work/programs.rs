//! What the programs agree on, and the row of each common client.

use super::figures::algorithms;
use crate::{
    commands::analyze::report::{ClientRow, Negotiated},
    explain::predicted::Attendance,
    model::network::Side,
    scenario::Prediction,
};

pub(super) fn negotiated(prediction: &Prediction) -> Option<Negotiated> {
    let (scenario, agreed) =
        (&prediction.scenario, prediction.unless_refused(prediction.scenario.tls.agreed.as_ref())?);
    Some(Negotiated {
        client: scenario.program(Side::Client).to_string(),
        server: scenario.program(Side::Server).to_string(),
        version: agreed.version,
        cipher_suite: agreed.cipher_suite,
        group: agreed.group.to_string(),
        hello_retry: agreed.is_retried,
        alpn: agreed.protocol.clone(),
        compression: agreed.compression,
        second_chain: prediction.chains.sends_second(),
    })
}

pub(super) fn row(attendance: &Attendance) -> ClientRow {
    let (name, title) = (attendance.client.argument.clone(), attendance.client.value.title.clone());
    match (attendance.failure(), &attendance.prediction) {
        (None, Ok(prediction)) => ClientRow {
            name,
            title,
            connects: true,
            reason: None,
            chain: Some(algorithms(&prediction.chains.server)),
            group: Some(prediction.scenario.tls.group.to_string()),
            round_trips: prediction.all_round_trips(),
            handshake_ms: prediction.lossless_time(),
        },
        (reason, _) => ClientRow { name, title, reason, ..ClientRow::default() },
    }
}

/// Sentences on versions that stand in for others, on conditions, and on who is left out.
pub(super) fn notes(prediction: &Prediction, clients: &[ClientRow]) -> Vec<String> {
    let scenario = &prediction.scenario;
    let named = || Side::BOTH.iter().filter_map(|&side| scenario.programs[side].as_ref()).chain(&scenario.backend);
    let has_new_ca = prediction.chains.server.leaf().signer_algorithm().is_some_and(|it| it.is_post_quantum());
    let caveats = named().filter_map(|program| program.behaviour(None).caveat.as_ref());
    let caveats = caveats.filter(|_| has_new_ca && !prediction.is_refused()).map(|caveat| format!("{caveat}."));
    let absent: Vec<&str> = clients.iter().filter(|row| !row.connects).map(|row| row.title.as_str()).collect();
    let absent = (!absent.is_empty()).then(|| {
        format!("{} of {} common clients cannot connect: {}.", absent.len(), clients.len(), absent.join(", "))
    });
    absent.into_iter().chain(caveats).chain(named().flat_map(|program| program.notes.clone())).collect()
}
