//! The segments that have been sent and not yet acknowledged, and which of them RACK takes for lost (RFC 8985).

use super::wire::{Moment, Seq, SeqRange};
use crate::{base::units::Nanos, model::trace::Resend};

#[derive(Clone, Copy, Debug)]
pub(super) struct SentSegment {
    pub(super) start: Seq,
    pub(super) end: Seq,
    /// Of the latest transmission. The count orders transmissions of one instant.
    pub(super) at: Nanos,
    pub(super) count: u32,
    pub(super) fate: Fate,
    /// Why it was last marked lost.
    reason: Resend,
    pub(super) was_resent: bool,
    /// Whether it left in one buffer with the segment before it.
    pub(super) continues_burst: bool,
    /// Which of congestion control's rate stamps the latest transmission has.
    pub(super) rate_stamp: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    InFlight,
    Sacked,
    /// Waiting to be sent again.
    Lost,
    /// Lost, and in flight again.
    Resent,
    /// Sent again needlessly, so that two copies are in flight.
    Doubled,
}

pub(super) struct Scoreboard {
    /// In sequence order. Those before `head` are acknowledged.
    segments: Vec<SentSegment>,
    head: usize,
    tally: SegmentCounts,
    rack: Rack,
}

#[derive(Clone, Copy, Default)]
struct SegmentCounts {
    /// By [`Fate`]. The first is not kept up.
    fates: [u32; 5],
    /// In steps of two, to leave room for a [`Moment`] between any two.
    transmissions: u32,
    ever_lost: u32,
}

/// The most recently sent of the segments that were delivered.
#[derive(Clone, Copy)]
struct Rack {
    order: SendOrder,
    rtt: Nanos,
    has_advanced: bool,
}

impl Rack {
    const NONE: Self = Self { order: 0, rtt: Nanos::ZERO, has_advanced: false };
}

/// Which of two segments left later: by transmission, and then by sequence (RFC 8985, 6.2).
pub(super) type SendOrder = u64;

impl SentSegment {
    #[inline]
    fn new(SeqRange { start, end }: SeqRange, at: Nanos, count: u32, continues_burst: bool, rate_stamp: u32) -> Self {
        let (fate, reason, was_resent) = (Fate::InFlight, Resend::Fast, false);
        Self { start, end, at, count, fate, reason, was_resent, continues_burst, rate_stamp }
    }

    #[inline]
    pub(super) fn order(&self) -> SendOrder {
        u64::from(self.count) << 32 | u64::from(self.end)
    }
}

impl Scoreboard {
    pub(super) fn new() -> Self {
        Self { segments: Vec::with_capacity(32), head: 0, tally: SegmentCounts::default(), rack: Rack::NONE }
    }

    pub(super) fn clear(&mut self) {
        self.segments.clear();
        (self.head, self.tally) = (0, SegmentCounts::default());
        self.rack = Rack::NONE;
    }

    #[inline]
    pub(super) fn oldest(&self) -> Option<&SentSegment> {
        self.segments.get(self.head)
    }

    #[inline]
    pub(super) fn outstanding(&self) -> u32 {
        (self.segments.len() - self.head) as u32
    }

    /// tcp_packets_in_flight.
    #[inline]
    pub(super) fn in_flight(&self) -> u32 {
        self.outstanding() + self.tally.of(Fate::Doubled) - self.tally.of(Fate::Sacked) - self.tally.of(Fate::Lost)
    }

    pub(super) fn sacked(&self) -> u32 {
        self.tally.of(Fate::Sacked)
    }

    pub(super) fn resent(&self) -> u32 {
        self.tally.of(Fate::Resent) + self.tally.of(Fate::Doubled)
    }

    /// Those marked lost, whether or not they have been sent again.
    pub(super) fn lost(&self) -> u32 {
        self.tally.of(Fate::Lost) + self.tally.of(Fate::Resent)
    }

    #[inline]
    pub(super) fn has_lost(&self) -> bool {
        self.tally.of(Fate::Lost) > 0
    }

