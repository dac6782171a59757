//! certflight's own end of one connection, and what it sees of the program.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::ExitStatus,
    sync::Arc,
    time::{Duration, Instant},
};

use rustls::{
    ClientConnection, Connection, ServerConfig,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::ServerName,
    server::{Acceptor, NoServerSessionStorage},
};

use super::pki::TestChain;
use crate::{
    base::{
        error::Result,
        units::{Nanos, Segments},
    },
    live::peer::{self, Identity, KeyRecorder, RecordingSocket, Verifier, Witness},
    model::{handshake::Handshake, network::Side},
    pki::algorithm::Group,
    tls::{Offer, StartTls, dissect::TlsFacts},
};

/// Whatever a program speaks, its reaction to these shows that it went on after the handshake.
const REQUEST: &[u8] = b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n";
const RESPONSE: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
/// `HTTP/1.1 400`: nginx refuses a client's certificate only there.
const STATUS_BYTES: usize = 12;

/// How certflight's end behaves. As a server it takes only the groups and the compression of the offer.
#[derive(Clone)]
pub(super) struct OwnEnd {
    pub(super) offer: Offer,
    pub(super) chain: TestChain,
    pub(super) sends_name: bool,
    pub(super) starttls: Option<StartTls>,
    /// How long to wait for data after the handshake, and then for a client to exit.
    pub(super) waits: [Duration; 2],
}

/// One connection, or the lack of one.
#[derive(Default)]
pub(super) struct Observation {
    pub(super) is_connected: bool,
    /// Whether the program sent anything.
    pub(super) has_spoken: bool,
    pub(super) is_timed_out: bool,
    pub(super) handshake: Handshake,
    pub(super) facts: TlsFacts,
    /// Whether the handshake ended well at both ends, as far as TLS tells.
    pub(super) is_complete: bool,
    /// The start of what the program sent after it.
    pub(super) reply: Vec<u8>,
    /// The schemes of a server's CertificateRequest.
    pub(super) requested: Option<Vec<u16>>,
    /// Those of a server's flight. On loopback each is one write.
    pub(super) segments: Option<Segments>,
    pub(super) has_nagle: Option<bool>,
    /// How the program ended, if it has.
    pub(super) status: Option<ExitStatus>,
    pub(super) output: String,
}

impl Observation {
    /// Whether `side` sent this chain's leaf.
    pub(super) fn shows(&self, side: Side, chain: &TestChain) -> bool {
        self.leaf(side) == Some(chain.chain.leaf().der())
    }

    pub(super) fn leaf(&self, side: Side) -> Option<&[u8]> {
        self.facts.certificates[side].as_ref()?.chain.as_ref()?.first().map(Vec::as_slice)
    }
}

impl OwnEnd {
    /// `inspect` is called while the server waits for the client's Finished.
    pub(super) fn call(
        &self,
        stream: TcpStream,
        timeout: Nanos,
        inspect: impl FnOnce() -> Option<bool>,
    ) -> Result<Observation> {
        let (mut config, witness) =
            Witness::client(&self.offer, Some(Identity::new(&self.chain.chain, &self.chain.key)?))?;
        config.enable_sni = self.sends_name;
        let name = ServerName::try_from("localhost").map_err(peer::refused)?;
        let mut connection = Connection::from(ClientConnection::new(Arc::new(config), name).map_err(peer::refused)?);
        let mut socket = RecordingSocket::new(stream, Side::Client, Instant::now() + Duration::from(timeout))?;
        let mut seen = Observation { is_connected: true, ..Observation::default() };
        if self.starttls.is_some_and(|protocol| peer::start_tls(protocol, &mut socket, timeout).is_err()) {
            return Ok(Observation { has_spoken: socket.has_heard(), ..seen });
        }
        socket.forget();
        seen.is_complete = shake_hands(&mut connection, &mut socket);
        seen.is_timed_out = Instant::now() >= socket.deadline;
        (seen.segments, seen.has_nagle) = (socket.last_turn().last().and_then(|read| read.segments), inspect());
        seen.requested = witness.request.get().map(|(_, schemes)| schemes.clone());
        if seen.is_complete && connection.writer().write_all(REQUEST).is_ok() {
            seen.reply = self.reply(&mut connection, &mut socket);
        }
        Ok(seen.closed(Side::Server, connection, socket, &witness.keys))
    }

