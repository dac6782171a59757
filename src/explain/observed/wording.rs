//! One sentence for each cause, with the figures that show it.

use super::{
    Loss,
    account::LostTime,
    departure::Departure,
    stall::{NarrowHop, SAFE_MTU},
    thresholds::MIN_ACK_DELAY,
    timeline::{Timeline, Transmission},
};
use crate::{
    base::{
        text::counted,
        units::{Bytes, Nanos},
    },
    explain::Code,
    model::{
        handshake::FlightKind,
        network::{QUIC_MIN_DATAGRAM, Side, Transport},
        trace::PacketKind,
    },
};

/// What the sentences draw on.
pub(super) struct Context<'c, 'a> {
    pub(super) timeline: &'c Timeline<'a>,
    pub(super) departure: Option<&'c Departure<'c, 'a>>,
    pub(super) narrow: Option<NarrowHop>,
    pub(super) losses: &'c [Loss],
    pub(super) window: Option<u32>,
}

/// How the first or last ClientHello was cut into packets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HelloSplit {
    pub(crate) packets: u32,
    /// Which of them holds the end of the server name, from 1.
    pub(crate) name_in: Option<u32>,
}

impl Context<'_, '_> {
    /// Whose flight the wait fell into.
    pub(super) fn sender_of(&self, wait: &LostTime) -> Option<Side> {
        Some(self.timeline.connection.handshake.flights.get(wait.flight?)?.from)
    }

    pub(super) fn message(&self, code: Code, waits: &[LostTime]) -> String {
        let ack_delay: Nanos = waits.iter().filter_map(|wait| wait.ack_delay).sum();
        let lateness: Nanos = waits.iter().map(|wait| wait.ack_lateness).sum();
        let delayed = || match (ack_delay, lateness) {
            (Nanos::ZERO, ..) if lateness < MIN_ACK_DELAY => String::new(),
            (Nanos::ZERO, _) => format!("; its timestamps show that it resumed at an ACK that arrived {lateness} late"),
            _ => format!(", and the ACK was delayed by {ack_delay}"),
        };
        match code {
            Code::InitialWindow => self.window_message(waits) + &delayed(),
            Code::Nagle => {
                let sends = |side: &Side| waits.iter().any(|wait| self.sender_of(wait) == Some(*side));
                let ends: Vec<&str> = Side::BOTH.into_iter().filter(sends).map(Side::name).collect();
                let ends = ends.join(" and the ");
                format!(
                    "with Nagle's algorithm on at the {ends}, a short segment waited for the ACK of another{}",
                    delayed()
                )
            }
            Code::ReceiveWindow if self.sender_of(&waits[0]) == Some(Side::Client) => {
                "the client's flight filled the server's receive window".into()
            }
            Code::ReceiveWindow => match self.departure.and_then(Departure::receive_window) {
                Some(window) => format!("the flight filled the client's receive window of {window}"),
                None => "a flight filled the peer's receive window".into(),
            },
            Code::Loss => self.loss_message(),
            Code::LinkRate => match self.timeline.path.rate {
                Some(rate) => format!("the packets queued for a link of about {}", rate.bits),
                None => "the packets queued for a slow link".into(),
            },
            Code::BlackHole | Code::PathMtu => {
                self.narrow.map(|narrow| narrow_message(narrow, self.timeline.transport())).unwrap_or_default()
            }
            Code::NoReply if self.sender_of(&waits[0]) == Some(Side::Server) => {
                "the server repeated its handshake messages, and the client never answered".into()
            }
            Code::NoReply => self.no_reply_message(),
            Code::ServerStall => {
                let spans = self.timeline.sent[Side::Server].iter().flat_map(|sent| &sent.packet.spans);
                let sent = spans.map(|span| span.wire.end).max().unwrap_or_default();
                format!("the server stopped inside its flight after {sent}, all of them acknowledged")
            }
            Code::Jitter => "the round trip was at times longer than its minimum".into(),
            Code::AmplificationLimit => {
                "the server had sent three times what it had received, and waited for the client".into()
            }
            Code::HelloRetry => "the server sent a HelloRetryRequest".into(),
            Code::QuicRetry => "the server checked the client's address with a Retry".into(),
            Code::Pacing => "the sender paced its packets".into(),
            Code::ServerTime => "server processing time".into(),
            Code::ClientTime => "client processing time".into(),
            Code::Preamble => "the exchange before the ClientHello".into(),
            Code::PortReuse => {
                "the server still had a connection on these ports, so the client reset that and repeated its SYN".into()
            }
            _ if (self.timeline.path.relay.is_some() || self.timeline.connection.tls.is_tunnelled)
                && self.sender_of(&waits[0]) == Some(Side::Server) =>
            {
                "the server or the path to it, which a proxy or NAT hides".into()
            }
            _ => "the packets do not show whether a host or the network took this time".into(),
        }
    }

