//! What counts as a wait, what takes each kind away, and the least window that avoids one.

use super::Code;
use crate::{
    base::units::{Bytes, Nanos, Segments},
    model::{
        handshake::{Flight, Handshake},
        network::{Network, Side, Transport, Trial},
        sim,
    },
    scenario::{Scenario, Setting},
};

/// A receive window that no handshake fills.
const ENDLESS_RECEIVE_WINDOW: Bytes = Bytes(1 << 30);

/// Whether `time` is a wait for the peer or a timer, rather than the small gaps that pacing leaves.
pub(crate) fn is_stall(time: Nanos, network: &Network) -> bool {
    let delayed_ack = match network.transport {
        Transport::Tcp => network.hosts[Side::Client].tcp.min_ack_delay,
        // Handshake packets are acknowledged at once (RFC 9000, 13.2.1), and so is each EAP fragment.
        Transport::Quic | Transport::EapTls => Nanos::NEVER,
    };
    time > Nanos::ZERO && time >= delayed_ack.min(network.rtt / 2)
}

/// The setting that takes away what `code` stands for, if that can hold a flight back in this scenario without loss.
pub(crate) fn removal(code: Code, scenario: &Scenario) -> Option<Setting> {
    let network = &scenario.network;
    match (code, network.transport) {
        (Code::InitialWindow, _) => Some(Setting::Initcwnd(Segments::UNLIMITED)),
        (Code::ClientWindow, _) => Some(Setting::ClientInitcwnd(Segments::UNLIMITED)),
        // QUIC's CRYPTO frames have no flow control (RFC 9000, 7.5).
        (Code::ReceiveWindow, Transport::Tcp) => Some(Setting::ReceiveWindow(ENDLESS_RECEIVE_WINDOW)),
        (Code::Nagle, Transport::Tcp) => Side::BOTH.into_iter().rfind(|&side| network.hosts[side].nagle).map(no_delay),
        (Code::PathMtu, Transport::Tcp) => network.path_mtu.filter(|&mtu| mtu < network.mtu).map(Setting::Mtu),
        (Code::AmplificationLimit, Transport::Quic) => {
            (!network.quic.token && !network.quic.retry).then_some(Setting::QuicToken(true))
        }
        // Without a Retry the amplification limit would take its place. A token avoids both.
        (Code::QuicRetry, Transport::Quic) => network.quic.retries().then_some(Setting::QuicToken(true)),
        (_, Transport::Tcp | Transport::Quic | Transport::EapTls) => None,
    }
}

pub(super) fn no_delay(side: Side) -> Setting {
    match side {
        Side::Client => Setting::ClientNagle(false),
        Side::Server => Setting::Nagle(false),
    }
}

/// The least initial window with which `side` never waits for its window, whatever else holds it back.
/// `handshake` must be [instant](Handshake::instant).
pub(crate) fn smallest_window(handshake: &Handshake, scenario: &Scenario, side: Side) -> Option<Segments> {
    let others = [Code::AmplificationLimit, Code::ReceiveWindow, Code::Nagle];
    let removals: Vec<Setting> = others.into_iter().filter_map(|code| removal(code, scenario)).collect();
    let mut network = scenario.with(&removals).network.ideal();
    let mut time_with = |window: u32| {
        network.hosts[side].initcwnd = Segments(window);
        match side {
            Side::Server => sim::handshake_time(handshake, &network),
            Side::Client => sim::summarize(handshake, &network, Trial::default()).timing.complete,
        }
    };
    let mut least = scenario.network.transport.least_window().0;
    let mut most = least.max(most_segments(handshake, side, scenario.network.mss()));
    // No window is quicker than one round trip after the opening, so that time saves a run.
    let floor = scenario.network.rtt * (scenario.network.transport.opening_round_trips() + 1).into();
    let mut time = time_with(most);
    // The kernel sends each write's segments at once if it can. With a window of one less, the last would wait for an ACK.
    let is_one_flight = side == Side::Server && own_flights(handshake, side).count() == 1;
    if time == Some(floor) && is_one_flight && scenario.network.transport == Transport::Tcp {
        return Some(Segments(most));
    }
    let best = if time == Some(floor) { floor } else { time_with(Segments::UNLIMITED.0)? };
    let is_best =
        |time: Option<Nanos>| time.is_some_and(|time| !is_stall(time.saturating_sub(best), &scenario.network));
    while !is_best(time) {
        (least, most) = (most + 1, (most * 2).min(Segments::UNLIMITED.0));
        time = time_with(most);
    }
    // The answer is usually the flight's own count, which one more run shows.
    let mut just_below = Some(most.saturating_sub(1));
    while least < most {
        let middle = just_below.take().unwrap_or(least.midpoint(most));
        if is_best(time_with(middle)) {
            most = middle;
        } else {
            least = middle + 1;
        }
    }
    Some(Segments(most))
}

/// The segments of the longest flight that `side` sends in the handshake.
fn most_segments(handshake: &Handshake, side: Side, mss: Bytes) -> u32 {
    let counts = own_flights(handshake, side)
        .map(|flight| flight.writes.iter().map(|write| write.bytes().0.div_ceil(mss.0)).sum::<u64>());
    counts.max().unwrap_or(0).min(Segments::UNLIMITED.0.into()) as u32
}

fn own_flights(handshake: &Handshake, side: Side) -> impl Iterator<Item = &Flight> {
    handshake.through_finished().iter().filter(move |flight| flight.from == side)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::network::{CongestionControl, TcpStack};

    #[test]
    fn the_smallest_window_is_the_first_that_costs_no_wait() {
        let flights: [&[u64]; 5] = [&[900], &[2_896], &[4_096, 8_833, 3_413], &[100, 100, 1_449], &[16_384, 70_000]];
        for (handshake, &stack) in
            flights.map(sim::server_writes).iter().flat_map(|it| std::iter::repeat(it).zip(TcpStack::ALL))
        {
            for (&control, rtt) in CongestionControl::ALL.iter().flat_map(|it| [(it, 1), (it, 100)]) {
                let mut scenario = Scenario::default();
                stack.apply(&mut scenario.network.hosts[Side::Client]);
                scenario.network.rtt = Nanos::millis(rtt);
                scenario.network.hosts[Side::Server].congestion_control = control;
                let time_with = |window| {
                    let settings = [Setting::Initcwnd(window), Setting::ReceiveWindow(ENDLESS_RECEIVE_WINDOW)];
                    sim::handshake_time(handshake, &scenario.with(&settings).network.ideal()).unwrap()
                };
                let waits = |window| {
                    is_stall(
                        time_with(Segments(window)).saturating_sub(time_with(Segments::UNLIMITED)),
                        &scenario.network,
                    )
                };
                let Segments(found) = smallest_window(handshake, &scenario, Side::Server).unwrap();
                assert!(!waits(found) && (found == 1 || waits(found - 1)), "{found}: {stack}, {control}, {rtt} ms");
            }
        }
    }
}
