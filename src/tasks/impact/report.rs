//! What `impact` reports. Percentages are of all connections, those of unknown clients included.

use schemars::JsonSchema;
use serde::Serialize;

use super::visitors::Counts;
use crate::{
    base::units::Nanos,
    tasks::{Inputs, Versions},
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Impact {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    pub(crate) source: String,
    /// The files, with commas between them. `None` for the assumed mix.
    pub(crate) visitors: Option<String>,
    pub(crate) visitor_files: Vec<String>,
    /// What `connections` counts, and what the shares are of.
    pub(crate) counts: Counts,
    /// Those of a known client whose RTT the files do not give.
    pub(crate) assumed_rtt_percent: f64,
    pub(crate) verdict: String,
    pub(crate) notes: Vec<String>,
    /// Of the first `--to`.
    #[serde(flatten)]
    pub(crate) first: Effect,
    /// Each `--to`, followed by what softens it.
    pub(crate) changes: Vec<ChangeEffect>,
    /// The commonest ones.
    pub(crate) unknown_agents: Vec<UnknownAgent>,
    pub(crate) bad_rows: Vec<BadRows>,
    #[serde(flatten)]
    pub(crate) inputs: Inputs,
}

/// What a change does to some connections.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Effect {
    pub(crate) connections: u64,
    pub(crate) cannot_connect_percent: f64,
    /// The part of those that cannot connect today either.
    pub(crate) cannot_connect_today_percent: f64,
    /// Those of clients that are not known, or not known to connect. They are in no other figure.
    pub(crate) unknown_percent: f64,
    /// Those that wait at least half a round trip longer, or 40 ms.
    pub(crate) slower_percent: f64,
    /// Those that connect, and rely on post-quantum keys alone for authentication.
    pub(crate) post_quantum_percent: f64,
    /// Those of browsers that the change refuses over QUIC, and that connect over TCP.
    pub(crate) falls_back_percent: f64,
    /// Of those that connect before and after.
    pub(crate) added_ms: Added,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct Added {
    pub(crate) p50: Option<Nanos>,
    pub(crate) p95: Option<Nanos>,
    pub(crate) p99: Option<Nanos>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct ChangeEffect {
    pub(crate) title: String,
    pub(crate) flags: Vec<String>,
    /// What the fixes among its flags ask of the operator.
    #[serde(skip)]
    pub(crate) actions: Vec<String>,
    /// Sentences on the roots that it rests on, and on what falls below the policy.
    pub(crate) conditions: Vec<String>,
    /// Whether it is a `--to` with fixes.
    pub(crate) is_remedy: bool,
    #[serde(flatten)]
    pub(crate) effect: Effect,
    /// The commonest first. Their percentages are of their own connections.
    pub(crate) by_client: Vec<ClientEffect>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct ClientEffect {
    pub(crate) client: String,
    #[serde(flatten)]
    pub(crate) effect: Effect,
    /// Why most of those fail that do.
    pub(crate) reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct UnknownAgent {
    /// Foreign text.
    pub(crate) agent: String,
    pub(crate) connections: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct BadRows {
    pub(crate) fault: String,
    pub(crate) rows: u64,
    /// Its line, or in a capture its frame.
    pub(crate) first: u64,
    /// That of the first.
    pub(crate) file: String,
}

/// `25%`, with a decimal where rounding would hide something.
pub(crate) fn percent(share: f64) -> String {
    match share {
        0.0 | 100.0 => format!("{share}%"),
        ..0.1 => "under 0.1%".into(),
        99.9.. => "over 99.9%".into(),
        ..10.0 | 99.0.. => format!("{share:.1}%").replace(".0%", "%"),
        _ => format!("{share:.0}%"),
    }
}
