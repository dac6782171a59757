//! Asking a live server what it does: as a post-quantum client, as a classical one, and as the client that is named.
//!
//! `tcp` or `quic` runs the handshake and keeps its bytes, which the dissector then reads as it would a capture. What
//! comes out for each client is a [`Visit`].

mod address;
mod connect;
mod failure;
mod hosts;
mod persona;
mod quic;
mod tcp;
#[cfg(test)]
mod tests;
mod visit;

use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

pub(crate) use address::Address;
pub(crate) use hosts::hosts;
use rustls::pki_types::ServerName;

use crate::{
    base::{
        error::{Error, Result},
        units::Nanos,
    },
    model::network::{Side, Transport},
    scenario::{
        Scenario, Subject,
        probes::{Failure, Persona, Probed, Visit, Visited},
    },
    tls::{StartTls, program::Condition},
};

/// How long a server gets to answer, unless a flag says otherwise.
pub(crate) const TIMEOUT: Nanos = Nanos::secs(10);

/// Where and how one client connects.
#[derive(Clone)]
struct Destination<'a> {
    address: &'a Address,
    name: ServerName<'static>,
    starttls: Option<StartTls>,
    timeout: Nanos,
    /// Both clients share it.
    deadline: Instant,
}

/// Runs the handshakes. `scenario` gives the transport, and the server name and STARTTLS unless the address has its
/// own. Errors name the server.
pub(crate) fn fetch(address: &Address, scenario: &Scenario, timeout: Nanos) -> Result<Subject> {
    probe(address, scenario, timeout).map(Subject::from).map_err(|error| error.at(address))
}

/// Threads for this many probes, which mostly wait: so silent hosts cost one time-out together.
pub(crate) fn pool(probes: usize) -> Result<rayon::ThreadPool> {
    const MAX_AT_ONCE: usize = 256;
    const FILES_FOR_EACH: usize = 4;
    let threads = probes.clamp(1, MAX_AT_ONCE);
    // macOS starts a process with 256 files at most.
    rlimit::increase_nofile_limit(((threads + MAX_AT_ONCE) * FILES_FOR_EACH) as u64)?;
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::environment)
}

fn probe(address: &Address, scenario: &Scenario, timeout: Nanos) -> Result<Probed> {
    let name = address.server_name.as_ref().or(scenario.tls.server_name.as_ref()).unwrap_or(&address.host);
    let destination = Destination {
        address,
        name: ServerName::try_from(name.clone()).map_err(|_| Error::usage(format!("`{name}` is no server name")))?,
        starttls: address.starttls.or(scenario.tls.starttls),
        timeout,
        deadline: Instant::now() + Duration::from(timeout),
    };
    let transport = scenario.network.transport;
    let visit = match transport {
        Transport::Tcp => tcp::visit,
        Transport::Quic if destination.starttls.is_some() => return Err(Error::usage(StartTls::NEEDS_TCP)),
        Transport::Quic => quic::visit,
        Transport::EapTls => return Err(Error::usage("a RADIUS server cannot be probed: give its chain as a file")),
    };
    let [post_quantum, classical] = in_turn(|persona| visit(&destination, &persona.offer()), timeout.into());
    if let (Err(failure), Err(_)) = (&post_quantum, &classical) {
        return Err(failure.clone().into());
    }
    let named = scenario.named(Side::Client).map(|client| {
        let offer = client.end(Side::Client, (transport == Transport::Quic).then_some(Condition::Quic)).offer();
        let deadline = Instant::now() + Duration::from(timeout);
        (client.to_string(), visit(&Destination { deadline, ..destination.clone() }, &offer))
    });
    Ok(Probed {
        post_quantum,
        classical,
        named,
        starttls: destination.starttls,
        server_name: matches!(destination.name, ServerName::DnsName(_)).then(|| name.clone()),
    })
}

/// One client after the other, as some servers take one connection at a time. A middlebox that drops the larger hello
/// keeps the first waiting, so the second starts after half the time at the latest.
fn in_turn(visit: impl Fn(Persona) -> Visited + Sync, timeout: Duration) -> [Visited; 2] {
    let (running, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let visit = &visit;
        let second = scope.spawn(move || {
            let _ = finished.recv_timeout(timeout / 2);
            visit(Persona::Classical)
        });
        let first = visit(Persona::PostQuantum);
        drop(running);
        [first, second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))]
    })
}
