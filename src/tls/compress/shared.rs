//! Compression against what both ends hold beforehand: a list of CAs, or a trained dictionary.

use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

use crate::{
    base::error::{Error, Result},
    pki::chain::{Certificate, Chain},
    tls::CertificateMessage,
};

/// Each chain is compressed with a dictionary that was trained on the other parts only.
const FOLDS: usize = 5;
/// zstd's trainer wants a handful of samples, and one part is always held out.
const MIN_SAMPLES: usize = 10;
/// Room for some ten post-quantum CAs, and what a client could be expected to ship.
const DICTIONARY_BYTES: usize = 64 << 10;
/// A server compresses its chain once, so it can afford the highest level short of the ultra ones.
const LEVEL: i32 = 19;

/// How a server compresses for clients that know the same.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shared {
    /// With `by_subject`, a re-issued CA is assumed to be listed where its predecessor is.
    Abridged {
        listing: Arc<Listing>,
        by_subject: bool,
    },
    Dictionary(Arc<Samples>),
}

/// The CAs of the first pass of draft-ietf-tls-cert-abridge.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Listing(Vec<Certificate>);

/// Chains to train on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Samples {
    /// The body of each one's Certificate message, and its fold.
    bodies: Vec<(Vec<u8>, usize)>,
    dictionaries: [OnceLock<Result<Vec<u8>>>; FOLDS],
}

impl Listing {
    /// No DER starts with this byte.
    const MARK: u8 = 0xff;

    pub(crate) fn of(bundle: &Chain) -> Self {
        Self(bundle.certificates().to_vec())
    }

    /// Three bytes for a CA that is listed, and any other certificate as it is.
    pub(crate) fn abridged(&self, certificate: &Certificate, by_subject: bool) -> Vec<u8> {
        let is_successor =
            |it: &Certificate| by_subject && certificate.is_ca() && it.subject_der() == certificate.subject_der();
        match self.0.iter().position(|listed| listed.der() == certificate.der() || is_successor(listed)) {
            Some(index) => [&[Self::MARK], &(index as u16).to_be_bytes()[..]].concat(),
            None => certificate.der().into(),
        }
    }
}

impl Samples {
    pub(crate) fn of(chains: Vec<Chain>) -> Result<Self> {
        if chains.len() < MIN_SAMPLES {
            return Err(Error::input(format!("a dictionary needs {MIN_SAMPLES} chains, and it has {}", chains.len())));
        }
        let bodies = chains.iter().map(|chain| (CertificateMessage::new(chain, None).body(), fold(chain))).collect();
        Ok(Self { bodies, dictionaries: Default::default() })
    }

    /// `body` is a Certificate message with `chain`.
    pub(crate) fn compress(&self, chain: &Chain, body: &[u8]) -> Result<Vec<u8>> {
        Ok(zstd::bulk::Compressor::with_dictionary(LEVEL, self.dictionary(chain)?)?.compress(body)?)
    }

    /// One that has seen no chain for the same name.
    fn dictionary(&self, chain: &Chain) -> Result<&[u8]> {
        let held_out = fold(chain);
        let train = || {
            let others: Vec<&Vec<u8>> =
                self.bodies.iter().filter(|(_, fold)| *fold != held_out).map(|(body, _)| body).collect();
            zstd::dict::from_samples(&others, DICTIONARY_BYTES).map_err(|cause| {
                Error::input(format!(
                    "--sample-chains: zstd cannot train on the {} chains for other names: {cause}",
                    others.len()
                ))
            })
        };
        self.dictionaries[held_out].get_or_init(train).as_deref().map_err(Error::clone)
    }
}

/// By the leaf's name, so that a renewed or re-issued chain is held out with its predecessor.
fn fold(chain: &Chain) -> usize {
    usize::from(Sha256::digest(chain.leaf().label())[0]) % FOLDS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tls::compress::Compression;

    /// The built-in RSA chain with another name of the same length in its leaf.
    fn named(number: usize) -> Chain {
        let chain = Chain::built_in().unwrap().swap_remove(1).1;
        let mut ders: Vec<Vec<u8>> = chain.certificates().iter().map(|it| it.der().into()).collect();
        for at in memchr::memmem::find_iter(&ders[0].clone(), b"www.") {
            ders[0][at..at + 3].copy_from_slice(format!("{number:03}").as_bytes());
        }
        Chain::from_ders(ders).unwrap()
    }

    #[test]
    fn an_abridged_message_gives_the_original_back() {
        let chain = named(0);
        let listing = Listing(vec![Chain::built_in().unwrap()[0].1.leaf().clone(), chain.certificates()[1].clone()]);
        let message = CertificateMessage::new(&chain, Some(&[7; 40]));
        let abridged = message.body_with(|it| listing.abridged(it, false));
        let sent = Compression::Brotli.compress(&abridged, 11).unwrap();
        assert!(sent.len() < chain.leaf().der().len());

        let received = Compression::Brotli.decompress(&sent, abridged.len().into()).unwrap();
        let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        let (mut rest, mut entries) = (&received[4..], Vec::new());
        while !rest.is_empty() {
            let (content, after) = rest[3..].split_at(number(&rest[..3]));
            let der = if content[0] == Listing::MARK { listing.0[number(&content[1..])].der() } else { content };
            let extensions;
            (extensions, rest) = after.split_at(2 + number(&after[..2]));
            entries.extend([&(der.len() as u32).to_be_bytes()[1..], der, extensions].concat());
        }
        assert_eq!(entries, message.body()[4..]);
    }

    #[test]
    fn a_dictionary_never_saw_the_chain_and_gives_the_original_back() {
        let (samples, chain) = (Samples::of((0..40).map(named).collect()).unwrap(), named(7));
        let body = CertificateMessage::new(&chain, None).body();
        let (sent, dictionary) = (samples.compress(&chain, &body).unwrap(), samples.dictionary(&chain).unwrap());
        assert!(memchr::memmem::find(dictionary, b"007.example").is_none() && sent.len() < body.len() / 2);
        assert_eq!(
            zstd::bulk::Decompressor::with_dictionary(dictionary).unwrap().decompress(&sent, body.len()).unwrap(),
            body
        );
    }
}
