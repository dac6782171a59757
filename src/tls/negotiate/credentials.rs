//! Whether each end can load its chains, which of two the server sends, and under which suite.

use super::{
    Credentials, Negotiation,
    keys::{ECDSA_SCHEMES, RSA_SCHEMES, can_sign, can_verify, scheme_rank, schemes},
};
use crate::{
    model::network::{Side, Transport},
    pki::{
        algorithm::{Family, Group},
        chain::{Chain, KeyType},
    },
    tls::{
        dissect::Version,
        program::{Behaviour, PicksChain, Problem, TwinKeys},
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
pub(super) const SECOND_CHAIN: &str =
    "Serve a classical chain beside it (--second-chain), or wait for a client that has it.";

/// Whether OpenSSL's ssl_set_cert has one place for both, as it has one for each type of key.
fn are_twins(one: &Chain, other: &Chain) -> bool {
    let kind = |chain: &Chain| match chain.leaf().key_type() {
        KeyType { family: Some(family @ (Family::Rsa | Family::Ecdsa)), is_pss: false, .. } => family.name().into(),
        KeyType { name, .. } => name,
    };
    kind(one) == kind(other)
}

/// Whether a `later` chain takes the place of an `earlier` one.
pub(crate) fn replaces(server: &Behaviour, earlier: &Chain, later: &Chain) -> bool {
    server.picks_chain == PicksChain::ByKeyType && are_twins(earlier, later)
}

fn is_pick_unknown(server: &Behaviour, held: &[&Chain]) -> bool {
    let [first, second] = *held else { return false };
    server.picks_chain == PicksChain::Unknown || server.twin_keys == TwinKeys::Unknown && are_twins(first, second)
}

impl Negotiation<'_> {
    pub(super) fn check_loading(&mut self, credentials: Credentials<'_>) {
        let (server, title) = (self.ends[Side::Server].clone(), self.title(Side::Server));
        for index in self.usable(credentials.held) {
            self.check_own(Side::Server, credentials.held[index]);
        }
        credentials.client.into_iter().for_each(|chain| self.check_own(Side::Client, chain));
        let [first, second] = *credentials.held else { return };
        if server.picks_chain == PicksChain::HoldsOne {
            let fix = "Serve the other on a port or under a name of its own.";
            self.refuse_to_start(Side::Server, Problem::Protocol, format!("{title} holds only one chain"), fix);
        } else if server.twin_keys == TwinKeys::Refuses && are_twins(first, second) {
            let reason = format!("{title} does not load two leaves with one type of key");
            self.refuse_to_start(Side::Server, Problem::Protocol, reason, "Give the two leaves different algorithms.");
        } else if is_pick_unknown(&server, credentials.held) {
            self.doubt(format!("it is not known which of two chains {title} sends"), Self::LEARN);
        }
    }

    fn check_own(&mut self, side: Side, chain: &Chain) {
        let (end, title, key) = (self.ends[side].clone(), self.title(side), chain.leaf().key_type());
        let is_signed_otherwise = can_sign(self.programs[side].end(side, None), &key) == Some(true);
        let weak_issuer = || chain.issuers().into_iter().find(|issuer| can_verify(&end, issuer) == Some(false));
        // The sender's certificate must come first (RFC 8446, 4.4.2), and few programs sort their file.
        if chain.leaf_index() != 0 {
            self.doubt(format!("the {side}'s leaf is not the first certificate, so it may not load"), "Put it first.");
        }
        match can_sign(&end, &key) {
            None => self.doubt_algorithm(side, "sign with", &key),
            Some(false) if is_signed_otherwise && self.transport == Transport::Quic => {
                let reason = format!("{title} cannot use a key of {} over QUIC", key.name);
                self.refuse_to_start(side, Problem::Protocol, reason, "Use TCP, or give the leaf another key.");
            }
            // It loads the key, and only a handshake that needs it fails.
            Some(false) if is_signed_otherwise => {}
            Some(false) => {
                let fix =
                    "Give the leaf another key, or use a program that has this one: `certflight programs` lists them.";
                self.refuse_to_start(side, Problem::Key, format!("{title} cannot use a key of {}", key.name), fix);
            }
            Some(true) if let Some(issuer) = end.checks_own_issuers.then(weak_issuer).flatten() => {
                let reason = format!("{title} does not load a chain that is signed with {}", issuer.name);
                self.refuse_to_start(
                    side,
                    Problem::Issuer,
                    reason,
                    "Use a newer library, or another algorithm for the CAs.",
                );
            }
            Some(true) => {}
        }
    }

    /// Which chain the server sends, and the suite.
    pub(super) fn authenticate(&mut self, version: Version, credentials: Credentials<'_>) -> (usize, u16) {
        let (mut index, mut suite) = self.choose(version, credentials.held);
        let earlier = self.refusals.len();
        self.serve(version, credentials, index, suite);
        // It is a refusal only if the other chain would be refused too.
        if self.refusals.len() > earlier && is_pick_unknown(&self.ends[Side::Server], credentials.held) {
            self.refusals.truncate(earlier);
            index = 1 - index;
            suite = self.choose(version, &credentials.held[index..=index]).1;
            self.serve(version, credentials, index, suite);
        }
        if let Some(chain) = credentials.client.filter(|chain| self.is_client_chain_sent(version, chain)) {
            self.verify(Side::Server, chain, credentials.trust.client.as_ref(), 1);
        }
        (index, suite.unwrap_or(if version == Version::Tls13 { 0x1302 } else { 0xc02c }))
    }

    fn serve(&mut self, version: Version, credentials: Credentials<'_>, index: usize, suite: Option<u16>) {
        let chain = credentials.held[index];
        if suite.is_some() || self.refuse_chain(version, chain) {
            self.verify(Side::Client, chain, credentials.trust.held.get(index), credentials.held.len());
        }
    }

    /// The chains that the server does not pass over. Never empty.
    fn usable(&self, held: &[&Chain]) -> Vec<usize> {
        let server = &self.ends[Side::Server];
        let is_skipped = |index: &usize| can_sign(server, &held[*index].leaf().key_type()) == Some(false);
        let skips = server.skips_unusable_keys && !(0..held.len()).all(|index| is_skipped(&index));
        (0..held.len()).filter(|index| !skips || !is_skipped(index)).collect()
    }

    /// The chain that the server settles on, and the suite if the client can take that chain.
    fn choose(&self, version: Version, held: &[&Chain]) -> (usize, Option<u16>) {
        let (client, server) = (&self.ends[Side::Client], &self.ends[Side::Server]);
        let mut loaded = self.usable(held);
        loaded.retain(|&index| !held[index + 1..].iter().any(|later| replaces(server, held[index], later)));
        if server.twin_keys == TwinKeys::KeepsFirst && matches!(held, [first, second] if are_twins(first, second)) {
            loaded.truncate(1);
        }
        let (key, first) = (|index: usize| held[index].leaf().key_type(), loaded.first().copied().unwrap_or(0));
        let rank =
            |index: usize, order: &Behaviour| scheme_rank(client, &order.signature_schemes, &key(index), version);
        let suite = |index: usize| {
            rank(index, client)
                .and(self.suite(version, held[index]))
                .filter(|_| self.lacking_issuer(Side::Client, held[index]).is_none())
        };
        // Under TLS 1.2 the suite is chosen first.
        let best_by = |suites: &Behaviour, schemes: &Behaviour| {
            let place = |index| {
                Some((suites.cipher_suites.iter().position(|&it| Some(it) == suite(index)), rank(index, schemes)))
            };
            loaded.iter().copied().filter(|&index| suite(index).is_some()).min_by_key(|&index| place(index))
        };
        let order = if server.keeps_own_order { server } else { client };
        let offered = |family| {
            let is_offered =
                |&index: &usize| rank(index, client).is_some() && self.suite(version, held[index]).is_some();
            loaded.iter().copied().filter(is_offered).find(|&index| key(index).family == Some(family))
        };
        let usable = || loaded.iter().copied().find(|&index| suite(index).is_some());
        let chosen = match server.picks_chain {
            PicksChain::FirstUsable | PicksChain::HoldsOne | PicksChain::Unknown => usable(),
            // OpenSSL's find_sig_alg.
            PicksChain::ByKeyType => best_by(order, order),
            PicksChain::ClientOrder => best_by(order, client),
            // HAProxy's ssl_sock_chose_sni_ctx.
            PicksChain::ClassicalFirst => offered(Family::Ecdsa).or_else(|| offered(Family::Rsa)).or_else(usable),
            PicksChain::EcdsaElseLast => offered(Family::Ecdsa)
                .or_else(|| loaded.iter().copied().rfind(|&index| key(index).family != Some(Family::Ecdsa))),
            PicksChain::First => None,
        };
        let index = chosen.unwrap_or(first);
        (index, suite(index))
    }

    fn suite(&self, version: Version, chain: &Chain) -> Option<u16> {
        let (client, server) = (&self.ends[Side::Client], &self.ends[Side::Server]);
        let needed = match chain.leaf().key_family() {
            _ if version == Version::Tls13 => None,
            Some(Family::Rsa) => Some(Family::Rsa),
            Some(Family::Ecdsa | Family::EdDsa) => self.offers_curve(chain).then_some(Some(Family::Ecdsa))?,
            _ => return None,
        };
        let (first, second) = if server.keeps_own_order { (server, client) } else { (client, server) };
        let fits = |suite: &u16| second.cipher_suites.contains(suite) && MODELLED_SUITES.contains(&(*suite, needed));
        first.cipher_suites.iter().copied().find(fits)
    }

    /// RFC 8422, 5.3: under TLS 1.2 the certificate's curve must be among the client's.
    fn offers_curve(&self, chain: &Chain) -> bool {
        let (client, curve) = (&self.ends[Side::Client], chain.leaf().key_algorithm_name().parse::<Group>());
        curve
            .ok()
            .and_then(|it| it.code_point)
            .is_none_or(|it| client.is_generic || client.groups.all().any(|own| own == it))
    }

    /// The leaf's issuer, where `receiver` leaves it out of its signature_algorithms_cert and the sender heeds that, as
    /// OpenSSL's check_cert_usable does. That looks at the leaf alone.
    fn lacking_issuer(&self, receiver: Side, chain: &Chain) -> Option<String> {
        let heeds = self.ends[receiver.peer()].heeds_certificate_schemes;
        let listed =
            self.ends[receiver].certificate_schemes.as_ref().filter(|_| heeds && !self.ends[receiver].is_generic)?;
        let is_listed = match chain.leaf().signer_family() {
            Some(Family::Rsa) => RSA_SCHEMES.iter().any(|scheme| listed.contains(scheme)),
            Some(Family::Ecdsa) => ECDSA_SCHEMES.iter().any(|scheme| listed.contains(scheme)),
            _ => chain.leaf().signer_algorithm().and_then(|it| it.code_point).is_some_and(|it| listed.contains(&it)),
        };
        (!is_listed).then(|| chain.leaf().signer_algorithm_name())
    }

    /// The server has no chain for this client under what is modelled. Returns whether it may yet send this one.
    fn refuse_chain(&mut self, version: Version, chain: &Chain) -> bool {
        let (client, key) = (self.title(Side::Client), chain.leaf().key_type());
        let (name, has_no_scheme) = (&key.name, schemes(&key, version).is_empty());
        let is_offered = scheme_rank(&self.ends[Side::Client], &[], &key, Version::Tls13).is_some();
        let issuer = self.lacking_issuer(Side::Client, chain).filter(|issuer| issuer != name);
        let (problem, reason, fix) = match &issuer {
            _ if version < Version::Tls13 && has_no_scheme => {
                let fix = "Allow TLS 1.3 at both ends, or serve a classical chain beside it (--second-chain).";
                (Problem::Suite, format!("a leaf of {name} needs TLS 1.3"), fix)
            }
            None if self.suite(version, chain).is_none()
                && self.may_share_other_suites(version)
                && self.offers_curve(chain) =>
            {
                self.doubt(format!("{client} offers no cipher suite for {name} that is modelled"), Self::TRY_SUITES);
                return true;
            }
            _ if self.suite(version, chain).is_none() => (
                Problem::Suite,
                format!("{client} shares no cipher suite for {name}"),
                "Allow one that both ends have.",
            ),
            Some(issuer) => (Problem::Scheme, format!("{client} offers no {issuer} for CAs"), SECOND_CHAIN),
            _ => {
                let place = if self.transport == Transport::Quic { " over QUIC" } else { "" };
                (Problem::Scheme, format!("{client} offers no {name}{place}"), SECOND_CHAIN)
            }
        };
        self.refuse(Side::Server, problem, reason, fix);
        let needs_tls13 = self.ends[Side::Client].highest_version < Version::Tls13 && has_no_scheme;
        self.not_offered(
            [(!is_offered).then_some(key.name), issuer, needs_tls13.then(|| "TLS 1.3".into())].into_iter().flatten(),
        );
        false
    }

    /// A client that has no scheme in common with the CertificateRequest sends an empty Certificate (RFC 8446, 4.4.2).
    fn is_client_chain_sent(&mut self, version: Version, chain: &Chain) -> bool {
        let (server, key) = (&self.ends[Side::Server], chain.leaf().key_type());
        let is_asked_for = scheme_rank(server, &[], &key, version).is_some() || server.may_verify.holds(&key);
        let Some(algorithm) = (!is_asked_for).then_some(key.name).or_else(|| self.lacking_issuer(Side::Server, chain))
        else {
            return true;
        };
        let title = self.title(Side::Server);
        let reason = format!("{title} accepts no client certificate with {algorithm} under TLS {version}");
        self.refuse(Side::Server, Problem::NoCertificate, reason, super::verify::OTHER_CLIENT_CHAIN);
        false
    }
}
