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

impl Frame {
    /// Where its TCP header starts.
    fn tcp(&self) -> usize {
        if self.bytes[0] >> 4 == 6 { 40 } else { 20 }
    }

    fn word(&self, at: usize) -> u32 {
        u32::from_be_bytes(self.bytes[self.tcp() + at..][..4].try_into().unwrap())
    }

    pub fn is_from_server(&self) -> bool {
        self.word(0) >> 16 == 4433
    }

    pub fn sequence(&self) -> u32 {
        self.word(4)
    }

    pub fn payload(&self) -> usize {
        self.bytes.len() - self.tcp() - (self.word(12) >> 28) as usize * 4
    }

    /// Moves it in time, with its sender's timestamp.
    pub fn delay(&mut self, millis: i32) {
        self.at = self.at.wrapping_add_signed(i64::from(millis) * MILLISECOND as i64);
        let is_syn = self.word(12) >> 17 & 1 == 1;
        let (tcp, at) = (self.tcp(), if is_syn { 28 } else { 24 });
        let value = self.word(at).wrapping_add_signed(millis);
        self.bytes[tcp + at..][..4].copy_from_slice(&value.to_be_bytes());
    }
}

/// Changes the server's frame `from`, and all that follows from it: the server's later frames, and the client's that
/// acknowledge it.
pub fn from_on(frames: &mut [Frame], from: usize, change: impl FnMut(&mut Frame)) {
    let start = frames[from].sequence();
    let follows = |frame: &&mut Frame| frame.is_from_server() || frame.word(8).wrapping_sub(start).cast_signed() > 0;
    frames[from..].iter_mut().filter(follows).for_each(change);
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
