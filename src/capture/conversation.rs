//! A QUIC connection from the datagrams of one socket, for a client that keeps what it sends and receives.

use std::net::SocketAddr;

use super::{Connection, Datagram, Envelope, Notices, quic::QuicFlows};
use crate::{
    base::units::{Bytes, Nanos},
    model::network::{BySide, Side},
    tls::dissect::KeyLog,
};

/// Reads UDP payloads in the order seen. They have no IP headers and no times. `None` if they hold no ClientHello.
pub(crate) fn read_datagrams(
    ends: BySide<SocketAddr>,
    payloads: &[(Side, Vec<u8>)],
    keys: &KeyLog,
) -> Option<Connection> {
    let (mut flows, mut notices, mut first) = (QuicFlows::default(), Notices::default(), None);
    for (frame, (from, payload)) in (1..).zip(payloads) {
        let length = Bytes::of(payload);
        let envelope = Envelope { frame, at: Nanos::ZERO, interface: 0, ip_bytes: length, ip_id: None, ttl: 0 };
        let (source, destination) = (ends[*from], ends[from.peer()]);
        flows.take(&Datagram { envelope, source, destination, payload, length }, keys, &mut notices);
    }
    flows.sweep(Nanos::NEVER, keys, &mut notices, &mut |connection| first = first.take().or(Some(connection)));
    first
}
