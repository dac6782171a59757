//! Who connects, and over which paths. However long the input, only counts are kept.

mod agent;
mod cells;
mod table;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{Cursor, Read},
    sync::Arc,
};

use rustc_hash::FxHashMap;

use crate::{
    base::{
        error::{Error, Result},
        text::counted,
        units::{BitRate, Bytes, Chance, Nanos},
    },
    capture::{self, Connection},
    explain::observed::Diagnosis,
    model::network::{Side, TcpStack, Transport},
    pki::algorithm::Signature,
    scenario::{Key, ORDINARY_RATE, Scenario},
    tls::{
        Offer,
        dissect::KeyLog,
        program::{Catalogue, Program, Release},
    },
};

/// RTTs that agree in this many leading bits are run once, at their mean: it is at most 1.6% from each.
const SIGNIFICANT_BITS: u32 = 7;
/// This many different unknown agents are counted by name, and the rest together.
const MAX_UNKNOWN: usize = 10_000;
/// A client, its RTT and its share in thousandths. Phones are 70%; those and the RTTs are from treo.sh/rtt. The
/// browsers are StatCounter's three largest engines, for phones and for desktops.
const ASSUMED_VISITORS: [(&str, Nanos, u64); 5] = [
    ("chrome", PHONE_RTT, 548),
    ("safari", PHONE_RTT, 152),
    ("chrome", DESKTOP_RTT, 264),
    ("safari", DESKTOP_RTT, 20),
    ("firefox", DESKTOP_RTT, 16),
];
const PHONE_RTT: Nanos = Nanos::millis(151);
/// Lighthouse's mobile profile, which its manual gives as the slowest quarter of 4G.
const PHONE_RATE: BitRate = BitRate(1_600_000);
const DESKTOP_RTT: Nanos = Nanos::millis(96);
pub(crate) const ASSUMPTION: &str = "a built-in mix of phones (70%, RTT 151 ms) and desktops (96 ms), after the median \
site's 75th percentile in the Chrome UX Report of December 2024, with Lighthouse's rates of 1.6 and 10 Mbit/s, StatCounter's browser shares of 2025 and each \
browser at its newest version";

/// What a visitor is, but for its RTT. `None` is the scenario's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Kind {
    /// Among the population's programs.
    pub(crate) client: usize,
    pub(crate) transport: Option<Transport>,
    pub(crate) tcp: Option<TcpStack>,
    pub(crate) is_tls12: bool,
    pub(crate) is_resumed: bool,
    /// The payload of a full TCP segment.
    pub(crate) mss: Option<Bytes>,
    pub(crate) loss: Option<Chance>,
    pub(crate) rate: Option<BitRate>,
}

/// Visitors of one kind whose RTTs are all but equal.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cohort {
    pub(crate) count: u64,
    total_rtt: u128,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Population {
    /// `None` for the assumed mix.
    pub(crate) source: Option<String>,
    pub(crate) programs: Vec<Arc<Program>>,
    /// By a program's title, the other versions that it stands for.
    pub(crate) stand_ins: BTreeMap<String, BTreeSet<Release>>,
    pub(crate) cohorts: FxHashMap<(Kind, u64), Cohort>,
    /// Connections by the agent that no program stands for. Foreign text.
    pub(crate) unknown: FxHashMap<String, u64>,
    /// By their fault: how many, and the first one's line or frame.
    pub(crate) bad_rows: BTreeMap<String, (u64, u64)>,
}

impl Cohort {
    pub(crate) fn rtt(&self) -> Nanos {
        Nanos((self.total_rtt / u128::from(self.count)) as u64)
    }
}

impl Population {
    pub(crate) fn assumed(catalogue: &Catalogue, scenario: &Scenario) -> Result<Self> {
        let mut population = Self::default();
        for (name, rtt, share) in ASSUMED_VISITORS {
            let named = scenario.programs[Side::Client].clone();
            let client =
                population.place(named.map_or_else(|| catalogue.find(name).map(Arc::new), Ok).map_err(Error::usage)?);
            let rate = Some(if rtt == PHONE_RTT { PHONE_RATE } else { ORDINARY_RATE })
                .filter(|_| !scenario.is_given(Key::Rate) && !scenario.is_given(Key::Path));
            let rtt = if scenario.is_given(Key::Rtt) { scenario.network.rtt } else { rtt };
            population.add(Kind { client, rate, ..Kind::default() }, rtt, share);
        }
        Ok(population)
    }

