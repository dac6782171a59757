//! What holds for any conversation on any path.

use chacha20::{
    ChaCha8Rng,
    rand_core::{Rng, SeedableRng},
};

use super::conversation;
use crate::{
    base::units::{BitRate, Bytes, Chance, Nanos, Segments},
    model::{
        handshake::{FlightKind, Handshake},
        network::{CongestionControl, Kernel, Network, Side, TcpStack, Trial},
        sim::{simulate, summarize},
        trace::{Exchange, PacketKind},
        trials::{Histogram, Trials},
    },
};

struct Dice(ChaCha8Rng);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.next_u32() as usize % choices.len()]
    }

    /// `Some` one time in four.
    fn seldom<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        self.0.next_u32().is_multiple_of(4).then(|| self.pick(choices))
    }

    fn writes(&mut self, most: u64) -> Vec<u64> {
        (0..self.pick(&[1, 2, 3])).map(|_| 1 + self.0.next_u64() % self.pick(&[300, 5_000, most])).collect()
    }

    fn handshake(&mut self) -> Handshake {
        let [hello, server, client, response] = [2_000, 60_000, 20_000, 90_000].map(|most| self.writes(most));
        let flights: [(Side, FlightKind, &[u64]); 7] = [
            (Side::Client, FlightKind::Hello, &hello),
            (Side::Server, FlightKind::Server, &server),
            (Side::Client, FlightKind::Client, &client),
            (Side::Server, FlightKind::Tickets, &[255, 255]),
            (Side::Server, FlightKind::Response, &response),
            (Side::Client, FlightKind::Close, &[24]),
            (Side::Server, FlightKind::Close, &[24]),
        ];
        conversation(&flights[..self.pick(&[3, 4, 5, 7])])
    }

    fn network(&mut self) -> Network {
        let rate = self.seldom(&[20_000, 1_000_000, 100_000_000]).map(BitRate);
        let mut network = Network {
            mtu: Bytes(self.pick(&[576, 1_280, 1_500, 1_500, 9_000])),
            path_mtu: self.seldom(&[552, 1_200, 1_400]).map(Bytes),
            rtt: Nanos::micros(self.pick(&[1, 300, 10_000, 80_000, 600_000, 2_500_000])),
            rate,
            queue: rate.and(self.seldom(&[1, 3, 8])).map(Segments),
            shared_link: rate.and(self.seldom(&[true])).is_some(),
            loss: Chance::per_mille(self.pick(&[0, 10, 50, 100, 300])),
            burst: self.seldom(&[2, 5]).map(Segments),

            jitter: self.seldom(&[100, 30_000]).map_or(Nanos::ZERO, Nanos::micros),
            ..Network::default()
        };
        network.hosts[Side::Client].tcp.timestamps = self.seldom(&[()]).is_none();
        for side in Side::BOTH {
            let host = &mut network.hosts[side];
            host.initcwnd = Segments(self.pick(&[1, 3, 10, 10, 40, 200]));
            host.congestion_control = self.pick(CongestionControl::ALL);
            host.nagle = self.seldom(&[()]).is_some();
        }
        network.hosts[Side::Client].receive_window = self.seldom(&[256, 2_000, 5_744, 16_000]).map(Bytes);
        network.validate().unwrap();
        network
    }
}

fn scenarios(count: u64) -> impl Iterator<Item = (Handshake, Network, Trial)> {
    (0..count).map(|seed| {
        let mut dice = Dice(ChaCha8Rng::seed_from_u64(seed));
        (dice.handshake(), dice.network(), Trial { seed, number: 0 })
    })
}

