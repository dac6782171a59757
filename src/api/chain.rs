//! Certificates.

use crate::{Error, pki::chain};

/// Certificates in the order in which a server sends them. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain(pub(super) chain::Chain);

impl Chain {
    /// Reads PEM, DER, PKCS#7 or any other form that the command takes, told by its content.
    pub fn parse(content: &[u8]) -> Result<Self, Error> {
        chain::Chain::parse(content, None).map(Self)
    }

    /// The same, for a PKCS#12 file with a password.
    pub fn parse_with_password(content: &[u8], password: &str) -> Result<Self, Error> {
        chain::Chain::parse(content, Some(password)).map(Self)
    }

    /// Each certificate's bytes, as they were read.
    pub fn certificates(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.0.certificates().iter().map(chain::Certificate::der)
    }

    /// The certificates as PEM.
    pub fn to_pem(&self) -> String {
        self.0.to_pem()
    }
}
