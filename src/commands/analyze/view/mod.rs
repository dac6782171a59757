//! One chain as a document: the verdict, what to do, the evidence, and what was assumed.

mod brief;
mod compute;
mod connection;
mod csv;
mod eap;
mod figures;
mod fleet;
mod programs;
mod sizes;

pub(crate) use brief::{brief, brief_fleet};
pub(crate) use csv::csv;
pub(crate) use fleet::fleet;

use crate::{
    base::{text::or_dash, units::Nanos},
    commands::{fixes, sweep::view},
    explain::Severity,
    output::{
        Block, Document, Medium, Stat, Table, Text, Tone, cells,
        figure::{
            Caption,
            ladder::{HOW_TO_READ, Panel, draw},
        },
        ladder, or_never,
    },
    tasks::analyze::report::{Analysis, Assumption, Figures, Gate},
};

pub(crate) fn analysis(analysis: &Analysis, medium: Medium) -> Document {
    let (columns, own) = (sizes::columns(analysis), &analysis.figures);
    let (verdict, lead) = opening(analysis);
    let mut body = vec![
        gate(analysis.gate.as_ref()),
        headline_figures(analysis),
        changes(analysis, true),
        medium.figure(|| figures::flight(&columns)),
        sizes::comparison(&columns, medium).block(),
        Block::paragraphs(analysis.random_trial.as_ref().map(|it| Tone::Faint.on(it))),
    ];
    body.extend(analysis.eap.iter().flat_map(eap::blocks));
    body.push(Block::chapter("Who connects", programs::blocks(analysis)));
    body.extend(advice(analysis));
    body.extend([
        medium.aside(
            "Where the bytes go",
            vec![medium.figure(|| figures::fields(&columns)), sizes::certificates(&columns).block()],
        ),
        medium.aside("Compression", vec![medium.figure(|| figures::compression(own)), sizes::compression(own).block()]),
        medium.aside("Smaller chains", sizes::smaller(analysis)),
        Block::Folded("Messages".into(), vec![Block::section("Flights", [sizes::flights(own)])]),
    ]);
    body.extend(extras(analysis, medium, "").into_iter().chain([assumptions(&analysis.assumptions)]));

    Document {
        command: "analyze",
        subject: analysis.source.clone(),
        verdict,
        badges: [outcome(analysis)]
            .into_iter()
            .map(|(tone, words)| tone.on(words))
            .chain(gate_badge(analysis.gate.as_ref()))
            .collect(),
        lead,
        body,
    }
}

/// The first sentence, and those that follow it. Under loss no one trial tells the story, so percentiles do.
fn opening(analysis: &Analysis) -> (Text, Vec<Text>) {
    let (tone, asides) = (outcome(analysis).0, analysis.asides().map(Text::from));
    let Some(latency) = analysis.latency.as_ref().filter(|_| analysis.connects == Some(true)) else {
        return (tone.on(&analysis.verdict), asides.collect());
    };
    let [median, high, highest] = [0, 1, 2].map(|index| match latency.handshake.estimates[index].time {
        Some(time) => format!("take over {}", Nanos::millis(time.as_millis() as u64).max(time.min(Nanos::millis(1)))),
        None => "fail".into(),
    });
    let median = latency.handshake.estimates[0].time.map_or(median, |time| format!("take at most {time}"));
    let name = &analysis.figures.chain.algorithms;
    let spread = format!("On this path half of the handshakes with {name} {median}, 5% {high} and 1% {highest}.");
    (tone.on(spread), [format!("Without loss, {}", analysis.verdict).into()].into_iter().chain(asides).collect())
}

fn outcome(analysis: &Analysis) -> (Tone, &'static str) {
    let fails = analysis.findings.iter().any(|finding| finding.severity == Severity::Error);
    match (fails, analysis.fits) {
        _ if analysis.connects == Some(false) => (Tone::Bad, "does not connect"),
        _ if analysis.connects.is_none() => (Tone::Warning, "unknown"),
        (true, _) => (Tone::Bad, "can fail"),
        (false, false) => (Tone::Warning, "does not fit"),
        (false, true) => (Tone::Good, "fits"),
    }
}

