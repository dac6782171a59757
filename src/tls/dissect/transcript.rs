//! One side's records as messages: read in the clear, decrypted, or left for inference.

use std::ops::Range;

use super::{
    Alert, Cipher, ClientHello, Evidence, KeyLog, MESSAGE_HEADER, SecretKind, Sent, Suite, TlsFacts, Version,
    message_length,
    record::{self, ContentType, RECORD_HEADER, Record},
};
use crate::{
    base::units::Bytes,
    model::{handshake::MessageKind, network::Side},
};

/// The header and the 12 bytes of verify_data (RFC 5246, 7.4.9).
const OLD_FINISHED: usize = 16;
/// After a hole, the record number is unknown, and so many are tried.
const SKIPPED_RECORDS: u64 = 16;

/// A message, or a record whose messages are unknown.
#[derive(Clone, Debug)]
pub(super) struct TranscriptEntry {
    pub(super) kind: MessageKind,
    pub(super) length: usize,
    pub(super) wire: Range<usize>,
    pub(super) evidence: Evidence,
}

pub(super) struct Transcript<'a> {
    pub(super) side: Side,
    pub(super) sent: &'a Sent<'a>,
    /// Where TLS starts.
    pub(super) start: usize,
    pub(super) records: Vec<Record>,
    /// They tile the stream from `start`.
    pub(super) entries: Vec<TranscriptEntry>,
    /// How many records have been read.
    read: usize,
    partial: Option<PartialMessage>,
    /// Whether the next handshake record may begin in the middle of a message.
    adrift: bool,
    /// Whether a ChangeCipherSpec has passed.
    ciphered: bool,
}

/// A message that goes on in the next record.
#[derive(Default)]
struct PartialMessage {
    /// Up to its first hole.
    known: Vec<u8>,
    /// Its bytes so far, known or not.
    passed: usize,
    /// For a ClientHello: where each of its parts starts, in the message and in the stream.
    parts: Vec<(usize, usize)>,
    evidence: Option<Evidence>,
}

/// One epoch's key, and the number of its next record.
struct RecordOpener {
    cipher: Cipher,
    next: u64,
}

impl TranscriptEntry {
    /// Whether it stands for bytes in which not even the records are known.
    pub(super) fn is_blank(&self) -> bool {
        (self.kind, self.evidence) == (MessageKind::Other, Evidence::Unknown)
    }
}

impl<'a> Transcript<'a> {
    pub(super) fn new(side: Side, sent: &'a Sent<'a>, peer: &Sent<'_>, start: usize) -> Self {
        let records = record::split(sent, peer, start);
        let entries = Vec::with_capacity(records.len());
        Self { side, sent, start, records, entries, read: 0, partial: None, adrift: false, ciphered: false }
    }

    /// Reads up to the record in which the first message ends. A warning may come before it.
    pub(super) fn read_hello(&mut self, facts: &mut TlsFacts) {
        while self.entries.last().is_none_or(|last| last.kind == MessageKind::Alert)
            && let Some(record) = self.next_record()
        {
            self.read_plain(&record, facts);
        }
        if self.entries.is_empty() {
            self.flush(facts);
        }
    }

    /// After its hello, a side of TLS 1.3 sends only encrypted records, and one of TLS 1.2 sends handshake records.
    pub(super) fn version_by_records(&self) -> Option<Version> {
        let rest = self.records[self.read..].iter();
        let mut telling = rest.take_while(|record| self.side == Side::Client || record.content != ContentType::Unknown);
        telling.find_map(|record| match record.content {
            ContentType::ApplicationData => Some(Version::Tls13),
            ContentType::Handshake if !self.is_hello(record) => Some(Version::Tls12),
            _ => None,
        })
    }

    /// `random` names the connection in the key log. The server, which is read first, may correct it.
    pub(super) fn read_rest(&mut self, facts: &mut TlsFacts, keys: &KeyLog, random: &mut Option<[u8; 32]>) {
        let mut openers = None;
        while let Some(record) = self.next_record() {
            if record.content == ContentType::ApplicationData && facts.is_tls13() {
                // By now any second ServerHello has named the suite.
                let openers = openers.get_or_insert_with(|| {
                    *random = self.hidden_random(&record, facts, keys).or(*random);
                    [SecretKind::Handshake(self.side), SecretKind::Application(self.side)]
                        .map(|kind| RecordOpener::new(facts, keys.secret(random.as_ref()?, kind)?))
                });
                self.read_protected(&record, openers, facts);
            } else {
                self.read_plain(&record, facts);
            }
        }
        self.flush(facts);
    }

    /// How much of the peer's stream this side held when it began to send `entry`.
    pub(super) fn ack_of(&self, entry: &TranscriptEntry) -> usize {
        self.sent.ack_at(entry.wire.start)
    }

    fn next_record(&mut self) -> Option<Record> {
        let record = self.records.get(self.read)?.clone();
        self.read += 1;
        Some(record)
    }

