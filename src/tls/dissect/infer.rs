//! Naming TLS 1.3's encrypted records by their lengths and order, where that is sound.
//!
//! A Finished has a length that the suite fixes, and RFC 8446, 2 fixes the order of the messages before it.

use std::ops::Range;

use super::{
    CertificateFacts, Evidence, MESSAGE_HEADER, Suite, TlsFacts,
    transcript::{Transcript, TranscriptEntry},
};
use crate::model::{
    handshake::{MessageKind, MessageKind::*},
    network::Side,
};

const ALERT: usize = 2;
/// An empty context and an empty list (RFC 8446, 4.4.2).
const EMPTY_CERTIFICATE: usize = MESSAGE_HEADER + 4;
/// With a bare Ed25519 key (RFC 7250), which is the least that can stand there.
const MIN_CERTIFICATE: usize = EMPTY_CERTIFICATE + 5 + 44;
/// With Ed25519's signature.
const MIN_VERIFY: usize = MESSAGE_HEADER + 4 + 64;
/// A first record of this size holds more than EncryptedExtensions, ECH's retry configurations included.
const MIN_JOINED_FLIGHT: usize = 400;

pub(super) fn name_encrypted(client: &mut Transcript<'_>, server: &mut Transcript<'_>, facts: &mut TlsFacts) {
    if !facts.is_tls13() {
        return;
    }
    let server_start = after_last(&server.entries, ServerHello).unwrap_or(0);
    let hello_end = server.entries[..server_start].last().map_or(server.start, |hello| hello.wire.end);
    name_alerts(&mut client.entries);
    name_alerts(&mut server.entries);
    let client_start = name_early_data(client, hello_end, facts);
    // The client cannot encrypt anything before it holds the server's whole flight.
    let answer = client.entries[client_start..].iter().find(|entry| !matches!(entry.kind, ChangeCipherSpec | Alert));
    let held = answer.map(|entry| client.ack_of(entry)).filter(|&held| held > hello_end);
    let within = server.entries.partition_point(|entry| held.is_none_or(|held| entry.wire.end <= held));
    if let Some(flight) = unnamed(&server.entries, server_start..within.max(server_start)) {
        name_server_flight(&mut server.entries, flight, held.is_some(), facts);
    }
    let turn =
        client.entries[client_start..].iter().take_while(|entry| held.is_none_or(|held| client.ack_of(entry) <= held));
    let turn_end = client_start + turn.count();
    if let Some(flight) = unnamed(&client.entries, client_start..client.entries.len()) {
        name_client_flight(&mut client.entries, flight, turn_end, facts);
    }
}

/// The index after the last entry of `kind`.
pub(super) fn after_last(entries: &[TranscriptEntry], kind: MessageKind) -> Option<usize> {
    entries.iter().rposition(|entry| entry.kind == kind).map(|index| index + 1)
}

/// The range without the ChangeCipherSpec before it and from any alert on, unless the keys have shown its Finished.
fn unnamed(entries: &[TranscriptEntry], range: Range<usize>) -> Option<Range<usize>> {
    let start = range.clone().find(|&index| entries[index].kind != ChangeCipherSpec)?;
    let is_past = |entry: &TranscriptEntry| matches!(entry.kind, Alert | ApplicationData | NewSessionTicket);
    let end = (start..range.end).find(|&index| is_past(&entries[index])).unwrap_or(range.end);
    (start < end && entries.iter().all(|entry| entry.kind != Finished)).then_some(start..end)
}

/// A side's last record, if it has just the size of an alert.
fn name_alerts(entries: &mut [TranscriptEntry]) {
    if let Some(last) = entries.last_mut().filter(|last| (last.kind, last.length) == (Encrypted, ALERT)) {
        name(last, Alert);
    }
}

/// Names what the client sent before it could have known the handshake's keys, and gives the index after that.
fn name_early_data(client: &mut Transcript<'_>, server_hello_end: usize, facts: &mut TlsFacts) -> usize {
    let entries = &client.entries;
    let unanswered = entries.partition_point(|entry| client.ack_of(entry) < server_hello_end.max(1));
    let mut end = after_last(entries, ClientHello).unwrap_or(0);
    if !facts.hello.as_ref().is_none_or(|hello| hello.early_data || !hello.whole) {
        return end.max(entries[..unanswered].iter().rposition(TranscriptEntry::is_blank).map_or(0, |blank| blank + 1));
    }
    // It has no body, and a record to itself, as the keys change after it (RFC 8446, 4.5).
    let mut answers = (unanswered..entries.len())
        .take_while(|&index| !is_finished(&entries[index], facts) && entries[index].kind != Finished);
    let closing = answers.find(|&index| (entries[index].kind, entries[index].length) == (Encrypted, MESSAGE_HEADER));
    let closing = closing.filter(|_| facts.resumed && facts.early_data_accepted != Some(false));
    for (index, entry) in client.entries[..closing.unwrap_or(unanswered)].iter_mut().enumerate() {
        if entry.kind == Encrypted {
            name(entry, EarlyData);
        }
        if entry.kind == EarlyData || entry.is_blank() {
            end = end.max(index + 1);
        }
    }
    if let Some(closing) = closing {
        name(&mut client.entries[closing], EndOfEarlyData);
        facts.early_data_accepted = Some(true);
    }
    end
}

