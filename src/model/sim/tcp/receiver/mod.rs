//! The receiving half: reassembly, the offered window, and when to acknowledge.

mod arrival;

use std::num::NonZero;

use super::{
    rtt::TcpRtt,
    timer::WheelTimer,
    window::ReceiveWindow,
    wire::{Sack, Segment, SegmentFormat, Seq, SeqRange, Stamp},
};
use crate::{
    base::units::{Bytes, Nanos},
    model::network::{DEFAULT_MSS, Network, Side, TCP_TIMESTAMPS},
};

/// TCP_FASTRETRANS_THRESH: duplicate ACKs beyond these are merged.
const PROMPT_DUPLICATE_ACKS: u32 = 3;
/// net.ipv4.tcp_comp_sack_delay_ns.
const MERGED_ACK_DELAY: Nanos = Nanos::millis(1);

/// net.ipv4.tcp_comp_sack_nr.
const MAX_MERGED_ACKS: u32 = 44;
/// TCP_SACK_BLOCKS_EXPECTED: a change to a later block ends the merging, so that the sender hears of every block.
const EXPECTED_SACK_BLOCKS: usize = 2;

pub(super) struct Receiver {
    pub(super) timer: WheelTimer,
    pub(super) format: SegmentFormat,
    fresh: Reception,
    state: Reception,
    /// The blocks beyond a gap, the most recently changed first (RFC 2018, 4).
    out_of_order: Vec<SeqRange>,
    sacks_sent: Vec<Sack>,
}

#[derive(Clone, Copy, Default)]

struct Reception {
    next: Seq,
    /// `next` as the last segment sent gave it.
    acknowledged: Seq,
    has_fin: bool,
    fin_end: Option<Seq>,
    duplicate: Option<SeqRange>,
    recent_stamp: Stamp,
    /// The end of what this side has sent, which a bare ACK gives as its sequence number.
    own_next: Seq,
    has_sent_fin: bool,

    window: ReceiveWindow,
    /// From the host's profile.
    min_ack_delay: Nanos,
    max_ack_delay: Nanos,
    acks_on_read: bool,
    has_sack: bool,
    most_quick_acks: u32,
    advertised_mss: Seq,
    /// The estimate of the peer's segment size.
    peer_mss: Seq,
    /// The last segment's size, if it was short and could have been a full one.
    last_short: Seq,
    option_bytes: Seq,
    measures_beyond_gaps: bool,
    merged_ack_percent: u32,
    /// The receiver's own estimate of the round trip, zero before the first sample, and the last timestamp echoed to it.
    rtt: Nanos,
    last_echo: Stamp,
    /// Where the window ended, and when, at the start of the sample that needs no timestamps. Zero before any data.
    timed_window: (Seq, Nanos),

    owed: Owed,
    quick_acks: u32,
    /// Ping-pong mode: this side answers what it receives, so an ACK can wait for the answer.
    is_interactive: bool,
    /// Zero before the first data.
    ack_delay: Nanos,
    last_data: Nanos,
    duplicate_acks: u32,
    merged_acks: u32,
}

/// How pressing the acknowledgment is, from the least.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Owed {
    #[default]
    Nothing,
    Data,
    /// The sender has no more for now (ICSK_ACK_PUSHED).
    Pushed,
    /// A short segment has followed that (ICSK_ACK_PUSHED2).
    PushedTwice,
    Now,
}

impl Receiver {
    #[inline]
    pub(super) fn new(side: Side, network: &Network) -> Self {
        let (advertised_mss, window) = (network.mss().0 as Seq, ReceiveWindow::new(side, network));
        let profile = network.hosts[side].tcp;
        let fresh = Reception {
            window,
            min_ack_delay: profile.min_ack_delay,
            max_ack_delay: profile.max_ack_delay,
            most_quick_acks: profile.quick_acks,
            acks_on_read: profile.acks_on_read,
            has_sack: network.has_sack(),
            advertised_mss,
            peer_mss: advertised_mss.min(DEFAULT_MSS.0 as Seq).min(window.size() / 2).max(1),
            option_bytes: TCP_TIMESTAMPS.0 as Seq * Seq::from(network.has_tcp_timestamps()),
            measures_beyond_gaps: profile.measures_beyond_gaps,
            merged_ack_percent: profile.merged_ack_percent,
            ..Reception::default()
        };
        Self {
            timer: WheelTimer::OFF,
            format: SegmentFormat::new(network),
            fresh,
            state: fresh,
            out_of_order: Vec::new(),
            sacks_sent: Vec::new(),
        }
    }

    pub(super) fn restart(&mut self) {
        (self.state, self.timer) = (self.fresh, WheelTimer::OFF);
        self.out_of_order.clear();
        self.sacks_sent.clear();
    }

    #[inline]
    pub(super) fn held(&self) -> Bytes {
        Bytes((self.state.next - Seq::from(self.state.has_fin)).into())
    }

