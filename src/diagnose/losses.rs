//! Which packets were lost: those that passed the capture point, and those that never reached it.

use std::ops::Range;

use smallvec::smallvec;

use super::{
    LossSign,
    path::{Path, Sightings},
    timeline::{Timeline, Transmission, overlap},
};
use crate::{
    capture::{Novelty, Sighting},
    handshake::{FlightKind, Stream},
    network::{Network, Side},
    trace::{Packet, PacketKind, Resend, Span},
    units::{Bytes, Nanos},
};

/// The least that Linux adds to the round trip for a time-out (TCP_RTO_MIN), and for a probe with one packet out.
pub(super) const LEAST_TIMEOUT: Nanos = Nanos::millis(200);
/// RFC 9293, 3.8.6.3.
const LONGEST_ACK_DELAY: Nanos = Nanos::millis(500);
/// A larger step of the IPv4 ID comes from a counter that other connections share.
const LONGEST_ID_SKIP: u16 = 32;
/// Bounds the packets that one side's sequence numbers can conjure up.
const MOST_UNSEEN: usize = 1_024;

/// Whether the packet `index` of `side` was lost between the capture point and its receiver.
pub(super) fn after_capture(seen: &Sightings<'_>, path: &Path, side: Side, index: usize) -> Option<LossSign> {
    let (own, replies) = (&seen[side], &seen[side.peer()]);
    let sighting = own[index];
    let is_opening = matches!(sighting.packet.kind, PacketKind::Syn | PacketKind::SynAck);
    let asks_nothing = sighting.packet.spans.is_empty() && !is_opening;
    if path.is_at(side.peer()) || replies.is_empty() || asks_nothing || sighting.novelty == Novelty::Missed {
        return None;
    }
    let leg = path.legs[side.peer()];
    let is_copy = |later: &&&Sighting| later.packet.resend.is_some() && overlap(&later.packet, &sighting.packet);
    let copy = own[index + 1..].iter().find(is_copy);
    let confirms = |reply: &&&Sighting| match sighting.packet.kind {
        PacketKind::Syn => reply.packet.kind == PacketKind::SynAck,
        PacketKind::SynAck => reply.packet.kind != PacketKind::Syn,
        _ => reply.acknowledges(sighting),
    };
    let is_lost = match (copy, replies.iter().find(confirms)) {
        (None, Some(_)) => false,
        (Some(_), None) => true,
        (Some(copy), Some(reply)) => {
            // A SYN-ACK echoes the first SYN that arrived, however often it is sent.
            let echo = reply.timestamps().filter(|_| sighting.packet.kind == PacketKind::Syn).map(|stamps| stamps.echo);
            let is_echoed = echo.is_some() && own[..=index].iter().any(|syn| syn.timestamps().map(|s| s.value) == echo);
            let arrived_twice = || replies.iter().any(|reply| reply.reports_duplicate(&sighting.packet));
            reply.at() >= copy.at() + leg * 3 / 4 && !is_echoed && !arrived_twice()
        }
        (None, None) => {
            let last = own.iter().chain(replies).map(|seen| seen.at()).max().unwrap_or_default();
            sighting.tcp().is_some()
                && (sighting.packet.resend.is_some() || last > sighting.at() + leg + LONGEST_ACK_DELAY)
        }
    };
    is_lost.then_some(LossSign::Unacknowledged)
}

/// Adds the packets that were lost before the capture point.
pub(super) fn add_unseen(timeline: &mut Timeline<'_>) {
    for side in Side::BOTH {
        if timeline.path.is_at(side) {
            continue;
        }
        let seen = std::mem::take(&mut timeline.sent[side]);
        timeline.sent[side] = Sender::new(timeline, &seen).rebuild();
    }
    if !timeline.path.is_at(Side::Server) {
        add_syn_acks(timeline);
    }
}

