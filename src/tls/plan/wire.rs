//! From messages to records and writes, and to their places in each side's streams.

use super::messages::when;
use crate::{
    base::units::Bytes,
    model::{
        handshake::{Flight, FlightKind, Handshake, Message, MessageKind, Position, RECORD_HEADER, Stream, Write},
        network::{BySide, Side},
    },
    tls::{Framing, Writes},
};

/// The true content type and the AEAD's tag (RFC 8446, 5.2).
const RECORD_TRAILER: Bytes = Bytes(1 + 16);
pub(crate) const ENCRYPTED_RECORD_OVERHEAD: Bytes = Bytes(RECORD_HEADER.0 + RECORD_TRAILER.0);

/// A message and its length, before it has a place.
pub(super) type Unplaced = (MessageKind, Bytes);

/// The flights so far, and how much each side has sent.
pub(super) struct Wire {
    framing: BySide<Framing>,
    has_records: bool,
    /// Under TLS 1.2, what encryption adds to a record.
    tls12_expansion: Option<Bytes>,
    flights: Vec<Flight>,
    sent: BySide<[Bytes; Stream::ALL.len()]>,
    data_records: BySide<u64>,
}

/// What sort of record carries a message.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RecordKind {
    Plain,
    Handshake,
    Ticket,
    Alert,
    Data,
}

impl Wire {
    pub(super) fn new(framing: BySide<Framing>, has_records: bool) -> Self {
        let (flights, sent, data_records) = Default::default();
        Self { framing, has_records, tls12_expansion: None, flights, sent, data_records }
    }

    pub(super) fn under_tls12(self, expansion: Bytes) -> Self {
        Self { tls12_expansion: Some(expansion), ..self }
    }

    /// Adds a flight, unless it is empty, and returns where it ends.
    pub(super) fn send(
        &mut self,
        from: Side,
        kind: FlightKind,
        after: Option<Position>,
        parts: &[Unplaced],
        writes: Writes,
    ) -> Option<Position> {
        let mut flight = Flight::new(from, kind, after);
        if self.has_records {
            self.pack_records(&mut flight, parts, writes);
        } else {
            self.pack_streams(&mut flight, parts);
        }
        let end = flight.end()?;
        self.flights.push(flight);
        Some(end)
    }

    /// Adds bytes that come before TLS, unless there are none, and returns where they end.
    pub(super) fn send_clear(&mut self, from: Side, after: Option<Position>, length: Bytes) -> Option<Position> {
        let sent = &mut self.sent[from][Stream::Tcp as usize];
        let (stream, wire) = (Stream::Tcp, *sent..*sent + Some(length).filter(|&length| length > Bytes::ZERO)?);
        *sent = wire.end;
        let flight = self.flights.push_mut(Flight::new(from, FlightKind::Preamble, after));
        flight.messages.push(Message { kind: MessageKind::Other, length, stream, wire: wire.clone() });
        flight.writes.push(Write { stream, wire });
        flight.end()
    }

    /// Makes one call of the writes where the last two flights meet, if they are one side's answer to the same bytes.
    pub(super) fn join_last_two(&mut self) {
        if let [.., earlier, later] = &mut self.flights[..] {
            later.joined = (earlier.from, earlier.after) == (later.from, later.after);
        }
    }

    /// The same, where one read may or may not bring what both wait for.
    pub(super) fn join_if_due_together(&mut self) {
        if let [.., earlier, later] = &mut self.flights[..] {
            later.joined = earlier.from == later.from;
        }
    }

    pub(super) fn end_of(&self, kind: MessageKind) -> Option<Position> {
        let message = self.flights.iter().flat_map(|flight| &flight.messages).rfind(|message| message.kind == kind)?;
        Some(Position { stream: message.stream, offset: message.wire.end })
    }

    pub(super) fn finish(self) -> Handshake {
        Handshake { flights: self.flights }
    }

