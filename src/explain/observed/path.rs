//! Where the capture was taken, and the delays and segment size of the path.

use std::net::IpAddr;

use smallvec::SmallVec;

use super::{
    rate::{self, SlowLink},
    sighting::{Sightings, overlap, tick_of},
    thresholds::{LONGEST_ID_SKIP, MIN_TIMEOUT, WAIT, WIDEST_SPREAD},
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

/// A host that has to wake up for a SYN answers within this time, so a shorter opening says nothing of a path.
const SLOW_OPENING: Nanos = Nanos::millis(5);
/// Fewer prompt answers do not show that a path is steady.
const MIN_SAMPLES: usize = 3;
/// The TTLs with which hosts send. A packet that has one has passed no router.
const FIRST_TTLS: [u8; 3] = [64, 128, 255];

/// Something near the client that acknowledges in the server's place, such as a virtual machine's NAT.
#[derive(Clone, Copy, Debug)]
pub(super) struct Relay {
    /// Its quickest ACK.
    pub(super) ack_time: Nanos,
    /// Whether the SYN went on to the server, so that the round trip is known.
    pub(super) passes_syn: bool,
}

/// The path as seen from the capture point.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PathEstimate {
    /// The round trip from the capture point to each end, without the time on a slow link.
    pub(super) legs: BySide<Nanos>,
    /// `None` if no packet was seen to be answered.
    pub(super) vantage: Option<Vantage>,
    /// At a server that the client never answers, the vantage shows and the round trip does not.
    pub(super) has_rtt: bool,
    pub(super) relay: Option<Relay>,
    pub(super) rate: Option<SlowLink>,
    /// Of each end's TCP timestamps.
    pub(super) ticks: BySide<Nanos>,
    /// How many prompt answers the spread rests on.
    samples: BySide<usize>,
    /// By how much the slowest prompt answer of each end exceeds its leg.
    pub(super) spread: BySide<Nanos>,
    /// The payload of a full segment or datagram from each side, where the capture shows it.
    pub(super) full: BySide<Option<Bytes>>,
}

