//! The `algorithms` command.

pub(crate) mod report;
pub(crate) mod view;
pub(crate) mod work;

use super::{Status, emit};
use crate::{
    base::error::{Error, Result},
    output::Medium,
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// List only those whose name or family holds this, such as mldsa or composite
    filter: Option<String>,
    /// Print the catalogue as JSON, with object identifiers
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let filter = arguments.filter.unwrap_or_default();
    let report = work::algorithms(&filter);
    if report.signatures.is_empty() && report.groups.is_empty() {
        return Err(Error::usage(format!("no algorithm has `{filter}` in its name")));
    }
    if arguments.json { emit::json(&report) } else { emit::document(&view::document(&report), Medium::Terminal) }?;
    Ok(Status::Done)
}
