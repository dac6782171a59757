//! What a scenario takes for granted.

use super::{Scenario, Setting};
use crate::network::{IpVersion, Network, Side};

impl Scenario {
    /// The settings that neither a flag nor a preset gave, in words.
    pub(crate) fn assumptions(&self) -> Vec<String> {
        let (network, server) = (&self.network, self.network.hosts[Side::Server]);
        let (mut by_preset, is_tcp) = (Network::default(), network.traits().has_nagle);
        for setting in &self.given {
            if let Setting::Path(preset) = setting {
                preset.apply(&mut by_preset);
            }
        }
        let has_link = by_preset.rate.is_some();
        let defaults = [
            ("--transport", true, "TCP as Linux runs it".into()),
            ("--kex", true, self.tls.group.to_string()),
            ("--stack", true, format!("the {} stack", self.tls.stacks[Side::Server])),
            ("--compress", true, "no compression".into()),
            ("--ipv6", by_preset.ip == IpVersion::V4, network.ip.to_string()),
            ("--mtu", !self.is_given("--path"), format!("MTU {}", network.mtu.0)),
            ("--initcwnd", true, format!("initcwnd {}", server.initcwnd)),
            ("--cc", true, server.congestion_control.to_string()),
            ("--nagle", is_tcp, "TCP_NODELAY".into()),
            ("--rtt", !has_link, format!("RTT {}", network.rtt)),
            ("--rate", !has_link, "an unlimited rate".into()),
            ("--loss", !self.is_given("--drop"), "no loss".into()),
            ("--server-device", !self.is_given("--client-device"), "no compute time".into()),
        ];
        let assumed = defaults.into_iter().filter(|(flag, applies, _)| *applies && !self.is_given(flag));
        std::iter::once("TLS 1.3".into()).chain(assumed.map(|(.., words)| words)).collect()
    }
}
