//! From raw segments to packets on the wire, with offsets in the two streams.

use std::ops::Range;

use smallvec::SmallVec;

use super::{
    CapturedSegment, missed,
    novelty::History,
    offload::{self, SegmentSizes},
};
use crate::{
    base::units::{Bytes, Nanos},
    capture::{
        Artifacts, Detail, Novelty, Sighting, SynOptions, TcpDetail, clock,
        limits::{MAX_FLOW_BYTES, MAX_FLOW_PACKETS},
    },
    model::{
        handshake::Stream,
        network::{BySide, Side},
        trace::{Packet, PacketKind, Resend, Span},
    },
    tls::dissect::{Piece, Runs, Sent, Turn},
};

/// Sequence numbers further than this from the start of a stream belong to some other connection.
const MAX_OFFSET: usize = 8 * MAX_FLOW_BYTES;

pub(super) struct SegmentLog {
    pub(super) started: Nanos,
    pub(super) packets: Vec<Sighting>,
    pub(super) syn: BySide<Option<SynOptions>>,
    pub(super) artifacts: Artifacts,
    pieces: BySide<Vec<Piece>>,
}

/// How one side numbers its bytes.
#[derive(Clone, Copy)]
struct Numbering {
    first_byte: u32,
    /// Where its FIN stands, which takes a number and is no byte.
    end: Option<usize>,
}

impl SegmentLog {
    /// `client` is the end of the segments that counts as the client.
    pub(super) fn new(segments: &[CapturedSegment], client: usize) -> Option<Self> {
        let side_of = |segment: &CapturedSegment| if segment.end == client { Side::Client } else { Side::Server };
        let end_of = |side| if side == Side::Client { client } else { 1 - client };
        let openings = BySide::from_fn(|side| opening(segments, end_of(side)));
        let syn = BySide::from_fn(|side| openings[side].map(CapturedSegment::syn_options));
        let numbering = BySide::from_fn(|side| Numbering::of(segments, end_of(side), openings[side]));
        let mut sizes = SegmentSizes::new(&syn, segments, side_of);
        let mut history = History::with_capacity(segments.len());
        let ordered = in_time_order(segments);
        let (packets, artifacts) = (Vec::with_capacity(segments.len()), Artifacts::default());
        let pieces = BySide::from_fn(|_| Vec::with_capacity(segments.len() / 2));
        let mut timeline = Self { started: ordered.first()?.envelope.at, packets, syn, artifacts, pieces };
        for (at, segment) in clock::since_first(&ordered, |it| &it.envelope).into_iter().zip(ordered) {
            let side = side_of(segment);
            let Some((whole, start)) = timeline.sighting(segment, side, at, &numbering) else { continue };
            let (offset, stored) = (start.as_usize() + segment.stored.skipped(), segment.stored.range());
            if !stored.is_empty() && whole.packet.kind != PacketKind::Probe {
                timeline.pieces[side].push(Piece { offset, stored });
            }
            timeline.artifacts.cut_packets += u32::from(segment.is_cut);
            let room = MAX_FLOW_PACKETS.saturating_sub(timeline.packets.len());
            let interface = segment.envelope.interface;
            let count = match sizes.split_size(&whole, segment) {
                Some(size) => {
                    offload::split(&whole, size, room, |it| timeline.keep(it, start, interface, &mut history))
                }
                None => {
                    timeline.keep(whole, start, interface, &mut history);
                    1
                }
            };
            timeline.artifacts.offloaded_frames += u32::from(count > 1);
            if count > room {
                timeline.artifacts.limited = true;
                break;
            }
        }
        timeline.artifacts.missed_packets = missed::fill_in(&mut timeline.packets, &history, &sizes);
        Some(timeline)
    }

