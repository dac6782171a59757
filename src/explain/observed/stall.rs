//! Handshakes that hang: paths that swallow large packets, and ClientHellos that get no answer.

use super::{
    account::LostTime,
    thresholds::{GIVE_UP, LONGEST_WAIT, MIN_TIMEOUT},
    timeline::{Timeline, Transmission},
};
use crate::{
    base::units::{Bytes, Nanos},
    capture::{Connection, Sighting},
    explain::Code,
    model::{
        handshake::{Flight, FlightKind, Stream},
        network::{QUIC_MIN_DATAGRAM, Side, Transport},
        trace::PacketKind,
    },
    tls::dissect::Progress,
};

/// The least MTU of IPv6 (RFC 8200, 5), which tunnels are built to carry.
pub(super) const SAFE_MTU: Bytes = Bytes(1_280);

/// A path on which one side's large packets vanish while smaller ones pass.
#[derive(Clone, Copy, Debug)]
pub(super) struct NarrowHop {
    pub(super) from: Side,
    /// In IP bytes, the smallest of the large packets and the largest that passed.
    pub(super) vanishes: Bytes,
    pub(super) passes: Bytes,
    /// Whether `vanishes` was seen, or is only the least that such a packet can be.
    pub(super) is_measured: bool,
    /// The MTU that an ICMP message named, and its frame.
    pub(super) icmp: Option<(Bytes, Option<u64>)>,
    /// Whether the sender went on in smaller packets without waiting for a timer.
    pub(super) adapted: bool,
}

impl NarrowHop {
    pub(super) fn find(timeline: &Timeline<'_>, is_finished: bool) -> Option<Self> {
        match timeline.transport() {
            Transport::Tcp | Transport::EapTls => {
                Side::BOTH.into_iter().find_map(|side| Self::of(timeline, side, is_finished))
            }
            // A repair that is packed anew says nothing by being smaller.
            Transport::Quic if is_finished => None,
            Transport::Quic => Side::BOTH
                .into_iter()
                .find_map(|side| Self::of_unacknowledged_initials(timeline, side))
                .or_else(|| Self::of_missing_server_hello(timeline)),
        }
    }

    /// Seen before the hop: a hello goes out again and again, and the peer, which lives, acknowledges none of the
    /// large datagrams. Only Initials can be read without keys, and they are as large as any.
    fn of_unacknowledged_initials(timeline: &Timeline<'_>, from: Side) -> Option<Self> {
        let seen =
            |side: Side| timeline.sent[side].iter().filter(|sent| !sent.is_missed()).filter_map(|sent| sent.seen);
        let is_acknowledged = |own: &&Sighting| seen(from.peer()).any(|reply| reply.acknowledges(own));
        let acknowledged = seen(from).filter(is_acknowledged).map(|own| own.packet.ip_bytes).max();
        let large = || seen(from).filter(|own| own.has_initial_bytes() && Some(own.packet.ip_bytes) > acknowledged);
        let repeat = large().filter(|own| own.packet.resend.is_some()).nth(1)?;
        let vanishes = large().map(|own| own.packet.ip_bytes).min()?;
        let replies = || seen(from.peer()).filter(|reply| reply.has_level(Stream::Initial));
        let went_on = seen(from.peer())
            .any(|reply| reply.has_level(Stream::Handshake) || from == Side::Client && reply.has_initial_bytes());
        // Without an ACK, only the peer's own datagrams show a size that the path carries.
        let passes =
            acknowledged.or(replies().map(|reply| reply.packet.ip_bytes).max().filter(|_| from == Side::Server))?;
        let is_shown = passes < vanishes && !went_on && replies().any(|reply| reply.at() > repeat.at());
        is_shown.then_some(Self { from, vanishes, passes, is_measured: true, icmp: None, adapted: false })
    }

    /// Seen after the hop: the server's small datagrams come, its packet numbers skip again and again, and no
    /// ServerHello arrives. A datagram with one has at least 1,200 bytes (RFC 9000, 14.1).
    fn of_missing_server_hello(timeline: &Timeline<'_>) -> Option<Self> {
        let own = || timeline.sent[Side::Server].iter().filter_map(|sent| sent.seen);
        let largest =
            own().max_by_key(|seen| seen.packet.payload).filter(|it| it.packet.payload < QUIC_MIN_DATAGRAM)?;
        let numbers = || own().filter_map(Sighting::initial_number);
        let skipped = (numbers().max()? - numbers().min()?).saturating_sub(numbers().count() as u64 - 1);
        let has_tail = own().any(|seen| seen.has_level(Stream::Handshake));
        let is_shown = skipped + u64::from(has_tail) > 1 && timeline.connection.tls.cipher_suite.is_none();
        let passes = largest.packet.ip_bytes;
        let vanishes = passes.saturating_sub(largest.packet.payload) + QUIC_MIN_DATAGRAM;
        is_shown.then_some(Self {
            from: Side::Server,
            vanishes,
            passes,
            is_measured: false,
            icmp: None,
            adapted: false,
        })
    }

