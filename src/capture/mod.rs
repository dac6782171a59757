//! From a capture's bytes to connections. Nothing here runs the engine, or names a cause.
//!
//! `file` reads pcap and pcapng, `link` and `ip` unwrap each frame, and `tcp`, `quic` and `eap` follow the flows. What comes out
//! is a [`Connection`]: its packets as they were seen, its flights, and what its messages say.

mod clock;
mod connection;
mod conversation;
mod eap;
mod file;
mod foreign;
mod fragments;
mod ip;
mod limits;
mod link;
mod quic;
mod reading;
mod series;
mod summary;
mod tcp;
#[cfg(test)]
mod tests;
mod twins;

use std::{io::Read, net::SocketAddr};

pub(crate) use connection::*;
pub(crate) use conversation::read_datagrams;
pub(crate) use eap::EapFacts;
pub(crate) use file::{DECRYPTION_SECRETS, TLS_KEY_LOG, is_capture};
pub(crate) use quic::QuicPacket;
#[cfg(feature = "fuzzing")]
pub(crate) use quic::fuzzing::read_script as read_quic_script;
pub(crate) use reading::Reading;
pub(crate) use summary::{CaptureSummary, Notice, Notices};

use crate::{
    base::{
        error::Result,
        units::{Bytes, Nanos},
    },
    tls::dissect::KeyLog,
};

/// Reads a capture as a stream, and hands each connection with a handshake to `each` when it is over.
/// They come in no set order: sort them by `first_frame`. Keys embedded in the file join `keys`.
pub(crate) fn read(input: impl Read, keys: KeyLog, each: impl FnMut(Connection)) -> Result<CaptureSummary> {
    let mut reading = Reading::new(keys, each);
    reading.read(0, input)?;
    Ok(reading.finish())
}

/// The time of a capture's first frame, if that stands near the start of the file.
#[cfg(feature = "cli")]
pub(crate) fn first_time(input: impl Read) -> Option<Nanos> {
    const NEAR_THE_START: u64 = 1 << 20;
    let mut first = None;
    let mut note = |item: file::Item<'_>| {
        if let file::Item::Frame(frame) = item {
            first.get_or_insert(frame.at);
        }
    };
    file::read(input.take(NEAR_THE_START), &mut note).ok().and(first)
}

/// Where and when an IP packet was seen, and what its header says.
#[derive(Clone, Copy, Debug)]
struct Envelope {
    frame: u64,
    /// Since 1970.
    at: Nanos,
    /// Tells apart the places at which one packet may be recorded.
    interface: u32,
    ip_bytes: Bytes,
    ip_id: Option<u16>,
    ttl: u8,
}

/// One UDP datagram, or several that offload joined.
struct Datagram<'a> {
    envelope: Envelope,
    source: SocketAddr,
    destination: SocketAddr,
    /// As much as the snap length left.
    payload: &'a [u8],
    /// The payload's length on the wire.
    length: Bytes,
}
