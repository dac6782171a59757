//! Why a handshake waits. Each cause is found by running the engine again without it.

use crate::{
    base::{error::Result, units::Nanos},
    explain::{Code, is_stall, removal},
    model::network::Side,
    scenario::{Key, Prediction, Setting},
};

/// What can hold a flight back on a path without loss.
const OBSTACLES: [Code; 8] = [
    Code::AmplificationLimit,
    Code::InitialWindow,
    Code::ReceiveWindow,
    Code::ClientWindow,
    Code::Nagle,
    Code::PathMtu,
    Code::HelloRetry,
    Code::QuicRetry,
];
/// A wait has all but vanished when no more than one part in this many is left.
const ABSORBED_PARTS: u64 = 10;

/// An obstacle that costs time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    pub(crate) code: Code,
    /// Whether it is the Nagle of the client, and not of the server.
    pub(crate) is_of_client: bool,
    /// What it would cost as the only obstacle, or what removing only it would save, whichever is more.
    pub(crate) time: Nanos,
    /// Whether removing only this one saves nothing, since another holds the flight back as long.
    pub(crate) hidden: bool,
    /// The same as `time` on a path with a limited rate, where the link may be busy throughout the wait.
    pub(crate) on_link: Option<Nanos>,
}

impl Wait {
    /// Whether it passes while a limited link is busy anyway.
    pub(crate) fn is_free(&self) -> bool {
        self.on_link.is_some_and(|time| is_absorbed(self.time, time))
    }
}

/// What holds one handshake back.
#[derive(Clone, Debug)]
pub(crate) struct Waits {
    pub(crate) all: Vec<Wait>,
    /// When the handshake would be complete on the ideal path without any of them.
    pub(super) best: Nanos,
    /// What Nagle's algorithm costs the application's response, if that is a wait.
    pub(super) held_response: Option<Nanos>,
}

/// The milestone that an obstacle delays.
fn milestone(obstacle: Code, removal: &Setting, prediction: &Prediction) -> Nanos {
    match obstacle {
        Code::Nagle if removal.key() == Key::ClientNagle => prediction.ideal_complete(),
        Code::ClientWindow => prediction.ideal_complete(),
        // The server's segments may be small enough to pass where the client's are not.
        Code::PathMtu if prediction.network().black_hole => prediction.ideal_complete(),
        _ => prediction.ideal_handshake(),
    }
}

impl Waits {
    pub(crate) fn of(prediction: &Prediction) -> Result<Self> {
        // Nothing else can be told of a flight that never leaves.
        let is_swallowed = prediction.network().black_hole && prediction.ideal_complete() == Nanos::NEVER;
        let obstacles = if is_swallowed { &[Code::PathMtu][..] } else { &OBSTACLES };
        let removal_of = |obstacle| match obstacle {
            Code::HelloRetry => prediction.agreed.is_retried.then_some(Setting::HelloRetry(false)),
            _ => removal(obstacle, &prediction.scenario),
        };
        let mut removals: Vec<(Code, Setting)> =
            obstacles.iter().filter_map(|&it| Some((it, removal_of(it)?))).collect();
        // With Nagle at both ends, that is the server's.
        let has_both =
            removals.contains(&(Code::Nagle, Setting::Nagle(false))) && prediction.network().hosts[Side::Client].nagle;
        removals.extend(has_both.then_some((Code::Nagle, Setting::ClientNagle(false))));
        let free = prediction.with(removals.iter().map(|(_, removal)| removal))?;
        let mut waits = Self { all: Vec::new(), best: free.ideal_complete(), held_response: None };
        if prediction.ideal_outcome.timing.response.is_some() && removal(Code::Nagle, &prediction.scenario).is_some() {
            let prompt = prediction.with(&[Setting::Nagle(false), Setting::ClientNagle(false)])?;
            waits.held_response =
                Some(prediction.response_saved_by(&prompt)).filter(|&time| is_stall(time, prediction.network()));
        }
        if waits.is_best(prediction) {
            return Ok(waits);
        }
        for (obstacle, removal) in &removals {
            let others = removals.iter().filter(|(_, other)| other != removal).map(|(_, removal)| removal);
            let (without, alone) = (prediction.with([removal])?, prediction.with(others)?);
            let costs = |time_of: &dyn Fn(&Prediction) -> Nanos| {
                let saved = time_of(prediction).saturating_sub(time_of(&without));
                (saved, saved.max(time_of(&alone).saturating_sub(time_of(&free))))
            };
            let (saved, time) = costs(&|it| milestone(*obstacle, removal, it));
            if is_stall(time, prediction.network()) {
                let on_link = prediction.network().rate.map(|_| costs(&Prediction::limited_complete).1);
                let is_of_client = removal.key() == Key::ClientNagle;
                waits.all.push(Wait {
                    code: *obstacle,
                    is_of_client,
                    time,
                    hidden: !is_stall(saved, prediction.network()),
                    on_link,
                });
            }
        }
        Ok(waits)
    }

    pub(crate) fn has(&self, code: Code) -> bool {
        self.all.iter().any(|wait| wait.code == code)
    }

    /// Whether `prediction` waits for nothing.
    pub(crate) fn is_best(&self, prediction: &Prediction) -> bool {
        let complete = prediction.ideal_complete();
        complete != Nanos::NEVER
            && prediction.round_trips == Some(prediction.least_round_trips())
            && !is_stall(complete.saturating_sub(self.best), prediction.network())
    }
}

/// Whether a wait of `time` on a fast link all but vanishes on a limited one, which is busy meanwhile.
fn is_absorbed(time: Nanos, on_link: Nanos) -> bool {
    on_link < time / ABSORBED_PARTS
}

/// Whether the link is limited, and so busy that next to nothing is left of what `after` saves on a fast one.
pub(super) fn gains_nothing(before: &Prediction, after: &Prediction) -> bool {
    let (on_fast, on_link) =
        (before.ideal_complete().saturating_sub(after.ideal_complete()), before.time_saved_by(after));
    before.network().rate.is_some() && (on_link == Nanos::ZERO || is_absorbed(on_fast, on_link))
}
