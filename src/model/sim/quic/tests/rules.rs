//! One rule at a time, on the default path: 50 ms, and X25519MLKEM768 in two Initials.

use super::chain;
use crate::{
    base::units::{BitRate, Bytes, Chance, Nanos, Segments},
    model::{
        handshake::{FlightKind, Handshake, Position},
        network::{AMPLIFICATION_FACTOR, BySide, LossProcess, Network, QuicStack, Side, Trial},
        sim::{self, Losses, Simulator},
        trace::{Amplification, Exchange, Packet, PacketKind},
    },
    tls::{self, App, plan::tests::Pair},
};

fn planned(name: &str, options: &tls::Options, change: impl FnOnce(&mut Network)) -> (Handshake, Network) {
    let mut network = Network::quic_by_default();
    change(&mut network);
    (Pair::of("generic", &chain(name), None).plan_over(options, &network).unwrap(), network)
}

fn run(name: &str, change: impl FnOnce(&mut Network)) -> Exchange {
    let (handshake, network) = planned(name, &tls::Options::default(), change);
    sim::simulate(&handshake, &network, Trial::default())
}

fn dropping(name: &str, stack: QuicStack, drops: &str) -> Exchange {
    run(name, |network| (network.quic.stacks, network.drops) = (BySide::both(stack), drops.parse().unwrap()))
}

fn millis(exchange: &Exchange) -> Option<f64> {
    exchange.outcome().timing.handshake.map(Nanos::as_millis)
}

fn flight_sent_at(exchange: &Exchange, at: Nanos) -> usize {
    exchange.trace.sent_by(Side::Server).filter(|packet| packet.sent == at && !packet.spans.is_empty()).count()
}

#[test]
fn an_ml_dsa_65_flight_stops_after_six_datagrams_and_takes_a_second_round_trip() {
    let exchange = run("mldsa65", |_| {});
    let amplification = Amplification::of(&exchange).unwrap();
    assert_eq!((flight_sent_at(&exchange, Nanos::millis(25)), millis(&exchange)), (6, Some(100.0)));
    assert_eq!((amplification.budget(), amplification.held_back), (Bytes(7_200), true));
    assert!(amplification.margin() < -9_000);
}

#[test]
fn a_flight_within_the_budget_takes_one_round_trip() {
    let exchange = run("rsa2048", |_| {});
    let amplification = Amplification::of(&exchange).unwrap();
    assert_eq!((millis(&exchange), amplification.held_back), (Some(50.0), false));
    assert!(amplification.margin() > 2_000);
}

#[test]
fn the_limit_is_blamed_exactly_when_lifting_it_sends_more_at_once() {
    for name in ["p256", "rsa2048", "mldsa44", "mldsa65"] {
        for (&stack, window) in QuicStack::RULE_SETS.iter().flat_map(|stack| [(stack, 4), (stack, 32)]) {
            let [limited, free] = [false, true].map(|token| {
                run(name, |network| {
                    (network.quic.stacks, network.quic.token) = (BySide::both(stack), token);
                    network.hosts[Side::Server].initcwnd = Segments(window);
                })
            });
            let at_once = |exchange| flight_sent_at(exchange, Nanos::millis(25));
            let held_back = Amplification::of(&limited).unwrap().held_back;
            assert_eq!(held_back, at_once(&free) > at_once(&limited), "{name} {stack} {window}");
        }
    }
}

#[test]
fn a_token_lifts_the_limit_and_a_retry_does_so_for_a_round_trip() {
    let time = |retry, token| {
        millis(&run("mldsa44", |network| {
            (network.quic.retry, network.quic.token) = (retry, token);
            (network.quic.server_datagram, network.hosts[Side::Server].initcwnd) = (Some(Bytes(1_400)), Segments(20));
        }))
    };
    assert_eq!([time(false, false), time(true, false)], [Some(100.0); 2]);
    assert_eq!([time(false, true), time(true, true)], [Some(50.0); 2]);
}

#[test]
fn quinns_pacer_spreads_a_large_first_window_and_a_strict_one_lets_it_out() {
    let exchange =
        run("slhroot", |network| (network.quic.token, network.hosts[Side::Server].initcwnd) = (true, Segments(100)));
    assert_eq!(flight_sent_at(&exchange, Nanos::millis(25)), 10);
    assert!(millis(&exchange) > Some(50.0));
    let strict = run("slhroot", |network| {
        (network.quic.stacks, network.quic.token) = (BySide::both(QuicStack::Strict), true);
        network.hosts[Side::Server].initcwnd = Segments(100);
    });
    assert_eq!(millis(&strict), Some(50.0));
}

#[test]
fn a_lost_first_initial_waits_three_times_the_assumed_round_trip() {
    assert_eq!(millis(&dropping("p256", QuicStack::Generic, "c1,c2")), Some(999.0 + 50.0));
}

#[test]
fn the_client_probes_when_the_server_is_out_of_budget() {
    let exchange = dropping("mldsa65", QuicStack::Generic, "c3,c4,c5,c6,c7,c8");
    let probe = exchange.trace.sent_by(Side::Client).find(|packet| packet.kind == PacketKind::Probe).unwrap();
    // Two samples of 50 ms leave a variation of 18.75 ms.
    assert_eq!(probe.sent, Nanos::millis(50 + 50 + 4 * 75 / 4));
    assert_eq!(millis(&exchange), Some(225.0));
}

