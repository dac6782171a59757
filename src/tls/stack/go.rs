//! Go 1.26's crypto/tls. Captures: `pcaps/stacks/go-*.pcap`.

use super::*;
use crate::{base::error::Result, pki::chain::Certificate, tls::extension};

const SCHEMES: Bytes = extension::signature_algorithms(7);
const CERTIFICATE_SCHEMES: Bytes = extension::signature_algorithms(12);

pub(super) const PROFILE: StackProfile = StackProfile {
    title: "Go 1.26",
    verified: &[Transport::Tcp],
    stock_hello: Some(Bytes(1_502)),
    hash: SHA256,
    client: ClientMessages {
        cipher_suites: 3,
        older_suites: 0,
        extensions: &[
            extension::EC_POINT_FORMATS,
            extension::SESSION_TICKET,
            extension::RENEGOTIATION_INFO,
            extension::EXTENDED_MASTER_SECRET,
            extension::SIGNED_CERTIFICATE_TIMESTAMP,
            SCHEMES,
            CERTIFICATE_SCHEMES,
        ],
        point_formats_with_curves: false,
        always_asks_status: true,
        shuffles_extensions: false,
    },
    server: ServerMessages {
        acknowledges_name: true,
        lists_groups: false,
        cookie: None,
        request_extensions: &[extension::EMPTY, extension::SIGNED_CERTIFICATE_TIMESTAMP, SCHEMES, CERTIFICATE_SCHEMES],
    },
    framing: Framing {
        joins_messages: false,
        fragment: FULL_FRAGMENT,
        padding: Bytes::ZERO,
        // maxPayloadSizeForWrite: tcpMSSEstimate less a record's overhead, up to recordSizeBoostThreshold.
        ramp: Some(Ramp { step: Bytes(1_208 - 22), until: Bytes(128 * 1_024) }),
        hellos: Writes::EachRecord,
        handshake: Writes::WholeFlight,
        traffic: Writes::EachRecord,
        cipher_spec: CipherSpec::WithSecondFlight,
    },
    compression: None,
    tickets: Tickets {
        count: 1,
        one_when_resumed: true,
        nonce: Bytes::ZERO,
        extensions: &[],
        timing: TicketTiming::WithServerFlight,
        holds_session: true,
        length: ticket,
    },
};

/// SessionState.Bytes under encryptTicket. It holds the client's chain as sent, and again from the first
/// issuer to the root as verified.
fn ticket(session: &Session) -> Result<Bytes> {
    // Version, role, suite, time, secret, an empty list, two flags, and the lengths of the two lists below.
    let fixed = Bytes(2 + 1 + 2 + 8 + 1 + SHA256.0 + 3 + 2 + 3 + 3);
    let sent: Bytes = session.client_certificates().map(|der| Bytes(3) + der + Bytes(2)).sum();
    // A root that is not sent is taken to be as long as the last certificate that is.
    let root_is_sent =
        session.client_chain.and_then(|chain| chain.certificates().last()).is_some_and(Certificate::is_self_signed);
    let root = session.client_certificates().last().filter(|_| !root_is_sent);
    let issuers: Bytes = session.client_certificates().skip(1).chain(root).map(|der| Bytes(3) + der).sum();
    let verified = session.client_chain.map_or(Bytes::ZERO, |_| Bytes(3) + issuers);
    let (iv, mac) = (Bytes(16), SHA256);
    Ok(iv + fixed + sent + verified + mac)
}
