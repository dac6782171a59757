//! A replay on one screen: what became of the handshakes, why, and what would help.

use super::{detail, overview, sentences};
use crate::{
    base::text::{Origin, counted},
    commands::fixes,
    output::{Block, Document, SCREEN_LINES},
    tasks::replay::report::{CapturedHandshake, Replay},
};

/// The longest that each list about one handshake gets.
const MAX_ITEMS: usize = 6;

pub(crate) fn brief(replay: &Replay) -> Document {
    match &replay.handshakes[..] {
        [only] => Document::on_one_screen(MAX_ITEMS, |room| one(only, room)),
        _ => Document::on_one_screen(SCREEN_LINES / 2, |rows| many(replay, rows.max(1))),
    }
}

fn many(replay: &Replay, rows: usize) -> Document {
    let mut body = vec![overview::servers(&replay.servers, rows).block()];
    // Failures are what an operator must see, so their list shrinks last.
    body.extend(overview::what_to_do(replay, rows + 2, rows.min(MAX_ITEMS)));
    body.push(overview::slowest(replay, rows));
    let body = if replay.handshakes.is_empty() { Vec::new() } else { body };
    Document { body, ..overview::opening(replay) }
}

/// Without any `room` it still has the verdict, the causes and the best fix.
fn one(entry: &CapturedHandshake, room: usize) -> Document {
    let (verdict, lead) = detail::opening(entry);
    let facts = [(room > 0).then(|| detail::ends(entry)), (room > 1).then(|| sentences::protocol(entry))];
    let facts = facts.into_iter().flatten().chain([sentences::path(entry)]).chain(sentences::correction(entry));
    let offer = sentences::offer(entry).filter(|_| entry.ending.is_failure() && room > 0);
    let losses =
        entry.losses.iter().take(room).map(sentences::loss).chain(left_out(entry.losses.len(), room, "lost packet"));
    let cause_fixes =
        detail::cause_fixes(entry, room.max(1 + usize::from(entry.client_flight.is_some())), fixes::caveats).block();
    let chains =
        fixes::table("Smaller chains", &entry.chain_fixes[..entry.chain_fixes.len().min(room / 2)], fixes::caveats);
    let body = vec![
        Block::paragraphs(facts.chain(offer)),
        Block::section("Where the time went", [detail::causes(entry, room + 2, room > 0).block()]),
        detail::client_flight(entry, room.min(3), room > 0),
        Block::section("Lost packets", [Block::paragraphs(losses)]),
        Block::section("What would help", [cause_fixes, chains.block()]),
        detail::migration(entry),
        Block::section("Notes", fixes::gravest(entry.notes.to_vec(), room)),
        closing(entry),
    ];
    Document { verdict, lead, body, ..Document::default() }
}

fn left_out(count: usize, shown: usize, noun: &str) -> Option<String> {
    let more = if shown == 0 { noun.into() } else { format!("more {noun}") };
    (count > shown).then(|| counted((count - shown) as u64, &more))
}

fn closing(entry: &CapturedHandshake) -> Block {
    let unseen: Vec<_> = detail::inputs(entry).into_iter().filter(|(origin, _)| *origin != Origin::Inferred).collect();
    let copied = (!entry.copied.is_empty())
        .then(|| ("Taken".into(), format!("from the capture, not predicted: {}", entry.copied.join(", "))));
    let more = ("More".into(), "--verbose shows each fix's configuration, the messages and each segment".into());
    Block::Terms(Block::origins(&unseen).into_iter().chain(copied).chain([more]).collect())
}
