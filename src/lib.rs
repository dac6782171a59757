#![doc = include_str!("../docs/library.md")]
// One group for each layer. A module imports only from earlier groups: see tests/it/layers.rs.
mod error;
mod text;
mod units;

mod algorithm;
mod compress;
mod network;

mod chain;
mod handshake;

mod device;
mod issue;
mod tls;
mod trace;

mod capture;
mod compare;
mod measure;
mod peer;
mod scenario;
mod sim;

mod advice;
mod diagnose;
mod explain;
mod lab;
mod probe;
mod sweep;

mod report;

mod output;
mod render;
mod study;

mod cli;

mod api;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;

pub use api::{
    Algorithm, Analysis, CapturedHandshake, Cause, Chain, Compression, FieldSizes, Finding, Fix, Group, Latency,
    Replay, Scenario, Severity, Transport, analyze, latency, replay,
};
pub use cli::run_cli;
pub use error::{Error, ErrorKind};
