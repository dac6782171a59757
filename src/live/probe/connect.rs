//! Looking a name up and connecting, within one deadline.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use super::Address;
use crate::live::peer::time_left;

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