    pub(super) fn ever_lost(&self) -> u32 {
        self.tally.ever_lost
    }

    #[inline]
    pub(super) fn add(&mut self, block: SeqRange, at: Nanos, continues_burst: bool, rate_stamp: u32) {
        self.tally.transmissions += 2;
        self.segments.push(SentSegment::new(block, at, self.tally.transmissions, continues_burst, rate_stamp));
    }

    /// Now, as a later stale clock will recall it: after all that has been sent, and before whatever is sent next.
    #[inline]
    pub(super) fn moment(&self, at: Nanos) -> Moment {
        Moment { at, transmissions: self.tally.transmissions + 1 }
    }

    /// Notes that the segment at `index` of the unacknowledged ones is sent again, now or by a `stale` clock.
    pub(super) fn resend(&mut self, index: usize, now: Nanos, stale: Option<Moment>, rate_stamp: u32) -> SeqRange {
        self.tally.transmissions += 2;
        let Moment { at, transmissions } = stale.unwrap_or(Moment { at: now, transmissions: self.tally.transmissions });
        let sent = &mut self.segments[self.head + index];
        *sent = SentSegment { at, count: sent.count.max(transmissions), was_resent: true, rate_stamp, ..*sent };

        if sent.fate == Fate::Lost {
            self.tally.change(sent, Fate::Resent);
        }
        SeqRange { start: sent.start, end: sent.end }
    }

    /// Joins later segments to the one at `index` while they fit whole in `mss` (tcp_retrans_try_collapse).
    pub(super) fn collapse(&mut self, index: usize, mss: Seq) {
        let at = self.head + index;
        while let [first, second, ..] = &mut self.segments[at..]
            && second.fate != Fate::Sacked
            && second.end - first.start <= mss
        {
            first.end = second.end;
            self.tally.change(second, Fate::InFlight);
            self.segments.remove(at + 1);
        }
    }

    /// The first segment from `index` on that waits to be sent again.
    pub(super) fn next_lost(&self, index: usize) -> Option<(usize, Resend)> {
        let lost = |(index, sent): (usize, &SentSegment)| (sent.fate == Fate::Lost).then_some((index, sent.reason));
        (self.tally.of(Fate::Lost) > 0)
            .then(|| self.segments[self.head..].iter().enumerate().skip(index).find_map(lost))?
    }

    /// Takes the first segment off, if `ack` covers it.
    #[inline]
    pub(super) fn pop_acknowledged(&mut self, ack: Seq) -> Option<&SentSegment> {
        let first = self.segments.get_mut(self.head)?;
        if first.end > ack {
            first.start = first.start.max(ack);
            return None;
        }
        self.tally.remove(first.fate);
        self.head += 1;
        Some(first)
    }

    /// Marks what `block` covers, and tells `on_new` of each segment that was not marked before.
    #[inline]
    pub(super) fn mark_sacked(&mut self, block: SeqRange, mut on_new: impl FnMut(&SentSegment)) {
        let mut index = self.head + self.segments[self.head..].partition_point(|sent| sent.start < block.start);
        while let Some(sent) = self.segments.get_mut(index).filter(|sent| sent.end <= block.end) {
            if sent.fate != Fate::Sacked {
                on_new(sent);
                self.tally.change(sent, Fate::Sacked);
            }
            index += 1;
        }
    }

    /// Without SACK, each duplicate ACK stands for some segment that arrived (tcp_limit_reno_sacked).
    pub(super) fn set_duplicates(&mut self, count: u32) {
        self.tally.fates[Fate::Sacked as usize] = count.min(self.outstanding().saturating_sub(self.lost().max(1)));
    }

    /// tcp_newreno_mark_lost.
    pub(super) fn mark_first_lost(&mut self) {
        if let Some(first) = self.segments.get_mut(self.head).filter(|first| first.fate == Fate::InFlight) {
            self.tally.lose(first, Resend::Fast);
        }
    }

