//! The pcapng format (draft-ietf-opsawg-pcapng).

use super::{ByteOrder, ByteSource, CUT, DAMAGED, Frame, Item};
use crate::{
    base::units::Nanos,
    capture::limits::{MAX_BLOCK, MAX_INTERFACES},
};

pub(super) const SECTION_HEADER: u32 = 0x0a0d_0d0a;
const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const ENHANCED_PACKET: u32 = 6;
pub(crate) const DECRYPTION_SECRETS: u32 = 10;
/// Journal entries, system calls and custom blocks, which Wireshark lists as frames.
const NUMBERED: [u32; 6] = [9, 0x204, 0x216, 0x221, 0xbad, 0x4000_0bad];

const BYTE_ORDER_MAGIC: u32 = 0x1a2b_3c4d;
pub(crate) const TLS_KEY_LOG: u32 = 0x544c_534b;
/// The type and the length before the body, and the length again after it.
const FRAMING: usize = 12;

/// The state that blocks inherit from earlier ones.
struct Section {
    order: ByteOrder,
    interfaces: Vec<Interface>,
    /// A simple packet has no time of its own.
    last: Nanos,
}

struct Interface {
    link_type: u16,
    snap_length: usize,
    ticks_a_second: u128,
    offset_seconds: i64,
}

/// Reads the whole source if it is a pcapng file, and says whether it was.
pub(super) fn read(source: &mut ByteSource<'_>, each: &mut impl FnMut(Item<'_>)) -> bool {
    let Some(order) = section_order(source.peek(FRAMING)) else { return false };
    let mut section = Section { order, interfaces: Vec::new(), last: Nanos::ZERO };
    if section.whole_block(source).is_none() {
        return false;
    }
    while !source.peek(1).is_empty() {
        if let Some(order) = section_order(source.peek(FRAMING)) {
            section.order = order;
            section.interfaces.clear();
        }
        if let Some((kind, length)) = section.whole_block(source) {
            section.read_block(kind, &source.take(length)[8..length - 4], each);
            continue;
        }
        let length = section.block_header(source).map_or(FRAMING, |(_, length)| length);
        let is_cut = source.peek(length).len() < length;
        let goes_on = source.seek(|source| section.starts_block(source));
        each(Item::Damage(if is_cut && !goes_on { CUT } else { DAMAGED }));
    }
    true
}

/// The byte order of the section that starts here, if one does.
fn section_order(start: &[u8]) -> Option<ByteOrder> {
    let fits = |order: &ByteOrder| {
        order.u32(start, 0) == Some(SECTION_HEADER) && order.u32(start, 8) == Some(BYTE_ORDER_MAGIC)
    };
    ByteOrder::BOTH.into_iter().find(fits)
}

impl Section {
    /// The type and length of the next block.
    fn block_header(&self, source: &mut ByteSource<'_>) -> Option<(u32, usize)> {
        let header = source.peek(FRAMING);
        // Some writers leave the padding out of the length.
        let length = self.order.length(header, 4).filter(|length| (FRAMING..=MAX_BLOCK).contains(length))?;
        Some((self.order.u32(header, 0)?, length.next_multiple_of(4)))
    }

    /// The same, if the block is all there and ends with its length.
    fn whole_block(&self, source: &mut ByteSource<'_>) -> Option<(u32, usize)> {
        let (kind, length) = self.block_header(source)?;
        let repeated = self.order.length(source.peek(length), length - 4)?;
        (repeated.checked_next_multiple_of(4) == Some(length)).then_some((kind, length))
    }

    fn starts_block(&self, source: &mut ByteSource<'_>) -> bool {
        section_order(source.peek(FRAMING)).is_some()
            || self.block_header(source).is_some_and(|(kind, _)| (INTERFACE..=DECRYPTION_SECRETS).contains(&kind))
                && self.whole_block(source).is_some()
    }

    fn read_block(&mut self, kind: u32, body: &[u8], each: &mut impl FnMut(Item<'_>)) {
        match kind {
            INTERFACE if self.interfaces.len() < MAX_INTERFACES => self.interfaces.push(self.interface(body)),
            ENHANCED_PACKET | OBSOLETE_PACKET | SIMPLE_PACKET => match self.frame(kind, body) {
                Some(frame) => {
                    self.last = frame.at;
                    each(Item::Frame(frame));
                }
                None => {
                    each(Item::Damage(DAMAGED));
                    each(Item::Numbered);
                }
            },
            DECRYPTION_SECRETS if self.order.u32(body, 0) == Some(TLS_KEY_LOG) => {
                let log = self.order.length(body, 4).and_then(|length| body.get(8..)?.get(..length));
                each(log.map_or(Item::Damage(DAMAGED), Item::KeyLog));
            }
            _ if NUMBERED.contains(&kind) => each(Item::Numbered),
            _ => {}
        }
    }

    fn interface(&self, body: &[u8]) -> Interface {
        const END_OF_OPTIONS: u16 = 0;
        const RESOLUTION: u16 = 9;
        const OFFSET: u16 = 14;
        let link_type = self.order.u16(body, 0).unwrap_or(u16::MAX);
        let snap_length = self.order.length(body, 4).filter(|&length| length > 0).unwrap_or(usize::MAX);
        let mut interface = Interface { link_type, snap_length, ticks_a_second: 1_000_000, offset_seconds: 0 };
        let mut at = 8;
        while let (Some(code), Some(length)) = (self.order.u16(body, at), self.order.u16(body, at + 2)) {
            match (code, body.get(at + 4)) {
                (END_OF_OPTIONS, _) => break,
                (RESOLUTION, Some(&exponent @ ..0x80)) => {
                    interface.ticks_a_second = 10u128.saturating_pow(exponent.into())
                }
                (RESOLUTION, Some(&exponent)) => interface.ticks_a_second = 1 << (exponent & 0x7f),
                (OFFSET, _) => interface.offset_seconds = self.order.u64(body, at + 4).unwrap_or(0).cast_signed(),
                _ => {}
            }
            at += 4 + usize::from(length).next_multiple_of(4);
        }
        interface
    }

    fn frame<'a>(&self, kind: u32, body: &'a [u8]) -> Option<Frame<'a>> {
        let order = self.order;
        let interface = match kind {
            ENHANCED_PACKET => order.u32(body, 0)?,
            OBSOLETE_PACKET => order.u16(body, 0)?.into(),
            _ => 0,
        };
        let described = self.interfaces.get(usize::try_from(interface).ok()?)?;
        let (at, bytes, original) = if kind == SIMPLE_PACKET {
            let (original, padded) = (order.length(body, 0)?, body.get(4..)?);
            (self.last, &padded[..original.min(described.snap_length).min(padded.len())], original)
        } else {
            let ticks = u64::from(order.u32(body, 4)?) << 32 | u64::from(order.u32(body, 8)?);
            (described.time(ticks), body.get(20..)?.get(..order.length(body, 12)?)?, order.length(body, 16)?)
        };
        let missing = original.saturating_sub(bytes.len());
        Some(Frame { at, interface, link_type: described.link_type, bytes, missing })
    }
}

impl Interface {
    fn time(&self, ticks: u64) -> Nanos {
        /// The year 2262, which leaves room to add to it.
        const LATEST: i128 = i64::MAX as i128;
        let second = Nanos::secs(1).0;
        let nanos = (u128::from(ticks) * u128::from(second) / self.ticks_a_second).cast_signed();
        Nanos((nanos + i128::from(self.offset_seconds) * i128::from(second)).clamp(0, LATEST) as u64)
    }
}
