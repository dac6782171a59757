//! The questions that each stack's file answers.

use super::Writes;
use crate::{
    base::{error::Result, units::Bytes},
    model::network::Transport,
    pki::chain::Chain,
    tls::compress::{Compression, Encoder},
};

/// The most plaintext in a record (RFC 8446, 5.1).
pub(crate) const FULL_FRAGMENT: Bytes = Bytes(16_384);
pub(crate) const SHA256: Bytes = Bytes(32);
pub(crate) const SHA384: Bytes = Bytes(48);

/// One stack in either role, set to TLS 1.3 and to the group in question, and otherwise as it comes.
#[derive(Debug)]
pub(crate) struct StackProfile {
    /// The name, with the version that was read and captured.
    pub(crate) title: &'static str,
    pub(crate) verified: &'static [Transport],
    /// The ClientHello of a client left as it comes, which also offers TLS 1.2 and more groups:
    /// measured for www.example.com, where that client sends an X25519MLKEM768 share.
    pub(crate) stock_hello: Option<Bytes>,
    /// The hash of the cipher suite that the stack prefers: the length of a Finished and of a binder.
    pub(in crate::tls) hash: Bytes,
    pub(in crate::tls) client: ClientMessages,
    pub(in crate::tls) server: ServerMessages,
    pub(in crate::tls) framing: Framing,
    pub(in crate::tls) compression: Option<Compressors>,
    pub(in crate::tls) tickets: Tickets,
}

/// What the ClientHello holds.
#[derive(Debug)]
pub(crate) struct ClientMessages {
    pub(crate) cipher_suites: u64,
    /// Suites of TLS 1.2 that are listed over TCP although that version is off.
    pub(crate) older_suites: u64,
    /// Those beside the name, versions, groups, share and PSK modes, which every client sends.
    pub(crate) extensions: &'static [Bytes],
    /// Whether ec_point_formats is added when one of the groups is a plain elliptic curve.
    pub(crate) point_formats_with_curves: bool,
    /// Whether status_request is sent even where no staple is expected.
    pub(crate) always_asks_status: bool,
    /// If not, the server name is the first extension.
    pub(crate) shuffles_extensions: bool,
}

/// What the server adds to the messages that RFC 8446 requires.
#[derive(Debug)]
pub(crate) struct ServerMessages {
    /// Whether the EncryptedExtensions of a full handshake hold an empty server_name.
    pub(crate) acknowledges_name: bool,
    /// Whether they list the server's groups.
    pub(crate) lists_groups: bool,
    /// The cookie of a HelloRetryRequest, which the client sends back.
    pub(crate) cookie: Option<Bytes>,
    /// Those of a CertificateRequest, beside the CA list and compression.
    pub(crate) request_extensions: &'static [Bytes],
}

/// How messages become records, and records writes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Framing {
    /// Whether encrypted handshake messages share records.
    pub(crate) joins_messages: bool,
    /// The most of a message that one record takes.
    pub(crate) fragment: Bytes,
    /// Zeros added to each encrypted record (RFC 8446, 5.4).
    pub(crate) padding: Bytes,
    pub(crate) ramp: Option<Ramp>,
    /// For ClientHellos and the HelloRetryRequest.
    pub(crate) hellos: Writes,
    /// For the two flights that end in a Finished.
    pub(crate) handshake: Writes,
    /// For tickets and application data.
    pub(crate) traffic: Writes,
    pub(crate) cipher_spec: CipherSpec,
}

/// When the ChangeCipherSpec records of RFC 8446, D.4 leave. A server's follows its first hello.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CipherSpec {
    /// The client's opens its second flight: the second hello, or else its answer to the server flight.
    WithSecondFlight,
    /// The same, but it is queued on reading the ServerHello. So it leaves alone unless one read, of at most this
    /// size, brings the whole server flight.
    AfterRead(Bytes),
    /// Each side sends one alone after the ServerHello, even when there was a retry.
    AfterServerHello,
}

/// Records of application data that start small: the nth holds n steps, until the side has sent `until`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ramp {
    pub(crate) step: Bytes,
    pub(crate) until: Bytes,
}

/// The settings for RFC 8879.
#[derive(Debug)]
pub(crate) struct Compressors {
    pub(crate) zlib: Encoder,
    pub(crate) brotli: Encoder,
    pub(crate) zstd: Encoder,
    /// Whether a CertificateRequest offers compression too, so that the client's chain shrinks.
    pub(crate) both_ways: bool,
}

/// The NewSessionTicket messages.
#[derive(Debug)]
pub(crate) struct Tickets {
    pub(crate) count: u8,
    /// Whether a resumed connection gets one at most.
    pub(crate) one_when_resumed: bool,
    pub(crate) nonce: Bytes,
    pub(crate) extensions: &'static [Bytes],
    pub(crate) timing: TicketTiming,
    /// If not, the ticket only names a session that the server keeps.
    pub(crate) holds_session: bool,
    /// The length of the ticket itself.
    pub(crate) length: fn(&Session) -> Result<Bytes>,
}

/// When tickets leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TicketTiming {
    AfterFinished,
    /// In the write of the server flight, unless that asks for a certificate.
    WithServerFlight,
    /// In the server's first write of application data.
    WithResponse,
}

/// What a ticket has to remember.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Session<'a> {
    /// Zero without a name.
    pub(crate) server_name: Bytes,
    /// The length of the secret, which is that of the suite's hash.
    pub(crate) secret: Bytes,
    /// What names the server's application, and whether that has taken up the server name.
    pub(crate) context: (Bytes, bool),
    pub(crate) protocol: Option<&'a str>,
    pub(crate) server_chain: &'a Chain,
    pub(crate) client_chain: Option<&'a Chain>,
}

impl Compressors {
    /// Each library's own default.
    pub(crate) const DEFAULT: Self =
        Self { zlib: Encoder::Zlib(6), brotli: Encoder::Brotli(11), zstd: Encoder::Zstd(3), both_ways: true };

    pub(crate) const fn encoder(&self, algorithm: Compression) -> Encoder {
        match algorithm {
            Compression::Zlib => self.zlib,
            Compression::Brotli => self.brotli,
            Compression::Zstd => self.zstd,
        }
    }
}

impl Session<'_> {
    /// The length of each certificate that the client sent.
    pub(crate) fn client_certificates(&self) -> impl Iterator<Item = Bytes> {
        self.client_chain.into_iter().flat_map(Chain::certificates).map(|certificate| Bytes::of(certificate.der()))
    }
}

/// A DER element with this much content, and a tag of one byte.
pub(crate) fn der_element(content: Bytes) -> Bytes {
    let long_form = if content.0 < 128 { 0 } else { content.0.ilog(256) + 1 };
    Bytes(2 + u64::from(long_form)) + content
}

/// A ticket as RFC 5077, 4 recommends: key name, IV, the state under AES-CBC, and an HMAC-SHA-256.
pub(crate) fn sealed_with_cbc(state: Bytes) -> Bytes {
    const BLOCK: u64 = 16;
    Bytes(16 + BLOCK + (state.0 / BLOCK + 1) * BLOCK) + SHA256
}
