//! One packet number space: what waits to be sent, what is in flight, and what has been received.

use std::ops::Range;

use super::wire::{Chunk, Control, Numbers, PacketContent, SentPacket, varint};
use crate::{
    base::units::{Bytes, Nanos},
    model::trace::Resend,
};

/// The type and two integers of the longest form: no frame is begun in less room (quinn's `Crypto::SIZE_BOUND`).
const FRAME_ROOM: Bytes = Bytes(17);

#[derive(Debug, Default)]
pub(super) struct Space {
    pub(super) keys: KeyState,
    /// Written and never sent.
    pub(super) fresh: Range<Bytes>,
    /// The last one goes first.
    resends: Vec<Chunk>,
    pub(super) control: Control,
    /// Datagrams that the probe timer has asked for.
    pub(super) probes: u8,

    /// By packet number.
    pub(super) log: Vec<SentPacket>,
    /// Every packet before this one is acknowledged or lost.
    pub(super) oldest: u32,
    pub(super) largest_acknowledged: Option<u32>,
    pub(super) in_flight: Bytes,
    /// When the last packet that asked for an ACK was sent.
    pub(super) last_eliciting: Option<Nanos>,
    /// When the oldest packet that a later ACK has passed over counts as lost.
    pub(super) loss_time: Option<Nanos>,

    /// Received, and not known to have been acknowledged to the peer.
    pub(super) received: Numbers,
    pub(super) received_at: Nanos,
    pub(super) owes_ack: bool,
    /// The peer's stream up to its first gap, and the pieces beyond, last first.
    pub(super) held: Bytes,
    beyond: Vec<Range<Bytes>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum KeyState {
    #[default]
    Awaited,
    Ready,
    Discarded,
}

impl Space {
    /// Forgets everything and keeps the memory.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.log.clear();
        self.beyond.clear();
        self.abandon();
        (self.keys, self.fresh, self.control) = Default::default();
        (self.largest_acknowledged, self.received, self.received_at, self.held) = Default::default();
    }

    pub(super) fn next_number(&self) -> u32 {
        self.log.len() as u32
    }

    #[inline]
    pub(super) fn has_frames(&self) -> bool {
        !self.fresh.is_empty() || !self.resends.is_empty() || !self.control.is_empty()
    }

    #[inline]
    pub(super) fn has_output(&self) -> bool {
        self.owes_ack || self.probes > 0 || self.has_frames()
    }

    /// The packets that are neither acknowledged nor lost.
    pub(super) fn outstanding(&mut self) -> impl Iterator<Item = &mut SentPacket> {
        self.log[self.oldest as usize..].iter_mut().filter(|packet| !packet.is_acknowledged)
    }

    /// Gives up what is queued and in flight.
    #[inline]
    pub(super) fn abandon(&mut self) {
        self.resends.clear();
        self.fresh.start = self.fresh.end;
        self.oldest = self.next_number();
        (self.in_flight, self.probes, self.owes_ack, self.last_eliciting, self.loss_time) = Default::default();
    }

    /// Queues frames ahead of all that wait.
    pub(super) fn send_again(&mut self, content: PacketContent, cause: Resend) {
        self.resends.extend(content.chunks().rev().map(|chunk| Chunk { resend: Some(cause), ..*chunk }));
        self.control.add(content.control);
    }

    /// A probe carries waiting frames, or else those of the oldest packet in flight (RFC 9002, 6.2.4).
    pub(super) fn prepare_probe(&mut self) {
        if self.has_frames() {
            return;
        }
        let oldest = self.outstanding().find(|packet| !packet.is_resent && !packet.content.is_empty());
        if let Some(packet) = oldest {
            packet.is_resent = true;
            let content = packet.content;
            self.send_again(content, Resend::Timeout);
        }
    }

    /// The next frame of stream bytes that fits in `room`, which it takes from.
    #[inline]
    pub(super) fn take_chunk(&mut self, room: &mut Bytes) -> Option<Chunk> {
        if *room <= FRAME_ROOM {
            return None;
        }
        // The type, the offset, and two bytes kept for the length (RFC 9000, 19.6).
        let fitting = |start: Bytes, length: Bytes| length.min(*room - Bytes(3) - varint(start.0)).0 as u16;
        let chunk = if let Some(waiting) = self.resends.last_mut() {
            let chunk = Chunk { length: fitting(waiting.wire().start, Bytes(waiting.length.into())), ..*waiting };
            waiting.start += u32::from(chunk.length);
            waiting.length -= chunk.length;
            self.resends.pop_if(|waiting| waiting.length == 0);
            chunk
        } else if self.fresh.is_empty() {
            return None;
        } else {
            let Range { start, end } = self.fresh;
            let chunk = Chunk { start: start.0 as u32, length: fitting(start, end - start), resend: None };
            self.fresh.start += Bytes(chunk.length.into());
            chunk
        };
        *room -= Bytes(1) + varint(chunk.start.into()) + varint(chunk.length.into()) + Bytes(chunk.length.into());
        Some(chunk)
    }

    #[inline]
    pub(super) fn reassemble(&mut self, wire: Range<Bytes>) {
        if wire.start > self.held {
            let place = self.beyond.partition_point(|piece| piece.start > wire.start);
            self.beyond.insert(place, wire);
            return;
        }
        self.held = self.held.max(wire.end);
        while let Some(piece) = self.beyond.pop_if(|piece| piece.start <= self.held) {
            self.held = self.held.max(piece.end);
        }
    }
}
