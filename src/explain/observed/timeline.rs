//! Every packet of a connection with both of its times: those seen, and those that must have been sent.

use super::{
    path::PathEstimate,
    sighting::overlap,
    thresholds::{NOISE, RACK_WAIT, TIMER_LATENESS, WAIT},
    verdict::LossSign,
};
use crate::{
    base::units::{Bytes, Nanos},
    capture::{Connection, Detail, Novelty, Sighting},
    model::{
        handshake::{Flight, FlightKind},
        network::{AMPLIFICATION_FACTOR, Bottleneck, BySide, Side, Transport},
        trace::{Packet, PacketKind, Resend, Trace, Vantage},
    },
};

/// Packets are set against one another, so the work grows with the square of their number.
pub(super) const MAX_PACKETS: usize = 2_048;

/// One packet as its sender and its receiver had it.
#[derive(Clone, Debug)]
pub(super) struct Transmission<'a> {
    pub(super) packet: Packet,
    /// When it arrived, or would have.
    pub(super) due: Nanos,
    /// `None` if it was lost before the capture point.
    pub(super) seen: Option<&'a Sighting>,
    pub(super) loss: Option<LossSign>,
}

/// A connection on one clock, which starts when the first packet was sent.
#[derive(Clone, Debug)]
pub(super) struct Timeline<'a> {
    pub(super) connection: &'a Connection,
    pub(super) path: PathEstimate,
    /// In the order sent.
    pub(super) sent: BySide<Vec<Transmission<'a>>>,
    /// ICMP's "too big" messages.
    pub(super) too_big: Vec<Transmission<'a>>,

    /// Whether packets past [`MAX_PACKETS`] were left out.
    pub(super) is_cut_off: bool,
}

impl<'a> Timeline<'a> {
    pub(super) fn transport(&self) -> Transport {
        self.connection.transport
    }

    pub(super) fn trace(&self) -> Trace {
        let lists = [&self.sent[Side::Client], &self.sent[Side::Server], &self.too_big];
        let (mut keyed, mut frame) = (Vec::with_capacity(lists.iter().map(|list| list.len()).sum()), 0);
        // Frames break the ties that a coarse clock leaves. An unseen packet follows the one before it.
        for sent in lists.into_iter().flatten() {
            frame = sent.packet.frame.unwrap_or(frame);
            keyed.push((u128::from(sent.packet.sent.0) << 64 | u128::from(frame), &sent.packet));
        }
        // Each side's are nearly always in order, and then merging is quicker than sorting.
        let mut middle = lists[0].len();
        if !(keyed[..middle].is_sorted_by_key(|it| it.0) && keyed[middle..].is_sorted_by_key(|it| it.0)) {
            keyed.sort_by_key(|it| it.0);
            middle = 0;
        }
        let (mut left, mut right) = keyed.split_at(middle);
        let packets = (0..keyed.len())
            .map(|_| {
                let is_left = left.first().is_some_and(|first| right.first().is_none_or(|other| first.0 <= other.0));
                let list = if is_left { &mut left } else { &mut right };
                let packet = list[0].1;
                *list = &list[1..];
                packet.clone()
            })
            .collect();
        Trace { vantage: self.path.vantage.unwrap_or(Vantage::Between), packets }
    }

    pub(super) fn is_two_way(&self) -> bool {
        Side::BOTH.iter().all(|&side| self.sent[side].iter().any(|sent| sent.packet.frame.is_some()))
    }

    /// Whether the round trip is known, without which no wait can be judged.
    pub(super) fn is_timed(&self) -> bool {
        self.is_two_way() && self.path.has_rtt
    }

