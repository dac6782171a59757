//! Recovering from loss, and taking it back when nothing was lost (tcp_fastretrans_alert and the timers).

use super::{
    acknowledgment::News,
    sender::{Sender, TIMER_SLACK, TimerKind},
    transmit::Push,
    wire::{Output, Seq, Stamp},
};
use crate::{base::units::Nanos, model::trace::Resend};

/// net.ipv4.tcp_reordering: with this many segments SACKed, RACK waits no longer.
const REORDERING: u32 = 3;

/// Linux's congestion states, without CWR, which needs ECN to last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RecoveryState {
    #[default]
    Open,
    /// Something is SACKed, and nothing is yet taken for lost.
    Disorder,
    Recovery,
    /// After a time-out.
    Loss,
}

/// What to send once an ACK has been dealt with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    Nothing,
    Lost,
    /// New data, whose ACK will show whether the time-out was needless (RFC 5682, 3.1).
    New,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Recovery {
    pub(super) phase: RecoveryState,
    /// The episode is over once this much is acknowledged.
    pub(super) end: Seq,
    /// The first time-out since the peer last acknowledged something new.
    pub(super) stalled_since: Option<Nanos>,
    undo: Option<Undo>,
    /// Of the first retransmission since the connection was last in order (retrans_stamp).
    first_stamp: Option<Stamp>,
    is_testing_timeout: bool,
    probe: Option<LossProbe>,
    /// Segments delivered and sent in this episode (RFC 6937).
    delivered: u32,
    sent: u32,
}

/// The evidence on whether an episode's retransmissions were needless.
#[derive(Clone, Copy)]
struct Undo {
    start: Seq,
    /// Retransmissions that no duplicate SACK has answered; `None` before the first.
    unanswered: Option<u32>,
}

/// A tail loss probe whose effect is not yet known.
#[derive(Clone, Copy)]
struct LossProbe {
    end: Seq,
    is_retransmission: bool,
}

impl Recovery {
    #[inline]
    pub(super) fn note_sent(&mut self, segments: u32) {
        self.sent += segments;
    }

    #[inline]
    pub(super) fn note_ack(&mut self, news: &News) {
        if news.has_advanced {
            self.stalled_since = None;
        }
        if let (Some(block), Some(Undo { start, unanswered: Some(unanswered), .. })) = (news.duplicate, &mut self.undo)
        {
            *unanswered = unanswered.saturating_sub(u32::from(block.end > *start));
        }
    }

    /// tcp_init_undo.
    fn begin(&mut self, phase: RecoveryState, start: Seq, resent: u32) {
        let resent = resent + u32::from(self.probe.take().is_some_and(|probe| probe.is_retransmission));
        self.undo = Some(Undo { start, unanswered: (resent > 0).then_some(resent) });
        // An episode that grows out of another keeps its stamp, so earlier retransmissions do not pass for originals.
        self.first_stamp = self.first_stamp.filter(|_| self.phase >= RecoveryState::Recovery);
        (self.phase, self.delivered, self.sent) = (phase, 0, 0);
    }

    /// Every retransmission drew a duplicate SACK (RFC 3708).
    fn were_all_duplicates(&self) -> bool {
        self.undo.is_some_and(|undo| undo.unanswered == Some(0))
    }

    /// The ACK answers a segment from before the first retransmission (RFC 3522; tcp_packet_delayed).
    fn was_only_late(&self, echo: Stamp) -> bool {
        self.undo.is_some() && self.first_stamp.is_none_or(|stamp| echo != 0 && echo < stamp)
    }
}

impl Sender {
    /// Moves between the phases after an ACK that is not plain progress. Also returns whether RACK set its timer.
    #[inline]
    pub(super) fn reconsider(&mut self, news: News, now: Nanos) -> (Next, bool) {
        let news = &news;
        if self.recovery.phase == RecoveryState::Recovery && self.stream.acked >= self.recovery.end {
            self.end_episode(news);
        }
        let mut next = Next::Nothing;
        match self.recovery.phase {
            RecoveryState::Loss => next = self.continue_after_timeout(news),
            RecoveryState::Recovery if news.has_advanced && self.recovery.was_only_late(news.echo) => {
                // tcp_try_undo_partial waits for the retransmissions to drain.
                if self.scoreboard.resent() > 0 {
                    return (Next::Nothing, false);
                }
                self.undo(true);
            }
            _ if self.recovery.were_all_duplicates() => self.undo(false),
            _ => {}
        }
        let resent_before = self.scoreboard.resent();
        let is_timer_set = self.has_sack && self.scoreboard.take_rack_advance() && self.detect_loss(now);
        let is_gap = match self.recovery.phase {
            RecoveryState::Recovery => news.has_advanced,
            phase => phase < RecoveryState::Recovery && self.scoreboard.sacked() >= REORDERING,
        };
        // NewReno (RFC 6582).
        if is_gap && !self.has_sack {
            self.scoreboard.mark_first_lost();
        }
        match self.recovery.phase {
            RecoveryState::Recovery => next = Next::Lost,
            RecoveryState::Loss if self.scoreboard.resent() == resent_before => {}
            _ if self.scoreboard.lost() == 0 => self.settle_open(),
            _ => {
                self.enter_recovery();
                next = Next::Lost;
            }
        }
        (next, is_timer_set)
    }

