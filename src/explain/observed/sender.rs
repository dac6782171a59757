//! What a distant sender sent, from the part that came through: gaps, skipped IPv4 IDs and pauses.

use std::ops::Range;

use smallvec::smallvec;

use super::{
    thresholds::{EARLIEST_TIMER, LATEST_TIMER, LONGEST_ID_SKIP, MIN_TIMEOUT, REACTION, WAIT},
    timeline::{Timeline, Transmission},
    verdict::LossSign,
};
use crate::{
    base::units::{Bytes, Nanos},
    capture::Novelty,
    model::{
        handshake::{Flight, Stream},
        network::{AMPLIFICATION_FACTOR, Network, Side, Transport},
        trace::{Packet, PacketKind, Resend, Span},
    },
};

/// Bounds the packets that one side's sequence numbers can conjure up.
const MAX_UNSEEN: usize = 1_024;

/// One side's packets, as they are being filled in.
pub(super) struct FarSender<'t, 'a> {
    timeline: &'t Timeline<'a>,
    seen: &'t [Transmission<'a>],
    counts_ids: bool,
    sent: Vec<Transmission<'a>>,
    /// How far each stream has got.
    reached: [Option<Bytes>; Stream::ALL.len()],
    /// Entries of `sent` that stand for a skipped ID alone: a later gap may show what they were.
    guesses: Vec<usize>,
    /// The packets of gaps that are still open.
    owed: Vec<Packet>,
    /// The stream bytes before this went in segments that were too large.
    too_large_until: Bytes,
}

