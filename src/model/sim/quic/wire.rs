//! Datagrams, packets and frames as the peer needs to know them, and their sizes (RFC 9000, 16 to 19).

use std::ops::{Index, IndexMut, Range};

use crate::{
    base::units::{Bytes, Nanos},
    model::{handshake::Stream, trace::Resend},
};

/// Of every cipher suite that QUIC uses (RFC 9001, 5.3).
pub(super) const TAG: Bytes = Bytes(16);

/// An encryption level, with its own packet numbers and its own stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EncryptionLevel {
    #[default]
    Initial,
    Handshake,
    OneRtt,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ByLevel<T>(pub(super) [T; 3]);

/// A UDP payload: one packet of each level at most, by its number in the sender's log. A Retry has none.
#[derive(Clone, Copy, Debug)]
pub(in crate::model::sim) struct SentDatagram {
    numbers: ByLevel<u32>,
    pub(super) has_token: bool,
    pub(super) size: u16,
}

/// A packet in its sender's log.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SentPacket {
    pub(super) number: u32,
    /// Empty without an ACK frame.
    pub(super) ack: Numbers,
    pub(super) ack_delay_micros: u16,
    pub(super) content: PacketContent,
    pub(super) elicits_ack: bool,
    /// A 1-RTT probe asks for its ACK without the usual delay.
    pub(super) is_probe: bool,
    pub(super) closes: bool,

    /// The rest is for the sender alone.
    pub(super) sent: Nanos,
    /// Zero for a bare ACK, which is not counted as in flight (RFC 9002, 2).
    pub(super) in_flight: u16,
    pub(super) is_acknowledged: bool,
    /// Whether a probe has taken its content over.
    pub(super) is_resent: bool,
}

/// The frames that are sent again if their packet is lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct PacketContent {
    /// Unused ones are empty, and come last.
    pub(super) chunks: [Chunk; 2],
    pub(super) control: Control,
}

/// The stream bytes of one CRYPTO or STREAM frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Chunk {
    pub(super) start: u32,
    pub(super) length: u16,
    pub(super) resend: Option<Resend>,
}

/// How many frames of each kind, all of them 1-RTT.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Control {
    pub(super) handshake_done: u8,
    pub(super) new_ids: u8,
    pub(super) retired_ids: u8,
}

/// A set of packet numbers, of which the 64 up to the largest are remembered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Numbers {
    pub(super) largest: u32,
    /// Bit `n` stands for `largest - n`.
    bits: u64,
}

impl EncryptionLevel {
    pub(super) const ALL: [Self; 3] = [Self::Initial, Self::Handshake, Self::OneRtt];

    pub(super) fn of(stream: Stream) -> Self {
        match stream {
            Stream::Initial => Self::Initial,
            Stream::Handshake => Self::Handshake,
            Stream::OneRtt | Stream::Tcp => Self::OneRtt,
        }
    }

    pub(super) fn stream(self) -> Stream {
        match self {
            Self::Initial => Stream::Initial,
            Self::Handshake => Stream::Handshake,
            Self::OneRtt => Stream::OneRtt,
        }
    }
}

impl<T> ByLevel<T> {
    #[inline]
    pub(super) fn from_fn(mut make: impl FnMut(EncryptionLevel) -> T) -> Self {
        Self([make(EncryptionLevel::Initial), make(EncryptionLevel::Handshake), make(EncryptionLevel::OneRtt)])
    }
}

impl<T> Index<EncryptionLevel> for ByLevel<T> {
    type Output = T;

    fn index(&self, level: EncryptionLevel) -> &T {
        &self.0[level as usize]
    }
}

impl<T> IndexMut<EncryptionLevel> for ByLevel<T> {
    fn index_mut(&mut self, level: EncryptionLevel) -> &mut T {
        &mut self.0[level as usize]
    }
}

impl SentDatagram {
    const ABSENT: u32 = u32::MAX;

    pub(super) fn empty(has_token: bool) -> Self {
        Self { numbers: ByLevel([Self::ABSENT; 3]), has_token, size: 0 }
    }

    pub(super) fn add(&mut self, level: EncryptionLevel, number: u32) {
        self.numbers[level] = number;
    }

