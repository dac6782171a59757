//! The headers around an IP packet: link layers, tags and tunnels.

use pnet_packet::{
    ethernet::{EtherTypes, EthernetPacket},
    sll::SLLPacket,
    sll2::SLL2Packet,
    vlan::VlanPacket,
};

/// What the next bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layer {
    /// By its LINKTYPE value.
    Link(u16),
    EtherType(u16),
    /// IEEE 802.2, which matters only with SNAP.
    Llc,
    Gre,
    /// Of either version.
    Ip,
    /// Something that cannot hold TLS, such as ARP.
    Other,
    UnknownLink,
}

/// The layer inside a header, and how many bytes in it starts. `None`: the header is cut or malformed.
pub(super) type Inner = Option<(Layer, usize)>;

const NOTHING: Inner = Some((Layer::Other, 0));

pub(super) const ETHERNET: Layer = Layer::Link(1);
pub(super) const MPLS: Layer = Layer::EtherType(0x8847);
pub(super) const EAPOL: Layer = Layer::EtherType(0x888e);
const PPP: Layer = Layer::Link(9);
const WIFI: Layer = Layer::Link(105);
const PPPOE: Layer = Layer::EtherType(0x8864);

const LINUX_SLL: u16 = 113;
const LINUX_SLL2: u16 = 276;

/// Steps over one header below IP.
pub(super) fn step(layer: Layer, bytes: &[u8]) -> Inner {
    match layer {
        ETHERNET => Some((Layer::EtherType(EthernetPacket::new(bytes)?.get_ethertype().0), 14)),
        PPP => ppp(bytes),
        WIFI => wifi(bytes),
        Layer::Link(link_type) => link(link_type, bytes),
        Layer::EtherType(ether_type) => tagged(ether_type, bytes),
        Layer::Llc if bytes.starts_with(&[0xaa, 0xaa, 0x03]) => Some((Layer::EtherType(big(bytes, 6)?), 8)),
        Layer::Gre => gre(bytes),
        Layer::Llc | Layer::Ip | Layer::Other | Layer::UnknownLink => NOTHING,
    }
}

/// Windows's pktmon labels 802.11 frames as Ethernet. Their header is followed by SNAP and then IP.
pub(super) fn is_mislabelled_wifi(layer: Layer, bytes: &[u8]) -> bool {
    let is_ip = |at| {
        matches!(step(Layer::Llc, bytes.get(at..).unwrap_or_default()), Some((Layer::EtherType(0x0800 | 0x86dd), _)))
    };
    layer == ETHERNET
        && !matches!(big(bytes, 12), Some(0x0800 | 0x86dd))
        && matches!(wifi(bytes), Some((Layer::Llc, at)) if is_ip(at))
}

/// The destination and the source, of the layers that have them.
pub(super) fn addresses(layer: Layer, bytes: &[u8]) -> Option<[&[u8]; 2]> {
    let start = match layer {
        ETHERNET => 0,
        WIFI => 4,
        _ => return None,
    };
    Some([bytes.get(start..start + 6)?, bytes.get(start + 6..start + 12)?])
}

/// With `-i any` one file interface stands for many: this tells apart what the cooked header can.
pub(super) fn cooked_place(link_type: u16, bytes: &[u8]) -> Option<u32> {
    match link_type {
        LINUX_SLL => Some(SLLPacket::new(bytes)?.get_packet_type().into()),
        LINUX_SLL2 => {
            SLL2Packet::new(bytes).map(|sll| sll.get_interface_index() << 3 ^ u32::from(sll.get_packet_type()))
        }
        _ => None,
    }
}

/// The tunnel that a datagram to `port` belongs to, if its header looks the part.
pub(super) fn udp_tunnel(port: u16, bytes: &[u8]) -> Inner {
    let first = *bytes.first()?;
    match port {
        // VXLAN (RFC 7348), on its own port and on Linux's older one.
        4789 | 8472 if first & 0x48 == 0x08 => Some((ETHERNET, 8)),
        // VXLAN-GPE names what it carries.
        4790 if first & 0xfc == 0x0c => Some((if *bytes.get(3)? == 3 { ETHERNET } else { Layer::Ip }, 8)),
        // Geneve (RFC 8926).
        6081 if first >> 6 == 0 => Some((Layer::EtherType(big(bytes, 2)?), 8 + 4 * usize::from(first))),
        // GRE in UDP (RFC 8086) and MPLS in UDP (RFC 7510).
        4754 if first & 0x40 == 0 => Some((Layer::Gre, 0)),
        6635 => Some((MPLS, 0)),
        2152 if first >> 4 == 3 => gtp(bytes),
        5247 if first == 0 => capwap(bytes),
        1701 => l2tp(bytes),
        37008 if first == 1 => tzsp(bytes),
        _ => None,
    }
}

