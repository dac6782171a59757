//! Header prediction, as in tcp_rcv_established: most of a train is data in order, or ACKs that only advance.
//!
//! These loops apply the rules of [`Socket::take`](super::Socket::take), and test once what holds for the whole run.

use super::{
    congestion::AckProgress,
    receiver::Receiver,
    recovery::RecoveryState,
    sender::Sender,
    transmit::Push,
    wire::{Output, Segment},
};
use crate::{
    base::units::{Bytes, Nanos},
    model::sim::{link::Link, rarely},
};

#[cfg(test)]
thread_local!(pub(in crate::model::sim) static IS_ON: std::cell::Cell<bool> = const { std::cell::Cell::new(true) });

/// Whether this and TCP's other shortcuts are taken. A test turns them off, and must get the same packets.
#[inline(always)]
pub(super) fn is_on() -> bool {
    cfg_select! {
        test => IS_ON.get(),
        _ => true,
    }
}

/// Takes as many of the first segments as are the expected ones, and returns how many.
#[inline(always)]
pub(super) fn take(train: &[Segment], sender: &mut Sender, receiver: &mut Receiver, link: &mut Link<Segment>) -> usize {
    match train {
        [first, ..] if first.is_bare_ack() && sender.expects_progress() && receiver.owes_nothing() => {
            take_acks(train, sender, receiver, link)
        }
        [first, ..] if receiver.expects(first) && receiver.is_in_order() && sender.is_idle() => {
            take_data(train, sender, receiver, link)
        }
        _ => 0,
    }
}

#[inline(never)]
fn take_acks(train: &[Segment], sender: &mut Sender, receiver: &mut Receiver, link: &mut Link<Segment>) -> usize {
    let (mut taken, mut is_timer_set) = (0, true);
    for segment in train {
        if !(segment.is_bare_ack() && receiver.admits(segment) && sender.take_progress(segment, link.now())) {
            break;
        }
        receiver.note_echo(segment);
        (taken, is_timer_set) = (taken + 1, false);
        // While data waits, each ACK may let some of it leave.
        if rarely(sender.has_unsent()) {
            sender.note_progress(link.now());
            is_timer_set = sender.send_new(Push::Usual, receiver, link);
        }
    }
    // Each ACK and each transmission sets the timer anew, so only the last of them counts.
    if !is_timer_set {
        sender.note_progress(link.now());
        sender.restart_timer(link.now());
    }
    taken
}

#[inline(never)]
fn take_data(train: &[Segment], sender: &mut Sender, receiver: &mut Receiver, link: &mut Link<Segment>) -> usize {
    let now = link.now();
    sender.read_clock(now);
    let mut taken = 0;
    while let Some(segment) = train.get(taken).filter(|segment| receiver.expects(segment)) {
        taken += 1;
        // The next data is always admitted. This notes its timestamp.
        receiver.admits(segment);
        sender.take_window(segment);
        receiver.time_echo(segment, link.millis());
        receiver.take_expected(segment, now, sender.rtt());
        if receiver.must_ack_with(false, now, sender.rtt()) {
            let out = &mut Output::new(receiver, link);
            let ack = out.header();
            out.queue(ack, Bytes::ZERO);
            if taken < train.len() {
                taken += receiver.take_followers(segment, &train[taken..], sender.rtt(), link);
            }
        }
    }
    taken
}

impl Sender {
    /// Whether an ACK has nothing to tell it but the window.
    #[inline]
    fn is_idle(&self) -> bool {
        self.scoreboard.outstanding() == 0 && !self.has_unsent()
    }

    /// Whether an ACK of first transmissions would be plain progress.
    #[inline]
    fn expects_progress(&self) -> bool {
        self.has_sack && self.recovery.is_quiet() && self.scoreboard.outstanding() > 0
    }

    /// [`Self::take_ack`] while it [expects progress](Self::expects_progress), if `segment` covers first transmissions
    /// alone. Returns whether it does. [`Self::note_progress`] must follow the last of a row.
    #[inline(always)]
    fn take_progress(&mut self, segment: &Segment, now: Nanos) -> bool {
        let Some((count, first, last)) = self.scoreboard.pop_originals(segment.ack) else { return false };
        let (oldest, newest, rate_stamp) = (first.at, last.at, last.rate_stamp);
        self.take_window(segment);
        self.stream.acked = segment.ack;
        self.rtt.smooth_in(now - oldest, segment.ack, self.stream.next);
        if rarely(now - newest < self.rtt.least) {
            self.rtt.least = now - newest;
        }
        let progress = self.progress(count, 0, true, Some(now - newest), Some((newest, rate_stamp)), now);
        self.congestion.on_ack(&AckProgress { phase: RecoveryState::Open, ..progress });
        true
    }

    /// What each ACK of a row would do anew. The caller restarts the timer.
    #[inline(always)]
    fn note_progress(&mut self, now: Nanos) {
        if let Some((order, sent_at)) = self.scoreboard.last_acknowledged() {
            self.scoreboard.note_delivered(order, now - sent_at);
        }
        self.rtt.update_timeout();
        self.recovery.stalled_since = None;
        self.read_clock(now);
    }
}
