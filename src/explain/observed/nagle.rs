//! Whether a sender holds short segments back. A full window can leave the very same packets, so evidence is weighed.

use super::{
    departure::Departure,
    thresholds::{DOUBT, LEAST_ACK_DELAY, LEAST_PAUSE},
    timeline::Transmission,
};
use crate::{
    base::units::Nanos,
    model::{
        handshake::FlightKind,
        network::{Network, Side},
    },
};

impl<'t, 'a> Departure<'t, 'a> {
    /// `None` if the packets would be the same either way.
    pub(super) fn judge_nagle(&self) -> Option<bool> {
        let shorts: Vec<_> = self.packets.iter().filter(|sent| sent.seen.is_some() && self.is_short(sent)).collect();
        if shorts.windows(2).any(|pair| self.overtakes_ack(pair[0], pair[1])) {
            return Some(false);
        }
        let tickets = self.nagle_by_tickets();
        let last = self.packets.len().checked_sub(1)?;
        if self.nagle_held(last).is_none() {
            return tickets;
        }
        // A full window would have opened at the first ACK.
        let opened = self.feedback().map_or(Nanos::NEVER, |(at, _)| at);
        let outwaited_window =
            last <= *self.first_burst.end() && self.packets[last].packet.sent.saturating_sub(opened) >= LEAST_ACK_DELAY;
        let usual_window = Network::default().hosts[self.flight.from].initcwnd.0 as usize;
        if outwaited_window {
            Some(true)
        } else {
            tickets.or((!self.first_burst.contains(&usual_window)).then_some(true))
        }
    }

    /// Two tickets are two short writes in a row, after the window has grown.
    fn nagle_by_tickets(&self) -> Option<bool> {
        let end = self.flight.end().filter(|_| self.flight.kind == FlightKind::Server)?.offset;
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
        (pause >= LEAST_PAUSE * 2 && self.coincide(acknowledged, second.packet.sent, pause)).then_some(true)
    }

    /// The short segment for whose ACK packet `index` waited, as Linux's form of the rule has it (tcp_nagle_check).
    pub(super) fn nagle_held(&self, index: usize) -> Option<&'t Transmission<'a>> {
        let (before, next) = (self.packets[index.checked_sub(1)?], self.packets[index]);
        let short = self.packets[..index].iter().rfind(|sent| self.is_short(sent))?;
        let pause = self.gap(index, before.due).pause;
        // With more bytes behind it, the segment would have been full.
        let is_tail = index + 1 == self.packets.len() && self.is_short(next);
        let (acknowledged, _) = self.timeline.acknowledgment(short)?;
        (is_tail && pause >= LEAST_PAUSE && self.coincide(acknowledged, next.packet.sent, pause)).then_some(short)
    }

    /// Whether `second` clearly left before `first` can have been acknowledged.
    fn overtakes_ack(&self, first: &Transmission<'_>, second: &Transmission<'_>) -> bool {
        let rtt = self.timeline.path.rtt();
        let acknowledged = self.timeline.acknowledgment(first).map_or(first.packet.sent + rtt, |(at, _)| at);
        second.packet.sent + DOUBT.of(rtt) < acknowledged
    }
}
