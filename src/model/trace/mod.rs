//! Packets, modelled or captured, and what they add up to.

mod amplification;
mod held;
pub(crate) mod ladder;
mod outcome;
mod round_trips;

use std::ops::Range;

pub(crate) use amplification::Amplification;
pub(crate) use outcome::{FlightPacket, Outcome, Timing};
use smallvec::SmallVec;

use crate::{
    base::{
        text::named_enum,
        units::{Bytes, Nanos},
    },
    model::{
        handshake::{Flight, Handshake, Stream},
        network::{Network, Side},
    },
};

/// A handshake on a network, packet by packet. The model and a capture both give one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Exchange {
    pub(crate) handshake: Handshake,
    pub(crate) network: Network,
    pub(crate) trace: Trace,
}

/// Packets in the order seen, timed from the client's first packet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Trace {
    pub(crate) vantage: Vantage,
    pub(crate) packets: Vec<Packet>,
}

named_enum! {
    /// Where the packets were seen. A capture knows one time for each packet, and infers the other.
    Vantage {
        Model = "model",
        Client = "client",
        Server = "server",
        Between = "between",
    }
}

named_enum! {
    /// What a packet is, apart from the bytes that it carries.
    PacketKind {
        Syn = "SYN",
        SynAck = "SYN-ACK",
        Data = "data",
        Ack = "ACK",
        Fin = "FIN",
        Reset = "RST",
        /// ICMP's "fragmentation needed" or "packet too big". It travels as if from the peer.
        TooBig = "ICMP too big",
        /// A QUIC Retry.
        Retry = "Retry",
        /// A packet that asks only for an answer: a QUIC PING or a TCP window probe.
        Probe = "probe",
        /// What opens EAP, and its two verdicts.
        Identity = "identity",
        Accept = "Access-Accept",
        Reject = "Access-Reject",
        /// Part of the datagram that its sender's next packets complete.
        IpFragment = "IP fragment",
    }
}

named_enum! {
    /// Why a packet was sent again.
    Resend {
        Timeout = "time-out",
        TailProbe = "tail loss probe",
        /// Later packets were acknowledged.
        Fast = "fast retransmit",
        PathMtu = "path MTU",
        /// A duplicate from the peer drew it.
        Reply = "reply to a duplicate",
        Unknown = "retransmission",
    }
}

/// One IP packet.
#[derive(Debug, PartialEq)]
pub(crate) struct Packet {
    pub(crate) from: Side,
    pub(crate) kind: PacketKind,
    pub(crate) sent: Nanos,
    /// `None` if it was lost.
    pub(crate) arrived: Option<Nanos>,
    pub(crate) ip_bytes: Bytes,
    /// The TCP or UDP payload.
    pub(crate) payload: Bytes,
    /// The sender's stream bytes that it carries.
    pub(crate) spans: SmallVec<[Span; 1]>,
    /// TCP's cumulative acknowledgment, as an offset in the peer's stream.
    pub(crate) ack: Option<Bytes>,
    pub(crate) resend: Option<Resend>,
    /// Wireshark's frame number, in a capture.
    pub(crate) frame: Option<u64>,
}

/// Part of one of the sender's streams.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) stream: Stream,
    pub(crate) wire: Range<Bytes>,
}

impl Exchange {
    pub(crate) fn outcome(&self) -> Outcome {
        Outcome::of(&self.handshake, &self.trace, self.network.rtt)
    }
}

impl PacketKind {
    pub(crate) fn is_verdict(self) -> bool {
        matches!(self, Self::Accept | Self::Reject)
    }
}

impl Trace {
    /// The Access-Requests of EAP, without repeats. `None` for another transport.
    pub(crate) fn eap_requests(&self) -> Option<u32> {
        let mut requests =
            self.sent_by(Side::Client).filter(|it| it.kind != PacketKind::IpFragment && it.resend.is_none());
        (requests.next()?.kind == PacketKind::Identity).then(|| 1 + requests.count() as u32)
    }

    pub(crate) fn sent_by(&self, side: Side) -> impl DoubleEndedIterator<Item = &Packet> {
        self.packets.iter().filter(move |packet| packet.from == side)
    }
}

impl Packet {
    /// Whether it holds any byte of `flight`.
    #[inline]
    pub(crate) fn carries(&self, flight: &Flight) -> bool {
        self.from == flight.from
            && self.spans.iter().any(|span| flight.writes.iter().any(|write| span.overlaps(write.stream, &write.wire)))
    }

    /// An empty packet that has not arrived: fill in the rest with struct update syntax.
    pub(crate) fn new(from: Side, kind: PacketKind, sent: Nanos) -> Self {
        Self {
            from,
            kind,
            sent,
            arrived: None,
            ip_bytes: Bytes::ZERO,
            payload: Bytes::ZERO,
            spans: SmallVec::new(),
            ack: None,
            resend: None,
            frame: None,
        }
    }
}

/// By hand, because `SmallVec`'s own clone takes longer than all the rest.
impl Clone for Packet {
    #[inline]
    fn clone(&self) -> Self {
        let spans = match &self.spans[..] {
            [] => SmallVec::new(),
            [only] => SmallVec::from_buf([only.clone()]),
            _ => self.spans.clone(),
        };
        Self { spans, ..*self }
    }
}

impl Span {
    pub(crate) fn overlaps(&self, stream: Stream, wire: &Range<Bytes>) -> bool {
        self.stream == stream && self.wire.start < wire.end && wire.start < self.wire.end
    }
}
