//! What each datagram turned out to be.

use smallvec::SmallVec;

use super::{
    QuicDetail, QuicPacket,
    frames::{Close, Frames},
    layout::CryptoPiece,
    reading::QuicReading,
};
use crate::{
    base::units::{Bytes, Nanos},
    capture::{Detail, Novelty, Sighting, clock},
    model::{
        handshake::Stream,
        network::Side,
        trace::{Packet, PacketKind, Resend, Span},
    },
    tls::dissect::Progress,
};

/// The most that a 1-RTT packet with only an ACK takes: the longest ID and number, a few ranges, and the tag.
const LARGEST_BARE_ACK: Bytes = Bytes(1 + 20 + 4 + 15 + 16);

/// What has been learnt of one datagram.
pub(super) struct SeenPackets {
    detail: QuicDetail,
    spans: SmallVec<[Span; 1]>,
    kind: PacketKind,
    /// `None` without stream bytes.
    novelty: Option<Novelty>,
}

impl SeenPackets {
    pub(super) fn unopened(piece: &CryptoPiece<'_>) -> Self {
        let packets = piece.packets.iter().filter_map(|packet| {
            Some(QuicPacket {
                level: packet.level()?,
                size: packet.length.into(),
                number: None,
                acknowledged: Vec::new(),
            })
        });
        let first = piece.packets.first();
        let token = first.and_then(|packet| packet.long).map_or(Bytes::ZERO, |long| Bytes::of(long.token));
        let kind =
            if first.is_some_and(|packet| packet.level().is_none()) { PacketKind::Retry } else { PacketKind::Ack };
        Self { detail: QuicDetail { packets: packets.collect(), token }, spans: SmallVec::new(), kind, novelty: None }
    }

    pub(super) fn note_packet(&mut self, index: usize, number: u64, frames: Frames<'_>) {
        let Some(packet) = self.detail.packets.get_mut(index) else { return };
        self.kind = match (self.kind, frames.close) {
            (_, Some(Close::Application | Close::Transport(0))) if packet.level == Stream::OneRtt => PacketKind::Fin,
            (_, Some(_)) => PacketKind::Reset,
            (PacketKind::Ack | PacketKind::Probe, _) if frames.has_data => PacketKind::Data,
            (PacketKind::Ack, _) if frames.has_ping => PacketKind::Probe,
            (kind, None) => kind,
        };
        (packet.number, packet.acknowledged) = (Some(number), frames.acknowledged);
    }

    /// As in the model, a datagram with any bytes that are sent for the first time is a first transmission.
    pub(super) fn note_span(&mut self, span: Span, has_new_bytes: bool, is_overtaken: bool, fills_a_loss: bool) {
        const FIRST_TO_LAST: [Novelty; 4] = [Novelty::New, Novelty::Reordered, Novelty::Repair, Novelty::Repeat];
        let novelty = match (has_new_bytes, is_overtaken, fills_a_loss) {
            (false, ..) => Novelty::Repeat,
            (true, true, _) => Novelty::Reordered,
            (true, false, true) => Novelty::Repair,
            (true, false, false) => Novelty::New,
        };
        self.novelty = FIRST_TO_LAST.into_iter().find(|&known| known == novelty || Some(known) == self.novelty);
        self.spans.push(span);
    }

    fn into_sighting(self, piece: &CryptoPiece<'_>, at: Nanos) -> Sighting {
        let Self { detail, spans, kind, novelty } = self;
        let (frame, novelty) = (piece.frame, novelty.unwrap_or(Novelty::New));
        let is_closed_data = |packet: &QuicPacket| {
            packet.level == Stream::OneRtt && packet.number.is_none() && packet.size > LARGEST_BARE_ACK
        };
        let has_data = !spans.is_empty() || detail.packets.iter().any(is_closed_data);
        let kind = if kind == PacketKind::Ack && has_data { PacketKind::Data } else { kind };
        let payload = Bytes::from(piece.length);
        Sighting {
            packet: Packet {
                arrived: Some(at),
                ip_bytes: frame.envelope.ip_bytes.saturating_sub(frame.length.into()) + payload,
                payload,
                spans,
                resend: matches!(novelty, Novelty::Repair | Novelty::Repeat).then_some(Resend::Unknown),
                frame: Some(frame.envelope.frame),
                ..Packet::new(frame.from, kind, at)
            },
            novelty,
            ip_id: frame.envelope.ip_id.map(|id| id.wrapping_add(piece.index)),
            ttl: frame.envelope.ttl,
            offloaded: piece.length < frame.length,
            detail: Detail::Quic(detail),
        }
    }
}

