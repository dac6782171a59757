//! Certificates.

use std::{io::Read, sync::Arc};

use crate::{
    Error,
    pki::chain,
    scenario::{self, Subject},
    tasks::replay,
    tls::dissect::KeyLog,
};

/// Certificates in the order in which a server sends them. Never empty.
///
/// One from a capture or a live server also carries the settings that were observed there, which every function uses
/// unless the scenario overrides them. Two are equal if their certificates are.
#[derive(Clone, Debug)]
pub struct Chain(pub(super) Arc<Subject>);

impl Chain {
    /// Reads PEM, DER, PKCS#7 or any other form that the command takes, told by its content.
    pub fn parse(content: &[u8]) -> Result<Self, Error> {
        chain::Chain::parse(content, None).map(Self::of)
    }

    /// The same, for a PKCS#12 file with a password.
    pub fn parse_with_password(content: &[u8], password: &str) -> Result<Self, Error> {
        chain::Chain::parse(content, Some(password)).map(Self::of)
    }

    /// The server of a capture's first handshake, with its client and its path. TLS 1.3 needs a key log's content.
    pub fn from_capture(capture: impl Read, key_log: Option<&[u8]>) -> Result<Self, Error> {
        let keys = key_log.map(KeyLog::parse).transpose()?.unwrap_or_default();
        replay::subject_of(capture, keys, &scenario::Scenario::default()).map(Self::of)
    }

    /// Probes the server at `host:port` or a URL, over the transport of `scenario`, for up to 10 s.
    /// It needs the `cli` feature, since it opens sockets.
    #[cfg(feature = "cli")]
    pub fn fetch(address: &str, scenario: &crate::Scenario) -> Result<Self, Error> {
        use crate::live::probe::{self, Address};
        let unread = || Error::usage("expected host:port or a URL").at(crate::scenario::shown(address.as_ref()));
        let address = Address::parse(address).ok_or_else(unread)?;
        probe::fetch(&address, &scenario.flags, probe::TIMEOUT).map(Self::of)
    }

    /// Each certificate's bytes, as they were read.
    pub fn certificates(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.0.chain.certificates().iter().map(chain::Certificate::der)
    }

    /// The certificates as PEM.
    pub fn to_pem(&self) -> String {
        self.0.chain.to_pem()
    }

    fn of(subject: impl Into<Subject>) -> Self {
        Self(Arc::new(subject.into()))
    }
}

impl PartialEq for Chain {
    fn eq(&self, other: &Self) -> bool {
        self.0.chain == other.0.chain
    }
}

impl Eq for Chain {}
