//! Many chains under one scenario.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Analysis, Assumption, Gate};
use crate::{base::units::Segments, explain::Code, scenario::Skipped, tasks::Versions};

/// The built-in chains, a folder or many files.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Fleet {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    /// Such as `5 of 6 chains take an extra round trip.`
    pub(crate) verdict: String,
    /// Sentences that follow it.
    pub(crate) notes: Vec<String>,
    /// Whether no chain was given, so that these are the built-in ones.
    pub(crate) built_in: bool,
    /// The one folder that was named, from which tables give paths.
    #[serde(skip)]
    pub(crate) folder: Option<std::path::PathBuf>,
    pub(crate) summary: FleetSummary,
    pub(crate) chains: Vec<Analysis>,
    pub(crate) errors: Vec<BadSource>,
    /// A folder's keys and other files, and parts of a chain that stands beside them.
    pub(crate) skipped_files: usize,
    pub(crate) skipped: Vec<Skipped>,
    pub(crate) gate: Option<Gate>,
    pub(crate) assumptions: Vec<Assumption>,
}

/// Counts over the chains that could be read.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct FleetSummary {
    pub(crate) chains: usize,
    pub(crate) cannot_connect: usize,
    /// Those of which it is unknown whether they connect.
    pub(crate) unknown: usize,
    /// Chains that take more than the least round trips, those of the client's chain counted, or never finish.
    pub(crate) slow: usize,
    /// With `--to`: chains that take more round trips than before.
    pub(crate) gain_round_trips: Option<usize>,
    /// Slow chains that some compression algorithm saves a round trip.
    pub(crate) helped_by_compression: usize,
    /// The least window that no chain's flight waits for.
    pub(crate) smallest_initcwnd: Option<Segments>,
    /// The commonest first.
    pub(crate) findings: Vec<FindingCount>,
}

/// How many chains have a finding.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct FindingCount {
    pub(crate) code: Code,
    pub(crate) chains: usize,
}

/// An input that gave no result. Both parts are foreign text.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct BadSource {
    pub(crate) source: String,
    pub(crate) message: String,
}
