//! What the sender learns from one acknowledgment (tcp_ack).

use super::{
    congestion::AckProgress,
    receiver::Receiver,
    recovery::{Next, RecoveryState},
    rtt,
    scoreboard::{Fate, SendOrder, SentSegment},
    sender::{Outgoing, Sender},
    wire::{Output, Sack, Segment, Seq, SeqRange, Stamp},
};
use crate::{base::units::Nanos, model::sim::link::Link};

/// The news in one acknowledgment.
#[derive(Clone, Copy, Default)]
pub(super) struct News {
    pub(super) echo: Stamp,
    /// Whether the cumulative acknowledgment moved.
    pub(super) has_advanced: bool,
    /// Whether it is more than a duplicate ACK: it moved, carries data or opens the window.
    pub(super) is_fresh: bool,
    pub(super) has_new_sack: bool,
    pub(super) duplicate: Option<SeqRange>,
    /// Whether a first transmission from before the time-out has arrived after all.
    pub(super) has_original: bool,
    /// Segments newly acknowledged or SACKed.
    pub(super) delivered: u32,
}

/// When the oldest and the newest of some first transmissions left.
#[derive(Clone, Copy)]
struct SendTimes {
    oldest: Nanos,
    newest: Nanos,
}

/// What newly delivered segments say of the round trip.
struct Deliveries {
    count: u32,
    acked: SendTimes,
    sacked: SendTimes,
    /// The count of the earliest first transmission that is newly SACKed.
    first_sacked: u32,
    /// The end of the lowest first transmission among them.
    lowest_original: Seq,
    has_resent: bool,
    /// Of the one that was sent last: its count, zero for none, when it left, and its rate stamp.
    newest: (u32, Nanos, u32),
    /// RACK's view: the highest order, zero for none, and the latest round trip.
    rack: (SendOrder, Nanos),
}

impl Sender {
    #[inline]
    pub(super) fn take_ack(
        &mut self,
        segment: &Segment,
        sack: Option<&Sack>,
        receiver: &mut Receiver,
        link: &mut Link<Segment>,
    ) {
        let window_end = segment.ack + segment.window;
        let opens_window = window_end > self.stream.window_end;
        self.stream.window_end = self.stream.window_end.max(window_end);
        self.stream.largest_window = self.stream.largest_window.max(segment.window);
        if self.scoreboard.outstanding() == 0 && sack.is_none() {
            return;
        }
        let (now, sacked_before, mut deliveries) = (link.now(), self.scoreboard.sacked(), Deliveries::NONE);
        for &block in sack.map_or(&[][..], Sack::received) {
            self.scoreboard.mark_sacked(block, |sent| deliveries.add(sent, true, now, self.rtt.least));
        }
        let has_advanced = segment.ack > self.stream.acked;
        let news = News {
            echo: segment.echo,
            has_advanced,
            is_fresh: has_advanced || opens_window || segment.end > segment.start,
            has_new_sack: self.scoreboard.sacked() > sacked_before,
            duplicate: sack.and_then(Sack::duplicate),
            ..News::default()
        };
        // tcp_clean_rtx_queue.
        while let Some(sent) = self.scoreboard.pop_acknowledged(segment.ack) {
            deliveries.has_resent |= sent.was_resent;
            if sent.fate != Fate::Sacked {
                deliveries.add(sent, false, now, self.rtt.least);
            }
        }
        self.take_news(segment.ack, sack.is_some(), news, deliveries, &mut Output::new(receiver, link));
    }

    #[inline]
    fn take_news(&mut self, ack: Seq, has_sack: bool, mut news: News, deliveries: Deliveries, out: &mut Output) {
        let (now, lost_before) = (out.now(), self.scoreboard.ever_lost());
        self.stream.acked = self.stream.acked.max(ack);
        if let (order @ 1.., rtt) = deliveries.rack {
            self.scoreboard.note_delivered(order, rtt);
        }
        (news.delivered, news.has_original) = (deliveries.count, deliveries.lowest_original <= self.recovery.end);
        if !self.has_sack {
            news.delivered = self.count_duplicates(news.delivered, news.is_fresh, news.has_advanced);
            // The gap that a retransmission filled hides when the others arrived.
            news.has_original &= !deliveries.has_resent;
        }
        let rtt = self.sample_rtt(&deliveries, &news, out);
        self.recovery.note_ack(&news);
        self.settle_probe(&news);

        let is_doubtful = self.recovery.phase != RecoveryState::Open || has_sack || !news.is_fresh;
        let (next, is_timer_set) = if is_doubtful { self.reconsider(news, now) } else { (Next::Nothing, false) };
        // A SACK of data that left before the oldest segment last did restarts the timer too (tcp_clean_rtx_queue).
        let is_stale_sack =
            has_sack && self.scoreboard.oldest().is_some_and(|oldest| deliveries.first_sacked < oldest.count);
        if (news.has_advanced || is_stale_sack) && !is_timer_set && !self.schedule_probe(now, true) {
            self.rearm(now);
        }

        let lost = self.scoreboard.ever_lost() - lost_before;
        self.adjust_window(&news, lost, rtt, &deliveries, now);
        self.proceed(next, out);
    }

