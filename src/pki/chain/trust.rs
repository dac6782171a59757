//! From a leaf to a root that the verifier holds, by names and key identifiers (RFC 4158, 3.5). No signature is checked.

use std::{collections::VecDeque, hash::BuildHasher, sync::LazyLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Certificate, Chain, KeyType};
use crate::pki::algorithm::Family;

/// A trust store.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Roots(FxHashMap<Vec<u8>, Vec<Link>>);

/// A key, as its own certificate or one that it signed shows it.
#[derive(Clone, Debug, PartialEq)]
struct Identity {
    name: Vec<u8>,
    key_id: Option<Vec<u8>>,
    /// `None` fits any.
    key: Option<KeyType>,
    /// Of the key's bits, where they are known.
    key_hash: Option<u64>,
    /// A key that `--to` made keeps the name and the identifier of the one that it replaces.
    is_new: bool,
}

/// A certificate, or a root that is known only by what it signed.
#[derive(Clone, Debug, PartialEq)]
struct Link {
    subject: Identity,
    /// `None` for a root.
    issuer: Option<Identity>,
    path_length: Option<usize>,
}

/// One way to a trusted certificate.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CertificationPath {
    /// The keys whose signatures are verified, from the leaf's issuer up.
    pub(crate) issuers: Vec<KeyType>,
    /// Whether the trusted certificate is not self-signed, which some verifiers refuse.
    pub(crate) is_partial: bool,
    /// Whether a CA on it allows fewer CAs below itself.
    pub(crate) is_too_long: bool,
}

/// What a verifier makes of a chain, before its algorithms count.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Validation {
    /// Its roots are not known, and it is assumed to hold the chain's.
    #[default]
    Assumed,
    /// The shortest path, then the shortest one with only classical keys if that is another.
    Trusted(Vec<CertificationPath>),
    /// It lacks the root, of this name.
    LacksRoot(String),
    /// The last issuer, of this name, is neither sent nor trusted. It may be an intermediate or a root.
    LacksIssuer(String),
}

impl Identity {
    fn subject_of(certificate: &Certificate) -> Self {
        Self {
            name: certificate.canonical_subject().into(),
            key_id: certificate.key_id().map(Vec::from),
            key: Some(certificate.key_type()),
            key_hash: (!certificate.has_new_key())
                .then(|| FxBuildHasher.hash_one(certificate.part(&certificate.layout().key))),
            is_new: certificate.has_new_key(),
        }
    }

    fn issuer_of(certificate: &Certificate) -> Self {
        // A root often has no authority key identifier.
        if certificate.is_self_signed() {
            return Self::subject_of(certificate);
        }
        Self {
            key_hash: None,
            name: certificate.canonical_issuer().into(),
            key_id: certificate.authority_key_id().map(Vec::from),
            key: Some(certificate.signer_type()),
            is_new: certificate.has_new_signer(),
        }
    }

    /// For two of one name.
    fn may_be(&self, other: &Self) -> bool {
        let rows = [self, other].map(|it| it.key.as_ref().and_then(|key| key.row));
        self.is_new == other.is_new
            && self.key_id.as_ref().zip(other.key_id.as_ref()).is_none_or(|(own, other)| own == other)
            && self.key_hash.zip(other.key_hash).is_none_or(|(own, other)| own == other)
            && rows[0].zip(rows[1]).is_none_or(|(own, other)| own == other)
    }
}

impl Link {
    fn of(certificate: &Certificate) -> Self {
        let issuer = (!certificate.is_self_signed()).then(|| Identity::issuer_of(certificate));
        Self { subject: Identity::subject_of(certificate), issuer, path_length: certificate.path_length() }
    }
}

