//! What else a reader should know about one connection.

use super::Diagnosis;
use crate::{
    base::text::counted,
    capture::{Artifacts, Connection},
    explain::{Code, Finding, Severity, rules},
    model::{
        handshake::{FlightKind, MessageKind},
        network::Side,
    },
    pki::chain::Chain,
    tls::{CA_LIST_LIMIT, Stack, dissect::Progress, program::Limit},
};

impl Diagnosis {
    pub(crate) fn notes(&self, connection: &Connection) -> Vec<Finding> {
        let no_model = self.model.as_ref().and_then(|model| model.as_ref().err());
        let notes = [
            alert(connection),
            self.stack_limit(connection),
            self.split_hello(connection),
            self.staple(connection),
            ca_list(connection),
            tickets(connection),
            no_model.map(|error| Code::NoModel.found(Severity::Info, format!("There is no model: {error}."))),
            self.partial(connection),
        ];
        notes.into_iter().flatten().chain(chain(connection)).chain(artifacts(connection.artifacts)).collect()
    }

    /// The largest limit that a message passes, where the client did not go on after it.
    fn stack_limit(&self, connection: &Connection) -> Option<Finding> {
        use MessageKind::{Certificate, CertificateRequest, CompressedCertificate};
        let facts = &connection.tls;
        let stopped =
            facts.progress < Progress::Finished && (self.is_closed || facts.alerts.iter().any(|alert| alert.fatal));
        let messages = connection.handshake.messages_from(Side::Server);
        let sizable = messages
            .filter(|it| stopped && matches!(it.kind, Certificate | CompressedCertificate | CertificateRequest));
        let message = sizable.max_by_key(|message| message.length)?;
        let plain = facts.certificates[Side::Server].as_ref().and_then(|certificate| certificate.compression);
        let length =
            plain.filter(|_| message.kind == CompressedCertificate).map_or(message.length, |(_, length)| length);
        let passed = Limit::of_libraries().iter().filter_map(|limits| {
            limits
                .iter()
                .find_map(|limit| Some((limit.most, limit.on_message(Side::Server, message.kind, length, length)?)))
        });
        let mut finding = Finding::from(&passed.max_by_key(|&(limit, _)| limit)?.1);
        let lead = format!("The client stopped after a {} of {length}, as one with this limit would. ", message.kind);
        finding.message.insert_str(0, &lead);
        Some(finding)
    }

    fn split_hello(&self, connection: &Connection) -> Option<Finding> {
        let (split, length) = (self.hello?, connection.tls.hello.as_ref()?.length);
        let place = split.name_in.map(|place| format!("in {} {place}", connection.transport.traits().packet));
        rules::split_hello(connection.transport, length, split.packets as usize, place, "")
    }

    /// A capture shows the stack's buffer only by the stall behind it.
    fn staple(&self, connection: &Connection) -> Option<Finding> {
        let (bytes, flight) =
            (connection.tls.staple?, connection.handshake.flights_of(FlightKind::Server).next()?.bytes());
        let stall = self.causes.iter().find(|cause| cause.code == Code::Nagle)?;
        let write_buffer = Stack::OpenSsl.write_buffer();
        rules::Staple {
            bytes,
            flight: [flight.saturating_sub(bytes), flight],
            write_buffer,
            delay: Some((stall.ms, None)),
        }
        .finding()
    }

    fn partial(&self, connection: &Connection) -> Option<Finding> {
        let why = if !self.is_two_way {
            "The capture holds one direction only, so it shows no round trip."
        } else if connection.transport.traits().opening_round_trips > 0 && connection.syn[Side::Client].is_none() {
            "The capture starts after the SYN, so the time of the whole handshake is unknown."
        } else if connection.artifacts.limited || self.is_too_long {
            "A limit ended the reading before the handshake ended."
        } else {
            return None;
        };
        Some(Code::PartialCapture.found(Severity::Info, why))
    }
}

fn alert(connection: &Connection) -> Option<Finding> {
    let message = match connection.tls.alerts.iter().find(|alert| alert.fatal) {
        Some(alert) => format!("The {} sent the fatal alert {}.", alert.from, alert.name()),
        None if has_hidden_refusal(connection) => {
            "By its length, the client sent an alert in place of its Finished; --keylog would name it.".into()
        }
        None => return None,
    };
    Some(Code::Alert.found(Severity::Error, message))
}

/// Whether the client answered the server's flight with an alert that only keys could read.
pub(crate) fn has_hidden_refusal(connection: &Connection) -> bool {
    let facts = &connection.tls;
    let mut sent = connection.handshake.messages_from(Side::Client);
    facts.is_tls13()
        && facts.progress < Progress::Finished
        && facts.alerts.is_empty()
        && sent.any(|message| message.kind == MessageKind::Alert)
}

/// The whole request stands for its list, which was sent and so is within the limit.
fn ca_list(connection: &Connection) -> Option<Finding> {
    let request = connection.tls.certificate_request?;
    rules::ca_list(request.authorities?.into(), request.length.min(CA_LIST_LIMIT))
}

fn tickets(connection: &Connection) -> Option<Finding> {
    let resumed = connection.tls.hello.as_ref().filter(|hello| hello.pre_shared_key);
    rules::tickets(&connection.handshake.tickets(), resumed.map(|hello| hello.length), None)
}

fn chain(connection: &Connection) -> Vec<Finding> {
    let Some(chain) = connection.tls.server_chain().and_then(|ders| Chain::from_ders(ders.clone()).ok()) else {
        return Vec::new();
    };
    rules::chain_findings(&chain, &|code, indices| {
        let hint = match code {
            Code::RootSent => "; --omit root models it without",
            Code::DuplicateCertificate => "; --omit duplicates models it without",
            _ => "",
        };
        format!("{}{hint}", rules::sent_bytes(&chain, indices))
    })
}

fn artifacts(seen: Artifacts) -> impl Iterator<Item = Finding> {
    let kinds = [
        (Code::Duplicates, seen.duplicates, "frame", "left out: copies made by the capture, not retransmissions"),
        (
            Code::Offload,
            seen.offloaded_frames,
            "frame",
            "split at the segment size: captured above segmentation offload",
        ),
        (Code::SnapLength, seen.cut_packets, "packet", "cut by the snap length"),
        (
            Code::MissedPackets,
            seen.missed_packets,
            "packet",
            "acknowledged but not in the file: missed by the capture, not lost",
        ),
    ];
    let present = kinds.into_iter().filter(|&(_, count, ..)| count > 0);
    present
        .map(|(code, count, noun, what)| code.found(Severity::Info, format!("{} {what}.", counted(count.into(), noun))))
}
