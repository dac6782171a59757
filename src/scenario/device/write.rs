//! Writing a profile that people can read and edit.

use std::fmt::{self, Display, Formatter};

use toml::Value;

use super::{AlgorithmTimes, DeviceProfile, OperationTime, profile::VERSION};
use crate::base::units::Nanos;

const POWER_HINT: &str = "\
# For an energy estimate, fill in the device's power while it computes and while it waits,
# and its radio's energy for each IP byte.";

const SCALE_HINT: &str = "\
# To try an accelerator or a slower environment, add tables such as this one.
# [[scale]]
# algorithm = \"ML-KEM-768\"
# faster = 139";

impl DeviceProfile {
    /// The file's text, with any scale worked into the times.
    pub(crate) fn to_toml(&self) -> String {
        fmt::from_fn(|f| self.write(f)).to_string()
    }

    fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "# A certflight device profile. Times are medians in microseconds.")?;
        writeln!(f, "profile_version = {VERSION}")?;
        write_text(f, "name", Some(&self.name))?;
        write_text(f, "source", self.source.as_deref())?;
        write_text(f, "prefer", self.prefer.as_deref())?;
        write!(f, "\n[machine]\n{}", toml::to_string(&self.machine).map_err(|_| fmt::Error)?)?;
        writeln!(f, "\n{POWER_HINT}\n[power]")?;
        for (key, figure) in self.power.figures() {
            match figure {
                Some(figure) => writeln!(f, "{key} = {figure}")?,
                None => writeln!(f, "# {key} =")?,
            }
        }
        self.entries.iter().try_for_each(|entry| write_entry(f, entry))?;
        writeln!(f, "\n{SCALE_HINT}")
    }
}

fn write_entry(f: &mut Formatter<'_>, entry: &AlgorithmTimes) -> fmt::Result {
    writeln!(f, "\n[[algorithm]]")?;
    write_text(f, "name", Some(&entry.algorithm))?;
    write_text(f, "implementation", entry.implementation.as_deref())?;
    entry.timings.iter().try_for_each(|(operation, timing)| writeln!(f, "{operation} = {{ {} }}", fields(timing)))
}

fn write_text(f: &mut Formatter<'_>, key: &str, text: Option<&str>) -> fmt::Result {
    text.map_or(Ok(()), |text| writeln!(f, "{key} = {}", Value::from(text)))
}

fn fields(timing: &OperationTime) -> impl Display {
    let micros = |time: Nanos| time.0 as f64 / 1e3;
    let fields = [
        Some(format!("us = {}", micros(timing.time()))),
        timing.scaled_quartiles().map(|[low, high]| format!("quartiles_us = [{}, {}]", micros(low), micros(high))),
        timing.cycles.map(|cycles| format!("cycles = {cycles}")),
        timing.samples.map(|samples| format!("samples = {samples}")),
    ];
    fields.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::device::{CycleCounter, Machine, Operation, Power};

    #[test]
    fn a_written_profile_reads_back_the_same() {
        let timing = OperationTime {
            median: Nanos(12_345),
            quartiles: Some([Nanos(12_001), Nanos(13_000)]),
            cycles: Some(24_690),
            samples: Some(400),
            scale: 1.0,
        };
        let profile = DeviceProfile {
            name: "a \"quoted\"\nname \\".into(),
            source: Some("a test".into()),
            prefer: Some("aws-lc".into()),
            machine: Machine {
                vector_features: vec!["avx2".into()],
                cycle_counter: Some(CycleCounter::TimeStamp),
                ..Machine::default()
            },
            power: Power { active_mw: Some(27.6), idle_mw: Some(0.0), ..Power::default() },
            entries: vec![AlgorithmTimes {
                algorithm: "ML-DSA-65".into(),
                implementation: Some("aws-lc".into()),
                timings: [(Operation::Sign, timing), (Operation::Verify, OperationTime { quartiles: None, ..timing })]
                    .into(),
            }],
        };
        assert_eq!(DeviceProfile::parse(profile.to_toml().as_bytes()).unwrap(), profile);
    }
}
