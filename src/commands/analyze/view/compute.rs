//! The compute and energy part of an analysis.

use crate::{
    base::units::{Micros, Nanos},
    output::{
        Block, Markup, Medium, Table, Text, Tone, cells,
        figure::{
            Caption,
            bars::{self, Bar},
        },
    },
    scenario::device::three_digits,
    tasks::analyze::report::compute::{Compute, DeviceCost, EnergyEstimate, OperationCost, Split},
};

pub(super) fn blocks(report: &Compute, medium: Medium, suffix: &str) -> Vec<Block> {
    let mut splits = Table::titled("Network and compute").figures(["network", "compute", "total"]);
    for (label, split) in milestones(report) {
        splits.row(cells![label, split.network_ms, split.compute_ms, split.total_ms]);
    }
    [medium.figure(|| figure(report, suffix)), splits.block()]
        .into_iter()
        .chain(report.devices.iter().map(device))
        .collect()
}

fn figure(report: &Compute, suffix: &str) -> Markup {
    let bar = |(label, split): (&str, Split)| Bar {
        label: label.into(),
        summary: split.total_ms.to_string(),
        parts: vec![split.network_ms.0, split.compute_ms.0],
    };
    let caption = Caption {
        id: &format!("compute{suffix}"),
        title: "Network and compute time",
        note: "The network's share is the same connection with no compute time.",
    };
    bars::draw(&caption, &["network", "compute"], &milestones(report).map(bar).collect::<Vec<_>>(), |nanos| {
        Nanos(nanos).to_string()
    })
}

/// The milestones that were reached, in order.
fn milestones(report: &Compute) -> impl Iterator<Item = (&'static str, Split)> {
    let splits = [
        ("to the server's Finished", report.handshake),
        ("to the client's Finished", report.complete),
        ("to the response", report.response),
    ];
    splits.into_iter().filter_map(|(label, split)| Some((label, split?)))
}

fn device(device: &DeviceCost) -> Block {
    let mut operations = Table::default().words(["", ""]).figures([""]).words([""]);
    device.operations.iter().for_each(|cost| operations.row(operation_cells(cost)));
    let source = device.source.iter().map(|source| Tone::Faint.on(format_args!("Source: {source}.")));
    let notes = [energy_sentence(&device.energy_estimate).into()].into_iter().chain(source);
    let title = format!("The {} ({}) computes for {}", device.side, device.profile, Micros(device.compute_ms));
    Block::section(title, [operations.block(), Block::paragraphs(notes)])
}

/// The algorithm, the operation, its time, and whose code it is.
fn operation_cells(cost: &OperationCost) -> Vec<Text> {
    let times = if cost.count > 1 { format!("{} x ", cost.count) } else { String::new() };
    let scale = match cost.scale {
        1.0 => None,
        ..1.0 => Some(format!("scaled {} times faster", three_digits(cost.scale.recip()))),
        _ => Some(format!("scaled {} times slower", three_digits(cost.scale))),
    };
    let notes: Vec<String> = cost.implementation.iter().cloned().chain(scale).collect();
    cells![&cost.algorithm, cost.operation, format!("{times}{}", cost.each_us), Tone::Faint.on(notes.join(", "))]
}

fn energy_sentence(energy: &EnergyEstimate) -> String {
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
