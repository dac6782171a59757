//! QUIC connections from UDP datagrams.
//!
//! A connection's datagrams are kept until its handshake is over and then read level by level,
//! so their order does not matter, nor whether the keys come before them in the file.

mod estimate;
mod flights;
mod frames;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzzing;
mod header;
mod layout;
mod protection;
mod reading;
mod sightings;
mod stream;
#[cfg(all(test, feature = "cli"))]
mod tests;

use std::{collections::HashMap, net::SocketAddr, ops::RangeInclusive};

use header::{Long, LongKind};
use protection::PacketOpener;
use smallvec::SmallVec;

use super::{Connection, Datagram, Envelope, Notice, Notices};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::Stream,
        network::{BySide, Side},
    },
    tls::dissect::KeyLog,
};

/// What is kept of one connection, and of all that are open.
const MAX_FRAMES: usize = 4_096;
const MAX_BYTES: Bytes = Bytes(4 << 20);
const MAX_OPEN_BYTES: Bytes = Bytes(128 << 20);
/// Connections that are open between one pair of sockets, and connection IDs of one connection's server.
const MAX_ALIKE: usize = 64;
/// Frames without a long header that are kept: enough for the tickets and the first ACKs.
const MAX_LATER_FRAMES: usize = 32;
/// A handshake that has been silent for this long has failed: twice the usual idle time-out.
const LONGEST_SILENCE: Nanos = Nanos::secs(60);

const MALFORMED: Notice =
    Notice { code: "malformed-quic-packet", noun: "QUIC packet", text: "skipped: malformed, or not authentic" };
const UNPLACED: Notice = Notice {
    code: "quic-no-initial",
    noun: "QUIC Initial",
    text: "skipped: damaged, or the client's first Initial is not in the capture",
};
const CUT: Notice = Notice {
    code: "quic-cut",
    noun: "QUIC Initial",
    text: "skipped: cut by the snap length, and only whole packets can be decrypted",
};
const CONNECTION_LIMIT: Notice = Notice {
    code: "limit-quic-connection",
    noun: "QUIC handshake",
    text: "read only in part: past 4,096 frames, 4 MiB, or 1 MiB of messages at one level",
};
const OPEN_LIMIT: Notice = Notice {
    code: "limit-quic-open",
    noun: "QUIC connection",
    text: "ended early: over 128 MiB were open at once, or over 64 connections between two sockets",
};

/// What a datagram shows beyond its spans.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct QuicDetail {
    /// Without the malformed ones. A Retry has none.
    pub(crate) packets: Vec<QuicPacket>,
    /// The length of the token in a client's Initial or in a Retry.
    pub(crate) token: Bytes,
}

/// One packet of a datagram. Without its keys, only the level and the size are known.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct QuicPacket {
    /// 0-RTT packets count as 1-RTT, whose numbers they share.
    pub(crate) level: Stream,
    pub(crate) size: Bytes,
    pub(crate) number: Option<u64>,
    /// The peer's packets of this level that it acknowledges, highest first.
    pub(crate) acknowledged: Vec<RangeInclusive<u64>>,
}

/// The QUIC connections that are still open.
#[derive(Default)]
pub(super) struct QuicFlows {
    /// By client and server, oldest first. One socket may carry many connections.
    open: HashMap<(SocketAddr, SocketAddr), Vec<QuicFlow>>,
    /// Ended by a limit, and not yet handed on.
    ended: Vec<QuicFlow>,
    open_bytes: Bytes,
    pub(super) started: u64,
}

/// The frames of one connection, as captured.
struct QuicFlow {
    stream: u64,
    addresses: BySide<SocketAddr>,
    client_id: ConnectionId,
    /// Every ID that the server has gone by. Initial keys come from the first, or from a Retry's.
    server_ids: Vec<ConnectionId>,
    frames: Vec<UdpFrame>,
    bytes: Bytes,
    later_frames: usize,
    client_has_finished: bool,
    last_long_header: Nanos,
    is_limited: bool,
    has_ended_early: bool,
}

