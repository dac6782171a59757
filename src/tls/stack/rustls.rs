//! rustls 0.23 with aws-lc-rs. Tests run it in memory.

use super::*;
use crate::tls::{compress::Encoder, extension};

const SCHEMES: Bytes = extension::signature_algorithms(13);

pub(super) const PROFILE: StackProfile = StackProfile {
    title: "rustls 0.23",
    verified: &[Transport::Tcp, Transport::Quic],
    stock_hello: Some(Bytes(1_541)),
    hash: SHA384,
    client: ClientMessages {
        cipher_suites: 3,
        older_suites: 6,
        extensions: &[extension::EXTENDED_MASTER_SECRET, extension::EC_POINT_FORMATS, SCHEMES],
        point_formats_with_curves: false,
        always_asks_status: true,
        shuffles_extensions: true,
    },
    server: ServerMessages {
        acknowledges_name: true,
        lists_groups: false,
        cookie: None,
        request_extensions: &[SCHEMES],
    },
    // `write_tls` hands over all waiting records in one vectored write.
    framing: Framing {
        joins_messages: true,
        fragment: FULL_FRAGMENT,
        padding: Bytes::ZERO,
        ramp: None,
        hellos: Writes::WholeFlight,
        handshake: Writes::WholeFlight,
        traffic: Writes::WholeFlight,
        // The deframer's READ_SIZE.
        cipher_spec: CipherSpec::AfterRead(Bytes(4_096)),
    },
    // The levels for a cached result, and the cache is on by default. zstd is the application's to add.
    compression: Some(Compressors { zlib: Encoder::RustlsZlib, ..Compressors::DEFAULT }),
    tickets: Tickets {
        count: 2,
        one_when_resumed: false,
        nonce: Bytes(32),
        extensions: &[],
        timing: TicketTiming::AfterFinished,
        // There is no `Ticketer` by default.
        holds_session: false,
        length: |_| Ok(Bytes(32)),
    },
};
