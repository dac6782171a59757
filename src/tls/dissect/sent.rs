//! One side's bytes as far as a capture has them.

use std::{borrow::Cow, ops::Range};

/// One side's TCP stream.
pub(crate) struct Sent<'a> {
    pub(crate) runs: Runs<'a>,
    /// How far it is known to go, captured or not.
    pub(crate) length: usize,
    /// In order, with both fields rising.
    pub(crate) turns: Vec<Turn>,
}

/// From `start` on, the sender held `ack` bytes of its peer's stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    pub(crate) start: usize,
    pub(crate) ack: usize,
}

/// Bytes of a stream that are kept in some store.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub(crate) offset: usize,
    pub(crate) stored: Range<usize>,
}

/// A stream with holes: its unbroken runs, each with its offset.
pub(crate) struct Runs<'a>(Vec<(usize, Cow<'a, [u8]>)>);

impl Sent<'_> {
    /// How much of the peer's stream the sender held when it sent the byte at `offset`.
    pub(super) fn ack_at(&self, offset: usize) -> usize {
        let after = self.turns.partition_point(|turn| turn.start <= offset);
        self.turns[..after].last().map_or(0, |turn| turn.ack)
    }
}

impl<'a> Runs<'a> {
    /// Puts pieces in order, whatever their overlap. Those that were stored in order are not copied.
    pub(crate) fn new(store: &'a [u8], mut pieces: Vec<Piece>) -> Self {
        pieces.sort_by_key(|piece| piece.offset);
        let mut runs: Vec<(usize, Cow<'a, [u8]>)> = Vec::new();
        let mut borrowed = 0..0;
        for Piece { offset, stored } in pieces {
            let Some((start, run)) = runs.last_mut().filter(|(start, run)| offset <= start + run.len()) else {
                runs.push((offset, Cow::Borrowed(&store[stored.clone()])));
                borrowed = stored;
                continue;
            };
            let new = stored.start + (*start + run.len() - offset)..stored.end;
            match run {
                _ if new.is_empty() => {}
                Cow::Borrowed(run) if new.start == borrowed.end => {
                    borrowed.end = new.end;
                    *run = &store[borrowed.clone()];
                }
                _ => run.to_mut().extend_from_slice(&store[new]),
            }
        }
        Self(runs)
    }

    /// The bytes from `offset` up to the next hole.
    pub(crate) fn at(&self, offset: usize) -> &[u8] {
        let after = self.0.partition_point(|&(start, _)| start <= offset);
        self.0[..after].last().and_then(|(start, run)| run.get(offset - start..)).unwrap_or_default()
    }

    /// As much of the start of `range` as there is.
    pub(crate) fn within(&self, range: Range<usize>) -> &[u8] {
        let bytes = self.at(range.start);
        &bytes[..bytes.len().min(range.len())]
    }

    /// Where `byte` stands within `range`.
    pub(super) fn find(&self, byte: u8, range: Range<usize>) -> impl Iterator<Item = usize> {
        let first = self.0.partition_point(|(start, run)| start + run.len() <= range.start);
        self.0[first..].iter().take_while(move |&&(start, _)| start < range.end).flat_map(move |&(start, _)| {
            let from = start.max(range.start);
            memchr::memchr_iter(byte, self.within(from..range.end)).map(move |at| from + at)
        })
    }
}
