//! The `choose` command.

mod view;

use std::path::PathBuf;

use super::{Status, emit, input};
use crate::{
    base::error::Result,
    explain::predicted::{CommonClients, UserLimit},
    live::probe,
    output::Medium,
    scenario::{Key, ScenarioFlags},
    tasks::choose,
};

#[derive(clap::Args)]
#[command(after_help = "Flags take lists, and a mix must hold in every combination.")]
pub(super) struct Arguments {
    /// A file, - for standard input, host:port or a capture
    #[arg(value_name = "CHAIN")]
    chain: PathBuf,
    /// Also try algorithms that are not standardized
    #[arg(long)]
    all_algorithms: bool,
    /// Allow this many round trips [default: as many as CHAIN takes today]
    #[arg(long, value_name = "N")]
    max_round_trips: Option<u32>,
    /// The largest message or record that a client of yours can hold, as in modem=4kB; may be repeated
    #[arg(long, value_name = "[NAME=]BYTES")]
    limit: Vec<UserLimit>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scenario: Box<ScenarioFlags>,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let files = arguments.scenario.files(input::TERMINAL)?;
    let variants = arguments.scenario.variants(Key::ALL, &files)?;

    let request = choose::ChooseRequest {
        subject: &input::one_source(&arguments.chain, &files)?.subject(
            &files,
            &variants[0].scenario,
            probe::TIMEOUT,
        )?,
        clients: &CommonClients::of(files.catalogue()),
        variants: &variants,
        limits: &arguments.limit,
        max_round_trips: arguments.max_round_trips,
        has_all_algorithms: arguments.all_algorithms,
    };
    let report = choose::choose(&request)?;
    if arguments.json { emit::json(&report) } else { emit::document(&view::document(&report), Medium::Terminal) }?;
    Ok(Status::Done)
}
