//! What `rollout` reports.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::{
        text::named_enum,
        units::{Bytes, Nanos},
    },
    explain::{Fix, Recipe},
    tasks::{Inputs, Versions},
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Rollout {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    pub(crate) source: String,
    /// `null` if only today was checked.
    pub(crate) to: Option<String>,
    pub(crate) verdict: String,
    /// Which way was taken, and what the verdict rests on.
    pub(crate) notes: Vec<String>,
    /// Every link as it is, in the order of the file.
    pub(crate) today: Vec<LinkReport>,
    pub(crate) steps: Vec<Step>,
    pub(crate) blockers: Vec<Blocker>,
    pub(crate) services: Vec<ServiceReport>,
    /// What the whole plan does to each link.
    pub(crate) costs: Vec<LinkCost>,
    #[serde(flatten)]
    pub(crate) inputs: Inputs,
}

/// Its actions are safe in any order. All of them must be done before the next step begins.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Step {
    pub(crate) actions: Vec<PlannedAction>,
    /// Every link after it.
    pub(crate) links: Vec<LinkReport>,
}

named_enum! {
    ActionKind {
        Upgrade = "upgrade",
        Configure = "configure",
        TrustRoot = "trust-root",
        AddChain = "add-chain",
        ReplaceChain = "replace-chain",
        RemoveChain = "remove-chain",
        RemoveRoot = "remove-root",
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct PlannedAction {
    pub(crate) service: String,
    pub(crate) action: ActionKind,
    pub(crate) title: String,
    /// What the service runs after this step, as `--client` and `--server` take it.
    pub(crate) program: String,
    pub(crate) settings: Vec<Recipe>,
    pub(crate) caveats: Vec<String>,
    pub(crate) reversible: bool,
    /// Once the step of this number has begun, taking this action back alone would break a link. Steps count from 1.
    pub(crate) reversible_until_step: Option<usize>,
    /// The same as a sentence.
    pub(crate) undo: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct LinkReport {
    pub(crate) from: Arc<str>,
    pub(crate) to: Arc<str>,
    #[serde(flatten)]
    pub(crate) figures: Arc<LinkFigures>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct LinkFigures {
    pub(crate) connects: Option<bool>,
    /// Why it does not connect, or may not.
    pub(crate) failure: Option<String>,
    pub(crate) mutual: bool,
    /// Whether the server authenticates with a chain of the target's algorithms.
    pub(crate) new_server_chain: bool,
    pub(crate) new_client_chain: bool,
    /// Whether every certificate that its ends check is.
    pub(crate) post_quantum: bool,
    /// `null` without a policy.
    pub(crate) meets_policy: Option<bool>,
    pub(crate) group: String,
    pub(crate) server_flight_bytes: Bytes,
    pub(crate) round_trips: Option<u32>,
    /// Those that the client's chain adds after them.
    pub(crate) client_chain_round_trips: u32,
    pub(crate) handshake_ms: Option<Nanos>,
    pub(crate) complete_ms: Option<Nanos>,
    /// The arguments with which `analyze` gives these figures.
    pub(crate) flags: Vec<Arc<str>>,
}

/// A service that keeps links from getting all the way.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Blocker {
    pub(crate) service: String,
    pub(crate) message: String,
    /// Their places in each list of links, from 0.
    pub(crate) links: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct ServiceReport {
    pub(crate) name: String,
    /// Today's.
    pub(crate) program: String,
    pub(crate) fixed: bool,
    /// The least version and the settings that its links need.
    pub(crate) needs: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct LinkCost {
    pub(crate) from: Arc<str>,
    pub(crate) to: Arc<str>,
    /// Until both ends are done. `null` unless the link connects before and after.
    pub(crate) added_round_trips: Option<i64>,
    /// What wins a round trip back, with its figures.
    pub(crate) fix: Option<Arc<Fix>>,
}

impl LinkFigures {
    pub(crate) fn all_round_trips(&self) -> Option<u32> {
        self.round_trips.map(|trips| trips + self.client_chain_round_trips)
    }

    /// What `--check` asks.
    pub(crate) fn passes(&self) -> bool {
        self.connects == Some(true) && self.meets_policy != Some(false)
    }
}

impl Rollout {
    /// Every link after the last step.
    pub(crate) fn end(&self) -> &[LinkReport] {
        self.steps.last().map_or(&self.today, |step| &step.links)
    }
}