impl PathEstimate {
    pub(super) fn of(connection: &Connection, seen: &Sightings<'_>) -> Self {
        let full = BySide::from_fn(|side| full_payload(connection, &seen[side], side));
        let ticks = BySide::from_fn(|side| tick_of(&seen[side]));
        let rate = rate::infer(seen, connection.transport, ticks);
        let mut answers =
            BySide::from_fn(|side| Answers::of(connection.transport, seen, side, rate.filter(|rate| rate.leg == side)));
        let is_timed = !connection.artifacts.clock_jumps;
        let relay = answers[Side::Server].discount_relay(connection, seen).filter(|_| is_timed);
        // Across a step of the clock, no difference of two times can be trusted.
        let leg = |side| answers[side].least.filter(|_| is_timed);
        let is_first_hop = |side: Side| seen[side].first().is_some_and(|first| FIRST_TTLS.contains(&first.ttl));
        let mut legs = BySide::default();
        let vantage = match (leg(Side::Client), leg(Side::Server)) {
            (None, Some(server))
                if server <= LOCAL_ANSWER || is_first_hop(Side::Server) && !is_first_hop(Side::Client) =>
            {
                Some(Vantage::Server)
            }
            (client, Some(server)) => {
                (legs[Side::Client], legs[Side::Server]) = (client.unwrap_or_default(), server);
                let place = vantage(connection.transport, legs, rate);
                Some(if relay.is_some() && place == Vantage::Server { Vantage::Client } else { place })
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
        let has_rtt = vantage.is_some_and(|vantage| vantage != Vantage::Server || leg(Side::Client).is_some());
        // What answers from next door and is late all the same is no path, but a proxy or a busy host.
        let spread = BySide::from_fn(|side| if legs[side] > LOCAL_ANSWER { answers[side].spread } else { Nanos::ZERO });
        let samples = BySide::from_fn(|side| answers[side].samples);
        Self { legs, vantage, has_rtt, relay, rate, ticks, samples, spread, full }
    }

    /// Whether no path that could take time lies between the capture point and `side`.
    pub(super) fn is_near(&self, side: Side) -> bool {
        self.legs[side] <= LOCAL_ANSWER && !self.hides(side)
    }

    /// Whether the ACKs and timestamps that seem to come from `side` are a relay's.
    pub(super) fn hides(&self, side: Side) -> bool {
        side == Side::Server && self.relay.is_some()
    }

    /// Whether the path to `side` was seen to be too steady to add `time` to a round trip.
    pub(super) fn is_steadier_than(&self, side: Side, time: Nanos) -> bool {
        self.samples[side] >= MIN_SAMPLES && time > WIDEST_SPREAD.of(self.spread[side])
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
    samples: usize,
    /// The answer to a SYN that was sent once.
    opening: Option<Nanos>,
}

impl Answers {
    fn of(transport: Transport, seen: &Sightings<'_>, side: Side, rate: Option<SlowLink>) -> Self {
        let questions = &seen[side.peer()];
        let (mut sure, mut doubtful, mut prompt) = (None::<Nanos>, None::<Nanos>, SmallVec::<[_; 16]>::new());
        let (replies, mut earlier, mut opening) = (&seen[side], 0, None);
        for (index, question) in questions.iter().enumerate().filter(|(_, seen)| seen.packet.frame.is_some()) {
            // A QUIC packet with only an ACK is acknowledged whenever the peer next has reason to send.
            if question.packet.kind == PacketKind::Ack && (index > 0 || !question.is_numbered() || side == Side::Client)
            {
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
            let is_ambiguous = is_ambiguous(question, answer, is_repeated);
            if question.packet.kind == PacketKind::Syn && !is_ambiguous {
                opening = Some(sample);
            }
            let best = if is_ambiguous { &mut doubtful } else { &mut sure };
            *best = Some(best.map_or(sample, |best| best.min(sample)));
            // A kernel sends these without waiting for its application.
            let is_pure_ack =
                matches!(answer.packet.kind, PacketKind::SynAck | PacketKind::Ack) && !answer.is_numbered();
            prompt.extend((is_pure_ack && rate.is_none()).then_some((sample, question.packet.spans.is_empty())));
        }
        let (least, samples) = (sure.or(doubtful), prompt.len());
        let lateness =
            prompt.into_iter().map(|(sample, opens)| (sample.saturating_sub(least.unwrap_or(sample)), opens));
        // A later answer may be that to a repeated packet.
        let by_path = lateness.filter(|&(late, opens)| late < MIN_TIMEOUT && (opens || !rate::is_delayed_ack(late)));
        Self { least, spread: by_path.map(|(late, _)| late).max().unwrap_or_default(), samples, opening }
    }

    /// Where the server's ACKs come far sooner than its SYN-ACK did, and its data does not, they are not the server's.
    /// The SYN and the data then give the round trip.
    fn discount_relay(&mut self, connection: &Connection, seen: &Sightings<'_>) -> Option<Relay> {
        let (ack_time, opening) = (self.least?, self.opening?);
        let is_slow = opening >= SLOW_OPENING && ack_time * USER_SPACE_PARTS <= opening;
        if !is_slow {
            return (ack_time <= LOCAL_ANSWER && is_stand_in(connection))
                .then_some(Relay { ack_time, passes_syn: false });
        }
        let has_data = |seen: &&&Sighting| !seen.packet.spans.is_empty();
        let asked = seen[Side::Client].iter().find(has_data)?.at();
        let answered = seen[Side::Server].iter().filter(has_data).find_map(|seen| seen.at().0.checked_sub(asked.0));
        let leg = Some(answered.map_or(opening, Nanos).min(opening)).filter(|&leg| leg >= WAIT.of(opening))?;
        *self = Self { least: Some(leg), spread: opening - leg, samples: 1, ..*self };
        Some(Relay { ack_time, passes_syn: true })
    }
}

/// Whether a public address answers a private one from next door, with a TCP that has neither SACK nor timestamps.
/// VPN apps and virtual machines end connections in such a small stack of their own.
fn is_stand_in(connection: &Connection) -> bool {
    let is_private = |address: IpAddr| match address {
        IpAddr::V4(address) => address.is_private() || address.is_loopback() || address.is_link_local(),
        IpAddr::V6(address) => address.is_unique_local() || address.is_loopback() || address.is_unicast_link_local(),
    };
    let is_plain = |side: Side| connection.syn[side].map(|syn| !syn.sack && !syn.timestamps);
    (is_plain(Side::Client), is_plain(Side::Server)) == (Some(false), Some(true))
        && is_private(connection.client.ip())
        && !is_private(connection.server.ip())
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
