//! Reading what a stack sent: messages for any transport, and records for TCP.

mod cipher;
mod facts;
mod flights;
mod foreign;
mod hello;
mod infer;
mod keylog;
mod message;
mod reader;
mod record;
mod sent;
mod tds;
mod transcript;

pub(crate) use cipher::{Aead, Cipher, Suite};
pub(crate) use facts::*;
pub(crate) use foreign::ForeignReply;
pub(crate) use keylog::{KeyLog, SecretKind};
pub(crate) use message::{MESSAGE_HEADER, message_length};
pub(crate) use record::{HELLO_SIGNATURE, is_record, record_extent};
pub(crate) use sent::{Piece, Runs, Sent, Turn};
use transcript::Transcript;

use crate::model::{
    handshake::{Handshake, MessageKind},
    network::{BySide, Side},
};

/// Reads the handshake in two TCP streams, if one starts within their first `max_preamble` bytes.
pub(crate) fn read_streams(
    sent: &BySide<Sent<'_>>,
    max_preamble: usize,
    keys: &KeyLog,
) -> Option<(Handshake, TlsFacts)> {
    let Some(unwrapped) = tds::Unwrapped::new(sent) else { return read_records(sent, max_preamble, keys) };
    let (mut handshake, mut facts) = read_records(&unwrapped.streams(sent), max_preamble, keys)?;
    unwrapped.restore(&mut handshake, &mut facts);
    Some((handshake, facts))
}

/// A first flight of which only the end arrived: the server neither acknowledged its start nor answered.
pub(crate) fn read_hello_tail(sent: &BySide<Sent<'_>>) -> Option<(Handshake, TlsFacts)> {
    let (client, server) = (&sent[Side::Client], &sent[Side::Server]);
    let is_tail = client.length > 0 && client.runs.at(0).is_empty() && server.length == 0;
    is_tail.then(|| read_from(sent, BySide::both(0), &KeyLog::default()))
}

fn read_records(sent: &BySide<Sent<'_>>, max_preamble: usize, keys: &KeyLog) -> Option<(Handshake, TlsFacts)> {
    Some(read_from(sent, record::starts(sent, max_preamble)?, keys))
}

fn read_from(sent: &BySide<Sent<'_>>, starts: BySide<usize>, keys: &KeyLog) -> (Handshake, TlsFacts) {
    let mut facts = TlsFacts::default();
    let [mut client, mut server] =
        Side::BOTH.map(|side| Transcript::new(side, &sent[side], &sent[side.peer()], starts[side]));
    // How the rest is read depends on both hellos.
    client.read_hello(&mut facts);
    server.read_hello(&mut facts);
    if facts.version.is_none() && !server.entries.is_empty() {
        facts.version = server.version_by_records().or_else(|| client.version_by_records());
        facts.version_inferred = facts.version.is_some();
    }
    let mut random = facts.hello.as_ref().and_then(|hello| hello.random);
    server.read_rest(&mut facts, keys, &mut random);
    client.read_rest(&mut facts, keys, &mut random);
    if facts.version.is_some() && !facts.is_tls13() {
        // Only an abbreviated handshake lets the client skip its key exchange (RFC 5246, 7.3).
        facts.resumed |= client.entries.get(1).is_some_and(|answer| answer.kind == MessageKind::ChangeCipherSpec);
    }
    infer::name_encrypted(&mut client, &mut server, &mut facts);
    facts.note_secrets(keys, random);
    facts.is_tunnelled = asks_for_tunnel(client.sent.runs.within(0..client.start));
    facts.foreign_reply = ForeignReply::of(&client, &server, &facts).map(Box::new);
    let handshake = flights::assemble(&client, &server, &mut facts);
    (handshake, facts)
}

/// HTTP's CONNECT, a greeting of SOCKS 5 with its count of methods, or a request of SOCKS 4.
fn asks_for_tunnel(preamble: &[u8]) -> bool {
    match preamble {
        [5, methods @ 1..=8, rest @ ..] => rest.len() > usize::from(*methods),
        [4, 1, .., 0] => true,
        _ => preamble.starts_with(b"CONNECT "),
    }
}
