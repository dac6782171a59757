//! Where a command's chains come from: files, folders, servers and the terminal.

use std::{
    fmt,
    io::{
        IsTerminal, Read, {self},
    },
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use super::emit;
use crate::{
    base::{
        error::{Error, Result},
        text::printable,
        units::Nanos,
    },
    live::probe::{
        Address, {self},
    },
    pki::chain::Chain,
    scenario::{Files, Key, Scenario, Stored, Terminal},
    tasks::served::Served,
};

/// The user of this process.
pub(super) const TERMINAL: Option<Terminal> = Some(Terminal { standard_input, password });

pub(super) fn standard_input() -> Result<Box<dyn Read>> {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    if IS_TAKEN.swap(true, Ordering::Relaxed) {
        return Err(Error::usage("- is named twice, and standard input can be read only once"));
    }
    Ok(Box::new(io::stdin().lock()))
}

fn password(path: &Path) -> Result<Option<String>> {
    let has_user = io::stderr().is_terminal() && (io::stdin().is_terminal() || path == Path::new("-"));
    let prompt = format!("Password for {}: ", printable(&path.to_string_lossy()));
    Ok(has_user.then(|| rpassword::prompt_password(prompt)).transpose()?)
}

/// Where one chain comes from.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Stored(Stored),
    Server(Address),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored(stored) => stored.fmt(f),
            Self::Server(address) => address.fmt(f),
        }
    }
}

impl Source {
    /// A live server gets as long as `analyze` gives it by default.
    pub(super) fn served(&self, files: &Files, scenario: &Scenario) -> Result<Served> {
        match self {
            Self::Stored(stored) => Ok(Served { chain: files.stored_chain(stored)?, lacks_tls13: false }),
            Self::Server(address) => Ok(Served::by(&probe::fetch(address, scenario, Nanos::secs(10))?)),
        }
    }

    /// For a command that holds all its chains to one scenario.
    pub(super) fn chain(&self, files: &Files, scenario: &Scenario) -> Result<Chain> {
        let served = self.served(files, scenario)?;
        if served.lacks_tls13 && !scenario.is_given(Key::Tls) {
            emit::warning(format_args!(
                "{self} speaks only TLS 1.2, and only its chain is used: --tls 1.2 models that"
            ));
        }
        Ok(served.chain)
    }
}

/// What `CHAIN` arguments stand for, and how many files were skipped. A file that exists is never taken for a server.
pub(super) fn sources(arguments: &[PathBuf], files: &Files) -> Result<(Vec<Source>, usize)> {
    let (mut sources, mut skipped) = (Vec::new(), 0);
    for path in arguments {
        match path.to_str().and_then(Address::parse) {
            Some(address) if path.symlink_metadata().is_err() => sources.push(Source::Server(address)),
            _ => {
                let inventory = files.inventory(path)?;
                sources.extend(inventory.served.into_iter().map(Source::Stored));
                skipped += inventory.skipped;
            }
        }
    }
    Ok((sources, skipped))
}

/// The one source that an argument stands for.
pub(super) fn one_source(argument: &Path, files: &Files) -> Result<Source> {
    match &sources(&[argument.into()], files)?.0[..] {
        [only] => Ok(only.clone()),
        all => Err(Error::usage(format!("it holds {} chains: name one", all.len())).at(argument.display())),
    }
}

/// Refuses an `output` that is among the `sources`, as a file in one of their folders may be.
pub(super) fn spare(sources: &[Source], output: &Path) -> Result<()> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    let is_target =
        |it: &Source| matches!(it, Source::Stored(stored) if stored.path.canonicalize().is_ok_and(|it| it == target));
    if sources.iter().any(is_target) {
        return Err(Error::usage("this file is also an input: name one outside the folder").at(output.display()));
    }
    Ok(())
}
