//! The sending half: cutting writes into segments, and the timer that guards them.

use super::{
    Opened,
    congestion::Congestion,
    receiver::Receiver,
    recovery::{Recovery, RecoveryState},
    rtt::TcpRtt,
    scoreboard::Scoreboard,
    timer::{JIFFY, WheelTimer},
    wire::{Moment, Output, Segment, Seq, SeqRange, Stamp},
};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        network::{DEFAULT_MSS, Host},
        sim::link::Link,
        trace::Resend,
    },
};

/// TCP_TIMEOUT_MIN_US: slack on the probe and reordering timers.
pub(super) const TIMER_SLACK: Nanos = Nanos::millis(2);
/// How soon an ACK must be due for a part-filled burst to wait for it (tcp_tso_should_defer).
const BURST_WAIT: Nanos = Nanos::millis(1);

pub(super) struct Sender {
    host: Host,
    pub(super) has_sack: bool,
    interface_mss: Seq,
    pub(super) stream: Outgoing,
    pub(super) scoreboard: Scoreboard,
    pub(super) rtt: TcpRtt,
    pub(super) congestion: Congestion,
    pub(super) recovery: Recovery,
    pub(super) timer: Timer,
    /// Set while the socket's own clock is behind: it stamps what is sent again.
    pub(super) stale_clock: Option<Moment>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Outgoing {
    pub(super) acked: Seq,
    pub(super) next: Seq,
    written: Seq,
    is_closed: bool,
    pub(super) window_end: Seq,
    pub(super) largest_window: Seq,
    pub(super) mss: Seq,
    /// The end of the last short segment, for Minshall's form of Nagle's rule.
    short_end: Seq,
    last_sent: Nanos,
}

/// The retransmission, probe and reordering timers share one slot; pacing has its own.
#[derive(Clone, Copy)]
pub(super) struct Timer {
    pub(super) kind: TimerKind,
    wheel: WheelTimer,
    pacing: Nanos,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TimerKind {
    Retransmission,
    TailProbe,
    Reordering,
}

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

impl Timer {
    const IDLE: Self = Self { kind: TimerKind::Retransmission, wheel: WheelTimer::OFF, pacing: Nanos::NEVER };
}

impl Sender {
    pub(super) fn new(host: Host, mss: Bytes, has_sack: bool) -> Self {
        Self {
            host,
            has_sack,
            interface_mss: mss.0 as Seq,
            stream: Outgoing::default(),
            scoreboard: Scoreboard::new(),
            rtt: TcpRtt::unknown(host.tcp.min_rto),
            congestion: Congestion::new(),
            recovery: Recovery::default(),
            timer: Timer::IDLE,
            stale_clock: None,
        }
    }

    pub(super) fn establish(&mut self, opened: Opened, now: Nanos) {
        // A segment is at most half of the peer's window, unless that is tiny (tcp_bound_to_half_wnd).
        let window = opened.peer_window;
        let mss = self.interface_mss.min(if window > DEFAULT_MSS.0 as Seq { window / 2 } else { window });
        self.stream =
            Outgoing { window_end: window, largest_window: window, mss, last_sent: now, ..Outgoing::default() };
        self.scoreboard.clear();
        self.rtt = TcpRtt::unknown(self.host.tcp.min_rto);
        if let Some(sample) = opened.rtt {
            self.rtt.sample(sample, 0, 0);
        }
        let window = if opened.is_congested { 1 } else { self.host.initcwnd.0 };
        self.congestion.start(self.host.congestion_control, window, self.rtt.smoothed);
        (self.recovery, self.timer) = (Recovery::default(), Timer::IDLE);
    }

    pub(super) fn rtt(&self) -> &TcpRtt {
        &self.rtt
    }

    /// Unsent bytes of one write join the next (tcp_sendmsg).
    #[inline]
    pub(super) fn append(&mut self, bytes: Bytes, now: Nanos) {
        let idle = now - self.stream.last_sent;
        if self.scoreboard.outstanding() == 0 && idle > self.rtt.timeout {
            self.congestion.restart_after_idle(((idle.0 - 1) / self.rtt.timeout.0) as u32, self.host.initcwnd.0);
        }
        if self.stream.written - self.stream.next < self.stream.mss {
            self.congestion.note_application_limit(self.scoreboard.in_flight());
        }
        self.stream.written += bytes.0 as Seq;
    }

    pub(super) fn close(&mut self) {
        self.stream.written += 1;
        self.stream.is_closed = true;
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.stream.next < self.stream.written
    }

    /// The end of a write. A buffer holds half of the peer's largest window at most (tcp_xmit_size_goal).
    #[inline]
    pub(super) fn push_write(&mut self, receiver: &mut Receiver, link: &mut Link<Segment>) {
        let is_filled = self.stream.written - self.stream.next > self.stream.largest_window / 2;
        self.send_new(if is_filled { Push::Filled } else { Push::Usual }, receiver, link);
    }

