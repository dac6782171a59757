//! What else a reader should know about one connection.

use super::entry::server_chain;
use crate::{
    capture::{Artifacts, Connection},
    chain::{Chain, Level},
    diagnose::{CauseCode, Diagnosis},
    handshake::{FlightKind, Message, MessageKind},
    network::Side,
    report::replay::{Note, Tls},
    text::counted,
    tls::{CA_LIST_LIMIT, LIMITS, Stack, dissect::Progress},
    units::Bytes,
};

pub(super) fn about(connection: &Connection, diagnosis: &Diagnosis, tls: &Tls) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut add = |code, message: Option<String>| notes.extend(message.map(|message| Note { code, message }));
    add("alert", alert(connection));
    add("stack-limit", stack_limit(connection, diagnosis));
    add("split-client-hello", split_hello(connection, diagnosis));
    add("staple", staple(connection, diagnosis));
    add("ca-list", ca_list(connection));
    add("tickets", tickets(connection, diagnosis));
    add("compression-unused", unused_compression(tls));
    if let Some(chain) = server_chain(&connection.tls).and_then(|ders| Chain::from_ders(ders.clone()).ok()) {
        let is_root = |index| chain.duplicate_of(index).is_none() && chain.level(index) == Level::Root;
        add("root-sent", wasted(&chain, is_root, "a root, which a client must have already", "root"));
        add(
            "duplicate-certificate",
            wasted(&chain, |index| chain.duplicate_of(index).is_some(), "a certificate twice", "duplicates"),
        );
        add(
            "chain-order",
            (!chain.is_in_order()).then(|| "the certificates do not run from the leaf up to its issuers".into()),
        );
    }
    add(
        "no-model",
        diagnosis.model.as_ref().and_then(|model| model.as_ref().err()).map(|error| format!("no model: {error}")),
    );
    add("partial-capture", partial(connection, diagnosis));
    let Artifacts { duplicates, offloaded_frames, cut_packets, missed_packets, .. } = connection.artifacts;
    let artifacts = [
        ("duplicates", duplicates, "frame", "left out: copies made by the capture, not retransmissions"),
        ("offload", offloaded_frames, "frame", "split at the segment size: captured above segmentation offload"),
        ("snap-length", cut_packets, "packet", "cut by the snap length"),
        (
            "missed-packets",
            missed_packets,
            "packet",
            "acknowledged but not in the file: missed by the capture, not lost",
        ),
    ];
    for (code, count, noun, what) in artifacts {
        add(code, (count > 0).then(|| format!("{} {what}", counted(count.into(), noun))));
    }
    notes
}

fn alert(connection: &Connection) -> Option<String> {
    match connection.tls.alerts.iter().find(|alert| alert.fatal) {
        Some(alert) => Some(format!("the {} sent the fatal alert {}", alert.from, alert.name())),
        None => has_hidden_refusal(connection)
            .then(|| "by its length, the client sent an alert in place of its Finished; --keylog would name it".into()),
    }
}

/// Whether the client answered the server's flight with an alert that only keys could read.
pub(super) fn has_hidden_refusal(connection: &Connection) -> bool {
    let facts = &connection.tls;
    let mut sent = connection.handshake.messages_from(Side::Client);
    facts.is_tls13()
        && facts.progress < Progress::Finished
        && facts.alerts.is_empty()
        && sent.any(|message| message.kind == MessageKind::Alert)
}

/// The largest limit that a message passes, where the client did not go on after it.
fn stack_limit(connection: &Connection, diagnosis: &Diagnosis) -> Option<String> {
    let facts = &connection.tls;
    let is_sizable = |kind| {
        matches!(kind, MessageKind::Certificate | MessageKind::CompressedCertificate | MessageKind::CertificateRequest)
    };
    let stopped =
        facts.progress < Progress::Finished && (diagnosis.is_closed || facts.alerts.iter().any(|alert| alert.fatal));
    let messages =
        connection.handshake.messages_from(Side::Server).filter(|message| stopped && is_sizable(message.kind));
    let message = messages.max_by_key(|message| message.length)?;
    let plain = facts.certificates[Side::Server].as_ref().and_then(|certificate| certificate.compression);
    let length = plain
        .filter(|_| message.kind == MessageKind::CompressedCertificate)
        .map_or(message.length, |(_, length)| length);
    let checks = LIMITS.iter().map(|limit| (limit, limit.check(message.kind, length)));
    let (limit, check) =
        checks.filter(|(_, check)| check.counted > check.limit).max_by_key(|(_, check)| check.limit)?;
    let setting = limit.setting.map_or_else(|| "no setting raises it".into(), |setting| format!("{setting} raises it"));
    Some(format!(
        "the client stopped after a {} of {length}, which is {} over {}'s limit of {} (\"{}\"); {setting}",
        message.kind,
        check.counted - check.limit,
        limit.stack,
        check.limit,
        check.error
    ))
}

