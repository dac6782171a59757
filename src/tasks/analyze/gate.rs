//! The checks that make `analyze` exit with status 1.

use clap::{Args, FromArgMatches};

use crate::{
    base::{
        error::{Error, Result},
        text::counted,
        units::Bytes,
    },
    explain::{Finding, Severity},
    scenario::{ConfigLine, Prediction},
    tasks::analyze::report::{Analysis, Gate},
};

/// What a chain must hold to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "Gate")]
pub(crate) struct Checks {
    /// Exit with 1 if the handshake fails or takes more round trips, those of the client's chain included
    #[arg(long, value_name = "N")]
    max_round_trips: Option<u32>,
    /// The same, counted from the least that each transport allows: 0 suits both TCP and QUIC
    #[arg(long, value_name = "N")]
    max_extra_round_trips: Option<u32>,
    /// Exit with 1 if the server flight is larger
    #[arg(long, value_name = "BYTES")]
    max_flight_bytes: Option<Bytes>,
    /// Exit with 1 on a finding at least this severe: info, warning or error
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// Exit with 1 if anything is worse than with --baseline
    #[arg(long, value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    fail_on_regression: Option<bool>,
}

impl Checks {
    /// These, and where they say nothing, the `[gate]` of a settings file.
    pub(crate) fn or_from(mut self, lines: &[ConfigLine]) -> Result<Self> {
        for line in lines {
            let words = line.arguments.iter().map(|value| format!("--{}={}", line.flag, value.display()));
            let matches =
                Self::augment_args(clap::Command::new("gate").no_binary_name(true)).try_get_matches_from(words);
            let read = matches.and_then(|matches| Self::from_arg_matches(&matches));
            let read = read.map_err(|error| Error::of_arguments(&error).at(&line.place))?;
            self = Self {
                max_round_trips: self.max_round_trips.or(read.max_round_trips),
                max_extra_round_trips: self.max_extra_round_trips.or(read.max_extra_round_trips),
                max_flight_bytes: self.max_flight_bytes.or(read.max_flight_bytes),
                fail_on: self.fail_on.or(read.fail_on),
                fail_on_regression: self.fail_on_regression.or(read.fail_on_regression),
            };
        }
        Ok(self)
    }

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
