//! Reading a profile, as `docs/devices.md` specifies it. Every fault names its line.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{AlgorithmTimes, DeviceProfile, Machine, Operation, OperationTime, Power, profile::VERSION};
use crate::base::{
    error::Result,
    text::same_name,
    toml::{Checked, Fault, Format, Spanned, fault},
    units::Nanos,
};

/// The longest that an operation may take, scaled or not.
const LONGEST: Nanos = Nanos::secs(3_600);
/// The most `[[algorithm]]` or `[[scale]]` tables.
const TABLE_LIMIT: usize = 2_000;

const FORMAT: Format = Format { name: "device profile", version_key: "profile_version", version: VERSION };

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProfileFile {
    #[serde(rename = "profile_version")]
    _version: i64,
    name: String,
    source: Option<String>,
    prefer: Option<Spanned<String>>,
    clock_mhz: Option<Positive>,
    #[serde(default)]
    machine: Machine,
    #[serde(default)]
    power: PowerTable,
    #[serde(default)]
    algorithm: Vec<AlgorithmTable>,
    #[serde(default)]
    scale: Vec<Spanned<ScaleTable>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct PowerTable {
    active_mw: Option<Amount>,
    idle_mw: Option<Amount>,
    send_nj_per_byte: Option<Amount>,
    receive_nj_per_byte: Option<Amount>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AlgorithmTable {
    name: Spanned<String>,
    implementation: Option<String>,
    keygen: Option<Spanned<TimingTable>>,
    encapsulate: Option<Spanned<TimingTable>>,
    decapsulate: Option<Spanned<TimingTable>>,
    sign: Option<Spanned<TimingTable>>,
    verify: Option<Spanned<TimingTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a time such as { us = 120.5 } or { cycles = 640000 }")]
struct TimingTable {
    us: Option<Positive>,
    quartiles_us: Option<[Positive; 2]>,
    cycles: Option<Positive>,
    samples: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScaleTable {
    algorithm: Option<Spanned<String>>,
    operation: Option<Spanned<String>>,
    faster: Option<Positive>,
    slower: Option<Positive>,
}

/// A finite number from zero up.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Amount(f64);

/// A finite number above zero.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Positive(f64);

impl DeviceProfile {
    pub(crate) fn parse(content: &[u8]) -> Result<Self> {
        FORMAT.read(content, profile)
    }
}

fn profile(file: ProfileFile) -> Checked<DeviceProfile> {
    let extra_algorithm = file.algorithm.get(TABLE_LIMIT).map(|table| table.name.span());
    if let Some(place) = extra_algorithm.or(file.scale.get(TABLE_LIMIT).map(Spanned::span)) {
        return Err(Fault(place, format!("a profile may have at most {TABLE_LIMIT} tables of a kind")));
    }
    let mut entries = Vec::new();
    for table in &file.algorithm {
        entries.push(table.entry(file.clock_mhz, &entries)?);
    }
    for table in &file.scale {
        apply_scale(table, &mut entries)?;
    }
    if let Some(prefer) = &file.prefer
        && !entries.iter().any(|entry| entry.is_by(prefer.get_ref()))
    {
        return Err(fault(prefer, format_args!("no algorithm has the implementation `{}`", prefer.get_ref())));
    }
    Ok(DeviceProfile {
        name: file.name,
        source: file.source,
        prefer: file.prefer.map(Spanned::into_inner),
        machine: file.machine,
        power: file.power.into(),
        entries,
    })
}

impl AlgorithmTable {
    fn entry(&self, clock_mhz: Option<Positive>, earlier: &[AlgorithmTimes]) -> Checked<AlgorithmTimes> {
        let (name, implementation) = (self.name.get_ref(), self.implementation.as_deref().unwrap_or_default());
        if earlier.iter().any(|entry| same_name(&entry.algorithm, name) && entry.is_by(implementation)) {
            return Err(fault(&self.name, format_args!("{name} is listed twice with the same implementation")));
        }
        let tables = [
            (Operation::KeyGen, &self.keygen),
            (Operation::Encapsulate, &self.encapsulate),
            (Operation::Decapsulate, &self.decapsulate),
            (Operation::Sign, &self.sign),
            (Operation::Verify, &self.verify),
        ];
        let mut timings = BTreeMap::new();
        for (operation, table) in tables {
            if let Some(table) = table {
                timings.insert(operation, table.get_ref().timing(clock_mhz).map_err(|cause| fault(table, cause))?);
            }
        }
        if timings.is_empty() {
            return Err(fault(&self.name, format_args!("{name} has no times: add one, as in `sign = {{ us = 90 }}`")));
        }
        Ok(AlgorithmTimes { algorithm: name.clone(), implementation: self.implementation.clone(), timings })
    }
}

impl TimingTable {
    fn timing(&self, clock_mhz: Option<Positive>) -> std::result::Result<OperationTime, &'static str> {
        let nanos = |micros: f64| Nanos((micros * 1e3).round() as u64);
        let median = match (self.us, self.cycles, clock_mhz) {
            (Some(micros), ..) => nanos(micros.0),
            (None, Some(cycles), Some(clock)) => nanos(cycles.0 / clock.0),
            (None, Some(_), None) => return Err("cycles alone need `clock_mhz` at the top of the file"),
            (None, None, _) => return Err("a time needs `us` or `cycles`"),
        };
        let quartiles = self.quartiles_us.map(|quartiles| quartiles.map(|micros| nanos(micros.0)));
        if median > LONGEST {
            return Err("an operation may take at most an hour");
        }
        if quartiles.is_some_and(|[low, high]| !(low..=high).contains(&median)) {
            return Err("the time must lie between its `quartiles_us`: correct them or remove them");
        }
        let cycles = self.cycles.map(|cycles| cycles.0.round() as u64);
        Ok(OperationTime { median, quartiles, cycles, samples: self.samples, scale: 1.0 })
    }
}

fn apply_scale(table: &Spanned<ScaleTable>, entries: &mut [AlgorithmTimes]) -> Checked<()> {
    let ScaleTable { algorithm, operation, faster, slower } = table.get_ref();
    let factor = match (faster, slower) {
        (Some(faster), None) => faster.0.recip(),
        (None, Some(slower)) => slower.0,
        _ => return Err(fault(table, "a scale needs either `faster` or `slower`")),
    };
    let only = operation.as_ref().map(|name| name.get_ref().parse::<Operation>().map_err(|cause| fault(name, cause)));
    let only = only.transpose()?;
    let mut timings = entries
        .iter_mut()
        .filter(|entry| algorithm.as_ref().is_none_or(|name| same_name(&entry.algorithm, name.get_ref())))
        .flat_map(|entry| &mut entry.timings)
        .filter(|(operation, _)| only.is_none_or(|only| only == **operation))
        .peekable();
    if timings.peek().is_none() {
        let place = algorithm.as_ref().map_or(table.span(), Spanned::span);
        return Err(Fault(place, "this scale matches no time in the profile".into()));
    }
    for (_, timing) in timings {
        timing.scale *= factor;
        if timing.time() > LONGEST {
            return Err(fault(table, "this scale makes an operation take more than an hour"));
        }
    }
    Ok(())
}

impl From<PowerTable> for Power {
    fn from(table: PowerTable) -> Self {
        let figure = |amount: Option<Amount>| amount.map(|amount| amount.0);
        Self {
            active_mw: figure(table.active_mw),
            idle_mw: figure(table.idle_mw),
            send_nj_per_byte: figure(table.send_nj_per_byte),
            receive_nj_per_byte: figure(table.receive_nj_per_byte),
        }
    }
}

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(number: f64) -> std::result::Result<Self, Self::Error> {
        (0.0..=1e15).contains(&number).then_some(Self(number)).ok_or("expected a number from 0 to 1e15")
    }
}

impl TryFrom<f64> for Positive {
    type Error = &'static str;

    fn try_from(number: f64) -> std::result::Result<Self, Self::Error> {
        (number > 0.0 && number <= 1e15).then_some(Self(number)).ok_or("expected a number above 0, up to 1e15")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOARD: &str = r#"profile_version = 1
name = "board"
clock_mhz = 100
[[algorithm]]
name = "ML-KEM-768"
implementation = "tuned"
keygen = { us = 139 }
decapsulate = { cycles = 27_800 }
[[algorithm]]
name = "ML-KEM-768"
implementation = "portable"
keygen = { us = 500.25 }
"#;

    fn time(text: &str, operation: Operation) -> Option<Nanos> {
        let profile = DeviceProfile::parse(text.as_bytes()).unwrap();
        profile.entry("mlkem768", operation).map(|entry| entry.timings[&operation].time())
    }

    #[test]
    fn times_are_microseconds_or_cycles_at_the_clock() {
        assert_eq!(time(BOARD, Operation::KeyGen), Some(Nanos::micros(139)));
        assert_eq!(time(BOARD, Operation::Decapsulate), Some(Nanos::micros(278)));
        assert_eq!(time(BOARD, Operation::Encapsulate), None);
    }

    #[test]
    fn the_preferred_implementation_counts_where_it_has_the_time() {
        let text = format!("prefer = 'portable'\n{BOARD}");
        assert_eq!(time(&text, Operation::KeyGen), Some(Nanos(500_250)));
        assert_eq!(time(&text, Operation::Decapsulate), Some(Nanos::micros(278)));
    }

    #[test]
    fn scales_multiply_and_touch_only_what_they_name() {
        let scales = "[[scale]]\nalgorithm = 'MLKEM768'\nfaster = 139\n[[scale]]\noperation = 'keygen'\nslower = 3";
        let text = format!("{BOARD}{scales}");
        assert_eq!(time(&text, Operation::KeyGen), Some(Nanos::micros(3)));
        assert_eq!(time(&text, Operation::Decapsulate), Some(Nanos::micros(2)));
    }

    #[test]
    fn a_file_from_a_windows_editor_reads_the_same() {
        let text = format!("\u{feff}{}", BOARD.replace('\n', "\r\n"));
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for content in [text.as_bytes(), &utf16] {
            assert_eq!(DeviceProfile::parse(content).unwrap(), DeviceProfile::parse(BOARD.as_bytes()).unwrap());
        }
    }

    #[test]
    fn each_fault_names_its_line_and_its_cause() {
        let changed = |from: &str, to: &str| BOARD.replacen(from, to, 1);
        let added = |lines: &str| format!("{BOARD}{lines}");
        let cases = [
            (String::new(), 1, "not a device profile"),
            (changed("= 1\n", "= 2\nnew_key = 1\n"), 1, "version 1, not 2"),
            (changed("139", "0"), 7, "above 0"),
            (changed("139", "nan"), 7, "above 0"),
            (changed("139", "1e12"), 7, "at most an hour"),
            (changed("{ us = 139 }", "139"), 7, "a time such as"),
            (changed("us = 139", "ms = 139"), 7, "unknown field `ms`"),
            (changed("us = 139", "samples = 3"), 7, "needs `us` or `cycles`"),
            (changed("139", "139, quartiles_us = [1, 2]"), 7, "between its `quartiles_us`"),
            (changed("clock_mhz = 100", ""), 8, "need `clock_mhz`"),
            (changed("\nname", "\nprefer = 'tunde'\nname"), 2, "no algorithm has the implementation `tunde`"),
            (changed("portable", "Tuned"), 10, "listed twice"),
            (added("[[algorithm]]\nname = 'X25519'"), 14, "has no times"),
            (added("[power]\nactive_mw = -1"), 14, "from 0"),
            (added("[power]\nactiv_mw = 1"), 14, "unknown field `activ_mw`"),
            (added("[[scale]]\nalgorithm = 'ML-KEM-786'\nfaster = 2"), 14, "matches no time"),
            (added("[[scale]]\noperation = 'sing'\nfaster = 2"), 14, "expected one of keygen"),
            (added("[[scale]]\nfaster = 2\nslower = 2"), 13, "either `faster` or `slower`"),
            (added("[[scale]]\nslower = 1e9"), 13, "more than an hour"),
            (added("name = "), 13, ""),
        ];
        for (text, line, cause) in cases {
            let message = DeviceProfile::parse(text.as_bytes()).unwrap_err().to_string();
            assert!(message.starts_with(&format!("line {line}: ")) && message.contains(cause), "{cause}: {message}");
        }
    }
}
