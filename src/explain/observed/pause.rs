//! The reason for each pause inside a flight, from what ended it.

use super::{
    departure::Departure,
    thresholds::{DOUBT, LONGEST_WAIT, MIN_ACK_DELAY, MIN_PAUSE, MIN_TIMEOUT, STAMP_TICK, WAIT},
    timeline::Transmission,
};
use crate::{
    base::units::{Bytes, Nanos},
    explain::Code,
    model::{
        handshake::Stream,
        network::{AMPLIFICATION_FACTOR, Side, Transport, UNPACED_SEGMENTS},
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
        } else if self.is_at_amplification_limit(before) && pause >= DOUBT.of(self.timeline.path.rtt()) {
            Code::AmplificationLimit
        } else if self.nagle == Some(true) && self.nagle_held(index).is_some() {
            Code::Nagle
        } else if self.may_fill_window(index) && self.waited_for_ack(index, pause) && !self.resent_between(before, next)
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
        let has_bulk = self.is_usual_burst() || self.packets[..index].iter().any(|sent| !self.is_short(sent));
        index >= self.timeline.transport().least_window().0 as usize
            && (has_bulk || self.timeline.opened_with_timeouts())
    }

    /// Whether only a short tail waited, after a burst that no usual window would end. RFC 896's form of Nagle's
    /// algorithm, which the BSDs have, does that as well.
    fn may_be_held_tail(&self, index: usize) -> bool {
        let is_tail = index + 1 == self.packets.len() && self.is_short(self.packets[index]);
        let is_unusual =
            index == *self.first_burst.end() && !self.is_usual_burst() && !self.timeline.opened_with_timeouts();
        self.timeline.transport() == Transport::Tcp && self.nagle.is_none() && is_tail && is_unusual
    }

    fn waited_for_ack(&self, index: usize, pause: Nanos) -> bool {
        let (before, next) = (self.packets[index - 1], self.packets[index]);
        let rtt = self.timeline.path.rtt();
        let during = before.packet.sent..next.packet.sent + DOUBT.of(rtt);
        let heard = || self.timeline.arrivals_at(self.flight.from).map(|(at, _)| at).filter(|at| during.contains(at));
        let is_prompt = heard().any(|at| self.coincide(at, next.packet.sent, pause));
        // Jitter blurs the times of a distant sender. If it stopped inside a write, only an ACK let it go on.
        let stopped_inside =
            !before.is_pushed() || self.timeline.transport() == Transport::Quic && index >= UNPACED_SEGMENTS as usize;
        is_prompt || stopped_inside && (WAIT.of(rtt)..LONGEST_WAIT.of(rtt)).contains(&pause) && heard().next().is_some()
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
        let by_clock = next.seen.zip(before.seen).and_then(|(next, before)| next.sender_time_since(before));
        let rtt = self.timeline.path.rtt();
        // From afar, a gap below a tick of the sender's clock may as well be the path's.
        let by_path = !self.timeline.path.is_at(self.flight.from)
            && by_clock.is_some_and(|elapsed| {
                elapsed + STAMP_TICK < pause / 2 || pause < STAMP_TICK && !self.ends_write(before)
            });
        // Without its keys, a QUIC retransmission looks like the rest of the flight.
        let may_be_repair = self.timeline.hides_repairs() && pause >= rtt;
        // It went on as the peer spoke, though no limit held it.
        let is_prompted = !self.may_fill_window(index) && self.waited_for_ack(index, pause);
        let is_spread = index >= UNPACED_SEGMENTS as usize || self.is_evenly_spaced(index, pause);
        let holds_tail = self.nagle == Some(true);
        let may_have_waited = self.follows_missed_ack(next) && pause >= WAIT.of(rtt);
        if may_be_repair || is_prompted || may_have_waited || before.is_missed() || next.is_missed() {
            Code::Unknown
        } else if by_path {
            if pause < MIN_TIMEOUT { Code::Jitter } else { Code::Unknown }
        } else if is_spread && pause < rtt && !holds_tail && !self.ends_write(before) {
            Code::Pacing
        } else if before.is_pushed() || holds_tail {
            Code::host_time(self.flight.from)
        } else if pause <= self.timeline.path.spread[self.flight.from] {
            Code::Jitter
        } else {
            Code::Unknown
        }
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