    fn window_message(&self, waits: &[LostTime]) -> String {
        let flights = &self.timeline.connection.handshake.flights;
        let longest = waits.iter().max_by_key(|wait| wait.time).and_then(|wait| flights.get(wait.flight?));
        let Some(flight) = longest else { return "a flight waited for ACKs".into() };
        let packets = self.timeline.connection.transport.packets(self.timeline.first_transmissions(flight).len());
        match self.window.filter(|_| flight.from == Side::Server) {
            Some(window) => format!("the flight takes {packets}, and the server's window is {window}"),
            None => format!("the {}'s flight of {packets} filled its congestion window", flight.from),
        }
    }

    fn loss_message(&self) -> String {
        const MAX_NAMED: usize = 8;
        let names: Vec<&str> = self.losses.iter().take(MAX_NAMED).map(|loss| &*loss.packet).collect();
        match self.losses {
            [] => "the sender repeated packets that had arrived, as if their ACKs were lost or late".into(),
            [Loss { packet, recovered_by: Some(by), .. }] => {
                format!("packet {packet} was lost, and sent again by {by}")
            }
            [Loss { packet, .. }] => format!("packet {packet} was lost"),
            all if all.len() > MAX_NAMED => format!("{} were lost", counted(all.len() as u64, "packet")),
            _ => format!("packets {} were lost", names.join(", ")),
        }
    }

    fn no_reply_message(&self) -> String {
        let timeline = self.timeline;
        let Some(hello) = timeline.connection.handshake.flights_of(FlightKind::Hello).next_back() else {
            return "the server did not answer".into();
        };
        let packets = timeline.first_transmissions(hello);
        let split = HelloSplit::of(timeline, &packets);
        let shape = match (split.packets, split.name_in) {
            (1, _) => "was not split".into(),
            (count, Some(place)) => format!("was split over {count} packets, with the server name in packet {place}"),
            (count, None) => format!("was split over {count} packets"),
        };
        let is_acknowledged = packets.iter().all(|sent| timeline.acknowledgment(sent).is_some());
        let answer = match timeline.close().filter(|close| close.packet.from == Side::Server) {
            Some(close) if close.packet.kind == PacketKind::Reset => "the connection was reset",
            Some(_) => "the server closed the connection",
            None if is_acknowledged => "it was acknowledged, and not answered",
            None if packets.iter().any(|sent| sent.packet.ip_bytes > SAFE_MTU) => {
                "nothing came back, as from a filter or a path that drops packets this large"
            }
            None => "nothing came back",
        };
        let length: Bytes = hello.messages.last().map_or(hello.bytes(), |message| message.length);
        format!("the ClientHello of {length} {shape}; {answer}")
    }
}

impl HelloSplit {
    pub(super) fn of(timeline: &Timeline<'_>, packets: &[&Transmission<'_>]) -> Self {
        // After a QUIC Retry the same hello is sent anew.
        let retried = timeline.retry().map_or(Nanos::NEVER, |retry| retry.packet.sent);
        let packets = &packets[..packets.partition_point(|sent| sent.packet.sent < retried)];
        let name = timeline.connection.tls.hello.as_ref().and_then(|hello| hello.server_name_at.as_ref());
        let holds_name = |sent: &&Transmission<'_>| {
            name.is_some_and(|name| {
                sent.packet.spans.iter().any(|span| span.wire.start < name.end && name.end <= span.wire.end)
            })
        };
        Self {
            packets: packets.len() as u32,
            name_in: packets.iter().position(holds_name).map(|index| index as u32 + 1),
        }
    }
}

fn narrow_message(narrow: NarrowHop, transport: Transport) -> String {
    let NarrowHop { from, vanishes, passes, .. } = narrow;
    let or_more = if narrow.is_measured { "" } else { " or more" };
    let icmp = match narrow.icmp {
        Some((mtu, Some(frame))) => format!("ICMP in frame {frame} names an MTU of {}", mtu.0),
        _ if narrow.adapted => "it went on in smaller ones, as after an ICMP message".into(),
        _ if transport == Transport::Quic => {
            format!("have it send datagrams of {QUIC_MIN_DATAGRAM}, QUIC's minimum")
        }
        _ => "the capture holds no ICMP message: clamp the MSS".into(),
    };
    format!("the {from}'s packets of {vanishes}{or_more} vanish, while those of {passes} pass; {icmp}")
}
