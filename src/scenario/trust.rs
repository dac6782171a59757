//! Which roots each end holds, and what those make of the other's chains.

use std::{fmt, slice};

use super::{FromFile, Scenario, SecondChain, SentChains, Setup, Subject};
use crate::{
    base::error::Result,
    model::network::{BySide, Side},
    pki::{
        chain::{Chain, Roots, Validation},
        issue,
    },
    tls::Trust,
};

/// One item of `--client-trust` or `--server-trust`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TrustSource {
    Public,
    /// The root of the peer's chain as it was given, or of the baseline.
    Current,
    /// Its root after `--to` or `--client-to`.
    New,
    File(FromFile<Roots>),
}

/// The roots that one end holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TrustList(pub(crate) Vec<TrustSource>);

/// A chain as it was given, and under the flags before any certificate is left out.
struct Renewal<'a> {
    /// What is served today: the baseline, or else `given`.
    today: &'a [Chain],
    given: &'a Chain,
    renewed: &'a Chain,
}

impl TrustList {
    pub(crate) fn and(mut self, later: Self) -> Self {
        let added: Vec<TrustSource> =
            later.0.into_iter().filter(|it| !self.0.iter().any(|own| own.to_string() == it.to_string())).collect();
        self.0.extend(added);
        self
    }

    fn validate(&self, sent: &Chain, Renewal { today, given, renewed }: &Renewal<'_>) -> Validation {
        let keeps_root = !renewed.top().has_new_signer();
        let has = |source| self.0.contains(&source);
        let current = today.iter().filter(|_| has(TrustSource::Current));
        let kept = Some(*given).filter(|_| has(TrustSource::New) && keeps_root);
        let current = Vec::from_iter(current.chain(kept).map(Roots::above));
        let new = has(TrustSource::New).then(|| Roots::renewed_above(renewed));
        let stored = self.0.iter().filter_map(|source| match source {
            TrustSource::Public => Some(Roots::public()),
            TrustSource::File(file) => Some(&*file.value),
            TrustSource::Current | TrustSource::New => None,
        });
        Validation::of(sent, &Vec::from_iter(stored.chain(&current).chain(&new)))
    }
}

impl Subject {
    /// Leaves out what `scenario` omits, and finds each chain's path to the roots of its peer.
    pub(super) fn assemble(
        &self,
        scenario: &Scenario,
        first: Chain,
        second: Option<Chain>,
        client: Option<Chain>,
    ) -> Result<SentChains> {
        let second_file = match &scenario.second_chain {
            Some(SecondChain::File(file)) => Some(&*file.value),
            _ => None,
        };
        let today = [&self.chain].into_iter().chain(&self.replaces).chain(second_file);
        let is_public = scenario.trust[Side::Client].is_none() && today.into_iter().any(reaches_public_root);
        let public = TrustList(vec![TrustSource::Public]);
        let of_clients = scenario.trust[Side::Client].as_ref().or(is_public.then_some(&public));

        let crossed = scenario.cross_signs.then(|| issue::cross_signed(&self.chain, &first)).transpose()?.flatten();
        let served = crossed.as_ref().unwrap_or(&first);
        let sent = [Some(served), second.as_ref()].map(|chain| chain.map(|chain| chain.without(scenario.omit)));
        let renewal = Renewal { today: self.predecessors(), given: &self.chain, renewed: &first };
        let held =
            of_clients.iter().flat_map(|roots| sent.iter().flatten().map(|chain| roots.validate(chain, &renewal)));
        let of_client = scenario.client_chain.as_deref().zip(client.as_ref()).map(|(given, renewed)| Renewal {
            today: slice::from_ref(given),
            given,
            renewed,
        });
        let by_server = scenario.trust[Side::Server].as_ref().zip(of_client.as_ref());
        let trust = Trust {
            held: held.collect(),
            client: by_server.map(|(roots, it)| roots.validate(it.renewed, it)),
            is_public,
        };

        // Without a baseline, a file beside the chain is today's, unless it is the one that is post-quantum.
        let is_post_quantum = |chain: &Chain| chain.top().signer_type().is_post_quantum();
        let is_added = |second: &&Chain| {
            second_file.is_none()
                || !self.replaces.is_empty()
                || is_post_quantum(second) && !is_post_quantum(&self.chain)
        };
        let made = [Some(served), second.as_ref().filter(is_added)];
        let new_roots = BySide::new(
            made.into_iter().flatten().find_map(|chain| new_root(self.predecessors(), chain)),
            of_client.and_then(|it| new_root(it.today, it.renewed)),
        );
        let [server, second] = sent;
        Ok(SentChains {
            server: server.unwrap_or(first),
            other: second.map(|chain| (chain, false)),
            client,
            trust,
            new_roots,
        })
    }
}

