//! An EAP-TLS authentication. It goes in lock step, so each wait stands between two packets that follow one another.

use std::collections::BTreeMap;

use super::{
    Cause, Diagnosis, Ending, PathFacts, ending::CAPTURE_ENDS, model, path::LOCAL_ANSWER, refusal::Refusal, stall,
};
use crate::{
    base::{
        text::counted,
        units::{Bytes, Nanos},
    },
    capture::{Connection, EapFacts, Sighting},
    explain::{Code, Finding, Severity},
    model::{
        network::{BySide, Network, Side},
        trace::{Exchange, Packet, PacketKind, Trace, Vantage},
    },
    tls::{
        dissect::Progress,
        program::{Catalogue, Limited},
    },
};

/// The identity, the hello, the client's flight and the ACK of the server's last word.
const MIN_REQUESTS: u32 = 4;
/// Ethernet's. A longer datagram went in IP fragments.
const USUAL_MTU: Bytes = Bytes(1_500);
/// The programs whose limits explain a failure, with their roles.
const PROGRAMS: [(&str, Side); 3] =
    [("freeradius@3.2.1", Side::Server), ("hostapd", Side::Server), ("wpa-supplicant", Side::Client)];

/// A time, and the frames around it.
type Interval = (Nanos, [Option<u64>; 2]);

pub(super) fn diagnose(connection: &Connection, facts: &EapFacts) -> Diagnosis {
    let packets: Vec<&Packet> = connection.packets.iter().map(|seen| &seen.packet).collect();
    let answers = |side| {
        packets.windows(2).filter(move |pair| pair[1].from == side && pair[0].from != side && pair[1].resend.is_none())
    };
    let least = |side| {
        answers(side).map(|pair| pair[1].sent - pair[0].sent).min().filter(|_| !connection.artifacts.clock_jumps)
    };
    let legs = least(Side::Client).zip(least(Side::Server)).map(|(client, server)| BySide::new(client, server));
    let rtt = legs.map(|legs| legs[Side::Client] + legs[Side::Server]);
    let vantage = legs.map(|legs| match Side::BOTH.map(|side| legs[side] <= LOCAL_ANSWER) {
        [true, _] => Vantage::Client,
        [false, true] => Vantage::Server,
        [false, false] => Vantage::Between,
    });

    let trace =
        Trace { vantage: vantage.unwrap_or(Vantage::Between), packets: packets.iter().copied().cloned().collect() };
    let requests = trace.eap_requests().unwrap_or_default();
    let network = Network { transport: connection.transport, rtt: rtt.unwrap_or_default(), ..Network::default() };
    let observed = Exchange { handshake: model::outline(&connection.handshake), network, trace };
    let mut outcome = observed.outcome();
    let captured_time = outcome.timing.handshake.filter(|_| legs.is_some());
    outcome.timing.handshake = captured_time.zip(legs).map(|(time, legs)| time + legs[Side::Client]);

    let least_round_trips = MIN_REQUESTS.min(requests);
    let mut causes = legs.map(|legs| waits(&packets, legs)).unwrap_or_default();
    if let Some(rtt) = rtt.filter(|_| requests > least_round_trips) {
        let message = format!("it took {}, and each is a round trip", counted(requests.into(), "request"));
        let ms = rtt * u64::from(requests - least_round_trips);
        causes.push(Cause { code: Code::EapFragments, ms, frames: Vec::new(), message, fix: None });
    }
    let hang = hang(connection, facts);
    let is_accepted = packets.last().is_some_and(|last| last.kind == PacketKind::Accept);
    let refusal = Refusal::find(connection, None).filter(|_| !is_accepted);
    let (ending, reason) = match (refusal, &hang) {
        _ if is_accepted => (Ending::Completed, None),
        (Some(refusal), _) => (Ending::Refused, Some(refusal.reason(connection).into())),
        (None, Some(hang)) if hang.code == Code::BlackHole => {
            (Ending::Unfinished, Some("IP fragments are lost".into()))
        }
        (None, Some(hang)) if stall::is_given_up(connection, hang.ms, true) => {
            (Ending::Unfinished, Some("a repeated packet got no answer".into()))
        }
        (None, _) => (Ending::Unknown, Some(CAPTURE_ENDS.into())),
    };
    causes.extend(hang);
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.ms));
    Diagnosis {
        observed,
        outcome,
        is_two_way: packets.iter().any(|packet| packet.from == Side::Server) || !facts.broken[Side::Server].is_empty(),
        ending,
        reason,
        refusal,
        closed_by: None,
        relay: None,
        client_flight: None,
        tested: Vec::new(),
        captured_time,
        held_response: None,
        is_too_long: false,
        path: PathFacts { vantage, rtt_ms: rtt, ..PathFacts::default() },
        hello: None,
        model: None,
        inputs: Vec::new(),
        least_round_trips,
        causes,
        ruled_out: Vec::new(),
        losses: Vec::new(),
    }
}

