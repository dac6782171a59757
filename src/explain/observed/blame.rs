//! Parting a pause between a host and the network. A host gets only what the network cannot have taken.
//!
//! The witnesses are a bare ACK, which a kernel sends without its application; the sender's TCP timestamps; and how
//! steady the path was otherwise.

use super::{
    departure::Departure,
    rate::is_delayed_ack,
    thresholds::{DOUBT, LONGEST_ID_SKIP, MAX_SILENCE, REACTION, STAMP_TICK, WAIT},
    timeline::Transmission,
};
use crate::{
    base::units::{Bytes, Nanos},
    explain::Code,
    model::{
        network::{TcpProfile, Transport},
        trace::{PacketKind, Span},
    },
};

/// One pause, in the parts that it is given out in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blame {
    pub(super) jitter: Nanos,
    pub(super) unknown: Nanos,
    pub(super) code: Code,
    pub(super) time: Nanos,
    /// The part of `time` by which the sender's timestamps show that the ACK reached it late.
    pub(super) ack_lateness: Nanos,
}

impl Blame {
    pub(super) fn all(code: Code, time: Nanos) -> Self {
        Self { jitter: Nanos::ZERO, unknown: Nanos::ZERO, code, time, ack_lateness: Nanos::ZERO }
    }

    fn with_jitter(self, most: Nanos) -> Self {
        let part = most.min(self.time);
        Self { jitter: self.jitter + part, time: self.time - part, ..self }
    }

    fn with_unknown(self, most: Nanos) -> Self {
        let part = most.min(self.time);
        Self { unknown: self.unknown + part, time: self.time - part, ..self }
    }

    fn unless_shown(self, is_shown: bool) -> Self {
        if is_shown { self } else { self.with_unknown(self.time) }
    }
}

impl<'t, 'a> Departure<'t, 'a> {
    /// The pause before packet `index`. Without it, that packet would have arrived at `since`.
    pub(super) fn blame(&self, index: usize, since: Nanos, pause: Nanos) -> Blame {
        let blame = if index == 0 { self.blame_for_start(since, pause) } else { self.blame_inside(index, pause) };
        let is_clocked = self.packets[index].seen.is_some_and(|seen| seen.timestamps().is_some());
        // All witnesses are then the proxy's, which waits for a path that the capture does not show.
        let is_behind_proxy = blame.code == Code::ServerTime && self.timeline.connection.tls.is_tunnelled;
        blame.unless_shown((pause <= MAX_SILENCE || is_clocked) && !is_behind_proxy)
    }

    /// Whether a distant sender itself paused between two of its packets.
    pub(super) fn shows_own_pause(&self, before: &Transmission<'_>, next: &Transmission<'_>, pause: Nanos) -> bool {
        let (path, from) = (&self.timeline.path, self.flight.from);
        let is_clocked = self.by_its_clock(before, next).is_some() && path.ticks[from] <= pause.max(STAMP_TICK);
        let is_shown = is_clocked || pause > path.spread[from];
        is_shown && !path.hides(from) && !self.lacks_packet_between(before, next)
    }

    fn blame_inside(&self, index: usize, pause: Nanos) -> Blame {
        let (path, blame) = (&self.timeline.path, Blame::all(self.reason(index, pause), pause));
        match blame.code {
            Code::InitialWindow | Code::Nagle | Code::ReceiveWindow => {
                let overlong = pause.saturating_sub(path.rtt() + self.ack_delay(index).unwrap_or_default());
                let (blame, rest) =
                    (blame.with_jitter(overlong.min(path.jitter())), overlong.saturating_sub(path.jitter()));
                if self.left_among_acks(index, pause) {
                    Blame { ack_lateness: rest, ..blame }
                } else if blame.code == Code::Nagle || self.waited_for_ack(index, pause) {
                    blame
                } else {
                    blame.with_unknown(rest)
                }
            }
            Code::ServerTime | Code::ClientTime => {
                blame.with_jitter(self.added_by_path(self.packets[index - 1], self.packets[index]))
            }
            _ => blame,
        }
    }

    fn blame_for_start(&self, since: Nanos, pause: Nanos) -> Blame {
        let (path, from, first) = (&self.timeline.path, self.flight.from, self.packets[0]);
        let blame = Blame::all(Code::host_time(from), pause);
        if self.is_held_from_the_start(pause) {
            return Blame::all(Code::Nagle, pause);
        }
        if path.hides(from) {
            return blame.unless_shown(false);
        }
        let lateness = |ack: &Transmission<'_>| ack.due.saturating_sub(since).min(pause);
        if path.is_near(from) {
            // If this is late, a hop lies between the capture point and the host after all, such as Wi-Fi.
            let late = self.immediate_ack().map(lateness).filter(|&late| late > REACTION);
            return blame.with_unknown(late.unwrap_or_default());
        }
        let Some((ack, late)) = self.bare_ack().map(|ack| (ack, lateness(ack))) else {
            return self.blame_without_ack(blame);
        };
        let after = pause - late;
        let is_own = self.shows_own_pause(ack, first, after);
        let blame = match self.timeline.transport() {
            // A late ACK may answer a probe, long after the first packets were lost.
            Transport::Quic if late > WAIT.of(path.rtt()) => return blame.unless_shown(false),
            // The kernel's timer sent it during the application's processing time. That both end at once is no such case.
            Transport::Tcp if is_own && is_delayed_ack(late) && after > DOUBT.of(late) => blame,
            _ if late <= path.spread[from] && !is_delayed_ack(late) => blame.with_jitter(late),
            _ => blame.with_unknown(late),
        };
        blame.with_jitter(self.added_by_path(ack, first).min(after)).unless_shown(is_own)
    }

