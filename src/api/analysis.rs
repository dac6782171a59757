//! One chain in one scenario.

use std::time::Duration;

use super::{Chain, Scenario};
use crate::{
    Error, report,
    study::analyze::{self, Question, Subject},
};

/// Sizes, segments, time, findings and fixes, as `certflight analyze` gives them.
pub fn analyze(chain: &Chain, scenario: &Scenario) -> Result<Analysis, Error> {
    let question = Question { scenario: scenario.0.clone(), ..Question::default() };
    analyze::analyze("chain", Subject::Stored(&chain.0), &question).map(|report| Analysis(Box::new(report)))
}

/// The result of [`analyze`]. A time is `None` where the handshake never gets there.
#[derive(Clone, Debug)]
pub struct Analysis(Box<report::analyze::Analysis>);

/// Something that is wrong with a chain, or that slows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// A stable name, such as `initial-window`.
    pub code: &'static str,
    /// `info`, `warning` or `error`.
    pub severity: &'static str,
    /// Whole sentences. They may hold names from certificates.
    pub message: String,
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

impl Analysis {
    /// The result in one sentence, with the margin.
    pub fn verdict(&self) -> &str {
        &self.0.verdict
    }

    /// The server's bytes from its ServerHello through its Finished.
    pub fn server_flight_bytes(&self) -> u64 {
        self.0.figures.handshake.server_flight_bytes.0
    }

    /// The payload of each segment or datagram of the server flight.
    pub fn server_segment_sizes(&self) -> Vec<u64> {
        super::lengths(&self.0.figures.transport.server_segment_sizes)
    }

    /// The round trips until the client holds the server flight, on a lossless and unlimited path.
    pub fn round_trips(&self) -> Option<u32> {
        self.0.figures.transport.round_trips
    }

    /// From the first packet until the client holds the server flight.
    pub fn handshake_time(&self) -> Option<Duration> {
        self.0.figures.transport.handshake_ms.map(Into::into)
    }

    /// The most severe first.
    pub fn findings(&self) -> Vec<Finding> {
        let export = |finding: &report::analyze::Finding| Finding {
            code: finding.code.name(),
            severity: finding.severity.name(),
            message: finding.message.clone(),
        };
        self.0.findings.iter().map(export).collect()
    }

    /// The least disruptive first.
    pub fn fixes(&self) -> Vec<Fix> {
        let export = |fix: &report::analyze::Fix| Fix {
            title: fix.title.clone(),
            flags: fix.flags.clone(),
            round_trips: fix.round_trips,
            handshake_time: fix.handshake_ms.map(Into::into),
            lowers_security: fix.lowers_security,
        };
        self.0.remedies.iter().flat_map(|remedies| &remedies.fixes).map(export).collect()
    }

    /// Everything, as `analyze --json` prints it.
    pub fn to_json(&self) -> String {
        super::json(&self.0)
    }
}
