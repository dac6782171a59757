//! Fetching what a live server sends.

mod address;
mod socket;
#[cfg(test)]
mod tests;
mod witness;

use std::{io, sync::Arc};

pub(crate) use address::Address;
use rustls::{AlertDescription, ClientConnection, InvalidMessage, ProtocolVersion, pki_types::ServerName};
use socket::ProbeSocket;
use witness::Witness;

use crate::{
    base::{
        error::{Error, Result},
        units::Nanos,
    },
    live::peer,
    pki::{algorithm::Group, chain::Chain},
    tls::compress::Compression,
};

/// What a server sent. Nothing in it was verified.
#[derive(Clone, Debug)]
pub(crate) struct Probed {
    pub(crate) chain: Chain,
    /// The DER of a stapled OCSP response.
    pub(crate) staple: Option<Vec<u8>>,
    pub(crate) group: Option<Group>,
    /// What the server chose when offered all three.
    pub(crate) compression: Option<Compression>,
    /// `1.3` or `1.2`.
    pub(crate) version: &'static str,
    /// The name that was asked for: none for an IP address.
    pub(crate) server_name: Option<String>,
}

/// Runs one handshake with the server. `server_name` replaces its host in the ClientHello.
/// Errors name the server.
pub(crate) fn fetch(address: &Address, server_name: Option<&str>, timeout: Nanos) -> Result<Probed> {
    handshake(address, server_name.unwrap_or(&address.host), timeout).map_err(|error| error.at(address))
}

fn handshake(address: &Address, name: &str, timeout: Nanos) -> Result<Probed> {
    let asked =
        ServerName::try_from(name.to_owned()).map_err(|_| Error::usage(format!("`{name}` is no server name")))?;
    let server_name = matches!(asked, ServerName::DnsName(_)).then(|| name.into());
    let witness = Arc::<Witness>::default();
    let config = Arc::new(witness::client(witness.clone())?);
    let mut connection = ClientConnection::new(config, asked).map_err(peer::refused)?;
    let mut socket = ProbeSocket::connect(address, timeout.into()).map_err(|error| match error.kind() {
        io::ErrorKind::TimedOut => Error::input(format!("no connection within {timeout}")),
        _ => Error::from(error).at("cannot connect"),
    })?;
    let outcome = connection.complete_io(&mut socket).map(drop);
    connection.send_close_notify();
    // Only a courtesy: the chain is in hand, or the handshake has already failed.
    let _ = connection.write_tls(&mut socket);

    // A server that demands a client certificate fails the handshake, but only after it has sent its chain.
    let Some(seen) = witness.0.get() else {
        return Err(outcome
            .err()
            .map_or(Error::input("the server sent no certificate"), |error| explain(error, timeout)));
    };
    Ok(Probed {
        chain: Chain::from_ders(seen.certificates.clone())?,
        staple: Some(seen.staple.clone()).filter(|staple| !staple.is_empty()),
        group: connection.negotiated_key_exchange_group().and_then(|group| Group::from_code_point(group.name().into())),
        compression: seen.compression,
        version: if connection.protocol_version() == Some(ProtocolVersion::TLSv1_2) { "1.2" } else { "1.3" },
        server_name,
    })
}

/// Why a handshake ended before the chain came.
fn explain(error: io::Error, timeout: Nanos) -> Error {
    use rustls::Error::{AlertReceived, InvalidMessage as Invalid};
    const WAY_ROUND: &str = "save the chain with `openssl s_client -showcerts` and analyze that";
    Error::input(match (error.kind(), error.get_ref().and_then(|inner| inner.downcast_ref())) {
        (io::ErrorKind::TimedOut, _) => format!("it accepted the connection and sent no chain within {timeout}"),
        (io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset, _) => {
            "it closed the connection before it sent a chain".into()
        }
        (_, Some(AlertReceived(AlertDescription::UnrecognisedName))) => {
            "it does not know the server name: give one with --sni".into()
        }
        (_, Some(AlertReceived(alert))) => {
            format!("it refused the handshake with the alert {alert:?}: try --sni, or {WAY_ROUND}")
        }
        (_, Some(Invalid(InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion))) => {
            format!("it does not speak TLS on this port; for STARTTLS, {WAY_ROUND}")
        }
        (_, Some(Invalid(InvalidMessage::HandshakePayloadTooLarge | InvalidMessage::CertificatePayloadTooLarge))) => {
            format!("its chain is larger than the 64 KiB that rustls accepts: {WAY_ROUND}")
        }
        _ => format!("the handshake failed ({error}): {WAY_ROUND}"),
    })
}
