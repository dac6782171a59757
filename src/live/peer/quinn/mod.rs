//! One end of a real quinn connection, without sockets or a clock of its own.

#[cfg(test)]
mod in_memory;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use bytes::{Bytes as Token, BytesMut};
use quinn_proto::{
    ClientConfig, Connection, ConnectionError, ConnectionHandle, DatagramEvent, Endpoint, EndpointConfig, Event,
    Incoming, ServerConfig, TokenLog, TokenReuseError, TokenStore, TransportConfig,
    congestion::{CubicConfig, NewRenoConfig},
    crypto::rustls::{QuicClientConfig, QuicServerConfig},
};
use rustls::client::Resumption;

use super::Peers;
use crate::{
    base::error::{Error, Result},
    model::network::{BySide, CongestionControl, Network, QuicStack, Side},
};

const ALPN: &[u8] = b"h3";

/// A quinn endpoint with one connection. After each [`Self::receive`], and at each [`Self::deadline`],
/// call [`Self::transmit`] until it has nothing more: the model's hosts work in that order too.
pub(crate) struct QuinnPeer {
    endpoint: Endpoint,
    connection: Option<(ConnectionHandle, Connection)>,
    remote: SocketAddr,
    retries: bool,
    /// What the endpoint answered without a connection, such as a Retry.
    reply: Vec<u8>,
    connected: bool,
    failure: Option<ConnectionError>,
    is_confirmed: bool,
}

/// How a pair of peers is set up, beyond TLS.
#[derive(Clone, Copy)]
pub(crate) struct QuinnSetup<'a> {
    pub(crate) network: &'a Network,
    pub(crate) addresses: BySide<SocketAddr>,
    /// Whether the client holds a ticket from an earlier connection.
    pub(crate) resume: bool,
    /// Of quinn's own random choices, such as the length of its reserved transport parameter.
    pub(crate) seed: u8,
}

impl QuinnPeer {
    /// A client that is about to send its first Initial, and a server that waits for it.
    /// A ticket or an address token comes from an earlier connection, which is run in memory first.
    pub(crate) fn pair(peers: &Peers, setup: QuinnSetup<'_>, now: Instant) -> Result<BySide<Self>> {
        let quic = &setup.network.quic;
        if let Some(stack) =
            quic.stacks.into_array().into_iter().find(|&stack| !matches!(stack, QuicStack::Generic | QuicStack::Quinn))
        {
            return Err(Error::usage(format!("--quic-stack {stack} is a model only: the real peers are quinn")));
        }
        let (name, tokens) = (peers.server_name.to_str(), Arc::<LastToken>::default());
        let server = server_config(peers, setup.network)?;
        if quic.token || setup.resume {
            let mut issuer = server.clone();
            issuer.validation_token.sent(u32::from(quic.token));
            let client = client_config(peers, setup, tokens.clone())?;
            converse(Self::connect(client, issuer, &name, setup, now)?, now)?;
        }
        Self::connect(client_config(peers, setup, tokens)?, server, &name, setup, now)
    }

    fn connect(
        client: ClientConfig,
        server: ServerConfig,
        name: &str,
        setup: QuinnSetup<'_>,
        now: Instant,
    ) -> Result<BySide<Self>> {
        let mut config = EndpointConfig::default();
        let largest = Side::BOTH.map(|side| setup.network.quic.datagram(side).0).into_iter().max().unwrap_or_default();
        config.max_udp_payload_size(largest.max(config.get_max_udp_payload_size()) as u16).map_err(refused)?;
        let (config, server) = (Arc::new(config), Arc::new(server));
        let mut pair = BySide::from_fn(|side| Self {
            endpoint: Endpoint::new(
                config.clone(),
                (side == Side::Server).then(|| server.clone()),
                false,
                Some([setup.seed ^ side as u8; 32]),
            ),
            connection: None,
            remote: setup.addresses[side.peer()],
            retries: setup.network.quic.retry,
            reply: Vec::new(),
            connected: false,
            failure: None,
            is_confirmed: false,
        });
        let own = &mut pair[Side::Client];
        own.connection = Some(own.endpoint.connect(now, client, own.remote, name).map_err(refused)?);
        Ok(pair)
    }

    /// A client of a real server, about to send its first Initial.
    pub(crate) fn client(config: ClientConfig, remote: SocketAddr, name: &str, now: Instant) -> Result<Self> {
        let mut endpoint = Endpoint::new(Arc::default(), None, false, None);
        let connection = Some(endpoint.connect(now, config, remote, name).map_err(refused)?);
        let (reply, failure) = Default::default();
        Ok(Self { endpoint, connection, remote, retries: false, reply, connected: false, failure, is_confirmed: false })
    }

    /// Whether the server has said that it holds this client's Finished.
    pub(crate) fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    /// Why the connection is over, if it is.
    pub(crate) fn loss(&self) -> Option<&ConnectionError> {
        self.failure.as_ref()
    }

    pub(crate) fn close(&mut self, now: Instant) {
        self.connection.iter_mut().for_each(|(_, connection)| connection.close(now, 0u8.into(), Token::new()));
    }

