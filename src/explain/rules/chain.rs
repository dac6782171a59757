//! Findings about the certificates that are sent.

use super::LARGE;
use crate::{
    base::{text::counted, units::Bytes},
    explain::{Code, Finding, Severity},
    pki::chain::{Chain, Level},
};

/// What a CertificateEntry adds to its certificate: a length, and that of its extensions (RFC 8446, 4.4.2).
const ENTRY_OVERHEAD: Bytes = Bytes(3 + 2);

/// A finding names this many certificates, and counts the rest.
const MAX_NAMED: usize = 3;

/// `cost` says what the certificates at these places waste, for a finding of this code.
pub(crate) fn chain_findings(chain: &Chain, cost: &dyn Fn(Code, &[usize]) -> String) -> Vec<Finding> {
    [order(chain), large_san_list(chain)].into_iter().flatten().chain(waste(chain, cost)).collect()
}

/// What the certificates at these places take of the Certificate message.
pub(crate) fn sent_bytes(chain: &Chain, indices: &[usize]) -> Bytes {
    let chosen = indices.iter().filter_map(|&index| chain.certificates().get(index));
    chosen.map(|certificate| Bytes::of(certificate.der()) + ENTRY_OVERHEAD).sum()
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

/// Certificates that no client needs.
fn waste(chain: &Chain, cost: &dyn Fn(Code, &[usize]) -> String) -> Vec<Finding> {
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
        let message = || format!("{reason}: {}. That wastes {}.", names(chain, &indices), cost(code, &indices));
        (!indices.is_empty()).then(|| code.found(Severity::Warning, message()))
    };
    reasons.into_iter().filter_map(finding).collect()
}

fn names(chain: &Chain, indices: &[usize]) -> String {
    let named = indices.iter().take(MAX_NAMED).map(|&index| chain.certificates()[index].label());
    let rest = indices.len().checked_sub(MAX_NAMED).filter(|&rest| rest > 0).map(|rest| format!("{rest} more"));
    named.chain(rest).collect::<Vec<_>>().join(", ")
}