    /// One side's stream, for the TLS reader. `store` holds its payloads.
    pub(super) fn sent_by<'a>(&self, side: Side, store: &'a [u8]) -> Sent<'a> {
        let (mut turns, mut length) = self.turns(side);
        if self.packets.iter().all(|seen| seen.packet.from != side) {
            // Only the peer's acknowledgments show this side: it spoke between the peer's turns.
            let (peer_turns, peer_length) = self.turns(side.peer());
            let last_ack = self.packets.iter().filter_map(|seen| seen.packet.ack).max().unwrap_or_default();
            for turn in peer_turns.into_iter().chain([Turn { start: peer_length, ack: last_ack.as_usize() }]) {
                if turn.ack > length {
                    turns.push(Turn { start: length, ack: turn.start });
                    length = turn.ack;
                }
            }
        }
        Sent { runs: Runs::new(store, self.pieces[side].clone()), length, turns }
    }

    /// Where a side's acknowledgment rose along its stream, and the stream's length.
    fn turns(&self, side: Side) -> (Vec<Turn>, usize) {
        let (mut turns, mut length) = (Vec::with_capacity(self.packets.len()), 0);
        for Sighting { packet, .. } in self.packets.iter().filter(|seen| seen.packet.from == side) {
            if let Some(span) = packet.spans.first() {
                turns.push(Turn { start: span.wire.start.as_usize(), ack: packet.ack.unwrap_or_default().as_usize() });
                length = length.max(span.wire.end.as_usize());
            }
        }
        turns.sort_by_key(|turn| turn.start);
        // A retransmission acknowledges more than its first copy did.
        for index in (1..turns.len()).rev() {
            turns[index - 1].ack = turns[index - 1].ack.min(turns[index].ack);
        }
        turns.dedup_by_key(|turn| turn.ack);
        (turns, length)
    }

    #[inline]
    fn keep(&mut self, seen: Sighting, start: Bytes, interface: u32, history: &mut History) {
        // It is large, so it is judged where it will stay.
        self.packets.push(seen);
        let [kept @ .., seen] = &mut self.packets[..] else { return };
        match history.judge(seen, start, interface, kept) {
            Some(novelty) => {
                seen.novelty = novelty;
                seen.packet.resend = matches!(novelty, Novelty::Repair | Novelty::Repeat).then_some(Resend::Unknown);
            }
            None => {
                self.packets.pop();
                self.artifacts.duplicates += 1;
            }
        }
    }

    /// A whole segment and its place in its stream, unless it is a stray.
    #[inline]
    fn sighting(
        &self,
        segment: &CapturedSegment,
        from: Side,
        at: Nanos,
        numbering: &BySide<Numbering>,
    ) -> Option<(Sighting, Bytes)> {
        let (own, peer) = (numbering[from], numbering[from.peer()]);
        // A SYN-ACK that the client did not take up has a number of its own.
        let start = own.offset(segment.first_byte()).filter(|&start| !segment.is_syn() || start == Bytes::ZERO);
        let kind = match (segment.ack, segment.length) {
            _ if segment.too_big.is_some() => PacketKind::TooBig,
            _ if segment.is_reset() => PacketKind::Reset,
            (None, _) if segment.is_syn() => PacketKind::Syn,
            _ if segment.is_syn() => PacketKind::SynAck,
            // A keep-alive may stand one byte before a stream that is still empty (RFC 9293, 3.8.4).
            (_, 0 | 1) if start.is_none() => {
                own.offset(segment.sequence.wrapping_add(1)).and(Some(PacketKind::Probe))?
            }
            (_, 1..) => start.and(Some(PacketKind::Data))?,
            _ if segment.is_fin() => PacketKind::Fin,
            _ => PacketKind::Ack,
        };
        let (payload, envelope) = (Bytes::from(segment.length), segment.envelope);
        let span = start.filter(|_| segment.length > 0 && kind != PacketKind::Reset);
        let packet = Packet {
            arrived: Some(at),
            ip_bytes: envelope.ip_bytes,
            payload,
            spans: span.map_or_else(SmallVec::new, |start| {
                SmallVec::from_buf([Span { stream: Stream::Tcp, wire: start..start + payload }])
            }),
            ack: segment.ack.and_then(|ack| peer.offset(ack)),
            frame: Some(envelope.frame),
            ..Packet::new(from, kind, at)
        };
        let detail = match segment.too_big {
            Some(mtu) => Detail::TooBig(Bytes(mtu.into())),
            None => Detail::Tcp(self.detail(segment, &packet, peer)),
        };
        let (ip_id, ttl) = (envelope.ip_id, envelope.ttl);
        Some((
            Sighting { packet, novelty: Novelty::New, ip_id, ttl, offloaded: false, detail },
            start.unwrap_or_default(),
        ))
    }

    #[inline]
    fn detail(&self, segment: &CapturedSegment, packet: &Packet, peer: Numbering) -> TcpDetail {
        // RFC 7323, 2.2: both sides must offer scaling, and a SYN's window is never scaled.
        let shift = match (self.syn[packet.from], self.syn[packet.from.peer()]) {
            _ if segment.is_syn() => Some(0),
            (Some(own), Some(peer)) => Some(peer.window_scale.and(own.window_scale).unwrap_or(0)),
            _ => None,
        };
        let block =
            |&[left, right]: &[u32; 2]| Some(peer.offset(left)?..peer.offset(right)?).filter(|block| !block.is_empty());
        let mut sack: SmallVec<[Range<Bytes>; 1]> = SmallVec::new();
        segment.options.sack.iter().filter_map(block).for_each(|block| sack.push(block));
        // RFC 2883, 4: the first block reports a duplicate if it lies below the ACK or within the second block.
        let is_duplicate = sack.first().is_some_and(|first| {
            Some(first.end) <= packet.ack
                || sack.get(1).is_some_and(|next| next.start <= first.start && first.end <= next.end)
        });
        TcpDetail {
            push: segment.is_push(),
            fin: segment.is_fin(),
            window: shift.map(|shift| Bytes(u64::from(segment.window) << shift)),
            timestamps: segment.options.timestamps,
            dsack: is_duplicate.then(|| sack.remove(0)),
            sack,
        }
    }
}