impl<'t, 'a> FarSender<'t, 'a> {
    pub(super) fn new(timeline: &'t Timeline<'a>, seen: &'t [Transmission<'a>]) -> Self {
        let steps = || seen.windows(2).filter_map(|pair| skipped_ids(&pair[0], &pair[1]));
        // Linux counts IPv4 IDs for each connection (ip_select_ident_segs), so that a skipped one is a lost packet.
        // Others share one counter, which on a quiet host looks alike. So the opening must show Linux's too.
        let is_counted = seen.first().and_then(|first| first.seen).is_some_and(|first| match first.packet.kind {
            PacketKind::SynAck => first.ip_id == Some(0),
            PacketKind::Syn => steps().filter(|&skipped| skipped == 0).count() * 2 >= steps().count(),
            _ => false,
        });
        let counts_ids = is_counted && steps().count() > 0 && steps().all(|skipped| skipped <= LONGEST_ID_SKIP);
        let has_start = timeline.connection.syn[Side::Client].is_some()
            || seen.iter().all(|sent| sent.seen.is_none_or(|seen| seen.tcp().is_none()));
        let reached = [has_start.then_some(Bytes::ZERO); Stream::ALL.len()];
        Self {
            timeline,
            seen,
            counts_ids,
            sent: Vec::with_capacity(seen.len()),
            reached,
            guesses: Vec::new(),
            owed: Vec::new(),
            too_large_until: Bytes::ZERO,
        }
    }

    pub(super) fn rebuild(mut self) -> Vec<Transmission<'a>> {
        for (index, next) in self.seen.iter().enumerate() {
            let mut next = next.clone();
            let before = index.checked_sub(1).map(|before| &self.seen[before]);
            let skipped = before.filter(|_| self.counts_ids).and_then(|before| skipped_ids(before, &next));
            let by_timer = before.is_some_and(|before| self.is_timer_driven(before, &next));
            let gap = self.gap_before(&next, index);
            let room = (index + MAX_UNSEEN).saturating_sub(self.sent.len());
            let unexplained = usize::from(skipped.unwrap_or(0)).saturating_sub(gap.len()).min(room);
            let had_gap = !gap.is_empty();
            self.add_gap(gap, &next, by_timer, skipped);
            let is_piece = !next.is_pushed() && next.packet.payload < self.timeline.path.full_payload(next.packet.from);
            if unexplained > 0 && is_piece && next.packet.resend.is_none() && self.owed.is_empty() {
                self.add_too_large(&next, unexplained);
            } else if by_timer {
                self.add_earlier_copies(&mut next, unexplained, had_gap);
            } else {
                self.add_lost_repairs(&next, unexplained);
            }
            if next.packet.spans.first().is_some_and(|span| span.wire.start < self.too_large_until) {
                next.packet.resend = Some(Resend::PathMtu);
            }
            self.owed.retain(|owed| !next.overlaps(owed));
            self.sent.push(next);
        }
        self.sent
    }

    /// Whether `next` left after a pause that only a probe timer or a time-out ends (RFC 8985, 7.2; RFC 6298, 2).
    fn is_timer_driven(&self, before: &Transmission<'_>, next: &Transmission<'_>) -> bool {
        let rtt = self.timeline.path.rtt();
        let pause = next.packet.sent.saturating_sub(before.packet.sent);
        !next.packet.spans.is_empty()
            && pause >= EARLIEST_TIMER.of(rtt + rtt.min(MIN_TIMEOUT))
            && self.timeline.silence_before(&next.packet) >= WAIT.of(rtt).max(REACTION)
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
            while at < end && self.sent.len() + gap.len() < index + MAX_UNSEEN {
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

        for packet in gap {
            if sent_earlier > 0 && self.settle_guess(&packet, LossSign::SequenceGap) {
                sent_earlier -= 1;
                continue;
            }
            let went_early = by_timer || self.had_room();
            let sent = if went_early { self.earliest_for(next) } else { next.packet.sent };
            self.owed.push(Packet { sent, ..packet.clone() });
            self.sent.push(Transmission::unseen(packet, sent, &self.timeline.path, LossSign::SequenceGap));
        }
    }

    /// Whether the usual window, and QUIC's amplification limit, would have let one more packet follow the last.
    fn had_room(&self) -> bool {
        let Some(last) = self.sent.last().map(|last| &last.packet) else { return false };
        let window = Network::default().hosts[last.from].initcwnd.0 as usize;
        let heard = self.timeline.arrivals_at(last.from).filter(|&(at, _)| at <= last.sent);
        let budget = heard.map(|(_, sent)| sent.packet.payload).sum::<Bytes>() * AMPLIFICATION_FACTOR;
        let is_limited = self.timeline.transport() == Transport::Quic
            && self.sent.iter().map(|sent| sent.packet.payload).sum::<Bytes>() >= budget;
        (1..window).contains(&self.sent.iter().filter(|sent| !sent.packet.spans.is_empty()).count()) && !is_limited
    }

    /// Skipped IDs before a short segment inside a write were full ones that proved too large for the path.
    fn add_too_large(&mut self, next: &Transmission<'_>, skipped: usize) {
        let (Some(span), full) = (next.packet.spans.first(), self.timeline.path.full_payload(next.packet.from)) else {
            return;
        };
        let flights = self.timeline.connection.handshake.flights.iter();
        let mut own = flights.filter(|flight| flight.from == next.packet.from && next.carries(flight));
        let end = own.next_back().and_then(Flight::end).map_or(span.wire.end, |end| end.offset);
        let (sent, mut at) = (self.earliest_for(next), span.wire.start);
        for _ in 0..skipped {
            let wire = at..end.min(at + full);
            at = wire.end;
            if !wire.is_empty() {
                self.sent.push(Transmission::unseen(
                    like(&next.packet, span.stream, wire),
                    sent,
                    &self.timeline.path,
                    LossSign::SkippedIpId,
                ));
            }
        }
        self.too_large_until = at;
    }

    /// A timer sent `next`: the copies of it that went before left no gap, only skipped IDs or the pause itself.
    fn add_earlier_copies(&mut self, next: &mut Transmission<'a>, skipped: usize, had_gap: bool) {
        let is_first = next.packet.resend.is_none();
        let pause = next.packet.sent.saturating_sub(self.earliest_for(next));
        if is_first && !had_gap && pause < MIN_TIMEOUT {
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
            self.sent.push(Transmission::unseen(packet, sent, &self.timeline.path, sign));
        }
        next.packet.resend = Some(Resend::Unknown);
    }

    /// Whether `next` ends a flight, after a pause inside it that fits a tail loss probe.
    fn is_probe(&self, next: &Transmission<'_>, pause: Nanos, had_gap: bool) -> bool {
        let mut flights = self.timeline.connection.handshake.flights.iter();
        let Some(flight) = flights
            .find(|flight| flight.from == next.packet.from && flight.kind.is_handshake() && next.carries(flight))
        else {
            return false;
        };
        let last = flight.end().zip(next.packet.spans.last());
        let ends_flight = last.is_some_and(|(end, span)| span.stream == Stream::Tcp && span.wire.end >= end.offset);
        let rtt = self.timeline.path.rtt();
        // From the last ACK, two round trips and the allowance.
        let timer = rtt + MIN_TIMEOUT..=LATEST_TIMER.of(rtt * 3 + MIN_TIMEOUT);
        ends_flight
            && (had_gap || self.sent.last().is_some_and(|before| before.carries(flight)) && timer.contains(&pause))
    }

    /// IDs that no gap explains, while a repair is owed, were that repair.
    fn add_lost_repairs(&mut self, next: &Transmission<'_>, skipped: usize) {
        let is_due = |owed: &&Packet| owed.sent + WAIT.of(self.timeline.path.rtt()) < next.packet.sent;
        let Some(owed) = self.owed.iter().find(is_due).filter(|_| skipped > 0) else { return };
        let packet = Packet { resend: Some(Resend::Unknown), ..owed.clone() };
        for _ in 0..skipped {
            self.guesses.push(self.sent.len());
            self.sent.push(Transmission::unseen(
                packet.clone(),
                next.packet.sent,
                &self.timeline.path,
                LossSign::SkippedIpId,
            ));
        }
    }

    /// Puts `packet` in the place of the latest guess, if there is one.
    fn settle_guess(&mut self, packet: &Packet, sign: LossSign) -> bool {
        let Some(index) = self.guesses.pop() else { return false };
        self.sent[index] =
            Transmission::unseen(packet.clone(), self.sent[index].packet.sent, &self.timeline.path, sign);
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