    /// The flight itself is the first sign that its sender had the peer's, so the way there has no witness.
    fn blame_without_ack(&self, blame: Blame) -> Blame {
        let (from, first) = (self.flight.from, self.packets[0]);
        let earlier = self.timeline.sent[from].iter().take_while(|sent| !std::ptr::eq(*sent, first));
        let Some(before) = earlier.filter(|sent| sent.seen.is_some()).last() else { return blame.unless_shown(false) };
        let blame = blame.with_jitter(self.added_by_path(before, first));
        // A host that took longer would have sent a bare ACK meanwhile.
        let is_brief = blame.time <= TcpProfile::LINUX.max_ack_delay;
        let is_steady = self.timeline.path.is_steadier_than(from, blame.time) && blame.jitter < blame.time / 4;
        blame.unless_shown(is_brief && is_steady && !self.lacks_packet_between(before, first))
    }

    /// The sender's first packet without data that acknowledges all that the flight waited for, if it came before that.
    fn bare_ack(&self) -> Option<&'t Transmission<'a>> {
        let (timeline, from) = (self.timeline, self.flight.from);
        let awaited = self.flight.after.map_or(Bytes::ZERO, |after| after.offset);
        let acknowledges = |sent: &Transmission<'_>| match timeline.transport() {
            Transport::Tcp | Transport::EapTls => sent.packet.ack >= Some(awaited),
            Transport::Quic => {
                let is_end = |span: &Span| {
                    self.flight.after.is_some_and(|after| (span.stream, span.wire.end) == (after.stream, awaited))
                };
                let mut peers = timeline.sent[from.peer()].iter().filter_map(|sent| sent.seen);
                let last = peers.find(|seen| seen.packet.spans.iter().any(is_end));
                sent.seen.zip(last).is_some_and(|(seen, last)| seen.acknowledges(last))
            }
        };
        let ack = timeline.sent[from].iter().find(|sent| sent.packet.kind == PacketKind::Ack && acknowledges(sent));
        ack.filter(|ack| ack.due <= self.packets[0].due)
    }

    /// The ACK before the flight that no timer may hold back: that of a SYN-ACK, or of two full segments
    /// (RFC 9293, 3.8.6.3).
    fn immediate_ack(&self) -> Option<&'t Transmission<'a>> {
        let (timeline, from) = (self.timeline, self.flight.from);
        let Some(after) = self.flight.after else { return self.bare_ack() };
        let mut flights = timeline.connection.handshake.flights.iter();
        let awaited = flights.find(|flight| flight.from != from && flight.end() == Some(after))?.bytes();
        let start =
            (awaited >= timeline.path.full_payload(from.peer()) * 2).then(|| after.offset.saturating_sub(awaited))?;
        timeline.sent[from]
            .iter()
            .find(|sent| sent.packet.ack > Some(start))
            .filter(|it| it.packet.kind == PacketKind::Ack)
    }

    /// How much further apart two packets came than their sender's clock sent them.
    fn added_by_path(&self, before: &Transmission<'_>, next: &Transmission<'_>) -> Nanos {
        let (path, from) = (&self.timeline.path, self.flight.from);
        let elapsed = self.by_its_clock(before, next).filter(|_| !path.is_near(from) && path.rate.is_none());
        elapsed.map_or(Nanos::ZERO, |elapsed| next.due.saturating_sub(before.due + elapsed + path.ticks[from]))
    }

    /// Whether QUIC's packet numbers, or IPv4 IDs that count as Linux's do, show a packet that never came.
    fn lacks_packet_between(&self, before: &Transmission<'_>, next: &Transmission<'_>) -> bool {
        let Some((before, next)) = before.seen.zip(next.seen) else { return true };
        let own = || self.timeline.sent[self.flight.from].iter().filter_map(|sent| sent.seen);
        if let Some((first, last)) = before.initial_number().zip(next.initial_number()) {
            let between =
                own().filter_map(|seen| seen.initial_number()).filter(|&number| first < number && number < last);
            return last.saturating_sub(first) > between.count() as u64 + 1;
        }
        let is_counted =
            own().next().is_some_and(|first| (first.packet.kind, first.ip_id) == (PacketKind::SynAck, Some(0)));
        let step = before.ip_id.zip(next.ip_id).map(|(before, next)| next.wrapping_sub(before));
        let between =
            || own().filter(|seen| seen.packet.frame > before.packet.frame && seen.packet.frame < next.packet.frame);
        is_counted
            && before.packet.kind != PacketKind::SynAck
            && step
                .is_some_and(|step| (2..=LONGEST_ID_SKIP).contains(&step) && usize::from(step) > between().count() + 1)
    }
}
