//! The lengths of the messages of TLS 1.2 (RFC 5246, 7.4; RFC 8422, 5).

use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::{
        handshake::{MESSAGE_HEADER, MessageKind},
        network::{Side, Transport},
    },
    pki::chain::Chain,
    tls::{
        CertificateMessage, PointFormats, TicketFormat,
        dissect::Version,
        extension,
        plan::{
            Planner,
            messages::{fits_two_bytes, when},
            wire::Unplaced,
        },
    },
};

/// The header, the version, the random, and the session ID's length.
const HELLO_OPENING: Bytes = Bytes(MESSAGE_HEADER.0 + 2 + 32 + 1);
const SESSION_ID: Bytes = Bytes(32);
/// The last two messages of each side. The Finished holds 12 bytes under every suite (RFC 5246, 7.4.9).
pub(super) const CLOSING: [Unplaced; 2] =
    [(MessageKind::ChangeCipherSpec, Bytes(1)), (MessageKind::Finished, Bytes(MESSAGE_HEADER.0 + 12))];
/// A point's length has one byte (RFC 8422, 5.4).
const LARGEST_POINT: Bytes = Bytes(255);

impl Planner<'_> {
    pub(in crate::tls::plan) fn client_hello12(&self) -> Result<Bytes> {
        let before_extensions = |suites: u64| HELLO_OPENING + Bytes(2 + 2 * suites + 2 + 2);
        let session = self.session_offer()?;
        let usual = self.padded(self.agreed.hello + self.name_extension() + session);
        let (hello, least) = (self.options.client_hello.unwrap_or(usual), before_extensions(1) + session);
        if hello < least {
            return Err(Error::usage(format!("--client-hello {} is too short: it takes at least {least}", hello.0)));
        }
        fits_two_bytes("the ClientHello's extensions", hello - before_extensions(1))?;
        Ok(hello)
    }

    /// What resuming adds to the ClientHello: a session ID, and the ticket if there is one (RFC 5077, 3.4).
    pub(in crate::tls::plan) fn session_offer(&self) -> Result<Bytes> {
        let id = when(!self.agreed.has_session_id, SESSION_ID);
        Ok(when(self.options.resume, id + self.ticket12()?.unwrap_or_default()))
    }

    pub(super) fn server_hello12(&self) -> Bytes {
        let (server, is_full) = (self.stack(Side::Server).tls12, !self.options.resume);
        let is_cached = match self.network.transport {
            Transport::Tcp | Transport::Quic => !self.uses_tickets(),
            // Its servers have no session cache by default.
            Transport::EapTls => false,
        };
        let has_point_formats = match server.point_formats {
            PointFormats::Always => true,
            PointFormats::FullHandshakes => is_full,
            PointFormats::Never => false,
        };
        let has_id = !is_full || server.names_ticket_sessions || is_cached;

        // The suite, the compression method, and the length of the extensions.
        HELLO_OPENING
            + when(has_id, SESSION_ID)
            + Bytes(2 + 1 + 2)
            + extension::RENEGOTIATION_INFO
            + extension::EXTENDED_MASTER_SECRET
            + when(has_point_formats, extension::EC_POINT_FORMATS)
            + when(self.issues_ticket(), extension::SESSION_TICKET)
            + when(self.acknowledges_name(), extension::EMPTY)
            + self.chosen_protocol()
            + when(is_full && self.options.staple.is_some(), extension::EMPTY)
    }

    /// The server's first flight of a full handshake.
    pub(super) fn through_hello_done(&self) -> Result<Vec<Unplaced>> {
        let mut parts = vec![
            (MessageKind::ServerHello, self.server_hello12()),
            certificate(CertificateMessage::of_server(self.chain, self.options))?,
        ];
        // The status type and the response's length (RFC 6066, 8).
        let status = |staple| (MessageKind::CertificateStatus, MESSAGE_HEADER + Bytes(1 + 3) + Bytes::of(staple));
        parts.extend(self.options.staple.as_deref().map(status));
        // The curve's type and name.
        let parameters = Bytes(1 + 2) + self.point(Side::Server)?;
        parts.push((MessageKind::ServerKeyExchange, MESSAGE_HEADER + parameters + signed_by(self.chain)?));
        if self.requests_certificate() {
            let server = self.stack(Side::Server).tls12;
            let lists = Bytes(1 + u64::from(server.certificate_types) + 2 + 2 * u64::from(server.request_schemes) + 2)
                + self.ca_list()?;
            parts.push((MessageKind::CertificateRequest, MESSAGE_HEADER + lists));
        }
        parts.push((MessageKind::ServerHelloDone, MESSAGE_HEADER));
        Ok(parts)
    }

    pub(super) fn client_messages12(&self) -> Result<Vec<Unplaced>> {
        let exchange = (MessageKind::ClientKeyExchange, MESSAGE_HEADER + self.point(Side::Client)?);
        let proof = |chain| Ok((certificate(CertificateMessage::new(chain, None))?, signed_by(chain)?));
        let mut parts = match self.client_chain.map(proof).transpose().map_err(|it: Error| it.at("--client-chain"))? {
            Some((chain, signed)) => vec![chain, exchange, (MessageKind::CertificateVerify, MESSAGE_HEADER + signed)],
            None if self.requests_certificate() => {
                vec![(MessageKind::Certificate, MESSAGE_HEADER + Bytes(3)), exchange]
            }
            None => vec![exchange],
        };
        parts.extend(CLOSING);
        Ok(parts)
    }

    /// The ticket, if one is due, comes before the ChangeCipherSpec (RFC 5077, 3.3).
    pub(super) fn server_closing(&self) -> Result<Vec<Unplaced>> {
        // The lifetime and the ticket's length.
        let message = |ticket| (MessageKind::NewSessionTicket, MESSAGE_HEADER + Bytes(4 + 2) + ticket);
        let ticket = self.ticket12()?.filter(|_| self.issues_ticket()).map(message);
        Ok(ticket.into_iter().chain(CLOSING).collect())
    }

    /// If not, the server keeps the session under its ID.
    fn uses_tickets(&self) -> bool {
        self.ticket_format() != TicketFormat::SessionId && self.options.tickets != Some(0)
    }

    fn issues_ticket(&self) -> bool {
        self.uses_tickets() && (!self.options.resume || self.stack(Side::Server).tls12.renews_ticket)
    }

    fn ticket12(&self) -> Result<Option<Bytes>> {
        Ok(self.ticket_format().tls12_length(&self.session())?.filter(|_| self.uses_tickets()))
    }

    /// The ECDHE share of `side`, with its length.
    fn point(&self, side: Side) -> Result<Bytes> {
        let group = self.agreed.group;
        let share = if side == Side::Client { group.client_share } else { group.server_share };
        if share > LARGEST_POINT {
            return Err(Error::usage(format!("--kex {group} needs TLS 1.3: TLS 1.2 is planned with elliptic curves")));
        }
        Ok(Bytes(1) + share)
    }
}

fn certificate(message: CertificateMessage) -> Result<Unplaced> {
    message.validate()?;
    Ok((MessageKind::Certificate, message.bytes_under(Version::Tls12)))
}

/// The scheme, the signature's length, and the signature.
fn signed_by(chain: &Chain) -> Result<Bytes> {
    let signature = chain.leaf().key_signature_bytes();
    fits_two_bytes("a signature by the leaf's key", signature)?;
    Ok(Bytes(2 + 2) + signature)
}