    /// Takes one UDP payload. An error means that the connection has failed.
    pub(crate) fn receive(&mut self, now: Instant, datagram: &[u8]) -> Result<()> {
        let mut reply = Vec::new();
        match self.endpoint.handle(now, self.remote, None, None, BytesMut::from(datagram), &mut reply) {
            Some(DatagramEvent::ConnectionEvent(_, event)) => {
                if let Some((_, connection)) = &mut self.connection {
                    connection.handle_event(event);
                }
            }
            Some(DatagramEvent::NewConnection(incoming)) => self.admit(incoming, now, &mut reply)?,
            Some(DatagramEvent::Response(_)) | None => {}
        }
        self.reply = reply;
        self.settle();
        self.failure.as_ref().map_or(Ok(()), |reason| Err(refused(reason)))
    }

    /// The next UDP payload to send. As in quinn's own driver, timers are served once nothing else waits.
    pub(crate) fn transmit(&mut self, now: Instant) -> Option<Vec<u8>> {
        if !self.reply.is_empty() {
            return Some(std::mem::take(&mut self.reply));
        }
        self.poll(now).or_else(|| {
            self.connection.as_mut()?.1.handle_timeout(now);
            self.settle();
            self.poll(now)
        })
    }

    fn poll(&mut self, now: Instant) -> Option<Vec<u8>> {
        let mut datagram = Vec::new();
        self.connection.as_mut()?.1.poll_transmit(now, 1, &mut datagram).map(|_| datagram)
    }

    pub(crate) fn deadline(&mut self) -> Option<Instant> {
        self.connection.as_mut()?.1.poll_timeout()
    }

    /// Whether this end has received the other's Finished.
    pub(crate) fn is_connected(&self) -> bool {
        self.connected
    }

    fn admit(&mut self, incoming: Incoming, now: Instant, reply: &mut Vec<u8>) -> Result<()> {
        if self.retries && !incoming.remote_address_validated() {
            let _written = self.endpoint.retry(incoming, reply).map_err(refused)?;
        } else if self.connection.is_none() {
            let accepted = self.endpoint.accept(incoming, now, reply, None);
            self.connection = Some(accepted.map_err(|error| refused(error.cause))?);
        } else {
            self.endpoint.ignore(incoming);
        }
        Ok(())
    }

    /// Passes on what the connection and its endpoint have to tell each other, and us.
    fn settle(&mut self) {
        let Some((handle, connection)) = &mut self.connection else { return };
        while let Some(event) = connection.poll_endpoint_events() {
            if let Some(answer) = self.endpoint.handle_event(*handle, event) {
                connection.handle_event(answer);
            }
        }
        self.is_confirmed = connection.stats().frame_rx.handshake_done > 0;
        while let Some(event) = connection.poll() {
            match event {
                Event::Connected => self.connected = true,
                Event::ConnectionLost { reason } => self.failure = Some(reason),
                _ => {}
            }
        }
    }
}

/// Runs a connection over a perfect path until both ends have nothing more to say.
fn converse(mut pair: BySide<QuinnPeer>, mut now: Instant) -> Result<()> {
    // Longer than the pacer ever waits here, and so silence in both directions is the end.
    const TURN: Duration = Duration::from_millis(10);
    let (mut from, mut silent_turns) = (Side::Client, 0);
    while silent_turns < 4 {
        silent_turns += 1;
        let datagrams: Vec<Vec<u8>> = std::iter::from_fn(|| pair[from].transmit(now)).collect();
        (from, now) = (from.peer(), now + TURN);
        for datagram in datagrams {
            silent_turns = 0;
            pair[from].receive(now, &datagram)?;
        }
    }
    Ok(())
}

fn client_config(peers: &Peers, setup: QuinnSetup<'_>, tokens: Arc<LastToken>) -> Result<ClientConfig> {
    let mut tls = peers.client.clone();
    tls.alpn_protocols.insert(0, ALPN.to_vec());
    if !setup.resume {
        tls.resumption = Resumption::in_memory_sessions(256);
    }
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).map_err(refused)?));
    config.transport_config(transport_config(setup.network, Side::Client)).token_store(tokens);
    Ok(config)
}

fn server_config(peers: &Peers, network: &Network) -> Result<ServerConfig> {
    let mut tls = peers.server.clone();
    tls.alpn_protocols = vec![ALPN.to_vec()];
    let mut config = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).map_err(refused)?));
    config.transport_config(transport_config(network, Side::Server));
    config.validation_token.log(Arc::new(AnyToken)).sent(0);
    Ok(config)
}

/// quinn's defaults, with the scenario's datagram size and window, and no search for a larger size.
fn transport_config(network: &Network, side: Side) -> Arc<TransportConfig> {
    let (datagram, window) = (network.quic.datagram(side).0 as u16, network.quic_window(side).0);
    let mut config = TransportConfig::default();
    config.initial_mtu(datagram).min_mtu(datagram).mtu_discovery_config(None);
    match network.hosts[side].congestion_control {
        CongestionControl::Reno => {
            config.congestion_controller_factory(Arc::new(NewRenoConfig::default().initial_window(window).clone()))
        }
        _ => config.congestion_controller_factory(Arc::new(CubicConfig::default().initial_window(window).clone())),
    };
    Arc::new(config)
}

fn refused(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("quinn: {cause}"))
}

/// The address token that the server issued last.
#[derive(Default)]
struct LastToken(Mutex<Option<Token>>);

impl TokenStore for LastToken {
    fn insert(&self, _server_name: &str, token: Token) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(token);
    }

    fn take(&self, _server_name: &str) -> Option<Token> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

/// Each token is used once, so none needs remembering.
struct AnyToken;

impl TokenLog for AnyToken {
    fn check_and_insert(&self, _: u128, _: SystemTime, _: Duration) -> std::result::Result<(), TokenReuseError> {
        Ok(())
    }
}
