//! The congestion window, counted in segments whatever their size.

mod bbr;
mod cubic;

use bbr::{Bbr, RateStamp};
use cubic::Cubic;

use super::{recovery::RecoveryState, rtt::TcpRtt, wire::Seq};
use crate::{base::units::Nanos, model::network::CongestionControl};

/// TCP_INFINITE_SSTHRESH.
const NO_THRESHOLD: u32 = u32::MAX / 2;
/// The largest buffer that goes to a device in one piece (GSO_LEGACY_MAX_SIZE).
const MAX_BURST: u32 = 65_536;
/// A burst holds what the pacing rate sends in 1/1024 s (sk_pacing_shift).
const BURST_TIME: Nanos = Nanos(1_000_000_000 >> 10);
/// net.ipv4.tcp_min_tso_segs.
const MIN_BURST: u32 = 2;
/// A burst's allowance halves with each so much of the round trip (net.ipv4.tcp_tso_rtt_log), until nothing is left.
const ALLOWANCE_HALF_LIFE: Nanos = Nanos::micros(512);
const NO_ALLOWANCE: Nanos = Nanos(ALLOWANCE_HALF_LIFE.0 * (MAX_BURST.ilog2() as u64 + 1));

pub(super) struct Congestion {
    pub(super) window: u32,
    threshold: u32,
    /// Segments acknowledged towards the next increase.
    credit: u32,
    /// The window and the threshold before the last loss.
    before: (u32, u32),
    usage: Usage,
    /// When pacing lets the next burst go. Only BBR paces without the fq queue.
    pub(super) release_time: Nanos,
    algorithm: Controller,
    /// Only BBR takes them.
    rate_stamps: Vec<RateStamp>,
}

/// With a tag of its own, which is quicker to test than one packed into a field.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Controller {
    Reno,
    Cubic(Cubic),
    Bbr(Bbr),
}

/// How much of the window was used in the last round trip (tcp_cwnd_validate).
#[derive(Clone, Copy, Default)]
struct Usage {
    is_limited: bool,
    most_outstanding: u32,
    round_end: Seq,
}

/// What one ACK means for the window.
#[derive(Clone, Copy)]
pub(super) struct AckProgress {
    pub(super) now: Nanos,
    pub(super) delivered: u32,
    pub(super) lost: u32,
    pub(super) in_flight: u32,
    pub(super) has_advanced: bool,
    pub(super) phase: RecoveryState,
    pub(super) rtt: Option<Nanos>,
    pub(super) least_rtt: Nanos,
    /// When the most recent of the delivered segments left, and its rate stamp.
    pub(super) newest: Option<(Nanos, u32)>,
    pub(super) acked: Seq,
    pub(super) next: Seq,
    pub(super) mss: Seq,
}

impl Congestion {
    pub(super) fn new() -> Self {
        let (usage, algorithm) = (Usage::default(), Controller::Reno);
        let (release_time, rate_stamps) = (Nanos::ZERO, Vec::new());
        Self { window: 0, threshold: 0, credit: 0, before: (0, 0), usage, release_time, algorithm, rate_stamps }
    }

    pub(super) fn start(&mut self, control: CongestionControl, window: u32, rtt: Nanos) {
        match control {
            CongestionControl::Reno => self.algorithm = Controller::Reno,
            CongestionControl::Cubic => self.algorithm = Controller::Cubic(Cubic::default()),
            CongestionControl::Bbr => self.algorithm = Controller::Bbr(Bbr::new(window, rtt)),
        }
        (self.window, self.threshold, self.before) = (window, NO_THRESHOLD, (window, NO_THRESHOLD));
        (self.credit, self.usage, self.release_time) = (0, Usage::default(), Nanos::ZERO);
        self.rate_stamps.clear();
    }

    #[inline]
    pub(super) fn is_bbr(&self) -> bool {
        matches!(self.algorithm, Controller::Bbr(_))
    }

    #[inline]
    pub(super) fn note_use(&mut self, is_limited: bool, outstanding: u32, acked: Seq, next: Seq) {
        let usage = self.usage;
        if acked >= usage.round_end || is_limited || (!usage.is_limited && outstanding > usage.most_outstanding) {
            self.usage = Usage { is_limited, most_outstanding: outstanding, round_end: next };
        }
    }

    /// The window grows only while it is the limit (tcp_is_cwnd_limited).
    #[inline]
    fn is_limit(&self) -> bool {
        self.usage.is_limited || self.window < self.threshold && self.window < 2 * self.usage.most_outstanding
    }

    /// tcp_current_ssthresh.
    fn remembered_threshold(&self) -> u32 {
        self.threshold.max(self.window / 2 + self.window / 4)
    }

    /// The first segment leaves after `idle`, which does not count towards CUBIC's growth (cubictcp_cwnd_event_tx_start).
    #[inline]
    pub(super) fn resume(&mut self, idle: Nanos, now: Nanos) {
        if let Controller::Cubic(cubic) = &mut self.algorithm {
            cubic.skip(idle, now);
        }
    }

    #[inline]
    pub(super) fn on_ack(&mut self, progress: &AckProgress) {
        match &mut self.algorithm {
            Controller::Bbr(bbr) => {
                return self.window = bbr.window_after(*progress, &self.rate_stamps, self.window);
            }
            Controller::Cubic(cubic) => {
                if cubic.should_leave_slow_start(progress, self.window, self.threshold) {
                    self.threshold = self.window;
                }
            }
            Controller::Reno => {}
        }
        if progress.has_advanced && progress.phase != RecoveryState::Recovery && self.is_limit() {
            self.grow(progress.delivered, progress.now);
        }
    }