#[test]
fn only_quinn_fails_after_a_lost_server_hello_or_a_long_gap() {
    let completes = |stack, name, drops: &str| millis(&dropping(name, stack, drops)).is_some();
    let stacks = [QuicStack::Quinn, QuicStack::Generic, QuicStack::Strict];
    assert_eq!(stacks.map(|stack| completes(stack, "mldsa65", "s2")), [false, true, true]);
    let closes = |stack| {
        let exchange = run("slhroot", |network| {
            (network.quic.stacks, network.drops) = (BySide::both(stack), "s9".parse().unwrap());
            network.hosts[Side::Server].initcwnd = Segments(32);
        });
        exchange.trace.packets.iter().any(|packet| packet.kind == PacketKind::Reset)
    };
    assert_eq!(stacks.map(closes), [true, false, false]);
}

#[test]
fn a_client_that_hears_nothing_for_30_seconds_gives_up() {
    let time = |rtt| millis(&run("p256", |network| network.rtt = Nanos::secs(rtt)));
    assert_eq!([time(29), time(30)], [Some(29_000.0), None]);
}

#[test]
fn compute_time_delays_the_flight_and_what_arrives_meanwhile_is_not_lost() {
    let (mut handshake, network) = planned("mldsa65", &tls::Options::default(), |_| {});
    for flight in &mut handshake.flights {
        flight.delay = Nanos::millis(if flight.kind == FlightKind::Server { 2_000 } else { 0 });
    }
    let exchange = sim::simulate(&handshake, &network, Trial::default());
    assert_eq!(exchange.outcome().timing.handshake, Some(Nanos::millis(2_100)));
    assert!(Amplification::of(&exchange).unwrap().budget() > Bytes(7_200));
}

/// The most by which the server ever passed three times what it had received, until the client had Handshake keys.
fn overdraft(exchange: &Exchange) -> Bytes {
    let trace = &exchange.trace;
    let hello = &exchange.handshake.flights_of(FlightKind::Server).next().unwrap().writes[0];
    let keyed = trace.held_at(Side::Server, Position { stream: hello.stream, offset: hello.wire.end });
    let total = |side, counts: &dyn Fn(&Packet) -> bool| -> Bytes {
        trace.sent_by(side).filter(|packet| counts(packet)).map(|packet| packet.payload).sum()
    };
    let moments =
        trace.sent_by(Side::Server).map(|packet| packet.sent).filter(|&at| keyed.is_none_or(|keyed| at <= keyed));
    let overdraft = |at| {
        let received = total(Side::Client, &|packet| packet.arrived.is_some_and(|arrived| arrived <= at));
        total(Side::Server, &|packet| packet.sent <= at).saturating_sub(received * AMPLIFICATION_FACTOR)
    };
    moments.map(overdraft).max().unwrap_or_default()
}

#[test]
fn under_any_loss_a_strict_server_keeps_the_limit_and_the_others_pass_it_by_less_than_a_datagram() {
    for &stack in QuicStack::RULE_SETS {
        let (handshake, network) = planned("mldsa65", &tls::Options::default(), |network| {
            (network.quic.stacks, network.loss) = (BySide::both(stack), Chance::per_mille(250));
        });
        let worst = (0..100).map(|number| overdraft(&sim::simulate(&handshake, &network, Trial { seed: 1, number })));
        let allowed = if stack == QuicStack::Strict { 0..1 } else { 1..1_200 };
        assert!(allowed.contains(&worst.max().unwrap().0), "{stack}");
    }
}

#[test]
fn a_response_arrives_under_loss_and_a_reused_engine_gives_the_recorded_times() {
    let options =
        tls::Options { app: App::Https, response: Some(Bytes(100_000)), hello_retry: Some(true), ..Default::default() };
    for (stack, rate) in [(QuicStack::Generic, None), (QuicStack::Strict, Some(BitRate(1_000_000)))] {
        let (handshake, network) = planned("mldsa65", &options, |network| {
            (network.quic.stacks, network.quic.retry, network.loss) =
                (BySide::both(stack), true, Chance::per_mille(80));
            (network.rate, network.queue) = (rate, rate.map(|_| Segments(8)));
        });
        let mut simulator = Simulator::new(&handshake, &network);
        for trial in (0..60).map(|number| Trial { seed: 2, number }) {
            let recorded = sim::simulate(&handshake, &network, trial).outcome().timing;
            assert_eq!(simulator.run(Losses::drawn(&LossProcess::new(&network), trial)).timing, recorded);
            assert!(recorded.response.is_some(), "{stack} {trial:?}");
        }
    }
}

/// When `side` sent each datagram that repeats something or only asks for an ACK.
fn probes(exchange: &Exchange, side: Side) -> Vec<Nanos> {
    let is_probe = |packet: &&Packet| packet.resend.is_some() || packet.kind == PacketKind::Probe;
    let mut times: Vec<_> = exchange.trace.sent_by(side).filter(is_probe).map(|packet| packet.sent).collect();
    times.dedup();
    times
}

#[test]
fn by_the_specification_discarding_keys_and_a_retry_end_the_back_off() {
    // The hello times out once, and then the Finished, or the hello that follows a Retry, is lost.
    for (retry, drops) in [(false, "c1,c2,c5,c6,c7"), (true, "c1,c2,c5,c6")] {
        let [quinn, strict] = [QuicStack::Generic, QuicStack::Strict].map(|stack| {
            let exchange = run("p256", |network| {
                (network.quic.stacks, network.quic.retry) = (BySide::both(stack), retry);
                network.drops = drops.parse().unwrap();
            });
            probes(&exchange, Side::Client).pop().unwrap()
        });
        assert!(strict < quinn, "{drops}: {strict} and {quinn}");
    }
}
