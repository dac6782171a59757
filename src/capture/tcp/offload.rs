//! Splitting the frames of segmentation and receive offload into the packets that were on the wire.

use super::CapturedSegment;
use crate::{
    base::units::Bytes,
    capture::{Detail, Sighting, SynOptions},
    model::network::{BySide, Side},
};

const ETHERNET_MTU: Bytes = Bytes(1_500);
/// Linux's `tcp_min_snd_mss`.
const MIN_MSS: Bytes = Bytes(48);

/// The MSS, options included, at which each side's frames are split. `None`: it shows no offload.
pub(super) struct SegmentSizes {
    split_at: BySide<Option<Bytes>>,
    announced: Option<Bytes>,
}

impl SegmentSizes {
    pub(super) fn new(
        syn: &BySide<Option<SynOptions>>,
        segments: &[CapturedSegment],
        side_of: impl Fn(&CapturedSegment) -> Side,
    ) -> Self {
        let mss = BySide::from_fn(|side| syn[side].and_then(|syn| syn.mss).filter(|&mss| mss >= MIN_MSS));
        let announced = Side::BOTH.into_iter().filter_map(|side| mss[side]).min();
        let split_at = BySide::from_fn(|side| {
            let mut own = segments.iter().filter(|segment| side_of(segment) == side && segment.length > 0);
            let Some(least) = announced else { return ethernet_mss(own) };
            // A sender is bound by its peer's MSS and its own MTU. Its own MSS may have been clamped below that MTU.
            let is_oversized = |segment: &CapturedSegment| {
                let size = with_options(segment);
                mss[side.peer()].is_some_and(|most| size > most)
                    || size > least && segment.envelope.ip_bytes > ETHERNET_MTU
            };
            own.any(is_oversized).then_some(least)
        });
        Self { split_at, announced }
    }

    /// The payload of each packet of this frame, if it holds several.
    #[inline]
    pub(super) fn split_size(&mut self, whole: &Sighting, segment: &CapturedSegment) -> Option<Bytes> {
        let from = whole.packet.from;
        if let Detail::TooBig(mtu) = whole.detail {
            let headers = Bytes(if whole.ip_id.is_some() { 40 } else { 60 });
            let narrower = mtu.saturating_sub(headers);
            self.split_at[from.peer()] =
                self.split_at[from.peer()].map(|mss| if narrower >= MIN_MSS { mss.min(narrower) } else { mss });
        }
        let size = self.split_at[from].map(|mss| mss - Bytes(segment.options.length.into()));
        size.filter(|&size| whole.packet.payload > size && !whole.packet.spans.is_empty())
    }

    /// The smaller MSS of the two SYNs.
    pub(super) fn announced(&self) -> Option<Bytes> {
        self.announced
    }
}

/// Hands on up to `room` packets of one frame, and says how many it held.
pub(super) fn split(whole: &Sighting, size: Bytes, room: usize, mut each: impl FnMut(Sighting)) -> usize {
    let Some(span) = whole.packet.spans.first() else { return 0 };
    let count = whole.packet.payload.0.div_ceil(size.0);
    for index in (0..count).take(room) {
        let mut piece =
            Sighting { offloaded: true, ip_id: whole.ip_id.map(|id| id.wrapping_add(index as u16)), ..whole.clone() };
        let wire = span.wire.start + size * index..span.wire.end.min(span.wire.start + size * (index + 1));
        piece.packet.payload = wire.end - wire.start;
        piece.packet.ip_bytes = whole.packet.ip_bytes - whole.packet.payload + piece.packet.payload;
        piece.packet.spans[0].wire = wire;
        if let (Detail::Tcp(detail), true) = (&mut piece.detail, index + 1 < count) {
            (detail.push, detail.fin) = (false, false);
        }
        each(piece);
    }
    count as usize
}

fn with_options(segment: &CapturedSegment) -> Bytes {
    Bytes::from(segment.length + usize::from(segment.options.length))
}

/// Without SYNs, offload shows as large frames beside one that holds a whole number of Ethernet's segments.
fn ethernet_mss<'a>(mut own: impl Iterator<Item = &'a CapturedSegment> + Clone) -> Option<Bytes> {
    own.clone().find(|segment| segment.envelope.ip_bytes > ETHERNET_MTU)?;
    own.find_map(|segment| {
        let size = ETHERNET_MTU.saturating_sub(segment.envelope.ip_bytes - segment.length.into());
        let is_multiple = size >= MIN_MSS && segment.length.is_multiple_of(size.as_usize());
        is_multiple.then_some(size + Bytes(segment.options.length.into()))
    })
}
