//! JDK 25's SSLSocket. Captures: `pcaps/stacks/jdk-*.pcap`.

use super::*;
use crate::{
    base::error::Result,
    tls::{CertificateMessage, compress::Encoder, extension},
};

const SCHEMES: Bytes = extension::signature_algorithms(11);
const CERTIFICATE_SCHEME_COUNT: u64 = 16;
const CERTIFICATE_SCHEMES: Bytes = extension::signature_algorithms(CERTIFICATE_SCHEME_COUNT);
/// OutputRecord.T13PaddingHolder.
const PADDING: Bytes = Bytes(16);

pub(super) const PROFILE: StackProfile = StackProfile {
    title: "JDK 25",
    verified: &[Transport::Tcp],
    stock_hello: None,
    hash: SHA384,
    client: ClientMessages {
        cipher_suites: 3,
        older_suites: 0,
        extensions: &[SCHEMES, CERTIFICATE_SCHEMES],
        point_formats_with_curves: false,
        always_asks_status: true,
        shuffles_extensions: false,
    },
    server: ServerMessages {
        acknowledges_name: false,
        lists_groups: true,
        // HelloCookieManager: a key's number, the suite, a MAC and the first hello's hash.
        cookie: Some(Bytes(1 + 2 + SHA384.0 + SHA384.0)),
        request_extensions: &[SCHEMES, CERTIFICATE_SCHEMES],
    },
    framing: Framing {
        joins_messages: false,
        // OutputRecord.calculateFragmentSize leaves room for the padding and the content type.
        fragment: Bytes(FULL_FRAGMENT.0 - PADDING.0 - 1),
        padding: PADDING,
        ramp: None,
        hellos: Writes::EachRecord,
        handshake: Writes::EachRecord,
        traffic: Writes::EachRecord,
        cipher_spec: CipherSpec::AfterServerHello,
    },
    compression: None,
    tickets: Tickets {
        count: 1,
        one_when_resumed: true,
        nonce: Bytes(1),
        extensions: &[],
        timing: TicketTiming::AfterFinished,
        holds_session: true,
        length: ticket,
    },
};

/// SSLSessionImpl.write under SessionTicketSpec.encrypt. A state that holds a client's chain is long enough
/// to be gzipped: that length is an estimate, in which only the chain shrinks.
fn ticket(session: &Session) -> Result<Bytes> {
    // Version, suite, schemes, secret, two absent strings, sizes, time, port, and four counts.
    let fixed = Bytes(2 + 2 + 1 + 2 * CERTIFICATE_SCHEME_COUNT + 2 + SHA384.0 + 2 + 8 + 8 + 2 + 2 + 1 + 1 + 1);
    let name = if session.server_name == Bytes::ZERO { Bytes::ZERO } else { Bytes(1) + session.server_name };
    let address = Bytes::of(b"192.0.2.1");
    // The name of each key's algorithm, as in "RSA", and a checksum.
    let own_chain = Bytes(1 + 3 + 4) * session.server_chain.certificates().len() as u64;
    let client_chain = match session.client_chain {
        // gzip's wrapping is 18 bytes where zlib's is 6.
        Some(chain) => CertificateMessage::new(chain, None).encoded(Encoder::Zlib(6))? + Bytes(18 - 6),
        None => Bytes::ZERO,
    };
    // The key's number, the IV, a flag for compression, and AES-GCM's tag.
    let sealing = Bytes(4 + 16 + 1 + 16);
    Ok(fixed + name + address + own_chain + client_chain + sealing)
}
