//! BBR's start-up (tcp_bbr.c), with its delivery rate samples (tcp_rate.c) and the pacing that it turns on.
//!
//! Once the pipe is full it sends at the estimated rate. The gain cycles of later phases average to that.

use super::{AckProgress, BURST_TIME};
use crate::{
    base::units::Nanos,
    model::{
        network::UNPACED_SEGMENTS,
        sim::tcp::{recovery::RecoveryState, wire::Seq},
    },
};

/// 2 / ln 2, which doubles the rate in each round trip (bbr_high_gain).
const STARTUP_GAIN: f64 = 2.885;
/// bbr_cwnd_gain.
const STEADY_WINDOW_GAIN: f64 = 2.0;
/// Pacing stays 1% below the estimate (bbr_pacing_margin_percent).
const PACING_SHARE: f64 = 0.99;
/// The pipe is full after three rounds in which the rate rose by less than a quarter.
const GROWTH: f64 = 1.25;
const STALLED_ROUNDS: u32 = 3;
/// bbr_cwnd_min_target.
const MIN_WINDOW: u32 = 4;

/// Below this many bits a second a burst is one segment (bbr_min_tso_rate).
const PAIRED_RATE: f64 = 1.2e6;

/// The state of delivery when a segment left.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RateStamp {
    delivered: u32,
    is_application_limited: bool,
    delivered_at: Nanos,
    flight_start: Nanos,
}

/// Rates are in segments a nanosecond.
#[derive(Clone, Copy, Default)]
pub(super) struct Bbr {
    delivery: RateStamp,
    application_limit: u32,
    rate: f64,
    pacing_rate: f64,
    segments_sent: u32,
    round_end: u32,
    rate_to_beat: f64,
    stalled_rounds: u32,
    phase: RecoveryState,
    saved_window: u32,
    /// In the first round of recovery, one segment leaves for each that is delivered.
    is_conserving: bool,
}

impl Bbr {
    /// bbr_init_pacing_rate_from_rtt.
    pub(super) fn new(window: u32, rtt: Nanos) -> Self {
        let rtt = if rtt == Nanos::ZERO { Nanos::millis(1) } else { rtt };
        let pacing_rate = STARTUP_GAIN * PACING_SHARE * f64::from(window) / rtt.0 as f64;
        // The SYN counts as delivered.
        Self { pacing_rate, delivery: RateStamp { delivered: 1, ..RateStamp::default() }, ..Self::default() }
    }

    pub(super) fn stamp(&mut self, outstanding: u32, now: Nanos) -> RateStamp {
        if outstanding == 0 {
            (self.delivery.delivered_at, self.delivery.flight_start) = (now, now);
        }
        self.delivery
    }

    pub(super) fn note_application_limit(&mut self, in_flight: u32) {
        self.application_limit = self.delivery.delivered + in_flight;
        self.delivery.is_application_limited = true;
    }

    /// When the next burst may follow this one. Time spent idle shortens the gap by up to half
    /// (tcp_update_skb_after_send).
    pub(super) fn release_after(&mut self, release: Nanos, bytes: Seq, segments: u32, mss: Seq, now: Nanos) -> Nanos {
        let idle = now.saturating_sub(release);
        self.segments_sent += segments;
        if self.segments_sent < UNPACED_SEGMENTS {
            return release + idle;
        }
        let gap = Nanos((f64::from(bytes) / f64::from(mss) / self.pacing_rate) as u64);
        release + idle + gap - idle.min(gap / 2)
    }

    /// What the pacing rate puts in a burst, and the least.
    pub(super) fn burst_segments(&self, mss: Seq) -> (u32, u32) {
        let is_slow = self.pacing_rate * f64::from(mss) * 8e9 < PAIRED_RATE;
        (((self.pacing_rate * BURST_TIME.0 as f64) as u32).min(127), if is_slow { 1 } else { 2 })
    }

