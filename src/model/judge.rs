//! The one judge of an observed handshake beside a modelled one. `replay` and `lab` both go by it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::{
        text::named_enum,
        units::{Bytes, Nanos},
    },
    model::{
        network::{Network, Transport},
        trace::{FlightPacket, Outcome},
    },
};

/// Room for the hosts' scheduling, and after a loss for the granularity of the kernel's timer wheel.
const SLACK: Nanos = Nanos::millis(10);
const SLACK_AFTER_LOSS: Nanos = Nanos::millis(40);
const SLACK_PERCENT: u64 = 2;
/// The DER of an ECDSA signature is a little longer or shorter each time, so a plan cannot know a flight's length.
const SIGNATURE_JITTER: Bytes = Bytes(3);
/// A host takes about as long to answer a packet, so shorter round trips cannot be counted.
const MIN_COUNTABLE_RTT: Nanos = Nanos::millis(1);

named_enum! {
    /// How one observed segment relates to the model's.
    Match {
        Same = "match",
        Differs = "differs",
        /// Equal, but the size was not seen or the model took it from the capture: it proves nothing.
        Inferred = "inferred",
    }
}

/// How far the model bears out what was observed. `None`: too little shows to tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct ModelComparison {
    /// One for each segment of the longer of the two lists.
    pub(crate) segments: Vec<Match>,
    pub(crate) segments_agree: Option<bool>,
    pub(crate) round_trips_agree: Option<bool>,
    pub(crate) time_agrees: Option<bool>,
    pub(crate) tolerance_ms: Option<Nanos>,
}

/// What the judge must know beside the two outcomes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms<'a> {
    pub(crate) network: &'a Network,
    /// That of the packets. A flag may give the model another.
    pub(crate) observed_rtt: Nanos,
    pub(crate) after_loss: bool,
    /// The stream offsets at which the model ends a write only because the capture has a short segment there.
    pub(crate) copied_ends: &'a [Bytes],
    /// The time that the path was measured to add beyond its least round trip. The model's path is steady.
    pub(crate) jitter: Nanos,
}

impl ModelComparison {
    pub(crate) fn of(observed: &Outcome, model: &Outcome, terms: Terms<'_>) -> Self {
        let (seen, modelled) = (&observed.server_flight, &model.server_flight);
        let segments = matches(seen, modelled, terms);
        let segments_agree = match terms.network.transport {
            _ if seen.is_empty() => None,
            Transport::Quic => Some(seen.len().abs_diff(modelled.len()) <= 1),
            Transport::Tcp | Transport::EapTls if segments.contains(&Match::Differs) => Some(false),
            Transport::Tcp | Transport::EapTls => segments.contains(&Match::Same).then_some(true),
        };
        let time = observed.timing.handshake.map(|time| time.saturating_sub(terms.jitter));
        Self {
            segments,
            segments_agree,
            round_trips_agree: same_round_trips(observed, model, terms),
            time_agrees: time.map(|_| same_time(time, model.timing.handshake, terms.after_loss)),
            tolerance_ms: time.map(|time| tolerance(time, terms.after_loss)),
        }
    }

    /// `None` when too little shows to tell, as of a flight that never arrived.
    pub(crate) fn agrees(&self) -> Option<bool> {
        if !self.time_agrees? || self.round_trips_agree == Some(false) { Some(false) } else { self.segments_agree }
    }

    pub(crate) fn count(&self, kind: Match) -> usize {
        self.segments.iter().filter(|&&segment| segment == kind).count()
    }
}

/// How far the model's time may lie from the `observed` one.
pub(crate) fn tolerance(observed: Nanos, after_loss: bool) -> Nanos {
    (if after_loss { SLACK_AFTER_LOSS } else { SLACK }) + observed / 100 * SLACK_PERCENT
}

/// Whether a milestone was reached when the model says, or by neither.
pub(crate) fn same_time(observed: Option<Nanos>, model: Option<Nanos>, after_loss: bool) -> bool {
    match observed.zip(model) {
        Some((observed, model)) => observed.0.abs_diff(model.0) <= tolerance(observed, after_loss).0,
        None => observed == model,
    }
}

/// On a short path the tolerance hides a whole round trip. Counts that differ are believed if the times bear them out.
fn same_round_trips(observed: &Outcome, model: &Outcome, terms: Terms<'_>) -> Option<bool> {
    let Terms { network, observed_rtt, after_loss, .. } = terms;
    if after_loss || network.rate.is_some() || network.rtt.min(observed_rtt) < MIN_COUNTABLE_RTT {
        return None;
    }
    let apart = observed.timing.handshake?.saturating_sub(terms.jitter).0.abs_diff(model.timing.handshake?.0);
    match observed.round_trips? == model.round_trips? {
        true => Some(true),
        false => (apart >= network.rtt.0 / 2).then_some(false),
    }
}

