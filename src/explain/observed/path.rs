//! Where the capture was taken, and the delays and segment size of the path.

use smallvec::SmallVec;

use super::{
    rate::{self, SlowLink},
    sighting::{Sightings, overlap},
    thresholds::{LONGEST_ID_SKIP, MIN_TIMEOUT},
};
use crate::{
    base::units::{Bytes, Nanos},
    capture::{Connection, Novelty, Sighting},
    model::{
        network::{BySide, IpVersion, Network, Side, TCP_TIMESTAMPS, Transport},
        trace::{PacketKind, Vantage},
    },
};

/// A host answers its own capture within this time.
pub(super) const LOCAL_ANSWER: Nanos = Nanos::millis(1);

/// On a long path the capture counts as a host's while no more than one part in this many lies between them.
const KERNEL_PARTS: u64 = 50;
/// The same for a host that answers from user space, after a key exchange.
const USER_SPACE_PARTS: u64 = 8;

/// The path as seen from the capture point.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PathEstimate {
    /// The round trip from the capture point to each end, without the time on a slow link.
    pub(super) legs: BySide<Nanos>,
    /// `None` if no packet was seen to be answered.
    pub(super) vantage: Option<Vantage>,
    pub(super) rate: Option<SlowLink>,
    /// By how much the slowest prompt answer of each end exceeds its leg.
    pub(super) spread: BySide<Nanos>,
    /// The payload of a full segment or datagram from each side, where the capture shows it.
    pub(super) full: BySide<Option<Bytes>>,
}

impl PathEstimate {
    pub(super) fn of(connection: &Connection, seen: &Sightings<'_>) -> Self {
        let full = BySide::from_fn(|side| full_payload(connection, &seen[side], side));
        let rate = rate::infer(seen, connection.transport);
        let answers =
            BySide::from_fn(|side| Answers::of(connection.transport, seen, side, rate.filter(|rate| rate.leg == side)));
        // Across a step of the clock, no difference of two times can be trusted.
        let leg = |side| answers[side].least.filter(|_| !connection.artifacts.clock_jumps);
        let mut legs = BySide::default();
        let vantage = match (leg(Side::Client), leg(Side::Server)) {
            (client, Some(server)) => {
                (legs[Side::Client], legs[Side::Server]) = (client.unwrap_or_default(), server);
                Some(vantage(connection.transport, legs, rate))
            }
            (Some(client), None) if client > LOCAL_ANSWER => {
                legs[Side::Client] = client;
                Some(Vantage::Server)
            }
            (_, None) => None,
        };
        match vantage {
            Some(Vantage::Client) => legs[Side::Client] = Nanos::ZERO,
            Some(Vantage::Server) => legs[Side::Server] = Nanos::ZERO,
            _ => {}
        }
        // What answers from next door and is late all the same is no path, but a proxy or a busy host.
        let spread = BySide::from_fn(|side| if legs[side] > LOCAL_ANSWER { answers[side].spread } else { Nanos::ZERO });
        Self { legs, vantage, rate, spread, full }
    }

    pub(super) fn rtt(&self) -> Nanos {
        self.legs[Side::Client] + self.legs[Side::Server]
    }

    /// How much the round trip was seen to vary. A few samples give only a lower bound.
    pub(super) fn jitter(&self) -> Nanos {
        self.spread[Side::Client] + self.spread[Side::Server]
    }

    pub(super) fn one_way(&self) -> Nanos {
        self.legs[Side::Client] / 2 + self.legs[Side::Server] / 2
    }

    /// Whether the capture was taken at `side`, so that it sees all that `side` sends and receives.
    pub(super) fn is_at(&self, side: Side) -> bool {
        self.vantage == Some(if side == Side::Client { Vantage::Client } else { Vantage::Server })
    }

    /// How long a packet occupies the slow link, if there is one.
    pub(super) fn time_on_link(&self, ip_bytes: Bytes) -> Nanos {
        self.rate.map_or(Nanos::ZERO, |rate| rate.bits.time_for(ip_bytes))
    }

