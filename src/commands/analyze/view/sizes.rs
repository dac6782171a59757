//! The evidence: bytes by field, flights, segments and compression.

use crate::{
    base::{
        text::{or_dash, thousands},
        units::Bytes,
    },
    explain::Proposal,
    model::network::Transport,
    output::{Block, Medium, Table, cells, or_never},
    tasks::analyze::report::{Analysis, Delivery, FieldSizes, Figures, FlightSizes},
};

/// A longer bar of segments would push the table off the screen.
const LONGEST_BAR: usize = 30;

/// Figures with their heading.
pub(super) struct TitledFigures<'a> {
    pub(super) title: String,
    pub(super) figures: &'a Figures,
}

/// The chain, after its baseline if it has one.
pub(super) fn columns(analysis: &Analysis) -> Vec<TitledFigures<'_>> {
    let before = analysis.baseline.iter().map(|figures| (format!("before: {}", figures.chain.algorithms), figures));
    let when = if analysis.baseline.is_some() { "after: " } else { "" };
    let after = (format!("{when}{}", analysis.figures.chain.algorithms), &analysis.figures);
    before.chain([after]).map(|(title, figures)| TitledFigures { title, figures }).collect()
}

/// Where the bytes go in each certificate.
pub(super) fn certificates(columns: &[TitledFigures]) -> Table {
    let fields = FieldSizes::default().parts().map(|(label, _)| label.replace("extensions", "ext."));
    let mut table = Table::titled("Certificate bytes").words(["role", "key"]).figures(["total"]).figures(fields);
    let all = columns.iter().flat_map(|column| column.figures.chain.certificates.iter().map(move |it| (column, it)));
    for (column, certificate) in all {
        let when = column.title.split_once(": ").map(|(when, _)| format!("{when}: ")).unwrap_or_default();
        let labels =
            [when + &shortened(&certificate.subject), certificate.role.to_string(), certificate.key_algorithm.clone()];
        let parts = certificate.fields.parts().map(|(_, bytes)| bytes);
        let sizes = [certificate.der_bytes].into_iter().chain(parts).map(|bytes| thousands(bytes.0));
        table.row(labels.into_iter().chain(sizes));
    }
    table
}

fn shortened(name: &str) -> String {
    const MOST: usize = 40;
    match name.char_indices().nth(MOST) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.into(),
    }
}

/// The columns side by side, from the Certificate message to the time.
pub(super) fn comparison(columns: &[TitledFigures], medium: Medium) -> Table {
    let mut table = Table::titled("Handshake").figures(columns.iter().map(|column| &column.title));
    let mut row = |label: &str, cell: fn(&Figures) -> String| {
        table.row([label.into()].into_iter().chain(columns.iter().map(|column| cell(column.figures))));
    };
    let any = |holds: fn(&Figures) -> bool| columns.iter().any(|column| holds(column.figures));
    row("ClientHello", |figures| figures.handshake.client_hello_bytes.to_string());
    row("Certificate message", |figures| figures.chain.certificate_message_bytes.to_string());
    if any(|figures| figures.chain.staple_bytes > Bytes::ZERO) {
        row("of that, OCSP staple", |figures| figures.chain.staple_bytes.to_string());
    }
    row("server flight", |figures| figures.handshake.server_flight_bytes.to_string());
    row("client flight", |figures| figures.handshake.client_flight_bytes.to_string());

    if any(|figures| figures.transport.amplification.is_some()) {
        row("in datagrams, with headers", |figures| or_dash(figures.transport.amplification.map(|it| it.flight_bytes)));
        row("amplification limit", |figures| or_dash(figures.transport.amplification.map(|it| it.budget_bytes)));
        row("margin", |figures| or_dash(figures.transport.amplification.map(|it| signed_bytes(it.margin_bytes))));
    }
    let noun = columns.first().map_or("packet", |column| column.figures.transport.protocol.packet());
    let count = |figures: &Figures| thousands(figures.transport.server_segment_sizes.len() as u64);
    if any(|figures| figures.transport.protocol == Transport::EapTls) {
        row("Access-Requests", |figures| or_dash(figures.transport.round_trips));
        row("until the Access-Accept", |figures| or_never(figures.transport.handshake_ms));
        return table;
    }
    row(&format!("{noun}s"), if medium == Medium::Terminal { |figures| bar(&figures.transport) } else { count });
    row("smallest initcwnd that fits", |figures| or_dash(figures.transport.smallest_initcwnd));
    row("round trips", |figures| or_dash(figures.transport.all_round_trips()));
    if any(|figures| figures.transport.waits_for_client()) {
        row("of those, for the client's chain", |figures| figures.transport.client_chain_round_trips.to_string());
    }
    row("headroom", |figures| or_dash(figures.transport.headroom()));
    row("server's Finished received", |figures| or_never(figures.transport.handshake_ms));
    row("client's Finished received", |figures| or_never(figures.transport.complete_ms));
    table
}

