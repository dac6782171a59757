//! A device's times and power, and looking up what one operation takes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Power;
use crate::{
    base::{
        text::{named_enum, same_name},
        units::Nanos,
    },
    pki::algorithm::{Group, Signature},
};

/// The newest `profile_version`. Every earlier one stays readable.
pub(super) const VERSION: i64 = 1;

named_enum! {
    /// A public-key operation. Diffie-Hellman counts as a KEM: encapsulating is a key generation and an agreement.
    Operation {
        KeyGen = "keygen",
        Encapsulate = "encapsulate",
        Decapsulate = "decapsulate",
        Sign = "sign",
        Verify = "verify",
    }
}

/// What a profile's cycles count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CycleCounter {
    /// The cycles that the core really ran.
    Core,
    /// x86's time-stamp counter, which ticks at the nominal frequency whatever the core's.
    TimeStamp,
}

/// A device's times and power: the TOML file that `measure` writes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DeviceProfile {
    pub(crate) name: String,
    /// Where the figures come from.
    pub(crate) source: Option<String>,
    /// The implementation that counts where an algorithm has several; otherwise the first listed does.
    pub(crate) prefer: Option<String>,
    pub(crate) machine: Machine,
    pub(crate) power: Power,
    pub(crate) entries: Vec<AlgorithmTimes>,
}

/// What the times were taken on. It informs readers, and changes no result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Machine {
    pub(crate) cpu: Option<String>,
    pub(crate) architecture: Option<String>,
    pub(crate) system: Option<String>,
    pub(crate) vector_features: Vec<String>,
    pub(crate) cycle_counter: Option<CycleCounter>,
}

/// The times of one implementation of one algorithm.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AlgorithmTimes {
    pub(crate) algorithm: String,
    pub(crate) implementation: Option<String>,
    pub(crate) timings: BTreeMap<Operation, OperationTime>,
}

/// What one operation takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct OperationTime {
    pub(crate) median: Nanos,
    /// The times between which the middle half of the samples lies.
    pub(crate) quartiles: Option<[Nanos; 2]>,
    pub(crate) cycles: Option<u64>,
    pub(crate) samples: Option<u64>,
    /// The factor by which the profile's `[[scale]]` tables multiply the times above.
    pub(crate) scale: f64,
}

impl DeviceProfile {
    /// What `operation` takes, if the profile has every time that it needs.
    pub(crate) fn time(&self, algorithm: &str, operation: Operation) -> Option<Nanos> {
        let names = self.priced_as(algorithm, operation).into_iter();
        names.map(|name| Some(self.entry(name, operation)?.timings.get(&operation)?.time())).sum()
    }

    /// A hybrid or a composite is the sum of its parts, unless the profile times it whole.
    pub(super) fn priced_as<'a>(&self, algorithm: &'a str, operation: Operation) -> Vec<&'a str> {
        if self.entry(algorithm, operation).is_some() { vec![algorithm] } else { parts(algorithm) }
    }

    /// The entry that counts for `algorithm`, among those that time `operation`.
    pub(crate) fn entry(&self, algorithm: &str, operation: Operation) -> Option<&AlgorithmTimes> {
        let candidates = self.entries.iter().filter(|entry| entry.times(algorithm, operation));
        candidates.min_by_key(|entry| !self.prefer.as_deref().is_some_and(|preferred| entry.is_by(preferred)))
    }
}

/// The catalogue's names for the halves of a hybrid or a composite, or for any other algorithm alone.
pub(crate) fn parts(algorithm: &str) -> Vec<&str> {
    if let Some(group) = Group::ALL.iter().find(|group| same_name(group.name, algorithm)) {
        return group.parts().iter().map(|part| part.name).collect();
    }
    let signature = Signature::find(|signature| same_name(signature.name, algorithm));
    signature.map_or(vec![algorithm], |signature| signature.parts().iter().map(|part| part.name).collect())
}

impl AlgorithmTimes {
    pub(crate) fn times(&self, algorithm: &str, operation: Operation) -> bool {
        same_name(&self.algorithm, algorithm) && self.timings.contains_key(&operation)
    }

    pub(crate) fn is_by(&self, implementation: &str) -> bool {
        same_name(self.implementation.as_deref().unwrap_or_default(), implementation)
    }
}

impl OperationTime {
    /// The median, as scaled.
    pub(crate) fn time(&self) -> Nanos {
        self.scaled(self.median)
    }

    pub(crate) fn scaled_quartiles(&self) -> Option<[Nanos; 2]> {
        self.quartiles.map(|quartiles| quartiles.map(|time| self.scaled(time)))
    }

    /// Never zero, however large the speed-up.
    fn scaled(&self, time: Nanos) -> Nanos {
        Nanos(((time.0 as f64 * self.scale).round() as u64).max(1))
    }
}
