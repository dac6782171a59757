//! Whether a sender holds short segments back. A full window can leave the very same packets, so evidence is weighed.

use super::{
    departure::Departure,
    thresholds::{DOUBT, MIN_ACK_DELAY, MIN_PAUSE},
    timeline::Transmission,
};
use crate::{
    base::units::Nanos,
    model::{
        handshake::FlightKind,
        network::{Network, Side, Transport},
    },
};

impl<'t, 'a> Departure<'t, 'a> {
    /// `None` if the packets would be the same either way.
    pub(super) fn judge_nagle(&self) -> Option<bool> {
        let shorts: Vec<_> = self.packets.iter().filter(|sent| sent.seen.is_some() && self.is_short(sent)).collect();
        if shorts.windows(2).any(|pair| self.overtakes_ack(pair[0], pair[1]) && !self.ends_first_window(pair[1])) {
            return Some(false);
        }
        let tickets = self.nagle_by_tickets();
        let Some(last) = (1..self.packets.len()).rfind(|&index| self.nagle_held(index).is_some()) else {
            return tickets;
        };
        // A full window would have opened at the first ACK.
        let opened = self.feedback().map_or(Nanos::NEVER, |(at, _)| at);
        let outwaited_window =
            last <= *self.first_burst.end() && self.packets[last].packet.sent.saturating_sub(opened) >= MIN_ACK_DELAY;

        if outwaited_window || !self.may_fill_window(last) {
            Some(true)
        } else {
            tickets.or((!self.is_usual_burst()).then_some(true))
        }
    }

    pub(super) fn is_usual_burst(&self) -> bool {
        self.first_burst.contains(&(Network::default().hosts[self.flight.from].initcwnd.0 as usize))
    }

    /// How long the server's first response waited for the ACK of a short segment, such as a ticket. The signs are a
    /// request that had long arrived, an ACK that a timer sent, and data that left on that ACK.
    pub(super) fn held_response(&self) -> Option<(Nanos, [Option<u64>; 2])> {
        let (timeline, end) = (self.timeline, self.flight.end().filter(|_| self.nagle != Some(false))?.offset);
        let request = timeline.connection.handshake.flights_of(FlightKind::Request).next()?;
        let asked = timeline.first_transmissions(request).last()?.packet.arrived?;
        let follows = |sent: &&Transmission<'_>| {
            sent.packet.resend.is_none() && sent.packet.spans.first().is_some_and(|span| span.wire.start >= end)
        };
        let mut later = timeline.sent[Side::Server].iter().filter(follows);
        let (short, next) = (later.next()?, later.next()?);
        let (acknowledged, ack) =
            timeline.acknowledgment(short).filter(|_| self.is_short(short) && self.is_short(next))?;
        let wait = next.packet.sent.saturating_sub(asked.max(short.packet.sent));
        let is_delayed = ack.packet.spans.is_empty() && ack.packet.sent >= short.packet.arrived? + MIN_ACK_DELAY;
        (is_delayed && wait >= MIN_ACK_DELAY && self.coincide(acknowledged, next.packet.sent, wait))
            .then_some((wait, [short.packet.frame, next.packet.frame]))
    }

    /// Two tickets are two short writes in a row, after the window has grown.
    fn nagle_by_tickets(&self) -> Option<bool> {
        let has_tickets = self.flight.kind == FlightKind::Server && self.timeline.connection.tls.is_tls13();
        let end = self.flight.end().filter(|_| has_tickets)?.offset;
        let follows = |sent: &&Transmission<'_>| {
            sent.packet.resend.is_none() && sent.packet.spans.first().is_some_and(|span| span.wire.start >= end)
        };
        let mut later = self.timeline.sent[Side::Server].iter().filter(follows);
        let (first, second) = (later.next()?, later.next()?);
        if first.packet.payload != second.packet.payload || !self.is_short(first) {
            return None;
        }
        if self.overtakes_ack(first, second) {
            return Some(false);
        }
        let pause = second.packet.sent.saturating_sub(first.packet.sent);
        let (acknowledged, _) = self.timeline.acknowledgment(first)?;
        (pause >= MIN_PAUSE * 2 && self.coincide(acknowledged, second.packet.sent, pause)).then_some(true)
    }

    /// The short segment for whose ACK packet `index` waited, as Linux's form of the rule has it (tcp_nagle_check).
    pub(super) fn nagle_held(&self, index: usize) -> Option<&'t Transmission<'a>> {
        let (before, next) = (self.packets[index.checked_sub(1)?], self.packets[index]);
        let pause = Some(self.gap(index, before.due).pause).filter(|&pause| pause >= MIN_PAUSE)?;
        // With more bytes behind it, the segment would have been full. A sender of short ones alone has none behind.
        let is_tail = self.is_short(next) && (index + 1 == self.packets.len() || !self.may_fill_window(index));
        let own = self.packets[..index].iter().copied().rfind(|sent| self.is_short(sent));
        let short = own.or_else(|| self.short_before_flight()).filter(|_| is_tail)?;
        let (acknowledged, _) = self.timeline.acknowledgment(short)?;
        self.coincide(acknowledged, next.packet.sent, pause).then_some(short)
    }

    /// Whether the whole flight, one short segment, waited for the ACK of an earlier one, such as a PROXY header.
    pub(super) fn is_held_from_the_start(&self, pause: Nanos) -> bool {
        let first = self.packets[0];
        let acknowledged = || Some(self.timeline.acknowledgment(self.short_before_flight()?)?.0);
        pause >= MIN_PAUSE
            && self.timeline.transport() == Transport::Tcp
            && self.is_short(first)
            && acknowledged().is_some_and(|at| self.coincide(at, first.packet.sent, pause))
    }

    /// The sender's last segment before the flight, if it was short and the flight did not have to wait for its answer.
    fn short_before_flight(&self) -> Option<&'t Transmission<'a>> {
        let (timeline, start) = (self.timeline, self.flight.writes.first()?.wire.start);
        let ends_there = |sent: &&Transmission<'_>| sent.packet.spans.last().is_some_and(|span| span.wire.end == start);
        let short = (start.0 > 0).then(|| timeline.sent[self.flight.from].iter().find(ends_there))??;
        let awaited = self.flight.after.map(|after| after.offset);
        (self.is_short(short) && short.packet.ack >= awaited).then_some(short)
    }

    /// A long write fills the peer's window to the byte, whatever Nagle's rule says (tcp_push_one).
    fn ends_first_window(&self, sent: &Transmission<'_>) -> bool {
        let window = self.timeline.connection.syn[self.flight.from.peer()].map(|syn| syn.window);
        sent.packet.spans.last().is_some_and(|span| Some(span.wire.end) == window)
    }

    /// Whether `second` clearly left before `first` can have been acknowledged.
    fn overtakes_ack(&self, first: &Transmission<'_>, second: &Transmission<'_>) -> bool {
        let rtt = self.timeline.path.rtt();
        let acknowledged = self.timeline.acknowledgment(first).map_or(first.packet.sent + rtt, |(at, _)| at);
        second.packet.sent + DOUBT.of(rtt) < acknowledged
    }
}