impl Numbering {
    /// Without a SYN, the stream starts at the lowest number that either side shows.
    fn of(segments: &[CapturedSegment], end: usize, opening: Option<&CapturedSegment>) -> Self {
        let shown = segments.iter().filter(|segment| !segment.is_reset() && segment.too_big.is_none());
        let mut numbers =
            shown.filter_map(|segment| if segment.end == end { Some(segment.first_byte()) } else { segment.ack });
        let first_byte = opening.map(CapturedSegment::first_byte).unwrap_or_else(|| {
            let first = numbers.next().unwrap_or_default();
            let behind =
                numbers.map(|number| first.wrapping_sub(number)).filter(|&behind| behind as usize <= MAX_FLOW_BYTES);
            first.wrapping_sub(behind.max().unwrap_or(0))
        });
        let open = Self { first_byte, end: None };
        let fins = segments.iter().filter(|segment| segment.end == end && segment.is_fin());
        let end = fins.filter_map(|fin| Some(open.offset(fin.first_byte())?.as_usize() + fin.length)).max();
        Self { first_byte, end }
    }

    fn offset(self, number: u32) -> Option<Bytes> {
        let offset = number.wrapping_sub(self.first_byte) as usize;
        let is_past_fin = self.end.is_some_and(|end| offset == end + 1);
        (offset <= MAX_OFFSET).then(|| (offset - usize::from(is_past_fin)).into())
    }
}

/// An end's SYN or SYN-ACK: of several with different numbers, the one that the peer acknowledged.
fn opening(segments: &[CapturedSegment], end: usize) -> Option<&CapturedSegment> {
    let first_ack = segments.iter().find_map(|segment| segment.ack.filter(|_| segment.end != end));
    let mut syns = segments.iter().filter(|segment| segment.end == end && segment.is_syn());
    syns.clone().find(|syn| Some(syn.first_byte()) == first_ack).or_else(|| syns.next())
}

/// Interfaces are written in batches, so only their segments are sorted.
fn in_time_order(segments: &[CapturedSegment]) -> Vec<&CapturedSegment> {
    let mut ordered = Vec::from_iter(segments);
    if segments.windows(2).any(|pair| pair[0].envelope.interface != pair[1].envelope.interface) {
        ordered.sort_by_key(|segment| segment.envelope.at);
    }
    ordered
}