    /// Whether the capture would hold an answer, had one come.
    pub(super) fn is_watched(&self) -> bool {
        // Only the client's repeats tell an unanswered QUIC Initial from a capture of one direction.
        let is_repeated = || {
            let own = &self.sent[Side::Client];
            let has_heard = own.iter().filter_map(|sent| sent.seen).any(Sighting::is_quic_answer);
            !has_heard && own.iter().any(|sent| sent.packet.resend.is_some())
        };
        self.is_two_way() || self.transport().opening_round_trips() == 0 && is_repeated()
    }

    /// From the first packet until the last one that the client needed passed, by the capture's clock alone.
    pub(super) fn captured_time(&self, held: Nanos) -> Option<Nanos> {
        let is_last = |(at, sent): &(Nanos, &Transmission<'_>)| *at == held && !sent.packet.spans.is_empty();
        let (_, last) = self.arrivals_at(Side::Client).find(is_last)?;
        last.seen.filter(|_| !last.is_missed()).map(Sighting::at)
    }

    pub(super) fn syn(&self) -> Option<&Transmission<'a>> {
        self.sent[Side::Client].first().filter(|first| first.packet.kind == PacketKind::Syn)
    }

    /// Whether the capture has the packet at which the handshake's clock starts.
    pub(super) fn has_start(&self) -> bool {
        self.transport().opening_round_trips() == 0 || self.syn().is_some()
    }

    /// Whether the SYN carried the whole ClientHello, and the server took it (RFC 7413).
    pub(super) fn is_fast_open(&self) -> bool {
        let accepted = || {
            let answer = self.sent[Side::Server].first().filter(|first| first.packet.kind == PacketKind::SynAck)?;
            Some(answer.packet.ack? >= self.connection.handshake.flights_of(FlightKind::Hello).next()?.end()?.offset)
        };
        self.syn().is_some_and(|syn| !syn.packet.spans.is_empty()) && accepted() == Some(true)
    }

    /// The client's packets up to a SYN that follows a reset of its own. A server that still has a connection on these
    /// ports answers a SYN with an ACK (RFC 5961, 4.2), which the client resets before it tries again.
    pub(super) fn false_start(&self) -> &[Transmission<'a>] {
        let own = &self.sent[Side::Client];
        let opening = own.iter().take_while(|sent| matches!(sent.packet.kind, PacketKind::Syn | PacketKind::Reset));
        let is_retry = |pair: &[Transmission<'_>]| {
            (pair[0].packet.kind, pair[1].packet.kind) == (PacketKind::Reset, PacketKind::Syn)
        };
        &own[..own[..opening.count()].windows(2).rposition(is_retry).map_or(0, |reset| reset + 1)]
    }

    /// Whether the server had to repeat its SYN-ACK so often that it starts with one segment (tcp_init_transfer).
    pub(super) fn opened_with_timeouts(&self) -> bool {
        self.sent[Side::Server].iter().filter(|sent| sent.packet.kind == PacketKind::SynAck).count() > 2
    }

