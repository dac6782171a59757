//! The signed certificate timestamps that a certificate embeds (RFC 6962, 3.2 and 3.3).

use super::ber::{self, Element};

/// One log's promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sct<'a> {
    /// Version, log ID, timestamp and extensions.
    pub(crate) head: &'a [u8],
    /// A TLS SignatureScheme.
    pub(crate) scheme: [u8; 2],
    pub(crate) signature: &'a [u8],
}

impl<'a> Sct<'a> {
    /// Reads the value of the extension.
    pub(super) fn list(value: &'a [u8]) -> Option<Vec<Self>> {
        let (mut rest, _) = vector(Element::first(value).ok()?.content())?;
        let mut list = Vec::new();
        while !rest.is_empty() {
            let entry;
            (entry, rest) = vector(rest)?;
            list.push(Self::read(entry)?);
        }
        Some(list)
    }

    fn read(entry: &'a [u8]) -> Option<Self> {
        const VERSION_LOG_AND_TIME: usize = 1 + 32 + 8;
        let (_extensions, signed) = vector(entry.get(VERSION_LOG_AND_TIME..)?)?;
        let (&scheme, rest) = signed.split_first_chunk()?;
        Some(Self { head: &entry[..entry.len() - signed.len()], scheme, signature: vector(rest)?.0 })
    }

    /// The value of the extension; `None` if the list outgrows its 16-bit length.
    pub(crate) fn encode_list(list: &[Self]) -> Option<Vec<u8>> {
        let mut entries = Vec::new();
        for sct in list {
            entries.extend(with_length(&[sct.head, &sct.scheme, &with_length(sct.signature)?].concat())?);
        }
        Some(ber::encode(ber::OCTET_STRING, &[&with_length(&entries)?]))
    }
}

/// Splits off a TLS vector with a 16-bit length.
fn vector(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u16::from_be_bytes(length).into())
}

/// `content` as a TLS vector with a 16-bit length.
pub(crate) fn with_length(content: &[u8]) -> Option<Vec<u8>> {
    Some([&u16::try_from(content.len()).ok()?.to_be_bytes(), content].concat())
}
