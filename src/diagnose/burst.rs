//! How one flight left its sender: the first burst, and the reason for each pause.

use std::ops::RangeInclusive;

use super::{
    CauseCode,
    rate::UNPACED_SEGMENTS,
    timeline::{Timeline, Transmission},
};
use crate::{
    handshake::{Flight, FlightKind, Stream},
    network::{AMPLIFICATION_FACTOR, Network, Side, Transport},
    trace::PacketKind,
    units::{Bytes, Nanos},
};

/// A sender needs up to this long between two packets without waiting for anything.
const LEAST_PAUSE: Nanos = Nanos::micros(400);
/// Half of Linux's shortest delayed ACK (TCP_DELACK_MIN): a prompt ACK is never this late.
const LEAST_ACK_DELAY: Nanos = Nanos::millis(20);

/// One flight's first transmissions, with what they show of their sender.
pub(super) struct Departure<'t, 'a> {
    timeline: &'t Timeline<'a>,
    pub(super) flight: &'t Flight,
    pub(super) packets: Vec<&'t Transmission<'a>>,
    /// How many left before the peer was heard from. It is a range where unseen packets lie at its end.
    pub(super) first_burst: RangeInclusive<usize>,
    /// Whether the sender holds short segments back (RFC 9293, 3.7.4), where it shows.
    pub(super) nagle: Option<bool>,
}

/// The time between two first transmissions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gap {
    /// The part in which the slow link was busy.
    pub(super) on_link: Nanos,
    /// The part in which the sender was silent.
    pub(super) pause: Nanos,
}

impl<'t, 'a> Departure<'t, 'a> {
    pub(super) fn of(timeline: &'t Timeline<'a>, flight: &'t Flight) -> Self {
        let packets = timeline.first_transmissions(flight);
        let mut departure = Self { timeline, flight, packets, first_burst: 0..=0, nagle: None };
        departure.first_burst = departure.count_first_burst();
        if timeline.connection.transport == Transport::Tcp {
            departure.nagle = departure.judge_nagle();
        }
        departure
    }

    /// What delayed packet `index` past `since`, the latest time at which the receiver got the one before it.
    pub(super) fn gap(&self, index: usize, since: Nanos) -> Gap {
        let (next, path) = (self.packets[index], &self.timeline.path);
        let whole = next.due.saturating_sub(since);
        if path.rate.is_none() {
            return Gap { on_link: Nanos::ZERO, pause: whole };
        }
        let in_between =
            self.timeline.sent[self.flight.from].iter().filter(|sent| since < sent.due && sent.due <= next.due);
        let busy: Nanos = in_between.map(|sent| path.time_on_link(sent.packet.ip_bytes)).sum();
        // The rate is an average, so a gap that it nearly fills is all the link's.
        let on_link = if index > 0 && whole <= busy + busy / 4 { whole } else { busy.min(whole) };
        Gap { on_link, pause: whole - on_link }
    }

    /// Why the sender was silent for `pause` before packet `index`, which is not the first.
    pub(super) fn reason(&self, index: usize, pause: Nanos) -> CauseCode {
        let (before, next) = (self.packets[index - 1], self.packets[index]);
        if pause < LEAST_PAUSE {
            host_time(self.flight.from)
        } else if self.is_at_amplification_limit(before) && pause >= self.timeline.path.rtt() / 4 {
            CauseCode::AmplificationLimit
        } else if self.nagle == Some(true) && self.nagle_held(index).is_some() {
            CauseCode::Nagle
        } else if self.waited_for_ack(index, pause) && !self.resent_between(before, next) {
            if self.fills_receive_window(before, next).is_some() {
                CauseCode::ReceiveWindow
            } else {
                CauseCode::InitialWindow
            }
        } else if self.resent_between(before, next) || self.is_recovering(index) {
            CauseCode::Loss
        } else {
            self.unprompted_reason(index, pause)
        }
    }

    /// The initial window, if the flight filled it.
    pub(super) fn window(&self) -> Option<RangeInclusive<usize>> {
        let index = *self.first_burst.end();
        let next = self.packets.get(index).filter(|_| index > 0)?;
        let before = self.packets[..index].iter().rposition(|sent| sent.seen.is_some())?;
        let pause = self.gap(index, self.packets[before].due).pause;
        let is_limit = match self.reason(index, pause) {
            CauseCode::InitialWindow => true,
            // A loss may hold the next packet further, but cannot have stopped the first burst.
            CauseCode::Loss => true,
            // A queue hides the pause, but the sender's timestamps show it.
            _ => pause < LEAST_PAUSE && self.timeline.path.rate.is_some() && self.paused_by_its_clock(before, next),
        };
        is_limit.then(|| self.first_burst.clone())
    }

    /// The window that the receiver offered, if the flight ran into it.
    pub(super) fn receive_window(&self) -> Option<Bytes> {
        self.packets.windows(2).find_map(|pair| self.fills_receive_window(pair[0], pair[1]))
    }

