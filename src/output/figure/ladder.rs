//! Packets between the client and the server, with time running down.

use super::{
    Caption,
    canvas::{Canvas, LINE, Point, path, text_width},
    figure,
};
use crate::{
    base::units::Nanos,
    model::{
        network::Side,
        trace::{
            PacketKind,
            ladder::{Ladder, LadderPacket},
        },
    },
    output::{
        ladder::contents,
        left_out,
        markup::{Markup, tag},
    },
};

pub(crate) const HOW_TO_READ: &str = "Time runs down. Packets that leave together are spread out to be named; the numbers on the right are payload bytes.";
const LIMIT: usize = 120;
/// Pixels: for crossing the path once, for one pause and for all, between labels, and between any two ends of lines.
const CROSSING: f64 = 34.0;
const LONGEST_PAUSE: f64 = 84.0;
const ALL_PAUSES: f64 = 720.0;
const ROW: f64 = 15.0;
const STEP: f64 = 2.5;
/// The width of the times, left of the client.
const GUTTER: f64 = 66.0;

pub(crate) struct Panel<'a> {
    pub(crate) title: String,
    pub(crate) ladder: &'a Ladder,
    /// When the client held the whole server flight.
    pub(crate) done: Option<Nanos>,
}

/// At one time, what arrives comes before what it causes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Arrives(usize),
    Done,
    Leaves(usize),
}

/// Heights below the top of a panel.
#[derive(Default)]
struct LadderLayout {
    /// Where each packet leaves and arrives.
    ends: Vec<[f64; 2]>,
    ticks: Vec<(f64, Nanos)>,
    /// The middle and the length of each pause that is drawn shorter than it was.
    pauses: Vec<(f64, Nanos)>,
    done: Option<f64>,
    height: f64,
}

/// Where a panel's parts lie across the canvas.
#[derive(Clone, Copy)]
struct Columns {
    client: f64,
    server: f64,
    right: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stroke {
    Server,
    Client,
    Control,
    Resent,
    Lost,
}

/// The panels share one scale, and stand side by side where there is room.
pub(crate) fn draw(caption: &Caption, panels: &[Panel]) -> Markup {
    let mut strokes: Vec<Stroke> = panels.iter().flat_map(Panel::rungs).map(Stroke::of).collect();
    strokes.sort();
    strokes.dedup();
    let scale = panels.iter().map(|panel| scale_for(panel.rungs())).fold(f64::MAX, f64::min);
    let drawn = figure(caption, |canvas| {
        let across = if canvas.is_narrow() { 1 } else { panels.len().max(1) };
        let pitch = (canvas.width + 16.0) / across as f64;
        for row in panels.chunks(across) {
            let (top, mut bottom) = (canvas.y, canvas.y);
            for (index, panel) in row.iter().enumerate() {
                canvas.y = top;
                panel.draw(canvas, index as f64 * pitch, pitch - 16.0, scale);
                bottom = bottom.max(canvas.y);
            }
            canvas.y = bottom + 12.0;
        }
        let names: Vec<&str> = strokes.iter().map(|stroke| stroke.name()).collect();
        canvas.legend(&names, |canvas, index, (x, y)| {
            let ends = if strokes[index] == Stroke::Server { [x + 24.0, x] } else { [x, x + 22.0] };
            strokes[index].draw(canvas, ends.map(|x| (x, y)), names[index]);
        });
    });
    let most = panels.iter().map(|panel| panel.ladder.packets.len()).max().unwrap_or(0);
    [drawn, left_out(LIMIT, most, "packet", "the first")].into_iter().collect()
}

impl Panel<'_> {
    fn rungs(&self) -> &[LadderPacket] {
        &self.ladder.packets[..self.ladder.packets.len().min(LIMIT)]
    }

    fn draw(&self, canvas: &mut Canvas, left: f64, width: f64, scale: f64) {
        let client = left + GUTTER;
        let columns = Columns { client, server: client + (width * 0.48 - 116.0).max(70.0), right: left + width };
        canvas.label("strong", left, width / 1.12, &self.title);
        canvas.y += LINE;
        let (layout, top) = (LadderLayout::of(self.rungs(), self.done, scale), canvas.y + LINE);
        for (x, side) in [(columns.client, Side::Client), (columns.server, Side::Server)] {
            canvas.text("small soft middle", (x, canvas.y - 4.0), side.name());
            canvas.line("axis", &[(x, canvas.y + 6.0), (x, top + layout.height + 10.0)]);
        }
        layout.draw_times(canvas, columns, top, self.done);
        for (rung, ends) in self.rungs().iter().zip(&layout.ends) {
            draw_packet(canvas, rung, columns, ends.map(|y| top + y));
        }
        canvas.y = top + layout.height + LINE;
    }
}

