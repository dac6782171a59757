//! The window that a receiver offers, and how Linux opens it.

use super::wire::Seq;
use crate::{
    base::units::Nanos,
    model::network::{Network, Side, TCP_HEADER},
};

/// The first and the largest buffer of net.ipv4.tcp_rmem.
const FIRST_BUFFER: Seq = 128 << 10;
const MAX_BUFFER: Seq = 32 << 20;
/// TCP_DEFAULT_SCALING_RATIO.
const FIRST_SCALING_RATIO: Seq = 128;
/// The unit of the window scale that the largest buffer calls for.
const UNIT: Seq = 1 << 10;
/// What a packet's memory holds beside the packet: headroom and skb_shared_info, and then the sk_buff.
const IN_PACKET_BUFFER: Seq = 64 + 320;
const BESIDE_PACKET_BUFFER: Seq = 256;
/// Shorter segments do not open the window (tcp_event_data_recv).
const MIN_OPENING_SEGMENT: Seq = 128;

#[derive(Clone, Copy, Default)]
#[cfg_attr(test, derive(PartialEq))]
pub(super) struct ReceiveWindow {
    size: Seq,
    /// In whole units of the window scale.
    offered: Seq,
    /// The payload that the buffer has room for; zero for a window that the user fixed.
    ceiling: Seq,
    mss: Seq,
    headers: Seq,
    /// The share of the buffer that is payload, in 256ths.
    scaling_ratio: Seq,
    /// The most that the application has read in a round trip, and where and when the present one began.
    most_read: Seq,
    round_start: (Seq, Nanos),
}

impl ReceiveWindow {
    pub(super) fn new(side: Side, network: &Network) -> Self {
        let (mtu, mss) = (network.mtu.0 as Seq, network.mss().0 as Seq);
        if let Some(fixed) = network.hosts[side].receive_window {
            return Self { size: fixed.0 as Seq, offered: fixed.0 as Seq, ..Self::default() };
        }
        // Whole segments (tcp_select_initial_window); a client counts them before it knows of timestamps.
        let unit = if side == Side::Client { mtu - (network.ip.header() + TCP_HEADER).0 as Seq } else { mss };
        let (headers, size) = (network.tcp_overhead().0 as Seq, (FIRST_BUFFER / 2 - 1) / unit * unit);
        let (offered, ceiling, most_read) = (size.next_multiple_of(UNIT), FIRST_BUFFER / 2, size.min(10 * mss));
        Self { size, offered, ceiling, mss, headers, scaling_ratio: FIRST_SCALING_RATIO, most_read, ..Self::default() }
    }

    /// The buffer is charged with whole allocations, which are powers of two (tcp_measure_rcv_mss).
    #[inline]
    pub(super) fn charge_for(&mut self, payload: Seq) {
        let memory = (payload + self.headers + IN_PACKET_BUFFER).next_power_of_two() + BESIDE_PACKET_BUFFER;
        let ratio = (payload * 256 / memory).max(1);
        self.ceiling = (u64::from(self.ceiling) * u64::from(ratio) / u64::from(self.scaling_ratio.max(1)))
            .min(MAX_BUFFER.into()) as Seq;
        self.scaling_ratio = ratio;
    }

    /// As a SYN offers it, without a scale.
    pub(super) fn size(&self) -> Seq {
        self.size
    }

    #[inline]
    pub(super) fn offered(&self) -> Seq {
        self.offered
    }

    /// Opens as fast as slow start can fill it, and returns whether it did (tcp_grow_window).
    #[inline]
    pub(super) fn open_for(&mut self, payload: Seq) -> bool {
        let opens = self.ceiling > self.size && payload >= MIN_OPENING_SEGMENT;
        if opens {
            self.size = self.ceiling.min(self.size + 2 * self.mss);
            self.offered = (self.size + UNIT - 1) & !(UNIT - 1);
        }
        opens
    }

    /// The buffer grows to twice what was read in a round trip, and more while that rises (tcp_rcv_space_adjust).
    #[inline]
    pub(super) fn note_read(&mut self, read: Seq, now: Nanos, rtt: Nanos) {
        let (from, since) = self.round_start;
        if now - since < rtt || self.ceiling == 0 {
            return;
        }
        let (latest, earlier) = (u64::from(read - from), u64::from(self.most_read));
        if latest > earlier {
            let wanted = 2 * latest + 4 * latest * (latest - earlier) / earlier;
            self.ceiling = wanted.clamp(self.ceiling.into(), (MAX_BUFFER / 2).into()) as Seq;
            self.most_read = read - from;
        }
        self.round_start = (read, now);
    }
}
