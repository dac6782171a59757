//! One behaviour of Linux in each case, on a path of 100 ms.

use super::{conversation, server_writes};
use crate::{
    base::units::{BitRate, Bytes, Chance, Nanos, Segments},
    model::{
        handshake::FlightKind,
        network::{CongestionControl, Kernel, Network, Side, Trial},
        sim::{branches, round_trips, simulate},
        trace::{Exchange, PacketKind, Resend},
    },
};

/// OpenSSL's writes for an ML-DSA-65 chain.
const ML_DSA: [u64; 3] = [4_096, 8_833, 3_413];

fn path(drops: &str) -> Network {
    Network { rtt: Nanos::millis(100), drops: drops.parse().unwrap(), ..Network::default() }
}

fn run(writes: &[u64], network: &Network) -> Exchange {
    simulate(&server_writes(writes), network, Trial::default())
}

fn handshake_ms(exchange: &Exchange) -> Option<f64> {
    exchange.outcome().timing.handshake.map(Nanos::as_millis)
}

fn resends(exchange: &Exchange) -> Vec<Resend> {
    exchange.trace.packets.iter().filter_map(|packet| packet.resend).collect()
}

/// How many data segments the server sent at each instant.
fn bursts(exchange: &Exchange) -> Vec<usize> {
    let data: Vec<_> = exchange.trace.sent_by(Side::Server).filter(|packet| packet.kind == PacketKind::Data).collect();
    data.chunk_by(|a, b| a.sent == b.sent).map(<[_]>::len).collect()
}

#[test]
fn a_short_segment_takes_a_whole_slot_of_the_window() {
    let exchange = run(&ML_DSA, &path("none"));
    let sizes = [1_448, 1_448, 1_200, 1_448, 1_448, 1_448, 1_448, 1_448, 1_448, 145, 1_448, 1_448, 517];
    assert_eq!(exchange.outcome().server_segment_sizes(), sizes.map(Bytes));
    assert_eq!((bursts(&exchange), handshake_ms(&exchange)), (vec![10, 3], Some(300.0)));
}

#[test]
fn slow_start_doubles_and_the_first_receive_window_caps_it() {
    assert_eq!(bursts(&run(&[70 * 1_448], &path("none"))), [10, 20, 40]);
    let mut network = path("none");
    network.hosts[Side::Server].initcwnd = Segments(100);
    assert_eq!(bursts(&run(&[70 * 1_448], &network))[0], 44);
}

#[test]
fn nagle_holds_only_the_second_short_segment() {
    let mut network = path("none");
    network.hosts[Side::Server].nagle = true;
    assert_eq!(bursts(&run(&[4_000], &network)), [3]);
    assert_eq!(bursts(&run(&[4_096, 300], &network)), [3, 1]);
}

#[test]
fn syn_time_outs_are_linear_at_first_and_two_of_them_shrink_the_window() {
    let exchange = run(&ML_DSA, &Network { loss: Chance::per_mille(1_000), ..path("none") });
    let seconds: Vec<u64> = exchange.trace.packets.iter().map(|packet| packet.sent.0 / 1_000_000_000).collect();
    assert_eq!(seconds[..8], [0, 1, 2, 3, 4, 5, 7, 11]);
    assert_eq!((seconds.len(), handshake_ms(&exchange)), (11, None));
    assert_eq!(bursts(&run(&ML_DSA, &path("synack1")))[0], 10);
    let silent_client = run(&ML_DSA, &path("synack1,synack2,syn2,syn3"));
    assert_eq!(bursts(&silent_client)[0], 1);
}

#[test]
fn three_sacks_repair_a_loss_at_once_and_fewer_wait_a_quarter_round_trip() {
    let early = run(&ML_DSA, &path("s2"));
    assert_eq!((handshake_ms(&early), resends(&early)), (Some(300.0), vec![Resend::Fast]));
    // 25 ms and 2 ms of slack make 7 ticks, and a timer is half a tick late.
    assert_eq!(handshake_ms(&run(&[4_000], &path("s1"))), Some(330.0));
}

#[test]
fn a_lost_tail_waits_for_the_probe_and_a_lost_probe_for_the_time_out() {
    assert_eq!(resends(&run(&ML_DSA, &path("s13"))), [Resend::TailProbe]);
    assert_eq!(resends(&run(&ML_DSA, &path("s13,s14"))), [Resend::TailProbe, Resend::Timeout]);
}

#[test]
fn recovery_ends_at_the_share_of_the_window_that_the_algorithm_keeps() {
    for (control, kept) in [(CongestionControl::Cubic, 7), (CongestionControl::Reno, 5)] {
        let mut network = path("s1");
        network.hosts[Side::Server].congestion_control = control;
        assert_eq!(bursts(&run(&[60_000], &network))[1], kept, "{control}");
    }
}

#[test]
fn a_needless_time_out_is_undone() {
    let acks: Vec<String> = (2..=12).map(|ordinal| format!("ca{ordinal}")).collect();
    let exchange = run(&[60 * 1_448], &path(&acks.join(",")));
    assert_eq!(resends(&exchange), [Resend::Timeout]);
    // The window, the probe, the retransmission; then slow start goes on as if nothing had happened.
    assert_eq!(bursts(&exchange)[..4], [10, 1, 1, 21]);
}