    /// tcp_try_keep_open.
    fn settle_open(&mut self) {
        let is_repeated = self.scoreboard.oldest().is_some_and(|first| first.was_resent);
        let is_unsettled =
            self.scoreboard.sacked() + self.scoreboard.lost() + self.scoreboard.resent() > 0 || is_repeated;
        self.recovery.phase = if is_unsettled { RecoveryState::Disorder } else { RecoveryState::Open };
    }

    /// Returns whether the reordering timer was set (tcp_rack_mark_lost, with tcp_rack_reo_wnd).
    #[inline]
    fn detect_loss(&mut self, now: Nanos) -> bool {
        let left = self.scoreboard.mark_overtaken(now, self.reordering_window());
        left.inspect(|&left| self.set_timer(TimerKind::Reordering, now, left + TIMER_SLACK)).is_some()
    }

    fn reordering_window(&self) -> Nanos {
        let is_certain = self.recovery.phase >= RecoveryState::Recovery || self.scoreboard.sacked() >= REORDERING;
        if is_certain { Nanos::ZERO } else { (self.rtt.least / 4).min(self.rtt.smoothed) }
    }

    fn enter_recovery(&mut self) {
        self.congestion.on_loss(self.recovery.phase);
        self.recovery.begin(RecoveryState::Recovery, self.stream.acked, self.scoreboard.resent());
        self.recovery.end = self.stream.next;
    }

    /// tcp_try_undo_recovery, and tcp_end_cwnd_reduction.
    fn end_episode(&mut self, news: &News) {
        if self.recovery.were_all_duplicates() || self.recovery.was_only_late(news.echo) {
            self.undo(false);
        } else if self.recovery.phase == RecoveryState::Recovery {
            self.congestion.end_reduction();
        }
        self.recovery.phase = RecoveryState::Open;
    }

    /// tcp_undo_cwnd_reduction.
    fn undo(&mut self, unmarks_lost: bool) {
        if unmarks_lost {
            self.scoreboard.unmark_lost();
        }
        self.congestion.undo();
        self.scoreboard.renew_rack_advance();
        (self.recovery.undo, self.recovery.phase) = (None, RecoveryState::Open);
    }

    /// tcp_process_loss, with F-RTO (RFC 5682).
    fn continue_after_timeout(&mut self, news: &News) -> Next {
        let recovery = &self.recovery;
        let is_proved = news.has_advanced && (recovery.were_all_duplicates() || recovery.was_only_late(news.echo));
        if is_proved || (recovery.is_testing_timeout && news.has_original) {
            self.undo(true);
            return Next::Nothing;
        }
        if self.stream.acked >= recovery.end {
            self.end_episode(news);
            return Next::Nothing;
        }
        if recovery.is_testing_timeout && self.stream.next > recovery.end {
            self.recovery.is_testing_timeout = !news.has_new_sack && news.is_fresh;
        } else if recovery.is_testing_timeout && news.has_advanced {
            return Next::New;
        }
        Next::Lost
    }

    /// Proportional rate reduction (RFC 6937; tcp_cwnd_reduction).
    pub(super) fn reduce_window(&mut self, delivered: u32, is_safe_to_grow: bool) {
        let Some((target, before)) = self.congestion.reduction().filter(|_| delivered > 0) else { return };
        let (in_flight, recovery) = (self.scoreboard.in_flight(), &mut self.recovery);
        recovery.delivered += delivered;
        let allowed = if in_flight > target {
            let share = (u64::from(target) * u64::from(recovery.delivered)).div_ceil(before.into());
            (share as u32).saturating_sub(recovery.sent)
        } else {
            let owed = recovery.delivered.saturating_sub(recovery.sent).max(delivered);
            (owed + u32::from(is_safe_to_grow)).min(target - in_flight)
        };
        self.congestion.window = in_flight + allowed.max(u32::from(recovery.sent == 0));
    }

    /// tcp_xmit_recovery.
    #[inline]
    pub(super) fn proceed(&mut self, next: Next, out: &mut Output) {
        if next == Next::New {
            self.recovery.end = self.stream.next;
            self.recovery.is_testing_timeout = self.send_new(Push::AfterTimeout, out.receiver, out.link);
            if self.recovery.is_testing_timeout {
                return;
            }
        }
        if next != Next::Nothing && self.scoreboard.has_lost() {
            self.retransmit_lost(out);
        }
    }

