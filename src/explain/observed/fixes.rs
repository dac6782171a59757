//! What taking a cause away would save, by running the engine again.

use std::borrow::Cow;

use super::{
    model::Model,
    stall::{NarrowHop, SAFE_MTU},
    verdict::CauseFix,
};
use crate::{
    base::units::{Bytes, Nanos, Segments},
    explain::{Change, Code, Proposal},
    model::{
        handshake::{Flight, FlightKind, Handshake, Position, Stream},
        network::{Network, Side},
        sim,
    },
    pki::algorithm::Group,
    scenario::Scenario,
};

/// `None` where the engine has nothing to change for the cause, or the change saves nothing.
/// `group` is the one that the server chose.
pub(super) fn for_cause(
    code: Code,
    model: &Model,
    narrow: Option<NarrowHop>,
    group: Option<Group>,
) -> Option<CauseFix> {
    let saves = |fix: &CauseFix| fix.saves_ms != Some(Nanos::ZERO);
    let alone = with_changes(code, None, model, narrow, group)?;
    // A repair can take the same round trip, and then only taking away both saves it.
    let with_no_loss = || with_changes(code, Some(Change::NoLoss), model, narrow, group);
    Some(alone).filter(saves).or_else(|| (code == Code::InitialWindow).then(with_no_loss)?.filter(saves))
}

fn with_changes(
    code: Code,
    also: Option<Change>,
    model: &Model,
    narrow: Option<NarrowHop>,
    group: Option<Group>,
) -> Option<CauseFix> {
    let mut scenario = Scenario { network: model.exchange.network.clone(), ..Scenario::default() };
    scenario.tls.group = group;
    let (mut handshake, mut made) = (Cow::Borrowed(&model.exchange.handshake), Vec::new());
    let instant = handshake.instant();
    let known_mtu = narrow.and_then(|narrow| narrow.mtu(model.agreement.time_agrees.is_some()));
    for change in changes(code, known_mtu.or(narrow.map(likely_mtu))).into_iter().chain(also) {
        match change {
            // A capture fixes the flights, so what would change them is done to them.
            Change::KeyShare => handshake = Cow::Owned(without_retry(&handshake)),
            Change::InstantHost(side) => handshake = Cow::Owned(without_delay(&handshake, side)),
            _ => match change.setting(&scenario, &instant) {
                Some(setting) => scenario = scenario.with([&setting]),
                None => continue,
            },
        }
        made.push(change);
    }
    let first = *made
        .first()
        .filter(|_| scenario.network.mtu == model.exchange.network.mtu || scenario.network.validate().is_ok())?;
    let handshake_ms = sim::handshake_time(&handshake, &scenario.network)?;
    let mut action = made.iter().map(|change| change.action(&scenario)).collect::<Vec<_>>().join(" and ");
    if matches!(first, Change::ClampMss(_)) && known_mtu.is_none() {
        action += ", if that passes";
    }
    let proposal = Proposal::of(&made, &scenario.given, &scenario, None);

    let saves_ms = model.outcome.timing.handshake.map(|before| before.saturating_sub(handshake_ms));
    Some(CauseFix { proposal, action, handshake_ms, saves_ms })
}

/// What takes a cause away. `mtu` is what a narrow path is assumed to carry.
fn changes(code: Code, mtu: Option<Bytes>) -> Vec<Change> {
    match code {
        // In a wide window, Nagle's algorithm would still hold the tail.
        Code::InitialWindow => vec![Change::Window(Side::Server), Change::NoDelay(Side::Server)],
        Code::BlackHole | Code::PathMtu => Vec::from_iter(mtu.map(Change::ClampMss)),
        Code::HelloRetry => vec![Change::KeyShare],
        Code::ServerTime => vec![Change::InstantHost(Side::Server)],
        Code::ClientTime => vec![Change::InstantHost(Side::Client)],
        Code::Nagle => vec![Change::NoDelay(Side::Server), Change::NoDelay(Side::Client)],
        Code::ReceiveWindow => vec![Change::ReceiveWindow],
        Code::Loss => vec![Change::NoLoss],
        Code::LinkRate => vec![Change::FastLink],
        Code::Pacing => vec![Change::NoPacing],
        Code::AmplificationLimit | Code::QuicRetry => vec![Change::Token],
        _ => Vec::new(),
    }
}

fn likely_mtu(narrow: NarrowHop) -> Bytes {
    if narrow.vanishes > SAFE_MTU { SAFE_MTU.max(narrow.passes) } else { narrow.passes }
}

/// What the server's window costs this handshake when nothing is lost. `is_reduced`: losses had already shrunk it.
pub(super) fn window_cost(model: &Model, is_reduced: bool) -> Option<Nanos> {
    let mut network = Network { path_mtu: None, black_hole: false, ..model.exchange.network.lossless() };
    if is_reduced {
        network.hosts[Side::Server] = Network::default().hosts[Side::Server];
    }
    network.hosts[Side::Server].nagle = false;
    let narrow = sim::handshake_time(&model.exchange.handshake, &network)?;
    network.hosts[Side::Server].initcwnd = Segments::UNLIMITED;
    Some(narrow.saturating_sub(sim::handshake_time(&model.exchange.handshake, &network)?))
}

fn without_delay(handshake: &Handshake, side: Side) -> Handshake {
    let mut handshake = handshake.clone();
    handshake.flights.iter_mut().filter(|flight| flight.from == side).for_each(|flight| flight.delay = Nanos::ZERO);
    handshake
}

/// The same conversation, begun with its second ClientHello.
fn without_retry(handshake: &Handshake) -> Handshake {
    let mut flights = handshake.flights.clone();
    for kind in [FlightKind::HelloRetry, FlightKind::Hello] {
        if let Some(index) = flights.iter().position(|flight| flight.kind == kind) {
            let removed = flights.remove(index);
            flights[index..].iter_mut().for_each(|flight| close_up(flight, &removed));
        }
    }
    Handshake { flights }
}

/// Moves `flight`'s offsets down over the bytes of `removed`.
fn close_up(flight: &mut Flight, removed: &Flight) {
    let Some(Position { stream, .. }) = removed.end() else { return };
    let shift = |of: Stream, offset: &mut Bytes| {
        if of == stream {
            *offset = offset.saturating_sub(removed.bytes());
        }
    };
    if flight.from != removed.from {
        flight.after.iter_mut().for_each(|after| shift(after.stream, &mut after.offset));
        return;
    }
    for write in &mut flight.writes {
        shift(write.stream, &mut write.wire.start);
        shift(write.stream, &mut write.wire.end);
    }
}
