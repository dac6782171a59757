//! The `programs` command.

mod abilities;
pub(super) mod report;
mod view;

use std::path::PathBuf;

use super::{Status, emit, input, new_file::NewFile};
use crate::{
    base::error::{Error, Result},
    output::Medium,
    scenario::Files,
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Show each value of this one, with its source
    #[arg(value_name = "NAME[@VERSION]")]
    name: Option<String>,
    /// Add clients and servers of your own
    #[arg(long, value_name = "FILE")]
    programs: Vec<PathBuf>,
    /// Print JSON, with every value and its source
    #[arg(long)]
    json: bool,
    /// Also write a self-contained page, with every version and distribution
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    /// List every range of versions, and what each distribution packages
    #[arg(long, short)]
    verbose: bool,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let mut files = Files::new(input::TERMINAL, None)?;
    arguments.programs.iter().try_for_each(|path| files.add_programs(path))?;
    let report = report::Programs::of(files.catalogue(), arguments.name.as_deref()).map_err(Error::usage)?;
    if let Some(path) = &arguments.html {
        let page = view::document(&report, true).write(Medium::Page);
        NewFile::at(path, arguments.force)?.write(page.as_bytes())?;
    }
    match arguments.json {
        true => emit::json(&report),
        false => emit::document(&view::document(&report, arguments.verbose), Medium::Terminal),
    }?;
    Ok(Status::Done)
}
