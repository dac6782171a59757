//! A client with lwIP's TCP. Comments name the function of lwIP 2.2 that a rule comes from.

use std::collections::VecDeque;

use super::wire::{Segment, Seq, SeqRange};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{Flight, FlightKind, Handshake, RECORD_HEADER},
        network::{Network, Side, TcpProfile},
        sim::link::Link,
        trace::Resend,
    },
};

/// TCP_MAXRTX.
const MAX_RETRANSMISSIONS: u32 = 12;
/// tcp_backoff ends at this many doublings.
const MAX_DOUBLINGS: u32 = 7;
/// Its SYN has only the MSS option.
const SYN_OPTIONS: Bytes = Bytes(4);

pub(super) struct LwipSocket {
    profile: TcpProfile,
    has_nagle: bool,
    headers: Bytes,
    mss: Seq,
    window: Seq,
    first_window: Seq,

    /// Where the application's reads end: TLS libraries ask for a record's header, and then for its body.
    read_ends: Vec<Seq>,
    /// What the application has yet to get into the send buffer. `None` is its close.
    writes: VecDeque<Option<Seq>>,
    /// Those not yet acknowledged. The first `state.in_flight` have been sent.
    segments: VecDeque<SeqRange>,
    out_of_order: Vec<SeqRange>,
    state: State,
}

#[derive(Clone, Copy, Default)]
struct State {
    is_open: bool,
    is_dead: bool,
    phase: Nanos,
    next_tick: Option<Nanos>,

    received: Seq,
    peer_fin: Option<Seq>,
    /// The end of the window as it was last announced, and the window to announce next.
    announced_end: Seq,
    offered: Seq,
    is_ack_delayed: bool,
    is_ack_due: bool,

    queued: Seq,
    is_closed: bool,
    in_flight: usize,
    highest_sent: Seq,
    acknowledged: Seq,
    peer_window: Seq,
    congestion_window: Seq,
    threshold: Seq,
    bytes_acknowledged: Seq,
    duplicates: u32,
    is_recovering: bool,
    /// The end of what a time-out queued again.
    timed_out_until: Seq,

    /// These count slow ticks.
    waited: Option<i32>,
    timeout: i32,
    mean: i32,
    deviation: i32,
    timed: Option<(Seq, i32)>,
    retransmissions: u32,
}

impl LwipSocket {
    pub(super) fn new(handshake: &Handshake, network: &Network) -> Self {
        let (host, mss) = (network.hosts[Side::Client], network.mss().0 as Seq);
        let first_window = match host.tcp.first_window {
            Some(bytes) => (bytes.0 as Seq).clamp(2 * mss, 4 * mss),
            None => host.initcwnd.0.saturating_mul(mss),
        };
        let (writes, segments, out_of_order, state) = Default::default();
        Self {
            profile: host.tcp,
            has_nagle: host.nagle,
            headers: network.tcp_overhead(),
            mss,
            window: host.receive_window.map_or(4 * mss, |window| window.0 as Seq),
            first_window,

            read_ends: read_ends(handshake),
            writes,
            segments,
            out_of_order,
            state,
        }
    }

    /// tcp_alloc and tcp_connect.
    pub(super) fn restart(&mut self, link: &mut Link<Segment>) {
        self.writes.clear();
        self.segments.clear();
        self.out_of_order.clear();
        let timeout = (self.profile.first_timeout.0 / (self.profile.min_ack_delay.0 * 2)).max(1) as i32;
        self.state = State {
            phase: link.phase(self.profile.min_ack_delay * 2).unwrap_or_default(),
            offered: self.window,
            congestion_window: self.first_window,
            threshold: self.profile.send_buffer.0 as Seq,
            waited: Some(0),
            timeout,
            deviation: timeout,
            ..State::default()
        };
        self.state.timed = Some((0, self.slow_ticks(link.now())));
        self.send_syn(None, link);
        self.arm(link.now());
    }

    pub(super) fn is_open(&self) -> bool {
        self.state.is_open && !self.state.is_dead
    }

    pub(super) fn held(&self) -> Bytes {
        Bytes((self.state.received - Seq::from(self.state.peer_fin == Some(self.state.received))).into())
    }

