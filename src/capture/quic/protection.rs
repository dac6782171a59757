//! Removing header and packet protection (RFC 9001, 5; RFC 9369, 3.3).

use aws_lc_rs::{aead::quic, hmac};

use super::header::WireVersion;
use crate::{
    model::network::Side,
    tls::dissect::{Aead, Cipher, Suite},
};

/// The keys of one direction at one encryption level.
pub(super) struct PacketOpener {
    header: quic::HeaderProtectionKey,
    packet: Cipher,
}

impl PacketOpener {
    /// The keys that anyone can derive from the connection ID to which the client sent its first Initial.
    pub(super) fn initial(version: WireVersion, connection_id: &[u8], from: Side) -> Option<Self> {
        let salt = match version {
            WireVersion::Draft29 => "afbfec289993d24c9e9786f19c6111e04390a899",
            WireVersion::One => "38762cf7f55934b34d179ae6a4c80cadccbb7f0a",
            WireVersion::Two => "0dede3def700a6db819381be6e269dcbf9bd2ed9",
        };
        // HKDF-Extract is one HMAC (RFC 5869, 2.2).
        let common = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &hex::decode(salt).ok()?), connection_id);
        let suite = Suite::AES_128_GCM_SHA256;
        Self::new(version, suite, &suite.expand_label(common.as_ref(), &format!("{from} in"), suite.hash_bytes())?)
    }

    pub(super) fn new(version: WireVersion, suite: Suite, secret: &[u8]) -> Option<Self> {
        let prefix = if version == WireVersion::Two { "quicv2 " } else { "quic " };
        let algorithm = match suite.aead {
            Aead::Aes128Gcm | Aead::Aes128Ccm | Aead::Aes128Ccm8 => &quic::AES_128,
            Aead::Aes256Gcm => &quic::AES_256,
            Aead::ChaCha20Poly1305 => &quic::CHACHA20,
        };
        let key = suite.expand_label(secret, &format!("{prefix}hp"), suite.key_bytes())?;
        let header = quic::HeaderProtectionKey::new(algorithm, &key).ok()?;
        Some(Self { header, packet: Cipher::new(suite, secret, prefix)? })
    }

    /// The number and the frames of a packet that is authentic. `expected` follows the largest number so far.
    pub(super) fn open(&self, packet: &[u8], number_at: usize, expected: u64) -> Option<(u64, Vec<u8>)> {
        const LONGEST_NUMBER: usize = 4;
        let sample = packet.get(number_at + LONGEST_NUMBER..)?.get(..self.header.algorithm().sample_len())?;
        let mask = self.header.new_mask(sample).ok()?;
        let first = packet[0] ^ mask[0] & if packet[0] & 0x80 == 0 { 0x1f } else { 0x0f };
        let number_bytes = usize::from(first & 3) + 1;
        let (header, sealed) = packet.split_at(number_at + number_bytes);
        let mut header = header.to_vec();
        header[0] = first;
        let mut truncated = 0;
        for (byte, mask) in header[number_at..].iter_mut().zip(&mask[1..]) {
            *byte ^= mask;
            truncated = truncated << 8 | u64::from(*byte);
        }
        let number = full_number(truncated, number_bytes, expected);
        Some((number, self.packet.open(number, &header, sealed)?))
    }
}

/// The number with these low bytes that is nearest to the one expected (RFC 9000, 17.1).
fn full_number(truncated: u64, bytes: usize, expected: u64) -> u64 {
    let span = 1 << (8 * bytes);
    let lowest = (expected + 1).saturating_sub(span / 2);
    lowest + truncated.wrapping_sub(lowest) % span
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truncated_number_is_completed_from_the_one_expected() {
        assert_eq!(full_number(0x9b32, 2, 0xa82f_30eb), 0xa82f_9b32);
        assert_eq!(full_number(0x01, 1, 0xff), 0x101);
        assert_eq!(full_number(0xfe, 1, 0x101), 0xfe);
        assert_eq!(full_number(0xf0, 1, 0), 0xf0);
    }
}
