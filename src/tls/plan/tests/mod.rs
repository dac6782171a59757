//! The plan beside real stacks, and the rules that hold for all of them.

mod captures;
mod rules;
mod rustls;

use crate::{
    model::{
        handshake::{Flight, Handshake},
        network::Side,
    },
    pki::chain::Chain,
};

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
