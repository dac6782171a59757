//! Who ends a handshake, what the operator then sees, and how to fix it.

use super::Negotiation;
use crate::{
    model::network::Side,
    pki::chain::KeyType,
    tls::{dissect::Version, program::Problem},
};

/// A reason why a handshake fails whatever the network does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Refusal {
    pub(crate) by: Side,
    /// The title of the program that refuses.
    pub(crate) program: String,
    /// `None` for a limit on a size.
    pub(crate) problem: Option<Problem>,
    /// A clause, for a verdict or a table.
    pub(crate) reason: String,
    /// Whole sentences, with the error and the fix.
    pub(crate) message: String,
    /// The names of what the server needs and the ClientHello lacks.
    pub(crate) not_offered: Vec<String>,
}

/// A reason why it is unknown whether a handshake succeeds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Doubt {
    /// A clause, for a verdict or a table.
    pub(crate) reason: String,
    /// Sentences on what would settle it.
    pub(crate) remedy: String,
}

impl Refusal {
    pub(crate) fn new(by: Side, program: String, problem: Option<Problem>, reason: String, message: String) -> Self {
        Self { by, program, problem, reason, message, not_offered: Vec::new() }
    }

    /// Whether a root or an intermediate would end it, and nothing else would change.
    pub(crate) fn is_of_trust(&self) -> bool {
        matches!(self.problem, Some(Problem::Trust | Problem::Intermediate))
    }

    /// Whether the two ends have nothing that they could agree on.
    pub(crate) fn is_of_negotiation(&self) -> bool {
        self.problem.is_some_and(|problem| problem != Problem::Datagram) && !self.is_of_trust()
    }

    /// Whether another version at that end could end it.
    pub(crate) fn depends_on(&self, side: Side) -> bool {
        match self.problem {
            Some(Problem::Version | Problem::Group | Problem::Suite) => true,
            Some(Problem::Scheme) => side == Side::Client,
            _ => side == self.by && !self.is_of_trust(),
        }
    }
}

impl Negotiation<'_> {
    pub(super) const LEARN: &'static str = "Run `certflight learn` on it, and give the result with --programs.";
    pub(super) const TRY_SUITES: &'static str = "Under TLS 1.2 only ECDHE with an AEAD is modelled, and the figures assume that. \
        Both ends have other suites: a capture of the two shows whether they share one.";

    pub(super) fn doubt(&mut self, reason: String, remedy: &str) {
        self.doubts.push(Doubt { reason, remedy: remedy.into() });
    }

    /// `verb` is what the end has to do with the key.
    pub(super) fn doubt_algorithm(&mut self, side: Side, verb: &str, key: &KeyType) {
        if self.ends[side].is_generic {
            let remedy = "It may be a KEM's, which cannot sign. `certflight algorithms` lists those that are known.";
            return self.doubt(format!("the algorithm {} is not known", key.name), remedy);
        }
        self.doubt(format!("it is not known whether {} can {verb} {}", self.title(side), key.name), Self::LEARN);
    }

    /// Whether both ends have suites that are not modelled, such as those with CBC or without ECDHE.
    pub(super) fn may_share_other_suites(&self, version: Version) -> bool {
        version < Version::Tls13 && Side::BOTH.iter().all(|&side| self.ends[side].other_suites > 0)
    }

    pub(super) fn title(&self, side: Side) -> String {
        self.programs[side].to_string()
    }

    /// `by` ends the handshake with an alert.
    pub(super) fn refuse(&mut self, by: Side, problem: Problem, reason: String, fix: &str) {
        let report = |side: Side, problem| {
            self.ends[side].errors.get(&problem).map(|it| format!(" The {side} reports \"{it}\"."))
        };
        let own =
            report(by, if problem == Problem::Intermediate { Problem::Trust } else { problem }).unwrap_or_default();
        let is_early = by == Side::Server && matches!(problem, Problem::Group | Problem::Suite | Problem::Scheme);
        let peer = report(Side::Client, Problem::Alert).filter(|_| is_early).unwrap_or_default();
        let message = format!("The {by} refuses: {reason}.{own}{peer} {fix}");
        self.note(by, problem, reason, message);
    }

    /// Adds to the last refusal.
    pub(super) fn not_offered(&mut self, names: impl IntoIterator<Item = String>) {
        if let Some(last) = self.refusals.last_mut() {
            last.not_offered.extend(names);
        }
    }

    /// `by` fails to start with these settings.
    pub(super) fn refuse_to_start(&mut self, by: Side, problem: Problem, reason: String, fix: &str) {
        let error = self.ends[by].errors.get(&problem).filter(|_| problem != Problem::Group);
        let error = error.map(|it| format!(" It reports \"{it}\".")).unwrap_or_default();
        let message = format!("The {by} does not start with these settings: {reason}.{error} {fix}");
        self.note(by, problem, reason, message);
    }

    fn note(&mut self, by: Side, problem: Problem, reason: String, message: String) {
        let program = self.programs[by].title.clone();
        self.refusals.push(Refusal::new(by, program, Some(problem), reason, message));
    }
}
