//! The packet ladder as text: the client's clock on the left, the server's on the right.

use super::{Table, Text, Tone};
use crate::{
    base::{text::thousands, units::Nanos},
    model::{
        network::Side,
        trace::{
            PacketKind, Vantage,
            ladder::{Ladder, LadderPacket, Part},
        },
    },
};

const SHAFT_WIDTH: usize = 24;

/// One line for each packet, or for each run of bare ACKs.
pub(crate) fn table(ladder: &Ladder) -> Table {
    let has_frames = ladder.vantage != Vantage::Model;
    let mut table = Table::default()
        .figures(has_frames.then_some("frame"))
        .figures(["client ms"])
        .words([""])
        .figures(["server ms"])
        .words(["carries"]);
    for run in ladder.packets.chunk_by(fold_together) {
        table.row(row(run).into_iter().skip(usize::from(!has_frames)));
    }
    vantage_note(ladder.vantage).into_iter().for_each(|note| table.note(Tone::Faint.on(note)));
    table
}

/// The messages in a packet, with an ellipsis where one runs over from or into another packet.
pub(crate) fn contents(rung: &LadderPacket) -> String {
    let name = |part: &Part| {
        let mark = |is_here| if is_here { "" } else { "…" };
        format!("{}{}{}", mark(part.begins), part.message, mark(part.ends))
    };
    rung.carries.iter().map(name).collect::<Vec<_>>().join(", ")
}

/// A packet in a few characters: `SYN`, or `s12 1,448 B` with the name that `--drop` takes.
pub(crate) fn label(rung: &LadderPacket) -> String {
    let Some(ordinal) = rung.ordinal else { return rung.kind.to_string() };
    let sender = if rung.from == Side::Client { 'c' } else { 's' };
    match rung.kind {
        PacketKind::Data => format!("{sender}{ordinal} {}", rung.payload_bytes),
        kind => format!("{sender}{ordinal} {kind} {}", rung.payload_bytes),
    }
}

fn fold_together(a: &LadderPacket, b: &LadderPacket) -> bool {
    let is_pure_ack =
        |rung: &LadderPacket| rung.kind == PacketKind::Ack && rung.ordinal.is_none() && rung.arrived_ms.is_some();
    is_pure_ack(a) && is_pure_ack(b) && a.from == b.from && b.sent_ms.saturating_sub(a.sent_ms) < Nanos::millis(1)
}

fn row(run: &[LadderPacket]) -> [Text; 5] {
    let rung = &run[0];
    let label = if run.len() > 1 { format!("{} ×{}", label(rung), run.len()) } else { label(rung) };
    let shaft = format!("{:─^SHAFT_WIDTH$}", format!(" {label} "));
    let (sent, arrived) = (time(rung.sent_ms), rung.arrived_ms.map_or_else(|| Tone::Bad.on("lost"), time));
    let head = |tip| if rung.arrived_ms.is_some() { tip } else { 'x' };
    let (client, arrow, server) = match rung.from {
        Side::Client => (sent, format!("{shaft}{}", head('>')), arrived),
        Side::Server => (arrived, format!("{}{shaft}", head('<')), sent),
    };
    let arrow = match rung {
        LadderPacket { arrived_ms: None, .. } => Tone::Bad.on(arrow),
        LadderPacket { resent_by: Some(_), .. } => Tone::Warning.on(arrow),
        LadderPacket { kind: PacketKind::Ack, .. } => Tone::Faint.on(arrow),
        _ => arrow.into(),
    };
    let again = rung.resent_by.map(|reason| Tone::Warning.on(format!("[again: {reason}] ")));
    let frame = rung.frame.map(|frame| frame.to_string());
    [frame.unwrap_or_default().into(), client, arrow, server, again.unwrap_or_default().then(contents(rung))]
}

fn time(at: Nanos) -> Text {
    let tenths = at.0.saturating_add(50_000) / 100_000;
    format!("{}.{}", thousands(tenths / 10), tenths % 10).into()
}

pub(crate) fn vantage_note(vantage: Vantage) -> Option<&'static str> {
    match vantage {
        Vantage::Model => None,
        Vantage::Client => {
            Some("Captured at the client: the server's times, and packets without a frame, are inferred.")
        }
        Vantage::Server => {
            Some("Captured at the server: the client's times, and packets without a frame, are inferred.")
        }
        Vantage::Between => Some("Captured on the path: both ends' times, and packets without a frame, are inferred."),
    }
}
