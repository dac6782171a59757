//! The pcap format (draft-ietf-opsawg-pcap).

use super::{ByteOrder, ByteSource, CUT, DAMAGED, Frame, Item};
use crate::{base::units::Nanos, capture::limits::MAX_FRAME};

const FILE_HEADER: usize = 24;
/// A record that is found by searching must lie this close in time to the last good one.
const NEARBY: Nanos = Nanos::secs(86_400);

/// What the file header says about the records.
#[derive(Clone, Copy)]
struct FileHeader {
    order: ByteOrder,
    tick: Nanos,
    record_header: usize,
    link_type: u16,
}

struct PacketRecord {
    at: Nanos,
    captured: usize,
    original: usize,
}

pub(super) fn has_magic(start: &[u8]) -> bool {
    FileHeader::from_magic(start).is_some()
}

/// Reads the whole source if it is a pcap file, and says whether it was.
pub(super) fn read(source: &mut ByteSource<'_>, each: &mut impl FnMut(Item<'_>)) -> bool {
    let Some(mut format) = FileHeader::read(source) else { return false };
    let mut last = None;
    while !source.peek(1).is_empty() {
        // Files joined with `cat` repeat the header.
        if FileHeader::may_start(source.peek(4))
            && let Some(next) = FileHeader::read(source)
        {
            format = next;
            continue;
        }
        let record = format.record(source.peek(format.record_header));
        let length = format.record_header + record.as_ref().map_or(0, |record| record.captured);
        let is_cut = source.peek(length).len() < length;
        match record {
            Some(PacketRecord { at, captured, original }) if !is_cut => {
                let bytes = &source.take(length)[format.record_header..];
                let missing = original.saturating_sub(captured);
                each(Item::Frame(Frame { at, interface: 0, link_type: format.link_type, bytes, missing }));
                last = Some(at);
            }
            _ => {
                let goes_on = source.seek(|source| format.starts_records(source, last));
                each(Item::Damage(if is_cut && !goes_on { CUT } else { DAMAGED }));
            }
        }
    }
    true
}

impl FileHeader {
    fn read(source: &mut ByteSource<'_>) -> Option<Self> {
        const MAJOR_VERSION: u16 = 2;
        let header = source.peek(FILE_HEADER);
        let format = Self::from_magic(header).filter(|format| format.order.u16(header, 4) == Some(MAJOR_VERSION))?;
        // The upper half describes a frame check sequence, which IP's own length cuts off anyway.
        let link_type = format.order.u32(header, 20)? as u16;
        source.take(FILE_HEADER);
        Some(Self { link_type, ..format })
    }

    /// Every magic number starts or ends with this byte.
    fn may_start(bytes: &[u8]) -> bool {
        matches!(bytes, [0xa1, ..] | [.., 0xa1])
    }

    fn from_magic(header: &[u8]) -> Option<Self> {
        ByteOrder::BOTH.into_iter().find_map(|order| {
            let (tick, record_header) = match order.u32(header, 0)? {
                0xa1b2_c3d4 => (Nanos::micros(1), 16),
                0xa1b2_3c4d => (Nanos(1), 16),
                // Kuznetzov's longer records, which some home routers still write.
                0xa1b2_cd34 => (Nanos::micros(1), 24),
                _ => return None,
            };
            Some(Self { order, tick, record_header, link_type: 0 })
        })
    }

    #[inline]
    fn record(&self, header: &[u8]) -> Option<PacketRecord> {
        let (seconds, ticks) = (self.order.u32(header, 0)?, self.order.u32(header, 4)?);
        let (captured, original) = (self.order.length(header, 8)?, self.order.length(header, 12)?);
        // A crash can leave a file padded with zeros.
        let is_padding = seconds == 0 && captured == 0;
        let at = Nanos::secs(seconds.into()) + self.tick * ticks.into();
        (captured <= MAX_FRAME && !is_padding).then_some(PacketRecord { at, captured, original })
    }

    /// Whether a likely record starts here, followed by another or by the end.
    fn starts_records(&self, source: &mut ByteSource<'_>, last: Option<Nanos>) -> bool {
        let likely = |header: &[u8], near: Option<Nanos>| {
            self.record(header).filter(|record| {
                (1..=record.original).contains(&record.captured)
                    && record.original <= MAX_FRAME
                    && near.is_none_or(|near| near.0.abs_diff(record.at.0) < NEARBY.0)
            })
        };
        let Some(first) = likely(source.peek(self.record_header), last) else { return false };
        let length = self.record_header + first.captured;
        let next = source.peek(length + self.record_header).get(length..);
        next.is_some_and(|next| next.is_empty() || likely(next, Some(first.at)).is_some())
    }
}