    /// tcp_rack_advance.
    #[inline]
    pub(super) fn note_delivered(&mut self, order: SendOrder, rtt: Nanos) {
        self.rack = Rack { order: self.rack.order.max(order), rtt, has_advanced: true };
    }

    pub(super) fn renew_rack_advance(&mut self) {
        self.rack.has_advanced = true;
    }

    pub(super) fn take_rack_advance(&mut self) -> bool {
        std::mem::take(&mut self.rack.has_advanced)
    }

    /// Marks what was sent before a delivered segment and is overdue by the reordering window.
    /// Returns how long the others of those have left (tcp_rack_detect_loss).
    #[inline]
    pub(super) fn mark_overtaken(&mut self, now: Nanos, reordering_window: Nanos) -> Option<Nanos> {
        let is_in_flight = |sent: &SentSegment| !matches!(sent.fate, Fate::Sacked | Fate::Lost);

        let mut longest = None;
        for sent in &mut self.segments[self.head..] {
            if sent.order() >= self.rack.order {
                // All that follow a first transmission left later still.
                if sent.was_resent { continue } else { break }
            }
            if is_in_flight(sent) {
                match (sent.at + self.rack.rtt + reordering_window).saturating_sub(now) {
                    Nanos::ZERO => self.tally.lose(sent, Resend::Fast),
                    left => longest = longest.max(Some(left)),
                }
            }
        }
        longest
    }

    /// Marks the first segment, and all that were sent more than a round trip ago (tcp_timeout_mark_lost).
    pub(super) fn mark_timed_out(&mut self, now: Nanos) {
        for (index, sent) in self.segments[self.head..].iter_mut().enumerate() {
            if sent.fate != Fate::Sacked && (index == 0 || sent.at + self.rack.rtt <= now) {
                self.tally.lose(sent, Resend::Timeout);
            }
        }
    }

    /// Marks each buffer that had a segment above `mss`, and cuts it anew (tcp_simple_retransmit).
    pub(super) fn mark_oversized(&mut self, mss: Seq) {
        let mut old = self.segments.split_off(self.head);

        for burst in old.chunk_by_mut(|first, next| next.continues_burst && first.fate == next.fate) {
            let (first, end) = (burst[0], burst[burst.len() - 1].end);
            if first.end - first.start <= mss || first.fate == Fate::Sacked {
                self.segments.extend_from_slice(burst);
                continue;
            }
            burst.iter_mut().for_each(|sent| self.tally.change(sent, Fate::InFlight));
            for start in (first.start..end).step_by(mss as usize) {
                let piece = SentSegment { start, end: end.min(start + mss), fate: Fate::InFlight, ..first };
                self.tally.lose(self.segments.push_mut(piece), Resend::PathMtu);
            }
        }
    }

    /// Takes back all loss marks. What was sent again stays in flight (tcp_undo_cwnd_reduction).
    pub(super) fn unmark_lost(&mut self) {
        for sent in self.segments[self.head..].iter_mut() {
            match sent.fate {
                Fate::Lost => self.tally.change(sent, Fate::InFlight),
                Fate::Resent => self.tally.change(sent, Fate::Doubled),
                _ => {}
            }
        }
    }
}

impl SegmentCounts {
    #[inline]
    fn of(&self, fate: Fate) -> u32 {
        self.fates[fate as usize]
    }

    #[inline]
    fn remove(&mut self, fate: Fate) {
        self.fates[fate as usize] = self.of(fate).wrapping_sub(1);
    }

    #[inline]
    fn change(&mut self, sent: &mut SentSegment, fate: Fate) {
        self.remove(std::mem::replace(&mut sent.fate, fate));
        self.fates[fate as usize] = self.of(fate).wrapping_add(1);
    }

    #[inline]
    fn lose(&mut self, sent: &mut SentSegment, reason: Resend) {
        self.ever_lost += u32::from(!matches!(sent.fate, Fate::Sacked | Fate::Lost));
        self.change(sent, Fate::Lost);
        sent.reason = reason;
    }
}
