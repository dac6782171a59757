//! QUIC (RFC 9000, 9001 and 9002).

use super::{engine::Endpoint, link::Link};
use crate::{
    handshake::{Flight, Handshake, Stream},
    network::{Network, Side},
    units::{Bytes, Nanos},
};

pub(super) struct Connection;

impl Endpoint for Connection {
    type Packet = ();

    fn new(_: Side, _: &Handshake, _: &Network) -> Self {
        Self
    }
    fn restart(&mut self, _: &mut Link<()>) {}
    fn receive(&mut self, (): (), _: &Self, _: &mut Link<()>) {}
    fn is_open(&self) -> bool {
        false
    }
    fn held(&self, _: Stream) -> Bytes {
        Bytes::ZERO
    }
    fn write(&mut self, _: &Flight, _: &mut Link<()>) {}
    fn deadline(&self) -> Nanos {
        Nanos::NEVER
    }
    fn expire(&mut self, _: &mut Link<()>) {}
}
