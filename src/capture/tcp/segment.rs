//! A TCP header (RFC 9293, 3.1), kept with its raw sequence numbers.

use std::ops::Range;

use pnet_packet::tcp::{TcpFlags, TcpPacket};

use crate::{
    base::units::Bytes,
    capture::{Envelope, SynOptions, Timestamps, ip::IpPacket},
};

const BARE_HEADER: usize = TcpPacket::minimum_packet_size();
const MIN_ETHERNET_PAYLOAD: Bytes = Bytes(46);
/// RFC 7323, 2.3.
const MAX_WINDOW_SCALE: u8 = 14;

/// One frame's segment, or an ICMP message about one.
#[derive(Clone)]
pub(super) struct CapturedSegment {
    pub(super) envelope: Envelope,
    /// Which of the flow's two addresses sent it.
    pub(super) end: usize,
    pub(super) sequence: u32,
    pub(super) ack: Option<u32>,
    pub(super) window: u16,
    /// The payload on the wire.
    pub(super) length: usize,
    /// Whether the capture has less than that.
    pub(super) is_cut: bool,
    pub(super) stored: StoredPart,
    pub(super) options: TcpOptions,
    /// The MTU that the ICMP message names.
    pub(super) too_big: Option<u16>,
    flags: u8,
}

/// The part of a payload that the flow needs, and where it keeps that. The limits keep all three small.
#[derive(Clone, Copy, Default)]
pub(super) struct StoredPart {
    skipped: u32,
    start: u32,
    length: u32,
}

#[derive(Clone, Default)]
pub(super) struct TcpOptions {
    pub(super) length: u8,
    pub(super) timestamps: Option<Timestamps>,
    pub(super) sack: Box<[[u32; 2]]>,
    mss: Option<u16>,
    window_scale: Option<u8>,
    permits_sack: bool,
}

impl CapturedSegment {
    /// The segment, and what was captured of its payload.
    #[inline]
    pub(super) fn parse<'a>(envelope: Envelope, end: usize, packet: &IpPacket<'a>) -> Option<(Self, &'a [u8])> {
        let header = TcpPacket::new(packet.payload)?;
        let header_length = usize::from(header.get_data_offset()) * 4;
        let (captured_header, payload) = packet.payload.split_at(header_length.min(packet.payload.len()));
        let flags = header.get_flags();
        // Some mirror ports count Ethernet's padding into the IP length. Real bytes so few would be pushed.
        let is_padding = packet.ip_bytes <= MIN_ETHERNET_PAYLOAD
            && packet.missing == 0
            && flags & TcpFlags::PSH == 0
            && payload.iter().all(|&byte| byte == 0);
        let (payload, padding) = payload.split_at(if is_padding { 0 } else { payload.len() });
        let segment = Self {
            sequence: header.get_sequence(),
            ack: (flags & TcpFlags::ACK != 0).then(|| header.get_acknowledgement()),
            window: header.get_window(),
            length: (packet.payload.len() + packet.missing).checked_sub(header_length + padding.len())?,
            options: TcpOptions::parse(captured_header.get(BARE_HEADER..)?, (header_length - BARE_HEADER) as u8),
            is_cut: packet.missing > 0 && packet.payload.len() + packet.missing > header_length,
            flags,
            ..Self::empty(envelope, end)
        };
        Some((segment, payload))
    }

    pub(super) fn empty(envelope: Envelope, end: usize) -> Self {
        let options = TcpOptions::default();
        Self {
            envelope,
            end,
            sequence: 0,
            ack: None,
            window: 0,
            length: 0,
            is_cut: false,
            stored: StoredPart::default(),
            options,
            too_big: None,
            flags: 0,
        }
    }

    pub(super) fn is_syn(&self) -> bool {
        self.flags & TcpFlags::SYN != 0
    }

    pub(super) fn is_fin(&self) -> bool {
        self.flags & TcpFlags::FIN != 0
    }

    pub(super) fn is_reset(&self) -> bool {
        self.flags & TcpFlags::RST != 0
    }

    pub(super) fn is_push(&self) -> bool {
        self.flags & TcpFlags::PSH != 0
    }

    /// The sequence number of its first byte of payload.
    pub(super) fn first_byte(&self) -> u32 {
        self.sequence.wrapping_add(self.is_syn().into())
    }

    pub(super) fn syn_options(&self) -> SynOptions {
        SynOptions {
            initial_sequence: self.sequence,
            mss: self.options.mss.map(|mss| Bytes(mss.into())),
            window: Bytes(self.window.into()),
            window_scale: self.options.window_scale,
            timestamps: self.options.timestamps.is_some(),
            sack: self.options.permits_sack,
        }
    }
}

impl StoredPart {
    pub(super) fn new(part: Range<usize>, start: usize) -> Self {
        Self { skipped: part.start as u32, start: start as u32, length: part.len() as u32 }
    }

    /// The bytes of the payload before it.
    pub(super) fn skipped(self) -> usize {
        self.skipped as usize
    }

    /// Its place in the flow's store.
    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.length) as usize
    }
}

impl TcpOptions {
    /// Reads up to the first option that is cut or malformed. `pnet`'s own reader allocates for each.
    #[inline]
    fn parse(mut bytes: &[u8], length: u8) -> Self {
        let words = |data: &[u8; 8]| {
            let both = u64::from_be_bytes(*data);
            [(both >> 32) as u32, both as u32]
        };
        let mut options = Self { length, ..Self::default() };
        loop {
            let (kind, size) = match *bytes {
                [1, ..] => {
                    bytes = &bytes[1..];
                    continue;
                }
                [kind @ 2..=255, size @ 2..=255, ..] if usize::from(size) <= bytes.len() => (kind, usize::from(size)),
                _ => return options,
            };
            let data = bytes.get(2..size).unwrap_or_default();
            match (kind, data, data.as_chunks::<8>()) {
                (2, &[high, low], _) => options.mss = Some(u16::from_be_bytes([high, low])),
                (3, &[shift], _) => options.window_scale = Some(shift.min(MAX_WINDOW_SCALE)),
                (4, ..) => options.permits_sack = true,
                (5, _, (blocks, _)) => options.sack = blocks.iter().map(words).collect(),
                (8, _, ([stamps], _)) => {
                    let [value, echo] = words(stamps);
                    options.timestamps = Some(Timestamps { value, echo });
                }
                _ => {}
            }
            bytes = &bytes[size..];
        }
    }
}
