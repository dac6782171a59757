//! Standard output, standard error and files that are written whole or not at all.

use std::{
    ffi::OsString,
    fmt::Display,
    io::{
        BufWriter, Write, {self},
    },
    path::{Path, PathBuf},
};

use indicatif::{ProgressBar, ProgressStyle};
use tempfile::NamedTempFile;

use crate::{
    base::{
        error::{Error, Result},
        text::InertJson,
    },
    output::{Document, Medium, Text, Tone, painted},
};

/// Writes data to standard output. A closed pipe is no error: its reader has what it wanted.
pub(super) fn data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    unless_pipe_closed(write(&mut out).and_then(|()| out.flush()))
}

pub(super) fn json(report: &impl serde::Serialize) -> Result<()> {
    use std::io::IsTerminal;
    let mut out = InertJson(BufWriter::with_capacity(1 << 16, io::stdout().lock()));
    let written = if io::stdout().is_terminal() {
        serde_json::to_writer_pretty(&mut out, report)
    } else {
        serde_json::to_writer(&mut out, report)
    };
    unless_pipe_closed(written.map_err(io::Error::from).and_then(|()| writeln!(out)).and_then(|()| out.flush()))
}

/// Writes a document, with its colours only on a terminal and without `NO_COLOR`.
pub(super) fn document(document: &Document, medium: Medium) -> Result<()> {
    let text = document.write(medium);
    let mut out = anstream::stdout().lock();
    unless_pipe_closed(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

fn unless_pipe_closed(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::from(error).at("standard output")),
        _ => Ok(()),
    }
}

pub(super) fn warning(message: impl Display) {
    labelled(Tone::Warning.on("warning:"), &message);
}

pub(super) fn error(message: impl Display) {
    labelled(Tone::Bad.on("error:"), &message);
}

pub(super) fn note(message: impl Display) {
    labelled("note:".into(), &message);
}

fn labelled(label: Text, message: &dyn Display) {
    // With standard error gone, there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{}", painted(&label.then(format!(" {message}"))));
}

/// A bar on standard error, shown only on a terminal and cleared when dropped.
pub(super) fn progress(total: u64, what: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta} left");
    ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())).with_message(what)
}

/// A file that is about to be written. Make it before the slow work, so that a bad path fails early.
pub(super) struct NewFile {
    path: PathBuf,
    replace: bool,
}

impl NewFile {
    /// Refuses a path that exists, unless `force`, one whose folder does not, and one that the command also reads.
    pub(super) fn at(path: &Path, force: bool) -> Result<Self> {
        let file = Self { path: path.into(), replace: force };
        match path.symlink_metadata() {
            _ if path == Path::new("-") => Err(Error::usage("this output cannot go to standard output: name a file")),
            Ok(_) if path.is_dir() => Err(Error::usage("this is a folder: name a file").at(path.display())),
            _ if is_named_twice(path) => {
                Err(Error::usage("this file is also an input or another output").at(path.display()))
            }
            Ok(_) if !force => Err(Error::usage("the file exists: add --force to replace it").at(path.display())),
            Ok(found) if !found.is_file() && !found.is_symlink() => {
                Err(Error::usage("this is not a regular file").at(path.display()))
            }
            _ if !file.folder().is_dir() => Err(Error::usage("its folder does not exist").at(path.display())),
            _ => Ok(file),
        }
    }

    pub(super) fn write(self, content: &[u8]) -> Result<()> {
        self.stage(content, 0o666)?.commit()
    }

    /// Writes `content` beside the path, with Unix permissions `mode` less the umask.
    /// Stage all files of a set before committing any.
    pub(super) fn stage(self, content: &[u8], mode: u32) -> Result<StagedFile> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
        #[cfg(not(unix))]
        let _ = mode;
        let staged = builder.tempfile_in(self.folder()).and_then(|mut temporary| {
            temporary.write_all(content)?;
            temporary.as_file().sync_all()?;
            Ok(temporary)
        });
        match staged {
            Ok(temporary) => Ok(StagedFile { temporary, file: self }),
            // The error itself would name the temporary file.
            Err(error) => {
                Err(Error::from(io::Error::from(error.kind())).at("cannot be written").at(self.path.display()))
            }
        }
    }

    fn folder(&self) -> &Path {
        let parent = self.path.parent().filter(|parent| !parent.as_os_str().is_empty());
        parent.unwrap_or(Path::new("."))
    }
}

/// Whether two arguments of this command lead to the file: not even `--force` may replace an input.
fn is_named_twice(path: &Path) -> bool {
    let identity = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let names_it = |word: &OsString| {
        let value = word.to_str().and_then(|word| word.strip_prefix("--")?.split_once('='));
        identity(value.map_or(word.as_ref(), |(_, value)| value.as_ref())) == identity(path)
    };
    // The first two words are the program and the command.
    std::env::args_os().skip(2).filter(names_it).count() > 1
}

/// A complete file under a temporary name. Dropping it removes it.
pub(super) struct StagedFile {
    temporary: NamedTempFile,
    file: NewFile,
}

impl StagedFile {
    pub(super) fn commit(self) -> Result<()> {
        let NewFile { path, replace } = self.file;
        let moved = if replace { self.temporary.persist(&path) } else { self.temporary.persist_noclobber(&path) };
        moved.map(drop).map_err(|failure| Error::from(failure.error).at(path.display()))
    }
}
