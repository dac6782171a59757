//! Cutting writes into segments, and putting them on the link (tcp_write_xmit).

use super::{
    receiver::Receiver,
    recovery::RecoveryState,
    sender::{Outgoing, Sender, TimerKind},
    wire::{Output, Segment, Seq, SeqRange, Stamp},
};
use crate::{
    base::units::Nanos,
    model::{sim::link::Link, trace::Resend},
};

/// How soon an ACK must be due for a part-filled burst to wait for it (tcp_tso_should_defer).
const BURST_WAIT: Nanos = Nanos::millis(1);

/// Why new data is being sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Push {
    Usual,
    /// A write has filled a buffer, which leaves at once: Nagle's rule holds only for the write's end (tcp_push_one).
    Filled,
    /// To find out whether a time-out was needless: Nagle's rule does not hold.
    AfterTimeout,
    /// One segment as a tail loss probe, whatever the congestion window.
    Probe,
}

impl Sender {
    /// The end of a write. A buffer holds half of the peer's largest window at most (tcp_xmit_size_goal).
    #[inline]
    pub(super) fn push_write(&mut self, receiver: &mut Receiver, link: &mut Link<Segment>) {
        let is_filled = self.stream.written - self.stream.next > self.stream.largest_window / 2;
        self.send_new(if is_filled { Push::Filled } else { Push::Usual }, receiver, link);
    }

    /// Returns whether anything was sent.
    pub(super) fn send_new(&mut self, push: Push, receiver: &mut Receiver, link: &mut Link<Segment>) -> bool {
        let out = &mut Output::new(receiver, link);
        let (before, mut is_limited) = (self.scoreboard.outstanding(), false);
        while self.has_unsent() && !self.is_paced(out.now()) {
            let Some(length) = self.next_burst(push, out.now(), &mut is_limited) else { break };
            self.send_burst(length, out);
            if push == Push::Probe {
                break;
            }
        }
        is_limited |= self.scoreboard.in_flight() >= self.congestion.window;
        let (Outgoing { acked, next, .. }, sent) = (self.stream, self.scoreboard.outstanding() - before);
        if sent > 0 || is_limited {
            self.congestion.note_use(is_limited, before + sent, acked, next);
        }
        if sent > 0 {
            self.recovery.note_sent(sent);
            out.receiver.note_data_sent(next, out.now());
            let may_probe = push != Push::Probe && self.schedule_probe(out.now(), false);
            if !may_probe && (before == 0 || self.timer.kind == TimerKind::TailProbe) {
                self.rearm(out.now());
            }
        }
        sent > 0
    }

    /// How much may leave in one buffer, which the device then cuts into segments.
    /// A wait for more room in the congestion window sets `is_limited`.
    #[inline]
    fn next_burst(&self, push: Push, now: Nanos, is_limited: &mut bool) -> Option<Seq> {
        let Outgoing { acked, next, written, is_closed, window_end, mss, short_end, .. } = self.stream;
        let free = self.congestion.window.saturating_sub(self.scoreboard.in_flight());
        let (unsent, offered) = (written - next - Seq::from(is_closed), window_end.saturating_sub(next));
        if (free == 0 && push != Push::Probe) || unsent.min(mss) > offered {
            return None;
        }
        let mut length = unsent.min(mss);
        if unsent > mss && push != Push::Probe {
            let most = self.congestion.burst_segments(&self.rtt, mss);
            let room = offered.min(free.saturating_mul(mss));
            if room < most * mss && push != Push::Filled && self.should_wait_for_room(room, now) {
                *is_limited = room < offered && room <= unsent;
                return None;
            }
            length = unsent.min(room).min(self.congestion.within_half_window(most) * mss);
        }
        // tcp_nagle_check: a short segment waits while an earlier short one is unacknowledged.
        let may_hold = push == Push::Usual || push == Push::Filled && length == unsent;
        if self.host.nagle && may_hold && short_end > acked && !is_closed {
            return Some(length - length % mss).filter(|&length| length > 0);
        }
        Some(length + Seq::from(is_closed && length == unsent))
    }

    /// tcp_tso_should_defer: in the midst of sending, wait for an imminent ACK to make room for a whole burst.
    fn should_wait_for_room(&self, room: Seq, now: Nanos) -> bool {
        let Outgoing { acked, window_end, mss, is_closed, last_sent, .. } = self.stream;
        let third_of_window = (window_end - acked).min(self.congestion.window.saturating_mul(mss)) / 3;
        let soon = now + BURST_WAIT.min(self.rtt.smoothed / 2);
        let is_ack_near = self.scoreboard.oldest().is_some_and(|sent| sent.at + self.rtt.smoothed <= soon);
        let is_busy = now <= last_sent + BURST_WAIT;
        self.recovery.phase < RecoveryState::Recovery && is_busy && room < third_of_window && is_ack_near && !is_closed
    }

    #[inline]
    fn send_burst(&mut self, length: Seq, out: &mut Output) {
        let Outgoing { next: first, written, is_closed, mss, .. } = self.stream;
        let (last, now) = (first + length, out.now());
        if self.scoreboard.in_flight() == 0 {
            self.congestion.resume(now - self.stream.last_sent, now);
        }
        let rate_stamp = self.congestion.rate_stamp(self.scoreboard.outstanding(), now);
        let (mut start, mut count) = (first, 0);
        while start < last {
            let is_last = last - start <= mss + Seq::from(is_closed && last == written);
            let block = SeqRange { start, end: if is_last { last } else { start + mss } };
            self.scoreboard.add(block, now, start > first, rate_stamp);
            // The last segment of a burst of several carries PSH too (__tcp_transmit_skb).
            self.transmit(block, is_last && start > first, None, out.stamp(), out);
            (start, count) = (block.end, count + 1);
        }
        (self.stream.next, self.stream.last_sent) = (last, now);
        if length < count * mss {
            self.stream.short_end = last;
        }
        self.congestion.note_paced(length, count, mss, now);
    }

    #[inline]
    fn transmit(&mut self, block: SeqRange, is_pushed: bool, resend: Option<Resend>, stamp: Stamp, out: &mut Output) {
        let is_last = block.end == self.stream.written;
        let (is_fin, is_pushed) = (is_last && self.stream.is_closed, is_last || is_pushed);
        let SeqRange { start, end } = block;
        out.send(Segment { start, end, stamp, is_fin, is_pushed, resend, ..Segment::default() });
    }

    /// The timestamp of a segment that is sent again now.
    pub(super) fn resend_stamp(&self, out: &Output) -> Stamp {
        self.stale_clock.map_or(out.stamp(), |moment| out.receiver.format.stamp((moment.at.0 / 1_000_000) as u32))
    }

    /// Sends the unacknowledged segment at `index` again.
    pub(super) fn retransmit(&mut self, index: usize, reason: Resend, out: &mut Output) {
        self.scoreboard.collapse(index, self.stream.mss);
        let rate_stamp = self.congestion.rate_stamp(self.scoreboard.outstanding(), out.now());
        // Pacing stamps a segment with its own, later time (__tcp_transmit_skb).
        let stale = self.stale_clock.filter(|moment| moment.at >= self.congestion.release_time);
        let block = self.scoreboard.resend(index, out.now(), stale, rate_stamp);
        self.transmit(block, false, Some(reason), self.resend_stamp(out), out);
        self.stream.last_sent = out.now();
        out.receiver.note_data_sent(block.end, out.now());
        self.congestion.note_paced(block.end - block.start, 1, self.stream.mss, out.now());
    }
}
