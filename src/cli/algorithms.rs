//! The `algorithms` command.

use super::{Status, output};
use crate::{
    error::{Error, Result},
    output::Medium,
    render, study,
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
    let report = study::algorithms::algorithms(&filter);
    if report.signatures.is_empty() && report.groups.is_empty() {
        return Err(Error::usage(format!("no algorithm has `{filter}` in its name")));
    }
    if arguments.json {
        output::json(&report)
    } else {
        output::document(&render::algorithms::document(&report), Medium::Terminal)
    }?;
    Ok(Status::Done)
}
