//! Changes made to a prediction, one after another.

use crate::{
    base::error::Result,
    explain::{
        Change,
        predicted::{Case, limit},
    },
    scenario::{Keys, Prediction, Reach, Setting},
};

/// Changes, with the settings that they came to and what those lead to.
pub(super) struct Applied {
    pub(super) changes: Vec<Change>,
    pub(super) settings: Vec<Setting>,
    pub(super) prediction: Prediction,
}

impl Applied {
    /// `None` if one of the changes has nothing to do once the others are made.
    pub(super) fn of(case: &Case, changes: &[Change]) -> Result<Option<Self>> {
        let compresses = changes.iter().any(|change| matches!(change, Change::Compress(_)));
        Self::with_keys(
            case,
            changes,
            if compresses || case.prediction.agreed.compression.is_some() { Keys::Real } else { Keys::Filler },
        )
    }

    pub(super) fn with_keys(case: &Case, changes: &[Change], keys: Keys) -> Result<Option<Self>> {
        let mut staged = changes.to_vec();
        staged.sort_by_key(|&change| stage(change));
        let mut prediction = case.prediction.clone();
        let mut settings: Vec<Setting> = Vec::new();
        for change in staged {
            let Some(setting) = change.setting_for(&prediction) else {
                return Ok(None);
            };
            prediction = match setting.reach() {
                Reach::Chain => Prediction::new(&prediction.subject, prediction.asked.with([&setting]), keys)?,
                Reach::Handshake | Reach::Network => prediction.with([&setting])?,
            };
            settings.retain(|earlier| earlier.key() != setting.key());
            settings.push(setting);
        }
        Ok(Some(Self { changes: changes.to_vec(), settings, prediction }))
    }

    /// Whether it connects for certain, within the user's limits and the policy.
    pub(super) fn works(&self, case: &Case) -> bool {
        limit::connects(&self.prediction, case.limits) == Some(true) && self.prediction.below_policy().is_empty()
    }
}

/// Chains first, since a compressor should see only the last one, and windows last, since they follow the flight.
fn stage(change: Change) -> u8 {
    match change {
        Change::OmitDuplicates | Change::OmitRoot | Change::OmitIntermediates { .. } | Change::Reissue(..) => 0,
        Change::MerkleTree(_) | Change::ReissueClient(..) | Change::SecondChain(_) => 0,
        Change::Window(_) | Change::ReceiveWindow => 2,
        _ => 1,
    }
}
