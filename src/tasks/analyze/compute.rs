//! The network's and the devices' shares of a connection's time, and the devices' energy.

use crate::{
    base::{
        error::Result,
        units::{Micros, Nanos},
    },
    model::{
        network::{BySide, Side, Trial},
        sim,
        trace::Exchange,
    },
    scenario::{
        Setup,
        device::{Bill, Charge, DeviceProfile},
    },
    tasks::analyze::report::compute::{Compute, DeviceCost, EnergyEstimate, OperationCost, Split},
};

/// `exchange` is `trial` of the plan of `setup`. `None` if neither side has a profile.
pub(crate) fn compute(setup: &Setup, exchange: &Exchange, trial: Trial) -> Result<Option<Compute>> {
    let Setup { scenario, chains, agreed, .. } = setup;
    let profiles = BySide::from_fn(|side| scenario.devices[side].as_deref());
    if Side::BOTH.iter().all(|&side| profiles[side].is_none()) {
        return Ok(None);
    }
    let bill = Bill::of(&exchange.handshake, profiles, agreed.group, &chains.server, chains.client.as_ref())?;
    // Compute can overlap with packets in flight, so its share is found by running without it.
    let without = sim::simulate(&bill.refunded(&exchange.handshake), &exchange.network, trial).outcome().timing;
    let with = exchange.outcome().timing;
    let cost = |side| Some(device_cost(side, profiles[side]?, &bill, exchange));
    Ok(Some(Compute {
        handshake: split(with.handshake, without.handshake),
        complete: split(with.complete, without.complete),
        response: split(with.response, without.response),
        devices: Side::BOTH.into_iter().filter_map(cost).collect(),
    }))
}

fn split(total: Option<Nanos>, without_compute: Option<Nanos>) -> Option<Split> {
    let total = total?;
    // Under loss the two runs may lose different packets, and the one without compute may be the slower.
    let network = without_compute?.min(total);
    Some(Split { total_ms: total, network_ms: network, compute_ms: total - network })
}

fn device_cost(side: Side, profile: &DeviceProfile, bill: &Bill, exchange: &Exchange) -> DeviceCost {
    DeviceCost {
        side,
        profile: profile.name.clone(),
        source: profile.source.clone(),
        compute_ms: bill.time(side),
        operations: counted(bill.items.iter().filter(|item| item.side == side)),
        energy_estimate: energy(side, profile, bill.time(side), exchange),
    }
}

fn counted<'a>(items: impl Iterator<Item = &'a Charge>) -> Vec<OperationCost> {
    let mut costs: Vec<OperationCost> = Vec::new();
    for item in items {
        match costs.iter_mut().find(|cost| cost.algorithm == item.algorithm && cost.operation == item.operation) {
            Some(cost) => cost.count += 1,
            None => costs.push(OperationCost {
                algorithm: item.algorithm.clone(),
                implementation: item.implementation.clone(),
                operation: item.operation,
                count: 1,
                each_us: Micros(item.time),
                scale: item.scale,
            }),
        }
    }
    costs
}

fn energy(side: Side, profile: &DeviceProfile, busy: Nanos, exchange: &Exchange) -> EnergyEstimate {
    let trace = &exchange.trace;
    let arrivals = || trace.sent_by(side.peer()).filter(|packet| packet.arrived.is_some());
    let sent = exchange.outcome().ip_bytes[side];
    let received = arrivals().map(|packet| packet.ip_bytes).sum();
    let events = || trace.sent_by(side).map(|packet| packet.sent).chain(arrivals().filter_map(|packet| packet.arrived));
    let awake = events().max().unwrap_or_default() - events().min().unwrap_or_default();
    let energy = profile.power.estimate(busy, awake.saturating_sub(busy), sent, received);
    let figures = profile.power.figures().into_iter();
    EnergyEstimate {
        total_mj: energy.total(),
        compute_mj: energy.compute,
        idle_mj: energy.idle,
        send_mj: energy.send,
        receive_mj: energy.receive,
        sent_bytes: sent,
        received_bytes: received,
        missing: figures.filter_map(|(key, figure)| figure.is_none().then_some(key)).collect(),
    }
}