fn headline_figures(analysis: &Analysis) -> Block {
    let stat = |label, value: fn(&Figures) -> String, otherwise: String| {
        let before = analysis.baseline.as_ref().map(|baseline| format!("before: {}", value(baseline)));
        Stat { label, value: value(&analysis.figures), note: before.unwrap_or(otherwise) }
    };
    let Figures { chain, transport, .. } = &analysis.figures;
    Block::Stats(vec![
        stat("Handshake", |figures| or_never(figures.transport.lossless_handshake_ms), "without loss".into()),
        stat(
            "Round trips",
            |figures| or_dash(figures.transport.all_round_trips()),
            format!("the least is {}", transport.least_round_trips),
        ),
        stat(
            "Server's reply (its flight)",
            |figures| figures.handshake.server_flight_bytes.to_string(),
            transport.packets(),
        ),
        stat(
            "Certificate message",
            |figures| figures.chain.certificate_message_bytes.to_string(),
            chain.algorithms.clone(),
        ),
    ])
}

/// Without `has_room`, only those for the worse.
fn changes(analysis: &Analysis, has_room: bool) -> Block {
    let mut table = Table::titled("Since the baseline").words(["before", "now", ""]);
    for it in analysis.changes.iter().flatten().filter(|it| has_room || it.is_regression) {
        table.row(cells![&it.what, &it.before, &it.after, Tone::Bad.on(if it.is_regression { "worse" } else { "" })]);
    }
    let is_same = analysis.changes.as_ref().is_some_and(Vec::is_empty);
    Block::chapter(
        "What changed",
        [table.block(), Block::paragraphs(is_same.then_some("Nothing has changed since the baseline."))],
    )
}

/// Findings and fixes.
fn advice(analysis: &Analysis) -> Vec<Block> {
    let remedies = analysis.remedies.iter().flat_map(|remedies| {
        [
            fixes::table("For the clients that fail", remedies.only_for_other_clients(), fixes::how).block(),
            fixes::table("Fixes, mildest first", &remedies.fixes, fixes::how).block(),
            fixes::table("Not enough", &remedies.not_enough, |_| Vec::new()).block(),
            Block::Terms(remedies.untried.iter().map(|why| ("not tried".into(), why.clone())).collect()),
        ]
    });
    vec![Block::section("Findings", [fixes::findings(&analysis.findings)]), Block::chapter("Fixes", remedies)]
}

/// The parts that only some flags bring. `suffix` keeps their figures' ids apart where a page has several chains.
fn extras(analysis: &Analysis, medium: Medium, suffix: &str) -> [Block; 4] {
    let latency = analysis.latency.iter().filter(|_| medium == Medium::Page);
    [
        Block::chapter(
            "Under loss",
            latency.flat_map(|latency| view::distribution(latency, &format!("latency{suffix}"))),
        ),
        Block::chapter("What a connection costs", analysis.connection.as_deref().map(connection::cost)),
        Block::chapter(
            "Compute and energy",
            analysis.compute.iter().flat_map(|report| compute::blocks(report, medium, suffix)),
        ),
        Block::chapter("Packet by packet", packets(analysis, medium, suffix)),
    ]
}

fn packets(analysis: &Analysis, medium: Medium, suffix: &str) -> Option<Block> {
    let (packets, Figures { chain, transport, .. }) = (analysis.ladder.as_ref()?, &analysis.figures);
    if medium != Medium::Page {
        return Some(ladder::table(packets).block());
    }
    let trial = transport.trial.map_or(String::new(), |draw| format!(", seed {} and trial {}", draw.seed, draw.number));
    let title = format!("{}: {}{trial}", chain.algorithms, transport.packets());
    let caption = Caption { id: &format!("ladder{suffix}"), title: "The handshake, as modelled", note: HOW_TO_READ };
    Some(Block::Figure(draw(&caption, &[Panel { title, ladder: packets, done: transport.handshake_ms }])))
}

fn gate_badge(gate: Option<&Gate>) -> Option<Text> {
    gate.map(|gate| if gate.passed { Tone::Good.on("gate passed") } else { Tone::Bad.on("gate failed") })
}

fn gate(gate: Option<&Gate>) -> Block {
    match gate {
        Some(gate) if gate.passed => {
            let caveat = gate.caveat().map(|caveat| format!(" It {caveat}."));
            Block::paragraphs([Tone::Good
                .on("Gate passed.")
                .then(caveat.unwrap_or_default())
                .then(format!(" {}", gate.scope()))])
        }
        _ => {
            let failures = gate.iter().flat_map(|gate| &gate.failures).map(|why| (Tone::Bad.on("Failed:"), why.into()));
            let waived = gate.filter(|gate| !gate.waived.is_empty()).map(Gate::scope);
            Block::section("Gate failed", [Block::Remarks(failures.collect()), Block::paragraphs(waived)])
        }
    }
}

fn assumptions(assumptions: &[Assumption]) -> Block {
    let inputs: Vec<_> = assumptions.iter().map(|input| (input.origin, input.text.clone())).collect();
    Block::chapter("Assumptions", [Block::by_origin(&inputs)])
}
