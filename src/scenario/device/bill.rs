//! The public-key operations of one connection, priced, and the flights that wait for them.

use super::{DeviceProfile, Operation};
use crate::{
    base::{
        error::{Error, Result},
        units::Nanos,
    },
    model::{
        handshake::{Flight, FlightKind, Handshake, MessageKind},
        network::{BySide, Side},
    },
    pki::{
        algorithm::Group,
        chain::{Chain, Omit},
    },
};

/// What the sides that have a profile compute.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bill {
    pub(crate) items: Vec<Charge>,
}

/// One operation with one algorithm. A hybrid gives one for each of its parts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Charge {
    pub(crate) side: Side,
    pub(crate) algorithm: String,
    pub(crate) implementation: Option<String>,
    pub(crate) operation: Operation,
    pub(crate) time: Nanos,
    /// The factor that the profile's scales put into `time`.
    pub(crate) scale: f64,
    /// The flight that waits for it; `None` if the side sends no more.
    flight: Option<usize>,
}

/// An operation that the handshake needs, before it is priced.
struct Task {
    side: Side,
    algorithm: String,
    operation: Operation,
    flight: Option<usize>,
}

/// Puts each side's compute time into the delays of its flights. A missing entry is an error.
pub(crate) fn charge(
    handshake: &mut Handshake,
    devices: BySide<Option<&DeviceProfile>>,
    group: Group,
    chain: &Chain,
    client_chain: Option<&Chain>,
) -> Result<()> {
    let bill = Bill::of(handshake, devices, group, chain, client_chain)?;
    for (flight, time) in bill.delays() {
        handshake.flights[flight].delay += time;
    }
    Ok(())
}

impl Bill {
    pub(crate) fn of(
        handshake: &Handshake,
        devices: BySide<Option<&DeviceProfile>>,
        group: Group,
        chain: &Chain,
        client_chain: Option<&Chain>,
    ) -> Result<Self> {
        let mut bill = Self::default();
        for side in Side::BOTH {
            let Some(profile) = devices[side] else { continue };
            let mut tasks = key_exchange(handshake, group);
            tasks.extend(authentication(handshake, Side::Server, chain));
            tasks.extend(client_chain.into_iter().flat_map(|chain| authentication(handshake, Side::Client, chain)));
            tasks.retain(|task| task.side == side);
            tasks.sort_by_key(|task| task.flight.unwrap_or(usize::MAX));
            bill.items.extend(price(&tasks, profile).map_err(|error| error.at(format_args!("--{side}-device")))?);
        }
        Ok(bill)
    }

    /// All that `side` computes.
    pub(crate) fn time(&self, side: Side) -> Nanos {
        self.items.iter().filter(|item| item.side == side).map(|item| item.time).sum()
    }

    /// A handshake that was charged with this bill, as it was before.
    pub(crate) fn refunded(&self, charged: &Handshake) -> Handshake {
        let mut handshake = charged.clone();
        for (index, time) in self.delays() {
            let flight = &mut handshake.flights[index];
            flight.delay = flight.delay.saturating_sub(time);
        }
        handshake
    }

    fn delays(&self) -> impl Iterator<Item = (usize, Nanos)> {
        self.items.iter().filter_map(|item| Some((item.flight?, item.time)))
    }
}

