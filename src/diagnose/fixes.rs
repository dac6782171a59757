//! What taking a cause away would save, by running the engine again.

use super::{
    CauseCode, Fix,
    model::Model,
    stall::{Narrow, SAFE_MTU},
};
use crate::{
    handshake::{Flight, FlightKind, Handshake, Position, Stream},
    network::{CongestionControl, DropList, Network, Side, Transport},
    units::{Bytes, Chance, Nanos, Segments},
};

/// A window that no handshake fills.
const WIDE_OPEN: Segments = Segments(100_000);

/// `None` where the engine has no setting for the cause, or never finishes even without it.
pub(super) fn for_cause(code: CauseCode, model: &Model, narrow: Option<Narrow>) -> Option<Fix> {
    let mut network = model.exchange.network.clone();
    let observed = &model.exchange.handshake;
    let mut changed = None;
    let action = match code {
        CauseCode::InitialWindow => widen_window(model, &mut network),
        CauseCode::BlackHole | CauseCode::PathMtu => clamp_mss(narrow?, model, &mut network)?,
        CauseCode::HelloRetry => {
            changed = Some(without_retry(observed));
            "offer the server's group in the first ClientHello".into()
        }
        CauseCode::ServerTime => {
            changed = Some(without_delay(observed, Side::Server));
            "a server that answers at once".into()
        }
        CauseCode::ClientTime => {
            changed = Some(without_delay(observed, Side::Client));
            "a client that answers at once".into()
        }
        _ => change_network(code, &mut network)?.into(),
    };
    let handshake_ms = Model::time_of(changed.as_ref().unwrap_or(observed), &network)?;
    Some(Fix {
        action,
        handshake_ms,
        saves_ms: model.outcome.timing.handshake.map(|before| before.saturating_sub(handshake_ms)),
    })
}

/// What the server's window costs this handshake when nothing is lost. `is_reduced`: losses had already shrunk it.
pub(super) fn window_cost(model: &Model, is_reduced: bool) -> Option<Nanos> {
    let mut network = Network { path_mtu: None, black_hole: false, ..model.exchange.network.lossless() };
    if is_reduced {
        network.hosts[Side::Server] = Network::default().hosts[Side::Server];
    }
    network.hosts[Side::Server].nagle = false;
    let narrow = Model::time_of(&model.exchange.handshake, &network)?;
    network.hosts[Side::Server].initcwnd = WIDE_OPEN;
    Some(narrow.saturating_sub(Model::time_of(&model.exchange.handshake, &network)?))
}

fn change_network(code: CauseCode, network: &mut Network) -> Option<&'static str> {
    Some(match code {
        CauseCode::Nagle => {
            Side::BOTH.into_iter().for_each(|side| network.hosts[side].nagle = false);
            "set TCP_NODELAY before the handshake"
        }
        CauseCode::ReceiveWindow => {
            network.hosts[Side::Client].receive_window = None;
            "give the client a receive buffer of 64 kB"
        }
        CauseCode::Loss if !network.drops.is_empty() => {
            (network.drops, network.loss) = (DropList::default(), Chance::ZERO);
            "the same path without the loss"
        }
        CauseCode::LinkRate => {
            (network.rate, network.queue, network.shared_link) = (None, None, false);
            "a link too fast to matter"
        }
        CauseCode::Pacing if network.hosts[Side::Server].congestion_control == CongestionControl::Bbr => {
            network.hosts[Side::Server].congestion_control = CongestionControl::Cubic;
            "CUBIC, which does not pace"
        }
        CauseCode::AmplificationLimit => {
            network.quic.token = true;
            "an address token from an earlier connection"
        }
        CauseCode::QuicRetry => {
            network.quic.token = true;
            "an address token, which spares the Retry"
        }
        _ => return None,
    })
}

/// With room for all of them, each write leaves in segments of its own.
fn widen_window(model: &Model, network: &mut Network) -> String {
    let flights = || model.exchange.handshake.flights_of(FlightKind::Server);
    let after = flights().next().and_then(|first| first.after);
    let writes = flights().filter(|flight| flight.after == after).flat_map(|flight| &flight.writes);
    let needed = match network.transport {
        Transport::Tcp => writes.map(|write| write.bytes().0.div_ceil(network.mss().0)).sum(),
        // One more, for a stack that keeps the bytes in flight below the window.
        Transport::Quic => model.outcome.server_flight.len() as u64 + 1,
    };
    let server = &mut network.hosts[Side::Server];
    server.initcwnd = Segments(needed.min(WIDE_OPEN.0.into()) as u32).max(server.initcwnd);
    let also = if std::mem::take(&mut server.nagle) { " and set TCP_NODELAY" } else { "" };
    format!("raise the server's initcwnd to {}{also}", server.initcwnd)
}

fn clamp_mss(narrow: Narrow, model: &Model, network: &mut Network) -> Option<String> {
    let known = narrow.mtu(model.agreement.time_agrees.is_some());
    let mtu = known.unwrap_or(if narrow.vanishes > SAFE_MTU { SAFE_MTU.max(narrow.passes) } else { narrow.passes });
    *network = Network { mtu, path_mtu: None, black_hole: false, ..network.clone() };
    network.validate().ok().filter(|()| network.traits().adapts_to_path_mtu)?;
    let mss = mtu - network.ip.header() - crate::network::TCP_HEADER;
    Some(format!("clamp the MSS to {}{}", mss.0, if known.is_some() { "" } else { ", if that passes" }))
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
