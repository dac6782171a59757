//! The checks that make `analyze` exit with status 1.

use crate::{
    base::{text::counted, units::Bytes},
    commands::analyze::report::Gate,
    explain::{Finding, Severity},
    scenario::Prediction,
};

/// What a chain must hold to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Checks {
    pub(crate) max_round_trips: Option<u32>,
    pub(crate) max_flight: Option<Bytes>,
    /// No finding may be this severe, or more.
    pub(crate) fail_on: Option<Severity>,
}

impl Checks {
    pub(super) fn any(&self) -> bool {
        *self != Self::default()
    }

    pub(super) fn judge(&self, prediction: &Prediction, findings: &[Finding]) -> Option<Gate> {
        let trips = self.max_round_trips.and_then(|most| {
            match prediction.all_round_trips().filter(|_| prediction.refusals.is_empty()) {
                None if !prediction.refusals.is_empty() => {
                    Some(format!("the handshake is refused, and --max-round-trips is {most}"))
                }
                None => Some(format!("the handshake never finishes, and --max-round-trips is {most}")),
                Some(trips) if trips <= most => None,
                Some(trips) => {
                    let cause = if prediction.client_round_trips > 0 { " with the client's chain" } else { "" };
                    Some(format!("{}{cause}, and --max-round-trips is {most}", counted(trips.into(), "round trip")))
                }
            }
        });
        let flight = prediction.flight_bytes();
        let bytes = self.max_flight.filter(|&most| flight > most);
        let bytes = bytes.map(|most| format!("a flight of {flight}, and --max-flight-bytes is {most}"));
        let severe = self.fail_on.into_iter().flat_map(|least| {
            let severe = findings.iter().filter(move |finding| finding.severity >= least);
            severe.map(move |finding| format!("the {} {}, and --fail-on is {least}", finding.severity, finding.code))
        });
        let mut failures: Vec<String> = trips.into_iter().chain(bytes).chain(severe).collect();
        failures.dedup();
        self.any().then_some(Gate { passed: failures.is_empty(), failures })
    }
}