pub(crate) fn reaches_public_root(chain: &Chain) -> bool {
    Validation::of(chain, &[Roots::public()]).is_trusted()
}

/// The algorithm of the root of `after`, unless whoever holds the roots of `today` accepts it.
fn new_root(today: &[Chain], after: &Chain) -> Option<String> {
    let vouches = |before: &Chain| {
        // A leaf alone shows only its issuer, which may be one of today's intermediates.
        let issuers = Roots::of(before.certificates().iter().filter(|_| after.path().len() == 1));
        before == after || Validation::of(after, &[&Roots::above(before), &issuers]).is_trusted()
    };
    (!today.iter().any(vouches)).then(|| after.top().signer_algorithm_name())
}

impl Setup {
    /// Whether the chain that is served today reaches a public root.
    pub(crate) fn was_public(&self) -> bool {
        self.subject.predecessors().iter().any(reaches_public_root)
    }

    /// Whether it is known which roots `verifier` holds.
    pub(crate) fn knows_roots(&self, verifier: Side) -> bool {
        self.scenario.trust[verifier].is_some() || verifier == Side::Client && self.chains.trust.is_public
    }

    /// Whether those roots are known apart from its peer's chain, so that a gap in that chain would show.
    pub(crate) fn knows_store(&self, verifier: Side) -> bool {
        let is_derived = |it: &TrustSource| matches!(it, TrustSource::Current | TrustSource::New);
        self.knows_roots(verifier) && !self.scenario.trust[verifier].iter().flat_map(|it| &it.0).any(is_derived)
    }

    /// The algorithm of a new root that `verifier` is only assumed to hold.
    pub(crate) fn assumed_new_root(&self, verifier: Side) -> Option<&str> {
        self.chains.new_roots[verifier].as_deref().filter(|_| !self.knows_roots(verifier))
    }

    /// Whether the chain that this client is sent needs another root than today's.
    pub(crate) fn sends_new_root(&self) -> bool {
        new_root(self.subject.predecessors(), &self.chains.server).is_some()
    }

    /// A chain of its peer whose root `verifier` is known to lack, whether or not it is sent that one.
    pub(crate) fn untrusted_chain(&self, verifier: Side) -> Option<&Chain> {
        let trust = &self.chains.trust;
        let lacks_root = |validation: &Validation| matches!(validation, Validation::LacksRoot(_));
        match verifier {
            Side::Client => trust.held.iter().position(lacks_root).map(|index| self.chains.held()[index]),
            Side::Server => self.chains.client.as_ref().filter(|_| trust.client.as_ref().is_some_and(lacks_root)),
        }
    }

    /// What `verifier` holds once the root of its peer's chain is installed beside the others.
    pub(crate) fn with_root_installed(&self, verifier: Side) -> TrustList {
        let is_renewed = |chain: &Chain| chain.top().has_new_signer();
        let is_renewed = match verifier {
            Side::Client => !self.subject.replaces.is_empty() || self.chains.held().into_iter().any(is_renewed),
            Side::Server => self.chains.client.as_ref().is_some_and(is_renewed),
        };
        let assumed =
            TrustList(vec![if self.knows_roots(verifier) { TrustSource::Public } else { TrustSource::Current }]);
        let root = if is_renewed { TrustSource::New } else { TrustSource::Current };
        self.scenario.trust[verifier].clone().unwrap_or(assumed).and(TrustList(vec![root]))
    }
}

impl fmt::Display for TrustSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Public => "public",
            Self::Current => "current",
            Self::New => "new",
            Self::File(file) => &file.argument,
        })
    }
}
