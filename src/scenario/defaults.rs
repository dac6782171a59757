//! What a scenario takes for granted.

use super::{Scenario, Setting};
use crate::{
    model::network::{IpVersion, Network, Side},
    scenario::Key,
};

impl Scenario {
    /// The settings that neither a flag nor a preset gave, in words.
    pub(crate) fn assumptions(&self) -> Vec<String> {
        self.defaults().map(|(_, words)| words).collect()
    }

    /// The same, each with the flag that would say otherwise.
    pub(crate) fn defaults(&self) -> impl Iterator<Item = (Key, String)> {
        let (network, server) = (&self.network, self.network.hosts[Side::Server]);
        let (mut by_preset, is_tcp) = (Network::default(), network.traits().has_nagle);
        for setting in &self.given {
            if let Setting::Path(preset) = setting {
                preset.apply(&mut by_preset);
            }
        }
        let (has_link, is_generic) = (by_preset.rate.is_some(), !self.names_a_program());
        let has_window = !network.traits().is_lock_step;
        let defaults = [
            (Key::Tls, is_generic, format!("TLS {}", self.tls.version)),
            (Key::Transport, true, network.hosts[Side::Client].tcp.stack.assumption().into()),
            (Key::Kex, is_generic, self.tls.key_exchange().to_string()),
            (Key::Stack, is_generic, format!("the {} stack", self.tls.stacks[Side::Server])),
            (Key::Compress, !self.tls.is_tls12(), "no compression".into()),
            (Key::Ipv6, by_preset.ip == IpVersion::V4, network.ip.to_string()),
            (Key::Mtu, !self.is_given(Key::Path), format!("MTU {}", network.mtu.0)),
            (Key::Initcwnd, has_window, format!("initcwnd {}", server.initcwnd)),
            (Key::DropFragments, !has_window, "that IP fragments pass".into()),
            (Key::MaxRequests, !has_window, "an access point without a limit on requests".into()),
            (Key::Cc, has_window, server.congestion_control.to_string()),
            (Key::Nagle, is_tcp && self.programs[Side::Server].is_none(), "TCP_NODELAY".into()),
            (Key::Rtt, !has_link, format!("RTT {}", network.rtt)),
            (Key::Rate, !has_link, "an unlimited rate".into()),
            (
                Key::Loss,
                !self.is_given(Key::Drop) && !self.is_given(Key::UpLoss),
                if network.queue.is_some() { "no loss but the queue's" } else { "no loss" }.into(),
            ),
            (Key::ServerDevice, !self.is_given(Key::ClientDevice), "no compute time".into()),
        ];
        let assumed = defaults.into_iter().filter(|&(key, applies, _)| applies && !self.is_given(key));
        assumed.map(|(key, _, words)| (key, words))
    }
}
