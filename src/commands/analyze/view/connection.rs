//! What a connection costs.

use crate::{
    base::{
        text::{counted, thousands},
        units::Bytes,
    },
    output::{Block, Table, or_never},
    tasks::analyze::report::connection::{ConnectionCosts, Cost},
    tls::App,
};

/// The verdict, the table, and what explains it.
pub(super) fn cost(connection: &ConnectionCosts) -> Block {
    let mut table = table(connection);
    notes(connection).into_iter().for_each(|note| table.note(note));
    Block::section(verdict(connection), [table.block()])
}

fn verdict(connection: &ConnectionCosts) -> String {
    let app = if connection.app == App::Mqtt { "MQTT" } else { "HTTPS" };
    if connection.asked.response_ms.is_none() {
        return format!("The {app} connection fails, after {} of IP traffic.", connection.asked.ip_bytes);
    }
    let resumed = connection.resumed.as_ref().map(|resumed| format!(", and {} resumed", resumed.ip_bytes));
    format!("An {app} connection costs {} of IP traffic{}.", connection.full.ip_bytes, resumed.unwrap_or_default())
}

/// With a column for each kind of handshake.
fn table(connection: &ConnectionCosts) -> Table {
    let columns = [("full", Some(&connection.full)), ("resumed", connection.resumed.as_ref())];
    let columns: Vec<(&str, &Cost)> = columns.into_iter().filter_map(|(name, cost)| Some((name, cost?))).collect();
    let mut table = Table::default().words([""]).figures(columns.iter().map(|&(name, _)| name));
    let mut row = |label: &str, cell: fn(&Cost) -> String| {
        table.row([label.to_owned()].into_iter().chain(columns.iter().map(|(_, cost)| cell(cost))))
    };
    let milestone = if connection.app == App::Mqtt { "time to CONNACK" } else { "time to the last byte" };
    row("client to server", |cost| cost.client_ip_bytes.to_string());
    row("server to client", |cost| cost.server_ip_bytes.to_string());
    row("packets", |cost| thousands(cost.packets.into()));
    if columns.iter().any(|(_, cost)| cost.retransmissions > 0) {
        row("retransmitted", |cost| thousands(cost.retransmissions.into()));
    }
    row("ClientHello", |cost| cost.client_hello_bytes.to_string());
    row("tickets", |cost| cost.ticket_bytes.to_string());
    row(milestone, |cost| or_never(cost.response_ms));
    if columns.iter().any(|(_, cost)| cost.response_ms_range.is_some_and(|[least, most]| least < most)) {
        row("at best, by the timer's phase", |cost| or_never(cost.response_ms_range.map(|range| range[0])));
        row("at worst", |cost| or_never(cost.response_ms_range.map(|range| range[1])));
    }
    if let Some(connections) = connection.connections_per_month {
        let label = format!("a month of {}", counted(connections.round() as u64, "connection"));
        row(&label, |cost| cost.ip_bytes_per_month.map(volume).unwrap_or_default());
    }
    table
}

fn notes(connection: &ConnectionCosts) -> Vec<String> {
    let mut notes = Vec::new();
    if connection.resumed.is_none() {
        notes.push("The client gets no ticket that it could offer, so every connection is a full one.".into());
    } else if connection.ticket_holds_certificate {
        notes.push("Each ticket holds the client's certificate, and a resumed ClientHello carries it back.".into());
    }
    let (request, response) = (connection.request_bytes, connection.response_bytes);
    notes.push(match connection.app {
        App::Mqtt => {
            format!("Counted from the first packet to the close, with a CONNECT of {request} and nothing published.")
        }
        _ => format!(
            "Counted from the first packet to the close, with a request of {request} and a response of {response}."
        ),
    });
    if connection.connections_per_month.is_none() {
        notes.push("--reconnect-every 1h gives the bytes a month.".into());
    }
    notes
}

/// In the decimal units of a data plan.
pub(super) fn volume(bytes: Bytes) -> String {
    let (scale, unit) = match bytes.0 {
        999_950_000.. => (1e9, "GB"),
        999_950.. => (1e6, "MB"),
        _ => (1e3, "kB"),
    };
    format!("{:.1} {unit}", bytes.0 as f64 / scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_volume_takes_the_next_unit_before_it_rounds_to_a_thousand() {
        let volumes = [999_949, 999_950, 34_500_240, 2_070_014_400].map(|bytes| volume(Bytes(bytes)));
        assert_eq!(volumes, ["999.9 kB", "1.0 MB", "34.5 MB", "2.1 GB"]);
    }
}
