//! A replay in sentences.

use std::collections::BTreeSet;

use crate::{
    base::{
        text::{counted, or_dash, thousands},
        units::Nanos,
    },
    explain::{
        Code,
        observed::{Cause, Loss, LossSign, PAUSE_IN_FLIGHT},
    },
    model::{judge::Match, network::Transport, trace::Vantage},
    pki::algorithm::{Signature, group_name, signature_scheme_name},
    tasks::replay::report::{AgreementTotals, CapturedHandshake, Ending, Migration, Replay},
    tls::dissect::Version,
};

/// Shorter causes are summed up.
pub(super) const WORTH_A_LINE: Nanos = Nanos::millis(1);
/// A cause is the main one only if it takes this long, and one part in `NOISE_PARTS` of the least time.
const MIN_MAIN_CAUSE: Nanos = Nanos::millis(5);
const NOISE_PARTS: u64 = 20;

/// The capture in one line.
pub(crate) fn headline(replay: &Replay) -> String {
    let (capture, entries) = (&replay.capture, &replay.handshakes);
    if capture.handshakes == 0 {
        return format!("No TLS handshake: the capture holds {}.", capture.contents);
    }
    if entries.is_empty() {
        return format!("The selection matches none of the capture's {}.", counted(capture.handshakes, "handshake"));
    }
    let count = |counts: fn(&CapturedHandshake) -> bool| entries.iter().filter(|entry| counts(entry)).count() as u64;
    let names = replay.servers.iter().map(|server| &server.name).collect::<BTreeSet<_>>().len();
    let mut line = format!("{} with {}", counted(entries.len() as u64, "handshake"), counted(names as u64, "server"));
    for (count, words) in [
        (count(|entry| entry.ending.is_failure()), "failed"),
        (count(|entry| entry.ending == Ending::Unknown), "with an unknown ending"),
        (
            count(|entry| entry.migration.as_ref().is_some_and(|migration| !migration.connects)),
            "could not connect after the change",
        ),
    ] {
        if count > 0 {
            line += &format!("; {} {words}", thousands(count));
        }
    }
    line + "."
}

/// How often the model agrees, and what that shows.
pub(super) fn agreement_totals(totals: &AgreementTotals) -> Option<String> {
    let [agree, compared] = [totals.agree, totals.compared].map(thousands);
    let rules = totals.tested.iter().map(|(&code, &count)| format!("{} in {}", rule(code), thousands(count)));
    let plain = Some(totals.round_trips_only).filter(|&count| count > 0);
    let plain = plain.map(|count| format!("only sizes and the count of round trips in {}", thousands(count)));
    let tested: Vec<String> = rules.chain(plain).collect();
    let tested = if tested.is_empty() { String::new() } else { format!(" That tests {}.", tested.join(", ")) };
    (totals.compared > 0)
        .then(|| format!("The model agrees with {agree} of the {compared} that can be compared.{tested}"))
}

/// The rule of the model behind a cause.
fn rule(code: Code) -> &'static str {
    match code {
        Code::InitialWindow => "the congestion window",
        Code::ReceiveWindow => "the receive window",
        Code::AmplificationLimit => "the amplification limit",
        Code::Nagle => "Nagle's algorithm",
        Code::Loss => "loss recovery",
        Code::PathMtu => "path MTU discovery",
        other => other.name(),
    }
}

/// What can be said of a fix for which the model has no figure.
pub(super) fn unmodelled_effect(code: Code, measured: Nanos) -> String {
    format!("removes {code}, measured at {measured}; not modelled")
}

