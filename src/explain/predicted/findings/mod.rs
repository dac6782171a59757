//! What is wrong with a handshake.

mod chain;
mod delivery;
mod payload;

use std::cmp::Reverse;

use super::{Case, limit};
use crate::explain::Finding;

impl Case<'_> {
    /// The most severe first.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let breaches = limit::breaches(self.prediction, self.limits).into_iter();
        let mut findings: Vec<Finding> = breaches.map(|breach| breach.finding).collect();
        findings.extend([delivery::findings, chain::findings, payload::findings].iter().flat_map(|find| find(self)));
        findings.sort_by_key(|finding| (Reverse(finding.severity), finding.code));
        findings
    }

    /// Whose limits the handshake is past.
    pub(crate) fn refusers(&self) -> Vec<String> {
        limit::refusers(self.prediction, self.limits)
    }
}
