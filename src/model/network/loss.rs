//! Which packets are lost at random. The simulator and the lab share these rules.

use super::{BySide, Network, Side};
use crate::base::units::Chance;

/// One draw of all that is left to chance. The same trial loses the same packets, wherever it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trial {
    pub(crate) seed: u64,
    pub(crate) number: u64,
}

/// What chance does in each trial on one network.
///
/// Runs of delivered and of lost packets have geometric lengths (Gilbert's model, of which
/// independent loss is a special case), so a trial costs one draw for each loss, not for each packet.
pub(crate) struct LossProcess {
    /// By sender: at the start, and after a lost packet.
    first: BySide<Gaps>,
    pub(crate) later: BySide<Gaps>,
}

/// How many packets of one direction are delivered before the next is lost.
pub(crate) struct Gaps {
    /// The chance of none.
    none: f64,
    /// 1 / ln(the chance that a delivered packet is followed by another). Infinite without loss.
    scale: f64,
}

/// How far one direction is in its trial's random losses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RandomDrops {
    state: u64,
    next: u32,
}

impl LossProcess {
    pub(crate) fn new(network: &Network) -> Self {
        let first = |from| Gaps { none: network.loss_from(from).as_fraction(), ..Gaps::after_loss(network, from) };
        Self { first: BySide::from_fn(first), later: BySide::from_fn(|from| Gaps::after_loss(network, from)) }
    }

    /// The losses of `trial`, by sender.
    #[inline]
    pub(crate) fn draw(&self, trial: Trial) -> BySide<RandomDrops> {
        let state = |from: Side| mix(mix(trial.seed) ^ (trial.number.wrapping_mul(2) + from as u64));
        let draw = |from| self.first[from].first_loss_from(0, state(from));
        BySide::new(draw(Side::Client), draw(Side::Server))
    }
}

impl Gaps {
    pub(crate) fn after_loss(network: &Network, from: Side) -> Self {
        let chance = network.loss_from(from);
        let loss = chance.as_fraction();
        let (after_loss, after_delivery) = match network.burst {
            Some(burst) if chance != Chance::ZERO => {
                let ends = 1.0 / f64::from(burst.0);
                (1.0 - ends, (ends * loss / (1.0 - loss)).min(1.0))
            }
            _ => (loss, loss),
        };

        Self { none: after_loss, scale: 1.0 / (-after_delivery).ln_1p() }
    }

    #[inline]
    fn first_loss_from(&self, ordinal: u32, state: u64) -> RandomDrops {
        let state = mix(state);
        RandomDrops { state, next: ordinal.saturating_add(self.of(state)) }
    }

    fn of(&self, draw: u64) -> u32 {
        let uniform = (draw >> 11) as f64 / (1u64 << 53) as f64;
        if uniform < self.none {
            return 0;
        }
        if self.scale.is_infinite() {
            return u32::MAX;
        }
        // What is left of the draw is uniform again.
        ((((1.0 - uniform) * (1.0 / (1.0 - self.none))).ln() * self.scale) as u32).saturating_add(1)
    }
}

impl RandomDrops {
    pub(crate) const NONE: Self = Self { state: 0, next: u32::MAX };

    /// The ordinal, from 0, of the next packet to be lost. No run reaches the largest.
    #[inline]
    pub(crate) fn next(&self) -> u32 {
        self.next
    }

    /// Whether the packet with this ordinal is lost. Call it in rising order, and pass over no lost packet.
    #[inline]
    pub(crate) fn drops(&mut self, ordinal: u32, later: &Gaps) -> bool {
        let is_lost = self.next() == ordinal;
        if is_lost {
            *self = later.first_loss_from(ordinal + 1, self.state);
        }
        is_lost
    }
}

/// One step of SplitMix64 (Steele, Lea and Flood, 2014).
pub(super) const fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Segments;

    /// The share of packets lost, and the mean length of a run of losses.
    fn statistics(loss: &str, burst: Option<Segments>) -> (f64, f64) {
        let process = LossProcess::new(&Network { loss: loss.parse().unwrap(), burst, ..Network::default() });
        let (mut lost, mut runs) = (0, 0);
        for number in 0..400 {
            let mut drops = process.draw(Trial { seed: 1, number })[Side::Server];
            let mut previous = false;
            for ordinal in 0..1_000 {
                let now = drops.drops(ordinal, &process.later[Side::Server]);
                lost += u32::from(now);
                runs += u32::from(now && !previous);
                previous = now;
            }
        }
        (f64::from(lost) / 4e5, f64::from(lost) / f64::from(runs))
    }

    #[test]
    fn random_loss_has_the_asked_rate_and_burst_length() {
        for (burst, length) in [(None, 1.0 / 0.95), (Some(Segments(4)), 4.0)] {
            let (rate, mean) = statistics("5%", burst);
            assert!((rate - 0.05).abs() < 0.003, "{rate}");
            assert!((mean / length - 1.0).abs() < 0.04, "{mean}");
        }
        assert_eq!(statistics("0%", None).0, 0.0);
        assert_eq!(statistics("100%", None).0, 1.0);
    }
}
