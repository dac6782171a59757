//! A cursor over TLS's presentation language (RFC 8446, 3). Running out of bytes gives `None`.

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    rest: &'a [u8],
    /// Of the next byte, from the start of the outermost reader.
    position: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, position: 0 }
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(super) fn position(&self) -> usize {
        self.position
    }

    pub(super) fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(count)?;
        *self = Self { rest, position: self.position + count };
        Some(taken)
    }

    pub(super) fn u8(&mut self) -> Option<u8> {
        Some(self.take(1)?[0])
    }

    pub(super) fn u16(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(self.take(2)?.try_into().ok()?))
    }

    /// A big-endian number of `width` bytes.
    pub(super) fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// A vector whose length takes `width` bytes.
    pub(super) fn vector(&mut self, width: usize) -> Option<Self> {
        let length = self.number(width)?;
        self.part(length)
    }

    /// As much of a vector as there is, for messages that the capture cut short.
    pub(super) fn vector_start(&mut self, width: usize) -> Option<Self> {
        let length = self.number(width)?;
        self.part(length.min(self.rest.len()))
    }

    /// The rest as 16-bit code points.
    pub(super) fn code_points(mut self) -> impl Iterator<Item = u16> {
        std::iter::from_fn(move || self.u16())
    }

    /// The rest as extensions, each with its type (RFC 8446, 4.2).
    pub(super) fn extensions(mut self) -> impl Iterator<Item = (u16, Self)> {
        std::iter::from_fn(move || Some((self.u16()?, self.vector_start(2)?)))
    }

    fn part(&mut self, length: usize) -> Option<Self> {
        let position = self.position;
        Some(Self { rest: self.take(length)?, position })
    }
}
