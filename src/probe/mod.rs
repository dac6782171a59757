//! Fetching what a live server sends.

mod address;

pub(crate) use address::Address;

use crate::{algorithm::Group, chain::Chain, compress::Compression, error::Result, units::Nanos};

/// What a server sent. Nothing in it was verified.
#[derive(Clone, Debug)]
pub(crate) struct Probed {
    pub(crate) chain: Chain,
    /// The DER of a stapled OCSP response.
    pub(crate) staple: Option<Vec<u8>>,
    pub(crate) group: Option<Group>,
    /// What the server chose when offered all three.
    pub(crate) compression: Option<Compression>,
    /// `1.3` or `1.2`.
    pub(crate) version: &'static str,
    /// The name that was asked for: none for an IP address.
    pub(crate) server_name: Option<String>,
}

/// Runs one handshake with the server. `server_name` replaces its host in the ClientHello.
pub(crate) fn fetch(_address: &Address, _server_name: Option<&str>, _timeout: Nanos) -> Result<Probed> {
    todo!()
}
