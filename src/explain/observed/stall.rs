//! Handshakes that hang: paths that swallow large packets, and ClientHellos that get no answer.

use super::{
    account::LostTime,
    thresholds::{LONGEST_WAIT, MIN_TIMEOUT},
    timeline::{Timeline, Transmission},
};
use crate::{
    base::units::{Bytes, Nanos},
    explain::Code,
    model::{
        handshake::{Flight, FlightKind},
        network::{Side, Transport},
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
    /// The MTU that an ICMP message named, and its frame.
    pub(super) icmp: Option<(Bytes, Option<u64>)>,
    /// Whether the sender went on in smaller packets without waiting for a timer.
    pub(super) adapted: bool,
}

impl NarrowHop {
    pub(super) fn find(timeline: &Timeline<'_>, is_finished: bool) -> Option<Self> {
        Side::BOTH.into_iter().find_map(|side| Self::of(timeline, side, is_finished))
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
        // The size of a datagram that was never seen is a guess.
        let is_sized = |sent: &Transmission<'_>| match timeline.transport() {
            Transport::Tcp | Transport::EapTls => true,
            Transport::Quic => sent.seen.is_some(),
        };
        let large: Vec<_> = own
            .iter()
            .filter(|sent| sent.loss.is_some() && is_sized(sent) && sent.packet.ip_bytes > passes && in_handshake(sent))
            .collect();
        let (first, vanishes) = (large.first()?, large.iter().map(|sent| sent.packet.ip_bytes).min()?);
        let icmp = timeline.icmp_mtu().filter(|&mtu| mtu < vanishes).map(|mtu| (mtu, timeline.too_big[0].packet.frame));
        let smaller_passed = || delivered().filter(|sent| !sent.packet.spans.is_empty());
        let repair = smaller_passed().find(|sent| sent.packet.resend.is_some() && sent.overlaps(&first.packet));
        let is_shown = match (is_finished, timeline.transport()) {
            // A repair that is packed anew says nothing by being smaller.
            (true, Transport::Quic) => false,
            // Linux also repeats a segment in two parts when a timer finds it acknowledged in part.
            (true, Transport::Tcp | Transport::EapTls) => {
                repair.is_some_and(|repair| icmp.is_some() || !repair.is_pushed() || large.len() > 1)
            }
            (false, _) => {
                // A server that answers nothing at all may just be gone; a client has been there for the SYN-ACK.
                let is_persistent = large.len() > 2 && large.iter().any(|sent| sent.packet.resend.is_some());
                icmp.is_some() || smaller_passed().next().is_some() || from == Side::Server && is_persistent
            }
        };
        let adapted =
            repair.is_some_and(|repair| repair.packet.sent < first.packet.sent + timeline.path.rtt() + MIN_TIMEOUT);
        is_shown.then_some(Self { from, vanishes, passes, icmp, adapted })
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
    /// Whether it ended in a close or outlasted a retransmission. If not, the capture may just have stopped.
    pub(super) is_hang: bool,
}

pub(super) fn last_wait(timeline: &Timeline<'_>, narrow: Option<NarrowHop>) -> Option<LastWait> {
    let flight = timeline.connection.handshake.flights.iter().rfind(|flight| flight.kind.is_handshake())?;
    let unrepaired = |lost: &&Transmission<'_>| {
        let own = &timeline.sent[lost.packet.from];
        !lost.packet.spans.is_empty() && !own.iter().any(|sent| sent.loss.is_none() && sent.overlaps(&lost.packet))
    };
    let lost = timeline.losses().find(unrepaired);
    let is_unanswered = flight.kind == FlightKind::Hello && lost.is_none_or(|lost| lost.packet.from == Side::Client);
    let (code, since) = match (narrow, lost) {
        (Some(_), Some(lost)) => (Code::BlackHole, lost),
        _ if is_unanswered => (Code::NoReply, *timeline.first_transmissions(flight).first()?),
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
    // Chance does not take every full segment of a flight and leave the short ones.
    let is_telling = code == Code::BlackHole && (is_repeated || timeline.losses().count() > 2);
    let is_long = time > longest_wait(timeline);
    let is_hang = close.is_some() || is_telling || is_long && code != Code::Unknown;
    let wait = LostTime { code, time, frames: [first_frame, last_frame], flight: None, ack_delay: None };
    (is_hang || is_repeated || code == Code::BlackHole).then_some(LastWait { wait, is_hang })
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
        Side::BOTH.into_iter().filter_map(|side| self.close_by(side)).min_by_key(|sent| sent.packet.sent)
    }

    pub(super) fn close_by(&self, side: Side) -> Option<&Transmission<'a>> {
        self.sent[side].iter().find(|sent| {
            matches!(sent.packet.kind, PacketKind::Fin | PacketKind::Reset)
                || sent.seen.and_then(|seen| seen.tcp()).is_some_and(|tcp| tcp.fin)
        })
    }
}
