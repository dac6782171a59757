//! The report as compact JSON, written by all threads: for a large capture it is a good part of the work.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::{
    base::text::InertJson,
    tasks::replay::report::{CapturedHandshake, Replay},
};

/// The entries that one thread writes at a time, and those that are held as text at once.
const CHUNK: usize = 16;
const ROUND: usize = 32 * CHUNK;
const USUAL_ENTRY: usize = 6_000;

/// The same bytes as `serde_json::to_writer`, and a line end.
pub(crate) fn json(replay: &Replay, out: &mut dyn io::Write) -> io::Result<()> {
    let Replay { versions, capture, summary, servers, handshakes } = replay;
    let (capture, summary, servers) = (capture.clone(), summary.clone(), servers.clone());
    let empty = Replay { versions: *versions, capture, summary, servers, handshakes: Vec::new() };
    let frame = serde_json::to_vec(&empty)?;
    // The list of handshakes is the last key.
    let (opening, closing) = frame.split_at(frame.len() - "]}".len());
    let mut out = InertJson(out);
    out.write_all(opening)?;
    let mut commas_to_skip = 1;
    let mut ready: Vec<Vec<u8>> = Vec::new();
    // Each round is written while the next is made.
    for round in handshakes.chunks(ROUND).chain([&[][..]]) {
        let mut next = Ok(Vec::new());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| next = round.par_chunks(CHUNK).map(each_after_a_comma).collect());
            ready.iter().try_for_each(|text| out.write_all(&text[std::mem::take(&mut commas_to_skip)..]))
        })?;
        ready = next?;
    }
    out.write_all(closing)?;
    writeln!(out)
}

fn each_after_a_comma(entries: &[Box<CapturedHandshake>]) -> io::Result<Vec<u8>> {
    let mut text = Vec::with_capacity(entries.len() * USUAL_ENTRY);
    for entry in entries {
        text.push(b',');
        serde_json::to_writer(&mut text, entry)?;
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        tasks::replay::{ReplayOptions, replay},
        tls::dissect::KeyLog,
    };

    #[test]
    fn a_report_is_written_as_serde_json_writes_it() {
        let captures = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/pcaps")).into_iter().flatten();
        let captures: Vec<_> = captures.filter(|file| file.path().extension().is_some_and(|it| it == "pcap")).collect();
        assert!(!captures.is_empty());
        for file in captures {
            let options = ReplayOptions { ladders: true, ..ReplayOptions::default() };
            let report = replay(std::fs::File::open(file.path()).unwrap(), KeyLog::default(), &options).unwrap();
            let mut text = Vec::new();
            json(&report, &mut text).unwrap();
            assert!(text.trim_ascii_end() == serde_json::to_vec(&report).unwrap(), "{}", file.path().display());
        }
    }
}