/// A mark for each segment, with a `|` where the window ends, and their number.
fn bar(delivery: &Delivery) -> String {
    let (count, window) = (delivery.server_segment_sizes.len(), delivery.initcwnd.0 as usize);
    if count > LONGEST_BAR || delivery.protocol == Transport::Quic {
        return thousands(count as u64);
    }
    let beyond = if count > window { format!("|{}", "#".repeat(count - window)) } else { String::new() };
    format!("{}{beyond} {count}", "#".repeat(count.min(window)))
}

pub(super) fn signed_bytes(bytes: i64) -> String {
    format!("{}{}", if bytes < 0 { "-" } else { "" }, Bytes(bytes.unsigned_abs()))
}

pub(super) fn compression(figures: &Figures) -> Table {
    let packets = format!("{}s", figures.transport.protocol.packet());
    let mut table = Table::titled("Compression").figures(["message", "saves", "share", &packets, "round trips"]);
    for row in &figures.compression {
        table.row([
            row.algorithm.to_string(),
            row.message_bytes.to_string(),
            signed_bytes(row.saved_bytes),
            format!("{:.1}%", row.saved_percent),
            or_dash(Some(row.saved_segments).filter(|_| row.supported)),
            or_dash(row.saved_round_trips.filter(|_| row.supported)),
        ]);
    }
    let (random, message) = (figures.chain.incompressible_bytes, figures.chain.certificate_message_bytes);
    let share = random.0 as f64 * 100.0 / message.0 as f64;
    table.note(format!("Keys and signatures are {random} of {message} ({share:.0}%), and do not compress."));
    if figures.compression.iter().any(|row| !row.supported) {
        table.note("A dash: this stack cannot send that algorithm.");
    }
    table
}

/// What goes further than RFC 8879.
pub(super) fn smaller(analysis: &Analysis) -> Vec<Block> {
    let mut ways = Table::titled("If both ends had")
        .words(["standing"])
        .figures(["hello", "flight", "round trips"])
        .words(["try it"]);
    for fix in analysis.remedies.iter().flat_map(|remedies| &remedies.smaller_chains) {
        let Proposal { title, standing, flags, .. } = &fix.proposal;
        ways.row(cells![
            title,
            standing,
            fix.client_hello_bytes,
            fix.server_flight_bytes,
            or_dash(fix.all_round_trips()),
            flags.join(" ")
        ]);
    }
    let mut shares = Table::titled("Merkle Tree Certificates").figures(["clients", "flight", "round trips", "time"]);
    if let Some(tree) = &analysis.merkle_tree {
        for it in &tree.shares {
            shares.row(cells![
                it.certificate,
                it.clients_percent,
                it.server_flight_bytes,
                or_dash(it.round_trips),
                or_never(it.handshake_ms)
            ]);
        }
        shares.note(format!(
            "{} of clients take more round trips than today. The mean time is {}.",
            tree.slower_percent,
            or_never(tree.mean_handshake_ms)
        ));
    }
    vec![ways.block(), shares.block()]
}

/// Each flight as messages, and as records and writes where it has several.
pub(super) fn flights(figures: &Figures) -> Block {
    let flights = figures.handshake.flights.iter().filter(|flight| !flight.messages.is_empty());
    Block::Remarks(
        flights.map(|flight| (format!("{}  {:>9}", flight.from, flight.bytes).into(), parts(flight).into())).collect(),
    )
}

fn parts(flight: &FlightSizes) -> String {
    let messages = folded(flight.messages.iter().map(|it| format!("{} {}", it.name, it.bytes)));
    let is_cut = flight.write_sizes.len() > 1 || flight.record_sizes.len() > 2;
    let cuts = [("records", &flight.record_sizes), ("writes", &flight.write_sizes)];
    let cuts = cuts
        .into_iter()
        .filter(|(_, sizes)| is_cut && !sizes.is_empty())
        .map(|(label, sizes)| format!("; {label} {}", folded(sizes.iter().map(|size| thousands(size.0))).join(" + ")));
    cuts.fold(messages.join(", "), |text, cut| text + &cut)
}

/// Three or more equal items in a row stand once, with their count.
fn folded(items: impl Iterator<Item = String>) -> Vec<String> {
    let items: Vec<String> = items.collect();
    let run = |run: &[String]| match run.len() {
        ..3 => run.to_vec(),
        count => vec![format!("{} ×{}", run[0], thousands(count as u64))],
    };
    items.chunk_by(|a, b| a == b).flat_map(run).collect()
}