fn split_hello(connection: &Connection, diagnosis: &Diagnosis) -> Option<String> {
    let split = diagnosis.hello.filter(|split| split.packets > 1 && !connection.transport.traits().packs_frames)?;
    let length = connection.tls.hello.as_ref()?.length;
    let name = split.name_in.map(|place| format!(", with the server name in number {place}")).unwrap_or_default();
    Some(format!("the ClientHello of {length} takes {} segments{name}", split.packets))
}

/// A staple that takes a stalled flight past the buffer which cuts it into two writes.
fn staple(connection: &Connection, diagnosis: &Diagnosis) -> Option<String> {
    let (staple, buffer) = (connection.tls.staple?, Stack::OpenSsl.write_buffer()?);
    let flight = connection.handshake.flights_of(FlightKind::Server).next()?.bytes();
    let is_stalled = diagnosis.causes.iter().any(|cause| cause.code == CauseCode::Nagle);
    (is_stalled && flight > buffer && flight.saturating_sub(staple) <= buffer).then(|| {
        format!("the OCSP staple of {staple} takes the flight to {flight}, past OpenSSL's write buffer of {buffer}")
    })
}

fn ca_list(connection: &Connection) -> Option<String> {
    let request = connection.tls.certificate_request?;
    let count = u64::from(request.authorities.filter(|&count| count > 0)?);
    let room = CA_LIST_LIMIT.saturating_sub(request.length).0 / (request.length.0 / count).max(1);
    Some(format!(
        "the CertificateRequest of {} names {}; a list holds {CA_LIST_LIMIT}, which leaves room for about {room} more",
        request.length,
        counted(count, "CA")
    ))
}

/// Tickets or a resumed ClientHello that take more than a segment, as they do when they hold the client's chain.
fn tickets(connection: &Connection, diagnosis: &Diagnosis) -> Option<String> {
    let segment = diagnosis.observed.network.mss();
    let is_ticket = |message: &&Message| message.kind == MessageKind::NewSessionTicket;
    let sent = || connection.handshake.messages_from(Side::Server).filter(is_ticket).map(|ticket| ticket.length);
    let issued = sent().any(|length| length > segment).then(|| {
        format!("the server sent {} with {} in all", counted(sent().count() as u64, "ticket"), sent().sum::<Bytes>())
    });
    let hello = connection.tls.hello.as_ref().filter(|hello| hello.pre_shared_key && hello.length > segment * 2);
    let offered = hello.map(|hello| format!("the ClientHello takes {} with its ticket", hello.length));
    let parts: Vec<String> = offered.into_iter().chain(issued).collect();
    (!parts.is_empty())
        .then(|| format!("{}: tickets grow so when they hold the client's certificates", parts.join(", and ")))
}

fn unused_compression(tls: &Tls) -> Option<String> {
    let usage = &tls.compression;
    let (algorithm, saving) = usage.algorithm.zip(usage.saves_bytes).filter(|_| usage.used == Some(false))?;
    Some(format!("the client offered {algorithm}, and the server sent its chain plain: it would have saved {saving}"))
}

fn wasted(chain: &Chain, is_wasted: impl Fn(usize) -> bool, what: &str, omit: &str) -> Option<String> {
    let certificates = chain.certificates().iter().enumerate().filter(|&(index, _)| is_wasted(index));
    let bytes: Bytes = certificates.map(|(_, certificate)| Bytes::of(certificate.der())).sum();
    (bytes > Bytes::ZERO).then(|| format!("the server sends {what}: {bytes}; --omit {omit} models it without"))
}

fn partial(connection: &Connection, diagnosis: &Diagnosis) -> Option<String> {
    let why = if !diagnosis.is_two_way {
        "the capture holds one direction only, so it shows no round trip"
    } else if connection.transport.traits().opening_round_trips > 0 && connection.syn[Side::Client].is_none() {
        "the capture starts after the SYN, so the time of the whole handshake is unknown"
    } else if connection.artifacts.limited || diagnosis.is_too_long {
        "a limit ended the reading before the handshake ended"
    } else {
        return None;
    };
    Some(why.into())
}
