//! One thing that someone can change, and the settings that model it.

use std::sync::Arc;

use crate::{
    advice::{Actor, Case, Prediction, smallest_window},
    algorithm::{Family, Signature},
    chain::{Chain, Level, Omit},
    compress::Compression,
    error::Result,
    issue,
    network::Side,
    scenario::{FromFile, SentChains, Setting},
    units::Bytes,
};

/// Listed from the least disruptive to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::advice) enum Change {
    OmitDuplicates,
    OmitRoot,
    NoDelay,
    ClampMss(Bytes),
    NoRetry,
    /// The smallest initial window that fits, after all other changes.
    Window(Side),
    Compress(Compression),
    Token,
    NoCaList,
    NoStaple,
    KeyShare,
    ReceiveWindow,
    LargerInitials(Bytes),
    OmitIntermediates,
    Reissue(&'static [Level], Signature),
}

/// Changes, with the settings that they came to and what those lead to.
pub(super) struct Applied {
    pub(super) changes: Vec<Change>,
    pub(super) settings: Vec<Setting>,
    pub(super) prediction: Prediction,
}

impl Change {
    pub(super) fn who(self) -> &'static [Actor] {
        match self {
            Self::Window(Side::Client) | Self::KeyShare | Self::ReceiveWindow | Self::LargerInitials(_) => {
                &[Actor::Clients]
            }
            Self::OmitIntermediates => &[Actor::Operator, Actor::Clients],
            Self::Reissue([Level::Leaf], _) => &[Actor::Operator, Actor::Ca],
            Self::Reissue([.., Level::Root], _) => &[Actor::Ca, Actor::Clients],
            Self::Reissue(..) => &[Actor::Ca],
            _ => &[Actor::Operator],
        }
    }

    /// The setting on top of `so_far`. `None` if there is nothing left for this change to do.
    fn setting(self, so_far: &Prediction) -> Option<Setting> {
        let omit = so_far.scenario.omit;
        Some(match self {
            Self::OmitDuplicates => Setting::Omit(Omit { duplicates: true, ..omit }),
            Self::OmitRoot => Setting::Omit(Omit { root: true, ..omit }),
            Self::OmitIntermediates => {
                let root = omit.root || has_level(&so_far.chains.server, Level::Root);
                Setting::Omit(Omit { intermediates: true, root, ..omit })
            }
            Self::NoDelay => Setting::Nagle(false),
            Self::NoRetry => Setting::QuicRetry(false),
            Self::Token => Setting::QuicToken(true),
            Self::KeyShare => Setting::HelloRetry(false),
            Self::ClampMss(mtu) => Setting::Mtu(mtu),
            Self::Window(side) => {
                let window = smallest_window(so_far, side).filter(|&it| it > so_far.network().hosts[side].initcwnd)?;
                if side == Side::Server { Setting::Initcwnd(window) } else { Setting::ClientInitcwnd(window) }
            }
            // A sender fills a window with whole segments only.
            Self::ReceiveWindow => Setting::ReceiveWindow(so_far.network().mss() * (so_far.segments() as u64 + 1)),
            Self::Compress(algorithm) => Setting::Compress(Some(algorithm)),
            Self::NoCaList => Setting::CaList(FromFile::none()),
            Self::NoStaple => without_staple(),
            Self::LargerInitials(size) => Setting::InitialDatagram(size),
            Self::Reissue(levels, algorithm) => {
                let target = so_far.scenario.target.unwrap_or_default();
                Setting::To(levels.iter().fold(target, |target, &level| target.with(level, algorithm)))
            }
        })
    }

    /// Chains first, since a compressor should see only the last one, and windows last, since they follow the flight.
    fn stage(self) -> u8 {
        match self {
            Self::OmitDuplicates | Self::OmitRoot | Self::OmitIntermediates | Self::Reissue(..) => 0,
            Self::Window(_) | Self::ReceiveWindow => 2,
            _ => 1,
        }
    }

    pub(super) fn is_unstandardized(self) -> bool {
        matches!(self, Self::Reissue(_, algorithm) if algorithm.family == Family::Falcon)
    }
}

pub(in crate::advice) fn without_staple() -> Setting {
    Setting::Staple(FromFile::none())
}

pub(super) fn has_level(chain: &Chain, level: Level) -> bool {
    (0..chain.certificates().len()).any(|index| chain.level(index) == level)
}

impl Applied {
    /// `None` if one of the changes has nothing to do once the others are made.
    pub(super) fn of(case: &Case, changes: &[Change]) -> Result<Option<Self>> {
        let mut staged = changes.to_vec();
        staged.sort_by_key(|change| change.stage());
        let compresses = changes.iter().any(|change| matches!(change, Change::Compress(_)));
        let is_compressed = compresses || case.prediction.scenario.tls.compression.is_some();
        let mut prediction = case.prediction.clone();
        let mut settings: Vec<Setting> = Vec::new();
        for change in staged {
            let Some(setting) = change.setting(&prediction) else { return Ok(None) };
            prediction = match change.stage() {
                0 => rechained(case.given, &prediction, &setting, is_compressed)?,
                _ => prediction.with([&setting])?,
            };
            settings.retain(|earlier| earlier.key() != setting.key());
            settings.push(setting);
        }
        Ok(Some(Self { changes: changes.to_vec(), settings, prediction }))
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
