//! What a scenario takes for granted.

use super::{Scenario, Setting};
use crate::{
    base::text::or_dash,
    model::network::{IpVersion, Network, Side, Transport},
    pki::algorithm::Group,
    scenario::Key,
    tls::dissect::Version,
};

impl Scenario {
    /// The settings that neither a flag nor a preset gave, in words.
    pub(crate) fn assumptions(&self) -> Vec<String> {
        self.defaults().map(|(_, words)| words).collect()
    }

    /// The same, each with the flag that would say otherwise.
    pub(crate) fn defaults(&self) -> impl Iterator<Item = (Key, String)> {
        let (network, server) = (&self.network, self.network.hosts[Side::Server]);
        let (mut by_preset, is_tcp) = (Network::default(), network.transport == Transport::Tcp);
        for setting in &self.given {
            if let Setting::Path(preset) = setting {
                preset.apply(&mut by_preset);
            }
        }
        let (has_link, is_generic) = (by_preset.rate.is_some(), !self.names_a_program());
        let has_window = match network.transport {
            Transport::Tcp | Transport::Quic => true,
            Transport::EapTls => false,
        };
        let (program, is_tls12) = (self.program(Side::Server), self.tls.version == Some(Version::Tls12));
        let mut groups = program.end(Side::Server, None).groups.all().filter_map(Group::from_code_point);
        let group = groups.find(|group| !is_tls12 || group.is_tls12_curve());
        let defaults = [
            (Key::Tls, is_generic, "TLS 1.3".into()),
            (Key::Transport, true, network.hosts[Side::Client].tcp.stack.assumption().into()),
            (Key::Kex, is_generic && !self.is_given(Key::ServerGroups), or_dash(group)),
            (Key::Stack, is_generic, format!("a generic {}", program.behaviour(None).stack.title)),
            (Key::Compress, !is_tls12, "no compression".into()),
            (Key::Ipv6, by_preset.ip == IpVersion::V4, network.ip.to_string()),
            (Key::Mtu, !self.is_given(Key::Path), format!("MTU {}", network.mtu.0)),
            (Key::Initcwnd, has_window, format!("initcwnd {}", server.initcwnd)),
            (Key::DropFragments, !has_window, "that IP fragments pass".into()),
            (Key::MaxRequests, !has_window, "an access point without a limit on requests".into()),
            (Key::Cc, has_window, server.congestion_control.to_string()),
            (Key::Nagle, is_tcp && self.named(Side::Server).is_none(), "TCP_NODELAY".into()),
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
