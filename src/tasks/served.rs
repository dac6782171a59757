//! A chain, with the version of TLS that its server was seen to have.

use crate::{live::probe::Probed, pki::chain::Chain, scenario::Scenario, tls::dissect::Version};

/// A file says nothing of its server, which is then as the flags have it.
#[derive(Clone, Debug)]
pub(crate) struct Served {
    pub(crate) chain: Chain,
    pub(crate) lacks_tls13: bool,
}

impl Served {
    pub(crate) fn by(probed: &Probed) -> Self {
        let visit = probed.best();
        Self { chain: visit.chain.clone(), lacks_tls13: visit.version < Version::Tls13 }
    }

    /// `given` before any change: what the server does today, whatever the flags ask of it.
    pub(crate) fn today(&self, given: &Scenario) -> Scenario {
        if self.lacks_tls13 { given.under_tls12() } else { given.clone() }.before_change()
    }

    /// `given` at this server, which gains TLS 1.3 only where a flag asks for that.
    pub(crate) fn asked(&self, given: &Scenario) -> Scenario {
        if self.lacks_tls13 && !given.asks_for_tls13() { given.under_tls12() } else { given.clone() }
    }

    pub(crate) fn note(&self, given: &Scenario) -> Option<String> {
        let rest = match given.asks_for_tls13() {
            true => "The new figures are for TLS 1.3, which you must switch on.",
            false => "A post-quantum leaf needs TLS 1.3: --tls 1.3 shows it switched on.",
        };
        self.lacks_tls13.then(|| format!("Today the server speaks only TLS 1.2. {rest}"))
    }
}
