//! TCP's headers, and the constants that differ between its implementations.

use super::{Host, Network, Side, within};
use crate::base::{
    error::{Error, Result},
    text::named_enum,
    units::{Bytes, Nanos},
};

/// RFC 9293, 3.1.
pub(crate) const TCP_HEADER: Bytes = Bytes(20);
/// The timestamps option with its padding (RFC 7323, appendix A).
pub(crate) const TCP_TIMESTAMPS: Bytes = Bytes(12);
/// What a segment is assumed to hold where the peer names no size (RFC 9293, 3.7.1).
pub(crate) const DEFAULT_MSS: Bytes = Bytes(536);
/// Linux paces nothing before this many segments (tcp_update_skb_after_send), and QUIC allows such a burst
/// (RFC 9002, 7.7).
pub(crate) const UNPACED_SEGMENTS: u32 = 10;

named_enum! {
    /// Whose TCP a client has.
    TcpStack {
        Linux = "linux",
        Windows = "windows",
        Apple = "apple",
        Lwip = "lwip",
        EspIdf = "esp-idf",
    }
}

named_enum! {
    /// The versions of Linux whose source the rules were read from.
    Kernel {
        V6_1 = "6.1",
        V6_12 = "6.12",
        V7_2 = "7.2",
    }
}

/// One host's TCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TcpProfile {
    pub(crate) stack: TcpStack,
    /// The largest that it announces; `None` follows the MTU.
    pub(crate) mss: Option<Bytes>,
    /// Whether it offers SACK. It is used if both hosts do (RFC 2018, 2).
    pub(crate) sack: bool,
    /// Whether reading a short segment, or a growing window, draws an ACK at once.
    pub(crate) acks_on_read: bool,
    /// lwIP's: what it holds unacknowledged, and its first window unless one in segments is given.
    pub(crate) send_buffer: Bytes,
    pub(crate) first_window: Option<Bytes>,
    /// Whether it offers timestamps. They are used if both hosts do (RFC 7323, 3.2).
    pub(crate) timestamps: bool,
    /// For a SYN or a SYN-ACK.
    pub(crate) first_timeout: Nanos,
    /// This many SYN time-outs pass before they start to double.
    pub(crate) linear_syn_timeouts: u32,
    /// Not counting the linear ones.
    pub(crate) syn_retries: u32,
    pub(crate) syn_ack_retries: u32,
    pub(crate) min_rto: Nanos,
    /// For how long data is sent again without an ACK (R2 of RFC 9293, 3.8.3).
    pub(crate) retransmission_limit: Nanos,
    /// For lwIP, the tick of its timer.
    pub(crate) min_ack_delay: Nanos,
    pub(crate) max_ack_delay: Nanos,
    /// The most segments that are acknowledged at once before ACKs start to be delayed.
    pub(crate) quick_acks: u32,
    /// The share of a round trip for which duplicate ACKs are merged.
    pub(crate) merged_ack_percent: u32,
    /// Whether a segment beyond a gap counts towards the estimate of the peer's segment size.
    pub(crate) measures_beyond_gaps: bool,
}

impl TcpProfile {
    pub(crate) const LINUX: Self = Self {
        stack: TcpStack::Linux,
        mss: None,
        // net.ipv4.tcp_sack
        sack: true,
        // tcp_cleanup_rbuf
        acks_on_read: true,
        send_buffer: Bytes::ZERO,
        first_window: None,
        // net.ipv4.tcp_timestamps
        timestamps: true,
        // TCP_TIMEOUT_INIT
        first_timeout: Nanos::secs(1),
        // net.ipv4.tcp_syn_linear_timeouts
        linear_syn_timeouts: 4,
        // net.ipv4.tcp_syn_retries
        syn_retries: 6,
        // net.ipv4.tcp_synack_retries
        syn_ack_retries: 5,
        // TCP_RTO_MIN
        min_rto: Nanos::millis(200),
        // What the 15 retries of net.ipv4.tcp_retries2 stand for (retransmits_timed_out).
        retransmission_limit: Nanos::millis(924_600),
        // TCP_ATO_MIN
        min_ack_delay: Nanos::millis(40),
        // TCP_DELACK_MAX
        max_ack_delay: Nanos::millis(200),
        // TCP_MAX_QUICKACKS
        quick_acks: 16,
        // net.ipv4.tcp_comp_sack_rtt_percent
        merged_ack_percent: 33,
        // tcp_data_queue_ofo
        measures_beyond_gaps: true,
    };

    /// Windows 10 and later. No source is public, so it is unverified.
    const WINDOWS: Self = Self {
        stack: TcpStack::Windows,
        timestamps: false,
        acks_on_read: false,
        linear_syn_timeouts: 0,
        syn_retries: 4,
        max_ack_delay: Nanos::millis(40),
        quick_acks: 0,
        ..Self::LINUX
    };

    /// xnu's tcp_delack and tcp_syn_backoff. No capture backs it.
    const APPLE: Self = Self {
        stack: TcpStack::Apple,
        acks_on_read: false,
        min_ack_delay: Nanos::millis(100),
        max_ack_delay: Nanos::millis(100),
        ..Self::LINUX
    };

