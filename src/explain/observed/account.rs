//! The walk along a handshake that gives each wait to a cause. It rests on the packets alone, not on the model.

use super::{
    blame::Blame,
    departure::Departure,
    thresholds::MIN_PAUSE,
    timeline::{Timeline, Transmission},
};
use crate::{
    base::units::{Bytes, Nanos},
    explain::Code,
    model::{
        handshake::{Flight, FlightKind, Stream},
        network::Side,
        trace::{PacketKind, Trace},
    },
};

/// One stretch of time beyond the least.
#[derive(Clone, Copy, Debug)]
pub(super) struct LostTime {
    pub(super) code: Code,
    pub(super) time: Nanos,
    /// The frames before and after it.
    pub(super) frames: [Option<u64>; 2],
    /// The place of its flight in the handshake; `None` while the connection opens.
    pub(super) flight: Option<usize>,
    /// The part of it for which the receiver held back an ACK.
    pub(super) ack_delay: Option<Nanos>,
    /// The part of it by which that ACK was late to reach the sender.
    pub(super) ack_lateness: Nanos,
    /// When it began, as the receiver felt it.
    pub(super) since: Nanos,
}

impl LostTime {
    pub(super) fn new(code: Code, time: Nanos, frames: [Option<u64>; 2], flight: Option<usize>) -> Self {
        Self { code, time, frames, flight, ack_delay: None, ack_lateness: Nanos::ZERO, since: Nanos::ZERO }
    }
}

/// All waits until the client had received the server's flight, or until a flight failed to arrive.
#[derive(Clone, Debug, Default)]
pub(super) struct Account {
    pub(super) waits: Vec<LostTime>,
    /// Those of a client's certificate that follows that flight, as it does in TLS 1.3.
    pub(super) client_flight: Option<Vec<LostTime>>,
    /// All pauses of the server inside its flight that the model takes over.
    pub(super) paused: Nanos,
    /// Whether a packet left before the one whose timestamp it echoes can have arrived.
    pub(super) is_contradicted: bool,
    /// For each flight, the time that its sender took over it.
    pub(super) delays: Vec<Nanos>,
    /// Long pauses of the server inside its flight, each with the TCP stream offset at which it went on.
    pub(super) breaks: Vec<(Bytes, Nanos)>,
}

struct Walk<'t, 'a> {
    timeline: &'t Timeline<'a>,
    trace: &'t Trace,
    account: Account,
    flight: Option<usize>,
    /// The time accounted for so far, and the frame that was last to arrive.
    now: Nanos,
    frame: Option<u64>,
    /// Whether that time is only the guess for a packet that the capture missed.
    follows_missed: bool,
}

impl Account {
    /// `known` is the departure of one flight, which the caller has at hand.
    pub(super) fn of(timeline: &Timeline<'_>, trace: &Trace, known: Option<&Departure<'_, '_>>) -> Self {
        let flights = &timeline.connection.handshake.flights;
        let waits = Vec::with_capacity(timeline.sent[Side::Server].len() + 8);
        let account = Self { waits, delays: vec![Nanos::ZERO; flights.len()], ..Self::default() };
        let mut walk =
            Walk { timeline, trace, account, flight: None, now: Nanos::ZERO, frame: None, follows_missed: false };
        walk.open();
        let end =
            flights.iter().rposition(|flight| flight.kind == FlightKind::Server).map_or(flights.len(), |last| last + 1);
        for (index, flight) in timeline.connection.handshake.through_finished().iter().enumerate() {
            walk.flight = Some(index);
            let is_on_the_way = index < end && flight.kind.is_handshake();
            match known.filter(|known| std::ptr::eq(known.flight, flight)) {
                _ if index >= end && presents_certificate(timeline, flight) => walk.deliver_certificate(index, flight),
                _ if !is_on_the_way => walk.account.delays[index] = walk.lead_time(flight).unwrap_or_default(),
                Some(departure) => walk.deliver(index, departure),
                None => walk.deliver(index, &Departure::of(timeline, flight)),
            }
        }
        walk.account
    }

    pub(super) fn total(&self, code: Code) -> Nanos {
        self.waits.iter().filter(|wait| wait.code == code).map(|wait| wait.time).sum()
    }

    /// A loss draws out the wait for a limit, and a repair may share that wait's round trip. So in flight `index`
    /// the time of `limit` is pooled with that of the loss, and the limit keeps what it `costs` without the loss.
    pub(super) fn share(&mut self, index: usize, limit: Code, costs: Nanos) {
        let is_pooled = |wait: &LostTime| wait.flight == Some(index) && [limit, Code::Loss].contains(&wait.code);
        let mut left = costs;
        let mut losses = Vec::new();
        for wait in self.waits.iter_mut().filter(|wait| is_pooled(wait)) {
            let kept = wait.time.min(left);
            losses.push(LostTime {
                code: Code::Loss,
                time: wait.time - kept,
                ack_delay: None,
                ack_lateness: Nanos::ZERO,
                ..*wait
            });
            (wait.code, wait.time) = (limit, kept);
            left -= kept;
        }
        self.waits.extend(losses);
        self.waits.retain(|wait| wait.time > Nanos::ZERO);
    }
}

