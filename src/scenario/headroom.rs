//! The sizes of the server's Certificate message at which the round trips change, found by running the engine.
//!
//! The window less the flight would be wrong: a write's last segment is short, and still takes a place in the window.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Plan, Prediction, Setup};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{FlightKind, Handshake, MessageKind},
        network::{Side, Transport, Trial},
        sim,
    },
    tls::{CertificateMessage, Refusal},
};

/// The search gives up this far from where it began: ten times what the most generous stack accepts.
const REACH: Bytes = Bytes(1 << 20);
/// Under a quarter of the smallest buffer or record of any stack, so that no stride holds two changes of layout.
const STRIDE: Bytes = Bytes(1_000);
/// Far from its start a stride grows to this part of the way covered, where each round trip holds as much again.
const STRIDE_PARTS: u64 = 8;

/// How far the server's Certificate message is from a change in round trips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Headroom {
    /// The most that it can grow before they first rise, or it passes a limit. `None` if it is not sent, or no size in reach costs more.
    pub(crate) growth: Option<Bytes>,
    /// What the flight must lose to take as few as the smallest chain without a CA list would. `None` if it already does.
    pub(crate) excess: Option<Bytes>,
}

/// Server flights that take the same round trips.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Stair {
    /// The least and the most.
    pub(crate) server_flight_bytes: [Bytes; 2],
    pub(crate) round_trips: Option<u32>,
    /// At those two sizes, without loss.
    pub(crate) handshake_ms: [Option<Nanos>; 2],
}

/// One prediction with a Certificate message of any size, as it is sent: compressed or not.
struct Resizer<'a> {
    setup: Setup,
    /// Whether a size is past a limit, beside those of the two ends.
    is_past_limit: &'a dyn Fn(&Plan) -> bool,
    /// Whether the limits of the two ends count.
    has_limits: bool,
    /// Without any padding.
    natural: Bytes,
}

/// What one size comes to.
#[derive(Clone, Copy)]
struct SizeResult {
    size: Bytes,
    /// A handshake that never finishes counts as the most.
    round_trips: u32,
    /// Records and writes. While these stay, a longer message takes no fewer round trips.
    layout: (usize, usize),
}

impl Prediction {
    /// `is_past_limit` has the user's own limits.
    pub(crate) fn headroom(&self, is_past_limit: &dyn Fn(&Plan) -> bool) -> Headroom {
        let (Some(resizer), Some(now)) = (self.resizer(), self.unless_refused(self.round_trips)) else {
            return Headroom::default();
        };
        let size = resizer.natural + self.scenario.tls.pad;
        let growth =
            Resizer { is_past_limit, has_limits: true, ..resizer }.last_before_rise(size).map(|last| last - size);
        let excess = match self.network().transport {
            Transport::Tcp | Transport::Quic => self.excess(size, now),
            // No chain worth having fits one fragment.
            Transport::EapTls => None,
        };
        Headroom { growth, excess }
    }

    /// A CA list or a capture's unexplained bytes can cost round trips beside the smallest chain, so they count too.
    fn excess(&self, size: Bytes, round_trips: u32) -> Option<Bytes> {
        let mut bare = self.resizer()?;
        let options = &mut bare.setup.scenario.tls;
        options.asks_certificate |= !options.ca_names.is_empty();
        (options.ca_names, options.unexplained) = (Vec::new(), Bytes::ZERO);
        (round_trips > bare.probe(CertificateMessage::EMPTY).round_trips).then_some(())?;
        let extra = self.flight_bytes().saturating_sub(bare.handshake(size)?.bytes_of(FlightKind::Server));
        Some((size + extra).saturating_sub(bare.last_before_rise(CertificateMessage::EMPTY)?))
    }

    /// False only if no Certificate message from `least` up to the present one takes fewer round trips.
    pub(crate) fn might_gain_by_shrinking(&self, least: Bytes) -> bool {
        self.resizer().is_some_and(|mut resizer| {
            let (now, least) = (resizer.probe(resizer.natural + self.scenario.tls.pad), resizer.probe(least));
            least.layout != now.layout || least.round_trips < now.round_trips
        })
    }

    /// From the smallest chain to this one with `pad` more, cut wherever the round trips rise.
    pub(crate) fn staircase(&self, pad: Bytes) -> Vec<Stair> {
        let Some(resizer) = self.unless_refused(self.resizer()) else { return Vec::new() };
        let mut resizer = Resizer { has_limits: self.scenario.names_a_program(), ..resizer };
        let (mut first, end) = (CertificateMessage::EMPTY, resizer.natural + pad);
        let mut stairs = Vec::new();
        while first <= end {
            let last = resizer.last_before_rise(first).map_or(end, |last| last.min(end));
            let (Some(low), Some(high)) = (resizer.handshake(first), resizer.handshake(last)) else { break };
            let network = self.network().lossless();
            stairs.push(Stair {
                server_flight_bytes: [&low, &high].map(|it| it.bytes_of(FlightKind::Server)),
                round_trips: sim::round_trips(&low, &network),
                handshake_ms: [&low, &high].map(|it| sim::summarize(it, &network, Trial::default()).timing.handshake),
            });
            first = last + Bytes(1);
        }
        stairs
    }

