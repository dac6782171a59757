//! TCP as Linux runs it with default settings. Comments name the kernel function that a rule comes from.
//!
//! Windows and Apple are other constants on the same rules. `lwip` has rules of its own.

mod acknowledgment;
mod congestion;
mod device;
mod lwip;
mod opening;

mod receiver;
mod recovery;
mod rtt;
mod scoreboard;
mod sender;
mod timer;
mod transmit;
mod window;
mod wire;

pub(super) use device::DeviceOrServer;
use opening::{Opened, Opening};
use receiver::Receiver;
use sender::Sender;
pub(super) use timer::JIFFY;
use transmit::Push;
use wire::{Output, Sack, Segment, Seq};

use super::{engine::Endpoint, link::Link};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{Flight, FlightKind, Handshake, Stream},
        network::{Network, Side},
    },
};

/// One end of a TCP connection, with an application that reads at once.
pub(super) struct Socket {
    state: SocketState,
    opening: Opening,
    sender: Sender,
    receiver: Receiver,
    /// Whether the last write has yet to be pushed: the next flight may belong to the same call.
    is_mid_write: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SocketState {
    Opening,
    Established,
    TimedOut,
}

impl Socket {
    #[inline]
    fn take(&mut self, segment: &Segment, sack: Option<&Sack>, link: &mut Link<Segment>) {
        if (self.state != SocketState::Established || segment.is_syn) && !self.open(segment, link) {
            return;
        }
        let (sender, receiver, now) = (&mut self.sender, &mut self.receiver, link.now());
        sender.read_clock(now);
        // The order of tcp_rcv_established: data sent in reply to the ACK carries the new acknowledgment.
        if receiver.admits(segment) {
            sender.take_ack(segment, sack, receiver, link);
            receiver.time_echo(segment, link.millis());
        }
        if segment.end > segment.start {
            if receiver.ends_merging(segment) {
                Output::new(receiver, link).send_ack();
            }
            receiver.take_data(segment, now, sender.rtt());
        }
        if sender.has_unsent() {
            sender.send_new(Push::Usual, receiver, link);
        }
        if receiver.must_ack(now, sender.rtt()) {
            Output::new(receiver, link).send_ack();
        }
    }

    /// Takes a SYN, or any segment before the connection is open. Returns whether there is more to do with it.
    fn open(&mut self, segment: &Segment, link: &mut Link<Segment>) -> bool {
        let out = &mut Output::new(&mut self.receiver, link);
        match self.state {
            SocketState::Established => self.opening.challenge(out),
            SocketState::Opening => {
                let Some(opened) = self.opening.receive(segment, out) else { return false };
                self.state = SocketState::Established;
                self.sender.establish(opened, out.now());
                if segment.is_syn {
                    out.send_ack();
                }
            }
            SocketState::TimedOut => return false,
        }
        !segment.is_syn
    }

    #[inline]
    fn finish_write(&mut self, link: &mut Link<Segment>) {
        if std::mem::take(&mut self.is_mid_write) {
            self.sender.read_clock(link.now());
            self.sender.push_write(&mut self.receiver, link);
        }
    }

    #[inline]
    fn finish_reading(&mut self, link: &mut Link<Segment>) {
        if self.receiver.acks_last_read() {
            Output::new(&mut self.receiver, link).send_ack();
        }
    }
}

impl Endpoint for Socket {
    type Packet = Segment;

    #[inline]
    fn new(side: Side, _: &Handshake, network: &Network) -> Self {
        Self {
            state: SocketState::Opening,
            opening: Opening::new(side, network.hosts[side].tcp),
            sender: Sender::new(side, network),
            receiver: Receiver::new(side, network),
            is_mid_write: false,
        }
    }

    fn restart(&mut self, link: &mut Link<Segment>) {
        self.state = SocketState::Opening;
        self.is_mid_write = false;
        self.receiver.restart();
        self.opening.restart(&mut Output::new(&mut self.receiver, link));
    }

    #[inline]
    fn receive(&mut self, segment: &Segment, peer: &Self, link: &mut Link<Segment>) {
        self.take(segment, peer.receiver.sack_of(segment), link);
    }

    fn learn_path_mtu(&mut self, mtu: Bytes, link: &mut Link<Segment>) {
        if self.state == SocketState::Established {
            let mss = (mtu - self.receiver.format.headers()).0 as Seq;
            let out = &mut Output::new(&mut self.receiver, link);
            // tcp_v4_mtu_reduced does not read the clock, so RACK takes these segments for older than they are.
            self.sender.stale_clock = self.sender.last_event;
            self.sender.shrink_segments(mss, out);
            self.sender.stale_clock = None;
        }
    }

    fn is_open(&self) -> bool {
        self.state == SocketState::Established
    }

    #[inline]
    fn held(&self, _: Stream) -> Bytes {
        self.receiver.held()
    }

    #[inline]
    fn write(&mut self, flight: &Flight, link: &mut Link<Segment>) {
        // A flight that answers earlier bytes is written before the later ones are read.
        if !self.is_mid_write && flight.after.is_some_and(|after| after.offset == self.receiver.held()) {
            self.finish_reading(link);
        }
        for (index, write) in flight.writes.iter().enumerate() {
            if index > 0 || !flight.joined {
                self.finish_write(link);
            }
            self.sender.append(write.bytes(), link.now());
            self.is_mid_write = true;
        }
        if flight.kind == FlightKind::Close {
            self.finish_write(link);
            self.sender.close();
            self.receiver.note_own_fin();
            self.is_mid_write = true;
        }
    }

    #[inline]
    fn deadline(&self) -> Nanos {
        match self.state {
            SocketState::Opening => self.opening.deadline(),
            SocketState::Established => self.sender.deadline().min(self.receiver.timer.due),
            SocketState::TimedOut => Nanos::NEVER,
        }
    }

    fn expire(&mut self, link: &mut Link<Segment>) {
        let out = &mut Output::new(&mut self.receiver, link);
        if self.state == SocketState::Opening {
            return self.opening.expire(out);
        }
        let mut ack_timer = out.receiver.timer;
        let is_ack_due = ack_timer.fires(out);
        out.receiver.timer = ack_timer;
        if !is_ack_due && !self.sender.is_due(out) {
            return;
        }
        self.sender.read_clock(out.now());
        if is_ack_due {
            out.receiver.expire(self.sender.rtt());
            out.send_ack();
        } else if self.sender.has_given_up(out.now()) {
            self.state = SocketState::TimedOut;
        } else {
            self.sender.expire(out);
        }
    }

    #[inline]
    fn flush(&mut self, link: &mut Link<Segment>) {
        self.finish_write(link);
        self.finish_reading(link);
    }

    #[inline]
    fn post(&self, link: &mut Link<Segment>) {
        wire::post(&self.receiver, link);
    }
}