    pub(crate) fn add_client(&mut self, program: Arc<Program>, rtt: Nanos, connections: u32) -> Result<()> {
        if !cells::is_rtt(rtt) || connections == 0 {
            return Err(Error::usage(format!(
                "{} cannot be modelled at an RTT of {rtt}",
                counted(connections.into(), "connection")
            )));
        }
        let client = self.place(program);
        self.add(Kind { client, ..Kind::default() }, rtt, connections.into());
        Ok(())
    }

    /// Its index among the programs.
    fn place(&mut self, program: Arc<Program>) -> usize {
        if let Some(version) = program.stands_for.clone() {
            self.stand_ins.entry(program.title.clone()).or_default().insert(version);
        }
        let known = self.programs.iter().position(|known| !program.is_captured && *known == program);
        known.unwrap_or_else(|| {
            self.programs.push(program);
            self.programs.len() - 1
        })
    }

    fn add(&mut self, kind: Kind, rtt: Nanos, count: u64) {
        let low_bits = (u64::BITS - rtt.0.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
        let cohort = self.cohorts.entry((kind, rtt.0 >> low_bits << low_bits)).or_default();
        cohort.count += count;
        cohort.total_rtt += u128::from(rtt.0) * u128::from(count);
    }

    fn add_unknown(&mut self, agent: &str, count: u64) {
        let has_room = self.unknown.len() < MAX_UNKNOWN || self.unknown.contains_key(agent);
        let name = if !has_room {
            "(others)"
        } else if agent.is_empty() {
            "(no agent)"
        } else {
            agent
        };
        match self.unknown.get_mut(name) {
            Some(sum) => *sum += count,
            None => drop(self.unknown.insert(name.into(), count)),
        }
    }

    fn add_bad(&mut self, fault: &str, place: u64) {
        self.bad_rows.entry(fault.into()).or_insert((0, place)).0 += 1;
    }

    /// Hellos with one offer and about one length are one client.
    fn add_captured(
        &mut self,
        connection: &Connection,
        seen: &mut FxHashMap<(Offer, u64), usize>,
    ) -> std::result::Result<(), String> {
        const SAME_LENGTH: u64 = 128;
        let (facts, path) = (&connection.tls, Diagnosis::of(connection, &[]).path);
        let hello =
            facts.hello.as_ref().filter(|hello| hello.whole).ok_or("the capture lacks part of its ClientHello")?;
        let rtt = path.rtt_ms.filter(|&rtt| cells::is_rtt(rtt)).ok_or("the capture does not show its RTT")?;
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
            Transport::Tcp | Transport::EapTls => path.mss_bytes.filter(|&mss| cells::is_mss(mss)),
            Transport::Quic => None,
        };
        self.add(
            Kind { client, transport: Some(connection.transport), is_resumed: facts.resumed, mss, ..Kind::default() },
            rtt,
            1,
        );
        Ok(())
    }
}

/// Tells a capture from a table by its content. `client` stands for the visitors of a table that names none.
pub(crate) fn read(mut input: impl Read, catalogue: &Catalogue, client: Option<Arc<Program>>) -> Result<Population> {
    let mut start = Vec::new();
    input.by_ref().take(4).read_to_end(&mut start)?;
    let (is_capture, input) = (capture::is_capture(&start), Cursor::new(start).chain(input));
    let mut population = Population::default();
    if is_capture {
        let mut seen = FxHashMap::default();
        capture::read(input, KeyLog::default(), |connection| {
            if let Err(fault) = population.add_captured(&connection, &mut seen) {
                population.add_bad(&fault, connection.first_frame);
            }
        })?;
    } else {
        table::read(input, &mut agent::Agents::new(catalogue, client), &mut population)?;
    }
    if population.cohorts.is_empty() {
        let place = if is_capture { "frame" } else { "line" };
        let bad = population.bad_rows.iter().map(|(fault, (_, first))| format!(": at {place} {first}, {fault}"));
        let unknown = population.unknown.keys().map(|agent| format!(": no program is known for `{agent}`"));
        return Err(Error::input(format!(
            "it holds no visitor that can be modelled{}",
            bad.chain(unknown).min().unwrap_or_default()
        )));
    }
    Ok(population)
}
