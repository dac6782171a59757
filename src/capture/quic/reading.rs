//! Opening a connection's packets, one level after the other: each level's messages give the keys of the next.

use std::{collections::HashMap, ops::Range};

use super::{
    CONNECTION_LIMIT, MALFORMED, QuicFlow,
    frames::{Close, Frames},
    header::{LONGEST_ID, LongKind, WireVersion},
    layout::{self, CryptoPiece, Sealed},
    protection::PacketOpener,
    sightings::SeenPackets,
    stream::CryptoStream,
};
use crate::{
    base::units::Bytes,
    capture::{Artifacts, Connection, Notice, Notices, clock::jumps},
    model::{
        handshake::{Message, MessageKind, Stream},
        network::{BySide, Side, Transport},
        trace::Span,
    },
    tls::dissect::{Alert, Evidence, KeyLog, MESSAGE_HEADER, SecretKind, Suite, TlsFacts, message_length},
};

const WRONG_KEYS: Notice =
    Notice { code: "quic-wrong-keys", noun: "QUIC handshake", text: "not decrypted: the logged secret does not fit" };

/// A connection while it is read.
pub(super) struct QuicReading<'a> {
    flow: &'a QuicFlow,
    pub(super) pieces: Vec<CryptoPiece<'a>>,
    /// One for each piece.
    pub(super) seen: Vec<SeenPackets>,
    pub(super) messages: BySide<Vec<Message>>,
    /// Stream bytes that no captured packet holds.
    pub(super) gaps: BySide<Vec<Span>>,
    pub(super) tls: TlsFacts,
    pub(super) artifacts: Artifacts,
    is_limited: bool,
}

/// One side's packets at one level.
struct Direction {
    from: Side,
    level: Stream,
    stream: CryptoStream,
    /// How many packets were opened, and the number after the largest.
    opened: u64,
    expected: u64,
    first_number: Option<u64>,
    /// The frames of the packets that would not open.
    unopened: Vec<u64>,
}

impl QuicFlow {
    /// `None` if the flow has no ClientHello.
    pub(super) fn into_connection(self, keys: &KeyLog, notices: &mut Notices) -> Option<Connection> {
        let first = self.frames.first()?.envelope;
        let mut reading = QuicReading::new(&self, notices);
        reading.read_initials(notices);
        if reading.messages[Side::Client].is_empty() {
            return None;
        }
        reading.read_protected_levels(keys, notices);
        let handshake = reading.flights();
        if reading.is_limited {
            notices.note(CONNECTION_LIMIT, first.frame);
        }
        reading.artifacts.limited = reading.is_limited || self.has_ended_early;
        reading.artifacts.clock_jumps = jumps(&self.frames, |frame| &frame.envelope);
        Some(Connection {
            transport: Transport::Quic,
            client: self.addresses[Side::Client],
            server: self.addresses[Side::Server],
            file: 0,
            stream: self.stream,
            first_frame: first.frame,
            started: first.at,

            handshake,
            packets: reading.sightings(),
            tls: reading.tls,
            syn: BySide::default(),
            eap: None,
            artifacts: reading.artifacts,
        })
    }
}

impl<'a> QuicReading<'a> {
    fn new(flow: &'a QuicFlow, notices: &mut Notices) -> Self {
        let mut artifacts = Artifacts::default();
        let pieces = layout::pieces(flow, &mut artifacts, notices);
        let seen = pieces.iter().map(SeenPackets::unopened).collect();
        let (messages, gaps, tls) = Default::default();
        Self { flow, pieces, seen, messages, gaps, tls, artifacts, is_limited: flow.is_limited }
    }

