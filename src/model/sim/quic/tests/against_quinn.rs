//! The model beside real quinn-proto handshakes. It is given the scenario, and nothing that quinn did.
//!
//! `QUIC_CASES=5000 cargo test --lib against_quinn -- --nocapture` draws more cases and prints the figures.

use std::{fmt, sync::LazyLock};

use chacha20::{
    ChaCha8Rng,
    rand_core::{Rng, SeedableRng},
};

use super::chain;
use crate::{
    base::units::{BitRate, Bytes, Chance, Nanos, Segments},
    live::peer::{Identity, Peers, QuinnPeer, QuinnSetup},
    model::{
        network::{CongestionControl, IpVersion, Network, PacketClass, QuicStack, Side, Trial},
        sim,
    },
    pki::{algorithm::Group, chain::Chain},
    tls,
    tls::{compress::Compression, plan::tests::Pair},
};

const CHAINS: [&str; 8] = ["p256", "rsa2048", "mldsa44", "mldsa65", "mldsa87", "mixed", "pqca", "slhroot"];
const GROUPS: [u16; 5] = [0x001d, 0x0017, 0x11ec, 0x11eb, 0x0202];

static LOADED: LazyLock<[Chain; 8]> = LazyLock::new(|| CHAINS.map(chain));

struct Dice(ChaCha8Rng);

#[derive(Debug)]
struct Case {
    seed: u64,
    chain: usize,
    client_chain: Option<usize>,
    options: tls::Options,
    network: Network,
}

/// What quinn or the model did.
struct Figures {
    round_trips: Option<u32>,
    handshake: Option<Nanos>,
    complete: Option<Nanos>,
    /// The sender, time and size of each datagram sent before the server held the client's Finished.
    datagrams: Vec<(Side, Nanos, Bytes)>,
}

struct Compared {
    case: Case,
    model: Figures,
    quinn: Figures,
}

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.0.next_u64() % bound
    }

    fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}

impl Case {
    fn lossless(seed: u64, dice: &mut Dice) -> Self {
        let group = Group::from_code_point(dice.pick(&GROUPS)).unwrap();
        let options = tls::Options {
            group: Some(group),
            // Brotli at its best takes longer than all the rest of a case.
            compression: if dice.one_in(12) {
                Some(Compression::Brotli)
            } else {
                dice.pick(&[None, None, Some(Compression::Zlib), Some(Compression::Zstd)])
            },
            hello_retry: Some(group != Group::X25519 && dice.one_in(8)),
            resume: dice.one_in(12),
            server_name: Some("www.example.com".into()),
            ..tls::Options::default()
        };
        let mut network = Network::quic_by_default();
        network.rtt = Nanos::millis(dice.pick(&[4, 20, 50, 150, 600]));
        network.rate = dice.one_in(4).then(|| BitRate(dice.pick(&[256_000, 2_000_000, 50_000_000])));
        network.ip = dice.pick(&[IpVersion::V4, IpVersion::V6]);
        network.quic.initial_datagram = Some(Bytes(dice.pick(&[1_200, 1_200, 1_250, 1_350, 1_452])));
        network.quic.server_datagram = dice.one_in(6).then_some(Bytes(1_350));
        (network.quic.retry, network.quic.token) = (dice.one_in(8), dice.one_in(8));
        network.hosts[Side::Server].initcwnd = Segments(dice.pick(&[10, 10, 10, 4, 32]));
        network.hosts[Side::Server].congestion_control =
            dice.pick(&[CongestionControl::Cubic, CongestionControl::Reno]);
        let client_chain = dice.one_in(6).then(|| dice.below(5) as usize);
        Self { seed, chain: dice.below(CHAINS.len() as u64) as usize, client_chain, options, network }
    }

    /// Drops one to three of the datagrams that the lossless handshake has, or a tenth of all at random.
    fn with_drops(seed: u64, dice: &mut Dice) -> Self {
        let mut case = Self::lossless(seed, dice);
        if dice.one_in(4) {
            case.network.loss = Chance::per_mille(100);
            return case;
        }
        let lossless = case.model();
        for _ in 0..=dice.below(3) {
            let from = dice.pick(&[Side::Client, Side::Server, Side::Server]);
            case.network.drops.push(from, PacketClass::Data, 1 + dice.below(lossless.count(from) as u64) as u32);
        }
        case
    }

    fn trial(&self) -> Trial {
        Trial { seed: self.seed, number: 0 }
    }

    fn model(&self) -> Figures {
        let client_chain = self.client_chain.map(|index| &LOADED[index]);
        let handshake =
            Pair::of("rustls", &LOADED[self.chain], client_chain).plan_over(&self.options, &self.network).unwrap();
        let exchange = sim::simulate(&handshake, &self.network, self.trial());
        let summary = sim::summarize(&handshake, &self.network, self.trial());
        assert_eq!(exchange.outcome().timing, summary.timing, "{self:?}");
        let datagrams = exchange.trace.packets.iter().map(|packet| (packet.from, packet.sent, packet.payload));
        Figures::new(summary.round_trips, summary.timing.handshake, summary.timing.complete, datagrams)
    }

