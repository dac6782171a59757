//! How one flight left its sender: its first burst, its window and the gaps between its packets.

use std::ops::RangeInclusive;

use super::{
    sighting::is_newer,
    thresholds::{DOUBT, EARLY_ARRIVAL, JITTER, MIN_PAUSE, NEARLY_ALL, RATE_ERROR, REACTION, TIMER_LATENESS},
    timeline::{Timeline, Transmission},
};
use crate::{
    base::units::Nanos,
    explain::Code,
    model::{handshake::Flight, network::Transport},
};

/// One flight's first transmissions, with what they show of their sender.
pub(super) struct Departure<'t, 'a> {
    pub(super) timeline: &'t Timeline<'a>,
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
        if timeline.transport() == Transport::Tcp {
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
        let on_link = if index > 0 && whole <= busy + RATE_ERROR.of(busy) { whole } else { busy.min(whole) };
        Gap { on_link, pause: whole - on_link }
    }

    /// The initial window, if the flight filled it.
    pub(super) fn window(&self) -> Option<RangeInclusive<usize>> {
        let index = *self.first_burst.end();
        let next = self.packets.get(index).filter(|_| index > 0)?;
        let before = self.packets[..index].iter().rposition(|sent| sent.seen.is_some())?;
        let pause = self.gap(index, self.packets[before].due).pause;
        let is_limit = match self.reason(index, pause) {
            Code::InitialWindow => true,
            // A loss may hold the next packet further, but cannot have stopped the first burst.
            Code::Loss => self.timeline.transport() != Transport::Quic || self.may_fill_window(index),
            // A queue hides the pause, but the sender's timestamps show it.
            _ => pause < MIN_PAUSE && self.timeline.path.rate.is_some() && self.paused_by_its_clock(before, next),
        };
        // A stack that counts bytes may keep the bytes in flight below its window, and so stop a datagram early.
        let extra = usize::from(self.timeline.transport() == Transport::Quic);
        let is_limit = is_limit && !self.is_at_amplification_limit(self.packets[before]);
        is_limit.then(|| *self.first_burst.start()..=index + extra)
    }

    /// The peer's first packet that was sent after any of the flight had reached it.
    pub(super) fn feedback(&self) -> Option<(Nanos, &'t Transmission<'a>)> {
        let delivered = || self.packets.iter().filter(|sent| sent.loss.is_none());
        let first_arrival = delivered().map(|sent| sent.due).min()?;
        let slack = EARLY_ARRIVAL.of(self.timeline.path.rtt());
        self.timeline.arrivals_at(self.flight.from).find(|(_, reply)| match reply.seen {
            Some(seen) if seen.tcp().is_some() => delivered().any(|sent| seen.acknowledges_bytes_of(&sent.packet)),
            _ => reply.packet.sent + slack >= first_arrival,
        })
    }

    fn count_first_burst(&self) -> RangeInclusive<usize> {
        let feedback = self.feedback();
        let own = &self.timeline.sent[self.flight.from];
        let first_resend = own.iter().find(|sent| sent.packet.resend.is_some() && sent.carries(self.flight));
        let first_echo = self.packets.iter().find_map(|sent| sent.seen?.echo());
        let is_before_feedback = |sent: &Transmission<'_>| {
            feedback.is_none_or(|(at, reply)| {
                let stamps = |sent: &Transmission<'_>| sent.seen?.timestamps();
                // Behind a queue only the echo tells that the sender had not heard the reply (RFC 7323, 4.3).
                match stamps(sent).zip(stamps(reply)) {
                    Some((own, peer)) if is_newer(peer.value, own.echo) && own.echo != 0 => true,
                    Some((own, peer)) if own.echo == peer.value && first_echo != Some(own.echo) => false,
                    _ => sent.packet.sent + JITTER.of(self.timeline.path.rtt()) < at,
                }
            })
        };
        let is_in_burst = |sent: &Transmission<'_>| {
            is_before_feedback(sent)
                && !self.follows_missed_ack(sent)
                && first_resend.is_none_or(|resend| sent.packet.sent < resend.packet.sent)
        };
        let most = self.packets.iter().take_while(|sent| sent.seen.is_none() || is_in_burst(sent)).count();
        let most = most.max(self.packets.len().min(1));
        let least =
            self.packets[..most].iter().rposition(|sent| sent.seen.is_some()).map_or(most.min(1), |last| last + 1);
        least..=most
    }

    /// Whether `sent` echoes a timestamp that its sender got during the flight, in a packet that the capture lacks.
    pub(super) fn follows_missed_ack(&self, sent: &Transmission<'_>) -> bool {
        let stamps = |sent: &Transmission<'_>| sent.seen?.timestamps();
        let Some((first, own)) = self.packets.iter().find_map(|sent| stamps(sent)).zip(stamps(sent)) else {
            return false;
        };
        let heard = || self.timeline.sent[self.flight.from.peer()].iter().filter_map(stamps);
        own.echo != first.echo && heard().next().is_some() && heard().all(|peer| peer.value != own.echo)
    }

    pub(super) fn is_short(&self, sent: &Transmission<'_>) -> bool {
        sent.packet.payload < self.timeline.path.full_payload(self.flight.from)
    }

    /// Whether an arrival and a departure lie so close, for a pause of this length, that one drew the other.
    pub(super) fn coincide(&self, arrival: Nanos, departure: Nanos, pause: Nanos) -> bool {
        let slack = DOUBT.of(pause).min(REACTION + JITTER.of(self.timeline.path.rtt()) + self.timeline.path.jitter());
        // At the sender both times are measured, and no packet leaves before what drew it.
        let early = if self.timeline.path.is_at(self.flight.from) { slack.min(REACTION) } else { slack };
        (arrival.saturating_sub(early)..=arrival + slack).contains(&departure)
    }

    /// The time between two packets by the sender's own timestamps, to within a tick.
    pub(super) fn by_its_clock(&self, before: &Transmission<'_>, next: &Transmission<'_>) -> Option<Nanos> {
        next.seen?.sender_time_since(before.seen?, self.timeline.path.ticks[self.flight.from])
    }

    fn paused_by_its_clock(&self, before: usize, next: &Transmission<'_>) -> bool {
        let elapsed = self.by_its_clock(self.packets[before], next);
        elapsed.is_some_and(|elapsed| elapsed >= NEARLY_ALL.of(self.timeline.path.rtt()).max(TIMER_LATENESS))
    }
}
