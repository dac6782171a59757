//! What a capture's clock may do to one connection: step back, leap ahead, or give a packet a wild time.

use super::{Envelope, Novelty, Sighting, limits::IDLE_LIFE};
use crate::{
    base::units::{Bytes, Nanos},
    model::{network::Side, trace::PacketKind},
};

/// Keeps sums of times far from overflow, whatever the file's clock did.
const LONGEST: Nanos = Nanos::secs(86_400);

/// One packet that is this much early is no step: a host's queues reorder.
pub(super) const REORDERING: Nanos = Nanos::millis(10);
/// ntpd slews a smaller offset, and steps the clock for a larger one (its manual, on `-x`).
const MIN_STEP: Nanos = Nanos::millis(128);
/// The range of a tick of TCP's timestamps (RFC 7323, 5.4).
const TICKS: [Nanos; 2] = [Nanos::millis(1), Nanos::secs(1)];
/// How many packets away from a gap each side's nearest timestamp is looked for.
const NEARBY: usize = 64;

/// Each packet's time since the first. It does not go back from one packet of an interface to the next.
pub(super) fn since_first<T>(packets: &[T], envelope: impl Fn(&T) -> &Envelope) -> Vec<Nanos> {
    let mut times: Vec<Nanos> = packets.iter().map(|packet| envelope(packet).at).collect();
    for index in 1..times.len() {
        if envelope(&packets[index - 1]).interface == envelope(&packets[index]).interface {
            // One wild time between two sound ones must not drag the rest along.
            let (before, after) = (times[index - 1], times.get(index + 1).copied());
            times[index] = times[index].clamp(before, after.filter(|&after| after >= before).unwrap_or(Nanos::NEVER));
        }
    }
    let first = times.first().copied().unwrap_or_default();
    times.iter_mut().for_each(|at| *at = at.saturating_sub(first).min(LONGEST));
    times
}

/// Whether the clock was set back among these packets, or leapt further than [`since_first`] can follow.
pub(super) fn jumps<T>(packets: &[T], envelope: impl Fn(&T) -> &Envelope) -> bool {
    let step = |before: &T, after: &T| envelope(before).at.saturating_sub(envelope(after).at);
    let is_back = |before: &T, after: &T| {
        envelope(before).interface == envelope(after).interface && step(before, after) > REORDERING
    };
    (1..packets.len()).any(|index| {
        let (before, after) = (&packets[index - 1], &packets[index]);
        step(before, after) > IDLE_LIFE
            || step(after, before) >= LONGEST
            || is_back(before, after) && packets.get(index + 1).is_none_or(|next| is_back(before, next))
    })
}

/// Whether the capture has a gap, among the first `count` packets, that the hosts' TCP timestamps lack.
/// Queues can hold back the packets of both hosts, but an answer to what came after the gap was sent after it.
pub(super) fn leaps(packets: &[Sighting], count: usize) -> bool {
    (1..count.min(packets.len())).any(|index| {
        let gap = packets[index].at().saturating_sub(packets[index - 1].at());
        let (before, after) = packets.split_at(index);
        let lacks = |elapsed: Nanos| gap > elapsed + MIN_STEP.max(gap / 2);
        let until_answer = |side| most_between(before, &after[first_answer(after, side)?..], side);
        gap > MIN_STEP && Side::BOTH.into_iter().any(|side| until_answer(side).is_some_and(lacks))
    })
}

/// The place of the first packet of `side` that acknowledges something new among these.
fn first_answer(packets: &[Sighting], side: Side) -> Option<usize> {
    let nearby = || packets.iter().take(NEARBY);
    let end = nearby().filter(|seen| seen.packet.from != side && seen.novelty == Novelty::New).find_map(|seen| {
        seen.packet
            .spans
            .first()
            .map(|span| span.wire.end)
            .or((seen.packet.kind == PacketKind::SynAck).then_some(Bytes::ZERO))
    })?;
    nearby().position(|seen| seen.packet.from == side && seen.packet.ack >= Some(end))
}

/// The most time that can have passed between two runs of packets, by the clock of `side`.
fn most_between(before: &[Sighting], after: &[Sighting], side: Side) -> Option<Nanos> {
    let stamp = |seen: &Sighting| Some((seen.at(), seen.timestamps().filter(|_| seen.packet.from == side)?.value));
    let ends = |run: &[Sighting]| {
        Some((run.iter().take(NEARBY).find_map(stamp)?, run.iter().rev().take(NEARBY).find_map(stamp)?))
    };
    let span =
        |from: (Nanos, u32), to: (Nanos, u32)| (to.0.saturating_sub(from.0), u64::from(to.1.wrapping_sub(from.1)));
    let ((first, last_before), (first_after, last)) = (ends(before)?, ends(after)?);
    let (early, across, late) = (span(first, last_before), span(last_before, first_after), span(first_after, last));
    // The packets on either side of the gap bound its tick. Each of the two runs may have gained one.
    let tick = (early.0 + late.0).0.checked_div((early.1 + late.1).saturating_sub(2)).map_or(TICKS[1], Nanos);
    Some(tick.clamp(TICKS[0], TICKS[1]) * (across.1 + 1))
}