impl LadderLayout {
    /// Heights follow time, but packets that leave together are spread out, and long pauses are shortened.
    fn of(rungs: &[LadderPacket], done: Option<Nanos>, scale: f64) -> Self {
        let events = events(rungs, done);

        let mut layout = Self { ends: vec![[0.0; 2]; rungs.len()], ..Self::default() };
        let (mut y, mut last_label, mut then) = (-STEP, -ROW, events.first().map_or(Nanos::ZERO, |&(time, _)| time));
        for (now, event) in events {
            let pause = (now - then).0 as f64 * scale;
            if pause > LONGEST_PAUSE {
                layout.pauses.push((y + LONGEST_PAUSE / 2.0, now - then));
            }
            y += pause.clamp(STEP, LONGEST_PAUSE);
            if event.has_label(rungs) {
                y = y.max(last_label + ROW);
                last_label = y;
            }
            let is_due = |&(tick, at): &(f64, Nanos)| y >= tick + ROW && (now - at).0 as f64 * scale >= STEP * 2.0;
            if layout.ticks.last().is_none_or(is_due) {
                layout.ticks.push((y, now));
            }
            match event {
                Event::Leaves(index) => layout.ends[index][0] = y,
                Event::Arrives(index) => layout.ends[index][1] = y,
                Event::Done => layout.done = Some(y),
            }
            then = now;
        }
        Self {
            height: y + CROSSING / 2.0 * f64::from(rungs.last().is_some_and(|rung| rung.arrived_ms.is_none())),
            ..layout
        }
    }

    fn draw_times(&self, canvas: &mut Canvas, columns: Columns, top: f64, done: Option<Nanos>) {
        for &(y, time) in &self.ticks {
            canvas.line("rule", &[(columns.client - 4.0, top + y), (columns.server, top + y)]);
            canvas.text("small soft end", (columns.client - 7.0, top + y), &short_time(time));
        }
        for &(y, pause) in &self.pauses {
            canvas.text("small soft", (columns.server + 8.0, top + y), &format!("⋮ {pause} pass"));
        }
        if let Some((y, time)) = self.done.zip(done) {
            let across = [(columns.client - 4.0, top + y), (columns.server + 4.0, top + y)];
            canvas.add(path("mark", &across).attr("stroke-dasharray", "2 3").empty());
            canvas.text("small strong", (columns.server + 8.0, top + y), &format!("Flight received: {time}"));
        }
    }
}

fn events(rungs: &[LadderPacket], done: Option<Nanos>) -> Vec<(Nanos, Event)> {
    let mut events = Vec::new();
    for (index, rung) in rungs.iter().enumerate() {
        events.push((rung.sent_ms, Event::Leaves(index)));
        // On a path with no delay, a packet must still leave before it arrives.
        events.extend(rung.arrived_ms.map(|time| (time.max(rung.sent_ms + Nanos(1)), Event::Arrives(index))));
    }
    let last = events.iter().map(|&(time, _)| time).max();
    events.extend(done.filter(|&done| Some(done) <= last).map(|done| (done, Event::Done)));
    events.sort();
    events
}

/// Pixels for each nanosecond: `CROSSING` for the quickest packet, and fewer if a slow link would stretch the figure.
fn scale_for(rungs: &[LadderPacket]) -> f64 {
    let quickest = rungs.iter().filter_map(|rung| Some(rung.arrived_ms?.saturating_sub(rung.sent_ms))).min();
    let times: Vec<f64> = events(rungs, None).iter().map(|(time, _)| time.0 as f64).collect();
    let height =
        |scale: f64| -> f64 { times.windows(2).map(|pair| ((pair[1] - pair[0]) * scale).min(LONGEST_PAUSE)).sum() };
    let mut scale = CROSSING / quickest.unwrap_or_default().max(Nanos::micros(100)).0 as f64;
    while height(scale) > ALL_PAUSES {
        scale /= 1.5;
    }
    scale
}

fn short_time(time: Nanos) -> String {
    match time.0 {
        10_000_000_000.. => format!("{:.1} s", time.as_millis() / 1e3),
        1_000_000_000.. => Nanos::millis(time.as_millis().round() as u64).to_string(),
        _ => time.to_string(),
    }
}

impl Event {
    /// A packet's label stands at the server's end of its line, or beside its start if it never got there.
    fn has_label(self, rungs: &[LadderPacket]) -> bool {
        match self {
            Self::Done => true,
            Self::Leaves(index) => is_named(&rungs[index]) && is_labelled_at_start(&rungs[index]),
            Self::Arrives(index) => is_named(&rungs[index]) && !is_labelled_at_start(&rungs[index]),
        }
    }
}