    /// Returns how many segments count as delivered (tcp_add_reno_sack and tcp_remove_reno_sacks).
    fn count_duplicates(&mut self, acked: u32, is_fresh: bool, has_advanced: bool) -> u32 {
        let before = self.scoreboard.sacked();
        let count = match is_fresh {
            true if has_advanced && self.recovery.phase != RecoveryState::Recovery => 0,
            // One of the segments filled the gap, and duplicates had told of the others.
            true => before.saturating_sub(acked.saturating_sub(1)),
            false => before + 1,
        };
        self.scoreboard.set_duplicates(count);
        if has_advanced { acked.saturating_sub(before).max(1) } else { self.scoreboard.sacked().saturating_sub(before) }
    }

    /// tcp_ack_update_rtt. Returns the sample of the newest segment, which congestion control prefers.
    #[inline]
    fn sample_rtt(&mut self, deliveries: &Deliveries, news: &News, out: &Output) -> Option<Nanos> {
        // Karn's rule; timestamps get round it (RFC 7323, 4).
        let times =
            if deliveries.has_resent || deliveries.acked.is_empty() { deliveries.sacked } else { deliveries.acked };
        if times.is_empty() {
            let sample = rtt::echoed(news.echo, out.stamp()).filter(|_| news.has_advanced)?;
            self.rtt.sample(sample, self.stream.acked, self.stream.next);
            return None;
        }
        self.rtt.sample(out.now() - times.oldest, self.stream.acked, self.stream.next);
        self.rtt.least = self.rtt.least.min(out.now() - times.newest);
        Some(out.now() - times.newest)
    }

    /// tcp_cong_control.
    #[inline]
    fn adjust_window(&mut self, news: &News, lost: u32, rtt: Option<Nanos>, deliveries: &Deliveries, now: Nanos) {
        let (count, sent_at, rate_stamp) = deliveries.newest;
        let newest = (count > 0).then_some((sent_at, rate_stamp));
        let (News { delivered, has_advanced, .. }, Outgoing { acked, next, mss, .. }) = (*news, self.stream);
        let (in_flight, least_rtt, phase) = (self.scoreboard.in_flight(), self.rtt.least, self.recovery.phase);
        self.congestion.on_ack(&AckProgress {
            now,
            delivered,
            lost,
            in_flight,
            has_advanced,
            phase,
            rtt,
            least_rtt,
            newest,
            acked,
            next,
            mss,
        });
        if self.recovery.phase == RecoveryState::Recovery {
            self.reduce_window(news.delivered, news.has_advanced && lost == 0);
        }
    }
}

impl Deliveries {
    const NONE: Self = Self {
        count: 0,
        acked: SendTimes::EMPTY,
        sacked: SendTimes::EMPTY,
        first_sacked: u32::MAX,
        lowest_original: Seq::MAX,
        has_resent: false,
        newest: (0, Nanos::ZERO, 0),
        rack: (0, Nanos::ZERO),
    };

    #[inline]
    fn add(&mut self, sent: &SentSegment, is_sacked: bool, now: Nanos, least_rtt: Nanos) {
        self.count += 1;
        // An ACK that comes too soon after a retransmission answers the original (RFC 8985, 6.2).
        if !sent.was_resent || now - sent.at >= least_rtt {
            self.rack = (self.rack.0.max(sent.order()), now - sent.at);
        }
        if !sent.was_resent {
            let times = if is_sacked { &mut self.sacked } else { &mut self.acked };
            *times = SendTimes { oldest: times.oldest.min(sent.at), newest: times.newest.max(sent.at) };
            if is_sacked {
                self.first_sacked = self.first_sacked.min(sent.count);
            }
            self.lowest_original = self.lowest_original.min(sent.end);
        }
        if self.newest.0 < sent.count {
            self.newest = (sent.count, sent.at, sent.rate_stamp);
        }
    }
}

impl SendTimes {
    const EMPTY: Self = Self { oldest: Nanos::NEVER, newest: Nanos::ZERO };

    #[inline]
    fn is_empty(self) -> bool {
        self.oldest == Nanos::NEVER
    }
}
