//! One TCP connection: its segments as they came, and the decision that its handshake is over.

use super::{CapturedSegment, Ends, Fingerprint, ciphertext::Ciphertext, segment::StoredPart, timeline::SegmentLog};
use crate::{
    base::units::{Bytes, Nanos},
    capture::{
        Artifacts, Connection,
        clock::{jumps, leaps},
        limits::{MAX_FLOW_BYTES, MAX_FLOW_PACKETS, MAX_PREAMBLE},
    },
    model::{
        handshake::FlightKind,
        network::{BySide, Side, Transport},
    },
    tls::dissect::{self, KeyLog, Progress},
};

/// After this silence, a connection is examined. One whose handshake is not over stays open.
const QUIET: Nanos = Nanos::secs(1);
/// A busy connection is first examined at this size, and then whenever it has doubled.
const FIRST_BUSY_BYTES: usize = 256 << 10;
/// The packets kept after the handshake is acknowledged: enough for tickets and a short exchange.
const AFTERMATH: usize = 128;
/// HTTPS, SMTP, LDAP, DNS, IMAP, POP3, RADIUS, AMQP and MQTT, where TLS starts with the first byte (IANA's registry).
const TLS_PORTS: [u16; 10] = [443, 465, 636, 853, 993, 995, 2083, 5671, 8443, 8883];
/// The three-way handshake, a hello of two segments, and its ACK.
const OPENING_PACKETS: usize = 6;
/// What most handshakes take at most, with their ACKs and the close.
const USUAL_PACKETS: usize = 40;
/// What is kept after a hello where the rest is encrypted: the starts of a dozen records.
const USUAL_LATER_BYTES: usize = 160;

pub(super) struct TcpFlow {
    pub(super) stream: u64,
    pub(super) identity: Fingerprint,
    ends: Ends,
    /// The end that is assumed to be the client, until a hello says otherwise.
    client: usize,
    segments: Vec<CapturedSegment>,
    /// Each end's payload, in the order captured.
    stores: [Vec<u8>; 2],
    ciphertext: [Ciphertext; 2],
    finished: [bool; 2],
    /// Whether segments were turned away.
    full: bool,
    /// What it held when it was last examined.
    examined_bytes: usize,
}

/// What a connection turned out to be.
pub(super) enum Verdict {
    Handshake(Box<Connection>),
    WithoutData,
    PayloadCut,
    AlreadyEncrypted,
    NotTls,
}

impl TcpFlow {
    pub(super) fn new(ends: Ends, stream: u64, identity: Fingerprint, first: &CapturedSegment) -> Self {
        let client = if first.is_syn() && first.ack.is_some() { 1 - first.end } else { first.end };
        let (segments, (stores, ciphertext)) = (Vec::with_capacity(OPENING_PACKETS), Default::default());
        Self {
            stream,
            identity,
            ends,
            client,
            segments,
            stores,
            ciphertext,
            finished: [false; 2],
            full: false,
            examined_bytes: 0,
        }
    }

    /// Keeps a segment, and says how many more bytes are now held.
    #[inline]
    pub(super) fn push(&mut self, mut segment: CapturedSegment, payload: &[u8], keeps_ciphertext: bool) -> usize {
        let before = self.held_bytes();
        let readable = self.ciphertext[segment.end].readable(&segment, payload);
        let kept = if keeps_ciphertext { 0..payload.len() } else { readable };
        let payload = &payload[kept.clone()];
        self.finished[segment.end] |= segment.is_fin();
        // A client resets the ACK of an earlier connection on these ports, and goes on with its SYN.
        let is_opening = || segment.end == self.client && self.identity.initial_sequence[1 - self.client].is_none();
        if segment.is_reset() && (self.identity.has_data || !is_opening()) {
            self.finished = [true; 2];
        }
        self.full |= self.segments.len() >= MAX_FLOW_PACKETS || self.stored() + payload.len() > MAX_FLOW_BYTES;
        if !self.full {
            let store = &mut self.stores[segment.end];
            // Growing step by step costs more than the copying itself. A flood of hellos gets no answer, and no room.
            if store.is_empty() && !payload.is_empty() {
                store.reserve(payload.len() + USUAL_LATER_BYTES);
                if segment.end != self.client {
                    self.segments.reserve(USUAL_PACKETS.saturating_sub(self.segments.len()));
                }
            }
            segment.stored = StoredPart::new(kept, store.len());
            store.extend_from_slice(payload);
            self.segments.push(segment);
        }
        self.held_bytes() - before
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.stored() + self.segments.len() * size_of::<CapturedSegment>()
    }

    pub(super) fn first_frame(&self) -> u64 {
        self.segments.first().map_or(0, |segment| segment.envelope.frame)
    }

    /// Whether it is worth examining.
    pub(super) fn is_due(&self, now: Nanos) -> bool {
        // Examining only after a share of growth keeps the work linear.
        let has_grown = self.held_bytes() > self.examined_bytes + self.examined_bytes / 16;
        let is_busy = self.held_bytes() >= FIRST_BUSY_BYTES.max(2 * self.examined_bytes);
        self.is_final(now) || is_busy || self.is_quiet(now) && has_grown
    }

