//! The `replay` command.

pub(crate) mod view;

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Status, emit, input, interrupt::UntilInterrupted, new_file::NewFile};
use crate::{
    base::error::{Error, Result},
    capture,
    output::Medium,
    pki::chain::pem,
    scenario::{Files, InReplay, ScenarioFlags, Setting},
    tasks::{
        replay,
        replay::{AddressFilter, ReplayOptions, Selection, report::Replay},
    },
};

const NOTES: &str = "\
A network flag, --server or --stack replaces what would have been inferred from the capture.
--to, --tls, --kex, --server-groups, --compress, --omit and --scts model the same connections after that change.
--sni and --transport select connections.
Files that follow one another in time, as those of a ring buffer do, are read as one capture.
Ctrl-C ends the reading of a pipe, and reports what was read: tcpdump -w - | certflight replay -";

/// A smaller file is read before a progress bar could be.
const WORTH_A_BAR: u64 = 32 << 20;

#[derive(clap::Args)]
#[command(after_help = NOTES)]
pub(super) struct Arguments {
    /// pcap or pcapng files, which may be compressed with gzip or zstd; - is standard input
    #[arg(value_name = "CAPTURE", required = true)]
    captures: Vec<PathBuf>,

    /// Exit with 1 if the model disagrees with a handshake, or can be compared with none
    #[arg(long)]
    check: bool,
    /// Only these connections, by Wireshark's tcp.stream or by the number of the QUIC connection
    #[arg(long, help_heading = "Selection", value_name = "N", value_delimiter = ',')]
    stream: Vec<u64>,
    /// Only connections with this address or port at either end
    #[arg(long, help_heading = "Selection", value_name = "IP[:PORT]", value_delimiter = ',')]
    address: Vec<AddressFilter>,
    /// Print JSON
    #[arg(long, help_heading = "Output", conflicts_with = "csv")]
    json: bool,
    /// Print CSV, a row for each handshake
    #[arg(long, help_heading = "Output")]
    csv: bool,
    /// Add each fix's configuration, the messages, each segment and what was ruled out
    #[arg(short, long, help_heading = "Output")]
    verbose: bool,
    /// Explain every handshake, however many there are
    #[arg(long, help_heading = "Output")]
    all: bool,
    /// Draw every packet of the 20 slowest handshakes, observed and modelled
    #[arg(long, help_heading = "Output", conflicts_with = "csv")]
    packets: bool,
    /// Also write a self-contained HTML report
    #[arg(long, help_heading = "Output", value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the server's chain as PEM, where the capture shows it
    #[arg(long, help_heading = "Output", value_name = "FILE")]
    write_chain: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long, help_heading = "Output")]
    force: bool,
    #[command(flatten)]
    scenario: Box<ScenarioFlags>,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let files = arguments.scenario.files(input::TERMINAL)?;
    let options = arguments.options(&files)?;
    let [page, chain_file] = arguments.new_files()?;
    let keys = files.keys()?;
    if let Some(path) = files.key_log.as_ref().filter(|_| keys.is_empty()) {
        emit::warning(format_args!("{}: this key log holds no TLS 1.3 secret", path.display()));
    }

    let paths = &arguments.captures;
    let names: Vec<Arc<str>> = paths.iter().map(|path| path.display().to_string().into()).collect();
    let files = by_time(paths).into_iter().map(|place| (place, open(&paths[place])));
    let mut replay = replay::replay_files(&names, files, keys, &options)?;
    replay.capture.warnings.iter().for_each(|warning| emit::warning(&warning.message));

    let chain = chain_file.map(|file| file.stage(chain_as_pem(&replay)?.as_bytes(), 0o666)).transpose()?;
    let names = arguments.captures.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy());
    let source = names.collect::<Vec<_>>().join(", ");
    let html = || view::document(&replay, &source, Medium::Page, false).write(Medium::Page);
    let page = page.map(|file| file.stage(html().as_bytes(), 0o666)).transpose();
    let written = page.and_then(|page| chain.into_iter().chain(page).try_for_each(super::new_file::StagedFile::commit));
    if !arguments.packets {
        replay.drop_ladders();
    }
    arguments.show(&replay)?;
    written?;
    let failure = replay.check().err().filter(|_| arguments.check);
    // Freeing the entries one by one would take longer than printing them did.
    std::mem::forget(replay);
    Ok(failure.map_or(Status::Done, |failure| {
        emit::error(format_args!("check failed: {failure}"));
        Status::CheckFailed
    }))
}

