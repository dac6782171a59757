//! Segments, and putting them on the link.

use std::num::NonZero;

use super::receiver::Receiver;
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::Stream,
        network::{Network, PacketClass, Side},
        sim::link::{Link, Travelling},
        trace::{Packet, PacketKind, Resend, Span},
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
    pub(super) resend: Option<Resend>,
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
    headers: Bytes,
    /// The largest payload that leaves room for SACK blocks.
    room_with_sack: Seq,
    /// All ones, or zero without timestamps.
    stamp_mask: Stamp,
    syn_options: Bytes,
}

/// The way out of a socket. Each segment takes the receiving half's acknowledgment with it.
pub(super) struct Output<'a> {
    pub(super) receiver: &'a mut Receiver,
    pub(super) link: &'a mut Link<Segment>,
}

/// When a socket read its clock, and how many transmissions it had made by then.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    pub(super) at: Nanos,
    pub(super) transmissions: u32,
}

impl Segment {
    #[inline]
    pub(super) fn payload(&self) -> Seq {
        self.end - self.start - Seq::from(self.is_fin)
    }

    #[inline]
    pub(super) fn envelope(&self, ip_bytes: Bytes) -> Travelling {
        let class = match (self.is_syn, self.payload()) {
            (true, _) => PacketClass::Open,
            (false, 0) => PacketClass::Ack,
            _ => PacketClass::Data,
        };
        Travelling { class, ip_bytes, resend: self.resend }
    }

    /// `held` is how much its sender has of the peer's stream.
    pub(super) fn describe(&self, packet: &mut Packet, held: Bytes) {
        packet.kind = self.kind(packet.from);
        packet.payload = Bytes(self.payload().into());
        packet.ack = (packet.kind != PacketKind::Syn).then_some(held);
        if packet.kind == PacketKind::Data {
            let start = Bytes(self.start.into());
            packet.spans.push(Span { stream: Stream::Tcp, wire: start..start + packet.payload });
        }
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
    pub(super) fn new(network: &Network) -> Self {
        let has_timestamps = network.has_tcp_timestamps();
        // The MSS, the window scale, and SACK permitted, which fits the padding of timestamps.
        let options = [true, !network.hosts[Side::Client].tcp.stack.is_lwip(), network.has_sack() && !has_timestamps];
        let syn_options = Bytes(4) * options.into_iter().map(u64::from).sum();
        let headers = network.tcp_overhead();
        let room_with_sack = (network.mtu - headers - Bytes(4 + 8 * SACK_BLOCKS as u64)).0 as Seq;
        Self { headers, room_with_sack, stamp_mask: if has_timestamps { Stamp::MAX } else { 0 }, syn_options }
    }

    /// The timestamp at this many milliseconds.
    #[inline]
    pub(super) fn stamp(&self, millis: u32) -> Stamp {
        millis.wrapping_add(1) & self.stamp_mask
    }

    pub(super) fn headers(&self) -> Bytes {
        self.headers
    }
}

impl<'a> Output<'a> {
    #[inline]
    pub(super) fn new(receiver: &'a mut Receiver, link: &'a mut Link<Segment>) -> Self {
        Self { receiver, link }
    }

    #[inline]
    pub(super) fn now(&self) -> Nanos {
        self.link.now()
    }

    #[inline]
    pub(super) fn stamp(&self) -> Stamp {
        self.receiver.format.stamp(self.link.millis())
    }

    pub(super) fn send_syn(&mut self, resend: Option<Resend>) {
        let (window, echo) = (self.receiver.syn_window(), self.receiver.recent_stamp());
        let segment = Segment { is_syn: true, window, stamp: self.stamp(), echo, resend, ..Segment::default() };
        self.queue(segment, self.receiver.format.syn_options);
    }

    #[inline]
    pub(super) fn send_ack(&mut self) {
        let next = self.receiver.own_next();
        self.send(Segment { start: next, end: next, stamp: self.stamp(), ..Segment::default() });
    }

    /// Sends `segment`, of which the acknowledgment is not yet filled in.
    #[inline]
    pub(super) fn send(&mut self, mut segment: Segment) {
        self.receiver.acknowledge(&mut segment);
        let mut option = Bytes::ZERO;
        // Linux shortens a full segment to make room for SACK blocks; here it goes without them.
        if self.receiver.has_blocks() && segment.payload() <= self.receiver.format.room_with_sack {
            (segment.sack, option) = self.receiver.add_sack();
        }
        self.queue(segment, option);
    }

    /// `options` is what it has beyond the usual headers.
    #[inline]
    pub(super) fn queue(&mut self, segment: Segment, options: Bytes) {
        let ip_bytes = self.receiver.format.headers + options + Bytes(segment.payload().into());
        self.link.queue(segment, ip_bytes, segment.resend);
    }
}

/// Puts the queued segments of `receiver`'s socket on the path.
#[inline]
pub(super) fn post(receiver: &Receiver, link: &mut Link<Segment>) {
    let envelope = |segment: &Segment| {
        let sack = receiver.sack_of(segment).map_or(Bytes::ZERO, Sack::option_bytes);
        let options = if segment.is_syn { receiver.format.syn_options } else { sack };
        segment.envelope(receiver.format.headers + options + Bytes(segment.payload().into()))
    };
    // An acknowledgment counts the peer's FIN, and what is held does not.
    link.post(envelope, |segment, packet| segment.describe(packet, receiver.held().min(Bytes(segment.ack.into()))));
}
