//! What a change gains, in words, and whether it lowers the security level.

use super::{Attempt, applied::Applied};
use crate::{
    base::{error::Error, text::counted, units::Nanos},
    explain::{
        Change, Proposal, is_stall,
        predicted::{Case, limit},
    },
    model::network::Side,
    pki::{
        algorithm::SecurityLevel,
        chain::{Certificate, Chain},
    },
    scenario::Prediction,
};

pub(super) fn attempt(case: &Case, refusers: &[String], absent: &[String], applied: Applied) -> Attempt {
    let Applied { changes, settings, prediction } = applied;
    let mut proposal = Proposal::of(&changes, &settings, &prediction.scenario, Some(&prediction.chains.server));
    if let Some((from, to)) = lowered(case.prediction, &prediction) {
        proposal.lowers_security = true;
        proposal.caveats.insert(0, format!("Lowers the security level from {from} to {to}."));
    }
    proposal.lowers_security |= changes.contains(&Change::ClassicalGroup);
    let changes_algorithms = |it: &Change| {
        matches!(it, Change::Reissue(..) | Change::ReissueClient(_) | Change::SecondChain(_) | Change::MerkleTree(_))
    };
    let still_absent =
        if changes.iter().any(changes_algorithms) { case.panel.absent(&prediction) } else { absent.to_vec() };
    let only = |these: &[String], not: &[String]| {
        let names: Vec<&str> = these.iter().filter(|name| !not.contains(name)).map(String::as_str).collect();
        (!names.is_empty()).then(|| names.join(", "))
    };
    proposal
        .caveats
        .extend(only(&still_absent, absent).map(|names| format!("These can then no longer connect: {names}.")));
    let mut effect = effect(case, refusers, &prediction);
    if let (Some(names), [Change::SecondChain(_)], false) =
        (only(absent, &still_absent), &changes[..], case.prediction.is_refused())
    {
        effect = format!("lets in {names}");
    }
    Attempt { proposal, effect, settings, prediction }
}

pub(super) fn untried(case: &Case, change: Change, cause: &Error) -> String {
    format!("{}: {cause}", change.title(&case.prediction.scenario))
}

fn effect(case: &Case, refusers: &[String], after: &Prediction) -> String {
    let before = case.prediction;
    if before.is_refused() {
        return "it connects".into();
    }
    if !before.finishes() {
        return if after.finishes() { "the handshake completes" } else { "it still hangs" }.into();
    }
    let savings = ideal_savings(before, after);
    let bytes = before.flight_bytes().saturating_sub(after.flight_bytes());
    let remaining = limit::refusers(after, case.limits);
    let cleared: Vec<&str> = refusers.iter().filter(|it| !remaining.contains(it)).map(String::as_str).collect();
    let saves = match (before.network().rate, before.time_saved_by(after)) {
        (None, _) if savings.is_empty() => "saves nothing alone".into(),
        (None, _) => format!("saves {}", savings.join(", ")),
        (Some(_), Nanos::ZERO) => "saves no time at this rate".into(),
        (Some(_), time) if bytes.0 == 0 => format!("saves {time} at this rate"),
        (Some(_), time) => format!("saves {bytes}, and {time} at this rate"),
    };
    if cleared.is_empty() { saves } else { format!("{saves}; fits {}", cleared.join(", ")) }
}

/// What a change saves on an unlimited link.
fn ideal_savings(before: &Prediction, after: &Prediction) -> Vec<String> {
    let trips = before.round_trips.zip(after.round_trips).map_or(0, |(before, after)| before.saturating_sub(after));
    let client_time = |it: &Prediction| it.ideal_complete().saturating_sub(it.ideal_handshake());
    let stall = before.ideal_handshake().saturating_sub(after.ideal_handshake());
    let bytes = before.flight_bytes().saturating_sub(after.flight_bytes());
    let is_stall = |time: Nanos| is_stall(time, before.network());
    let is_whole = trips > 0 && !is_stall(Nanos(stall.0.abs_diff(before.network().rtt.0 * u64::from(trips))));
    let savings = [
        is_whole.then(|| counted(trips.into(), "round trip")),
        (!is_whole && (trips > 0 || is_stall(stall))).then(|| stall.to_string()),
        Some(client_time(before).saturating_sub(client_time(after)))
            .filter(|&time| is_stall(time))
            .map(|time| format!("{time} of the client's flight")),
        Some(before.response_saved_by(after))
            .filter(|&time| is_stall(time.saturating_sub(before.time_saved_by(after))))
            .map(|time| format!("{time} until the response")),
        (bytes.0 > 0).then(|| bytes.to_string()),
    ];
    savings.into_iter().flatten().collect()
}

/// The level of each key and signature before and after, where the certificates are the same ones.
fn levels<'a>(before: &'a Prediction, after: &'a Prediction) -> impl Iterator<Item = (SecurityLevel, SecurityLevel)> {
    let of = |chain: &'a Chain| {
        let parts = |it: &Certificate| [it.key_algorithm(), it.signer_algorithm()].map(|it| it.and_then(|it| it.level));
        chain.path().into_iter().flat_map(move |index| parts(&chain.certificates()[index]))
    };
    let pairs = Side::BOTH.into_iter().filter_map(|side| before.chain(side).zip(after.chain(side)));
    pairs.flat_map(move |(before, after)| of(before).zip(of(after))).filter_map(|(before, after)| before.zip(after))
}

/// The weakest level that a change brings a key down to, and the one that it had.
pub(super) fn lowered(before: &Prediction, after: &Prediction) -> Option<(SecurityLevel, SecurityLevel)> {
    levels(before, after).filter(|(before, after)| after < before).min_by_key(|&(_, after)| after)
}

pub(super) fn keeps_post_quantum(before: &Prediction, after: &Prediction) -> bool {
    levels(before, after).all(|(before, after)| after.is_post_quantum() || !before.is_post_quantum())
}
