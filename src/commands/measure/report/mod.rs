//! What `measure` reports. Its times are microseconds, since milliseconds would round them away.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::{text::named_enum, units::Micros},
    scenario::device::{Machine, Operation},
    tasks::Versions,
};

/// `measure`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Measurement {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    pub(crate) name: String,
    pub(crate) machine: Machine,
    pub(crate) operations: Vec<TimedOperation>,
    pub(crate) speedups: Vec<Speedup>,
    pub(crate) key_exchanges: Vec<KeyExchange>,
    /// Algorithms that the time limit left no room for.
    pub(crate) skipped: Vec<&'static str>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct TimedOperation {
    pub(crate) algorithm: String,
    pub(crate) implementation: Option<String>,
    pub(crate) operation: Operation,
    pub(crate) median_us: Micros,
    pub(crate) quartiles_us: Option<[Micros; 2]>,
    /// The distance between the quartiles, as a share of the median.
    pub(crate) spread_percent: Option<f64>,
    pub(crate) cycles: Option<u64>,
    pub(crate) samples: Option<u64>,
}

/// The portable code's time divided by the tuned code's.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Speedup {
    pub(crate) algorithm: String,
    pub(crate) operation: Operation,
    pub(crate) ratio: f64,
}

/// A TLS group's operations, summed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct KeyExchange {
    pub(crate) group: &'static str,
    pub(crate) client_us: Micros,
    pub(crate) server_us: Micros,
    pub(crate) total_us: Micros,
}

/// `measure --compare A B`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Comparison {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    pub(crate) a: Compared,
    pub(crate) b: Compared,
    /// The geometric mean of the ratios.
    pub(crate) mean_ratio: f64,
    pub(crate) operations: Vec<Ratio>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Compared {
    pub(crate) name: String,
    pub(crate) source: Option<String>,
    pub(crate) machine: Machine,
    /// Its times that have no counterpart in the other profile.
    pub(crate) unmatched: Vec<TimedOperation>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Ratio {
    pub(crate) algorithm: String,
    pub(crate) operation: Operation,
    pub(crate) a_implementation: Option<String>,
    pub(crate) b_implementation: Option<String>,
    pub(crate) a_us: Micros,
    pub(crate) b_us: Micros,
    /// B's time divided by A's.
    pub(crate) ratio: f64,
    /// Whether the middle halves of the two sets of samples overlap.
    pub(crate) within_spread: Option<bool>,
}

/// `measure --leakage`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Leakage {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    pub(crate) machine: Machine,
    pub(crate) verdict: LeakageVerdict,
    pub(crate) samples: u64,
    pub(crate) threshold: f64,
    pub(crate) tests: Vec<LeakageTest>,
    pub(crate) caveat: &'static str,
}

named_enum! {
    /// What the timing tests come to.
    LeakageVerdict {
        Pass = "no-leak-found",
        Leak = "leak",
        /// The control went unnoticed, so a pass would mean nothing.
        Inconclusive = "inconclusive",
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct LeakageTest {
    pub(crate) algorithm: &'static str,
    pub(crate) implementation: &'static str,
    pub(crate) control: bool,
    pub(crate) t: f64,
    pub(crate) uncropped_t: f64,
    pub(crate) difference_ns: f64,
    pub(crate) detected: bool,
}
