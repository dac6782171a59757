//! One connection under two pairs of addresses, as a capture on both sides of a NAT shows it.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{Connection, limits::IDLE_LIFE};
use crate::{base::units::Nanos, model::network::Side};

/// A router's queue holds a packet for less than this.
const FORWARDING: Nanos = Nanos::secs(1);
/// So many connections are remembered however old they are.
const MIN_REMEMBERED: usize = 4_096;

/// What a NAT leaves alone: the start of the ClientHello's random, and the SYN's sequence number.
/// A proxy that passes the hello on has a SYN of its own.
type Mark = (Option<[u8; 8]>, Option<u32>);

/// The connections so far, each with the time and the TTL of its first packet.
#[derive(Default)]
pub(super) struct Twins {
    seen: FxHashMap<Mark, (Nanos, u8)>,
    pruned_at: usize,
}

impl Twins {
    /// Whether it was seen before, on the other side of a router: that lowers the TTL.
    pub(super) fn is_known(&mut self, connection: &Connection) -> bool {
        let random = connection.tls.hello.as_ref().and_then(|hello| hello.random?.first_chunk().copied());
        let mark = (random, connection.syn[Side::Client].map(|syn| syn.initial_sequence));
        let Some(first) = connection.packets.first().filter(|_| mark != (None, None)) else { return false };
        let is_near = |other: Nanos, within: Nanos| other.0.abs_diff(connection.started.0) < within.0;
        if self.seen.len() > MIN_REMEMBERED.max(2 * self.pruned_at) {
            self.seen.retain(|_, (started, _)| is_near(*started, IDLE_LIFE * 2));
            self.pruned_at = self.seen.len();
        }
        match self.seen.entry(mark) {
            Entry::Occupied(known) if is_near(known.get().0, FORWARDING) && known.get().1 != first.ttl => true,
            entry => {
                entry.insert_entry((connection.started, first.ttl));
                false
            }
        }
    }
}
