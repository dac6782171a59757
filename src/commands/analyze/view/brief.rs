//! The report on one screen: whether it connects, what it costs, what to do, and what was assumed.

use super::{connection, fleet, sizes::TitledFigures};
use crate::{
    base::text::{Origin, counted, or_dash, thousands},
    explain::{Finding, Fix, Severity, Standing},
    model::network::Transport,
    output::{Block, Document, Medium, SCREEN_LINES, Table, Text, Tone, cells, or_never},
    scenario::Key,
    tasks::analyze::report::{Analysis, Assumption, Delivery, Figures, Fleet, Gate},
    tls::App,
};

const MAX_FIXES: usize = 4;
const MAX_FAILURES: usize = 6;

pub(crate) fn brief(analysis: &Analysis) -> Document {
    let mut document = Document::on_one_screen(2 * MAX_FIXES, |room| {
        let (verdict, lead) = super::opening(analysis);
        let body = vec![
            super::gate(analysis.gate.as_ref()),
            super::changes(analysis, room > 0),
            super::programs::probes(analysis).block(),
            costs(&super::sizes::columns(analysis), Some(analysis), room > 0).block(),
            Block::paragraphs(analysis.random_trial.as_ref().filter(|_| shows_trial(analysis))),
            findings(&analysis.findings, room / 2),
            advice(analysis, room.div_ceil(2).max(1)),
            closing(&analysis.assumptions),
        ];
        let lead = lead.into_iter().take(analysis.conditions.len() + 2 + room).collect();
        Document { subject: analysis.source.clone(), verdict, lead, body, ..Document::default() }
    });
    document.body.extend(super::packets(analysis, Medium::Terminal, ""));
    document
}

/// Whether a random trial was asked for, or gives some of the rows.
fn shows_trial(analysis: &Analysis) -> bool {
    let is_chosen = analysis.figures.transport.trial.is_some_and(|draw| (draw.seed, draw.number) != (0, 0));
    is_chosen || analysis.ladder.is_some() || analysis.connection.is_some()
}

pub(crate) fn brief_fleet(fleet: &Fleet) -> Document {
    // The rows of a longer list tell the same.
    let gate = fleet.gate.as_ref().map(|gate| {
        let more = gate.failures.len().checked_sub(MAX_FAILURES + 1).map(|more| format!("and {} more", more + 1));
        Gate { failures: gate.failures.iter().take(MAX_FAILURES).cloned().chain(more).collect(), ..gate.clone() }
    });
    let whole = |chains: Vec<Block>| Document {
        subject: fleet::subject(fleet),
        verdict: (&fleet.verdict).into(),
        lead: fleet::lead(fleet),
        body: [vec![super::gate(gate.as_ref())], chains, vec![closing(&fleet.assumptions)]].concat(),
        ..Document::default()
    };
    let Some(largest) = fleet.chains.last().filter(|_| fleet.built_in) else {
        return Document::on_one_screen(SCREEN_LINES, |rows| {
            whole(vec![fleet::worst_rows(fleet, rows.max(1)).block()])
        });
    };
    let verdicts = fleet.chains.iter().map(|it| super::outcome(it).0.on(&it.verdict));
    let verdicts = Block::paragraphs(verdicts.chain(largest.asides().take(1).map(Text::from)));
    let costs = costs(&fleet::columns(fleet), None, true).block();
    Document::on_one_screen(MAX_FIXES, |room| whole(vec![verdicts.clone(), costs.clone(), advice(largest, room)]))
}

