//! What a capture's clock may do to one connection: step back, leap ahead, or give a packet a wild time.

use super::{Envelope, limits::IDLE_LIFE};
use crate::base::units::Nanos;

/// Keeps sums of times far from overflow, whatever the file's clock did.
const LONGEST: Nanos = Nanos::secs(86_400);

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
/// One packet that is a little early is no step: a host's queues reorder.
pub(super) fn jumps<T>(packets: &[T], envelope: impl Fn(&T) -> &Envelope) -> bool {
    const REORDERING: Nanos = Nanos::millis(10);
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
