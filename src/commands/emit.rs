//! Standard output and standard error.

use std::{
    fmt::Display,
    io::{self, BufWriter, Write},
};

use indicatif::{ProgressBar, ProgressStyle};

use crate::{
    base::{
        error::{Error, Result},
        text::InertJson,
    },
    output::{Document, Medium, Text, Tone, painted},
};

/// Writes data to standard output. A closed pipe is no error: its reader has what it wanted.
pub(super) fn data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    // `Stdout` itself would search all of it for a line end.
    #[cfg(unix)]
    let out = std::fs::File::from(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?);
    #[cfg(not(unix))]
    let out = io::stdout().lock();
    let mut out = BufWriter::with_capacity(1 << 16, out);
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
    let width = terminal_size::terminal_size_of(io::stdout()).filter(|_| medium == Medium::Terminal);
    let text = width.map_or_else(|| document.write(medium), |(columns, _)| document.fitted(columns.0.into()));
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