/// What became of one handshake, and why.
pub(crate) fn verdict(entry: &CapturedHandshake) -> String {
    let (main, reason) = (main_cause(entry), entry.ending_reason.as_deref().unwrap_or_default());
    let notes = |codes: &[Code]| -> String {
        entry.notes.iter().filter(|note| codes.contains(&note.code)).map(|note| format!(" {}", note.message)).collect()
    };
    let delay = |cause: &Cause| format!("{} went to {}: {}.", cause.ms, cause.code, cause.message);
    let delay_before = || main.map(|cause| format!(" Until then, {}", delay(cause))).unwrap_or_default();
    match (entry.ending, entry.observed.handshake_ms, main) {
        (Ending::Refused, ..) => format!("The handshake was refused.{}", notes(&[Code::Alert, Code::StackLimit])),
        (Ending::Unfinished, ..) if entry.notes.iter().any(|note| note.code == Code::NotTls) => {
            format!("The handshake never began.{}", notes(&[Code::NotTls]))
        }
        (Ending::Unfinished, _, Some(cause)) if is_hang(cause) => {
            format!("The handshake never finished ({}): {}.", cause.code, cause.message)
        }
        (Ending::Unfinished, ..) => {
            format!("The handshake never finished: {reason}.{}{}", notes(&[Code::RecordOverflow]), delay_before())
        }
        (Ending::Unknown, None, _) => format!("The ending is unknown: {reason}.{}", delay_before()),
        (Ending::Unknown, Some(time), _) => format!(
            "The client had received the server's handshake messages after {time}, but the ending is unknown: {reason}."
        ),
        (Ending::Completed, Some(time), Some(cause)) => format!(
            "The handshake took {time}, and {} of that is a delay ({}): {}.",
            cause.ms, cause.code, cause.message
        ),
        (Ending::Completed, Some(time), None) => format!(
            "The handshake took {time}, close to the minimum for its {}.",
            counted(entry.least_round_trips.into(), "round trip")
        ),
        (Ending::Completed, None, Some(cause)) => delay(cause),
        (Ending::Completed, None, None) => {
            format!("The handshake completed, and cannot be timed.{}", notes(&[Code::PartialCapture]))
        }
    }
}

/// How long the client's certificate took, where that is more than its crossing.
pub(super) fn client_flight(entry: &CapturedHandshake) -> Option<String> {
    let (flight, cause) = entry.client_flight.as_ref().zip(client_cause(entry))?;
    Some(format!(
        "The client's certificate then took {} to reach the server, and {} of that is a delay ({}).",
        flight.ms, cause.ms, cause.code
    ))
}

pub(super) fn client_cause(entry: &CapturedHandshake) -> Option<&Cause> {
    entry.client_flight.as_ref()?.causes.first().filter(|cause| cause.ms >= noise(entry))
}

fn noise(entry: &CapturedHandshake) -> Nanos {
    (entry.least_ms.unwrap_or_default() / NOISE_PARTS).max(MIN_MAIN_CAUSE)
}

/// The largest cause, unless it is lost in the noise of a fast handshake.
pub(crate) fn main_cause(entry: &CapturedHandshake) -> Option<&Cause> {
    let hang = entry.causes.iter().find(|cause| is_hang(cause)).filter(|_| entry.ending != Ending::Completed);
    hang.or(entry.causes.first().filter(|cause| cause.ms >= noise(entry)))
}

fn is_hang(cause: &Cause) -> bool {
    matches!(cause.code, Code::NoReply | Code::BlackHole | Code::ServerStall)
}

/// Whether the model bears the capture out.
pub(crate) fn agreement(entry: &CapturedHandshake) -> String {
    let comparison = &entry.comparison;
    let (seen, modelled) = (entry.observed.server_segment_sizes.len(), entry.model.server_segment_sizes.len());
    let mut segments = match comparison.count(Match::Inferred) {
        _ if entry.transport == Transport::Quic => {
            format!("{} against {seen} observed", entry.transport.packets(modelled))
        }
        inferred => {
            let inferred = if inferred > 0 { format!(" and {inferred} inferred") } else { String::new() };
            format!(
                "{} of {} match{inferred}",
                comparison.count(Match::Same),
                entry.transport.packets(comparison.segments.len())
            )
        }
    };
    if let (Some(false), Some(model), Some(observed)) =
        (comparison.round_trips_agree, entry.model.round_trips, entry.observed.round_trips)
    {
        segments += &format!("; {} against {observed} observed", counted(model.into(), "round trip"));
    }
    let times = match (entry.model.handshake_ms, entry.observed.handshake_ms.zip(comparison.tolerance_ms)) {
        (Some(model), Some((observed, tolerance))) => {
            let jitter = entry.causes.iter().find(|cause| cause.code == Code::Jitter && cause.ms >= WORTH_A_LINE);
            let jitter = jitter.map(|cause| format!(", of which {} is jitter", cause.ms)).unwrap_or_default();
            format!("{model} against {observed} observed{jitter} (tolerance {tolerance})")
        }
        (None, Some(_)) => "it never finishes".into(),
        (_, None) => "the capture gives no time".into(),
    };
    let rules: Vec<&str> = entry.tested.iter().copied().map(rule).collect();
    let tested = if rules.is_empty() { "only sizes and the count of round trips".into() } else { rules.join(" and ") };
    match entry.agrees {
        _ if let Some(eap) = &entry.eap => {
            let (requests, largest) = (counted(eap.requests.into(), "request"), or_dash(eap.largest_request_bytes));
            format!(
                "{} sent {requests} over {}, of up to {largest}. To model it, use analyze --transport eap-tls.",
                eap.station, eap.carrier
            )
        }
        _ if entry.ending.is_failure() => "The model is not compared with a handshake that failed.".into(),
        _ if let Some(note) = entry.notes.iter().find(|note| note.code == Code::NoModel) => note.message.clone(),
        _ if comparison.segments.is_empty() => "The capture shows too little to run the model.".into(),
        Some(true) if !entry.fitted.is_empty() => {
            format!(
                "The model was fitted by choosing its {}: {segments}; {times}. That tests {tested}.",
                entry.fitted.join(" and ")
            )
        }
        Some(true) => format!("The model agrees: {segments}; {times}. That tests {tested}."),
        Some(false) => format!("The model disagrees: {segments}; {times}."),
        None if entry.copied.contains(&PAUSE_IN_FLIGHT) => {
            format!("The model cannot be judged, as it copied {PAUSE_IN_FLIGHT} from the capture: {segments}.")
        }
        None => format!("The model cannot be judged: {segments}; {times}."),
    }
}

