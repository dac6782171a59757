//! Each stack, set to TLS 1.2 alone and otherwise as it comes.
//!
//! OpenSSL, Go and the JDK are from `pcaps/stacks/*-tls12.pcap`, and tests run rustls in memory. BoringSSL is from its
//! source: `ssl_create_cipher_list`, `DefaultSupportedGroupIds`, `do_select_parameters` and `do_send_server_hello_done`.

use crate::{
    base::units::Bytes,
    tls::{
        SHA256, SHA384, Session, Stack, der_element,
        extension::{self, EC_POINT_FORMATS, EXTENDED_MASTER_SECRET, RENEGOTIATION_INFO, SESSION_TICKET},
        sealed_with_cbc,
    },
};

/// RFC 5246, 8.1.
const MASTER_SECRET: Bytes = SHA384;

/// What one stack puts into the messages, in either role.
pub(super) struct Tls12Profile {
    pub(super) cipher_suites: u64,
    /// If not, only a hello that resumes has one.
    pub(super) always_sends_session_id: bool,
    /// Those beside the name and status_request.
    pub(super) hello_extensions: &'static [Bytes],
    pub(super) point_formats: PointFormats,
    /// Whether a ServerHello has a session ID although a ticket follows.
    pub(super) names_ticket_sessions: bool,
    /// Whether the server's messages through ServerHelloDone share records.
    pub(super) joins_first_flight: bool,
    /// The two counts of a CertificateRequest.
    pub(super) certificate_types: u64,
    pub(super) request_schemes: u64,
    /// A ticket's length, from the session and its ticket under TLS 1.3. `None`: the server issues none.
    pub(super) ticket: Option<fn(&Session, Bytes) -> Bytes>,
    /// Whether a resumed session gets a new one.
    pub(super) renews_ticket: bool,
}

/// Which ServerHellos hold ec_point_formats.
#[derive(Clone, Copy)]
pub(super) enum PointFormats {
    All,
    OfFullHandshakes,
    None,
}

impl PointFormats {
    pub(super) fn holds(self, is_full: bool) -> bool {
        matches!((self, is_full), (Self::All, _) | (Self::OfFullHandshakes, true))
    }
}

pub(super) const fn of(stack: Stack) -> &'static Tls12Profile {
    match stack {
        Stack::OpenSsl => &OPENSSL,
        Stack::Rustls => &RUSTLS,
        Stack::BoringSsl => &BORINGSSL,
        Stack::Go => &GO,
        Stack::Jdk => &JDK,
    }
}

const OPENSSL: Tls12Profile = Tls12Profile {
    cipher_suites: 27,
    always_sends_session_id: false,
    hello_extensions: &[
        RENEGOTIATION_INFO,
        EC_POINT_FORMATS,
        extension::supported_groups(5),
        SESSION_TICKET,
        extension::ENCRYPT_THEN_MAC,
        EXTENDED_MASTER_SECRET,
        extension::signature_algorithms(20),
    ],
    point_formats: PointFormats::OfFullHandshakes,
    names_ticket_sessions: false,
    joins_first_flight: false,
    certificate_types: 3,
    request_schemes: 20,
    ticket: Some(openssl_ticket),
    renews_ticket: false,
};

const RUSTLS: Tls12Profile = Tls12Profile {
    cipher_suites: 10,
    always_sends_session_id: false,
    hello_extensions: &[
        EC_POINT_FORMATS,
        extension::supported_groups(1),
        SESSION_TICKET,
        EXTENDED_MASTER_SECRET,
        extension::signature_algorithms(13),
        extension::SUPPORTED_VERSIONS,
    ],
    point_formats: PointFormats::None,
    names_ticket_sessions: true,
    joins_first_flight: true,
    certificate_types: 2,
    // emit_certificate_req leaves out ML-DSA.
    request_schemes: 10,
    ticket: None,
    renews_ticket: false,
};

const BORINGSSL: Tls12Profile = Tls12Profile {
    cipher_suites: 14,
    hello_extensions: &[
        EXTENDED_MASTER_SECRET,
        RENEGOTIATION_INFO,
        extension::supported_groups(3),
        EC_POINT_FORMATS,
        SESSION_TICKET,
        extension::signature_algorithms(9),
    ],
    point_formats: PointFormats::All,
    certificate_types: 2,
    request_schemes: 9,
    ticket: Some(|_, newer| newer + MASTER_SECRET - SHA256),
    ..OPENSSL
};

const GO: Tls12Profile = Tls12Profile {
    cipher_suites: 10,
    always_sends_session_id: true,
    hello_extensions: &[
        EC_POINT_FORMATS,
        SESSION_TICKET,
        RENEGOTIATION_INFO,
        EXTENDED_MASTER_SECRET,
        extension::SIGNED_CERTIFICATE_TIMESTAMP,
        extension::supported_groups(4),
        extension::signature_algorithms(10),
        extension::signature_algorithms(12),
        extension::SUPPORTED_VERSIONS,
    ],
    point_formats: PointFormats::All,
    names_ticket_sessions: false,
    joins_first_flight: false,
    certificate_types: 2,
    request_schemes: 10,
    // SessionState.Bytes adds the curve.
    ticket: Some(|_, newer| newer + MASTER_SECRET - SHA256 + Bytes(2)),
    renews_ticket: true,
};

const JDK: Tls12Profile = Tls12Profile {
    cipher_suites: 28,
    always_sends_session_id: false,
    hello_extensions: &[
        extension::supported_groups(10),
        EC_POINT_FORMATS,
        // status_request_v2 (RFC 6961, 2.2).
        extension::holding(9),
        EXTENDED_MASTER_SECRET,
        SESSION_TICKET,
        extension::signature_algorithms(18),
        extension::SUPPORTED_VERSIONS,
        extension::signature_algorithms(21),
    ],
    point_formats: PointFormats::None,
    names_ticket_sessions: true,
    joins_first_flight: false,
    certificate_types: 3,
    request_schemes: 18,
    ticket: Some(|_, newer| newer),
    renews_ticket: true,
};

/// i2d_SSL_SESSION without a session ID, and with the flag for the extended master secret.
fn openssl_ticket(session: &Session, _: Bytes) -> Bytes {
    // Format, version, suite, ID and secret; then time, lifetime, context, flags and group, each under a tag.
    let plain = [1, 2, 2, 0, MASTER_SECRET.0].map(|content| der_element(Bytes(content)));
    let tagged = [4, 2, 4, 1, 1].map(|content| der_element(der_element(Bytes(content))));
    let peer = session.client_certificates().next().map(der_element);
    sealed_with_cbc(der_element(plain.into_iter().chain(tagged).chain(peer).sum()))
}
