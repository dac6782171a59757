//! Real handshakes, written again as other tools, links and capture points would record them.

mod files;
mod limits;
mod links;
mod streams;
mod variants;

use super::*;
use crate::{
    model::{
        handshake::{FlightKind, MessageKind},
        network::Side,
        trace::PacketKind,
    },
    tls::dissect::{Evidence, Progress},
};

/// OpenSSL and nginx with an ML-DSA-65 chain, captured at the client as raw IPv4 with a round trip of 100 ms.
const CAPTURE: &[u8] = include_bytes!("../../../tests/data/capture/mldsa65.pcap");
const KEYS: &[u8] = include_bytes!("../../../tests/data/capture/mldsa65.keys");
const SERVER_FLIGHT: Bytes = Bytes(16_346);
const SERVER_SEGMENTS: [u64; 13] = [1448, 1448, 1200, 1448, 1448, 1448, 1448, 1448, 1448, 149, 1448, 1448, 517];

const RAW_IP: u32 = 101;
const IP_HEADER: usize = 20;

/// A frame with its time in microseconds.
#[derive(Clone)]
struct Raw {
    at: u64,
    bytes: Vec<u8>,
}

impl Raw {
    fn is_from_server(&self) -> bool {
        self.bytes[IP_HEADER..][..2] == 4433u16.to_be_bytes()
    }

    fn headers(&self) -> usize {
        IP_HEADER + usize::from(self.bytes[IP_HEADER + 12] >> 4) * 4
    }

    fn payload(&self) -> &[u8] {
        &self.bytes[self.headers()..]
    }

    fn with_payload(&self, payload: &[u8]) -> Self {
        let mut bytes = [&self.bytes[..self.headers()], payload].concat();
        let length = bytes.len() as u16;
        bytes[2..4].copy_from_slice(&length.to_be_bytes());
        Self { at: self.at, bytes }
    }

    /// Adds to the 32-bit field at `offset` of the TCP header.
    fn add(&mut self, offset: usize, more: u32) {
        let field: &mut [u8; 4] = self.bytes[IP_HEADER + offset..].first_chunk_mut().unwrap();
        *field = u32::from_be_bytes(*field).wrapping_add(more).to_be_bytes();
    }

    fn map(&self, change: impl Fn(&[u8]) -> Vec<u8>) -> Self {
        Self { at: self.at, bytes: change(&self.bytes) }
    }
}

const SEQUENCE: usize = 4;
const ACK: usize = 8;
const TIMESTAMP: usize = 24;

fn frames() -> Vec<Raw> {
    frames_of(CAPTURE)
}

fn frames_of(capture: &[u8]) -> Vec<Raw> {
    let mut frames = Vec::new();
    let mut keep = |item: file::Item<'_>| {
        if let file::Item::Frame(frame) = item {
            frames.push(Raw { at: frame.at.0 / 1_000, bytes: frame.bytes.to_vec() });
        }
    };
    file::read(capture, &mut keep).unwrap();
    frames
}

/// The place among the frames of the server's data segment with this number, counted from 1.
fn server_segment(frames: &[Raw], number: usize) -> usize {
    let mut data =
        (0..frames.len()).filter(|&index| frames[index].is_from_server() && !frames[index].payload().is_empty());
    data.nth(number - 1).unwrap()
}

fn pcap(frames: &[Raw], link_type: u32, snap_length: usize) -> Vec<u8> {
    let mut file = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, link_type].map(u32::to_le_bytes).concat();
    for Raw { at, bytes } in frames {
        let kept = &bytes[..bytes.len().min(snap_length)];
        let header = [at / 1_000_000, at % 1_000_000, kept.len() as u64, bytes.len() as u64];
        file.extend(header.iter().flat_map(|&field| (field as u32).to_le_bytes()));
        file.extend(kept);
    }
    file
}

fn raw_pcap(frames: &[Raw]) -> Vec<u8> {
    pcap(frames, RAW_IP, usize::MAX)
}

fn read_all(capture: &[u8], keys: &[u8]) -> (Vec<Connection>, CaptureSummary) {
    let mut connections = Vec::new();
    let summary = read(capture, KeyLog::parse(keys).unwrap(), |connection| connections.push(connection)).unwrap();
    connections.sort_by_key(|connection| connection.first_frame);
    (connections, summary)
}

/// The one connection of a capture that draws no warning.
fn only(capture: &[u8], keys: &[u8]) -> Connection {
    let (mut connections, summary) = read_all(capture, keys);
    assert_eq!((connections.len(), summary.warnings()), (1, Vec::new()));
    connections.remove(0)
}

fn original() -> Connection {
    only(CAPTURE, KEYS)
}

fn warning_codes(summary: &CaptureSummary) -> Vec<&'static str> {
    summary.warnings().iter().map(|warning| warning.code).collect()
}

/// The sizes of the server flight's segments that were not seen twice, in the order of the stream.
fn server_segments(connection: &Connection) -> Vec<u64> {
    let once =
        connection.packets.iter().filter(|seen| seen.packet.from == Side::Server && seen.novelty != Novelty::Repeat);
    let mut wires: Vec<_> =
        once.flat_map(|seen| &seen.packet.spans).map(|span| (span.wire.start, span.wire.end)).collect();
    wires.sort();
    wires.iter().filter(|&&(_, end)| end <= SERVER_FLIGHT).map(|&(start, end)| (end - start).0).collect()
}

fn messages(connection: &Connection, side: Side) -> Vec<(MessageKind, u64)> {
    connection.handshake.messages_from(side).map(|message| (message.kind, message.length.0)).collect()
}

#[track_caller]
fn assert_same_handshake(connection: &Connection) {
    let original = original();
    assert_eq!((&connection.handshake, &connection.tls), (&original.handshake, &original.tls));
    assert_eq!(server_segments(connection), SERVER_SEGMENTS);
}

#[test]
fn a_capture_with_its_keys_shows_every_message() {
    use MessageKind::*;
    let connection = original();
    let flight = [
        (ServerHello, 1_210),
        (ChangeCipherSpec, 1),
        (EncryptedExtensions, 10),
        (Certificate, 11_658),
        (CertificateVerify, 3_317),
        (Finished, 52),
    ];
    assert_eq!(messages(&connection, Side::Server)[..6], flight);
    assert_eq!(connection.handshake.bytes_of(FlightKind::Server), SERVER_FLIGHT);
    assert_eq!(server_segments(&connection), SERVER_SEGMENTS);
    assert_eq!(
        (connection.client.to_string(), connection.server.to_string()),
        ("192.0.2.1:47072".into(), "192.0.2.2:4433".into())
    );
    let tls = &connection.tls;
    assert_eq!(
        (tls.cipher_suite, tls.group, tls.signature_scheme[Side::Server]),
        (Some(0x1302), Some(0x11ec), Some(0x0905))
    );
    let chain = tls.certificates[Side::Server].clone().unwrap().chain.unwrap();
    assert_eq!(chain.iter().map(Vec::len).collect::<Vec<_>>(), [5_858, 5_782]);
    assert_eq!(connection.syn[Side::Server].unwrap().mss, Some(Bytes(1_460)));
}

#[test]
fn the_server_name_is_placed_in_the_stream() {
    let place = original().tls.hello.unwrap().server_name_at.unwrap();
    let hello = frames().into_iter().find(|frame| !frame.payload().is_empty()).unwrap();
    assert_eq!(&hello.payload()[place.start.as_usize()..place.end.as_usize()], b"www.example.com");
}
