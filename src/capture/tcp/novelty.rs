//! Telling apart a new segment, a late one, a retransmission and the capture's own duplicate.

use std::ops::Range;

use crate::{
    base::units::{Bytes, Nanos},
    capture::{Novelty, Sighting},
    model::{
        network::{BySide, Side},
        trace::PacketKind,
    },
};

/// How far back the first copy of a duplicate, or the packet that overtook a late one, is looked for.
const LOOK_BACK: usize = 256;
/// Copies with nothing to tell them apart are the capture's if they are closer than any timer could make them.
const BLIND_COPY: Nanos = Nanos::millis(1);
/// With an ID or a timestamp in common, they are the capture's within Linux's least time-out.
const MARKED_COPY: Nanos = Nanos::millis(200);
/// Wireshark's threshold between reordering and retransmission, where the round trip is unknown.
const REORDERING: Nanos = Nanos::millis(3);
/// A bare header that points more than a first window past all that was seen is not believed.
const CREDIBLE: Bytes = Bytes(65_535);
/// IPv4 IDs this close come from one counter.
const NEAR_IDS: u16 = 1_024;

/// What the packets so far have shown.
#[derive(Default)]
pub(super) struct History {
    /// The bytes whose first transmission, or whose repair, was seen: sorted and apart.
    seen: BySide<Vec<Range<Bytes>>>,
    /// How far each side is known to have sent.
    reached: BySide<Bytes>,
    /// How much of each side's stream its peer has acknowledged.
    acknowledged: BySide<Bytes>,
    /// The times of each side's last SYN and first ACK.
    syn_at: BySide<Option<Nanos>>,
    first_ack_at: BySide<Option<Nanos>>,
    has_fin: BySide<bool>,
    /// Whether the capture has been seen to double this connection's packets.
    has_copies: bool,
    /// For each packet kept, its interface and its place in its stream.
    places: Vec<(u32, Bytes)>,
}

impl History {
    pub(super) fn with_capacity(packets: usize) -> Self {
        Self { places: Vec::with_capacity(packets), ..Self::default() }
    }

    /// `None` for a duplicate. Otherwise the caller must add `seen` to `kept`. `start` serves a packet without bytes.
    pub(super) fn judge(
        &mut self,
        seen: &mut Sighting,
        start: Bytes,
        interface: u32,
        kept: &[Sighting],
    ) -> Option<Novelty> {
        let from = seen.packet.from;
        let wire = seen.packet.spans.first().map_or(start..start, |span| span.wire.clone());
        let is_ahead = match seen.packet.kind {
            PacketKind::Data => wire.start >= self.reached[from],
            _ => seen.packet.ack > Some(self.acknowledged[from.peer()]),
        };
        if !is_ahead && self.is_duplicate(seen, (interface, wire.start), kept) {
            self.has_copies = true;
            return None;
        }
        // RFC 9293, 3.8.4: a keep-alive repeats the last byte, or stands before it.
        let repeats_last_byte =
            wire.start + Bytes(1) == self.reached[from] && self.acknowledged[from] == self.reached[from];
        if repeats_last_byte
            && matches!(seen.packet.kind, PacketKind::Data | PacketKind::Ack)
            && seen.packet.payload <= Bytes(1)
        {
            seen.packet.kind = PacketKind::Probe;
            seen.packet.spans.clear();
        }
        let novelty = match seen.packet.kind {
            PacketKind::Syn | PacketKind::SynAck if self.syn_at[from].is_some() => Novelty::Repeat,
            PacketKind::Fin if self.has_fin[from] => Novelty::Repeat,
            PacketKind::Data if !is_ahead => self.judge_late(seen, &wire, kept),
            _ => Novelty::New,
        };
        self.learn(seen, wire, novelty, interface);
        Some(novelty)
    }

    /// The bytes that the peer acknowledged and the capture never saw.
    pub(super) fn gaps(&self, side: Side) -> impl Iterator<Item = Range<Bytes>> {
        let (acknowledged, reached) = (self.acknowledged[side], self.reached[side]);
        let end = if acknowledged > reached + CREDIBLE { reached } else { acknowledged };
        let starts = [Bytes::ZERO].into_iter().chain(self.seen[side].iter().map(|run| run.end));
        let ends = self.seen[side].iter().map(move |run| run.start.min(end)).chain([end]);
        // A lone number at the end is a FIN that was missed.
        starts
            .zip(ends)
            .map(|(start, end)| start..end)
            .filter(move |gap| !gap.is_empty() && *gap != (end.saturating_sub(Bytes(1))..end))
    }

    /// From a side's packet passing the capture point until the answer passes it, as the SYNs show.
    pub(super) fn answer_time(&self, side: Side) -> Option<Nanos> {
        Some(self.first_ack_at[side.peer()]?.saturating_sub(self.syn_at[side]?))
    }

    fn is_duplicate(&self, seen: &Sighting, place: (u32, Bytes), kept: &[Sighting]) -> bool {
        // A host may well send the same ACK twice, so without an ID only other copies make that a copy.
        let may_be_meant =
            seen.packet.kind == PacketKind::Ack && seen.ip_id.is_none_or(|id| id == 0) && !self.has_copies;
        !may_be_meant && self.earlier(kept, seen.packet.from).any(|first| is_copy(first, (seen, place)))
    }

