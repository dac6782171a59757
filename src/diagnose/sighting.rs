//! What one packet's header says about another.

use std::ops::Range;

use crate::{
    capture::{Sighting, Timestamps},
    handshake::Stream,
    network::Side,
    trace::{Packet, PacketKind},
    units::{Bytes, Nanos},
};

impl Sighting {
    pub(super) fn timestamps(&self) -> Option<Timestamps> {
        self.tcp()?.timestamps
    }

    /// Whether it says that all of `other`'s bytes have arrived.
    pub(super) fn acknowledges(&self, other: &Sighting) -> bool {
        self.acknowledges_bytes_of(&other.packet)
    }

    pub(super) fn acknowledges_bytes_of(&self, other: &Packet) -> bool {
        let (Some(tcp), Some(span)) = (self.tcp(), other.spans.first()) else { return false };
        self.packet.ack.is_some_and(|ack| ack >= span.wire.end) || tcp.sack.iter().any(|block| holds(block, &span.wire))
    }

    /// Whether it says that `other`'s bytes arrived twice.
    pub(super) fn reports_duplicate(&self, other: &Packet) -> bool {
        let block = self.tcp().and_then(|tcp| tcp.dsack.as_ref());
        block.zip(other.spans.first()).is_some_and(|(block, span)| span.overlaps(Stream::Tcp, block))
    }

    /// Over QUIC, whether it can only follow the peer's first datagram, `first`.
    pub(super) fn follows_first(&self, first: &Sighting) -> bool {
        first.packet.from == Side::Client || self.packet.spans.is_empty() || first.packet.kind == PacketKind::Retry
    }

    /// The time by the sender's own clock since it sent `earlier`, if that clock ticks in milliseconds as most do.
    pub(super) fn sender_time_since(&self, earlier: &Sighting) -> Option<Nanos> {
        let ticks = self.timestamps()?.value.wrapping_sub(earlier.timestamps()?.value);
        Some(Nanos::millis(ticks.into()))
    }
}

fn holds(outer: &Range<Bytes>, inner: &Range<Bytes>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}