    /// QUIC carries messages without records, on the stream of their keys (RFC 9001, 4.1.3).
    fn pack_streams(&mut self, flight: &mut Flight, parts: &[Unplaced]) {
        for &(kind, length) in parts {
            let stream = match RecordKind::of(kind) {
                RecordKind::Plain => Stream::Initial,
                RecordKind::Handshake => Stream::Handshake,
                RecordKind::Ticket | RecordKind::Alert | RecordKind::Data => Stream::OneRtt,
            };
            let sent = &mut self.sent[flight.from][stream as usize];
            let wire = *sent..*sent + length;
            *sent = wire.end;
            match flight.writes.last_mut() {
                Some(write) if write.stream == stream => write.wire.end = wire.end,
                _ => flight.writes.push(Write { stream, wire: wire.clone() }),
            }
            flight.messages.push(Message { kind, length, stream, wire });
        }
    }

    fn pack_records(&mut self, flight: &mut Flight, parts: &[Unplaced], writes: Writes) {
        let mut offset = self.sent[flight.from][Stream::Tcp as usize];
        let (joins, is_tls12) = (self.framing[flight.from].joins_messages, self.tls12_expansion.is_some());
        let share_records = |a: &Unplaced, b: &Unplaced| {
            let content = RecordKind::of(a.0);
            let may_share = match is_tls12 {
                true => {
                    ![a.0, b.0].iter().any(|&kind| kind == MessageKind::ChangeCipherSpec || is_sealed_in_tls12(kind))
                }
                false => {
                    content == RecordKind::of(b.0) && matches!(content, RecordKind::Handshake | RecordKind::Ticket)
                }
            };
            joins && may_share
        };
        for run in parts.chunk_by(share_records) {
            self.pack_run(flight, run);
        }
        for length in writes.cut(&flight.records) {
            flight.writes.push(Write { stream: Stream::Tcp, wire: offset..offset + length });
            offset += length;
        }
    }

    /// Fills records with messages that may share them. A record's header is charged to the message that opens it,
    /// and its trailer to the one that closes it.
    fn pack_run(&mut self, flight: &mut Flight, run: &[Unplaced]) {
        let mut offset = self.sent[flight.from][Stream::Tcp as usize];
        let mut unpacked: Bytes = run.iter().map(|&(_, length)| length).sum();
        let mut room = Bytes::ZERO;
        for &(kind, length) in run {
            let content = RecordKind::of(kind);
            let trailer = match self.tls12_expansion {
                Some(expansion) => when(is_sealed_in_tls12(kind), expansion),
                None => when(content != RecordKind::Plain, RECORD_TRAILER + self.framing[flight.from].padding),
            };
            let start = offset;
            let mut rest = length;
            while rest > Bytes::ZERO {
                if room == Bytes::ZERO {
                    room = self.next_fragment(flight.from, content, offset).min(unpacked);
                    unpacked -= room;
                    flight.records.push(RECORD_HEADER + room + trailer);
                    offset += RECORD_HEADER;
                }
                let taken = rest.min(room);
                (rest, room) = (rest - taken, room - taken);
                offset += taken + when(room == Bytes::ZERO, trailer);
            }
            flight.messages.push(Message { kind, length, stream: Stream::Tcp, wire: start..offset });
        }
        self.sent[flight.from][Stream::Tcp as usize] = offset;
    }

    /// The most that the record which starts at `offset` may hold.
    fn next_fragment(&mut self, from: Side, content: RecordKind, offset: Bytes) -> Bytes {
        match self.framing[from].ramp {
            Some(ramp) if content == RecordKind::Data && offset < ramp.until => {
                self.data_records[from] += 1;
                self.framing[from].fragment.min(ramp.step * self.data_records[from])
            }
            _ => self.framing[from].fragment,
        }
    }
}

/// TLS 1.2 encrypts only what follows the ChangeCipherSpec.
fn is_sealed_in_tls12(kind: MessageKind) -> bool {
    kind == MessageKind::Finished || matches!(RecordKind::of(kind), RecordKind::Alert | RecordKind::Data)
}

impl RecordKind {
    fn of(kind: MessageKind) -> Self {
        use MessageKind::*;
        match kind {
            ClientHello | HelloRetryRequest | ServerHello | ChangeCipherSpec => Self::Plain,
            NewSessionTicket => Self::Ticket,
            Alert => Self::Alert,
            MqttConnect | MqttConnack | MqttDisconnect | HttpRequest | HttpResponse => Self::Data,
            _ => Self::Handshake,
        }
    }
}
