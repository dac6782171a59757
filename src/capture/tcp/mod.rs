//! The table of TCP connections: each is kept until its handshake is over, then read and handed on.

mod ciphertext;
mod flow;
mod missed;
mod novelty;
mod offload;
mod segment;
mod timeline;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use flow::{TcpFlow, Verdict};
use rustc_hash::FxHashMap;
use segment::CapturedSegment;

use super::{
    Connection, Envelope, Notices,
    ip::IpPacket,
    limits::{FLOW_LIMIT, IDLE_LIFE, MAX_OPEN_BYTES, MAX_OPEN_FLOWS, MAX_PAST_FLOWS, MIN_PAST_FLOWS, OPEN_LIMIT},
    link::big,
};
use crate::{base::units::Nanos, tls::dissect::KeyLog};

/// A connection's two ends, the lesser first. As numbers they are quick to hash and to compare.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Ends {
    addresses: [[u64; 2]; 2],
    ports: [u16; 2],
    is_ipv6: bool,
}

#[derive(Default)]
pub(super) struct TcpFlows {
    open: FxHashMap<Ends, Box<TcpFlow>>,
    past: FxHashMap<Ends, Fingerprint>,
    /// Flows whose addresses a new connection has taken over.
    displaced: Vec<TcpFlow>,
    /// The size of `past` when it was last pruned.
    pruned_at: usize,
    held_bytes: usize,
    tally: FlowCounts,
    /// The next stream number, and the first of the file that is being read.
    numbered: u64,
    first_of_file: u64,
}

/// The TCP connections of a capture, and why some show no handshake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FlowCounts {
    pub(crate) connections: u64,
    pub(crate) without_data: u64,
    pub(crate) payload_cut: u64,
    pub(crate) already_encrypted: u64,
    pub(crate) not_tls: u64,
}

/// What tells a connection from the next one between the same addresses.
#[derive(Clone, Copy)]
struct Fingerprint {
    initial_sequence: [Option<u32>; 2],
    has_data: bool,
    last_seen: Nanos,
    /// The number that it was last given. Wireshark gives it another in each file that it reaches into.
    number: u64,
}

impl TcpFlows {
    /// `None` if the header is cut or malformed.
    pub(super) fn take(&mut self, envelope: Envelope, packet: &IpPacket<'_>, keeps_ciphertext: bool) -> Option<()> {
        let (ends, end) = Ends::of(packet)?;
        let (segment, payload) = CapturedSegment::parse(envelope, end, packet)?;
        if let Some(flow) = self.open.get_mut(&ends) {
            if flow.identity.admits(&segment) {
                flow.identity.renumber(self.first_of_file, &mut self.numbered);
                self.held_bytes += flow.push(segment, payload, keeps_ciphertext);
                return Some(());
            }
        } else if let Some(identity) = self.past.get_mut(&ends)
            && identity.admits(&segment)
        {
            identity.renumber(self.first_of_file, &mut self.numbered);
            return Some(());
        }
        let number = self.numbered;
        let mut identity = Fingerprint { initial_sequence: [None; 2], has_data: false, last_seen: envelope.at, number };
        identity.admits(&segment);
        let mut flow = Box::new(TcpFlow::new(ends, number, identity, &segment));
        self.tally.connections += 1;
        self.numbered += 1;
        self.held_bytes += flow.push(segment, payload, keeps_ciphertext);
        self.displaced.extend(self.open.insert(ends, flow).map(|flow| *flow));
        Some(())
    }

    /// Files an ICMP message under the connection that it quotes, as if the peer had sent it.
    pub(super) fn take_too_big(&mut self, envelope: Envelope, mtu: u16, quoted: &IpPacket<'_>) {
        if let Some((ends, end)) = Ends::of(quoted)
            && let Some(flow) = self.open.get_mut(&ends)
        {
            let mut message = CapturedSegment::empty(envelope, 1 - end);
            message.too_big = Some(mtu);
            self.held_bytes += flow.push(message, &[], false);
        }
    }

    /// Hands on the connections that are over by `now`.
    pub(super) fn sweep(&mut self, now: Nanos, keys: &KeyLog, notices: &mut Notices, each: &mut dyn FnMut(Connection)) {
        let cutoff = self.eviction_cutoff();
        let mut conclude = |flow: &mut TcpFlow, forced: bool, notices: &mut Notices| {
            let Some(verdict) = flow.examine(now, forced, keys) else { return false };
            self.held_bytes -= flow.held_bytes();
            match verdict {
                Verdict::Handshake(connection) => {
                    if connection.artifacts.limited {
                        notices.note(FLOW_LIMIT, connection.first_frame);
                    }
                    each(*connection);
                }
                Verdict::WithoutData => self.tally.without_data += 1,
                Verdict::PayloadCut => self.tally.payload_cut += 1,
                Verdict::AlreadyEncrypted => self.tally.already_encrypted += 1,
                Verdict::NotTls => self.tally.not_tls += 1,
            }
            true
        };
        for mut flow in self.displaced.drain(..) {
            conclude(&mut flow, true, notices);
        }
        let is_forced = |flow: &TcpFlow| flow.identity.idle(now) >= IDLE_LIFE;
        let is_evicted = |flow: &TcpFlow| flow.stream < cutoff && now != Nanos::NEVER;
        let due = self.open.iter_mut().filter(|(_, flow)| is_forced(flow) || is_evicted(flow) || flow.is_due(now));
        let mut due: Vec<_> = due.map(|(&ends, flow)| (flow.stream, ends, flow)).collect();
        // In the order of the report, which is also nearly that of memory.
        due.sort_unstable_by_key(|&(stream, ..)| stream);
        let mut over = Vec::with_capacity(due.len());
        for (_, ends, flow) in due {
            let mut is_over = conclude(flow, is_forced(flow), notices);
            if !is_over && is_evicted(flow) {
                notices.note(OPEN_LIMIT, flow.first_frame());
                is_over = conclude(flow, true, notices);
            }
            if is_over {
                flow.release();
                over.push(ends);
            }
        }
        for ends in over {
            self.past.extend(self.open.remove(&ends).map(|flow| (ends, flow.identity)));
        }
        self.prune_past(now);
    }