    /// How long the receiver sat on the ACK that ended the pause before packet `index`, if it did.
    pub(super) fn ack_delay(&self, index: usize) -> Option<Nanos> {
        let awaited = self.nagle_held(index).unwrap_or(self.packets[..index].iter().copied().find(|sent| {
            self.timeline.acknowledgment(sent).is_some_and(|(at, _)| at > self.packets[index - 1].packet.sent)
        })?);
        let (_, ack) = self.timeline.acknowledgment(awaited)?;
        Some(ack.packet.sent.saturating_sub(awaited.packet.arrived?)).filter(|&delay| delay >= LEAST_ACK_DELAY)
    }

    /// The peer's first packet that was sent after any of the flight had reached it.
    fn feedback(&self) -> Option<(Nanos, &'t Transmission<'a>)> {
        let delivered = || self.packets.iter().filter(|sent| sent.loss.is_none());
        let first_arrival = delivered().map(|sent| sent.due).min()?;
        let slack = self.timeline.path.rtt() / 8;
        self.timeline.arrivals_at(self.flight.from).find(|(_, reply)| match reply.seen {
            Some(seen) if seen.tcp().is_some() => delivered().any(|sent| seen.acknowledges_bytes_of(&sent.packet)),
            _ => reply.packet.sent + slack >= first_arrival,
        })
    }

