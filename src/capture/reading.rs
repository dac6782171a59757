//! One pass over a capture: each frame is unwrapped down to TCP or UDP and handed to its flow.

use std::{io::Read, net::SocketAddr};

use pnet_packet::{ip::IpNextHeaderProtocols as Protocols, udp::UdpPacket};

use super::{
    CaptureSummary, Connection, Datagram, Envelope, Notice, Notices,
    clock::REORDERING,
    eap::EapSessions,
    file::{self, Frame, Item},
    foreign::Foreign,
    fragments::Fragments,
    ip::IpPacket,
    limits::{IDLE_LIFE, MAX_LAYERS, MESSAGE_LIMIT},
    link::{self, Inner, Layer},
    quic,
    series::{FileStart, Series},
    tcp,
    twins::Twins,
};
use crate::{
    base::{
        error::Result,
        units::{Bytes, Nanos},
    },
    model::network::{Side, UDP_HEADER},
    tls::dissect::{KeyLog, Progress, SecretKind},
};

/// Frames between two looks for flows that are over. Keys embedded anywhere in a shorter file are in time.
const SWEEP_INTERVAL: u64 = 4_096;

const MALFORMED: Notice = Notice { code: "malformed-packet", noun: "packet", text: "skipped for malformed headers" };
const HEADERS_CUT: Notice =
    Notice { code: "headers-cut", noun: "packet", text: "skipped, as the snap length cut into the headers" };
const MALFORMED_TLS: Notice =
    Notice { code: "malformed-handshake", noun: "handshake", text: "with a malformed message, read as far as it goes" };
const NO_KEYS: Notice =
    Notice { code: "keys-missing", noun: "TLS 1.3 handshake", text: "not decrypted: the key log has no keys that fit" };
const NO_SERVER_SECRET: Notice =
    Notice { text: "not decrypted: the key log lacks SERVER_HANDSHAKE_TRAFFIC_SECRET", ..NO_KEYS };
const NO_CLIENT_SECRET: Notice =
    Notice { text: "decrypted in part: the key log lacks CLIENT_HANDSHAKE_TRAFFIC_SECRET", ..NO_KEYS };
const CLOCK_STEP: Notice =
    Notice { code: "clock-step", noun: "handshake", text: "not timed: the capture's clock jumps during it" };
const TWIN: Notice = Notice {
    code: "nat-copy",
    noun: "connection",
    text: "left out: seen already under other addresses, as on both sides of a NAT",
};
const LATE_KEYS: Notice = Notice {
    code: "late-keys",
    noun: "block",
    text: "of keys came after some handshakes had been read: give the key log with --keylog",
};

/// Files that are read one after the other are one capture where each starts as the one before ends.
pub(crate) struct Reading<F> {
    each: F,
    keys: KeyLog,
    fragments: Fragments,
    tcp: tcp::TcpFlows,
    quic: quic::QuicFlows,
    eap: EapSessions,
    twins: Twins,
    series: Series,
    /// The frames before the file that is being read, and whether its first packet is yet to come.
    earlier_frames: u64,
    is_at_start: bool,
    summary: CaptureSummary,
    /// The time of the latest frame.
    now: Nanos,
    next_sweep: u64,
    /// Handshakes that were handed on without the keys that would have opened them.
    unopened: u64,
}

/// Where unwrapping a frame has got to.
#[derive(Clone, Copy)]
struct Wrapped<'a> {
    layer: Layer,
    bytes: &'a [u8],
    missing: usize,
    interface: u32,
    depth: usize,
}

impl<F: FnMut(Connection)> Reading<F> {
    pub(crate) fn new(keys: KeyLog, each: F) -> Self {
        let (fragments, tcp, quic, eap, twins, series, summary) = Default::default();
        Self {
            each,
            keys,
            fragments,
            tcp,
            quic,
            eap,
            twins,
            series,
            earlier_frames: 0,
            is_at_start: false,
            summary,
            now: Nanos::ZERO,
            next_sweep: SWEEP_INTERVAL,
            unopened: 0,
        }
    }

    /// Reads the next file. Its connections and warnings get the number `file`.
    pub(crate) fn read(&mut self, file: usize, input: impl Read) -> Result<()> {
        let frames = self.summary.frames;
        if frames > 0 {
            self.sweep(self.now);
        }
        self.summary.place_notices(&self.series);
        let (tcp_streams, quic_streams, eap_streams) = (self.tcp.begin_file(), self.quic.started, self.eap.started);
        self.series.push(FileStart { file, frames, tcp_streams, quic_streams, eap_streams });
        (self.earlier_frames, self.is_at_start) = (frames, frames > 0);
        (self.next_sweep, self.unopened) = (frames + SWEEP_INTERVAL, 0);
        file::read(input, &mut |item| self.take(item))
    }

