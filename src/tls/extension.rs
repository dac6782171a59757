//! The lengths of TLS extensions, each with its type and length fields (RFC 8446, 4.2).

use crate::base::units::Bytes;

pub(super) const HEADER: Bytes = Bytes(4);

pub(super) const EXTENDED_MASTER_SECRET: Bytes = HEADER;
pub(super) const SESSION_TICKET: Bytes = HEADER;

/// One that only says yes: an acknowledged server name, a request for the client's staple, or GREASE.
pub(super) const EMPTY: Bytes = HEADER;
pub(super) const RENEGOTIATION_INFO: Bytes = holding(1);
/// A list of the uncompressed form alone.
pub(super) const EC_POINT_FORMATS: Bytes = holding(1 + 1);

/// A list of TLS 1.3 alone.
pub(super) const SUPPORTED_VERSIONS: Bytes = holding(1 + 2);
/// A list of one algorithm (RFC 8879, 3).
pub(super) const COMPRESS_CERTIFICATE: Bytes = holding(1 + 2);
/// OCSP, with two empty lists (RFC 6066, 8).
pub(super) const STATUS_REQUEST: Bytes = holding(1 + 2 + 2);
/// A list of `h3` alone: QUIC requires ALPN (RFC 9001, 8.1).
pub(super) const ALPN: Bytes = holding(2 + 1 + 2);
/// The server's choice of a version, a group or a PSK.
pub(super) const SELECTION: Bytes = holding(2);

pub(super) const fn holding(body: u64) -> Bytes {
    Bytes(HEADER.0 + body)
}

/// Several, by the lengths of their bodies.
pub(super) fn all_of(bodies: &[u16]) -> Bytes {
    bodies.iter().map(|&body| holding(body.into())).sum()
}

/// Also signature_algorithms_cert.
pub(super) const fn signature_algorithms(schemes: u64) -> Bytes {
    holding(2 + 2 * schemes)
}

pub(super) const fn supported_groups(groups: u64) -> Bytes {
    holding(2 + 2 * groups)
}

/// A list of one host name (RFC 6066, 3). The name is its last bytes.
pub(super) const fn server_name(name: Bytes) -> Bytes {
    holding(2 + 1 + 2 + name.0)
}

/// A list of one group and share.
pub(super) const fn client_key_share(share: Bytes) -> Bytes {
    holding(2 + 2 + 2 + share.0)
}

pub(super) const fn server_key_share(share: Bytes) -> Bytes {
    holding(2 + 2 + share.0)
}

pub(super) const fn cookie(cookie: Bytes) -> Bytes {
    holding(2 + cookie.0)
}

/// Lists of one identity with its age, and of one binder (RFC 8446, 4.2.11).
pub(super) const fn pre_shared_key(ticket: Bytes, binder: Bytes) -> Bytes {
    holding(2 + 2 + ticket.0 + 4 + 2 + 1 + binder.0)
}