    /// tcp_xmit_retransmit_queue.
    #[inline]
    pub(super) fn retransmit_lost(&mut self, out: &mut Output) {
        let mut from = 0;
        while let Some((index, reason)) = self.scoreboard.next_lost(from)
            && !self.is_paced(out.now())
            && self.scoreboard.in_flight() < self.congestion.window
        {
            self.repair(index, reason, out);
            self.recovery.note_sent(1);
            if index == 0 && self.timer.kind != TimerKind::Reordering {
                self.set_timer(TimerKind::Retransmission, out.now(), self.rtt.timeout);
            }
            from = index + 1;
        }
    }

    /// tcp_retransmit_skb.
    fn repair(&mut self, index: usize, reason: Resend, out: &mut Output) {
        self.retransmit(index, reason, out);
        if let Some(undo) = &mut self.recovery.undo {
            *undo.unanswered.get_or_insert(0) += 1;
        }
        self.recovery.first_stamp = self.recovery.first_stamp.or(Some(self.resend_stamp(out)));
    }

    /// tcp_retransmit_timer and tcp_enter_loss.
    pub(super) fn on_timeout(&mut self, out: &mut Output) {
        let (phase, is_repeated) = (self.recovery.phase, self.recovery.stalled_since.is_some());
        if !self.has_sack {
            self.scoreboard.set_duplicates(0);
        }
        self.scoreboard.mark_timed_out(out.now());
        if phase < RecoveryState::Recovery
            || self.stream.acked >= self.recovery.end
            || (phase == RecoveryState::Loss && !is_repeated)
        {
            self.congestion.on_loss(phase);
            self.recovery.begin(RecoveryState::Loss, self.stream.acked, self.scoreboard.resent());
        }
        self.congestion.on_timeout(self.scoreboard.in_flight());
        let recovery = &mut self.recovery;
        (recovery.phase, recovery.end, recovery.probe) = (RecoveryState::Loss, self.stream.next, None);
        recovery.is_testing_timeout = phase < RecoveryState::Recovery || is_repeated;
        recovery.stalled_since.get_or_insert(out.now());
        self.repair(0, Resend::Timeout, out);
        self.rtt.back_off();
        self.set_timer(TimerKind::Retransmission, out.now(), self.rtt.timeout);
    }

    /// tcp_rack_reo_timeout.
    pub(super) fn on_reordering_timeout(&mut self, out: &mut Output) {
        let in_flight = self.scoreboard.in_flight();
        self.scoreboard.mark_overtaken(out.now(), self.reordering_window());
        if self.scoreboard.in_flight() < in_flight {
            if self.recovery.phase != RecoveryState::Recovery {
                self.enter_recovery();
                self.reduce_window(1, false);
            }
            self.retransmit_lost(out);
        }
        self.rearm(out.now());
    }

    /// New data if there is some, or else the last segment again (RFC 8985, 7.3; tcp_send_loss_probe).
    pub(super) fn send_probe(&mut self, out: &mut Output) {
        if self.recovery.probe.is_none() {
            let is_retransmission = !self.send_new(Push::Probe, out.receiver, out.link);
            if is_retransmission {
                self.retransmit(self.scoreboard.outstanding() as usize - 1, Resend::TailProbe, out);
            }
            self.recovery.probe = Some(LossProbe { end: self.stream.next, is_retransmission });
            self.timer.kind = TimerKind::Retransmission;
        }
        self.rearm(out.now());
    }

    /// A probe that repaired a loss still costs window, once later data shows it (tcp_process_tlp_ack).
    #[inline]
    pub(super) fn settle_probe(&mut self, news: &News) {
        let Some(probe) = self.recovery.probe else { return };
        if self.stream.acked < probe.end {
            return;
        }
        let was_needless = !probe.is_retransmission || news.duplicate.is_some_and(|block| block.end == probe.end);
        if !was_needless && self.stream.acked > probe.end {
            self.congestion.on_loss(self.recovery.phase);
            self.congestion.end_reduction();
            self.settle_open();
        } else if !was_needless && (news.is_fresh || news.has_new_sack) {
            return;
        }
        self.recovery.probe = None;
    }

    /// Sends again, in smaller segments and with no loss of window, what a narrow hop refused (tcp_simple_retransmit).
    pub(super) fn shrink_segments(&mut self, mss: Seq, out: &mut Output) {
        if mss >= self.stream.mss {
            return;
        }
        self.stream.mss = mss;
        self.scoreboard.mark_oversized(mss);
        if self.scoreboard.lost() > 0 && self.recovery.phase != RecoveryState::Loss {
            let recovery = &mut self.recovery;
            recovery.first_stamp = recovery.first_stamp.filter(|_| recovery.phase == RecoveryState::Recovery);
            (recovery.phase, recovery.end) = (RecoveryState::Loss, self.stream.next);
            (recovery.undo, recovery.is_testing_timeout) = (None, false);
        }
        self.retransmit_lost(out);
    }
}
