//! The sending half: what has been written, and the timer that guards it.

use super::{
    Opened,
    congestion::Congestion,
    recovery::{Recovery, RecoveryState},
    rtt::TcpRtt,
    scoreboard::Scoreboard,
    timer::{JIFFY, WheelTimer},
    transmit::Push,
    wire::{Moment, Output, Seq},
};
use crate::{
    base::units::{Bytes, Nanos},
    model::network::{DEFAULT_MSS, Host, Network, Side},
};

/// TCP_TIMEOUT_MIN_US: slack on the probe and reordering timers.
pub(super) const TIMER_SLACK: Nanos = Nanos::millis(2);

pub(super) struct Sender {
    pub(super) host: Host,
    pub(super) has_sack: bool,
    interface_mss: Seq,
    pub(super) stream: Outgoing,
    pub(super) scoreboard: Scoreboard,
    pub(super) rtt: TcpRtt,
    pub(super) congestion: Congestion,
    pub(super) recovery: Recovery,
    pub(super) timer: Timer,
    /// When the socket last read its clock. Only a path with a narrow hop has a use for that.
    pub(super) last_event: Option<Moment>,
    /// Set while the socket's own clock is behind: it stamps what is sent again.
    pub(super) stale_clock: Option<Moment>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Outgoing {
    pub(super) acked: Seq,
    pub(super) next: Seq,
    pub(super) written: Seq,
    pub(super) is_closed: bool,
    pub(super) window_end: Seq,
    pub(super) largest_window: Seq,
    pub(super) mss: Seq,
    /// The end of the last short segment, for Minshall's form of Nagle's rule.
    pub(super) short_end: Seq,
    pub(super) last_sent: Nanos,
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

impl Timer {
    const IDLE: Self = Self { kind: TimerKind::Retransmission, wheel: WheelTimer::OFF, pacing: Nanos::NEVER };
}

impl Sender {
    #[inline]
    pub(super) fn new(side: Side, network: &Network) -> Self {
        let host = network.hosts[side];
        Self {
            host,
            has_sack: network.has_sack(),
            interface_mss: network.mss().0 as Seq,
            stream: Outgoing::default(),
            scoreboard: Scoreboard::new(),
            rtt: TcpRtt::unknown(host.tcp.min_rto),
            congestion: Congestion::new(),
            recovery: Recovery::default(),
            timer: Timer::IDLE,
            last_event: network.path_mtu.map(|_| Moment::default()),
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

    #[inline]
    pub(super) fn read_clock(&mut self, now: Nanos) {
        if self.last_event.is_some() {
            self.last_event = Some(self.scoreboard.moment(now));
        }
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
        let mut probe = self.rtt.smoothed * 2 + slack;
        if self.rtt.smoothed == Nanos::ZERO {
            probe = Nanos::secs(1);
        }
        let left = if is_fresh { self.rtt.timeout } else { (oldest.at + self.rtt.timeout).saturating_sub(now) };
        if left < probe && left > Nanos::ZERO {
            probe = left;
        }
        self.set_timer(TimerKind::TailProbe, now, probe);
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