/// Makes the waits add up to `excess`. They differ from it by the error in the estimate of the path.
pub(super) fn settle(waits: &mut Vec<LostTime>, excess: Nanos) {
    let counted: Nanos = waits.iter().map(|wait| wait.time).sum();
    let mut over = counted.saturating_sub(excess);
    if over > Nanos::ZERO {
        waits.sort_by_key(|wait| wait.time);
    }
    for wait in waits.iter_mut() {
        let cut = wait.time.min(over);
        wait.time -= cut;
        over -= cut;
    }
    waits.push(LostTime::new(Code::Unknown, excess.saturating_sub(counted), [None; 2], None));
}

/// Whether `flight` is a client's that holds a certificate. Where its messages cannot be named, its size tells.
fn presents_certificate(timeline: &Timeline<'_>, flight: &Flight) -> bool {
    // Twice what a Finished, an empty Certificate and their records take, with Java's padding.
    const WITHOUT_CERTIFICATE: Bytes = Bytes(300);
    flight.kind == FlightKind::Client && flight.bytes() > WITHOUT_CERTIFICATE && !timeline.connection.tls.resumed
}

impl Walk<'_, '_> {
    /// TCP's SYN exchange, or QUIC's Retry.
    fn open(&mut self) {
        let timeline = self.timeline;
        let opens = |sent: &Transmission<'_>| matches!(sent.packet.kind, PacketKind::SynAck | PacketKind::Retry);
        self.frame = timeline.sent[Side::Client].first().and_then(|first| first.packet.frame);
        if timeline.is_fast_open() {
            return;
        }
        let answer = timeline.arrivals_at(Side::Client).find(|(_, sent)| opens(sent));
        // Where the capture missed the SYN-ACK, the client's ACK of it shows when it came.
        let its_ack = || {
            let ack = timeline.syn().and(timeline.sent[Side::Client].iter().find(|sent| sent.packet.ack.is_some()))?;
            Some((ack.packet.sent, ack))
        };
        let Some((at, answer)) = answer.or_else(its_ack) else { return };
        let frames = [self.frame, answer.packet.frame];
        if answer.packet.kind == PacketKind::Retry {
            self.add(Code::QuicRetry, at, frames);
        } else if let Some(syn) = timeline.syn() {
            let retry = timeline.sent[Side::Client].get(timeline.false_start().len()).unwrap_or(syn);
            let retried = retry.packet.sent.saturating_sub(syn.packet.sent).min(at);
            self.add(Code::PortReuse, retried, [self.frame, retry.packet.frame]);
            let late = (at - retried).saturating_sub(timeline.path.rtt());
            let on_link = timeline.path.time_on_link(syn.packet.ip_bytes + answer.packet.ip_bytes).min(late);
            let was_lost =
                timeline.losses().any(|lost| matches!(lost.packet.kind, PacketKind::Syn | PacketKind::SynAck));
            self.add(Code::LinkRate, on_link, frames);
            // Both kernels answer at once, so this is one more sample of the round trip.
            let is_sample = answer.packet.kind == PacketKind::SynAck && late <= timeline.path.jitter() + MIN_PAUSE;
            let code = if is_sample { Code::Jitter } else { Code::Unknown };
            self.add(if was_lost { Code::Loss } else { code }, late - on_link, frames);
        }
        (self.now, self.frame) = (at, answer.packet.frame);
    }

    /// From when its sender could have begun a flight until its receiver held it.
    fn deliver(&mut self, index: usize, departure: &Departure<'_, '_>) {
        let (flight, one_way) = (departure.flight, self.timeline.path.one_way());
        let Some(first) = departure.packets.first() else { return };
        self.skip_to(flight, first);
        self.now += one_way;
        for (place, next) in departure.packets.iter().enumerate() {
            let (gap, frames) = (departure.gap(place, self.now), [self.frame, next.packet.frame]);
            let blame = match place == 0 && (next.is_missed() || self.follows_missed) {
                true => Blame::all(Code::Unknown, gap.pause),
                false => departure.blame(place, self.now, gap.pause),
            };
            self.account.is_contradicted |= blame.code == Code::Unknown && departure.echoes_too_early(next);
            self.follows_missed = next.is_missed();
            self.add(Code::Jitter, blame.jitter, frames);
            self.add(Code::LinkRate, gap.on_link, frames);
            self.add(Code::Unknown, blame.unknown, frames);
            if let Some(wait) = self.add(blame.code, blame.time, frames)
                && matches!(blame.code, Code::Nagle | Code::InitialWindow)
                && place > 0
            {
                (wait.ack_delay, wait.ack_lateness) = (departure.ack_delay(place), blame.ack_lateness);
            }
            if blame.code == Code::host_time(flight.from) {
                self.note_host_time(index, departure, place, blame.time);
            }
            (self.now, self.frame) = (self.now.max(next.due), next.packet.frame.or(self.frame));
        }
        self.recover(departure);
        if flight.kind == FlightKind::HelloRetry {
            let hello = self.timeline.sent[Side::Client].iter().find(|sent| !sent.packet.spans.is_empty());
            self.add(Code::HelloRetry, one_way * 2, [hello.and_then(|hello| hello.packet.frame), self.frame]);
        }
    }

