//! `replay`: a capture in, each handshake explained.

use std::io::Read;

use crate::{error::Result, report::replay::Replay, scenario::Setting, tls::dissect::KeyLog};

/// What to replay, and what to add.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// Network settings and the stack replace what would have been inferred. Other settings are passed over.
    pub(crate) given: Vec<Setting>,
    /// Whether the slowest handshakes get their packet ladders.
    pub(crate) ladders: bool,
}

pub(crate) fn replay(_capture: impl Read, _keys: KeyLog, _options: &Options) -> Result<Replay> {
    todo!()
}
