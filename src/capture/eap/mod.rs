//! EAP-TLS authentications, from RADIUS or EAPOL. Their fragments are joined into two streams, which are read as TCP's.

#[cfg(test)]
mod tests;
mod wire;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wire::{Body, EapPacket, Radius};

use super::{Artifacts, Connection, Datagram, Detail, Envelope, Notice, Notices, Novelty, Sighting, clock};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::Stream,
        network::{BySide, Side, Transport},
        trace::{Packet, PacketKind, Resend, Span},
    },
    tls::dissect::{self, KeyLog, Piece, Runs, Sent, Turn},
};

/// Five times what the most patient supplicant sends and receives.
const MAX_PACKETS: usize = 1_000;
const MAX_OPEN_BYTES: usize = 128 << 20;
/// Twice as long as an access point waits.
const LONGEST_SILENCE: Nanos = Nanos::secs(60);
/// EAPOL has no addresses.
const NOWHERE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);

const MALFORMED: Notice = Notice { code: "malformed-eap", noun: "EAP packet", text: "skipped: malformed or cut" };
const LIMIT: Notice = Notice {
    code: "limit-eap",
    noun: "EAP authentication",
    text: "read only in part: the limit is 1,000 packets for each, and 128 MiB for all",
};

/// What only an authentication has.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct EapFacts {
    /// The supplicant's address or name, raw from the wire.
    pub(crate) station: String,
    pub(crate) is_over_radius: bool,
    /// The longest flight that each side announced.
    pub(crate) announced: BySide<Bytes>,
    /// The frames of first IP fragments whose datagram never became whole, since that side's last one that did.
    pub(crate) broken: BySide<Vec<u64>>,
}

/// The access point, the server and the station.
type Key = (IpAddr, SocketAddr, Vec<u8>);

#[derive(Default)]
pub(super) struct EapSessions {
    open: FxHashMap<Key, Authentication>,
    /// By both sockets and the identifier of the request.
    asked: FxHashMap<(SocketAddr, SocketAddr, u8), Key>,
    /// On a wire, requests go to a group address. They belong to the supplicant that spoke last.
    last_supplicant: Vec<u8>,
    ended: Vec<Authentication>,
    open_bytes: usize,
    pub(super) started: u64,
}

struct Authentication {
    stream: u64,
    addresses: BySide<SocketAddr>,
    facts: EapFacts,
    envelopes: Vec<Envelope>,
    packets: Vec<Sighting>,
    streams: BySide<Vec<u8>>,
    turns: BySide<Vec<Turn>>,
    /// Each side's last identifier, with the place of its packet.
    last: BySide<Option<(u8, usize)>>,
    is_limited: bool,
}

impl EapSessions {
    /// Says whether it is RADIUS. With `is_first_fragment`, the rest of the datagram is yet to come.
    pub(super) fn take_radius(
        &mut self,
        datagram: &Datagram<'_>,
        is_first_fragment: bool,
        notices: &mut Notices,
    ) -> bool {
        let Datagram { envelope, source, destination, .. } = *datagram;
        let Some(radius) = Radius::parse(datagram.payload) else { return false };
        let key = match radius.code {
            Radius::REQUEST if !radius.eap.is_empty() => Some((source.ip(), destination, radius.station.to_vec())),
            _ => self.asked.get(&(destination, source, radius.id)).cloned(),
        };
        let Some(key) = key else { return false };
        if is_first_fragment {
            let from = if radius.code == Radius::REQUEST { Side::Client } else { Side::Server };
            let frames = self
                .open
                .get_mut(&key)
                .map(|it| &mut it.facts.broken[from])
                .filter(|frames| frames.len() < MAX_PACKETS);
            frames.into_iter().for_each(|frames| frames.push(envelope.frame));
            return true;
        }
        let verdict = |body| Some(EapPacket { from: Side::Server, id: 0, body });
        let eap = match radius.code {
            Radius::ACCEPT => verdict(Body::Success),
            Radius::REJECT => verdict(Body::Failure),
            _ => EapPacket::parse(&radius.eap).filter(|_| radius.is_whole),
        };
        match eap {
            Some(eap) => {
                if radius.code == Radius::REQUEST {
                    self.asked.insert((source, destination, radius.id), key.clone());
                }
                self.take(key, BySide::new(source, destination), &eap, envelope, datagram.length);
            }
            // Other protocols start so by chance, but not with a session of their own.
            None if self.open.contains_key(&key) => notices.note(MALFORMED, envelope.frame),
            None => return false,
        }
        true
    }

