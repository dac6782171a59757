//! The report as compact JSON, written by all threads: for a large capture it is a good part of the work.

use std::io::{
    Write, {self},
};

use rayon::prelude::*;
use serde::Serialize;
use sonic_rs::{
    Serializer,
    format::{CompactFormatter, Formatter},
    writer::WriteExt,
};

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
    let Replay { versions, capture, servers, handshakes } = replay;
    let empty =
        Replay { versions: *versions, capture: capture.clone(), servers: servers.clone(), handshakes: Vec::new() };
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
        let mut serializer = Serializer::with_formatter(text, EntryFormatter::default());
        entry.serialize(&mut serializer).map_err(io::Error::other)?;
        text = serializer.into_inner();
    }
    Ok(text)
}

/// Compact JSON. An entry's keys are the names of fields, so they need no escaping.
#[derive(Clone, Default)]
struct EntryFormatter {
    is_in_key: bool,
}

impl Formatter for EntryFormatter {
    #[inline]
    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.is_in_key = true;
        if is_first { out.write_all(b"\"") } else { out.write_all(b",\"") }
    }

    #[inline]
    fn write_string_fast<W: ?Sized + WriteExt>(&mut self, out: &mut W, text: &str, is_quoted: bool) -> io::Result<()> {
        if std::mem::take(&mut self.is_in_key) { out.write_all(text.as_bytes()) } else { escaped(out, text, is_quoted) }
    }

    #[inline]
    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b"\":")
    }
}

#[inline(never)]
fn escaped<W: ?Sized + WriteExt>(out: &mut W, text: &str, is_quoted: bool) -> io::Result<()> {
    CompactFormatter.write_string_fast(out, text, is_quoted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        tasks::replay::{ReplayOptions, replay},
        tls::dissect::KeyLog,
    };

    #[test]
    fn numbers_are_written_as_serde_json_writes_them() {
        let times = (0..60).flat_map(|shift| (0..1_200).map(move |step| ((1u64 << shift) + step - 1) as f64 / 1e3));
        for value in times.chain([-0.0, -1.5, 0.000_4, 2.000_5, 1.0 / 3.0]) {
            let mut text = Vec::new();
            EntryFormatter::default().write_f64(&mut text, value).unwrap();
            assert_eq!(text, serde_json::to_vec(&value).unwrap(), "{value}");
        }
    }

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
