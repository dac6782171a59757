//! Timing this machine's cryptography.

mod counter;
mod kem;
pub(crate) mod leakage;
mod machine;
mod signature;
mod stopwatch;

use std::{collections::BTreeMap, env};

pub(crate) use machine::this_machine;
use stopwatch::Stopwatch;

use crate::{
    base::{
        error::{Error, Result},
        text::same_name,
        units::Nanos,
    },
    scenario::device::{self, AlgorithmTimes, DeviceProfile, Operation},
};

/// The C and assembly that rustls uses, with vector code chosen at run time.
pub(crate) const TUNED: &str = "aws-lc";
/// The RustCrypto crates, which run anywhere. They too use vector instructions, for Keccak and ML-KEM's transforms.
pub(crate) const PORTABLE: &str = "rustcrypto";
const ROUNDS: u64 = 8;

/// One implementation of one algorithm.
struct Benchmark<T> {
    algorithm: &'static str,
    implementation: &'static str,
    code: T,
}

enum Routines {
    Kem(Box<dyn kem::Kem>),
    Signature(Box<dyn signature::Scheme>),
}

type Timings = BTreeMap<Operation, Vec<stopwatch::Sample>>;

/// Told how many steps are done, of how many.
pub(crate) type OnProgress<'a> = &'a mut dyn FnMut(u64, u64);

/// A profile of this machine, and the algorithms that there was no time for.
pub(crate) struct Measured {
    pub(crate) profile: DeviceProfile,
    pub(crate) skipped: Vec<&'static str>,
}

/// Times the algorithms named in `only`, or all if it is empty, within about `limit`.
pub(crate) fn run(only: &[String], limit: Nanos, progress: OnProgress) -> Result<Measured> {
    let kems = kem::subjects().into_iter().map(|subject| subject.map(Routines::Kem));
    let schemes = signature::subjects().into_iter().map(|subject| subject.map(Routines::Signature));
    let subjects = chosen(kems.chain(schemes).collect(), only)?;
    let (mut entries, mut skipped) = (Vec::new(), Vec::new());
    for (subject, samples) in subjects.iter().zip(sample(&subjects, limit, progress)?) {
        if samples.is_empty() {
            skipped.push(subject.algorithm);
            continue;
        }
        entries.push(AlgorithmTimes {
            algorithm: subject.algorithm.into(),
            implementation: Some(subject.implementation.into()),
            timings: samples.iter().map(|(&operation, samples)| (operation, stopwatch::summary(samples))).collect(),
        });
    }
    skipped.dedup();
    let machine = this_machine();
    let profile = DeviceProfile {
        name: machine.cpu.clone().unwrap_or_else(|| env::consts::ARCH.into()),
        source: Some(source()),
        prefer: entries.iter().any(|entry| entry.is_by(TUNED)).then(|| TUNED.into()),
        machine,
        entries,
        ..DeviceProfile::default()
    };
    Ok(Measured { profile, skipped })
}

/// The quick subjects take turns, so that a machine's slow spells fall on all of them and show in the spread.
fn sample(subjects: &[Benchmark<Routines>], limit: Nanos, progress: OnProgress) -> Result<Vec<Timings>> {
    let (quick, slow): (Vec<usize>, Vec<usize>) =
        (0..subjects.len()).partition(|&index| subjects[index].code.is_quick());
    let turns = (0..ROUNDS).flat_map(|_| &quick).map(|&index| (index, ROUNDS));
    let turns: Vec<(usize, u64)> = turns.chain(slow.into_iter().map(|index| (index, 1))).collect();
    let mut stopwatch = Stopwatch::start(limit);
    let mut samples: Vec<Timings> = subjects.iter().map(|_| Timings::new()).collect();
    let mut done = 0;
    for (index, rounds) in turns {
        let Benchmark { algorithm, implementation, code } = &subjects[index];
        stopwatch.share_among(rounds);
        let taken = code.time(&stopwatch).map_err(|error| error.at(format_args!("{algorithm} ({implementation})")))?;
        for (operation, more) in taken {
            samples[index].entry(operation).or_default().extend(more);
        }
        done += ROUNDS / rounds;
        progress(done, ROUNDS * subjects.len() as u64);
    }
    Ok(samples)
}

fn source() -> String {
    let build = if cfg!(debug_assertions) { ", an unoptimized build" } else { "" };
    // These variables hide processor features from AWS-LC.
    let masks = ["OPENSSL_ia32cap", "OPENSSL_armcap"].into_iter();
    let masks: String = masks.filter_map(|name| Some(format!(" and {name}={}", env::var(name).ok()?))).collect();
    let (own, library) = (env!("CARGO_PKG_VERSION"), aws_lc_rs::awslc_version());
    format!("measured by certflight {own}{build}, with AWS-LC {library}{masks}")
}

/// The subjects that `only` names. A hybrid names its parts.
fn chosen<T>(mut subjects: Vec<Benchmark<T>>, only: &[String]) -> Result<Vec<Benchmark<T>>> {
    let names: Vec<&str> = only.iter().flat_map(|name| device::parts(name)).collect();
    if let Some(unknown) = names.iter().find(|name| !subjects.iter().any(|subject| same_name(subject.algorithm, name)))
    {
        let mut known: Vec<&str> = subjects.iter().map(|subject| subject.algorithm).collect();
        known.dedup();
        return Err(Error::usage(format_args!("--only: cannot run {unknown}: expected {}", known.join(", "))));
    }
    subjects.retain(|subject| names.is_empty() || names.iter().any(|name| same_name(subject.algorithm, name)));
    Ok(subjects)
}

impl<T> Benchmark<T> {
    fn map<U>(self, wrap: impl FnOnce(T) -> U) -> Benchmark<U> {
        Benchmark { algorithm: self.algorithm, implementation: self.implementation, code: wrap(self.code) }
    }
}

impl Routines {
    fn is_quick(&self) -> bool {
        !matches!(self, Self::Signature(scheme) if scheme.is_slow())
    }

    /// Nothing if too little time is left.
    fn time(&self, stopwatch: &Stopwatch) -> Result<Timings> {
        match self {
            _ if !stopwatch.has_time_for(Nanos::ZERO) => Ok(Timings::new()),
            Self::Kem(kem) => kem::time(kem.as_ref(), stopwatch),
            Self::Signature(scheme) => signature::time(scheme.as_ref(), stopwatch),
        }
    }
}

/// Fresh bytes from the generator that AWS-LC uses itself, so that both implementations pay for theirs.
fn random_seed() -> Option<[u8; 32]> {
    let mut seed = [0; 32];
    aws_lc_rs::rand::fill(&mut seed).ok().map(|()| seed)
}

fn malfunction() -> Error {
    Error::environment("the operation failed or gave a wrong result on this machine")
}