type ConnectionId = SmallVec<[u8; header::LONGEST_ID]>;

/// One UDP payload, which offload may have joined from several.
struct UdpFrame {
    from: Side,
    envelope: Envelope,
    payload: Vec<u8>,
    /// On the wire.
    length: usize,
}

impl QuicFlows {
    /// Takes each UDP datagram of the capture, and says whether it was QUIC.
    pub(super) fn take(&mut self, datagram: &Datagram<'_>, _keys: &KeyLog, notices: &mut Notices) -> bool {
        let long = Long::parse(datagram.payload);
        let initial = long.filter(|long| long.kind == LongKind::Initial);
        let sockets = (datagram.source, datagram.destination);
        if let Some(initial) = initial
            && !self.knows(sockets, &initial)
            && is_clients_first(&initial, datagram.payload)
        {
            self.start(datagram, &initial, notices);
        }
        let Some((flow, from)) = self.find(sockets, long.as_ref(), datagram.payload) else {
            // Other protocols have such first bytes by chance, but not with a length that fits too.
            let Some(initial) = initial.filter(|initial| Bytes::from(initial.length) <= datagram.length) else {
                return false;
            };
            notices.note(if initial.length > datagram.payload.len() { CUT } else { UNPLACED }, datagram.envelope.frame);
            return true;
        };
        let kept = flow.keep(datagram, from, long.as_ref());
        self.open_bytes += kept;
        true
    }

    /// Hands on the connections that are over by `now`. It is called now and then, and at last with `Nanos::NEVER`.
    pub(super) fn sweep(&mut self, now: Nanos, keys: &KeyLog, notices: &mut Notices, each: &mut dyn FnMut(Connection)) {
        self.end_where(|flow| flow.is_over(now));
        if self.open_bytes > MAX_OPEN_BYTES {
            let mut streams: Vec<u64> = self.open.values().flatten().map(|flow| flow.stream).collect();
            streams.sort_unstable();
            let (median, over) = (streams[streams.len() / 2], self.ended.len());
            self.end_where(|flow| flow.stream <= median);
            for flow in self.ended[over..].iter_mut().filter(|flow| !flow.client_has_finished) {
                flow.end_early(notices);
            }
        }
        self.ended.sort_by_key(|flow| flow.stream);
        self.ended.drain(..).filter_map(|flow| flow.into_connection(keys, notices)).for_each(each);
    }

    fn end_where(&mut self, is_over: impl Fn(&QuicFlow) -> bool) {
        self.open.retain(|_, flows| {
            self.ended.extend(flows.extract_if(.., |flow| is_over(flow)));
            !flows.is_empty()
        });
        self.open_bytes = self.open.values().flatten().map(|flow| flow.bytes).sum();
    }

    fn knows(&self, sockets: (SocketAddr, SocketAddr), initial: &Long<'_>) -> bool {
        self.open.get(&sockets).is_some_and(|flows| flows.iter().any(|flow| flow.claims(Side::Client, initial)))
    }

    fn start(&mut self, datagram: &Datagram<'_>, initial: &Long<'_>, notices: &mut Notices) {
        let flows = self.open.entry((datagram.source, datagram.destination)).or_default();
        if flows.len() == MAX_ALIKE {
            let oldest = self.ended.push_mut(flows.remove(0));
            if !oldest.client_has_finished {
                oldest.end_early(notices);
            }
        }
        flows.push(QuicFlow {
            stream: self.started,
            addresses: BySide::from_fn(
                |side| if side == Side::Client { datagram.source } else { datagram.destination },
            ),
            client_id: initial.source.into(),
            server_ids: vec![initial.destination.into()],
            frames: Vec::new(),
            bytes: Bytes::ZERO,
            later_frames: 0,
            client_has_finished: false,
            last_long_header: datagram.envelope.at,
            is_limited: false,
            has_ended_early: false,
        });
        self.started += 1;
    }

