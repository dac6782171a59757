//! The chains that the lab's peers present, and the keys that they sign with.

use rustls::pki_types::{PrivateKeyDer, pem::PemObject};

use crate::{
    base::{
        error::{Error, Result},
        text::named_enum,
    },
    live::peer::Identity,
    pki::{
        chain::{Chain, decode_text},
        issue,
    },
};

named_enum! {
    /// Where a peer's signature comes from.
    KeySource {
        /// The user's key, with the chain as it was read.
        Given = "given",
        /// A new key, with the chain issued again around it.
        Reissued = "reissued",
        /// No signer for the leaf's algorithm: filler of a signature's length.
        Filler = "filler",
    }
}

/// A private key's DER. It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone)]
pub(crate) struct PrivateKey(Vec<u8>);

/// One side's chain as it goes on the wire.
pub(crate) struct Credential {
    pub(crate) chain: Chain,
    pub(super) key: Option<PrivateKey>,
    is_given: bool,
}

impl PrivateKey {
    /// The first unencrypted key of a PEM file, or a DER key.
    pub(crate) fn parse(content: &[u8]) -> Result<Self> {
        let key = PrivateKeyDer::try_from(content)
            .or_else(|_| PrivateKeyDer::from_pem_slice(decode_text(content).as_bytes()));
        key.map(|key| Self(key.secret_der().to_vec())).map_err(|_| {
            Error::input("no unencrypted private key in PEM or DER: leave the flag out, and the lab makes its own key")
        })
    }

    pub(super) fn der(&self) -> &[u8] {
        &self.0
    }
}

impl Credential {
    /// `chain` with the user's key, or else a stand-in for it with new keys and the same lengths.
    pub(super) fn new(chain: Chain, key: Option<&PrivateKey>) -> Result<Self> {
        if key.is_some() {
            return Ok(Self { chain, key: key.cloned(), is_given: true });
        }
        let issued = issue::stand_in(&chain)?;
        Ok(Self { chain: issued.chain, key: issued.leaf_key.map(PrivateKey), is_given: false })
    }

    /// For rustls, which cannot sign with every algorithm that can be issued.
    pub(super) fn identity(&self) -> Result<Identity> {
        match self.key.as_ref().map(|key| Identity::new(&self.chain, key.der())) {
            Some(identity) if self.is_given || identity.is_ok() => identity,
            _ => Ok(Identity::size_only(&self.chain)),
        }
    }

    /// Where the key comes from, if the stack can sign with it.
    pub(super) fn source(&self) -> KeySource {
        if self.is_given { KeySource::Given } else { KeySource::Reissued }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_the_same_in_der_and_in_pem_as_windows_saves_it() {
        let key = rcgen::KeyPair::generate().unwrap();
        let pem = format!("\u{feff}{}", key.serialize_pem().replace('\n', "\r\n"));
        let utf16 = pem.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for content in [key.serialize_der(), pem.into_bytes(), utf16] {
            assert!(PrivateKey::parse(&content).unwrap().der() == key.serialize_der());
        }
    }
}
