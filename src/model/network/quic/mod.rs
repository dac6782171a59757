//! QUIC's settings.

mod profile;

pub(crate) use profile::{QuicProfile, QuicStack};

use super::{BySide, CongestionControl, IpVersion, Network, Side, UDP_HEADER, within};
use crate::base::{
    error::{Error, Result},
    units::Bytes,
};

/// The least UDP payload that every path must carry, and to which Initials are padded (RFC 9000, 14.1).
pub(crate) const QUIC_MIN_DATAGRAM: Bytes = Bytes(1_200);
/// Before it has validated the address, a server sends this many times what it received (RFC 9000, 8.1).
pub(crate) const AMPLIFICATION_FACTOR: u64 = 3;
/// What the two-byte Length field of a long header can count (RFC 9000, 16).
const LARGEST_DATAGRAM: Bytes = Bytes(16_383);

/// The choices that only a QUIC connection has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct QuicSettings {
    pub(crate) stacks: BySide<QuicStack>,
    /// The UDP payload to which the client pads its Initials; `None` is the implementation's.
    pub(crate) initial_datagram: Option<Bytes>,
    /// The UDP payload of the server's full datagrams; `None` is the implementation's.
    pub(crate) server_datagram: Option<Bytes>,
    /// Whether the server answers an address that it has not validated with a Retry.
    pub(crate) retry: bool,
    /// Whether the client holds an address token from an earlier connection.
    pub(crate) token: bool,
}

impl Default for QuicSettings {
    fn default() -> Self {
        Self {
            stacks: BySide::both(QuicStack::Generic),
            initial_datagram: None,
            server_datagram: None,
            retry: false,
            token: false,
        }
    }
}

impl QuicSettings {
    pub(crate) fn profile(&self, side: Side) -> &'static QuicProfile {
        self.stacks[side].profile()
    }

    pub(super) fn implementations(&self) -> Vec<String> {
        let words = |side| match self.profile(side).verified {
            true => format!("QUIC as {} runs it", self.stacks[side]),
            false => format!("the {} QUIC profile (unverified)", self.stacks[side]),
        };
        let mut both = Side::BOTH.map(words).to_vec();
        both.dedup();
        both
    }

    /// The UDP payload of the full datagrams that `side` sends.
    pub(crate) fn datagram(&self, side: Side) -> Bytes {
        let given = match side {
            Side::Client => self.initial_datagram,
            Side::Server => self.server_datagram,
        };
        let profile = self.profile(side);
        given.unwrap_or_else(|| match side {
            Side::Server if profile.follows_initial => self.datagram(Side::Client),
            _ => profile.datagram,
        })
    }

    /// Whether a Retry is sent: a token has validated the address already.
    pub(crate) fn retries(&self) -> bool {
        self.retry && !self.token
    }

    /// The body of the quic_transport_parameters extension that `side` sends (RFC 9000, 18.2).
    pub(crate) fn transport_parameters(&self, side: Side) -> Bytes {
        const STATELESS_RESET_TOKEN: Bytes = Bytes(16);
        let parameter = |value| Bytes(2) + value;
        let profile = self.profile(side);
        let own_id = parameter(profile.connection_id[side]);
        let servers = parameter(self.profile(Side::Client).first_connection_id)
            + parameter(STATELESS_RESET_TOKEN)
            + own_id * u64::from(self.retries());
        profile.common_parameters + own_id + servers * u64::from(side == Side::Server)
    }

    /// The token in the client's Initials, once it has one.
    pub(crate) fn token_bytes(&self, ip: IpVersion) -> Bytes {
        let address = match ip {
            IpVersion::V4 => Bytes(4),
            IpVersion::V6 => Bytes(16),
        };
        let port_and_id = Bytes(2 + 1) + self.profile(Side::Client).first_connection_id;
        self.profile(Side::Server).token + address + port_and_id * u64::from(self.retries())
    }

    pub(super) fn validate(&self, network: &Network) -> Result<()> {
        let server = network.hosts[Side::Server];
        let tcp_only = [
            (
                !network.drops.only_data(),
                "QUIC has no SYN or bare TCP ACK: --drop takes c and s, which count every datagram",
            ),
            (server.nagle || network.hosts[Side::Client].nagle, "--nagle is a TCP setting: QUIC has no such rule"),
            (network.hosts[Side::Client].receive_window.is_some(), "--receive-window is a TCP setting"),
            (
                server.congestion_control == CongestionControl::Bbr,
                "--cc bbr is not modelled for QUIC: use cubic or reno",
            ),
        ];
        if let Some((_, cause)) = tcp_only.iter().find(|(given, _)| *given) {
            return Err(Error::usage(cause));
        }
        for (flag, side) in [("--initial-datagram", Side::Client), ("--server-datagram", Side::Server)] {
            within(flag, self.datagram(side), QUIC_MIN_DATAGRAM, LARGEST_DATAGRAM)?;
        }
        for (flag, side) in [("--initcwnd", Side::Server), ("--client-initcwnd", Side::Client)] {
            if network.hosts[side].initcwnd.0 < 2 {
                return Err(Error::usage(format!("{flag} must be at least 2 for QUIC, its minimum window")));
            }
        }
        Ok(())
    }
}

impl Network {
    /// The IP and UDP headers of a datagram.
    pub(crate) fn udp_overhead(&self) -> Bytes {
        self.ip.header() + UDP_HEADER
    }

    /// The largest UDP payload that crosses the path.
    pub(crate) fn largest_datagram(&self) -> Bytes {
        self.path_mtu.map_or(self.mtu, |path| path.min(self.mtu)).saturating_sub(self.udp_overhead())
    }

    /// QUIC's first congestion window. At 10 datagrams this is the formula of RFC 9002, 7.2.
    pub(crate) fn quic_window(&self, side: Side) -> Bytes {
        let datagram = self.quic.datagram(side);
        (datagram.min(Bytes(1_472)) * u64::from(self.hosts[side].initcwnd.0)).max(datagram * 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(change: impl FnOnce(&mut Network)) -> String {
        let mut network = Network::quic_by_default();
        network.validate().unwrap();
        change(&mut network);
        network.validate().unwrap_err().to_string()
    }

    #[test]
    fn a_datagram_under_the_least_is_refused() {
        assert!(refusal(|network| network.quic.initial_datagram = Some(Bytes(1_199))).contains("--initial-datagram"));
    }

    #[test]
    fn settings_that_only_tcp_has_are_refused() {
        assert!(refusal(|network| network.hosts[Side::Server].nagle = true).contains("--nagle"));
        assert!(
            refusal(|network| network.hosts[Side::Server].congestion_control = CongestionControl::Bbr).contains("bbr")
        );
    }

    #[test]
    fn the_first_window_is_that_of_rfc_9002() {
        for (datagram, window) in [(1_200, 12_000), (1_350, 13_500), (1_500, 14_720), (8_000, 16_000)] {
            let mut network = Network::default();
            network.quic.server_datagram = Some(Bytes(datagram));
            assert_eq!(network.quic_window(Side::Server), Bytes(window));
        }
    }
}
