//! Why a probe's handshake ended early.

use std::io;

use rustls::{AlertDescription, InvalidMessage};

use super::{Destination, Failure};
use crate::base::error::Error;

const WAY_ROUND: &str = "save the chain with `openssl s_client -showcerts` and analyze that";

impl Failure {
    /// From what rustls, or the socket under it, returned.
    pub(super) fn of_tls(error: &io::Error, destination: &Destination) -> Self {
        use rustls::Error::{AlertReceived, InvalidMessage as Invalid};
        Self::Broken(match (error.kind(), error.get_ref().and_then(|inner| inner.downcast_ref())) {
            (_, Some(AlertReceived(alert))) => return Self::alert(*alert),
            (io::ErrorKind::TimedOut, _) => {
                format!("it accepted the connection and did not finish the handshake within {}", destination.timeout)
            }
            (io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset, _) => {
                "it closed the connection during the handshake".into()
            }
            (_, Some(Invalid(InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion))) => {
                "it does not speak TLS on this port: for mail or PostgreSQL, give --starttls".into()
            }
            (
                _,
                Some(Invalid(InvalidMessage::HandshakePayloadTooLarge | InvalidMessage::CertificatePayloadTooLarge)),
            ) => format!("it sent a message larger than the 64 KiB that rustls accepts: {WAY_ROUND}"),
            _ => format!("the handshake failed ({error}): {WAY_ROUND}"),
        })
    }

    pub(super) fn alert(alert: AlertDescription) -> Self {
        Self::Refused(format!("the alert {}", crate::tls::dissect::alert_name(alert.into())))
    }

    pub(super) fn of_connecting(error: io::Error, destination: &Destination) -> Self {
        Self::Unreached(match error.kind() {
            io::ErrorKind::TimedOut => Error::input(format!("no connection within {}", destination.timeout)),
            _ => Error::from(error).at("cannot connect"),
        })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Unreached(error)
    }
}

/// For a server that gave neither client a chain.
impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unreached(error) => error,
            Failure::Refused(_) => Self::input(format!("{failure}: try --sni, or {WAY_ROUND}")),
            Failure::Broken(how) => Self::input(how),
        }
    }
}
