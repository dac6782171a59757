//! The mismatch behind an alert, where the capture shows one (RFC 8446, 6.2). What a server holds is seldom in it.

use crate::{
    base::{text::counted, units::Bytes},
    capture::Connection,
    model::{
        handshake::{FlightKind, MessageKind, RECORD_HEADER},
        network::Side,
    },
    pki::{
        algorithm::{Group, Signature, group_name},
        chain::Chain,
    },
    tls::{
        Offer,
        dissect::{Alert, Progress, Version},
    },
};

/// The most that protection adds to a record (RFC 8446, 5.2).
const MAX_EXPANSION: Bytes = Bytes(256);

/// What else the capture shows about an alert.
pub(super) struct Hint {
    /// To follow the alert's name where handshakes are counted by reason. It has no figure of this handshake.
    pub(super) clause: Option<&'static str>,
    pub(super) sentences: String,
}

impl Hint {
    pub(super) fn of(alert: &Alert, connection: &Connection) -> Option<Self> {
        let facts = &connection.tls;
        if let Some(sentences) = overlong_record(connection, alert.from) {
            return Self::new(" for a record over max_fragment_length", sentences);
        }
        let hello = facts.hello.as_ref().filter(|hello| hello.whole)?;
        let is_at_hello = connection.handshake.flights_of(FlightKind::Server).all(|flight| {
            flight.messages.iter().all(|it| matches!(it.kind, MessageKind::Alert | MessageKind::ChangeCipherSpec))
        });
        let without_clause = |sentences| Some(Self { clause: None, sentences });
        match (alert.from, &*alert.name()) {
            (Side::Server, "protocol_version") => {
                without_clause(format!("The client's highest version is TLS {}.", hello.offer.versions.iter().max()?))
            }
            (Side::Server, "no_application_protocol") => {
                without_clause(format!("The client's protocols are {}.", list(hello.offer.alpn.clone())))
            }
            (Side::Server, _) if is_at_hello && facts.hello_retry => Self::second_hello(connection),
            (Side::Server, "decrypt_error" | "unknown_psk_identity" | "illegal_parameter" | "decode_error")
                if is_at_hello && hello.pre_shared_key =>
            {
                let sentences = format!("The refused ClientHello, of {}, offers a session ticket.", hello.length);
                Self::new(" for a ClientHello with a ticket", sentences)
            }
            (Side::Server, "handshake_failure" | "insufficient_security") if is_at_hello => Self::lacking(&hello.offer),
            (Side::Server, _) => None,
            (Side::Client, _) if facts.progress == Progress::Finished => Self::ticket(connection),
            (Side::Client, _) => Self::unknown_signer(connection, &hello.offer),
        }
    }

    fn new(clause: &'static str, sentences: String) -> Option<Self> {
        Some(Self { clause: Some(clause), sentences })
    }

    fn second_hello(connection: &Connection) -> Option<Self> {
        let second = connection.handshake.flights_of(FlightKind::Hello).nth(1)?;
        let length = second.messages.iter().find(|message| message.kind == MessageKind::ClientHello)?.length;
        let packets = connection.packets.iter().filter(|it| it.packet.resend.is_none() && it.packet.carries(second));
        let group = connection.tls.group.map(|group| format!(" for {}", group_name(group))).unwrap_or_default();
        let sentences = format!(
            "It refused the second ClientHello, of {length} in {}, which answered its HelloRetryRequest{group}.",
            connection.transport.packets(packets.count())
        );
        Self::new(" for the second ClientHello", sentences)
    }