impl Arguments {
    fn options(&self, files: &Files) -> Result<ReplayOptions> {
        let mut options = ReplayOptions {
            selection: Selection {
                addresses: self.address.clone(),
                streams: self.stream.clone(),
                ..Selection::default()
            },
            ladders: self.packets || self.html.is_some(),
            chains: self.write_chain.is_some(),
            ..ReplayOptions::default()
        };
        for setting in self.scenario.scenario(files)?.given {
            match (setting.in_replay(), setting) {
                (_, Setting::ServerName(name)) => options.selection.server_name = Some(name),
                (_, Setting::Transport(transport)) => options.selection.transport = Some(transport),
                (InReplay::Model, setting) => options.given.push(setting),
                (InReplay::Change, setting) => options.change.push(setting),
                (_, setting) => emit::warning(format_args!("{} has no effect: the capture shows that", setting.key())),
            }
        }
        Ok(options)
    }

    /// The page and the chain. Neither may take the place of the other, or of an input.
    fn new_files(&self) -> Result<[Option<NewFile>; 2]> {
        let identity = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
        let mut taken: Vec<_> = self.captures.iter().chain(&self.scenario.key_log).map(|path| identity(path)).collect();
        let mut new_file = |path: &PathBuf| {
            if taken.contains(&identity(path)) {
                return Err(Error::usage("this command already reads or writes that file").at(path.display()));
            }
            taken.push(identity(path));
            NewFile::at(path, self.force)
        };
        Ok([
            self.html.as_ref().map(&mut new_file).transpose()?,
            self.write_chain.as_ref().map(&mut new_file).transpose()?,
        ])
    }

    fn show(&self, replay: &Replay) -> Result<()> {
        if replay.handshakes.is_empty() && (self.json || self.csv) {
            emit::note(view::headline(replay));
        }
        match self {
            Self { json: true, .. } if io::stdout().is_terminal() => emit::json(replay),
            Self { json: true, .. } => emit::data(|out| view::json(replay, out)),
            Self { csv: true, .. } => emit::data(|out| view::csv(replay, out)),
            Self { verbose: false, all: false, packets: false, .. } => {
                emit::document(&view::brief(replay), Medium::Terminal)
            }
            _ => emit::document(&view::document(replay, "", Medium::Terminal, self.all), Medium::Terminal),
        }
    }
}

/// The places of the files from the earliest on. Neither a ring's names nor a shell's order of them is that.
/// A pipe can be read only once, and comes first.
fn by_time(paths: &[PathBuf]) -> Vec<usize> {
    let first_time = |path: &PathBuf| {
        let is_file = path != Path::new("-") && fs::metadata(path).is_ok_and(|metadata| metadata.is_file());
        capture::first_time(is_file.then(|| File::open(path))?.ok()?)
    };
    let mut places: Vec<usize> = (0..paths.len()).collect();
    places.sort_by_cached_key(|&place| first_time(&paths[place]));
    places
}

fn open(path: &Path) -> Result<impl Read + use<>> {
    let (input, length): (Box<dyn Read>, _) = if path == Path::new("-") {
        // Its lock cannot go to another thread.
        drop(input::standard_input()?);
        (Box::new(UntilInterrupted::new(io::stdin())), None)
    } else {
        let file = File::open(path)?;
        match file.metadata().ok().filter(fs::Metadata::is_file) {
            Some(metadata) => (Box::new(file), Some(metadata.len())),
            None => (Box::new(UntilInterrupted::new(file)), None),
        }
    };
    let bar = match length {
        Some(length) if length < WORTH_A_BAR => ProgressBar::hidden(),
        Some(length) => emit::progress(length, "reading"),
        None => counter(),
    };
    Ok(bar.with_finish(ProgressFinish::AndClear).wrap_read(input))
}

/// Progress through a stream of unknown length.
fn counter() -> ProgressBar {
    let style =
        ProgressStyle::with_template("reading {decimal_bytes}").unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::no_length().with_style(style)
}

/// The one chain that the selected handshakes show.
fn chain_as_pem(replay: &Replay) -> Result<String> {
    let mut visible = replay.handshakes.iter().filter_map(|entry| Some((entry.stream, entry.chain.as_ref()?)));
    let Some((stream, chain)) = visible.next() else {
        return Err(Error::input(
            "--write-chain: no selected handshake shows its certificates; TLS 1.3 needs --keylog",
        ));
    };
    if let Some((other, _)) = visible.find(|(_, other)| *other != chain) {
        return Err(Error::usage(format!(
            "--write-chain: streams {stream} and {other} have different chains; pick one with --stream, --sni or --address"
        )));
    }
    Ok(chain.iter().map(|der| pem("CERTIFICATE", der)).collect())
}
