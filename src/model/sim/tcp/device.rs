//! lwIP against Linux. They are apart from [`Socket`], so that two of Linux pay nothing for the choice.

use super::{Socket, lwip::LwipSocket, wire::Segment};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{Flight, Handshake, Stream},
        network::{Network, Side},
        sim::{engine::Endpoint, link::Link},
    },
};

#[expect(private_interfaces, reason = "only this module looks inside")]
pub(in crate::model::sim) enum DeviceOrServer {
    Device(Box<LwipSocket>),
    Server(Box<Socket>),
}

impl Endpoint for DeviceOrServer {
    type Packet = Segment;

    fn new(side: Side, handshake: &Handshake, network: &Network) -> Self {
        match side {
            Side::Client => Self::Device(Box::new(LwipSocket::new(handshake, network))),
            Side::Server => Self::Server(Box::new(Socket::new(side, handshake, network))),
        }
    }

    fn restart(&mut self, link: &mut Link<Segment>) {
        match self {
            Self::Device(device) => device.restart(link),
            Self::Server(server) => server.restart(link),
        }
    }

    fn receive(&mut self, segment: &Segment, _: &Self, link: &mut Link<Segment>) {
        match self {
            Self::Device(device) => device.receive(*segment, link),
            Self::Server(server) => server.take(segment, None, link),
        }
    }

    fn is_open(&self) -> bool {
        match self {
            Self::Device(device) => device.is_open(),
            Self::Server(server) => server.is_open(),
        }
    }

    fn held(&self, stream: Stream) -> Bytes {
        match self {
            Self::Device(device) => device.held(),
            Self::Server(server) => server.held(stream),
        }
    }

    fn write(&mut self, flight: &Flight, link: &mut Link<Segment>) {
        match self {
            Self::Device(device) => device.write(flight),
            Self::Server(server) => server.write(flight, link),
        }
    }

    fn deadline(&self) -> Nanos {
        match self {
            Self::Device(device) => device.deadline(),
            Self::Server(server) => server.deadline(),
        }
    }

    fn expire(&mut self, link: &mut Link<Segment>) {
        match self {
            Self::Device(device) => device.expire(link),
            Self::Server(server) => server.expire(link),
        }
    }

    fn flush(&mut self, link: &mut Link<Segment>) {
        match self {
            Self::Device(device) => device.pump(link),
            Self::Server(server) => server.flush(link),
        }
    }

    fn post(&self, link: &mut Link<Segment>) {
        if let Self::Server(server) = self {
            server.post(link);
        }
    }
}