    fn is_hello(&self, record: &Record) -> bool {
        record::is_hello(self.sent.runs.at(record.wire.start), self.side)
    }

    /// A record that TLS 1.3 does not protect.
    fn read_plain(&mut self, record: &Record, facts: &mut TlsFacts) {
        let (runs, body) = (&self.sent.runs, record.body());
        let is_clear = !self.ciphered || facts.is_tls13();
        let (kind, length, evidence) = match record.content {
            ContentType::Handshake if is_clear || self.is_hello(record) => {
                return self.read_handshake(
                    record,
                    body.len(),
                    |at| runs.within(body.start + at..body.end),
                    Evidence::Clear,
                    facts,
                );
            }
            ContentType::Handshake
                if self.entries.last().is_some_and(|last| last.kind == MessageKind::ChangeCipherSpec) =>
            {
                (MessageKind::Finished, OLD_FINISHED.min(body.len()), Evidence::Inferred)
            }
            ContentType::ChangeCipherSpec => {
                self.ciphered = true;
                (MessageKind::ChangeCipherSpec, body.len(), Evidence::Clear)
            }
            ContentType::Alert if is_clear => {
                return self.read_alert(record, runs.within(body), Evidence::Clear, facts);
            }
            ContentType::Alert => (MessageKind::Alert, 2, Evidence::Inferred),
            ContentType::ApplicationData => (MessageKind::ApplicationData, body.len(), Evidence::Inferred),
            ContentType::Handshake | ContentType::Heartbeat => (MessageKind::Encrypted, body.len(), Evidence::Unknown),
            ContentType::OldHello => {
                let length = record.wire.len() - 2;
                facts.hello.get_or_insert(ClientHello { length: length.into(), whole: true, ..ClientHello::default() });
                (MessageKind::ClientHello, length, Evidence::Clear)
            }
            ContentType::Unknown => {
                self.adrift = true;
                (MessageKind::Other, record.wire.len(), Evidence::Unknown)
            }
        };
        self.push_record(record, kind, length, evidence, facts);
    }

    /// Where ECH is accepted, stacks log under the inner hello's random. Only trying each secret on a record finds it.
    fn hidden_random(&self, first: &Record, facts: &TlsFacts, keys: &KeyLog) -> Option<[u8; 32]> {
        let kind = SecretKind::Handshake(Side::Server);
        let outer = facts.hello.as_ref().filter(|hello| hello.ech && self.side == Side::Server)?.random?;
        let (header, sealed) = self.whole(first).filter(|_| keys.secret(&outer, kind).is_none())?;
        keys.search(kind, |secret| {
            RecordOpener::new(facts, secret).is_some_and(|mut opener| opener.open(header, sealed, 1).is_some())
        })
    }

    /// A record's header and body, if all of it was captured.
    fn whole(&self, record: &Record) -> Option<(&'a [u8], &'a [u8])> {
        let bytes = self.sent.runs.within(record.wire.clone());
        (bytes.len() == record.wire.len()).then(|| bytes.split_at(RECORD_HEADER))
    }

    /// `openers` are the handshake's and the application's.
    fn read_protected(&mut self, record: &Record, openers: &mut [Option<RecordOpener>; 2], facts: &mut TlsFacts) {
        let (whole, tries) = (self.whole(record), if self.adrift { SKIPPED_RECORDS } else { 1 });
        let opened = whole.and_then(|(header, sealed)| {
            openers.iter_mut().flatten().find_map(|opener| opener.open(header, sealed, tries))
        });
        let Some((content, text)) = opened else {
            self.adrift |= whole.is_none();
            let tag =
                facts.cipher_suite.and_then(Suite::from_code_point).unwrap_or(Suite::AES_128_GCM_SHA256).tag_bytes();
            let length = record.body().len().saturating_sub(tag + 1);
            return self.push_record(record, MessageKind::Encrypted, length, Evidence::Unknown, facts);
        };
        match content {
            ContentType::Handshake => {
                self.read_handshake(record, text.len(), |at| &text[at..], Evidence::Decrypted, facts)
            }
            ContentType::Alert => self.read_alert(record, &text, Evidence::Decrypted, facts),
            _ => self.push_record(record, MessageKind::ApplicationData, text.len(), Evidence::Decrypted, facts),
        }
    }

    fn read_alert(&mut self, record: &Record, body: &[u8], evidence: Evidence, facts: &mut TlsFacts) {
        const FATAL: u8 = 2;
        if let &[level, description] = body {
            facts.alerts.push(Alert {
                from: self.side,
                fatal: level == FATAL,
                description,
                at: record.wire.start.into(),
            });
        }
        self.push_record(record, MessageKind::Alert, 2, evidence, facts);
    }

