//! What one packet's header says about another.

use std::ops::{Range, RangeInclusive};

use super::thresholds::STAMP_TICK;
use crate::{
    base::units::{Bytes, Nanos},
    capture::{Detail, QuicPacket, Sighting},
    model::{
        handshake::Stream,
        network::BySide,
        trace::{Packet, PacketKind},
    },
};

/// Each side's own packets, in the order seen.
pub(super) type Sightings<'a> = BySide<Vec<&'a Sighting>>;

impl Sighting {
    /// Whether its transport numbers packets, and never uses a number twice.
    pub(super) fn is_numbered(&self) -> bool {
        matches!(self.detail, Detail::Quic(_))
    }

    /// Whether it is a QUIC Initial or Retry with an address token.
    pub(super) fn has_token(&self) -> bool {
        matches!(&self.detail, Detail::Quic(detail) if detail.token > Bytes::ZERO)
    }

    /// Whether it is a QUIC datagram that its sender can only have sent after hearing from the peer.
    pub(super) fn is_quic_answer(&self) -> bool {
        let is_answer = |packet: &QuicPacket| packet.level == Stream::Handshake || !packet.acknowledged.is_empty();
        matches!(&self.detail, Detail::Quic(detail) if detail.packets.iter().any(is_answer))
    }

    /// Whether it is a QUIC datagram with a packet of this level.
    pub(super) fn has_level(&self, level: Stream) -> bool {
        matches!(&self.detail, Detail::Quic(detail) if detail.packets.iter().any(|packet| packet.level == level))
    }

    /// Whether it says that `other` has arrived: over TCP all of its bytes, over QUIC any of its packets.
    #[inline]
    pub(super) fn acknowledges(&self, other: &Sighting) -> bool {
        match self.is_numbered() {
            true => self.has_range_for(other, |range, number| range.contains(&number)),
            false => self.acknowledges_bytes_of(&other.packet),
        }
    }

    /// Whether it acknowledges a QUIC packet that was sent after one of `other`'s.
    pub(super) fn acknowledges_beyond(&self, other: &Sighting) -> bool {
        self.has_range_for(other, |range, number| *range.end() > number)
    }

    #[inline]
    pub(super) fn acknowledges_bytes_of(&self, other: &Packet) -> bool {
        let (Some(tcp), Some(span)) = (self.tcp(), other.spans.first()) else { return false };
        self.packet.ack.is_some_and(|ack| ack >= span.wire.end) || tcp.sack.iter().any(|block| holds(block, &span.wire))
    }

    /// Whether it says that `other`'s bytes arrived twice.
    pub(super) fn reports_duplicate(&self, other: &Packet) -> bool {
        let block = self.tcp().and_then(|tcp| tcp.dsack.as_ref());
        block.zip(other.spans.first()).is_some_and(|(block, span)| span.overlaps(Stream::Tcp, block))
    }

    /// The time by the sender's own clock since it sent `earlier`. It may be up to a `tick` more.
    pub(super) fn sender_time_since(&self, earlier: &Sighting, tick: Nanos) -> Option<Nanos> {
        let ticks = self.timestamps()?.value.wrapping_sub(earlier.timestamps()?.value);
        Some(tick * ticks.into())
    }

    /// The peer's timestamp that it echoes. Some middleboxes put a zero there.
    pub(super) fn echo(&self) -> Option<u32> {
        Some(self.timestamps()?.echo).filter(|&echo| echo != 0)
    }

    /// The number of its QUIC Initial packet.
    pub(super) fn initial_number(&self) -> Option<u64> {
        let Detail::Quic(detail) = &self.detail else { return None };
        detail.packets.iter().rfind(|packet| packet.level == Stream::Initial)?.number
    }

    /// Whether it carries part of a hello over QUIC.
    pub(super) fn has_initial_bytes(&self) -> bool {
        self.packet.spans.iter().any(|span| span.stream == Stream::Initial)
    }

    fn has_range_for(&self, other: &Sighting, test: impl Fn(&RangeInclusive<u64>, u64) -> bool) -> bool {
        let (Detail::Quic(ours), Detail::Quic(theirs)) = (&self.detail, &other.detail) else { return false };
        theirs.packets.iter().any(|packet| {
            let mut ranges =
                ours.packets.iter().filter(|own| own.level == packet.level).flat_map(|own| &own.acknowledged);
            packet.number.is_some_and(|number| ranges.any(|range| test(range, number)))
        })
    }
}

/// The tick of one side's timestamps: the shortest of the usual ones that keeps up with the capture's clock.
pub(super) fn tick_of(own: &[&Sighting]) -> Nanos {
    // Linux's `tcp_usec_ts`, today's usual one, and Linux's HZ of 250 and of 100.
    const USUAL: [Nanos; 4] = [Nanos::micros(1), STAMP_TICK, Nanos::millis(4), Nanos::millis(10)];
    const LONGEST: Nanos = Nanos::secs(1);
    let stamp = |seen: &&Sighting| Some((seen.at(), seen.timestamps()?.value));
    let Some(last) = own.iter().rev().find_map(stamp) else { return STAMP_TICK };
    // A SYN-ACK may have a zero, or the time of a SYN proxy. The next packet then starts the count.
    let since = |(at, value): (Nanos, u32)| {
        let (span, ticks) = (last.0.saturating_sub(at), u64::from(last.1.wrapping_sub(value)));
        (value != 0 && USUAL[0] * ticks / 2 <= span + STAMP_TICK).then_some((span, ticks))
    };
    let Some((span, ticks)) = own.iter().take(2).filter_map(stamp).find_map(since) else { return LONGEST };
    // The path may have added a half to the span.
    let least = span / (ticks + 1) * 2 / 3;
    let usual = USUAL.into_iter().skip(usize::from(span < STAMP_TICK)).find(|&tick| tick >= least);
    usual.unwrap_or((least * 2).min(LONGEST))
}

/// Whether timestamp `a` is later than `b`.
pub(super) fn is_newer(a: u32, b: u32) -> bool {
    a.wrapping_sub(b).cast_signed() > 0
}

fn holds(outer: &Range<Bytes>, inner: &Range<Bytes>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

pub(super) fn overlap(a: &Packet, b: &Packet) -> bool {
    let both_open = a.kind == b.kind && matches!(a.kind, PacketKind::Syn | PacketKind::SynAck);
    both_open || a.spans.iter().any(|ours| b.spans.iter().any(|theirs| ours.overlaps(theirs.stream, &theirs.wire)))
}
