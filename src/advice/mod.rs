//! Findings, and fixes that are simulated again.

mod finding;
mod findings;
mod fixes;
mod limit;
mod obstacle;
mod prediction;
mod recipe;

pub(crate) use finding::{Code, Finding, Severity};
pub(crate) use fixes::Attempt;
pub(crate) use limit::UserLimit;
pub(crate) use obstacle::{Obstacle, Wait, Waits, smallest_window};
pub(crate) use prediction::Prediction;
pub(crate) use recipe::{Actor, Recipe};

use crate::chain::Chain;

/// One chain under examination.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    /// The chain as it was given, before `--to` and `--omit`.
    pub(crate) given: &'a Chain,
    pub(crate) prediction: &'a Prediction,
    pub(crate) waits: &'a Waits,
    pub(crate) limits: &'a [UserLimit],
}
