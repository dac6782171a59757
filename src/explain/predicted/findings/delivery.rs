//! Findings about the path and the transport: what the handshake waits for.

use crate::{
    base::{
        text::counted,
        units::{Bytes, Nanos},
    },
    explain::{
        Code, Finding, Severity,
        predicted::{Case, Wait},
        rules, smallest_window,
    },
    model::{
        handshake::{FlightKind, Stream},
        network::Side,
        trace::{Amplification, Packet},
    },
    scenario::{Prediction, Setting},
};

/// A wait is whole round trips if no more than one part in this many is left over, as by pacing.
const WHOLE_TRIP_PARTS: u64 = 20;

pub(super) fn findings(case: &Case) -> Vec<Finding> {
    let prediction = case.prediction;
    let waits = case.waits.all.iter().map(|wait| explained(wait, prediction));
    waits
        .chain(held_response(case))
        .chain(time_out(case))
        .chain(overflow(prediction))
        .chain(link_rate(prediction))
        .chain(split_hello(prediction))
        .collect()
}

fn explained(wait: &Wait, prediction: &Prediction) -> Finding {
    let network = prediction.network();
    let cause = match wait.code {
        Code::PathMtu if network.black_hole => return black_hole(prediction),
        Code::AmplificationLimit => amplification(prediction),
        Code::InitialWindow => window(prediction, Side::Server),
        Code::ClientWindow => client_window(prediction),
        Code::ReceiveWindow => {
            format!("The flight of {} is more than the client's first receive window.", prediction.flight_bytes())
        }
        Code::Nagle if wait.is_of_client => {
            "The client's flight leaves in several writes, and its Nagle's algorithm holds the last for an ACK.".into()
        }
        Code::Nagle => {
            "The flight leaves in several writes, and Nagle's algorithm holds its tail for an ACK even where the \
             window is not full."
                .into()
        }
        Code::PathMtu => "Full segments are too large for the path, and are sent again after its ICMP message.".into(),
        Code::HelloRetry => {
            format!(
                "The first ClientHello has no {} share, so the server sends a HelloRetryRequest.",
                prediction.agreed.group
            )
        }
        Code::QuicRetry => "The server answers the first Initial with a Retry.".into(),
        code => format!("The handshake waits for {code}."),
    };
    let advice = match wait.code {
        Code::Nagle if wait.is_of_client => Some(" Set TCP_NODELAY at the client.".into()),
        Code::Nagle => Some(" Set TCP_NODELAY before the handshake.".into()),
        Code::AmplificationLimit => larger_initials(prediction),
        _ => None,
    };
    let message = format!("{cause} {}{}", cost(wait, network.rtt), advice.unwrap_or_default());
    wait.code.found(if wait.is_free() { Severity::Info } else { Severity::Warning }, message)
}

fn held_response(case: &Case) -> Option<Finding> {
    let time = case.waits.held_response.filter(|_| !case.waits.has(Code::Nagle))?;
    let message = format!(
        "After the handshake, Nagle's algorithm holds short writes until earlier ones are acknowledged. That delays the \
         response by {time}. Set TCP_NODELAY."
    );
    Some(Code::Nagle.found(Severity::Warning, message))
}

fn cost(wait: &Wait, rtt: Nanos) -> String {
    if wait.time > Nanos::NEVER / 2 {
        return "The connection gives up first.".into();
    }
    let trips = (wait.time + rtt / 2).0 / rtt.0;
    let is_whole = trips > 0 && (rtt * trips).0.abs_diff(wait.time.0) < rtt.0 / WHOLE_TRIP_PARTS;
    let time =
        if is_whole { format!("{} ({})", counted(trips, "round trip"), wait.time) } else { wait.time.to_string() };
    if let Some(on_link) = wait.on_link {
        format!("That costs {time} on a fast link, and {on_link} on this one.")
    } else if wait.hidden {
        format!("Alone it would cost {time}.")
    } else {
        format!("That costs {time}.")
    }
}

fn window(prediction: &Prediction, side: Side) -> String {
    let outcome = &prediction.ideal_outcome;
    let segments = if side == Side::Server { prediction.segments() } else { outcome.client_flight.len() };
    let network = prediction.network();
    let (packets, window) = (network.transport.packets(segments), network.first_window(side));
    let enough = smallest_window(&prediction.ideal.handshake, &prediction.scenario, side).map(|least| {
        let reason = network.why_larger_window((least.0 as usize).saturating_sub(segments));
        let reason = reason.map(|reason| format!(", as {reason}")).unwrap_or_default();
        format!("; it fits from initcwnd {least}{reason}")
    });
    format!("The {side}'s flight takes {packets} and its initial window is {window}{}.", enough.unwrap_or_default())
}

fn client_window(prediction: &Prediction) -> String {
    let hello = prediction.client_hello_bytes();
    if hello < prediction.handshake.bytes_of(FlightKind::Client) {
        return window(prediction, Side::Client);
    }
    let window = prediction.network().hosts[Side::Client].initcwnd;
    format!("The ClientHello of {hello} is more than the client's initial window of {window}.")
}

fn amplification(prediction: &Prediction) -> String {
    let Some(seen) = Amplification::of(&prediction.ideal) else {
        return "The server may not send its whole flight until the client's address is validated.".into();
    };
    format!(
        "Until the client's address is validated, the server may send {} (three times the {} received), and its \
         datagrams take {}: {} over.",
        seen.budget(),
        seen.received,
        seen.flight,
        seen.flight.saturating_sub(seen.budget()),
    )
}

