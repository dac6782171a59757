//! A TCP connection with one deadline for everything: the name lookup, connecting, and each read and write.

use std::{
    io::{
        Read, Write, {self},
    },
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use super::Address;

pub(super) struct ProbeSocket {
    stream: TcpStream,
    deadline: Instant,
}

impl ProbeSocket {
    pub(super) fn connect(address: &Address, timeout: Duration) -> io::Result<Self> {
        let deadline = Instant::now() + timeout;
        let candidates = resolve(address, timeout)?;
        let mut failure = io::Error::other("the name has no address");
        for (tried, candidate) in candidates.iter().enumerate() {
            // A dead IPv6 route must leave time for IPv4.
            let share = time_left(deadline)? / (candidates.len() - tried).min(2) as u32;
            match TcpStream::connect_timeout(candidate, share) {
                Ok(stream) => return stream.set_nodelay(true).map(|()| Self { stream, deadline }),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

/// The system's resolver takes no time-out, so it runs on a thread that may be left behind.
fn resolve(address: &Address, timeout: Duration) -> io::Result<Vec<SocketAddr>> {
    let (sender, receiver) = mpsc::channel();
    let name = (address.host.clone(), address.port);
    thread::Builder::new().spawn(move || sender.send(name.to_socket_addrs().map(Vec::from_iter)))?;
    receiver.recv_timeout(timeout).map_err(|_| io::ErrorKind::TimedOut)?
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(left) }
}

/// Unix reports a socket's time-out as `WouldBlock`, which rustls would take for a non-blocking socket.
fn as_timeout(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::WouldBlock { io::ErrorKind::TimedOut.into() } else { error }
}

impl Read for ProbeSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(time_left(self.deadline)?))?;
        self.stream.read(buffer).map_err(as_timeout)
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
