//! Who ends a handshake, what the operator then sees, and how to fix it.

use super::Negotiation;
use crate::{model::network::Side, tls::program::Problem};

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

impl Refusal {
    pub(crate) fn new(by: Side, program: String, problem: Option<Problem>, reason: String, message: String) -> Self {
        Self { by, program, problem, reason, message, not_offered: Vec::new() }
    }
}

impl Negotiation<'_> {
    pub(super) fn title(&self, side: Side) -> String {
        self.programs[side].to_string()
    }

    /// `by` ends the handshake with an alert.
    pub(super) fn refuse(&mut self, by: Side, problem: Problem, reason: String, fix: &str) {
        let report = |side: Side, problem| {
            self.ends[side].errors.get(&problem).map(|it| format!(" The {side} reports \"{it}\"."))
        };
        let own = report(by, problem).unwrap_or_else(|| format!(" The {by}'s error text is not known."));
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
