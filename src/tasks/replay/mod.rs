//! `replay`: a capture in, each handshake explained.

mod chain_fixes;
mod entry;
mod migration;
pub(crate) mod report;
mod selection;
mod servers;
mod subject;
mod summary;

use std::{
    io::Read,
    iter,
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, TrySendError},
    },
    thread,
};

use rayon::prelude::*;
use rustc_hash::FxHashSet;
pub(crate) use selection::{AddressFilter, Selection};
pub(crate) use subject::subject_of;

use self::{entry::Depth, migration::Migrator};
use crate::{
    base::error::Result,
    capture::{CaptureSummary, Connection, Reading},
    explain::observed::Diagnosis,
    scenario::{InReplay, Key, Scenario, Setting},
    tasks::{
        Versions,
        replay::report::{Capture, CaptureWarning, CapturedHandshake, Entries, ExchangeFigures, Replay},
    },
    tls::{Offer, dissect::KeyLog},
};

/// How many of the slowest handshakes are studied in full: with ladders, and with what compression would save.
pub(crate) const IN_FULL: usize = 20;
/// Connections go to the other threads in batches, and only a few batches wait: they stay in the processor's cache.
const BATCH: usize = 16;
const WAITING_BATCHES: usize = 8;

/// What to replay, and what to add.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReplayOptions {
    /// Those that are [`InReplay::Model`] replace what would have been inferred. Others are passed over.
    pub(crate) given: Vec<Setting>,
    /// Another chain, key exchange or compression, to be modelled on each connection's path.
    pub(crate) change: Vec<Setting>,
    pub(crate) selection: Selection,
    /// Whether the slowest handshakes get their packet ladders.
    pub(crate) ladders: bool,
    /// Whether entries keep their certificates.
    pub(crate) chains: bool,
}

/// The work on each connection.
struct Replayer<'a> {
    options: &'a ReplayOptions,
    /// Empty for a single file.
    names: &'a [Arc<str>],
    given: Vec<Setting>,
    /// Those of them that describe the path. The model of each connection holds the stack already.
    path: Scenario,
    migrator: Option<Migrator>,
    no_figures: Arc<ExchangeFigures>,
    offers: Mutex<FxHashSet<Arc<Offer>>>,
    results: Mutex<Results>,
}

#[derive(Default)]
struct Results {
    /// Each with its file and its first frame, which are taken while the entry is in the processor's cache.
    entries: Vec<((usize, u64), Box<CapturedHandshake>)>,
    /// The slowest so far, by their place in `entries`, in the order of their rank.
    slowest: Vec<(usize, Connection)>,
}

pub(crate) fn replay(capture: impl Read, keys: KeyLog, options: &ReplayOptions) -> Result<Replay> {
    replay_files(&[], [(0, Ok(capture))], keys, options)
}

/// `files` come in the order of their times, each with its place among `names`. Those that follow one another are one
/// capture. This thread reads and the others study, as does this one while they are behind.
pub(crate) fn replay_files(
    names: &[Arc<str>],
    files: impl IntoIterator<Item = (usize, Result<impl Read>)>,
    keys: KeyLog,
    options: &ReplayOptions,
) -> Result<Replay> {
    let given: Vec<Setting> = options.given.iter().filter(|it| it.in_replay() == InReplay::Model).cloned().collect();
    let path = Scenario::default().with(given.iter().filter(|it| !matches!(it.key(), Key::Stack | Key::Server)));
    let study = Replayer {
        options,
        names: if names.len() > 1 { names } else { &[] },
        migrator: Migrator::new(&path, &options.change)?,
        given,
        path,
        no_figures: Arc::default(),
        offers: Mutex::default(),
        results: Mutex::default(),
    };
    let (sender, receiver) = mpsc::sync_channel(WAITING_BATCHES);
    let receiver = Mutex::new(receiver);
    let next_batch = || receiver.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
    let study_waiting = || iter::from_fn(next_batch).for_each(|batch| study.take(batch));
    let summary = thread::scope(|scope| {
        let (study, mut helpers) = (&study, 1..rayon::current_num_threads());
        let summary = read_batches(names, files, keys, &options.selection, move |batch| {
            // A new thread gets an idle core at once. One that is woken may first wait for this one's.
            helpers.by_ref().for_each(|_| drop(scope.spawn(study_waiting)));
            if let Err(TrySendError::Full(batch)) = sender.try_send(batch) {
                study.take(batch);
            }
        });
        study_waiting();
        summary
    })?;
    let warnings = summary.warnings().into_iter().map(|warning| {
        let file = warning.file.and_then(|file| study.names.get(file)).map(|name| format!("{name}: "));
        CaptureWarning { code: warning.code, message: file.unwrap_or_default() + &warning.message }
    });
    let capture = Capture {
        frames: summary.frames,
        handshakes: summary.handshakes,
        contents: summary.contents(),
        warnings: warnings.collect(),
    };
    let mut handshakes = study.finish();
    servers::mark_outgoing(&mut handshakes);
    let (servers, summary) = (servers::summaries(&handshakes), summary::of(&handshakes));
    Ok(Replay { versions: Versions::CURRENT, capture, summary, servers, handshakes })
}

fn read_batches(
    names: &[Arc<str>],
    files: impl IntoIterator<Item = (usize, Result<impl Read>)>,
    keys: KeyLog,
    selection: &Selection,
    mut send: impl FnMut(Vec<Connection>),
) -> Result<CaptureSummary> {
    let mut batch = Vec::with_capacity(BATCH);
    let mut reading = Reading::new(keys, |connection| {
        batch.extend(selection.includes(&connection).then_some(connection));
        if batch.len() == BATCH {
            send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH)));
        }
    });
    for (file, input) in files {
        input.and_then(|input| reading.read(file, input)).map_err(|error| match names.get(file) {
            Some(name) => error.at(name),
            None => error,
        })?;
    }
    let summary = reading.finish();
    send(batch);
    Ok(summary)
}

impl Replayer<'_> {
    fn take(&self, batch: Vec<Connection>) {
        let diagnosed = batch.iter().zip(Diagnosis::of_each(&batch, &self.given));
        let studied: Vec<_> = diagnosed
            .map(|(connection, diagnosis)| Box::new(self.entry(connection, diagnosis, Depth::Brief)))
            .collect();
        let mut results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
        let Results { entries, slowest } = &mut *results;
        for (entry, connection) in studied.into_iter().zip(&batch) {
            let place = slowest.partition_point(|&(other, _)| entries[other].1.rank() < entry.rank());
            if place < IN_FULL {
                slowest.insert(place, (entries.len(), connection.clone()));
                slowest.truncate(IN_FULL);
            }
            entries.push(((connection.file, connection.first_frame), entry));
        }
    }

    fn finish(mut self) -> Entries {
        let results = self.results.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Results { mut entries, slowest } = std::mem::take(results);
        let in_full = |(index, connection): (usize, Connection)| {
            (index, Box::new(self.entry(&connection, Diagnosis::of(&connection, &self.given), Depth::Full)))
        };
        for (index, entry) in slowest.into_par_iter().map(in_full).collect::<Vec<_>>() {
            entries[index].1 = entry;
        }
        entries.sort_by_key(|&(place, _)| place);
        entries.into_iter().map(|(_, entry)| entry).collect()
    }
}
