//! Certificates as they were read, and where their bytes go.

pub(crate) mod ber;
mod certificate;
mod flaws;
mod identify;
pub(crate) mod layout;
mod name;
mod path;
mod read;
pub(crate) mod sct;
#[cfg(test)]
mod tests;
mod trust;

use base64::{Engine, prelude::BASE64_STANDARD};
pub(crate) use certificate::{Certificate, KeyType};
pub(crate) use flaws::Purpose;
pub(crate) use identify::EC_PUBLIC_KEY;
pub(crate) use layout::FieldSizes;
pub(crate) use path::Level;
pub(crate) use read::{NoCertificate, decode_text, secrets};
pub(crate) use trust::{CertificationPath, Roots, Validation};

use crate::base::{
    error::{Error, Result},
    text::thousands,
};

/// Several times Mozilla's store, which a CA list may name.
const CHAIN_LIMIT: usize = 2_000;
/// Of a trust store.
const CERTIFICATE_LIMIT: usize = 50_000;

const BUILT_IN: [(&str, &str); 3] = [
    ("P-256", include_str!("../../../chains/p256.pem")),
    ("RSA-2048", include_str!("../../../chains/rsa2048.pem")),
    ("ML-DSA-65", include_str!("../../../chains/mldsa65.pem")),
];

/// Certificates in the order in which a server would send them. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chain {
    certificates: Vec<Certificate>,
    links: Vec<path::Parentage>,
    leaf: usize,
}

pub(crate) type Found = std::result::Result<Chain, NoCertificate>;

/// Which certificates of a file are left out: `--omit`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Omit {
    pub(crate) root: bool,
    pub(crate) intermediates: bool,
    pub(crate) duplicates: bool,
}

impl Chain {
    /// Reads any form of chain, told by its content.
    pub(crate) fn parse(content: &[u8], password: Option<&str>) -> Result<Self> {
        Self::find(content, password, &|| Ok(None))?.map_err(|none| none.error)
    }

    /// As `parse`, but tells content without a certificate from damage, and calls `ask` if it needs a password.
    pub(crate) fn find(content: &[u8], password: Option<&str>, ask: read::AskPassword<'_>) -> Result<Found> {
        let found = read::certificates(content, password, ask)?;
        found.iter().try_for_each(|certificates| within_limit(certificates.len(), CHAIN_LIMIT))?;
        Ok(found.map(Self::linked))
    }

    pub(crate) fn from_ders(ders: Vec<Vec<u8>>) -> Result<Self> {
        within_limit(ders.len(), CHAIN_LIMIT)?;
        let mut certificates = Vec::new();
        ders.iter().try_for_each(|der| push(&mut certificates, der))?;
        Self::new(certificates)
    }

    pub(crate) fn new(certificates: Vec<Certificate>) -> Result<Self> {
        if certificates.is_empty() {
            return Err(Error::input("there is no certificate"));
        }
        Ok(Self::linked(certificates))
    }

    fn linked(certificates: Vec<Certificate>) -> Self {
        let links = path::links(&certificates);
        Self { leaf: path::leaf(&certificates, &links), certificates, links }
    }

    /// The built-in P-256, RSA-2048 and ML-DSA-65 chains, with their names.
    pub(crate) fn built_in() -> Result<Vec<(&'static str, Self)>> {
        BUILT_IN.iter().map(|&(name, pem)| Ok((name, Self::parse(pem.as_bytes(), None)?))).collect()
    }

    pub(crate) fn certificates(&self) -> &[Certificate] {
        &self.certificates
    }

    /// The end-entity certificate, wherever it stands.
    pub(crate) fn leaf(&self) -> &Certificate {
        &self.certificates[self.leaf]
    }

    pub(crate) fn leaf_index(&self) -> usize {
        self.leaf
    }

    /// The chain with its order kept. The leaf always stays.
    pub(crate) fn without(&self, omit: Omit) -> Self {
        let is_omitted = |index| match self.level(index) {
            _ if omit.duplicates && self.duplicate_of(index).is_some() => true,
            Level::Leaf => false,
            Level::Ca => omit.intermediates,
            Level::Root => omit.root,
        };
        let kept = (0..self.certificates.len()).filter(|&index| !is_omitted(index));
        Self::linked(kept.map(|index| self.certificates[index].clone()).collect())
    }

    pub(crate) fn to_pem(&self) -> String {
        self.certificates.iter().map(Certificate::to_pem).collect()
    }
}

/// Adds the certificate in `der`, with its number on any error.
fn push(certificates: &mut Vec<Certificate>, der: &[u8]) -> Result<()> {
    let number = certificates.len() + 1;
    within_limit(number, CERTIFICATE_LIMIT)?;
    certificates.push(Certificate::from_der(der).map_err(|error| error.at(format_args!("certificate {number}")))?);
    Ok(())
}

fn within_limit(certificates: usize, limit: usize) -> Result<()> {
    let past = || Error::limit(format!("it holds more than the limit of {} certificates", thousands(limit as u64)));
    (certificates <= limit).then_some(()).ok_or_else(past)
}

impl Roots {
    /// Reads a trust store in any form that a chain may have.
    pub(crate) fn parse(content: &[u8], password: Option<&str>, ask: read::AskPassword<'_>) -> Result<Self> {
        Ok(Self::of(&read::certificates(content, password, ask)?.map_err(|none| none.error)?))
    }
}

/// One block of RFC 7468.
pub(crate) fn pem(label: &str, der: &[u8]) -> String {
    const BYTES_IN_A_LINE: usize = 48;
    let lines: String = der.chunks(BYTES_IN_A_LINE).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

impl Omit {
    /// What either leaves out.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            root: self.root || other.root,
            intermediates: self.intermediates || other.intermediates,
            duplicates: self.duplicates || other.duplicates,
        }
    }
}

impl std::str::FromStr for Omit {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let mut omit = Self::default();
        for word in text.split(',') {
            match word.trim() {
                "root" => omit.root = true,
                "intermediates" => omit.intermediates = true,
                "duplicates" => omit.duplicates = true,
                "nothing" => {}
                _ => return Err("expected root, intermediates, duplicates or nothing".into()),
            }
        }
        Ok(omit)
    }
}

impl std::fmt::Display for Omit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [(self.root, "root"), (self.intermediates, "intermediates"), (self.duplicates, "duplicates")];
        let names: Vec<&str> = parts.into_iter().filter_map(|(on, name)| on.then_some(name)).collect();
        f.pad(&if names.is_empty() { "nothing".into() } else { names.join(",") })
    }
}
