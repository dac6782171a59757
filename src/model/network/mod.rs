//! The path between the two hosts, and the hosts' transport settings.

mod bottleneck;
mod drops;
mod eap;
mod loss;
mod preset;
mod quic;
mod tcp;
mod timing;
mod transport;

use std::ops::{Index, IndexMut};

pub(crate) use bottleneck::Bottleneck;
pub(crate) use drops::{DropList, NamedDrops, PacketClass};
pub(crate) use eap::*;
pub(crate) use loss::{Gaps, LossProcess, RandomDrops, Trial};
pub(crate) use preset::Preset;
pub(crate) use quic::*;
pub(crate) use tcp::*;
pub(crate) use timing::{Jitter, Phase};
pub(crate) use transport::Transport;

use crate::base::{
    error::{Error, Result},
    text::named_enum,
    units::{BitRate, Bytes, Chance, Nanos, Segments},
};

/// RFC 768.
pub(crate) const UDP_HEADER: Bytes = Bytes(8);

named_enum! {
    /// One end of a connection.
    Side {
        Client = "client",
        Server = "server",
    }
}

named_enum! {
    /// A sender's congestion control.
    CongestionControl {
        Cubic = "cubic",
        Reno = "reno",
        Bbr = "bbr",
    }
}

named_enum! {
    /// The network layer.
    IpVersion {
        V4 = "IPv4",
        V6 = "IPv6",
    }
}

/// One value for each end, indexed by [`Side`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct BySide<T>([T; 2]);

/// Everything below TLS that decides how long a handshake takes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Network {
    pub(crate) transport: Transport,
    pub(crate) ip: IpVersion,
    /// Of both hosts' interfaces, in IP bytes.
    pub(crate) mtu: Bytes,
    /// A narrower hop in the middle of the path, in both directions.
    pub(crate) path_mtu: Option<Bytes>,
    /// Whether that hop drops large packets without sending ICMP.
    pub(crate) black_hole: bool,
    pub(crate) rtt: Nanos,
    /// The most that chance adds to one packet's delay.
    pub(crate) jitter: Nanos,
    /// Of each direction; `None` is unlimited.
    pub(crate) rate: Option<BitRate>,
    /// Packets that may wait for a limited link, the one being sent included; `None` is unbounded.
    pub(crate) queue: Option<Segments>,
    /// Whether both directions take turns on one link, as on a half-duplex radio.
    pub(crate) shared_link: bool,
    /// Of each packet, in each direction.
    pub(crate) loss: Chance,
    /// The mean number of packets lost in a row; `None` for independent losses.
    pub(crate) burst: Option<Segments>,
    pub(crate) uplink: Uplink,
    pub(crate) drops: DropList,

    pub(crate) hosts: BySide<Host>,
    pub(crate) quic: QuicSettings,
    pub(crate) eap: EapSettings,
}

/// Where the direction from the client differs. `None` is as the other direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Uplink {
    pub(crate) rate: Option<BitRate>,
    pub(crate) queue: Option<Segments>,
    pub(crate) loss: Option<Chance>,
}

/// One host's transport settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Host {
    pub(crate) initcwnd: Segments,
    pub(crate) congestion_control: CongestionControl,
    /// Whether the socket lacks TCP_NODELAY.
    pub(crate) nagle: bool,
    /// The TCP window that this host offers in its SYN or SYN-ACK; `None` is Linux's.
    pub(crate) receive_window: Option<Bytes>,
    pub(crate) tcp: TcpProfile,
    /// Where it is known; otherwise each trial draws it.
    pub(crate) timer_phase: Phase,
}

impl Network {
    /// The payload of a full TCP segment.
    pub(crate) fn mss(&self) -> Bytes {
        let options = TCP_TIMESTAMPS * u64::from(self.has_tcp_timestamps());
        let own = self.hosts[Side::Client].tcp.mss.map(|mss| mss - options);
        (self.mtu - self.tcp_overhead()).min(own.unwrap_or(self.mtu))
    }

    pub(crate) fn has_sack(&self) -> bool {
        Side::BOTH.iter().all(|&side| self.hosts[side].tcp.sack)
    }

    pub(crate) fn loss_from(&self, side: Side) -> Chance {
        self.uplink.loss.filter(|_| side == Side::Client).unwrap_or(self.loss)
    }

    pub(crate) fn has_random_loss(&self) -> bool {
        Side::BOTH.iter().any(|&side| self.loss_from(side) != Chance::ZERO)
    }

    pub(crate) fn has_lwip(&self) -> bool {
        self.transport == Transport::Tcp && self.hosts[Side::Client].tcp.stack.is_lwip()
    }

    /// Whether one trial differs from the next, even if no timer of Linux runs out.
    pub(crate) fn is_random(&self) -> bool {
        self.has_random_loss() || self.has_lwip() || self.jitter > Nanos::ZERO
    }

    /// The same network without random losses and jitter.
    pub(crate) fn without_chance(&self) -> Self {
        Self { loss: Chance::ZERO, jitter: Nanos::ZERO, uplink: Uplink { loss: None, ..self.uplink }, ..self.clone() }
    }

    /// The IP and TCP headers of a data segment.
    pub(crate) fn tcp_overhead(&self) -> Bytes {
        self.ip.header() + TCP_HEADER + TCP_TIMESTAMPS * u64::from(self.has_tcp_timestamps())
    }

    pub(crate) fn has_tcp_timestamps(&self) -> bool {
        Side::BOTH.iter().all(|&side| self.hosts[side].tcp.timestamps)
    }