    /// Gives the first stream number of the file that starts here.
    pub(super) fn begin_file(&mut self) -> u64 {
        self.first_of_file = self.numbered;
        self.numbered
    }

    /// Later packets start new connections, whatever their addresses.
    pub(super) fn forget_past(&mut self) {
        self.past.clear();
    }

    pub(super) fn needs_sweep(&self) -> bool {
        self.open.len() > MAX_OPEN_FLOWS || self.held_bytes > MAX_OPEN_BYTES
    }

    pub(super) fn open_count(&self) -> usize {
        self.open.len()
    }

    pub(super) fn tally(&self) -> FlowCounts {
        self.tally
    }

    /// Past a limit, the older half of the streams must go: those below this number.
    fn eviction_cutoff(&self) -> u64 {
        let mut streams: Vec<u64> = Vec::new();
        if self.needs_sweep() {
            streams.extend(self.open.values().map(|flow| flow.stream));
            streams.sort_unstable();
        }
        streams.get(streams.len() / 2).map_or(0, |stream| stream + 1)
    }

    /// Forgets silent connections only when there are many, so that stream numbers stay Wireshark's.
    fn prune_past(&mut self, now: Nanos) {
        if self.past.len() > (2 * self.pruned_at).clamp(MIN_PAST_FLOWS, MAX_PAST_FLOWS) {
            self.past.retain(|_, identity| identity.idle(now) < IDLE_LIFE);
            if self.past.len() > MAX_PAST_FLOWS / 2 {
                let mut times: Vec<Nanos> = self.past.values().map(|identity| identity.last_seen).collect();
                let (_, &mut median, _) = times.select_nth_unstable(self.past.len() / 2);
                self.past.retain(|_, identity| identity.last_seen > median);
            }
            self.pruned_at = self.past.len();
        }
    }
}

impl Fingerprint {
    /// Whether the segment belongs to this connection, which then learns from it.
    fn admits(&mut self, segment: &CapturedSegment) -> bool {
        if segment.is_syn() {
            let (own, peer) = (segment.end, 1 - segment.end);
            let (known, answered) = (self.initial_sequence[own], segment.ack.map(|ack| ack.wrapping_sub(1)));
            let fits = match answered {
                _ if known == Some(segment.sequence) => true,
                None => known.is_none() && !self.has_data,
                // A server that keeps no state may answer each copy of a SYN with another number.
                Some(_) => !self.has_data || answered == self.initial_sequence[peer],
            };
            if !fits {
                return false;
            }
            self.initial_sequence[own] = Some(segment.sequence);
            self.initial_sequence[peer] = self.initial_sequence[peer].or(answered);
        } else {
            self.has_data |= segment.length > 0;
        }
        self.last_seen = segment.envelope.at;
        true
    }

    fn renumber(&mut self, first_of_file: u64, next: &mut u64) {
        if self.number < first_of_file {
            (self.number, *next) = (*next, *next + 1);
        }
    }

    /// Time may also jump back, where files were appended to one another.
    fn idle(&self, now: Nanos) -> Nanos {
        Nanos(now.0.abs_diff(self.last_seen.0))
    }
}

impl Ends {
    /// The connection of a segment, and which of its ends sent it.
    #[inline]
    fn of(packet: &IpPacket<'_>) -> Option<(Self, usize)> {
        let halves = |address: &[u8]| match address.as_chunks() {
            (&[high, low], _) => Some([high, low].map(u64::from_be_bytes)),
            _ => Some([0, u32::from_be_bytes(*address.first_chunk()?).into()]),
        };
        let source = (halves(packet.source)?, big(packet.payload, 0)?);
        let destination = (halves(packet.destination)?, big(packet.payload, 2)?);
        let (first, second, end) =
            if source <= destination { (source, destination, 0) } else { (destination, source, 1) };
        let is_ipv6 = packet.is_ipv6();
        Some((Self { addresses: [first.0, second.0], ports: [first.1, second.1], is_ipv6 }, end))
    }

    fn address(&self, end: usize) -> SocketAddr {
        let [high, low] = self.addresses[end];
        let address = match self.is_ipv6 {
            true => IpAddr::V6(Ipv6Addr::from_bits(u128::from(high) << 64 | u128::from(low))),
            false => IpAddr::V4(Ipv4Addr::from_bits(low as u32)),
        };
        SocketAddr::new(address, self.ports[end])
    }
}