    fn of(timeline: &Timeline<'_>, from: Side, is_finished: bool) -> Option<Self> {
        let own = &timeline.sent[from];
        let delivered = || own.iter().filter(|sent| sent.loss.is_none());
        let passes = delivered().map(|sent| sent.packet.ip_bytes).max()?;
        let in_handshake = |sent: &Transmission<'_>| {
            timeline
                .connection
                .handshake
                .flights
                .iter()
                .any(|flight| flight.kind.is_handshake() && sent.carries(flight))
        };
        let large: Vec<_> = own
            .iter()
            .filter(|sent| sent.loss.is_some() && sent.packet.ip_bytes > passes && in_handshake(sent))
            .collect();
        let (first, vanishes) = (large.first()?, large.iter().map(|sent| sent.packet.ip_bytes).min()?);
        let icmp = timeline.icmp_mtu().filter(|&mtu| mtu < vanishes).map(|mtu| (mtu, timeline.too_big[0].packet.frame));
        let smaller_passed = || delivered().filter(|sent| !sent.packet.spans.is_empty());
        let repair = smaller_passed().find(|sent| sent.packet.resend.is_some() && sent.overlaps(&first.packet));
        let is_shown = if is_finished {
            // Linux also repeats a segment in two parts when a timer finds it acknowledged in part.
            repair.is_some_and(|repair| icmp.is_some() || !repair.is_pushed() || large.len() > 1)
        } else {
            // A server that answers nothing at all may just be gone; a client has been there for the SYN-ACK.
            let is_persistent = large.len() > 2 && large.iter().any(|sent| sent.packet.resend.is_some());
            icmp.is_some() || smaller_passed().next().is_some() || from == Side::Server && is_persistent
        };
        let adapted =
            repair.is_some_and(|repair| repair.packet.sent < first.packet.sent + timeline.path.rtt() + MIN_TIMEOUT);
        is_shown.then_some(Self { from, vanishes, passes, is_measured: true, icmp, adapted })
    }

    pub(super) fn code(&self) -> Code {
        if self.adapted { Code::PathMtu } else { Code::BlackHole }
    }

    /// The largest packet that is known to pass, if that says anything about the path.
    pub(super) fn mtu(&self, is_finished: bool) -> Option<Bytes> {
        self.icmp.map(|(mtu, _)| mtu).or(is_finished.then_some(self.passes))
    }
}

/// The wait in which an unfinished handshake was last seen.
#[derive(Clone, Copy, Debug)]
pub(super) struct LastWait {
    pub(super) wait: LostTime,
    /// Whether it ended in a close, or the ends are seen to have given up. If not, the capture may just have stopped.
    pub(super) is_hang: bool,
}

