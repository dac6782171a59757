//! A row for each handshake. An empty cell is unknown.

use std::io;

use crate::{
    base::{
        text::spreadsheet_cell,
        units::{Bytes, Nanos},
    },
    explain::Code,
    output::csv::{self, known, millis},
    tasks::replay::report::{CapturedHandshake, Replay},
};

type CsvColumn = (&'static str, fn(&CapturedHandshake) -> String);

const COLUMNS: &[CsvColumn] = &[
    ("transport", |entry| entry.transport.to_string()),
    ("stream", |entry| entry.stream.to_string()),
    ("first_frame", |entry| entry.first_frame.to_string()),
    ("started_ms", |entry| millis(Some(entry.started_ms))),
    ("client", |entry| entry.client.to_string()),
    ("server", |entry| entry.server.to_string()),
    ("sni", |entry| entry.tls.sni.as_deref().map(spreadsheet_cell).unwrap_or_default()),
    ("ending", |entry| entry.ending.to_string()),
    ("version", |entry| known(entry.tls.version)),
    ("cipher_suite", |entry| known(entry.tls.cipher_suite_name.as_ref())),
    ("group", |entry| known(entry.tls.group_name.as_ref())),
    ("signature_scheme", |entry| known(entry.tls.signature_scheme_name.as_ref())),
    ("resumed", |entry| entry.tls.resumed.to_string()),
    ("client_hello_bytes", |entry| bytes(entry.tls.client_hello_bytes)),
    ("certificate_message_bytes", |entry| bytes(entry.tls.certificate_message_bytes)),
    ("certificate_count", |entry| known(entry.tls.certificate_count)),
    ("compression_offered", |entry| known(entry.tls.compression.offered.as_ref().map(|offered| !offered.is_empty()))),
    ("compression_used", |entry| known(entry.tls.compression.used)),
    ("server_flight_bytes", |entry| bytes(entry.tls.server_flight_bytes)),
    ("server_segments", |entry| {
        known(entry.tls.server_flight_bytes.map(|_| entry.observed.server_segment_sizes.len()))
    }),
    ("vantage", |entry| known(entry.path.vantage)),
    ("rtt_ms", |entry| millis(entry.path.rtt_ms)),
    ("mss_bytes", |entry| bytes(entry.path.mss_bytes)),
    ("initcwnd", |entry| known(entry.path.initcwnd)),
    ("initcwnd_at_least", |entry| known(entry.path.initcwnd_at_least)),
    ("rate_bps", |entry| known(entry.path.rate_bps.map(|rate| rate.0))),
    ("amplification_factor", |entry| known(entry.amplification.map(|seen| seen.factor))),
    ("lost_packets", |entry| entry.losses.len().to_string()),
    ("handshake_ms", |entry| millis(entry.observed.handshake_ms)),
    ("model_ms", |entry| millis(entry.model.handshake_ms)),
    ("agrees", |entry| known(entry.agrees)),
    ("migrated_ms", |entry| millis(entry.migration.as_ref().and_then(|migration| migration.handshake_ms))),
    ("least_ms", |entry| millis(entry.least_ms)),
    ("main_cause", |entry| known(super::main_cause(entry).map(|cause| cause.code))),
];

/// Released columns keep their places, so these follow the causes.
const LATER_COLUMNS: &[CsvColumn] = &[
    ("file", |entry| entry.file.as_deref().map(spreadsheet_cell).unwrap_or_default()),
    ("captured_ms", |entry| millis(entry.observed.captured_ms)),
    ("rtt_spread_ms", |entry| millis(entry.path.rtt_spread_ms)),
    ("migrated_connects", |entry| known(entry.migration.as_ref().map(|migration| migration.connects))),
    ("port_reuse_ms", |entry| millis(time_of(entry, Code::PortReuse))),
    ("ending_reason", |entry| known(entry.ending_reason.as_ref())),
    ("outgoing", |entry| entry.outgoing.to_string()),
    ("tested", |entry| entry.tested.iter().map(|code| code.name()).collect::<Vec<_>>().join(" ")),
    ("client_flight_ms", |entry| millis(entry.client_flight.as_ref().map(|flight| flight.ms))),
];

/// The fixed columns, then one for each cause.
pub(crate) fn csv(replay: &Replay, out: &mut dyn io::Write) -> io::Result<()> {
    let causes = Code::CAUSES.iter().map(|code| format!("{}_ms", code.name().replace('-', "_")));
    let names = |columns: &'static [CsvColumn]| columns.iter().map(|(name, _)| name.to_string());
    let header = names(COLUMNS).chain(causes).chain(names(LATER_COLUMNS)).collect();
    let row = |entry| {
        let causes = Code::CAUSES.iter().map(|&code| millis(time_of(entry, code)));
        let cells = |columns: &'static [CsvColumn]| columns.iter().map(|(_, cell)| cell(entry));
        cells(COLUMNS).chain(causes).chain(cells(LATER_COLUMNS)).collect()
    };
    csv::write([header].into_iter().chain(replay.handshakes.iter().map(Box::as_ref).map(row)), out)
}

/// A cause that is absent took no time, if the handshake was timed at all.
fn time_of(entry: &CapturedHandshake, code: Code) -> Option<Nanos> {
    let listed = entry.causes.iter().find(|cause| cause.code == code).map(|cause| cause.ms);
    listed.or(entry.observed.handshake_ms.map(|_| Nanos::ZERO))
}

fn bytes(value: Option<Bytes>) -> String {
    known(value.map(|bytes| bytes.0))
}
