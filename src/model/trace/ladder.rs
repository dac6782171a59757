//! The packets of an exchange, each with the messages that it carries.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{Handshake, MessageKind, Stream},
        network::{BySide, Side},
        trace::{Exchange, Packet, PacketKind, Resend, Vantage},
    },
};

/// Every packet, in the order sent.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Ladder {
    pub(crate) vantage: Vantage,
    pub(crate) packets: Vec<LadderPacket>,
}

/// One packet.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct LadderPacket {
    pub(crate) from: Side,
    pub(crate) kind: PacketKind,
    /// Its place among the sender's data packets, retransmissions included: the number that `--drop` takes.
    pub(crate) ordinal: Option<u32>,
    pub(crate) frame: Option<u64>,
    pub(crate) sent_ms: Nanos,
    /// `None` if it was lost.
    pub(crate) arrived_ms: Option<Nanos>,
    pub(crate) ip_bytes: Bytes,
    pub(crate) payload_bytes: Bytes,
    /// How much of the peer's TCP stream it acknowledges.
    pub(crate) acknowledged_bytes: Option<Bytes>,
    pub(crate) resent_by: Option<Resend>,
    pub(crate) carries: Vec<Part>,
}

/// The share of one message in a packet.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Part {
    pub(crate) message: MessageKind,
    pub(crate) stream: Stream,
    /// With its record overhead.
    pub(crate) bytes: Bytes,
    /// Whether the message begins in this packet.
    pub(crate) begins: bool,
    /// Whether the message ends in this packet.
    pub(crate) ends: bool,
}

impl Ladder {
    pub(crate) fn of(exchange: &Exchange) -> Self {
        let mut packets: Vec<&Packet> = exchange.trace.packets.iter().collect();
        packets.sort_by_key(|packet| packet.sent);
        let mut counts = BySide::<u32>::default();
        let rung = |packet: &Packet| {
            let is_counted = packet.payload > Bytes::ZERO && packet.kind != PacketKind::TooBig;
            counts[packet.from] += u32::from(is_counted);
            LadderPacket {
                from: packet.from,
                kind: packet.kind,
                ordinal: is_counted.then_some(counts[packet.from]),
                frame: packet.frame,
                sent_ms: packet.sent,
                arrived_ms: packet.arrived,
                ip_bytes: packet.ip_bytes,
                payload_bytes: packet.payload,
                acknowledged_bytes: packet.ack,
                resent_by: packet.resend,
                carries: parts(packet, &exchange.handshake),
            }
        };
        Self { vantage: exchange.trace.vantage, packets: packets.into_iter().map(rung).collect() }
    }
}

fn parts(packet: &Packet, handshake: &Handshake) -> Vec<Part> {
    let mut parts = Vec::new();
    for span in &packet.spans {
        let carried =
            handshake.messages_from(packet.from).filter(|message| span.overlaps(message.stream, &message.wire));
        parts.extend(carried.map(|message| Part {
            message: message.kind,
            stream: message.stream,
            bytes: span.wire.end.min(message.wire.end) - span.wire.start.max(message.wire.start),
            begins: span.wire.start <= message.wire.start,
            ends: span.wire.end >= message.wire.end,
        }));
    }
    parts
}
