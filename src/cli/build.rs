//! The `build` command.

use super::Status;
use crate::error::Result;

#[derive(clap::Args)]
pub(super) struct Arguments {}

pub(super) fn run(_arguments: Arguments) -> Result<Status> {
    todo!()
}
