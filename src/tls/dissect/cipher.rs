//! From a traffic secret to plaintext (RFC 8446, 5.3 and 7).

use aes::Aes128;
use aws_lc_rs::{aead, hkdf};
use ccm::{
    AeadInOut, Ccm, KeyInit,
    consts::{U8, U12, U16},
};

const NONCE_BYTES: usize = 12;

/// What protects the records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aead {
    Aes128Gcm,
    Aes256Gcm,
    ChaCha20Poly1305,
    Aes128Ccm,
    Aes128Ccm8,
}

/// A cipher suite of TLS 1.3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Suite {
    pub(crate) aead: Aead,
}

/// One direction's key and IV.
pub(crate) struct Cipher {
    key: TrafficKey,
    iv: [u8; NONCE_BYTES],
}

enum TrafficKey {
    Common(aead::LessSafeKey),
    Ccm(Box<Ccm<Aes128, U16, U12>>),
    Ccm8(Box<Ccm<Aes128, U8, U12>>),
}

impl Suite {
    pub(crate) const AES_128_GCM_SHA256: Self = Self { aead: Aead::Aes128Gcm };

    /// RFC 8446, B.4.
    pub(crate) fn from_code_point(code_point: u16) -> Option<Self> {
        let aead = match code_point {
            0x1301 => Aead::Aes128Gcm,
            0x1302 => Aead::Aes256Gcm,
            0x1303 => Aead::ChaCha20Poly1305,
            0x1304 => Aead::Aes128Ccm,
            0x1305 => Aead::Aes128Ccm8,
            _ => return None,
        };
        Some(Self { aead })
    }

    pub(crate) fn key_bytes(self) -> usize {
        if matches!(self.aead, Aead::Aes256Gcm | Aead::ChaCha20Poly1305) { 32 } else { 16 }
    }

    pub(crate) fn tag_bytes(self) -> usize {
        if self.aead == Aead::Aes128Ccm8 { 8 } else { 16 }
    }

    pub(crate) fn hash_bytes(self) -> usize {
        hkdf::KeyType::len(&self.hkdf())
    }

    /// HKDF-Expand-Label with an empty context. The prefix `tls13 ` is added here.
    pub(crate) fn expand_label(self, secret: &[u8], label: &str, length: usize) -> Option<Vec<u8>> {
        struct Length(usize);
        impl hkdf::KeyType for Length {
            fn len(&self) -> usize {
                self.0
            }
        }
        const PREFIX: &[u8] = b"tls13 ";
        if secret.len() != self.hash_bytes() {
            return None;
        }
        let output_length = u16::try_from(length).ok()?.to_be_bytes();
        let label_length = [u8::try_from(PREFIX.len() + label.len()).ok()?];
        let info: [&[u8]; 5] = [&output_length, &label_length, PREFIX, label.as_bytes(), &[0]];
        let mut output = vec![0; length];
        hkdf::Prk::new_less_safe(self.hkdf(), secret).expand(&info, Length(length)).ok()?.fill(&mut output).ok()?;
        Some(output)
    }

    fn hkdf(self) -> hkdf::Algorithm {
        if self.aead == Aead::Aes256Gcm { hkdf::HKDF_SHA384 } else { hkdf::HKDF_SHA256 }
    }
}

impl Cipher {
    /// The labels are `label_prefix` and then `key` or `iv`: TLS has no prefix, and QUIC has `quic `.
    pub(crate) fn new(suite: Suite, secret: &[u8], label_prefix: &str) -> Option<Self> {
        let key = suite.expand_label(secret, &format!("{label_prefix}key"), suite.key_bytes())?;
        let iv = suite.expand_label(secret, &format!("{label_prefix}iv"), NONCE_BYTES)?.try_into().ok()?;
        let common = |algorithm| aead::UnboundKey::new(algorithm, &key).ok().map(aead::LessSafeKey::new);
        let key = match suite.aead {
            Aead::Aes128Gcm => TrafficKey::Common(common(&aead::AES_128_GCM)?),
            Aead::Aes256Gcm => TrafficKey::Common(common(&aead::AES_256_GCM)?),
            Aead::ChaCha20Poly1305 => TrafficKey::Common(common(&aead::CHACHA20_POLY1305)?),
            Aead::Aes128Ccm => TrafficKey::Ccm(Box::new(Ccm::new_from_slice(&key).ok()?)),
            Aead::Aes128Ccm8 => TrafficKey::Ccm8(Box::new(Ccm::new_from_slice(&key).ok()?)),
        };
        Some(Self { key, iv })
    }

    /// The plaintext of the record or packet with this `number`, if its tag is right.
    pub(crate) fn open(&self, number: u64, header: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let mut nonce = self.iv;
        for (byte, mask) in nonce.iter_mut().rev().zip(number.to_le_bytes()) {
            *byte ^= mask;
        }
        let mut text = sealed.to_vec();
        match &self.key {
            TrafficKey::Common(key) => {
                let nonce = aead::Nonce::assume_unique_for_key(nonce);
                let length = key.open_in_place(nonce, aead::Aad::from(header), &mut text).ok()?.len();
                text.truncate(length);
            }
            TrafficKey::Ccm(key) => key.decrypt_in_place(&nonce.into(), header, &mut text).ok()?,
            TrafficKey::Ccm8(key) => key.decrypt_in_place(&nonce.into(), header, &mut text).ok()?,
        }
        Some(text)
    }
}
