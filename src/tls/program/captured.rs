//! Programs of which only a capture is known.

use std::sync::Arc;

use super::{Behaviour, Catalogue, Condition, Facts, GroupList, Program, Vintage, values::Algorithms};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::network::{BySide, QuicStack, Side, Transport},
    pki::algorithm::{Family, Signature},
    tls::{
        Offer, Options, Stack,
        dissect::{ClientHello, Version},
        extension,
        negotiate::{MODELLED_SUITES, PlannedHello},
    },
};

impl Program {
    /// A peer of which nothing is known but, perhaps, whose writes it has.
    pub(crate) fn generic_on(stack: Option<&Arc<Stack>>) -> Self {
        Self::generic().changed(|behaviour| stack.into_iter().for_each(|stack| behaviour.stack = stack.clone()))
    }

    /// It is assumed to verify what it offers to: its signature_algorithms_cert, or else its signature_algorithms
    /// (RFC 8446, 4.2.3).
    pub(crate) fn of_hello(hello: &ClientHello) -> Result<Self> {
        let offer = &hello.offer;
        if offer.versions.is_empty() || !hello.whole {
            return Err(Error::input("its ClientHello is cut short"));
        }
        let schemes = offer.certificate_signature_schemes.as_ref().unwrap_or(&offer.signature_schemes);
        // RSA's schemes name no row of the catalogue, and every client takes it.
        let is_offered =
            |row: &Signature| row.family == Family::Rsa || row.code_point.is_some_and(|it| schemes.contains(&it));
        // Most captured clients are browsers, which write as BoringSSL does.
        let offered = Behaviour::on(Catalogue::built_in().stack("boringssl").map_err(Error::input)?)
            .with(&Facts::of_hello(hello));
        let mut behaviour = Behaviour {
            quic: Some(QuicStack::Generic),
            is_fixed: true,
            verifies: Algorithms::of(Signature::all().filter(is_offered)),
            ..offered
        };
        behaviour.grease_bytes =
            hello.length.saturating_sub(behaviour.planned_length(hello)).0.try_into().unwrap_or(u16::MAX);
        let behaviour = Arc::new(behaviour);
        Ok(Self {
            name: "captured".into(),
            title: "the captured client".into(),
            roles: vec![Side::Client],
            spelling: "captured".into(),
            library: None,
            platform: None,
            vintage: Vintage::Known,
            alternatives: Vec::new(),
            rung: None,
            notes: Vec::new(),
            stands_for: None,
            is_captured: true,
            is_verified: true,
            facts: Arc::default(),
            ends: BySide::from_fn(|_| Condition::EACH.map(|_| behaviour.clone())),
        })
    }
}

impl Facts {
    /// The lists of a whole ClientHello.
    pub(crate) fn of_hello(hello: &ClientHello) -> Self {
        let offer = &hello.offer;
        let highest = offer.versions.iter().copied().max().unwrap_or(Version::Tls12);
        let is_modelled = |suite: &u16| MODELLED_SUITES.iter().any(|(modelled, _)| modelled == suite);
        let cipher_suites: Vec<u16> = offer.cipher_suites.iter().copied().filter(is_modelled).collect();
        Self {
            lowest_version: Some(if offer.versions == [Version::Tls13] {
                highest
            } else {
                highest.min(Version::Tls12)
            }),
            highest_version: Some(highest),
            other_suites: Some((offer.cipher_suites.len() - cipher_suites.len()) as u16),
            cipher_suites: Some(cipher_suites),
            groups: Some(GroupList { tuples: vec![offer.groups.clone()], shares: offer.key_shares.clone() }),
            signature_schemes: Some(offer.signature_schemes.clone()),
            certificate_schemes: Some(Some(offer.certificate_signature_schemes.clone().unwrap_or_default())),
            compression: Some(offer.compression.clone()),
            // A hello from QUIC names a protocol that TCP does not have.
            offers_alpn: Some(if hello.transport_parameters.is_some() { Vec::new() } else { offer.alpn.clone() }),
            asks_for_staple: Some(offer.status_request),
            has_session_id: Some(!hello.session_id.is_empty()),
            ..Self::default()
        }
    }
}

impl Behaviour {
    /// The length of its own ClientHello before padding, with the name and the QUIC parameters of `hello`.
    pub(crate) fn planned_length(&self, hello: &ClientHello) -> Bytes {
        let name = hello.server_name.as_ref().map(|name| extension::server_name(Bytes::of(name.as_bytes())));
        let of_quic = hello.transport_parameters.as_ref().map(|it| extension::ALPN + extension::HEADER + Bytes::of(it));
        let planned = PlannedHello::new(self, &Options::default(), Transport::Tcp, self.groups.clone());
        planned.bytes() + name.into_iter().chain(of_quic).sum()
    }

    /// What it offers as a client with default settings.
    pub(crate) fn offer(&self) -> Offer {
        let enabled = self.lowest_version..=self.enabled_version.min(self.highest_version);
        Offer {
            versions: [Version::Tls13, Version::Tls12].into_iter().filter(|it| enabled.contains(it)).collect(),
            cipher_suites: self.cipher_suites.clone(),
            groups: self.groups.all().collect(),
            key_shares: self.groups.shares.clone(),
            signature_schemes: self.signature_schemes.clone(),
            certificate_signature_schemes: self.certificate_schemes.clone(),
            compression: self.compression.clone(),
            alpn: self.offers_alpn.clone(),
            status_request: self.asks_for_staple,
        }
    }
}
