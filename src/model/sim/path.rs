//! What both directions share. A packet meets, in this order: loss, the limited link, jitter, a narrow hop halfway, and
//! the delay.

use super::link::Travelling;
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        network::{Bottleneck, IpVersion, Jitter, NamedDrops, Network, Side, Trial},
        trace::{Packet, PacketKind},
    },
};

pub(super) struct Path {
    /// Whether nothing but random loss and delay is done to a packet.
    pub(super) is_plain: bool,
    pub(super) mtu: Bytes,
    pub(super) recording: Option<Vec<Packet>>,
    bottleneck: Bottleneck,
    named: NamedDrops,
    jitter: Jitter,
    /// The largest ICMP message of the narrow hop; `None` if it sends none.
    icmp_limit: Option<Bytes>,
}

impl Path {
    pub(super) fn new(network: &Network) -> Self {
        // An ICMP error quotes as much as fits in the least MTU (RFC 1812, 4.3.2.3; RFC 4443, 2.4).
        let icmp_limit = Bytes(if network.ip == IpVersion::V4 { 576 } else { 1_280 });
        Self {
            is_plain: network.drops.is_empty()
                && network.rate.is_none()
                && network.path_mtu.is_none()
                && network.jitter == Nanos::ZERO,
            mtu: network.path_mtu.unwrap_or(Bytes(u64::MAX)),
            recording: None,
            bottleneck: Bottleneck::new(network),
            named: NamedDrops::new(network),
            jitter: Jitter::new(network),
            icmp_limit: (!network.black_hole).then_some(icmp_limit),
        }
    }

    /// Whether a packet that is not lost needs nothing but its delay.
    #[inline]
    pub(super) fn only_loses(&self) -> bool {
        self.is_plain && self.recording.is_none()
    }

    #[inline]
    pub(super) fn restart(&mut self) {
        if self.is_plain {
            return;
        }
        self.bottleneck.reset();
        self.named.reset();
        self.jitter.reset();
    }

    /// When a packet that is offered at `now` gets under way, if it does. `ordinal` counts its sender's packets.
    pub(super) fn departure(
        &mut self,
        (from, ordinal): (Side, u32),
        envelope: Travelling,
        now: Nanos,
        is_lost: bool,
        trial: Trial,
    ) -> Option<Nanos> {
        let is_lost = is_lost | self.named.drops(from, envelope.class);
        let departure = (!is_lost).then(|| self.bottleneck.departure(now, from, envelope.ip_bytes))??;
        Some(self.jitter.delayed(departure, from, ordinal, trial))
    }

    /// The narrow hop refuses a packet. Returns when its ICMP message reaches the sender, if it sends one.
    pub(super) fn bounce(&mut self, from: Side, departure: Nanos, delay: Nanos, ip_bytes: Bytes) -> Option<Nanos> {
        let (ip_bytes, arrived) = (ip_bytes.min(self.icmp_limit?), Some(departure + delay));
        if let Some(packets) = &mut self.recording {
            packets.push(Packet {
                arrived,
                ip_bytes,
                ..Packet::new(from.peer(), PacketKind::TooBig, departure + delay / 2)
            });
        }
        arrived
    }

    pub(super) fn take_recording(&mut self) -> Vec<Packet> {
        let mut packets = self.recording.take().unwrap_or_default();
        // ICMP messages were noted before their time.
        packets.sort_by_key(|packet| packet.sent);
        packets
    }
}
