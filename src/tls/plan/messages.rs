//! The lengths of the encrypted handshake messages (RFC 8446, 4.3, 4.4 and 4.6.1).

use super::{Planner, wire::Unplaced};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::{
        handshake::{MESSAGE_HEADER, MessageKind},
        network::Side,
    },
    pki::chain::Chain,
    tls::{Anchors, CertificateMessage, ca_list_bytes, compress::Compression, extension},
};

/// The most that a length field of two bytes can say.
const LARGEST_FIELD: Bytes = Bytes(65_535);
/// A CA list is planned far past what TLS can carry, so that the excess can be reported.
const LARGEST_CA_LIST: Bytes = Bytes(16_000_000);

impl Planner<'_> {
    /// From the EncryptedExtensions through the Finished.
    pub(super) fn server_messages(&self) -> Result<Vec<Unplaced>> {
        let mut parts = vec![(MessageKind::EncryptedExtensions, self.encrypted_extensions())];
        if self.requests_certificate() {
            parts.push((MessageKind::CertificateRequest, self.certificate_request()?));
        }
        if !self.options.resume {
            parts.extend(self.authentication(Side::Server, self.chain)?);
        }
        parts.push(self.finished());
        Ok(parts)
    }

    pub(super) fn client_messages(&self) -> Result<Vec<Unplaced>> {
        let mut parts = match self.client_chain {
            _ if !self.requests_certificate() => Vec::new(),
            Some(chain) => self.authentication(Side::Client, chain).map_err(|error| error.at("--client-chain"))?.into(),
            None => vec![(MessageKind::Certificate, CertificateMessage::EMPTY)],
        };
        parts.push(self.finished());
        Ok(parts)
    }

    /// None are sent where the session is too large for a ticket.
    pub(super) fn tickets(&self) -> Result<Vec<Unplaced>> {
        let tickets = &self.stack(Side::Server).tickets;
        let ticket = self.ticket()?;
        let count = match self.options.tickets.unwrap_or(tickets.count) {
            _ if ticket > LARGEST_FIELD => 0,
            count if self.options.resume && tickets.one_when_resumed => count.min(1),
            count => count,
        };
        // The lifetime, the age's offset, and the lengths of the nonce, the ticket and the extensions.
        let fields = Bytes(4 + 4 + 1 + 2 + 2);
        let length = MESSAGE_HEADER
            + fields
            + Bytes(tickets.nonce_bytes.into())
            + ticket
            + extension::all_of(&tickets.extensions);
        Ok(vec![(MessageKind::NewSessionTicket, length); count.into()])
    }

    /// The algorithm under which `side` sends its chain.
    pub(super) fn compression(&self, side: Side) -> Option<Compression> {
        let both_ways = Side::BOTH.iter().all(|&end| self.stack(end).compresses_client_chain);
        self.agreed.compression.filter(|_| side == Side::Server || both_ways)
    }

    fn encrypted_extensions(&self) -> Bytes {
        let groups = self.agreed.listed_groups;
        MESSAGE_HEADER
            + Bytes(2)
            + when(self.acknowledges_name(), extension::EMPTY)
            + when(groups > 0, extension::supported_groups(groups))
            + self.chosen_protocol()
            + when(!self.options.resume, self.options.unexplained)
            // The server lists the IDs that it has chains for.
            + when(self.options.anchors.is_some() && !self.options.resume, extension::holding(2) + Anchors::ID)
            + self.quic_extensions(Side::Server)
    }

    /// RFC 7301, 3.1.
    pub(super) fn chosen_protocol(&self) -> Bytes {
        let protocol = self.agreed.protocol.as_ref();
        protocol.map_or(Bytes::ZERO, |name| extension::holding(2 + 1 + name.len() as u64))
    }

    /// The names that a CertificateRequest lists, each with its length.
    pub(super) fn ca_list(&self) -> Result<Bytes> {
        let names = ca_list_bytes(&self.options.ca_names);
        if names > LARGEST_CA_LIST {
            return Err(Error::limit(format!("--ca-list comes to {names}, past the limit of {LARGEST_CA_LIST}")));
        }
        Ok(names)
    }

    fn certificate_request(&self) -> Result<Bytes> {
        let names = self.ca_list()?;
        // An empty context, and the length of the extensions.
        Ok(MESSAGE_HEADER
            + Bytes(1 + 2)
            + extension::all_of(&self.stack(Side::Server).request_extensions)
            + when(self.compression(Side::Client).is_some(), extension::COMPRESS_CERTIFICATE)
            + when(names > Bytes::ZERO, extension::holding(2 + names.0)))
    }

    /// The Certificate and the CertificateVerify.
    fn authentication(&self, side: Side, chain: &Chain) -> Result<[Unplaced; 2]> {
        let message = match side {
            Side::Server => CertificateMessage::of_server(chain, self.options),
            Side::Client => CertificateMessage::new(chain, None),
        };
        message.validate()?;
        let certificate = match self.compression(side) {
            _ if let (Side::Server, Some(shared)) = (side, &self.options.shared) => {
                (MessageKind::CompressedCertificate, message.compressed_with(shared)?)
            }
            Some(algorithm) => (MessageKind::CompressedCertificate, message.compressed(algorithm, self.stack(side))?),
            None => (MessageKind::Certificate, message.bytes()),
        };
        let signature = chain.leaf().key_signature_bytes();
        fits_two_bytes("a signature by the leaf's key", signature)?;
        // The scheme and the signature's length.
        Ok([certificate, (MessageKind::CertificateVerify, MESSAGE_HEADER + Bytes(2 + 2) + signature)])
    }

    fn finished(&self) -> Unplaced {
        (MessageKind::Finished, MESSAGE_HEADER + self.hash())
    }
}

pub(super) fn when(present: bool, length: Bytes) -> Bytes {
    if present { length } else { Bytes::ZERO }
}

pub(super) fn fits_two_bytes(what: &str, length: Bytes) -> Result<()> {
    if length <= LARGEST_FIELD {
        return Ok(());
    }
    Err(Error::limit(format!("{what} would take {length}, and TLS has room for {LARGEST_FIELD}")))
}
