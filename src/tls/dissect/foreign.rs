//! An answer to a ClientHello that is not TLS.

use super::{
    TlsFacts,
    record::{ContentType, RECORD_HEADER},
    transcript::Transcript,
};
use crate::model::handshake::MessageKind;

/// Enough for a status line, or for the start of a greeting.
const MAX_LINE: usize = 60;

/// What a server sent that does not speak TLS on this port, or not yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ForeignReply {
    pub(crate) protocol: Option<&'static str>,
    /// The start of its first line, if that is printable ASCII.
    pub(crate) line: Option<String>,
    /// Whether the protocol starts in the clear, and has a command to go on in TLS.
    pub(crate) has_starttls: bool,
}

impl ForeignReply {
    pub(super) fn of(client: &Transcript<'_>, server: &Transcript<'_>, facts: &TlsFacts) -> Option<Self> {
        let is_tls =
            |kind| matches!(kind, MessageKind::ServerHello | MessageKind::HelloRetryRequest | MessageKind::Alert);
        if facts.cipher_suite.is_some() || server.entries.iter().any(|entry| is_tls(entry.kind)) {
            return None;
        }
        let reply = server.sent.runs.at(server.start);
        let is_foreign = server.records.first().map(|first| match first.content {
            // A snap length may have cut a record's header short.
            ContentType::Unknown => {
                reply.len() >= RECORD_HEADER
                    || reply.first().is_some_and(|&code| ContentType::from_code(code).is_none())
            }
            // RFC 8446, 5.1 forbids an empty one.
            ContentType::Handshake => first.body().is_empty(),
            _ => false,
        });
        // A client that sent nothing before its hello, or did not wait for the greeting, expected TLS at once.
        let was_unasked = client.start == 0 || client.sent.ack_at(client.start) == 0;
        let greeting =
            Some(server.sent.runs.within(0..server.start)).filter(|_| was_unasked && is_foreign != Some(false));
        let bytes = greeting.filter(|bytes| !bytes.is_empty()).or((is_foreign == Some(true)).then_some(reply))?;
        Some(Self::named(bytes))
    }

    fn named(bytes: &[u8]) -> Self {
        let line = bytes[..bytes.len().min(MAX_LINE)].split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        let is_text = !line.is_empty() && line.iter().all(|byte| (b' '..=b'~').contains(byte));
        let line = is_text.then(|| String::from_utf8_lossy(line).into_owned());
        let says = |word| line.as_deref().is_some_and(|line| line.contains(word));
        let (protocol, has_starttls) = match bytes {
            [b'H', b'T', b'T', b'P', b'/', ..] => (Some("HTTP"), false),
            [b'S', b'S', b'H', b'-', ..] => (Some("SSH"), false),
            [b'+', b'O', b'K', ..] | [b'-', b'E', b'R', b'R', ..] => (Some("POP3 or Redis"), false),
            [b'*', b' ', ..] => (Some("IMAP"), true),
            [b'2'..=b'5', b'0'..=b'9', b'0'..=b'9', b' ' | b'-', ..] if says("SMTP") => (Some("SMTP"), true),
            [b'2'..=b'5', b'0'..=b'9', b'0'..=b'9', b' ' | b'-', ..] => (Some("SMTP or FTP"), true),
            _ => (None, false),
        };
        Self { protocol, line, has_starttls }
    }
}
