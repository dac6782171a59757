//! When a receiver first held a stream up to a point.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{Packet, PacketKind, Trace, Vantage};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{Position, Stream},
        network::Side,
    },
};

impl Trace {
    /// When the peer of `from` first held every byte before `end`.
    pub(crate) fn held_at(&self, from: Side, end: Position) -> Option<Nanos> {
        let mut arrivals = Vec::with_capacity(self.packets.len());
        let carriers = self.sent_by(from).filter(|packet| packet.arrived.is_some() && !packet.spans.is_empty());
        carriers.for_each(|packet| arrivals.push(packet));
        arrivals.sort_by_key(|packet| packet.arrived);
        if end.stream != Stream::Tcp {
            let gone = self.gone_from(from.peer());
            arrivals.retain(|packet| packet.arrived < Some(gone));
        }
        if (from, end.stream) == (Side::Server, Stream::Handshake) {
            return self.readable_at(&arrivals, end);
        }
        arrivals[completing(&arrivals, end)?].arrived
    }

    /// From when a QUIC end reads nothing more. It has closed, or timed out, which shows only as silence:
    /// the model's trace is whole, and an end that lives answers.
    fn gone_from(&self, side: Side) -> Nanos {
        let closed = self.sent_by(side).find(|packet| packet.kind == PacketKind::Reset).map(|packet| packet.sent);
        let last = self.sent_by(side).next_back().filter(|_| self.vantage == Vantage::Model);
        closed.or(last.map(|packet| packet.sent + Nanos(1))).unwrap_or(Nanos::NEVER)
    }

    /// QUIC's Handshake packets need the keys from the ServerHello. A client may keep those that come sooner or
    /// discard them (RFC 9001, 4.1.4): it kept them if it answered before they had all come again.
    fn readable_at(&self, arrivals: &[&Packet], end: Position) -> Option<Nanos> {
        let spans = self.sent_by(Side::Server).flat_map(|packet| &packet.spans);
        let hello_end = spans.filter(|span| span.stream == Stream::Initial).map(|span| span.wire.end).max();
        let keyed =
            hello_end.map_or(Some(0), |offset| completing(arrivals, Position { stream: Stream::Initial, offset }))?;
        let if_kept = arrivals[completing(arrivals, end)?.max(keyed)].arrived;
        let if_discarded = completing(&arrivals[keyed..], end).and_then(|index| arrivals[keyed + index].arrived);
        let is_answer = |packet: &&Packet| packet.spans.iter().any(|span| span.stream == Stream::Handshake);
        let answer = self.sent_by(Side::Client).find(is_answer);
        let kept = answer.is_some_and(|answer| if_discarded.is_none_or(|again| answer.sent < again));
        if kept { if_kept } else { if_discarded }
    }
}

/// The packet with which every byte before `end` has arrived.
fn completing(arrivals: &[&Packet], end: Position) -> Option<usize> {
    let mut held = Bytes::ZERO;
    let mut beyond_a_gap = BinaryHeap::new();
    arrivals.iter().position(|packet| {
        let mut has_bytes = false;
        for span in packet.spans.iter().filter(|span| span.stream == end.stream) {
            has_bytes = true;
            match span.wire.start <= held {
                true => held = held.max(span.wire.end),
                false => beyond_a_gap.push(Reverse((span.wire.start, span.wire.end))),
            }
        }
        while let Some(&Reverse((start, stop))) = beyond_a_gap.peek()
            && start <= held
        {
            held = held.max(stop);
            beyond_a_gap.pop();
        }
        has_bytes && held >= end.offset
    })
}
