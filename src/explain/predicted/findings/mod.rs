//! What is wrong with a handshake.

mod chain;
mod delivery;
mod eap;
mod payload;
mod trust;

use std::cmp::Reverse;

pub(super) use chain::is_first_chain_unused;

use super::{Case, limit};
use crate::{
    explain::{Code, Finding},
    model::network::Transport,
};

impl Case<'_> {
    /// The most severe first.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let mut findings = limit::findings(self.prediction, self.limits);
        // A handshake that is refused waits for nothing.
        findings.extend((!self.prediction.is_refused()).then(|| delivery::findings(self)).into_iter().flatten());
        findings.extend([trust::findings, chain::findings, payload::findings].iter().flat_map(|find| find(self)));
        findings.extend(eap::findings(self.prediction));
        match self.prediction.network().transport {
            Transport::Tcp | Transport::Quic => {}
            // No proxy reads the hello of a supplicant.
            Transport::EapTls => findings.retain(|it| it.code != Code::SplitClientHello),
        }
        findings.sort_by_key(|finding| (Reverse(finding.severity), finding.code));
        findings
    }

    /// The programs that refuse the handshake, or would.
    pub(crate) fn refusers(&self) -> Vec<String> {
        limit::refusers(self.prediction, self.limits)
    }
}
