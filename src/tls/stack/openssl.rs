//! OpenSSL 3.6, as `s_server` and `s_client` use it. Captures: `pcaps/stacks/openssl-*.pcap` and `pcaps/kernel/`.

use super::*;
use crate::{base::error::Result, tls::extension};

/// BIO_f_buffer's default size. libssl writes through it during a handshake.
const BUFFER: Writes = Writes::Buffered(Bytes(4_096));
/// Those of TLS 1.3, ML-DSA among them.
const SCHEMES: Bytes = extension::signature_algorithms(20);

pub(super) const PROFILE: StackProfile = StackProfile {
    title: "OpenSSL 3.6",
    verified: &[Transport::Tcp],
    stock_hello: Some(Bytes(1_541)),
    hash: SHA384,
    client: ClientMessages {
        cipher_suites: 1,
        older_suites: 0,
        extensions: &[
            extension::SESSION_TICKET,
            extension::ENCRYPT_THEN_MAC,
            extension::EXTENDED_MASTER_SECRET,
            SCHEMES,
        ],
        point_formats_with_curves: true,
        always_asks_status: false,
        shuffles_extensions: false,
    },
    // A server with a name callback, such as nginx, acknowledges the name in four more bytes.
    server: ServerMessages {
        acknowledges_name: false,
        lists_groups: false,
        cookie: None,
        request_extensions: &[SCHEMES],
    },
    framing: Framing {
        joins_messages: false,
        fragment: FULL_FRAGMENT,
        padding: Bytes::ZERO,
        ramp: None,
        hellos: BUFFER,
        handshake: BUFFER,
        traffic: Writes::EachRecord,
        cipher_spec: CipherSpec::WithSecondFlight,
    },
    compression: Some(Compressors::DEFAULT),
    tickets: Tickets {
        count: 2,
        one_when_resumed: true,
        nonce: Bytes(8),
        extensions: &[],
        timing: TicketTiming::AfterFinished,
        holds_session: true,
        length: ticket,
    },
};

/// The session as i2d_SSL_SESSION encodes it. It keeps the client's first certificate only.
fn ticket(session: &Session) -> Result<Bytes> {
    let plain = |content| der_element(Bytes(content));
    let tagged = |content| der_element(plain(content));
    let (format, version, suite, id, secret) = (plain(1), plain(2), plain(2), plain(32), plain(session.secret.0));
    let (time, lifetime, age_add, group) = (tagged(4), tagged(2), tagged(4), tagged(2));
    let (context, has_name) = session.context;
    let name = Some(session.server_name.0).filter(|&name| has_name && name > 0);
    let protocol = session.protocol.map(|name| name.len() as u64);
    let context = tagged(context.0) + name.into_iter().chain(protocol).map(tagged).sum();
    let peer = session.client_certificates().next().map_or(Bytes::ZERO, der_element);
    let fields = [format, version, suite, id, secret, time, lifetime, peer, context, age_add, group];
    Ok(sealed_with_cbc(der_element(fields.into_iter().sum())))
}