/// The version, algorithms and features.
pub(crate) fn protocol(entry: &CapturedHandshake) -> String {
    let tls = &entry.tls;
    let version = match tls.version {
        Some(Version::Ssl3) => Version::Ssl3.to_string(),
        Some(version) if tls.version_inferred => format!("TLS {version} (inferred)"),
        Some(version) => format!("TLS {version}"),
        None => "TLS".into(),
    };
    let mut parts = vec![format!("{version} over {}", entry.transport.name().to_uppercase())];
    parts.extend(
        [&tls.group_name, &tls.signature_scheme_name, &tls.cipher_suite_name]
            .into_iter()
            .flatten()
            .map(ToString::to_string),
    );
    parts.extend(tls.alpn.as_deref().map(|alpn| format!("ALPN {alpn}")));
    let features = [
        (tls.resumed, "resumed"),
        (tls.early_data_offered, "early data offered"),
        (tls.early_data_accepted == Some(true), "early data accepted"),
        (tls.ech_offered, "ECH offered"),
    ];
    parts.extend(features.into_iter().filter(|&(is_used, _)| is_used).map(|(_, name)| name.to_owned()));
    parts.join(", ")
}

/// What the ClientHello lists.
pub(crate) fn offer(entry: &CapturedHandshake) -> Option<String> {
    let offer = entry.tls.offer.as_ref()?;
    let versions: Vec<String> = offer.versions.iter().map(Version::to_string).collect();
    let names = |codes: &[u16], name: fn(u16) -> String| match codes {
        [] => "none".into(),
        _ => codes.iter().copied().map(name).collect::<Vec<_>>().join(", "),
    };
    let schemes = &offer.signature_schemes;
    let is_new = |code: &u16| Signature::from_code_point(*code).is_some_and(Signature::is_post_quantum);
    let new: Vec<u16> = schemes.iter().copied().filter(is_new).collect();
    Some(format!(
        "Offered: TLS {}; groups {}; {}, of them post-quantum: {}",
        versions.join(", "),
        names(&offer.groups, group_name),
        counted(schemes.len() as u64, "signature scheme"),
        names(&new, signature_scheme_name)
    ))
}

/// The two parts of the observed time, where the capture point is not the client.
pub(crate) fn correction(entry: &CapturedHandshake) -> Option<String> {
    let (captured, whole) = entry.observed.captured_ms.zip(entry.observed.handshake_ms)?;
    (whole > captured).then(|| {
        format!(
            "Measured at the capture point: {captured}. Inferred for the path between it and the client: {}",
            whole - captured
        )
    })
}

/// Whether certificate compression was offered and used.
pub(crate) fn compression(entry: &CapturedHandshake) -> Option<String> {
    let usage = &entry.tls.compression;
    let names: Vec<&str> = usage.offered.as_ref()?.iter().map(|algorithm| algorithm.name()).collect();
    let offered = names.join(", ");
    Some(match (usage.used, usage.algorithm.zip(usage.saves_bytes)) {
        (Some(true), Some((algorithm, saving))) => format!("Compression: {algorithm} used, which saved {saving}"),
        (Some(true), None) => "Compression: used, and the message could not be restored".into(),
        _ if names.is_empty() => "Compression: not offered".into(),
        (None, _) => format!("Compression: {offered} offered; only a key log shows whether it was used"),
        _ => format!("Compression: {offered} offered, not used"),
    })
}