fn is_named(rung: &LadderPacket) -> bool {
    rung.kind != PacketKind::Ack || rung.arrived_ms.is_none()
}

fn is_labelled_at_start(rung: &LadderPacket) -> bool {
    rung.from == Side::Server || rung.arrived_ms.is_none()
}

fn draw_packet(canvas: &mut Canvas, rung: &LadderPacket, columns: Columns, [leaves, arrives]: [f64; 2]) {
    let (from, to) =
        if rung.from == Side::Client { (columns.client, columns.server) } else { (columns.server, columns.client) };
    let end =
        if rung.arrived_ms.is_some() { (to, arrives) } else { (from + (to - from) * 0.4, leaves + CROSSING / 2.0) };
    let (stroke, labels) = (Stroke::of(rung), labels(rung));
    let frame = rung.frame.map_or(String::new(), |frame| format!(", frame {frame}"));
    stroke.draw(
        canvas,
        [(from, leaves), end],
        &format!("{}: {} sent at {}{frame}", labels[0], rung.payload_bytes, rung.sent_ms),
    );
    if !is_named(rung) {
        return;
    }
    let y = if is_labelled_at_start(rung) { leaves } else { arrives };
    let class = match stroke {
        Stroke::Lost | Stroke::Resent => "small alarm",
        Stroke::Control => "small soft",
        Stroke::Server | Stroke::Client => "small",
    };
    let fits = |label: &&String| text_width(label) <= (columns.right - columns.server - 40.0) * 1.1;
    canvas.text(class, (columns.server + 8.0, y), labels.iter().find(fits).unwrap_or(&labels[2]));
    if rung.payload_bytes.0 > 0 {
        canvas.text("small soft end", (columns.right, y), &rung.payload_bytes.0.to_string());
    }
}

/// Such as `s3 Certificate`, with the name that `--drop` takes. The later ones are shorter, for less room.
fn labels(rung: &LadderPacket) -> [String; 3] {
    let content = if rung.carries.is_empty() { rung.kind.to_string() } else { contents(rung) };
    let side = if rung.from == Side::Client { 'c' } else { 's' };
    let ordinal = rung.ordinal.map_or(String::new(), |ordinal| format!("{side}{ordinal} "));
    let lost = if rung.arrived_ms.is_none() { "lost: " } else { "" };
    let resent = rung.resent_by.map_or(String::new(), |reason| format!("{reason}: "));
    let short = match &rung.carries[..] {
        [first, rest @ ..] if !rest.is_empty() => format!("{} +{}", first.message, rest.len()),
        _ => content.clone(),
    };
    let state = [lost, &resent].concat();
    let least = if ordinal.is_empty() && state.is_empty() {
        content.clone()
    } else {
        [&ordinal, state.trim_end_matches([':', ' '])].concat()
    };
    [format!("{ordinal}{state}{content}"), format!("{ordinal}{state}{short}"), least]
}

impl Stroke {
    fn of(rung: &LadderPacket) -> Self {
        match rung {
            LadderPacket { arrived_ms: None, .. } => Self::Lost,
            LadderPacket { resent_by: Some(_), .. } => Self::Resent,
            LadderPacket { kind: PacketKind::Data, from: Side::Server, .. } => Self::Server,
            LadderPacket { kind: PacketKind::Data, from: Side::Client, .. } => Self::Client,
            _ => Self::Control,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Server => "server's data",
            Self::Client => "client's data",
            Self::Control => "ACK or control",
            Self::Resent => "sent again",
            Self::Lost => "lost",
        }
    }

    /// A line that ends in an arrowhead, or in a cross where the packet was lost.
    fn draw(self, canvas: &mut Canvas, [start, (x, y)]: [Point; 2], tip: &str) {
        let (class, dashes) = match self {
            Self::Server => ("packet s0", "none"),
            Self::Client => ("packet s2", "none"),
            Self::Control => ("s6", "3 2"),
            Self::Resent => ("packet s4", "5 3"),
            Self::Lost => ("packet s4", "none"),
        };
        let angle = (y - start.1).atan2(x - start.0);
        let back = |turn: f64| (x - 6.0 * (angle + turn).cos(), y - 6.0 * (angle + turn).sin());
        let end = match self {
            Self::Control => Vec::new(),
            Self::Lost => vec![(x - 4.0, y - 4.0), (x + 4.0, y + 4.0), (x, y), (x + 4.0, y - 4.0), (x - 4.0, y + 4.0)],
            _ => vec![back(0.4), (x, y), back(-0.4)],
        };
        canvas.add(path(class, &[start, (x, y)]).attr("stroke-dasharray", dashes).with([tag("title").text(tip)]));
        if !end.is_empty() {
            canvas.line(class, &end);
        }
    }
}
