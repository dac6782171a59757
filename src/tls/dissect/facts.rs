//! What a handshake's messages say.

use std::ops::Range;

use super::SecretKind;
use crate::{
    base::{text::named_enum, units::Bytes},
    model::{
        handshake::MessageKind,
        network::{BySide, Side},
    },
    tls::{Offer, compress::Compression},
};

named_enum! {
    /// The protocol version. The drafts of TLS 1.3 count as 1.3.
    Version {
        Ssl3 = "SSL 3.0",
        Tls10 = "1.0",
        Tls11 = "1.1",
        Tls12 = "1.2",
        Tls13 = "1.3",
    }
}

named_enum! {
    /// How a message's kind and length are known.
    Evidence {
        Clear = "clear",
        Decrypted = "decrypted",
        /// From the lengths and order of encrypted records.
        Inferred = "inferred",
        /// Encrypted or not captured, and not named.
        Unknown = "unknown",
    }
}

named_enum! {
    /// How far a handshake got in the capture. Flights past this point may be cut short.
    Progress {
        /// The server has sent nothing.
        Hello = "hello",
        /// The server has sent something, be it a HelloRetryRequest or an alert.
        Replied = "replied",
        /// The end of the server's flight is known. In TLS 1.2, of its first.
        ServerFlight = "server-flight",
        /// The ends of both sides' Finished are known.
        Finished = "finished",
    }
}

/// Everything read from the messages. `None` is not seen or not readable.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TlsFacts {
    pub(crate) progress: Progress,
    /// One entry for each message of `Handshake::messages_from`.
    pub(crate) evidence: BySide<Vec<Evidence>>,
    /// The first ClientHello.
    pub(crate) hello: Option<ClientHello>,
    pub(crate) version: Option<Version>,
    /// Whether the version comes from the order of the records, as the ServerHello was not captured.
    pub(crate) version_inferred: bool,
    pub(crate) cipher_suite: Option<u16>,
    /// The server's key share, or the ServerKeyExchange curve.
    pub(crate) group: Option<u16>,
    /// The protocol that the server chose.
    pub(crate) alpn: Option<String>,
    pub(crate) hello_retry: bool,
    pub(crate) resumed: bool,
    pub(crate) early_data_accepted: Option<bool>,
    /// Whether the key log opened the handshake.
    pub(crate) decrypted: bool,
    pub(crate) certificate_request: Option<CertificateRequest>,
    /// Each side's Certificate or CompressedCertificate.
    pub(crate) certificates: BySide<Option<CertificateFacts>>,
    /// Of each side's CertificateVerify, or of the ServerKeyExchange.
    pub(crate) signature_scheme: BySide<Option<u16>>,
    /// The server's OCSP response.
    pub(crate) staple: Option<Bytes>,
    /// The max_fragment_length that the server agreed to.
    pub(crate) max_fragment: Option<Bytes>,
    /// Whether the client first asked a proxy, by HTTP's CONNECT or by SOCKS, to connect it to the server.
    pub(crate) is_tunnelled: bool,
    /// What the server sent in place of TLS.
    pub(crate) foreign_reply: Option<Box<super::ForeignReply>>,
    pub(crate) alerts: Vec<Alert>,
    /// Who ended a QUIC handshake with which error, other than an alert.
    pub(crate) quic_error: Option<(Side, &'static str)>,
    /// The first message that should have been readable and was not well formed.
    pub(crate) malformed: Option<(Side, MessageKind)>,
    /// A secret that the key log lacks, though it has others of this connection.
    pub(crate) missing_secret: Option<SecretKind>,
    /// Whether a message, or what it decompresses to, was too large to read.
    pub(crate) oversized: bool,
}