impl Roots {
    pub(crate) fn of<'a>(certificates: impl IntoIterator<Item = &'a Certificate>) -> Self {
        let mut roots = Self::default();
        for link in certificates.into_iter().map(Link::of) {
            roots.0.entry(link.subject.name.clone()).or_default().push(link);
        }
        roots
    }

    /// Mozilla's, for TLS servers.
    pub(crate) fn public() -> &'static Self {
        static PUBLIC: LazyLock<Roots> = LazyLock::new(|| {
            let read = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().flat_map(|der| Certificate::from_der(der));
            let mut roots = Roots::of(&Vec::from_iter(read));
            roots.0.values_mut().flatten().for_each(|link| link.issuer = None);
            roots
        });
        &PUBLIC
    }

    /// The issuer of the last certificate on the chain's path.
    pub(crate) fn above(chain: &Chain) -> Self {
        let top = chain.top();
        Self::only(Identity::issuer_of(top), top.path_length().filter(|_| top.is_self_signed()))
    }

    /// The same root under any key that `--to` gives it.
    pub(crate) fn renewed_above(chain: &Chain) -> Self {
        Self::only(Identity { key: None, key_hash: None, is_new: true, ..Identity::issuer_of(chain.top()) }, None)
    }

    fn only(subject: Identity, path_length: Option<usize>) -> Self {
        Self([(subject.name.clone(), vec![Link { subject, issuer: None, path_length }])].into_iter().collect())
    }

    fn holding<'a>(&'a self, wanted: &'a Identity) -> impl Iterator<Item = &'a Link> {
        self.0.get(&wanted.name).into_iter().flatten().filter(|link| link.subject.may_be(wanted))
    }
}

impl Validation {
    /// By a verifier that holds all of `stores`.
    pub(crate) fn of(chain: &Chain, stores: &[&Roots]) -> Self {
        let search = PathSearch { sent: Roots::of(chain.certificates()), stores, leaf: chain.leaf() };
        let find =
            |only_classical| [false, true].into_iter().find_map(|partial| search.shortest(partial, only_classical));
        if let Some(shortest) = find(false) {
            let classical = shortest.issuers.iter().any(KeyType::is_post_quantum).then(|| find(true)).flatten();
            return Self::Trusted([shortest].into_iter().chain(classical).collect());
        }
        let top = chain.top();
        let mut held = stores.iter().flat_map(|store| store.0.values().flatten()).flat_map(|link| &link.subject.key);
        // A store without any key of that kind cannot hold the root, however many intermediates are missing.
        let is_of_other_kind = held.all(|key| key.is_post_quantum() != top.signer_type().is_post_quantum());
        let is_lone_leaf =
            top == chain.leaf() && !top.is_self_signed() && top.signer_family() != Some(Family::MerkleTree);
        match top.is_self_signed() || top.has_new_signer() || is_of_other_kind {
            true if !is_lone_leaf => Self::LacksRoot(top.issuer_label()),
            _ => Self::LacksIssuer(top.issuer_label()),
        }
    }

    pub(crate) fn is_trusted(&self) -> bool {
        matches!(self, Self::Trusted(_))
    }
}

struct PathSearch<'a> {
    sent: Roots,
    stores: &'a [&'a Roots],
    leaf: &'a Certificate,
}

impl PathSearch<'_> {
    /// Breadth first, and through each certificate once, so that loops of cross-certificates end.
    fn shortest(&self, is_partial: bool, only_classical: bool) -> Option<CertificationPath> {
        let (own, first) = (Identity::subject_of(self.leaf), Identity::issuer_of(self.leaf));
        if is_partial && self.stores.iter().any(|store| store.holding(&own).any(|link| link.subject == own)) {
            return Some(CertificationPath { issuers: Vec::new(), is_partial, is_too_long: false });
        }
        let mut seen = rustc_hash::FxHashSet::default();
        let mut wanted = VecDeque::from([(&first, Vec::new(), 0, false)]);
        while let Some((issuer, below, depth, is_too_long)) = wanted.pop_front() {
            let trusted = self.stores.iter().flat_map(|store| store.holding(issuer)).map(|link| (link, true));
            for (link, is_trusted) in trusted.chain(self.sent.holding(issuer).map(|link| (link, false))) {
                let key = link.subject.key.as_ref().or(issuer.key.as_ref())?;
                if only_classical && key.is_post_quantum() || !seen.insert(std::ptr::from_ref(link)) {
                    continue;
                }
                let issuers = [&below[..], std::slice::from_ref(key)].concat();
                let is_too_long = is_too_long || link.path_length.is_some_and(|most| depth > most);
                match &link.issuer {
                    next if is_trusted && (next.is_none() || is_partial) => {
                        return Some(CertificationPath { issuers, is_partial, is_too_long });
                    }
                    Some(next) if issuers.len() < MAX_DEPTH => {
                        // A self-issued certificate does not count (RFC 5280, 6.1.4).
                        wanted.push_back((
                            next,
                            issuers,
                            depth + usize::from(next.name != link.subject.name),
                            is_too_long,
                        ));
                    }
                    _ => {}
                }
            }
        }
        None
    }
}

/// OpenSSL's default for X509_VERIFY_PARAM_set_depth.
const MAX_DEPTH: usize = 100;