/// `is_answered`: whether the client has shown that the flight ends within `flight`.
fn name_server_flight(
    entries: &mut Vec<TranscriptEntry>,
    flight: Range<usize>,
    is_answered: bool,
    facts: &mut TlsFacts,
) {
    let records = &entries[flight.clone()];
    // A ServerHello that was cut short may have hidden a resumption.
    let may_be_resumed = facts.resumed
        || facts.group.is_none() && facts.hello.as_ref().is_none_or(|hello| hello.pre_shared_key || !hello.whole);
    let least = if may_be_resumed { 1 } else { MIN_CERTIFICATE + MIN_VERIFY };
    let mut before = 0;
    let finished = records.iter().position(|record| {
        let is_due = before >= least;
        before += record.length;
        is_due && is_finished(record, facts)
    });
    let end = match (finished, joined_end(records, facts)) {
        (Some(finished), _) => {
            name(&mut entries[flight.start + finished], Finished);
            let kinds: &[&[MessageKind]] = if facts.resumed {
                &[&[EncryptedExtensions]]
            } else {
                &[
                    &[EncryptedExtensions, Certificate, CertificateVerify],
                    &[EncryptedExtensions, CertificateRequest, Certificate, CertificateVerify],
                ]
            };
            return name_in_order(entries, flight.start..flight.start + finished, kinds, Side::Server, facts);
        }
        (None, Some(end)) => end,
        (None, None) if is_answered => records.len() - 1,
        (None, None) => return,
    };
    split_off_finished(entries, flight.start + end, facts);
}

/// Where a flight ends whose messages share records: at the first record that is not full.
fn joined_end(records: &[TranscriptEntry], facts: &TlsFacts) -> Option<usize> {
    let end = records.iter().position(|record| !is_full(record))?;
    let (flight, later) = records.split_at(end + 1);
    let length = |entries: &[TranscriptEntry]| entries.iter().map(|entry| entry.length).sum::<usize>();
    // Padding rounds each record up to a block (RFC 8446, 5.4), which hides what it holds.
    let is_padded = records.len() > 1 && records.iter().all(|record| (record.length + 1).is_multiple_of(16));
    let is_enough = match facts.resumed {
        true => length(flight) > finished_lengths(facts)[0] + MESSAGE_HEADER,
        // What follows at once can only be tickets or a greeting, which are smaller than a chain.
        false => length(flight) >= MIN_JOINED_FLIGHT && length(flight) > length(later),
    };
    (is_enough && !is_padded && flight.iter().all(|record| record.kind == Encrypted)).then_some(end)
}

/// `turn_end` is the first entry that the client sent after hearing more from the server.
fn name_client_flight(
    entries: &mut Vec<TranscriptEntry>,
    mut flight: Range<usize>,
    turn_end: usize,
    facts: &mut TlsFacts,
) {
    flight.start += usize::from(entries[flight.start].kind == EndOfEarlyData);
    let records = &entries[flight.clone()];
    let messages = messages(records);
    let length = |index: usize| {
        messages.get(index).map_or(0, |range| records[range.clone()].iter().map(|record| record.length).sum())
    };
    let count_before = match (length(0), length(1)) {
        (EMPTY_CERTIFICATE, _) => 1,
        (MIN_CERTIFICATE.., MIN_VERIFY..) if !facts.resumed => 2,
        _ => 0,
    };
    let is_too_short = |index: usize| {
        facts.cipher_suite.and_then(Suite::from_code_point).is_some() && length(index) < finished_lengths(facts)[0]
    };
    let turn = &entries[flight.start..turn_end.clamp(flight.start, flight.end)];
    let finished = if turn.iter().any(|entry| entry.kind != Encrypted) {
        turn.iter().position(|record| is_finished(record, facts))
    } else {
        let candidates = [0, count_before].into_iter().filter_map(|index| Some(messages.get(index)?.start));
        candidates.into_iter().find(|&index| is_finished(&records[index], facts))
    };
    if let Some(finished) = finished {
        name(&mut entries[flight.start + finished], Finished);
        let kinds: &[&[MessageKind]] = &[&[Certificate], &[Certificate, CertificateVerify]];
        name_in_order(entries, flight.start..flight.start + finished, kinds, Side::Client, facts);
    } else if turn.last().is_some_and(TranscriptEntry::is_blank) {
        split_off_finished(entries, flight.start + turn.len() - 1, facts);
    } else if let Some(first) = (0..messages.len()).find(|&index| !is_too_short(index)) {
        let last = messages[first].end - 1;
        if records[last].kind == Encrypted && !is_full(&records[last]) {
            split_off_finished(entries, flight.start + last, facts);
        }
    } else if count_before == 0 && records.first().is_some_and(|record| record.kind == Encrypted) {
        // Java pads its records, alerts too. Nothing else this short can stand in the place of a Finished.
        name(&mut entries[flight.start], Alert);
    }
}