    /// opt.h and tcp_priv.h.
    const LWIP: Self = Self {
        stack: TcpStack::Lwip,
        mss: Some(DEFAULT_MSS),
        sack: false,
        timestamps: false,
        send_buffer: Bytes(2 * 536),
        // LWIP_TCP_CALC_INITIAL_CWND, which keeps it within two to four segments.
        first_window: Some(Bytes(4_380)),
        // LWIP_TCP_RTO_TIME
        first_timeout: Nanos::secs(3),
        // TCP_SYNMAXRTX
        syn_retries: 6,
        // TCP_TMR_INTERVAL
        min_ack_delay: Nanos::millis(250),
        ..Self::LINUX
    };

    /// The defaults of its lwIP component's Kconfig.
    const ESP_IDF: Self = Self {
        stack: TcpStack::EspIdf,
        mss: Some(Bytes(1_440)),
        send_buffer: Bytes(5_760),
        // Both under LWIP_TCP_HIGH_SPEED_RETRANSMISSION, which is on.
        first_timeout: Nanos::millis(1_500),
        syn_retries: 12,
        ..Self::LWIP
    };
}

impl Kernel {
    pub(crate) const NEWEST: Self = Self::V7_2;

    /// The one that stands for a version such as `6.8`, or for `rhel9`, `debian12` or `debian13`.
    pub(crate) fn nearest(name: &str) -> Option<Self> {
        let mut numbers = name.split(['.', '-']).map(|number| number.parse::<u32>().ok());
        match name.to_ascii_lowercase().as_str() {
            "rhel9" | "debian12" => Some(Self::V6_1),
            "debian13" => Some(Self::V6_12),
            // RACK has been the only way to find a loss since 4.18.
            _ => match (numbers.next()??, numbers.next()??) {
                version if version < (4, 18) => None,
                version if version < (6, 5) => Some(Self::V6_1),
                (6, _) => Some(Self::V6_12),
                _ => Some(Self::V7_2),
            },
        }
    }

    /// Each difference was read in Debian's source of that version: __tcp_ack_snd_check, tcp_data_queue_ofo and
    /// tcp_retransmit_timer.
    pub(crate) fn apply(self, tcp: &mut TcpProfile) {
        if tcp.stack == TcpStack::Linux {
            let newest = TcpProfile::LINUX;
            tcp.merged_ack_percent = if self == Self::NEWEST { newest.merged_ack_percent } else { 5 };
            tcp.linear_syn_timeouts = if self == Self::V6_1 { 0 } else { newest.linear_syn_timeouts };
            tcp.measures_beyond_gaps = self != Self::V6_1;
        }
    }
}

impl TcpStack {
    pub(crate) fn is_lwip(self) -> bool {
        matches!(self, Self::Lwip | Self::EspIdf)
    }

    /// Makes `host` one of this kind, with default settings.
    pub(crate) fn apply(self, host: &mut Host) {
        // TCP_WND is four segments in both.
        (host.tcp, host.receive_window) = match self {
            Self::Linux => (TcpProfile::LINUX, None),
            Self::Windows => (TcpProfile::WINDOWS, None),
            Self::Apple => (TcpProfile::APPLE, None),
            Self::Lwip => (TcpProfile::LWIP, Some(DEFAULT_MSS * 4)),
            Self::EspIdf => (TcpProfile::ESP_IDF, Some(Bytes(5_760))),
        };
        host.nagle = self.is_lwip();
    }

    /// What a report takes for granted with it.
    pub(crate) fn assumption(self) -> &'static str {
        match self {
            Self::Linux => "TCP as Linux runs it",
            Self::Windows => "Windows's options and timers on Linux's rules at the client (unverified)",
            Self::Apple => "Apple's options and timers on Linux's rules at the client (unverified)",
            Self::Lwip | Self::EspIdf => "lwIP's timer starting with the connection, and Linux at the server",
        }
    }
}

impl Network {
    pub(super) fn validate_tcp(&self) -> Result<()> {
        let client = self.hosts[Side::Client].tcp;
        within("--client-mss", client.mss.unwrap_or(DEFAULT_MSS), Bytes(88), Bytes(65_495))?;
        within("--client-ack-delay", client.min_ack_delay, Nanos::millis(1), Nanos::millis(500))?;
        within("--client-timeout", client.first_timeout, Nanos::millis(1), Nanos::secs(60))?;
        let is_too_narrow = self.path_mtu.is_some_and(|mtu| mtu < self.mss() + self.tcp_overhead());
        let fault = match client.stack.is_lwip() {
            false if client.send_buffer > Bytes::ZERO => "--client-send-buffer is modelled only for lwIP",
            false => return Ok(()),
            true if client.sack || client.timestamps => "lwIP is modelled without SACK and timestamps",
            true if is_too_narrow => "lwIP leaves large packets to the routers to fragment, which is not modelled",

            true => return within("--client-send-buffer", client.send_buffer, self.mss() * 2, Bytes(1 << 20)),
        };
        Err(Error::usage(fault))
    }
}
