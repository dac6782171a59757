//! The largest handshake message that each stack accepts, and what it says about a larger one.

use super::FULL_FRAGMENT;
use crate::{
    base::units::Bytes,
    model::handshake::{MESSAGE_HEADER, MessageKind},
    tls::plan::ENCRYPTED_RECORD_OVERHEAD,
};

/// The list's length field has two bytes (RFC 8446, 4.2.4).
pub(crate) const CA_LIST_LIMIT: Bytes = Bytes(65_535);

/// One stack's limit as it comes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub(crate) stack: &'static str,
    /// On a Certificate message, uncompressed.
    pub(crate) bytes: Bytes,
    /// On any other message, where that differs.
    other_bytes: Option<Bytes>,
    counts: Counts,
    /// On the number of certificates that a server sends.
    pub(crate) certificates: Option<usize>,
    /// What the user sees; `{length}` and `{limit}` stand for the numbers.
    pub(crate) error: &'static str,
    /// What raises the limit, if anything does.
    pub(crate) setting: Option<&'static str>,
    /// Whether the figure holds for every usual build of the stack.
    pub(crate) confirmed: bool,
}

/// What a stack sets against its limit.
#[derive(Clone, Copy, Debug)]
enum Counts {
    /// The length in the message's header.
    Body,
    Message,
    /// The records that carry the message, which wait in one buffer.
    Records,
}

/// A message beside a limit: it is refused when `counted` exceeds `limit`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LimitCheck {
    pub(crate) limit: Bytes,
    pub(crate) counted: Bytes,
    pub(crate) error: String,
}

/// From the smallest up. `docs/stacks.md` says where each stands in its stack's source.
pub(crate) const LIMITS: &[Limit] = &[
    Limit {
        counts: Counts::Message,
        ..limit("mbedTLS", 16_384, "requesting more data than fits (-0x7100)", Some("MBEDTLS_SSL_IN_CONTENT_LEN"))
    },
    // Nine certificates of 2,048 bytes. A build with post-quantum signatures allows larger ones.
    Limit {
        confirmed: false,
        ..limit("wolfSSL", 18_462, "Handshake message too large Error (-404)", Some("MAX_CERTIFICATE_SZ"))
    },
    Limit {
        certificates: Some(10),
        ..limit(
            "JDK",
            32_768,
            "The size of the handshake message ({length}) exceeds the maximum allowed size ({limit})",
            Some("jdk.tls.maxHandshakeMessageSize"),
        )
    },
    Limit { counts: Counts::Records, ..limit("rustls", 65_535, "message buffer full", None) },
    limit("OpenSSL", 102_400, "excessive message size", Some("SSL_CTX_set_max_cert_list")),
    limit("BoringSSL", 102_400, "EXCESSIVE_MESSAGE_SIZE", Some("SSL_CTX_set_max_cert_list")),
    limit("NSS", 131_071, "SSL_ERROR_RX_MALFORMED_HANDSHAKE", None),
    Limit {
        counts: Counts::Message,
        ..limit(
            "GnuTLS",
            131_072,
            "The handshake data size is too large.",
            Some("gnutls_handshake_set_max_packet_length"),
        )
    },
    Limit {
        other_bytes: Some(Bytes(65_536)),
        ..limit("Go", 262_144, "tls: handshake message of length {length} bytes exceeds maximum of {limit} bytes", None)
    },
];

const fn limit(stack: &'static str, bytes: u64, error: &'static str, setting: Option<&'static str>) -> Limit {
    let bytes = Bytes(bytes);
    Limit { stack, bytes, other_bytes: None, counts: Counts::Body, certificates: None, error, setting, confirmed: true }
}

impl Limit {
    /// Sets a message of this `length`, uncompressed and with its header, beside the limit.
    pub(crate) fn check(&self, kind: MessageKind, length: Bytes) -> LimitCheck {
        let limit = match kind {
            MessageKind::Certificate | MessageKind::CompressedCertificate => self.bytes,
            _ => self.other_bytes.unwrap_or(self.bytes),
        };
        let counted = match self.counts {
            Counts::Body => length.saturating_sub(MESSAGE_HEADER),
            Counts::Message => length,
            Counts::Records => length + ENCRYPTED_RECORD_OVERHEAD * length.0.div_ceil(FULL_FRAGMENT.0),
        };
        let error = self.error.replace("{length}", &counted.0.to_string()).replace("{limit}", &limit.0.to_string());
        LimitCheck { limit, counted, error }
    }
}

/// The list of a certificate_authorities extension: each name has a length field of two bytes.
pub(crate) fn ca_list_bytes(names: &[Bytes]) -> Bytes {
    names.iter().map(|&name| Bytes(2) + name).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(stack: &str, kind: MessageKind, length: u64) -> LimitCheck {
        LIMITS.iter().find(|limit| limit.stack == stack).unwrap().check(kind, Bytes(length))
    }

    #[test]
    fn the_error_carries_the_numbers_that_the_stack_would_print() {
        let error = check("JDK", MessageKind::Certificate, 37_004).error;
        assert_eq!(error, "The size of the handshake message (37000) exceeds the maximum allowed size (32768)");
    }

    #[test]
    fn go_allows_a_certificate_more_than_a_ca_list() {
        assert_eq!(check("Go", MessageKind::Certificate, 70_000).limit, Bytes(262_144));
        assert_eq!(check("Go", MessageKind::CertificateRequest, 70_000).limit, Bytes(65_536));
    }
}
