//! The handshakes of a capture, each beside the model and with its time explained.

mod entry;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use entry::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::{text::counted, units::Nanos},
    explain::{Actor, Code, observed::Reason},
    tasks::Versions,
};

/// The result of `replay`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Replay {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    pub(crate) capture: Capture,
    pub(crate) summary: Summary,
    /// The busiest first, and outgoing connections last.
    pub(crate) servers: Vec<ServerSummary>,
    /// In the order of their first frames.
    pub(crate) handshakes: Entries,
}

/// The file as a whole.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Capture {
    pub(crate) frames: u64,
    /// Selected or not.
    pub(crate) handshakes: u64,
    /// What it holds, in words.
    pub(crate) contents: String,
    pub(crate) warnings: Vec<CaptureWarning>,
}

/// A remark with a stable code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct CaptureWarning {
    pub(crate) code: &'static str,
    pub(crate) message: String,
}

/// All selected handshakes together.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Summary {
    /// Of those that did not complete. Failures come first, and the commonest of them first.
    pub(crate) endings: Vec<EndingTotal>,
    /// Largest first.
    pub(crate) causes: Vec<CauseTotal>,
    /// By the time of their causes.
    pub(crate) fixes: Vec<FixTotal>,
    pub(crate) agreement: AgreementTotals,
}

/// The handshakes that ended in one way for one reason.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct EndingTotal {
    pub(crate) ending: Ending,
    pub(crate) reason: Reason,
    pub(crate) handshakes: u64,
    /// The place of the first of them in `handshakes`.
    pub(crate) example: usize,
}

/// One kind of fix over many handshakes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct FixTotal {
    pub(crate) code: Code,
    /// As the handshake with the largest flights needs it.
    pub(crate) action: String,
    pub(crate) who: Vec<Actor>,
    pub(crate) handshakes: u64,
    /// What its cause was measured to take in all of them.
    pub(crate) cause_ms: Nanos,
    /// How many of them the model gives a saving for, and the sum of those.
    pub(crate) modelled: u64,
    pub(crate) saves_ms: Option<Nanos>,
}

/// How often the model was borne out, and by what.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct AgreementTotals {
    pub(crate) compared: u64,
    pub(crate) agree: u64,
    /// The agreements that tested only sizes and the count of round trips.
    pub(crate) round_trips_only: u64,
    /// The agreements that tested each rule, by the code of its cause.
    pub(crate) tested: BTreeMap<Code, u64>,
}

/// The handshakes with one server name, or without a name to one address.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct ServerSummary {
    /// Raw from the wire.
    pub(crate) name: String,
    /// Whether these are the connections that a proxy or server in the capture opened.
    pub(crate) outgoing: bool,
    pub(crate) handshakes: u64,
    /// Those that were refused or never finished.
    pub(crate) failed: u64,
    /// Those whose ending is unknown.
    pub(crate) unknown: u64,
    pub(crate) disagreements: u64,
    pub(crate) handshake_ms: Percentiles,
    /// The same after `--to`.
    pub(crate) migrated_ms: Option<Percentiles>,
    /// Largest first.
    pub(crate) causes: Vec<CauseTotal>,
}

/// A percentile is withheld unless at least one handshake could lie above it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Percentiles {
    pub(crate) p50: Option<Nanos>,
    pub(crate) p95: Option<Nanos>,
    pub(crate) p99: Option<Nanos>,
    pub(crate) max: Option<Nanos>,
}

/// One cause over many handshakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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
        let AgreementTotals { compared, agree, .. } = self.summary.agreement;
        match (agree, compared - agree) {
            (0, 0) => Err("no handshake shows enough to be compared with the model".into()),
            (_, 0) => Ok(()),
            (good, bad) => Err(format!("the model disagrees with {bad} of {}", counted(good + bad, "handshake"))),
        }
    }
}
