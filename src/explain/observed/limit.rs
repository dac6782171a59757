//! Whether a known limit on the size of a message explains a failure.

use super::{Diagnosis, Ending, eap, hint, refusal::Refusal};
use crate::{
    base::units::Bytes,
    capture::Connection,
    explain::{Code, Finding, Severity},
    model::{
        handshake::{FlightKind, MessageKind},
        network::{QuicStack, Side},
    },
    tls::program::Limit,
};

/// What a full record holds (RFC 8446, 5.1).
const FULL_RECORD: Bytes = Bytes(1 << 14);

impl Diagnosis {
    /// The largest limit that a message passes, where its receiver did not go on after it.
    pub(super) fn stack_limit(&self, connection: &Connection) -> Option<Finding> {
        let facts = &connection.tls;
        if let Some(authentication) = &connection.eap {
            let requests = self.observed.trace.eap_requests().filter(|_| self.ending != Ending::Completed)?;
            return eap::limit(connection, authentication, requests);
        }
        if let Some((receiver, "CRYPTO_BUFFER_EXCEEDED")) = facts.quic_error {
            return crypto_limit(connection, receiver);
        }
        let from = self.stopped_reading(connection)?.peer();
        let (kind, length, plain) = largest_message(connection, from)?;
        let passed = Limit::of_libraries().iter().filter_map(|limits| {
            limits.iter().find_map(|limit| {
                Some((limit.most, limit.on_message(from, kind.unwrap_or(MessageKind::Certificate), plain, plain)?))
            })
        });
        let (limit, refusal) = passed.max_by_key(|&(limit, _)| limit)?;
        let message = match kind {
            Some(kind) => format!(
                "The {} stopped after a {kind} of {length}, which matches a known limit. {}",
                from.peer(),
                refusal.message
            ),
            None => format!(
                "The {} stopped after a message that its records show to have at least {length}. Some stacks take no \
                 more than {limit}. --keylog would give its length, and so the limit.",
                from.peer()
            ),
        };
        Some(Code::StackLimit.found(Severity::Error, message))
    }

    /// The end that ended the handshake on reading the other's flight, if nothing but a size may be the reason.
    fn stopped_reading(&self, connection: &Connection) -> Option<Side> {
        const OF_CONTENT: [&str; 5] = [
            "unsupported_certificate",
            "certificate_revoked",
            "certificate_expired",
            "unknown_ca",
            "certificate_required",
        ];
        let is_held_up = |code| matches!(code, Code::ServerStall | Code::BlackHole | Code::NoReply);
        let side = match self.refusal {
            Some(Refusal::Alert(alert)) if OF_CONTENT.contains(&&*alert.name()) => return None,
            Some(refusal) => refusal.sender(),
            None if self.causes.iter().any(|cause| is_held_up(cause.code)) => return None,
            None => self.closed_by.filter(|_| self.ending.is_failure())?,
        };
        // A client that answers with a flight of its own has taken the server's.
        let has_answered = connection.handshake.flights_of(FlightKind::Client).any(|flight| {
            flight.messages.iter().any(|it| !matches!(it.kind, MessageKind::ChangeCipherSpec | MessageKind::Alert))
        });
        let is_overflow = hint::overlong_record(connection, side).is_some();
        (!is_overflow && (side == Side::Server || !has_answered)).then_some(side)
    }
}

/// Its kind unless it is encrypted, its length, and its length once decompressed.
fn largest_message(connection: &Connection, from: Side) -> Option<(Option<MessageKind>, Bytes, Bytes)> {
    use MessageKind::{Certificate, CertificateRequest, CompressedCertificate, Encrypted};
    let plain = connection.tls.certificates[from].as_ref().and_then(|certificate| certificate.compression);
    let mut run = Bytes::ZERO;
    let sized = connection.handshake.messages_from(from).filter_map(|message| {
        run = if (message.kind, message.length) == (Encrypted, FULL_RECORD) { run + FULL_RECORD } else { Bytes::ZERO };
        match message.kind {
            Certificate | CertificateRequest => Some((Some(message.kind), message.length, message.length)),
            CompressedCertificate => {
                Some((Some(message.kind), message.length, plain.map_or(message.length, |it| it.1)))
            }
            _ => (run > Bytes::ZERO).then_some((None, run, run)),
        }
    });
    sized.max_by_key(|&(_, length, _)| length)
}

fn crypto_limit(connection: &Connection, receiver: Side) -> Option<Finding> {
    let sent: Bytes = connection.handshake.messages_from(receiver.peer()).skip(1).map(|message| message.length).sum();
    let limits = QuicStack::ALL.iter().filter_map(|stack| Some((stack.profile().crypto_limits[receiver][0]?, stack)));
    let passed: Vec<String> =
        limits.filter(|&(limit, _)| limit < sent).map(|(limit, stack)| format!("{limit} in {stack}")).collect();
    let known = if passed.is_empty() { String::new() } else { format!(" The limit is {}.", passed.join(", ")) };
    let message = format!("The {}'s flight of {sent} is more than the {receiver} buffers.{known}", receiver.peer());
    Some(Code::StackLimit.found(Severity::Error, message))
}