/// The vantage and what the capture shows of the path.
pub(crate) fn path(entry: &CapturedHandshake) -> String {
    let path = &entry.path;
    let place = match path.vantage {
        Some(Vantage::Client) => "Captured at the client",
        Some(Vantage::Server) => "Captured at the server",
        Some(_) => "Captured between the hosts",
        None => "Captured at an unknown place",
    };
    let full = match entry.transport {
        Transport::Tcp => "MSS",
        Transport::Quic => "datagrams of up to",
        Transport::EapTls => "fragments of up to",
    };
    let window = path
        .initcwnd
        .map(|window| window.to_string())
        .or(path.initcwnd_at_least.map(|least| format!("at least {least}")));
    let parts = [
        Some(place.to_owned()),
        path.rtt_ms.map(|rtt| format!("RTT {rtt}")),
        path.rtt_spread_ms
            .filter(|&spread| spread >= WORTH_A_LINE)
            .map(|spread| format!("with up to {spread} of jitter")),
        path.mss_bytes.map(|mss| format!("{full} {mss}")),
        window.map(|window| format!("initial window {window}")),
        path.rate_bps.map(|rate| format!("link of about {rate}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(crate) fn amplification(entry: &CapturedHandshake) -> Option<String> {
    let seen = entry.amplification?;
    let limit = if seen.validated { "a token or a Retry had lifted the limit" } else { "the limit is 3" };
    Some(format!(
        "Amplification factor {:.2}: {} sent for {} received; {limit}",
        seen.factor, seen.sent_bytes, seen.received_bytes
    ))
}

pub(crate) fn loss(loss: &Loss) -> String {
    let sign = match (loss.shown_by, loss.frame) {
        (LossSign::Unacknowledged, Some(frame)) => format!("frame {frame} was not acknowledged"),
        (LossSign::Unacknowledged, None) => "it was not acknowledged".into(),
        (LossSign::SequenceGap, _) => "a gap in the sequence shows it".into(),
        (LossSign::SkippedIpId, _) => "a skipped IPv4 ID shows it".into(),
        (LossSign::ProbePause, _) => "only a pause as long as the probe timer shows it".into(),
        (LossSign::RepeatedRequest, _) => "the SYN had arrived, and was repeated".into(),
    };
    let recovery = match (loss.recovered_by, loss.recovery_frame) {
        (Some(by), Some(frame)) => format!("recovered by {by} in frame {frame}"),
        (Some(by), None) => format!("recovered by {by}"),
        (None, _) => "never recovered".into(),
    };
    format!("Packet {} was lost ({sign}), and {recovery}", loss.packet)
}

/// Why the packets clear a cause.
pub(crate) fn ruled_out(code: Code) -> String {
    let reason = match code {
        Code::InitialWindow => "the flight did not fill it",
        Code::AmplificationLimit => "the server did not stop at it",
        Code::Nagle => "no short segment waited for an ACK",
        Code::Loss => "no gap and no retransmission",
        Code::HelloRetry => "the server sent no HelloRetryRequest",
        Code::LinkRate => "the packets did not queue for a slow link",
        Code::Pacing => "the sender did not pace its packets",
        _ => "no sign of it",
    };
    format!("{code} ({reason})")
}

pub(crate) fn migration(migration: &Migration) -> String {
    let time = |time: Option<Nanos>, trips: Option<u32>| match time.zip(trips) {
        Some((time, trips)) => format!("{time} in {}", counted(trips.into(), "round trip")),
        None => "it never finishes".into(),
    };
    let assumed =
        if migration.chain_assumed { " The chain is hidden, so a leaf and one intermediate are assumed." } else { "" };
    if let Some(refusal) = &migration.refusal {
        let reason = match &migration.not_offered[..] {
            [] => refusal.clone(),
            names => format!("it does not offer {}", names.join(", ")),
        };
        let upgraded = |time| format!(" Once it can: {time}, against {} now.{assumed}", or_dash(migration.baseline_ms));
        let upgraded = migration.upgraded_ms.map(upgraded).unwrap_or_default();
        return format!("With {}, this client cannot connect: {reason}.{upgraded}", migration.change);
    }
    let conditions: String = migration.conditions.iter().map(|sentence| format!(" {sentence}")).collect();
    format!(
        "With {}: {}, against {} now (both modelled, without loss). The flight has {} in {}.{conditions}{assumed}",
        migration.change,
        time(migration.handshake_ms, migration.round_trips),
        time(migration.baseline_ms, migration.baseline_round_trips),
        migration.server_flight_bytes,
        counted(migration.server_segments as u64, "packet"),
    )
}

/// `frames 16, 26`, or nothing.
pub(crate) fn frames(frames: &[u64]) -> String {
    let numbers: Vec<String> = frames.iter().map(u64::to_string).collect();
    match numbers.len() {
        0 => String::new(),
        1 => format!("frame {}", numbers[0]),
        _ => format!("frames {}", numbers.join(", ")),
    }
}
