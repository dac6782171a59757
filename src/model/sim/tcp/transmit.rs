//! Cutting writes into segments, and putting them on the link (tcp_write_xmit).

use super::{
    prediction,
    receiver::Receiver,
    recovery::RecoveryState,
    sender::{Outgoing, Sender, TimerKind},
    wire::{Output, Segment, Seq, SeqRange, Stamp},
};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        sim::{link::Link, rarely},
        trace::Resend,
    },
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

    /// Returns whether anything left.
    #[inline(never)]
    pub(super) fn send_new(&mut self, push: Push, receiver: &mut Receiver, link: &mut Link<Segment>) -> bool {
        let Outgoing { next, written, is_closed, window_end, mss, .. } = self.stream;
        let is_plain = !(self.host.nagle || is_closed || self.congestion.is_bbr() || receiver.has_blocks());
        let fits = matches!(push, Push::Usual | Push::Filled) && next < written && written <= window_end;
        if rarely(!(is_plain && fits && prediction::is_on())) {
            return self.send_bursts(push, receiver, link);
        }
        // The usual case: only the congestion window limits what `send_bursts` would send.
        match self.congestion.window.saturating_sub(self.scoreboard.in_flight()) {
            0 => self.note_round(push, self.scoreboard.outstanding(), 0, true, &mut Output::new(receiver, link)),
            free if written - next <= mss => self.send_single(free, receiver, link),
            free => self.send_train(push, free, receiver, link),
        }
    }

    /// Here and below, the congestion window has `free` segments.
    #[inline(never)]
    fn send_single(&mut self, free: u32, receiver: &mut Receiver, link: &mut Link<Segment>) -> bool {
        let (out, before) = (&mut Output::new(receiver, link), self.scoreboard.outstanding());
        let Outgoing { next: start, written: end, .. } = self.stream;
        self.advance_to(end, out.now());
        self.scoreboard.add(SeqRange { start, end }, out.now(), false, 0);
        let header = out.header();
        out.queue(Segment { start, end, is_pushed: true, ..header }, Bytes::ZERO);
        self.note_round(Push::Usual, before, 1, free == 1, out)
    }

    #[inline(never)]
    fn send_train(&mut self, push: Push, free: u32, receiver: &mut Receiver, link: &mut Link<Segment>) -> bool {
        let (Outgoing { next, written, window_end, mss, .. }, now) = (self.stream, link.now());
        let most = self.congestion.burst_segments(&self.rtt, mss);
        let room = (window_end - next).min(free.saturating_mul(mss));
        let (length, burst) = ((written - next).min(room), self.congestion.within_half_window(most));
        let has_room = length <= burst * mss && room >= most * mss;
        if rarely(!has_room && self.is_ack_near(self.scoreboard.oldest().map_or(now, |sent| sent.at), now)) {
            return self.send_bursts(push, receiver, link);
        }
        let (out, before) = (&mut Output::new(receiver, link), self.scoreboard.outstanding());
        let (last, count) = (next + length, (length - 1) / mss + 1);
        self.advance_to(last, now);
        // Each as a full segment, with its place in its burst from 1. The last is then cut to length.
        let segments = || {
            let (mut end, mut place) = (next, burst);
            (0..count).map(move |_| {
                (end, place) = (end + mss, if place == burst { 1 } else { place + 1 });
                (SeqRange { start: end - mss, end }, place)
            })
        };
        self.scoreboard.add_all(segments().map(|(block, place)| (block, place > 1)), now);
        let continues_burst = self.scoreboard.cut_last(last);
        let (header, ip_bytes) = (out.header(), out.receiver.format.headers() * count.into() + Bytes(length.into()));
        let pushed = if burst > 1 { burst } else { 0 };
        let segment = |(SeqRange { start, end }, place)| Segment { start, end, is_pushed: place == pushed, ..header };
        if let Some(tail) = out.link.queue_all(segments().map(segment), ip_bytes) {
            (tail.end, tail.is_pushed) = (last, continues_burst || last == written);
        }
        self.note_round(Push::Usual, before, count, count >= free, out)
    }

    /// New data leaves up to `end`.
    #[inline(always)]
    fn advance_to(&mut self, end: Seq, now: Nanos) {
        if self.scoreboard.in_flight() == 0 {
            self.congestion.resume(now - self.stream.last_sent, now);
        }
        (self.stream.next, self.stream.last_sent) = (end, now);
    }

    #[inline(never)]
    fn send_bursts(&mut self, push: Push, receiver: &mut Receiver, link: &mut Link<Segment>) -> bool {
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
        self.note_round(push, before, self.scoreboard.outstanding() - before, is_limited, out)
    }

    /// The end of tcp_write_xmit, which has added `sent` segments to those outstanding `before`. Returns whether any.
    #[inline(always)]
    fn note_round(&mut self, push: Push, before: u32, sent: u32, is_limited: bool, out: &mut Output) -> bool {
        let Outgoing { acked, next, .. } = self.stream;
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
        let is_ack_near = self.scoreboard.oldest().is_some_and(|sent| self.is_ack_near(sent.at, now));
        let is_busy = now <= last_sent + BURST_WAIT;
        self.recovery.phase < RecoveryState::Recovery && is_busy && room < third_of_window && is_ack_near && !is_closed
    }

    #[inline]
    fn is_ack_near(&self, oldest: Nanos, now: Nanos) -> bool {
        oldest + self.rtt.smoothed <= now + BURST_WAIT.min(self.rtt.smoothed / 2)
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

    #[inline(always)]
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
