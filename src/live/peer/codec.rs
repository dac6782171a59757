//! Certificate compression for rustls, which brings zlib and brotli but not zstd.

use rustls::{
    CertificateCompressionAlgorithm,
    compress::{
        BROTLI_COMPRESSOR, BROTLI_DECOMPRESSOR, CertCompressor, CertDecompressor, CompressionFailed, CompressionLevel,
        DecompressionFailed, ZLIB_COMPRESSOR, ZLIB_DECOMPRESSOR,
    },
};

use crate::{base::units::Bytes, tls::compress::Compression};

/// The library's default, which OpenSSL uses too.
const ZSTD_LEVEL: u8 = 3;

pub(crate) fn compressor(algorithm: Compression) -> &'static dyn CertCompressor {
    match algorithm {
        Compression::Zlib => ZLIB_COMPRESSOR,
        Compression::Brotli => BROTLI_COMPRESSOR,
        Compression::Zstd => &Zstd,
    }
}

pub(crate) fn decompressor(algorithm: Compression) -> &'static dyn CertDecompressor {
    match algorithm {
        Compression::Zlib => ZLIB_DECOMPRESSOR,
        Compression::Brotli => BROTLI_DECOMPRESSOR,
        Compression::Zstd => &Zstd,
    }
}

#[derive(Debug)]
struct Zstd;

impl CertCompressor for Zstd {
    fn compress(&self, input: Vec<u8>, _level: CompressionLevel) -> Result<Vec<u8>, CompressionFailed> {
        Compression::Zstd.compress(&input, ZSTD_LEVEL).map_err(|_| CompressionFailed)
    }

    fn algorithm(&self) -> CertificateCompressionAlgorithm {
        CertificateCompressionAlgorithm::Zstd
    }
}

impl CertDecompressor for Zstd {
    fn decompress(&self, input: &[u8], output: &mut [u8]) -> Result<(), DecompressionFailed> {
        let body = Compression::Zstd.decompress(input, Bytes::of(output)).map_err(|_| DecompressionFailed)?;
        output.copy_from_slice(&body);
        Ok(())
    }

    fn algorithm(&self) -> CertificateCompressionAlgorithm {
        CertificateCompressionAlgorithm::Zstd
    }
}