/// RFC 8446, 4.2.8. A resumed handshake does the same, in the `psk_dhe_ke` mode that stacks use.
fn key_exchange(handshake: &Handshake, group: Group) -> Vec<Task> {
    let mut tasks = Vec::new();
    let is_tls13 = handshake.messages_from(Side::Server).any(|it| it.kind == MessageKind::EncryptedExtensions);
    for (index, flight) in handshake.flights.iter().enumerate() {
        let is_refused = handshake.flights[index..].iter().any(|later| later.kind == FlightKind::HelloRetry);
        let (group, operation) = match flight.kind {
            // RFC 8422, 2.1: under TLS 1.2 the server makes the first share, and a resumed handshake has none.
            _ if holds(flight, MessageKind::ServerKeyExchange) => (group, Operation::KeyGen),
            _ if holds(flight, MessageKind::ClientKeyExchange) => (group, Operation::Encapsulate),
            FlightKind::Server if !holds(flight, MessageKind::ServerHello) => (group, Operation::Decapsulate),
            _ if !is_tls13 => continue,
            FlightKind::Hello if is_refused => (Group::X25519, Operation::KeyGen),
            FlightKind::Hello => (group, Operation::KeyGen),
            FlightKind::Server => (group, Operation::Encapsulate),
            FlightKind::Client if is_last_of_its_kind(handshake, index) => (group, Operation::Decapsulate),
            _ => continue,
        };
        tasks.push(Task { side: flight.from, algorithm: group.name.into(), operation, flight: Some(index) });
    }
    tasks
}

/// RFC 8446, 4.4: `prover` signs a CertificateVerify, and its peer checks that and the chain before it answers.
fn authentication(handshake: &Handshake, prover: Side, chain: &Chain) -> Vec<Task> {
    let proves = |flight: &Flight| {
        flight.from == prover
            && (holds(flight, MessageKind::CertificateVerify) || holds(flight, MessageKind::ServerKeyExchange))
    };
    let Some(proof) = handshake.flights.iter().position(proves) else { return Vec::new() };
    let answers = |&index: &usize| handshake.flights[index].from != prover && is_last_of_its_kind(handshake, index);
    let answer = (proof..handshake.flights.len()).find(answers);
    let verify = |algorithm| Task { side: prover.peer(), algorithm, operation: Operation::Verify, flight: answer };
    let key = chain.leaf().key_algorithm_name();
    // A trust anchor's own signature is not part of the path (RFC 5280, 6.1).
    let path = chain.without(Omit { root: true, duplicates: true, intermediates: false });
    let mut tasks =
        vec![Task { side: prover, algorithm: key.clone(), operation: Operation::Sign, flight: Some(proof) }];
    tasks.extend(path.certificates().iter().map(|certificate| verify(certificate.signer_algorithm_name())));
    tasks.push(verify(key));
    tasks
}

fn holds(flight: &Flight, kind: MessageKind) -> bool {
    flight.messages.iter().any(|message| message.kind == kind)
}

/// The JDK's client sends a ChangeCipherSpec ahead of its flight, and that waits for no cryptography.
fn is_last_of_its_kind(handshake: &Handshake, index: usize) -> bool {
    handshake.flights[index + 1..].iter().all(|later| later.kind != handshake.flights[index].kind)
}

/// Names every missing time at once, so that the profile needs mending only once.
fn price(tasks: &[Task], profile: &DeviceProfile) -> Result<Vec<Charge>> {
    let (mut items, mut missing) = (Vec::new(), Vec::new());
    for task in tasks {
        for name in profile.priced_as(&task.algorithm, task.operation) {
            let wanted = format!("{name} {}", task.operation);
            match item(task, name, profile) {
                Some(item) => items.push(item),
                None if missing.contains(&wanted) => {}
                None => missing.push(wanted),
            }
        }
    }
    if missing.is_empty() {
        return Ok(items);
    }
    Err(Error::input(format_args!(
        "the profile \"{}\" has no time for {}: add an [[algorithm]] table to it",
        profile.name,
        missing.join(", ")
    )))
}

fn item(task: &Task, algorithm: &str, profile: &DeviceProfile) -> Option<Charge> {
    let entry = profile.entry(algorithm, task.operation)?;
    let timing = entry.timings.get(&task.operation)?;
    Some(Charge {
        side: task.side,
        algorithm: entry.algorithm.clone(),
        implementation: entry.implementation.clone(),
        operation: task.operation,
        time: timing.time(),
        scale: timing.scale,
        flight: task.flight,
    })
}
