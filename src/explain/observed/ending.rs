//! How a handshake ended. Each answer but `unknown` needs evidence, and none against it.

use std::borrow::Cow;

use super::{refusal::Refusal, timeline::Timeline};
use crate::{
    base::{text::named_enum, units::Bytes},
    explain::Code,
    model::{
        handshake::{FlightKind, MessageKind, Stream},
        network::{Side, Transport},
        trace::PacketKind,
    },
    tls::dissect::{Evidence, Progress},
};

/// An alert with the 16 bytes by which Java pads each record.
pub(super) const LONGEST_ALERT: Bytes = Bytes(2 + 16);

named_enum! {
    /// How the handshake ended in the capture.
    Ending {
        /// The client sent its Finished, and nothing speaks against it.
        Completed = "completed",
        /// A fatal alert or a QUIC error ended it.
        Refused = "refused",
        /// It hung, the answer was not TLS, or the connection was closed before it was over.
        Unfinished = "unfinished",
        /// The capture shows too little.
        Unknown = "unknown",
    }
}

/// Why a handshake did not complete, as a clause that handshakes of one kind share.
pub(crate) type Reason = Cow<'static, str>;

pub(super) const CAPTURE_ENDS: &str = "the capture ends before the handshake does";

impl Ending {
    /// `is_held`: the client got the server's last flight. `hang`: the cause of a wait that never ended.
    pub(super) fn of(
        timeline: &Timeline<'_>,
        refusal: Option<Refusal>,
        is_held: bool,
        hang: Option<Code>,
    ) -> (Self, Option<Reason>) {
        let connection = timeline.connection;
        let (ending, reason) = if let Some(refusal) = refusal {
            (Self::Refused, refusal.reason(connection).into())
        } else if let Some(reply) = &connection.tls.foreign_reply {
            let protocol = reply.protocol.unwrap_or("another protocol");
            (Self::Unfinished, format!("the server answered in {protocol}, not in TLS").into())
        } else if connection.tls.progress == Progress::Finished && is_held {
            if !may_refuse_certificate(timeline) {
                return (Self::Completed, None);
            }
            (
                Self::Unknown,
                "the server's only answer to the client's Finished looks like an alert; --keylog would tell".into(),
            )
        } else if !timeline.is_watched() {
            (Self::Unknown, "the capture holds one direction only".into())
        } else if connection.tls.progress == Progress::Finished || !is_all_seen(timeline) {
            (Self::Unknown, "the capture lacks packets, or its records cannot be named".into())
        } else {
            failure(timeline, hang).map_or((Self::Unknown, CAPTURE_ENDS.into()), |it| (Self::Unfinished, it.into()))
        };
        (ending, Some(reason))
    }

    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Refused | Self::Unfinished)
    }
}

/// What ended a handshake that nobody refused, if anything did.
fn failure(timeline: &Timeline<'_>, hang: Option<Code>) -> Option<&'static str> {
    let close = timeline.close().filter(|_| timeline.is_two_way());
    let close = close.map(|close| (close.packet.from, close.packet.kind == PacketKind::Reset));
    let has_replied = timeline.connection.tls.progress > Progress::Hello;
    Some(match (hang, close) {
        (None, None) => return None,
        (Some(Code::BlackHole), _) => "large packets vanish on the path",
        (Some(Code::ServerStall), _) => "the server stopped inside its flight",
        (_, Some((Side::Server, true))) if !has_replied => "the server reset the connection without a reply",
        (_, Some((Side::Server, false))) if !has_replied => "the server closed the connection without a reply",
        (_, Some((Side::Client, _))) if !has_replied => "the client closed the connection before any reply",
        (_, Some((Side::Server, _))) => "the server closed the connection",
        (_, Some((Side::Client, _))) => "the client closed the connection",
        (Some(Code::Loss), None) => "lost packets were never repaired",
        (Some(_), None) if has_replied => "one end stopped answering",
        (Some(_), None) => "the server did not reply",
    })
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