    pub(super) fn full_payload(&self, side: Side) -> Bytes {
        self.full[side].unwrap_or_else(|| Network::default().mss())
    }
}

pub(super) fn ip_version(connection: &Connection) -> IpVersion {
    if connection.server.is_ipv4() { IpVersion::V4 } else { IpVersion::V6 }
}

pub(super) fn has_timestamps(connection: &Connection) -> bool {
    let mut segments = connection.packets.iter().filter(|seen| seen.packet.kind != PacketKind::Reset);
    segments
        .rfind(|seen| seen.packet.frame.is_some() && seen.tcp().is_some())
        .is_none_or(|seen| seen.timestamps().is_some())
}

fn vantage(transport: Transport, legs: BySide<Nanos>, rate: Option<SlowLink>) -> Vantage {
    let rtt = legs[Side::Client] + legs[Side::Server];
    let local = LOCAL_ANSWER.max(match transport {
        Transport::Tcp => rtt / KERNEL_PARTS,
        Transport::Quic | Transport::EapTls => rtt / USER_SPACE_PARTS,
    });
    let is_local = |side| legs[side] <= local && rate.is_none_or(|rate| rate.leg != side);
    match (is_local(Side::Client), is_local(Side::Server)) {
        (true, _) => Vantage::Client,
        (false, true) => Vantage::Server,
        (false, false) => Vantage::Between,
    }
}

/// How long one end took to answer, seen from the capture point.
#[derive(Clone, Copy)]
struct Answers {
    /// Queues and compute only ever add to a round trip.
    least: Option<Nanos>,
    spread: Nanos,
}

impl Answers {
    fn of(transport: Transport, seen: &Sightings<'_>, side: Side, rate: Option<SlowLink>) -> Self {
        let questions = &seen[side.peer()];
        let (mut sure, mut doubtful, mut prompt) = (None::<Nanos>, None::<Nanos>, SmallVec::<[_; 16]>::new());
        let (replies, mut earlier) = (&seen[side], 0);
        for (index, question) in questions.iter().enumerate().filter(|(_, seen)| seen.packet.frame.is_some()) {
            if question.packet.kind == PacketKind::Ack && !question.is_numbered() {
                continue;
            }
            // TCP's packets are in the order of their times.
            let is_earlier = |reply: &&Sighting| reply.at() < question.at();
            earlier = match transport {
                Transport::Tcp => earlier + replies[earlier..].iter().copied().take_while(is_earlier).count(),
                Transport::Quic | Transport::EapTls => replies.partition_point(is_earlier),
            };
            let Some(answer) = answer(transport, question, index, replies.split_at(earlier)) else { continue };
            let on_link = rate.map(|rate| rate.bits.time_for(question.packet.ip_bytes + answer.packet.ip_bytes));
            let sample = (answer.at() - question.at()).saturating_sub(on_link.unwrap_or_default());
            let mut meanwhile = questions[index + 1..].iter().take_while(|later| later.at() <= answer.at());
            let is_repeated =
                meanwhile.any(|later| later.packet.resend.is_some() && overlap(&later.packet, &question.packet));
            let best = if is_ambiguous(question, answer, is_repeated) { &mut doubtful } else { &mut sure };
            *best = Some(best.map_or(sample, |best| best.min(sample)));
            // A kernel sends these without waiting for its application.
            let is_pure_ack =
                matches!(answer.packet.kind, PacketKind::SynAck | PacketKind::Ack) && !answer.is_numbered();
            prompt.extend((is_pure_ack && rate.is_none()).then_some((sample, question.packet.spans.is_empty())));
        }
        let least = sure.or(doubtful);
        let lateness =
            prompt.into_iter().map(|(sample, opens)| (sample.saturating_sub(least.unwrap_or(sample)), opens));
        // A later answer may be that to a repeated packet.
        let by_path = lateness.filter(|&(late, opens)| late < MIN_TIMEOUT && (opens || !rate::is_delayed_ack(late)));
        Self { least, spread: by_path.map(|(late, _)| late).max().unwrap_or_default() }
    }
}