    fn take(&mut self, item: Item<'_>) {
        match item {
            Item::Frame(frame) => self.take_frame(&frame),
            Item::Numbered => self.summary.frames += 1,
            Item::KeyLog(lines) => {
                self.keys.add(lines);
                if std::mem::take(&mut self.unopened) > 0 {
                    self.summary.notices.note(LATE_KEYS, self.summary.frames);
                }
            }
            Item::Damage(notice) => self.summary.notices.note(notice, self.summary.frames + 1),
        }
    }

    pub(crate) fn finish(mut self) -> CaptureSummary {
        self.sweep(Nanos::NEVER);
        self.summary.place_notices(&self.series);
        self.summary.tcp = self.tcp.tally();
        self.summary
    }

    /// Ends all that is open, unless the file whose first packet came `at` follows the one before.
    #[cold]
    fn join_or_part(&mut self, at: Nanos) {
        if self.now.saturating_sub(at) > REORDERING || at.saturating_sub(self.now) > IDLE_LIFE {
            self.sweep(Nanos::NEVER);
            self.tcp.forget_past();
            (self.fragments, self.twins, self.unopened) = Default::default();
        }
        self.is_at_start = false;
    }

    fn take_frame(&mut self, frame: &Frame<'_>) {
        if self.is_at_start {
            self.join_or_part(frame.at);
        }
        self.summary.frames += 1;
        // One wild time must not make every flow look idle.
        let is_steady = self.now.0.abs_diff(frame.at.0) < IDLE_LIFE.0;
        self.now = frame.at;
        let interface = frame.interface << 20 ^ link::cooked_place(frame.link_type, frame.bytes).unwrap_or(0);
        let (layer, bytes, missing) = (Layer::Link(frame.link_type), frame.bytes, frame.missing);
        if link::is_mislabelled_wifi(layer, bytes) {
            *self.summary.foreign.entry(Foreign::MislabelledWifi).or_default() += 1;
        } else if self.unwrap(Wrapped { layer, bytes, missing, interface, depth: 0 }).is_none() {
            self.summary.notices.note(if missing > 0 { HEADERS_CUT } else { MALFORMED }, self.summary.frames);
        }
        if is_steady && self.summary.frames >= self.next_sweep || self.tcp.needs_sweep() || self.eap.needs_sweep() {
            self.sweep(self.now);
            // A sweep looks at every open flow, so it must be rarer when there are more.
            self.next_sweep = self.summary.frames + SWEEP_INTERVAL.max(self.tcp.open_count() as u64);
        }
    }

    /// `None` if a header is cut or malformed.
    fn unwrap(&mut self, mut wrapped: Wrapped<'_>) -> Option<()> {
        let mut addresses = [&[][..]; 2];
        loop {
            addresses = link::addresses(wrapped.layer, wrapped.bytes).unwrap_or(addresses);
            match (wrapped.layer, link::step(wrapped.layer, wrapped.bytes)) {
                (link::EAPOL, _) => {
                    let (frame, ip_bytes) = (self.summary.frames, Bytes::of(wrapped.bytes));
                    let envelope =
                        Envelope { frame, at: self.now, interface: wrapped.interface, ip_bytes, ip_id: None, ttl: 0 };
                    self.eap.take_eapol(wrapped.bytes, addresses, envelope, &mut self.summary.notices);
                    self.summary.not_ip += 1;
                    return Some(());
                }
                (Layer::Ip, _) if matches!(wrapped.bytes.first()? >> 4, 4 | 6) => {
                    return self.take_ip(IpPacket::parse(wrapped.bytes, wrapped.missing)?, wrapped);
                }
                (Layer::Link(link_type), Some((Layer::UnknownLink, _))) => {
                    *self.summary.unknown_links.entry(link_type).or_default() += 1;
                    return Some(());
                }
                (_, Some((Layer::Other, _))) => {
                    self.summary.not_ip += 1;
                    return Some(());
                }
                (_, step) => wrapped = wrapped.inside(step)?,
            }
        }
    }

