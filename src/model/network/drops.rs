//! The packets that `--drop` names. The simulator and the lab share these rules.

use std::{fmt, str::FromStr};

use super::{Network, Side};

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

#[cfg(test)]
mod tests {
    use super::*;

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