    fn is_quiet(&self, now: Nanos) -> bool {
        self.identity.idle(now) >= QUIET
    }

    fn is_final(&self, now: Nanos) -> bool {
        self.full || self.is_quiet(now) && self.finished == [true; 2]
    }

    /// Frees what it holds, so that the next flow's work can use that memory.
    pub(super) fn release(&mut self) {
        (self.segments, self.stores) = Default::default();
    }

    /// The verdict, if it is `forced` or later packets cannot change it.
    pub(super) fn examine(&mut self, now: Nanos, forced: bool, keys: &KeyLog) -> Option<Verdict> {
        if !(forced || self.is_due(now)) {
            return None;
        }
        let is_final = forced || self.is_final(now);
        self.examined_bytes = self.held_bytes();
        let Some(mut connection) = self.observe_either_way(keys) else {
            let is_hopeless = self.stores.iter().any(|store| store.len() > 2 * MAX_PREAMBLE);
            return (is_final || is_hopeless).then(|| self.without_handshake());
        };
        let settled = settled_at(&connection);
        match settled {
            Some(settled) => {
                let last_frame = connection.packets.iter().skip(settled + AFTERMATH).find_map(|seen| seen.packet.frame);
                if let Some(last_frame) = last_frame {
                    let kept = self.segments.partition_point(|segment| segment.envelope.frame < last_frame);
                    connection = self.observe(&self.segments[..kept], keys).unwrap_or(connection);
                }
                connection.artifacts.limited = false;
            }
            None if is_final => connection.artifacts.limited |= self.full,
            None => return None,
        }
        connection.artifacts.clock_jumps |= leaps(&connection.packets, settled.map_or(usize::MAX, |last| last + 1));
        Some(Verdict::Handshake(Box::new(connection)))
    }

    fn stored(&self) -> usize {
        self.stores.iter().map(Vec::len).sum()
    }

    /// Without SYNs the first packet may be the server's, and in FTP's active mode the TLS client is the listener.
    fn observe_either_way(&mut self, keys: &KeyLog) -> Option<Connection> {
        if self.stored() == 0 {
            return None;
        }
        self.observe(&self.segments, keys).or_else(|| {
            self.client = 1 - self.client;
            self.observe(&self.segments, keys)
        })
    }

    fn observe(&self, segments: &[CapturedSegment], keys: &KeyLog) -> Option<Connection> {
        let end_of = BySide::from_fn(|side| if side == Side::Client { self.client } else { 1 - self.client });
        let timeline = SegmentLog::new(segments, self.client)?;
        let sent = BySide::from_fn(|side| timeline.sent_by(side, &self.stores[end_of[side]]));
        let may_be_lost_hello = timeline.syn[Side::Client].is_some()
            && TLS_PORTS.contains(&self.ends.ports[end_of[Side::Server]])
            && timeline.packets.iter().any(|seen| seen.packet.from == Side::Server);
        let (handshake, tls) = dissect::read_streams(&sent, MAX_PREAMBLE, keys)
            .or_else(|| dissect::read_hello_tail(&sent).filter(|_| may_be_lost_hello))?;
        Some(Connection {
            transport: Transport::Tcp,
            client: self.ends.address(end_of[Side::Client]),
            server: self.ends.address(end_of[Side::Server]),
            file: 0,
            stream: self.stream,
            first_frame: self.first_frame(),
            started: timeline.started,

            handshake,
            tls,
            syn: timeline.syn,
            eap: None,
            artifacts: Artifacts { clock_jumps: jumps(segments, |it| &it.envelope), ..timeline.artifacts },
            packets: timeline.packets,
        })
    }

    fn without_handshake(&self) -> Verdict {
        if self.segments.iter().all(|segment| segment.length == 0) {
            Verdict::WithoutData
        } else if self.segments.iter().all(|segment| segment.stored.range().len() < dissect::HELLO_SIGNATURE)
            && self.segments.iter().any(|segment| segment.is_cut)
        {
            Verdict::PayloadCut
        } else if self
            .segments
            .iter()
            .any(|segment| dissect::is_record(&self.stores[segment.end][segment.stored.range()]))
        {
            Verdict::AlreadyEncrypted
        } else {
            Verdict::NotTls
        }
    }
}

/// The packet by which each side's Finished was acknowledged, as far as the capture has that side's peer.
fn settled_at(connection: &Connection) -> Option<usize> {
    let from = |side: Side| connection.packets.iter().enumerate().filter(move |(_, seen)| seen.packet.from == side);
    let acknowledged = |side: Side, kind: FlightKind| {
        let end = connection.handshake.end_of(kind).map_or(Bytes::ZERO, |end| end.offset);
        let found = match from(side.peer()).next() {
            Some(_) => from(side.peer()).find(|(_, seen)| seen.packet.ack >= Some(end)),
            None => from(side).find(|(_, seen)| seen.packet.spans.iter().any(|span| span.wire.end >= end)),
        };
        found.map(|(index, _)| index)
    };
    (connection.tls.progress == Progress::Finished).then_some(())?;
    Some(acknowledged(Side::Client, FlightKind::Client)?.max(acknowledged(Side::Server, FlightKind::Server)?))
}
