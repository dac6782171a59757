//! Who ends a handshake, what the operator then sees, and what cures it.

use super::Parley;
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
    /// Whole sentences, with the error and the cure.
    pub(crate) message: String,
}

impl Parley<'_> {
    pub(super) fn title(&self, side: Side) -> String {
        self.programs[side].to_string()
    }

    /// `by` ends the handshake with an alert.
    pub(super) fn refuse(&mut self, by: Side, problem: Problem, reason: String, cure: &str) {
        let report = |side: Side, problem| {
            self.ends[side].errors.get(&problem).map(|it| format!(" The {side} reports \"{it}\"."))
        };
        let own = report(by, problem).unwrap_or_else(|| format!(" The {by}'s error text is not known."));
        let is_early = by == Side::Server && matches!(problem, Problem::Group | Problem::Suite | Problem::Scheme);
        let peer = report(Side::Client, Problem::Alert).filter(|_| is_early).unwrap_or_default();
        let message = format!("The {by} refuses: {reason}.{own}{peer} {cure}");
        self.note(by, problem, reason, message);
    }

    /// `by` cannot even be set up so.
    pub(super) fn refuse_to_start(&mut self, by: Side, problem: Problem, reason: String, cure: &str) {
        let error = self.ends[by].errors.get(&problem).filter(|_| problem != Problem::Group);
        let error = error.map(|it| format!(" It reports \"{it}\".")).unwrap_or_default();
        let message = format!("The {by} cannot be set up so: {reason}.{error} {cure}");
        self.note(by, problem, reason, message);
    }

    fn note(&mut self, by: Side, problem: Problem, reason: String, message: String) {
        let program = self.programs[by].title.clone();
        self.refusals.push(Refusal { by, program, problem: Some(problem), reason, message });
    }
}
