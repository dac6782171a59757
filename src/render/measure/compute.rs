//! The compute and energy part of an analysis. The sentences serve the HTML page too.

use crate::{
    device::three_digits,
    render::{
        style::{FAINT, paint},
        table::Table,
    },
    report::measure::{Compute, DeviceCost, EnergyEstimate, Micros, OperationCost, Split},
    text::printable,
};

pub(crate) fn compute(report: &Compute) -> String {
    let mut splits = Table::new("lr");
    splits.header(["Network and compute", "network", "compute", "total"]);
    for (label, split) in milestones(report) {
        let times = [split.network_ms, split.compute_ms, split.total_ms].map(|time| time.to_string());
        splits.row([format!("  {label}")].into_iter().chain(times));
    }
    let mut text = splits.to_string();
    for device in &report.devices {
        let mut operations = Table::new("llrl");
        for [algorithm, operation, time, code] in device.operations.iter().map(operation_cells) {
            operations.row([format!("  {}", printable(&algorithm)), operation, time, paint(FAINT, printable(&code))]);
        }
        let (summary, energy) = (device_summary(device), energy_sentence(&device.energy_estimate));
        text += &format!("\n{}\n{operations}  {energy}\n", printable(&summary));
    }
    text
}

/// The milestones that were reached, in order.
pub(crate) fn milestones(report: &Compute) -> impl Iterator<Item = (&'static str, Split)> {
    let splits = [
        ("to the server's Finished", report.handshake),
        ("to the client's Finished", report.complete),
        ("to the response", report.response),
    ];
    splits.into_iter().filter_map(|(label, split)| Some((label, split?)))
}

pub(crate) fn device_summary(device: &DeviceCost) -> String {
    format!("The {} ({}) computes for {}", device.side, device.profile, Micros(device.compute_ms))
}

/// The algorithm, the operation, its time, and whose code it is.
pub(crate) fn operation_cells(cost: &OperationCost) -> [String; 4] {
    let times = if cost.count > 1 { format!("{} x ", cost.count) } else { String::new() };
    let scale = match cost.scale {
        1.0 => None,
        ..1.0 => Some(format!("scaled {} times faster", three_digits(cost.scale.recip()))),
        _ => Some(format!("scaled {} times slower", three_digits(cost.scale))),
    };
    let notes: Vec<String> = cost.implementation.iter().cloned().chain(scale).collect();
    [cost.algorithm.clone(), cost.operation.to_string(), format!("{times}{}", cost.each_us), notes.join(", ")]
}

pub(crate) fn energy_sentence(energy: &EnergyEstimate) -> String {
    let parts = [
        energy.compute_mj.map(|part| format!("{part} computing")),
        energy.send_mj.map(|part| format!("{part} sending")),
        energy.receive_mj.map(|part| format!("{part} receiving")),
        energy.idle_mj.map(|part| format!("{part} waiting")),
    ];
    let parts = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let missing = energy.missing.join(", ");
    match energy.total_mj {
        Some(total) if missing.is_empty() => format!("Estimated energy: {total} ({parts})"),
        Some(total) => format!("Estimated energy: {total} ({parts}; waiting is left out without {missing})"),
        None if parts.is_empty() => "No energy estimate: the profile's [power] table has no figures".into(),
        None => format!("Estimated energy, in part: {parts}. The profile lacks {missing}"),
    }
}
