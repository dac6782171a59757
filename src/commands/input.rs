//! Where a command's chains come from: files, folders, servers, captures and the terminal.

use std::{
    fmt,
    fs::File,
    io::{self, BufReader, IsTerminal, Read},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use super::new_file::note_input;
use crate::{
    base::{
        error::{Error, Result},
        text::printable,
        units::Nanos,
    },
    capture,
    live::probe::{self, Address},
    scenario::{Files, Scenario, Skipped, Stored, Subject, Terminal},
    tasks::replay::subject_of,
};

/// The user of this process.
pub(super) const TERMINAL: Option<Terminal> = Some(Terminal { standard_input, password, note_input });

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
    Capture(PathBuf),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored(stored) => stored.fmt(f),
            Self::Server(address) => address.fmt(f),
            Self::Capture(path) => path.display().fmt(f),
        }
    }
}

impl Source {
    /// `asked` says how to reach a server, and which of a capture's to take.
    pub(super) fn subject(&self, files: &Files, asked: &Scenario, timeout: Nanos) -> Result<Arc<Subject>> {
        let of_capture = |path, keys| subject_of(BufReader::new(File::open(path)?), keys, asked);
        Ok(Arc::new(match self {
            Self::Stored(stored) => files.stored_chain(stored)?.into(),
            Self::Server(address) => probe::fetch(address, asked, timeout)?,
            Self::Capture(path) => of_capture(path, files.keys()?).map_err(|error| error.at(self))?,
        }))
    }
}

/// What `CHAIN` arguments stand for, and what was skipped. A file that exists is never taken for a server.
pub(super) fn sources(arguments: &[PathBuf], files: &Files) -> Result<(Vec<Source>, Vec<Skipped>)> {
    let (mut sources, mut skipped) = (Vec::new(), Vec::new());
    for path in arguments {
        match path.to_str().and_then(Address::parse) {
            Some(address) if path.symlink_metadata().is_err() => sources.push(Source::Server(address)),
            _ if is_capture(path) => sources.push(Source::Capture(path.clone())),
            _ => {
                let inventory = files.inventory(path)?;
                sources.extend(inventory.served.into_iter().map(Source::Stored));
                skipped.extend(inventory.skipped);
            }
        }
    }
    Ok((sources, skipped))
}

/// A pipe is left alone, since its start could not be read again.
fn is_capture(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && capture::is_capture(&start)
}

/// The one source that an argument stands for.
pub(super) fn one_source(argument: &Path, files: &Files) -> Result<Source> {
    match &sources(&[argument.into()], files)?.0[..] {
        [only] => Ok(only.clone()),
        all => Err(Error::usage(format!("it holds {} chains: name one", all.len())).at(argument.display())),
    }
}
