//! Joining the fragments of IP packets.

use std::{collections::VecDeque, net::IpAddr};

use super::{
    Notices,
    ip::{Fragment, IpPacket},
    limits::{FRAGMENT_LIFE, FRAGMENT_LIMIT, MAX_FRAGMENTED, MAX_FRAGMENTS},
};
use crate::{
    base::units::{Bytes, Nanos},
    tls::dissect::{Piece, Runs},
};

/// The largest payload, with room for fragments that overlap.
const MAX_STORED: usize = 2 << 16;

/// Packets that lack fragments, oldest first.
#[derive(Default)]
pub(super) struct Fragments(VecDeque<PartialPacket>);

/// A packet's payload, whole again.
pub(super) struct Joined {
    pub(super) payload: Vec<u8>,
    pub(super) missing: usize,
    /// Of all its fragments.
    pub(super) ip_bytes: Bytes,
}

struct PartialPacket {
    key: ([IpAddr; 2], u8, u32),
    since: Nanos,
    store: Vec<u8>,
    /// Each with its length on the wire, in the order of their offsets.
    pieces: Vec<(Piece, usize)>,
    length: Option<usize>,
    ip_bytes: Bytes,
}

impl Fragments {
    /// Takes in a fragment, and gives the payload that it completes.
    pub(super) fn add(
        &mut self,
        packet: &IpPacket<'_>,
        fragment: Fragment,
        (frame, now): (u64, Nanos),
        notices: &mut Notices,
    ) -> Option<Joined> {
        while self.0.pop_front_if(|oldest| now.saturating_sub(oldest.since) >= FRAGMENT_LIFE).is_some() {}
        let key = (packet.addresses()?, packet.protocol.0, fragment.id);
        let index = self.0.iter().rposition(|partial| partial.key == key).unwrap_or_else(|| {
            if self.0.len() == MAX_FRAGMENTED {
                self.0.pop_front();
                notices.note(FRAGMENT_LIMIT, frame);
            }
            let (store, pieces) = (Vec::new(), Vec::new());
            self.0.push_back(PartialPacket { key, since: now, store, pieces, length: None, ip_bytes: Bytes::ZERO });
            self.0.len() - 1
        });
        let partial = &mut self.0[index];
        partial.add(packet, fragment);
        let joined = partial.joined();
        let is_excessive = partial.pieces.len() >= MAX_FRAGMENTS || partial.store.len() > MAX_STORED;
        if is_excessive && joined.is_none() {
            notices.note(FRAGMENT_LIMIT, frame);
        }
        if is_excessive || joined.is_some() {
            self.0.remove(index);
        }
        joined
    }
}

impl PartialPacket {
    fn add(&mut self, packet: &IpPacket<'_>, fragment: Fragment) {
        let length = packet.payload.len() + packet.missing;
        if self.pieces.iter().any(|(piece, known)| (piece.offset, *known) == (fragment.offset, length)) {
            return;
        }
        let place = self.pieces.partition_point(|(piece, _)| piece.offset <= fragment.offset);
        let stored = self.store.len()..self.store.len() + packet.payload.len();
        self.pieces.insert(place, (Piece { offset: fragment.offset, stored }, length));
        self.store.extend_from_slice(packet.payload);
        self.ip_bytes += packet.ip_bytes;
        if fragment.is_last {
            self.length = Some(fragment.offset + length);
        }
    }

    fn joined(&self) -> Option<Joined> {
        let length = self.length?;
        let reach = |held: usize, (piece, length): &(Piece, usize)| {
            (piece.offset <= held).then(|| held.max(piece.offset + length))
        };
        self.pieces.iter().try_fold(0, reach)?;
        let runs = Runs::new(&self.store, self.pieces.iter().map(|(piece, _)| piece.clone()).collect());
        let payload = runs.within(0..length).to_vec();
        Some(Joined { missing: length - payload.len(), payload, ip_bytes: self.ip_bytes })
    }
}