    fn read_initials(&mut self, notices: &mut Notices) {
        // The client's first ID gives the keys, or after a Retry the second. Either side may change the version.
        const MAX_KEY_IDS: usize = 4;
        let ids = &self.flow.server_ids;
        for from in Side::BOTH {
            let mut openers = HashMap::new();
            let direction = self.open_all(from, Stream::Initial, notices, |packet, expected| {
                let long = packet.long?;
                ids.iter().take(MAX_KEY_IDS).find_map(|id| {
                    let opener = openers
                        .entry((long.version, id))
                        .or_insert_with(|| PacketOpener::initial(long.version, id, from));
                    opener.as_ref()?.open(packet.bytes, long.number_at, expected)
                })
            });
            direction.unopened.iter().for_each(|&frame| notices.note(MALFORMED, frame));
            self.read_messages(&direction, Evidence::Clear);
        }
    }

    fn read_protected_levels(&mut self, keys: &KeyLog, notices: &mut Notices) {
        let mut is_open = BySide::<bool>::default();
        for from in [Side::Server, Side::Client] {
            let Some(opener) = self.opener(keys, SecretKind::Handshake(from)) else { continue };
            let open = |packet: &Sealed<'_>, expected| opener.open(packet.bytes, packet.long?.number_at, expected);
            let direction = self.open_all(from, Stream::Handshake, notices, open);
            is_open[from] = direction.opened > 0;
            match direction.unopened.first() {
                Some(&frame) if !is_open[from] && from == Side::Server => notices.note(WRONG_KEYS, frame),
                _ if is_open[from] => direction.unopened.iter().for_each(|&frame| notices.note(MALFORMED, frame)),
                _ => {}
            }
            self.read_messages(&direction, Evidence::Decrypted);
        }
        self.tls.decrypted = is_open[Side::Server];
        for from in Side::BOTH.into_iter().filter(|&from| !is_open[from]) {
            self.estimate_flight(from);
        }
        Side::BOTH.into_iter().for_each(|from| self.read_one_rtt(from, keys, notices));
    }

    /// Packets after a key update stay closed, and that is no fault.
    fn read_one_rtt(&mut self, from: Side, keys: &KeyLog, notices: &mut Notices) {
        let Some(opener) = self.opener(keys, SecretKind::Application(from)) else { return };
        // The header does not give the ID's length, and a new ID may have another.
        let mut id_length = self.flow.ids_of(from.peer()).last().map_or(0, |id| id.len());
        let direction = self.open_all(from, Stream::OneRtt, notices, |packet, expected| {
            let mut lengths = std::iter::once(id_length).chain(0..=LONGEST_ID).filter(|_| packet.long.is_none());
            let (length, opened) =
                lengths.find_map(|length| Some((length, opener.open(packet.bytes, 1 + length, expected)?)))?;
            id_length = length;
            Some(opened)
        });
        self.read_messages(&direction, Evidence::Decrypted);
    }

    fn opener(&self, keys: &KeyLog, kind: SecretKind) -> Option<PacketOpener> {
        let secret = keys.secret(&self.tls.hello.as_ref()?.random?, kind)?;
        PacketOpener::new(self.negotiated_version()?, Suite::from_code_point(self.tls.cipher_suite?)?, secret)
    }

    /// Handshake packets have it, whichever version the Initials began with (RFC 9369, 4.1).
    fn negotiated_version(&self) -> Option<WireVersion> {
        let mut headers = self.pieces.iter().flat_map(|piece| &piece.packets).filter_map(|packet| packet.long);
        headers.find(|long| long.kind == LongKind::Handshake).map(|long| long.version)
    }

