//! A rate-limited link with a drop-tail queue. The simulator and the lab share it.

use std::collections::VecDeque;

use super::{BySide, Network, Side};
use crate::base::units::{BitRate, Bytes, Nanos, Segments};

/// Decides when each packet has left the limited link.
#[derive(Clone, Debug)]
pub(crate) struct Bottleneck {
    /// By sender.
    rate: BySide<Option<BitRate>>,
    limit: BySide<Option<Segments>>,
    shared: bool,
    /// When each packet that is still waiting will have left.
    departures: BySide<VecDeque<Nanos>>,
}

impl Bottleneck {
    pub(crate) fn new(network: &Network) -> Self {
        let rate = BySide::new(network.uplink.rate.or(network.rate), network.rate);
        let limit = BySide::new(network.uplink.queue.or(network.queue), network.queue);
        Self { rate, limit, shared: network.shared_link, departures: BySide::default() }
    }

    pub(crate) fn reset(&mut self) {
        Side::BOTH.into_iter().for_each(|side| self.departures[side].clear());
    }

    /// When a packet offered at `now` has left the link, or `None` if the queue is full.
    #[inline]
    pub(crate) fn departure(&mut self, now: Nanos, from: Side, ip_bytes: Bytes) -> Option<Nanos> {
        match self.rate[from] {
            None => Some(now),
            Some(rate) => self.enqueue(now, from, rate.time_for(ip_bytes)),
        }
    }

    fn enqueue(&mut self, now: Nanos, from: Side, duration: Nanos) -> Option<Nanos> {
        let waiting = &mut self.departures[if self.shared { Side::Client } else { from }];
        while waiting.pop_front_if(|departure| *departure <= now).is_some() {}
        if self.limit[from].is_some_and(|limit| waiting.len() >= limit.0 as usize) {
            return None;
        }
        let departure = waiting.back().copied().unwrap_or(now) + duration;
        waiting.push_back(departure);
        Some(departure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_leave_in_turn_and_a_full_queue_drops() {
        let network = Network { rate: Some(BitRate(8_000)), queue: Some(Segments(2)), ..Network::default() };
        let mut link = Bottleneck::new(&network);
        let mut offer = |at, from| link.departure(Nanos::secs(at), from, Bytes(1_000));
        assert_eq!(offer(0, Side::Server), Some(Nanos::secs(1)));
        assert_eq!(offer(0, Side::Server), Some(Nanos::secs(2)));
        assert_eq!(offer(0, Side::Server), None);
        assert_eq!(offer(0, Side::Client), Some(Nanos::secs(1)));
        assert_eq!(offer(1, Side::Server), Some(Nanos::secs(3)));
    }
}
