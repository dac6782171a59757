//! TCP's headers, and the constants that differ between its implementations.

use crate::base::units::{Bytes, Nanos};

/// RFC 9293, 3.1.
pub(crate) const TCP_HEADER: Bytes = Bytes(20);
/// The timestamps option with its padding (RFC 7323, appendix A).
pub(crate) const TCP_TIMESTAMPS: Bytes = Bytes(12);
/// What a segment is taken to hold where the peer names no size (RFC 9293, 3.7.1).
pub(crate) const DEFAULT_MSS: Bytes = Bytes(536);
/// Linux paces nothing before this many segments (tcp_update_skb_after_send), and QUIC allows such a burst
/// (RFC 9002, 7.7).
pub(crate) const UNPACED_SEGMENTS: u32 = 10;

/// One host's TCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TcpProfile {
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
    pub(crate) min_ack_delay: Nanos,
    pub(crate) max_ack_delay: Nanos,
    /// The most segments that are acknowledged at once before ACKs start to be delayed.
    pub(crate) quick_acks: u32,
}

impl TcpProfile {
    pub(crate) const LINUX: Self = Self {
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
    };
}
