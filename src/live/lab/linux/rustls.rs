//! The built-in peers: rustls on a TCP socket, and quinn on a UDP socket.

use std::{
    net::{SocketAddr, TcpListener, TcpStream},
    os::fd::{AsFd, AsRawFd},
    sync::Arc,
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags},
    sys::socket::{self, AddressFamily, SockFlag, SockType, SockaddrStorage, sockopt},
};
use rustls::{Connection, NoKeyLog, client::Resumption};

use super::{
    LabPeers, Pair, ThreadJob, quinn,
    signal::{Signals, if_ready, readable},
};
use crate::{
    base::error::{Error, Result},
    live::{
        lab::{Experiment, KeySource, credential::Credential},
        peer::{self, Identity, Peers},
    },
    model::network::{BySide, Side, Transport},
};

pub(super) struct Rustls<'a> {
    experiment: &'a Experiment<'a>,
    identities: BySide<Option<Identity>>,
    peers: Peers,
}

impl<'a> Rustls<'a> {
    pub(super) fn new(experiment: &'a Experiment<'a>) -> Result<Self> {
        let server = experiment.server.identity().map_err(|error| error.at("--key"))?;
        let client = experiment.client.as_ref().map(Credential::identity).transpose();
        let client = client.map_err(|error| error.at("--client-key"))?;
        let mut peers = Peers::new(&server, client.as_ref(), &experiment.tls)?;
        peers.client.alpn_protocols.clone_from(&experiment.hello_padding);
        // Fills the compression cache, as on a server that has been up for a while.
        // If this fails, so will the trials, and their capture shows how.
        let _ = unlogged(&peers).handshake();
        let identities =
            BySide::from_fn(|side| if side == Side::Client { client.clone() } else { Some(server.clone()) });
        Ok(Self { experiment, identities, peers })
    }

    fn over_tcp(&self, peers: &Peers, addresses: BySide<SocketAddr>) -> Result<Pair<'_>> {
        if self.experiment.tls.resume {
            unlogged(peers).handshake()?;
        }
        let hosts = self.experiment.network.hosts;
        let (client, server) = (peers.connection(Side::Client)?, peers.connection(Side::Server)?);
        let listen = move || {
            let listener = TcpListener::bind(addresses[Side::Server])?;
            let serve: ThreadJob<'_> = Box::new(move |signals| {
                if !signals.wait_for(readable(listener.as_fd()), None)? {
                    return Ok(());
                }
                converse(server, listener.accept()?.0, hosts[Side::Server].nagle, signals)
            });
            Ok(serve)
        };
        let client = move |signals: &Signals| converse(client, dial(addresses)?, hosts[Side::Client].nagle, signals);
        Ok(Pair { listen: Box::new(listen), client: Box::new(client) })
    }
}

impl LabPeers for Rustls<'_> {
    fn name(&self) -> String {
        match self.experiment.network.transport {
            Transport::Tcp | Transport::EapTls => "rustls",
            Transport::Quic => "quinn",
        }
        .into()
    }

    fn key_source(&self, side: Side) -> Option<KeySource> {
        let signs = self.identities[side].as_ref()?.public_key().is_some();
        self.experiment.credential(side).map(|credential| if signs { credential.source() } else { KeySource::Filler })
    }

    fn pair(&self, addresses: BySide<SocketAddr>) -> Result<Pair<'_>> {
        let mut peers = self.peers.clone();
        // No trial resumes another's session.
        peers.client.resumption = Resumption::default();
        match self.experiment.network.transport {
            Transport::Tcp | Transport::EapTls => self.over_tcp(&peers, addresses),
            Transport::Quic => quinn::pair(self.experiment, &peers, addresses),
        }
    }

    fn keys(&self) -> Result<String> {
        Ok(self.peers.keys.take())
    }
}

/// The same peers with the same sessions, for a handshake that is not captured.
fn unlogged(peers: &Peers) -> Peers {
    let mut peers = peers.clone();
    peers.client.key_log = Arc::new(NoKeyLog);
    peers
}

/// Sends the SYN, and does not wait for the answer.
fn dial(addresses: BySide<SocketAddr>) -> std::io::Result<TcpStream> {
    let family = if addresses[Side::Client].is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
    let stream = socket::socket(family, SockType::Stream, SockFlag::SOCK_NONBLOCK | SockFlag::SOCK_CLOEXEC, None)?;
    socket::bind(stream.as_raw_fd(), &SockaddrStorage::from(addresses[Side::Client]))?;
    match socket::connect(stream.as_raw_fd(), &SockaddrStorage::from(addresses[Side::Server])) {
        Ok(()) | Err(Errno::EINPROGRESS) => Ok(stream.into()),
        Err(cause) => Err(cause.into()),
    }
}

/// Runs the handshake, and then holds the connection open: a FIN would change how a lost segment is recovered.
fn converse(mut tls: Connection, mut stream: TcpStream, nagle: bool, signals: &Signals) -> Result<()> {
    stream.set_nonblocking(true)?;
    stream.set_nodelay(!nagle)?;
    // Closing then discards the socket at once, which would otherwise keep its namespace for minutes.
    socket::setsockopt(&stream, sockopt::Linger, &libc::linger { l_onoff: 1, l_linger: 0 })
        .map_err(std::io::Error::from)?;
    loop {
        while tls.wants_write() && if_ready(tls.write_tls(&mut stream))?.is_some() {}
        if matches!(tls, Connection::Server(_)) && !tls.is_handshaking() {
            signals.completed.raise();
        }
        let writing = if tls.wants_write() { PollFlags::POLLOUT } else { PollFlags::empty() };
        if !signals.wait_for(PollFd::new(stream.as_fd(), PollFlags::POLLIN | writing), None)? {
            return Ok(());
        }
        if if_ready(tls.read_tls(&mut stream))? == Some(0) {
            return Err(Error::input("its peer closed the connection"));
        }
        if let Err(cause) = tls.process_new_packets() {
            // The alert, if it fits.
            let _ = tls.write_tls(&mut stream);
            return Err(peer::refused(cause));
        }
    }
}