    /// The connection that the IDs name, or else the latest between these sockets: later IDs are agreed in secret.
    fn find(
        &mut self,
        (source, destination): (SocketAddr, SocketAddr),
        long: Option<&Long<'_>>,
        payload: &[u8],
    ) -> Option<(&mut QuicFlow, Side)> {
        let ways = [((source, destination), Side::Client), ((destination, source), Side::Server)];
        let mut candidates = ways.into_iter().flat_map(|(sockets, from)| {
            let flows = self.open.get(&sockets).map_or(&[][..], Vec::as_slice).iter().enumerate().rev();
            flows.map(move |(index, flow)| (sockets, index, flow, from))
        });
        let named = candidates.clone().find(|&(_, _, flow, from)| match long {
            Some(long) => flow.claims(from, long),
            None => flow.ids_of(from.peer()).iter().any(|id| header::is_short(payload, id)),
        });
        let (sockets, index, _, from) = named.or_else(|| candidates.next())?;
        Some((&mut self.open.get_mut(&sockets)?[index], from))
    }
}

/// Whether an Initial opens with the client's keys for its own destination, as only the first ones do.
fn is_clients_first(initial: &Long<'_>, payload: &[u8]) -> bool {
    let opened = payload.get(..initial.length).and_then(|packet| {
        PacketOpener::initial(initial.version, initial.destination, Side::Client)?.open(packet, initial.number_at, 0)
    });
    opened.is_some()
}

impl QuicFlow {
    fn ids_of(&self, side: Side) -> &[ConnectionId] {
        match side {
            Side::Client => std::slice::from_ref(&self.client_id),
            Side::Server => &self.server_ids,
        }
    }

    fn claims(&self, from: Side, long: &Long<'_>) -> bool {
        let is_to_known_id = self.ids_of(from.peer()).iter().any(|id| **id == *long.destination);
        // The answer to a Retry that the capture does not hold.
        let is_retried = from == Side::Client && !long.token.is_empty() && !self.client_id.is_empty();
        is_to_known_id || is_retried && *self.client_id == *long.source
    }

    /// Keeps a datagram that belongs to the handshake, and returns the memory that this takes.
    fn keep(&mut self, datagram: &Datagram<'_>, from: Side, long: Option<&Long<'_>>) -> Bytes {
        if let Some(long) = long {
            self.last_long_header = datagram.envelope.at;
            let id = if from == Side::Server { long.source } else { long.destination };
            if self.server_ids.len() < MAX_ALIKE && !self.server_ids.iter().any(|known| **known == *id) {
                self.server_ids.push(id.into());
            }
        } else {
            self.client_has_finished |=
                from == Side::Client && datagram.payload.first().is_some_and(|first| first & 0x80 == 0);
            self.later_frames += 1;
            if self.later_frames > MAX_LATER_FRAMES {
                return Bytes::ZERO;
            }
        }
        if self.frames.len() == MAX_FRAMES || self.bytes > MAX_BYTES {
            self.is_limited = true;
            return Bytes::ZERO;
        }
        let (payload, length) = (datagram.payload.to_vec(), datagram.length.as_usize().max(datagram.payload.len()));
        let memory = Bytes::from(payload.len() + size_of::<UdpFrame>());
        self.frames.push(UdpFrame { from, envelope: datagram.envelope, payload, length });
        self.bytes += memory;
        memory
    }

    /// After the client's first 1-RTT datagram only its Finished can still be sent again, and that within a few
    /// round trips. The handshake so far has taken one at least.
    fn is_over(&self, now: Nanos) -> bool {
        let taken =
            self.frames.first().map_or(Nanos::ZERO, |first| self.last_long_header.saturating_sub(first.envelope.at));
        let silence =
            if self.client_has_finished { taken.min(LONGEST_SILENCE) * 8 + Nanos::secs(1) } else { LONGEST_SILENCE };
        now == Nanos::NEVER || now.saturating_sub(self.last_long_header) > silence.min(LONGEST_SILENCE)
    }

    fn end_early(&mut self, notices: &mut Notices) {
        notices.note(OPEN_LIMIT, self.frames.first().map_or(0, |frame| frame.envelope.frame));
        self.has_ended_early = true;
    }
}
