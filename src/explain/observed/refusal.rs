//! Why a handshake was refused, as far as the alert, the client's offer and the sizes of the messages show it.

use super::{Diagnosis, Ending, ending::has_hidden_refusal};
use crate::{
    base::units::Bytes,
    capture::Connection,
    explain::{Code, Finding, Severity},
    model::{
        handshake::MessageKind,
        network::{QuicStack, Side},
        trace::PacketKind,
    },
    pki::{
        algorithm::{Signature, group_name},
        chain::Chain,
    },
    tls::{
        Offer,
        dissect::{Alert, Progress},
        program::Limit,
    },
};

/// What a full record holds (RFC 8446, 5.1).
const FULL_RECORD: Bytes = Bytes(1 << 14);

pub(super) fn alert(connection: &Connection) -> Option<Finding> {
    let facts = &connection.tls;
    let message = match (facts.alerts.iter().find(|alert| alert.fatal), facts.quic_error) {
        (Some(alert), _) => {
            let why =
                facts.hello.as_ref().filter(|hello| hello.whole).and_then(|hello| why(alert, &hello.offer, connection));
            format!("The {} sent the fatal alert {}.{}", alert.from, alert.name(), why.unwrap_or_default())
        }
        (None, Some((from, error))) => format!("The {from} closed the connection with {error}."),
        (None, None) if has_hidden_refusal(connection) => {
            "By its length, the client sent an alert in place of its Finished; --keylog would name it.".into()
        }
        (None, None) if connection.packets.last()?.packet.kind == PacketKind::Reject => {
            "The server rejected the supplicant.".into()
        }
        (None, None) => return None,
    };
    Some(Code::Alert.found(Severity::Error, message))
}

/// The part of the offer that the alert is about (RFC 8446, 6.2). What the server holds is seldom in the capture.
fn why(alert: &Alert, offer: &Offer, connection: &Connection) -> Option<String> {
    let list = |names: Vec<String>| if names.is_empty() { "none".into() } else { names.join(", ") };
    let is_offered = |scheme: Signature| scheme.code_point.is_none_or(|code| offer.signature_schemes.contains(&code));
    let is_first_reply = connection.tls.progress <= Progress::Replied && connection.tls.cipher_suite.is_none();
    Some(match (alert.from, &*alert.name()) {
        (Side::Server, "protocol_version") => format!(" The client goes up to TLS {}.", offer.versions.iter().max()?),
        (Side::Server, "no_application_protocol") => {
            format!(" The client's protocols are {}.", list(offer.alpn.clone()))
        }
        (Side::Server, "handshake_failure" | "insufficient_security") if is_first_reply => {
            let groups = list(offer.groups.iter().copied().map(group_name).collect());
            let ml_dsa = match is_offered(Signature::ML_DSA_65) {
                true => "",
                false => " It offers no ML-DSA, which is the cause if the server has no other chain.",
            };
            format!(" They share no group, suite or signature scheme. The client's groups are {groups}.{ml_dsa}")
        }
        (Side::Client, _) => {
            let chain = Chain::from_ders(connection.tls.server_chain()?.clone()).ok()?;
            let mut signers = chain.certificates().iter().filter_map(|certificate| certificate.signer_algorithm());
            let lacking = signers.find(|&signer| signer.is_post_quantum() && !is_offered(signer))?;
            format!(" The chain is signed with {}, which the client does not offer.", lacking.name)
        }
        (Side::Server, _) => return None,
    })
}

impl Diagnosis {
    /// The largest limit that a message passes, where its receiver did not go on after it.
    pub(super) fn stack_limit(&self, connection: &Connection) -> Option<Finding> {
        let facts = &connection.tls;
        if let Some(eap) = &connection.eap {
            let requests = self.observed.trace.eap_requests().filter(|_| self.ending != Ending::Completed)?;
            return super::eap::limit(connection, eap, requests);
        }
        if let Some((receiver, "CRYPTO_BUFFER_EXCEEDED")) = facts.quic_error {
            return crypto_limit(connection, receiver);
        }
        let is_by_server = facts.alerts.iter().any(|alert| alert.fatal && alert.from == Side::Server);
        let from = if is_by_server { Side::Client } else { Side::Server };
        let (kind, length, plain) = largest_message(connection, from).filter(|_| self.ending.is_failure())?;
        let passed = Limit::of_libraries().iter().filter_map(|limits| {
            limits.iter().find_map(|limit| {
                Some((limit.most, limit.on_message(from, kind.unwrap_or(MessageKind::Certificate), plain, plain)?))
            })
        });
        let (limit, refusal) = passed.max_by_key(|&(limit, _)| limit)?;
        let message = match kind {
            Some(kind) => format!(
                "The {} stopped after a {kind} of {length}, as one with this limit would. {}",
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
