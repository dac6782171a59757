//! What the programs agree on, and the row of each common client.

use crate::{
    base::text::{capitalized, distinct},
    explain::{Code, Finding, Severity, predicted::ClientCase},
    model::network::Side,
    pki::algorithm::Signature,
    scenario::{Prediction, Scenario},
    tasks::analyze::report::{ClientRow, Negotiated},
    tls::program::Program,
};

pub(super) fn negotiated(prediction: &Prediction) -> Option<Negotiated> {
    let scenario = &prediction.scenario;
    let agreed = prediction.unless_refused(scenario.names_a_program().then_some(&prediction.agreed))?;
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

pub(super) fn row(case: &ClientCase) -> ClientRow {
    let (name, title) = (case.client.argument.clone(), case.client.value.title.clone());
    match (case.failure(), &case.prediction) {
        (None, Ok(prediction)) => ClientRow {
            name,
            title,
            connects: Some(true),
            is_expected: case.is_expected,
            reason: None,
            chain: Some(prediction.chains.server.algorithms()),
            group: Some(prediction.agreed.group.to_string()),
            round_trips: prediction.all_round_trips(),
            handshake_ms: prediction.lossless_time(),
        },
        (reason, _) => ClientRow {
            name,
            title,
            connects: case.connects(),
            reason,
            is_expected: case.is_expected,
            ..ClientRow::default()
        },
    }
}

/// The expected clients that are left out, or may be.
pub(super) fn absent(clients: &[ClientRow], connects: Option<bool>) -> Vec<String> {
    let expected = clients.iter().filter(|row| row.is_expected).count();
    let sentence = |(answer, words): (Option<bool>, &str)| {
        let titles = Vec::from_iter(
            ClientRow::shut_out(clients, connects).filter(|row| row.connects == answer).map(|row| row.title.as_str()),
        );
        (!titles.is_empty())
            .then(|| format!("{} of {expected} common clients {words}: {}.", titles.len(), titles.join(", ")))
    };
    [(Some(false), "cannot connect"), (None, "are not known to connect")].into_iter().filter_map(sentence).collect()
}

/// The same as a warning, where no client is named.
pub(super) fn warning(prediction: &Prediction, clients: &[ClientRow], connects: Option<bool>) -> Option<Finding> {
    let reasons = distinct(ClientRow::shut_out(clients, connects).filter_map(|row| row.reason.as_deref()));
    (!reasons.is_empty() && prediction.scenario.named(Side::Client).is_none()).then(|| {
        Code::CommonClients.found(
            Severity::Warning,
            format!("{}. If you know your clients, name them with --client.", capitalized(&reasons.join("; "))),
        )
    })
}

/// Sentences on the chain that the client gets, on conditions, and on versions that stand in for others.
pub(crate) fn notes(prediction: &Prediction) -> Vec<String> {
    let (scenario, leaf) = (&prediction.scenario, prediction.chains.server.leaf());
    let is_accepted = leaf.signer_algorithm().is_some_and(Signature::is_post_quantum) && !prediction.is_refused();
    let caveats = named(scenario).filter_map(|program| program.behaviour(None).caveat.as_ref());
    let caveats = caveats.filter(|_| is_accepted).map(|caveat| format!("{caveat}."));
    let device = (is_accepted && scenario.network.has_lwip() && scenario.named(Side::Client).is_none()).then(|| {
        "The device's TLS library may lack these algorithms: name it with --client, such as mbedtls.".to_owned()
    });
    let second = second_chain(prediction).map(|clause| format!("Here {clause}."));
    second.into_iter().chain(device).chain(caveats).chain(stand_ins(scenario)).collect()
}

/// A clause, where the client gets the chain of `--second-chain`.
pub(super) fn second_chain(prediction: &Prediction) -> Option<String> {
    let chain = prediction.unless_refused(prediction.chains.sends_second().then_some(&prediction.chains.server))?;
    let is_classical = chain.leaf().key_algorithm().is_some_and(|it| !it.is_post_quantum());
    let (client, kind) =
        (&prediction.scenario.program(Side::Client).title, if is_classical { "classical" } else { "second" });
    Some(format!("{client} gets the {kind} chain ({})", chain.algorithms()))
}

pub(super) fn stand_ins(scenario: &Scenario) -> impl Iterator<Item = String> {
    named(scenario).flat_map(|program| program.notes.clone())
}

fn named(scenario: &Scenario) -> impl Iterator<Item = &Program> {
    Side::BOTH.iter().filter_map(|&side| scenario.programs[side].as_deref()).chain(scenario.backend.as_deref())
}
