//! What else a reader should know about one connection.

use super::{
    Diagnosis,
    ending::{Ending, LONGEST_ALERT},
    hint,
};
use crate::{
    base::text::counted,
    capture::{Artifacts, Connection, Sighting},
    explain::{Code, Finding, Severity, rules},
    model::{
        handshake::{FlightKind, MessageKind},
        network::{Side, Transport},
    },
    pki::chain::Chain,
    tls::{CA_LIST_LIMIT, program::Catalogue},
};

impl Diagnosis {
    pub(crate) fn notes(&self, connection: &Connection) -> Vec<Finding> {
        let no_model = self.model.as_ref().and_then(|model| model.as_ref().err());
        let notes = [
            self.refusal.map(|refusal| refusal.finding(connection)),
            not_tls(connection),
            self.record_overflow(connection),
            malformed(connection),
            self.stack_limit(connection),
            self.split_hello(connection),
            hello_in_records(connection),
            self.response_stall(),
            self.staple(connection),
            ca_list(connection),
            tickets(connection),
            no_model.map(|error| Code::NoModel.found(Severity::Info, format!("There is no model: {error}."))),
            self.partial(connection),
            self.local_acks(),
            self.closed_unused(connection),
        ];
        notes.into_iter().flatten().chain(chain(connection)).chain(artifacts(connection.artifacts)).collect()
    }

    /// Where an alert ended the handshake, its own note says this.
    fn record_overflow(&self, connection: &Connection) -> Option<Finding> {
        let receiver = self.closed_by.filter(|_| self.ending.is_failure() && self.refusal.is_none())?;
        Some(Code::RecordOverflow.found(Severity::Error, hint::overlong_record(connection, receiver)?))
    }

    /// A client may verify the chain only after its Finished, as curl does.
    fn closed_unused(&self, connection: &Connection) -> Option<Finding> {
        let has_data = connection.handshake.messages_from(Side::Client).any(|it| {
            it.kind == MessageKind::ApplicationData || it.kind == MessageKind::Encrypted && it.length > LONGEST_ALERT
        });
        let is_closed = self.ending == Ending::Completed && self.closed_by == Some(Side::Client);
        (is_closed && !has_data && connection.transport == Transport::Tcp).then(|| {
            let message = "The client closed the connection without sending data. A health check does that, and so \
                           does a client that rejects the certificate after the handshake.";
            Code::ClosedUnused.found(Severity::Info, message)
        })
    }

    fn local_acks(&self) -> Option<Finding> {
        let (relay, rtt) = self.relay.zip(self.path.rtt_ms)?;
        let message = match relay.passes_syn {
            true => format!(
                "ACKs came after {}, but the SYN-ACK and the server's data only after {rtt} or more. A NAT or proxy \
                 nearby seems to acknowledge in the server's place, so the RTT is taken from the slower two.",
                relay.ack_time
            ),
            false => format!(
                "A public address answered after {}, without SACK or timestamps. A VPN app or a NAT seems to answer \
                 in the server's place: the RTT is only that to it, and the path behind it does not show.",
                relay.ack_time
            ),
        };
        Some(Code::LocalAcks.found(Severity::Warning, message))
    }

    fn response_stall(&self) -> Option<Finding> {
        let (wait, frames) = self.held_response?;
        let frames = frames[0].zip(frames[1]).map(|(a, b)| format!(" (frames {a} and {b})")).unwrap_or_default();
        let message = format!(
            "After the handshake, the first response waited {wait} for the ACK of a short segment{frames}. The server \
             has Nagle's algorithm on: set TCP_NODELAY."
        );
        Some(Code::Nagle.found(Severity::Warning, message))
    }

    fn split_hello(&self, connection: &Connection) -> Option<Finding> {
        let (split, length) = (self.hello?, connection.tls.hello.as_ref()?.length);
        let place = split.name_in.map(|place| format!("in {} {place}", connection.transport.packet()));
        rules::split_hello(connection.transport, length, split.packets as usize, place, "")
    }

    /// A capture shows the stack's buffer only by the stall behind it.
    fn staple(&self, connection: &Connection) -> Option<Finding> {
        let (bytes, flight) =
            (connection.tls.staple?, connection.handshake.flights_of(FlightKind::Server).next()?.bytes());
        let stall = self.causes.iter().find(|cause| cause.code == Code::Nagle)?;
        let write_buffer = Catalogue::built_in().stacks().find_map(|stack| stack.writes().buffer());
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
        } else if connection.transport == Transport::Tcp && connection.syn[Side::Client].is_none() {
            "The capture starts after the SYN, so the time of the whole handshake is unknown."
        } else if connection.artifacts.clock_jumps {
            "The capture's clock jumps during the handshake, so it has no times."
        } else if connection.artifacts.limited || self.is_too_long {
            "A limit ended the reading before the handshake ended."
        } else {
            return None;
        };
        Some(Code::PartialCapture.found(Severity::Info, why))
    }
}

fn not_tls(connection: &Connection) -> Option<Finding> {
    let reply = connection.tls.foreign_reply.as_ref()?;
    let protocol = reply.protocol.map_or("with bytes that are not TLS".into(), |name| format!("in {name}, not in TLS"));
    let line = reply.line.as_ref().map(|line| format!(": \"{line}\"")).unwrap_or_default();
    let advice = if reply.has_starttls { "use STARTTLS on this one" } else { "enable TLS on this one" };
    let message = format!("The server answered {protocol}{line}. Check the port, or {advice}.");
    Some(Code::NotTls.found(Severity::Error, message))
}

fn malformed(connection: &Connection) -> Option<Finding> {
    let (from, kind) = connection.tls.malformed?;
    let message = connection.handshake.messages_from(from).find(|message| message.kind == kind)?;
    let holds_it = |seen: &&Sighting| {
        seen.packet.from == from && seen.packet.spans.iter().any(|span| span.overlaps(message.stream, &message.wire))
    };
    let frame = connection.packets.iter().filter(holds_it).find_map(|seen| seen.packet.frame);
    let place = frame.map(|frame| format!(", which starts in frame {frame},")).unwrap_or_default();
    Some(Code::Malformed.found(Severity::Error, format!("The {from}'s {kind}{place} is malformed.")))
}

fn hello_in_records(connection: &Connection) -> Option<Finding> {
    let flight = connection.handshake.flights_of(FlightKind::Hello).next()?;
    let hello = flight.messages.first().filter(|first| first.kind == MessageKind::ClientHello)?;
    (*flight.records.first()? < hello.length).then(|| {
        let message =
            "The ClientHello spans several TLS records. A proxy or name filter that reads only the first may drop it.";
        Code::SplitClientHello.found(Severity::Warning, message)
    })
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