    /// `addresses` are the link's destination and source.
    pub(super) fn take_eapol(
        &mut self,
        frame: &[u8],
        addresses: [&[u8]; 2],
        envelope: Envelope,
        notices: &mut Notices,
    ) {
        let Some(packet) = wire::in_eapol(frame) else { return };
        let Some(eap) = EapPacket::parse(packet) else { return notices.note(MALFORMED, envelope.frame) };
        let name = |address: &[u8]| {
            address.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":").into_bytes()
        };
        let station = match (eap.from, addresses) {
            (Side::Client, [_, source]) => name(source),
            (Side::Server, [destination @ [first, ..], _]) if first & 1 == 0 => name(destination),
            (Side::Server, _) => self.last_supplicant.clone(),
        };
        self.last_supplicant.clone_from(&station);
        self.take((NOWHERE.ip(), NOWHERE, station), BySide::both(NOWHERE), &eap, envelope, Bytes::of(packet));
    }

    fn take(
        &mut self,
        key: Key,
        addresses: BySide<SocketAddr>,
        eap: &EapPacket<'_>,
        envelope: Envelope,
        length: Bytes,
    ) {
        let is_repeat =
            |session: &Authentication| session.streams[Side::Client].is_empty() && session.repeated(eap).is_some();
        let starts = match eap.body {
            Body::Identity => !self.open.get(&key).is_some_and(is_repeat),
            // A ClientHello, in a capture that began after the identity.
            Body::Tls { data: [22, 3, _, _, _, 1, ..], .. } => !self.open.contains_key(&key),
            _ => false,
        };
        if starts && eap.from == Side::Client {
            let station = String::from_utf8_lossy(&key.2).into();
            let facts = EapFacts { station, is_over_radius: key.1 != NOWHERE, ..EapFacts::default() };
            let (envelopes, packets, streams, turns, last) = Default::default();
            let session = Authentication {
                stream: self.started,
                addresses,
                facts,
                envelopes,
                packets,
                streams,
                turns,
                last,
                is_limited: false,
            };
            self.ended.extend(self.open.insert(key.clone(), session));
            (self.started, self.open_bytes) = (self.started + 1, self.open_bytes + size_of::<Authentication>());
        }
        if let Some(session) = self.open.get_mut(&key) {
            session.push(eap, envelope, length);
            self.open_bytes += length.as_usize() + size_of::<Sighting>();
        }
    }

    pub(super) fn needs_sweep(&self) -> bool {
        self.open_bytes > MAX_OPEN_BYTES
    }

    /// Hands on the authentications that are over by `now`.
    pub(super) fn sweep(&mut self, now: Nanos, keys: &KeyLog, notices: &mut Notices, each: &mut dyn FnMut(Connection)) {
        let is_full = self.needs_sweep();
        let is_over = |session: &mut Authentication| {
            let has_verdict = session.packets.last().is_some_and(|last| last.packet.kind.is_verdict());
            let is_over = has_verdict
                || session.envelopes.last().is_none_or(|last| now.0.abs_diff(last.at.0) > LONGEST_SILENCE.0);
            session.is_limited |= is_full && !is_over;
            is_over || is_full
        };
        self.ended.extend(self.open.extract_if(|_, session| is_over(session)).map(|(_, session)| session));
        self.asked.retain(|_, key| self.open.contains_key(key));
        let held = |it: &Authentication| {
            it.packets.iter().map(|seen| seen.packet.payload.as_usize() + size_of::<Sighting>()).sum::<usize>()
        };
        self.open_bytes = self.open.values().map(held).sum();
        for connection in self.ended.drain(..).filter_map(|session| session.into_connection(keys)) {
            if connection.artifacts.limited {
                notices.note(LIMIT, connection.first_frame);
            }
            each(connection);
        }
    }
}

