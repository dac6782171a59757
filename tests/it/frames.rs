//! The kernel's captures as frames to edit.

use serde_json::Value;

use crate::common::{self, TempFile};

pub const MILLISECOND: u64 = 1_000;

/// One raw IP packet with its time in microseconds.
#[derive(Clone)]
pub struct Frame {
    pub at: u64,
    pub bytes: Vec<u8>,
}

/// These read IPv4 only.
impl Frame {
    pub fn is_from_server(&self) -> bool {
        self.bytes[20..22] == 4433u16.to_be_bytes()
    }

    pub fn payload(&self) -> usize {
        self.bytes.len() - 20 - usize::from(self.bytes[32] >> 4) * 4
    }

    /// Moves it in time, with its sender's timestamp.
    pub fn delay(&mut self, millis: u32) {
        self.at += u64::from(millis) * MILLISECOND;
        let value = u32::from_be_bytes(self.bytes[44..48].try_into().unwrap());
        self.bytes[44..48].copy_from_slice(&value.wrapping_add(millis).to_be_bytes());
    }
}

pub fn frames(name: &str) -> Vec<Frame> {
    frames_in(&format!("pcaps/kernel/{name}.pcap"))
}

pub fn frames_in(path: &str) -> Vec<Frame> {
    let file = std::fs::read(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (mut rest, mut frames) = (&file[24..], Vec::new());
    while !rest.is_empty() {
        let word = |index: usize| u64::from(u32::from_le_bytes(rest[index * 4..][..4].try_into().unwrap()));
        let (at, length) = (word(0) * 1_000_000 + word(1), word(2) as usize);
        frames.push(Frame { at, bytes: rest[16..][..length].to_vec() });
        rest = &rest[16 + length..];
    }
    frames
}

/// A pcap file with the frames in this order.
pub fn pcap(frames: &[Frame]) -> Vec<u8> {
    pcap_of_link(101, frames)
}

pub fn pcap_of_link(link_type: u32, frames: &[Frame]) -> Vec<u8> {
    let mut file: Vec<u8> =
        [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, link_type].into_iter().flat_map(u32::to_le_bytes).collect();
    for Frame { at, bytes } in frames {
        let header = [at / 1_000_000, at % 1_000_000, bytes.len() as u64, bytes.len() as u64];
        file.extend(header.into_iter().flat_map(|word| (word as u32).to_le_bytes()).chain(bytes.iter().copied()));
    }
    file
}

pub fn write(mut frames: Vec<Frame>) -> TempFile {
    frames.sort_by_key(|frame| frame.at);
    TempFile::with(pcap(&frames))
}

pub fn replay(frames: Vec<Frame>) -> Value {
    common::json(&["replay", write(frames).path()])["handshakes"][0].clone()
}
