//! One handshake over QUIC: quinn on a UDP socket.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::Arc,
    time::{Duration, Instant},
};

use quinn_proto::{ClientConfig, ConnectionError, TransportConfig, crypto::rustls::QuicClientConfig};

use super::{Destination, Failure, Visit, Visited, connect::first_to_answer};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    capture::{self, Connection},
    live::peer::{self, MAX_RECEIVED, QuinnPeer, Witness, as_timeout, time_left, within_limit},
    model::{
        handshake::FlightKind,
        network::{BySide, Side},
        trace::{Packet, PacketKind},
    },
    scenario::probes::QuicHabits,
    tls::Offer,
};

/// QUIC needs an agreed protocol (RFC 9001, 8.1): HTTP/3, DNS over QUIC or MQTT.
const PROTOCOLS: [&str; 3] = ["h3", "doq", "mqtt"];
/// A TLS alert is this error code plus its description (RFC 9001, 4.8).
const CRYPTO_ERROR: u64 = 0x100;
/// What an IP packet's length field allows.
const LARGEST_DATAGRAM: usize = 65_535;

/// A client on its socket, with every datagram so far.
struct Dialogue {
    client: QuinnPeer,
    socket: UdpSocket,
    ends: BySide<SocketAddr>,
    datagrams: Vec<(Side, Vec<u8>)>,
    received: Bytes,
}

pub(super) fn visit(destination: &Destination, offer: &Offer) -> Visited {
    let (tls, witness) = Witness::client(offer, None)?;
    let config = quinn_config(tls)?;
    let answered = first_to_answer(destination.address, destination.deadline, |server, share| {
        let mut dialogue = Dialogue::open(config.clone(), server, &destination.name.to_str())?;
        dialogue.run(Instant::now() + share, |it| it.received > Bytes::ZERO).map(|()| dialogue)
    });
    let mut dialogue = answered.map_err(|error| unanswered(error, destination))?;
    // Only the server's confirmation shows that it did without a certificate.
    let is_over = |it: &Dialogue| match witness.request.get() {
        Some(_) => it.client.is_confirmed(),
        None => it.client.is_connected(),
    };
    let stopped = dialogue.run(destination.deadline, is_over).err().map(|error| Failure::of_tls(&error, destination));
    let failure = dialogue.client.loss().map(refusal).or(stopped);
    dialogue.client.close(Instant::now());
    // Only a courtesy: the server need not wait for its idle time-out.
    let _ = dialogue.send();

    let read = capture::read_datagrams(dialogue.ends, &dialogue.datagrams, &witness.keys.take_log());
    let visit = Visit::of(offer, &witness, read.as_ref().map(|read| (&read.handshake, &read.tls)), failure)?;
    Ok(Visit { quic: read.as_ref().map(habits), ..visit })
}

fn quinn_config(mut tls: rustls::ClientConfig) -> Result<ClientConfig> {
    tls.alpn_protocols = PROTOCOLS.map(Vec::from).into();
    let mut transport = TransportConfig::default();
    // quinn's own buffer is too small for a large flight that comes out of order.
    transport.crypto_buffer_size(MAX_RECEIVED.as_usize()).mtu_discovery_config(None);
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).map_err(peer::refused)?));
    config.transport_config(Arc::new(transport));
    Ok(config)
}

/// UDP has no connection to refuse, so a server that drops the hello looks like none at all.
fn unanswered(error: io::Error, destination: &Destination) -> Failure {
    match error.kind() {
        io::ErrorKind::TimedOut => Failure::Broken(format!("no answer over QUIC within {}", destination.timeout)),
        io::ErrorKind::ConnectionRefused => Error::input("nothing listens for QUIC on this UDP port").into(),
        _ => Failure::of_connecting(error, destination),
    }
}

fn refusal(loss: &ConnectionError) -> Failure {
    let ConnectionError::ConnectionClosed(close) = loss else {
        return Failure::Broken(format!("the QUIC connection failed ({loss})"));
    };
    match u64::from(close.error_code).checked_sub(CRYPTO_ERROR).map(u8::try_from) {
        Some(Ok(description)) => Failure::alert(description.into()),
        _ => Failure::Refused(format!("the QUIC error {:?}", close.error_code)),
    }
}

fn habits(read: &Connection) -> QuicHabits {
    let packets = || read.packets.iter().map(|seen| &seen.packet);
    let is_of_flight = |packet: &&Packet| read.handshake.flights_of(FlightKind::Server).any(|it| packet.carries(it));
    QuicHabits {
        retry: packets().any(|packet| packet.kind == PacketKind::Retry),
        datagram: packets().filter(is_of_flight).map(|packet| packet.payload).max().unwrap_or_default(),
    }
}

impl Dialogue {
    fn open(config: ClientConfig, server: SocketAddr, name: &str) -> io::Result<Self> {
        let any: IpAddr = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let socket = UdpSocket::bind((any, 0))?;
        socket.connect(server)?;
        let own = socket.local_addr()?;
        Ok(Self {
            client: QuinnPeer::client(config, server, name, Instant::now()).map_err(io::Error::other)?,
            socket,
            ends: BySide::from_fn(|side| if side == Side::Client { own } else { server }),
            datagrams: Vec::new(),
            received: Bytes::ZERO,
        })
    }

    /// Until it `is_over`, or the connection is lost.
    fn run(&mut self, deadline: Instant, is_over: impl Fn(&Self) -> bool) -> io::Result<()> {
        loop {
            self.send()?;
            if is_over(self) || self.client.loss().is_some() {
                return Ok(());
            }
            let left = time_left(deadline)?;
            let timer = self.client.deadline().map_or(left, |due| due.saturating_duration_since(Instant::now()));
            match self.receive(left.min(timer)) {
                Err(error) if error.kind() != io::ErrorKind::TimedOut => return Err(error),
                _ => within_limit(self.received)?,
            }
        }
    }

    fn send(&mut self) -> io::Result<()> {
        while let Some(datagram) = self.client.transmit(Instant::now()) {
            self.socket.send(&datagram)?;
            self.datagrams.push((Side::Client, datagram));
        }
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> io::Result<()> {
        let mut buffer = [0; LARGEST_DATAGRAM];
        // A socket takes no time-out of zero.
        self.socket.set_read_timeout(Some(wait.max(Duration::from_micros(1))))?;
        let length = self.socket.recv(&mut buffer).map_err(as_timeout)?;
        self.received += length.max(1).into();
        // The client keeps the reason for a failure.
        let _ = self.client.receive(Instant::now(), &buffer[..length]);
        self.datagrams.push((Side::Server, buffer[..length].into()));
        Ok(())
    }
}