    /// tcp_process and tcp_receive. The application then reads all that has come.
    pub(super) fn receive(&mut self, segment: Segment, link: &mut Link<Segment>) {
        if self.state.is_dead || !self.state.is_open && !segment.is_syn {
            return;
        }
        let before = self.state.received;
        if segment.is_syn {
            if !std::mem::replace(&mut self.state.is_open, true) {
                (self.state.peer_window, self.state.waited, self.state.retransmissions) = (segment.window, None, 0);
            }
            self.state.is_ack_due = true;
        } else {
            self.take_ack(&segment, link);
            self.take_data(&segment);
        }
        self.reopen(self.window.saturating_sub(self.state.received - before));
        self.output(link);
        self.read(before, link);
        self.pump(link);
    }

    /// tcp_recved after each read from `position` on, with TCP_WND_UPDATE_THRESHOLD.
    fn read(&mut self, mut position: Seq, link: &mut Link<Segment>) {
        let received = self.state.received;
        while position < received {
            let next = self.read_ends.get(self.read_ends.partition_point(|&end| end <= position));
            position = next.map_or(received, |&end| end.min(received));
            if self.reopen(self.window.saturating_sub(received - position)) >= (self.window / 4).min(4 * self.mss) {
                self.state.is_ack_due = true;
                self.output(link);
            }
        }
    }

    fn take_ack(&mut self, segment: &Segment, link: &mut Link<Segment>) {
        let (mss, ticks, state) = (self.mss, self.slow_ticks(link.now()), &mut self.state);
        let is_same_window = std::mem::replace(&mut state.peer_window, segment.window) == segment.window;
        if segment.ack <= state.acknowledged {
            let is_duplicate = segment.ack == state.acknowledged && segment.end == segment.start && is_same_window;
            if is_duplicate && state.waited.is_some() {
                state.duplicates += 1;
                state.congestion_window += mss * Seq::from(state.duplicates > 3);
                if state.duplicates >= 3 && !state.is_recovering {
                    self.retransmit_fast(link);
                }
            }
        } else {
            let newly = segment.ack - std::mem::replace(&mut state.acknowledged, segment.ack);
            if std::mem::take(&mut state.is_recovering) {
                (state.congestion_window, state.bytes_acknowledged) = (state.threshold, 0);
            }
            (state.retransmissions, state.duplicates, state.timeout) = (0, 0, (state.mean >> 3) + state.deviation);
            // RFC 3465.
            if state.congestion_window < state.threshold {
                let most = if segment.ack - newly < state.timed_out_until { mss } else { 2 * mss };
                state.congestion_window += newly.min(most);
            } else {
                state.bytes_acknowledged += newly;
                if state.bytes_acknowledged >= state.congestion_window {
                    state.bytes_acknowledged -= state.congestion_window;
                    state.congestion_window += mss;
                }
            }
            while self.segments.pop_front_if(|sent| sent.end <= segment.ack).is_some() {
                state.in_flight = state.in_flight.saturating_sub(1);
            }
            state.waited = (state.in_flight > 0).then_some(0);
        }
        let state = &mut self.state;
        // Van Jacobson's estimator, in slow ticks. The SYN is timed until the first ACK after the opening.
        if let Some((_, since)) = state.timed.take_if(|&mut (end, _)| end <= segment.ack) {
            let error = ticks - since - (state.mean >> 3);
            state.mean += error;
            state.deviation += error.abs() - (state.deviation >> 2);
            state.timeout = (state.mean >> 3) + state.deviation;
        }
    }

    /// tcp_rexmit_fast.
    fn retransmit_fast(&mut self, link: &mut Link<Segment>) {
        let Some(&first) = self.segments.front().filter(|_| self.state.in_flight > 0) else { return };
        self.halve_threshold();
        let state = &mut self.state;
        (state.congestion_window, state.is_recovering) = (state.threshold + 3 * self.mss, true);
        (state.waited, state.timed, state.retransmissions) = (Some(0), None, state.retransmissions + 1);
        self.send(first, Some(Resend::Fast), link);
    }

    fn halve_threshold(&mut self) {
        self.state.threshold = (self.state.congestion_window.min(self.state.peer_window) / 2).max(2 * self.mss);
    }