    /// The alert is the same for a group, a suite or a signature scheme, so this names what the client lacks and no more.
    fn lacking(offer: &Offer) -> Option<Self> {
        let has_ml_kem =
            offer.groups.iter().any(|&code| Group::from_code_point(code).is_some_and(Group::is_post_quantum));
        let is_new = |&code: &u16| Signature::from_code_point(code).is_some_and(Signature::is_post_quantum);
        let groups = list(offer.groups.iter().copied().map(group_name).collect());
        let (clause, lacks) = match (has_ml_kem, offer.signature_schemes.iter().any(is_new)) {
            _ if !offer.versions.contains(&Version::Tls13) => (
                " to a client without TLS 1.3",
                "The client has no TLS 1.3, without which there is no ML-KEM and no ML-DSA".into(),
            ),
            (false, false) => (
                " to a client without ML-KEM or ML-DSA",
                format!("The client offers no ML-KEM group, only {groups}, and no post-quantum signature scheme"),
            ),
            (false, true) => {
                (" to a client without ML-KEM", format!("The client offers no ML-KEM group, only {groups}"))
            }
            (true, false) => (" to a client without ML-DSA", "The client offers no ML-DSA".into()),
            (true, true) => return None,
        };
        Self::new(
            clause,
            format!("{lacks}. A server that requires one refuses it; the alert does not say what was missing."),
        )
    }

    /// Where tickets are all that the server sent after its Finished.
    fn ticket(connection: &Connection) -> Option<Self> {
        let is_answer = |kind| matches!(kind, MessageKind::ApplicationData | MessageKind::Encrypted);
        let tickets = || connection.handshake.flights_of(FlightKind::Tickets).flat_map(|flight| &flight.messages);
        let (count, longest) = (tickets().count() as u64, tickets().map(|ticket| ticket.length).max()?);
        let sentences =
            format!("It followed the Finished and {} of up to {longest}.", counted(count, "session ticket"));
        Self::new(" after a session ticket", sentences)
            .filter(|_| !connection.handshake.messages_from(Side::Server).any(|message| is_answer(message.kind)))
    }

    fn unknown_signer(connection: &Connection, offer: &Offer) -> Option<Self> {
        let schemes = offer.certificate_signature_schemes.as_ref().unwrap_or(&offer.signature_schemes);
        let is_offered = |scheme: Signature| scheme.code_point.is_none_or(|code| schemes.contains(&code));
        let chain = Chain::from_ders(connection.tls.server_chain()?.clone()).ok()?;
        let mut signers = chain.certificates().iter().filter_map(|certificate| certificate.signer_algorithm());
        let lacking = signers.find(|&signer| signer.is_post_quantum() && !is_offered(signer))?;
        let sentences = format!("The chain is signed with {}, which the client does not offer.", lacking.name);
        Self::new(" for a chain whose signatures it does not offer", sentences)
    }
}

/// In words, the longest record that `receiver` was sent beyond max_fragment_length (RFC 6066, 4).
pub(super) fn overlong_record(connection: &Connection, receiver: Side) -> Option<String> {
    let facts = &connection.tls;
    let asked = facts.hello.as_ref().and_then(|hello| hello.max_fragment);
    // Under TLS 1.3 the server's answer is encrypted. A server that did not agree is not bound, but the client may be.
    let is_hidden = facts.is_tls13() && !facts.decrypted;
    let limit = facts.max_fragment.or(asked.filter(|_| receiver == Side::Client || is_hidden))?;
    let flights = connection.handshake.flights.iter().filter(|flight| flight.from == receiver.peer());
    let flights = flights.filter(|flight| matches!(flight.kind, FlightKind::Server | FlightKind::Client));
    let longest = flights.flat_map(|flight| &flight.records).max()?.saturating_sub(RECORD_HEADER);
    let expansion = if facts.is_tls13() { MAX_EXPANSION } else { Bytes::ZERO };
    let terms = if facts.max_fragment.is_some() { "The ends agreed on" } else { "The client asked for" };
    (longest > limit + expansion).then(|| {
        format!("{terms} a max_fragment_length of {limit}, and the {} sent a record of {longest}.", receiver.peer())
    })
}

fn list(names: Vec<String>) -> String {
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
