//! The strongest algorithms that cost no round trip.

use super::{Chain, Fix, Scenario};
use crate::{
    Error,
    scenario::Variant,
    tasks::choose::{self, report},
};

/// Tries each standardized algorithm at each level of the chain, as `certflight choose` does.
pub fn choose(chain: &Chain, scenario: &Scenario) -> Result<Choices, Error> {
    let request = choose::ChooseRequest {
        subject: &chain.0,
        clients: &scenario.clients,
        variants: &[Variant { scenario: scenario.flags.clone(), own: Vec::new() }],
        limits: &[],
        max_round_trips: None,
        has_all_algorithms: false,
    };
    choose::choose(&request).map(Choices)
}

/// The result of [`choose()`].
#[derive(Clone, Debug)]
pub struct Choices(report::Choices);

/// Algorithms that connect and take no more round trips than today's chain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// What [`Scenario::flags`] takes to apply it.
    pub flags: Vec<String>,
    /// The NIST level of its weakest key, or 0 if one is classical.
    pub security_level: u8,
    /// The server's bytes from its ServerHello through its Finished.
    pub server_flight_bytes: u64,
    /// Those of the client's chain included.
    pub round_trips: u32,
    /// The titles of the common clients that could not connect.
    pub failing_clients: Vec<String>,
}

impl Choices {
    /// The result in one sentence.
    pub fn verdict(&self) -> &str {
        &self.0.verdict
    }

    /// The strongest first.
    pub fn choices(&self) -> Vec<Choice> {
        let export = |choice: &report::Choice| Choice {
            flags: choice.flags.clone(),
            security_level: choice.security_level,
            server_flight_bytes: choice.server_flight_bytes.0,
            round_trips: choice.round_trips,
            failing_clients: choice.failing_clients.clone(),
        };
        self.0.choices.iter().map(export).collect()
    }

    /// Where no chain that is post-quantum throughout fits: what makes the smallest one fit.
    pub fn least_changes(&self) -> Vec<Fix> {
        self.0.least_changes.iter().map(Fix::of).collect()
    }

    /// Everything, as `choose --json` prints it.
    pub fn to_json(&self) -> String {
        super::json(&self.0)
    }
}
