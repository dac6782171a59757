//! Who connects, and over which paths. However long the input, only counts are kept.
//!
//! `log` reads text and `captured` reads packets. `agent` finds each visitor's program, `cohorts` puts like paths
//! together, and `assumed` supplies what the input does not say.

mod agent;
mod assumed;
mod captured;
mod cohorts;
mod log;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{Cursor, Read},
    sync::Arc,
};

pub(crate) use assumed::{ASSUMED_BROWSERS, ASSUMED_PATHS};
pub(crate) use cohorts::{Cohort, VisitorPath};
use flate2::read::MultiGzDecoder;
pub(crate) use log::{DecimalMark, NamedColumn};
use rustc_hash::FxHashMap;

use self::{agent::Agents, captured::Servers, cohorts::Cohorts};
use crate::{
    base::{
        error::{Error, Result},
        text::{counted, named_enum},
        units::Nanos,
    },
    capture,
    model::network::{TcpStack, Transport},
    tasks::replay::AddressFilter,
    tls::program::{Catalogue, Program, Release},
};

/// This many different unknown agents are counted by name, and the rest together.
const MAX_UNKNOWN: usize = 10_000;
/// The name of an unknown agent is cut to this many bytes.
const MAX_AGENT_NAME: usize = 400;
/// RFC 1952, 2.3.1.
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

named_enum! {
    /// What the shares are of.
    Counts {
        Connections = "connections",
        Requests = "requests",
    }
}

/// All that decides a visitor's handshake. `None` is the scenario's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Kind {
    /// Among the population's programs.
    pub(crate) client: usize,
    pub(crate) transport: Option<Transport>,
    pub(crate) tcp: Option<TcpStack>,
    pub(crate) is_tls12: bool,
    pub(crate) is_resumed: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Population {
    /// The files. The assumed mix has none.
    pub(crate) sources: Vec<String>,
    /// Whether any row was a request, of which a connection may have many.
    has_requests: bool,
    /// The columns of numbers that were not read, in tables without a count. Foreign text.
    pub(crate) unread: BTreeSet<String>,
    pub(crate) programs: Vec<Arc<Program>>,
    /// By a program's title, the other versions that it stands for.
    pub(crate) stand_ins: BTreeMap<String, BTreeSet<Release>>,
    pub(crate) cohorts: Cohorts,
    /// Connections by the agent that no program stands for. Foreign text.
    pub(crate) unknown: FxHashMap<String, u64>,
    /// The part of those whose agent names a client: by its title, and why that settles nothing.
    pub(crate) undecided: BTreeMap<(&'static str, &'static str), u64>,
    /// By their fault.
    pub(crate) bad_rows: BTreeMap<String, LeftOut>,
    /// What captures show of the other end.
    pub(crate) servers: Servers,
}

/// The rows with one fault.
#[derive(Clone, Debug)]
pub(crate) struct LeftOut {
    pub(crate) rows: u64,
    /// The first one's file, among the sources.
    pub(crate) source: usize,
    /// The first one's line or frame.
    pub(crate) first: u64,
}

/// What the user says of the files.
#[derive(Default)]
pub(crate) struct ReadOptions {
    /// They share equally the visitors that name none.
    pub(crate) clients: Vec<Arc<Program>>,
    pub(crate) columns: Vec<NamedColumn>,
    pub(crate) decimal_mark: Option<DecimalMark>,
    /// The servers whose visitors are taken from a capture.
    pub(crate) addresses: Vec<AddressFilter>,
}

/// Adds up files of any form.
pub(crate) struct VisitorReader<'a> {
    options: &'a ReadOptions,
    agents: Agents<'a>,
    population: Population,
    has_capture: bool,
}

impl Population {
    pub(crate) fn counts(&self) -> Counts {
        if self.has_requests { Counts::Requests } else { Counts::Connections }
    }

    /// Whether no visitor's client is so much as named.
    pub(crate) fn is_empty(&self) -> bool {
        self.cohorts.is_empty() && self.undecided.is_empty()
    }

    pub(crate) fn add_client(&mut self, program: Arc<Program>, rtt: Nanos, connections: u32) -> Result<()> {
        if !cohorts::is_rtt(rtt) || connections == 0 {
            return Err(Error::usage(format!(
                "{} cannot be modelled at an RTT of {rtt}",
                counted(connections.into(), "connection")
            )));
        }
        let kind = Kind { client: self.place(program), ..Kind::default() };
        self.cohorts.add(kind, VisitorPath { rtt: Some(rtt), ..VisitorPath::default() }, connections.into());
        Ok(())
    }

    /// Its index among the programs.
    fn place(&mut self, program: Arc<Program>) -> usize {
        if let Some(version) = program.stands_for.clone() {
            self.stand_ins.entry(program.title.clone()).or_default().insert(version);
        }
        let is_same = |known: &Arc<Program>| Arc::ptr_eq(known, &program) || !program.is_captured && *known == program;
        self.programs.iter().position(is_same).unwrap_or_else(|| {
            self.programs.push(program);
            self.programs.len() - 1
        })
    }

    fn add_unknown(&mut self, agent: &str, count: u64) {
        let name = if agent.is_empty() { "(no agent)" } else { &agent[..agent.floor_char_boundary(MAX_AGENT_NAME)] };
        let name = if self.unknown.len() < MAX_UNKNOWN || self.unknown.contains_key(name) { name } else { "(others)" };
        match self.unknown.get_mut(name) {
            Some(sum) => *sum = sum.saturating_add(count),
            None => drop(self.unknown.insert(name.into(), count)),
        }
    }

    fn add_bad(&mut self, fault: &str, place: u64) {
        let source = self.sources.len() - 1;
        self.bad_rows.entry(fault.into()).or_insert(LeftOut { rows: 0, source, first: place }).rows += 1;
    }
}

impl<'a> VisitorReader<'a> {
    pub(crate) fn new(catalogue: &'a Catalogue, options: &'a ReadOptions) -> Self {
        Self { options, agents: Agents::new(catalogue), population: Population::default(), has_capture: false }
    }

    /// The content tells a capture from a log, and whether it is gzipped.
    pub(crate) fn read(&mut self, name: String, input: impl Read) -> Result<()> {
        self.population.sources.push(name);
        let (start, input) = peek(input)?;
        let input: Box<dyn Read> =
            if start.starts_with(GZIP_MAGIC) { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
        let (start, input) = peek(input)?;
        self.has_capture |= capture::is_capture(&start);
        if capture::is_capture(&start) { self.capture(input) } else { self.log(input) }
    }

    pub(crate) fn finish(self) -> Result<Population> {
        let Self { population, options, has_capture, .. } = self;
        if !options.addresses.is_empty() && !has_capture {
            return Err(Error::usage("it is no capture, so --address changes nothing"));
        }
        if !population.is_empty() {
            return Ok(population);
        }
        let place = if has_capture { "frame" } else { "line" };
        let bad = population.bad_rows.iter().max_by_key(|(_, it)| it.rows);
        let bad = bad.map(|(fault, it)| format!(": at {place} {}, {fault}", it.first));
        let unknown = population.unknown.keys().min().map(|agent| format!(": no program is known for `{agent}`"));
        let elsewhere = (!options.addresses.is_empty()).then(|| ": no handshake's server has that --address".into());
        let cause = unknown.or(bad).or(elsewhere).unwrap_or_else(|| ": it has no rows and no handshakes".into());
        Err(Error::input(format!("it holds no visitor that can be modelled{cause}")))
    }
}

/// The first four bytes, and the whole.
fn peek(mut input: impl Read) -> Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    input.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(input)))
}