/// The first packet that cannot have been sent before `question` arrived, among the peer's from before and after it.
fn answer<'a>(
    transport: Transport,
    question: &Sighting,
    index: usize,
    (earlier, later): (&[&Sighting], &[&'a Sighting]),
) -> Option<&'a Sighting> {
    let answers = |reply: &Sighting| match (transport, question.packet.kind) {
        (Transport::Tcp, PacketKind::Syn) => matches!(reply.packet.kind, PacketKind::SynAck | PacketKind::Reset),
        (Transport::Tcp, PacketKind::SynAck) => reply.packet.ack.is_some() && reply.packet.kind != PacketKind::Syn,
        (Transport::Tcp, _) => reply.acknowledges(question),
        (Transport::EapTls, _) => true,
        (Transport::Quic, PacketKind::Retry) => reply.has_token(),
        // A server says nothing before the client's first datagram.
        (Transport::Quic, _) => reply.acknowledges(question) || index == 0 && question.packet.from == Side::Client,
    };
    // Bytes that the peer had already draw no answer that could be told from an earlier one.
    let is_stale =
        question.novelty == Novelty::Repeat && earlier.last().is_some_and(|reply| reply.acknowledges(question));
    if is_stale {
        return None;
    }
    later.iter().copied().find(|reply| reply.packet.frame.is_some() && reply.at() >= question.at() && answers(reply))
}

/// An answer to a packet that was sent twice may belong to either copy (Karn's rule, RFC 6298, 3).
fn is_ambiguous(question: &Sighting, answer: &Sighting, is_repeated: bool) -> bool {
    let echoed = question.timestamps().zip(answer.timestamps()).is_some_and(|(sent, back)| sent.value == back.echo);
    let is_copy = question.packet.resend.is_some() && question.novelty != Novelty::Repair;
    (is_copy && !echoed || is_repeated) && !question.is_numbered()
}

fn full_payload(connection: &Connection, own: &[&Sighting], side: Side) -> Option<Bytes> {
    let data = || own.iter().filter(|seen| seen.packet.frame.is_some() && !seen.packet.spans.is_empty());
    let largest = data().map(|seen| seen.packet.payload).max();
    if connection.transport == Transport::Quic {
        return largest;
    }
    let options = TCP_TIMESTAMPS * u64::from(has_timestamps(connection));
    let announced = Side::BOTH.into_iter().filter_map(|side| connection.syn[side]?.mss).min();
    let agreed = connection.syn[side.peer()].and(announced).map(|mss| mss.saturating_sub(options));
    // A segment without PSH lies inside a write, so it is as full as the sender will make one (RFC 9293, 3.9.1.2).
    let is_full = |seen: &&&Sighting| Some(seen.packet.payload) == largest && seen.tcp().is_some_and(|tcp| !tcp.push);
    let is_inside = data().rev().skip(1).any(|seen| is_full(&seen));
    let skips_id = |pair: &[&Sighting]| {
        let step = pair[0].ip_id.zip(pair[1].ip_id).map(|(before, next)| next.wrapping_sub(before));
        pair[0].packet.kind != PacketKind::SynAck && step.is_some_and(|step| (2..=LONGEST_ID_SKIP).contains(&step))
    };
    let nothing_resent = data().all(|seen| seen.packet.resend.is_none()) && !own.windows(2).any(skips_id);
    let full = match agreed {
        Some(agreed) if !(is_inside && nothing_resent) => Some(agreed.max(largest.unwrap_or_default())),
        _ if is_inside || largest > Some(Network::default().mss()) => largest,
        _ => None,
    };
    full.filter(|&full| full > Bytes::ZERO)
}
