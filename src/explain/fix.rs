//! A proposal with the figures that the engine gives for it.

use schemars::JsonSchema;
use serde::Serialize;

use super::Proposal;
use crate::{
    base::units::{Bytes, Nanos},
    model::trace::Timing,
    scenario::Prediction,
};

/// A change, and the figures that the same command gives with its flags added.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Fix {
    #[serde(flatten)]
    pub(crate) proposal: Proposal,
    pub(crate) client_hello_bytes: Bytes,
    pub(crate) server_flight_bytes: Bytes,
    pub(crate) server_segments: usize,
    pub(crate) round_trips: Option<u32>,
    /// Those that the client's chain adds after them.
    pub(crate) client_chain_round_trips: u32,
    pub(crate) handshake_ms: Option<Nanos>,
    pub(crate) complete_ms: Option<Nanos>,
    /// What it gains, in a few words.
    pub(crate) effect: String,
}

impl Fix {
    pub(crate) fn new(proposal: Proposal, effect: String, after: &Prediction, timing: Timing) -> Self {
        Self {
            proposal,
            client_hello_bytes: after.client_hello_bytes(),
            server_flight_bytes: after.flight_bytes(),
            server_segments: after.segments(),
            round_trips: after.round_trips,
            client_chain_round_trips: after.client_round_trips,
            handshake_ms: timing.handshake,
            complete_ms: timing.complete,
            effect,
        }
    }

    pub(crate) fn all_round_trips(&self) -> Option<u32> {
        self.round_trips.map(|trips| trips + self.client_chain_round_trips)
    }
}
