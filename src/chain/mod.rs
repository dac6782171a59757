//! Certificates as they were read, and where their bytes go.

use crate::{error::Result, units::Bytes};

/// Certificates in the order in which a server would send them. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chain {
    certificates: Vec<Certificate>,
}

/// One certificate, with its original DER.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Certificate {
    der: Vec<u8>,
}

/// Which certificates of a file are left out: `--omit`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Omit {
    pub(crate) root: bool,
    pub(crate) intermediates: bool,
    pub(crate) duplicates: bool,
}

impl Chain {
    /// Reads any form of chain, told by its content.
    pub(crate) fn parse(_content: &[u8], _password: Option<&str>) -> Result<Self> {
        todo!()
    }

    pub(crate) fn from_ders(_ders: Vec<Vec<u8>>) -> Result<Self> {
        todo!()
    }

    /// The built-in P-256, RSA-2048 and ML-DSA-65 chains, with their names.
    pub(crate) fn built_in() -> Result<Vec<(&'static str, Self)>> {
        todo!()
    }

    pub(crate) fn certificates(&self) -> &[Certificate] {
        &self.certificates
    }

    /// The end-entity certificate, wherever it stands.
    pub(crate) fn leaf(&self) -> &Certificate {
        todo!()
    }

    pub(crate) fn without(&self, _omit: Omit) -> Self {
        todo!()
    }

    pub(crate) fn to_pem(&self) -> String {
        todo!()
    }
}

impl Certificate {
    pub(crate) fn der(&self) -> &[u8] {
        &self.der
    }

    /// The usual length of a signature made with this certificate's key, as in a CertificateVerify.
    pub(crate) fn key_signature_bytes(&self) -> Bytes {
        todo!()
    }

    /// The catalogue's name for the subject's key, or its OID.
    pub(crate) fn key_algorithm_name(&self) -> String {
        todo!()
    }

    /// The catalogue's name for the issuer's key as its signature shows it, or the signature's OID.
    pub(crate) fn signer_algorithm_name(&self) -> String {
        todo!()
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
