//! From the packets in a capture to a timeline: first the path, then each packet's two times, then those unseen.

use super::{
    losses,
    path::PathEstimate,
    sighting::Sightings,
    timeline::{MAX_PACKETS, Timeline, Transmission, time_to_capture},
};
use crate::{
    base::units::Nanos,
    capture::{Connection, Sighting},
    model::{
        network::{Bottleneck, BySide, Network},
        trace::PacketKind,
    },
};

pub(super) fn timeline(connection: &Connection) -> Timeline<'_> {
    let (packets, rest) = connection.packets.split_at(connection.packets.len().min(MAX_PACKETS));
    let is_icmp = |seen: &&Sighting| seen.packet.kind == PacketKind::TooBig;
    let seen: Sightings<'_> = BySide::from_fn(|side| {
        let mut own = Vec::with_capacity(packets.len());
        own.extend(packets.iter().filter(|seen| seen.packet.from == side && !is_icmp(seen)));
        own
    });
    let path = PathEstimate::of(connection, &seen);
    let lead = connection.packets.first().map_or(Nanos::ZERO, |first| time_to_capture(&path, &first.packet));
    let mut link = Bottleneck::new(&Network { rate: path.rate.map(|rate| rate.bits), ..Network::default() });
    let mut place = |sighting, loss| {
        let mut sent = Transmission::place(sighting, loss, &path, lead, &mut link);
        if path.rate.is_some() {
            sent.arrive_by(latest_arrival(sighting, &seen, &path).map(|at| at + lead));
        }
        sent
    };
    let sent = BySide::from_fn(|side| {
        let own = seen[side].iter().enumerate();
        own.map(|(index, &sighting)| place(sighting, losses::after_capture(&seen, &path, side, index))).collect()
    });
    let too_big = packets.iter().filter(is_icmp).map(|seen| Transmission::local(seen, lead)).collect();
    let mut timeline = Timeline { connection, path, sent, too_big, is_cut_off: !rest.is_empty() };
    losses::add_unseen(&mut timeline);

    timeline.name_resends();
    timeline
}

/// A packet had arrived when its acknowledgment left, whatever an inferred link would have made of it.
fn latest_arrival(sent: &Sighting, seen: &Sightings<'_>, path: &PathEstimate) -> Option<Nanos> {
    let receiver = sent.packet.from.peer();
    let reply = seen[receiver].iter().find(|reply| reply.at() >= sent.at() && reply.acknowledges(sent))?;
    Some(reply.at().saturating_sub(path.legs[receiver] / 2).max(sent.at()))
}
