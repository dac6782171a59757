//! The library's surface: thin wrappers that keep every inner type private.
//!
//! Whatever is exported here stays supported, so inputs have private fields and typed setters, and outputs are
//! `#[non_exhaustive]`.

mod analysis;
mod chain;
mod choices;
mod choose;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod impact;
mod issue;
mod latency;
mod programs;
mod replay;
mod scenario;

pub use analysis::{Analysis, ClientResult, FieldSizes, Finding, Fix, Severity, analyze};
pub use chain::Chain;
pub use choices::{Algorithm, Compression, Group, Transport};
pub use choose::{Choice, Choices, choose};
pub use impact::{ClientImpact, Effect, Impact, Visitors, impact};
pub use issue::{IssuedChain, Template, issue};
pub use latency::{Latency, latency};
pub use programs::{Client, Server};
pub use replay::{CapturedHandshake, Cause, Replay, replay};
pub use scenario::Scenario;

/// The document that `--json` prints.
fn json(report: &impl serde::Serialize) -> String {
    // Reports are plain structs with string keys, which always serialize.
    let mut out = crate::base::text::InertJson(Vec::new());
    serde_json::to_writer(&mut out, report).ok().and_then(|()| String::from_utf8(out.0).ok()).unwrap_or_default()
}

fn lengths(sizes: &[crate::base::units::Bytes]) -> Vec<u64> {
    sizes.iter().map(|size| size.0).collect()
}