    /// Data that lies below what its sender has already reached.
    fn judge_late(&self, late: &Sighting, wire: &Range<Bytes>, kept: &[Sighting]) -> Novelty {
        let from = late.packet.from;
        let runs = &self.seen[from];
        if runs.get(runs.partition_point(|run| run.end <= wire.start)).is_some_and(|run| run.start <= wire.start) {
            return Novelty::Repeat;
        }
        let overtaker = self.earlier(kept, from).filter(|&(_, (_, start))| start > wire.start).last();
        let was_sent_first = overtaker.is_some_and(|(overtaker, _)| {
            // Past RACK's reordering window (RFC 8985, 6.2), a sender would itself take it for lost.
            let round_trip = self.answer_time(Side::Client).zip(self.answer_time(Side::Server));
            let window = round_trip.map_or(REORDERING, |(there, back)| BLIND_COPY.max((there + back) / 4));
            left_first(late, overtaker).unwrap_or(late.at() - overtaker.at() < window)
        });
        match (was_sent_first, wire.end <= self.acknowledged[from]) {
            (true, _) => Novelty::Reordered,
            // The peer had it all along, so the capture missed the first copy.
            (false, true) => Novelty::Repeat,
            (false, false) => Novelty::Repair,
        }
    }

    fn learn(&mut self, seen: &Sighting, wire: Range<Bytes>, novelty: Novelty, interface: u32) {
        let packet = &seen.packet;
        let from = packet.from;
        self.places.push((interface, wire.start));
        match packet.kind {
            PacketKind::Reset | PacketKind::TooBig => return,
            PacketKind::Syn | PacketKind::SynAck if self.first_ack_at[from.peer()].is_none() => {
                self.syn_at[from] = Some(seen.at())
            }
            _ => {}
        }
        if let Some(ack) = packet.ack {
            self.acknowledged[from.peer()] = self.acknowledged[from.peer()].max(ack);
            self.first_ack_at[from].get_or_insert(seen.at());
        }
        self.has_fin[from] |= seen.tcp().is_some_and(|tcp| tcp.fin);
        if !packet.spans.is_empty() || wire.end <= self.reached[from] + CREDIBLE {
            self.reached[from] = self.reached[from].max(wire.end);
        }
        let was_missed = novelty == Novelty::Repeat && wire.end <= self.acknowledged[from];
        if !packet.spans.is_empty() && !was_missed {
            cover(&mut self.seen[from], wire);
        }
    }

    /// A side's recent packets with their places, latest first.
    fn earlier<'a>(&'a self, kept: &'a [Sighting], from: Side) -> impl Iterator<Item = (&'a Sighting, (u32, Bytes))> {
        let recent = kept.iter().zip(self.places.iter().copied()).rev().take(LOOK_BACK);
        recent.filter(move |(seen, _)| seen.packet.from == from)
    }
}

/// Whether two sightings, each with its interface and its place in the stream, are of one packet.
fn is_copy((first, first_place): (&Sighting, (u32, Bytes)), (second, second_place): (&Sighting, (u32, Bytes))) -> bool {
    let (a, b) = (&first.packet, &second.packet);
    if (first_place.1, a.payload, a.ack) != (second_place.1, b.payload, b.ack) {
        return false;
    }
    let header = |seen: &Sighting| {
        seen.tcp().map(|tcp| (tcp.fin, tcp.window, tcp.timestamps, tcp.sack.clone(), tcp.dsack.clone()))
    };
    // Offload may keep one ID for all its pieces.
    let same_id = first.ip_id == second.ip_id || first.offloaded || second.offloaded;
    let is_marked = first.ip_id.is_some_and(|id| id != 0) && first.ip_id == second.ip_id
        || first.tcp().is_some_and(|tcp| tcp.timestamps.is_some());
    let has_moved = first_place.0 != second_place.0 || first.ttl != second.ttl;
    let within = match (is_marked, has_moved) {
        // It waited in the queue of the machine that captured it.
        (true, true) => Nanos::NEVER,
        (true, false) | (false, true) => MARKED_COPY,
        (false, false) => BLIND_COPY,
    };
    let same_kind = a.kind == b.kind || a.kind == PacketKind::Probe;
    same_kind && same_id && header(first) == header(second) && second.at() - first.at() < within
}

/// Whether `a` left its sender before `b`, if their headers tell.
fn left_first(a: &Sighting, b: &Sighting) -> Option<bool> {
    let clock = |seen: &Sighting| Some(seen.tcp()?.timestamps?.value);
    // An older timestamp proves nothing: what Linux sends again after an ICMP message keeps the old one.
    if clock(a).zip(clock(b)).is_some_and(|(a, b)| a.wrapping_sub(b).cast_signed() > 0) {
        return Some(false);
    }
    let distance = a.ip_id?.wrapping_sub(b.ip_id?).cast_signed();
    (1..NEAR_IDS).contains(&distance.unsigned_abs()).then_some(distance < 0)
}

/// Adds a range to sorted runs, joining those that it touches.
fn cover(runs: &mut Vec<Range<Bytes>>, mut new: Range<Bytes>) {
    if let Some(last) = runs.last_mut().filter(|last| last.end == new.start) {
        return last.end = new.end;
    }
    let touched = runs.partition_point(|run| run.end < new.start)..runs.partition_point(|run| run.start <= new.end);
    if touched.is_empty() {
        runs.insert(touched.start, new);
    } else {
        new = new.start.min(runs[touched.start].start)..new.end.max(runs[touched.end - 1].end);
        runs[touched.start] = new;
        runs.drain(touched.start + 1..touched.end);
    }
}
