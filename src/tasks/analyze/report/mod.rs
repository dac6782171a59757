//! What `analyze` reports.

pub(crate) mod compute;
pub(crate) mod connection;
pub(crate) mod eap;
mod figures;
mod fleet;
mod programs;

pub(crate) use figures::*;
pub(crate) use fleet::*;
pub(crate) use programs::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::report::connection::ConnectionCosts;
use crate::{
    base::{
        text::{Origin, distinct, listed},
        units::{Bytes, Chance, Nanos},
    },
    explain::{Code, Finding, Fix, predicted::Sensitivity},
    model::{
        network::{BySide, Side},
        trace::ladder::Ladder,
    },
    pki::algorithm::SecurityLevel,
    scenario::Setting,
    tasks::{Versions, analyze::report::compute::Compute, sweep::report::Latency},
};

/// Everything about one chain.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Analysis {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    /// The file, the server or the built-in chain's name. Foreign text.
    pub(crate) source: String,
    /// Of the listed transports and programs, those that set it apart. `source` ends with their flags.
    #[serde(skip)]
    pub(crate) variant: Vec<Setting>,
    /// One sentence.
    pub(crate) verdict: String,
    /// What it rests on: a root, a least version, a library.
    pub(crate) conditions: Vec<String>,
    /// Sentences that qualify it: who would refuse the handshake, what a drawn trial means, and so on.
    pub(crate) notes: Vec<String>,
    /// The note that tells which random trial the figures are of.
    #[serde(skip)]
    pub(crate) random_trial: Option<String>,
    /// False if a side refuses, a limit ends the handshake, or it never finishes. `None` if that is unknown.
    pub(crate) connects: Option<bool>,
    /// Why it does not connect, or may not, as a clause.
    pub(crate) reason: Option<String>,
    pub(crate) refused_by: Option<Side>,
    /// The titles of the two ends.
    #[serde(skip)]
    pub(crate) programs: BySide<String>,
    /// Whether every key that either end relies on is.
    pub(crate) post_quantum: bool,
    /// The levels of the server's weakest key, of its leaf's key, and of the key exchange.
    #[serde(skip)]
    pub(crate) levels: [Option<SecurityLevel>; 3],
    /// Unless an end refuses, or both are generic.
    pub(crate) negotiated: Option<Negotiated>,
    pub(crate) clients: Vec<ClientRow>,
    /// Whether the handshake takes the least round trips that its transport allows, and waits for nothing.
    pub(crate) fits: bool,
    #[serde(flatten)]
    pub(crate) figures: Figures,
    /// The chain of `--baseline`, or else the one that was given, where `--to` re-issued it.
    pub(crate) baseline: Option<Figures>,
    /// With `--baseline`.
    pub(crate) changes: Option<Vec<Difference>>,
    /// Not searched for in a fleet.
    pub(crate) sensitivities: Vec<Sensitivity>,
    /// With `--mtc-clients`.
    pub(crate) merkle_tree: Option<MerkleTree>,
    /// The same handshake over QUIC, in an analysis of TCP.
    pub(crate) quic: Option<QuicGlance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) eap: Option<eap::Eap>,
    /// Whether a live server or a capture gave settings.
    #[serde(skip)]
    pub(crate) is_observed: bool,
    /// What a live server did.
    pub(crate) server: Option<LiveServer>,
    /// With `--app`.
    pub(crate) connection: Option<Box<ConnectionCosts>>,
    /// With a device profile.
    pub(crate) compute: Option<Box<Compute>>,
    /// Many trials under random loss. `sweep` has them as data.
    #[serde(skip)]
    pub(crate) latency: Option<Box<Latency>>,
    /// The most severe first.
    pub(crate) findings: Vec<Finding>,
    /// Not searched for in a fleet.
    #[serde(flatten)]
    pub(crate) remedies: Option<Remedies>,
    /// Only where they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ladder: Option<Ladder>,
    /// `None` where no check was asked for.
    pub(crate) gate: Option<Gate>,
    /// A fleet states them once for all its chains.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) assumptions: Vec<Assumption>,
}

impl Analysis {
    /// The sentences that follow the verdict.
    pub(crate) fn asides(&self) -> impl Iterator<Item = &str> {
        let notes = self.notes.iter().filter(|&note| Some(note) != self.random_trial.as_ref());
        self.conditions
            .iter()
            .chain(notes)
            .chain(self.quic.as_ref().map(|quic| &quic.verdict))
            .chain(self.sensitivities.iter().map(|it| &it.message))
            .map(String::as_str)
    }

