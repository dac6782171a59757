#![doc = include_str!("../docs/library.md")]

// A folder imports only from those before it: see docs/architecture.md.
mod base;

mod pki;

mod model;

mod tls;

mod capture;

mod scenario;

mod explain;

mod tasks;

mod live;

mod output;

mod commands;

mod api;

#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use api::fuzzing;
pub use api::{
    Algorithm, Analysis, CapturedHandshake, Cause, Chain, Compression, FieldSizes, Finding, Fix, Group, Latency,
    Replay, Scenario, Severity, Transport, analyze, latency, replay,
};
pub use base::error::{Error, ErrorKind};
pub use commands::run_cli;
