//! A shallow walk over ASN.1 that keeps byte positions.
//!
//! The `der` crate refuses padded lengths and odd strings that OpenSSL loads and servers send,
//! and encoding its values again would change the sizes that are to be measured.

use std::ops::Range;

use crate::base::{
    error::{Error, Result},
    units::Bytes,
};

pub(crate) const BOOLEAN: u8 = 0x01;
pub(crate) const INTEGER: u8 = 0x02;
pub(crate) const BIT_STRING: u8 = 0x03;
pub(crate) const OCTET_STRING: u8 = 0x04;
pub(crate) const OID: u8 = 0x06;
pub(crate) const RELATIVE_OID: u8 = 0x0d;
pub(crate) const ENUMERATED: u8 = 0x0a;
pub(crate) const SEQUENCE: u8 = 0x30;
pub(crate) const SET: u8 = 0x31;
pub(super) const CONSTRUCTED: u8 = 0x20;
pub(super) const INDEFINITE: u8 = 0x80;

/// OpenSSL's `ASN1_MAX_CONSTRUCTED_NEST` is 30.
pub(super) const NESTING_LIMIT: usize = 64;

/// The tag of `[number] EXPLICIT`.
pub(crate) const fn explicit(number: u8) -> u8 {
    0xa0 | number
}

/// One value, where it stands in its source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Element<'a> {
    pub(crate) tag: u8,
    source: &'a [u8],
    start: usize,
    content_start: usize,
    content_end: usize,
    end: usize,
}

impl<'a> Element<'a> {
    /// The value that `source` begins with.
    pub(crate) fn first(source: &'a [u8]) -> Result<Self> {
        Self::at(source, 0, 0)
    }

    fn at(source: &'a [u8], start: usize, depth: usize) -> Result<Self> {
        let cut = || Error::input("it is cut short");
        let &[tag, first, ref rest @ ..] = source.get(start..).ok_or_else(cut)? else { return Err(cut()) };
        let (length, digits) = match first {
            INDEFINITE if tag & CONSTRUCTED != 0 => return Self::indefinite(source, start, depth),
            0..0x80 => (u64::from(first), 0),
            _ => {
                let digits = rest.get(..usize::from(first & 0x7f)).ok_or_else(cut)?;
                (unsigned(digits), digits.len())
            }
        };
        let (declared, present) = (Bytes(length), Bytes::of(&rest[digits..]));
        if declared > present {
            return Err(Error::input(format!("it is cut short: {declared} are declared and {present} are there")));
        }
        let content_start = start + 2 + digits;
        let end = content_start + declared.as_usize();
        Ok(Self { tag, source, start, content_start, content_end: end, end })
    }

    /// BER's indefinite length: children, up to two zero bytes.
    fn indefinite(source: &'a [u8], start: usize, depth: usize) -> Result<Self> {
        check_nesting(depth)?;
        let mut at = start + 2;
        while !source[at..].starts_with(&[0, 0]) {
            at = Self::at(source, at, depth + 1)?.end;
        }
        Ok(Self { tag: source[start], source, start, content_start: start + 2, content_end: at, end: at + 2 })
    }

    pub(crate) fn bytes(self) -> &'a [u8] {
        &self.source[self.range()]
    }

    pub(crate) fn content(self) -> &'a [u8] {
        &self.source[self.content_range()]
    }

    pub(super) fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub(super) fn content_range(self) -> Range<usize> {
        self.content_start..self.content_end
    }

    pub(super) fn is_constructed(self) -> bool {
        self.tag & CONSTRUCTED != 0
    }

    /// The values inside; it ends after an error.
    pub(crate) fn children(self) -> impl Iterator<Item = Result<Self>> {
        let (source, mut at) = (&self.source[..self.content_end], self.content_start);
        std::iter::from_fn(move || {
            let child = (at < source.len()).then(|| Self::at(source, at, 0))?;
            at = child.as_ref().map_or(source.len(), |child| child.end);
            Some(child)
        })
    }

    pub(crate) fn child(self, index: usize) -> Option<Self> {
        self.children().nth(index)?.ok()
    }

    /// The bytes of a string, which BER may send in pieces.
    pub(super) fn octets(self) -> Result<Vec<u8>> {
        fn gather(element: Element<'_>, depth: usize, into: &mut Vec<u8>) -> Result<()> {
            check_nesting(depth)?;
            if !element.is_constructed() {
                into.extend(element.content());
                return Ok(());
            }
            element.children().try_for_each(|piece| gather(piece?, depth + 1, into))
        }
        let mut octets = Vec::new();
        gather(self, 0, &mut octets).map(|()| octets)
    }
}

/// A big-endian number, or `u64::MAX` if it is larger.
pub(super) fn unsigned(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |sum: u64, &digit| sum.saturating_mul(256) | u64::from(digit))
}

pub(super) fn check_nesting(depth: usize) -> Result<()> {
    if depth > NESTING_LIMIT {
        return Err(Error::limit(format!("its ASN.1 is nested deeper than the limit of {NESTING_LIMIT}")));
    }
    Ok(())
}

/// A DER value whose content is `parts`, one after another.
pub(crate) fn encode(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    let mut encoded = Vec::with_capacity(length + 6);
    encoded.push(tag);
    if length < 0x80 {
        encoded.push(length as u8);
    } else {
        let digits = &length.to_be_bytes()[length.leading_zeros() as usize / 8..];
        encoded.push(0x80 | digits.len() as u8);
        encoded.extend(digits);
    }
    parts.iter().for_each(|part| encoded.extend(*part));
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn encoding_agrees_with_the_der_crate() {
        for length in [0, 127, 128, 255, 256, 65_535, 65_536] {
            let content = vec![7; length];
            let expected = der::Encode::to_der(&der::asn1::OctetStringRef::new(&content).unwrap()).unwrap();
            assert_eq!(encode(OCTET_STRING, &[&content]), expected);
            assert_eq!(Element::first(&expected).unwrap().content(), content);
        }
    }

    #[test]
    fn padded_and_indefinite_lengths_are_read() {
        let pieces = [0x24, 0x80, 0x04, 0x83, 0, 0, 1, b'a', 0x04, 1, b'b', 0, 0, 0xff];
        let element = Element::first(&pieces).unwrap();
        assert_eq!(element.bytes().len(), 13);
        assert_eq!(element.octets().unwrap(), b"ab");
    }

    #[test]
    fn endless_nesting_is_refused() {
        assert_eq!(Element::first(&[0x30, 0x80].repeat(100_000)).unwrap_err().kind(), ErrorKind::Limit);
    }
}
