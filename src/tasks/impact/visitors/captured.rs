//! Visitors from a capture, each with its own ClientHello and path, and what the capture shows of their server.

use std::{cmp::Reverse, collections::BTreeMap, io::Read, net::SocketAddr, sync::Arc};

use rustc_hash::FxHashMap;

use super::{Kind, Population, VisitorPath, VisitorReader, cohorts};
use crate::{
    base::{error::Result, units::Segments},
    capture::{self, Connection},
    explain::observed::{Diagnosis, PathFacts},
    model::network::{Network, Side, Transport},
    pki::algorithm::Signature,
    tls::{Offer, dissect::KeyLog, program::Program},
};

/// Hellos with one offer, whose lengths are within this many bytes, are one client.
const SAME_LENGTH: u64 = 128;

#[derive(Clone, Debug, Default)]
pub(crate) struct Servers {
    /// The connections to each.
    pub(crate) addresses: BTreeMap<SocketAddr, u64>,
    /// How many flights filled a window of each size.
    filled: BTreeMap<(Transport, u32), u64>,
    /// The most TCP segments that were sent before any was acknowledged.
    largest_burst: u32,
    /// Damage to the files.
    pub(crate) warnings: Vec<String>,
}

impl Servers {
    /// The commonest one that a flight filled. Failing that, a burst beyond the usual window is the least it can be.
    pub(crate) fn initcwnd(&self, transport: Transport) -> Option<Segments> {
        let filled = self.filled.iter().filter(|((own, _), _)| *own == transport);
        let commonest = filled.min_by_key(|&(_, &count)| Reverse(count)).map(|(&(_, window), _)| Segments(window));
        let usual = Network::default().hosts[Side::Server].initcwnd;
        commonest.or(Some(Segments(self.largest_burst)).filter(|&burst| transport == Transport::Tcp && burst > usual))
    }

    fn add(&mut self, connection: &Connection, path: &PathFacts) {
        *self.addresses.entry(connection.server).or_default() += 1;
        if let Some(window) = path.initcwnd {
            *self.filled.entry((connection.transport, window)).or_default() += 1;
        }
        if connection.transport == Transport::Tcp {
            self.largest_burst = self.largest_burst.max(path.initcwnd_at_least.unwrap_or(0));
        }
    }
}

impl VisitorReader<'_> {
    pub(super) fn capture(&mut self, input: impl Read) -> Result<()> {
        let (mut seen, addresses, population) = (FxHashMap::default(), &self.options.addresses, &mut self.population);
        let summary = capture::read(input, KeyLog::default(), |connection| {
            // A proxy's own connections have its address too, but at the client's end.
            if (addresses.is_empty() || addresses.iter().any(|address| address.matches(connection.server)))
                && let Err(fault) = population.add_captured(&connection, &mut seen)
            {
                population.add_bad(&fault, connection.first_frame);
            }
        })?;
        population.servers.warnings.extend(summary.warnings().into_iter().map(|warning| warning.message));
        Ok(())
    }
}

impl Population {
    fn add_captured(
        &mut self,
        connection: &Connection,
        seen: &mut FxHashMap<(Offer, u64), usize>,
    ) -> std::result::Result<(), String> {
        let (facts, path) = (&connection.tls, Diagnosis::of(connection, &[]).path);
        let hello =
            facts.hello.as_ref().filter(|hello| hello.whole).ok_or("the capture lacks part of its ClientHello")?;
        let key = (hello.offer.clone(), hello.length.0 / SAME_LENGTH);
        let client = match seen.get(&key) {
            Some(&client) => client,
            None => {
                let mut program = Program::of_hello(hello).map_err(|error| error.to_string())?;
                let has_ml_dsa =
                    Signature::ML_DSA_65.code_point.is_some_and(|it| hello.offer.signature_schemes.contains(&it));
                let highest = program.behaviour(None).highest_version;
                program.title = format!("TLS {highest} clients {} ML-DSA", if has_ml_dsa { "with" } else { "without" });
                *seen.entry(key).or_insert(self.place(Arc::new(program)))
            }
        };
        let mss = match connection.transport {
            Transport::Tcp | Transport::EapTls => path.mss_bytes.filter(|&mss| cohorts::is_mss(mss)),
            Transport::Quic => None,
        };
        let kind = Kind { client, transport: Some(connection.transport), is_resumed: facts.resumed, ..Kind::default() };
        let rtt = path.rtt_ms.filter(|&rtt| cohorts::is_rtt(rtt));
        self.cohorts.add(kind, VisitorPath { rtt, mss, ..VisitorPath::default() }, 1.0);
        self.servers.add(connection, &path);
        Ok(())
    }
}