fn larger_initials(prediction: &Prediction) -> Option<String> {
    let largest = prediction.network().largest_datagram();
    let padded = prediction.with([&Setting::InitialDatagram(largest)]).ok()?;
    let (now, then) = (Amplification::of(&prediction.ideal)?.budget(), Amplification::of(&padded.ideal)?.budget());
    (then > now).then(|| format!(" Initials of {largest} would raise the budget to {then}."))
}

fn black_hole(prediction: &Prediction) -> Finding {
    let network = prediction.network();
    let passes = network.path_mtu.unwrap_or(network.mtu);
    let message = format!(
        "Packets over {passes} vanish without an ICMP message, so small packets pass and full segments are lost. Clamp \
         the MSS, or lower the MTU to {}.",
        passes.0
    );
    Code::BlackHole.found(Severity::Error, message)
}

/// A handshake that fails without any loss, and with no black hole to blame.
fn time_out(case: &Case) -> Option<Finding> {
    let is_swallowed = case.prediction.network().black_hole && case.waits.has(Code::PathMtu);
    (!is_swallowed && !case.prediction.finishes()).then(|| {
        let message = "Even without loss, a side gives up before the handshake is over. --packets shows where.";
        Code::TimeOut.found(Severity::Error, message)
    })
}

/// The same handshake where the link's queue holds whatever comes.
fn with_endless_queue(prediction: &Prediction) -> Prediction {
    let mut endless = prediction.clone();
    endless.plan.setup.scenario.network.queue = None;
    endless
}

fn overflow(prediction: &Prediction) -> Option<Finding> {
    let (queue, dropped) = (prediction.network().queue?, Some(prediction.overflow()).filter(|&count| count > 0)?);
    let cost = match prediction.limited_complete() {
        Nanos::NEVER => "The connection gives up before they are repaired".into(),
        time => format!(
            "Sending them again costs {}",
            time.saturating_sub(with_endless_queue(prediction).limited_complete())
        ),
    };
    let message = format!(
        "A burst overflows the queue of {}, which drops {}. {cost}. A larger window would make the burst longer.",
        counted(queue.0.into(), "packet"),
        counted(dropped as u64, "packet")
    );
    Some(Code::QueueOverflow.found(Severity::Warning, message))
}

fn link_rate(prediction: &Prediction) -> Option<Finding> {
    let (rate, time) = (prediction.network().rate?, with_endless_queue(prediction).link_time());
    (time >= prediction.network().rtt).then(|| {
        let message = format!("At {rate}/s the link adds {time}, more than a round trip: every byte counts.");
        Code::LinkRate.found(Severity::Info, message)
    })
}

fn split_hello(prediction: &Prediction) -> Option<Finding> {
    // A named client's hello is not the operator's to change, and every browser's is split.
    let (length, starts) = first_hello(prediction).filter(|(_, starts)| starts.len() > 1)?;
    if prediction.scenario.names_a_program() && !prediction.scenario.tls.resume {
        return None;
    }
    // A retry takes out only the key share: a ticket or a small MTU splits the hello all the same.
    let retried = prediction.with([&Setting::HelloRetry(true)]).ok();
    let way_out = match retried.as_ref().and_then(first_hello) {
        Some((_, starts)) if starts.len() == 1 => {
            "; a first ClientHello with only an X25519 share avoids that, for one round trip (--hello-retry)"
        }
        _ => "",
    };
    rules::split_hello(prediction.network().transport, length, starts.len(), name_place(prediction, &starts), way_out)
}

/// The length of the first ClientHello, and where its packets begin.
fn first_hello(prediction: &Prediction) -> Option<(Bytes, Vec<Bytes>)> {
    let hello = prediction.handshake.flights_of(FlightKind::Hello).next()?;
    let write = hello.writes.first()?;
    let wire = write.wire.start..hello.end()?.offset;
    let carries =
        |packet: &&Packet| packet.resend.is_none() && packet.spans.iter().any(|it| it.overlaps(write.stream, &wire));
    let packets: Vec<&Packet> = prediction.ideal.trace.sent_by(Side::Client).filter(carries).collect();
    Some((hello.messages.first()?.length, packet_starts(&packets, write.stream)))
}

/// The stream offsets at which the packets begin. A hello that is sent again after a Retry counts once.
fn packet_starts(packets: &[&Packet], stream: Stream) -> Vec<Bytes> {
    let start = |packet: &&Packet| packet.spans.iter().find(|span| span.stream == stream).map(|span| span.wire.start);
    let mut starts: Vec<Bytes> = packets.iter().filter_map(start).collect();
    starts.drain(..starts.iter().rposition(|&start| start == starts[0]).unwrap_or(0));
    starts
}

fn name_place(prediction: &Prediction, starts: &[Bytes]) -> Option<String> {
    let place = prediction.planner().server_name_place()?;
    let holder = |offset: Bytes| starts.partition_point(|&start| start <= offset);
    let (first, last) = (holder(place.earliest.start), holder(place.latest.end.saturating_sub(Bytes(1))));
    let noun = prediction.network().transport.packet();
    Some(match (first == last, place.earliest == place.latest) {
        (true, _) => format!("in {noun} {first}"),
        (false, true) => format!("cut between {noun}s {first} and {last}"),
        (false, false) => format!("anywhere from {noun} {first} to {last}, by the client's order of extensions"),
    })
}
