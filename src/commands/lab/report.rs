//! A lab run: the replay of its capture, how it was made, and what the model had predicted.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::units::{Bytes, Nanos},
    live::lab::{KeySource, Tap},
    model::{network::Kernel, sim::Branch, trace::Outcome},
    scenario::Key,
    tasks::replay::report::Replay,
};

/// The result of `lab`. It has every key of `replay`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Lab {
    #[serde(flatten)]
    pub(crate) replay: Replay,
    #[serde(rename = "lab")]
    pub(crate) setup: LabSetup,
    /// One for each trial.
    pub(crate) trials: Vec<TrialResult>,
    /// `None` for a single trial.
    pub(crate) distribution: Option<Distribution>,
}

/// How the capture was made.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct LabSetup {
    pub(crate) kernel: String,
    /// The version whose rules the prediction has.
    pub(crate) model_kernel: Kernel,
    pub(crate) peers: String,
    /// The scenario's, as `analyze` takes them.
    pub(crate) flags: Vec<String>,
    #[serde(skip)]
    pub(crate) given: Vec<Key>,
    pub(crate) captured_at: Tap,
    pub(crate) server_key: Option<KeySource>,
    pub(crate) client_key: Option<KeySource>,
    pub(crate) user_namespace: bool,
    pub(crate) real_time_priority: bool,
    pub(crate) seed: u64,
    pub(crate) starved_trials: u64,
}

/// One handshake, beside the prediction from the chain and the flags alone.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct TrialResult {
    pub(crate) trial: u64,
    /// Its place in `handshakes`; `None` if no ClientHello passed the capture point.
    pub(crate) handshake: Option<usize>,
    /// Why the server never held the client's Finished.
    pub(crate) failure: Option<String>,
    /// The longest that the link delivered a packet late.
    pub(crate) lateness_ms: Nanos,
    pub(crate) starved: bool,
    pub(crate) observed: TrialFigures,
    pub(crate) predicted: TrialFigures,
    pub(crate) segments_agree: bool,
    /// `None` where they cannot be counted, as after a loss.
    pub(crate) round_trips_agree: Option<bool>,
    /// Whether `handshake_ms` is within the tolerance, and whether `complete_ms` is.
    pub(crate) time_agrees: bool,
    pub(crate) complete_agrees: bool,
    /// As in `replay`. A flight that never arrived does not agree.
    pub(crate) agrees: bool,
    /// Whether `predicted` has the timers at a phase that was chosen because it fits.
    pub(crate) phase_fitted: bool,
    /// What the model gives over all phases.
    pub(crate) outcomes: Vec<Branch>,
}

/// A handshake's main figures. `None`: not within the time-out.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct TrialFigures {
    pub(crate) server_segment_sizes: Vec<Bytes>,
    pub(crate) round_trips: Option<u32>,
    pub(crate) handshake_ms: Option<Nanos>,
    pub(crate) complete_ms: Option<Nanos>,
}

impl From<&Outcome> for TrialFigures {
    fn from(outcome: &Outcome) -> Self {
        Self {
            server_segment_sizes: outcome.server_segment_sizes(),
            round_trips: outcome.round_trips,
            handshake_ms: outcome.timing.handshake,
            complete_ms: outcome.timing.complete,
        }
    }
}

/// Many trials' `handshake_ms`, measured and modelled.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Distribution {
    /// Those whose `handshake_ms` is within the tolerance of their own prediction.
    pub(crate) agreeing_trials: u64,
    pub(crate) failed_trials: u64,
    /// The trials behind `long_run_ms`.
    pub(crate) long_run_trials: u64,
    pub(crate) percentiles: Vec<PercentileRow>,
}

/// One percentile. A time is `None` if the trials are too few, or if it falls among those that timed out.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct PercentileRow {
    pub(crate) percentile: f64,
    pub(crate) least_trials: u64,
    pub(crate) measured_ms: Option<Nanos>,
    /// With 95% confidence.
    pub(crate) measured_interval_ms: [Option<Nanos>; 2],
    /// The model under the same draws of loss.
    pub(crate) model_ms: Option<Nanos>,
    pub(crate) long_run_ms: Option<Nanos>,
    /// Whether `model_ms` is within the tolerance of the measured interval; `None` if the trials are too few.
    pub(crate) agrees: Option<bool>,
}

impl Distribution {
    /// `None` if the trials support no percentile.
    pub(crate) fn agrees(&self) -> Option<bool> {
        self.percentiles.iter().filter_map(|row| row.agrees).reduce(|a, b| a && b)
    }
}

impl Lab {
    /// What `--check` asks.
    pub(crate) fn check(&self) -> Result<(), String> {
        match self.distribution.as_ref().and_then(Distribution::agrees) {
            Some(true) => Ok(()),
            Some(false) => Err("the measured percentiles disagree with the model's".into()),
            None if self.trials.iter().any(|trial| !trial.agrees) => {
                Err("the kernel disagrees with the prediction".into())
            }
            None => match self.trials.iter().find_map(|trial| trial.failure.as_ref()) {
                Some(failure) => Err(format!("the handshake did not complete: {failure}")),
                None => self.replay.check(),
            },
        }
    }
}
