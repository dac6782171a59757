//! Who connects, and on which terms.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::units::{Bytes, Nanos},
    tls::{compress::Compression, dissect::Version},
};

/// What the named programs agree on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Negotiated {
    pub(crate) client: String,
    pub(crate) server: String,
    pub(crate) version: Version,
    pub(crate) cipher_suite: u16,
    pub(crate) group: String,
    pub(crate) hello_retry: bool,
    /// Foreign text, if the client is a captured one.
    pub(crate) alpn: Option<String>,
    pub(crate) compression: Option<Compression>,
    /// Whether the client gets the chain of `--second-chain`.
    pub(crate) second_chain: bool,
}

/// One common client against the same server. It has no figures unless it connects.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct ClientRow {
    /// As `--client` takes it.
    pub(crate) name: String,
    pub(crate) title: String,
    /// `None` if that is unknown.
    pub(crate) connects: Option<bool>,
    /// Whether such a client is likely beside the one that was named. Only then does its failure lead a report.
    #[serde(skip)]
    pub(crate) is_expected: bool,
    pub(crate) reason: Option<String>,
    /// The algorithms of the chain that it gets.
    pub(crate) chain: Option<String>,
    pub(crate) group: Option<String>,
    pub(crate) round_trips: Option<u32>,
    /// Without loss.
    pub(crate) handshake_ms: Option<Nanos>,
}

impl ClientRow {
    /// Those that are expected, and cannot connect or may not. Where nobody `connects`, the clients are not the cause.
    pub(crate) fn shut_out(rows: &[Self], connects: Option<bool>) -> impl Iterator<Item = &Self> {
        let fails = |row: &Self| row.connects != Some(true);
        let is_of_server = connects != Some(true) && rows.iter().all(fails);
        rows.iter().filter(move |row| row.is_expected && fails(row) && !is_of_server)
    }
}

/// What was measured of a live server. The first four are what the best of the two probes got.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct LiveServer {
    pub(crate) version: String,
    pub(crate) group: Option<String>,
    /// What it chose when offered all three.
    pub(crate) compression: Option<Compression>,
    pub(crate) staple_bytes: Option<Bytes>,
    pub(crate) post_quantum_key_exchange: bool,
    /// Whether the leaf's key and every signature in the chain are.
    pub(crate) post_quantum_authentication: bool,
    /// Over TCP, unless it is on loopback.
    pub(crate) rtt_ms: Option<Nanos>,
    pub(crate) probes: Vec<Probe>,
}

/// What the server did for one kind of client.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Probe {
    /// `post-quantum`, `classical` or the client that is named.
    pub(crate) client: String,
    /// Why it got no chain, or what went wrong after that. Foreign text.
    pub(crate) failure: Option<String>,
    pub(crate) version: Option<Version>,
    pub(crate) group: Option<String>,
    pub(crate) chain: Option<String>,
    pub(crate) hello_retry: Option<bool>,
    /// How many CAs its CertificateRequest names, if it sent one.
    pub(crate) requested_cas: Option<usize>,
    pub(crate) server_flight_bytes: Option<Bytes>,
}
