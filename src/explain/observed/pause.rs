//! The reason for each pause inside a flight, from what ended it.

use super::{
    departure::Departure,
    sighting::is_newer,
    thresholds::{DOUBT, LONGEST_WAIT, MIN_ACK_DELAY, MIN_PAUSE, MIN_TIMEOUT, NEARLY_ALL, REACTION, WAIT},
    timeline::Transmission,
};
use crate::{
    base::units::{Bytes, Nanos},
    explain::Code,
    model::{
        handshake::{FlightKind, Stream},
        network::{AMPLIFICATION_FACTOR, Network, Side, Transport, UNPACED_SEGMENTS},
        trace::PacketKind,
    },
};

/// Pacing shows in a pause and this many like it.
const LIKE_PAUSES: usize = 2;

impl Departure<'_, '_> {
    /// Why the sender was silent for `pause` before packet `index`, which is not the first.
    pub(super) fn reason(&self, index: usize, pause: Nanos) -> Code {
        let (before, next) = (self.packets[index - 1], self.packets[index]);
        if pause < MIN_PAUSE {
            Code::host_time(self.flight.from)
        } else if self.is_at_amplification_limit(before) && self.went_on_at_first_datagram(index, pause) {
            Code::AmplificationLimit
        } else if self.nagle == Some(true) && self.nagle_held(index).is_some() {
            Code::Nagle
        } else if self.may_fill_window(index)
            && (self.waited_for_ack(index, pause) || self.stopped_at_usual_window(index, pause))
            && !self.resent_between(before, next)
        {
            match self.fills_receive_window(before, next) {
                Some(_) => Code::ReceiveWindow,
                None if self.may_be_held_tail(index) => Code::Unknown,
                None => Code::InitialWindow,
            }
        } else if self.resent_between(before, next) || self.is_recovering(index) {
            Code::Loss
        } else {
            self.unprompted_reason(index, pause)
        }
    }

    /// The window that the receiver offered, if the flight ran into it.
    pub(super) fn receive_window(&self) -> Option<Bytes> {
        self.packets.windows(2).find_map(|pair| self.fills_receive_window(pair[0], pair[1]))
    }

    /// How long the receiver sat on the ACK that ended the pause before packet `index`, if it did.
    pub(super) fn ack_delay(&self, index: usize) -> Option<Nanos> {
        let (before, next) = (&self.packets[index - 1].packet, &self.packets[index].packet);
        let latest = next.sent + DOUBT.of(self.timeline.path.rtt());
        let mut heard = self.timeline.arrivals_at(self.flight.from);
        let (_, ack) = heard.rfind(|&(at, ack)| at <= latest && ack.seen.is_some_and(|seen| seen.tcp().is_some()))?;
        Some(ack.packet.sent.saturating_sub(before.arrived?)).filter(|&delay| delay >= MIN_ACK_DELAY)
    }

    /// A few short segments show a sender that has little to send, not a window. One is left after time-outs, though.
    pub(super) fn may_fill_window(&self, index: usize) -> bool {
        if self.timeline.transport() == Transport::Quic {
            return self.fills_quic_window(index);
        }
        let has_bulk = self.is_usual_burst() || self.packets[..index].iter().any(|sent| !self.is_short(sent));
        index >= self.timeline.transport().least_window().0 as usize
            && (has_bulk || self.timeline.opened_with_timeouts())
    }

    /// Whether the bytes in flight come within a datagram or two of the least initial window of RFC 9002, 7.2.
    fn fills_quic_window(&self, index: usize) -> bool {
        let (path, from, now) = (&self.timeline.path, self.flight.from, self.packets[index - 1].packet.sent);
        let own = self.timeline.sent[from].iter().map(|sent| &sent.packet);
        let in_flight = own.filter(|packet| packet.sent <= now && now <= packet.sent + path.rtt().max(MIN_PAUSE));
        in_flight.map(|packet| packet.payload).sum::<Bytes>() + path.full_payload(from) * 2
            > Network::default().quic_window(from)
    }

    /// Whether a distant sender stopped with the usual window full, for a round trip or more. Only that round trip is
    /// then sure to be the window's.
    fn stopped_at_usual_window(&self, index: usize, pause: Nanos) -> bool {
        let path = &self.timeline.path;
        self.timeline.transport() == Transport::Tcp
            && !path.is_near(self.flight.from)
            && index == *self.first_burst.end()
            && self.is_usual_burst()
            && pause >= NEARLY_ALL.of(path.rtt())
            && self.may_have_heard(index)
    }

    /// Whether only a short tail waited, after a burst that no usual window would end. RFC 896's form of Nagle's
    /// algorithm, which the BSDs have, does that as well.
    fn may_be_held_tail(&self, index: usize) -> bool {
        let is_tail = index + 1 == self.packets.len() && self.is_short(self.packets[index]);
        let is_unusual =
            index == *self.first_burst.end() && !self.is_usual_burst() && !self.timeline.opened_with_timeouts();
        self.timeline.transport() == Transport::Tcp && self.nagle.is_none() && is_tail && is_unusual
    }