/// A SYN that arrived and yet was repeated drew a SYN-ACK that was lost.
fn add_syn_acks(timeline: &mut Timeline<'_>) {
    let Some(answer) = timeline.sent[Side::Server].first().filter(|sent| sent.packet.kind == PacketKind::SynAck) else {
        return;
    };
    let syns = timeline.arrivals_at(Side::Server).filter(|(_, sent)| sent.packet.kind == PacketKind::Syn);
    let unanswered = syns.filter(|&(at, _)| at + LEAST_TIMEOUT + timeline.path.rtt() / 2 < answer.packet.sent);
    let lost: Vec<_> = unanswered
        .enumerate()
        .map(|(index, (at, _))| {
            let packet = Packet { resend: (index > 0).then_some(Resend::Unknown), ..answer.packet.clone() };
            unseen(packet, at, &timeline.path, LossSign::RepeatedRequest)
        })
        .collect();
    let was_repeated = timeline.sent[Side::Client]
        .iter()
        .any(|sent| sent.packet.kind == PacketKind::Syn && sent.packet.resend.is_some());
    if was_repeated && !lost.is_empty() {
        timeline.sent[Side::Server][0].packet.resend = Some(Resend::Unknown);
        timeline.sent[Side::Server].splice(..0, lost);
    }
}

fn unseen<'a>(packet: Packet, sent: Nanos, path: &Path, sign: LossSign) -> Transmission<'a> {
    let due = sent + path.one_way() + path.time_on_link(packet.ip_bytes);
    Transmission { packet: Packet { sent, arrived: None, frame: None, ..packet }, due, seen: None, loss: Some(sign) }
}

/// Works out what a distant sender sent, from the part that came through.
struct Sender<'t, 'a> {
    timeline: &'t Timeline<'a>,
    seen: &'t [Transmission<'a>],
    counts_ids: bool,
    sent: Vec<Transmission<'a>>,
    /// How far each stream has got.
    reached: [Option<Bytes>; Stream::ALL.len()],
    /// Entries of `sent` that stand for a skipped ID alone: a later gap may show what they were.
    guesses: Vec<usize>,
}

