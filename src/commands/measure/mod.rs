//! The `measure` command.

pub(crate) mod report;
pub(crate) mod view;
pub(crate) mod work;

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;

use self::report::LeakageVerdict;
use super::{Status, emit, input, new_file::NewFile};
use crate::{
    base::{
        error::{Error, Result},
        units::Nanos,
    },
    live::measure,
    output::{Document, Medium},
    scenario::Files,
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Write a device profile, for --client-device and --server-device
    #[arg(long, value_name = "FILE", conflicts_with_all = ["compare", "leakage"])]
    out: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "out")]
    force: bool,
    /// The profile's name [default: the processor's]
    #[arg(long, conflicts_with_all = ["compare", "leakage"])]
    name: Option<String>,
    /// Time only these algorithms, as in X25519MLKEM768,ML-DSA-65
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "compare")]
    only: Vec<String>,
    /// The time limit. A longer one gives more samples, and lets a slow board reach every algorithm
    #[arg(long, default_value = "27s", conflicts_with_all = ["compare", "leakage"])]
    time: Nanos,
    /// Show the ratios between two profiles instead
    #[arg(long, num_args = 2, value_names = ["A", "B"], action = clap::ArgAction::Set, conflicts_with = "leakage")]
    compare: Vec<PathBuf>,
    /// Test ML-KEM decapsulation for a timing leak instead
    #[arg(long, help_heading = "Leakage")]
    leakage: bool,
    /// Decapsulations to time for each implementation
    #[arg(long, help_heading = "Leakage", value_name = "N", default_value_t = 100_000, requires = "leakage")]
    samples: u64,
    /// Exit 1 if a leak is found or the control is missed
    #[arg(long, help_heading = "Leakage", requires = "leakage")]
    check: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    match &arguments.compare[..] {
        [a, b] => compare(a, b, &arguments),
        _ if arguments.leakage => leakage(&arguments),
        _ => time(&arguments),
    }
}

fn time(arguments: &Arguments) -> Result<Status> {
    let file = arguments.out.as_deref().map(|path| NewFile::at(path, arguments.force)).transpose()?;
    if arguments.time < Nanos::millis(100) {
        return Err(Error::usage("--time must be at least 100ms"));
    }
    let mut measured = measure::run(&arguments.only, arguments.time, &mut moving(emit::progress(1, "timing")))?;
    if cfg!(debug_assertions) {
        emit::warning("this is an unoptimized build, so the Rust code's times are too long: build with --release");
    }
    if !measured.skipped.is_empty() {
        emit::warning(format_args!("no time was left for {}: raise --time", measured.skipped.join(", ")));
    }
    if let Some(name) = &arguments.name {
        measured.profile.name.clone_from(name);
    }
    let written = file.map(|file| file.write(measured.profile.to_toml().as_bytes()));
    let status = show(&work::measurement(&measured), view::measurement, arguments)?;
    written.transpose().map(|_| status)
}

fn compare(a: &Path, b: &Path, arguments: &Arguments) -> Result<Status> {
    let files = Files::new(input::TERMINAL, None)?;
    show(&work::compare(&files.device(a)?, &files.device(b)?)?, view::comparison, arguments)
}

fn leakage(arguments: &Arguments) -> Result<Status> {
    let report = work::leakage(&arguments.only, arguments.samples, &mut moving(emit::progress(1, "testing")))?;
    show(&report, view::leakage, arguments)?;
    Ok(if arguments.check && report.verdict != LeakageVerdict::Pass { Status::CheckFailed } else { Status::Done })
}

fn moving(bar: ProgressBar) -> impl FnMut(u64, u64) {
    move |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    }
}

fn show<R: serde::Serialize>(report: &R, document: fn(&R) -> Document, arguments: &Arguments) -> Result<Status> {
    if arguments.json { emit::json(report) } else { emit::document(&document(report), Medium::Terminal) }
        .map(|()| Status::Done)
}
