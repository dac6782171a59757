//! What follows the handshake: one request, its response, and the close.

use super::{
    Planner,
    wire::{Unplaced, Wire},
};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::{
        handshake::{FlightKind, MessageKind, Position},
        network::Side,
    },
    tls::{App, Options, TicketTiming, Writes},
};

/// MQTT 3.1.1, 3.1: the fixed and variable headers, and a client identifier of ten characters.
const CONNECT: Bytes = Bytes(2 + 10 + 2 + 10);
/// MQTT 3.1.1, 3.2.
const CONNACK: Bytes = Bytes(4);
/// MQTT 3.1.1, 3.14.
const DISCONNECT: Unplaced = (MessageKind::MqttDisconnect, Bytes(2));
/// RFC 8446, 6.1.
const CLOSE_NOTIFY: Unplaced = (MessageKind::Alert, Bytes(2));
/// Round figures for a small page, headers included.
const HTTP_REQUEST: Bytes = Bytes(200);
const HTTP_RESPONSE: Bytes = Bytes(10_000);
/// Every packet of a connection is simulated and kept.
const LARGEST_MESSAGE: Bytes = Bytes(100_000_000);

/// The client sends its request right behind its Finished, once it holds the `server` flight.
pub(super) fn send(planner: &Planner, wire: &mut Wire, server: Option<Position>) -> Result<()> {
    let Some([request, response]) = exchange(planner.options)? else { return Ok(()) };
    let (client_writes, server_writes) = (planner.framing(Side::Client).traffic, planner.framing(Side::Server).traffic);
    let request = wire.send(Side::Client, FlightKind::Request, server, &[request], client_writes);
    let deferred = planner.ticket_timing() == TicketTiming::WithResponse
        && wire.send(Side::Server, FlightKind::Tickets, request, &planner.tickets()?, Writes::WholeFlight).is_some();
    let response = wire.send(Side::Server, FlightKind::Response, request, &[response], server_writes);
    if deferred {
        wire.join_last_two();
    }

    // QUIC closes with a frame of its own and not with an alert (RFC 9001, 4.8).
    let close_notify = Vec::from_iter(planner.has_records().then_some(CLOSE_NOTIFY));
    let mut goodbye = Vec::from_iter((planner.options.app == App::Mqtt).then_some(DISCONNECT));
    goodbye.extend(&close_notify);
    let goodbye = wire.send(Side::Client, FlightKind::Close, response, &goodbye, client_writes);
    wire.send(Side::Server, FlightKind::Close, goodbye, &close_notify, server_writes);
    Ok(())
}

impl Options {
    /// Refuses what is wrong whatever the chain.
    pub(crate) fn validate(&self) -> Result<()> {
        exchange(self).map(drop)
    }
}

/// The request and the response; `None` without an application.
fn exchange(options: &Options) -> Result<Option<[Unplaced; 2]>> {
    let (request, response) = match options.app {
        App::Mqtt => ((MessageKind::MqttConnect, CONNECT), (MessageKind::MqttConnack, CONNACK)),
        App::Https => ((MessageKind::HttpRequest, HTTP_REQUEST), (MessageKind::HttpResponse, HTTP_RESPONSE)),
        App::None if options.request.is_none() && options.response.is_none() => return Ok(None),
        App::None => return Err(Error::usage("--request and --response need --app mqtt or --app https")),
    };
    Ok(Some([sized(request, "--request", options.request)?, sized(response, "--response", options.response)?]))
}

fn sized((kind, usual): Unplaced, flag: &str, given: Option<Bytes>) -> Result<Unplaced> {
    match given.unwrap_or(usual) {
        length if (Bytes(1)..=LARGEST_MESSAGE).contains(&length) => Ok((kind, length)),
        length => Err(Error::usage(format!("{flag} must be between 1 B and {LARGEST_MESSAGE}, not {length}"))),
    }
}
