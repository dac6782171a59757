//! The path between the namespaces, without I/O. A packet meets what it meets in the simulator, in the same order:
//! loss, the limited link, jitter, a narrow hop halfway, and the rest of the delay.

use std::{collections::BTreeMap, sync::Arc};

use super::{Tap, wire};
use crate::{
    base::units::{Bytes, Nanos},
    model::network::{Bottleneck, BySide, Jitter, LossProcess, NamedDrops, Network, RandomDrops, Side, Trial},
};

/// An IP packet as it passed one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TappedPacket {
    pub(super) place: Tap,
    pub(super) at: Nanos,
    pub(super) packet: Arc<[u8]>,
}

/// A packet and its receiver.
type Arrival = (Side, Arc<[u8]>);

pub(super) struct LabLink<'a> {
    network: &'a Network,
    bottleneck: Bottleneck,
    named: NamedDrops,
    process: LossProcess,
    random: BySide<RandomDrops>,
    jitter: Jitter,
    trial: Trial,
    sent: BySide<u32>,
    /// By arrival, and then by the order of sending.
    in_flight: BTreeMap<(Nanos, u32), Arrival>,
    frames: Vec<TappedPacket>,
}

impl<'a> LabLink<'a> {
    pub(super) fn new(network: &'a Network, trial: Trial) -> Self {
        let process = LossProcess::new(network);
        Self {
            network,
            bottleneck: Bottleneck::new(network),
            named: NamedDrops::new(network),
            random: process.draw(trial),
            process,
            jitter: Jitter::new(network),
            trial,
            sent: BySide::default(),
            in_flight: BTreeMap::new(),
            frames: Vec::new(),
        }
    }

    /// Takes a packet from a host, and tells whether it belongs to the connection.
    pub(super) fn send(&mut self, now: Nanos, from: Side, mut packet: Vec<u8>) -> bool {
        let Some(class) = wire::class(&packet) else { return false };
        // Linux tunes even a clamped window to the segments that arrive, so only the link can hold it still.
        if let Some(window) = self.network.hosts[from].receive_window {
            wire::set_window(&mut packet, window.0.try_into().unwrap_or(u16::MAX));
        }
        let packet = Arc::from(packet);
        self.observe(from.into(), now, &packet);
        let is_lost =
            self.random[from].drops(self.sent[from], &self.process.later[from]) | self.named.drops(from, class);
        self.sent[from] += 1;
        if !is_lost && let Some(departure) = self.bottleneck.departure(now, from, Bytes::of(&packet)) {
            let departure = self.jitter.delayed(departure, from, self.sent[from], self.trial);
            self.cross(departure, from, packet);
        }
        true
    }

    fn cross(&mut self, departure: Nanos, from: Side, packet: Arc<[u8]>) {
        let one_way = self.network.rtt / 2;
        let halfway = departure + one_way / 2;
        self.observe(Tap::Between, halfway, &packet);
        let onward = match self.network.path_mtu.filter(|&mtu| Bytes::of(&packet) > mtu) {
            None => Some((from.peer(), packet)),
            Some(_) if self.network.black_hole => None,
            Some(mtu) => wire::too_big(&packet, mtu)
                .map(Arc::from)
                .inspect(|answer| self.observe(Tap::Between, halfway, answer))
                .map(|answer| (from, answer)),
        };
        let order = self.sent[Side::Client] + self.sent[Side::Server];
        self.in_flight.extend(onward.map(|onward| ((departure + one_way, order), onward)));
    }

    /// Forgets the packets that are on their way.
    pub(super) fn empty(&mut self) {
        self.in_flight.clear();
        self.bottleneck.reset();
        self.jitter.reset();
    }

    pub(super) fn next_arrival(&self) -> Option<Nanos> {
        self.in_flight.first_key_value().map(|(&(arrival, _), _)| arrival)
    }

    /// The next packet that is due, with its receiver.
    pub(super) fn deliver(&mut self, now: Nanos) -> Option<Arrival> {
        let (to, packet) = self.in_flight.first_entry().filter(|next| next.key().0 <= now)?.remove();
        self.observe(to.into(), now, &packet);
        Some((to, packet))
    }

    fn observe(&mut self, place: Tap, at: Nanos, packet: &Arc<[u8]>) {
        self.frames.push(TappedPacket { place, at, packet: packet.clone() });
    }

    /// What each place saw until `end`.
    pub(super) fn into_frames(mut self, end: Nanos) -> Vec<TappedPacket> {
        self.frames.retain(|frame| frame.at <= end);
        self.frames
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::BitRate;

    /// A TCP segment over IPv4 that holds `payload` bytes.
    fn segment(payload: usize) -> Vec<u8> {
        let mut packet = vec![0; 40 + payload];
        (packet[0], packet[9], packet[32]) = (0x45, 6, 0x50);
        packet
    }

    /// The times and sizes at `tap` of server segments that are all sent at time zero.
    fn seen(network: &Network, tap: Tap, payloads: &[usize]) -> Vec<(f64, usize)> {
        let mut link = LabLink::new(network, Trial::default());
        for &payload in payloads {
            assert!(link.send(Nanos::ZERO, Side::Server, segment(payload)));
        }
        while let Some(arrival) = link.next_arrival() {
            assert_eq!(link.deliver(arrival - Nanos(1)), None);
            link.deliver(arrival).unwrap();
        }
        link.into_frames(Nanos::NEVER)
            .iter()
            .filter(|frame| frame.place == tap)
            .map(|frame| (frame.at.as_millis(), frame.packet.len()))
            .collect()
    }

    #[test]
    fn a_dropped_packet_shows_only_at_its_sender_and_takes_no_turn_on_the_link() {
        let network = Network { drops: "s1".parse().unwrap(), rate: Some(BitRate(80_000)), ..Network::default() };
        assert_eq!(seen(&network, Tap::Server, &[0, 960, 60]), [(0.0, 40), (0.0, 1_000), (0.0, 100)]);
        assert_eq!(seen(&network, Tap::Between, &[0, 960, 60]), [(16.5, 40), (26.5, 100)]);
        assert_eq!(seen(&network, Tap::Client, &[0, 960, 60]), [(29.0, 40), (39.0, 100)]);
    }

    #[test]
    fn a_narrow_hop_answers_from_halfway_unless_it_is_a_black_hole() {
        let network = Network { path_mtu: Some(Bytes(1_000)), ..Network::default() };
        assert_eq!(seen(&network, Tap::Server, &[961]), [(0.0, 1_001), (25.0, 576)]);
        assert_eq!(seen(&network, Tap::Client, &[961, 960]), [(25.0, 1_000)]);
        assert_eq!(seen(&Network { black_hole: true, ..network }, Tap::Server, &[961]), [(0.0, 1_001)]);
    }
}