    /// bbr_save_cwnd.
    pub(super) fn save_window(&mut self, window: u32, phase: RecoveryState) {
        self.saved_window = if phase < RecoveryState::Recovery { window } else { self.saved_window.max(window) };
    }

    pub(super) fn on_timeout(&mut self) {
        (self.phase, self.rate_to_beat) = (RecoveryState::Loss, 0.0);
    }

    /// bbr_main.
    pub(super) fn window_after(&mut self, progress: AckProgress, stamps: &[RateStamp], window: u32) -> u32 {
        let progress = &progress;
        let Some((sent, stamp)) = progress.newest else { return window };
        self.sample_rate(progress, sent, stamps[stamp as usize]);
        let startup_rate = self.pacing_rate.max(STARTUP_GAIN * PACING_SHARE * self.rate);
        self.pacing_rate = if self.is_pipe_full() { PACING_SHARE * self.rate } else { startup_rate };

        let window = self.window_in_recovery(progress, window);
        if self.is_conserving {
            return window.max(progress.in_flight + progress.delivered);
        }
        let (target, grown) = (self.target_window(progress), window + progress.delivered);
        let may_grow = window < target || self.delivery.delivered < UNPACED_SEGMENTS;
        let window = if self.is_pipe_full() {
            grown.min(target)
        } else if may_grow {
            grown
        } else {
            window
        };
        window.max(MIN_WINDOW)
    }

    fn is_pipe_full(&self) -> bool {
        self.stalled_rounds >= STALLED_ROUNDS && self.rate > 0.0
    }

    /// tcp_rate_gen, bbr_update_bw and bbr_check_full_bw_reached.
    fn sample_rate(&mut self, progress: &AckProgress, sent: Nanos, then: RateStamp) {
        let delivered = self.delivery.delivered + progress.delivered;
        let is_application_limited = self.delivery.is_application_limited && delivered <= self.application_limit;
        self.delivery = RateStamp { delivered, is_application_limited, delivered_at: progress.now, flight_start: sent };
        let interval = sent.saturating_sub(then.flight_start).max(progress.now - then.delivered_at);
        if interval < progress.least_rtt {
            return;
        }
        self.rate = self.rate.max(f64::from(delivered - then.delivered) / interval.0 as f64);
        if then.delivered < self.round_end {
            return;
        }
        (self.round_end, self.is_conserving) = (delivered, false);
        if then.is_application_limited || self.is_pipe_full() {
            return;
        }
        if self.rate >= self.rate_to_beat * GROWTH {
            (self.rate_to_beat, self.stalled_rounds) = (self.rate, 0);
        } else {
            self.stalled_rounds += 1;
        }
    }

    /// bbr_set_cwnd_to_recover_or_restore.
    fn window_in_recovery(&mut self, progress: &AckProgress, window: u32) -> u32 {
        let window = window.saturating_sub(progress.lost).max(1);
        let earlier = std::mem::replace(&mut self.phase, progress.phase);
        if self.phase == RecoveryState::Recovery && earlier != RecoveryState::Recovery {
            (self.is_conserving, self.round_end) = (true, self.delivery.delivered);
            return progress.in_flight + progress.delivered;
        }
        if earlier >= RecoveryState::Recovery && self.phase < RecoveryState::Recovery {
            self.is_conserving = false;
            return window.max(self.saved_window);
        }
        window
    }

    /// bbr_bdp, with room for three bursts and for delayed ACKs (bbr_quantization_budget).
    fn target_window(&self, progress: &AckProgress) -> u32 {
        let gain = if self.is_pipe_full() { STEADY_WINDOW_GAIN } else { STARTUP_GAIN };
        let (paced, least) = self.burst_segments(progress.mss);
        let pipe = (gain * self.rate * progress.least_rtt.0 as f64).ceil().min(1e9) as u32;
        (pipe + 3 * paced.max(least)).next_multiple_of(2)
    }
}
