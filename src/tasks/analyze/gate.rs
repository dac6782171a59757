//! The checks that make `analyze` exit with status 1.

use crate::{
    base::{text::counted, units::Bytes},
    explain::{Finding, Severity},
    scenario::Prediction,
    tasks::analyze::report::{Analysis, Gate},
};

/// What a chain must hold to. Each field is the flag of that name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Checks {
    pub(crate) max_round_trips: Option<u32>,
    pub(crate) max_extra_round_trips: Option<u32>,
    pub(crate) max_flight_bytes: Option<Bytes>,
    pub(crate) fail_on: Option<Severity>,
    pub(crate) fail_on_regression: Option<bool>,
}

impl Checks {
    pub(crate) fn needs_baseline(&self) -> bool {
        self.fail_on_regression == Some(true)
    }

    pub(super) fn any(&self) -> bool {
        *self != Self::default()
    }

    pub(super) fn judge(&self, prediction: &Prediction, analysis: &Analysis) -> Option<Gate> {
        let (findings, changes) = (&analysis.findings, analysis.changes.as_deref().unwrap_or_default());
        let bounds = [
            self.max_round_trips.map(|most| (most, format!("--max-round-trips is {most}"))),
            (self.max_extra_round_trips).map(|more| {
                (prediction.least_round_trips().saturating_add(more), format!("--max-extra-round-trips is {more}"))
            }),
        ];
        let trips = bounds.into_iter().flatten().filter_map(|(most, bound)| {
            let cause = if prediction.client_round_trips > 0 { " with the client's chain" } else { "" };
            let fault = match prediction.all_round_trips() {
                _ if !prediction.refusals.is_empty() => "the handshake is refused".into(),
                None => "the handshake never finishes".into(),
                Some(trips) if trips <= most => return None,
                Some(trips) => counted(trips.into(), "round trip") + cause,
            };
            Some(format!("{fault}, and {bound}"))
        });
        let worse = changes.iter().filter(|change| change.is_regression && self.needs_baseline());
        let worse = worse.map(|it| format!("a regression in {}: {} -> {}", it.what, it.before, it.after));
        let flight = prediction.flight_bytes();
        let bytes = self.max_flight_bytes.filter(|&most| flight > most);
        let bytes = bytes.map(|most| format!("a flight of {flight}, and --max-flight-bytes is {most}"));
        let severe = self.fail_on.into_iter().flat_map(|least| {
            let severe = findings.iter().filter(move |finding| finding.severity >= least);
            severe.map(move |finding| format!("the {} {}, and --fail-on is {least}", finding.severity, finding.code))
        });
        let mut failures: Vec<String> = trips.chain(bytes).chain(severe).chain(worse).collect();
        failures.dedup();
        self.any().then(|| Gate::new(failures, unchecked(analysis)))
    }
}

/// What is wrong with a handshake that has passed its checks, and the flag that would catch it.
fn unchecked(analysis: &Analysis) -> Vec<String> {
    let shut_out = analysis.shut_out().next().filter(|_| analysis.connects);
    let is_worse = analysis.changes.iter().flatten().any(|change| change.is_regression);
    let faults = [
        (!analysis.connects).then_some("a handshake that fails (--fail-on error)"),
        shut_out.map(|_| "the common clients that cannot connect (list those that must with --client)"),
        is_worse.then_some("what is worse than the baseline (--fail-on-regression)"),
    ];
    let serious = analysis.findings.iter().filter(|finding| finding.severity > Severity::Info && analysis.connects);
    let serious = serious.map(|Finding { severity, code, .. }| format!("the {severity} {code} (--fail-on {severity})"));
    faults.into_iter().flatten().map(String::from).chain(serious).collect()
}
