//! Timing this machine's cryptography.

mod counter;
mod kem;
pub(crate) mod leakage;
mod machine;
mod signature;
mod stopwatch;

use std::collections::BTreeMap;

pub(crate) use machine::this_machine;
use stopwatch::Stopwatch;

use crate::{
    device::{self, Entry, Operation, Profile, Timing},
    error::{Error, Result},
    text::same_name,
    units::Nanos,
};

/// The C and assembly that rustls uses, with vector code chosen at run time.
pub(crate) const TUNED: &str = "aws-lc";
/// The RustCrypto crates.
pub(crate) const PORTABLE: &str = "portable-rust";

/// One implementation of one algorithm.
struct Subject<T> {
    algorithm: &'static str,
    implementation: &'static str,
    code: T,
}

enum Code {
    Kem(Box<dyn kem::Kem>),
    Signature(Box<dyn signature::Scheme>),
}

type Timings = BTreeMap<Operation, Timing>;

/// Told how many steps are done, of how many.
pub(crate) type Progress<'a> = &'a mut dyn FnMut(u64, u64);

/// A profile of this machine, and the algorithms that there was no time for.
pub(crate) struct Measured {
    pub(crate) profile: Profile,
    pub(crate) skipped: Vec<&'static str>,
}

/// Times the algorithms named in `only`, or all if it is empty, within about `limit`.
pub(crate) fn run(only: &[String], limit: Nanos, progress: Progress) -> Result<Measured> {
    let kems = kem::subjects().into_iter().map(|subject| subject.map(Code::Kem));
    let schemes = signature::subjects().into_iter().map(|subject| subject.map(Code::Signature));
    let subjects = chosen(kems.chain(schemes).collect(), only)?;
    let stopwatch = Stopwatch::start(limit);
    let (mut entries, mut skipped) = (Vec::new(), Vec::new());
    for (done, subject) in (0..).zip(&subjects) {
        progress(done, subjects.len() as u64);
        let Subject { algorithm, implementation, .. } = *subject;
        match subject.code.time(&stopwatch).map_err(|error| error.at(format_args!("{algorithm} ({implementation})")))? {
            Some(timings) => {
                entries.push(Entry {
                    algorithm: algorithm.into(),
                    implementation: Some(implementation.into()),
                    timings,
                });
            }
            None => skipped.push(algorithm),
        }
    }
    skipped.dedup();
    let machine = this_machine();
    let profile = Profile {
        name: machine.cpu.clone().unwrap_or_else(|| std::env::consts::ARCH.into()),
        source: Some(source()),
        prefer: entries.iter().any(|entry| entry.is_by(TUNED)).then(|| TUNED.into()),
        machine,
        entries,
        ..Profile::default()
    };
    Ok(Measured { profile, skipped })
}

fn source() -> String {
    let build = if cfg!(debug_assertions) { ", an unoptimized build" } else { "" };
    format!("measured by certflight {}{build}, with AWS-LC {}", env!("CARGO_PKG_VERSION"), aws_lc_rs::awslc_version())
}

/// The subjects that `only` names. A hybrid names its parts.
fn chosen<T>(mut subjects: Vec<Subject<T>>, only: &[String]) -> Result<Vec<Subject<T>>> {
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

impl<T> Subject<T> {
    fn map<U>(self, wrap: impl FnOnce(T) -> U) -> Subject<U> {
        Subject { algorithm: self.algorithm, implementation: self.implementation, code: wrap(self.code) }
    }
}

impl Code {
    /// `None` if too little time is left.
    fn time(&self, stopwatch: &Stopwatch) -> Result<Option<Timings>> {
        match self {
            _ if !stopwatch.has_time_for(Nanos::ZERO) => Ok(None),
            Self::Kem(kem) => kem::time(kem.as_ref(), stopwatch).map(Some),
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
