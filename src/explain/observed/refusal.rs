//! Who refused a handshake, and with what.

use super::{hint::Hint, thresholds::DOUBT, timeline::Timeline};
use crate::{
    base::units::Bytes,
    capture::{Connection, Sighting},
    explain::{Code, Finding, Severity},
    model::{
        handshake::{MessageKind, Stream},
        network::{Side, Transport},
        trace::{Packet, PacketKind},
    },
    tls::dissect::{Alert, Progress},
};

/// What ended a handshake on purpose.
#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    Alert(Alert),
    /// An alert in place of the client's Finished, which only keys could read.
    HiddenAlert,
    QuicError(Side, &'static str),
    AccessReject,
}

impl Refusal {
    /// Whoever acts first is the cause: an alert that answers the peer's alert or its close is no refusal.
    pub(super) fn find(connection: &Connection, timeline: Option<&Timeline<'_>>) -> Option<Self> {
        let facts = &connection.tls;
        let answers_close = |from, at| timeline.is_some_and(|timeline| follows_close(timeline, from, at));
        // A client may send its request and close before the server has checked its certificate (RFC 8446, 4.4.2.4).
        let is_own_act = |alert: &&Alert| is_about_certificate(alert) || !answers_close(alert.from, alert.at);
        let frame = |alert: &&Alert| {
            let carries = |seen: &&Sighting| carries_alert(&seen.packet, connection.transport, alert.from, alert.at);
            connection.packets.iter().find(carries).and_then(|seen| seen.packet.frame).unwrap_or(u64::MAX)
        };
        let hidden = || {
            let may_hide = facts.is_tls13() && facts.progress < Progress::Finished && facts.alerts.is_empty();
            let mut sent = may_hide.then(|| connection.handshake.messages_from(Side::Client))?;
            let alert = sent.find(|message| message.kind == MessageKind::Alert)?;
            (!answers_close(Side::Client, alert.wire.start)).then_some(Self::HiddenAlert)
        };
        let is_rejected = connection.packets.last().is_some_and(|last| last.packet.kind == PacketKind::Reject);
        let alert = facts.alerts.iter().filter(|alert| alert.fatal).filter(is_own_act).min_by_key(frame);
        alert
            .map(|&alert| Self::Alert(alert))
            .or(facts.quic_error.map(|(from, error)| Self::QuicError(from, error)))
            .or_else(hidden)
            .or(is_rejected.then_some(Self::AccessReject))
    }

    pub(super) fn sender(self) -> Side {
        match self {
            Self::Alert(Alert { from, .. }) | Self::QuicError(from, _) => from,
            Self::HiddenAlert => Side::Client,
            Self::AccessReject => Side::Server,
        }
    }

    pub(super) fn reason(self, connection: &Connection) -> String {
        match self {
            Self::Alert(alert) => {
                let hint = Hint::of(&alert, connection).and_then(|hint| hint.clause);
                format!("the {} sent {}{}", alert.from, alert.name(), hint.unwrap_or_default())
            }
            Self::HiddenAlert => "the client sent an encrypted alert in place of its Finished".into(),
            Self::QuicError(from, error) => format!("the {from} sent {error}"),
            Self::AccessReject => "the server rejected the supplicant".into(),
        }
    }

    pub(super) fn finding(self, connection: &Connection) -> Finding {
        let message = match self {
            Self::Alert(alert) => {
                let hint = Hint::of(&alert, connection).map(|hint| format!(" {}", hint.sentences));
                format!("The {} sent the fatal alert {}.{}", alert.from, alert.name(), hint.unwrap_or_default())
            }
            Self::HiddenAlert => {
                "By its length, the client sent an alert in place of its Finished; --keylog would name it.".into()
            }
            Self::QuicError(from, error) => format!("The {from} closed the connection with {error}."),
            Self::AccessReject => "The server rejected the supplicant.".into(),
        };
        Code::Alert.found(Severity::Error, message)
    }
}

fn is_about_certificate(alert: &Alert) -> bool {
    let name = alert.name();
    name.contains("certificate") || name == "unknown_ca"
}

/// Whether `packet` holds the alert that starts `at` that place in the stream of `from`. QUIC has it in its close.
fn carries_alert(packet: &Packet, transport: Transport, from: Side, at: Bytes) -> bool {
    packet.from == from
        && match transport {
            Transport::Tcp | Transport::EapTls => {
                packet.spans.iter().any(|span| span.stream == Stream::Tcp && span.wire.contains(&at))
            }
            Transport::Quic => packet.kind == PacketKind::Reset,
        }
}

/// Whether the peer's FIN or reset had reached `from` when it sent its alert.
fn follows_close(timeline: &Timeline<'_>, from: Side, at: Bytes) -> bool {
    let alert = timeline.sent[from].iter().find(|sent| carries_alert(&sent.packet, timeline.transport(), from, at));
    alert.zip(timeline.close_by(from.peer())).is_some_and(|(alert, close)| {
        close.packet.frame < alert.packet.frame && close.due <= alert.packet.sent + DOUBT.of(timeline.path.rtt())
    })
}
