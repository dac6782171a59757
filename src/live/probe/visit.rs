//! What a server did for one client.

use super::{Failure, Visit, Visited};
use crate::{
    base::error::Error,
    live::peer::{Witness, key_exchange},
    model::{
        handshake::{FlightKind, Handshake},
        network::Side,
    },
    pki::{
        algorithm::{Group, group_name},
        chain::Chain,
    },
    tls::{
        Offer,
        dissect::{Progress, TlsFacts, Version},
    },
};

impl Visit {
    /// `read` is what the dissector made of the bytes, and `failure` why rustls or quinn stopped.
    pub(super) fn of(
        offer: &Offer,
        witness: &Witness,
        read: Option<(&Handshake, &TlsFacts)>,
        failure: Option<Failure>,
    ) -> Visited {
        if let Some(group) = read.and_then(|(_, facts)| facts.group).filter(|&group| key_exchange(group).is_none()) {
            return Err(Error::input(format!("it picks {}, which a probe cannot complete", group_name(group))).into());
        }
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
            ca_names: witness.request.get().map(|(names, _)| names.clone()),
            offered_groups: offer.groups.clone(),
            rtt: None,
            burst: None,
            flight: is_whole.then(|| handshake.bytes_of(FlightKind::Server)),
            quic: None,
            ending: failure,
        })
    }
}
