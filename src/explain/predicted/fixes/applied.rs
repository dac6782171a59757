//! Changes made to a prediction, one after another.

use std::sync::Arc;

use crate::{
    base::error::Result,
    explain::{Change, predicted::Case},
    pki::issue::Scts,
    scenario::{Keys, Plan, Prediction, Reach, SentChains, Setting, Setup},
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
        let keys = if compresses || case.prediction.agreed.compression.is_some() { Keys::Real } else { Keys::Filler };
        let mut prediction = case.prediction.clone();
        let mut settings: Vec<Setting> = Vec::new();
        for change in staged {
            let Some(setting) = change.setting(&prediction.scenario, &prediction.ideal.handshake) else {
                return Ok(None);
            };
            prediction = match setting.reach() {
                Reach::Chain => rechained(&prediction, &setting, keys)?,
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

/// `so_far` under a setting that changes a chain. The other chains are kept, since signing is slow.
fn rechained(so_far: &Prediction, setting: &Setting, keys: Keys) -> Result<Prediction> {
    let (subject, asked) = (&so_far.subject, so_far.asked.with([setting]));
    let (scenario, held) = (subject.scenario(&asked), so_far.chains.held());
    let (mut first, mut second, mut client) =
        (held[0].clone(), held.get(1).map(|&it| it.clone()), so_far.chains.client.clone());
    match (setting, &scenario.client_chain) {
        (Setting::To(_), _) => first = keys.reissue(&subject.chain, scenario.target, scenario.scts)?,
        (Setting::ClientTo(_), Some(chain)) => {
            client = Some(keys.reissue(chain, scenario.client_target, Scts::Keep)?)
        }
        (Setting::SecondChain(_), _) => second = subject.second_chain(&scenario)?,
        _ => {}
    }
    let other = second.map(|second| (second.without(scenario.omit), false));
    let chains = SentChains { server: first.without(scenario.omit), other, client };
    Prediction::of(Plan::of(Setup::new(subject, asked, Arc::new(chains)))?)
}