impl Authentication {
    /// The place of the packet that this one repeats (RFC 3748, 4.1).
    fn repeated(&self, eap: &EapPacket<'_>) -> Option<usize> {
        let is_verdict = matches!(eap.body, Body::Success | Body::Failure);
        self.last[eap.from].filter(|&(id, _)| id == eap.id && !is_verdict).map(|(_, place)| place)
    }

    fn push(&mut self, eap: &EapPacket<'_>, envelope: Envelope, length: Bytes) {
        self.is_limited |= self.packets.len() == MAX_PACKETS;
        if self.is_limited {
            return;
        }
        let from = eap.from;
        let (kind, spans, resend) = match (self.repeated(eap), &eap.body) {
            (Some(first), _) => {
                (self.packets[first].packet.kind, self.packets[first].packet.spans.clone(), Some(Resend::Timeout))
            }
            (None, &Body::Tls { length, data: data @ [_, ..], .. }) => {
                (PacketKind::Data, self.append(from, data, length), None)
            }
            (None, Body::Identity) => (PacketKind::Identity, SmallVec::new(), None),
            (None, Body::Success) => (PacketKind::Accept, SmallVec::new(), None),
            (None, Body::Failure) => (PacketKind::Reject, SmallVec::new(), None),
            (None, Body::Tls { .. } | Body::Other) => (PacketKind::Ack, SmallVec::new(), None),
        };
        self.facts.broken[from].clear();
        let (ip_bytes, frame) = (envelope.ip_bytes, Some(envelope.frame));
        let packet = Packet { ip_bytes, payload: length, spans, resend, frame, ..Packet::new(from, kind, Nanos::ZERO) };
        let novelty = if resend.is_some() { Novelty::Repeat } else { Novelty::New };
        self.last[from] = Some((eap.id, self.packets.len()));
        self.packets.push(Sighting {
            packet,
            novelty,
            ip_id: envelope.ip_id,
            ttl: envelope.ttl,
            offloaded: false,
            detail: Detail::Eap,
        });
        self.envelopes.push(envelope);
    }

    fn append(&mut self, from: Side, data: &[u8], announced: Option<u32>) -> SmallVec<[Span; 1]> {
        let (start, ack) = (self.streams[from].len(), self.streams[from.peer()].len());
        if self.turns[from].last().is_none_or(|turn| turn.ack < ack) {
            self.turns[from].push(Turn { start, ack });
        }
        self.streams[from].extend(data);
        self.facts.announced[from] = self.facts.announced[from].max(Bytes(announced.unwrap_or(0).into()));
        [Span { stream: Stream::Tcp, wire: start.into()..self.streams[from].len().into() }].into()
    }

    /// A wild time shows only beside the next, so this comes last. The ends take turns, whatever the interfaces say.
    fn time_packets(&mut self) {
        let mut latest = Nanos::ZERO;
        for (seen, at) in self.packets.iter_mut().zip(clock::since_first(&self.envelopes, |it| it)) {
            latest = latest.max(at);
            (seen.packet.sent, seen.packet.arrived) = (latest, Some(latest));
        }
    }

    /// `None` if it holds no TLS.
    fn into_connection(mut self, keys: &KeyLog) -> Option<Connection> {
        self.time_packets();
        let sent = BySide::from_fn(|side| {
            let (stream, turns) = (&self.streams[side], self.turns[side].clone());
            let pieces = Vec::from_iter((!stream.is_empty()).then_some(Piece { offset: 0, stored: 0..stream.len() }));
            Sent { runs: Runs::new(stream, pieces), length: stream.len(), turns }
        });
        let is_stopped_at_hello = || (!self.facts.broken[Side::Client].is_empty()).then(Default::default);
        let (handshake, tls) = dissect::read_streams(&sent, 1, keys).or_else(is_stopped_at_hello)?;
        let (first, clock_jumps) = (*self.envelopes.first()?, clock::jumps(&self.envelopes, |it| it));
        Some(Connection {
            transport: Transport::EapTls,
            client: self.addresses[Side::Client],
            server: self.addresses[Side::Server],
            file: 0,
            stream: self.stream,
            first_frame: first.frame,
            started: first.at,
            handshake,
            tls,
            packets: self.packets,
            syn: BySide::default(),
            eap: Some(Box::new(self.facts)),
            artifacts: Artifacts { limited: self.is_limited, clock_jumps, ..Artifacts::default() },
        })
    }
}
