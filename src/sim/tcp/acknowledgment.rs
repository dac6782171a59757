//! What the sender learns from one acknowledgment (tcp_ack).

use super::{
    congestion::Progress,
    recovery::{Next, Phase},
    rtt,
    scoreboard::{Fate, Sent},
    sender::Sender,
    wire::{Block, Output, Segment, Seq, Stamp},
};
use crate::units::Nanos;

/// The news in one acknowledgment.
#[derive(Clone, Copy, Default)]
pub(super) struct News {
    pub(super) echo: Stamp,
    /// Whether the cumulative acknowledgment moved.
    pub(super) has_advanced: bool,
    /// Whether it is more than a duplicate ACK: it moved, carries data or opens the window.
    pub(super) is_fresh: bool,
    pub(super) has_new_sack: bool,
    pub(super) duplicate: Option<Block>,
    /// Whether a first transmission from before the time-out has arrived after all.
    pub(super) has_original: bool,
    /// Segments newly acknowledged or SACKed.
    pub(super) delivered: u32,
    /// Whether RACK set its timer, which then must stand.
    pub(super) is_timer_set: bool,
}

/// When the oldest and the newest of some first transmissions left.
#[derive(Clone, Copy, Default)]
struct SendTimes(Option<(Nanos, Nanos)>);

/// What newly delivered segments say of the round trip.
#[derive(Default)]
struct Deliveries {
    acked: SendTimes,
    sacked: SendTimes,
    has_resent: bool,
    newest: Option<Sent>,
}

impl Sender {
    #[inline]
    pub(super) fn take_ack(&mut self, segment: &Segment, out: &mut Output) {
        let window_end = segment.ack + segment.window;
        let opens_window = window_end > self.stream.window_end;
        self.stream.window_end = self.stream.window_end.max(window_end);
        if self.scoreboard.outstanding() > 0 || segment.sack.has_duplicate {
            let has_advanced = segment.ack > self.stream.acked;
            let is_fresh = has_advanced || opens_window || segment.end > segment.start;
            let duplicate = segment.sack.duplicate();
            self.take_news(
                segment,
                News { echo: segment.echo, has_advanced, is_fresh, duplicate, ..News::default() },
                out,
            );
        }
    }

    fn take_news(&mut self, segment: &Segment, mut news: News, out: &mut Output) {
        let (now, lost_before) = (out.now(), self.scoreboard.ever_lost());
        let deliveries = self.mark_delivered(segment, &mut news, now);
        let rtt = self.sample_rtt(&deliveries, &news, out);
        self.recovery.note_ack(&news);
        self.settle_probe(&news);

        let is_doubtful = self.recovery.phase != Phase::Open || segment.sack.count > 0 || !news.is_fresh;
        let next = if is_doubtful { self.reconsider(&mut news, now) } else { Next::Nothing };
        // A SACK of data that left before the oldest segment last did restarts the timer too (tcp_clean_rtx_queue).
        let oldest = self.scoreboard.unacknowledged().first();
        let is_stale_sack = deliveries.sacked.0.zip(oldest).is_some_and(|((sent, _), oldest)| sent < oldest.at);
        if (news.has_advanced || is_stale_sack) && !news.is_timer_set && !self.schedule_probe(now, true) {
            self.rearm(now);
        }

        let lost = self.scoreboard.ever_lost() - lost_before;
        self.adjust_window(&news, lost, rtt, deliveries.newest.as_ref(), now);
        self.proceed(next, out);
    }

    /// tcp_sacktag_write_queue and tcp_clean_rtx_queue.
    #[inline]
    fn mark_delivered(&mut self, segment: &Segment, news: &mut News, now: Nanos) -> Deliveries {
        let mut deliveries = Deliveries::default();
        let (least_rtt, recovery_end) = (self.rtt.least, self.recovery.end);
        let mut rack: Option<(u32, Nanos)> = None;
        let mut deliver = |sent: &Sent, times: &mut SendTimes, newest: &mut Option<Sent>| {
            news.delivered += 1;
            // An ACK that comes too soon after a retransmission answers the original (RFC 8985, 6.2).
            if !sent.was_resent || now - sent.at >= least_rtt {
                rack = Some((rack.map_or(0, |(count, _)| count).max(sent.count), now - sent.at));
            }
            if !sent.was_resent {
                times.include(sent.at);
                news.has_original |= sent.end <= recovery_end;
            }
            if newest.is_none_or(|newest| newest.count < sent.count) {
                *newest = Some(*sent);
            }
        };
        let sacked_before = self.scoreboard.sacked();
        for &block in segment.sack.received() {
            self.scoreboard.mark_sacked(block, |sent| deliver(sent, &mut deliveries.sacked, &mut deliveries.newest));
        }
        let has_new_sack = self.scoreboard.sacked() > sacked_before;
        while let Some(sent) = self.scoreboard.pop_acknowledged(segment.ack) {
            deliveries.has_resent |= sent.was_resent;
            if sent.fate != Fate::Sacked {
                deliver(&sent, &mut deliveries.acked, &mut deliveries.newest);
            }
        }
        news.has_new_sack = has_new_sack;
        self.stream.acked = Seq::max(self.stream.acked, segment.ack);
        if let Some((count, rtt)) = rack {
            self.scoreboard.note_delivered(count, rtt);
        }
        deliveries
    }

    /// tcp_ack_update_rtt. Returns the sample of the newest segment, which congestion control prefers.
    #[inline]
    fn sample_rtt(&mut self, deliveries: &Deliveries, news: &News, out: &Output) -> Option<Nanos> {
        // Karn's rule; timestamps get round it (RFC 7323, 4).
        let times = deliveries.acked.0.filter(|_| !deliveries.has_resent).or(deliveries.sacked.0);
        let (longest, shortest) = match times {
            Some((oldest, newest)) => (out.now() - oldest, out.now() - newest),
            None if news.has_advanced => rtt::echoed(news.echo, out.stamp()).map(|sample| (sample, sample))?,
            None => return None,
        };
        self.rtt.sample(longest, self.stream.acked, self.stream.next);
        self.rtt.least = self.rtt.least.min(shortest);
        times.map(|_| shortest)
    }

    /// tcp_cong_control.
    #[inline]
    fn adjust_window(&mut self, news: &News, lost: u32, rtt: Option<Nanos>, newest: Option<&Sent>, now: Nanos) {
        let progress = Progress {
            now,
            delivered: news.delivered,
            lost,
            in_flight: self.scoreboard.in_flight(),
            has_advanced: news.has_advanced,
            phase: self.recovery.phase,
            rtt,
            least_rtt: self.rtt.least,
            newest: newest.map(|sent| (sent.at, sent.rate_stamp)),
            acked: self.stream.acked,
            next: self.stream.next,
            mss: self.stream.mss,
        };
        self.congestion.on_ack(&progress);
        if self.recovery.phase == Phase::Recovery {
            self.reduce_window(news.delivered, news.has_advanced && lost == 0);
        }
    }
}

impl SendTimes {
    #[inline]
    fn include(&mut self, sent: Nanos) {
        self.0 = Some(self.0.map_or((sent, sent), |(oldest, newest)| (oldest.min(sent), newest.max(sent))));
    }
}
