//! Findings and fixes for a handshake that the engine predicts.
//!
//! `waits` finds what holds it back, `findings` words that, and `fixes` tries changes until one is enough.

mod findings;
mod fixes;
mod limit;
mod waits;

pub(crate) use fixes::Attempt;
pub(crate) use limit::UserLimit;
pub(crate) use waits::{Wait, Waits};

use crate::{pki::chain::Chain, scenario::Prediction};

/// One chain under examination.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    /// The chain as it was given, before `--to` and `--omit`.
    pub(crate) given: &'a Chain,
    pub(crate) prediction: &'a Prediction,
    pub(crate) waits: &'a Waits,
    pub(crate) limits: &'a [UserLimit],
}
