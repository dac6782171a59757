//! The trials of a server, apart from what it picks among several.

use std::time::Duration;

use super::{
    Learner,
    connection::{Observation, OwnEnd},
    pki::TestChain,
};
use crate::{
    base::{
        error::Result,
        text::{distinct, listed},
        units::Bytes,
    },
    model::{
        handshake::{FlightKind, MESSAGE_HEADER, MessageKind},
        network::Side,
    },
    pki::algorithm::Signature,
    scenario::probes::Persona,
    tls::{
        self, ENCRYPTED_RECORD_OVERHEAD, Offer, Stack, StartTls,
        compress::Compression,
        dissect::Version,
        program::{Catalogue, ListsGroups, WriteStyle},
    },
};

/// How long the first trial waits for a reply.
const FIRST_WAIT: Duration = Duration::from_secs(1);
/// How long a log gets to show an error.
const LOG_DELAY: Duration = Duration::from_millis(30);
/// In the server's usual order. A server of gRPC or PostgreSQL may insist on its own.
const PROTOCOLS: [&str; 3] = ["h2", "http/1.1", "postgresql"];
/// A Certificate message that spans several of OpenSSL's buffers and fits one record, so that each way to write differs.
const TELLING_LENGTH: Bytes = Bytes(10_000);

impl Learner<'_> {
    pub(super) fn server(&mut self) -> Result<()> {
        self.begin("a first handshake");
        let (end, own, good) = self.first_server_handshake()?;
        let (usual, requested) = (good.output.clone(), good.requested.clone());
        let quick = OwnEnd { waits: [Duration::ZERO; 2], ..end.clone() };
        self.note_nagle(good.has_nagle);
        self.versions(&quick)?;
        self.extensions(&quick, &good)?;
        self.compression(&quick)?;
        let tickets = good.handshake.tickets();
        match &requested {
            Some(schemes) => {
                self.verifying(&end, good, &own, schemes)?;
                let why = "it asked for one, which a program file does not record: analyze it with --client-chain";
                self.unknown("Serves a client without a certificate", why);
            }
            None => self.verifies_unknown("it asks for no client certificate"),
        }
        self.note_schemes(requested);
        self.large_flight(&end, &own, &tickets)?;
        let leaves = self.signing(&OwnEnd { waits: [Duration::ZERO, LOG_DELAY], ..end.clone() }, &usual)?;
        self.picking(&quick, &leaves)
    }

    fn first_server_handshake(&mut self) -> Result<(OwnEnd, TestChain, Observation)> {
        let (chain, starttls) = (self.harness.pki.leaf(Signature::P256)?, self.harness.request.starttls);
        let offer = Offer { compression: Vec::new(), ..Persona::PostQuantum.offer() };
        let plain = OwnEnd { offer, chain, sends_name: true, starttls, waits: [FIRST_WAIT, LOG_DELAY] };
        let speaking =
            |name: &str| OwnEnd { offer: Offer { alpn: vec![name.into()], ..plain.offer.clone() }, ..plain.clone() };
        let postgres = OwnEnd { starttls: Some(StartTls::Postgres), ..plain.clone() };
        let ends = if starttls.is_some() {
            vec![plain.clone()]
        } else {
            vec![speaking("http/1.1"), speaking("h2"), plain.clone(), postgres]
        };
        let mut first: Option<Observation> = None;
        for algorithm in [Signature::P256, Signature::RSA_2048] {
            let own = self.harness.pki.leaf(algorithm)?;
            self.harness.load(std::slice::from_ref(&own))?;
            for end in &ends {
                let seen = self.harness.connect(end)?;
                if seen.shows(Side::Server, &own) {
                    return Ok((end.clone(), own, seen));
                }
                let (has_ended, hangs) =
                    (!seen.is_connected, seen.status.is_none() && (!seen.is_connected || seen.is_timed_out));
                let first = first.get_or_insert(seen);
                if hangs {
                    return Err(self
                        .harness
                        .failure(first, "did not answer a ClientHello: if it speaks first, give --starttls"));
                } else if has_ended {
                    break;
                }
            }
        }
        Err(self.harness.failure(
            &first.unwrap_or_default(),
            "did not send {chain} in a TLS handshake, or has none of the usual groups and suites",
        ))
    }

    pub(super) fn offering(&mut self, end: &OwnEnd, change: impl FnOnce(&mut Offer)) -> Result<Observation> {
        let mut end = end.clone();
        change(&mut end.offer);
        self.harness.connect(&end)
    }

    fn versions(&mut self, end: &OwnEnd) -> Result<()> {
        let mut spoken = Vec::new();
        for version in [Version::Tls12, Version::Tls13] {
            let seen = self.offering(end, |offer| offer.versions = vec![version])?;
            spoken.extend(seen.leaf(Side::Server).map(|_| version));
        }
        (self.facts.lowest_version, self.facts.enabled_version) = (spoken.first().copied(), spoken.last().copied());
        self.facts.highest_version = spoken.last().copied().max(self.base.as_ref().map(|base| base.highest_version));
        self.measured("Speaks TLS", listed(spoken));
        Ok(())
    }

    /// What its EncryptedExtensions hold.
    fn extensions(&mut self, end: &OwnEnd, good: &Observation) -> Result<()> {
        self.begin("its extensions");
        let mut accepted = Vec::new();
        for name in PROTOCOLS {
            accepted.extend(self.offering(end, |offer| offer.alpn = vec![name.into()])?.facts.alpn);
        }
        let is_known =
            |name: &&str| self.base.as_ref().is_some_and(|base| base.accepts_alpn.iter().any(|it| it == name));
        let is_explained = PROTOCOLS.into_iter().filter(is_known).eq(accepted.iter().map(String::as_str));
        self.facts.accepts_alpn = (!is_explained).then(|| distinct(accepted));

        let length = |seen: &Observation| {
            let message =
                seen.handshake.messages_from(Side::Server).find(|it| it.kind == MessageKind::EncryptedExtensions)?;
            // The list's length, and ALPN with one name (RFC 7301, 3.1).
            Some(message.length.saturating_sub(
                MESSAGE_HEADER + Bytes(2 + seen.facts.alpn.as_ref().map_or(0, |name| 7 + name.len() as u64)),
            ))
        };
        let nameless = OwnEnd { sends_name: false, ..end.clone() };
        let (Some(named), Some(first)) = (length(good), length(&self.harness.connect(&nameless)?)) else {
            return Ok(());
        };
        let other = self.offering(&nameless, |offer| offer.groups.retain(|&group| Some(group) != good.facts.group))?;
        self.facts.acknowledges_name = Some(named > first);
        self.facts.lists_groups = length(&other).map(|other| match (first > Bytes::ZERO, other > Bytes::ZERO) {
            // OpenSSL's first group may be one that was not offered.
            (true, _) if self.base.as_ref().is_some_and(|it| it.lists_groups == ListsGroups::UnlessFirst) => {
                ListsGroups::UnlessFirst
            }
            (true, _) => ListsGroups::Always,
            (false, true) => ListsGroups::UnlessFirst,
            (false, false) => ListsGroups::Never,
        });
        Ok(())
    }

    fn compression(&mut self, end: &OwnEnd) -> Result<()> {
        let mut used = Vec::new();
        for &algorithm in Compression::ALL {
            let seen = self.offering(end, |offer| offer.compression = vec![algorithm])?;
            used.extend(
                seen.facts.certificates[Side::Server].as_ref().and_then(|it| it.compression).map(|_| algorithm),
            );
        }
        self.measured("Compresses with", if used.is_empty() { "nothing".into() } else { listed(&used) });
        self.facts.compression = (!used.is_empty()).then_some(used);
        Ok(())
    }

    /// Those of its CertificateRequest, where the base asks for other keys.
    fn note_schemes(&mut self, requested: Option<Vec<u16>>) {
        let Some(requested) = requested else { return };
        let asks = |schemes: &[u16], key: Signature| {
            tls::schemes(&key.into(), Version::Tls13).iter().any(|it| schemes.contains(it))
        };
        let is_alike =
            |known: &[u16]| super::abilities::LEAVES.iter().all(|&key| asks(known, key) == asks(&requested, key));
        if !self.base.as_ref().is_some_and(|base| is_alike(&base.signature_schemes)) {
            self.facts.signature_schemes = Some(requested);
        }
    }

    /// Its records, its writes and its tickets. `tickets` are those that it sent with the short chain.
    fn large_flight(&mut self, end: &OwnEnd, own: &TestChain, tickets: &[Bytes]) -> Result<()> {
        self.begin("a long chain");
        self.harness.load(&[self.harness.pki.padded(own, TELLING_LENGTH, Version::Tls13)?])?;
        let seen = self.harness.connect(end)?;
        let flight = seen
            .handshake
            .flights_of(FlightKind::Server)
            .next()
            .filter(|it| seen.facts.is_tls13() && it.bytes() > TELLING_LENGTH);
        let Some(flight) = flight else {
            self.unknown("Writes", "it sent no long chain over TLS 1.3");
            return Ok(());
        };
        let growth =
            seen.handshake.tickets().first().zip(tickets.first()).map(|(long, &short)| long.saturating_sub(short));
        self.facts.ticket_holds_own_chain = growth.map(|growth| growth * 2 > TELLING_LENGTH);

        let is_encrypted = |kind| !matches!(kind, MessageKind::ServerHello | MessageKind::ChangeCipherSpec);
        let joins = flight.records.len() < flight.messages.len();
        let finished = flight.messages.iter().rfind(|it| is_encrypted(it.kind)).zip(flight.records.last());
        let is_padded =
            finished.is_some_and(|(message, &record)| !joins && record > message.length + ENCRYPTED_RECORD_OVERHEAD);
        let has_records =
            |stack: &Stack| stack.framing.joins_messages == joins && (stack.framing.padding > Bytes::ZERO) == is_padded;
        let has_writes =
            |writes: tls::Writes| seen.segments.is_some_and(|it| writes.cut(&flight.records).len() == it.0 as usize);
        let known = self.behaviour();
        let others = || Catalogue::built_in().stacks().filter(|it| has_records(it));
        let others = others().filter(|it| has_writes(it.writes())).chain(others());
        let stack =
            self.base.as_ref().map(|base| &base.stack).into_iter().filter(|it| has_records(it)).chain(others).next();
        let stack = stack.unwrap_or(&known.stack).clone();
        let styles = distinct([known.writes].into_iter().chain(WriteStyle::ALL.iter().copied()));
        self.facts.writes = styles.into_iter().find(|style| has_writes(style.or(stack.writes())));
        self.facts.stack = Some(stack.name.clone());
        match self.facts.writes.and(seen.segments) {
            Some(count) => self.measured(
                "Writes",
                format!("a flight of {} in {count}, with records like {}'s", flight.bytes(), stack.title),
            ),
            None => {
                self.unknown("Writes", format!("they fit no known pattern, so those of {} are assumed", stack.title))
            }
        }
        Ok(())
    }
}
