//! Stand-ins for packets that arrived, as their acknowledgment proves, and that the capture missed.

use std::ops::Range;

use smallvec::smallvec;

use super::{novelty::History, offload::SegmentSizes};
use crate::{
    base::units::{Bytes, Nanos},
    capture::{Detail, Novelty, Sighting, TcpDetail},
    model::{
        handshake::Stream,
        network::{DEFAULT_MSS, Side, TCP_HEADER, TCP_TIMESTAMPS},
        trace::{Packet, PacketKind, Span},
    },
};

/// A capture that missed more than this of one side shows too little for stand-ins to help.
const MOST: usize = 512;

/// Adds the stand-ins where they must have passed, and counts them. A direction that is absent altogether gets none.
pub(super) fn fill_in(packets: &mut Vec<Sighting>, history: &History, sizes: &SegmentSizes) -> u32 {
    let mut count = 0;
    for side in Side::BOTH.into_iter().filter(|&side| history.gaps(side).next().is_some()) {
        let own = || packets.iter().filter(|seen| seen.packet.from == side && seen.tcp().is_some());
        let Some(sample) = own().next_back().cloned() else { continue };
        let options = TCP_TIMESTAMPS * u64::from(sample.tcp().is_some_and(|tcp| tcp.timestamps.is_some()));
        let headers = Bytes(if sample.ip_id.is_some() { 20 } else { 40 }) + TCP_HEADER + options;
        let largest = own().map(|seen| seen.packet.payload).max().unwrap_or_default();
        let size = sizes.announced().map_or(DEFAULT_MSS, |mss| mss - options).max(largest);
        let pieces = history.gaps(side).flat_map(|gap| {
            let starts = (gap.start.0..gap.end.0).step_by(size.as_usize()).map(Bytes);
            starts.map(move |start| start..gap.end.min(start + size))
        });
        for wire in pieces.take(MOST) {
            let (index, at) = place(packets, side, &wire, history.answer_time(side).unwrap_or_default());
            let payload = wire.end - wire.start;
            let packet = Packet {
                arrived: Some(at),
                ip_bytes: headers + payload,
                payload,
                spans: smallvec![Span { stream: Stream::Tcp, wire }],
                ack: Some(acknowledged(packets, index, side)),
                ..Packet::new(side, PacketKind::Data, at)
            };
            let detail = Detail::Tcp(TcpDetail { push: payload < size, ..TcpDetail::default() });
            packets.insert(
                index,
                Sighting { packet, novelty: Novelty::Missed, ip_id: None, ttl: sample.ttl, offloaded: false, detail },
            );
            count += 1;
        }
    }
    count
}

/// The latest that it can have passed: before the sender's next bytes, and in time to draw its acknowledgment.
fn place(packets: &[Sighting], side: Side, wire: &Range<Bytes>, answer_time: Nanos) -> (usize, Nanos) {
    let start_of =
        |seen: &Sighting| seen.packet.spans.first().filter(|_| seen.packet.from == side).map(|span| span.wire.start);
    let acknowledges = |seen: &Sighting| seen.packet.from != side && seen.packet.ack > Some(wire.start);
    let revealed = packets.iter().position(|seen| start_of(seen) > Some(wire.start) || acknowledges(seen));
    let revealed = revealed.unwrap_or(packets.len() - 1);
    let drew_ack = packets.iter().find(|seen| acknowledges(seen)).map(|ack| ack.at().saturating_sub(answer_time));
    let latest = packets[revealed].at().min(drew_ack.unwrap_or(Nanos::NEVER));
    let before = &packets[..revealed];
    let previous = before.iter().rfind(|seen| start_of(seen).is_some() && seen.packet.resend.is_none());
    let at = latest.max(previous.or(before.first()).map_or(Nanos::ZERO, Sighting::at));
    (before.partition_point(|seen| seen.at() <= at), at)
}

/// What a packet at `index` acknowledged: as much as its sender's next one, of what the peer had sent by then.
fn acknowledged(packets: &[Sighting], index: usize, side: Side) -> Bytes {
    let own_ack = |seen: &Sighting| seen.packet.ack.filter(|_| seen.packet.from == side);
    let (before, after) = packets.split_at(index);
    let peer_spans = before.iter().filter(|seen| seen.packet.from != side).flat_map(|seen| &seen.packet.spans);
    let peer_sent = peer_spans.map(|span| span.wire.end).max().unwrap_or_default();
    let next = after.iter().find_map(own_ack).map_or(peer_sent, |next| next.min(peer_sent));
    next.max(before.iter().rev().find_map(own_ack).unwrap_or_default())
}