    pub(super) fn syn_window(&self) -> Seq {
        self.state.window.size()
    }

    pub(super) fn recent_stamp(&self) -> Stamp {
        self.state.recent_stamp
    }

    pub(super) fn own_next(&self) -> Seq {
        self.state.own_next
    }

    pub(super) fn note_syn(&mut self, syn: &Segment) {
        self.state.recent_stamp = syn.stamp;
    }

    pub(super) fn note_own_fin(&mut self) {
        self.state.has_sent_fin = true;
    }

    /// Whether the header counts: that of a segment wholly before the window does not (tcp_sequence).
    #[inline]
    pub(super) fn admits(&mut self, segment: &Segment) -> bool {
        let state = &mut self.state;
        let is_current = segment.end >= state.acknowledged;
        // RFC 7323, 4.3.
        if segment.stamp != state.recent_stamp && is_current && segment.start <= state.acknowledged {
            state.recent_stamp = segment.stamp;
        }
        is_current
    }

    /// Only a full segment that is the first to echo a timestamp gives a sample (tcp_rcv_rtt_measure_ts).
    #[inline]
    pub(super) fn time_echo(&mut self, segment: &Segment, millis: u32) {
        if std::mem::replace(&mut self.state.last_echo, segment.echo) == segment.echo {
            return;
        }
        let (state, now) = (&mut self.state, self.format.stamp(millis));
        if segment.end - segment.start >= state.peer_mss && now > segment.echo {
            let sample = Nanos::millis((now - segment.echo).into());
            state.rtt = if state.rtt == Nanos::ZERO { sample } else { sample.min((state.rtt * 7 + sample) / 8) };
        }
    }

    /// Whether the merged ACKs must leave before this segment is taken (tcp_sack_new_ofo_skb).
    #[inline]
    pub(super) fn ends_merging(&self, segment: &Segment) -> bool {
        let touches = |held: &SeqRange| held.start <= segment.end && segment.start <= held.end;
        self.state.merged_acks > 0
            && segment.start > self.state.next
            && self.out_of_order.iter().position(touches).unwrap_or(self.out_of_order.len()) >= EXPECTED_SACK_BLOCKS
    }

    /// tcp_data_queue.
    #[inline]
    pub(super) fn take_data(&mut self, segment: &Segment, now: Nanos, rtt: &TcpRtt) {
        self.state.owed = self.state.owed.max(Owed::Data);
        if segment.is_fin {
            self.state.fin_end = Some(segment.end);
        }
        if segment.start == self.state.next {
            return self.take_in_order(segment, now, rtt);
        }
        self.take_out_of_order(segment, now, rtt);
    }

    #[inline]
    fn take_out_of_order(&mut self, segment: &Segment, now: Nanos, rtt: &TcpRtt) {
        let block = SeqRange { start: segment.start, end: segment.end };
        if block.end <= self.state.next {
            self.state.duplicate = Some(block);
            self.state.enter_quick_mode();
        } else if block.start > self.state.next {
            if self.state.measures_beyond_gaps {
                self.state.measure_peer_mss(segment);
            }
            self.state.grow_window(segment.payload());
            self.add_out_of_order(block);
        } else {
            self.state.duplicate = Some(SeqRange { start: segment.start, end: self.state.next });
            self.take_in_order(segment, now, rtt);
        }
    }

    #[inline]
    fn take_in_order(&mut self, segment: &Segment, now: Nanos, rtt: &TcpRtt) {
        let state = &mut self.state;
        state.advance(segment, now, rtt);
        if !self.out_of_order.is_empty() {
            while let Some(index) = self.out_of_order.iter().position(|held| held.start <= state.next) {
                state.next = state.next.max(self.out_of_order[index].end);
                self.out_of_order.retain(|held| held.end > state.next);
            }
            // RFC 5681, 4.2.
            if self.out_of_order.is_empty() {
                state.owed = Owed::Now;
            }
        }
        // tcp_fin: the first side to close answers at once, and the second waits for its own FIN.
        if state.fin_end == Some(state.next) {
            (state.has_fin, state.is_interactive) = (true, true);
            if state.has_sent_fin {
                state.owed = Owed::Now;
            }
        }
    }

    fn add_out_of_order(&mut self, block: SeqRange) {
        if self.out_of_order.iter().any(|held| held.start <= block.start && block.end <= held.end) {
            self.state.duplicate = Some(block);
        }
        let mut joined = block;
        self.out_of_order.retain(|held| {
            let touches = held.start <= block.end && block.start <= held.end;
            if touches {
                joined = SeqRange { start: joined.start.min(held.start), end: joined.end.max(held.end) };
            }
            !touches
        });
        self.out_of_order.insert(0, joined);
    }

