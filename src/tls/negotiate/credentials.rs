//! Whether each end can load its chain and accepts the other's, which of two chains is sent, and under which suite.

use super::{Credentials, Negotiation};
use crate::{
    model::network::{Side, Transport},
    pki::{
        algorithm::{Family, Group},
        chain::{Certificate, Chain},
    },
    tls::{
        dissect::Version,
        program::{Behaviour, PicksChain, Problem},
    },
};

/// The suites that can be planned, each with the keys that it goes with (RFC 8446, B.4; RFC 5289, 7251 and 7905).
pub(crate) const MODELLED_SUITES: [(u16, Option<Family>); 13] = [
    (0x1301, None),
    (0x1302, None),
    (0x1303, None),
    (0xc02b, Some(Family::Ecdsa)),
    (0xc02c, Some(Family::Ecdsa)),
    (0xcca9, Some(Family::Ecdsa)),
    (0xc0ac, Some(Family::Ecdsa)),
    (0xc0ad, Some(Family::Ecdsa)),
    (0xc0ae, Some(Family::Ecdsa)),
    (0xc0af, Some(Family::Ecdsa)),
    (0xc02f, Some(Family::Rsa)),
    (0xc030, Some(Family::Rsa)),
    (0xcca8, Some(Family::Rsa)),
];
/// rsa_pss_rsae with each hash, and what TLS 1.2 adds: rsa_pkcs1 (RFC 8446, 4.2.3).
const RSA_SCHEMES: [u16; 6] = [0x0804, 0x0805, 0x0806, 0x0401, 0x0501, 0x0601];
/// Under TLS 1.2 these name only the hash.
const ECDSA_SCHEMES: [u16; 3] = [0x0403, 0x0503, 0x0603];
const SECOND_CHAIN: &str = "Serve a classical chain beside it (--second-chain), or wait for a client that has it.";

/// An algorithm in a chain, by its name and family.
type Named = (String, Option<Family>);

/// The name of a leaf's key that can only agree on secrets, whoever holds it.
pub(crate) fn unusable_key(chain: &Chain) -> Option<String> {
    Some(chain.leaf().key_algorithm_name())
        .filter(|name| name.starts_with("ML-KEM") || ["X25519", "X448"].contains(&&**name))
}

/// OpenSSL's ssl_set_cert has one place for each type of key, which a `later` chain takes.
pub(crate) fn replaces(server: &Behaviour, earlier: &Chain, later: &Chain) -> bool {
    let kind = |chain: &Chain| match key(chain.leaf()) {
        (_, Some(family @ (Family::Rsa | Family::Ecdsa))) => family.name().into(),
        (name, _) => name,
    };
    server.picks_chain == PicksChain::ByKeyType && kind(earlier) == kind(later)
}

fn key(certificate: &Certificate) -> Named {
    (certificate.key_algorithm_name(), certificate.key_family())
}

fn signer(certificate: &Certificate) -> Named {
    (certificate.signer_algorithm_name(), certificate.signer_family())
}

/// The keys above the leaf. One that is not sent shows in its signature.
fn issuers(chain: &Chain) -> Vec<Named> {
    let path: Vec<&Certificate> = chain.path().into_iter().map(|index| &chain.certificates()[index]).collect();
    let top = path.last().filter(|top| !top.is_self_signed());
    path.iter().skip(1).map(|it| key(it)).chain(top.map(|top| signer(top))).collect()
}

fn unverifiable(end: &Behaviour, chain: &Chain) -> Option<String> {
    let is_unknown = |(name, family): &Named| !end.is_generic && !end.verifies.holds(name, *family);
    issuers(chain).into_iter().find(is_unknown).map(|(name, _)| name)
}

/// The schemes under which the leaf's key can sign a handshake.
fn schemes(chain: &Chain, version: Version) -> Vec<u16> {
    let own = chain.leaf().key_algorithm().and_then(|algorithm| algorithm.code_point);
    match (chain.leaf().key_family(), version == Version::Tls13) {
        (Some(Family::Rsa), true) => RSA_SCHEMES[..3].to_vec(),
        (Some(Family::Rsa), false) => RSA_SCHEMES.to_vec(),
        (Some(Family::Ecdsa), false) => ECDSA_SCHEMES.to_vec(),
        (Some(Family::EdDsa), _) | (_, true) => Vec::from_iter(own),
        (_, false) => Vec::new(),
    }
}