pub(super) fn last_wait(timeline: &Timeline<'_>, narrow: Option<NarrowHop>) -> Option<LastWait> {
    let flights = timeline.connection.handshake.through_finished();
    let flight = flights.last()?;
    let unrepaired = |lost: &&Transmission<'_>| {
        let own = &timeline.sent[lost.packet.from];
        !lost.packet.spans.is_empty() && !own.iter().any(|sent| sent.loss.is_none() && sent.overlaps(&lost.packet))
    };
    let lost = timeline.losses().find(unrepaired);
    let is_unanswered = flight.kind == FlightKind::Hello && lost.is_none_or(|lost| lost.packet.from == Side::Client);
    let (code, since) = match (narrow, lost) {
        (Some(_), Some(lost)) => (Code::BlackHole, lost),
        (Some(_), None) if timeline.transport() == Transport::Quic => {
            (Code::BlackHole, timeline.sent[Side::Client].first()?)
        }
        _ if is_unanswered || is_ignored(timeline, flight) => {
            (Code::NoReply, *timeline.first_transmissions(flight).first()?)
        }
        (_, Some(lost)) => (Code::Loss, lost),
        (_, None) => {
            let last = *timeline.first_transmissions(flight).last()?;
            (if is_stalled(timeline, flight, last) { Code::ServerStall } else { Code::Unknown }, last)
        }
    };
    let close = timeline.close();
    // The file may go on for hours after a filter or a limit dropped this connection.
    let own_end = || Side::BOTH.iter().flat_map(|&side| &timeline.sent[side]).map(|sent| sent.due).max();
    let time = close.map(|close| close.packet.sent).or_else(own_end)?.saturating_sub(since.packet.sent);
    let own = &timeline.sent[since.packet.from];
    let is_data = |sent: &&Transmission<'_>| !sent.packet.spans.is_empty() && sent.packet.sent >= since.packet.sent;
    let first_frame = own.iter().filter(is_data).find_map(|sent| sent.packet.frame);
    let last_frame = close.or(own.last()).and_then(|last| last.packet.frame);
    let is_repeated = own.iter().any(|sent| sent.packet.resend.is_some() && sent.overlaps(&since.packet));
    // Chance does not take the full segments three times, and leave the short ones.
    let is_persistent = timeline.transport() == Transport::Quic || is_repeated && timeline.losses().count() > 2;
    let is_telling = code == Code::BlackHole && is_persistent;
    let is_long = time > longest_wait(timeline) && code != Code::Unknown;
    let is_hang = close.is_some() || is_telling || is_long && is_given_up(timeline.connection, time, is_repeated);
    let frames = [first_frame, last_frame];
    let wait = LostTime { since: since.due, ..LostTime::new(code, time, frames, Some(flights.len() - 1)) };
    (is_hang || is_repeated || is_long || code == Code::BlackHole).then_some(LastWait { wait, is_hang })
}

/// Whether a wait that no close ended is over. A file may end in any wait, so it must be one that clients do not sit
/// out, or the file must go on past the next repeat. That comes after twice the last interval (RFC 6298, 5.5).
pub(super) fn is_given_up(connection: &Connection, waited: Nanos, is_repeated: bool) -> bool {
    waited >= GIVE_UP || is_repeated && connection.artifacts.watched_after > waited * 2
}

/// The server repeats its flight, and the client has sent nothing since that could have arrived.
fn is_ignored(timeline: &Timeline<'_>, flight: &Flight) -> bool {
    let mut own = timeline.sent[Side::Server].iter().filter(|sent| sent.carries(flight));
    own.next().is_some_and(|first| timeline.sent[Side::Client].iter().all(|sent| sent.packet.sent < first.due))
        && own.any(|sent| sent.packet.resend.is_some())
}

/// Longer than a handshake waits by itself.
fn longest_wait(timeline: &Timeline<'_>) -> Nanos {
    // Without a sample, a sender takes the round trip to be up to a second (RFC 6298, 2.1; RFC 9002, 6.2.2).
    if timeline.is_timed() { LONGEST_WAIT.of(timeline.path.rtt()) + MIN_TIMEOUT } else { Nanos::secs(1) }
}

/// The flight is not whole, all of it was acknowledged, and the server sent no more until a close long after.
fn is_stalled(timeline: &Timeline<'_>, flight: &Flight, last: &Transmission<'_>) -> bool {
    let acknowledged = timeline.acknowledgment(last).map(|(at, _)| at);
    flight.kind == FlightKind::Server
        && timeline.connection.tls.progress < Progress::ServerFlight
        && timeline.connection.artifacts.cut_packets == 0
        && acknowledged.zip(timeline.close()).is_some_and(|(at, close)| close.packet.sent > at + longest_wait(timeline))
}

impl<'a> Timeline<'a> {
    /// The first packet by which either side gave up.
    pub(super) fn close(&self) -> Option<&Transmission<'a>> {
        let closes = Side::BOTH.into_iter().filter_map(|side| self.close_by(side));
        match self.path.relay {
            // It may have sent the server's, which then came from nearer than the round trip suggests.
            Some(_) => closes.min_by_key(|sent| sent.packet.frame),
            None => closes.min_by_key(|sent| sent.packet.sent),
        }
    }

    pub(super) fn close_by(&self, side: Side) -> Option<&Transmission<'a>> {
        let start = if side == Side::Client { self.false_start().len() } else { 0 };
        self.sent[side][start..].iter().find(|sent| {
            matches!(sent.packet.kind, PacketKind::Fin | PacketKind::Reset)
                || sent.seen.and_then(|seen| seen.tcp()).is_some_and(|tcp| tcp.fin)
        })
    }
}