    fn quinn(&self) -> Figures {
        let identity = |index: usize| Identity::size_only(&LOADED[index]);
        let peers = Peers::new(&identity(self.chain), self.client_chain.map(identity).as_ref(), &self.options).unwrap();
        let setup =
            QuinnSetup { resume: self.options.resume, seed: self.seed as u8, ..QuinnSetup::example(&self.network) };
        let run = QuinnPeer::run_in_memory(&peers, setup, self.trial());
        let datagrams = run.datagrams.iter().map(|sent| (sent.from, sent.sent, Bytes::of(&sent.payload)));
        Figures::new(run.round_trips, run.connected[Side::Client], run.connected[Side::Server], datagrams)
    }
}

impl Figures {
    fn new(
        round_trips: Option<u32>,
        handshake: Option<Nanos>,
        complete: Option<Nanos>,
        datagrams: impl Iterator<Item = (Side, Nanos, Bytes)>,
    ) -> Self {
        let datagrams = datagrams.filter(|&(_, sent, _)| complete.is_none_or(|complete| sent < complete)).collect();
        Self { round_trips, handshake, complete, datagrams }
    }

    fn count(&self, from: Side) -> usize {
        self.datagrams.iter().filter(|datagram| datagram.0 == from).count()
    }
}

impl fmt::Display for Compared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.case)?;
        for (name, figures) in [("model", &self.model), ("quinn", &self.quinn)] {
            let Figures { round_trips, handshake, complete, datagrams } = figures;
            write!(f, "\n{name}: {round_trips:?} round trips, {handshake:?}, {complete:?}")?;
            for burst in datagrams.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
                let sizes: Vec<u64> = burst.iter().map(|datagram| datagram.2.0).collect();
                write!(f, "; {} at {}: {sizes:?}", burst[0].0, burst[0].1)?;
            }
        }
        Ok(())
    }
}

impl Compared {
    fn draw(first_seed: u64, draw: fn(u64, &mut Dice) -> Case) -> Vec<Self> {
        let count = std::env::var("QUIC_CASES").map_or(200, |count| count.parse().unwrap());
        let compare = |seed| {
            let case = draw(seed, &mut Dice(ChaCha8Rng::seed_from_u64(seed)));
            Self { model: case.model(), quinn: case.quinn(), case }
        };
        (first_seed..first_seed + count).map(compare).collect()
    }

    fn count_error(&self) -> usize {
        Side::BOTH.into_iter().map(|side| self.model.count(side).abs_diff(self.quinn.count(side))).max().unwrap()
    }

    /// The larger error of the two times, as a share. Two handshakes that both fail agree.
    fn time_error(&self) -> f64 {
        let error = |model: Option<Nanos>, real: Option<Nanos>| match (model, real) {
            (Some(model), Some(real)) => model.0.abs_diff(real.0) as f64 / real.0 as f64,
            (None, None) => 0.0,
            _ => f64::INFINITY,
        };
        error(self.model.handshake, self.quinn.handshake).max(error(self.model.complete, self.quinn.complete))
    }
}

/// The share of `cases` that pass `test`, which is printed with the first of the others.
fn share(cases: &[Compared], what: &str, test: impl Fn(&Compared) -> bool) -> f64 {
    let misses: Vec<&Compared> = cases.iter().filter(|case| !test(case)).collect();
    println!("{} of {}: {what}", cases.len() - misses.len(), cases.len());
    misses.iter().take(3).for_each(|miss| println!("{miss}"));
    1.0 - misses.len() as f64 / cases.len() as f64
}

#[test]
fn every_lossless_handshake_has_quinns_round_trips_and_its_datagrams_within_one() {
    let cases = Compared::draw(0, Case::lossless);
    let shares = [
        share(&cases, "quinn completes", |case| case.quinn.complete.is_some()),
        share(&cases, "the same round trips", |case| case.model.round_trips == case.quinn.round_trips),
        share(&cases, "datagrams within one", |case| case.count_error() <= 1),
    ];
    assert!(share(&cases, "the same datagram counts", |case| case.count_error() == 0) >= 0.95);
    assert!(share(&cases, "both times within 1%", |case| case.time_error() <= 0.01) >= 0.95);
    assert_eq!(shares, [1.0; 3]);
}

#[test]
fn with_drops_the_times_are_within_5_percent_of_quinns_in_95_percent_of_the_cases() {
    let cases = Compared::draw(1 << 32, Case::with_drops);
    let (mut completed, mut failed): (Vec<_>, Vec<_>) =
        cases.into_iter().partition(|case| case.quinn.complete.is_some());
    let agrees = |case: &Compared| case.time_error() <= 0.05;
    assert!(share(&completed, "generic has both times within 5%", agrees) >= 0.95);
    assert_eq!(share(&failed, "generic completes where quinn fails", |case| case.model.complete.is_some()), 1.0);

    for compared in completed.iter_mut().chain(&mut failed) {
        compared.case.network.quic.stacks = crate::model::network::BySide::both(QuicStack::Quinn);
        compared.model = compared.case.model();
    }
    assert!(share(&completed, "the quinn profile has both times within 5%", agrees) >= 0.95);
    assert!(share(&failed, "the quinn profile fails where quinn does", agrees) >= 0.9);
}