/// The first transmissions of `side` tile its stream, and nothing is acknowledged that has not arrived.
fn assert_stream_is_sound(exchange: &Exchange, side: Side, trial: Trial) {
    let mut next = Bytes::ZERO;
    for packet in exchange.trace.sent_by(side).filter(|packet| packet.kind == PacketKind::Data) {
        let wire = &packet.spans[0].wire;
        assert!(packet.ip_bytes <= exchange.network.mtu, "{trial:?}: {packet:?}");
        if packet.resend.is_none() {
            assert_eq!(wire.start, next, "{trial:?}");
            next = wire.end;
        }
        assert!(wire.end <= next, "{trial:?}: {packet:?} repeats what was never sent");
    }
    let acks: Vec<_> =
        exchange.trace.sent_by(side.peer()).filter_map(|packet| Some((packet.ack?, packet.sent))).collect();
    assert!(acks.is_sorted(), "{trial:?}");
    if let Some(&(offset, sent)) = acks.last().filter(|(offset, _)| *offset > Bytes::ZERO) {
        let held = crate::model::handshake::Position { stream: crate::model::handshake::Stream::Tcp, offset };
        assert!(exchange.trace.held_at(side, held).is_some_and(|at| at <= sent), "{trial:?}");
    }
}

#[test]
fn every_run_ends_and_every_byte_arrives_once_and_in_order() {
    for (handshake, network, trial) in scenarios(1_000) {
        let exchange = simulate(&handshake, &network, trial);
        for side in Side::BOTH {
            assert_stream_is_sound(&exchange, side, trial);
        }
        // Under heavier loss a connection may rightly give up.
        if network.loss <= Chance::per_mille(50) && network.burst.is_none() {
            for flight in &handshake.flights {
                let arrival = exchange.trace.held_at(flight.from, flight.end().unwrap());
                assert!(arrival.is_some(), "{trial:?}: the {} flight never arrives", flight.kind);
            }
        }
    }
}

#[test]
fn jitter_keeps_each_directions_order() {
    for (handshake, network, trial) in scenarios(200) {
        let exchange = simulate(&handshake, &network, trial);
        for side in Side::BOTH {
            let own = exchange.trace.sent_by(side).filter(|packet| packet.kind != PacketKind::TooBig);
            assert!(own.filter_map(|packet| packet.arrived).is_sorted(), "{trial:?}");
        }
    }
}

/// A recorded run sends each packet alone, and any other sends trains.
#[test]
fn recording_packets_never_changes_a_result_for_any_tcp() {
    for (index, (handshake, mut network, trial)) in scenarios(1_500).enumerate() {
        for side in Side::BOTH {
            Kernel::ALL[index % Kernel::ALL.len()].apply(&mut network.hosts[side].tcp);
        }
        TcpStack::ALL[index % TcpStack::ALL.len()].apply(&mut network.hosts[Side::Client]);
        if network.validate().is_err() {
            continue;
        }
        let recorded = simulate(&handshake, &network, trial).outcome();
        let summary = summarize(&handshake, &network, trial);
        assert_eq!(summary.timing, recorded.timing, "{trial:?}");
        if handshake.end_of(FlightKind::Close).is_some() {
            assert_eq!((summary.packets, summary.timeouts), (recorded.packets, recorded.timeouts), "{trial:?}");
        }
    }
}

#[test]
fn trials_in_one_engine_come_to_what_each_does_alone() {
    for (handshake, network, Trial { seed, .. }) in scenarios(40) {
        let tally = Trials { reuse: false, ..Trials::new(50, seed) }.run(&handshake, &network, 1, &|_| ());
        let mut alone = (Histogram::default(), 0);
        for number in 0..50 {
            let run = summarize(&handshake, &network, Trial { seed, number });
            alone.0.add(run.timing.complete, 1, number);
            alone.1 += u128::from(run.ip_bytes.0);
        }
        assert!((tally.complete, tally.ip_bytes) == alone, "{seed}");
    }
}

#[test]
fn reusing_runs_never_changes_a_result() {
    for (handshake, network, trial) in scenarios(40) {
        let trials = Trials::new(150, trial.seed);
        let [reused, afresh] =
            [true, false].map(|reuse| Trials { reuse, ..trials }.run(&handshake, &network, 1, &|_| ()));
        assert!(reused == afresh, "{trial:?}");
    }
}
