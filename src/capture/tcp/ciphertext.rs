//! Following the records of a stream as it arrives, so that ciphertext without keys need not be kept.

use super::Segment;
use crate::tls::dissect::record_extent;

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
    /// Moves past a segment, and says whether all of it lies within the body of one encrypted record.
    pub(super) fn covers(&mut self, segment: &Segment, payload: &[u8]) -> bool {
        let (mut end, mut is_encrypted) = match *self {
            _ if payload.is_empty() => return false,
            Self::NotStarted => (0, false),
            Self::Following { next_sequence, remaining, is_encrypted } if next_sequence == segment.first_byte() => {
                (remaining, is_encrypted)
            }
            Self::Following { .. } | Self::Lost => return false,
        };
        let is_covered = is_encrypted && end >= segment.length;
        while end < segment.length {
            let Some((length, is_next_encrypted)) = payload.get(end..).and_then(record_extent) else {
                *self = Self::Lost;
                return false;
            };
            (end, is_encrypted) = (end + length, is_next_encrypted);
        }
        let next_sequence = segment.first_byte().wrapping_add(segment.length as u32);
        *self = Self::Following { next_sequence, remaining: end - segment.length, is_encrypted };
        is_covered
    }
}
