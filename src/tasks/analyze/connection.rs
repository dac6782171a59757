//! What a connection costs: the same scenario run to its close, with a full and with a resumed handshake.

use crate::{
    base::{
        error::{Error, Result},
        units::{Bytes, Nanos},
    },
    model::{
        handshake::{FlightKind, Handshake},
        network::{Side, Trial},
        sim,
    },
    scenario::{Scenario, Setup},
    tasks::analyze::report::connection::{ConnectionCosts, Cost},
    tls::{App, TicketFormat},
};

const MONTH: Nanos = Nanos::secs(30 * 24 * 60 * 60);
const SHORTEST_INTERVAL: Nanos = Nanos::secs(1);

/// Refuses a time between connections that [`cost`] cannot use.
pub(crate) fn check_interval(app: App, reconnect_every: Nanos) -> Result<()> {
    match app {
        App::None => Err(Error::usage("--reconnect-every needs --app mqtt or --app https")),
        _ if reconnect_every < SHORTEST_INTERVAL => {
            Err(Error::usage(format!("--reconnect-every must be 1s or more, not {reconnect_every}")))
        }
        _ => Ok(()),
    }
}

/// `None` without an application. Where the path loses packets, both connections meet the losses of `trial`.
pub(crate) fn cost(setup: &Setup, trial: Trial, reconnect_every: Option<Nanos>) -> Result<Option<ConnectionCosts>> {
    let scenario = &setup.scenario;
    if scenario.tls.app == App::None {
        return Ok(None);
    }
    let per_month = reconnect_every.map(|interval| MONTH.0 as f64 / interval.0 as f64);
    let run = |handshake: &Handshake| simulate(handshake, scenario, trial, per_month);
    let handshake = setup.flights()?;
    let asked = run(&handshake);
    let other = || -> Result<Cost> { Ok(run(&counterpart(setup)?.flights()?)) };

    let (full, resumed) = if scenario.tls.resume {
        (other()?, Some(asked.clone()))
    } else {
        (asked.clone(), setup.planner().can_resume().then(other).transpose()?)
    };
    Ok(Some(ConnectionCosts {
        app: scenario.tls.app,
        request_bytes: message_bytes(&handshake, FlightKind::Request),
        response_bytes: message_bytes(&handshake, FlightKind::Response),
        ticket_holds_certificate: setup.chains.client.is_some()
            && setup.stack(Side::Server).tickets.format != TicketFormat::SessionId,
        asked,
        full,
        resumed,
        reconnect_every_ms: reconnect_every,
        connections_per_month: per_month,
    }))
}

/// The resumed connection for a full one, and the reverse.
fn counterpart(setup: &Setup) -> Result<Setup> {
    let mut other = setup.clone();
    other.scenario.tls = setup.planner().toggle_resumption()?;
    Ok(other)
}

fn simulate(handshake: &Handshake, scenario: &Scenario, trial: Trial, per_month: Option<f64>) -> Cost {
    let outcome = sim::simulate(handshake, &scenario.network, trial).outcome();
    let ip_bytes = outcome.ip_bytes[Side::Client] + outcome.ip_bytes[Side::Server];

    Cost {
        ip_bytes,
        client_ip_bytes: outcome.ip_bytes[Side::Client],
        server_ip_bytes: outcome.ip_bytes[Side::Server],
        packets: outcome.packets[Side::Client] + outcome.packets[Side::Server],
        retransmissions: outcome.retransmissions,
        client_hello_bytes: handshake.client_hello_bytes().unwrap_or_default(),
        ticket_bytes: message_bytes(handshake, FlightKind::Tickets),
        response_ms: outcome.timing.response,
        response_ms_range: sim::range(handshake, &scenario.network, |timing| timing.response),
        ip_bytes_per_month: per_month.map(|connections| Bytes((ip_bytes.0 as f64 * connections).round() as u64)),
    }
}

fn message_bytes(handshake: &Handshake, kind: FlightKind) -> Bytes {
    handshake.flights_of(kind).flat_map(|flight| &flight.messages).map(|message| message.length).sum()
}
