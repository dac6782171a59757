//! BoringSSL, from its source of August 2026. No capture backs it.

use super::*;
use crate::{base::error::Result, tls::extension};

/// kVerifySignatureAlgorithms.
const SCHEMES: Bytes = extension::signature_algorithms(9);

pub(super) const PROFILE: StackProfile = StackProfile {
    title: "BoringSSL",
    verified: &[],
    stock_hello: None,
    hash: SHA256,
    client: ClientMessages {
        cipher_suites: 3,
        older_suites: 0,
        extensions: &[SCHEMES],
        point_formats_with_curves: false,
        always_asks_status: false,
        shuffles_extensions: false,
    },
    server: ServerMessages {
        acknowledges_name: false,
        lists_groups: false,
        cookie: None,
        request_extensions: &[SCHEMES],
    },
    // tls_add_message packs encrypted messages, and the flight leaves as one buffer.
    framing: Framing {
        joins_messages: true,
        fragment: FULL_FRAGMENT,
        padding: Bytes::ZERO,
        ramp: None,
        hellos: Writes::WholeFlight,
        handshake: Writes::WholeFlight,
        traffic: Writes::EachRecord,
        cipher_spec: CipherSpec::WithSecondFlight,
    },
    // The application brings the compressors, and only a server uses them.
    compression: Some(Compressors { both_ways: false, ..Compressors::DEFAULT }),
    tickets: Tickets {
        count: 2,
        one_when_resumed: false,
        nonce: Bytes(1),
        // GREASE.
        extensions: &[extension::EMPTY],
        timing: TicketTiming::WithResponse,
        holds_session: true,
        length: ticket,
    },
};

/// SSL_SESSION_to_bytes_full for a ticket. It keeps the client's whole chain.
fn ticket(session: &Session) -> Result<Bytes> {
    let plain = |content| der_element(Bytes(content));
    let tagged = |content| der_element(plain(content));
    let (format, version, suite, id, secret) = (plain(1), plain(2), plain(2), plain(0), plain(SHA256.0));
    let (time, lifetimes, context, group, age_add) = (tagged(4), tagged(3) * 2, tagged(0), tagged(2), tagged(4));
    let mut certificates = session.client_certificates();
    let leaf_and_scheme = certificates.next().map_or(Bytes::ZERO, |leaf| der_element(leaf) + tagged(2));
    let issuers = certificates.reduce(std::ops::Add::add).map_or(Bytes::ZERO, der_element);
    let fields =
        [format, version, suite, id, secret, time, lifetimes, context, group, age_add, leaf_and_scheme, issuers];
    Ok(sealed_with_cbc(der_element(fields.into_iter().sum())))
}
