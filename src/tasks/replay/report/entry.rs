//! One handshake of a capture.

use std::{net::SocketAddr, sync::Arc};

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use crate::explain::observed::Ending;
use crate::{
    base::units::{Bytes, Nanos},
    explain::{
        Code, Finding, Fix,
        observed::{Cause, ClientFlight, Input, Loss, PathFacts, Reason},
    },
    model::{
        handshake::MessageKind,
        judge::ModelComparison,
        network::{Side, Transport},
        trace::ladder::Ladder,
    },
    tls::{
        Offer,
        compress::Compression,
        dissect::{Evidence, Version},
    },
};

/// One connection. `None` is unknown. A flood has many, so what they have in common is shared, and lists
/// keep no room to grow.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct CapturedHandshake {
    /// The one in which it starts, where several were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<Arc<str>>,
    pub(crate) transport: Transport,
    pub(crate) stream: u64,
    pub(crate) first_frame: u64,
    /// Since 1970.
    pub(crate) started_ms: Nanos,
    pub(crate) client: SocketAddr,
    pub(crate) server: SocketAddr,
    /// Whether a proxy or server in the capture opened it, beside those that it accepted.
    pub(crate) outgoing: bool,
    pub(crate) ending: Ending,
    /// `None` if it completed.
    pub(crate) ending_reason: Option<Reason>,
    #[serde(flatten)]
    pub(crate) tls: Tls,
    pub(crate) path: PathFacts,
    pub(crate) amplification: Option<AmplificationFactor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) eap: Option<Box<EapUse>>,
    pub(crate) observed: Arc<ExchangeFigures>,
    pub(crate) model: Arc<ExchangeFigures>,
    pub(crate) inputs: Box<[Input]>,
    pub(crate) comparison: ModelComparison,
    /// `None` also for a handshake that failed.
    pub(crate) agrees: Option<bool>,
    /// The causes whose rules the agreement tested. With none, it tested sizes and the count of round trips.
    pub(crate) tested: Box<[Code]>,
    /// The inputs that were searched for until the model fitted, and those that it takes from the capture.
    pub(crate) fitted: Box<[&'static str]>,
    pub(crate) copied: Box<[&'static str]>,
    /// The round trips that this protocol version cannot do without, and their time.
    pub(crate) least_round_trips: u32,
    pub(crate) least_ms: Option<Nanos>,
    /// Largest first. With `least_ms` they add up to the observed `handshake_ms`.
    pub(crate) causes: Box<[Cause]>,
    pub(crate) client_flight: Option<Box<ClientFlight>>,
    pub(crate) ruled_out: Box<[Code]>,
    pub(crate) losses: Box<[Loss]>,
    /// For the slowest handshakes, where the capture shows the chain. Each cause has its own fix besides.
    pub(crate) chain_fixes: Box<[Fix]>,
    pub(crate) migration: Option<Box<Migration>>,

    pub(crate) notes: Box<[Finding]>,
    /// The server's certificates in DER, where they are visible and were asked for.
    #[serde(skip)]
    pub(crate) chain: Option<Vec<Vec<u8>>>,
}

impl CapturedHandshake {
    /// Sorts those that hung first, then the slowest.
    pub(crate) fn rank(&self) -> impl Ord + Copy + Send + use<> {
        (
            self.ending != Ending::Unfinished,
            std::cmp::Reverse(self.observed.handshake_ms),
            self.started_ms,
            self.first_frame,
        )
    }

    /// Those of the handshake, and then those of the client's flight.
    pub(crate) fn all_causes(&self) -> impl Iterator<Item = &Cause> {
        self.causes.iter().chain(self.client_flight.iter().flat_map(|flight| &flight.causes))
    }
}

/// What the messages say.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Tls {
    pub(crate) version: Option<Version>,
    /// Whether the order of the records gives it, for want of a ServerHello.
    pub(crate) version_inferred: bool,
    /// Raw from the wire, as is `alpn`.
    pub(crate) sni: Option<String>,
    pub(crate) alpn: Option<String>,
    pub(crate) cipher_suite: Option<u16>,
    pub(crate) cipher_suite_name: Option<Box<str>>,
    pub(crate) group: Option<u16>,
    pub(crate) group_name: Option<Box<str>>,
    pub(crate) signature_scheme: Option<u16>,
    pub(crate) signature_scheme_name: Option<Box<str>>,
    pub(crate) decrypted: bool,
    pub(crate) hello_retry: bool,
    pub(crate) resumed: bool,
    pub(crate) early_data_offered: bool,
    pub(crate) early_data_accepted: Option<bool>,
    pub(crate) ech_offered: bool,
    /// What the first ClientHello lists, where the capture has all of it.
    pub(crate) offer: Option<Arc<Offer>>,
    pub(crate) client_hello_bytes: Option<Bytes>,
    pub(crate) client_hello_segments: Option<u32>,
    pub(crate) certificate_message_bytes: Option<Bytes>,
    pub(crate) certificate_evidence: Option<Evidence>,
    pub(crate) certificate_count: Option<usize>,
    pub(crate) client_certificate_message_bytes: Option<Bytes>,
    pub(crate) staple_bytes: Option<Bytes>,
    pub(crate) compression: CompressionUse,
    pub(crate) server_flight_bytes: Option<Bytes>,
    pub(crate) client_flight_bytes: Option<Bytes>,
    pub(crate) messages: Box<[MessageRow]>,
}

