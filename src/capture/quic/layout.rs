//! From captured frames to datagrams, and from each datagram to its packets (RFC 9000, 12.2).

use std::collections::HashSet;

use super::{
    MALFORMED, QuicFlow, UdpFrame,
    header::{self, Long, WireVersion},
};
use crate::{
    capture::{Artifacts, Notices},
    model::network::{BySide, QUIC_MIN_DATAGRAM},
};

/// What fills an Ethernet frame. A larger payload with a new datagram's start inside was joined by offload.
const USUAL_MOST: usize = 1_472;

/// One datagram as it crossed the network.
pub(super) struct CryptoPiece<'a> {
    pub(super) frame: &'a UdpFrame,
    /// Its place among the datagrams of its frame.
    pub(super) index: u16,
    pub(super) length: usize,
    pub(super) packets: Vec<Sealed<'a>>,
}

/// A packet that has not been opened.
#[derive(Clone, Copy)]
pub(super) struct Sealed<'a> {
    /// `None` for a 1-RTT packet.
    pub(super) long: Option<Long<'a>>,
    /// As much as was captured.
    pub(super) bytes: &'a [u8],
    pub(super) length: usize,
}

/// The flow's datagrams, without the capture's duplicates.
pub(super) fn pieces<'a>(flow: &'a QuicFlow, artifacts: &mut Artifacts, notices: &mut Notices) -> Vec<CryptoPiece<'a>> {
    let mut pieces = Vec::new();
    let mut largest = BySide::<usize>::default();
    // A packet number is never used twice, so equal bytes are one datagram seen twice.
    let mut seen = HashSet::new();
    for frame in &flow.frames {
        let size = segment_size(frame, flow, largest[frame.from]).unwrap_or(frame.length).max(1);
        largest[frame.from] = largest[frame.from].max(size);
        artifacts.offloaded_frames += u32::from(size < frame.length);
        for (index, bytes) in frame.payload.chunks(size).enumerate() {
            if !seen.insert(bytes) {
                artifacts.duplicates += 1;
                continue;
            }
            let length = size.min(frame.length - index * size);
            artifacts.cut_packets += u32::from(bytes.len() < length);
            let (packets, is_sound) = packets(bytes, length);
            if !is_sound {
                notices.note(MALFORMED, frame.envelope.frame);
            }
            pieces.push(CryptoPiece { frame, index: index as u16, length, packets });
        }
    }
    pieces
}

/// The packets of a datagram of `length` bytes, and whether all its headers were in order.
fn packets(mut bytes: &[u8], mut length: usize) -> (Vec<Sealed<'_>>, bool) {
    let mut packets: Vec<Sealed<'_>> = Vec::new();
    while let Some(long) = Long::parse(bytes) {
        if long.length > length {
            return (packets, false);
        }
        let (own, rest) = bytes.split_at(long.length.min(bytes.len()));
        packets.push(Sealed { long: Some(long), bytes: own, length: long.length });
        (bytes, length) = (rest, length - long.length);
    }
    // Coalesced packets share their destination. Whatever else follows them is padding.
    let destination = packets.first().and_then(|packet| packet.long).map_or(&[][..], |long| long.destination);
    if header::is_short(bytes, destination) {
        packets.push(Sealed { long: None, bytes, length });
    }
    let is_version_negotiation = bytes.get(1..5) == Some(&[0; 4]);
    let is_cut = bytes.len() < length;
    let is_sound = is_cut || WireVersion::of(bytes).is_none() && (!packets.is_empty() || is_version_negotiation);
    (packets, is_sound)
}

/// The size at which offload joined datagrams of one length: a packet of this connection starts at every multiple.
///
/// In a frame of ordinary size that is also how coalesced packets look, so there it must be the sender's known size.
fn segment_size(frame: &UdpFrame, flow: &QuicFlow, known: usize) -> Option<usize> {
    let (payload, least) = (&frame.payload[..], QUIC_MIN_DATAGRAM.as_usize());
    let mut boundaries = vec![0];
    while let Some(end) = boundaries.last().and_then(|&at| Long::parse(payload.get(at..)?)?.length.checked_add(at)) {
        boundaries.push(end);
    }
    // A 1-RTT packet has no length, so what follows one shows only by its connection ID.
    let unparsed = boundaries[boundaries.len() - 1];
    let own_id = payload.get(1..1 + flow.ids_of(frame.from.peer()).last()?.len()).filter(|_| unparsed == 0);
    let ids = || flow.ids_of(frame.from.peer()).iter().map(|id| &id[..]).chain(own_id);
    let starts_packet = |at: usize| match payload.get(at..) {
        _ if at < unparsed => boundaries.binary_search(&at).is_ok(),
        None | Some([]) => frame.length > payload.len() && at > payload.len(),
        Some(rest) => {
            let is_telling = |id: &[u8]| at == unparsed || id.len() >= 4 || at.is_multiple_of(known.max(least));
            Long::parse(rest).is_some() || ids().any(|id| is_telling(id) && header::is_short(rest, id))
        }
    };
    let fits =
        |&size: &usize| (least..payload.len()).contains(&size) && (size..frame.length).step_by(size).all(starts_packet);
    let others = (least..=USUAL_MOST).filter(|_| frame.length > USUAL_MOST);
    std::iter::once(known).chain(others).find(fits)
}
