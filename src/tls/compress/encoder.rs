//! A codec at one stack's settings, and a memory of what it made of each message.

use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use aws_lc_rs::digest::{SHA256, digest};
use rustc_hash::FxHashMap;
use rustls::compress::{CompressionLevel, ZLIB_COMPRESSOR};

use super::Compression;
use crate::base::{
    error::{Error, Result},
    units::Bytes,
};

/// Twice this many lengths are kept at most, in about a megabyte.
const GENERATION: usize = 4_096;

/// A codec with its level or quality.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Encoder {
    Zlib(u8),
    /// zlib-rs at its best level, whose output differs from that of the C library.
    RustlsZlib,
    Brotli(u8),
    Zstd(u8),
}

type CacheKey = (Encoder, [u8; 32]);
/// Whoever asks first does the work, and others who ask meanwhile wait for it.
type Slot = Arc<OnceLock<Result<Bytes>>>;

/// Entries move to `recent` when used, and `older` is dropped when `recent` fills.
#[derive(Default)]
struct Memory {
    recent: FxHashMap<CacheKey, Slot>,
    older: FxHashMap<CacheKey, Slot>,
}

impl Encoder {
    /// The length of `body` once compressed. Brotli takes milliseconds, and fixes and sweeps plan one chain
    /// many times, so each answer is remembered.
    pub(crate) fn length_of(self, body: &[u8]) -> Result<Bytes> {
        static MEMORY: LazyLock<Mutex<Memory>> = LazyLock::new(Mutex::default);
        let mut fingerprint = [0; 32];
        fingerprint.copy_from_slice(digest(&SHA256, body).as_ref());
        let slot = MEMORY.lock().unwrap_or_else(PoisonError::into_inner).slot((self, fingerprint));
        slot.get_or_init(|| Ok(Bytes::of(&self.compress(body)?))).clone()
    }

    fn compress(self, body: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::Zlib(level) => Compression::Zlib.compress(body, level),
            Self::Brotli(quality) => Compression::Brotli.compress(body, quality),
            Self::Zstd(level) => Compression::Zstd.compress(body, level),
            Self::RustlsZlib => ZLIB_COMPRESSOR
                .compress(body.to_vec(), CompressionLevel::Amortized)
                .map_err(|_| Error::input("rustls could not compress the chain")),
        }
    }
}

impl Memory {
    fn slot(&mut self, key: CacheKey) -> Slot {
        if let Some(slot) = self.recent.get(&key) {
            return slot.clone();
        }
        let slot = self.older.remove(&key).unwrap_or_default();
        if self.recent.len() == GENERATION {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(key, slot.clone());
        slot
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_body_and_level_has_its_own_answer() {
        let (short, long) = (b"name ".repeat(10), b"name ".repeat(10_000));
        for _ in 0..2 {
            for (encoder, body) in [(Encoder::Zlib(1), &long), (Encoder::Zlib(9), &long), (Encoder::Zlib(9), &short)] {
                assert_eq!(encoder.length_of(body), Ok(Bytes::of(&encoder.compress(body).unwrap())));
            }
        }
    }

    #[test]
    fn the_memory_is_bounded_and_keeps_what_is_in_use() {
        let key = |number: usize| (Encoder::Brotli(11), std::array::from_fn(|at| number.to_le_bytes()[at % 4]));
        let mut memory = Memory::default();
        let (used, unused) = (memory.slot(key(0)), memory.slot(key(1)));
        for number in 2..5 * GENERATION {
            memory.slot(key(number));
            assert!(Arc::ptr_eq(&used, &memory.slot(key(0))));
            assert!(memory.recent.len() + memory.older.len() <= 2 * GENERATION);
        }
        assert!(!Arc::ptr_eq(&unused, &memory.slot(key(1))));
    }
}
