//! A change in words: its name, what it gains and costs, and the real settings that make it.

use super::{
    Attempt,
    change::{Applied, Change},
};
use crate::{
    advice::{Case, Prediction, limit, obstacle::is_stall},
    algorithm::SecurityLevel,
    chain::{Certificate, Level},
    error::Error,
    network::Side,
    text::counted,
    tls,
    units::Nanos,
};

pub(super) fn attempt(case: &Case, refusers: &[String], applied: Applied) -> Attempt {
    let Applied { changes, settings, prediction } = applied;
    let mut who: Vec<_> = changes.iter().flat_map(|change| change.who()).copied().collect();
    who.sort();
    who.dedup();
    let lowered = lowered(case.prediction, &prediction);
    let warning = lowered.map(|(from, to)| format!("Lowers the security level from {from} to {to}."));
    Attempt {
        title: changes.iter().map(|change| change.title(&prediction)).collect::<Vec<_>>().join(" + "),
        who,
        effect: effect(case, refusers, &prediction),
        lowers_security: lowered.is_some(),
        caveats: warning.into_iter().chain(changes.iter().flat_map(|change| change.caveats(&prediction))).collect(),
        recipes: changes.iter().flat_map(|change| change.recipes(&prediction)).collect(),
        settings,
        prediction,
    }
}

pub(super) fn untried(case: &Case, change: Change, cause: &Error) -> String {
    format!("{}: {cause}", change.title(case.prediction))
}

fn effect(case: &Case, refusers: &[String], after: &Prediction) -> String {
    let before = case.prediction;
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
    let is_stall = |time: Nanos| is_stall(time, before);
    let is_whole = trips > 0 && !is_stall(Nanos(stall.0.abs_diff(before.network().rtt.0 * u64::from(trips))));
    let savings = [
        is_whole.then(|| counted(trips.into(), "round trip")),
        (!is_whole && (trips > 0 || is_stall(stall))).then(|| stall.to_string()),
        Some(client_time(before).saturating_sub(client_time(after)))
            .filter(|&time| is_stall(time))
            .map(|time| format!("{time} of the client's flight")),
        (bytes.0 > 0).then(|| bytes.to_string()),
    ];
    savings.into_iter().flatten().collect()
}

/// The level of each key and signature before and after, where the certificates are the same ones.
fn levels<'a>(before: &'a Prediction, after: &'a Prediction) -> impl Iterator<Item = (SecurityLevel, SecurityLevel)> {
    let of = |prediction: &'a Prediction| {
        let chain = &prediction.chains.server;
        let parts = |it: &Certificate| [it.key_algorithm(), it.signer_algorithm()].map(|it| it.and_then(|it| it.level));
        chain.path().into_iter().flat_map(move |index| parts(&chain.certificates()[index]))
    };
    of(before).zip(of(after)).filter_map(|(before, after)| before.zip(after))
}

/// The weakest level that a change brings a key down to, and the one that it had.
pub(super) fn lowered(before: &Prediction, after: &Prediction) -> Option<(SecurityLevel, SecurityLevel)> {
    levels(before, after).filter(|(before, after)| after < before).min_by_key(|&(_, after)| after)
}

pub(super) fn keeps_post_quantum(before: &Prediction, after: &Prediction) -> bool {
    levels(before, after).all(|(before, after)| after.is_post_quantum() || !before.is_post_quantum())
}

impl Change {
    fn title(self, after: &Prediction) -> String {
        let window = |side: Side| after.network().hosts[side].initcwnd;
        match self {
            Self::OmitDuplicates => "drop the duplicate".into(),
            Self::OmitRoot => "drop the root".into(),
            Self::NoDelay => "TCP_NODELAY".into(),
            Self::ClampMss(mtu) => format!("clamp to MTU {}", mtu.0),
            Self::NoRetry => "no Retry".into(),
            Self::Window(Side::Server) => format!("initcwnd {}", window(Side::Server)),
            Self::Window(Side::Client) => format!("client initcwnd {}", window(Side::Client)),
            Self::Compress(algorithm) => algorithm.to_string(),
            Self::Token => "address tokens".into(),
            Self::NoCaList => "send no CA names".into(),
            Self::NoStaple => "drop the staple".into(),
            Self::KeyShare => "key share in the first hello".into(),
            Self::ReceiveWindow => "larger receive window".into(),
            Self::LargerInitials(size) => format!("Initials of {size}"),
            Self::OmitIntermediates => "omit intermediates".into(),
            Self::Reissue([Level::Leaf], algorithm) => format!("{algorithm} leaf"),
            Self::Reissue([Level::Ca], algorithm) => format!("{algorithm} intermediate"),
            Self::Reissue([Level::Root], algorithm) => format!("{algorithm} root"),
            Self::Reissue([_, _], algorithm) => format!("{algorithm} CAs"),
            Self::Reissue(_, algorithm) => format!("{algorithm} throughout"),
        }
    }

    fn caveats(self, after: &Prediction) -> Vec<String> {
        let caveat = match self {
            Self::Compress(algorithm) => {
                return tls::compression_obstacles(&after.chains.server, &after.scenario.tls, algorithm);
            }
            Self::Window(_) => "Every connection on the route starts with this burst, which a short queue may drop.",
            Self::NoRetry => "Keep Retry for times of attack.",
            Self::Token => "Helps only clients that return from the same address.",
            Self::NoCaList => "A client with several certificates must then choose without a hint.",
            Self::NoStaple => "Clients that check revocation will ask the responder themselves.",
            Self::KeyShare => "The larger hello may span two packets, which some middleboxes drop.",
            Self::LargerInitials(_) => "On a path with a smaller MTU the handshake fails.",
            Self::OmitIntermediates => "Works only with clients that already hold them.",
            _ if self.is_unstandardized() => "FN-DSA is not a final standard yet: these are sizes only.",
            _ => return Vec::new(),
        };
        vec![caveat.into()]
    }
}
