//! The parts of a packet that are not protected (RFC 9000, 17; RFC 9369, 3.2).

/// RFC 9000, 17.2.
pub(super) const LONGEST_ID: usize = 20;
/// Of every cipher suite that QUIC uses, and of a Retry (RFC 9001, 5.3 and 5.8).
pub(super) const TAG: usize = 16;

/// Versions that share their packet types and key derivation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum WireVersion {
    Draft29,
    One,
    Two,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LongKind {
    Initial,
    ZeroRtt,
    Handshake,
    Retry,
}

/// A packet with a long header.
#[derive(Clone, Copy, Debug)]
pub(super) struct Long<'a> {
    pub(super) version: WireVersion,
    pub(super) kind: LongKind,
    pub(super) destination: &'a [u8],
    pub(super) source: &'a [u8],
    pub(super) token: &'a [u8],
    /// Where the packet number starts.
    pub(super) number_at: usize,
    /// As the header states it: the capture may hold less.
    pub(super) length: usize,
}

/// Reads from the front of a slice.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl WireVersion {
    /// The version of the long header that `packet` starts with, if it is one that can be read.
    pub(super) fn of(packet: &[u8]) -> Option<Self> {
        let [0x80..=0xff, number @ ..] = *packet.first_chunk::<5>()? else { return None };
        match u32::from_be_bytes(number) {
            // The last two drafts differ from version 1 only in their number.
            1 | 0xff00_0021..=0xff00_0022 => Some(Self::One),
            0x6b33_43cf => Some(Self::Two),
            0xff00_001d..=0xff00_0020 => Some(Self::Draft29),
            _ => None,
        }
    }
}

impl<'a> Long<'a> {
    pub(super) fn parse(packet: &'a [u8]) -> Option<Self> {
        use LongKind::{Handshake, Initial, Retry, ZeroRtt};
        let version = WireVersion::of(packet)?;
        let kinds = match version {
            WireVersion::Draft29 | WireVersion::One => [Initial, ZeroRtt, Handshake, Retry],
            WireVersion::Two => [Retry, Initial, ZeroRtt, Handshake],
        };
        let kind = kinds[usize::from(packet[0] >> 4 & 3)];
        let mut rest = Cursor(&packet[5..]);
        let (destination, source) = (rest.connection_id()?, rest.connection_id()?);
        let token = match kind {
            Initial => rest.counted()?,
            Retry => rest.take(rest.0.len().checked_sub(TAG)?)?,
            ZeroRtt | Handshake => &[],
        };
        let protected = if kind == Retry { TAG } else { usize::try_from(rest.varint()?).ok()? };
        let number_at = packet.len() - rest.0.len();
        Some(Self { version, kind, destination, source, token, number_at, length: number_at.checked_add(protected)? })
    }
}

/// Whether `packet` could be a 1-RTT packet for this connection ID. Some stacks pad a datagram with bare zeros.
pub(super) fn is_short(packet: &[u8], destination: &[u8]) -> bool {
    packet.len() > 1 + destination.len() + TAG
        && packet[0] & 0x80 == 0
        && packet[1..].starts_with(destination)
        && packet.iter().any(|&byte| byte != 0)
}

impl<'a> Cursor<'a> {
    pub(super) fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// RFC 9000, 16.
    pub(super) fn varint(&mut self) -> Option<u64> {
        let (first, others) = self.take(1 << (self.0.first()? >> 6))?.split_first()?;
        Some(others.iter().fold(u64::from(first & 0x3f), |value, &byte| value << 8 | u64::from(byte)))
    }

    /// A length, and as many bytes.
    pub(super) fn counted(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.varint()?).ok()?;
        self.take(length)
    }

    pub(super) fn connection_id(&mut self) -> Option<&'a [u8]> {
        let length = usize::from(self.take(1)?[0]);
        self.take(length).filter(|id| id.len() <= LONGEST_ID)
    }
}