    /// The common clients that are expected, and cannot connect or may not.
    pub(crate) fn shut_out(&self) -> impl Iterator<Item = &ClientRow> {
        ClientRow::shut_out(&self.clients, self.connects)
    }

    /// The codes of its findings, each once.
    pub(crate) fn codes(&self) -> Vec<Code> {
        let mut codes: Vec<Code> = self.findings.iter().map(|finding| finding.code).collect();
        codes.dedup();
        codes
    }
}

/// The changes that were simulated, least disruptive first.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Remedies {
    pub(crate) fixes: Vec<Fix>,
    pub(crate) not_enough: Vec<Fix>,
    /// What lets in the common clients that cannot connect. With named programs it is among the fixes too.
    pub(crate) for_other_clients: Vec<Fix>,
    /// The ways that are no standards yet, between ends that both have them, whether or not this handshake needs one.
    pub(crate) smaller_chains: Vec<Fix>,
    /// Changes that could not be simulated, each with the reason.
    pub(crate) untried: Vec<String>,
}

impl Remedies {
    pub(crate) fn only_for_other_clients(&self) -> &[Fix] {
        let is_repeated = |other: &Fix| self.fixes.iter().any(|fix| fix.proposal.flags == other.proposal.flags);
        if self.for_other_clients.iter().all(is_repeated) { &[] } else { &self.for_other_clients }
    }
}

/// The verdict for QUIC, with every other setting unchanged.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct QuicGlance {
    pub(crate) verdict: String,
    pub(crate) round_trips: Option<u32>,
    /// Whether the client gets the chain of `--second-chain` there.
    pub(crate) second_chain: bool,
    pub(crate) amplification: Option<AmplificationBudget>,
}

/// One thing that differs from the baseline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Difference {
    pub(crate) what: String,
    pub(crate) before: String,
    pub(crate) after: String,
    pub(crate) is_regression: bool,
    /// The finding whose waiver covers it.
    #[serde(skip)]
    pub(crate) code: Option<Code>,
}

/// A server with three certificates, and the clients that get each.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct MerkleTree {
    pub(crate) shares: Vec<MerkleShare>,
    /// The clients that take more round trips than with today's chain.
    pub(crate) slower_percent: Chance,
    pub(crate) mean_handshake_ms: Option<Nanos>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct MerkleShare {
    pub(crate) certificate: &'static str,
    pub(crate) clients_percent: Chance,
    pub(crate) server_flight_bytes: Bytes,
    pub(crate) round_trips: Option<u32>,
    pub(crate) handshake_ms: Option<Nanos>,
}

/// The result of the checks that were asked for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Gate {
    pub(crate) passed: bool,
    pub(crate) failures: Vec<String>,
    /// Where it passed: the faults that no check was asked for, each with the flag that would ask.
    pub(crate) lets_through: Vec<String>,
    /// The findings that `--waive` kept from failing it.
    pub(crate) waived: Vec<Code>,
    /// What a real client checks, and certflight does not.
    pub(crate) not_checked: Vec<&'static str>,
}

impl Gate {
    /// `unchecked` is of interest only where nothing has failed.
    pub(crate) fn new(failures: Vec<String>, unchecked: impl IntoIterator<Item = String>) -> Self {
        let passed = failures.is_empty();
        let lets_through = distinct(unchecked.into_iter().filter(|_| passed));
        Self {
            passed,
            failures,
            lets_through,
            waived: Vec::new(),
            not_checked: vec!["dates", "host names", "revocation", "signatures"],
        }
    }

    /// Sentences on what was waived, and on what no gate covers.
    pub(crate) fn scope(&self) -> String {
        let waived = (!self.waived.is_empty()).then(|| format!("Waived: {}. ", listed(&self.waived)));
        format!("{}Not checked: {}.", waived.unwrap_or_default(), listed(&self.not_checked))
    }

    pub(crate) fn caveat(&self) -> Option<String> {
        (!self.lets_through.is_empty()).then(|| format!("lets through {}", self.lets_through.join("; ")))
    }
}

/// One input of the model.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Assumption {
    /// Such as `MTU 1500`. May hold a file's name.
    pub(crate) text: String,
    pub(crate) origin: Origin,
    /// Whether another likely value would change the answer, or nothing backs it.
    #[serde(skip)]
    pub(crate) matters: bool,
}