    /// The same hosts and MTU on a path that neither loses nor slows a packet: where round trips are counted.
    pub(crate) fn ideal(&self) -> Self {
        Self { rate: None, queue: None, uplink: Uplink::default(), ..self.lossless() }
    }

    /// The same network without random or named drops.
    pub(crate) fn lossless(&self) -> Self {
        Self { drops: DropList::default(), ..self.without_chance() }
    }

    #[cfg(test)]
    pub(crate) fn quic_by_default() -> Self {
        Self { transport: Transport::Quic, ..Self::default() }
    }

    /// Refuses what no real path or host could be, naming the flag.
    pub(crate) fn validate(&self) -> Result<()> {
        // RFC 8200, 5; for IPv4, Linux's floor for a path (net.ipv4.route.min_pmtu).
        let (least_mtu, least_path_mtu) = match self.ip {
            IpVersion::V4 => (Bytes(128), Bytes(552)),
            IpVersion::V6 => (Bytes(1_280), Bytes(1_280)),
        };
        within(&format!("--mtu for {}", self.ip), self.mtu, least_mtu, Bytes(65_535))?;
        if let Some(path_mtu) = self.path_mtu {
            within(&format!("--path-mtu for {}", self.ip), path_mtu, least_path_mtu, Bytes(65_535))?;
        }
        within("--rtt", self.rtt, Nanos::micros(1), Nanos::secs(30))?;
        within("--jitter", self.jitter, Nanos::ZERO, Nanos::secs(10))?;
        for (flag, side) in [("--initcwnd", Side::Server), ("--client-initcwnd", Side::Client)] {
            within(flag, self.hosts[side].initcwnd, Segments(1), Segments::UNLIMITED)?;
        }
        if let Some(window) = self.hosts[Side::Client].receive_window {
            within("--receive-window", window, Bytes(256), Bytes(1 << 30))?;
        }
        for (flag, rate) in [("--rate", self.rate), ("--up-rate", self.uplink.rate)] {
            rate.map_or(Ok(()), |rate| within(flag, rate, BitRate(100), BitRate(10_000_000_000_000)))?;
        }
        for (flag, queue) in [("--queue", self.queue), ("--up-queue", self.uplink.queue)] {
            queue.map_or(Ok(()), |queue| within(flag, queue, Segments(1), Segments(1_000_000)))?;
        }
        let loss = self.loss.max(self.loss_from(Side::Client));
        if loss > Chance::ALWAYS {
            return Err(Error::usage("--loss must be between 0% and 100%"));
        }
        if self.rate.is_none() && (self.uplink.rate.is_some() || self.uplink.queue.is_some()) {
            return Err(Error::usage("--up-rate and --up-queue need --rate, for the other direction"));
        }
        if let Some(burst) = self.burst {
            within("--burst", burst, Segments(1), Segments(1_000))?;
            // Bursts are parted by at least one delivered packet.
            let most = f64::from(burst.0) / f64::from(burst.0 + 1);
            if loss.as_fraction() > most {
                return Err(Error::usage(format!("bursts of {burst} cannot lose {loss} of the packets")));
            }
        }
        if self.black_hole && self.path_mtu.is_none() {
            return Err(Error::usage("--black-hole needs --path-mtu, the largest packet that passes"));
        }
        if self.rate.is_none() && (self.queue.is_some() || self.shared_link) {
            return Err(Error::usage("--queue and --shared-link need --rate: nothing waits on an unlimited link"));
        }
        self.validate_transport()
    }
}

fn within<T: PartialOrd + std::fmt::Display>(flag: &str, value: T, least: T, most: T) -> Result<()> {
    if least <= value && value <= most {
        return Ok(());
    }
    Err(Error::usage(format!("{flag} must be between {least} and {most}, not {value}")))
}

impl Default for Network {
    fn default() -> Self {
        // RFC 6928, and Linux's default congestion control.
        let host = Host {
            initcwnd: Segments(10),
            congestion_control: CongestionControl::Cubic,
            nagle: false,
            receive_window: None,
            tcp: TcpProfile::LINUX,
            timer_phase: None,
        };
        Self {
            transport: Transport::Tcp,
            ip: IpVersion::V4,
            mtu: Bytes(1_500),
            path_mtu: None,
            black_hole: false,
            rtt: Nanos::millis(50),
            jitter: Nanos::ZERO,
            rate: None,
            queue: None,
            shared_link: false,
            loss: Chance::ZERO,
            burst: None,
            uplink: Uplink::default(),
            drops: DropList::default(),

            hosts: BySide([host; 2]),
            quic: QuicSettings::default(),
            eap: EapSettings::default(),
        }
    }
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Client, Self::Server];

    pub(crate) const fn peer(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }
}

impl IpVersion {
    pub(crate) const fn header(self) -> Bytes {
        match self {
            Self::V4 => Bytes(20),
            Self::V6 => Bytes(40),
        }
    }

    const fn fragment_header(self) -> Bytes {
        match self {
            Self::V4 => Bytes::ZERO,
            Self::V6 => Bytes(8),
        }
    }
}

impl<T> BySide<T> {
    pub(crate) fn from_fn(make: impl FnMut(Side) -> T) -> Self {
        Self(Side::BOTH.map(make))
    }

    pub(crate) const fn new(client: T, server: T) -> Self {
        Self([client, server])
    }

    pub(crate) const fn both(value: T) -> Self
    where
        T: Copy,
    {
        Self([value; 2])
    }

    /// The client's, then the server's.
    pub(crate) fn into_array(self) -> [T; 2] {
        self.0
    }
}

impl<T> Index<Side> for BySide<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self.0[side as usize]
    }
}

impl<T> IndexMut<Side> for BySide<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self.0[side as usize]
    }
}
