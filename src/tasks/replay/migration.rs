//! The same connections with another chain, key exchange or compression.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

use crate::{
    base::{
        error::{Error, Result},
        units::{Bytes, Nanos},
    },
    capture::Connection,
    explain::{
        Code,
        observed::{Diagnosis, Model},
    },
    model::{
        handshake::{FlightKind, Handshake},
        network::{BySide, Network, Side, Trial},
        sim,
    },
    pki::{algorithm::Group, chain::Chain, issue},
    scenario::{Key, Scenario, Setting},
    tasks::replay::report::Migration,
    tls::{
        Offer, Options, Stack,
        dissect::Version,
        {self},
    },
};

/// Re-issued chains are kept up to this number, and then made anew.
const MOST_CHAINS: usize = 1_024;
/// A hidden chain may exceed its stand-in by this much in names, SCTs and a staple. More is keys and signatures.
const MOST_EXTRAS: Bytes = Bytes(4_096);

/// A chain as it is, and after the change.
struct Chains {
    before: Chain,
    after: Chain,
}

/// Applies one change to many connections.
pub(super) struct Migrator {
    change: Scenario,
    words: String,
    /// The built-in chains from the smallest up, to stand in for those that a capture hides.
    stand_ins: Vec<Arc<Chains>>,
    seen: Mutex<HashMap<Vec<Vec<u8>>, Arc<Chains>>>,
}

impl Migrator {
    /// `None` if nothing is to change.
    pub(super) fn new(settings: &[Setting]) -> Result<Option<Self>> {
        if settings.is_empty() {
            return Ok(None);
        }
        let change = Scenario::default().with(settings);
        let mut stand_ins = Vec::new();
        for (_, chain) in Chain::built_in()? {
            stand_ins.push(Arc::new(Chains { after: change.chains(&chain)?.server, before: chain }));
        }
        let words = change.words().join(" ");
        Ok(Some(Self { change, words, stand_ins, seen: Mutex::default() }))
    }

    /// Models the changed handshake on the connection's path without its losses. The error says why it cannot.
    pub(super) fn migrate(&self, connection: &Connection, diagnosis: &Diagnosis) -> Result<Migration> {
        let model = match &diagnosis.model {
            _ if connection.tls.resumed => Err(Error::input("a resumed handshake sends no certificate")),
            Some(Ok(model)) if diagnosis.path.rtt_ms.is_some() => Ok(model),
            _ => Err(Error::input("the capture shows too little of the handshake or its path")),
        }?;
        let (observed, mut network) = (&model.exchange.handshake, model.exchange.network.lossless());
        let window = &mut network.hosts[Side::Client].receive_window;
        *window = window.or_else(|| fixed_window(connection));
        let mut options = observed_options(connection, model);
        let flight =
            connection.handshake.flights_of(FlightKind::Server).next().map_or(Bytes::ZERO, |flight| flight.bytes());
        let visible = connection.tls.server_chain().map(|ders| self.reissued(ders)).transpose()?;
        let chains = match &visible {
            Some(chains) => chains,
            None => self.stand_in(flight, &options, &network)?,
        };
        let extras = match connection.tls.version {
            Some(Version::Tls13) => extras(&chains.before, flight, &options, &network)?,
            _ => connection.tls.staple.unwrap_or_default(),
        };
        // What the plan does not know of, such as a staple or a CA list, stays as large as it was.
        if visible.is_some() || extras <= MOST_EXTRAS {
            options.staple = filler(extras);
        }
        let mut handshake = plan(&chains.after, &self.changed(options), &network)?;
        copy_delays(observed, &mut handshake);

        let outcome = sim::simulate(&handshake, &network, Trial::default()).outcome();
        let preamble: Nanos =
            diagnosis.causes.iter().filter(|cause| cause.code == Code::Preamble).map(|cause| cause.ms).sum();
        let preamble_trips =
            observed.flights_of(FlightKind::Preamble).filter(|flight| flight.from == Side::Server).count();
        let not_offered = not_offered(connection, &self.change, &chains.after);
        let (connects, has_times) = (not_offered.is_empty(), !model.misses(diagnosis.ending));
        if connects && !has_times {
            return Err(Error::input("it failed, and the capture cannot show whether the change cures that"));
        }
        let time = outcome.timing.handshake.filter(|_| has_times).map(|time| time + preamble);
        Ok(Migration {
            connects,
            not_offered,
            upgraded_ms: time.filter(|_| !connects),
            change: self.words.clone(),
            chain_assumed: visible.is_none(),
            server_flight_bytes: handshake.bytes_of(FlightKind::Server),
            server_segments: outcome.server_flight.len(),
            round_trips: sim::round_trips(&handshake, &network)
                .filter(|_| connects)
                .map(|it| it + preamble_trips as u32),
            handshake_ms: time.filter(|_| connects),
            baseline_round_trips: sim::round_trips(observed, &network).filter(|_| has_times),
            baseline_ms: sim::handshake_time(observed, &network).filter(|_| has_times),
        })
    }

