//! The sizes at which a peer gives up: every known stack's, and the user's own.

use std::str::FromStr;

use crate::{
    base::{text::counted, units::Bytes},
    explain::{Code, Finding, Severity, rules},
    model::{handshake::MessageKind, network::Side},
    pki::chain::Chain,
    scenario::Prediction,
    tls::{self, LIMITS, Limit},
};

/// The largest message or record that a device can hold: `--limit modem=4kB`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct UserLimit {
    name: String,
    bytes: Bytes,
}

/// A limit that the handshake is past.
pub(super) struct Breach {
    owner: String,
    pub(super) finding: Finding,
}

/// A message that a stack holds to its limit, at its uncompressed length.
struct LimitedMessage<'a> {
    from: Side,
    kind: MessageKind,
    length: Bytes,
    chain: Option<&'a Chain>,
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

pub(super) fn breaches(prediction: &Prediction, own: &[UserLimit]) -> Vec<Breach> {
    let messages = checked_messages(prediction);
    let of_stacks = LIMITS.iter().flat_map(|limit| {
        messages.iter().flat_map(move |message| [too_long(limit, message), too_many(limit, message)]).flatten()
    });
    own.iter().filter_map(|limit| limit.breach(prediction)).chain(of_stacks).collect()
}

/// The owners of the limits that the handshake is past, each once.
pub(super) fn refusers(prediction: &Prediction, own: &[UserLimit]) -> Vec<String> {
    let mut owners: Vec<String> = breaches(prediction, own).into_iter().map(|breach| breach.owner).collect();
    owners.dedup();
    owners
}

/// A stack with compression holds the declared length to its limit, and one without gets the plain message.
fn checked_messages(prediction: &Prediction) -> Vec<LimitedMessage<'_>> {
    let chains = &prediction.chains;
    let mut checked = Vec::new();
    for from in [Side::Server, Side::Client] {
        let chain = if from == Side::Server { Some(&chains.server) } else { chains.client.as_ref() };
        checked.extend(prediction.handshake.messages_from(from).filter_map(|message| match message.kind {
            MessageKind::Certificate => {
                Some(LimitedMessage { from, kind: message.kind, length: message.length, chain })
            }
            MessageKind::CompressedCertificate => {
                let length = match from {
                    Side::Server => tls::CertificateMessage::of_server(chain?, &prediction.scenario.tls).bytes(),
                    Side::Client => tls::CertificateMessage::new(chain?, None).bytes(),
                };
                Some(LimitedMessage { from, kind: MessageKind::Certificate, length, chain })
            }
            MessageKind::CertificateRequest => {
                Some(LimitedMessage { from, kind: message.kind, length: message.length, chain: None })
            }
            _ => None,
        }));
    }
    checked
}

fn too_long(limit: &Limit, message: &LimitedMessage) -> Option<Breach> {
    let finding = rules::past_limit(limit, message.from, message.kind, message.length)?;
    Some(Breach { owner: limit.stack.into(), finding })
}

fn too_many(limit: &Limit, message: &LimitedMessage) -> Option<Breach> {
    let (most, count) =
        (limit.certificates.filter(|_| message.from == Side::Server)?, message.chain?.certificates().len());
    (count > most).then(|| {
        let most = counted(most as u64, "certificate");
        let message = format!("{} takes {most}, and the {} sends {count}.", limit.stack, message.from);
        Breach { owner: limit.stack.into(), finding: Code::StackLimit.found(Severity::Error, message) }
    })
}

impl UserLimit {
    /// The device is the client, and must hold what it sends as well as what it receives.
    fn breach(&self, prediction: &Prediction) -> Option<Breach> {
        let (receiving, sending) = (prediction.buffer_needed(Side::Client), prediction.buffer_needed(Side::Server));
        let needed = receiving.max(sending);
        (needed > self.bytes).then(|| {
            let message = format!(
                "{} holds {}, which is {} too little. The smallest buffer that works is {receiving} to receive and \
                 {sending} to send.",
                self.name,
                self.bytes,
                needed - self.bytes
            );
            Breach { owner: self.name.clone(), finding: Code::StackLimit.found(Severity::Error, message) }
        })
    }
}
