//! A capture's bytes, decompressed, through a window that slides along them.

use std::io::{self, BufReader, Read};

use crate::base::error::Result;

/// Small enough to stay in the processor's cache between reading and parsing.
const CHUNK: usize = 128 << 10;

pub(super) enum Archive {
    Gzip,
    Zstd,
}

impl Archive {
    /// Tells gzip (RFC 1952) and zstd (RFC 8878) by their first bytes.
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

pub(super) struct ByteSource<'a> {
    input: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    exhausted: bool,
    compressed: bool,
    failure: Option<io::Error>,
}

impl<'a> ByteSource<'a> {
    pub(super) fn open(input: impl Read + 'a) -> Result<Self> {
        let mut plain = Self::new(Box::new(input), false);
        let input: Box<dyn Read> = match Archive::of(plain.peek(4)) {
            Some(Archive::Gzip) => Box::new(flate2::bufread::MultiGzDecoder::new(plain.into_reader())),
            Some(Archive::Zstd) => Box::new(zstd::Decoder::with_buffer(plain.into_reader())?),
            None => return Ok(plain),
        };
        Ok(Self::new(input, true))
    }

    /// The next `count` bytes, or all that are left.
    #[inline]
    pub(super) fn peek(&mut self, count: usize) -> &[u8] {
        if self.end - self.start < count && !self.exhausted {
            self.fill(count);
        }
        &self.buffer[self.start..self.end.min(self.start + count)]
    }

    /// Consumes what [`Self::peek`] would give.
    pub(super) fn take(&mut self, count: usize) -> &[u8] {
        let count = self.peek(count).len();
        self.start += count;
        &self.buffer[self.start - count..self.start]
    }

    /// Moves on to the next place where `is_start` holds, and says whether there was one.
    pub(super) fn seek(&mut self, mut is_start: impl FnMut(&mut Self) -> bool) -> bool {
        while !self.take(1).is_empty() {
            if is_start(self) {
                return true;
            }
        }
        false
    }

    /// Why the bytes ended early, if they did. What a damaged archive gave until then is good; a failing disk's is not.
    pub(super) fn damage(&mut self) -> Result<Option<io::Error>> {
        match self.failure.take() {
            Some(failure) if !self.compressed || failure.raw_os_error().is_some() => Err(failure.into()),
            damage => Ok(damage),
        }
    }

    fn new(input: Box<dyn Read + 'a>, compressed: bool) -> Self {
        Self { input, buffer: Vec::new(), start: 0, end: 0, exhausted: false, compressed, failure: None }
    }

    fn into_reader(mut self) -> impl io::BufRead + 'a {
        self.buffer.truncate(self.end);
        BufReader::with_capacity(CHUNK, io::Cursor::new(self.buffer).chain(self.input))
    }

    fn fill(&mut self, count: usize) {
        if self.start + count > self.buffer.len() {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            // Room for twice as much keeps the copying linear when a search moves on byte by byte.
            self.buffer.resize(self.buffer.len().max(2 * count).max(CHUNK), 0);
        }
        while self.end - self.start < count && !self.exhausted {
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.exhausted = true,
                Ok(read) => self.end += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.failure, self.exhausted) = (Some(error), true),
            }
        }
    }
}
