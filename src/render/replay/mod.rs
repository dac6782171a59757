//! A replay as text, CSV and JSON.

mod csv;
mod detail;
mod json;
mod overview;
mod sentences;

pub(crate) use csv::csv;
pub(crate) use json::json;
pub(crate) use sentences::*;

use super::style::{STRONG, paint};
use crate::report::replay::Replay;

/// Up to this many handshakes are each shown in full.
const FEW: usize = 3;
/// Of more, so many of the slowest are listed.
const LISTED: usize = 20;

/// A few handshakes in full; many as a summary by server and a list of the slowest.
pub(crate) fn text(replay: &Replay) -> String {
    listing(replay, false)
}

/// With `all`, every handshake is shown in full. So are those that have a ladder to show.
pub(crate) fn listing(replay: &Replay, all: bool) -> String {
    let entries = &replay.handshakes;
    if let [only] = &entries[..] {
        return detail::text(only);
    }
    let mut sections = vec![format!("{}\n", paint(STRONG, headline(replay)))];
    if !entries.is_empty() {
        sections.push(overview::servers(&replay.servers, if all { usize::MAX } else { LISTED }));
    }
    let shows_all = all || entries.len() <= FEW;
    if !shows_all {
        sections.push(overview::slowest(replay, LISTED));
    }
    let in_full = entries.iter().filter(|entry| shows_all || entry.observed.ladder.is_some());
    sections.extend(in_full.map(|entry| format!("{}\n\n{}", "─".repeat(80), detail::text(entry))));
    sections.join("\n")
}
