//! The lines of a text, with any line ends, of a bounded length, and with a view of those to come.

use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Read},
};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::base::error::{Error, Result};

const MAX_LINE: usize = 1 << 20;
/// The form of a file is told from this many lines, or from the first of them that fill `MAX_LINE`.
const HEAD_LINES: usize = 1_000;

pub(super) struct Lines<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    /// Read, and not yet handed out.
    ahead: VecDeque<String>,
    /// How many were handed out.
    count: u64,
    /// A line feed after that ends no further line.
    is_after_return: bool,
}

impl<R: Read> Lines<R> {
    pub(super) fn new(input: R) -> Self {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true).build(input);
        Self {
            input: BufReader::with_capacity(1 << 16, text),
            ahead: VecDeque::new(),
            count: 0,
            is_after_return: false,
        }
    }

    /// The next one with its number.
    pub(super) fn next(&mut self) -> Result<Option<(u64, String)>> {
        self.peek(0)?;
        self.count += 1;
        Ok(self.ahead.pop_front().map(|line| (self.count, line)))
    }

    /// The one that follows the next `skipped`.
    pub(super) fn peek(&mut self, skipped: usize) -> Result<Option<&str>> {
        while self.ahead.len() <= skipped {
            let Some(line) = self.read()? else { return Ok(None) };
            self.ahead.push_back(line);
        }
        Ok(Some(&self.ahead[skipped]))
    }

    /// The first ones, which are still to be handed out.
    pub(super) fn head(&mut self) -> Result<Vec<String>> {
        let (mut head, mut bytes) = (Vec::new(), 0);
        while head.len() < HEAD_LINES && bytes < MAX_LINE {
            let Some(line) = self.peek(head.len())? else { break };
            bytes += line.len();
            head.push(line.into());
        }
        Ok(head)
    }

    fn read(&mut self) -> Result<Option<String>> {
        if std::mem::take(&mut self.is_after_return) && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        let mut line = Vec::new();
        loop {
            let buffer = self.input.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let length = end.map_or(buffer.len(), |end| end + 1);
            line.extend_from_slice(&buffer[..end.unwrap_or(length)]);
            self.is_after_return = end.is_some_and(|end| buffer[end] == b'\r');
            self.input.consume(length);
            if line.len() > MAX_LINE {
                let number = self.count + self.ahead.len() as u64 + 1;
                return Err(Error::limit(format!("line {number} is longer than the limit of 1 MiB")));
            } else if length == 0 && line.is_empty() {
                return Ok(None);
            } else if length == 0 || end.is_some() {
                let line = String::from_utf8(line).map_err(Error::input)?;
                // Files that were joined keep their byte order marks.
                return Ok(Some(line.strip_prefix('\u{feff}').map(String::from).unwrap_or(line)));
            }
        }
    }
}