    /// Its packet of `level`, from the sender's log of that level.
    pub(super) fn packet<'a>(&self, level: EncryptionLevel, log: &'a [SentPacket]) -> Option<&'a SentPacket> {
        log.get(self.numbers[level] as usize)
    }

    pub(super) fn is_retry(&self) -> bool {
        self.numbers.0.into_iter().all(|number| number == Self::ABSENT)
    }

    pub(super) fn size(&self) -> Bytes {
        Bytes(self.size.into())
    }
}

impl SentPacket {
    pub(super) fn in_flight(&self) -> Bytes {
        Bytes(self.in_flight.into())
    }

    pub(super) fn ack_delay(&self) -> Nanos {
        Nanos::micros(self.ack_delay_micros.into())
    }
}

impl PacketContent {
    pub(super) fn chunks(&self) -> impl DoubleEndedIterator<Item = &Chunk> {
        self.chunks.iter().filter(|chunk| chunk.length > 0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.chunks[0].length == 0 && self.control.is_empty()
    }
}

impl Chunk {
    pub(super) fn wire(self) -> Range<Bytes> {
        let start = Bytes(self.start.into());
        start..start + Bytes(self.length.into())
    }
}

impl Control {
    pub(super) fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub(super) fn add(&mut self, other: Self) {
        self.handshake_done += other.handshake_done;
        self.new_ids += other.new_ids;
        self.retired_ids += other.retired_ids;
    }
}

impl Numbers {
    pub(super) fn is_empty(self) -> bool {
        self.bits == 0
    }

    pub(super) fn contains(self, number: u32) -> bool {
        self.largest.checked_sub(number).and_then(|back| self.bits.checked_shr(back)).is_some_and(|bits| bits & 1 == 1)
    }

    /// Numbers arrive in rising order, as the path keeps each direction's.
    pub(super) fn push(&mut self, number: u32) {
        self.bits = self.bits.unbounded_shl(number - self.largest) | 1;
        self.largest = number;
    }

    pub(super) fn forget_through(&mut self, number: u32) {
        self.bits &= !u64::MAX.unbounded_shl(self.largest - number);
    }

    /// The ACK frame that lists them (RFC 9000, 19.3), with the delay in units of 8 µs.
    pub(super) fn frame_bytes(self, delay: Nanos) -> Bytes {
        let is_one_range = self.bits & self.bits.wrapping_add(1) == 0;
        let ranges = if is_one_range { 1 } else { (self.bits & !(self.bits << 1)).count_ones() };
        Bytes(1 + 2 * u64::from(ranges)) + varint(self.largest.into()) + varint(delay.0 / 8_000)
    }
}

/// The length of a variable-length integer (RFC 9000, 16).
pub(super) const fn varint(value: u64) -> Bytes {
    Bytes(match value {
        ..0x40 => 1,
        0x40..0x4000 => 2,
        0x4000..0x4000_0000 => 4,
        _ => 8,
    })
}

/// The form, the version and both connection IDs with their lengths (RFC 9000, 17.2).
pub(super) fn long_header(destination: Bytes, source: Bytes) -> Bytes {
    Bytes(1 + 4 + 1 + 1) + destination + source
}

/// Enough to tell twice the distance from the largest acknowledged number (RFC 9000, 17.1).
pub(super) fn number_bytes(unacknowledged: u32) -> Bytes {
    Bytes(match unacknowledged {
        ..0x80 => 1,
        0x80..0x8000 => 2,
        0x8000..0x80_0000 => 3,
        _ => 4,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ack_frame_grows_by_two_bytes_for_each_gap() {
        let mut numbers = Numbers::default();
        [0, 1, 2].into_iter().for_each(|number| numbers.push(number));
        assert_eq!(numbers.frame_bytes(Nanos::ZERO), Bytes(5));
        [4, 7].into_iter().for_each(|number| numbers.push(number));
        assert_eq!(numbers.frame_bytes(Nanos::ZERO), Bytes(9));
        assert!(numbers.contains(4) && !numbers.contains(5) && !numbers.contains(8));
        numbers.forget_through(4);
        assert_eq!(numbers.frame_bytes(Nanos::millis(1)), Bytes(6));
        assert!(numbers.contains(7) && !numbers.contains(4));
    }
}