/// Names the records in `range` if they hold as many messages as one of the `layouts`.
fn name_in_order(
    entries: &mut Vec<TranscriptEntry>,
    range: Range<usize>,
    layouts: &[&[MessageKind]],
    from: Side,
    facts: &mut TlsFacts,
) {
    let records = &entries[range.clone()];
    let messages = messages(records);
    let Some(kinds) = layouts.iter().find(|kinds| kinds.len() == messages.len()) else { return };
    let joined = |(parts, &kind): (Range<usize>, &MessageKind)| TranscriptEntry {
        kind,
        length: records[parts.clone()].iter().map(|record| record.length).sum(),
        wire: records[parts.start].wire.start..records[parts.end - 1].wire.end,
        evidence: Evidence::Inferred,
    };
    let named: Vec<TranscriptEntry> = messages.into_iter().zip(*kinds).map(joined).collect();
    let is_plausible = |entry: &TranscriptEntry| match entry.kind {
        Certificate => entry.length >= MIN_CERTIFICATE || entry.length == EMPTY_CERTIFICATE,
        CertificateVerify => entry.length >= MIN_VERIFY,
        _ => true,
    };
    if records.iter().any(|record| record.kind != Encrypted) || !named.iter().all(is_plausible) {
        return;
    }
    for entry in &named {
        let (length, evidence) = (entry.length.into(), entry.evidence);
        match entry.kind {
            Certificate => {
                facts.certificates[from] = Some(CertificateFacts { length, evidence, compression: None, chain: None })
            }
            CertificateRequest => {
                facts.certificate_request = Some(super::CertificateRequest { length, authorities: None })
            }
            _ => {}
        }
    }
    entries.splice(range, named);
}

/// Marks the end of the entry at `index` as the Finished that must stand there.
fn split_off_finished(entries: &mut Vec<TranscriptEntry>, index: usize, facts: &TlsFacts) {
    let (last, length) = (&mut entries[index], finished_lengths(facts)[0]);
    if !matches!(last.kind, Encrypted | Other) {
        return;
    }
    if last.length <= length {
        return name(last, Finished);
    }
    // The record's content type and tag come after it.
    let trailer = last.wire.len().saturating_sub(last.length + super::record::RECORD_HEADER);
    let finished = TranscriptEntry {
        kind: Finished,
        length,
        wire: last.wire.end - trailer - length..last.wire.end,
        evidence: Evidence::Inferred,
    };
    (last.length, last.wire.end) = (last.length - length, finished.wire.start);
    entries.insert(index + 1, finished);
}

/// The records of each message: one goes on for as long as its records are full.
fn messages(records: &[TranscriptEntry]) -> Vec<Range<usize>> {
    let mut start = 0;
    let lengths = records.split_inclusive(|record| !is_full(record)).map(<[TranscriptEntry]>::len);
    lengths
        .map(|length| {
            start += length;
            start - length..start
        })
        .collect()
}

/// Whether a record has the protocol's largest size, or one that RFC 6066, 4 or RFC 8449 can set.
fn is_full(record: &TranscriptEntry) -> bool {
    let is_limit = |size: usize| size >= 512 && size.is_power_of_two();
    is_limit(record.length) || is_limit(record.length + 1)
}

fn is_finished(record: &TranscriptEntry, facts: &TlsFacts) -> bool {
    record.kind == Encrypted && finished_lengths(facts).contains(&record.length)
}

/// Twice the suite's, or with the suite unknown those of SHA-256 and SHA-384.
fn finished_lengths(facts: &TlsFacts) -> [usize; 2] {
    let hashes = facts.cipher_suite.and_then(Suite::from_code_point).map_or([32, 48], |suite| [suite.hash_bytes(); 2]);
    hashes.map(|hash| MESSAGE_HEADER + hash)
}

fn name(entry: &mut TranscriptEntry, kind: MessageKind) {
    (entry.kind, entry.evidence) = (kind, Evidence::Inferred);
}
