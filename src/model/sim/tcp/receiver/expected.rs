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

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, rc::Rc};

    use super::*;
    use crate::model::{
        network::{Network, Side},
        sim::{
            path::Path,
            tcp::{prediction, sender::Sender, wire::Seq},
        },
    };

    /// Much of that state shows in no packet of a handshake, so comparing packets would not do.
    #[test]
    fn a_train_leaves_the_state_that_its_segments_do_one_by_one() {
        let lengths: [&[Seq]; 4] = [&[1_448], &[1_448, 1_448, 1_200], &[100], &[600, 600, 1_448, 20]];
        for (lengths, window) in lengths.into_iter().flat_map(|it| [(it, None), (it, Some(Bytes(9_000)))]) {
            let mut network = Network::default();
            network.hosts[Side::Client].receive_window = window;
            let [together, singly] = [usize::MAX, 1].map(|at_once| {
                let (mut sender, mut receiver) =
                    (Sender::new(Side::Client, &network), Receiver::new(Side::Client, &network));
                let mut link = Link::new(Side::Client, &network, Rc::new(RefCell::new(Path::new(&network))));
                let (mut end, mut states) = (0, Vec::new());
                for (stamp, count) in [(100, 3), (130, 4), (160, 33), (4_000, 3), (4_030, 20)] {
                    let segment = |&length: &Seq| {
                        end += length;
                        Segment { start: end - length, end, stamp, is_pushed: length < 1_448, ..Segment::default() }
                    };
                    let train: Vec<_> = lengths.iter().cycle().take(count).map(segment).collect();
                    link.advance(Nanos::millis(stamp.into()));
                    for part in train.chunks(at_once) {
                        assert_eq!(prediction::take(part, &mut sender, &mut receiver, &mut link), part.len());
                    }
                    states.push((receiver.state, receiver.timer.due, link.totals.ip_bytes));
                }
                states
            });
            assert!(together == singly, "{lengths:?}, {window:?}");
        }
    }
}