    fn take_ip(&mut self, packet: IpPacket<'_>, outer: Wrapped<'_>) -> Option<()> {
        let (frame, at) = (self.summary.frames, self.now);
        // A packet may be recorded both inside a tunnel and out of it.
        let interface = outer.interface ^ (outer.depth as u32).rotate_right(5);
        let envelope = Envelope { frame, at, interface, ip_bytes: packet.ip_bytes, ip_id: packet.id, ttl: packet.ttl };
        if let Some(fragment) = packet.fragment {
            let Some(joined) = self.fragments.add(&packet, fragment, (frame, at), &mut self.summary.notices) else {
                if let Some(first) =
                    datagram(envelope, &packet).filter(|_| fragment.offset == 0 && packet.protocol == Protocols::Udp)
                {
                    self.eap.take_radius(&first, true, &mut self.summary.notices);
                }
                return Some(());
            };
            let (payload, missing, ip_bytes) = (&joined.payload, joined.missing, joined.ip_bytes);
            let whole = IpPacket { fragment: None, payload, missing, ip_bytes, ..packet }.past_extensions()?;
            return self.take_ip(whole, outer.inside(Some((Layer::Ip, 0)))?);
        }
        let tunnel = match packet.protocol {
            Protocols::Tcp => {
                let may_have_keys = !self.keys.is_empty() || frame <= self.earlier_frames + SWEEP_INTERVAL;
                return self.tcp.take(envelope, &packet, may_have_keys);
            }
            Protocols::Udp => self.take_udp(envelope, &packet)?,
            Protocols::Ipv4 | Protocols::Ipv6 => Some((Layer::Ip, 0)),
            Protocols::Gre => Some((Layer::Gre, 0)),
            Protocols::Etherip => Some((link::ETHERNET, 2)),
            Protocols::MplsInIp => Some((link::MPLS, 0)),
            _ => {
                if let Some((mtu, quoted)) = packet.too_big().filter(|(_, quoted)| quoted.protocol == Protocols::Tcp) {
                    self.tcp.take_too_big(envelope, mtu, &quoted);
                }
                self.summary.other_ip += 1;
                None
            }
        };
        if tunnel.is_some() {
            self.unwrap(Wrapped { bytes: packet.payload, missing: packet.missing, ..outer }.inside(tunnel)?)?;
        }
        Some(())
    }

    /// Gives the step into the tunnel, if the datagram belongs to one.
    fn take_udp(&mut self, envelope: Envelope, packet: &IpPacket<'_>) -> Option<Inner> {
        let datagram = datagram(envelope, packet)?;
        if let Some((layer, length)) = link::udp_tunnel(datagram.destination.port(), datagram.payload) {
            return Some(Some((layer, UDP_HEADER.as_usize() + length)));
        }
        match self.quic.take(&datagram, &self.keys, &mut self.summary.notices) {
            true => self.summary.quic_datagrams += 1,
            false if self.eap.take_radius(&datagram, false, &mut self.summary.notices) => {
                *self.summary.foreign.entry(Foreign::Radius).or_default() += 1;
            }
            false => match Foreign::of_datagram(&datagram) {
                Some(protocol) => *self.summary.foreign.entry(protocol).or_default() += 1,
                None => self.summary.other_udp += 1,
            },
        }
        Some(None)
    }

    /// Hands on the connections that are over by `until`.
    fn sweep(&mut self, until: Nanos) {
        let mut about_handshakes = Notices::default();
        let mut hand_on = |mut connection: Connection| {
            if self.twins.is_known(&connection) {
                return about_handshakes.note(TWIN, connection.first_frame);
            }
            let tls = &connection.tls;
            let is_unopened = tls.is_tls13() && !tls.decrypted && tls.progress > Progress::Replied;
            let lacks_keys = is_unopened && !self.keys.is_empty() && connection.artifacts.cut_packets == 0;
            let lacks = |side| tls.missing_secret == Some(SecretKind::Handshake(side));
            for (holds, notice) in [
                (tls.malformed.is_some(), MALFORMED_TLS),
                (tls.oversized, MESSAGE_LIMIT),
                (lacks_keys && tls.missing_secret.is_none(), NO_KEYS),
                (lacks(Side::Server), NO_SERVER_SECRET),
                (lacks(Side::Client), NO_CLIENT_SECRET),
                (connection.artifacts.clock_jumps, CLOCK_STEP),
            ] {
                if holds {
                    about_handshakes.note(notice, connection.first_frame);
                }
            }
            self.unopened += u64::from(is_unopened);
            self.summary.handshakes += 1;
            let lasted = connection.packets.last().map_or(Nanos::ZERO, |last| last.at());
            connection.artifacts.watched_after = self.now.saturating_sub(connection.started).saturating_sub(lasted);
            self.series.localize(&mut connection);
            (self.each)(connection);
        };
        self.tcp.sweep(until, &self.keys, &mut self.summary.notices, &mut hand_on);
        self.quic.sweep(until, &self.keys, &mut self.summary.notices, &mut hand_on);
        self.eap.sweep(until, &self.keys, &mut self.summary.notices, &mut hand_on);
        self.summary.notices.join(about_handshakes);
    }
}

fn datagram<'a>(envelope: Envelope, packet: &IpPacket<'a>) -> Option<Datagram<'a>> {
    let (header, payload) = (UdpPacket::new(packet.payload)?, &packet.payload[UDP_HEADER.as_usize()..]);
    let [source, destination] = packet.addresses()?;
    let source = SocketAddr::new(source, header.get_source());
    let destination = SocketAddr::new(destination, header.get_destination());
    Some(Datagram { envelope, source, destination, payload, length: (payload.len() + packet.missing).into() })
}

impl Wrapped<'_> {
    fn inside(self, step: Inner) -> Option<Self> {
        let (layer, length) = step.filter(|_| self.depth < MAX_LAYERS)?;
        Some(Self { layer, bytes: self.bytes.get(length..)?, depth: self.depth + 1, ..self })
    }
}
