//! Where a command's chains come from: files, folders, servers and the terminal.

use std::{
    fmt,
    io::{
        IsTerminal, Read, {self},
    },
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use walkdir::WalkDir;

use crate::{
    base::{
        error::{Error, Result},
        text::printable,
    },
    live::probe::Address,
    scenario::Terminal,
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
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// `-` is standard input.
    File(PathBuf),
    Server(Address),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Server(address) => address.fmt(f),
        }
    }
}

/// What `CHAIN` arguments stand for. A file that exists is never taken for a server.
pub(super) fn sources(arguments: &[PathBuf]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for path in arguments {
        match path.to_str().and_then(Address::parse) {
            Some(address) if path.symlink_metadata().is_err() => sources.push(Source::Server(address)),
            _ if path.is_dir() && path != Path::new("-") => {
                sources.extend(files_in(path)?.into_iter().map(Source::File))
            }
            _ => sources.push(Source::File(path.clone())),
        }
    }
    Ok(sources)
}

/// Refuses an `output` that is among the `sources`, as a file in one of their folders may be.
pub(super) fn spare(sources: &[Source], output: &Path) -> Result<()> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    let is_target = |it: &Source| matches!(it, Source::File(path) if path.canonicalize().is_ok_and(|it| it == target));
    if sources.iter().any(is_target) {
        return Err(Error::usage("this file is also an input: name one outside the folder").at(output.display()));
    }
    Ok(())
}

/// The files under a folder, by name. Hidden ones are left out: a mounted Secret repeats itself in `..data`.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let visible =
        walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let files: Vec<PathBuf> = visible
        .filter_map(|entry| match entry {
            Ok(entry) => entry.file_type().is_file().then(|| entry.into_path()),
            Err(error) if error.loop_ancestor().is_some() => None,
            // Reading it fails in turn, and is then reported among the rest.
            Err(error) => error.path().map(PathBuf::from),
        })
        .collect();
    if files.is_empty() {
        return Err(Error::input("the folder holds no files").at(folder.display()));
    }
    Ok(files)
}
