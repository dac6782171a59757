//! The receiver's part of [header prediction](crate::model::sim::tcp::prediction): data that comes in order.

use super::{Owed, Receiver};
use crate::{
    base::units::{Bytes, Nanos},
    model::sim::{
        link::Link,
        tcp::{rtt::TcpRtt, wire::Segment},
    },
};

impl Receiver {
    /// Whether no gap, duplicate or FIN has to be dealt with.
    #[inline]
    pub(in crate::model::sim::tcp) fn is_in_order(&self) -> bool {
        self.islands.is_empty() && self.state.duplicate.is_none() && self.state.fin_end.is_none()
    }

    /// Whether it is the next data, and nothing else.
    #[inline]
    pub(in crate::model::sim::tcp) fn expects(&self, segment: &Segment) -> bool {
        segment.start == self.state.next && segment.end > segment.start && segment.sack.is_none() && !segment.is_fin
    }

    /// [`Self::take_data`] for a segment that it [expects](Self::expects) while it [is in order](Self::is_in_order).
    #[inline(always)]
    pub(in crate::model::sim::tcp) fn take_expected(&mut self, segment: &Segment, now: Nanos, rtt: &TcpRtt) {
        self.state.owed = self.state.owed.max(Owed::Data);
        self.state.advance(&Segment { is_fin: false, ..*segment }, now, rtt);
    }

    /// Takes the first of `rest` that came with `leader`, under the same header, while each draws a quick ACK as that
    /// one has. No time has passed, so they tell nothing of the round trip. Returns how many they are.
    #[inline(never)]
    pub(in crate::model::sim::tcp) fn take_followers(
        &mut self,
        leader: &Segment,
        rest: &[Segment],
        rtt: &TcpRtt,
        link: &mut Link<Segment>,
    ) -> usize {
        let state = &mut self.state;
        if state.is_interactive || state.recent_stamp != leader.stamp {
            return 0;
        }
        let (start, stamp, echo) = (state.own_next, self.format.stamp(link.millis()), state.recent_stamp);
        let bare = Segment { start, end: start, stamp, echo, ..Segment::default() };
        let (mut next, mut taken, (timed_end, _)) = (state.next, 0, state.timed_window);
        for segment in rest {
            let is_next = segment.start == next && segment.end > next;
            if !(is_next && segment.end < timed_end && segment.repeats(leader) && state.quick_acks > 1) {
                break;
            }
            state.measure_peer_mss(&Segment { is_fin: false, ..*segment });
            state.owed = Owed::Nothing;
            state.shorten_ack_delay(Nanos::ZERO, rtt);
            state.grow_window(segment.end - next);
            state.quick_acks -= 1;
            (next, taken) = (segment.end, taken + 1);
            link.queue(Segment { ack: next, window: state.window.offered(), ..bare }, Bytes::ZERO, None);
        }
        (state.next, state.acknowledged) = (next, next);
        link.totals.ip_bytes += self.format.headers() * taken as u64;
        taken
    }
}
