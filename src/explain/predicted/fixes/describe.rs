//! What a change gains, in words, and whether it lowers the security level.

use super::{Attempt, applied::Applied};
use crate::{
    base::{
        error::Error,
        text::{counted, listed, or_dash},
        units::Nanos,
    },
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
    tls::Refusal,
};

pub(super) fn attempt(case: &Case, refusers: &[String], absent: &[String], applied: Applied) -> Attempt {
    let ends_ip_fragments = ends_ip_fragments(case.prediction, &applied);
    let Applied { changes, settings, prediction } = applied;
    let mut proposal = Proposal::of(&changes, &settings, &prediction.scenario, Some(&prediction));
    if let Some((from, to)) = lowered(case.prediction, &prediction) {
        proposal.lowers_security = true;
        proposal.caveats.insert(0, format!("Lowers the security level from {from} to {to}."));
    }
    proposal.lowers_security |= changes.contains(&Change::ClassicalGroup);
    let changes_algorithms = |it: &Change| {
        matches!(it, Change::Reissue(..) | Change::ReissueClient(_) | Change::SecondChain(_) | Change::MerkleTree(_))
    };
    let still_absent =
        if changes.iter().any(changes_algorithms) { case.clients.failing(&prediction) } else { absent.to_vec() };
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
    let is_new_root = |side| prediction.assumed_new_root(side).is_some();
    let is_second_chain = matches!(changes[..], [Change::SecondChain(_)]) && is_new_root(Side::Client);
    let given = if is_second_chain { case.clients.given_new_root(&prediction) } else { Vec::new() };
    let broken = listed(given.iter().filter(|name| !absent.contains(name)));
    if !broken.is_empty() {
        let caveat =
            format!("Install the new root first. Until then it breaks {broken}, which would be given the new chain.");
        proposal.caveats.push(caveat);
    } else if Side::BOTH.iter().any(|&side| is_new_root(side) && case.prediction.assumed_new_root(side).is_none()) {
        proposal.caveats.push("It needs a new root, which must be installed first.".into());
    }
    if ends_ip_fragments {
        effect = format!("its packets need no IP fragments; {effect}");
    }
    Attempt { changes, proposal, effect, settings, prediction }
}

/// Whether it is a fragment size that keeps IP from splitting the packets of a handshake that gets through.
pub(super) fn ends_ip_fragments(before: &Prediction, applied: &Applied) -> bool {
    let [Change::FragmentSize(side, _)] = applied.changes[..] else { return false };
    before.finishes() && before.split_by_ip(side).is_some() && applied.prediction.split_by_ip(side).is_none()
}

pub(super) fn untried(case: &Case, change: Change, cause: &Error) -> String {
    format!("{}: {cause}", change.title(&case.prediction.scenario))
}

fn effect(case: &Case, refusers: &[String], after: &Prediction) -> String {
    let before = case.prediction;
    match (limit::connects(before, case.limits), limit::connects(after, case.limits)) {
        _ if !after.finishes() && !before.finishes() => return "it still hangs".into(),
        _ if before.is_refused() && after.failure().is_some() => {
            return format!("it still fails: {}", or_dash(after.failure()));
        }
        (Some(false), Some(true)) if !before.finishes() => return "the handshake completes".into(),
        (was, Some(true))
            if was.is_none() || before.is_refused() || before.refusals.iter().any(Refusal::is_of_trust) =>
        {
            return "it connects".into();
        }
        _ if before.untrusted_chain(Side::Client).is_some() && after.untrusted_chain(Side::Client).is_none() => {
            return "other clients no longer fail for lack of the root".into();
        }
        _ if after.agreed.group.is_post_quantum() && !before.agreed.group.is_post_quantum() => {
            return format!("the key exchange becomes post-quantum; {}", times(before, after));
        }
        _ if !before.below_policy().is_empty() && after.below_policy().is_empty() => {
            return "it meets the policy".into();
        }
        _ if Side::BOTH.iter().any(|&side| before.assumed_new_root(side).is_some() && after.knows_roots(side)) => {
            return "without it the handshake fails".into();
        }
        _ => {}
    }
    let remaining = limit::refusers(after, case.limits);
    let cleared: Vec<&str> = refusers.iter().filter(|it| !remaining.contains(it)).map(String::as_str).collect();
    let fits = (!cleared.is_empty()).then(|| format!("fits {}", cleared.join(", ")));
    let bytes = Some(before.flight_bytes().saturating_sub(after.flight_bytes())).filter(|bytes| bytes.0 > 0);
    let parts = [Some(times(before, after)), trips(before, after), bytes.map(|bytes| format!("{bytes} less")), fits];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// The change in the handshake's time, and in any later milestone that moves otherwise.
fn times(before: &Prediction, after: &Prediction) -> String {
    let (was, is) = (before.steady(), after.steady());
    if is.finished().is_none() {
        return "the handshake then hangs".into();
    }
    let saved = |(was, is): (Nanos, Nanos)| was.0 as i64 - is.0 as i64;
    let milestones = [
        (was.handshake.zip(is.handshake), ""),
        (was.finished().zip(is.finished()), " until the server is done"),
        (was.response.zip(is.response), " until the response"),
    ];
    let (mut parts, mut last) = (Vec::new(), 0_i64);
    for (saved, until) in milestones.into_iter().filter_map(|(times, until)| Some((saved(times?), until))) {
        let is_news = saved.signum() != last.signum() || is_stall(Nanos(saved.abs_diff(last)), before.network());
        if is_news && saved != 0 {
            parts.push(format!("{} {}{until}", if saved > 0 { "saves" } else { "costs" }, Nanos(saved.unsigned_abs())));
        } else if is_news {
            parts.push(format!("saves nothing{until}"));
        }
        last = if is_news { saved } else { last };
    }
    let lossless = if *before.network() == before.network().lossless() { "" } else { " without loss" };
    if parts.is_empty() { format!("saves no time{lossless}") } else { parts.join(", ") + lossless }
}

fn trips(before: &Prediction, after: &Prediction) -> Option<String> {
    let (was, is) = before.all_round_trips().zip(after.all_round_trips()).filter(|(was, is)| was != is)?;
    Some(format!("{} {}", counted(was.abs_diff(is).into(), "round trip"), if is < was { "fewer" } else { "more" }))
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
