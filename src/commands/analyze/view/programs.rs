//! Who connects: the named programs, the common clients, and what a live server did.

use crate::{
    base::text::{counted, or_dash},
    output::{Block, Table, Text, Tone, cells, or_never},
    pki::algorithm::cipher_suite_name,
    tasks::analyze::report::{Analysis, ClientRow},
};

pub(super) fn blocks(analysis: &Analysis) -> Vec<Block> {
    vec![negotiated(analysis), probes(analysis).block(), clients(&analysis.clients).block()]
}

fn negotiated(analysis: &Analysis) -> Block {
    Block::paragraphs(analysis.negotiated.as_ref().map(|it| {
        let terms = [
            Some(format!("TLS {}", it.version)),
            Some(it.group.clone() + if it.hello_retry { " after a HelloRetryRequest" } else { "" }),
            Some(cipher_suite_name(it.cipher_suite)),
            it.alpn.clone(),
            it.compression.map(|algorithm| algorithm.to_string()),
            it.second_chain.then(|| "the second chain".into()),
        ];
        format!(
            "Between {} and {}: {}.",
            it.client,
            it.server,
            terms.into_iter().flatten().collect::<Vec<_>>().join(", ")
        )
    }))
}

fn clients(rows: &[ClientRow]) -> Table {
    let mut table = Table::titled("Common clients").figures(["round trips", "time"]).words(["gets"]);
    for row in rows {
        table.row(match (&row.reason, row.chain.as_ref().zip(row.group.as_ref())) {
            (None, Some((chain, group))) => {
                cells![&row.title, or_dash(row.round_trips), or_never(row.handshake_ms), format!("{chain}, {group}")]
            }
            (reason, _) => {
                let answer = if row.connects.is_none() { Tone::Warning.on("unknown") } else { Tone::Bad.on("fails") };
                cells![&row.title, "-", answer, reason.clone().unwrap_or_default()]
            }
        });
    }
    table
}

pub(super) fn probes(analysis: &Analysis) -> Table {
    let mut table = Table::titled("Measured, as a client that is")
        .words(["TLS", "key exchange", "chain"])
        .figures(["flight"])
        .words([""]);
    for probe in analysis.server.iter().flat_map(|server| &server.probes) {
        let remarks = [
            probe.hello_retry.filter(|&is_retried| is_retried).map(|_| "after a HelloRetryRequest".into()),
            probe.requested_cas.map(|count| format!("asks for a certificate, naming {}", counted(count as u64, "CA"))),
            probe.failure.clone(),
        ];
        let remarks = Text::from(remarks.into_iter().flatten().collect::<Vec<_>>().join("; "));
        let (group, chain) = (or_dash(probe.group.as_ref()), or_dash(probe.chain.as_ref()));
        table.row(cells![
            &probe.client,
            or_dash(probe.version),
            group,
            chain,
            or_dash(probe.server_flight_bytes),
            remarks
        ]);
    }
    table
}
