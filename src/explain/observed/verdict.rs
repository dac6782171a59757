//! What a diagnosis concludes, as plain data.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::{
        text::{Origin, named_enum},
        units::{BitRate, Bytes, Nanos},
    },
    explain::{Code, Proposal},
    model::{
        network::Side,
        trace::{Resend, Vantage},
    },
};

named_enum! {
    /// How a loss shows in the capture.
    LossSign {
        /// The packet is in the capture, and the peer did not acknowledge it.
        Unacknowledged = "unacknowledged",
        SequenceGap = "sequence-gap",
        SkippedIpId = "skipped-ip-id",
        /// A pause as long as the sender's probe timer.
        ProbePause = "probe-pause",
        /// The peer repeated the packet that this one answers.
        RepeatedRequest = "repeated-request",
    }
}

/// One cause with the time that it took.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Cause {
    pub(crate) code: Code,
    pub(crate) ms: Nanos,
    /// The frames before and after each wait.
    pub(crate) frames: Vec<u64>,
    pub(crate) message: String,
    pub(crate) fix: Option<Box<CauseFix>>,
}

/// What takes one cause away. It has figures only where the model reproduces the handshake.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct CauseFix {
    #[serde(flatten)]
    pub(crate) proposal: Proposal,
    pub(crate) action: String,
    /// Whether its saving is owed to one rule of the model alone.
    #[serde(skip)]
    pub(super) is_one_change: bool,
    pub(crate) handshake_ms: Option<Nanos>,
    /// For a cause in the client's flight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) complete_ms: Option<Nanos>,
    /// Against the model as it stands, and never more than the cause took. `None` also if that never finishes.
    pub(crate) saves_ms: Option<Nanos>,
}

/// With mutual TLS 1.3, the time from `handshake_ms` until the server has received the client's Finished.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct ClientFlight {
    pub(crate) segments: usize,
    pub(crate) ms: Nanos,
    /// One crossing of the path.
    pub(crate) least_ms: Nanos,
    /// Whether the model gives the observed `complete_ms`.
    pub(crate) agrees: Option<bool>,
    /// Largest first. With `least_ms` they add up to `ms`.
    pub(crate) causes: Vec<Cause>,
}

/// A packet that did not arrive.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Loss {
    /// Its name as `--drop` takes it.
    pub(crate) packet: String,
    pub(crate) from: Side,
    pub(crate) payload_bytes: Bytes,
    /// `None` if it was lost before the capture point.
    pub(crate) frame: Option<u64>,
    pub(crate) shown_by: LossSign,
    pub(crate) recovered_by: Option<Resend>,
    pub(crate) recovery_frame: Option<u64>,
}

/// One input of the model.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Input {
    /// The flag that sets it, without its dashes, where there is one.
    pub(crate) name: &'static str,
    pub(crate) value: String,
    pub(crate) source: Origin,
}

/// What the capture shows of the path and the server's transport. No flag changes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub(crate) struct PathFacts {
    /// `None` without packets in both directions.
    pub(crate) vantage: Option<Vantage>,
    pub(crate) rtt_ms: Option<Nanos>,
    /// By how much it was seen to vary.
    pub(crate) rtt_spread_ms: Option<Nanos>,
    /// The payload of a full segment from the server; over QUIC, its largest datagram.
    pub(crate) mss_bytes: Option<Bytes>,
    /// Known only if the flight filled it.
    pub(crate) initcwnd: Option<u32>,
    /// The segments that the server sent before any was acknowledged.
    pub(crate) initcwnd_at_least: Option<u32>,
    /// `None` if the link was too fast to show.
    pub(crate) rate_bps: Option<BitRate>,
    /// The MTU that an ICMP message named.
    pub(crate) icmp_mtu: Option<Bytes>,
}
