//! What `choose` reports.

use serde::Serialize;

use crate::{base::units::Bytes, commands::Versions, explain::Fix};

#[derive(Serialize)]
pub(super) struct Choices {
    #[serde(flatten)]
    pub(super) versions: Versions,
    pub(super) verdict: String,
    pub(super) notes: Vec<String>,
    /// How many mixes were run, each in every scenario until one failed.
    pub(super) tried: usize,
    /// The strongest first.
    pub(super) choices: Vec<Choice>,
    /// Where no mix that is post-quantum throughout fits: what makes the smallest one fit, mildest first.
    pub(super) least_changes: Vec<Fix>,
    pub(super) assumed: Vec<String>,
}

/// A mix that connects and costs no round trip. Its figures are the worst of all scenarios.
#[derive(Clone, Serialize)]
pub(super) struct Choice {
    pub(super) flags: Vec<String>,
    /// The NIST level of its weakest key, the client's included. 0 if one is classical.
    pub(super) security_level: u8,
    /// The keys from the leaf up.
    pub(super) algorithms: Vec<&'static str>,
    pub(super) client_algorithms: Option<Vec<&'static str>>,
    pub(super) server_flight_bytes: Bytes,
    pub(super) headroom_bytes: Option<Bytes>,
    pub(super) round_trips: u32,
    /// The common clients that could not connect.
    pub(super) failing_clients: Vec<String>,
    /// Sentences that qualify it: who is left out or gets the second chain, and what happens over QUIC.
    pub(super) notes: Vec<String>,
}
