//! Findings about the certificates that are sent.

use crate::{
    explain::{Code, Finding, Severity, predicted::Case, rules},
    model::network::Side,
    pki::{
        algorithm::Signature,
        chain::Chain,
        issue::{self, Target},
    },
    scenario::{Plan, Prediction, SecondChain, Setting},
    tls::{self, program::Program},
};

pub(super) fn findings(case: &Case) -> Vec<Finding> {
    let mut findings = rules::chain_findings(&case.prediction.chains.server, &|_, indices| wasted(case, indices));
    findings.extend(missing_intermediate(case).into_iter().chain(missing_elsewhere(case)).chain(replaced(case)));
    findings
}

/// Whether the server holds a post-quantum chain beside a classical one, and gives it not even to a client that prefers it.
fn prefers_classical(prediction: &Prediction) -> bool {
    let is_post_quantum = |chain: &Chain| chain.leaf().key_type().is_post_quantum();
    let held = prediction.chains.held();
    let is_mixed = held.iter().any(|it| is_post_quantum(it)) && !held.iter().all(|it| is_post_quantum(it));
    let eager = Setting::program(Side::Client, Program::default_for(prediction.network().transport, Side::Client));
    let gets_classical = |plan: Plan| !plan.is_refused() && !is_post_quantum(&plan.chains.server);
    is_mixed && !prediction.agreed.is_tls12() && prediction.plan.with([&eager]).is_ok_and(gets_classical)
}

fn is_replaced(prediction: &Prediction) -> bool {
    let server = prediction.scenario.server_of_named_clients().end(Side::Server, None);
    matches!(prediction.chains.held()[..], [first, second] if tls::replaces(server, first, second))
}

/// Whether no client gets the first of the server's two chains.
pub(in crate::explain::predicted) fn is_first_chain_unused(prediction: &Prediction) -> bool {
    is_replaced(prediction) || prefers_classical(prediction)
}

fn replaced(case: &Case) -> Option<Finding> {
    let server = case.prediction.scenario.server_of_named_clients();
    let message = if is_replaced(case.prediction) {
        format!(
            "{server} keeps one chain for each type of key, so the second takes the place of the first, which nobody \
             gets. Give the two leaves different algorithms."
        )
    } else if prefers_classical(case.prediction) {
        format!(
            "{server} sends the classical chain even to a client that prefers ML-DSA, so no client has post-quantum \
             authentication. Serve the post-quantum chain alone, on a port or under a name of its own."
        )
    } else {
        return None;
    };
    Some(Code::ChainReplaced.found(Severity::Warning, message))
}

/// Where the roots are not known. It is judged on the file, so that `--omit intermediates` is taken as meant.
fn missing_intermediate(case: &Case) -> Option<Finding> {
    let (prediction, chain) = (case.prediction, &case.prediction.subject.chain);
    // Only a public CA's certificates have SCTs.
    let is_cut_short =
        || (!chain.leaf().scts().is_empty() && !chain.top().is_self_signed()).then(|| chain.top().issuer_label());
    if prediction.knows_store(Side::Client) || prediction.scenario.omit.intermediates {
        return None;
    }
    let Some(issuer) = chain.missing_intermediate() else {
        let message = format!(
            "The leaf is from a public CA, and the chain reaches none of Mozilla's roots. Either the certificate of {} is \
             missing, or that root is no longer trusted.",
            is_cut_short()?
        );
        return Some(Code::MissingIntermediate.found(Severity::Warning, message));
    };
    let message = format!(
        "The certificate of the issuer, {issuer}, is not in the chain. Unless clients already hold it, they cannot \
         verify the leaf, and the real flight is larger than this one."
    );
    Some(Code::MissingIntermediate.found(Severity::Warning, message))
}

/// The same of a second chain and of the client's.
fn missing_elsewhere(case: &Case) -> impl Iterator<Item = Finding> {
    let (prediction, scenario) = (case.prediction, &case.prediction.scenario);
    let second = match &scenario.second_chain {
        Some(SecondChain::File(file)) if !scenario.omit.intermediates => Some(&*file.value),
        _ => None,
    };
    let chains =
        [(second, Side::Client, "the second"), (scenario.client_chain.as_deref(), Side::Server, "the client's")];
    chains.into_iter().filter_map(|(chain, verifier, name)| {
        let issuer = chain.filter(|_| !prediction.knows_store(verifier))?.missing_intermediate()?;
        let message = format!(
            "The certificate of {issuer} is not in {name} chain. Unless the {verifier} already holds it, it cannot verify the leaf."
        );
        Some(Code::MissingIntermediate.found(Severity::Warning, message))
    })
}

/// The bytes of these certificates, now and after migration.
fn wasted(case: &Case, indices: &[usize]) -> String {
    let bytes = |chain: &Chain| rules::sent_bytes(chain, indices);
    let (scenario, sent) = (&case.prediction.scenario, &case.prediction.chains.server);
    if scenario.target.is_some() && !case.prediction.chains.sends_second() {
        return format!(
            "{} now and {} after migration",
            bytes(&case.prediction.subject.chain.without(scenario.omit)),
            bytes(sent)
        );
    }
    let is_classical = !sent.leaf().signer_algorithm().is_some_and(Signature::is_post_quantum);
    let target = Target::throughout(Signature::ML_DSA_65);
    match is_classical.then(|| issue::resize(sent, Some(&target), scenario.scts)) {
        Some(Ok(migrated)) => format!("{} now and {} with {target}", bytes(sent), bytes(&migrated)),
        _ => bytes(sent).to_string(),
    }
}
