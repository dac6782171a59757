//! The `impact` command.

mod view;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use super::{Status, emit, input};
use crate::{
    base::error::Result,
    live::probe,
    model::network::Side,
    output::Medium,
    scenario::{Key, Scenario, ScenarioFlags},
    tasks::{
        impact,
        impact::{visitors, visitors::Population},
    },
    tls::program::Catalogue,
};

#[derive(clap::Args)]
#[command(after_help = "Repeat --to to compare changes.")]
pub(super) struct Arguments {
    /// A file, - for standard input, host:port or a capture
    #[arg(value_name = "CHAIN")]
    chain: PathBuf,
    /// CSV, TSV or JSON Lines with rtt_ms and user_agent or client; or a capture [default: an assumed mix]
    #[arg(long, value_name = "FILE")]
    visitors: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    scenario: Box<ScenarioFlags>,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let page = arguments.html.as_deref().map(|path| super::new_file::NewFile::at(path, arguments.force)).transpose()?;
    let files = arguments.scenario.files(input::TERMINAL)?;
    let (settings, targets) = arguments.scenario.with_several(Key::To, &files)?;
    let scenario = Scenario::default().with(&settings);
    impact::check(&scenario, &targets, arguments.visitors.is_some())?;
    let subject = input::one_source(&arguments.chain, &files)?.subject(&files, &scenario, probe::TIMEOUT)?;
    let population = match &arguments.visitors {
        Some(path) => read(path, files.catalogue(), &scenario).map_err(|error| error.at(path.display()))?,
        None => Population::assumed(files.catalogue(), &scenario)?,
    };
    let report = impact::impact(arguments.chain.display().to_string(), &subject, &scenario, &targets, population)?;
    let written = page.map(|page| page.write(view::document(&report, Medium::Page).write(Medium::Page).as_bytes()));
    if arguments.json {
        emit::json(&report)
    } else {
        emit::document(&view::document(&report, Medium::Terminal), Medium::Terminal)
    }?;
    written.transpose()?;
    Ok(Status::Done)
}

fn read(path: &Path, catalogue: &Catalogue, scenario: &Scenario) -> Result<Population> {
    let (source, length): (Box<dyn Read>, u64) = match path == Path::new("-") {
        true => (input::standard_input()?, 0),
        false => (Box::new(File::open(path)?), path.metadata()?.len()),
    };
    let progress = emit::progress(length, "reading");
    let population = visitors::read(progress.wrap_read(source), catalogue, scenario.programs[Side::Client].clone());
    progress.finish_and_clear();
    Ok(Population { source: Some(path.display().to_string()), ..population? })
}
