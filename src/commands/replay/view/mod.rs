//! A replay as a document, CSV and JSON.

mod brief;
mod csv;
mod detail;
mod json;
mod overview;
mod sentences;

pub(crate) use brief::brief;
pub(crate) use csv::csv;
pub(crate) use json::json;
pub(crate) use sentences::*;

use crate::{
    base::text::thousands,
    output::{Block, Document, Medium, Text, Tone},
    tasks::replay::report::{CapturedHandshake, Replay},
};

/// Up to this many handshakes are each shown in full.
const FEW: usize = 3;
/// Of more, so many of the slowest are listed.
const LISTED: usize = 20;
const RULE_WIDTH: usize = 80;

/// A few handshakes in full; many as a summary by server and a list of the slowest. With `all`, every one is in full.
pub(crate) fn document(replay: &Replay, source: &str, medium: Medium, all: bool) -> Document {
    let mut document = match &replay.handshakes[..] {
        [only] => detail::document(only, medium, ""),
        _ => Document { body: many(replay, medium, all), ..overview::opening(replay) },
    };
    // A terminal has had them on standard error.
    let warnings = replay.capture.warnings.iter().filter(|_| medium == Medium::Page);
    document
        .body
        .insert(0, Block::Remarks(warnings.map(|it| (Tone::Warning.on(it.code), (&it.message).into())).collect()));
    Document { command: "replay", subject: source.into(), badges: agreement_badges(replay), ..document }
}

fn many(replay: &Replay, medium: Medium, all: bool) -> Vec<Block> {
    let (entries, is_page) = (&replay.handshakes, medium == Medium::Page);
    let shows_all = !is_page && (all || entries.len() <= FEW);
    let servers = overview::servers(&replay.servers, if all || is_page { usize::MAX } else { LISTED });
    let mut blocks = vec![Block::chapter(
        "Servers",
        [medium.figure(|| overview::cause_totals(&replay.summary.causes)), servers.block()],
    )];
    blocks.extend(overview::what_to_do(replay, usize::MAX, usize::MAX));
    if !shows_all {
        blocks.push(overview::slowest(replay, LISTED));
    }
    let in_full: Vec<&CapturedHandshake> = match medium {
        Medium::Page => replay.slowest(LISTED),
        _ => entries.iter().map(Box::as_ref).filter(|entry| shows_all || entry.observed.ladder.is_some()).collect(),
    };
    let explained = in_full.into_iter().enumerate().map(|(index, entry)| {
        let Document { verdict, lead, body, .. } = detail::document(entry, medium, &format!("-{}", index + 1));
        let rule = Block::paragraphs((!is_page).then(|| "─".repeat(RULE_WIDTH)));
        let body = if index == 0 { body } else { vec![Block::Folded("Explanation".into(), body)] };
        Block::chapter(name(entry), [rule, Block::Verdict(verdict, lead)].into_iter().chain(body))
    });
    blocks.extend(explained);
    blocks
}

fn agreement_badges(replay: &Replay) -> Vec<Text> {
    let kinds = [
        (Some(true), Tone::Good, "the model agrees"),
        (Some(false), Tone::Bad, "the model disagrees"),
        (None, Tone::Plain, "too little to compare"),
    ];
    let counted = |(agrees, tone, words): (Option<bool>, Tone, &str)| {
        let count = replay.handshakes.iter().filter(|entry| entry.agrees == agrees).count();
        let times = if replay.handshakes.len() > 1 { format!(": {}", thousands(count as u64)) } else { String::new() };
        (count > 0).then(|| tone.on(format_args!("{words}{times}")))
    };
    kinds.into_iter().filter_map(counted).collect()
}

/// The name that the client asked for, or else the address.
fn server(entry: &CapturedHandshake) -> String {
    entry.tls.sni.clone().unwrap_or_else(|| entry.server.to_string())
}

fn name(entry: &CapturedHandshake) -> String {
    format!("{} stream {}, {}", entry.transport, entry.stream, server(entry))
}
