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
    pub(super) was_resent: bool,
    /// Whether it left in one buffer with the segment before it.
    pub(super) continues_burst: bool,
    /// Which of congestion control's rate stamps the latest transmission has.
    pub(super) rate_stamp: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Fate {
    InFlight,
    Sacked,
    /// Waiting to be sent again, for this reason.
    Lost(Resend),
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
    sacked: u32,
    waiting: u32,
    resent: u32,
    doubled: u32,
    /// In steps of two, to leave room for a [`Moment`] between any two.
    transmissions: u32,
    ever_lost: u32,
}

/// The most recently sent of the segments that were delivered.
#[derive(Clone, Copy, Default)]
struct Rack {
    order: SendOrder,
    rtt: Nanos,
    has_advanced: bool,
}

/// Which of two segments left later: by transmission, and then by sequence (RFC 8985, 6.2).
pub(super) type SendOrder = u64;

impl SentSegment {
    #[inline]
    pub(super) fn order(&self) -> SendOrder {
        u64::from(self.count) << 32 | u64::from(self.end)
    }
}

impl Scoreboard {
    pub(super) fn new() -> Self {
        Self { segments: Vec::with_capacity(32), head: 0, tally: SegmentCounts::default(), rack: Rack::default() }
    }

    pub(super) fn clear(&mut self) {
        self.segments.clear();
        (self.head, self.tally, self.rack) = (0, SegmentCounts::default(), Rack::default());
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
        self.outstanding() + self.tally.doubled - self.tally.sacked - self.tally.waiting
    }

    pub(super) fn sacked(&self) -> u32 {
        self.tally.sacked
    }

    pub(super) fn resent(&self) -> u32 {
        self.tally.resent + self.tally.doubled
    }

    /// Those marked lost, whether or not they have been sent again.
    pub(super) fn lost(&self) -> u32 {
        self.tally.waiting + self.tally.resent
    }

    pub(super) fn ever_lost(&self) -> u32 {
        self.tally.ever_lost
    }

    #[inline]
    pub(super) fn add(&mut self, block: SeqRange, at: Nanos, continues_burst: bool, rate_stamp: u32) {
        self.tally.transmissions += 2;
        let (SeqRange { start, end }, count) = (block, self.tally.transmissions);
        let fate = Fate::InFlight;
        self.segments.push(SentSegment { start, end, at, count, fate, was_resent: false, continues_burst, rate_stamp });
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
        if let Fate::Lost(_) = sent.fate {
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
        let lost = |(index, sent): (usize, &SentSegment)| match sent.fate {
            Fate::Lost(reason) => Some((index, reason)),
            _ => None,
        };
        (self.tally.waiting > 0).then(|| self.segments[self.head..].iter().enumerate().skip(index).find_map(lost))?
    }

    /// Takes off all that `ack` covers, if those are some first transmissions and nothing else. Returns how many, with
    /// the first and the last.
    #[inline]
    pub(super) fn pop_originals(&mut self, ack: Seq) -> Option<(u32, &SentSegment, &SentSegment)> {
        let segments = self.segments.get(self.head..)?;
        let (mut count, first) = (0, segments.first()?);
        for sent in segments {
            if sent.end > ack || sent.was_resent || !matches!(sent.fate, Fate::InFlight) {
                break;
            }
            count += 1;
            if sent.end == ack {
                self.head += count as usize;
                return Some((count, first, sent));
            }
        }
        None
    }

    /// Takes the first segment off, if `ack` covers it.
    #[inline]
    pub(super) fn pop_acknowledged(&mut self, ack: Seq) -> Option<SentSegment> {
        let first = self.segments.get_mut(self.head)?;
        if first.end > ack {
            first.start = first.start.max(ack);
            return None;
        }
        let sent = *first;
        self.tally.change(first, Fate::InFlight);
        self.head += 1;
        Some(sent)
    }

    /// Marks what `block` covers, and tells `on_new` of each segment that was not marked before.
    #[inline]
    pub(super) fn mark_sacked(&mut self, block: SeqRange, mut on_new: impl FnMut(&SentSegment)) {
        let segments = &mut self.segments[self.head..];
        // A handshake has so few that a search by halves would only mislead the processor.
        let first = if segments.len() > 32 { segments.partition_point(|sent| sent.start < block.start) } else { 0 };
        for sent in segments[first..].iter_mut().take_while(|sent| sent.end <= block.end) {
            if !matches!(sent.fate, Fate::Sacked) && sent.start >= block.start {
                on_new(sent);
                self.tally.change(sent, Fate::Sacked);
            }
        }
    }

    /// Without SACK, each duplicate ACK stands for some segment that arrived (tcp_limit_reno_sacked).
    pub(super) fn set_duplicates(&mut self, count: u32) {
        self.tally.sacked = count.min(self.outstanding().saturating_sub(self.lost().max(1)));
    }

    /// tcp_newreno_mark_lost.
    pub(super) fn mark_first_lost(&mut self) {
        if let Some(first) = self.segments.get_mut(self.head).filter(|first| first.fate == Fate::InFlight) {
            self.tally.change(first, Fate::Lost(Resend::Fast));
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

    /// Marks what was sent before a delivered segment and is overdue by `patience`.
    /// Returns how long the others of those have left (tcp_rack_detect_loss).
    pub(super) fn mark_overtaken(&mut self, now: Nanos, patience: Nanos) -> Option<Nanos> {
        let mut longest = None;
        for sent in &mut self.segments[self.head..] {
            if sent.order() < self.rack.order && matches!(sent.fate, Fate::InFlight | Fate::Resent | Fate::Doubled) {
                match (sent.at + self.rack.rtt + patience).saturating_sub(now) {
                    Nanos::ZERO => self.tally.change(sent, Fate::Lost(Resend::Fast)),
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
                self.tally.change(sent, Fate::Lost(Resend::Timeout));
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
                self.tally.change(self.segments.push_mut(piece), Fate::Lost(Resend::PathMtu));
            }
        }
    }

    /// Takes back all loss marks. What was sent again stays in flight (tcp_undo_cwnd_reduction).
    pub(super) fn unmark_lost(&mut self) {
        for sent in self.segments[self.head..].iter_mut() {
            match sent.fate {
                Fate::Lost(_) => self.tally.change(sent, Fate::InFlight),
                Fate::Resent => self.tally.change(sent, Fate::Doubled),
                _ => {}
            }
        }
    }
}

impl SegmentCounts {
    #[inline]
    fn change(&mut self, sent: &mut SentSegment, fate: Fate) {
        if let Some(count) = self.count_of(sent.fate) {
            *count -= 1;
        }
        if let Some(count) = self.count_of(fate) {
            *count += 1;
        }
        self.ever_lost +=
            u32::from(matches!((sent.fate, fate), (Fate::InFlight | Fate::Resent | Fate::Doubled, Fate::Lost(_))));
        sent.fate = fate;
    }

    #[inline]
    fn count_of(&mut self, fate: Fate) -> Option<&mut u32> {
        match fate {
            Fate::InFlight => None,
            Fate::Sacked => Some(&mut self.sacked),
            Fate::Lost(_) => Some(&mut self.waiting),
            Fate::Resent => Some(&mut self.resent),
            Fate::Doubled => Some(&mut self.doubled),
        }
    }
}
