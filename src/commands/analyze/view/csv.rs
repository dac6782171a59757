//! A row for each chain. A column's name and place stay; new ones are added at the end.

use std::io;

use crate::{
    base::{text::spreadsheet_cell, units::Nanos},
    model::network::Side,
    tasks::analyze::report::{Analysis, BadSource, Figures},
};

type CsvField = fn(&Analysis) -> Option<String>;

/// What follows `source` and `error`.
const COLUMNS: [(&str, CsvField); 37] = [
    ("subject", |it| it.figures.chain.leaf().map(|leaf| spreadsheet_cell(&leaf.subject))),
    ("algorithms", |it| Some(spreadsheet_cell(&it.figures.chain.algorithms))),
    ("certificates", |it| Some(it.figures.chain.certificates.len().to_string())),
    ("certificate_message_bytes", |it| Some(it.figures.chain.certificate_message_bytes.0.to_string())),
    ("zlib_bytes", |it| compressed(it, "zlib")),
    ("brotli_bytes", |it| compressed(it, "brotli")),
    ("zstd_bytes", |it| compressed(it, "zstd")),
    ("server_flight_bytes", |it| flight(&it.figures)),
    ("server_segments", |it| segments(&it.figures)),
    ("smallest_initcwnd", |it| it.figures.transport.smallest_initcwnd.map(|window| window.to_string())),
    ("round_trips", |it| round_trips(&it.figures)),
    ("handshake_ms", |it| millis(it.figures.transport.handshake_ms)),
    ("complete_ms", |it| millis(it.figures.transport.complete_ms)),
    ("quic_round_trips", |it| it.quic.as_ref()?.round_trips.map(|trips| trips.to_string())),
    ("baseline_algorithms", |it| Some(spreadsheet_cell(&it.baseline.as_ref()?.chain.algorithms))),
    ("baseline_server_flight_bytes", |it| flight(it.baseline.as_ref()?)),
    ("baseline_server_segments", |it| segments(it.baseline.as_ref()?)),
    ("baseline_round_trips", |it| round_trips(it.baseline.as_ref()?)),
    ("baseline_handshake_ms", |it| millis(it.baseline.as_ref()?.transport.handshake_ms)),
    ("connection_ip_bytes", |it| Some(it.connection.as_ref()?.asked.ip_bytes.0.to_string())),
    ("ip_bytes_per_month", |it| Some(it.connection.as_ref()?.asked.ip_bytes_per_month?.0.to_string())),
    ("findings", |it| Some(super::fleet::codes(it).join(" "))),
    ("gate", |it| Some(if it.gate.as_ref()?.passed { "passed" } else { "failed" }.into())),
    ("headroom_bytes", |it| Some(it.figures.transport.headroom_bytes?.0.to_string())),
    ("excess_bytes", |it| Some(it.figures.transport.excess_bytes?.0.to_string())),
    ("connects", |it| it.connects.map(|connects| connects.to_string())),
    ("failing_clients", |it| {
        Some(
            it.clients
                .iter()
                .filter(|row| row.connects == Some(false))
                .map(|row| row.name.as_str())
                .collect::<Vec<_>>()
                .join(" "),
        )
    }),
    ("server_version", |it| Some(it.server.as_ref()?.version.clone())),
    ("server_group", |it| it.server.as_ref()?.group.clone()),
    ("post_quantum_key_exchange", |it| Some(it.server.as_ref()?.post_quantum_key_exchange.to_string())),
    ("post_quantum_authentication", |it| Some(it.server.as_ref()?.post_quantum_authentication.to_string())),
    ("client_chain_round_trips", |it| of_client_chain(&it.figures)),
    ("baseline_client_chain_round_trips", |it| of_client_chain(it.baseline.as_ref()?)),
    ("client", |it| Some(spreadsheet_cell(&it.programs[Side::Client]))),
    ("server", |it| Some(spreadsheet_cell(&it.programs[Side::Server]))),
    ("refused_by", |it| it.refused_by.map(|side| side.to_string())),
    ("reason", |it| it.reason.as_deref().map(spreadsheet_cell)),
];

/// An input that gave no result has a row too, with only its `source` and `error`.
pub(crate) fn csv(chains: &[Analysis], errors: &[BadSource], out: &mut dyn io::Write) -> io::Result<()> {
    let header = ["source", "error"].into_iter().chain(COLUMNS.map(|(name, _)| name)).map(String::from).collect();
    let row = |source: &str, error: &str, cells: [String; COLUMNS.len()]| {
        [source, error].map(spreadsheet_cell).into_iter().chain(cells).collect()
    };
    let results = chains.iter().map(|it| row(&it.source, "", COLUMNS.map(|(_, cell)| cell(it).unwrap_or_default())));
    let errors = errors.iter().map(|error| row(&error.source, &error.message, COLUMNS.map(|_| String::new())));
    crate::output::csv::write([header].into_iter().chain(results).chain(errors), out)
}

fn compressed(analysis: &Analysis, algorithm: &str) -> Option<String> {
    let row = analysis.figures.compression.iter().find(|row| row.algorithm.name() == algorithm)?;
    Some(row.message_bytes.0.to_string())
}

fn flight(figures: &Figures) -> Option<String> {
    Some(figures.handshake.server_flight_bytes.0.to_string())
}

fn segments(figures: &Figures) -> Option<String> {
    Some(figures.transport.server_segment_sizes.len().to_string())
}

fn round_trips(figures: &Figures) -> Option<String> {
    figures.transport.round_trips.map(|trips| trips.to_string())
}

fn of_client_chain(figures: &Figures) -> Option<String> {
    figures.transport.round_trips.map(|_| figures.transport.client_chain_round_trips.to_string())
}

fn millis(time: Option<Nanos>) -> Option<String> {
    time.map(|time| time.as_millis().to_string())
}
