//! One chain in one scenario.

use std::{fmt, time::Duration};

use super::{Chain, Compression, Scenario};
use crate::{
    Error, explain,
    tasks::analyze::{self, Question, report},
};

/// Sizes, segments, time, findings and fixes, as `certflight analyze` gives them.
pub fn analyze(chain: &Chain, scenario: &Scenario) -> Result<Analysis, Error> {
    let question =
        Question { scenario: scenario.flags.clone(), clients: scenario.clients.clone(), ..Question::default() };
    analyze::analyze("chain", &chain.0, &question).map(|report| Analysis(Box::new(report)))
}

/// The result of [`analyze`]. A time is `None` where the handshake never gets there.
#[derive(Clone, Debug)]
pub struct Analysis(Box<report::Analysis>);

/// Something that is wrong with a chain, or that slows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// A stable name, such as `initial-window`.
    pub code: &'static str,
    /// How much it matters.
    pub level: Severity,
    /// Whole sentences. They may hold names from certificates.
    pub message: String,
}

/// How much a finding matters, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing; it costs no time.
    Info,
    /// The handshake is slower or larger than it need be, or some middleboxes drop it.
    Warning,
    /// The handshake fails, at least with some peers.
    Error,
}

/// `info`, `warning` or `error`.
impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// One of the common clients against the same server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientResult {
    /// What parses to that [`Client`](crate::Client), such as `chrome@156`.
    pub name: String,
    /// `None` where that is unknown.
    pub connects: Option<bool>,
    /// Why it does not connect, or may not, as a clause.
    pub reason: Option<String>,
    /// Those of the client's chain included.
    pub round_trips: Option<u32>,
    /// Without loss.
    pub handshake_time: Option<Duration>,
}

/// Where one certificate's bytes go. The other fields add up to `der_bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldSizes {
    /// The whole certificate.
    pub der_bytes: u64,
    /// The key itself, without its identifier.
    pub public_key_bytes: u64,
    /// The issuer's signature itself, without its identifier.
    pub signature_bytes: u64,
    /// The subject's and the issuer's.
    pub names_bytes: u64,
    /// The subject alternative names.
    pub sans_bytes: u64,
    /// The signed certificate timestamps.
    pub scts_bytes: u64,
    /// All other extensions.
    pub other_extensions_bytes: u64,
    /// Version, serial number, validity, algorithm identifiers and ASN.1 framing.
    pub framing_bytes: u64,
}

/// A change that helps, as it was simulated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fix {
    /// The change in a few words.
    pub title: String,
    /// What [`Scenario::flags`] takes to apply it.
    pub flags: Vec<String>,
    /// The round trips with the change.
    pub round_trips: Option<u32>,
    /// The handshake's time with the change.
    pub handshake_time: Option<Duration>,
    /// Whether it moves to a lower security level.
    pub lowers_security: bool,
}

impl Fix {
    pub(super) fn of(fix: &explain::Fix) -> Self {
        Self {
            title: fix.proposal.title.clone(),
            flags: fix.proposal.flags.clone(),
            round_trips: fix.round_trips,
            handshake_time: fix.handshake_ms.map(Into::into),
            lowers_security: fix.proposal.lowers_security,
        }
    }
}

impl Analysis {
    /// The result in one sentence, with the margin.
    pub fn verdict(&self) -> &str {
        &self.0.verdict
    }

    /// Whether it is known to connect. Otherwise a finding says who refuses, or what would settle it.
    pub fn connects(&self) -> bool {
        self.0.connects == Some(true)
    }

    /// Whether it is unknown if it connects, as where a program's library decides.
    pub fn is_unknown(&self) -> bool {
        self.0.connects.is_none()
    }

    /// Sentences on what the verdict rests on: a root, a least version, a library.
    pub fn conditions(&self) -> &[String] {
        &self.0.conditions
    }

    /// How each of the common clients fares, whichever client the scenario names.
    pub fn clients(&self) -> Vec<ClientResult> {
        let export = |row: &report::ClientRow| ClientResult {
            name: row.name.clone(),
            connects: row.connects,
            reason: row.reason.clone(),
            round_trips: row.round_trips,
            handshake_time: row.handshake_ms.map(Into::into),
        };
        self.0.clients.iter().map(export).collect()
    }

    /// Of each certificate that is sent, in order.
    pub fn field_sizes(&self) -> Vec<FieldSizes> {
        let export = |certificate: &report::CertificateSizes| FieldSizes {
            der_bytes: certificate.der_bytes.0,
            public_key_bytes: certificate.fields.public_key.0,
            signature_bytes: certificate.fields.signature.0,
            names_bytes: certificate.fields.names.0,
            sans_bytes: certificate.fields.sans.0,
            scts_bytes: certificate.fields.scts.0,
            other_extensions_bytes: certificate.fields.other_extensions.0,
            framing_bytes: certificate.fields.framing.0,
        };
        self.0.figures.chain.certificates.iter().map(export).collect()
    }

    /// The server's Certificate message with its header, uncompressed.
    pub fn certificate_message_bytes(&self) -> u64 {
        self.0.figures.chain.certificate_message_bytes.0
    }

    /// The same under `algorithm`, whether or not the scenario uses it.
    pub fn compressed_message_bytes(&self, algorithm: Compression) -> Option<u64> {
        let row = self.0.figures.compression.iter().find(|row| row.algorithm == algorithm.inner());
        row.map(|row| row.message_bytes.0)
    }

    /// The server's bytes from its ServerHello through its Finished.
    pub fn server_flight_bytes(&self) -> u64 {
        self.0.figures.handshake.server_flight_bytes.0
    }

    /// The payload of each segment or datagram of the server flight.
    pub fn server_segment_sizes(&self) -> Vec<u64> {
        super::lengths(&self.0.figures.transport.server_segment_sizes)
    }

    /// The round trips until the client has received the server flight, on a lossless and unlimited path.
    pub fn round_trips(&self) -> Option<u32> {
        self.0.figures.transport.round_trips
    }

    /// From the first packet until the client has received the server flight.
    pub fn handshake_time(&self) -> Option<Duration> {
        self.0.figures.transport.handshake_ms.map(Into::into)
    }

    /// The most severe first.
    pub fn findings(&self) -> Vec<Finding> {
        let export = |finding: &explain::Finding| Finding {
            code: finding.code.name(),

            level: match finding.severity {
                explain::Severity::Info => Severity::Info,
                explain::Severity::Warning => Severity::Warning,
                explain::Severity::Error => Severity::Error,
            },
            message: finding.message.clone(),
        };
        self.0.findings.iter().map(export).collect()
    }

    /// The least disruptive first.
    pub fn fixes(&self) -> Vec<Fix> {
        self.0.remedies.iter().flat_map(|remedies| &remedies.fixes).map(Fix::of).collect()
    }

    /// Everything, as `analyze --json` prints it.
    pub fn to_json(&self) -> String {
        super::json(&self.0)
    }
}