    /// The `length` bytes of handshake messages in one record. `known(at)` gives them from `at` up to a hole.
    fn read_handshake<'b>(
        &mut self,
        record: &Record,
        length: usize,
        known: impl Fn(usize) -> &'b [u8],
        evidence: Evidence,
        facts: &mut TlsFacts,
    ) {
        // Any four bytes read as a header, so after a hole only a message that fills its record is believed.
        if self.adrift && self.partial.is_none() && message_length(known(0)) != Some(length) {
            return self.push_record(record, MessageKind::Other, length, Evidence::Unknown, facts);
        }
        self.adrift = false;
        let end = |at| if at == length { record.wire.end } else { record.body().start + at };
        let mut at = 0;
        while at < length {
            let is_under_way = self.partial.is_some();
            let mut partial = self.partial.take().unwrap_or_default();
            partial.evidence = Some(evidence);
            if facts.hello.is_none() {
                partial.parts.push((partial.passed, record.body().start + at));
            }
            // Most messages lie whole in one record, and are read there.
            let declared = message_length(known(at)).filter(|&declared| !is_under_way && declared <= length - at);
            if let Some(whole) = declared.and_then(|declared| known(at).get(..declared)) {
                at += whole.len();
                self.push_message(&partial, whole, end(at), facts);
                continue;
            }
            // First the header, which says how much more to take.
            let declared = message_length(&partial.known);
            let step = (declared.unwrap_or(MESSAGE_HEADER) - partial.passed).min(length - at);
            if partial.known.len() == partial.passed {
                partial.known.extend_from_slice(&known(at)[..step.min(known(at).len())]);
            }
            (partial.passed, at) = (partial.passed + step, at + step);
            match message_length(&partial.known) {
                Some(declared) if declared == partial.passed => {
                    self.push_message(&partial, &partial.known, end(at), facts)
                }
                None if partial.known.len() < partial.passed => {
                    self.adrift = true;
                    return self.push_record(
                        record,
                        MessageKind::Other,
                        partial.passed + length - at,
                        Evidence::Unknown,
                        facts,
                    );
                }
                _ => self.partial = Some(partial),
            }
        }
    }

    /// `known` is the message up to its first hole.
    fn push_message(&mut self, message: &PartialMessage, known: &[u8], end: usize, facts: &mut TlsFacts) {
        let evidence = message.evidence.unwrap_or(Evidence::Unknown);
        let had_hello = facts.hello.is_some();
        let kind = facts.read_message(self.side, known, evidence);
        facts.decrypted |= evidence == Evidence::Decrypted && kind != MessageKind::NewSessionTicket;
        if let (Some(ClientHello { server_name_at: Some(name), .. }), false) = (&mut facts.hello, had_hello) {
            *name = message.in_stream(name.start)..message.in_stream(name.end.saturating_sub(Bytes(1))) + Bytes(1);
        }
        self.push(kind, message_length(known).unwrap_or(message.passed), end, evidence);
    }

    /// An entry that runs to the end of `record`. A message that was under way ends before it.
    fn push_record(
        &mut self,
        record: &Record,
        kind: MessageKind,
        length: usize,
        evidence: Evidence,
        facts: &mut TlsFacts,
    ) {
        if let Some(partial) = self.partial.take() {
            self.push_message(&partial, &partial.known, record.wire.start, facts);
        }
        self.push(kind, length, record.wire.end, evidence);
    }

    /// Ends a message that the capture's end cut short.
    fn flush(&mut self, facts: &mut TlsFacts) {
        if let (Some(partial), Some(last)) = (self.partial.take(), self.records.last()) {
            let unsent = message_length(&partial.known).map_or(0, |declared| declared - partial.passed);
            self.push_message(&partial, &partial.known, last.wire.end + RECORD_HEADER + unsent, facts);
        }
    }

    fn push(&mut self, kind: MessageKind, length: usize, end: usize, evidence: Evidence) {
        let start = self.entries.last().map_or(self.start, |last| last.wire.end);
        self.entries.push(TranscriptEntry { kind, length, wire: start..end, evidence });
    }
}

impl PartialMessage {
    fn in_stream(&self, offset: Bytes) -> Bytes {
        let part = self.parts.iter().rfind(|&&(start, _)| start <= offset.as_usize());
        part.map_or(offset, |&(start, wire)| offset - start.into() + wire.into())
    }
}

impl RecordOpener {
    fn new(facts: &TlsFacts, secret: &[u8]) -> Option<Self> {
        Some(Self { cipher: Cipher::new(Suite::from_code_point(facts.cipher_suite?)?, secret, "")?, next: 0 })
    }

    /// The true content type and the content, without padding (RFC 8446, 5.2).
    fn open(&mut self, header: &[u8], sealed: &[u8], tries: u64) -> Option<(ContentType, Vec<u8>)> {
        let (number, mut text) = (self.next..self.next + tries)
            .find_map(|number| Some((number, self.cipher.open(number, header, sealed)?)))?;
        self.next = number + 1;
        text.truncate(text.iter().rposition(|&byte| byte != 0)? + 1);
        Some((ContentType::from_code(text.pop()?)?, text))
    }
}
