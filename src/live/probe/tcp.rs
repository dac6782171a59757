//! One handshake over TCP.

use std::{
    net::TcpStream,
    sync::Arc,
    time::{Duration, Instant},
};

use rustls::ClientConnection;

use super::{Destination, Failure, Visit, Visited, connect::first_to_answer};
use crate::{
    base::units::{Nanos, Segments},
    live::peer::{self, Arrival, RecordingSocket, Witness},
    model::network::Side,
    scenario::probes::FirstBurst,
    tls::Offer,
};

/// How long a server that asked for a certificate has to refuse the empty answer. It needs a round trip, and most
/// servers hang up long before this.
const REFUSAL_WAIT: Duration = Duration::from_secs(2);
/// On a shorter path, a wait for an ACK cannot be told from the time that the server takes to sign.
const MIN_TELLING_RTT: Duration = Duration::from_millis(10);

pub(super) fn visit(destination: &Destination, offer: &Offer) -> Visited {
    let (config, witness) = Witness::client(offer, None)?;
    let mut connection = ClientConnection::new(Arc::new(config), destination.name.clone()).map_err(peer::refused)?;
    let connect = |address, share| {
        let start = Instant::now();
        let socket =
            RecordingSocket::new(TcpStream::connect_timeout(&address, share)?, Side::Client, destination.deadline)?;
        // Loopback is no path that anybody asks about.
        let rtt = (!address.ip().is_loopback()).then(|| socket.least_rtt().unwrap_or(start.elapsed()));
        Ok((socket, rtt))
    };
    let (mut socket, rtt) = first_to_answer(destination.address, destination.deadline, connect)
        .map_err(|error| Failure::of_connecting(error, destination))?;
    if let Some(protocol) = destination.starttls {
        peer::start_tls(protocol, &mut socket, destination.timeout)?;
        socket.forget();
    }
    let mut failure = connection.complete_io(&mut socket).err().map(|error| Failure::of_tls(&error, destination));
    let read = socket.dissect(&witness.keys.take_log());
    // Under TLS 1.2 the last turn is only the server's Finished.
    let is_flight = failure.is_none() && read.as_ref().is_some_and(|(_, facts)| facts.is_tls13());
    let burst = rtt.filter(|_| is_flight).and_then(|rtt| first_burst(socket.last_turn(), rtt));
    connection.send_close_notify();
    // Only a courtesy: the chain is in hand, or the handshake has already failed.
    let _ = connection.write_tls(&mut socket);
    if failure.is_none() && witness.request.get().is_some() {
        failure = late_refusal(&mut connection, &mut socket);
    }
    let visit = Visit::of(offer, &witness, read.as_ref().map(|(handshake, facts)| (handshake, facts)), failure)?;
    Ok(Visit { rtt: rtt.map(|rtt| Nanos(rtt.as_micros() as u64 * 1_000)), burst, ..visit })
}

/// What came of a flight before the server could have had an ACK. `None` if the link or pacing spread it out.
fn first_burst(reads: &[Arrival], rtt: Duration) -> Option<FirstBurst> {
    let start = reads.first().filter(|_| rtt >= MIN_TELLING_RTT)?.at;
    let (early, late) = reads.split_at(reads.partition_point(|read| read.at - start < rtt * 3 / 4));
    let (segments, all) = (early.last()?.segments?, reads.last()?.segments?);
    let is_clear = late.first().is_none_or(|next| next.silence >= rtt / 2);
    is_clear.then_some(FirstBurst { segments, held: Segments(all.0 - segments.0) })
}

/// In TLS 1.3 a client has finished before the server sees that it has no certificate (RFC 8446, 4.4.2.4).
fn late_refusal(connection: &mut ClientConnection, socket: &mut RecordingSocket) -> Option<Failure> {
    socket.deadline = socket.deadline.min(Instant::now() + REFUSAL_WAIT);
    loop {
        match connection.process_new_packets() {
            Err(rustls::Error::AlertReceived(alert)) => return Some(Failure::alert(alert)),
            Ok(state) if !state.peer_has_closed() && connection.read_tls(socket).ok()? > 0 => {}
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn burst(reads: &[(u64, u32)]) -> Option<(u32, u32)> {
        let (start, mut last) = (Instant::now(), 0);
        let arrival = |&(millis, segments): &(u64, u32)| Arrival {
            silence: Duration::from_millis(millis - std::mem::replace(&mut last, millis)),
            at: start + Duration::from_millis(millis),
            segments: Some(Segments(segments)),
        };
        first_burst(&Vec::from_iter(reads.iter().map(arrival)), Duration::from_millis(100))
            .map(|it| (it.segments.0, it.held.0))
    }

    #[test]
    fn a_burst_ends_at_a_silence_and_a_spread_flight_shows_none() {
        assert_eq!(burst(&[(0, 3), (2, 10), (101, 13)]), Some((10, 3)));
        assert_eq!(burst(&[(0, 3), (2, 13)]), Some((13, 0)));
        assert_eq!(burst(&[(0, 1), (30, 4), (60, 7), (90, 10)]), None);
    }
}
