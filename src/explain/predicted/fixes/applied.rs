//! Changes made to a prediction, one after another.

use std::sync::Arc;

use crate::{
    base::error::Result,
    explain::{Change, predicted::Case},
    pki::{
        chain::Chain,
        issue::{
            Scts, Target, {self},
        },
    },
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
        Change::MerkleTree(_) | Change::ReissueClient(..) | Change::SecondChain(_) => 0,
        Change::Window(_) | Change::ReceiveWindow => 2,
        _ => 1,
    }
}

/// `so_far` under a setting that changes a chain.
fn rechained(given: &Chain, so_far: &Prediction, setting: &Setting, is_compressed: bool) -> Result<Prediction> {
    let scenario = so_far.scenario.with([setting]);
    // Filler has the right length and costs no signing, but only real keys compress to the byte.
    let reissued = |chain: &Chain, target: Option<&Target>, scts| match is_compressed {
        true => issue::reissue(chain, target, scts).map(|issued| issued.chain),
        false => issue::resize(chain, target, scts),
    };
    let held = so_far.chains.held();
    let (mut first, mut second, mut client) =
        (held[0].clone(), held.get(1).map(|&it| it.clone()), so_far.chains.client.clone());
    match (setting, &scenario.client_chain) {
        (Setting::To(_), _) => first = reissued(given, scenario.target.as_ref(), scenario.scts)?,
        (Setting::ClientTo(target), Some(chain)) => client = Some(reissued(chain, Some(target), Scts::Keep)?),
        (Setting::SecondChain(_), _) => second = scenario.second(given)?,
        _ => {}
    }
    let spare = second.map(|second| (second.without(scenario.omit), false));
    let chains = SentChains { server: first.without(scenario.omit), spare, client };
    Prediction::new(scenario, Arc::new(chains))
}
