//! Changes made to a prediction, one after another.

use std::sync::Arc;

use crate::{
    base::error::Result,
    explain::{Change, predicted::Case},
    pki::{chain::Chain, issue},
    scenario::{Prediction, Reach, SentChains, Setting},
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
        let mut staged = changes.to_vec();
        staged.sort_by_key(|&change| stage(change));
        let compresses = changes.iter().any(|change| matches!(change, Change::Compress(_)));
        let is_compressed = compresses || case.prediction.scenario.tls.compression.is_some();
        let mut prediction = case.prediction.clone();
        let mut settings: Vec<Setting> = Vec::new();
        for change in staged {
            let Some(setting) = change.setting(&prediction.scenario, &prediction.ideal.handshake) else {
                return Ok(None);
            };
            prediction = match setting.reach() {
                Reach::Chain => rechained(case.given, &prediction, &setting, is_compressed)?,
                Reach::Handshake | Reach::Network => prediction.with([&setting])?,
            };
            settings.retain(|earlier| earlier.key() != setting.key());
            settings.push(setting);
        }
        Ok(Some(Self { changes: changes.to_vec(), settings, prediction }))
    }
}

/// Chains first, since a compressor should see only the last one, and windows last, since they follow the flight.
fn stage(change: Change) -> u8 {
    match change {
        Change::OmitDuplicates | Change::OmitRoot | Change::OmitIntermediates { .. } | Change::Reissue(..) => 0,
        Change::Window(_) | Change::ReceiveWindow => 2,
        _ => 1,
    }
}

/// `so_far` under a setting that changes the server's chain.
fn rechained(given: &Chain, so_far: &Prediction, setting: &Setting, is_compressed: bool) -> Result<Prediction> {
    let scenario = so_far.scenario.with([setting]);
    let (target, scts) = (scenario.target.as_ref(), scenario.scts);
    let server = match setting {
        // Filler has the right length and costs no signing, but only real keys compress to the byte.
        Setting::To(_) if !is_compressed => issue::resize(given, target, scts)?,
        Setting::To(_) => issue::reissue(given, target, scts)?.chain,
        _ => so_far.chains.server.clone(),
    };
    let chains = SentChains { server: server.without(scenario.omit), client: so_far.chains.client.clone() };
    Prediction::new(scenario, Arc::new(chains))
}
