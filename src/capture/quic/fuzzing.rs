//! Packets sealed by rustls, for tests and for the fuzz target: random bytes would never get past the tag.

use std::net::SocketAddr;

use rustls::{
    crypto::aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256,
    quic::{DirectionalKeys, Version},
};

use super::{QuicFlows, header::Cursor};
use crate::{
    base::units::{Bytes, Nanos},
    capture::{Connection, Datagram, Envelope, Notices},
    model::{handshake::Stream, network::Side},
    tls::dissect::KeyLog,
};

/// Both ends' connection ID.
const ID: [u8; 8] = [7; 8];

/// A UDP payload as a capture has it.
#[derive(Clone)]
pub(super) struct Captured {
    pub(super) from: Side,
    pub(super) at: Nanos,
    pub(super) payload: Vec<u8>,
    pub(super) snap_length: usize,
}

/// Reads `script` as datagrams. Each is a byte of choices, a length, and either raw bytes or an Initial's frames.
pub(crate) fn read_script(script: &[u8]) -> Vec<Connection> {
    let (mut rest, mut datagrams) = (Cursor(script), Vec::<Captured>::new());
    while let Some((&[choices], body)) = rest.take(1).zip(rest.counted()) {
        let choice = |bit: u8| choices >> bit & 1 == 1;
        let from = if choice(0) { Side::Server } else { Side::Client };
        let version = if choice(1) { Version::V2 } else { Version::V1 };
        let keys = initial_keys(version, from);
        let level = if choice(2) { Stream::Handshake } else { Stream::Initial };
        let payload = if choice(3) { body.to_vec() } else { seal(version, level, &keys, choices >> 6, body) };
        match datagrams.last_mut().filter(|_| choice(4)) {
            Some(last) => last.payload.extend(payload),
            None => {
                let (at, snap_length) =
                    (Nanos::millis(datagrams.len() as u64), if choice(5) { 64 } else { usize::MAX });
                datagrams.push(Captured { from, at, payload, snap_length });
            }
        }
    }
    read(&datagrams, &KeyLog::default()).0
}

pub(super) fn read(datagrams: &[Captured], keys: &KeyLog) -> (Vec<Connection>, Notices) {
    let address = |side: Side| SocketAddr::from(([192, 0, 2, 1 + side as u8], 443));
    let (mut flows, mut notices, mut connections) = (QuicFlows::default(), Notices::default(), Vec::new());
    for (&Captured { from, at, ref payload, snap_length }, frame) in datagrams.iter().zip(1..) {
        let length = Bytes::of(payload);
        let envelope = Envelope { frame, at, interface: 0, ip_bytes: length + Bytes(28), ip_id: None, ttl: 64 };
        let payload = &payload[..payload.len().min(snap_length)];
        let datagram = Datagram { envelope, source: address(from), destination: address(from.peer()), payload, length };
        flows.take(&datagram, keys, &mut notices);
    }
    flows.sweep(Nanos::NEVER, keys, &mut notices, &mut |connection| connections.push(connection));
    (connections, notices)
}

pub(super) fn initial_keys(version: Version, from: Side) -> DirectionalKeys {
    let suite = TLS13_AES_128_GCM_SHA256.tls13().and_then(|suite| suite.quic_suite()).expect("QUIC's first suite");
    suite.keys(&ID, if from == Side::Client { rustls::Side::Client } else { rustls::Side::Server }, version).local
}

/// An Initial or a Handshake packet with these frames.
pub(super) fn seal(version: Version, level: Stream, keys: &DirectionalKeys, number: u8, frames: &[u8]) -> Vec<u8> {
    let is_second = matches!(version, Version::V2);
    let kind = u8::from(level == Stream::Handshake) * 2 + u8::from(is_second);
    let version: u32 = if is_second { 0x6b33_43cf } else { 1 };
    let no_token: &[u8] = if level == Stream::Initial { &[0] } else { &[] };
    // With padding enough for header protection's sample.
    let mut payload = [frames, &[0; 3]].concat();
    let length = (0x8000_0000 | (1 + payload.len() + keys.packet.tag_len()) as u32).to_be_bytes();
    let mut header =
        [&[0xc0 | kind << 4][..], &version.to_be_bytes(), &[8], &ID, &[8], &ID, no_token, &length, &[number]].concat();
    let tag = keys.packet.encrypt_in_place(number.into(), &header, &mut payload).expect("a short packet");
    payload.extend(tag.as_ref());
    let [first, .., number] = &mut header[..] else { unreachable!("a header has both") };
    let sample = &payload[3..][..keys.header.sample_len()];
    keys.header.encrypt_in_place(sample, first, std::slice::from_mut(number)).expect("a whole sample");
    [header, payload].concat()
}
