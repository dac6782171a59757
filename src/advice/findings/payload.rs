//! Findings about what travels beside the chain: a staple, a CA list, tickets, and compression.

use super::LARGE;
use crate::{
    advice::{Case, Code, Finding, Prediction, Severity, fixes::without_staple, obstacle::is_stall},
    handshake::{FlightKind, MessageKind},
    network::Side,
    scenario::Setting,
    text::counted,
    tls::{self, CA_LIST_LIMIT},
    units::Bytes,
};

pub(super) fn findings(case: &Case) -> Vec<Finding> {
    let finders = [staple, ca_list, tickets, unused_compression];
    finders.iter().filter_map(|find| find(case.prediction)).collect()
}

/// A staple that takes the flight over a threshold: the stack's write buffer, or what fits one round trip.
fn staple(prediction: &Prediction) -> Option<Finding> {
    let staple = Bytes::of(prediction.scenario.tls.staple.as_ref()?);
    let without = prediction.with([&without_staple()]).ok()?;
    let writes = |of: &Prediction| -> Vec<Bytes> {
        of.handshake.flights_of(FlightKind::Server).flat_map(|flight| &flight.writes).map(|it| it.bytes()).collect()
    };
    let is_split =
        prediction.network().traits().has_tls_records && writes(&without).len() == 1 && writes(prediction).len() > 1;
    let delay = prediction.ideal_handshake().saturating_sub(without.ideal_handshake());
    let is_slower = is_stall(delay, prediction) && prediction.round_trips.is_some();
    let threshold = match (is_split, is_slower) {
        (false, false) => return None,
        (true, _) => format!("past the {} that the stack writes at once", writes(prediction)[0]),
        (false, true) => {
            format!("from {} to {}", without.segments(), prediction.network().transport.packets(prediction.segments()))
        }
    };
    let (severity, cost) = if is_slower {
        (Severity::Warning, format!("That costs {delay}."))
    } else {
        (Severity::Info, "Without TCP_NODELAY, the tail would wait for an ACK.".into())
    };
    let (before, after) = (without.flight_bytes(), prediction.flight_bytes());
    let message = format!("The OCSP staple of {staple} takes the flight from {before} to {after}, {threshold}. {cost}");
    Some(Code::OcspStaple.found(severity, message))
}

fn ca_list(prediction: &Prediction) -> Option<Finding> {
    let names = &prediction.scenario.tls.ca_names;
    let bytes = tls::ca_list_bytes(names);
    if names.is_empty() || bytes <= LARGE {
        return None;
    }
    let each = bytes.0.div_ceil(names.len() as u64);
    let listed = format!("The CertificateRequest names {} in {bytes}", counted(names.len() as u64, "CA"));
    Some(if bytes > CA_LIST_LIMIT {
        let over = bytes - CA_LIST_LIMIT;
        let message = format!(
            "{listed}, {over} more than the {CA_LIST_LIMIT} that TLS can carry, so the server cannot send it. Remove \
             at least {}, or send no names.",
            over.0.div_ceil(each)
        );
        Code::LargeCaList.found(Severity::Error, message)
    } else {
        let room = (CA_LIST_LIMIT - bytes).0 / each;
        let message = format!("{listed}. TLS can carry {CA_LIST_LIMIT}: there is room for about {room} more.");
        Code::LargeCaList.found(Severity::Warning, message)
    })
}

/// Tickets that hold the client's certificate, and come back in the resumed ClientHello.
fn tickets(prediction: &Prediction) -> Option<Finding> {
    prediction.chains.client.as_ref()?;
    let full = prediction.with([&Setting::Resume(false)]).ok()?;
    let sent = full.handshake.messages_from(Side::Server).filter(|it| it.kind == MessageKind::NewSessionTicket);
    let sizes: Vec<Bytes> = sent.map(|message| message.length).collect();
    let each = sizes.iter().copied().max().filter(|&size| size > LARGE)?;
    let resumed = prediction.with([&Setting::Resume(true)]).ok()?;
    let message = format!(
        "Tickets hold the client's certificate: the server sends {} of {each}, and a resumed ClientHello is {}. \
         Send fewer, or keep sessions on the server.",
        counted(sizes.len() as u64, "ticket"),
        resumed.client_hello_bytes()
    );
    Some(Code::LargeTickets.found(Severity::Info, message))
}

fn unused_compression(prediction: &Prediction) -> Option<Finding> {
    let (options, chain) = (&prediction.scenario.tls, &prediction.chains.server);
    let algorithm = options.compression?;
    let obstacles = tls::compression_obstacles(chain, options, algorithm);
    if obstacles.is_empty() {
        return None;
    }
    let message = tls::CertificateMessage::new(chain, options.staple.as_deref());
    let saving = message.bytes().saturating_sub(message.compressed(algorithm, options.stacks[Side::Server]).ok()?);
    let (severity, lead) = match tls::compression_is_blocked(chain, options, algorithm) {
        true => (Severity::Warning, "If it were used"),
        false => (Severity::Info, "Where it is used"),
    };
    Some(
        Code::CompressionUnused.found(severity, format!("{} {lead}, {algorithm} saves {saving}.", obstacles.join(" "))),
    )
}