    fn reissued(&self, ders: &Vec<Vec<u8>>) -> Result<Arc<Chains>> {
        let seen = || self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(chains) = seen().get(ders) {
            return Ok(Arc::clone(chains));
        }
        let before = Chain::from_ders(ders.clone())?;
        let chains = Arc::new(Chains { after: self.change.chains(&before)?.server, before });
        let mut seen = seen();
        if seen.len() < MOST_CHAINS {
            seen.insert(ders.clone(), Arc::clone(&chains));
        }
        Ok(chains)
    }

    /// The largest built-in chain that the observed flight could hold.
    fn stand_in(&self, flight: Bytes, options: &Options, network: &Network) -> Result<&Arc<Chains>> {
        let fits = |chains: &&Arc<Chains>| {
            planned_flight(&chains.before, options, network).is_ok_and(|planned| planned <= flight)
        };
        self.stand_ins.iter().rfind(fits).or(self.stand_ins.first()).ok_or_else(|| Error::input("no chain is built in"))
    }

    fn changed(&self, mut options: Options) -> Options {
        if self.change.is_given(Key::Kex) {
            let (old, new) = (options.group.client_share, self.change.tls.group.client_share);
            options.client_hello = options.client_hello.map(|length| (length + new).saturating_sub(old));
            options.group = self.change.tls.group;
        }
        if self.change.is_given(Key::Compress) {
            options.compression = self.change.tls.compression;
        }
        options
    }
}

/// What a change needs and the client's hello lacks. A hello that the capture cut lacks nothing.
pub(super) fn not_offered(connection: &Connection, change: &Scenario, after: &Chain) -> Vec<String> {
    let Some(Offer { versions, groups, signature_schemes, .. }) =
        connection.tls.hello.as_ref().filter(|hello| hello.whole).map(|hello| &hello.offer)
    else {
        return Vec::new();
    };
    let keys = after.certificates().iter().flat_map(|it| [it.key_algorithm(), it.signer_algorithm()]).flatten();
    let new: Vec<_> = keys.filter(|key| key.is_post_quantum() && change.target.is_some()).collect();
    let group = Some(change.tls.group).filter(|_| change.is_given(Key::Kex));
    let lacks = |list: &[u16], code: Option<u16>| code.is_none_or(|code| !list.contains(&code));
    let schemes = new.iter().filter(|key| lacks(signature_schemes, key.code_point)).map(|key| key.name.into());
    let mut lacking: Vec<String> = schemes.collect::<BTreeSet<_>>().into_iter().collect();
    lacking.extend(group.filter(|group| lacks(groups, group.code_point)).map(|group| group.to_string()));
    lacking.extend((!new.is_empty() && !versions.contains(&Version::Tls13)).then(|| "TLS 1.3".into()));
    lacking
}

/// A client that does not scale its window, as small stacks do not, has no more than its SYN says (RFC 7323, 2.2).
fn fixed_window(connection: &Connection) -> Option<Bytes> {
    connection.syn[Side::Client].filter(|syn| syn.window_scale.unwrap_or(0) == 0).map(|syn| syn.window)
}

/// A staple that stands for `extras`.
pub(super) fn filler(extras: Bytes) -> Option<Vec<u8>> {
    (extras > Bytes::ZERO).then(|| issue::filler(extras, &mut issue::seeded(&[b"extras"])))
}

pub(super) fn observed_options(connection: &Connection, model: &Model) -> Options {
    let facts = &connection.tls;

    let compression = facts.certificates[Side::Server].as_ref().and_then(|message| message.compression);
    Options {
        stacks: BySide::both(model.stack().unwrap_or(Stack::Rustls)),
        group: facts.group.and_then(Group::from_code_point).unwrap_or(Group::X25519),
        compression: compression.map(|(algorithm, _)| algorithm),
        client_hello: connection.handshake.client_hello_bytes(),
        hello_retry: facts.hello_retry,
        ..Options::default()
    }
}

/// A hello from before TLS 1.3 may be too short for a key share: the stack's own then takes its place.
fn plan(chain: &Chain, options: &Options, network: &Network) -> Result<Handshake> {
    tls::plan(chain, None, options, network)
        .or_else(|_| tls::plan(chain, None, &Options { client_hello: None, ..options.clone() }, network))
}

fn planned_flight(chain: &Chain, options: &Options, network: &Network) -> Result<Bytes> {
    Ok(plan(chain, options, network)?.bytes_of(FlightKind::Server))
}

/// The length of a staple that would make the planned flight as long as the observed one.
pub(super) fn extras(chain: &Chain, flight: Bytes, options: &Options, network: &Network) -> Result<Bytes> {
    let least_staple = Options { staple: Some(vec![0]), ..options.clone() };
    Ok((flight + Bytes(1)).saturating_sub(planned_flight(chain, &least_staple, network)?))
}

/// Both hosts are taken to compute for as long as they did.
pub(super) fn copy_delays(observed: &Handshake, planned: &mut Handshake) {
    for kind in [FlightKind::Hello, FlightKind::HelloRetry, FlightKind::Server] {
        let mut delays = observed.flights_of(kind).map(|flight| flight.delay);
        for flight in planned.flights.iter_mut().filter(|flight| flight.kind == kind) {
            flight.delay =
                if kind == FlightKind::Server { delays.by_ref().sum() } else { delays.next().unwrap_or_default() };
        }
    }
}