    /// Opens what `from` sent at `level`, and notes in each datagram what its packets hold.
    fn open_all(
        &mut self,
        from: Side,
        level: Stream,
        notices: &mut Notices,
        mut open: impl FnMut(&Sealed<'_>, u64) -> Option<(u64, Vec<u8>)>,
    ) -> Direction {
        let stream = CryptoStream::default();
        let mut direction =
            Direction { from, level, stream, opened: 0, expected: 0, first_number: None, unopened: Vec::new() };
        for (piece, seen) in self.pieces.iter().zip(&mut self.seen).filter(|(piece, _)| piece.frame.from == from) {
            for (index, packet) in piece.packets.iter().enumerate() {
                if packet.level() != Some(level) || packet.bytes.len() < packet.length {
                    continue;
                }
                let frame = piece.frame.envelope.frame;
                let Some((number, payload)) = open(packet, direction.expected) else {
                    direction.unopened.push(frame);
                    continue;
                };
                let Some(frames) = Frames::parse(&payload) else {
                    notices.note(MALFORMED, frame);
                    continue;
                };
                self.is_limited |= direction.take(number, &frames, seen).is_none();
                if let Some(description) = frames.close.and_then(Close::alert)
                    && !self.tls.alerts.iter().any(|alert| alert.from == from)
                {
                    self.tls.alerts.push(Alert { from, fatal: true, description, at: direction.stream.len().into() });
                }
                let error = frames.close.and_then(|close| close.error_of_handshake(level));
                self.tls.quic_error = self.tls.quic_error.or(error.map(|name| (from, name)));
                seen.note_packet(index, number, frames);
            }
        }
        direction
    }

    /// Names the messages of a stream. One with a gap is read as far as the gap, and a lost header ends the naming.
    fn read_messages(&mut self, direction: &Direction, evidence: Evidence) {
        // A handshake has a dozen. The rest of a stream of empty messages stays unnamed.
        const MAX_MESSAGES: usize = 64;
        let Direction { from, level, ref stream, .. } = *direction;
        let mut at = 0;
        while at < stream.len() {
            let length =
                message_length(stream.run(at, MESSAGE_HEADER)).filter(|_| self.messages[from].len() < MAX_MESSAGES);
            let (kind, length, evidence) = match length {
                Some(length) => (self.tls.read_message(from, stream.run(at, length), evidence), length, evidence),
                None => (MessageKind::Other, stream.len() - at, Evidence::Unknown),
            };
            self.push_message(from, kind, level, at..at + length, evidence);
            at += length;
        }
        let span = |gap: Range<usize>| Span { stream: level, wire: gap.start.into()..gap.end.into() };
        self.gaps[from].extend(stream.gaps(at).into_iter().map(span));
    }

    pub(super) fn push_message(
        &mut self,
        from: Side,
        kind: MessageKind,
        stream: Stream,
        wire: Range<usize>,
        evidence: Evidence,
    ) {
        let length = Bytes::from(wire.len());
        self.messages[from].push(Message { kind, length, stream, wire: wire.start.into()..wire.end.into() });
        self.tls.evidence[from].push(evidence);
    }
}

impl Direction {
    /// Adds a packet's CRYPTO frames to the stream and to its datagram. `None` if one lies past the limit.
    fn take(&mut self, number: u64, frames: &Frames<'_>, seen: &mut SeenPackets) -> Option<()> {
        let is_overtaken = number < self.expected;
        // Some clients scatter their hello over their packets, so a gap means a loss only if a number is missing too.
        let first =
            *self.first_number.get_or_insert(if frames.crypto.iter().any(|frame| frame.0 == 0) { number } else { 0 });
        let any_missing = number.saturating_sub(first) > self.opened;
        (self.opened, self.expected) = (self.opened + 1, self.expected.max(number + 1));
        let furthest = self.stream.len() as u64;
        for &(offset, bytes) in frames.crypto.iter().filter(|(_, bytes)| !bytes.is_empty()) {
            let new = self.stream.insert(offset, bytes)?;
            let span = Span { stream: self.level, wire: Bytes(offset)..Bytes(offset) + Bytes::of(bytes) };
            seen.note_span(span, new > 0, is_overtaken, offset < furthest && any_missing);
        }
        Some(())
    }
}

impl Sealed<'_> {
    /// `None` for a Retry.
    pub(super) fn level(&self) -> Option<Stream> {
        match self.long.map(|long| long.kind) {
            Some(LongKind::Initial) => Some(Stream::Initial),
            Some(LongKind::Handshake) => Some(Stream::Handshake),
            Some(LongKind::ZeroRtt) | None => Some(Stream::OneRtt),
            Some(LongKind::Retry) => None,
        }
    }
}
