//! The flags that make `analyze` exit with status 1.

use clap::{Args, FromArgMatches};

use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    explain::{Code, Severity},
    scenario::ConfigLine,
    tasks::analyze::Checks,
};

#[derive(Clone, Args)]
#[command(next_help_heading = "Gate")]
pub(in crate::commands) struct GateFlags {
    /// Exit with 1 if the handshake takes more round trips, those of the client's chain included. Every gate fails unless it connects
    #[arg(long, value_name = "N")]
    max_round_trips: Option<u32>,
    /// Exit with 1 if it takes more round trips than this beyond its transport's least: 0 suits both TCP and QUIC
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
    /// Let findings of these codes pass, such as new-root or common-clients; a handshake must still connect
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    waive: Vec<Code>,
}

impl GateFlags {
    /// These, and where they say nothing, the `[gate]` of a settings file.
    pub(super) fn or_from(mut self, lines: &[ConfigLine]) -> Result<Checks> {
        for line in lines {
            let words = line.arguments.iter().map(|value| format!("--{}={}", line.flag, value.display()));
            let matches =
                Self::augment_args(clap::Command::new("gate").no_binary_name(true)).try_get_matches_from(words);
            let read = matches.and_then(|matches| Self::from_arg_matches(&matches));
            let read = read.map_err(|error| first_line(&error).at(&line.place))?;
            self = Self {
                max_round_trips: self.max_round_trips.or(read.max_round_trips),
                max_extra_round_trips: self.max_extra_round_trips.or(read.max_extra_round_trips),
                max_flight_bytes: self.max_flight_bytes.or(read.max_flight_bytes),
                fail_on: self.fail_on.or(read.fail_on),
                fail_on_regression: self.fail_on_regression.or(read.fail_on_regression),
                waive: [self.waive, read.waive].concat(),
            };
        }
        let Self { max_round_trips, max_extra_round_trips, max_flight_bytes, fail_on, fail_on_regression, waive } =
            self;
        let fail_on_regression = fail_on_regression == Some(true);
        let checks =
            Checks { max_round_trips, max_extra_round_trips, max_flight_bytes, fail_on, fail_on_regression, waive };
        match checks.waive.is_empty() || checks.any() {
            true => Ok(checks),
            false => Err(Error::usage("--waive needs a gate, such as --fail-on warning")),
        }
    }
}

/// The rest of clap's message is about the command line, which these words did not come from.
fn first_line(error: &clap::Error) -> Error {
    Error::usage(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
}
