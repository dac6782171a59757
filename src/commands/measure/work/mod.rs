//! `measure`: times, comparisons and the leakage test.

mod compare;

pub(crate) use compare::compare;

use crate::{
    base::{error::Result, units::Micros},
    commands::measure::report::{
        KeyExchange, Leakage, LeakageTest, LeakageVerdict, Measurement, Speedup, TimedOperation,
    },
    live::measure::{self, Measured, OnProgress, PORTABLE, leakage},
    pki::algorithm::Group,
    scenario::device::{AlgorithmTimes, DeviceProfile, Operation, OperationTime},
    tasks::Versions,
};

const LEAKAGE_CAVEAT: &str = "A pass is evidence and not proof: it holds for this machine, this build, these two \
    classes of input and this many samples, and says nothing of power or cache side channels.";

pub(crate) fn measurement(Measured { profile, skipped }: &Measured) -> Measurement {
    // Draft Kyber is priced as ML-KEM, but it was not run.
    let is_standard = |group: &&Group| !group.name.contains("Kyber");
    Measurement {
        versions: Versions::CURRENT,
        name: profile.name.clone(),
        machine: profile.machine.clone(),
        operations: rows(profile).map(ProfileTime::report).collect(),
        speedups: rows(profile).filter_map(|row| speedup(profile, row)).collect(),
        key_exchanges: Group::ALL
            .iter()
            .filter(is_standard)
            .filter_map(|group| key_exchange(profile, group.name))
            .collect(),
        skipped: skipped.clone(),
    }
}

fn speedup(profile: &DeviceProfile, portable: ProfileTime) -> Option<Speedup> {
    let ProfileTime { entry, operation, timing } = portable;
    let tuned = profile.entry(&entry.algorithm, operation).filter(|tuned| entry.is_by(PORTABLE) && *tuned != entry)?;
    let ratio = ratio(timing, tuned.timings.get(&operation)?);
    Some(Speedup { algorithm: entry.algorithm.clone(), operation, ratio })
}

fn key_exchange(profile: &DeviceProfile, group: &'static str) -> Option<KeyExchange> {
    let client = profile.time(group, Operation::KeyGen)? + profile.time(group, Operation::Decapsulate)?;
    let server = profile.time(group, Operation::Encapsulate)?;
    Some(KeyExchange { group, client_us: Micros(client), server_us: Micros(server), total_us: Micros(client + server) })
}

pub(crate) fn leakage(only: &[String], samples: u64, progress: OnProgress) -> Result<Leakage> {
    let report = |test: leakage::Test| LeakageTest {
        algorithm: test.algorithm,
        implementation: test.implementation,
        control: test.is_control,
        t: test.t,
        uncropped_t: test.uncropped_t,
        difference_ns: test.difference_ns,
        detected: test.t.abs() > leakage::THRESHOLD,
    };
    let tests: Vec<LeakageTest> = leakage::run(only, samples, progress)?.into_iter().map(report).collect();
    Ok(Leakage {
        versions: Versions::CURRENT,
        machine: measure::this_machine(),
        verdict: leakage_verdict(&tests),
        samples,
        threshold: leakage::THRESHOLD,
        tests,
        caveat: LEAKAGE_CAVEAT,
    })
}

fn leakage_verdict(tests: &[LeakageTest]) -> LeakageVerdict {
    if tests.iter().any(|test| test.detected && !test.control) {
        LeakageVerdict::Leak
    } else if tests.iter().any(|test| test.control && !test.detected) {
        LeakageVerdict::Inconclusive
    } else {
        LeakageVerdict::Pass
    }
}

/// One time of a profile.
#[derive(Clone, Copy, PartialEq)]
struct ProfileTime<'a> {
    entry: &'a AlgorithmTimes,
    operation: Operation,
    timing: &'a OperationTime,
}

fn rows(profile: &DeviceProfile) -> impl Iterator<Item = ProfileTime<'_>> {
    let entries = profile.entries.iter();
    entries.flat_map(|entry| {
        entry.timings.iter().map(move |(&operation, timing)| ProfileTime { entry, operation, timing })
    })
}

fn ratio(dividend: &OperationTime, divisor: &OperationTime) -> f64 {
    dividend.time().0 as f64 / divisor.time().0 as f64
}

impl ProfileTime<'_> {
    fn report(self) -> TimedOperation {
        let Self { entry, operation, timing } = self;
        let quartiles = timing.scaled_quartiles();
        TimedOperation {
            algorithm: entry.algorithm.clone(),
            implementation: entry.implementation.clone(),
            operation,
            median_us: Micros(timing.time()),
            quartiles_us: quartiles.map(|quartiles| quartiles.map(Micros)),
            spread_percent: quartiles.map(|[low, high]| 100.0 * (high - low).0 as f64 / timing.time().0 as f64),
            cycles: timing.cycles,
            samples: timing.samples,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_needs_the_control_to_be_detected() {
        let test = |control, detected| LeakageTest {
            algorithm: "ML-KEM-768",
            implementation: measure::TUNED,
            control,
            t: 0.0,
            uncropped_t: 0.0,
            difference_ns: 0.0,
            detected,
        };
        let verdict = |real, control| leakage_verdict(&[test(false, real), test(true, control)]);
        assert_eq!(verdict(false, true), LeakageVerdict::Pass);
        assert_eq!(verdict(false, false), LeakageVerdict::Inconclusive);
        assert_eq!([verdict(true, true), verdict(true, false)], [LeakageVerdict::Leak; 2]);
    }
}