/// By the numbers of tcpdump.org's list of link-layer header types.
fn link(link_type: u16, bytes: &[u8]) -> Inner {
    Some(match link_type {
        // BSD loopback. The numbers of its address families differ by system, so IP's own version decides.
        0 | 108 => (Layer::Ip, 4),
        // OpenBSD gave its loopback the number that others gave raw IP. An address family starts with zeros.
        12 if bytes.first()? >> 4 == 0 => (Layer::Ip, 4),
        // Raw IP, also under the numbers that the BSDs once gave it.
        12 | 14 | 101 | 228 | 229 => (Layer::Ip, 0),
        LINUX_SLL => (Layer::EtherType(SLLPacket::new(bytes)?.get_protocol().0), 16),
        LINUX_SLL2 => (Layer::EtherType(SLL2Packet::new(bytes)?.get_protocol_type().0), 20),
        // Cisco's HDLC, which may also stand where PPP in HDLC is announced.
        50 | 104 if matches!(bytes.first()?, 0x0f | 0x8f) => (Layer::EtherType(big(bytes, 2)?), 4),
        50 | 104 => (PPP, 0),
        51 => (PPPOE, 0),
        // PPP after a direction byte.
        204 => (PPP, 1),
        // Token Ring, FDDI, and ATM.
        6 => (Layer::Llc, 14),
        10 => (Layer::Llc, 13),
        100 | 106 => (Layer::Llc, 0),
        // OpenBSD's enc, pf's log, and Solaris's ipnet.
        109 => (Layer::Ip, 12),
        117 => (Layer::Ip, usize::from(*bytes.first()?).next_multiple_of(4)),
        226 => (Layer::Ip, 24),
        // Wi-Fi after a Prism, radiotap or AVS header.
        119 => (WIFI, little(bytes, 4)?.into()),
        127 => (WIFI, little(bytes, 2)?.into()),
        163 => (WIFI, big(bytes, 6)?.into()),
        // PPI, and macOS's PKTAP under both its numbers, name the link type inside.
        192 => (Layer::Link(little(bytes, 4)?), little(bytes, 2)?.into()),
        149 | 258 => (Layer::Link(little(bytes, 8)?), little(bytes, 0)?.into()),
        239 => return nflog(bytes),
        // Ethernet after netANALYZER's header or its own preamble.
        240 => (ETHERNET, 4),
        274 => (ETHERNET, 8),
        // IP over InfiniBand.
        242 => (Layer::EtherType(big(bytes, 40)?), 44),
        _ => (Layer::UnknownLink, 0),
    })
}

fn tagged(ether_type: u16, bytes: &[u8]) -> Inner {
    Some(match ether_type {
        _ if ether_type == EtherTypes::Ipv4.0 || ether_type == EtherTypes::Ipv6.0 => (Layer::Ip, 0),
        // IEEE 802.3 has a length here.
        ..=1500 => (Layer::Llc, 0),
        // VLAN, and QinQ under its standard and its older numbers.
        0x8100 | 0x88a8 | 0x9100 | 0x9200 => (Layer::EtherType(VlanPacket::new(bytes)?.get_ethertype().0), 4),
        // Cisco's VN-Tag, and IEEE 802.1ah.
        0x8926 => (Layer::EtherType(big(bytes, 4)?), 6),
        0x88e7 => (ETHERNET, 4),
        0x8847 | 0x8848 => return mpls(bytes),
        // A PPPoE session (RFC 2516).
        0x8864 => (PPP, 6),
        // Inside GRE and Geneve: Ethernet, PPTP's PPP, and ERSPAN types II and III.
        0x6558 => (ETHERNET, 0),
        0x880b => (PPP, 0),
        0x88be => (ETHERNET, 8),
        0x22eb => (ETHERNET, if bytes.get(11)? & 1 == 1 { 20 } else { 12 }),
        _ => (Layer::Other, 0),
    })
}

/// The address and control bytes may be left out, and the protocol shortened to a byte (RFC 1661, 6.5 and 6.6).
fn ppp(bytes: &[u8]) -> Inner {
    let at = if bytes.starts_with(&[0xff, 0x03]) { 2 } else { 0 };
    let first = *bytes.get(at)?;
    let (protocol, length) = if first & 1 == 1 { (first.into(), at + 1) } else { (big(bytes, at)?, at + 2) };
    match protocol {
        0x0021 | 0x0057 => Some((Layer::Ip, length)),
        0x0281 => Some((MPLS, length)),
        _ => NOTHING,
    }
}

/// Nothing names what follows the last label, so its first four bits decide (RFC 4385, 2).
fn mpls(bytes: &[u8]) -> Inner {
    let is_last = bytes.get(2)? & 1 == 1;
    Some(match bytes.get(4)? >> 4 {
        _ if !is_last => (MPLS, 4),
        4 | 6 => (Layer::Ip, 4),
        0 => (ETHERNET, 8),
        _ => (ETHERNET, 4),
    })
}

