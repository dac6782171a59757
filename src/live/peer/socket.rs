//! A TCP socket with one deadline for all reads and writes, which keeps both streams for the dissector.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use crate::{
    base::units::{Bytes, Segments},
    model::{
        handshake::Handshake,
        network::{BySide, Side},
    },
    tls::dissect::{self, HELLO_SIGNATURE, KeyLog, Piece, Runs, Sent, TlsFacts, Turn},
};

/// The most that a peer may send. A flight has two large messages, and rustls takes 64 KiB of each.
pub(crate) const MAX_RECEIVED: Bytes = Bytes(1 << 20);

pub(crate) struct RecordingSocket {
    pub(crate) stream: TcpStream,
    pub(crate) deadline: Instant,
    side: Side,
    streams: BySide<Vec<u8>>,
    turns: BySide<Vec<Turn>>,
    /// The segments with data that had come before this end last wrote.
    earlier_segments: u32,
    arrivals: Vec<Vec<Arrival>>,
}

/// One read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrival {
    pub(crate) at: Instant,
    /// How long it waited.
    pub(crate) silence: Duration,
    /// The segments since this end last wrote, where the system counts them.
    pub(crate) segments: Option<Segments>,
}

impl RecordingSocket {
    pub(crate) fn new(stream: TcpStream, side: Side, deadline: Instant) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let (streams, turns) = Default::default();
        Ok(Self { stream, deadline, side, streams, turns, earlier_segments: 0, arrivals: vec![Vec::new()] })
    }

    /// Drops what was said before TLS.
    pub(crate) fn forget(&mut self) {
        (self.streams, self.turns) = Default::default();
    }

    pub(crate) fn has_heard(&self) -> bool {
        !self.streams[self.side.peer()].is_empty()
    }

    pub(crate) fn dissect(&self, keys: &KeyLog) -> Option<(Handshake, TlsFacts)> {
        let sent = |side: Side| {
            let (stream, length) = (&self.streams[side], self.streams[side].len());
            let runs = Runs::new(stream, vec![Piece { offset: 0, stored: 0..length }]);
            Sent { runs, length, turns: self.turns[side].clone() }
        };
        dissect::read_streams(&BySide::from_fn(sent), HELLO_SIGNATURE, keys)
    }

    /// The reads of the peer's last turn.
    pub(crate) fn last_turn(&self) -> &[Arrival] {
        self.arrivals.iter().rfind(|turn| !turn.is_empty()).map_or(&[], Vec::as_slice)
    }

    /// The least round trip that the system has seen, where it says.
    pub(crate) fn least_rtt(&self) -> Option<Duration> {
        tcp_info(&self.stream).map(|(rtt, _)| rtt)
    }

    fn keep(&mut self, from: Side, bytes: &[u8]) -> usize {
        let turn = Turn { start: self.streams[from].len(), ack: self.streams[from.peer()].len() };
        if !bytes.is_empty() && self.turns[from].last().is_none_or(|last| last.ack < turn.ack) {
            self.turns[from].push(turn);
        }
        self.streams[from].extend_from_slice(bytes);
        bytes.len()
    }
}

/// `tcpi_min_rtt` and `tcpi_data_segs_in`, which Linux has from 4.6.
#[cfg(target_os = "linux")]
fn tcp_info(stream: &TcpStream) -> Option<(Duration, u32)> {
    use std::os::fd::AsRawFd;
    // SAFETY: the struct holds only integers, and the kernel writes no more than `length` bytes of it.
    let (status, info) = unsafe {
        let (mut info, mut length) =
            (std::mem::zeroed::<libc::tcp_info>(), size_of::<libc::tcp_info>() as libc::socklen_t);
        (
            libc::getsockopt(
                stream.as_raw_fd(),
                libc::IPPROTO_TCP,
                libc::TCP_INFO,
                (&raw mut info).cast(),
                &mut length,
            ),
            info,
        )
    };
    (status == 0 && info.tcpi_min_rtt > 0)
        .then(|| (Duration::from_micros(info.tcpi_min_rtt.into()), info.tcpi_data_segs_in))
}

#[cfg(not(target_os = "linux"))]
fn tcp_info(_: &TcpStream) -> Option<(Duration, u32)> {
    None
}

pub(crate) fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(left) }
}

/// Unix reports a socket's time-out as `WouldBlock`, which rustls would take for a non-blocking socket.
pub(crate) fn as_timeout(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::WouldBlock { io::ErrorKind::TimedOut.into() } else { error }
}

pub(crate) fn within_limit(received: Bytes) -> io::Result<()> {
    if received <= MAX_RECEIVED { Ok(()) } else { Err(io::Error::other(format!("it sent over {MAX_RECEIVED}"))) }
}

impl Read for RecordingSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        within_limit(Bytes::of(&self.streams[self.side.peer()]))?;
        self.stream.set_read_timeout(Some(time_left(self.deadline)?))?;
        let start = Instant::now();
        let length = self.stream.read(buffer).map_err(as_timeout)?;
        let segments = tcp_info(&self.stream).map(|(_, all)| Segments(all.saturating_sub(self.earlier_segments)));
        let arrival = Arrival { at: Instant::now(), silence: start.elapsed(), segments };
        self.arrivals.last_mut().into_iter().for_each(|turn| turn.push(arrival));
        Ok(self.keep(self.side.peer(), &buffer[..length]))
    }
}

impl Write for RecordingSocket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(time_left(self.deadline)?))?;
        // A ChangeCipherSpec alone may leave in the middle of the peer's flight, and starts no turn.
        const CIPHER_SPEC: u8 = 20;
        if !matches!(bytes, [CIPHER_SPEC, _, _, _, _, _]) {
            self.earlier_segments = tcp_info(&self.stream).map_or(0, |(_, all)| all);
            self.arrivals.push(Vec::new());
        }
        let length = self.stream.write(bytes).map_err(as_timeout)?;
        Ok(self.keep(self.side, &bytes[..length]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