    /// `None` if the server sends no certificate.
    fn resizer(&self) -> Option<Resizer<'static>> {
        let is_chain = |kind| matches!(kind, MessageKind::Certificate | MessageKind::CompressedCertificate);
        let sent = self.handshake.messages_from(Side::Server).find(|message| is_chain(message.kind))?;
        let natural = sent.length.saturating_sub(self.scenario.tls.pad);
        Some(Resizer { setup: self.setup.clone(), is_past_limit: &|_| false, has_limits: false, natural })
    }
}

impl Resizer<'_> {
    /// `None` if TLS cannot carry a message of that size, or an end refuses it.
    fn handshake(&mut self, size: Bytes) -> Option<Handshake> {
        let options = &mut self.setup.scenario.tls;
        (options.pad, options.trim) = (size.saturating_sub(self.natural), self.natural.saturating_sub(size));
        if !self.has_limits {
            return self.setup.flights().ok();
        }
        let is_within = |plan: &Plan| plan.refusals.iter().all(Refusal::is_of_trust) && !(self.is_past_limit)(plan);
        Plan::alone(self.setup.clone()).ok().filter(is_within).map(|plan| plan.handshake)
    }

    /// The size just below the first one above `start` that takes more round trips.
    fn last_before_rise(&mut self, start: Bytes) -> Option<Bytes> {
        let mut low = self.probe(start);
        let now = Some(low.round_trips).filter(|&trips| trips != u32::MAX)?;
        while low.size < start + REACH {
            let high = self.probe(low.size + STRIDE.max((low.size - start) / STRIDE_PARTS));
            if let Some(rise) = self.first_above(now, low, high) {
                return Some(rise - Bytes(1));
            }
            low = high;
        }
        None
    }

    /// Bisects, and also where only the layout differs: a rise may end as soon as a write is cut another way.
    fn first_above(&mut self, round_trips: u32, low: SizeResult, high: SizeResult) -> Option<Bytes> {
        let has_risen = high.round_trips > round_trips;
        if high.size == low.size + Bytes(1) || !has_risen && high.layout == low.layout {
            return has_risen.then_some(high.size);
        }
        let middle = self.probe(Bytes(low.size.0.midpoint(high.size.0)));
        self.first_above(round_trips, low, middle).or_else(|| self.first_above(round_trips, middle, high))
    }

    fn probe(&mut self, size: Bytes) -> SizeResult {
        let handshake = self.handshake(size);
        let round_trips = handshake.as_ref().and_then(|it| sim::round_trips(it, &self.setup.scenario.network));
        let flights = handshake.iter().flat_map(|handshake| handshake.flights_of(FlightKind::Server));
        let layout = flights.fold((0, 0), |sum, flight| (sum.0 + flight.records.len(), sum.1 + flight.writes.len()));
        SizeResult { size, round_trips: round_trips.unwrap_or(u32::MAX), layout }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        pki::chain::Chain,
        scenario::{Setting, tests},
    };

    fn predict(built_in: usize, flags: &str) -> Prediction {
        tests::predict(&Chain::built_in().unwrap()[built_in].1, flags)
    }

    #[test]
    fn the_search_finds_what_trying_every_size_does() {
        let cases = [
            (0, "--initcwnd 4"),
            (1, "--nagle"),
            (2, "--initcwnd 14"),
            (0, "--mtu 576 --stack jdk"),
            (0, "--transport quic --pad 3000"),
            (1, "--compress zlib --initcwnd 3"),
        ];
        for (chain, flags) in cases {
            let prediction = predict(chain, flags);
            let trips =
                |more| prediction.with([&Setting::Pad(prediction.scenario.tls.pad + more)]).unwrap().round_trips;
            let first_rise = (1..).map(Bytes).find(|&more| trips(more) > prediction.round_trips).unwrap();
            assert_eq!(
                prediction.headroom(&|_| false),
                Headroom { growth: Some(first_rise - Bytes(1)), excess: None },
                "{flags}"
            );
        }
    }

    #[test]
    fn the_excess_is_the_padding_beyond_the_headroom() {
        let growth = predict(0, "").headroom(&|_| false).growth.unwrap();
        assert_eq!(predict(0, &format!("--pad {}", growth.0 + 700)).headroom(&|_| false).excess, Some(Bytes(700)));
    }

    #[test]
    fn a_wait_that_no_chain_avoids_is_no_excess_and_a_resumption_has_no_headroom() {
        assert_eq!(predict(0, "--hello-retry").headroom(&|_| false).excess, None);
        assert_eq!(predict(2, "--resume").headroom(&|_| false), Headroom::default());
    }
}
