//! The bounds on what reading a capture may hold. docs/captures.md states them.

use super::Notice;
use crate::base::units::Nanos;

/// Twice the largest frame of Linux's BIG TCP.
pub(super) const MAX_FRAME: usize = 1 << 20;
/// A pcapng block, which may hold a whole key log.
pub(super) const MAX_BLOCK: usize = 32 << 20;
pub(super) const MAX_INTERFACES: usize = 1 << 16;
/// Headers around one packet: tags, labels, tunnels and IP itself.
pub(super) const MAX_LAYERS: usize = 32;

/// IP packets that wait for more fragments.
pub(super) const MAX_FRAGMENTED: usize = 256;
/// Enough for the largest IP packet over the smallest MTU in use.
pub(super) const MAX_FRAGMENTS: usize = 128;
/// Linux's `ipfrag_time`.
pub(super) const FRAGMENT_LIFE: Nanos = Nanos::secs(30);

/// The bytes before TLS starts, from either side.
pub(super) const MAX_PREAMBLE: usize = 64 << 10;
/// What one connection may send before its handshake is over.
pub(super) const MAX_FLOW_BYTES: usize = 8 << 20;
pub(super) const MAX_FLOW_PACKETS: usize = 32_768;

/// Connections whose handshake is not over.
pub(super) const MAX_OPEN_FLOWS: usize = 40_000;
pub(super) const MAX_OPEN_BYTES: usize = 512 << 20;
/// Connections that are remembered only so that their later packets start no new stream.
pub(super) const MAX_PAST_FLOWS: usize = 1_000_000;
/// So many of those are kept however long they have been silent.
pub(super) const MIN_PAST_FLOWS: usize = 200_000;
/// Longer than TCP's longest wait between two retransmissions, which is 120 s on Linux.
pub(super) const IDLE_LIFE: Nanos = Nanos::secs(300);

pub(super) const FLOW_LIMIT: Notice = Notice {
    code: "limit-handshake",
    noun: "handshake",
    text: "read only in part: the limit is 8 MiB and 32,768 packets for each",
};
pub(super) const OPEN_LIMIT: Notice = Notice {
    code: "limit-open-flows",
    noun: "connection",
    text: "given up early: the limit is 40,000 unfinished ones, holding 512 MiB",
};
pub(super) const FRAGMENT_LIMIT: Notice = Notice {
    code: "limit-fragments",
    noun: "fragmented packet",
    text: "given up: the limit is 256 at a time, of 128 fragments each",
};
pub(super) const MESSAGE_LIMIT: Notice = Notice {
    code: "limit-decompression",
    noun: "compressed certificate",
    text: "left unread: the limit is 4 MiB when decompressed",
};