impl<'t, 'a> Sender<'t, 'a> {
    fn new(timeline: &'t Timeline<'a>, seen: &'t [Transmission<'a>]) -> Self {
        let steps = || seen.windows(2).filter_map(|pair| skipped_ids(&pair[0], &pair[1]));
        // Linux counts IPv4 IDs for each connection (ip_select_ident_segs), so that a skipped one is a lost packet.
        let counts_ids = steps().count() > 0 && steps().all(|skipped| skipped <= LONGEST_ID_SKIP);
        let has_start = timeline.connection.syn[Side::Client].is_some()
            || seen.iter().all(|sent| sent.seen.is_none_or(|seen| seen.tcp().is_none()));
        let reached = [has_start.then_some(Bytes::ZERO); Stream::ALL.len()];
        Self { timeline, seen, counts_ids, sent: Vec::with_capacity(seen.len()), reached, guesses: Vec::new() }
    }

    fn rebuild(mut self) -> Vec<Transmission<'a>> {
        for (index, next) in self.seen.iter().enumerate() {
            let mut next = next.clone();
            let before = index.checked_sub(1).map(|before| &self.seen[before]);
            let skipped = before.filter(|_| self.counts_ids).and_then(|before| skipped_ids(before, &next));
            let by_timer = before.is_some_and(|before| self.is_timer_driven(before, &next));
            let gap = self.gap_before(&next, index);
            let unexplained = usize::from(skipped.unwrap_or(0)).saturating_sub(gap.len());
            let had_gap = !gap.is_empty();
            self.add_gap(gap, &next, by_timer, skipped);
            if by_timer {
                self.add_earlier_copies(&mut next, unexplained, had_gap);
            } else {
                self.add_lost_repairs(&next, unexplained);
            }
            self.sent.push(next);
        }
        self.sent
    }

    /// Whether `next` left after a pause that only a probe timer or a time-out ends (RFC 8985, 7.2; RFC 6298, 2).
    fn is_timer_driven(&self, before: &Transmission<'_>, next: &Transmission<'_>) -> bool {
        let rtt = self.timeline.path.rtt();
        let pause = next.packet.sent.saturating_sub(before.packet.sent);
        !next.packet.spans.is_empty()
            && pause >= (rtt + rtt.min(LEAST_TIMEOUT)) * 9 / 10
            && self.timeline.silence_before(&next.packet) >= (rtt / 2).max(Nanos::millis(2))
    }

    /// The packets whose bytes `next` has skipped, and that did not merely come late or escape the capture.
    fn gap_before(&mut self, next: &Transmission<'_>, index: usize) -> Vec<Packet> {
        let mut gap = Vec::new();
        for span in &next.packet.spans {
            let reached = self.reached[span.stream as usize].unwrap_or(span.wire.start);
            self.reached[span.stream as usize] = Some(reached.max(span.wire.end));
            // A repair that follows no gap is the second copy of a lost tail.
            let is_repair = next.seen.is_some_and(|seen| seen.novelty == Novelty::Repair);
            let (mut at, end) = (reached, if is_repair { span.wire.end } else { span.wire.start });
            while at < end && self.sent.len() + gap.len() < self.seen.len() + MOST_UNSEEN {
                let (stop, was_lost) = self.piece_from(span.stream, at, &self.seen[index..]);
                let wire = at..stop.min(end);
                at = wire.end;
                gap.extend(was_lost.then(|| like(&next.packet, span.stream, wire)));
            }
        }
        gap
    }

    /// Where the packet that first carried the byte at `at` ended, and whether it was lost.
    fn piece_from(&self, stream: Stream, at: Bytes, later: &[Transmission<'_>]) -> (Bytes, bool) {
        let byte = at..at + Bytes(1);
        let full = self.timeline.path.full_payload(later[0].packet.from);
        let filler = later
            .iter()
            .find_map(|sent| Some((sent, sent.packet.spans.iter().find(|span| span.overlaps(stream, &byte))?)));
        match filler {
            Some((sent, span)) if sent.packet.resend.is_none() => (span.wire.end, false),
            // A short segment inside a write is a piece of a full one that proved too large.
            Some((sent, span)) if sent.is_pushed() && span.wire.start == at => (span.wire.end, true),
            _ => (at + full, true),
        }
    }

    fn add_gap(&mut self, gap: Vec<Packet>, next: &Transmission<'_>, by_timer: bool, skipped: Option<u16>) {
        let mut sent_earlier = skipped.map_or(0, |skipped| gap.len().saturating_sub(skipped.into()));
        let window = Network::default().hosts[next.packet.from].initcwnd.0 as usize;
        for packet in gap {
            if sent_earlier > 0 && self.settle_guess(&packet, LossSign::SequenceGap) {
                sent_earlier -= 1;
                continue;
            }
            // Between two bursts, a packet went with the first if the usual window had room for it.
            let data_so_far = self.sent.iter().filter(|sent| !sent.packet.spans.is_empty()).count();
            let went_early = by_timer || (1..window).contains(&data_so_far);
            let sent = if went_early { self.earliest_for(next) } else { next.packet.sent };
            self.sent.push(unseen(packet, sent, &self.timeline.path, LossSign::SequenceGap));
        }
    }

    /// A timer sent `next`: the copies of it that went before left no gap, only skipped IDs or the pause itself.
    fn add_earlier_copies(&mut self, next: &mut Transmission<'a>, skipped: usize, had_gap: bool) {
        let is_first = next.packet.resend.is_none();
        let pause = next.packet.sent.saturating_sub(self.earliest_for(next));
        if is_first && !had_gap && pause < LEAST_TIMEOUT {
            return;
        }
        let (copies, sign) = match skipped {
            0 if is_first && self.settle_guess(&next.packet, LossSign::SkippedIpId) => (0, LossSign::SkippedIpId),
            0 if is_first && !self.counts_ids && self.is_probe(next, pause, had_gap) => (1, LossSign::ProbePause),
            0 => return,
            _ => (skipped, LossSign::SkippedIpId),
        };
        let first_sent = self.earliest_for(next);
        for copy in 0..copies {
            // Each time-out is twice the one before.
            let steps = copy + usize::from(!is_first);
            let (part, whole) = ((1u64 << steps) - 1, (1u64 << (copies + usize::from(!is_first))) - 1);
            let sent = first_sent + pause / whole * part;
            let packet = Packet { resend: (steps > 0).then_some(Resend::Unknown), ..next.packet.clone() };
            self.sent.push(unseen(packet, sent, &self.timeline.path, sign));
        }
        next.packet.resend = Some(Resend::Unknown);
    }

    /// Whether `next` ends the server's flight, after a pause inside it that fits a tail loss probe.
    fn is_probe(&self, next: &Transmission<'_>, pause: Nanos, had_gap: bool) -> bool {
        let Some(flight) =
            self.timeline.connection.handshake.flights_of(FlightKind::Server).find(|flight| next.carries(flight))
        else {
            return false;
        };
        let ends_flight = next.packet.from == Side::Server
            && flight
                .end()
                .zip(next.packet.spans.last())
                .is_some_and(|(end, span)| span.stream == Stream::Tcp && span.wire.end >= end.offset);
        let rtt = self.timeline.path.rtt();
        // From the last ACK, two round trips and the allowance; the timer wheel may add an eighth.
        let timer = rtt + LEAST_TIMEOUT..=(rtt * 3 + LEAST_TIMEOUT) * 9 / 8;
        ends_flight
            && (had_gap || self.sent.last().is_some_and(|before| before.carries(flight)) && timer.contains(&pause))
    }

    /// IDs that no gap explains, while a repair is owed, were that repair.
    fn add_lost_repairs(&mut self, next: &Transmission<'_>, skipped: usize) {
        if skipped == 0 {
            return;
        }
        let rtt = self.timeline.path.rtt();
        let is_owed = |(index, lost): &(usize, &Transmission<'_>)| {
            let is_repaired =
                self.sent[index + 1..].iter().any(|later| later.loss.is_none() && later.overlaps(&lost.packet));
            lost.loss.is_some() && lost.packet.sent + rtt / 2 < next.packet.sent && !is_repaired
        };
        let Some((_, owed)) = self.sent.iter().enumerate().find(is_owed) else { return };
        let packet = Packet { resend: Some(Resend::Unknown), ..owed.packet.clone() };
        for _ in 0..skipped {
            self.guesses.push(self.sent.len());
            self.sent.push(unseen(packet.clone(), next.packet.sent, &self.timeline.path, LossSign::SkippedIpId));
        }
    }

    /// Puts `packet` in the place of the latest guess, if there is one.
    fn settle_guess(&mut self, packet: &Packet, sign: LossSign) -> bool {
        let Some(index) = self.guesses.pop() else { return false };
        self.sent[index] = unseen(packet.clone(), self.sent[index].packet.sent, &self.timeline.path, sign);
        true
    }

    /// The earliest that an unseen packet before `next` can have left: after the one before, and after the data that it answers.
    fn earliest_for(&self, next: &Transmission<'_>) -> Nanos {
        let arrivals = self.timeline.arrivals_at(next.packet.from);
        let heard = arrivals.filter(|(at, sent)| {
            *at < next.packet.sent && !sent.packet.spans.is_empty() && sent.packet.resend.is_none()
        });
        let before = self.sent.last().map(|sent| sent.packet.sent);
        heard.map(|(at, _)| at).max().max(before).unwrap_or_default().min(next.packet.sent)
    }
}

/// The IPv4 IDs between two packets of one sender. Linux's SYN-ACK stands outside the count.
fn skipped_ids(before: &Transmission<'_>, next: &Transmission<'_>) -> Option<u16> {
    let id = |sent: &Transmission<'_>| {
        let is_counted = !matches!(sent.packet.kind, PacketKind::SynAck | PacketKind::Reset);
        sent.seen.filter(|seen| is_counted && seen.tcp().is_some() && seen.novelty != Novelty::Reordered)?.ip_id
    };
    Some(id(next)?.wrapping_sub(id(before)?).wrapping_sub(1))
}

/// A first transmission of `wire`, with the headers of `model`.
fn like(model: &Packet, stream: Stream, wire: Range<Bytes>) -> Packet {
    let carried: Bytes = model.spans.iter().map(|span| span.wire.end - span.wire.start).sum();
    let payload = model.payload.saturating_sub(carried) + (wire.end - wire.start);
    let ip_bytes = model.ip_bytes.saturating_sub(model.payload) + payload;
    Packet {
        kind: PacketKind::Data,
        ip_bytes,
        payload,
        spans: smallvec![Span { stream, wire }],
        resend: None,
        ..model.clone()
    }
}
