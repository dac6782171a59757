//! Which packets are lost: by name, or at random. The simulator and the lab share these rules.

use std::{fmt, str::FromStr};

use super::{BySide, Network, Side};
use crate::base::units::{Chance, Segments};

/// One draw of all that is left to chance. The same trial loses the same packets, wherever it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trial {
    pub(crate) seed: u64,
    pub(crate) number: u64,
}

/// The kinds of packet that `--drop` counts separately, for each sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PacketClass {
    /// A SYN or SYN-ACK.
    Open,
    /// A TCP segment with payload, or any QUIC datagram.
    Data,
    /// A TCP segment without payload.
    Ack,
}

const NAMES: [(&str, Side, PacketClass); 6] = [
    ("syn", Side::Client, PacketClass::Open),
    ("synack", Side::Server, PacketClass::Open),
    ("c", Side::Client, PacketClass::Data),
    ("s", Side::Server, PacketClass::Data),
    ("ca", Side::Client, PacketClass::Ack),
    ("sa", Side::Server, PacketClass::Ack),
];

/// Packets to drop, each by its sender, its class and its ordinal from 1: `syn1,c1,s12`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct DropList(Vec<(Side, PacketClass, u32)>);

impl DropList {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The packets that either list names.
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Whether it names only `c` and `s` packets.
    pub(crate) fn only_data(&self) -> bool {
        self.0.iter().all(|&(_, class, _)| class == PacketClass::Data)
    }

    pub(crate) fn push(&mut self, from: Side, class: PacketClass, ordinal: u32) {
        self.0.push((from, class, ordinal));
    }
}

impl FromStr for DropList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "none" {
            return Ok(Self::default());
        }
        let parse = |word: &str| {
            let (name, ordinal) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
            let &(_, side, class) = NAMES.iter().find(|known| known.0.eq_ignore_ascii_case(name))?;
            Some((side, class, ordinal.parse().ok().filter(|&ordinal| ordinal > 0)?))
        };
        text.split(',')
            .map(|word| {
                parse(word.trim()).ok_or_else(|| {
                    format!("'{word}' is not syn, synack, c, s, ca or sa followed by a number from 1, as in syn1,s12")
                })
            })
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl fmt::Display for DropList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<String> = self
            .0
            .iter()
            .flat_map(|&(side, class, ordinal)| {
                let known = NAMES.iter().find(|known| (known.1, known.2) == (side, class));
                known.map(|(name, ..)| format!("{name}{ordinal}"))
            })
            .collect();
        f.pad(&if words.is_empty() { "none".into() } else { words.join(",") })
    }
}

/// Counts a connection's packets against a [`DropList`].
#[derive(Clone, Debug)]
pub(crate) struct NamedDrops {
    list: DropList,
    sent: [[u32; 3]; 2],
}

impl NamedDrops {
    pub(crate) fn new(network: &Network) -> Self {
        Self { list: network.drops.clone(), sent: Default::default() }
    }

    pub(crate) fn reset(&mut self) {
        self.sent = Default::default();
    }

    /// Whether the packet now being sent is dropped. Call it once for every packet.
    #[inline]
    pub(crate) fn drops(&mut self, from: Side, class: PacketClass) -> bool {
        if self.list.is_empty() {
            return false;
        }
        let sent = &mut self.sent[from as usize][class as usize];
        *sent += 1;
        self.list.0.contains(&(from, class, *sent))
    }
}

/// The ordinals, from 0, of the packets that one direction loses at random, in rising order.
///
/// Runs of delivered and of lost packets have geometric lengths (Gilbert's model, of which
/// independent loss is a special case), so a trial costs one draw for each loss, not for each packet.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RandomDrops {
    /// The chances that a packet is lost: at the start, and after a lost packet.
    first: f64,
    after_loss: f64,
    /// 1 / ln(the chance that a delivered packet is followed by another).
    gap_scale: f64,
    state: u64,
    next: Option<u32>,
}

/// What chance does in each trial on one network.
pub(crate) struct LossProcess {
    /// By sender.
    drops: BySide<RandomDrops>,
}

impl LossProcess {
    pub(crate) fn new(network: &Network) -> Self {
        let drops = BySide::from_fn(|side| RandomDrops::of(network.loss_from(side), network.burst));
        Self { drops }
    }

    /// The losses of the packets that `from` sends in `trial`.
    #[inline]
    pub(crate) fn draw(&self, trial: Trial, from: Side) -> RandomDrops {
        let state = mix(mix(trial.seed) ^ (trial.number.wrapping_mul(2) + from as u64));
        let mut drops = RandomDrops { state, ..self.drops[from] };
        drops.next = drops.first_loss_from(0, drops.first);
        drops
    }
}

impl RandomDrops {
    fn of(chance: Chance, burst: Option<Segments>) -> Self {
        let loss = chance.as_fraction();
        let (after_loss, after_delivery) = match burst {
            Some(burst) if chance != Chance::ZERO => {
                let ends = 1.0 / f64::from(burst.0);
                (1.0 - ends, (ends * loss / (1.0 - loss)).min(1.0))
            }
            _ => (loss, loss),
        };
        Self { first: loss, after_loss, gap_scale: 1.0 / (-after_delivery).ln_1p(), state: 0, next: None }
    }

    /// The ordinal of the next packet to be lost.
    #[inline]
    pub(crate) fn peek(&self) -> Option<u32> {
        self.next
    }

    /// Whether the packet with this ordinal is lost. Call it in rising order, and pass over no lost packet.
    #[inline]
    pub(crate) fn drops(&mut self, ordinal: u32) -> bool {
        let lost = self.next == Some(ordinal);
        if lost {
            self.next = self.first_loss_from(ordinal + 1, self.after_loss);
        }
        lost
    }

    fn first_loss_from(&mut self, ordinal: u32, chance: f64) -> Option<u32> {
        if self.first == 0.0 {
            return None;
        }
        self.state = mix(self.state);
        let uniform = (self.state >> 11) as f64 / (1u64 << 53) as f64;
        if uniform < chance {
            return Some(ordinal);
        }
        // What is left of the draw is uniform again, and gives the length of the gap. The division need not wait for it.
        let delivered = ((1.0 - uniform) * (1.0 / (1.0 - chance))).ln() * self.gap_scale;
        ordinal.checked_add(1)?.checked_add(delivered as u32).filter(|&next| next < u32::MAX)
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
            let mut drops = process.draw(Trial { seed: 1, number }, Side::Server);
            let mut previous = false;
            for ordinal in 0..1_000 {
                let now = drops.drops(ordinal);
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

    #[test]
    fn named_drops_count_each_class_apart() {
        let drops: DropList = "syn1,s2".parse().unwrap();
        assert_eq!(drops.to_string(), "syn1,s2");
        let mut named = NamedDrops::new(&Network { drops, ..Network::default() });
        assert!(named.drops(Side::Client, PacketClass::Open));
        assert!(!named.drops(Side::Server, PacketClass::Open));
        assert!(!named.drops(Side::Server, PacketClass::Data));
        assert!(named.drops(Side::Server, PacketClass::Data));
        assert!("s0".parse::<DropList>().is_err());
    }
}
