//! Findings about what a handshake rests on: its roots, the policy, and what a login makes of its certificate.

use crate::{
    base::text::listed,
    explain::{Code, Finding, Severity, predicted::Case},
    model::network::Side,
    scenario::Prediction,
};

pub(super) fn findings(case: &Case) -> Vec<Finding> {
    let policy = case.prediction.below_policy().into_iter().map(|message| Code::Policy.found(Severity::Error, message));
    let others =
        [new_root(case), new_client_root(case.prediction), root_of_others(case), channel_binding(case.prediction)];
    policy.chain(others.into_iter().flatten()).collect()
}

fn new_root(case: &Case) -> Option<Finding> {
    let algorithm = case.prediction.assumed_new_root(Side::Client)?;
    let given = case.prediction.chains.other.as_ref().map(|_| listed(case.clients.given_new_root(case.prediction)));
    let given =
        given.filter(|names| !names.is_empty()).map(|names| format!(" Today's chain beside it does not help {names}."));
    let message = format!(
        "The chain leads to a new {algorithm} root, and a client that is given it without that root fails.{} Install the \
         root first. --client-trust says which roots clients hold.",
        given.unwrap_or_default()
    );
    Some(Code::NewRoot.found(Severity::Warning, message))
}

fn new_client_root(prediction: &Prediction) -> Option<Finding> {
    let algorithm = prediction.assumed_new_root(Side::Server)?;
    let message = format!(
        "The client's chain leads to a new {algorithm} root. Install that at the server first. --server-trust says which \
         roots it holds."
    );
    Some(Code::NewRoot.found(Severity::Warning, message))
}

/// This client gets the other chain, or none, and those that get this one fail.
fn root_of_others(case: &Case) -> Option<Finding> {
    let prediction = case.prediction;
    let chain =
        prediction.untrusted_chain(Side::Client).filter(|_| !prediction.refusals.iter().any(|it| it.is_of_trust()))?;
    let (severity, holders) = match prediction.chains.trust.is_public {
        true => (Severity::Error, "No public root store has"),
        false => (Severity::Warning, "Clients do not hold"),
    };
    let given = Some(listed(case.clients.given_new_root(prediction))).filter(|names| !names.is_empty());
    let message = format!(
        "{holders} the root of the {} chain, so every client that is given it fails{}.",
        chain.algorithms(),
        given.map(|names| format!(": {names}")).unwrap_or_default()
    );
    Some(Code::NewRoot.found(severity, message))
}

fn channel_binding(prediction: &Prediction) -> Option<Finding> {
    let leaf = prediction.unless_refused(Some(prediction.chains.server.leaf()))?;
    prediction.breaks_channel_binding().then(|| {
        let message = format!(
            "TLS succeeds, and a password login then fails with \"could not find digest for NID UNDEF\": PostgreSQL's channel \
             binding needs the hash of the leaf's signature, and {} names none. Set channel_binding=disable at each \
             client, or log in with certificates.",
            leaf.signer_algorithm_name()
        );
        Code::ChannelBinding.found(Severity::Warning, message)
    })
}