    pub(super) fn retry(&self) -> Option<&Transmission<'a>> {
        self.sent[Side::Server].iter().find(|sent| sent.packet.kind == PacketKind::Retry)
    }

    /// Whether the client's first Initial has an address token, and the server went past the limit that it lifts.
    pub(super) fn has_token(&self) -> bool {
        let first = self.sent[Side::Client].first().and_then(|first| first.seen);
        let Some(answered) = self.sent[Side::Server].first().filter(|_| first.is_some_and(Sighting::has_token)) else {
            return false;
        };
        let until = answered.packet.sent + WAIT.of(self.path.rtt());
        let payload = |side: Side| -> Bytes {
            self.sent[side]
                .iter()
                .filter(|sent| sent.packet.sent + self.path.one_way() * u64::from(side == Side::Client) <= until)
                .map(|sent| sent.packet.payload)
                .sum()
        };
        payload(Side::Server) >= payload(Side::Client) * AMPLIFICATION_FACTOR + self.path.full_payload(Side::Server)
    }

    /// Whether either side sent any bytes twice.
    pub(super) fn has_resends(&self) -> bool {
        Side::BOTH
            .iter()
            .flat_map(|&side| &self.sent[side])
            .any(|sent| sent.packet.resend.is_some() && !sent.packet.spans.is_empty())
    }

    /// Whether a retransmission could pass for new data, as over QUIC without keys.
    pub(super) fn hides_repairs(&self) -> bool {
        self.transport() == Transport::Quic && !self.connection.tls.decrypted
    }

    /// The packets that carried each part of `flight` for the first time, in the order sent.
    pub(super) fn first_transmissions(&self, flight: &Flight) -> Vec<&Transmission<'a>> {
        let own = &self.sent[flight.from];
        let mut first = Vec::with_capacity(own.len());
        first.extend(own.iter().filter(|sent| sent.packet.resend.is_none() && sent.carries(flight)));
        first
    }

    /// The packets that reached `side`, with when they did.
    pub(super) fn arrivals_at(&self, side: Side) -> impl DoubleEndedIterator<Item = (Nanos, &Transmission<'a>)> {
        self.sent[side.peer()].iter().filter_map(|sent| Some((sent.packet.arrived?, sent)))
    }

    /// When `sent`'s sender first learnt that it had arrived, and from which packet.
    pub(super) fn acknowledgment(&self, sent: &Transmission<'_>) -> Option<(Nanos, &Transmission<'a>)> {
        let acknowledges = |reply: &Sighting| {
            sent.seen.map_or_else(|| reply.acknowledges_bytes_of(&sent.packet), |seen| reply.acknowledges(seen))
        };
        self.arrivals_at(sent.packet.from).find(|(_, reply)| reply.seen.is_some_and(acknowledges))
    }

    /// For how long the sender of `packet` had heard nothing when it sent it.
    pub(super) fn silence_before(&self, packet: &Packet) -> Nanos {
        // The far side's times are inferred, so a packet may seem to leave just before the one that drew it.
        let latest = packet.sent + NOISE.of(self.path.rtt());
        let heard = self.arrivals_at(packet.from).map(|(at, _)| at).filter(|&at| at <= latest).max();
        packet.sent.saturating_sub(heard.unwrap_or_default())
    }

    /// The smallest MTU that an ICMP message named.
    pub(super) fn icmp_mtu(&self) -> Option<Bytes> {
        let mtu = |sent: &Transmission<'_>| match sent.seen?.detail {
            Detail::TooBig(mtu) => Some(mtu),
            _ => None,
        };
        self.too_big.iter().filter_map(mtu).filter(|&mtu| mtu > Bytes::ZERO).min()
    }

    pub(super) fn losses(&self) -> impl Iterator<Item = &Transmission<'a>> {
        self.sent[Side::Client].iter().chain(&self.sent[Side::Server]).filter(|sent| sent.loss.is_some())
    }

    pub(super) fn name_resends(&mut self) {
        for side in Side::BOTH {
            for index in 0..self.sent[side].len() {
                if self.sent[side][index].packet.resend == Some(Resend::Unknown) {
                    let (earlier, rest) = self.sent[side].split_at(index);
                    self.sent[side][index].packet.resend = Some(self.reason_to_resend(&rest[0].packet, earlier));
                }
            }
        }
    }

    fn reason_to_resend(&self, packet: &Packet, earlier: &[Transmission<'_>]) -> Resend {
        let is_prompt = self.silence_before(packet) <= RACK_WAIT.of(self.path.rtt()) + TIMER_LATENESS;
        let copies = || earlier.iter().filter(|sent| sent.overlaps(packet));
        let knows_of_gap = || {
            let mut heard = self.arrivals_at(packet.from).filter(|&(at, _)| at <= packet.sent + TIMER_LATENESS);
            heard.next_back().and_then(|(_, reply)| reply.seen?.tcp()).is_none_or(|tcp| !tcp.sack.is_empty())
        };
        let end = |packet: &Packet| packet.spans.last().map(|span| (span.stream, span.wire.end));
        let is_tail = || earlier.iter().all(|sent| end(&sent.packet) <= end(packet));
        match packet.kind {
            PacketKind::SynAck if is_prompt => Resend::Reply,
            PacketKind::Syn | PacketKind::SynAck => Resend::Timeout,
            _ if !self.too_big.is_empty() && copies().any(|sent| sent.packet.payload > packet.payload) => {
                Resend::PathMtu
            }
            _ if is_prompt && knows_of_gap() => Resend::Fast,
            _ if is_prompt => Resend::Unknown,
            _ if is_tail() && copies().count() == 1 && !knows_of_gap() => Resend::TailProbe,
            _ => Resend::Timeout,
        }
    }
}