    /// `inspect` is called once the ClientHello has come.
    pub(super) fn answer(
        &self,
        stream: TcpStream,
        timeout: Nanos,
        inspect: impl FnOnce() -> Option<bool>,
    ) -> Result<Observation> {
        let mut socket = RecordingSocket::new(stream, Side::Server, Instant::now() + Duration::from(timeout))?;
        let mut seen = Observation { is_connected: true, ..Observation::default() };
        let Some(accepted) = read_hello(&mut socket) else {
            return Ok(Observation { has_spoken: socket.has_heard(), ..seen });
        };
        seen.has_nagle = inspect();
        let offered = Vec::from_iter(accepted.client_hello().alpn().into_iter().flatten().map(Vec::from));
        let protocol = offered.iter().find(|name| *name == b"http/1.1").or(offered.first());
        let keys = Arc::<KeyRecorder>::default();
        let mut config = self.server_config(protocol)?;
        config.key_log = keys.clone();
        let mut connection = match accepted.into_connection(Arc::new(config)) {
            Ok(connection) => Connection::from(connection),
            Err((_, mut alert)) => {
                // The client may be gone.
                let _ = alert.write_all(&mut socket);
                let (handshake, facts) = socket.dissect(&keys.take_log()).unwrap_or_default();
                return Ok(Observation { has_spoken: true, handshake, facts, ..seen });
            }
        };
        seen.is_complete = shake_hands(&mut connection, &mut socket);
        if seen.is_complete {
            // A request differs from one run to the next, so only that there was one counts.
            seen.reply.extend(self.reply(&mut connection, &mut socket).first().map(|_| 0));
            connection.writer().write_all(RESPONSE)?;
        }
        Ok(seen.closed(Side::Client, connection, socket, &keys))
    }

    fn server_config(&self, protocol: Option<&Vec<u8>>) -> Result<ServerConfig> {
        let kx_groups = self.offer.groups.iter().copied().filter_map(peer::key_exchange).collect();

        let has_curve = self.offer.groups.iter().copied().filter_map(Group::from_code_point).any(Group::is_tls12_curve);
        let cipher_suites =
            aws_lc_rs::ALL_CIPHER_SUITES.iter().copied().filter(|it| has_curve || it.tls13().is_some()).collect();
        let provider = CryptoProvider { kx_groups, cipher_suites, ..aws_lc_rs::default_provider() };
        let builder = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let builder = builder.map_err(peer::refused)?.with_client_cert_verifier(Arc::new(Verifier::any()));
        let mut config = builder.with_cert_resolver(Identity::new(&self.chain.chain, &self.chain.key)?.resolver(None));
        config.alpn_protocols = Vec::from_iter(protocol.cloned());
        config.cert_compressors = self.offer.compression.iter().copied().map(peer::compressor).collect();
        config.cert_decompressors.clear();
        // A resumed handshake would try no chain.
        (config.session_storage, config.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
        Ok(config)
    }

    fn reply(&self, connection: &mut Connection, socket: &mut RecordingSocket) -> Vec<u8> {
        flush(connection, socket);
        socket.deadline = Instant::now() + self.waits[0];
        let mut reply = vec![0; STATUS_BYTES];
        loop {
            match connection.reader().read(&mut reply) {
                Ok(length) => return reply[..length].into(),
                Err(_) if receive(connection, socket) => {}
                Err(_) => return Vec::new(),
            }
        }
    }
}

impl Observation {
    fn closed(self, role: Side, mut connection: Connection, mut socket: RecordingSocket, keys: &KeyRecorder) -> Self {
        socket.deadline = Instant::now() + Duration::from_secs(1);
        connection.send_close_notify();
        flush(&mut connection, &mut socket);
        let (handshake, facts) = socket.dissect(&keys.take_log()).unwrap_or_default();
        let is_alerted = facts.alerts.iter().any(|alert| alert.fatal && alert.from == role);
        Self { is_complete: self.is_complete && !is_alerted, has_spoken: socket.has_heard(), handshake, facts, ..self }
    }
}

/// After PostgreSQL's SSLRequest, if the client starts with that.
fn read_hello(socket: &mut RecordingSocket) -> Option<rustls::server::Accepted> {
    let step = StartTls::Postgres.steps()[0];
    let mut start = vec![0; step.command.len()];
    socket.read_exact(&mut start).ok()?;
    let mut acceptor = Acceptor::default();
    if start == step.command {
        socket.write_all(step.accepted.as_bytes()).ok()?;
        socket.forget();
    } else {
        acceptor.read_tls(&mut &start[..]).ok()?;
    }
    loop {
        match acceptor.accept().ok()? {
            Some(accepted) => return Some(accepted),
            None => acceptor.read_tls(socket).ok().filter(|&length| length > 0)?,
        };
    }
}

/// Leaves this end's last flight unsent, so that the peer can be inspected first.
fn shake_hands(connection: &mut Connection, socket: &mut RecordingSocket) -> bool {
    connection.set_buffer_limit(None);
    while connection.is_handshaking() {
        flush(connection, socket);
        if !receive(connection, socket) {
            return false;
        }
    }
    true
}

/// A peer that refuses may close early. Its alert is then still there to be read.
fn flush(connection: &mut Connection, socket: &mut RecordingSocket) {
    while connection.wants_write() && connection.write_tls(socket).is_ok() {}
}

fn receive(connection: &mut Connection, socket: &mut RecordingSocket) -> bool {
    connection.read_tls(socket).is_ok_and(|length| length > 0) && connection.process_new_packets().is_ok()
}
