//! What a trial draws beside its losses: where each host's timers stand, and each packet's jitter.

use super::{BySide, Network, Side, Trial, loss::mix};
use crate::base::units::Nanos;

/// After this many milliseconds, Linux's timer wheel and lwIP's timers both stand as before.
const CYCLE: u64 = 256_000;

/// How far a host's timers have run when the connection starts. `None` gives each timer its average lateness.
pub(crate) type Phase = Option<Nanos>;

impl Trial {
    /// The default trial stands for all phases, with the average.
    /// The seed alone gives the fraction of a millisecond, so that trials with equal phases recur.
    #[inline]
    pub(crate) fn phase(self, side: Side) -> Phase {
        let fraction = Nanos(Self { number: 0, ..self }.draw(side, u32::MAX - 1) % Nanos::millis(1).0);
        (self != Self::default()).then(|| Nanos::millis(self.phase_millis(side).into()) + fraction)
    }

    #[inline]
    pub(crate) fn phase_millis(self, side: Side) -> u32 {
        (self.draw(side, u32::MAX) % CYCLE) as u32
    }

    #[inline]
    fn draw(self, side: Side, ordinal: u32) -> u64 {
        mix(mix(mix(!self.seed) ^ self.number) ^ (u64::from(ordinal) << 1 | side as u64))
    }
}

/// Delays each packet by up to `--jitter`, and never past the one before it. The simulator and the lab share it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Jitter {
    most: Nanos,
    /// By sender.
    latest: BySide<Nanos>,
}

impl Jitter {
    pub(crate) fn new(network: &Network) -> Self {
        Self { most: network.jitter, latest: BySide::default() }
    }

    pub(crate) fn reset(&mut self) {
        self.latest = BySide::default();
    }

    /// When a packet that is due `at` really comes. `ordinal` counts its sender's packets.
    #[inline]
    pub(crate) fn delayed(&mut self, at: Nanos, from: Side, ordinal: u32, trial: Trial) -> Nanos {
        if self.most == Nanos::ZERO {
            return at;
        }
        self.latest[from] = self.latest[from].max(at + Nanos(trial.draw(from, ordinal) % self.most.0));
        self.latest[from]
    }
}
