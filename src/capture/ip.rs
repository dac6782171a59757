//! IPv4 (RFC 791) and IPv6 (RFC 8200) headers, and the ICMP message that reports a path's MTU.

use std::net::{IpAddr, Ipv6Addr};

use pnet_packet::{
    ip::{IpNextHeaderProtocol, IpNextHeaderProtocols as Protocols},
    ipv4::{Ipv4Flags, Ipv4Packet},
    ipv6::Ipv6Packet,
};

use super::link::big;
use crate::base::units::Bytes;

/// The most that a packet may claim to be when the file does not say that it was cut.
/// Mirror ports and anonymizers cut packets without a word; a claim beyond a jumbo frame is damage.
const JUMBO_FRAME: usize = 9_216;
const FRAGMENT_OFFSET: u16 = 0x1fff;

/// An IP packet, past its options and extension headers.
#[derive(Clone, Copy)]
pub(super) struct IpPacket<'a> {
    /// Four bytes or sixteen. An `IpAddr` is slow to move.
    pub(super) source: &'a [u8],
    pub(super) destination: &'a [u8],
    pub(super) id: Option<u16>,
    pub(super) ttl: u8,
    pub(super) protocol: IpNextHeaderProtocol,
    pub(super) fragment: Option<Fragment>,
    pub(super) ip_bytes: Bytes,
    pub(super) payload: &'a [u8],
    /// What the capture cut off the payload.
    pub(super) missing: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Fragment {
    pub(super) id: u32,
    pub(super) offset: usize,
    pub(super) is_last: bool,
}

impl<'a> IpPacket<'a> {
    /// `missing` is what the capture says it cut off `bytes`.
    #[inline]
    pub(super) fn parse(bytes: &'a [u8], missing: usize) -> Option<Self> {
        match bytes.first()? >> 4 {
            4 => Self::parse_v4(bytes, missing),
            6 => Self::parse_v6(bytes, missing),
            _ => None,
        }?
        .past_extensions()
    }

    /// The MTU that this packet reports, and the start of the packet that exceeded it (RFC 1191, 4; RFC 4443, 3.2).
    pub(super) fn too_big(&self) -> Option<(u16, Self)> {
        match (self.protocol, self.payload) {
            (Protocols::Icmp, [3, 4, ..]) | (Protocols::Icmpv6, [2, _, ..]) => {
                let quoted = Self::parse(self.payload.get(8..)?, u16::MAX.into())?;
                Some((big(self.payload, 6)?, quoted))
            }
            _ => None,
        }
    }

    pub(super) fn is_ipv6(&self) -> bool {
        self.source.len() == size_of::<Ipv6Addr>()
    }

    /// The source and the destination.
    pub(super) fn addresses(&self) -> Option<[IpAddr; 2]> {
        let address = |bytes: &[u8]| {
            bytes.first_chunk::<16>().map(|&six| six.into()).or(bytes.first_chunk::<4>().map(|&four| four.into()))
        };
        Some([address(self.source)?, address(self.destination)?])
    }

    /// Steps over extension headers, up to the upper layer or the data of a fragment.
    #[inline]
    pub(super) fn past_extensions(mut self) -> Option<Self> {
        while self.fragment.is_none() {
            let header = self.payload;
            let length = match self.protocol {
                // RFC 4302, 2.2.
                Protocols::Ah => (usize::from(*header.get(1)?) + 2) * 4,
                _ if !self.is_ipv6() => break,
                Protocols::Hopopt | Protocols::Ipv6Opts => (usize::from(*header.get(1)?) + 1) * 8,
                Protocols::Ipv6Route => {
                    self.destination = final_destination(header).unwrap_or(self.destination);
                    (usize::from(*header.get(1)?) + 1) * 8
                }
                Protocols::Ipv6Frag => {
                    let (field, id) = (big(header, 2)?, u32::from_be_bytes(*header.get(4..)?.first_chunk()?));
                    self.fragment = Fragment::new(id, usize::from(field & !7), field & 1 == 1);
                    8
                }
                _ => break,
            };
            (self.protocol, self.payload) = (IpNextHeaderProtocol(header[0]), header.get(length..)?);
        }
        Some(self)
    }

    #[inline]
    fn parse_v4(bytes: &'a [u8], missing: usize) -> Option<Self> {
        let header = Ipv4Packet::new(bytes)?;
        let header_length = usize::from(header.get_header_length()) * 4;
        let (whole, length) = bounds(bytes, missing, big(bytes, 2)?.into())?;
        let (id, offset) = (big(bytes, 4)?, usize::from(big(bytes, 6)? & FRAGMENT_OFFSET) * 8);
        (header_length >= Ipv4Packet::minimum_packet_size()).then_some(Self {
            source: bytes.get(12..16)?,
            destination: bytes.get(16..20)?,
            id: Some(id),
            ttl: header.get_ttl(),
            protocol: header.get_next_level_protocol(),
            fragment: Fragment::new(id.into(), offset, header.get_flags() & Ipv4Flags::MoreFragments != 0),
            ip_bytes: length.into(),
            payload: whole.get(header_length..)?,
            missing: length - whole.len(),
        })
    }

    fn parse_v6(bytes: &'a [u8], missing: usize) -> Option<Self> {
        const HEADER: usize = Ipv6Packet::minimum_packet_size();
        let header = Ipv6Packet::new(bytes)?;
        let declared = usize::from(header.get_payload_length());
        let (whole, length) = bounds(bytes, missing, if declared == 0 { 0 } else { HEADER + declared })?;
        Some(Self {
            source: bytes.get(8..24)?,
            destination: bytes.get(24..HEADER)?,
            id: None,
            ttl: header.get_hop_limit(),
            protocol: header.get_next_header(),
            fragment: None,
            ip_bytes: length.into(),
            payload: whole.get(HEADER..)?,
            missing: length - whole.len(),
        })
    }
}

impl Fragment {
    fn new(id: u32, offset: usize, has_more: bool) -> Option<Self> {
        (offset > 0 || has_more).then_some(Self { id, offset, is_last: !has_more })
    }
}

/// The packet without the link's padding, and its length on the wire. Above offload, the declared length may be 0.
fn bounds(bytes: &[u8], missing: usize, declared: usize) -> Option<(&[u8], usize)> {
    let on_the_wire = bytes.len().saturating_add(missing).min(super::limits::MAX_FRAME);
    let length = if declared == 0 { on_the_wire } else { declared };
    (length <= on_the_wire.max(JUMBO_FRAME)).then(|| (&bytes[..length.min(bytes.len())], length))
}

/// While a routing header has hops left, the destination is only the next of them.
fn final_destination(header: &[u8]) -> Option<&[u8]> {
    let [_, words, kind, 1..=255, ..] = *header else { return None };
    let addresses = header.get(8..8 + 8 * usize::from(words))?;
    let address: &[u8; 16] = match kind {
        0 | 2 => addresses.last_chunk()?,
        // Segment routing lists them backwards (RFC 8754, 2).
        4 => addresses.first_chunk()?,
        _ => return None,
    };
    Some(address)
}
