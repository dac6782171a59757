//! How a TLS library lays out what it sends: records, writes and tickets.
//!
//! The values are each library's `[program.stack]` in `programs/`. The rules that they select are here.

mod obstacle;
mod ticket;
mod writes;

pub(crate) use obstacle::{can_precompress, compression_is_blocked, compression_obstacles};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
pub(super) use ticket::Session;
pub(crate) use ticket::{TicketFormat, TicketTiming, Tickets};
pub(crate) use writes::Writes;

use super::compress::{Compression, Encoder};
use crate::{base::units::Bytes, model::network::Transport};

/// The most plaintext in a record (RFC 8446, 5.1).
pub(crate) const FULL_FRAGMENT: Bytes = Bytes(16_384);
/// The smallest limit on a record that a peer may ask for (RFC 8449, 4).
const MIN_FRAGMENT: Bytes = Bytes(64);
pub(crate) const SHA256: Bytes = Bytes(32);
pub(crate) const SHA384: Bytes = Bytes(48);

/// One library's layout, in either role.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stack {
    /// The library's name and title, without a version.
    #[serde(skip_deserializing)]
    pub(crate) name: String,
    #[serde(skip)]
    pub(crate) title: String,
    pub(crate) source: String,
    /// The transports over which a test compares the plan with the real library.
    #[serde(default)]
    pub(crate) verified: Vec<Transport>,
    pub(crate) framing: Framing,
    /// The cookie of a HelloRetryRequest, which the client sends back.
    pub(in crate::tls) cookie_bytes: Option<u16>,
    /// The length of the body of each extension of a CertificateRequest, apart from the CA list and compression.
    pub(in crate::tls) request_extensions: Vec<u16>,
    /// Whether a CertificateRequest offers compression too, so that the client's chain shrinks.
    #[serde(default)]
    pub(in crate::tls) compresses_client_chain: bool,
    #[serde(default)]
    uses_zlib_rs: bool,
    pub(crate) tickets: Tickets,
    pub(in crate::tls) tls12: Tls12Layout,
}

/// How messages become records, and records become writes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Framing {
    /// Whether encrypted handshake messages share records.
    #[serde(default)]
    pub(crate) joins_messages: bool,
    /// The most of a message that one record takes.
    #[serde(rename = "fragment_bytes", default = "full_fragment", deserialize_with = "fragment")]
    pub(crate) fragment: Bytes,
    /// Zeros added to each encrypted record (RFC 8446, 5.4).
    #[serde(rename = "padding_bytes", default, deserialize_with = "length")]
    pub(crate) padding: Bytes,
    pub(crate) ramp: Option<Ramp>,
    /// For ClientHellos and the HelloRetryRequest.
    pub(crate) hellos: Writes,
    /// For the two flights that end in a Finished.
    pub(crate) handshake: Writes,
    /// For tickets and application data.
    pub(crate) traffic: Writes,
    #[serde(default)]
    pub(crate) cipher_spec: CipherSpec,
}

/// When the ChangeCipherSpec records of RFC 8446, D.4 are sent. A server's follows its first hello.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CipherSpec {
    /// The client's opens its second flight: the second ClientHello, or else its answer to the server flight.
    #[default]
    WithSecondFlight,
    /// The same, but it is queued on reading the ServerHello. So it is written alone unless one read, of at most this
    /// size, brings the whole server flight.
    AfterRead(#[serde(deserialize_with = "length")] Bytes),
    /// Each side sends one alone after the ServerHello, even after a HelloRetryRequest.
    AfterServerHello,
}

/// Records of application data that start small: the nth holds n steps, until the side has sent `until`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ramp {
    #[serde(rename = "step_bytes", deserialize_with = "fragment")]
    pub(crate) step: Bytes,
    #[serde(rename = "until_bytes", deserialize_with = "length")]
    pub(crate) until: Bytes,
}

/// What a library puts into the messages of TLS 1.2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tls12Layout {
    /// If not, only a ClientHello that resumes has one.
    pub(crate) always_sends_session_id: bool,
    /// Whether a ClientHello without TLS 1.3 still lists finite-field groups.
    pub(crate) lists_finite_field_groups: bool,
    pub(crate) point_formats: PointFormats,
    /// Whether a ServerHello has a session ID although a ticket follows.
    pub(crate) names_ticket_sessions: bool,
    /// Whether the server's messages through ServerHelloDone share records.
    pub(crate) joins_first_flight: bool,
    /// The two counts of a CertificateRequest.
    pub(crate) certificate_types: u8,
    pub(crate) request_schemes: u8,
    /// Whether a resumed session gets a new ticket.
    pub(crate) renews_ticket: bool,
}

/// Which ServerHellos hold ec_point_formats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PointFormats {
    Always,
    FullHandshakes,
    #[default]
    Never,
}

impl Stack {
    /// Each codec at its own default level, which is what the libraries use.
    pub(crate) fn encoder(&self, algorithm: Compression) -> Encoder {
        match algorithm {
            Compression::Zlib if self.uses_zlib_rs => Encoder::RustlsZlib,
            Compression::Zlib => Encoder::Zlib(6),
            Compression::Brotli => Encoder::Brotli(11),
            Compression::Zstd => Encoder::Zstd(3),
        }
    }

    /// How it writes a server or client flight.
    pub(crate) fn writes(&self) -> Writes {
        self.framing.handshake
    }
}

fn full_fragment() -> Bytes {
    FULL_FRAGMENT
}

fn length<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    u32::deserialize(deserializer).map(|length| Bytes(length.into()))
}

fn fragment<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    Some(length(deserializer)?)
        .filter(|length| (MIN_FRAGMENT..=FULL_FRAGMENT).contains(length))
        .ok_or_else(|| de::Error::custom(format_args!("a record holds from {MIN_FRAGMENT} to {FULL_FRAGMENT}")))
}