    fn take_data(&mut self, segment: &Segment) {
        let state = &mut self.state;
        state.peer_fin = state.peer_fin.or(segment.is_fin.then_some(segment.end));
        if segment.end == segment.start {
        } else if segment.start > state.received || segment.end <= state.received {
            self.out_of_order.extend(
                (segment.start > state.received).then_some(SeqRange { start: segment.start, end: segment.end }),
            );
            state.is_ack_due = true;
        } else {
            state.received = segment.end;
            while let Some(index) = self.out_of_order.iter().position(|range| range.start <= state.received) {
                state.received = state.received.max(self.out_of_order.swap_remove(index).end);
            }
            // tcp_ack: every second segment, whatever its size.
            state.is_ack_due |= state.is_ack_delayed || state.peer_fin == Some(state.received);
            state.is_ack_delayed = true;
        }
    }

    /// tcp_update_rcv_ann_wnd: the window's end moves only by a good step. Returns that step.
    fn reopen(&mut self, free: Seq) -> Seq {
        let state = &mut self.state;
        let step = (state.received + free).saturating_sub(state.announced_end);
        let moves = step >= (self.window / 2).min(self.mss);
        state.offered = if moves { free } else { state.announced_end.saturating_sub(state.received) };
        step * Seq::from(moves)
    }

    pub(super) fn write(&mut self, flight: &Flight) {
        for (index, write) in flight.writes.iter().enumerate() {
            match self.writes.back_mut() {
                Some(Some(last)) if index == 0 && flight.joined => *last += write.bytes().0 as Seq,
                _ => self.writes.push_back(Some(write.bytes().0 as Seq)),
            }
        }
        self.writes.extend((flight.kind == FlightKind::Close).then_some(None));
    }

    /// tcp_write, for as long as the send buffer has room. It fills up a segment that has not left yet.
    pub(super) fn pump(&mut self, link: &mut Link<Segment>) {
        self.output(link);
        while let Some(&write) = self.writes.front() {
            let (room, is_close) = (self.room(), write.is_none());
            let mut left = write.map_or(1, |length| length.min(room));
            match self.writes.front_mut() {
                _ if left == 0 => break,
                Some(Some(rest)) if *rest > left => *rest -= left,
                _ => drop(self.writes.pop_front()),
            }
            self.state.is_closed = is_close;
            while left > 0 {
                let (state, most) = (&mut self.state, self.mss + Seq::from(is_close));
                let is_unsent = self.segments.len() > state.in_flight;
                let is_open =
                    |last: &SeqRange| is_unsent && last.start >= state.highest_sent && last.end - last.start < most;
                if !self.segments.back().is_some_and(is_open) {
                    self.segments.push_back(SeqRange { start: state.queued, end: state.queued });
                }
                let Some(last) = self.segments.back_mut() else { break };
                let taken = left.min(most - (last.end - last.start));
                (last.end, state.queued, left) = (last.end + taken, state.queued + taken, left - taken);
            }
            self.output(link);
        }
        self.arm(link.now());
    }

    fn room(&self) -> Seq {
        let buffered = self.segments.front().map_or(0, |first| self.state.queued - first.start);
        (self.profile.send_buffer.0 as Seq).saturating_sub(buffered)
    }

    /// tcp_output, with tcp_do_output_nagle: a short last segment waits while anything is unacknowledged.
    fn output(&mut self, link: &mut Link<Segment>) {
        while let Some(&next) = self.segments.get(self.state.in_flight) {
            let state = &self.state;
            let is_small = next.end - next.start < self.mss && state.in_flight + 1 == self.segments.len();
            let is_held = self.has_nagle && is_small && state.in_flight > 0 && !state.is_recovering && !state.is_closed;
            if next.end - state.acknowledged > state.congestion_window.min(state.peer_window)
                || is_held && self.room() > 0
            {
                break;
            }
            let (resend, ticks) =
                ((next.start < state.highest_sent).then_some(Resend::Timeout), self.slow_ticks(link.now()));
            self.send(next, resend, link);
            let state = &mut self.state;
            (state.in_flight, state.highest_sent) = (state.in_flight + 1, state.highest_sent.max(next.end));
            state.waited.get_or_insert(0);
            state.timed.get_or_insert((next.start + 1, ticks));
        }
        if self.state.is_ack_due {
            self.send(SeqRange { start: self.state.highest_sent, end: self.state.highest_sent }, None, link);
        }
    }

