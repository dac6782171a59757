//! Following the records of a stream as it arrives, so that ciphertext without keys need not be kept.

use std::ops::Range;

use super::CapturedSegment;
use crate::tls::dissect::{HELLO_SIGNATURE, record_extent};

/// Where one end's stream stands. It is followed only while it comes in order and is all records.
#[derive(Clone, Copy, Default)]
pub(super) enum Ciphertext {
    #[default]
    NotStarted,
    Following {
        next_sequence: u32,
        /// What is left of the current record.
        remaining: usize,
        is_encrypted: bool,
    },
    Lost,
}

impl Ciphertext {
    /// Moves past a segment, and gives its payload without the body of an encrypted record at either end.
    pub(super) fn readable(&mut self, segment: &CapturedSegment, payload: &[u8]) -> Range<usize> {
        let (mut end, mut is_encrypted) = match *self {
            _ if payload.is_empty() => return 0..0,
            Self::NotStarted => (0, false),
            Self::Following { next_sequence, remaining, is_encrypted } if next_sequence == segment.first_byte() => {
                (remaining, is_encrypted)
            }
            Self::Following { .. } | Self::Lost => return 0..payload.len(),
        };
        let mut readable = if is_encrypted { end..end } else { 0..end };
        while end < segment.length {
            let Some((length, is_next_encrypted)) = payload.get(end..).and_then(record_extent) else {
                *self = Self::Lost;
                return 0..payload.len();
            };
            // Enough of it stays to show that it is no hello.
            readable.end = end + if is_next_encrypted { length.min(HELLO_SIGNATURE) } else { length };
            (end, is_encrypted) = (end + length, is_next_encrypted);
        }
        let next_sequence = segment.first_byte().wrapping_add(segment.length as u32);
        *self = Self::Following { next_sequence, remaining: end - segment.length, is_encrypted };
        readable.start.min(payload.len())..readable.end.min(payload.len())
    }
}