/// What each packet took beyond its sender's quickest answer, up to the last one that was no repeat.
fn waits(packets: &[&Packet], legs: BySide<Nanos>) -> Vec<Cause> {
    let answered = packets.iter().rposition(|packet| packet.resend.is_none()).unwrap_or(0);
    let mut by_code: BTreeMap<Code, Vec<Interval>> = BTreeMap::new();
    for pair in packets[..=answered].windows(2) {
        let (before, next) = (pair[0], pair[1]);
        let leg = if next.from == before.from { Nanos::ZERO } else { legs[next.from] };
        let code = if next.resend.is_some() { Code::Loss } else { Code::host_time(next.from) };
        by_code
            .entry(code)
            .or_default()
            .push(((next.sent - before.sent).saturating_sub(leg), [before.frame, next.frame]));
    }
    let cause = |(code, waits): (Code, Vec<Interval>)| {
        let message = match code {
            Code::Loss => "a packet or its answer was lost, and it was sent again",
            Code::ServerTime => "the server, or the path to it, took longer than for its quickest answer",
            _ => "the supplicant, or the path to it, took longer than for its quickest answer",
        };
        let frames = waits.iter().max()?.1.into_iter().flatten().collect();
        let ms = Some(waits.iter().map(|wait| wait.0).sum()).filter(|&ms| ms > Nanos::ZERO)?;
        Some(Cause { code, ms, frames, message: message.into(), fix: None })
    };
    by_code.into_iter().filter_map(cause).collect()
}

/// The wait at the end, if a repeat shows that it was one.
fn hang(connection: &Connection, facts: &EapFacts) -> Option<Cause> {
    let (last, packets) = (connection.packets.last()?, &connection.packets);
    let broken = Side::BOTH.into_iter().find(|&side| facts.broken[side].len() > 1 && !last.packet.kind.is_verdict());
    if let Some(side) = broken {
        let (packet, sender) = if side == Side::Client { ("request", "supplicant") } else { ("reply", "server") };
        let message = format!(
            "only the first IP fragment of a {packet} arrives, each time that it is sent: something drops the others. \
             A smaller fragment_size at the {sender} avoids them"
        );
        let ms =
            packets.iter().rfind(|seen| seen.packet.resend.is_none()).map_or(Nanos::ZERO, |it| last.at() - it.at());
        return Some(Cause { code: Code::BlackHole, ms, frames: facts.broken[side].clone(), message, fix: None });
    }
    let first = packets.iter().rfind(|seen| seen.packet.resend.is_none()).filter(|_| last.packet.resend.is_some())?;
    let answered = || packets.windows(2).filter(|pair| pair[0].packet.from != pair[1].packet.from).map(|pair| &pair[0]);
    let is_split = |seen: &Sighting| facts.is_over_radius && seen.packet.ip_bytes > USUAL_MTU;
    let (code, message) = match is_split(first) && !answered().any(is_split) {
        true => (
            Code::BlackHole,
            "the first packet that needs IP fragments is never answered, as where a firewall drops them",
        ),
        false => (Code::NoReply, "a packet is sent again and again, and never answered"),
    };
    let frames = [first, last].iter().filter_map(|seen| seen.packet.frame).collect();
    Some(Cause { code, ms: last.at() - first.at(), frames, message: message.into(), fix: None })
}

/// The known limit at which an authentication stopped.
pub(super) fn limit(connection: &Connection, facts: &EapFacts, requests: u32) -> Option<Finding> {
    let sent = |side: Side| {
        connection.packets.iter().filter(move |seen| seen.packet.from == side && seen.packet.resend.is_none())
    };
    let speaker = connection.packets.iter().rfind(|seen| seen.packet.kind == PacketKind::Data)?.packet.from;
    let is_cut =
        |side| sent(side).flat_map(|seen| &seen.packet.spans).all(|span| span.wire.end < facts.announced[side]);
    let passed = PROGRAMS
        .iter()
        .filter_map(|&(name, role)| Some((Catalogue::built_in().find(name).ok()?, role)))
        .find_map(|(program, role)| {
            program.behaviour(None).limits.iter().find_map(|limit| match limit.of {
                Limited::Requests if u64::from(requests) == limit.most + 1 => {
                    limit.on(role, "the authentication", requests.into()).map(|it| it.message)
                }
                Limited::Flight if speaker != role && is_cut(speaker) => {
                    limit.on(role, &format!("the {speaker}'s flight"), facts.announced[speaker].0).map(|it| it.message)
                }
                Limited::OwnFlight
                    if facts.announced[role].0 == limit.most && connection.tls.progress < Progress::Finished =>
                {
                    Some(format!(
                        "{} cuts its own flight at {}, exactly the length of this one. It reports \"{}\".",
                        limit.owner, facts.announced[role], limit.error
                    ))
                }
                _ => None,
            })
        });
    Some(Code::StackLimit.found(Severity::Error, format!("The sizes match a known limit. {}", passed?)))
}
