//! The little that the link must know of IP packets.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use pnet_packet::{
    Packet,
    ip::{IpNextHeaderProtocol, IpNextHeaderProtocols},
    ipv4::{self, Ipv4Packet, MutableIpv4Packet},
    ipv6::{Ipv6Packet, MutableIpv6Packet},
    tcp::{MutableTcpPacket, TcpFlags, TcpPacket},
    util,
};

use crate::{
    base::units::Bytes,
    model::network::{BySide, IpVersion, PacketClass, Side},
};

const SERVER_PORT: u16 = 443;
/// Each trial has its own client port, counted from here.
pub(super) const FIRST_CLIENT_PORT: u16 = 40_000;
const ROUTER: u8 = 254;
const HOP_LIMIT: u8 = 64;

/// The two ends of a trial, in the ranges kept for documentation (RFC 5737, RFC 3849).
pub(super) fn addresses(ip: IpVersion, client_port: u16) -> BySide<SocketAddr> {
    BySide::from_fn(|side| {
        let (host, port) = if side == Side::Client { (1, client_port) } else { (2, SERVER_PORT) };
        SocketAddr::new(if ip == IpVersion::V4 { v4(host).into() } else { v6(host).into() }, port)
    })
}

fn v4(host: u8) -> Ipv4Addr {
    Ipv4Addr::new(192, 0, 2, host)
}

fn v6(host: u8) -> Ipv6Addr {
    Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, host.into())
}

/// What a host's own packet says of itself. The lab's hosts send no IP options or extension headers.
struct Header {
    source: IpAddr,
    destination: IpAddr,
    protocol: IpNextHeaderProtocol,
    length: usize,
}

impl Header {
    fn of(packet: &[u8]) -> Option<Self> {
        let (version, source, destination, protocol) = if packet.first()? >> 4 == 4 {
            let ip = Ipv4Packet::new(packet)?;
            (IpVersion::V4, ip.get_source().into(), ip.get_destination().into(), ip.get_next_level_protocol())
        } else {
            let ip = Ipv6Packet::new(packet)?;
            (IpVersion::V6, ip.get_source().into(), ip.get_destination().into(), ip.get_next_header())
        };
        Some(Self { source, destination, protocol, length: version.header().as_usize() })
    }

    /// Of a TCP or ICMPv6 message whose checksum is its 16-bit word number `word`.
    fn checksum(&self, message: &[u8], word: usize) -> u16 {
        match (self.source, self.destination) {
            (IpAddr::V4(from), IpAddr::V4(to)) => util::ipv4_checksum(message, word, &[], &from, &to, self.protocol),
            (IpAddr::V6(from), IpAddr::V6(to)) => util::ipv6_checksum(message, word, &[], &from, &to, self.protocol),
            _ => unreachable!("both addresses come from one header"),
        }
    }
}

/// How `--drop` counts a packet. `None` for a host's chatter, such as router solicitations.
pub(super) fn class(packet: &[u8]) -> Option<PacketClass> {
    let header = Header::of(packet)?;
    match header.protocol {
        IpNextHeaderProtocols::Udp => Some(PacketClass::Data),
        IpNextHeaderProtocols::Tcp => {
            let tcp = TcpPacket::new(&packet[header.length..])?;
            Some(match tcp.get_flags() & TcpFlags::SYN {
                0 if tcp.payload().is_empty() => PacketClass::Ack,
                0 => PacketClass::Data,
                _ => PacketClass::Open,
            })
        }
        _ => None,
    }
}

/// Rewrites the window that a TCP segment offers. Its sender must not be scaling windows.
pub(super) fn set_window(packet: &mut [u8], window: u16) {
    const CHECKSUM_WORD: usize = 8;
    let Some(header) = Header::of(packet).filter(|header| header.protocol == IpNextHeaderProtocols::Tcp) else {
        return;
    };
    if let Some(mut tcp) = MutableTcpPacket::new(&mut packet[header.length..]) {
        tcp.set_window(window);
        tcp.set_checksum(header.checksum(tcp.packet(), CHECKSUM_WORD));
    }
}

/// A router's answer to a packet above `mtu`. It quotes as much as fits in the least MTU.
pub(super) fn too_big(packet: &[u8], mtu: Bytes) -> Option<Vec<u8>> {
    let message = |ip: IpVersion, kind: [u8; 2], limit: usize| {
        let header = vec![0; ip.header().as_usize()];
        let mut answer = [&header[..], &kind, &[0; 4], &(mtu.0 as u16).to_be_bytes(), packet].concat();
        answer.truncate(limit);
        answer
    };
    let mut answer;
    match Header::of(packet)?.source {
        // Destination unreachable, fragmentation needed (RFC 1191, 4; RFC 1812, 4.3.2.3).
        IpAddr::V4(sender) => {
            answer = message(IpVersion::V4, [3, 4], 576);
            address_icmp(&mut answer, sender)?;
        }
        // Packet too big (RFC 4443, 3.2).
        IpAddr::V6(sender) => {
            answer = message(IpVersion::V6, [2, 0], 1_280);
            address_icmpv6(&mut answer, sender)?;
        }
    }
    let header = Header::of(&answer)?;
    let icmp = &mut answer[header.length..];
    let checksum = if header.source.is_ipv4() { util::checksum(icmp, 1) } else { header.checksum(icmp, 1) };
    icmp[2..4].copy_from_slice(&checksum.to_be_bytes());
    Some(answer)
}

fn address_icmp(packet: &mut [u8], to: Ipv4Addr) -> Option<()> {
    let length = packet.len() as u16;
    let mut ip = MutableIpv4Packet::new(packet)?;
    ip.set_version(4);
    ip.set_header_length(5);
    ip.set_total_length(length);
    ip.set_ttl(HOP_LIMIT);
    ip.set_next_level_protocol(IpNextHeaderProtocols::Icmp);
    ip.set_source(v4(ROUTER));
    ip.set_destination(to);
    ip.set_checksum(ipv4::checksum(&ip.to_immutable()));
    Some(())
}

fn address_icmpv6(packet: &mut [u8], to: Ipv6Addr) -> Option<()> {
    let payload = Bytes::of(packet) - IpVersion::V6.header();
    let mut ip = MutableIpv6Packet::new(packet)?;
    ip.set_version(6);
    ip.set_payload_length(payload.0 as u16);
    ip.set_hop_limit(HOP_LIMIT);
    ip.set_next_header(IpNextHeaderProtocols::Icmpv6);
    ip.set_source(v6(ROUTER));
    ip.set_destination(to);
    Some(())
}
