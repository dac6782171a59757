//! Java key stores, JKS and JCEKS. Their certificates are in the clear, so a password is only checked if given.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, digest};

use super::{ChainReader, Other, several_chains};
use crate::{
    base::error::{Error, Result},
    pki::chain::ber,
};

const JKS: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const JCEKS: [u8; 4] = [0xce; 4];
const KEY_ENTRY: usize = 1;
const TRUSTED_ENTRY: usize = 2;

pub(super) fn is_key_store(content: &[u8]) -> bool {
    content.starts_with(&JKS) || content.starts_with(&JCEKS)
}

impl ChainReader<'_> {
    /// The chain of the store's one key, or else the certificates that it trusts.
    pub(super) fn key_store(&mut self, content: &[u8]) -> Result<()> {
        let mut store = Store { rest: &content[JKS.len()..], has_types: false };
        store.has_types = store.number(4)? > 1;
        let (mut aliases, mut chain, mut trusted) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..store.number(4)? {
            let (kind, alias, _created) = (store.number(4)?, store.vector(2)?, store.take(8)?);
            match kind {
                KEY_ENTRY => {
                    aliases.push(String::from_utf8_lossy(alias).into_owned());
                    let _encrypted_key = store.vector(4)?;
                    chain = (0..store.number(4)?).map(|_| store.certificate()).collect::<Result<_>>()?;
                }
                TRUSTED_ENTRY => trusted.push(store.certificate()?),
                _ => {
                    return Err(Error::input(
                        "the key store is damaged, or holds a secret key, which hides what follows",
                    ));
                }
            }
        }
        let signed = &content[..content.len() - store.rest.len()];
        let checksum = store.take(SHA1_OUTPUT_LEN)?;
        if self.password.is_some_and(|password| !is_intact(signed, checksum, password)) {
            return Err(Error::input("the password is wrong, or the key store is damaged"));
        }
        if aliases.len() > 1 {
            return Err(several_chains(&aliases, "pipe in one from `keytool -list -rfc -alias NAME`"));
        }
        self.others.push(Other::EmptyContainer);
        if chain.is_empty() { trusted } else { chain }.into_iter().try_for_each(|der| self.push(der))
    }
}

/// `JavaKeyStore.getPreKeyedHash` hashes the password as UTF-16, then a fixed phrase, then the store.
fn is_intact(signed: &[u8], checksum: &[u8], password: &str) -> bool {
    let password: Vec<u8> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&password, &b"Mighty Aphrodite"[..], signed].concat()).as_ref() == checksum
}

struct Store<'a> {
    rest: &'a [u8],
    /// From version 2, each certificate names its type.
    has_types: bool,
}

impl<'a> Store<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(|| Error::input("the key store is cut short"))
    }

    fn number(&mut self, width: usize) -> Result<usize> {
        Ok(ber::unsigned(self.take(width)?) as usize)
    }

    fn vector(&mut self, width: usize) -> Result<&'a [u8]> {
        self.number(width).and_then(|length| self.take(length))
    }

    fn certificate(&mut self) -> Result<&'a [u8]> {
        if self.has_types {
            self.vector(2)?;
        }
        self.vector(4)
    }
}