    fn send(&mut self, SeqRange { start, end }: SeqRange, resend: Option<Resend>, link: &mut Link<Segment>) {
        let state = &mut self.state;
        (state.is_ack_due, state.is_ack_delayed, state.announced_end) = (false, false, state.received + state.offered);
        let is_last = end > start && end == state.queued;
        let (is_fin, ack, window) = (is_last && state.is_closed, state.received, state.offered);
        let segment = Segment { start, end, ack, window, is_fin, is_pushed: is_last, resend, ..Segment::default() };
        let envelope = segment.envelope(self.headers + Bytes(segment.payload().into()));
        link.send(segment, envelope, |segment, packet| segment.describe(packet, self.held()));
    }

    fn send_syn(&mut self, resend: Option<Resend>, link: &mut Link<Segment>) {
        let segment = Segment { is_syn: true, window: self.window, resend, ..Segment::default() };
        let envelope = segment.envelope(self.headers + SYN_OPTIONS);
        link.send(segment, envelope, |segment, packet| segment.describe(packet, Bytes::ZERO));
    }

    fn ticks(&self, now: Nanos) -> u64 {
        (now + self.state.phase).0 / self.profile.min_ack_delay.0
    }

    /// tcp_tmr runs the slow timer on the first tick, and on every second one.
    fn slow_ticks(&self, now: Nanos) -> i32 {
        self.ticks(now).div_ceil(2) as i32
    }

    /// Ticks that would find nothing to do are left out.
    fn arm(&mut self, now: Nanos) {
        let next = self.profile.min_ack_delay * (self.ticks(now) + 1) - self.state.phase;
        let is_needed = !self.state.is_dead && (self.state.is_ack_delayed || self.state.waited.is_some());
        self.state.next_tick = is_needed.then(|| self.state.next_tick.unwrap_or(next));
    }

    pub(super) fn deadline(&self) -> Nanos {
        self.state.next_tick.unwrap_or(Nanos::NEVER)
    }

    /// tcp_fasttmr and tcp_slowtmr.
    pub(super) fn expire(&mut self, link: &mut Link<Segment>) {
        (self.state.next_tick, self.state.is_ack_due) = (None, self.state.is_ack_delayed);
        self.output(link);
        let most = if self.state.is_open { MAX_RETRANSMISSIONS } else { self.profile.syn_retries };
        if let Some(waited) = self.state.waited.filter(|_| self.ticks(link.now()) % 2 == 1) {
            self.state.waited = Some(waited + 1);
            self.state.is_dead = self.state.retransmissions >= most;
            if !self.state.is_dead && waited + 1 >= self.state.timeout {
                self.time_out(link);
            }
        }
        self.arm(link.now());
    }

    /// All that is unacknowledged is queued again. A SYN's time-out does not grow.
    fn time_out(&mut self, link: &mut Link<Segment>) {
        let state = &mut self.state;
        (state.waited, state.timed, state.retransmissions) = (Some(0), None, state.retransmissions + 1);
        if !state.is_open {
            return self.send_syn(Some(Resend::Timeout), link);
        }
        state.timeout = ((state.mean >> 3) + state.deviation) << state.retransmissions.min(MAX_DOUBLINGS);
        self.halve_threshold();
        let state = &mut self.state;
        (state.congestion_window, state.bytes_acknowledged) = (self.mss, 0);
        (state.in_flight, state.timed_out_until) = (0, state.highest_sent);
        self.output(link);
    }
}

fn read_ends(handshake: &Handshake) -> Vec<Seq> {
    let mut ends = Vec::new();
    for flight in handshake.flights.iter().filter(|flight| flight.from == Side::Server) {
        let mut start = flight.writes.first().map_or(Bytes::ZERO, |write| write.wire.start);
        for &record in &flight.records {
            ends.extend([start + RECORD_HEADER, start + record].map(|end| end.0 as Seq));
            start += record;
        }
    }
    ends
}
