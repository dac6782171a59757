//! The figures of one chain in one scenario, from its bytes to its round trips.

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use crate::pki::chain::FieldSizes;
use crate::{
    base::units::{Bytes, Nanos, Segments},
    model::{
        handshake::{FlightKind, MessageKind},
        network::{Side, Transport},
    },
    pki::chain::Level,
    tls::compress::Compression,
};

/// One column of a comparison.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Figures {
    pub(crate) chain: ChainSizes,
    /// Always all three algorithms.
    pub(crate) compression: Vec<Compressed>,
    pub(crate) handshake: Flights,
    pub(crate) transport: Delivery,
}

/// The chain as it is sent.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct ChainSizes {
    /// Such as `ML-DSA-65`, or `P-256 under ML-DSA-65`.
    pub(crate) algorithms: String,
    pub(crate) certificates: Vec<CertificateSizes>,
    pub(crate) staple_bytes: Bytes,
    /// Uncompressed.
    pub(crate) certificate_message_bytes: Bytes,
    /// Keys and signatures, which look random to a compressor.
    pub(crate) incompressible_bytes: Bytes,
    /// Whether some key or signature is filler of the right size.
    pub(crate) size_only: bool,
}

impl ChainSizes {
    pub(crate) fn leaf(&self) -> Option<&CertificateSizes> {
        self.certificates.iter().find(|certificate| certificate.role == Level::Leaf)
    }
}

/// One certificate. Its names are foreign text.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct CertificateSizes {
    pub(crate) subject: String,
    pub(crate) issuer: String,
    pub(crate) role: Level,
    pub(crate) key_algorithm: String,
    pub(crate) signature_algorithm: String,
    pub(crate) der_bytes: Bytes,
    pub(crate) fields: FieldSizes,
}

/// The Certificate message under one algorithm of RFC 8879. Savings are against no compression, and may be negative.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Compressed {
    pub(crate) algorithm: Compression,
    pub(crate) message_bytes: Bytes,
    pub(crate) saved_bytes: i64,
    pub(crate) saved_percent: f64,
    /// Whether the stack can send it. If not, it saves no segment.
    pub(crate) supported: bool,
    pub(crate) saved_segments: i64,
    pub(crate) saved_round_trips: Option<i64>,
}

/// What the two sides send.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Flights {
    /// The last ClientHello.
    pub(crate) client_hello_bytes: Bytes,
    pub(crate) server_flight_bytes: Bytes,
    pub(crate) client_flight_bytes: Bytes,
    /// The largest message or record that the client must hold.
    pub(crate) client_buffer_bytes: Bytes,
    pub(crate) server_buffer_bytes: Bytes,
    pub(crate) flights: Vec<FlightSizes>,
}

/// One flight as messages, records and writes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct FlightSizes {
    pub(crate) from: Side,
    pub(crate) kind: FlightKind,
    pub(crate) bytes: Bytes,
    pub(crate) messages: Vec<MessageSize>,
    pub(crate) record_sizes: Vec<Bytes>,
    pub(crate) write_sizes: Vec<Bytes>,
}

/// One message, with its 4-byte header.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct MessageSize {
    pub(crate) name: MessageKind,
    pub(crate) bytes: Bytes,
}

/// What the network makes of the flights. A time of `None` was never reached.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Delivery {
    pub(crate) protocol: Transport,
    pub(crate) server_segment_sizes: Vec<Bytes>,
    pub(crate) client_segment_sizes: Vec<Bytes>,
    pub(crate) initcwnd: Segments,
    /// The least window that the server flight never waits for.
    pub(crate) smallest_initcwnd: Option<Segments>,
    /// QUIC only, and only while the address is not validated.
    pub(crate) amplification: Option<AmplificationBudget>,
    pub(crate) round_trips: Option<u32>,
    pub(crate) least_round_trips: u32,
    /// Those that the client's chain adds after them, before the server has it.
    pub(crate) client_chain_round_trips: u32,
    /// The most that the Certificate message can grow before `round_trips` first rises, or it passes a limit.
    pub(crate) headroom_bytes: Option<Bytes>,
    /// What it must lose to take as few round trips as the smallest chain would.
    pub(crate) excess_bytes: Option<Bytes>,
    pub(crate) handshake_ms: Option<Nanos>,
    /// Its least and most over the phases of the hosts' timers, without random loss.
    pub(crate) handshake_ms_range: Option<[Nanos; 2]>,
    /// The ways that this trial can go, by the phases of the timers.
    pub(crate) outcomes: Vec<crate::model::sim::Branch>,
    pub(crate) complete_ms: Option<Nanos>,
    /// `handshake_ms` if no packet is lost.
    pub(crate) lossless_handshake_ms: Option<Nanos>,
    /// The same of `complete_ms`.
    pub(crate) lossless_complete_ms: Option<Nanos>,
    /// Where no rate is given: the lossless time at 10 Mbit/s, with a client's chain until the server has that.
    pub(crate) ordinary_link_ms: Option<Nanos>,
    pub(crate) retransmissions: u32,
    /// Under `--loss` or `--drop`, the one draw that the times above belong to.
    pub(crate) trial: Option<Draw>,
}

impl Delivery {
    /// `13 segments` or `14 datagrams`.
    pub(crate) fn packets(&self) -> String {
        self.protocol.packets(self.server_segment_sizes.len())
    }

    /// With those that the client's chain adds.
    pub(crate) fn all_round_trips(&self) -> Option<u32> {
        self.round_trips.map(|trips| trips + self.client_chain_round_trips)
    }

    /// Until the server is done, or else until the client holds its flight.
    pub(crate) fn lossless_ms(&self, until_complete: bool) -> Option<Nanos> {
        if until_complete { self.lossless_complete_ms } else { self.lossless_handshake_ms }
    }

    /// Whether the handshake goes on for a round trip or more after `handshake_ms`.
    pub(crate) fn waits_for_client(&self) -> bool {
        self.all_round_trips() > self.round_trips
    }

    /// `8,800 B left` or `2,500 B too many`.
    pub(crate) fn headroom(&self) -> Option<String> {
        let excess = self.excess_bytes.map(|bytes| format!("{bytes} too many"));
        excess.or_else(|| self.headroom_bytes.map(|bytes| format!("{bytes} left")))
    }
}

/// What a QUIC server may send before the client's address is validated, in UDP payload bytes.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct AmplificationBudget {
    pub(crate) budget_bytes: Bytes,
    pub(crate) flight_bytes: Bytes,
    /// Negative when the flight is over the budget.
    pub(crate) margin_bytes: i64,
}

/// One draw of the random losses.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct Draw {
    pub(crate) seed: u64,
    pub(crate) number: u64,
    pub(crate) lost_packets: usize,
}