/// Certificate compression (RFC 8879) on one connection.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct CompressionUse {
    pub(crate) offered: Option<Vec<Compression>>,
    pub(crate) used: Option<bool>,
    pub(crate) algorithm: Option<Compression>,
    /// What it saved, or if it went unused what `algorithm` would have.
    pub(crate) saves_bytes: Option<Bytes>,
}

/// One message, in the order of the conversation.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct MessageRow {
    pub(crate) from: Side,
    pub(crate) kind: MessageKind,
    pub(crate) bytes: Bytes,
    pub(crate) evidence: Evidence,
}

/// One EAP-TLS authentication.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct EapUse {
    /// `RADIUS` or `EAPOL`.
    pub(crate) carrier: &'static str,
    /// Raw from the wire.
    pub(crate) station: String,
    /// The supplicant's packets without repeats, its identity included.
    pub(crate) requests: u32,
    pub(crate) largest_request_bytes: Option<Bytes>,
    pub(crate) largest_reply_bytes: Option<Bytes>,
}

/// What a QUIC server sent before the client's address was validated.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct AmplificationFactor {
    pub(crate) received_bytes: Bytes,
    pub(crate) sent_bytes: Bytes,
    pub(crate) factor: f64,
    /// Whether a token or a Retry lifted the limit.
    pub(crate) validated: bool,
}

/// The same figures for the capture and for the model.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct ExchangeFigures {
    pub(crate) server_segment_sizes: Vec<Bytes>,
    /// When each reached the client. `None`: lost.
    pub(crate) server_segment_arrivals_ms: Vec<Option<Nanos>>,
    /// Empty for the model. `None`: not in the capture.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) server_segment_frames: Vec<Option<u64>>,
    /// As the packets show them. Losses and a slow link blur the count.
    pub(crate) round_trips: Option<u32>,
    pub(crate) handshake_ms: Option<Nanos>,
    /// `handshake_ms` at the capture point, as the timestamps give it. The rest is the inferred way to the client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) captured_ms: Option<Nanos>,
    pub(crate) complete_ms: Option<Nanos>,
    /// Until `complete_ms`.
    pub(crate) retransmissions: u32,
    /// Only on request, and only for the slowest handshakes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ladder: Option<Ladder>,
}

impl ExchangeFigures {
    /// Whether it holds nothing, as for a hello that got no answer.
    pub(crate) fn is_empty(&self) -> bool {
        let Self { round_trips: None, handshake_ms: None, captured_ms: None, complete_ms: None, ladder: None, .. } =
            self
        else {
            return false;
        };
        self.retransmissions == 0 && self.server_segment_sizes.is_empty()
    }
}

/// The model of the same connection with another chain or key exchange.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Migration {
    /// The flags that describe it.
    pub(crate) change: String,
    /// Whether a typical chain stands in for one that the capture does not show.
    pub(crate) chain_assumed: bool,
    /// False if the captured client and the changed server do not agree. It then has no round trips and no time.
    pub(crate) connects: bool,
    /// Sentences on the roots that it needs, and on what is below the policy.
    pub(crate) conditions: Vec<String>,
    /// Why not, as a clause.
    pub(crate) refusal: Option<String>,
    /// What the ClientHello lacks.
    pub(crate) not_offered: Vec<String>,
    /// The time once both ends have TLS 1.3 and the algorithms.
    pub(crate) upgraded_ms: Option<Nanos>,
    pub(crate) server_flight_bytes: Bytes,
    pub(crate) server_segments: usize,
    pub(crate) round_trips: Option<u32>,
    pub(crate) handshake_ms: Option<Nanos>,
    /// The model of the connection as it was, on the same terms.
    pub(crate) baseline_round_trips: Option<u32>,
    pub(crate) baseline_ms: Option<Nanos>,
}
