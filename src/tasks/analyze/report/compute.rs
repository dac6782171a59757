//! What device profiles add to an analysis.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::units::{Bytes, Micros, Nanos},
    model::network::Side,
    scenario::device::{Millijoules, Operation},
};

/// The time to each milestone split into network and compute, and each device's work.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Compute {
    pub(crate) handshake: Option<Split>,
    pub(crate) complete: Option<Split>,
    pub(crate) response: Option<Split>,
    /// The sides that have a profile.
    pub(crate) devices: Vec<DeviceCost>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct Split {
    pub(crate) total_ms: Nanos,
    /// What the same connection takes with no compute time.
    pub(crate) network_ms: Nanos,
    /// The rest: the compute that nothing hides, and any time-out that it sets off.
    pub(crate) compute_ms: Nanos,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct DeviceCost {
    pub(crate) side: Side,
    pub(crate) profile: String,
    pub(crate) source: Option<String>,
    /// All its operations, whether or not a milestone waits for them.
    pub(crate) compute_ms: Nanos,
    pub(crate) operations: Vec<OperationCost>,
    pub(crate) energy_estimate: EnergyEstimate,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct OperationCost {
    pub(crate) algorithm: String,
    pub(crate) implementation: Option<String>,
    pub(crate) operation: Operation,
    pub(crate) count: u32,
    pub(crate) each_us: Micros,
    /// The factor that the profile's scales put into `each_us`.
    pub(crate) scale: f64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct EnergyEstimate {
    pub(crate) total_mj: Option<Millijoules>,
    pub(crate) compute_mj: Option<Millijoules>,
    pub(crate) idle_mj: Option<Millijoules>,
    pub(crate) send_mj: Option<Millijoules>,
    pub(crate) receive_mj: Option<Millijoules>,
    pub(crate) sent_bytes: Bytes,
    pub(crate) received_bytes: Bytes,
    /// The keys of `[power]` that the profile lacks.
    pub(crate) missing: Vec<&'static str>,
}