/// What the client offered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ClientHello {
    pub(crate) length: Bytes,
    /// Whether all of it was read, so that an empty list in its offer means "not offered".
    pub(crate) whole: bool,
    pub(crate) random: Option<[u8; 32]>,
    pub(crate) session_id: Vec<u8>,
    /// Raw from the wire: escape it before showing it.
    pub(crate) server_name: Option<String>,
    /// Where the name lies in the client's stream.
    pub(crate) server_name_at: Option<Range<Bytes>>,
    pub(crate) offer: Offer,
    /// The body of its padding extension (RFC 7685).
    pub(crate) padding: Option<Bytes>,
    pub(crate) pre_shared_key: bool,
    pub(crate) early_data: bool,
    /// The max_fragment_length that it asks for.
    pub(crate) max_fragment: Option<Bytes>,
    /// Whether it has the extension of Encrypted Client Hello, which may be a decoy by design.
    pub(crate) ech: bool,
    /// The body of QUIC's extension.
    pub(crate) transport_parameters: Option<Vec<u8>>,
}

/// A Certificate or CompressedCertificate message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CertificateFacts {
    /// As sent, compressed or not.
    pub(crate) length: Bytes,
    /// Unless this is `Clear` or `Decrypted`, only the length is known.
    pub(crate) evidence: Evidence,
    /// The algorithm, and the length of the Certificate message that it stands for.
    pub(crate) compression: Option<(Compression, Bytes)>,
    /// The DER of each certificate, in the order sent.
    pub(crate) chain: Option<Vec<Vec<u8>>>,
}

/// The server's request for a client certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CertificateRequest {
    pub(crate) length: Bytes,
    /// How many CAs it names.
    pub(crate) authorities: Option<u32>,
}

/// An alert that could be read (RFC 8446, 6).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Alert {
    pub(crate) from: Side,
    pub(crate) fatal: bool,
    pub(crate) description: u8,
    /// Where it starts in its sender's stream.
    pub(crate) at: Bytes,
}

#[expect(clippy::derivable_impls, reason = "named_enum sets the derives")]
impl Default for Progress {
    fn default() -> Self {
        Self::Hello
    }
}

impl Alert {
    /// Its name in the TLS Alerts registry.
    pub(crate) fn name(&self) -> String {
        alert_name(self.description)
    }
}

pub(crate) fn alert_name(description: u8) -> String {
    let name = match description {
        0 => "close_notify",
        10 => "unexpected_message",
        20 => "bad_record_mac",
        21 => "decryption_failed",
        22 => "record_overflow",
        30 => "decompression_failure",
        40 => "handshake_failure",
        41 => "no_certificate",
        42 => "bad_certificate",
        43 => "unsupported_certificate",
        44 => "certificate_revoked",
        45 => "certificate_expired",
        46 => "certificate_unknown",
        47 => "illegal_parameter",
        48 => "unknown_ca",
        49 => "access_denied",
        50 => "decode_error",
        51 => "decrypt_error",
        70 => "protocol_version",
        71 => "insufficient_security",
        80 => "internal_error",
        86 => "inappropriate_fallback",
        90 => "user_canceled",
        100 => "no_renegotiation",
        109 => "missing_extension",
        110 => "unsupported_extension",
        112 => "unrecognized_name",
        113 => "bad_certificate_status_response",
        115 => "unknown_psk_identity",
        116 => "certificate_required",
        120 => "no_application_protocol",
        121 => "ech_required",
        other => return format!("alert {other}"),
    };
    name.into()
}

impl TlsFacts {
    /// The server's certificates in DER, where the capture shows them.
    pub(crate) fn server_chain(&self) -> Option<&Vec<Vec<u8>>> {
        self.certificates[Side::Server].as_ref()?.chain.as_ref().filter(|chain| !chain.is_empty())
    }
}

impl TlsFacts {
    /// A handshake counts as decrypted only with both sides' secrets. `random` names it in the key log.
    pub(crate) fn note_secrets(&mut self, keys: &super::KeyLog, random: Option<[u8; 32]>) {
        let Some(random) = random.filter(|_| self.is_tls13()) else { return };
        let has = |kind| keys.secret(&random, kind).is_some();
        let needed = Side::BOTH.map(SecretKind::Handshake);
        let is_logged = needed.into_iter().chain(Side::BOTH.map(SecretKind::Application)).any(has);
        self.missing_secret = needed.into_iter().rfind(|&kind| is_logged && !has(kind));
        self.decrypted &= self.missing_secret != Some(SecretKind::Handshake(Side::Server));
    }
}
