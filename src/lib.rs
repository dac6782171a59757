#![doc = include_str!("../docs/library.md")]
#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "some inner items serve only the command line")
)]

// A folder imports only from those before it: see docs/architecture.md.
mod base;

mod pki;

mod model;

mod tls;

mod capture;

mod scenario;

mod explain;

mod tasks;

#[cfg(feature = "cli")]
mod live;

mod api;

#[cfg(feature = "cli")]
mod output;

#[cfg(feature = "cli")]
mod commands;

#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use api::fuzzing;
pub use api::{
    Algorithm, Analysis, CapturedHandshake, Cause, Chain, Choice, Choices, Client, ClientImpact, ClientResult,
    Compression, Effect, FieldSizes, Finding, Fix, Group, Impact, IssuedChain, Latency, Replay, Scenario, Server,
    Severity, Template, Transport, Visitors, analyze, choose, impact, issue, latency, replay,
};
pub use base::error::{Error, ErrorKind};
#[cfg(feature = "cli")]
pub use commands::run_cli;