impl<'a> Transmission<'a> {
    #[inline]
    pub(super) fn place(
        seen: &'a Sighting,
        loss: Option<LossSign>,
        path: &PathEstimate,
        lead: Nanos,
        link: &mut Bottleneck,
    ) -> Self {
        let mut packet = seen.packet.clone();
        let (passed, receiver) = (seen.at() + lead, packet.from.peer());
        let left_link = match path.rate {
            Some(rate) if rate.leg == receiver && loss.is_some() => Some(passed + path.time_on_link(packet.ip_bytes)),
            Some(rate) if rate.leg == receiver => link.departure(passed, packet.from, packet.ip_bytes),
            _ => None,
        };
        let due = left_link.unwrap_or(passed) + path.legs[receiver] / 2;
        packet.sent = passed.saturating_sub(time_to_capture(path, &packet));
        packet.arrived = loss.is_none().then_some(due);
        Self { packet, due, seen: Some(seen), loss }
    }

    pub(super) fn arrive_by(&mut self, latest: Option<Nanos>) {
        self.due = self.due.min(latest.unwrap_or(Nanos::NEVER));
        self.packet.arrived = self.packet.arrived.and(Some(self.due));
    }

    /// Whether it only stands in for a packet that the capture missed.
    pub(super) fn is_missed(&self) -> bool {
        self.seen.is_some_and(|seen| seen.novelty == Novelty::Missed)
    }

    /// A router's message, whose own path is unknown.
    pub(super) fn local(seen: &'a Sighting, lead: Nanos) -> Self {
        let due = seen.at() + lead;
        Self {
            packet: Packet { sent: due, arrived: Some(due), ..seen.packet.clone() },
            due,
            seen: Some(seen),
            loss: None,
        }
    }

    pub(super) fn carries(&self, flight: &Flight) -> bool {
        self.packet.carries(flight)
    }

    /// A packet that was lost before the capture point.
    pub(super) fn unseen(packet: Packet, sent: Nanos, path: &PathEstimate, sign: LossSign) -> Self {
        let due = sent + path.one_way() + path.time_on_link(packet.ip_bytes);
        Self { packet: Packet { sent, arrived: None, frame: None, ..packet }, due, seen: None, loss: Some(sign) }
    }

    /// Whether both are a SYN or a SYN-ACK, or share a byte.
    pub(super) fn overlaps(&self, other: &Packet) -> bool {
        overlap(&self.packet, other)
    }

    /// Whether the sender marked it as the end of a write or of a burst. Unseen packets count as marked.
    pub(super) fn is_pushed(&self) -> bool {
        self.seen.filter(|seen| seen.packet.frame.is_some()).and_then(Sighting::tcp).is_none_or(|tcp| tcp.push)
    }
}

/// From the sender to the capture point, without any wait in a queue.
pub(super) fn time_to_capture(path: &PathEstimate, packet: &Packet) -> Nanos {
    let crosses_link = path.rate.is_some_and(|rate| rate.leg == packet.from);
    path.legs[packet.from] / 2 + if crosses_link { path.time_on_link(packet.ip_bytes) } else { Nanos::ZERO }
}