    /// The same for the client's flight after the server's last. Its waits are kept apart: they follow `handshake_ms`.
    fn deliver_certificate(&mut self, index: usize, flight: &Flight) {
        let earlier = self.account.waits.len();
        self.deliver(index, &Departure::of(self.timeline, flight));
        self.account.client_flight.get_or_insert_default().extend(self.account.waits.drain(earlier..));
    }

    /// Keeps for the model the time that a sender took before packet `place` of flight `index`.
    fn note_host_time(&mut self, index: usize, departure: &Departure<'_, '_>, place: usize, pause: Nanos) {
        let (next, one_way) = (departure.packets[place], self.timeline.path.one_way());
        let span = next.packet.spans.first().filter(|span| span.stream == Stream::Tcp);
        let is_long = place > 0 && pause >= MIN_PAUSE.max(one_way) && departure.flight.kind == FlightKind::Server;
        // A short pause before the flight's last round is covered by the wait for ACKs.
        let is_last_round = departure.packets.last().is_some_and(|last| last.due <= next.due + one_way.max(pause));
        match span {
            Some(span) if is_long => self.account.breaks.push((span.wire.start, pause)),
            _ if place == 0 || is_last_round => self.account.delays[index] += pause,
            _ => return,
        }
        if place > 0 && departure.flight.kind == FlightKind::Server {
            self.account.paused += pause;
        }
    }

    /// Passes over what comes before the first ClientHello: a preamble, or a start that the capture lacks.
    fn skip_to(&mut self, flight: &Flight, first: &Transmission<'_>) {
        let flights = &self.timeline.connection.handshake.flights;
        if !flights.iter().find(|flight| flight.kind.is_handshake()).is_some_and(|hello| std::ptr::eq(hello, flight)) {
            return;
        }
        if flights.first().is_some_and(|flight| flight.kind == FlightKind::Preamble) {
            let ready = first.packet.sent.saturating_sub(self.lead_time(flight).unwrap_or_default());
            self.add(Code::Preamble, ready.saturating_sub(self.now), [self.frame, first.packet.frame]);
            self.now = self.now.max(ready);
        } else if !self.timeline.has_start() {
            self.now = first.packet.sent;
        }
    }

    /// The wait for repairs after the last first transmission.
    fn recover(&mut self, departure: &Departure<'_, '_>) {
        let Some(held) = departure.flight.end().and_then(|end| self.trace.held_at(departure.flight.from, end)) else {
            return;
        };
        let last = self.timeline.arrivals_at(departure.flight.from.peer()).find(|&(at, _)| at == held);
        let frame = last.and_then(|(_, sent)| sent.packet.frame);
        let lost = departure.packets.iter().rfind(|sent| sent.loss.is_some());
        let code = if lost.is_some() || last.is_some_and(|(_, sent)| sent.packet.resend.is_some()) {
            Code::Loss
        } else {
            Code::Unknown
        };
        self.add(code, held.saturating_sub(self.now), [lost.and_then(|lost| lost.packet.frame).or(self.frame), frame]);
        (self.now, self.frame) = (self.now.max(held), frame.or(self.frame));
    }

    /// From when the sender of `flight` had what it waits for, until it sent the first packet.
    fn lead_time(&self, flight: &Flight) -> Option<Nanos> {
        let first = self.timeline.sent[flight.from].iter().find(|sent| sent.carries(flight))?;
        let is_open = |sent: &Transmission<'_>| sent.packet.kind != PacketKind::Syn;
        let ready = match flight.after {
            Some(position) => self.trace.held_at(flight.from.peer(), position)?,
            None => self.timeline.arrivals_at(flight.from).find(|(_, sent)| is_open(sent))?.0,
        };
        Some(first.packet.sent.saturating_sub(ready))
    }

    fn add(&mut self, code: Code, time: Nanos, frames: [Option<u64>; 2]) -> Option<&mut LostTime> {
        let wait = LostTime { since: self.now, ..LostTime::new(code, time, frames, self.flight) };
        (time > Nanos::ZERO).then(|| self.account.waits.push_mut(wait))
    }
}
