//! What `choose` reports.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::units::Bytes,
    explain::Fix,
    tasks::{Inputs, Versions},
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Choices {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    pub(crate) verdict: String,
    pub(crate) notes: Vec<String>,
    /// How many mixes were run, each in every scenario until one failed.
    pub(crate) tried: usize,
    /// The strongest first.
    pub(crate) choices: Vec<Choice>,
    /// Where no mix that is post-quantum throughout fits: what makes the smallest one fit, mildest first.
    pub(crate) least_changes: Vec<Fix>,
    #[serde(flatten)]
    pub(crate) inputs: Inputs,
}

/// A mix that connects and costs no round trip. Its figures are the worst of all scenarios.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Choice {
    pub(crate) flags: Vec<String>,
    /// The NIST level of its weakest key, the client's included. 0 if one is classical.
    pub(crate) security_level: u8,
    /// The keys from the leaf up.
    pub(crate) algorithms: Vec<&'static str>,
    pub(crate) client_algorithms: Option<Vec<&'static str>>,
    pub(crate) server_flight_bytes: Bytes,
    pub(crate) headroom_bytes: Option<Bytes>,
    pub(crate) round_trips: u32,
    /// The common clients that could not connect.
    pub(crate) failing_clients: Vec<String>,
    /// What it rests on: a root, a least version, a library.
    pub(crate) conditions: Vec<String>,
    /// Those, and other sentences that qualify it: who is left out or gets the second chain, and what happens over QUIC.
    pub(crate) notes: Vec<String>,
}
