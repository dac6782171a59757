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
        network::{Network, Side, Trial},
        sim,
    },
    pki::algorithm::Group,
    scenario::Scenario,
};

/// What the fixes of one handshake are worked out from.
pub(super) struct Fixer<'m> {
    pub(super) model: &'m Model,
    pub(super) narrow: Option<NarrowHop>,
    /// The one that the server chose.
    pub(super) group: Option<Group>,
    /// Whether the causes are those of the client's flight, which ends at `complete_ms`.
    pub(super) is_for_client_flight: bool,
}

impl Fixer<'_> {
    /// The fix for a cause that took `cost`, in a flight of `sender`. `None` where there is nothing to change, or the
    /// model shows that the change saves nothing.
    pub(super) fn for_cause(&self, code: Code, sender: Side, cost: Nanos) -> Option<CauseFix> {
        let changes = changes(code, sender, self.known_mtu().or(self.narrow.map(likely_mtu)));
        let saves = |fix: &CauseFix| fix.saves_ms != Some(Nanos::ZERO);
        let alone = self.with_changes(&changes, cost)?;
        // Another wait can take the same round trip, and then only taking away both saves it.
        let other = match code {
            Code::InitialWindow => Some(Change::NoLoss),
            Code::Nagle => Some(Change::Window(sender)),
            _ => None,
        };
        let together = || self.with_changes(&[&changes[..], &[other?]].concat(), cost);
        Some(alone).filter(saves).or_else(|| together().filter(saves))
    }

    fn known_mtu(&self) -> Option<Bytes> {
        self.narrow?.mtu(self.model.agreement.time_agrees.is_some())
    }

    fn with_changes(&self, changes: &[Change], cost: Nanos) -> Option<CauseFix> {
        let (model, (scenario, handshake, made)) = (self.model, self.apply(changes)?);
        let mut action = made.iter().map(|change| change.action(&scenario)).collect::<Vec<_>>().join(" and ");
        if matches!(made[0], Change::ClampMss(_)) && self.known_mtu().is_none() {
            action += ", if that passes";
        }
        let proposal = Proposal::of(&made, &scenario.given, &scenario, None);
        let advice = CauseFix {
            proposal,
            action,
            is_one_change: made.len() == 1,
            handshake_ms: None,
            complete_ms: None,
            saves_ms: None,
        };
        // Nobody can simply set these, so they are worth only their figure.
        let without_figure =
            |advice| (!made.iter().any(|it| matches!(it, Change::NoLoss | Change::FastLink))).then_some(advice);

        let before = &model.outcome.timing;
        if (before.handshake, model.agreement.time_agrees) == (None, None) {
            return Some(CauseFix {
                handshake_ms: Some(sim::handshake_time(&handshake, &scenario.network)?),
                ..advice
            });
        }
        if !model.reproduces() || self.is_for_client_flight && model.complete_agrees != Some(true) {
            return without_figure(advice);
        }
        let (handshake_ms, complete_ms) = match self.is_for_client_flight {
            true => {
                let after = sim::summarize(&handshake, &scenario.network, Trial::default()).timing;
                (after.handshake?, Some(after.complete?))
            }
            false => (sim::handshake_time(&handshake, &scenario.network)?, None),
        };
        let saving = match complete_ms {
            Some(after) => before.complete?.saturating_sub(after),
            None => before.handshake?.saturating_sub(handshake_ms),
        };
        if saving > cost + model.agreement.tolerance_ms? {
            // The changes took away more than this cause.
            return without_figure(advice);
        }
        Some(CauseFix { handshake_ms: Some(handshake_ms), complete_ms, saves_ms: Some(saving.min(cost)), ..advice })
    }

    /// The model's inputs after those of `changes` that have anything to do, if any has, and those changes.
    fn apply(&self, changes: &[Change]) -> Option<(Scenario, Cow<'_, Handshake>, Vec<Change>)> {
        let exchange = Some(&self.model.exchange).filter(|_| !changes.is_empty())?;
        let mut scenario = Scenario { network: exchange.network.clone(), ..Scenario::default() };
        scenario.tls.group = self.group;
        let (mut handshake, mut made) = (Cow::Borrowed(&exchange.handshake), Vec::new());
        let instant = handshake.instant();
        for &change in changes {
            match change {
                // A capture fixes the flights, so what would change them is done to them.
                Change::KeyShare => handshake = Cow::Owned(without_retry(&handshake)),
                _ => match change.setting(&scenario, &instant) {
                    Some(setting) => scenario = scenario.with([&setting]),
                    None => continue,
                },
            }
            made.push(change);
        }
        let is_valid = scenario.network.mtu == exchange.network.mtu || scenario.network.validate().is_ok();
        (!made.is_empty() && is_valid).then_some((scenario, handshake, made))
    }
}

/// What takes a cause away. `mtu` is what a narrow path is assumed to carry.
fn changes(code: Code, sender: Side, mtu: Option<Bytes>) -> Vec<Change> {
    match code {
        // In a wide window, Nagle's algorithm would still hold the tail.
        Code::InitialWindow => vec![Change::Window(sender), Change::NoDelay(sender)],
        Code::BlackHole | Code::PathMtu => Vec::from_iter(mtu.map(Change::ClampMss)),
        Code::HelloRetry => vec![Change::KeyShare],
        Code::Nagle => vec![Change::NoDelay(Side::Server), Change::NoDelay(Side::Client)],
        Code::ReceiveWindow if sender == Side::Server => vec![Change::ReceiveWindow],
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

/// The same conversation, begun with its second ClientHello. The hosts take as long as they did.
fn without_retry(handshake: &Handshake) -> Handshake {
    let mut flights = handshake.flights.clone();
    for kind in [FlightKind::HelloRetry, FlightKind::Hello] {
        if let Some(index) = flights.iter().position(|flight| flight.kind == kind) {
            let removed = flights.remove(index);
            flights[index..].iter_mut().for_each(|flight| close_up(flight, &removed));
            if let Some(next) = flights[index..].iter_mut().find(|flight| flight.from == removed.from) {
                next.delay += removed.delay;
            }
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
