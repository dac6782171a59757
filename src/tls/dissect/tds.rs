//! SQL Server's TDS, which carries the handshake's records inside its own pre-login packets.

use std::ops::Range;

use super::{Piece, Runs, Sent, TlsFacts, Turn, record};
use crate::{
    base::units::Bytes,
    model::{
        handshake::Handshake,
        network::{BySide, Side},
    },
};

/// A type, a status, the packet's length, and four bytes that do not matter here.
const HEADER: usize = 8;
const PRELOGIN: u8 = 0x12;
/// What older servers answer with.
const TABULAR_RESULT: u8 = 0x04;

/// Both streams with the packet headers taken out.
pub(super) struct Unwrapped {
    stores: BySide<Vec<u8>>,
    /// Where each header stood in the stream as it was sent.
    headers: BySide<Vec<usize>>,
}

impl Unwrapped {
    /// `None` unless the client's first bytes are pre-login packets, of which the second holds a ClientHello.
    pub(super) fn new(sent: &BySide<Sent<'_>>) -> Option<Self> {
        let client = sent[Side::Client].runs.at(0);
        let second = client.get(packet_length(client).filter(|_| client[0] == PRELOGIN)?..)?;
        record::is_hello(second.get(HEADER..)?, Side::Client).then_some(())?;
        let mut unwrapped = Self { stores: BySide::default(), headers: BySide::default() };
        for side in Side::BOTH {
            let (bytes, mut at) = (sent[side].runs.at(0), 0);
            while let Some(length) = packet_length(&bytes[at..]) {
                let end = bytes.len().min(at + length);
                unwrapped.headers[side].push(at);
                unwrapped.stores[side].extend_from_slice(&bytes[at + HEADER..end]);
                at = end;
            }
            // After the handshake the records go bare.
            unwrapped.stores[side].extend_from_slice(&bytes[at..]);
        }
        Some(unwrapped)
    }

    pub(super) fn streams(&self, sent: &BySide<Sent<'_>>) -> BySide<Sent<'_>> {
        BySide::from_fn(|side| {
            let store = &self.stores[side];
            let turn =
                |turn: &Turn| Turn { start: self.inner(side, turn.start), ack: self.inner(side.peer(), turn.ack) };
            Sent {
                runs: Runs::new(store, vec![Piece { offset: 0, stored: 0..store.len() }]),
                length: self.inner(side, sent[side].length),
                turns: sent[side].turns.iter().map(turn).collect(),
            }
        })
    }

    /// Moves every offset back into the streams as they were sent. A header is charged to the message after it.
    pub(super) fn restore(&self, handshake: &mut Handshake, facts: &mut TlsFacts) {
        let restore = |side, wire: &mut Range<Bytes>| *wire = self.outer(side, wire.start)..self.outer(side, wire.end);
        for flight in &mut handshake.flights {
            flight.messages.iter_mut().for_each(|message| restore(flight.from, &mut message.wire));
            flight.writes.iter_mut().for_each(|write| restore(flight.from, &mut write.wire));
            if let Some(after) = &mut flight.after {
                after.offset = self.outer(flight.from.peer(), after.offset);
            }
        }
        if let Some(name) = facts.hello.as_mut().and_then(|hello| hello.server_name_at.as_mut()) {
            restore(Side::Client, name);
        }
        facts.alerts.iter_mut().for_each(|alert| alert.at = self.outer(alert.from, alert.at));
    }

    fn inner(&self, side: Side, outer: usize) -> usize {
        let headers = &self.headers[side];
        let passed = headers.partition_point(|&header| header < outer);
        let unpassed = headers[..passed].last().map_or(0, |last| (last + HEADER).saturating_sub(outer));
        outer + unpassed - passed * HEADER
    }

    fn outer(&self, side: Side, inner: Bytes) -> Bytes {
        let passed = self.headers[side].partition_point(|&header| self.inner(side, header) < inner.as_usize());
        inner + (passed * HEADER).into()
    }
}

fn packet_length(bytes: &[u8]) -> Option<usize> {
    let &[PRELOGIN | TABULAR_RESULT, 0 | 1, high, low, _, _, _, _] = bytes.first_chunk::<HEADER>()? else {
        return None;
    };
    Some(usize::from(u16::from_be_bytes([high, low]))).filter(|&length| length >= HEADER)
}
