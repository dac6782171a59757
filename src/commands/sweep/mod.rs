//! The `sweep` command.

pub(crate) mod view;

use std::{num::NonZero, path::PathBuf, sync::Arc};

use super::{Status, emit, input, input::Source};
use crate::{
    base::{
        error::{Error, Result},
        units::Nanos,
    },
    live::probe,
    model::trials::{Clock, Percentile, Trials},
    output::Medium,
    pki::chain::Chain,
    scenario::{Files, Grid, NamedSubject, Scenario, ScenarioFlags},
    tasks::sweep::{SweepRequest, sweep},
};

#[derive(clap::Args)]
#[command(after_help = "Flags take lists (--mtu 1280,1500) and ranges (--initcwnd 4..20, --rtt 20ms..100ms:20ms). \
                        Repeat --to and --kex. A switch takes both values as --nagle=on,off. --pad draws time against size.")]
#[command(mut_arg("pad", |pad| pad.num_args(0..=1).default_missing_value("0..30000:2000")))]
pub(super) struct Arguments {
    /// Chain files, folders, host:port or captures [default: built-in P-256, RSA-2048 and ML-DSA-65 chains]
    #[arg(value_name = "CHAIN")]
    chains: Vec<PathBuf>,
    /// Trials in each cell
    #[arg(long, value_name = "N", default_value_t = Trials::DEFAULT_COUNT)]
    trials: u64,
    /// The same seed loses the same packets
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The percentiles of each cell [default: 50,95,99]
    #[arg(long, value_name = "LIST", value_delimiter = ',', action = clap::ArgAction::Set)]
    percentiles: Vec<Percentile>,
    /// Start the clock at the syn or at the client-hello
    #[arg(long, value_name = "PACKET", default_value_t = Clock::Syn)]
    clock: Clock,
    /// Count slower trials as failed [default: when the transport gives up]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Nanos>,
    /// The result does not depend on it [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Run the engine for every trial, even one that loses the same packets as an earlier one
    #[arg(long)]
    no_reuse: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
    /// Also write a self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    scenario: ScenarioFlags,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let request = arguments.request()?;
    let page = arguments.html.as_deref().map(|path| super::new_file::NewFile::at(path, arguments.force)).transpose()?;
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(arguments.threads.map_or(cores, usize::from)).build();
    let pool = pool.map_err(|cause| Error::environment(format!("cannot start the threads: {cause}")))?;

    let bar = emit::progress((request.grid.cell_count() as u64).saturating_mul(arguments.trials), "trials");
    let report = pool.install(|| sweep(&request, &|done| bar.inc(done)));
    bar.finish_and_clear();
    let report = report?;

    let written = page.map(|page| page.write(view::document(&report, Medium::Page).write(Medium::Page).as_bytes()));
    if arguments.json {
        emit::json(&report)?;
    } else if arguments.csv {
        emit::data(|out| view::write_csv(&report, out))?;
    } else {
        emit::document(&view::document(&report, Medium::Terminal), Medium::Terminal)?;
    }
    written.transpose()?;
    Ok(Status::Done)
}

impl Arguments {
    fn request(&self) -> Result<SweepRequest> {
        let files = self.scenario.files(input::TERMINAL)?;
        let axes = self.scenario.axes(&files)?;
        let asked = Scenario::default().with(axes.iter().filter_map(|axis| axis.first()));
        let grid = Grid::new(self.subjects(&files, &asked)?, axes)?;
        let mut percentiles =
            if self.percentiles.is_empty() { &Percentile::USUAL[..] } else { &self.percentiles }.to_vec();
        percentiles.sort();
        percentiles.dedup();
        let Self { trials: count, seed, clock, timeout, .. } = *self;
        let trials = Trials { count, seed, clock, timeout, reuse: !self.no_reuse };
        Ok(SweepRequest { grid, built_in: self.chains.is_empty(), trials, percentiles })
    }

    fn subjects(&self, files: &Files, asked: &Scenario) -> Result<Vec<NamedSubject>> {
        if self.chains.is_empty() {
            return Ok(Chain::built_in()?
                .into_iter()
                .map(|(name, chain)| (name.into(), Arc::new(chain.into())))
                .collect());
        }
        let (sources, _) = input::sources(&self.chains, files)?;
        let named = |source: &Source| {
            let subject = source.subject(files, asked, probe::TIMEOUT)?;
            subject.version_note(asked).inspect(|note| emit::warning(format_args!("{source}: {note}")));
            Ok((source.to_string(), subject))
        };
        sources.iter().map(named).collect()
    }
}
