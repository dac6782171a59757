//! The codecs of RFC 8879, and two that go further with what both ends know beforehand.

mod encoder;
mod shared;

use std::io::{self, Read, Write};

pub(crate) use encoder::Encoder;
pub(crate) use shared::{Listing, Samples, Shared};

use crate::base::{
    error::{Error, Result},
    text::named_enum,
    units::Bytes,
};

/// A CompressedCertificate adds the algorithm and two lengths to the handshake header (RFC 8879, 4).
pub(crate) const COMPRESSED_CERTIFICATE_OVERHEAD: Bytes = Bytes(8);

/// The brotli window that OpenSSL and rustls both use: the library's default.
const BROTLI_WINDOW_BITS: i32 = 22;

named_enum! {
    /// A certificate compression algorithm.
    Compression {
        Zlib = "zlib",
        Brotli = "brotli",
        Zstd = "zstd",
    }
}

impl Compression {
    /// RFC 8879, 7.3.
    pub(crate) const fn code_point(self) -> u16 {
        match self {
            Self::Zlib => 1,
            Self::Brotli => 2,
            Self::Zstd => 3,
        }
    }

    pub(crate) fn from_code_point(code_point: u16) -> Option<Self> {
        Self::ALL.iter().copied().find(|algorithm| algorithm.code_point() == code_point)
    }

    /// Compresses the body of a Certificate message at the codec's own `level` or quality.
    pub(crate) fn compress(self, body: &[u8], level: u8) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Zlib => {
                let level = flate2::Compression::new(level.into());
                let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), level);
                encoder.write_all(body)?;
                encoder.finish()?
            }
            Self::Brotli => {
                let settings = brotli::enc::BrotliEncoderParams {
                    quality: level.into(),
                    lgwin: BROTLI_WINDOW_BITS,
                    size_hint: body.len(),
                    ..Default::default()
                };
                let mut compressed = Vec::new();
                brotli::BrotliCompress(&mut &*body, &mut compressed, &settings)?;
                compressed
            }
            Self::Zstd => zstd::bulk::compress(body, level.into())?,
        })
    }

    /// Restores a body that must come to exactly `declared` bytes (RFC 8879, 4), and never holds more.
    pub(crate) fn decompress(self, compressed: &[u8], declared: Bytes) -> Result<Vec<u8>> {
        let read = || -> io::Result<Vec<u8>> {
            let decoder: Box<dyn Read> = match self {
                Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(compressed)),
                Self::Brotli => Box::new(brotli::Decompressor::new(compressed, 4096)),
                Self::Zstd => Box::new(zstd::Decoder::with_buffer(compressed)?),
            };
            let mut body = Vec::new();
            decoder.take(declared.0 + 1).read_to_end(&mut body)?;
            Ok(body)
        };
        match read() {
            Ok(body) if Bytes::of(&body) == declared => Ok(body),
            Ok(_) => Err(Error::input(format!("the {self} data does not hold the {declared} that it declares"))),
            Err(cause) => Err(Error::input(format!("the {self} data is damaged: {cause}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_codec_restores_only_the_declared_length() {
        let body = b"certificate ".repeat(100);
        for &algorithm in Compression::ALL {
            let compressed = algorithm.compress(&body, 5).unwrap();
            assert!(compressed.len() < 100);
            assert_eq!(algorithm.decompress(&compressed, Bytes(1_200)).unwrap(), body);
            assert!(algorithm.decompress(&compressed, Bytes(1_199)).is_err());
            assert!(algorithm.decompress(&compressed, Bytes(1_201)).is_err());
        }
    }
}
