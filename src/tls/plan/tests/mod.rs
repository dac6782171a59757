//! The plan beside real stacks, and the rules that hold for all of them.

mod captures;
mod rules;
#[cfg(feature = "cli")]
mod rustls;

use std::sync::Arc;

use crate::{
    base::error::Result,
    model::{
        handshake::{Flight, Handshake},
        network::{BySide, Network, Side},
    },
    pki::chain::Chain,
    tls::{Credentials, Options, Planner, negotiate, program::Program},
};

/// A client and a server, with their chains.
pub(crate) struct Pair {
    programs: BySide<Arc<Program>>,
    chain: Chain,
    client_chain: Option<Chain>,
}

impl Pair {
    /// One built-in program at both ends.
    pub(crate) fn of(spelling: &str, chain: &Chain, client_chain: Option<&Chain>) -> Self {
        let programs = BySide::from_fn(|_| Program::built_in(spelling).unwrap());
        Self { programs, chain: chain.clone(), client_chain: client_chain.cloned() }
    }

    fn with_planner<T>(&self, options: &Options, network: &Network, ask: impl Fn(&Planner) -> T) -> T {
        let (chain, client_chain) = (&self.chain, self.client_chain.as_ref());
        let credentials = Credentials { held: &[chain], client: client_chain, trust: &crate::tls::Trust::default() };
        let agreed = negotiate(BySide::from_fn(|side| &*self.programs[side]), options, network.transport, credentials);
        ask(&Planner { chain, client_chain, options, agreed: &agreed, network })
    }

    pub(crate) fn plan_over(&self, options: &Options, network: &Network) -> Result<Handshake> {
        self.with_planner(options, network, |planner| planner.plan())
    }

    fn plan(&self, options: &Options) -> Result<Handshake> {
        self.plan_over(options, &Network::default())
    }
}

/// A chain by its path in the project.
fn chain(path: &str) -> Chain {
    Chain::parse(&file(path), None).unwrap()
}

fn file(path: &str) -> Vec<u8> {
    std::fs::read(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn flights(handshake: &Handshake, from: Side) -> impl Iterator<Item = &Flight> {
    handshake.flights.iter().filter(move |flight| flight.from == from)
}

fn planned_records(handshake: &Handshake, from: Side) -> Vec<u64> {
    flights(handshake, from).flat_map(|flight| &flight.records).map(|record| record.0).collect()
}

fn planned_writes(handshake: &Handshake, from: Side) -> Vec<u64> {
    let mut writes = Vec::new();
    for flight in flights(handshake, from) {
        let carried = if flight.joined { writes.pop().unwrap() } else { 0 };
        let first = writes.len();
        writes.extend(flight.writes.iter().map(|write| write.bytes().0));
        writes[first] += carried;
    }
    writes
}

/// The lengths of the records in the bytes that a real stack wrote.
fn real_records(writes: &[Vec<u8>]) -> Vec<u64> {
    let stream = writes.concat();
    let mut rest = &stream[..];
    let mut records = Vec::new();
    while let [_, _, _, high, low, ..] = *rest {
        let length = 5 + usize::from(u16::from_be_bytes([high, low]));
        records.push(length as u64);
        rest = &rest[length..];
    }
    records
}

fn real_writes(writes: &[Vec<u8>]) -> Vec<u64> {
    writes.iter().map(|write| write.len() as u64).collect()
}
