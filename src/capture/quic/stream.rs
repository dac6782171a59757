//! One side's CRYPTO stream at one level, put together from frames in any order.

use std::ops::Range;

/// No handshake comes near it: the most lenient TLS stacks take a quarter for a certificate chain.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct CryptoStream {
    bytes: Vec<u8>,
    is_held: Vec<bool>,
}

impl CryptoStream {
    /// Up to the furthest byte seen.
    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Adds a frame, and returns how many of its bytes are new. `None` if it lies past the limit.
    pub(super) fn insert(&mut self, offset: u64, bytes: &[u8]) -> Option<usize> {
        let end = Some(offset + bytes.len() as u64).filter(|&end| end <= MAX_BYTES)? as usize;
        let place = end - bytes.len()..end;
        self.bytes.resize(self.len().max(end), 0);
        self.is_held.resize(self.len(), false);
        let new = self.is_held[place.clone()].iter().filter(|&&held| !held).count();
        if new > 0 {
            self.bytes[place.clone()].copy_from_slice(bytes);
            self.is_held[place].fill(true);
        }
        Some(new)
    }

    /// The bytes from `offset` to the next gap, `most` at most.
    pub(super) fn run(&self, offset: usize, most: usize) -> &[u8] {
        let held = self.is_held.get(offset..).unwrap_or_default().iter().take(most).take_while(|&&held| held).count();
        self.bytes.get(offset..offset + held).unwrap_or_default()
    }

    /// What is missing before `end`.
    pub(super) fn gaps(&self, end: usize) -> Vec<Range<usize>> {
        let mut gaps: Vec<Range<usize>> = Vec::new();
        for at in (0..end.min(MAX_BYTES as usize)).filter(|&at| self.is_held.get(at) != Some(&true)) {
            match gaps.last_mut() {
                Some(gap) if gap.end == at => gap.end += 1,
                _ => gaps.push(at..at + 1),
            }
        }
        gaps
    }
}