#[test]
fn a_client_that_has_answered_delays_the_ack_of_a_lone_segment() {
    let handshake = conversation(&[
        (Side::Client, FlightKind::Hello, &[200]),
        (Side::Server, FlightKind::HelloRetry, &[99]),
        (Side::Client, FlightKind::Hello, &[1_400]),
        (Side::Server, FlightKind::Server, &[1_000, 500]),
    ]);
    let mut network = path("none");
    network.hosts[Side::Server].nagle = true;
    assert_eq!(handshake_ms(&simulate(&handshake, &network, Trial::default())), Some(442.0));
    assert_eq!(round_trips(&handshake, &Network { rtt: Nanos::millis(1), ..network }), Some(4));
}

#[test]
fn bbr_paces_all_but_the_first_ten_segments() {
    let mut network = path("none");
    network.hosts[Side::Server].congestion_control = CongestionControl::Bbr;
    network.hosts[Side::Server].initcwnd = Segments(20);
    assert_eq!(bursts(&run(&[16 * 1_448], &network)), [10, 2, 2, 2]);
}

#[test]
fn a_short_queue_drops_the_end_of_a_burst() {
    let exchange = run(&ML_DSA, &Network { rate: Some(BitRate(1_000_000)), queue: Some(Segments(6)), ..path("none") });
    assert_eq!(exchange.trace.packets.iter().filter(|packet| packet.arrived.is_none()).count(), 5);
    assert!(handshake_ms(&exchange).is_some());
}

#[test]
fn icmp_mends_a_narrow_path_and_a_black_hole_never_does() {
    let narrow = Network { path_mtu: Some(Bytes(1_480)), ..path("none") };
    let mended = run(&[4_000], &narrow);
    assert_eq!(handshake_ms(&mended), Some(250.0));
    assert!(resends(&mended).iter().all(|&reason| reason == Resend::PathMtu));
    let both_ways = Network { path_mtu: Some(Bytes(1_400)), ..path("none") };
    assert_eq!(handshake_ms(&run(&[4_000], &both_ways)), Some(300.0));
    assert_eq!(round_trips(&server_writes(&[4_000]), &both_ways), Some(3));
    assert_eq!(handshake_ms(&run(&[4_000], &Network { black_hole: true, ..narrow })), None);
}

#[test]
fn a_lost_piece_of_a_segment_that_was_cut_anew_is_repaired_without_a_time_out() {
    let exchange = run(&[500], &Network { path_mtu: Some(Bytes(1_078)), ..path("c2") });
    assert_eq!(resends(&exchange), [Resend::PathMtu, Resend::PathMtu, Resend::Fast]);
}

#[test]
fn after_a_lost_syn_ack_either_timer_wins_half_the_time() {
    let ways = branches(&server_writes(&ML_DSA), &path("synack1"), Trial::default());
    assert!(ways.len() == 2 && ways.iter().all(|way| (way.chance_percent - 50.0).abs() < 6.0), "{ways:?}");
    assert_eq!(branches(&server_writes(&ML_DSA), &path("s13"), Trial::default()).len(), 1);
}

#[test]
fn an_older_kernel_doubles_the_syn_time_out_from_the_start() {
    let mut network = path("syn1,syn2,syn3");
    let [new, old] = ["7.2", "rhel9"].map(|name| {
        Kernel::nearest(name).unwrap().apply(&mut network.hosts[Side::Client].tcp);
        run(&[500], &network).trace.packets[3].sent.0 / 1_000_000_000
    });
    assert_eq!([new, old], [3, 7]);
}

#[test]
fn a_kernel_is_known_by_the_release_that_it_reports() {
    let known =
        ["5.14.0-427.el9.x86_64", "6.1.0-59-amd64", "6.12.122+deb12-amd64", "7.3.0", "3.10.0"].map(Kernel::nearest);
    assert_eq!(known, [Some(Kernel::V6_1), Some(Kernel::V6_1), Some(Kernel::V6_12), Some(Kernel::NEWEST), None]);
}

#[test]
fn merging_duplicate_acks_ends_at_44_and_at_a_third_block() {
    let acks = |drops: &str, segments: u64| {
        let handshake = conversation(&[
            (Side::Client, FlightKind::Hello, &[200]),
            (Side::Server, FlightKind::HelloRetry, &[99]),
            (Side::Client, FlightKind::Hello, &[200]),
            (Side::Server, FlightKind::Server, &[segments * 524]),
        ]);
        let mut network = Network { mtu: Bytes(576), ..path(drops) };
        network.hosts[Side::Server].initcwnd = Segments(100);
        let exchange = simulate(&handshake, &network, Trial::default());
        exchange.trace.sent_by(Side::Client).filter(|packet| packet.sent == Nanos::millis(300)).count()
    };
    // The first three are prompt.
    assert_eq!([acks("s3", 49), acks("s3", 50)], [3, 4]);
    assert_eq!([acks("s3,s10", 20), acks("s3,s10,s15", 20)], [3, 4]);
}