    /// tcp_write_xmit. Returns whether anything left.
    #[inline(never)]
    pub(super) fn send_new(&mut self, push: Push, receiver: &mut Receiver, link: &mut Link<Segment>) -> bool {
        let out = &mut Output::new(receiver, link);
        let (before, first) = (self.scoreboard.outstanding(), self.stream.next);
        let mut is_limited = false;
        while self.has_unsent() && !self.is_paced(out.now()) {
            let Some(length) = self.next_burst(push, out.now(), &mut is_limited) else { break };
            self.send_burst(length, out);
            if push == Push::Probe {
                break;
            }
        }
        let sent = self.scoreboard.outstanding() - before;
        is_limited |= self.scoreboard.in_flight() >= self.congestion.window;
        if sent > 0 || is_limited {
            let Outgoing { acked, next, .. } = self.stream;
            self.congestion.note_use(is_limited, self.scoreboard.outstanding(), acked, next);
        }
        if sent > 0 {
            self.recovery.note_sent(sent);
            out.receiver.note_data_sent(self.stream.next, out.now());
            let may_probe = push != Push::Probe && self.schedule_probe(out.now(), false);
            if !may_probe && (before == 0 || self.timer.kind == TimerKind::TailProbe) {
                self.rearm(out.now());
            }
        }
        self.stream.next > first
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
            // tcp_cwnd_test keeps a burst to half the window.
            length = unsent.min(room).min(most.min(self.congestion.window / 2).max(1) * mss);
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
        let oldest = self.scoreboard.oldest();
        let is_ack_near =
            oldest.is_some_and(|sent| sent.at + self.rtt.smoothed <= now + BURST_WAIT.min(self.rtt.smoothed / 2));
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

    #[inline(always)]
    fn transmit(&mut self, block: SeqRange, is_pushed: bool, resend: Option<Resend>, stamp: Stamp, out: &mut Output) {
        let is_last = block.end == self.stream.written;
        let (is_fin, is_pushed) = (is_last && self.stream.is_closed, is_last || is_pushed);
        let SeqRange { start, end } = block;
        out.send_data(Segment { start, end, stamp, is_fin, is_pushed, ..Segment::default() }, resend);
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

    /// Whether pacing holds the next segment back; if so, its timer is set (tcp_pacing_check).
    #[inline]
    pub(super) fn is_paced(&mut self, now: Nanos) -> bool {
        let release = self.congestion.release_time;
        if release > now {
            self.timer.pacing = self.timer.pacing.min(release);
        }
        release > now
    }

    /// tcp_reset_xmit_timer: the time for which pacing holds the next segment does not count.
    #[inline]
    pub(super) fn set_timer(&mut self, kind: TimerKind, now: Nanos, mut timeout: Nanos) {
        if self.congestion.release_time > now && kind != TimerKind::Reordering {
            timeout += JIFFY * ((self.congestion.release_time - now).0 / JIFFY.0);
        }
        (self.timer.kind, self.timer.wheel) = (kind, WheelTimer::after(now, timeout));
    }

    /// tcp_schedule_loss_probe (RFC 8985, 7.2). `is_fresh`: an ACK has just restarted the time-out.
    #[inline]
    pub(super) fn schedule_probe(&mut self, now: Nanos, is_fresh: bool) -> bool {
        let Some(oldest) = self.scoreboard.oldest() else { return false };
        if self.recovery.phase != RecoveryState::Open || !self.has_sack {
            return false;
        }
        // A lone segment may have to wait for a delayed ACK.
        let slack = if self.scoreboard.outstanding() == 1 { self.host.tcp.min_rto } else { TIMER_SLACK };
        let probe = if self.rtt.smoothed == Nanos::ZERO { Nanos::secs(1) } else { self.rtt.smoothed * 2 + slack };
        let left = if is_fresh { self.rtt.timeout } else { (oldest.at + self.rtt.timeout).saturating_sub(now) };
        self.set_timer(TimerKind::TailProbe, now, if left == Nanos::ZERO { probe } else { probe.min(left) });
        true
    }

    /// tcp_rearm_rto: time spent under another kind of timer counts towards the time-out.
    #[inline]
    pub(super) fn rearm(&mut self, now: Nanos) {
        let Some(oldest) = self.scoreboard.oldest() else {
            (self.timer.kind, self.timer.wheel) = (TimerKind::Retransmission, WheelTimer::OFF);
            return;
        };
        let since = if self.timer.kind == TimerKind::Retransmission { now } else { oldest.at };
        self.set_timer(TimerKind::Retransmission, now, (since + self.rtt.timeout).saturating_sub(now).max(Nanos(1)));
    }

    #[inline]
    pub(super) fn deadline(&self) -> Nanos {
        self.timer.wheel.due.min(self.timer.pacing)
    }

    pub(super) fn is_due(&mut self, out: &mut Output) -> bool {
        self.timer.pacing <= out.now() || self.timer.wheel.fires(out)
    }

    pub(super) fn has_given_up(&self, now: Nanos) -> bool {
        self.recovery.stalled_since.is_some_and(|since| now - since >= self.host.tcp.retransmission_limit)
    }

    pub(super) fn expire(&mut self, out: &mut Output) {
        if self.timer.pacing <= out.now() {
            self.timer.pacing = Nanos::NEVER;
            self.retransmit_lost(out);
            if self.has_unsent() {
                self.send_new(Push::Usual, out.receiver, out.link);
            }
            return;
        }
        match self.timer.kind {
            TimerKind::Retransmission => self.on_timeout(out),
            TimerKind::TailProbe => self.send_probe(out),
            TimerKind::Reordering => self.on_reordering_timeout(out),
        }
    }
}