    /// Whether an ACK must be sent now; if one can wait, its timer is set (__tcp_ack_snd_check).
    pub(super) fn must_ack(&mut self, now: Nanos, rtt: &TcpRtt) -> bool {
        let (state, has_gap) = (&mut self.state, !self.out_of_order.is_empty());
        if state.owed == Owed::Nothing {
            return false;
        }
        if !state.is_interactive && state.quick_acks > 0 {
            return true;
        }
        // The application has read everything, and may be waiting for more (tcp_cleanup_rbuf).
        let is_read = || state.owed >= Owed::Pushed && state.acks_on_read && !has_gap;
        let is_urgent = !state.is_interactive && is_read() || state.owed == Owed::Now;
        if is_urgent || state.next - state.acknowledged > state.peer_mss {
            return true;
        }
        self.delay_ack(has_gap, now, rtt)
    }

    /// Sets the timer, unless a gap calls for a duplicate ACK at once. Returns whether it does.
    fn delay_ack(&mut self, has_gap: bool, now: Nanos, rtt: &TcpRtt) -> bool {
        let state = &mut self.state;
        let timer = if !has_gap {
            WheelTimer::after(now, state.longest_ack_delay(rtt))
        } else if state.duplicate_acks < PROMPT_DUPLICATE_ACKS {
            state.duplicate_acks += 1;
            return true;
        } else if state.rtt == Nanos::ZERO || state.merged_acks == MAX_MERGED_ACKS || !state.has_sack {
            return true;
        } else {
            state.merged_acks += 1;
            let least = if rtt.smoothed == Nanos::ZERO { state.rtt } else { state.rtt.min(rtt.smoothed) };
            WheelTimer::exactly(now + MERGED_ACK_DELAY.min(least * state.merged_ack_percent.into() / 100))
        };
        if timer.due < self.timer.due {
            self.timer = timer;
        }
        false
    }

    /// Whether reading the last byte draws an ACK, even from a side that answers promptly (tcp_cleanup_rbuf).
    /// A FIN or data beyond a gap stays unread.
    #[inline]
    pub(super) fn acks_last_read(&self) -> bool {
        self.state.owed == Owed::PushedTwice
            && self.state.acks_on_read
            && self.out_of_order.is_empty()
            && !self.state.has_fin
    }

    /// The ACK waited in vain (tcp_delack_timer_handler). The caller sends it.
    pub(super) fn expire(&mut self, rtt: &TcpRtt) {
        let state = &mut self.state;
        if self.out_of_order.is_empty() {
            state.ack_delay = if state.is_interactive {
                state.min_ack_delay
            } else {
                (state.ack_delay * 2).min(rtt.timeout).min(state.max_ack_delay)
            };
            state.is_interactive = false;
        }
    }

    /// Fills in the acknowledgment of a segment that is leaving (tcp_event_ack_sent).
    #[inline]
    pub(super) fn acknowledge(&mut self, segment: &mut Segment) {
        let state = &mut self.state;
        (segment.ack, segment.echo) = (state.next, state.recent_stamp);
        segment.window = state.window.offered();
        if state.owed != Owed::Nothing {
            if state.quick_acks > 0 {
                state.quick_acks -= 1;
                if state.quick_acks == 0 {
                    state.ack_delay = state.min_ack_delay;
                }
            }
            (state.acknowledged, state.owed, state.merged_acks) = (state.next, Owed::Nothing, 0);
            self.timer.due = Nanos::NEVER;
        }
    }

    /// Whether a SACK option has something to tell.
    #[inline]
    pub(super) fn has_blocks(&self) -> bool {
        (self.state.duplicate.is_some() || !self.out_of_order.is_empty()) && self.state.has_sack
    }

    /// The SACK option of a segment that this side sent.
    #[inline]
    pub(super) fn sack_of(&self, segment: &Segment) -> Option<&Sack> {
        segment.sack.map(|number| &self.sacks_sent[number.get() as usize - 1])
    }

    /// Returns the option's number and its bytes.
    pub(super) fn add_sack(&mut self) -> (Option<NonZero<u32>>, Bytes) {
        let sack = self.sacks_sent.push_mut(Sack::default());
        let duplicate = self.state.duplicate.take();
        sack.has_duplicate = duplicate.is_some();
        for (place, &block) in sack.blocks.iter_mut().zip(duplicate.iter().chain(&self.out_of_order)) {
            (*place, sack.count) = (block, sack.count + 1);
        }
        let bytes = sack.option_bytes();
        (NonZero::new(self.sacks_sent.len() as u32), bytes)
    }

    /// A reply within the ACK delay makes the connection interactive (tcp_event_data_sent).
    #[inline]
    pub(super) fn note_data_sent(&mut self, end: Seq, now: Nanos) {
        let state = &mut self.state;
        state.own_next = state.own_next.max(end);
        state.is_interactive |= now - state.last_data < state.ack_delay;
    }
}
