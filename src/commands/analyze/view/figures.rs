//! The figures of one chain, or of several side by side: segments, bytes by field and compression.

use super::sizes::TitledFigures;
use crate::{
    base::units::Bytes,
    model::network::Transport,
    output::{
        Markup,
        figure::{
            Caption,
            bars::{self, Bar},
            segments::{self, SegmentRow},
        },
        left_out, or_never,
    },
    pki::chain::FieldSizes,
    tasks::analyze::report::{CertificateSizes, Delivery, Figures},
};

const BAR_LIMIT: usize = 12;

fn in_bytes(bytes: u64) -> String {
    Bytes(bytes).to_string()
}

/// The server's flight against what limits it first: the amplification budget or the window.
pub(super) fn flight(columns: &[TitledFigures]) -> Markup {
    let Some(last) = columns.last().map(|column| &column.figures.transport) else { return Markup::NOTHING };
    match last.protocol {
        Transport::Tcp => segments_figure(columns, last),
        Transport::Quic => budget_figure(columns),
        Transport::EapTls => Markup::NOTHING,
    }
}

fn segments_figure(columns: &[TitledFigures], last: &Delivery) -> Markup {
    let flights: Vec<SegmentRow> = columns
        .iter()
        .map(|TitledFigures { title, figures: Figures { transport, .. } }| SegmentRow {
            label: format!("{title}: {}, {}", transport.packets(), or_never(transport.lossless_handshake_ms)),
            sizes: &transport.server_segment_sizes,
            waits: transport.smallest_initcwnd > Some(transport.initcwnd),
        })
        .collect();
    let caption = Caption {
        id: "segments",
        title: "The server's flight against its initial window",
        note: "The flight is the server's reply to the hello, and the initial window how many packets of it may leave \
               before the first ACK. A box is a packet, as tall as its payload.",
    };
    segments::draw(&caption, &flights, last.initcwnd)
}

fn budget_figure(columns: &[TitledFigures]) -> Markup {
    let bar = |column: &TitledFigures| {
        let limit = column.figures.transport.amplification?;
        let over = limit.flight_bytes.saturating_sub(limit.budget_bytes);
        Some(Bar {
            label: column.title.clone(),
            summary: format!("{} of {}", limit.flight_bytes, limit.budget_bytes),
            parts: vec![(limit.flight_bytes - over).0, over.0],
        })
    };
    let bars: Vec<Bar> = columns.iter().filter_map(bar).collect();
    let caption = Caption {
        id: "amplification",
        title: "The server's flight against the amplification limit",
        note: "Until the client's address is validated, a QUIC server may send three times what it received.",
    };
    bars::draw(&caption, &["within the limit", "over it"], &bars, in_bytes)
}

/// A bar for each chain, or for each certificate where there is one chain.
pub(super) fn fields(columns: &[TitledFigures]) -> Markup {
    let names = FieldSizes::default().parts().map(|(name, _)| name);
    let bar = |label: &String, certificates: &[CertificateSizes]| {
        let sum = |field: usize| certificates.iter().map(|it| it.fields.parts()[field].1.0).sum();
        let parts: Vec<u64> = (0..names.len()).map(sum).collect();
        Bar { label: label.clone(), summary: in_bytes(parts.iter().sum()), parts }
    };
    let mut bars: Vec<Bar> = match columns {
        [only] => only.figures.chain.certificates.chunks(1).map(|one| bar(&one[0].subject, one)).collect(),
        _ => columns.iter().map(|column| bar(&column.title, &column.figures.chain.certificates)).collect(),
    };
    let cut = left_out(BAR_LIMIT, bars.len(), "certificate", "the first");
    bars.truncate(BAR_LIMIT);
    let has_filler = columns.iter().any(|column| column.figures.chain.size_only);
    let caption = Caption {
        id: "bytes",
        title: "Certificate bytes by field",
        note: if has_filler { "Size-only: some keys or signatures are filler of the right length." } else { "" },
    };
    [bars::draw(&caption, &names, &bars, in_bytes), cut].into_iter().collect()
}

pub(super) fn compression(figures: &Figures) -> Markup {
    let bar = |label: String, message: Bytes, summary: String| {
        let random = figures.chain.incompressible_bytes.min(message);
        Bar { label, summary, parts: vec![random.0, (message - random).0] }
    };
    let plain = figures.chain.certificate_message_bytes;
    let mut bars = vec![bar("none".into(), plain, plain.to_string())];
    bars.extend(figures.compression.iter().map(|row| {
        let summary = format!("{}, saves {:.1}%", row.message_bytes, row.saved_percent);
        bar(row.algorithm.to_string(), row.message_bytes, summary)
    }));
    let title = format!("The Certificate message of {} under RFC 8879", figures.chain.algorithms);
    let caption = Caption { id: "compression", title: &title, note: "" };
    bars::draw(&caption, &["keys and signatures", "the rest"], &bars, in_bytes)
}