impl QuicReading<'_> {
    pub(super) fn sightings(&mut self) -> Vec<Sighting> {
        let times = clock::since_first(&self.pieces, |piece| &piece.frame.envelope);
        let seen = std::mem::take(&mut self.seen).into_iter().zip(&self.pieces).zip(times);
        let mut sightings: Vec<Sighting> = seen.map(|((seen, piece), at)| seen.into_sighting(piece, at)).collect();
        mark_hello_after_retry(&mut sightings);
        if self.tls.progress >= Progress::ServerFlight {
            self.fill_in_missed(&mut sightings);
        }
        sightings
    }

    /// The client went on, so it had the bytes that the capture lacks. They went about when the next ones did.
    fn fill_in_missed(&mut self, sightings: &mut Vec<Sighting>) {
        // More gaps than a capture tool leaves are a file made to keep us busy.
        const MAX_GAPS: usize = 256;
        for from in Side::BOTH {
            let is_vouched_for =
                |gap: &&Span| gap.stream == Stream::Initial || (from, gap.stream) == (Side::Server, Stream::Handshake);
            for gap in self.gaps[from].iter().filter(is_vouched_for).take(MAX_GAPS) {
                let carries = |sighting: &Sighting, test: &dyn Fn(&Span) -> bool| {
                    sighting.packet.from == from
                        && sighting.packet.spans.iter().any(|span| span.stream == gap.stream && test(span))
                };
                let next =
                    sightings.iter().position(|sighting| carries(sighting, &|span| span.wire.start >= gap.wire.end));
                let last = || sightings.iter().rposition(|sighting| carries(sighting, &|_| true));
                let Some(place) = next.or_else(last) else { continue };
                let mut missed = Sighting {
                    novelty: Novelty::Missed,
                    ip_id: None,
                    offloaded: false,
                    detail: Detail::Quic(QuicDetail::default()),
                    ..sightings[place].clone()
                };
                let packet = &mut missed.packet;
                let headers = packet.ip_bytes - packet.payload;
                packet.payload = packet.payload.max(crate::model::network::QUIC_MIN_DATAGRAM);
                (packet.ip_bytes, packet.frame, packet.resend) = (headers + packet.payload, None, None);
                packet.spans = SmallVec::from_elem(gap.clone(), 1);
                sightings.insert(place, missed);
                self.artifacts.missed_packets += 1;
            }
        }
    }
}

/// The server kept nothing of the hello that drew its Retry, so the one with the token is no retransmission.
fn mark_hello_after_retry(sightings: &mut [Sighting]) {
    let Some(retry) = sightings.iter().position(|sighting| sighting.packet.kind == PacketKind::Retry) else { return };
    let mut sent: Vec<Span> = Vec::new();
    for sighting in sightings[retry..].iter_mut().filter(|sighting| sighting.packet.from == Side::Client) {
        let has_token = matches!(&sighting.detail, Detail::Quic(detail) if detail.token > Bytes::ZERO);
        let is_new = |span: &Span| !sent.iter().any(|earlier| earlier.overlaps(span.stream, &span.wire));
        if has_token && sighting.packet.spans.first().is_some_and(is_new) {
            (sighting.novelty, sighting.packet.resend) = (Novelty::New, None);
            sent.extend(sighting.packet.spans.first().cloned());
        }
    }
}
