//! How a stack hands its records to the socket.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::units::Bytes;

/// When records are handed to the socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Writes {
    EachRecord,
    WholeFlight,
    /// The ServerHello and its ChangeCipherSpec, then the rest.
    HelloApart,
    /// Through a buffer of this size, which is flushed at the end of the flight.
    Buffered(#[serde(deserialize_with = "super::length")] Bytes),
}

impl Writes {
    /// The size of the buffer that cuts a flight into writes, if there is one.
    pub(crate) fn buffer(self) -> Option<Bytes> {
        match self {
            Self::Buffered(size) => Some(size),
            Self::EachRecord | Self::WholeFlight | Self::HelloApart => None,
        }
    }

    /// The lengths of the writes that these records leave in.
    pub(crate) fn cut(self, records: &[Bytes]) -> Vec<Bytes> {
        let mut writes = match self {
            Self::EachRecord => records.to_vec(),
            Self::WholeFlight => vec![records.iter().copied().sum()],
            Self::HelloApart => {
                // A ChangeCipherSpec is the only record of six bytes.
                let hello = records.iter().take(2).position(|&record| record == Bytes(6)).filter(|&at| at == 1);
                let (first, rest) = records.split_at(hello.map_or(0, |at| at + 1));
                [first, rest].map(|part| part.iter().copied().sum()).into()
            }
            Self::Buffered(size) => through_buffer(records, size),
        };
        writes.retain(|&length| length > Bytes::ZERO);
        writes
    }
}

/// OpenSSL's buffer_write: a record that does not fit tops up a buffer that is in use, which then leaves.
/// What remains of the record bypasses the buffer if it would fill it.
fn through_buffer(records: &[Bytes], size: Bytes) -> Vec<Bytes> {
    let mut writes = Vec::new();
    let mut held = Bytes::ZERO;
    for &record in records {
        if held + record <= size {
            held += record;
            continue;
        }
        let mut rest = record;
        if held > Bytes::ZERO {
            rest -= size - held;
            writes.push(size);
        }
        held = rest;
        if held >= size {
            writes.push(std::mem::take(&mut held));
        }
    }
    writes.push(held);
    writes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffered(records: &[u64]) -> Vec<u64> {
        let records: Vec<Bytes> = records.iter().copied().map(Bytes).collect();
        Writes::Buffered(Bytes(4_096)).cut(&records).into_iter().map(|write| write.0).collect()
    }

    #[test]
    fn a_flight_that_just_fits_the_buffer_is_one_write() {
        assert_eq!(buffered(&[4_000, 96]), [4_096]);
        assert_eq!(buffered(&[4_000, 97]), [4_096, 1]);
    }

    #[test]
    fn the_rest_of_a_record_bypasses_the_buffer_only_if_it_would_fill_it() {
        assert_eq!(buffered(&[96, 8_096, 74]), [4_096, 4_096, 74]);
        assert_eq!(buffered(&[96, 8_095, 74]), [4_096, 4_096, 73]);
        assert_eq!(buffered(&[5_000, 74]), [5_000, 74]);
    }
}
