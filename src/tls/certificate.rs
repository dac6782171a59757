//! The Certificate message, plain (RFC 8446, 4.4.2) and compressed (RFC 8879, 4).

use super::{Options, Stack, dissect::Version, extension};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::handshake::MESSAGE_HEADER,
    pki::chain::{Certificate, Chain},
    tls::compress::{COMPRESSED_CERTIFICATE_OVERHEAD, Compression, Encoder, Shared},
};

const STATUS_REQUEST: u16 = 5;
/// BoringSSL's code point, while the draft has none.
const TRUST_ANCHORS: u16 = 0xca34;
const OCSP: u8 = 1;
/// The status type and the response's length (RFC 6066, 8).
const STATUS_HEADER: Bytes = Bytes(1 + 3);
/// The most that the length fields of three bytes can say.
const LARGEST_BODY: Bytes = Bytes((1 << 24) - 1);
/// A certificate's extensions have a length field of two bytes.
pub(crate) const LARGEST_STAPLE: Bytes = Bytes(65_535 - extension::HEADER.0 - STATUS_HEADER.0);

/// A chain as one side sends it, with a staple for its first certificate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CertificateMessage<'a> {
    chain: &'a Chain,
    staple: Option<&'a [u8]>,
    pad: Bytes,
    trim: Bytes,
    /// Whether only the leaf is sent, with an empty trust_anchors extension that says so.
    is_anchored: bool,
}

impl<'a> CertificateMessage<'a> {
    /// The message with no certificate: its header, an empty context and an empty list.
    pub(crate) const EMPTY: Bytes = Bytes(MESSAGE_HEADER.0 + 1 + 3);

    pub(crate) fn new(chain: &'a Chain, staple: Option<&'a [u8]>) -> Self {
        Self { chain, staple, pad: Bytes::ZERO, trim: Bytes::ZERO, is_anchored: false }
    }

    /// The server's, with its staple and padding.
    pub(crate) fn of_server(chain: &'a Chain, options: &'a Options) -> Self {
        Self {
            chain,
            staple: options.staple.as_deref(),
            pad: options.pad,
            trim: options.trim,
            is_anchored: options.anchors.is_some(),
        }
    }

    /// Uncompressed, with the header.
    pub(crate) fn bytes(&self) -> Bytes {
        self.padded(self.unpadded())
    }

    /// Padding does not compress, so it adds as much to a compressed message as to a plain one.
    fn padded(&self, length: Bytes) -> Bytes {
        (length + self.pad).saturating_sub(self.trim)
    }

    fn unpadded(&self) -> Bytes {
        let entries = self.certificates().iter().map(|certificate| Bytes(3 + 2) + Bytes::of(certificate.der()));
        Self::EMPTY + entries.sum() + self.leaf_extensions()
    }

    fn certificates(&self) -> &'a [Certificate] {
        if self.is_anchored { std::slice::from_ref(self.chain.leaf()) } else { self.chain.certificates() }
    }

    fn leaf_extensions(&self) -> Bytes {
        self.staple_extension() + extension::EMPTY * u64::from(self.is_anchored)
    }

    /// The CompressedCertificate with its header, where both ends know `shared` beforehand.
    pub(crate) fn compressed_with(&self, shared: &Shared) -> Result<Bytes> {
        self.validate()?;
        let body = match shared {
            Shared::Abridged { listing, by_subject } => {
                Encoder::Brotli(11).length_of(&self.body_with(|it| listing.abridged(it, *by_subject)))?
            }
            Shared::Dictionary(samples) => Bytes::of(&samples.compress(self.chain, &self.body())?),
        };
        Ok(self.padded(MESSAGE_HEADER + COMPRESSED_CERTIFICATE_OVERHEAD + body))
    }

    /// TLS 1.2 has no context and no extensions, and sends a staple in a message of its own (RFC 5246, 7.4.2).
    pub(crate) fn bytes_under(&self, version: Version) -> Bytes {
        let of_tls13 = Bytes(1) + Bytes(2) * self.chain.certificates().len() as u64 + self.staple_extension();
        if version < Version::Tls13 { self.bytes().saturating_sub(of_tls13) } else { self.bytes() }
    }

    /// The CompressedCertificate with its header, at the stack's settings.
    pub(crate) fn compressed(&self, algorithm: Compression, stack: &Stack) -> Result<Bytes> {
        let body = self.encoded(stack.encoder(algorithm))?;
        Ok(self.padded(MESSAGE_HEADER + COMPRESSED_CERTIFICATE_OVERHEAD + body))
    }

    /// What the body comes to under `encoder`.
    pub(super) fn encoded(&self, encoder: Encoder) -> Result<Bytes> {
        self.validate()?;
        encoder.length_of(&self.body())
    }

    /// Refuses what the message's length fields cannot express.
    pub(super) fn validate(&self) -> Result<()> {
        if let Some(staple) = self.staple.map(Bytes::of).filter(|&staple| staple > LARGEST_STAPLE) {
            return Err(Error::limit(format!("the staple has {staple}, and TLS 1.3 carries {LARGEST_STAPLE} at most")));
        }
        match self.bytes() - MESSAGE_HEADER {
            body if body > LARGEST_BODY => {
                Err(Error::limit(format!("the chain has {body}, and a TLS message holds {LARGEST_BODY} at most")))
            }
            _ => Ok(()),
        }
    }

    fn staple_extension(&self) -> Bytes {
        self.staple.map_or(Bytes::ZERO, |staple| extension::HEADER + STATUS_HEADER + Bytes::of(staple))
    }

    pub(super) fn body(&self) -> Vec<u8> {
        self.body_with(|certificate| certificate.der().into())
    }

    /// With what `content` makes of each certificate in its place.
    pub(super) fn body_with(&self, content: impl Fn(&Certificate) -> Vec<u8>) -> Vec<u8> {
        fn vector(width: usize, content: &[u8]) -> Vec<u8> {
            [&content.len().to_be_bytes()[size_of::<usize>() - width..], content].concat()
        }
        let extension = |kind: u16, body: &[u8]| [&kind.to_be_bytes()[..], &vector(2, body)].concat();
        let status =
            self.staple.map(|response| extension(STATUS_REQUEST, &[&[OCSP], &vector(3, response)[..]].concat()));
        let anchors = self.is_anchored.then(|| extension(TRUST_ANCHORS, &[]));
        let mut extensions: Vec<u8> = status.into_iter().chain(anchors).flatten().collect();
        let mut entry = |it| [vector(3, &content(it)), vector(2, &std::mem::take(&mut extensions))].concat();
        [vector(1, &[]), vector(3, &self.certificates().iter().flat_map(&mut entry).collect::<Vec<u8>>())].concat()
    }
}

/// The chain's keys and signatures, which look random to a compressor.
pub(crate) fn incompressible_bytes(chain: &Chain) -> Bytes {
    chain.certificates().iter().map(Certificate::incompressible_bytes).sum()
}
