//! Findings about the certificates that are sent.

use super::LARGE;
use crate::{
    advice::{Case, Code, Finding, Severity},
    algorithm::Signature,
    chain::{Chain, Level},
    issue::{self, Target},
    text::counted,
    units::Bytes,
};

/// What a CertificateEntry adds to its certificate: a length, and that of its extensions (RFC 8446, 4.4.2).
const ENTRY_OVERHEAD: Bytes = Bytes(3 + 2);

/// A finding names this many certificates, and counts the rest.
const MOST_NAMED: usize = 3;

pub(super) fn findings(case: &Case) -> Vec<Finding> {
    let chain = &case.prediction.chains.server;
    let findings = [order(chain), missing_intermediate(case), large_san_list(chain)];
    findings.into_iter().flatten().chain(waste(case)).collect()
}

fn order(chain: &Chain) -> Option<Finding> {
    let (place, count) = (chain.leaf_index() + 1, chain.certificates().len());
    if place > 1 {
        let message = format!(
            "The leaf, {}, stands at place {place} of {count}. It must come first (RFC 8446, 4.4.2): servers take \
             the first certificate for their own.",
            chain.leaf().label()
        );
        return Some(Code::ChainOrder.found(Severity::Error, message));
    }
    (!chain.is_in_order()).then(|| {
        let places: Vec<String> = chain.path().iter().map(|index| (index + 1).to_string()).collect();
        let message = format!(
            "An issuer stands before a certificate that it issued, which strict clients refuse. Put them in the \
             order {}.",
            places.join(", ")
        );
        Code::ChainOrder.found(Severity::Warning, message)
    })
}

/// Judged on the file, so that `--omit intermediates` is taken as meant.
fn missing_intermediate(case: &Case) -> Option<Finding> {
    let issuer = case.given.missing_intermediate().filter(|_| !case.prediction.scenario.omit.intermediates)?;
    let message = format!(
        "The certificate of the issuer, {issuer}, is not in the chain. Unless clients already hold it, they cannot \
         verify the leaf, and the real flight is larger than this one."
    );
    Some(Code::MissingIntermediate.found(Severity::Warning, message))
}

fn large_san_list(chain: &Chain) -> Option<Finding> {
    let leaf = chain.leaf();
    let bytes = leaf.field_sizes().sans;
    (bytes > LARGE).then(|| {
        let message = format!(
            "The leaf's {} take {bytes}, more than a whole packet. Split them over several certificates, or use \
             wildcards.",
            counted(leaf.san_count() as u64, "alternative name")
        );
        Code::LargeSanList.found(Severity::Warning, message)
    })
}

/// Certificates that no client needs, with their bytes now and after migration.
fn waste(case: &Case) -> Vec<Finding> {
    let chain = &case.prediction.chains.server;
    let path = chain.path();
    let is_extra = |index: usize| {
        let subject = chain.certificates()[index].subject_der();
        // A cross-signed twin, or the issuer of one, opens another path.
        let on_path = |other: &usize| chain.certificates()[*other].subject_der() == subject;
        let has_issued =
            (0..chain.certificates().len()).any(|other| other != index && chain.issuer_of(other) == Some(index));
        !path.iter().any(on_path) && !has_issued
    };
    let kind = |index| match chain.level(index) {
        _ if chain.duplicate_of(index).is_some() => Some(Code::DuplicateCertificate),
        Level::Root => Some(Code::RootSent),
        _ => is_extra(index).then_some(Code::UnrelatedCertificate),
    };
    let kinds: Vec<Option<Code>> = (0..chain.certificates().len()).map(kind).collect();
    let reasons = [
        (Code::RootSent, "A root is sent, which a client must already have to trust it"),
        (Code::DuplicateCertificate, "A certificate is sent more than once"),
        (Code::UnrelatedCertificate, "A certificate is sent that is not on the leaf's path"),
    ];
    let finding = |(code, reason): (Code, &str)| {
        let indices: Vec<usize> = (0..kinds.len()).filter(|&index| kinds[index] == Some(code)).collect();
        let message = || format!("{reason}: {}. That wastes {}.", names(chain, &indices), wasted(case, &indices));
        (!indices.is_empty()).then(|| code.found(Severity::Warning, message()))
    };
    reasons.into_iter().filter_map(finding).collect()
}

fn names(chain: &Chain, indices: &[usize]) -> String {
    let named = indices.iter().take(MOST_NAMED).map(|&index| chain.certificates()[index].label());
    let rest = indices.len().checked_sub(MOST_NAMED).filter(|&rest| rest > 0).map(|rest| format!("{rest} more"));
    named.chain(rest).collect::<Vec<_>>().join(", ")
}

fn wasted(case: &Case, indices: &[usize]) -> String {
    let bytes = |chain: &Chain| -> Bytes {
        let chosen = indices.iter().filter_map(|&index| chain.certificates().get(index));
        chosen.map(|certificate| Bytes::of(certificate.der()) + ENTRY_OVERHEAD).sum()
    };
    let (scenario, sent) = (&case.prediction.scenario, &case.prediction.chains.server);
    if scenario.target.is_some() {
        return format!("{} now and {} after migration", bytes(&case.given.without(scenario.omit)), bytes(sent));
    }
    let is_classical = !sent.leaf().signer_algorithm().is_some_and(Signature::is_post_quantum);
    let target = Target::throughout(Signature::ML_DSA_65);
    match is_classical.then(|| issue::resize(sent, Some(&target), scenario.scts)) {
        Some(Ok(migrated)) => format!("{} now and {} with {target}", bytes(sent), bytes(&migrated)),
        _ => bytes(sent).to_string(),
    }
}
