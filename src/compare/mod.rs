//! An observed exchange beside a modelled one.

use serde::Serialize;

use crate::{
    handshake::{FlightKind, Stream},
    network::{Side, Transport},
    text::named_enum,
    trace::{Exchange, Packet},
    units::{Bytes, Nanos},
};

/// Room for the hosts' scheduling, and after a loss for the granularity of the kernel's timer wheel.
const SLACK: Nanos = Nanos::millis(10);
const SLACK_AFTER_LOSS: Nanos = Nanos::millis(40);
const SLACK_PERCENT: u64 = 2;

named_enum! {
    /// How one observed segment relates to the model's.
    Match {
        Same = "match",
        Differs = "differs",
        /// Equal, but the size was not seen or the model took it from the capture: it proves nothing.
        Inferred = "inferred",
    }
}

/// The first transmission of part of the server flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Segment {
    /// Over TCP the flight's own bytes; a QUIC datagram counts whole.
    pub(crate) bytes: Bytes,
    pub(crate) arrived: Option<Nanos>,
    pub(crate) frame: Option<u64>,
    /// Where it ends in its stream.
    pub(crate) end: (Stream, Bytes),
}

/// One side of a comparison.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) segments: Vec<Segment>,
    pub(crate) handshake: Option<Nanos>,
}

/// How far the model bears out a capture.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Comparison {
    /// One for each segment of the longer of the two lists.
    pub(crate) segments: Vec<Match>,
    pub(crate) segments_agree: Option<bool>,
    pub(crate) time_agrees: Option<bool>,
    pub(crate) tolerance_ms: Option<Nanos>,
}

/// What a comparison must know beside the two runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms<'a> {
    pub(crate) transport: Transport,
    pub(crate) after_loss: bool,
    /// The stream offsets at which the model ends a write only because the capture has a short segment there.
    pub(crate) copied_ends: &'a [Bytes],
}

impl Run {
    pub(crate) fn of(exchange: &Exchange) -> Self {
        let Exchange { handshake, trace, .. } = exchange;
        let writes = || handshake.flights_of(FlightKind::Server).flat_map(|flight| &flight.writes);
        let segment = |packet: &Packet| {
            let (mut own, mut end) = (Bytes::ZERO, None);
            for span in &packet.spans {
                for write in writes().filter(|write| span.overlaps(write.stream, &write.wire)) {
                    let stop = span.wire.end.min(write.wire.end);
                    own += stop - span.wire.start.max(write.wire.start);
                    end = end.max(Some((span.stream, stop)));
                }
            }
            let end = end?;
            let bytes = if end.0 == Stream::Tcp { own } else { packet.payload };
            Some(Segment { bytes, arrived: packet.arrived, frame: packet.frame, end })
        };
        let first_transmissions = trace.sent_by(Side::Server).filter(|packet| packet.resend.is_none());
        let mut segments = Vec::with_capacity(trace.packets.len());
        segments.extend(first_transmissions.filter_map(segment));
        segments.sort_by_key(|segment| segment.end);
        let handshake = handshake.end_of(FlightKind::Server).and_then(|end| trace.held_at(Side::Server, end));
        Self { segments, handshake }
    }
}

impl Comparison {
    pub(crate) fn of(observed: &Run, model: &Run, terms: Terms<'_>) -> Self {
        let count = observed.segments.len().max(model.segments.len());
        let judge = |index| match (observed.segments.get(index), model.segments.get(index)) {
            (Some(seen), Some(modelled)) => judge(seen, modelled, terms),
            _ => Match::Differs,
        };
        let segments: Vec<Match> = (0..count).map(judge).collect();
        let segments_agree = match terms.transport {
            _ if observed.segments.is_empty() => None,
            // How frames are packed into datagrams is each implementation's own affair.
            Transport::Quic => Some(observed.segments.len().abs_diff(model.segments.len()) <= 1),
            Transport::Tcp if segments.contains(&Match::Differs) => Some(false),
            Transport::Tcp => segments.contains(&Match::Same).then_some(true),
        };
        let tolerance_ms = observed.handshake.map(|time| tolerance(time, terms.after_loss));
        let time_agrees = observed.handshake.zip(tolerance_ms).map(|(seen, tolerance)| {
            model.handshake.is_some_and(|modelled| seen.0.abs_diff(modelled.0) <= tolerance.0)
        });
        Self { segments, segments_agree, time_agrees, tolerance_ms }
    }

    /// `None` when the capture shows too little to tell.
    pub(crate) fn agrees(&self) -> Option<bool> {
        match (self.segments_agree, self.time_agrees?) {
            (Some(false), _) | (_, false) => Some(false),
            (segments, true) => segments,
        }
    }

    pub(crate) fn count(&self, kind: Match) -> usize {
        self.segments.iter().filter(|&&segment| segment == kind).count()
    }
}

/// How far the model's time may lie from the `observed` one.
pub(crate) fn tolerance(observed: Nanos, after_loss: bool) -> Nanos {
    (if after_loss { SLACK_AFTER_LOSS } else { SLACK }) + observed / 100 * SLACK_PERCENT
}

fn judge(seen: &Segment, modelled: &Segment, terms: Terms<'_>) -> Match {
    if seen.bytes != modelled.bytes {
        Match::Differs
    } else if seen.frame.is_none() || terms.copied_ends.contains(&seen.end.1) {
        Match::Inferred
    } else {
        Match::Same
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TCP: Terms<'_> = Terms { transport: Transport::Tcp, after_loss: false, copied_ends: &[] };

    fn run(sizes: &[u64], millis: u64) -> Run {
        let mut end = Bytes::ZERO;
        let segment = |&size| {
            end += Bytes(size);
            Segment { bytes: Bytes(size), arrived: None, frame: Some(1), end: (Stream::Tcp, end) }
        };
        Run { segments: sizes.iter().map(segment).collect(), handshake: Some(Nanos::millis(millis)) }
    }

    #[test]
    fn times_agree_within_ten_milliseconds_and_two_percent_or_forty_after_a_loss() {
        let agrees = |model, terms| Comparison::of(&run(&[100], 500), &run(&[100], model), terms).agrees();
        let lossy = Terms { after_loss: true, ..TCP };
        assert_eq!([agrees(480, TCP), agrees(521, TCP)], [Some(true), Some(false)]);
        assert_eq!([agrees(550, lossy), agrees(551, lossy)], [Some(true), Some(false)]);
    }

    #[test]
    fn one_other_size_is_a_disagreement_over_tcp_only() {
        let (observed, model) = (run(&[1_448, 500], 100), run(&[1_448, 499, 1], 100));
        let comparison = Comparison::of(&observed, &model, TCP);
        assert_eq!(comparison.segments, [Match::Same, Match::Differs, Match::Differs]);
        assert_eq!(comparison.agrees(), Some(false));
        assert_eq!(Comparison::of(&observed, &model, Terms { transport: Transport::Quic, ..TCP }).agrees(), Some(true));
    }

    #[test]
    fn sizes_copied_from_the_capture_prove_nothing() {
        let both = run(&[300, 200], 100);
        let comparison = Comparison::of(&both, &both, Terms { copied_ends: &[Bytes(300), Bytes(500)], ..TCP });
        assert_eq!((comparison.count(Match::Inferred), comparison.agrees()), (2, None));
    }

    #[test]
    fn without_an_observed_time_there_is_no_verdict() {
        let observed = Run { handshake: None, ..run(&[100], 0) };
        assert_eq!(Comparison::of(&observed, &run(&[99], 100), TCP).agrees(), None);
    }
}
