//! The handshakes of a capture, each beside the model and with its time explained.

mod entry;

use std::sync::Arc;

pub(crate) use entry::*;
use serde::Serialize;

use crate::{
    base::{text::counted, units::Nanos},
    explain::Code,
    tasks::Versions,
};

/// The result of `replay`.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Replay {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    pub(crate) capture: Capture,
    /// The busiest first.
    pub(crate) servers: Vec<ServerSummary>,
    /// In the order of their first frames.
    pub(crate) handshakes: Entries,
}

/// The file as a whole.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Capture {
    pub(crate) frames: u64,
    /// Selected or not.
    pub(crate) handshakes: u64,
    /// What it holds, in words.
    pub(crate) contents: String,
    pub(crate) warnings: Vec<CaptureWarning>,
}

/// A remark with a stable code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct CaptureWarning {
    pub(crate) code: &'static str,
    pub(crate) message: String,
}

/// The handshakes with one server name, or without a name to one address.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ServerSummary {
    /// Raw from the wire.
    pub(crate) name: String,
    pub(crate) handshakes: u64,
    /// Those that were refused or never finished.
    pub(crate) failed: u64,
    pub(crate) disagreements: u64,
    pub(crate) handshake_ms: Percentiles,
    /// The same after `--to`.
    pub(crate) migrated_ms: Option<Percentiles>,
    /// Largest first.
    pub(crate) causes: Vec<CauseTotal>,
}

/// A percentile is withheld unless at least one handshake could lie above it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Percentiles {
    pub(crate) p50: Option<Nanos>,
    pub(crate) p95: Option<Nanos>,
    pub(crate) p99: Option<Nanos>,
    pub(crate) max: Option<Nanos>,
}

/// One cause over many handshakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct CauseTotal {
    pub(crate) code: Code,
    pub(crate) handshakes: u64,
    pub(crate) total_ms: Nanos,
}

/// An entry is large, and in a box it stays where it is while their list grows and is sorted.
pub(crate) type Entries = Vec<Box<CapturedHandshake>>;

impl Replay {
    /// Up to `count` handshakes: those that hung first, then the slowest.
    pub(crate) fn slowest(&self, count: usize) -> Vec<&CapturedHandshake> {
        let mut entries: Vec<&CapturedHandshake> = self.handshakes.iter().map(Box::as_ref).collect();
        entries.sort_by_key(|entry| entry.rank());
        entries.truncate(count);
        entries
    }

    pub(crate) fn drop_ladders(&mut self) {
        for entry in self.handshakes.iter_mut().filter(|entry| entry.observed.ladder.is_some()) {
            for figures in [&mut entry.observed, &mut entry.model] {
                Arc::make_mut(figures).ladder = None;
            }
        }
    }

    /// What `--check` asks: the model was compared with at least one handshake, and disagrees with none.
    pub(crate) fn check(&self) -> Result<(), String> {
        let count = |verdict| self.handshakes.iter().filter(|entry| entry.agrees == Some(verdict)).count() as u64;
        match (count(true), count(false)) {
            (0, 0) => Err("no handshake shows enough to be compared with the model".into()),
            (_, 0) => Ok(()),
            (good, bad) => Err(format!("the model disagrees with {bad} of {}", counted(good + bad, "handshake"))),
        }
    }
}
