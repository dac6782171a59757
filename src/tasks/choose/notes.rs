//! What qualifies a choice, and what is in the way where there is none.

use crate::{
    base::text::{counted, distinct},
    explain::predicted::{self, Attempt, CommonClients, UserLimit},
    model::network::Side,
    scenario::{Key, Prediction, Variant},
    tasks::analyze::{programs, quic},
};

/// What `analyze` would add to its verdict, in any of the scenarios.
pub(crate) fn of_choice(predictions: &[Prediction], clients: &CommonClients) -> Vec<String> {
    let cases = predictions.iter().flat_map(|prediction| clients.cases(prediction));
    let absent = cases.filter(|it| it.is_expected && it.failure().is_some());
    let absent = distinct(absent.map(|it| it.client.value.title.clone())).join(", ");
    let absent = (!absent.is_empty())
        .then(|| format!("With it these cannot connect: {absent}. They need a classical chain beside it."));
    let over_quic = predictions.iter().filter_map(quic::glance).map(|glance| glance.verdict);
    distinct(
        predictions
            .iter()
            .flat_map(|it| it.conditions())
            .chain(absent)
            .chain(predictions.iter().flat_map(programs::notes))
            .chain(over_quic),
    )
}

/// Why the smallest post-quantum chain, that of `prediction`, does not fit. `fixes` may hold a newer program that takes it.
pub(crate) fn obstacle(
    prediction: &Prediction,
    limits: &[UserLimit],
    variant: &Variant,
    budget: u32,
    fixes: &[Attempt],
) -> String {
    let name = prediction.chains.held()[0].leaf().key_algorithm_name();
    if let Some(refusal) = predicted::refusals(prediction, limits).first() {
        let is_newer = |fix: &&Attempt| fix.settings.iter().any(|it| matches!(it.key(), Key::Client | Key::Server));
        let newer = fixes.iter().find(is_newer).map(|fix| format!(" It connects if you {}.", fix.proposal.title));
        return format!("Even {name} does not connect: {}.{}", refusal.reason, newer.unwrap_or_default());
    }
    if let Some(doubt) = prediction.doubts.first() {
        return format!("It is unknown whether {name} connects: {}. {}", doubt.reason, doubt.remedy);
    }
    if let Some(fault) = prediction.below_policy().pop() {
        return fault;
    }
    if prediction.untrusted_chain(Side::Client).is_some() {
        return format!("The clients that would be given {name} do not hold its root.");
    }
    let place = if variant.own.is_empty() { String::new() } else { format!(" with {}", variant.label()) };
    match prediction.all_round_trips() {
        Some(trips) => {
            format!("Even {name} takes {}{place}, and the most is {budget}.", counted(trips.into(), "round trip"))
        }
        None => format!("Even with {name} the handshake never finishes{place}."),
    }
}
