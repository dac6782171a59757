//! Named paths. `docs/scenarios.md` gives the source of each value.

use super::{IpVersion, Network};
use crate::base::{
    text::named_enum,
    units::{BitRate, Bytes, Nanos},
};

named_enum! {
    /// A kind of path that stands for an MTU, and for some also a delay and a rate.
    Preset {
        Ethernet = "ethernet",
        Pppoe = "pppoe",
        WireGuard = "wireguard",
        Ipv6Minimum = "ipv6-minimum",
        Mobile = "mobile",
        Satellite = "satellite",
        LteM = "lte-m",
        NbIot = "nb-iot",
    }
}

impl Preset {
    pub(crate) fn apply(self, network: &mut Network) {
        let (mtu, link) = self.values();
        network.mtu = mtu;
        if self == Self::Ipv6Minimum {
            network.ip = IpVersion::V6;
        }
        if let Some((rtt, rate)) = link {
            (network.rtt, network.rate, network.uplink.rate) = (rtt, Some(rate), self.up_rate());
        }
    }

    /// What the preset stands for, as the flags that say the same.
    pub(crate) fn meaning(self) -> String {
        let (mtu, link) = self.values();
        let ip = if self == Self::Ipv6Minimum { " --ipv6" } else { "" };
        let link = link.map(|(rtt, rate)| format!(" --rtt {} --rate {rate}", rtt.as_flag()));
        let up = self.up_rate().map(|rate| format!(" --up-rate {rate}")).unwrap_or_default();
        format!("--mtu {}{ip}{}{up}", mtu.0, link.unwrap_or_default())
    }

    const fn up_rate(self) -> Option<BitRate> {
        match self {
            Self::Mobile => Some(BitRate(750_000)),
            Self::NbIot => Some(BitRate(60_000)),
            _ => None,
        }
    }

    const fn values(self) -> (Bytes, Option<(Nanos, BitRate)>) {
        match self {
            Self::Ethernet => (Bytes(1_500), None),
            Self::Pppoe => (Bytes(1_492), None),
            Self::WireGuard => (Bytes(1_420), None),
            Self::Ipv6Minimum => (Bytes(1_280), None),
            Self::Mobile => (Bytes(1_358), Some((Nanos::millis(150), BitRate(1_600_000)))),
            Self::Satellite => (Bytes(1_500), Some((Nanos::millis(600), BitRate(10_000_000)))),
            Self::LteM => (Bytes(1_358), Some((Nanos::millis(100), BitRate(375_000)))),
            Self::NbIot => (Bytes(1_358), Some((Nanos::millis(1_600), BitRate(30_000)))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_preset_is_a_valid_network_and_stands_in_the_manual_with_its_values() {
        let manual = include_str!("../../../docs/scenarios.md");
        for &preset in Preset::ALL {
            let mut network = Network::default();
            preset.apply(&mut network);
            assert_eq!(network.validate(), Ok(()));
            assert!(manual.contains(&format!("| `{preset}` | `{}` |", preset.meaning())), "{preset}");
        }
    }
}