/// RFC 2784 and 2890, and PPTP's acknowledgment field (RFC 2637, 4.1).
fn gre(bytes: &[u8]) -> Inner {
    const CHECKSUM_KEY_SEQUENCE_ACK: u16 = 0xb080;
    const SEQUENCE: u16 = 0x1000;
    let (flags, ether_type) = (big(bytes, 0)?, big(bytes, 2)?);
    let length = 4 + 4 * (flags & CHECKSUM_KEY_SEQUENCE_ACK).count_ones() as usize;
    let is_erspan_type_1 = ether_type == 0x88be && flags & SEQUENCE == 0;
    Some((if is_erspan_type_1 { ETHERNET } else { Layer::EtherType(ether_type) }, length))
}

/// A user packet of a mobile core network (GTP-U).
fn gtp(bytes: &[u8]) -> Inner {
    const USER_PACKET: u8 = 0xff;
    let (flags, kind) = (*bytes.first()?, *bytes.get(1)?);
    let mut length = if flags & 0x07 == 0 { 8 } else { 12 };
    // Each extension starts with its length in words, and ends with the type of the next.
    while flags & 0x04 != 0 && *bytes.get(length - 1)? != 0 {
        length += 4 * usize::from(*bytes.get(length).filter(|&&words| words > 0)?);
    }
    (kind == USER_PACKET).then_some((Layer::Ip, length))
}

/// A whole frame between a wireless access point and its controller (RFC 5415, 4.3).
fn capwap(bytes: &[u8]) -> Inner {
    const NATIVE_FRAME: u16 = 0x0100;
    const FRAGMENT_OR_KEEP_ALIVE: u16 = 0x0088;
    let (length, flags) = (4 * usize::from(bytes.get(1)? >> 3), big(bytes, 2)?);
    (flags & FRAGMENT_OR_KEEP_ALIVE == 0).then_some((if flags & NATIVE_FRAME == 0 { ETHERNET } else { WIFI }, length))
}

/// A data message of L2TP version 2 (RFC 2661, 3.1).
fn l2tp(bytes: &[u8]) -> Inner {
    let flags = big(bytes, 0).filter(|flags| flags & 0xb4ff == 2)?;
    let optional = |bit: u16, length: usize| if flags & bit == 0 { 0 } else { length };
    let length = 6 + optional(0x4000, 2) + optional(0x0800, 4);
    Some((PPP, length + optional(0x0200, 2 + usize::from(big(bytes, length)?))))
}

/// How MikroTik routers stream a capture.
fn tzsp(bytes: &[u8]) -> Inner {
    const PADDING: u8 = 0;
    const END: u8 = 1;
    let mut at = 4;
    loop {
        match *bytes.get(at)? {
            END => return (big(bytes, 2)? == 1).then_some((ETHERNET, at + 1)),
            PADDING => at += 1,
            _ => at += 2 + usize::from(*bytes.get(at + 1)?),
        }
    }
}

/// An unencrypted IEEE 802.11 data frame.
fn wifi(bytes: &[u8]) -> Inner {
    // Inside CAPWAP, some makers swap these two bytes. The protocol version, which is 0, shows it.
    let [first, second] = *bytes.first_chunk()?;
    let (kind, flags) = if first & 0x03 == 0 { (first, second) } else { (second, first) };
    let (has_data, has_qos, is_protected) = (kind & 0x4c == 0x08, kind & 0x80 != 0, flags & 0x40 != 0);
    if !has_data || is_protected {
        return NOTHING;
    }
    let (has_four_addresses, has_ht_control) = (flags & 0x03 == 0x03, has_qos && flags & 0x80 != 0);
    let length = 24 + 6 * usize::from(has_four_addresses) + 2 * usize::from(has_qos) + 4 * usize::from(has_ht_control);
    // Some drivers pad the header to a whole word.
    Some((Layer::Llc, if *bytes.get(length)? == 0xaa { length } else { length.next_multiple_of(4) }))
}

/// Netfilter's log: attributes in the capturing host's byte order, of which one is the packet.
fn nflog(bytes: &[u8]) -> Inner {
    const PAYLOAD: u16 = 9;
    let mut at = 4;
    loop {
        // Types are small, so one byte of theirs is zero.
        let field = if *bytes.get(at + 3)? == 0 { little } else { big };
        if field(bytes, at + 2)? == PAYLOAD {
            return Some((Layer::Ip, at + 4));
        }
        at += usize::from(field(bytes, at)?).next_multiple_of(4).max(4);
    }
}

pub(super) fn big(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn little(bytes: &[u8], at: usize) -> Option<u16> {
    big(bytes, at).map(u16::swap_bytes)
}
