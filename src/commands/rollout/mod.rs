//! The `rollout` command.

mod csv;
mod view;

use std::path::{Path, PathBuf};

use super::{Status, emit, input, new_file::NewFile};
use crate::{
    base::{
        error::{Error, Result},
        units::Nanos,
    },
    output::Medium,
    pki::issue::Target,
    scenario::{Estate, Key, Scenario, ScenarioFlags},
    tasks::rollout,
};

#[derive(clap::Args)]
#[command(after_help = "Scenario flags hold for every link that does not say otherwise.")]
pub(super) struct Arguments {
    /// A TOML file of services and the links between them
    #[arg(value_name = "ESTATE")]
    estate: PathBuf,
    /// Exit with 1 unless every link connects today, and meets any policy
    #[arg(long)]
    check: bool,
    /// How long to wait for a live server
    #[arg(long, value_name = "TIME", default_value = "10s")]
    timeout: Nanos,
    /// Print JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Print CSV, a row for each link
    #[arg(long, help_heading = "Output", conflicts_with = "json")]
    csv: bool,
    /// Show every action with its settings, and every link
    #[arg(long, short, help_heading = "Output")]
    verbose: bool,
    /// Also write a self-contained page
    #[arg(long, help_heading = "Output", value_name = "FILE")]
    html: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, help_heading = "Output")]
    force: bool,
    #[command(flatten)]
    scenario: Box<ScenarioFlags>,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let files = arguments.scenario.files(input::TERMINAL)?;
    let mut defaults = arguments.scenario.settings(&files)?;
    let asked = Scenario::default().with(&defaults);
    defaults.retain(|setting| setting.key() != Key::To);
    let of_policy = asked.policy.filter(|_| !arguments.check).map(|policy| Target::throughout(policy.signature()));
    let target = asked.target.or(of_policy);
    if target.is_none() && !arguments.check {
        return Err(Error::usage("give --to, as in --to ml-dsa-65, or --check to judge the estate as it stands"));
    }
    let open =
        |path: &Path, asked: &Scenario| input::one_source(path, &files)?.subject(&files, asked, arguments.timeout);
    let estate = Estate::read(&arguments.estate, &defaults, &files, &open)?;
    let page = arguments.html.as_deref().map(|path| NewFile::at(path, arguments.force)).transpose()?;

    let source = arguments.estate.display().to_string();
    let report = rollout::rollout(source, estate, target, &arguments.scenario.file_words())?;
    let written = page.map(|page| page.write(view::full(&report, Medium::Page).write(Medium::Page).as_bytes()));
    match arguments {
        Arguments { json: true, .. } => emit::json(&report),
        Arguments { csv: true, .. } => emit::data(|out| csv::write(&report, out)),
        Arguments { verbose: true, .. } => emit::document(&view::full(&report, Medium::Terminal), Medium::Terminal),
        _ => emit::document(&view::brief(&report), Medium::Terminal),
    }?;
    written.transpose()?;
    let failing = Vec::from_iter(report.today.iter().filter(|link| arguments.check && !link.figures.passes()));
    for link in &failing {
        let why = link.figures.failure.as_deref().unwrap_or("it is below the policy");
        emit::error(format_args!("gate failed: the link from {} to {}: {why}", link.from, link.to));
    }
    Ok(if failing.is_empty() { Status::Done } else { Status::CheckFailed })
}