    pub(super) fn waited_for_ack(&self, index: usize, pause: Nanos) -> bool {
        let (before, next) = (self.packets[index - 1], self.packets[index]);
        if self.was_held_by_path(index, pause) && !self.may_have_heard(index) {
            return false;
        }
        let rtt = self.timeline.path.rtt();
        let is_prompt = self.heard_before(index).any(|(at, _)| self.coincide(at, next.packet.sent, pause));
        // Jitter blurs the times of a distant sender. If it stopped inside a write, only an ACK let it go on.
        let stopped_inside =
            !before.is_pushed() || self.timeline.transport() == Transport::Quic && index >= UNPACED_SEGMENTS as usize;
        let fits = (WAIT.of(rtt)..LONGEST_WAIT.of(rtt)).contains(&pause) && self.heard_before(index).next().is_some();
        is_prompt || stopped_inside && fits || self.left_among_acks(index, pause)
    }

    /// The peer's packets that reached the sender in the pause before packet `index`.
    fn heard_before(&self, index: usize) -> impl Iterator<Item = (Nanos, &Transmission<'_>)> {
        let (before, next) = (&self.packets[index - 1].packet, &self.packets[index].packet);
        let during = before.sent..next.sent + DOUBT.of(self.timeline.path.rtt());
        self.timeline.arrivals_at(self.flight.from).filter(move |(at, _)| during.contains(at))
    }

    /// Whether a packet came in the pause, and the timestamp that packet `index` echoes does not deny that.
    fn may_have_heard(&self, index: usize) -> bool {
        let echo = self.packets[index].seen.and_then(|seen| seen.echo());
        self.heard_before(index).any(|(_, sent)| {
            let value = sent.seen.and_then(|seen| seen.timestamps()).map(|stamps| stamps.value);
            value.zip(echo).is_none_or(|(value, echo)| !is_newer(value, echo))
        })
    }

    /// Whether packet `index` echoes one ACK of a train and not the next. A sender echoes the latest that it has
    /// (RFC 7323, 4.3), so it went on just as the train arrived, however late that was.
    pub(super) fn left_among_acks(&self, index: usize, pause: Nanos) -> bool {
        let echo = |index: usize| self.packets[index].seen?.echo();
        let is_long = pause >= WAIT.of(self.timeline.path.rtt());
        let Some(own) = echo(index).filter(|&own| is_long && echo(index - 1).is_some_and(|old| is_newer(own, old)))
        else {
            return false;
        };
        let acks = || self.heard_before(index).filter_map(|(at, ack)| Some((at, ack.seen?.timestamps()?.value)));
        let echoed = acks().filter(|&(_, value)| value == own).map(|(at, _)| at).last();
        let next = acks().find(|&(_, value)| is_newer(value, own)).map(|(at, _)| at);
        echoed.zip(next).is_some_and(|(echoed, next)| next <= echoed + DOUBT.of(pause))
    }

    /// Whether `sent` echoes a packet that cannot have arrived yet, so that the two witnesses disagree.
    pub(super) fn echoes_too_early(&self, sent: &Transmission<'_>) -> bool {
        let Some(echo) = sent.seen.and_then(|seen| seen.echo()) else { return false };
        let has_it =
            |peer: &&Transmission<'_>| peer.seen.and_then(|it| it.timestamps()).is_some_and(|it| it.value == echo);
        let echoed = self.timeline.sent[self.flight.from.peer()].iter().find(has_it);
        echoed.is_some_and(|peer| sent.packet.sent + DOUBT.of(self.timeline.path.rtt()) + REACTION < peer.due)
    }

    /// Whether a distant sender's own clock shows less than half of the pause before packet `index`.
    fn was_held_by_path(&self, index: usize, pause: Nanos) -> bool {
        let (before, path) = (self.packets[index - 1], &self.timeline.path);
        let tick = path.ticks[self.flight.from];
        // From afar, a gap below a tick of the sender's clock may as well be the path's.
        let is_short = |elapsed| elapsed + tick < pause / 2 || pause < tick && !self.ends_write(before);
        !path.is_at(self.flight.from) && self.by_its_clock(before, self.packets[index]).is_some_and(is_short)
    }

    /// Whether the client's first datagram after the pause began can have ended it. Each one lifts the limit.
    fn went_on_at_first_datagram(&self, index: usize, pause: Nanos) -> bool {
        let (before, next) = (self.packets[index - 1], self.packets[index]);
        let first = self.timeline.arrivals_at(Side::Server).find(|&(at, _)| at > before.packet.sent);
        let came_first =
            |sent: &Transmission<'_>| sent.seen.zip(next.seen).is_none_or(|(own, next)| own.at() <= next.at());
        pause >= DOUBT.of(self.timeline.path.rtt())
            && first.is_some_and(|(at, sent)| came_first(sent) && next.packet.sent <= at + WAIT.of(pause))
    }

