//! Two profiles, time by time.

use super::{ProfileTime, ratio, rows};
use crate::{
    base::{
        error::{Error, Result},
        units::Micros,
    },
    commands::measure::report::{Compared, Comparison, Ratio},
    scenario::device::DeviceProfile,
    tasks::Versions,
};

pub(crate) fn compare(a: &DeviceProfile, b: &DeviceProfile) -> Result<Comparison> {
    let pairs: Vec<[ProfileTime; 2]> = rows(a).filter_map(|row| Some([row, counterpart(row, a, b)?])).collect();
    if pairs.is_empty() {
        return Err(Error::input("the two profiles time no operation in common"));
    }
    let operations: Vec<Ratio> = pairs.iter().map(report).collect();
    let mean_logarithm = operations.iter().map(|pair| pair.ratio.ln()).sum::<f64>() / operations.len() as f64;
    let compared = |profile: &DeviceProfile, index: usize| Compared {
        name: profile.name.clone(),
        source: profile.source.clone(),
        machine: profile.machine.clone(),
        unmatched: rows(profile)
            .filter(|row| pairs.iter().all(|pair| pair[index] != *row))
            .map(ProfileTime::report)
            .collect(),
    };
    Ok(Comparison {
        versions: Versions::CURRENT,
        a: compared(a, 0),
        b: compared(b, 1),
        mean_ratio: mean_logarithm.exp(),
        operations,
    })
}

/// The same code's time in `other`. Failing that, the two times that a handshake would be charged.
fn counterpart<'a>(row: ProfileTime, own: &DeviceProfile, other: &'a DeviceProfile) -> Option<ProfileTime<'a>> {
    let ProfileTime { entry, operation, .. } = row;
    let implementation = entry.implementation.as_deref().unwrap_or_default();
    let same =
        other.entries.iter().find(|other| other.times(&entry.algorithm, operation) && other.is_by(implementation));
    let is_charged = own.entry(&entry.algorithm, operation) == Some(entry);
    let entry = same.or_else(|| other.entry(&entry.algorithm, operation).filter(|_| is_charged))?;
    Some(ProfileTime { entry, operation, timing: entry.timings.get(&operation)? })
}

fn report([a, b]: &[ProfileTime; 2]) -> Ratio {
    let quartiles = a.timing.scaled_quartiles().zip(b.timing.scaled_quartiles());
    Ratio {
        algorithm: a.entry.algorithm.clone(),
        operation: a.operation,
        a_implementation: a.entry.implementation.clone(),
        b_implementation: b.entry.implementation.clone(),
        a_us: Micros(a.timing.time()),
        b_us: Micros(b.timing.time()),
        ratio: ratio(b.timing, a.timing),
        within_spread: quartiles.map(|([a_low, a_high], [b_low, b_high])| a_low <= b_high && b_low <= a_high),
    }
}
