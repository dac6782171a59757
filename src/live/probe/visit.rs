//! What a server did for one client.

use super::{Failure, Visited, client::Witness};
use crate::{
    base::units::Bytes,
    model::{
        handshake::{FlightKind, Handshake},
        network::Side,
    },
    pki::{algorithm::Group, chain::Chain},
    tls::{
        compress::Compression,
        dissect::{Progress, TlsFacts, Version},
    },
};

/// A handshake that got as far as the server's chain.
#[derive(Clone, Debug)]
pub(crate) struct Visit {
    pub(crate) chain: Chain,
    /// The DER of a stapled OCSP response.
    pub(crate) staple: Option<Vec<u8>>,
    pub(crate) version: Version,
    pub(crate) group: Option<Group>,
    /// What the server chose when offered all three.
    pub(crate) compression: Option<Compression>,
    pub(crate) hello_retry: bool,
    /// The length of each name in its CertificateRequest, if it sent one.
    pub(crate) ca_names: Option<Vec<Bytes>>,
    /// `None` unless the whole flight came.
    pub(crate) flight: Option<Bytes>,
    pub(crate) quic: Option<QuicHabits>,
    /// What went wrong after the chain had come.
    pub(crate) ending: Option<Failure>,
}

/// What a QUIC server did below TLS.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QuicHabits {
    pub(crate) retry: bool,
    /// The largest UDP payload that held part of its flight.
    pub(crate) datagram: Bytes,
}

impl Visit {
    /// `read` is what the dissector made of the bytes, and `failure` why rustls or quinn stopped.
    pub(super) fn of(witness: &Witness, read: Option<(&Handshake, &TlsFacts)>, failure: Option<Failure>) -> Visited {
        let (Some((certificates, staple)), Some((handshake, facts))) = (witness.certificate.get(), read) else {
            return Err(failure.unwrap_or_else(|| Failure::Broken("the server sent no certificate".into())));
        };
        let message = facts.certificates[Side::Server].as_ref();
        let is_whole = facts.progress == Progress::Finished || facts.is_tls13() && facts.progress > Progress::Replied;
        Ok(Self {
            chain: Chain::from_ders(certificates.clone())?,
            staple: Some(staple.clone()).filter(|staple| !staple.is_empty()),
            version: if facts.is_tls13() { Version::Tls13 } else { Version::Tls12 },
            group: facts.group.and_then(Group::from_code_point),
            compression: message.and_then(|message| message.compression).map(|(algorithm, _)| algorithm),
            hello_retry: facts.hello_retry,
            ca_names: witness.ca_names.get().cloned(),
            flight: is_whole.then(|| handshake.bytes_of(FlightKind::Server)),
            quic: None,
            ending: failure,
        })
    }

    /// Whether the server refused the probe, which has no certificate, after it had asked for one.
    pub(crate) fn demands_certificate(&self) -> bool {
        self.ca_names.is_some() && matches!(self.ending, Some(Failure::Refused(_)))
    }
}