    fn resent_between(&self, before: &Transmission<'_>, next: &Transmission<'_>) -> bool {
        // A repair that leaves with `next` did not cause the pause before both.
        let pause = before.packet.sent + MIN_PAUSE..next.packet.sent.saturating_sub(WAIT.of(self.timeline.path.rtt()));
        self.timeline.sent[self.flight.from]
            .iter()
            .any(|sent| sent.packet.resend.is_some() && pause.contains(&sent.packet.sent))
    }

    fn is_recovering(&self, index: usize) -> bool {
        let sent = self.packets[index].packet.sent;
        self.packets[..index]
            .iter()
            .any(|earlier| earlier.loss.is_some() && earlier.packet.sent + WAIT.of(self.timeline.path.rtt()) < sent)
    }

    /// The receiver's window, if `next` did not fit into it when `before` had left.
    fn fills_receive_window(&self, before: &Transmission<'_>, next: &Transmission<'_>) -> Option<Bytes> {
        let had_to_wait = next.packet.sent > before.packet.sent + WAIT.of(self.timeline.path.rtt());
        let mut heard = had_to_wait.then(|| self.timeline.arrivals_at(self.flight.from))?;
        let (_, latest) = heard.rfind(|&(at, _)| at <= before.packet.sent)?;
        let window = latest.seen?.tcp()?.window?;
        let in_use = next.packet.spans.last()?.wire.end.saturating_sub(latest.packet.ack?);
        (in_use > window).then_some(window)
    }

    /// Whether a QUIC server could send no further datagram after `before` (RFC 9000, 8.1).
    pub(super) fn is_at_amplification_limit(&self, before: &Transmission<'_>) -> bool {
        let timeline = self.timeline;
        if timeline.transport() != Transport::Quic
            || self.flight.from != Side::Server
            || timeline.retry().is_some()
            || timeline.has_token()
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
    fn unprompted_reason(&self, index: usize, pause: Nanos) -> Code {
        let (before, next) = (self.packets[index - 1], self.packets[index]);
        let (path, rtt) = (&self.timeline.path, self.timeline.path.rtt());
        // Without its keys, a QUIC retransmission looks like the rest of the flight.
        let may_be_repair = self.timeline.hides_repairs() && pause >= rtt;
        // It went on as the peer spoke, though no limit held it.
        let is_prompted = !self.may_fill_window(index) && self.waited_for_ack(index, pause);
        let is_spread = index >= UNPACED_SEGMENTS as usize || self.is_evenly_spaced(index, pause);
        let holds_tail = self.nagle == Some(true);
        let may_have_waited = self.follows_missed_ack(next) && pause >= WAIT.of(rtt);
        // A QUIC client has its whole hello at once, so what comes later was lost or held back.
        let is_in_hello = self.timeline.transport() == Transport::Quic && self.flight.kind == FlightKind::Hello;
        if may_be_repair
            || self.echoes_too_early(next)
            || is_prompted
            || may_have_waited
            || is_in_hello
            || before.is_missed()
            || next.is_missed()
        {
            Code::Unknown
        } else if self.was_held_by_path(index, pause) {
            if pause < MIN_TIMEOUT { Code::Jitter } else { Code::Unknown }
        } else if is_spread && pause < rtt && !holds_tail && !self.ends_write(before) {
            Code::Pacing
        } else if before.is_pushed() || holds_tail {
            if self.is_hosts_pause(index, pause) { Code::host_time(self.flight.from) } else { Code::Unknown }
        } else if pause <= path.spread[self.flight.from] {
            Code::Jitter
        } else {
            Code::Unknown
        }
    }

    /// Whether the path is ruled out for a pause after a write: both as a late packet, and as a late ACK.
    fn is_hosts_pause(&self, index: usize, pause: Nanos) -> bool {
        let (before, next, path) = (self.packets[index - 1], self.packets[index], &self.timeline.path);
        if path.is_near(self.flight.from) {
            return true;
        }
        let may_be_held = self.timeline.transport() == Transport::Tcp
            && (self.may_fill_window(index) || self.nagle != Some(false) && self.is_short(next));
        let of_an_ack = WAIT.of(path.rtt())..LONGEST_WAIT.of(path.rtt()) + self.ack_delay(index).unwrap_or_default();
        let may_be_late_ack = may_be_held && of_an_ack.contains(&pause) && self.may_have_heard(index);
        !may_be_late_ack && self.shows_own_pause(before, next, pause)
    }

    fn ends_write(&self, sent: &Transmission<'_>) -> bool {
        self.is_short(sent) && sent.is_pushed()
    }

    /// Whether other pauses of the flight are within half of this one.
    fn is_evenly_spaced(&self, index: usize, pause: Nanos) -> bool {
        let others = (1..self.packets.len()).filter(|&other| other != index);
        let pauses = others.map(|other| self.packets[other].due.saturating_sub(self.packets[other - 1].due));
        pauses.filter(|other| other.0.abs_diff(pause.0) <= pause.0 / 2).count() >= LIKE_PAUSES
    }
}
