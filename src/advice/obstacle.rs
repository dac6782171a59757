//! Why a handshake waits. Each cause is found by running the engine again without it.

use super::Prediction;
use crate::{
    error::Result,
    network::Side,
    scenario::Setting,
    sim,
    units::{Bytes, Nanos, Segments},
};

/// A window that no handshake fills.
const ENDLESS_RECEIVE_WINDOW: Bytes = Bytes(1 << 30);

/// Something that can hold a flight back on a path without loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    Amplification,
    Window,
    ReceiveWindow,
    ClientWindow,
    Nagle,
    PathMtu,
    HelloRetry,
    QuicRetry,
}

/// An obstacle that costs time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    pub(crate) obstacle: Obstacle,
    /// What it would cost as the only obstacle, or what removing only it would save, whichever is more.
    pub(crate) time: Nanos,
    /// Whether removing only this one saves nothing, since another holds the flight back as long.
    pub(crate) hidden: bool,
    /// The same as `time` on a path with a limited rate, where the link may be busy throughout the wait.
    pub(crate) on_link: Option<Nanos>,
}

/// What holds one handshake back.
#[derive(Clone, Debug)]
pub(crate) struct Waits {
    pub(crate) all: Vec<Wait>,
    /// When the handshake would be complete on the ideal path without any of them.
    pub(super) best: Nanos,
}

impl Obstacle {
    const ALL: [Self; 8] = [
        Self::Amplification,
        Self::Window,
        Self::ReceiveWindow,
        Self::ClientWindow,
        Self::Nagle,
        Self::PathMtu,
        Self::HelloRetry,
        Self::QuicRetry,
    ];

    /// The setting that takes this obstacle away, if the scenario has it at all.
    fn removal(self, prediction: &Prediction) -> Option<Setting> {
        let (network, traits) = (prediction.network(), prediction.network().traits());
        match self {
            Self::Amplification => (traits.validates_address && !network.quic.token && !network.quic.retry)
                .then_some(Setting::QuicToken(true)),
            Self::Window => Some(Setting::Initcwnd(Segments::UNLIMITED)),
            Self::ReceiveWindow => traits.has_receive_window.then_some(Setting::ReceiveWindow(ENDLESS_RECEIVE_WINDOW)),
            Self::ClientWindow => Some(Setting::ClientInitcwnd(Segments::UNLIMITED)),
            Self::Nagle => network.hosts[Side::Server].nagle.then_some(Setting::Nagle(false)),
            Self::PathMtu => {
                network.path_mtu.filter(|&mtu| traits.adapts_to_path_mtu && mtu < network.mtu).map(Setting::Mtu)
            }
            Self::HelloRetry => prediction.scenario.tls.hello_retry.then_some(Setting::HelloRetry(false)),
            // Without a Retry the amplification limit would take its place. A token avoids both.
            Self::QuicRetry => (traits.validates_address && network.quic.retries()).then_some(Setting::QuicToken(true)),
        }
    }

    /// The milestone that this obstacle delays.
    fn milestone(self, prediction: &Prediction) -> Nanos {
        match self {
            Self::ClientWindow => prediction.ideal_complete(),
            // The server's segments may be small enough to pass where the client's are not.
            Self::PathMtu if prediction.network().black_hole => prediction.ideal_complete(),
            _ => prediction.ideal_handshake(),
        }
    }
}

impl Waits {
    pub(crate) fn of(prediction: &Prediction) -> Result<Self> {
        // Nothing else can be told of a flight that never leaves.
        let is_swallowed = prediction.network().black_hole && prediction.ideal_complete() == Nanos::NEVER;
        let obstacles = if is_swallowed { &[Obstacle::PathMtu][..] } else { &Obstacle::ALL };
        let removals: Vec<(Obstacle, Setting)> =
            obstacles.iter().filter_map(|&obstacle| Some((obstacle, obstacle.removal(prediction)?))).collect();
        let free = prediction.with(removals.iter().map(|(_, removal)| removal))?;
        let mut waits = Self { all: Vec::new(), best: free.ideal_complete() };
        if waits.is_best(prediction) {
            return Ok(waits);
        }
        for (obstacle, removal) in &removals {
            let others = removals.iter().filter(|(other, _)| other != obstacle).map(|(_, removal)| removal);
            let (without, alone) = (prediction.with([removal])?, prediction.with(others)?);
            let costs = |time_of: &dyn Fn(&Prediction) -> Nanos| {
                let saved = time_of(prediction).saturating_sub(time_of(&without));
                (saved, saved.max(time_of(&alone).saturating_sub(time_of(&free))))
            };
            let (saved, time) = costs(&|it| obstacle.milestone(it));
            if is_stall(time, prediction) {
                let on_link = prediction.network().rate.map(|_| costs(&Prediction::limited_complete).1);
                waits.all.push(Wait { obstacle: *obstacle, time, hidden: !is_stall(saved, prediction), on_link });
            }
        }
        Ok(waits)
    }

    pub(crate) fn has(&self, obstacle: Obstacle) -> bool {
        self.all.iter().any(|wait| wait.obstacle == obstacle)
    }

    /// Whether `prediction` waits for nothing.
    pub(crate) fn is_best(&self, prediction: &Prediction) -> bool {
        let complete = prediction.ideal_complete();
        complete != Nanos::NEVER
            && prediction.round_trips == Some(prediction.least_round_trips())
            && !is_stall(complete.saturating_sub(self.best), prediction)
    }
}

/// Whether `time` is a wait for the peer or a timer, rather than the small gaps that pacing leaves.
pub(super) fn is_stall(time: Nanos, prediction: &Prediction) -> bool {
    let network = prediction.network();
    let delayed_ack = network.traits().has_delayed_acks.then_some(network.hosts[Side::Client].tcp.min_ack_delay);
    time > Nanos::ZERO && time >= delayed_ack.unwrap_or(Nanos::NEVER).min(network.rtt / 2)
}

/// Whether a wait of `time` on a fast link all but vanishes on a limited one, which is busy meanwhile.
pub(super) fn is_absorbed(time: Nanos, on_link: Nanos) -> bool {
    on_link < time / 10
}

/// The least initial window with which `side` never waits for its window, whatever else holds it back.
pub(crate) fn smallest_window(prediction: &Prediction, side: Side) -> Option<Segments> {
    let others = [Obstacle::Amplification, Obstacle::ReceiveWindow, Obstacle::Nagle];
    let removals: Vec<Setting> = others.iter().filter_map(|obstacle| obstacle.removal(prediction)).collect();
    let mut network = prediction.scenario.with(&removals).network.ideal();
    let mut time_with = |window: u32| {
        network.hosts[side].initcwnd = Segments(window);
        let timing = sim::summarize(&prediction.ideal.handshake, &network, Default::default()).timing;
        if side == Side::Server { timing.handshake } else { timing.complete }
    };
    let best = time_with(Segments::UNLIMITED.0)?;
    let mut fits = |window| time_with(window).is_some_and(|time| !is_stall(time.saturating_sub(best), prediction));
    let mut least = prediction.network().traits().least_window.0;
    let mut most = least.max(prediction.ideal_outcome.packets[side]);
    while !fits(most) {
        most = (most * 2).min(Segments::UNLIMITED.0);
    }
    while least < most {
        let middle = least.midpoint(most);
        if fits(middle) {
            most = middle;
        } else {
            least = middle + 1;
        }
    }
    Some(Segments(most))
}
