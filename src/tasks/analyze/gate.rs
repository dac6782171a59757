//! The checks that make `analyze` exit with status 1.

use crate::{
    base::{
        text::{counted, distinct},
        units::Bytes,
    },
    explain::{Code, Finding, Severity},
    model::network::Side,
    scenario::Prediction,
    tasks::analyze::report::{Analysis, Difference, Gate},
};

/// What a chain must hold to. Each field is the flag of that name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Checks {
    pub(crate) max_round_trips: Option<u32>,
    pub(crate) max_extra_round_trips: Option<u32>,
    pub(crate) max_flight_bytes: Option<Bytes>,
    pub(crate) fail_on: Option<Severity>,
    pub(crate) fail_on_regression: bool,
    pub(crate) waive: Vec<Code>,
}

impl Checks {
    pub(crate) fn any(&self) -> bool {
        *self != Self { waive: self.waive.clone(), ..Self::default() }
    }

    /// Every gate fails unless the handshake connects and meets the policy. No waiver covers the first.
    pub(super) fn judge(&self, prediction: &Prediction, analysis: &Analysis) -> Option<Gate> {
        let reason = analysis.reason.as_deref().unwrap_or_default();
        let failure = match analysis.connects {
            Some(true) => None,
            Some(false) => Some(format!("the handshake fails: {reason}")),
            None => Some(format!("it is unknown whether the handshake succeeds: {reason}")),
        };
        let is_severe =
            |it: &&Finding| self.fail_on.is_some_and(|least| it.severity >= least) || it.code == Code::Policy;
        let severe = analysis.findings.iter().filter(is_severe).map(|Finding { severity, code, .. }| {
            let flag =
                self.fail_on.filter(|_| *code != Code::Policy).map(|least| format!(", and --fail-on is {least}"));
            (Some(*code), format!("the {severity} {code}{}", flag.unwrap_or_default()))
        });
        let worse = analysis.changes.iter().flatten().filter(|change| change.is_regression && self.fail_on_regression);
        let worse = worse.map(|Difference { what, before, after, code, .. }| {
            let is_new = code.is_some() && before == "-";
            (
                *code,
                if is_new {
                    format!("a new {after}: {what}")
                } else {
                    format!("a regression in {what}: {before} -> {after}")
                },
            )
        });
        let (waived, faults): (Vec<_>, Vec<_>) = severe.chain(worse).partition(|(code, _)| self.is_waived(*code));
        let failures =
            failure.into_iter().chain(self.past_bounds(prediction)).chain(faults.into_iter().map(|(_, fault)| fault));
        let mut gate = Gate::new(distinct(failures), self.unchecked(analysis));
        gate.waived = distinct(waived.into_iter().filter_map(|(code, _)| code));
        gate.not_checked.extend((!prediction.knows_roots(Side::Client)).then_some("whether clients hold the root"));
        self.any().then_some(gate)
    }

    fn is_waived(&self, code: Option<Code>) -> bool {
        code.is_some_and(|code| self.waive.contains(&code))
    }

    fn past_bounds(&self, prediction: &Prediction) -> impl Iterator<Item = String> {
        let extra =
            |more| (prediction.least_round_trips().saturating_add(more), format!("--max-extra-round-trips is {more}"));
        let bounds = [
            self.max_round_trips.map(|most| (most, format!("--max-round-trips is {most}"))),
            self.max_extra_round_trips.map(extra),
        ];
        let cause = if prediction.client_round_trips > 0 { " with the client's chain" } else { "" };
        let (trips, flight) = (prediction.all_round_trips(), prediction.flight_bytes());
        let slow = bounds.into_iter().flatten().filter_map(move |(most, bound)| {
            Some(format!("{}{cause}, and {bound}", counted(trips.filter(|&trips| trips > most)?.into(), "round trip")))
        });
        let bytes = self.max_flight_bytes.filter(|&most| flight > most);
        slow.chain(bytes.map(|most| format!("a flight of {flight}, and --max-flight-bytes is {most}")))
    }

    /// What is wrong with a handshake that has passed its checks, and the flag that would catch it.
    fn unchecked(&self, analysis: &Analysis) -> Vec<String> {
        let has_warning = analysis.codes().contains(&Code::CommonClients);
        let shut_out = analysis.shut_out().next().filter(|_| !has_warning);
        let is_worse = analysis.changes.iter().flatten().any(|it| it.is_regression && !self.is_waived(it.code));
        let faults = [
            shut_out.map(|_| "the common clients that cannot connect (list those that must with --client)"),
            is_worse.then_some("what is worse than the baseline (--fail-on-regression)"),
        ];
        let serious =
            analysis.findings.iter().filter(|it| it.severity > Severity::Info && !self.is_waived(Some(it.code)));
        let serious =
            serious.map(|Finding { severity, code, .. }| format!("the {severity} {code} (--fail-on {severity})"));
        faults.into_iter().flatten().map(String::from).chain(serious).collect()
    }
}