fn matches(seen: &[FlightPacket], modelled: &[FlightPacket], terms: Terms<'_>) -> Vec<Match> {
    let total = |packets: &[FlightPacket]| packets.iter().map(|packet| packet.bytes.0).sum::<u64>();
    let has_jitter = match terms.network.transport {
        Transport::Tcp | Transport::EapTls => seen.len() == modelled.len(),
        Transport::Quic => false,
    };
    let mut jitter = Some(total(seen).abs_diff(total(modelled)))
        .filter(|&apart| has_jitter && apart <= SIGNATURE_JITTER.0)
        .unwrap_or(0);
    let judge = |index| {
        let Some((seen, modelled)): Option<(&FlightPacket, &FlightPacket)> = seen.get(index).zip(modelled.get(index))
        else {
            return Match::Differs;
        };
        let Some(left) = jitter.checked_sub(seen.bytes.0.abs_diff(modelled.bytes.0)) else { return Match::Differs };
        jitter = left;
        if seen.frame.is_none() || terms.copied_ends.contains(&seen.end.1) { Match::Inferred } else { Match::Same }
    };
    (0..seen.len().max(modelled.len())).map(judge).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::handshake::Stream;

    fn outcome(sizes: &[u64], millis: u64) -> Outcome {
        let mut end = Bytes::ZERO;
        let packet = |&size| {
            end += Bytes(size);
            FlightPacket { bytes: Bytes(size), arrived: None, frame: Some(1), end: (Stream::Tcp, end) }
        };
        let mut outcome = Outcome { server_flight: sizes.iter().map(packet).collect(), ..Outcome::default() };
        outcome.timing.handshake = Some(Nanos::millis(millis));
        outcome
    }

    fn terms(network: &Network) -> Terms<'_> {
        Terms { network, observed_rtt: network.rtt, after_loss: false, copied_ends: &[], jitter: Nanos::ZERO }
    }

    fn over_tcp(observed: &Outcome, model: &Outcome) -> ModelComparison {
        ModelComparison::of(observed, model, terms(&Network::default()))
    }

    #[test]
    fn times_agree_within_ten_milliseconds_and_two_percent_or_forty_after_a_loss() {
        let agrees = |model, after_loss| same_time(Some(Nanos::millis(500)), Some(Nanos::millis(model)), after_loss);
        assert_eq!(
            [agrees(480, false), agrees(521, false), agrees(550, true), agrees(551, true)],
            [true, false, true, false]
        );
    }

    #[test]
    fn one_other_size_is_a_disagreement_over_tcp_only() {
        let (observed, model) = (outcome(&[1_448, 500], 100), outcome(&[1_448, 499, 1], 100));
        let agreement = over_tcp(&observed, &model);
        assert_eq!(agreement.segments, [Match::Same, Match::Differs, Match::Differs]);
        assert_eq!(agreement.agrees(), Some(false));
        assert_eq!(ModelComparison::of(&observed, &model, terms(&Network::quic_by_default())).agrees(), Some(true));
    }

    #[test]
    fn segments_may_differ_only_by_the_length_of_a_signature() {
        let agrees =
            |sizes: &[u64]| over_tcp(&outcome(sizes, 100), &outcome(&[1_448, 700], 100)).agrees() == Some(true);
        assert!(agrees(&[1_448, 702]));
        assert!(!agrees(&[1_447, 701]) && !agrees(&[1_448, 704]) && !agrees(&[1_448, 700, 1]));
    }

    #[test]
    fn a_round_trip_within_the_tolerance_is_a_disagreement() {
        let lan = Network { rtt: Nanos::millis(2), ..Network::default() };
        let counted = |trips, millis| Outcome { round_trips: Some(trips), ..outcome(&[100], millis) };
        let agrees = |observed| ModelComparison::of(&observed, &counted(2, 4), terms(&lan)).agrees();
        assert_eq!([agrees(counted(3, 6)), agrees(counted(2, 6))], [Some(false), Some(true)]);
    }

    #[test]
    fn sizes_copied_from_the_capture_prove_nothing() {
        let (both, network) = (outcome(&[300, 200], 100), Network::default());
        let agreement =
            ModelComparison::of(&both, &both, Terms { copied_ends: &[Bytes(300), Bytes(500)], ..terms(&network) });
        assert_eq!((agreement.count(Match::Inferred), agreement.agrees()), (2, None));
    }

    #[test]
    fn a_flight_that_never_arrived_does_not_agree() {
        let mut hung = outcome(&[100], 0);
        hung.withhold_times();
        assert_eq!(over_tcp(&hung, &hung).agrees(), None);
    }
}
