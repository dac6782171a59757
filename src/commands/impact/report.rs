//! What `impact` reports. Percentages are of all connections, those of unknown clients included.

use serde::Serialize;

use crate::{base::units::Nanos, commands::Versions};

#[derive(Serialize)]
pub(super) struct Impact {
    #[serde(flatten)]
    pub(super) versions: Versions,
    pub(super) source: String,
    /// `None` for the assumed mix.
    pub(super) visitors: Option<String>,
    pub(super) verdict: String,
    pub(super) notes: Vec<String>,
    /// Of the first `--to`.
    #[serde(flatten)]
    pub(super) first: Effect,
    pub(super) unknown_percent: f64,
    /// Each `--to`, followed by what softens it.
    pub(super) changes: Vec<ChangeEffect>,
    /// The commonest ones.
    pub(super) unknown_agents: Vec<UnknownAgent>,
    pub(super) bad_rows: Vec<BadRows>,
    pub(super) assumed: Vec<String>,
}

/// What a change does to some connections.
#[derive(Clone, Serialize)]
pub(super) struct Effect {
    pub(super) connections: u64,
    pub(super) cannot_connect_percent: f64,
    /// The part of those that cannot connect today either.
    pub(super) cannot_connect_today_percent: f64,
    /// Those that wait at least half a round trip longer, or 40 ms.
    pub(super) slower_percent: f64,
    /// Of those that connect before and after.
    pub(super) added_ms: Added,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Added {
    pub(super) p50: Option<Nanos>,
    pub(super) p95: Option<Nanos>,
    pub(super) p99: Option<Nanos>,
}

#[derive(Serialize)]
pub(super) struct ChangeEffect {
    pub(super) title: String,
    pub(super) flags: Vec<String>,
    /// Whether it is a `--to` with TLS 1.3, a second chain or a larger window.
    pub(super) is_remedy: bool,
    #[serde(flatten)]
    pub(super) effect: Effect,
    /// The commonest first. Their percentages are of their own connections.
    pub(super) by_client: Vec<ClientEffect>,
}

#[derive(Serialize)]
pub(super) struct ClientEffect {
    pub(super) client: String,
    #[serde(flatten)]
    pub(super) effect: Effect,
    /// Why most of those fail that do.
    pub(super) reason: Option<String>,
}

#[derive(Serialize)]
pub(super) struct UnknownAgent {
    /// Foreign text.
    pub(super) agent: String,
    pub(super) connections: u64,
}

#[derive(Serialize)]
pub(super) struct BadRows {
    pub(super) fault: String,
    pub(super) rows: u64,
    /// Its line, or in a capture its frame.
    pub(super) first: u64,
}

/// `25%`, with a decimal where rounding would hide something.
pub(super) fn percent(share: f64) -> String {
    match share {
        0.0 | 100.0 => format!("{share}%"),
        ..0.1 => "under 0.1%".into(),
        99.9.. => "over 99.9%".into(),
        ..10.0 | 99.0.. => format!("{share:.1}%").replace(".0%", "%"),
        _ => format!("{share:.0}%"),
    }
}
