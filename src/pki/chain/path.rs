//! Who issued whom: the leaf, the order, and what is missing or sent in vain.

use rustc_hash::FxHashMap;

use super::{Certificate, Chain, KeyType};
use crate::{base::text::named_enum, pki::algorithm::Family};

named_enum! {
    /// A certificate's place in its chain, named as `--to` names it.
    Level {
        Leaf = "leaf",
        Ca = "ca",
        Root = "root",
    }
}

/// What is worked out once about each certificate of a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Parentage {
    /// The first certificate with the same bytes.
    original: usize,
    /// The certificate whose key signed this one: itself, for a root.
    issuer: Option<usize>,
}

pub(super) fn links(certificates: &[Certificate]) -> Vec<Parentage> {
    let mut by_subject: FxHashMap<&[u8], Vec<usize>> = FxHashMap::default();
    let mut originals = Vec::with_capacity(certificates.len());
    for (index, certificate) in certificates.iter().enumerate() {
        let namesakes = by_subject.entry(certificate.canonical_subject()).or_default();
        let earlier = namesakes.iter().copied().find(|&other| certificates[other].der() == certificate.der());
        namesakes.extend(earlier.is_none().then_some(index));
        originals.push(earlier.unwrap_or(index));
    }
    let link = |original: usize| {
        let certificate = &certificates[original];
        let named = by_subject.get(certificate.canonical_issuer()).into_iter().flatten().copied();
        let possible = named.filter(|&other| certificates[other].key_may_have_signed(certificate));
        // Itself if it can be, else the nearest that follows, else one that stands before.
        Parentage { original, issuer: possible.min_by_key(|&other| (other < original, other)) }
    };
    originals.into_iter().map(link).collect()
}

/// The first certificate that issued no other, an end entity's before a CA's.
pub(super) fn leaf(certificates: &[Certificate], links: &[Parentage]) -> usize {
    let mut has_issued = vec![false; links.len()];
    for link in links {
        if let Some(issuer) = link.issuer.filter(|&issuer| issuer != link.original) {
            has_issued[issuer] = true;
        }
    }
    let ends = (0..links.len()).filter(|&index| links[index].original == index && !has_issued[index]);
    // A version 1 root has no extension that marks it as a CA.
    ends.min_by_key(|&index| (certificates[index].is_ca(), links[index].issuer == Some(index))).unwrap_or(0)
}

impl Chain {
    /// The keys from the leaf up, with a run of equal ones named once: `P-256 / RSA-2048`.
    pub(crate) fn algorithms(&self) -> String {
        let path: Vec<&Certificate> = self.path().into_iter().map(|index| &self.certificates()[index]).collect();
        let top = Some(self.top()).filter(|top| !top.is_self_signed());
        let keys = path.iter().map(|certificate| certificate.key_algorithm_name());
        let mut names: Vec<String> = keys.chain(top.map(|top| top.signer_algorithm_name())).collect();
        names.dedup();
        names.join(" / ")
    }

    /// The keys above the leaf. One that is not sent shows in its signature.
    pub(crate) fn issuers(&self) -> Vec<KeyType> {
        let sent = self.path().into_iter().skip(1).map(|index| self.certificates[index].key_type());
        sent.chain(Some(self.top()).filter(|top| !top.is_self_signed()).map(Certificate::signer_type)).collect()
    }

    /// The leaf's key, then [`Self::issuers`].
    pub(crate) fn keys(&self) -> Vec<KeyType> {
        [self.leaf().key_type()].into_iter().chain(self.issuers()).collect()
    }

    /// The last certificate of [`Self::path`].
    pub(crate) fn top(&self) -> &Certificate {
        &self.certificates[self.path().pop().unwrap_or(self.leaf)]
    }

    /// False for a self-signed certificate that is no CA.
    pub(crate) fn has_root_ca(&self) -> bool {
        !self.top().is_self_signed() || self.top().is_ca()
    }

    /// The level of the certificate at `index`. A certificate that stands alone is a leaf, even if self-signed.
    pub(crate) fn level(&self, index: usize) -> Level {
        match self.links[index] {
            Parentage { original, .. } if original == self.leaf => Level::Leaf,
            Parentage { original, issuer } if issuer == Some(original) => Level::Root,
            _ => Level::Ca,
        }
    }

    /// The certificate of this chain that issued the one at `index`: a self-signed one's is itself.
    pub(crate) fn issuer_of(&self, index: usize) -> Option<usize> {
        self.links[index].issuer
    }

    /// The level of the key that signed the certificate at `index`. An issuer that is not sent
    /// is assumed to be an intermediate if it signed the leaf, and otherwise the root.
    pub(crate) fn issuer_level(&self, index: usize) -> Level {
        match (self.issuer_of(index), self.level(index)) {
            (Some(issuer), _) => self.level(issuer),
            (None, Level::Leaf) => Level::Ca,
            (None, _) => Level::Root,
        }
    }

    /// The earlier certificate that the one at `index` repeats.
    pub(crate) fn duplicate_of(&self, index: usize) -> Option<usize> {
        Some(self.links[index].original).filter(|&original| original != index)
    }

    /// The indices from the leaf up through its issuers, as far as the chain has them.
    pub(crate) fn path(&self) -> Vec<usize> {
        let mut path = vec![self.leaf];
        while let Some(issuer) = self.issuer_of(path[path.len() - 1]).filter(|issuer| !path.contains(issuer)) {
            path.push(issuer);
        }
        path
    }

    /// Whether the leaf is first and each issuer stands after what it issued (RFC 8446, 4.4.2).
    pub(crate) fn is_in_order(&self) -> bool {
        self.leaf == 0 && self.path().is_sorted()
    }

    /// The name of an issuer that a client would need and is not sent: the leaf's own,
    /// or one between the last intermediate and a root that is sent.
    pub(crate) fn missing_intermediate(&self) -> Option<String> {
        let top = *self.path().last()?;
        let certificate = &self.certificates[top];
        let needs_no_issuer = certificate.signer_algorithm().is_some_and(|row| row.family == Family::MerkleTree);
        let is_lone_leaf = top == self.leaf && !certificate.is_ca() && !needs_no_issuer;
        let is_short_of_root = (0..self.links.len()).any(|index| {
            self.level(index) == Level::Root && self.certificates[index].subject_der() != certificate.subject_der()
        });
        (self.issuer_of(top).is_none() && (is_lone_leaf || is_short_of_root)).then(|| certificate.issuer_label())
    }
}
