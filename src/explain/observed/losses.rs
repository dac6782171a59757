//! Which packets were lost: those that passed the capture point, and those that never reached it.

use super::{
    path::PathEstimate,
    sender::FarSender,
    sighting::{Sightings, overlap},
    thresholds::{MIN_TIMEOUT, NEARLY_ALL, WAIT},
    timeline::{Timeline, Transmission},
    verdict::LossSign,
};
use crate::{
    base::units::Nanos,
    capture::{Novelty, Sighting},
    model::{
        network::Side,
        trace::{Packet, PacketKind, Resend},
    },
};

/// RFC 9293, 3.8.6.3.
const LONGEST_ACK_DELAY: Nanos = Nanos::millis(500);

/// Whether the packet `index` of `side` was lost between the capture point and its receiver.
pub(super) fn after_capture(seen: &Sightings<'_>, path: &PathEstimate, side: Side, index: usize) -> Option<LossSign> {
    let (own, replies) = (&seen[side], &seen[side.peer()]);
    let sighting = own[index];
    let is_opening = matches!(sighting.packet.kind, PacketKind::Syn | PacketKind::SynAck);
    let asks_nothing = sighting.packet.spans.is_empty() && !is_opening;
    if path.is_at(side.peer()) || replies.is_empty() || asks_nothing || sighting.novelty == Novelty::Missed {
        return None;
    }
    // Only an answer makes a client reset a connection that it is still opening.
    let next = own.get(index + 1).map(|next| next.packet.kind);
    if (sighting.packet.kind, next) == (PacketKind::Syn, Some(PacketKind::Reset)) {
        return None;
    }
    let leg = path.legs[side.peer()];
    let is_copy = |later: &&&Sighting| later.packet.resend.is_some() && overlap(&later.packet, &sighting.packet);
    let copy = own[index + 1..].iter().find(is_copy);
    let confirms = |reply: &&&Sighting| match sighting.packet.kind {
        // The capture may have missed the SYN-ACK, and any later packet acknowledges the SYN too.
        PacketKind::Syn => reply.packet.ack.is_some() && reply.packet.kind != PacketKind::Reset,
        PacketKind::SynAck => reply.packet.kind != PacketKind::Syn,
        _ => reply.acknowledges(sighting),
    };
    // The last reply usually covers all, so this is the short way for most packets.
    if copy.is_none() && replies.iter().rfind(confirms).is_some() {
        return None;
    }
    let is_lost = match (copy, replies.iter().find(confirms)) {
        (_, reply) if sighting.is_numbered() => {
            // Two probes may carry the same bytes at once (RFC 9002, 6.2.4), which says nothing of the first.
            let repair = own[index + 1..].iter().filter(is_copy).find(|copy| copy.at() >= sighting.at() + WAIT.of(leg));
            reply.is_none()
                && !came_before_keys(own, index)
                && repair.is_some_and(|repair| is_passed_over(sighting, repair, replies))
        }
        (Some(_), None) => true,
        (Some(copy), Some(reply)) => {
            // A SYN-ACK echoes the first SYN that arrived, however often it is sent.
            let echo = reply.timestamps().filter(|_| sighting.packet.kind == PacketKind::Syn).map(|stamps| stamps.echo);
            let is_echoed = echo.is_some() && own[..=index].iter().any(|syn| syn.timestamps().map(|s| s.value) == echo);
            let arrived_twice = || match sighting.packet.kind {
                PacketKind::SynAck => is_each_syn_ack_answered(own, replies),
                _ => replies.iter().any(|reply| reply.reports_duplicate(&sighting.packet)),
            };
            reply.at() >= copy.at() + NEARLY_ALL.of(leg) && !is_echoed && !arrived_twice()
        }
        (None, _) => {
            let last = own.iter().chain(replies).map(|seen| seen.at()).max().unwrap_or_default();
            sighting.packet.resend.is_some() || last > sighting.at() + leg + LONGEST_ACK_DELAY
        }
    };
    is_lost.then_some(LossSign::Unacknowledged)
}

/// A client acknowledges every copy that reaches it, so then the first was only late.
fn is_each_syn_ack_answered(own: &[&Sighting], replies: &[&Sighting]) -> bool {
    let data = own.iter().find(|seen| !seen.packet.spans.is_empty()).map_or(Nanos::NEVER, |seen| seen.at());
    let acks = replies.iter().filter(|reply| reply.packet.kind == PacketKind::Ack && reply.at() < data).count();
    acks >= own.iter().filter(|seen| seen.packet.kind == PacketKind::SynAck).count()
}

/// A QUIC peer that drops a level's keys stops acknowledging it (RFC 9001, 4.9), so silence alone is no loss.
fn is_passed_over(sighting: &Sighting, copy: &Sighting, replies: &[&Sighting]) -> bool {
    let mut since = replies.iter().filter(|reply| reply.at() > sighting.at());
    since.clone().all(|reply| reply.at() > copy.at()) || since.any(|reply| reply.acknowledges_beyond(sighting))
}

/// Whether Initial bytes were still to be sent again, without which the peer could only discard packet `index`.
fn came_before_keys(own: &[&Sighting], index: usize) -> bool {
    !own[index].has_initial_bytes() && own[index..].iter().any(|seen| seen.has_initial_bytes())
}

/// Adds the packets that were lost before the capture point.
pub(super) fn add_unseen(timeline: &mut Timeline<'_>) {
    for side in Side::BOTH {
        if timeline.path.is_at(side) {
            continue;
        }
        let seen = std::mem::take(&mut timeline.sent[side]);
        timeline.sent[side] = FarSender::new(timeline, &seen).rebuild();
    }
    if !timeline.path.is_at(Side::Server) && timeline.false_start().is_empty() {
        add_syn_acks(timeline);
    }
}

/// A SYN that arrived and yet was repeated drew a SYN-ACK that was lost.
fn add_syn_acks(timeline: &mut Timeline<'_>) {
    let Some(answer) = timeline.sent[Side::Server].first().filter(|sent| sent.packet.kind == PacketKind::SynAck) else {
        return;
    };
    let syns = timeline.arrivals_at(Side::Server).filter(|(_, sent)| sent.packet.kind == PacketKind::Syn);
    let unanswered = syns.filter(|&(at, _)| at + MIN_TIMEOUT + WAIT.of(timeline.path.rtt()) < answer.packet.sent);
    let lost: Vec<_> = unanswered
        .enumerate()
        .map(|(index, (at, _))| {
            let packet = Packet { resend: (index > 0).then_some(Resend::Unknown), ..answer.packet.clone() };
            Transmission::unseen(packet, at, &timeline.path, LossSign::RepeatedRequest)
        })
        .collect();
    let was_repeated = timeline.sent[Side::Client]
        .iter()
        .any(|sent| sent.packet.kind == PacketKind::Syn && sent.packet.resend.is_some());
    if was_repeated && !lost.is_empty() {
        timeline.sent[Side::Server][0].packet.resend = Some(Resend::Unknown);
        timeline.sent[Side::Server].splice(..0, lost);
    }
}
