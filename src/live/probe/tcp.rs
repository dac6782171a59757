//! One handshake over TCP.

use std::{
    io::{self, Read, Write},
    sync::Arc,
    time::Duration,
};

use rustls::ClientConnection;

use super::{Destination, Failure, Persona, Visit, Visited, client::Witness, socket::ProbeSocket, starttls};
use crate::{
    live::peer,
    model::network::{BySide, Side},
    tls::dissect::{self, HELLO_SIGNATURE, Piece, Runs, Sent, Turn},
};

/// How long a server that asked for a certificate has to refuse the empty answer. It needs a round trip, and most
/// servers hang up long before this.
const REFUSAL_WAIT: Duration = Duration::from_secs(2);

pub(super) fn visit(destination: &Destination, persona: Persona) -> Visited {
    let (config, witness) = Witness::client(persona)?;
    let mut connection = ClientConnection::new(Arc::new(config), destination.name.clone()).map_err(peer::refused)?;
    let mut socket = ProbeSocket::connect(destination.address, destination.deadline)
        .map_err(|error| Failure::of_connecting(error, destination))?;
    if let Some(protocol) = destination.starttls {
        starttls::negotiate(protocol, &mut socket, destination.timeout)?;
    }
    let mut tap = RecordingSocket { socket, streams: BySide::default(), turns: BySide::default() };
    let mut failure = connection.complete_io(&mut tap).err().map(|error| Failure::of_tls(&error, destination));
    connection.send_close_notify();
    // Only a courtesy: the chain is in hand, or the handshake has already failed.
    let _ = connection.write_tls(&mut tap.socket);
    if failure.is_none() && witness.ca_names.get().is_some() {
        failure = late_refusal(&mut connection, &mut tap.socket);
    }
    let read = dissect::read_streams(&BySide::from_fn(|side| tap.sent(side)), HELLO_SIGNATURE, &witness.keys());
    Visit::of(&witness, read.as_ref().map(|(handshake, facts)| (handshake, facts)), failure)
}

/// In TLS 1.3 a client has finished before the server sees that it has no certificate (RFC 8446, 4.4.2.4).
fn late_refusal(connection: &mut ClientConnection, socket: &mut ProbeSocket) -> Option<Failure> {
    socket.hurry(REFUSAL_WAIT);
    loop {
        match connection.process_new_packets() {
            Err(rustls::Error::AlertReceived(alert)) => return Some(Failure::alert(alert)),
            Ok(state) if !state.peer_has_closed() && connection.read_tls(socket).ok()? > 0 => {}
            _ => return None,
        }
    }
}

/// A socket that keeps both streams, and who spoke when.
struct RecordingSocket {
    socket: ProbeSocket,
    streams: BySide<Vec<u8>>,
    turns: BySide<Vec<Turn>>,
}

impl RecordingSocket {
    fn keep(&mut self, from: Side, bytes: &[u8]) -> usize {
        let turn = Turn { start: self.streams[from].len(), ack: self.streams[from.peer()].len() };
        if !bytes.is_empty() && self.turns[from].last().is_none_or(|last| last.ack < turn.ack) {
            self.turns[from].push(turn);
        }
        self.streams[from].extend_from_slice(bytes);
        bytes.len()
    }

    fn sent(&self, side: Side) -> Sent<'_> {
        let (stream, length) = (&self.streams[side], self.streams[side].len());
        let runs = Runs::new(stream, vec![Piece { offset: 0, stored: 0..length }]);
        Sent { runs, length, turns: self.turns[side].clone() }
    }
}

impl Read for RecordingSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.socket.read(buffer)?;
        Ok(self.keep(Side::Server, &buffer[..length]))
    }
}

impl Write for RecordingSocket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.socket.write(bytes)?;
        Ok(self.keep(Side::Client, &bytes[..length]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.flush()
    }
}
