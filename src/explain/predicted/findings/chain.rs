//! Findings about the certificates that are sent.

use crate::{
    explain::{Code, Finding, Severity, predicted::Case, rules},
    pki::{
        algorithm::Signature,
        chain::Chain,
        issue::{self, Target},
    },
    tls,
};

pub(super) fn findings(case: &Case) -> Vec<Finding> {
    let mut findings = rules::chain_findings(&case.prediction.chains.server, &|_, indices| wasted(case, indices));
    findings.extend(missing_intermediate(case).into_iter().chain(replaced(case)));
    findings
}

fn replaced(case: &Case) -> Option<Finding> {
    let (held, server) = (case.prediction.chains.held(), case.prediction.scenario.server_of_named_clients());
    tls::replaces(server.behaviour(None), held.first()?, held.get(1)?).then(|| {
        let message = format!(
            "{server} keeps one chain for each type of key, so the second takes the place of the first, which nobody \
             gets. Give the two leaves different algorithms."
        );
        Code::ChainReplaced.found(Severity::Warning, message)
    })
}

/// Judged on the file, so that `--omit intermediates` is taken as meant.
fn missing_intermediate(case: &Case) -> Option<Finding> {
    let issuer = case
        .prediction
        .subject
        .chain
        .missing_intermediate()
        .filter(|_| !case.prediction.scenario.omit.intermediates)?;
    let message = format!(
        "The certificate of the issuer, {issuer}, is not in the chain. Unless clients already hold it, they cannot \
         verify the leaf, and the real flight is larger than this one."
    );
    Some(Code::MissingIntermediate.found(Severity::Warning, message))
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
