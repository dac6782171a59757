//! Programs of which only a capture is known.

use std::sync::Arc;

use super::{Behaviour, Catalogue, Condition, GroupList, Program, Vintage, values::Algorithms};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::network::{BySide, QuicStack, Side, Transport},
    pki::algorithm::{Family, Signature},
    tls::{
        Options, Stack,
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
        let (Some(&highest), true) = (offer.versions.iter().max(), hello.whole) else {
            return Err(Error::input("its ClientHello is cut short"));
        };
        let is_modelled = |suite: &u16| MODELLED_SUITES.iter().any(|(modelled, _)| modelled == suite);
        let cipher_suites: Vec<u16> = offer.cipher_suites.iter().copied().filter(is_modelled).collect();

        let schemes = offer.certificate_signature_schemes.as_ref().unwrap_or(&offer.signature_schemes);
        // RSA's schemes name no row of the catalogue, and every client takes it.
        let is_offered =
            |row: &Signature| row.family == Family::Rsa || row.code_point.is_some_and(|it| schemes.contains(&it));
        let mut behaviour = Behaviour {
            quic: Some(QuicStack::Generic),
            is_fixed: true,
            lowest_version: highest.min(if offer.versions == [Version::Tls13] { highest } else { Version::Tls12 }),
            highest_version: highest,
            other_suites: (offer.cipher_suites.len() - cipher_suites.len()) as u16,
            cipher_suites,
            groups: GroupList { tuples: vec![offer.groups.clone()], shares: offer.key_shares.clone() },
            signature_schemes: offer.signature_schemes.clone(),
            certificate_schemes: offer.certificate_signature_schemes.clone(),
            verifies: Algorithms::of(Signature::all().filter(is_offered)),
            compression: offer.compression.clone(),
            // A hello from QUIC names a protocol that TCP does not have.
            offers_alpn: if hello.transport_parameters.is_some() { Vec::new() } else { offer.alpn.clone() },
            asks_for_staple: offer.status_request,
            has_session_id: !hello.session_id.is_empty(),
            // Most captured clients are browsers, which write as BoringSSL does.
            ..Behaviour::on(Catalogue::built_in().stack("boringssl").map_err(Error::input)?)
        };
        // What the plan adds by itself: the name, and what QUIC needs.
        let name = hello.server_name.as_ref().map(|name| extension::server_name(Bytes::of(name.as_bytes())));
        let of_quic = hello.transport_parameters.as_ref().map(|it| extension::ALPN + extension::HEADER + Bytes::of(it));
        let planned = PlannedHello::new(&behaviour, &Options::default(), Transport::Tcp, behaviour.groups.clone());
        let known = planned.bytes() + name.into_iter().chain(of_quic).sum();
        behaviour.grease_bytes = hello.length.saturating_sub(known).0.try_into().unwrap_or(u16::MAX);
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
