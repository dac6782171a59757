//! The sizes at which a program gives up, and what it then reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::{
        text::{counted, named_enum},
        units::Bytes,
    },
    model::{
        handshake::{MESSAGE_HEADER, MessageKind},
        network::Side,
    },
    tls::{ENCRYPTED_RECORD_OVERHEAD, FULL_FRAGMENT, Refusal},
};

/// The list's length field has two bytes (RFC 8446, 4.2.4).
pub(crate) const CA_LIST_LIMIT: Bytes = Bytes(65_535);

named_enum! {
    /// What a limit is on. All but the last three are the peer's.
    Limited {
        /// A Certificate, uncompressed, or a CertificateRequest.
        Message = "message",
        Certificate = "certificate",
        Request = "request",
        Hello = "hello",
        Ticket = "ticket",
        /// The number of certificates.
        ChainLength = "chain-length",
        /// The records of one flight, which EAP-TLS reassembles.
        Flight = "flight",
        /// The Access-Requests of one authentication.
        Requests = "requests",
        /// One line of an HTTP request's header.
        Header = "header",
        /// All of them.
        Headers = "headers",
        OwnFlight = "own-flight",
        ForwardedLeaf = "forwarded-leaf",
        ForwardedChain = "forwarded-chain",
    }
}

named_enum! {
    /// What a program sets against its limit on a message.
    #[derive(Default)]
    Counts {
        /// The length in the message's header.
        #[default]
        Body = "body",
        Message = "message",
        /// The records that carry the message, which wait in one buffer.
        Records = "records",
        /// All messages of its flight.
        Flight = "flight",
    }
}

/// One limit of a program with default settings.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Limit {
    pub(crate) of: Limited,
    /// The role in which it holds, if not in both.
    pub(crate) role: Option<Side>,
    /// Bytes, certificates or requests.
    pub(crate) most: u64,
    #[serde(default)]
    pub(crate) counts: Counts,
    /// What the operator sees; `{length}` and `{limit}` stand for the numbers.
    pub(crate) error: String,
    /// What raises the limit, if anything does.
    pub(crate) setting: Option<String>,
    /// Whether usual builds differ in it.
    #[serde(default)]
    pub(crate) varies: bool,
    #[serde(skip)]
    pub(crate) owner: String,
}

impl Limited {
    pub(crate) fn is_of_http(self) -> bool {
        matches!(self, Self::Header | Self::Headers)
    }
}

impl Limit {
    /// For a message that the peer of `from` receives. `length` is uncompressed, with the header, and `flight` is the
    /// sum of such lengths.
    pub(crate) fn on_message(&self, from: Side, kind: MessageKind, length: Bytes, flight: Bytes) -> Option<Refusal> {
        let applies = match kind {
            MessageKind::Certificate | MessageKind::CompressedCertificate => [Limited::Message, Limited::Certificate],
            MessageKind::CertificateRequest => [Limited::Message, Limited::Request],
            MessageKind::ClientHello => [Limited::Hello; 2],
            MessageKind::NewSessionTicket => [Limited::Ticket; 2],
            _ => return None,
        };
        let (counted, what) = match self.counts {
            Counts::Body => (length.saturating_sub(MESSAGE_HEADER), kind.name()),
            Counts::Message => (length, kind.name()),
            Counts::Records => (length + ENCRYPTED_RECORD_OVERHEAD * length.0.div_ceil(FULL_FRAGMENT.0), kind.name()),
            Counts::Flight => (flight, "flight"),
        };
        applies.contains(&self.of).then(|| self.on(from.peer(), &format!("the {from}'s {what}"), counted.0)).flatten()
    }

    /// For a program in `role`, where `what` comes to `counted`.
    pub(crate) fn on(&self, role: Side, what: &str, counted_size: u64) -> Option<Refusal> {
        let over =
            counted_size.checked_sub(self.most).filter(|&over| over > 0 && self.role.is_none_or(|it| it == role))?;
        let amount = |number: u64| match self.of {
            Limited::ChainLength => counted(number, "certificate"),
            Limited::Requests => counted(number, "request"),
            _ => Bytes(number).to_string(),
        };
        let doubt = if self.varies { " (unconfirmed)" } else { "" };
        let error =
            self.error.replace("{length}", &counted_size.to_string()).replace("{limit}", &self.most.to_string());
        let setting =
            self.setting.as_ref().map_or("No setting raises it.".into(), |it| format!("The setting is {it}."));
        let (owner, most, over) = (&self.owner, amount(self.most), amount(over));
        let reporter = if self.of.is_of_http() { "backend" } else { role.name() };
        let reason = format!("{what} is {over} over the limit of {owner}");
        let message = format!(
            "{owner} takes {most}{doubt}, and {what} is {over} over that. The {reporter} reports \"{error}\". {setting}"
        );
        Some(Refusal::new(role, owner.clone(), None, reason, message))
    }
}

/// The list of a certificate_authorities extension: each name has a length field of two bytes.
pub(crate) fn ca_list_bytes(names: &[Bytes]) -> Bytes {
    names.iter().map(|&name| Bytes(2) + name).sum()
}