    fn count_first_burst(&self) -> RangeInclusive<usize> {
        let feedback = self.feedback();
        let own = &self.timeline.sent[self.flight.from];
        let first_resend = own.iter().find(|sent| sent.packet.resend.is_some() && sent.carries(self.flight));
        let is_before_feedback = |sent: &Transmission<'_>| {
            feedback.is_none_or(|(at, reply)| {
                let stamps = |sent: &Transmission<'_>| sent.seen?.timestamps();
                // Behind a queue only the echo tells that the sender had not heard the reply (RFC 7323, 4.3).
                let by_echo = stamps(sent)
                    .zip(stamps(reply))
                    .is_some_and(|(own, peer)| (own.echo.wrapping_sub(peer.value) as i32) < 0);
                sent.packet.sent + self.timeline.path.rtt() / 10 < at || by_echo
            })
        };
        let is_in_burst = |sent: &Transmission<'_>| {
            is_before_feedback(sent) && first_resend.is_none_or(|resend| sent.packet.sent < resend.packet.sent)
        };
        let most = self.packets.iter().take_while(|sent| sent.seen.is_none() || is_in_burst(sent)).count();
        let least =
            self.packets[..most].iter().rposition(|sent| sent.seen.is_some()).map_or(most.min(1), |last| last + 1);
        least..=most
    }

    fn judge_nagle(&self) -> Option<bool> {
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
    fn nagle_held(&self, index: usize) -> Option<&'t Transmission<'a>> {
        let (before, next) = (self.packets[index.checked_sub(1)?], self.packets[index]);
        let short = self.packets[..index].iter().rfind(|sent| self.is_short(sent))?;
        let pause = self.gap(index, before.due).pause;
        // With more bytes behind it, the segment would have been full.
        let is_tail = index + 1 == self.packets.len() && self.is_short(next);
        let (acknowledged, _) = self.timeline.acknowledgment(short)?;
        (is_tail && pause >= LEAST_PAUSE && self.coincide(acknowledged, next.packet.sent, pause)).then_some(short)
    }

    fn is_short(&self, sent: &Transmission<'_>) -> bool {
        sent.packet.payload < self.timeline.path.full_payload(self.flight.from)
    }

    /// Whether `second` clearly left before `first` can have been acknowledged.
    fn overtakes_ack(&self, first: &Transmission<'_>, second: &Transmission<'_>) -> bool {
        let rtt = self.timeline.path.rtt();
        let acknowledged = self.timeline.acknowledgment(first).map_or(first.packet.sent + rtt, |(at, _)| at);
        second.packet.sent + rtt / 4 < acknowledged
    }

    /// Whether an arrival and a departure lie so close, for a pause of this length, that one drew the other.
    fn coincide(&self, arrival: Nanos, departure: Nanos, pause: Nanos) -> bool {
        let slack = (pause / 4).min(Nanos::millis(2) + self.timeline.path.rtt() / 10);
        arrival.0.abs_diff(departure.0) <= slack.0
    }

    fn waited_for_ack(&self, index: usize, pause: Nanos) -> bool {
        let (before, next) = (self.packets[index - 1], self.packets[index]);
        let rtt = self.timeline.path.rtt();
        // An unseen packet has the time of its neighbour, so the pause may stand on either side of it.
        let heard = || self.timeline.arrivals_at(self.flight.from).map(|(at, _)| at);
        let is_prompt = heard().any(|at| self.coincide(at, next.packet.sent, pause));
        // Jitter blurs the times of a distant sender. If it stopped inside a write, only an ACK let it go on.
        let stopped_inside =
            !before.is_pushed() || self.timeline.connection.transport == Transport::Quic && index >= UNPACED_SEGMENTS;
        is_prompt
            || stopped_inside
                && (rtt / 2..rtt * 2).contains(&pause)
                && heard().any(|at| (before.packet.sent..next.packet.sent + rtt / 4).contains(&at))
    }

    fn paused_by_its_clock(&self, before: usize, next: &Transmission<'_>) -> bool {
        let elapsed =
            next.seen.zip(self.packets[before].seen).and_then(|(next, before)| next.sender_time_since(before));
        elapsed.is_some_and(|elapsed| elapsed >= self.timeline.path.rtt() * 3 / 4 && elapsed >= Nanos::millis(10))
    }

    fn resent_between(&self, before: &Transmission<'_>, next: &Transmission<'_>) -> bool {
        // A repair that leaves with `next` did not cause the pause before both.
        let pause = before.packet.sent + LEAST_PAUSE..next.packet.sent.saturating_sub(self.timeline.path.rtt() / 2);
        self.timeline.sent[self.flight.from]
            .iter()
            .any(|sent| sent.packet.resend.is_some() && pause.contains(&sent.packet.sent))
    }

    fn is_recovering(&self, index: usize) -> bool {
        let sent = self.packets[index].packet.sent;
        self.packets[..index]
            .iter()
            .any(|earlier| earlier.loss.is_some() && earlier.packet.sent + self.timeline.path.rtt() / 2 < sent)
    }

    /// The receiver's window, if `next` did not fit into it when `before` had left.
    fn fills_receive_window(&self, before: &Transmission<'_>, next: &Transmission<'_>) -> Option<Bytes> {
        let mut heard = self.timeline.arrivals_at(self.flight.from).filter(|&(at, _)| at <= before.packet.sent);
        let (_, latest) = heard.next_back()?;
        let window = latest.seen?.tcp()?.window?;
        let in_use = next.packet.spans.last()?.wire.end.saturating_sub(latest.packet.ack?);
        let had_to_wait = next.packet.sent > before.packet.sent + self.timeline.path.rtt() / 2;
        (had_to_wait && in_use > window).then_some(window)
    }

    /// Whether a QUIC server could send no further datagram after `before` (RFC 9000, 8.1).
    pub(super) fn is_at_amplification_limit(&self, before: &Transmission<'_>) -> bool {
        let timeline = self.timeline;
        if timeline.connection.transport != Transport::Quic
            || self.flight.from != Side::Server
            || timeline.retry().is_some()
        {
            return false;
        }
        let now = before.packet.sent;
        let has_keys = |sent: &Transmission<'_>| sent.packet.spans.iter().any(|span| span.stream == Stream::Handshake);
        let keys_arrived =
            timeline.arrivals_at(Side::Client).find(|(_, sent)| has_keys(sent)).map_or(Nanos::NEVER, |(at, _)| at);
        let heard = || timeline.arrivals_at(Side::Server).filter(|&(at, _)| at <= now).map(|(_, sent)| &sent.packet);
        // A Handshake packet from the client validates its address.
        let is_validated = heard().any(|packet| packet.sent >= keys_arrived);
        let budget = heard().map(|packet| packet.payload).sum::<Bytes>() * AMPLIFICATION_FACTOR;
        let own = timeline.sent[Side::Server]
            .iter()
            .filter(|sent| sent.packet.sent <= now && sent.packet.kind != PacketKind::Retry);
        let (sent, full) =
            (own.map(|sent| sent.packet.payload).sum::<Bytes>(), timeline.path.full_payload(Side::Server));
        !is_validated && sent + full > budget && sent < budget + full
    }

    /// No packet from the peer ended the pause: the sender chose it, or the path added it.
    fn unprompted_reason(&self, index: usize, pause: Nanos) -> CauseCode {
        let (before, next) = (self.packets[index - 1], self.packets[index]);
        let by_clock = next.seen.zip(before.seen).and_then(|(next, before)| next.sender_time_since(before));
        let is_senders = self.timeline.path.is_at(self.flight.from)
            || by_clock.is_none_or(|elapsed| elapsed + Nanos::millis(1) >= pause / 2);
        let is_paced = index >= UNPACED_SEGMENTS || self.is_evenly_spaced(index, pause);
        let may_compute = before.is_pushed() || self.nagle == Some(true);
        match () {
            () if !is_senders => CauseCode::Unknown,
            () if is_paced
                && pause < self.timeline.path.rtt()
                && self.nagle != Some(true)
                && !self.ends_write(before) =>
            {
                CauseCode::Pacing
            }
            () if may_compute => host_time(self.flight.from),
            () => CauseCode::Unknown,
        }
    }

    fn ends_write(&self, sent: &Transmission<'_>) -> bool {
        self.is_short(sent) && sent.is_pushed()
    }

    /// Whether at least two other pauses of the flight are within half of this one.
    fn is_evenly_spaced(&self, index: usize, pause: Nanos) -> bool {
        let others = (1..self.packets.len()).filter(|&other| other != index);
        let pauses = others.map(|other| self.packets[other].due.saturating_sub(self.packets[other - 1].due));
        pauses.filter(|other| other.0.abs_diff(pause.0) <= pause.0 / 2).count() >= 2
    }
}

pub(super) const fn host_time(side: Side) -> CauseCode {
    match side {
        Side::Client => CauseCode::ClientTime,
        Side::Server => CauseCode::ServerTime,
    }
}
