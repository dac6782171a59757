//! Sockets with one deadline for everything: the name lookup, connecting, and each read and write.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use super::Address;
use crate::base::units::Bytes;

/// The most that a server may send. A flight has two large messages, and rustls takes 64 KiB of each.
pub(super) const MAX_RECEIVED: Bytes = Bytes(1 << 20);

pub(super) struct ProbeSocket {
    stream: TcpStream,
    deadline: Instant,
    received: Bytes,
}

impl ProbeSocket {
    pub(super) fn connect(address: &Address, deadline: Instant) -> io::Result<Self> {
        let stream =
            first_to_answer(address, deadline, |candidate, share| TcpStream::connect_timeout(&candidate, share))?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, deadline, received: Bytes::ZERO })
    }

    /// Brings the deadline forward.
    pub(super) fn hurry(&mut self, left: Duration) {
        self.deadline = self.deadline.min(Instant::now() + left);
    }
}

/// Tries a host's addresses in turn, each with its share of the time.
pub(super) fn first_to_answer<T>(
    address: &Address,
    deadline: Instant,
    connect: impl Fn(SocketAddr, Duration) -> io::Result<T>,
) -> io::Result<T> {
    let candidates = resolve(address, time_left(deadline)?)?;
    let mut failure = io::Error::other("the name has no address");
    for (tried, &candidate) in candidates.iter().enumerate() {
        // A dead IPv6 route must leave time for IPv4.
        let share = time_left(deadline)? / (candidates.len() - tried).min(2) as u32;
        match connect(candidate, share) {
            Ok(connected) => return Ok(connected),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// The system's resolver takes no time-out, so it runs on a thread that may be left behind.
fn resolve(address: &Address, timeout: Duration) -> io::Result<Vec<SocketAddr>> {
    let (sender, receiver) = mpsc::channel();
    let name = (address.host.clone(), address.port);
    thread::Builder::new().spawn(move || sender.send(name.to_socket_addrs().map(Vec::from_iter)))?;
    receiver.recv_timeout(timeout).map_err(|_| io::ErrorKind::TimedOut)?
}

pub(super) fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(left) }
}

/// Unix reports a socket's time-out as `WouldBlock`, which rustls would take for a non-blocking socket.
pub(super) fn as_timeout(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::WouldBlock { io::ErrorKind::TimedOut.into() } else { error }
}

pub(super) fn within_limit(received: Bytes) -> io::Result<()> {
    if received <= MAX_RECEIVED { Ok(()) } else { Err(io::Error::other(format!("it sent over {MAX_RECEIVED}"))) }
}

impl Read for ProbeSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        within_limit(self.received)?;
        self.stream.set_read_timeout(Some(time_left(self.deadline)?))?;
        let length = self.stream.read(buffer).map_err(as_timeout)?;
        self.received += length.into();
        Ok(length)
    }
}

impl Write for ProbeSocket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(time_left(self.deadline)?))?;
        self.stream.write(bytes).map_err(as_timeout)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