/// The place in `order` of the best scheme for the leaf's key that `verifier` offers.
fn scheme_rank(verifier: &Behaviour, order: &[u16], chain: &Chain, version: Version) -> Option<usize> {
    let own = schemes(chain, version);
    if verifier.is_generic {
        // Under TLS 1.3 that includes algorithms without a code point.
        return (version == Version::Tls13 || !own.is_empty()).then_some(0);
    }
    let offered = own.into_iter().filter(|scheme| verifier.signature_schemes.contains(scheme));
    offered.map(|scheme| order.iter().position(|&it| it == scheme).unwrap_or(usize::MAX)).min()
}

fn can_sign(end: &Behaviour, chain: &Chain) -> bool {
    let (name, family) = key(chain.leaf());
    match &end.signs {
        _ if end.is_generic => true,
        Some(algorithms) => algorithms.holds(&name, family),
        None => schemes(chain, Version::Tls13).iter().any(|scheme| end.signature_schemes.contains(scheme)),
    }
}

impl Negotiation<'_> {
    pub(super) fn check_loading(&mut self, credentials: Credentials<'_>) {
        let held = credentials.held.iter().map(|&chain| (Side::Server, chain));
        for (side, chain) in held.chain(credentials.client.map(|chain| (Side::Client, chain))) {
            let (end, title) = (self.ends[side].clone(), self.title(side));
            if !can_sign(&end, chain) && can_sign(self.programs[side].behaviour(None), chain) {
                let reason = format!("TLS 1.2 has no {}", chain.leaf().key_algorithm_name());
                self.refuse_to_start(side, Problem::Version, reason, "Enable TLS 1.3 at both ends.");
            } else if !can_sign(&end, chain) {
                let reason = format!("{title} cannot use a key of {}", chain.leaf().key_algorithm_name());
                let fix =
                    "Give the leaf another key, or use a program that has this one: `certflight programs` lists them.";
                self.refuse_to_start(side, Problem::Key, reason, fix);
            } else if let Some(issuer) = unverifiable(&end, chain).filter(|_| end.checks_own_issuers) {
                let reason = format!("{title} does not load a chain that is signed with {issuer}");
                self.refuse_to_start(
                    side,
                    Problem::Issuer,
                    reason,
                    "Use a newer library, or another algorithm for the CAs.",
                );
            }
        }
    }

    /// Which chain the server sends, and the suite.
    pub(super) fn authenticate(&mut self, version: Version, credentials: Credentials<'_>) -> (usize, u16) {
        let chosen = self.choose(version, credentials.held);
        let (index, suite) = chosen.unwrap_or_else(|| {
            let index = self.loaded(credentials.held)[0];
            self.refuse_chain(version, credentials.held[index]);
            (index, if version == Version::Tls13 { 0x1302 } else { 0xc02c })
        });
        if let Some(issuer) =
            unverifiable(&self.ends[Side::Client], credentials.held[index]).filter(|_| chosen.is_some())
        {
            let reason = format!("{} cannot verify a CA's {issuer}", self.title(Side::Client));
            let fix = match credentials.held.len() {
                1 => SECOND_CHAIN,
                _ => "The server goes by the leaf's key alone, so give the two leaves different algorithms.",
            };
            self.refuse(Side::Client, Problem::Chain, reason, fix);
            self.not_offered([issuer]);
        }
        credentials.client.into_iter().for_each(|chain| self.check_client_chain(version, chain));
        (index, suite)
    }

    /// The chains that the server keeps.
    fn loaded(&self, held: &[&Chain]) -> Vec<usize> {
        let is_replaced =
            |index: usize| held[index + 1..].iter().any(|later| replaces(&self.ends[Side::Server], held[index], later));
        (0..held.len()).filter(|&index| !is_replaced(index)).collect()
    }

    fn choose(&self, version: Version, held: &[&Chain]) -> Option<(usize, u16)> {
        let (client, server) = (&self.ends[Side::Client], &self.ends[Side::Server]);
        let order = if server.keeps_own_order { server } else { client };

        let candidate = |index: usize| {
            let chain = held[index];
            let scheme = scheme_rank(client, &order.signature_schemes, chain, version)?;
            let suite = self.suite(version, chain).filter(|_| self.lacking_issuer(Side::Client, chain).is_none())?;
            // OpenSSL's find_sig_alg. Under TLS 1.2 the suite is chosen first.
            let by_key = (order.cipher_suites.iter().position(|&it| it == suite), scheme);
            Some((Some(by_key).filter(|_| server.picks_chain == PicksChain::ByKeyType), index, suite))
        };
        self.loaded(held).into_iter().filter_map(candidate).min().map(|(_, index, suite)| (index, suite))
    }

    fn suite(&self, version: Version, chain: &Chain) -> Option<u16> {
        let (client, server) = (&self.ends[Side::Client], &self.ends[Side::Server]);
        let needed = match chain.leaf().key_family() {
            _ if version == Version::Tls13 => None,
            Some(Family::Rsa) => Some(Family::Rsa),
            // RFC 8422, 5.3: the certificate's curve must be among the client's.
            Some(Family::Ecdsa) => {
                let curve = chain.leaf().key_algorithm_name().parse::<Group>().ok().and_then(|group| group.code_point);
                let is_offered = |curve| client.is_generic || client.groups.all().any(|it| it == curve);
                curve.is_none_or(is_offered).then_some(Some(Family::Ecdsa))?
            }
            Some(Family::EdDsa) => Some(Family::Ecdsa),
            _ => return None,
        };
        let (first, second) = if server.keeps_own_order { (server, client) } else { (client, server) };
        let fits = |suite: &u16| second.cipher_suites.contains(suite) && MODELLED_SUITES.contains(&(*suite, needed));
        first.cipher_suites.iter().copied().find(fits)
    }

    /// The leaf's issuer, where `receiver` leaves it out of its signature_algorithms_cert and the sender heeds that, as
    /// OpenSSL's check_cert_usable does. That looks at the leaf alone.
    fn lacking_issuer(&self, receiver: Side, chain: &Chain) -> Option<String> {
        let heeds = self.ends[receiver.peer()].picks_chain == PicksChain::ByKeyType;
        let listed =
            self.ends[receiver].certificate_schemes.as_ref().filter(|_| heeds && !self.ends[receiver].is_generic)?;
        let is_listed = match chain.leaf().signer_family() {
            Some(Family::Rsa) => RSA_SCHEMES.iter().any(|scheme| listed.contains(scheme)),
            Some(Family::Ecdsa) => ECDSA_SCHEMES.iter().any(|scheme| listed.contains(scheme)),
            _ => chain.leaf().signer_algorithm().and_then(|it| it.code_point).is_some_and(|it| listed.contains(&it)),
        };
        (!is_listed).then(|| chain.leaf().signer_algorithm_name())
    }

    /// The server has no chain for this client.
    fn refuse_chain(&mut self, version: Version, chain: &Chain) {
        let (client, key) = (self.title(Side::Client), chain.leaf().key_algorithm_name());
        let is_offered = scheme_rank(&self.ends[Side::Client], &[], chain, Version::Tls13).is_some();
        let issuer = self.lacking_issuer(Side::Client, chain).filter(|issuer| *issuer != key);
        let (problem, reason, fix) = match &issuer {
            _ if version < Version::Tls13 && schemes(chain, version).is_empty() => {
                let fix = "Allow TLS 1.3 at both ends, or serve a classical chain beside it (--second-chain).";
                (Problem::Suite, format!("a leaf of {key} needs TLS 1.3"), fix)
            }
            _ if self.suite(version, chain).is_none() => {
                (Problem::Suite, format!("{client} shares no cipher suite for {key}"), "Allow one that both ends have.")
            }
            Some(issuer) => (Problem::Scheme, format!("{client} offers no {issuer} for CAs"), SECOND_CHAIN),
            _ => {
                let place = if self.transport == Transport::Quic { " over QUIC" } else { "" };
                (Problem::Scheme, format!("{client} offers no {key}{place}"), SECOND_CHAIN)
            }
        };
        self.refuse(Side::Server, problem, reason, fix);
        let needs_tls13 =
            self.ends[Side::Client].highest_version < Version::Tls13 && schemes(chain, version).is_empty();
        self.not_offered(
            [(!is_offered).then_some(key), issuer, needs_tls13.then(|| "TLS 1.3".into())].into_iter().flatten(),
        );
    }

    /// A client that has no scheme in common with the CertificateRequest sends an empty Certificate (RFC 8446, 4.4.2).
    fn check_client_chain(&mut self, version: Version, chain: &Chain) {
        let (server, title) = (self.ends[Side::Server].clone(), self.title(Side::Server));
        let fix = "Give the client a chain of another algorithm (--client-to), or use a server that has this one.";
        let is_asked_for = scheme_rank(&server, &[], chain, version).is_some();
        let lacking = (!is_asked_for).then(|| chain.leaf().key_algorithm_name());
        if let Some(algorithm) = lacking.or_else(|| self.lacking_issuer(Side::Server, chain)) {
            let reason = format!("{title} accepts no client certificate with {algorithm} under TLS {version}");
            self.refuse(Side::Server, Problem::NoCertificate, reason, fix);
        } else if let Some(issuer) = unverifiable(&server, chain) {
            self.refuse(Side::Server, Problem::Chain, format!("{title} cannot verify a client CA's {issuer}"), fix);
        }
    }
}
