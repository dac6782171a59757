//! How a handshake ended. Each answer but `unknown` needs evidence, and none against it.

use super::timeline::Timeline;
use crate::{
    base::{text::named_enum, units::Bytes},
    capture::Connection,
    model::{
        handshake::{FlightKind, MessageKind, Stream},
        network::{Side, Transport},
    },
    tls::dissect::{Evidence, Progress},
};

/// An alert with the 16 bytes by which Java pads each record.
const LONGEST_ALERT: Bytes = Bytes(2 + 16);

named_enum! {
    /// How the handshake ended in the capture.
    Ending {
        /// The client sent its Finished, and nothing speaks against it.
        Completed = "completed",
        /// A fatal alert or a QUIC error ended it.
        Refused = "refused",
        /// It hung, or the connection was closed before it was over.
        Unfinished = "unfinished",
        /// The capture shows too little.
        Unknown = "unknown",
    }
}

impl Ending {
    /// `is_held`: the client got the server's last flight.
    pub(super) fn of(timeline: &Timeline<'_>, is_held: bool, has_hung: bool) -> Self {
        let connection = timeline.connection;
        if is_refused(connection) {
            Self::Refused
        } else if connection.tls.progress == Progress::Finished {
            if is_held && !may_refuse_certificate(timeline) { Self::Completed } else { Self::Unknown }
        } else if (has_hung || timeline.is_two_way() && timeline.close().is_some()) && is_all_seen(timeline) {
            Self::Unfinished
        } else {
            Self::Unknown
        }
    }

    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Refused | Self::Unfinished)
    }
}

pub(super) fn is_refused(connection: &Connection) -> bool {
    let facts = &connection.tls;
    let has_alert = |side| facts.alerts.iter().any(|alert| alert.fatal && alert.from == side);
    // In TLS 1.3 a server turns down a certificate only after both have sent their Finished (RFC 8446, 4.4.2.4).
    let is_of_certificate = facts.is_tls13() && facts.certificate_request.is_some() && has_alert(Side::Server);
    facts.progress < Progress::Finished && Side::BOTH.into_iter().any(has_alert)
        || is_of_certificate
        || facts.quic_error.is_some()
        || has_hidden_refusal(connection)
}

/// Whether the client answered the server's flight with an alert that only keys could read.
pub(super) fn has_hidden_refusal(connection: &Connection) -> bool {
    let facts = &connection.tls;
    let mut sent = connection.handshake.messages_from(Side::Client);
    facts.is_tls13()
        && facts.progress < Progress::Finished
        && facts.alerts.is_empty()
        && sent.any(|message| message.kind == MessageKind::Alert)
}

/// Whether the server's answer to the client's Finished cannot be read, and has the shape of a refusal.
fn may_refuse_certificate(timeline: &Timeline<'_>) -> bool {
    let (facts, handshake) = (&timeline.connection.tls, &timeline.connection.handshake);
    if timeline.transport() == Transport::Quic {
        // A server that accepts it soon drops its Handshake keys (RFC 9001, 4.9.2).
        let sent_certificate = handshake.bytes_of(FlightKind::Client) > timeline.path.full_payload(Side::Client) / 2;
        let last = timeline.sent[Side::Server].iter().rev().find_map(|sent| sent.seen);
        return !facts.decrypted && sent_certificate && last.is_some_and(|last| last.has_level(Stream::Handshake));
    }
    let messages = handshake.messages_from(Side::Server).zip(&facts.evidence[Side::Server]);
    let mut answers = messages.skip_while(|(message, _)| message.kind != MessageKind::Finished).skip(1);
    let is_alert_sized = match (answers.next(), answers.next()) {
        (Some((only, &evidence)), None) => evidence != Evidence::Decrypted && only.length <= LONGEST_ALERT,
        _ => false,
    };
    // Else it is the close_notify that answers the client's.
    let left = |side| {
        let alert = handshake.flights_of(FlightKind::Close).find(|flight| flight.from == side);
        let sent = alert.and_then(|flight| timeline.first_transmissions(flight).first().copied());
        sent.or(timeline.close_by(side))
    };
    let is_first =
        left(Side::Server).is_some_and(|own| left(Side::Client).is_none_or(|peer| own.packet.sent < peer.due));
    facts.is_tls13() && is_alert_sized && is_first
}

/// A Finished may hide in what the capture missed or cut, or among records that could not be named.
fn is_all_seen(timeline: &Timeline<'_>) -> bool {
    let connection = timeline.connection;
    let went_on = connection.tls.is_tls13()
        && connection.handshake.flights_of(FlightKind::Client).any(|flight| {
            flight
                .messages
                .iter()
                .any(|message| message.kind != MessageKind::ChangeCipherSpec && !connection.tls.decrypted)
        });
    let acknowledges_unseen = |side: Side| {
        let ends = timeline.sent[side.peer()].iter().flat_map(|sent| &sent.packet.spans).map(|span| span.wire.end);
        timeline.sent[side].iter().filter_map(|sent| sent.packet.ack).max() > ends.max().or(Some(Bytes(1)))
    };
    let is_whole = connection.artifacts.missed_packets == 0 && !timeline.is_cut_off && !connection.artifacts.limited;
    is_whole && !went_on && !Side::BOTH.into_iter().any(acknowledges_unseen)
}
