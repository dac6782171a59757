//! Segments, and putting them on the link.

use std::num::NonZero;

use super::receiver::Receiver;
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::Stream,
        network::{Network, PacketClass, Phase, Side},
        sim::link::{Link, Travelling},
        trace::{PacketKind, Resend, Span},
    },
};

/// An offset in a stream, or a length of it. The SYN is not counted; a FIN is.
pub(super) type Seq = u32;

/// A value of the timestamps option: milliseconds, from 1 so that 0 can mean none (RFC 7323).
pub(super) type Stamp = u32;

/// What fits beside the timestamps option (RFC 2018, 3).
pub(super) const SACK_BLOCKS: usize = 3;

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::model::sim) struct Segment {
    pub(super) start: Seq,
    pub(super) end: Seq,
    pub(super) ack: Seq,
    pub(super) window: Seq,
    pub(super) stamp: Stamp,
    pub(super) echo: Stamp,
    /// Which of its sender's SACK options it carries. Few do, so the blocks stay there.
    pub(super) sack: Option<NonZero<u32>>,
    pub(super) is_syn: bool,
    pub(super) is_fin: bool,
    pub(super) is_pushed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct SeqRange {
    pub(super) start: Seq,
    pub(super) end: Seq,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sack {
    pub(super) blocks: [SeqRange; SACK_BLOCKS],
    pub(super) count: u8,
    /// Whether the first block reports a duplicate (RFC 2883).
    pub(super) has_duplicate: bool,
}

/// What is the same in all of one end's packets.
pub(super) struct SegmentFormat {
    side: Side,
    headers: Bytes,
    mtu: Bytes,
    has_timestamps: bool,
    syn_options: Bytes,
}

/// The way out of a socket. Each segment takes the receiving half's acknowledgment with it.
pub(super) struct Output<'a> {
    framing: &'a SegmentFormat,
    pub(super) receiver: &'a mut Receiver,
    pub(super) link: &'a mut Link<Segment>,
    /// Set while the socket's own clock is behind: it stamps what is sent.
    pub(super) stale_clock: Option<Moment>,
}

/// When a socket read its clock, and how many transmissions it had made by then.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    pub(super) at: Nanos,
    pub(super) transmissions: u32,
}

impl Segment {
    pub(super) fn payload(&self) -> Seq {
        self.end - self.start - Seq::from(self.is_fin)
    }

    /// `held` is how much its sender has of the peer's stream.
    #[inline(always)]
    pub(super) fn put_on(self, link: &mut Link<Self>, envelope: Travelling, held: impl FnOnce() -> Bytes) {
        link.send(self, envelope, |packet| {
            packet.kind = self.kind(envelope.from);
            packet.payload = Bytes(self.payload().into());
            packet.ack = (packet.kind != PacketKind::Syn).then(held);
            if packet.kind == PacketKind::Data {
                let start = Bytes(self.start.into());
                packet.spans.push(Span { stream: Stream::Tcp, wire: start..start + packet.payload });
            }
        });
    }

    fn kind(&self, from: Side) -> PacketKind {
        match (self.is_syn, from) {
            (true, Side::Client) => PacketKind::Syn,
            (true, Side::Server) => PacketKind::SynAck,
            _ if self.payload() > 0 => PacketKind::Data,
            _ if self.is_fin => PacketKind::Fin,
            _ => PacketKind::Ack,
        }
    }
}

impl Sack {
    pub(super) fn duplicate(&self) -> Option<SeqRange> {
        self.has_duplicate.then_some(self.blocks[0])
    }

    pub(super) fn received(&self) -> &[SeqRange] {
        &self.blocks[usize::from(self.has_duplicate)..usize::from(self.count)]
    }

    /// Two bytes of padding, two of header and eight for each block.
    pub(super) fn option_bytes(&self) -> Bytes {
        Bytes(4 + 8 * u64::from(self.count))
    }
}

impl SegmentFormat {
    pub(super) fn new(side: Side, network: &Network) -> Self {
        let has_timestamps = network.has_tcp_timestamps();
        // The MSS, the window scale, and SACK permitted, which fits the padding of timestamps.
        let options = [true, !network.hosts[Side::Client].tcp.stack.is_lwip(), network.has_sack() && !has_timestamps];
        let syn_options = Bytes(4) * options.into_iter().map(u64::from).sum();
        Self { side, headers: network.tcp_overhead(), mtu: network.mtu, has_timestamps, syn_options }
    }

    pub(super) fn headers(&self) -> Bytes {
        self.headers
    }
}

impl<'a> Output<'a> {
    #[inline]
    pub(super) fn new(framing: &'a SegmentFormat, receiver: &'a mut Receiver, link: &'a mut Link<Segment>) -> Self {
        Self { framing, receiver, link, stale_clock: None }
    }

    #[inline]
    pub(super) fn now(&self) -> Nanos {
        self.link.now()
    }

    #[inline]
    pub(super) fn stamp(&self) -> Stamp {
        let millis = self.stale_clock.map_or(self.link.millis(), |moment| (moment.at.0 / 1_000_000) as Stamp);
        if self.framing.has_timestamps { millis.wrapping_add(1) } else { 0 }
    }

    pub(super) fn phase(&mut self, period: Nanos) -> Phase {
        self.link.phase(self.framing.side, period)
    }

    pub(super) fn send_syn(&mut self, resend: Option<Resend>) {
        let (window, echo) = (self.receiver.syn_window(), self.receiver.recent_stamp());
        let segment = Segment { is_syn: true, window, stamp: self.stamp(), echo, ..Segment::default() };
        let ip_bytes = self.framing.headers + self.framing.syn_options;
        self.emit(segment, PacketClass::Open, ip_bytes, resend);
    }

    #[inline]
    pub(super) fn send_ack(&mut self) {
        let next = self.receiver.own_next();
        let mut segment = Segment { start: next, end: next, stamp: self.stamp(), ..Segment::default() };
        let option = self.receiver.acknowledge(&mut segment, true);
        self.emit(segment, PacketClass::Ack, self.framing.headers + option, None);
    }

    /// Sends `segment`, of which only the range and the flags are filled in.
    #[inline(always)]
    pub(super) fn send_data(&mut self, mut segment: Segment, resend: Option<Resend>) {
        let bare = self.framing.headers + Bytes(segment.payload().into());
        segment.stamp = self.stamp();
        // Linux shortens a full segment to make room for SACK blocks; here it goes without them.
        let has_room = bare + Bytes(4 + 8 * SACK_BLOCKS as u64) <= self.framing.mtu;
        let option = self.receiver.acknowledge(&mut segment, has_room);
        self.receiver.note_data_sent(segment.end, self.link.now());
        let class = if segment.payload() > 0 { PacketClass::Data } else { PacketClass::Ack };
        self.emit(segment, class, bare + option, resend);
    }

    #[inline(always)]
    fn emit(&mut self, segment: Segment, class: PacketClass, ip_bytes: Bytes, resend: Option<Resend>) {
        segment.put_on(self.link, Travelling { from: self.framing.side, class, ip_bytes, resend }, || {
            self.receiver.held()
        });
    }
}
