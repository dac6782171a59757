//! Findings and fixes for a handshake that the engine predicts.
//!
//! `limit` says who refuses it, `clients` tries it with other clients, `waits` finds what holds it back,
//! `findings` words that, and `fixes` tries changes until one is enough.

mod clients;
mod findings;
mod fixes;
mod limit;
mod sensitivity;
mod waits;

pub(crate) use clients::{ClientCase, CommonClients};
pub(crate) use fixes::{Attempt, fixes, setting_fix};
pub(crate) use limit::{UserLimit, connects, is_past, refusals};
pub(crate) use sensitivity::Sensitivity;
pub(crate) use waits::{Wait, Waits};

use crate::scenario::Prediction;

/// One chain under examination.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub(crate) prediction: &'a Prediction,
    pub(crate) waits: &'a Waits,
    pub(crate) limits: &'a [UserLimit],
    pub(crate) clients: &'a CommonClients,
}