/// With `explains`, each term of the field has its meaning beside it. `own` is the last column's analysis.
fn costs(columns: &[TitledFigures], own: Option<&Analysis>, explains: bool) -> Table {
    let mut table = Table::titled("").figures(columns.iter().map(|column| &column.title)).words([""]);
    let Some(last) = columns.last().map(|column| &column.figures.transport) else { return table };
    let mut row = |label: &str, cell: &dyn Fn(&Figures) -> String, meaning: &str| {
        let cells = columns.iter().map(|column| cell(column.figures).into());
        table.row([label.into()].into_iter().chain(cells).chain(explains.then(|| Tone::Faint.on(meaning))));
    };

    row("server's flight", &|it| it.handshake.server_flight_bytes.to_string(), "ServerHello through Finished");
    let is_late = columns.iter().any(|column| column.figures.transport.waits_for_client());
    match last.protocol {
        Transport::EapTls => {
            row("client's flight", &|it| it.handshake.client_flight_bytes.to_string(), "its answer to that");
            row("requests", &|it| or_dash(it.transport.round_trips), "a round trip each");
        }
        Transport::Tcp | Transport::Quic => {
            row("packets", &|it| thousands(it.transport.server_segment_sizes.len() as u64), &first_limit(last));
            if is_late {
                row(
                    "client's flight",
                    &|it| it.handshake.client_flight_bytes.to_string(),
                    "its answer, with its chain",
                );
            }
            let of_client = last
                .waits_for_client()
                .then(|| format!("; the client's chain costs {}", last.client_chain_round_trips));
            let least = format!("the least is {}{}", last.least_round_trips, of_client.unwrap_or_default());
            row("round trips", &|it| or_dash(it.transport.all_round_trips()), &least);
            row("headroom", &|it| or_dash(it.transport.headroom()), headroom_meaning(last, is_late));
        }
    }
    let lossless = last.trial.map(|_| "without loss");
    let meaning = Vec::from_iter(is_late.then_some("until the server is done").into_iter().chain(lossless)).join(", ");
    row("time", &|it| or_never(it.transport.lossless_ms(is_late)), &meaning);
    for (label, value, meaning) in own.into_iter().flat_map(extras) {
        let before = vec![Text::default(); columns.len() - 1];
        table.row([cells![label], before, cells![value, Tone::Faint.on(meaning)]].concat());
    }
    table
}

fn headroom_meaning(delivery: &Delivery, has_two_chains: bool) -> &'static str {
    match (delivery.excess_bytes, has_two_chains) {
        (None, false) => "before another round trip",
        (None, true) => "before the server's chain costs another",
        (Some(_), false) => "for the fewest round trips",
        (Some(_), true) => "in the server's chain, for the fewest",
    }
}

fn first_limit(delivery: &Delivery) -> String {
    match delivery.amplification {
        Some(limit) => format!("{} may leave before the client answers (the amplification limit)", limit.budget_bytes),
        None => format!("{} may leave before the first ACK (the initial window)", delivery.initcwnd),
    }
}

/// The rows that only some flags bring, each with its value and a remark.
fn extras(analysis: &Analysis) -> Vec<(&'static str, String, String)> {
    let mut rows = Vec::new();
    if let Some(eap) = &analysis.eap {
        let tightest =
            |unit| eap.margins.iter().filter(|it| it.unit == unit).min_by_key(|it| it.limit as i64 - it.needed as i64);
        for it in ["B", "requests"].into_iter().filter_map(tightest) {
            let side = if it.needed > it.limit { "too many" } else { "left" };
            let margin = format!("{} {} {side}", thousands(it.limit.abs_diff(it.needed)), it.unit);
            rows.push(("headroom", margin, format!("{}, on {}", it.program, it.of)));
        }
    }
    if let Some(costs) = analysis.connection.as_ref().filter(|costs| costs.asked.response_ms.is_none()) {
        rows.push(("a connection", "fails".into(), format!("after {}", costs.asked.ip_bytes)));
    } else if let Some(costs) = &analysis.connection {
        let range = costs.asked.response_ms_range.filter(|[least, most]| least < most);
        let range = range.map(|[least, most]| format!("{least} to {most}, depending on the timers"));
        rows.push(("to the response", or_never(costs.asked.response_ms), range.unwrap_or_default()));
        let resumed = costs.resumed.as_ref().map(|resumed| format!("{} resumed", resumed.ip_bytes));
        rows.push(("a connection", costs.full.ip_bytes.to_string(), resumed.unwrap_or_default()));
        rows.extend(costs.asked.ip_bytes_per_month.map(|bytes| ("a month", connection::volume(bytes), String::new())));
    }
    for device in analysis.compute.iter().flat_map(|compute| &compute.devices) {
        let energy =
            device.energy_estimate.total_mj.map(|energy| format!(", about {energy} in all")).unwrap_or_default();
        rows.push(("compute", device.compute_ms.to_string(), format!("at the {}{energy}", device.side)));
    }
    if let Some(tree) = &analysis.merkle_tree {
        rows.push((
            "Merkle trees",
            or_never(tree.mean_handshake_ms),
            format!("on average; {} get slower", tree.slower_percent),
        ));
    }
    rows
}

