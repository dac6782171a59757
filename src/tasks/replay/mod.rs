//! `replay`: a capture in, each handshake explained.

mod chain_fixes;
mod entry;
mod migration;
pub(crate) mod report;

mod selection;
mod servers;
mod subject;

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

use self::{entry::Depth, migration::Migrator, servers::Servers};
use crate::{
    base::error::Result,
    capture::{self, Connection},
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
    /// Each with its first frame. That and `servers` are taken while the entry is in the processor's cache.
    entries: Vec<(u64, Box<CapturedHandshake>)>,
    servers: Servers,
    /// The slowest so far, by their place in `entries`, in the order of their rank.
    slowest: Vec<(usize, Connection)>,
}

/// Reads on this thread and studies on the others, and here too while they are behind.
pub(crate) fn replay(capture: impl Read, keys: KeyLog, options: &ReplayOptions) -> Result<Replay> {
    let given: Vec<Setting> = options.given.iter().filter(|it| it.in_replay() == InReplay::Model).cloned().collect();
    let path = Scenario::default().with(given.iter().filter(|it| !matches!(it.key(), Key::Stack | Key::Server)));
    let study = Replayer {
        options,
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
        let summary = read_batches(capture, keys, &options.selection, move |batch| {
            // A new thread gets an idle core at once. One that is woken may first wait for this one's.
            helpers.by_ref().for_each(|_| drop(scope.spawn(study_waiting)));
            if let Err(TrySendError::Full(batch)) = sender.try_send(batch) {
                study.take(batch);
            }
        });
        study_waiting();
        summary
    })?;
    let (handshakes, servers) = study.finish();
    let warnings =
        summary.warnings().into_iter().map(|warning| CaptureWarning { code: warning.code, message: warning.message });
    let capture = Capture {
        frames: summary.frames,
        handshakes: summary.handshakes,
        contents: summary.contents(),
        warnings: warnings.collect(),
    };
    Ok(Replay { versions: Versions::CURRENT, capture, servers: servers.summaries(), handshakes })
}

/// The replays of several files as one. Each entry and warning names its file.
pub(crate) fn joined(replays: Vec<(String, Replay)>) -> Replay {
    let (mut handshakes, mut contents, mut whole) = (Vec::new(), Vec::new(), Capture::default());
    let mut servers = Servers::default();
    for (name, Replay { capture, handshakes: entries, .. }) in replays {
        let named =
            |warning: CaptureWarning| CaptureWarning { message: format!("{name}: {}", warning.message), ..warning };
        whole.warnings.extend(capture.warnings.into_iter().map(named));
        (whole.frames, whole.handshakes) = (whole.frames + capture.frames, whole.handshakes + capture.handshakes);
        contents.push(format!("{} in {name}", capture.contents));

        let file: Arc<str> = name.into();
        entries.iter().for_each(|entry| servers.add(entry));
        handshakes.extend(
            entries.into_iter().map(|entry| Box::new(CapturedHandshake { file: Some(file.clone()), ..*entry })),
        );
    }
    let capture = Capture { contents: contents.join("; "), ..whole };
    Replay { versions: Versions::CURRENT, capture, servers: servers.summaries(), handshakes }
}

fn read_batches(
    capture: impl Read,
    keys: KeyLog,
    selection: &Selection,
    mut send: impl FnMut(Vec<Connection>),
) -> Result<capture::CaptureSummary> {
    let mut batch = Vec::with_capacity(BATCH);
    let summary = capture::read(capture, keys, |connection| {
        batch.extend(selection.includes(&connection).then_some(connection));
        if batch.len() == BATCH {
            send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH)));
        }
    });
    send(batch);
    summary
}

impl Replayer<'_> {
    fn take(&self, batch: Vec<Connection>) {
        let diagnosed = batch.iter().zip(Diagnosis::of_each(&batch, &self.given));
        let studied: Vec<_> = diagnosed
            .map(|(connection, diagnosis)| Box::new(self.entry(connection, diagnosis, Depth::Brief)))
            .collect();
        let mut results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
        let Results { entries, servers, slowest } = &mut *results;
        for (entry, connection) in studied.into_iter().zip(&batch) {
            let place = slowest.partition_point(|&(other, _)| entries[other].1.rank() < entry.rank());
            if place < IN_FULL {
                slowest.insert(place, (entries.len(), connection.clone()));
                slowest.truncate(IN_FULL);
            }
            servers.add(&entry);
            entries.push((entry.first_frame, entry));
        }
    }

    fn finish(mut self) -> (Entries, Servers) {
        let results = self.results.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Results { mut entries, servers, slowest } = std::mem::take(results);
        let in_full = |(index, connection): (usize, Connection)| {
            (index, Box::new(self.entry(&connection, Diagnosis::of(&connection, &self.given), Depth::Full)))
        };
        for (index, entry) in slowest.into_par_iter().map(in_full).collect::<Vec<_>>() {
            entries[index].1 = entry;
        }
        entries.sort_by_key(|&(first_frame, _)| first_frame);
        (entries.into_iter().map(|(_, entry)| entry).collect(), servers)
    }
}