    /// tcp_slow_start, then tcp_cong_avoid_ai.
    #[inline]
    fn grow(&mut self, delivered: u32, now: Nanos) {
        if self.window + delivered <= self.threshold {
            return self.window += delivered;
        }
        self.grow_slowly(delivered, now);
    }

    fn grow_slowly(&mut self, delivered: u32, now: Nanos) {
        let doubling = self.threshold.saturating_sub(self.window);
        let Some(rest @ 1..) = delivered.checked_sub(doubling) else { return };
        self.window += doubling;
        let price = match &mut self.algorithm {
            Controller::Cubic(cubic) => cubic.acks_per_increase(self.window, rest, now),
            _ => self.window,
        };
        if self.credit >= price {
            (self.credit, self.window) = (0, self.window + 1);
        }
        self.credit += rest;
        self.window += self.credit / price;
        self.credit %= price;
    }

    /// Sets the threshold at the start of an episode. `phase` is the one that ends.
    pub(super) fn on_loss(&mut self, phase: RecoveryState) {
        self.before = (self.window, self.remembered_threshold());
        self.credit = 0;
        match &mut self.algorithm {
            Controller::Reno => self.threshold = (self.window / 2).max(2),
            Controller::Cubic(cubic) => self.threshold = cubic.threshold_after_loss(self.window),
            Controller::Bbr(bbr) => bbr.save_window(self.window, phase),
        }
    }

    pub(super) fn on_timeout(&mut self, in_flight: u32) {
        (self.window, self.credit) = (in_flight + 1, 0);
        match &mut self.algorithm {
            Controller::Reno => {}
            Controller::Cubic(cubic) => *cubic = Cubic::default(),
            Controller::Bbr(bbr) => bbr.on_timeout(),
        }
    }

    /// The window that recovery aims for and the one that it started from; BBR steers by itself.
    pub(super) fn reduction(&self) -> Option<(u32, u32)> {
        (!self.is_bbr()).then_some((self.threshold, self.before.0))
    }

    pub(super) fn end_reduction(&mut self) {
        if let Some((target, _)) = self.reduction() {
            self.window = target;
        }
    }

    pub(super) fn undo(&mut self) {
        if self.reduction().is_some() {
            (self.window, self.threshold) = (self.window.max(self.before.0), self.threshold.max(self.before.1));
        }
    }

    /// Halves the window for each time-out that passed in silence (RFC 2861; tcp_cwnd_restart).
    pub(super) fn restart_after_idle(&mut self, timeouts: u32, initial: u32) {
        if self.reduction().is_some() {
            self.threshold = self.remembered_threshold();
            self.window = self.window.unbounded_shr(timeouts).max(initial.min(self.window));
        }
    }

    /// The segments that leave in one buffer (tcp_tso_autosize, with tcp_update_pacing_rate).
    #[inline]
    pub(super) fn burst_segments(&self, rtt: &TcpRtt, mss: Seq) -> u32 {
        let is_slow = BURST_TIME * 2 * self.window.into() < rtt.smoothed && !self.is_bbr();
        if is_slow && rtt.least >= NO_ALLOWANCE { MIN_BURST } else { self.larger_burst(rtt, mss) }
    }

    /// tcp_cwnd_test keeps a burst to half the window.
    #[inline]
    pub(super) fn within_half_window(&self, segments: u32) -> u32 {
        segments.min(self.window / 2).max(1)
    }

    fn larger_burst(&self, rtt: &TcpRtt, mss: Seq) -> u32 {
        let (paced, least) = match &self.algorithm {
            Controller::Bbr(bbr) => bbr.burst_segments(mss),
            _ => {
                let percent = if self.window < self.threshold / 2 { 200 } else { 120 };
                let time = BURST_TIME * u64::from(self.window) * percent / 100;
                (
                    if time < rtt.smoothed { 0 } else { (time.0 / rtt.smoothed.0.max(1)).min(MAX_BURST.into()) as u32 },
                    MIN_BURST,
                )
            }
        };
        // A near peer gets more.
        let allowance = MAX_BURST.unbounded_shr((rtt.least.0 / ALLOWANCE_HALF_LIFE.0).min(32) as u32);
        (paced + allowance / mss).min(MAX_BURST / mss).max(least)
    }

    #[inline]
    pub(super) fn note_paced(&mut self, bytes: Seq, segments: u32, mss: Seq, now: Nanos) {
        if let Controller::Bbr(bbr) = &mut self.algorithm {
            self.release_time = bbr.release_after(self.release_time, bytes, segments, mss, now);
        }
    }

    #[inline]
    pub(super) fn rate_stamp(&mut self, outstanding: u32, now: Nanos) -> u32 {
        let Controller::Bbr(bbr) = &mut self.algorithm else { return 0 };
        self.rate_stamps.push(bbr.stamp(outstanding, now));
        self.rate_stamps.len() as u32 - 1
    }

    /// The application writes with nothing queued (tcp_rate_check_app_limited).
    #[inline]
    pub(super) fn note_application_limit(&mut self, in_flight: u32) {
        if let Controller::Bbr(bbr) = &mut self.algorithm
            && in_flight < self.window
        {
            bbr.note_application_limit(in_flight);
        }
    }
}