/// Errors and warnings.
fn findings(findings: &[Finding], most: usize) -> Block {
    let serious = findings.iter().filter(|it| it.severity != Severity::Info).cloned().collect();
    Block::section("What is wrong", crate::commands::fixes::gravest(serious, most))
}

/// The mildest fixes. Those that keep the security level and can be had today come first.
fn advice(analysis: &Analysis, most: usize) -> Block {
    let Some(remedies) = &analysis.remedies else { return Block::paragraphs(None::<Text>) };
    let mut fixes: Vec<&Fix> = remedies.only_for_other_clients().iter().chain(&remedies.fixes).collect();
    // The common clients are the web's, and seldom visit a broker.
    let connects = analysis.connects == Some(true);
    let is_broker = connects && analysis.connection.as_ref().is_some_and(|costs| costs.app == App::Mqtt);
    let is_second_chain = |fix: &Fix| fix.proposal.flags.iter().any(|flag| *flag == Key::SecondChain.to_string());
    let is_aside = |fix: &Fix| is_broker && is_second_chain(fix);
    fixes.retain(|fix| !is_second_chain(fix) || !connects || analysis.shut_out().next().is_some());
    // A root is installed before anything else is done.
    let is_root = |fix: &Fix| fix.proposal.flags.iter().step_by(2).all(|flag| flag.ends_with("-trust"));
    fixes.sort_by_key(|fix| {
        (!is_root(fix), fix.proposal.standing != Standing::Shipping, is_aside(fix), fix.proposal.lowers_security)
    });
    let step = |(number, fix): (usize, &&Fix)| {
        let proposal = &fix.proposal;
        let standing = (proposal.standing != Standing::Shipping).then(|| format!(" ({})", proposal.standing));
        let text =
            Tone::Strong.on(&proposal.title).then(standing.unwrap_or_default()).then(format!(": {}.", fix.effect));
        // The last caveat is the gravest.
        let caveat = proposal.caveats.last().map(|caveat| format!(" {caveat}")).unwrap_or_default();
        let is_unsaid = proposal.lowers_security && !caveat.contains("security");
        let risks = format!("{}{caveat}", if is_unsaid { " Lowers security." } else { "" });
        let flags = (!proposal.flags.is_empty()).then(|| format!(" Try {}", proposal.flags.join(" ")));
        (format!("{}.", number + 1).into(), text.then(risks).then(Tone::Faint.on(flags.unwrap_or_default())))
    };
    let is_hopeless = fixes.is_empty() && !remedies.not_enough.is_empty();
    let tried = counted(remedies.not_enough.len() as u64, "change");
    let none = Block::paragraphs(is_hopeless.then(|| format!("None of the {tried} that were tried is enough.")));
    let mut steps: Vec<(Text, Text)> = fixes.iter().take(most).enumerate().map(step).collect();
    let others = steps.split_off(steps.len().min(1));
    let setting = fixes.first().and_then(|fix| fix.proposal.settings.first()).map(crate::commands::fixes::setting);
    let is_plain = |fix: &&&Fix| fix.proposal.standing == Standing::Shipping && !fix.proposal.lowers_security;
    let further =
        Vec::from_iter(fixes.iter().skip(most).filter(is_plain).take(2).map(|fix| fix.proposal.title.as_str()));
    let further = Block::paragraphs((!further.is_empty()).then(|| format!("Also: {}", further.join("; "))));
    Block::section(
        "What to do",
        [Block::Remarks(steps), Block::Settings(Vec::from_iter(setting)), Block::Remarks(others), further, none],
    )
}

fn closing(assumptions: &[Assumption]) -> Block {
    let is_shown = |it: &&Assumption| match it.origin {
        Origin::Measured | Origin::Inferred => true,
        Origin::Assumed => it.matters,
        Origin::Given => false,
    };
    let inputs: Vec<_> = assumptions.iter().filter(is_shown).map(|it| (it.origin, it.text.clone())).collect();
    let mut terms = Block::origins(&inputs);
    terms.push(("More".into(), "--verbose shows every fix and figure; --html FILE writes a page".into()));
    Block::Terms(terms)
}
