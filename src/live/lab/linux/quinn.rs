//! quinn on a UDP socket.

use std::{
    net::{SocketAddr, UdpSocket},
    os::fd::AsFd,
    time::Instant,
};

use super::{
    Pair, ThreadJob,
    signal::{Signals, if_ready, readable},
};
use crate::{
    base::error::Result,
    live::{
        lab::Experiment,
        peer::{Peers, QuinnPeer, QuinnSetup},
    },
    model::network::{BySide, Side},
};

pub(super) fn pair<'a>(experiment: &Experiment<'_>, peers: &Peers, addresses: BySide<SocketAddr>) -> Result<Pair<'a>> {
    let seed = addresses[Side::Client].port() as u8;
    let setup = QuinnSetup { network: experiment.network, addresses, resume: experiment.tls.resume, seed };
    let [client, server] = QuinnPeer::pair(peers, setup, Instant::now())?.into_array();
    let open = move |side: Side| -> Result<UdpSocket> {
        let socket = UdpSocket::bind(addresses[side])?;
        socket.connect(addresses[side.peer()])?;
        socket.set_nonblocking(true)?;
        Ok(socket)
    };
    let listen = move || {
        let socket = open(Side::Server)?;
        let serve: ThreadJob<'_> = Box::new(move |signals| converse(server, Side::Server, &socket, signals));
        Ok(serve)
    };
    let client = move |signals: &Signals| converse(client, Side::Client, &open(Side::Client)?, signals);
    Ok(Pair { listen: Box::new(listen), client: Box::new(client) })
}

fn converse(mut peer: QuinnPeer, side: Side, socket: &UdpSocket, signals: &Signals) -> Result<()> {
    let mut buffer = vec![0; usize::from(u16::MAX)];
    let mut received = Ok(());
    loop {
        // A peer that has failed still sends its CONNECTION_CLOSE.
        while let Some(datagram) = peer.transmit(Instant::now()) {
            socket.send(&datagram)?;
        }
        received.clone()?;
        if side == Side::Server && peer.is_connected() {
            signals.completed.raise();
        }
        let timeout = peer.deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if !signals.wait_for(readable(socket.as_fd()), timeout)? {
            return Ok(());
        }
        if let Some(length) = if_ready(socket.recv(&mut buffer))? {
            received = peer.receive(Instant::now(), &buffer[..length]);
        }
    }
}
