//! Who refuses a handshake: its own ends, the user's devices, and any library that an unnamed end might be.

use std::str::FromStr;

use crate::{
    base::{text::distinct, units::Bytes},
    explain::{Code, Finding, Severity},
    model::network::Side,
    scenario::{Plan, Prediction},
    tls::{
        Refusal,
        program::{Limit, Problem},
    },
};

/// The largest message or record that a device can hold: `--limit modem=4kB`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct UserLimit {
    name: String,
    bytes: Bytes,
}

impl FromStr for UserLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, bytes) = text.rsplit_once('=').unwrap_or(("", text));
        let name = if name.trim().is_empty() { "Your device" } else { name.trim() };
        match bytes.parse()? {
            Bytes::ZERO => Err("a limit must be above zero".into()),
            bytes => Ok(Self { name: name.into(), bytes }),
        }
    }
}

/// What ends this very handshake.
pub(crate) fn refusals(prediction: &Prediction, own: &[UserLimit]) -> Vec<Refusal> {
    prediction.refusals.iter().cloned().chain(own.iter().filter_map(|limit| limit.refusal(prediction))).collect()
}

/// `None` if that is unknown.
pub(crate) fn connects(prediction: &Prediction, own: &[UserLimit]) -> Option<bool> {
    if is_past(prediction, own) { Some(false) } else { prediction.connects() }
}

/// Whether it is too large for one of the user's devices.
pub(crate) fn is_past(plan: &Plan, own: &[UserLimit]) -> bool {
    own.iter().any(|limit| limit.refusal(plan).is_some())
}

/// The limits of other libraries, at each end that is open. Naming the client says that the user knows both ends.
fn of_others(prediction: &Prediction) -> Vec<Refusal> {
    let scenario = &prediction.scenario;
    let is_known = |end: Side| scenario.named(end).is_some_and(|program| !program.is_captured);
    let open = Side::BOTH
        .into_iter()
        .filter(|&end| !is_known(end) && (end == Side::Client || scenario.named(Side::Client).is_none()));
    let past =
        Limit::of_libraries().iter().flat_map(|limits| open.clone().flat_map(|end| prediction.past(limits, end)));
    // A library is named without its version here.
    past.filter(|other| {
        !prediction.refusals.iter().any(|own| own.by == other.by && own.program.starts_with(&other.program))
    })
    .collect()
}

pub(super) fn findings(prediction: &Prediction, own: &[UserLimit]) -> Vec<Finding> {
    // A capture does not show the library, so there the others' limits are only a risk.
    let is_captured = prediction.scenario.named(Side::Client).is_some();
    let severity = if is_captured { Severity::Warning } else { Severity::Error };
    let others = of_others(prediction);
    let others = others.iter().map(|refusal| Finding { severity, ..refusal.into() });
    let refusals = refusals(prediction, own);
    let finding = |refusal: &Refusal| match refusal.problem {
        Some(Problem::Intermediate) => Finding { code: Code::MissingIntermediate, ..refusal.into() },
        _ => refusal.into(),
    };
    let doubts = prediction.doubts.iter().filter(|_| refusals.is_empty());
    let doubts =
        distinct(doubts.map(|it| format!("It is unknown whether this connects: {}. {}", it.reason, it.remedy)));
    let doubts = doubts.into_iter().map(|message| Code::Undecided.found(Severity::Warning, message));
    refusals.iter().map(finding).chain(doubts).chain(others).collect()
}

/// The programs that refuse the handshake or would, whatever roots they hold, each once.
pub(super) fn refusers(prediction: &Prediction, own: &[UserLimit]) -> Vec<String> {
    let all =
        refusals(prediction, own).into_iter().filter(|refusal| !refusal.is_of_trust()).chain(of_others(prediction));
    let mut programs: Vec<String> = all.map(|refusal| refusal.program).collect();
    programs.dedup();
    programs
}

impl UserLimit {
    /// The device is the client, and must hold what it sends as well as what it receives.
    fn refusal(&self, prediction: &Plan) -> Option<Refusal> {
        let (receiving, sending) = (prediction.buffer_needed(Side::Client), prediction.buffer_needed(Side::Server));
        let needed = receiving.max(sending);
        (needed > self.bytes).then(|| {
            let reason = format!("{} holds {}, which is {} too little", self.name, self.bytes, needed - self.bytes);
            let message =
                format!("{reason}. The smallest buffer that works is {receiving} to receive and {sending} to send.");
            Refusal::new(Side::Client, self.name.clone(), None, reason, message)
        })
    }
}
