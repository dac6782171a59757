//! Finding where TLS starts in a stream, and cutting the stream into records (RFC 8446, 5.1).

use std::ops::Range;

use super::Sent;
use crate::model::network::{BySide, Side};

pub(super) const RECORD_HEADER: usize = crate::model::handshake::RECORD_HEADER.as_usize();
/// The bytes by which a hello is known: the record's header, the message's header, and the version.
pub(crate) const HELLO_SIGNATURE: usize = RECORD_HEADER + 6;
/// RFC 5246, 6.2.3.
const MAX_BODY: usize = (1 << 14) + 2_048;
const MAJOR_VERSION: u8 = 3;
const USUAL_RECORDS: usize = 12;

/// ContentType.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ContentType {
    ChangeCipherSpec,
    Alert,
    Handshake,
    ApplicationData,
    Heartbeat,
    /// A ClientHello in the form of SSL 2.0 (RFC 5246, E.2).
    OldHello,
    /// No record: bytes whose header the capture lacks, or that are not TLS.
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) content: ContentType,
    /// It may reach past what was captured or sent.
    pub(super) wire: Range<usize>,
}

impl ContentType {
    pub(super) fn from_code(code: u8) -> Option<Self> {
        const BY_CODE: [ContentType; 5] = [
            ContentType::ChangeCipherSpec,
            ContentType::Alert,
            ContentType::Handshake,
            ContentType::ApplicationData,
            ContentType::Heartbeat,
        ];
        BY_CODE.get(usize::from(code.checked_sub(20)?)).copied()
    }
}

impl Record {
    pub(super) fn body(&self) -> Range<usize> {
        self.wire.start + RECORD_HEADER..self.wire.end
    }
}

/// Whether `bytes` start with a record's header.
pub(crate) fn is_record(bytes: &[u8]) -> bool {
    header(bytes).is_some_and(|(_, length)| length <= RECORD_HEADER + MAX_BODY)
}

/// The whole length of the record that `bytes` start with, and whether it passes for application data.
pub(crate) fn record_extent(bytes: &[u8]) -> Option<(usize, bool)> {
    header(bytes).map(|(content, length)| (length, content == ContentType::ApplicationData))
}

/// Whether `bytes` start with a record that starts with the hello of `side`.
pub(super) fn is_hello(bytes: &[u8], side: Side) -> bool {
    match (side, bytes) {
        (Side::Client, [22, 3, 0..=4, 0..=0x48, _, 1, 0..=2, _, _, 3, 0..=4, ..]) => true,
        (Side::Server, [22, 3, 0..=4, 0..=0x48, _, 2 | 6, 0, _, _, 3 | 0x7e | 0x7f, _, ..]) => true,
        // Tools that hide the name from filters send the hello in records of a few bytes.
        (Side::Client, [22, 3, 0..=4, 0, length @ 1..=5, 1, rest @ ..]) => {
            rest.get(usize::from(*length) - 1..).is_some_and(|next| next.starts_with(&[22, 3]))
        }
        _ => false,
    }
}

/// Where each side's TLS starts. One hello is enough: the other side's place follows from what was acknowledged.
pub(super) fn starts(sent: &BySide<Sent<'_>>, max_preamble: usize) -> Option<BySide<usize>> {
    let (client, server) = (&sent[Side::Client], &sent[Side::Server]);
    let hello = |side: Side, from: usize| {
        let runs = &sent[side].runs;
        runs.find(22, from..max_preamble).find(|&at| is_hello(runs.at(at), side))
    };
    let mut client_turns = client.turns.iter().map(|turn| turn.start);
    let old_hello =
        client_turns.clone().take_while(|&at| at < max_preamble).find(|&at| old_hello(client.runs.at(at)).is_some());
    // A hello that the server's came before is a second one: the capture missed the first.
    let is_first = |&start: &usize| {
        hello(Side::Server, 0).is_none_or(|reply| reply >= client.ack_at(start) || server.ack_at(reply) > start)
    };
    let starts = match old_hello.or_else(|| hello(Side::Client, 0).filter(is_first)) {
        Some(start) => {
            // The server's first bytes after it held any of the hello.
            let reply = server.turns.iter().find(|turn| turn.ack > start).map(|turn| turn.start);
            let held = client.ack_at(start);
            let is_framed =
                |at: &usize| is_record(server.runs.at(*at)) || server.runs.at(*at).is_empty() && *at < server.length;
            let found = [Some(held), reply].into_iter().flatten().find(is_framed).or_else(|| hello(Side::Server, 0));
            [start, found.or(reply).unwrap_or(server.length)]
        }
        None => {
            let start = hello(Side::Server, 0)?;
            let asked = client_turns.rfind(|&at| at < server.ack_at(start)).unwrap_or(0);
            // Bytes that were captured, and are no hello, show that this is some other protocol.
            (client.runs.at(asked).len() < HELLO_SIGNATURE || is_record(client.runs.at(asked)))
                .then_some([asked, start])?
        }
    };
    Some(BySide::from_fn(|side| starts[side as usize]))
}

/// The records from `start` on. They tile the stream.
pub(super) fn split(sent: &Sent<'_>, peer: &Sent<'_>, start: usize) -> Vec<Record> {
    let (mut records, mut at) = (Vec::with_capacity(USUAL_RECORDS), start);
    while at < sent.length {
        let bytes = sent.runs.at(at);
        let known = header(bytes).or_else(|| old_hello(bytes).filter(|_| at == start));
        let (content, end) = known
            .map_or_else(|| (ContentType::Unknown, resume(sent, peer, at)), |(content, length)| (content, at + length));
        records.push(Record { content, wire: at..end });
        at = end;
    }
    records
}

/// The content and whole length of the record that starts here.
fn header(bytes: &[u8]) -> Option<(ContentType, usize)> {
    let &[code, MAJOR_VERSION, 0..=4, high, low, ..] = bytes else { return None };
    Some((ContentType::from_code(code)?, RECORD_HEADER + usize::from(u16::from_be_bytes([high, low]))))
}

fn old_hello(bytes: &[u8]) -> Option<(ContentType, usize)> {
    let &[high @ 0x80..=0xff, low, 1, MAJOR_VERSION, 0..=3, a, b, 0, session, 0, challenge, ..] = bytes else {
        return None;
    };
    let length = usize::from(u16::from_be_bytes([high & 0x7f, low]));
    let fields = 9 + usize::from(u16::from_be_bytes([a, b])) + usize::from(session) + usize::from(challenge);
    (length == fields).then_some((ContentType::OldHello, 2 + length))
}

/// Where records may go on after a lost header: at a change of turn, or at a header that the next one confirms.
fn resume(sent: &Sent<'_>, peer: &Sent<'_>, lost: usize) -> usize {
    let own_turn = sent.turns.get(sent.turns.partition_point(|turn| turn.start <= lost)).map(|turn| turn.start);
    let peer_turn = peer.turns.get(peer.turns.partition_point(|turn| turn.ack <= lost)).map(|turn| turn.ack);
    let turn = [own_turn, peer_turn].into_iter().flatten().fold(sent.length, usize::min);
    let is_confirmed = |&at: &usize| {
        header(sent.runs.at(at)).is_some_and(|(_, length)| at + length == turn || is_record(sent.runs.at(at + length)))
    };
    sent.runs.find(MAJOR_VERSION, lost + 2..turn).map(|at| at - 1).find(is_confirmed).unwrap_or(turn)
}
