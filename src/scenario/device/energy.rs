//! An estimate of the energy that one connection takes.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::{
    text::thousands,
    units::{Bytes, Nanos},
};

/// A profile's `[power]` table. `None` is unknown, never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Power {
    pub(crate) active_mw: Option<f64>,
    pub(crate) idle_mw: Option<f64>,
    pub(crate) send_nj_per_byte: Option<f64>,
    pub(crate) receive_nj_per_byte: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, JsonSchema)]
pub(crate) struct Millijoules(pub(crate) f64);

/// The parts of an estimate. One whose figure the profile lacks is `None`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Energy {
    pub(crate) compute: Option<Millijoules>,
    pub(crate) idle: Option<Millijoules>,
    pub(crate) send: Option<Millijoules>,
    pub(crate) receive: Option<Millijoules>,
}

impl Power {
    /// Each figure beside its key in the file.
    pub(crate) fn figures(&self) -> [(&'static str, Option<f64>); 4] {
        [
            ("active_mw", self.active_mw),
            ("idle_mw", self.idle_mw),
            ("send_nj_per_byte", self.send_nj_per_byte),
            ("receive_nj_per_byte", self.receive_nj_per_byte),
        ]
    }

    /// The energy of computing for `busy`, waiting for `idle`, and moving these IP bytes.
    pub(crate) fn estimate(&self, busy: Nanos, idle: Nanos, sent: Bytes, received: Bytes) -> Energy {
        let over = |time: Nanos| move |milliwatts: f64| Millijoules(milliwatts * time.0 as f64 / 1e9);
        let moving = |bytes: Bytes| move |nanojoules: f64| Millijoules(nanojoules * bytes.0 as f64 / 1e6);
        Energy {
            compute: self.active_mw.map(over(busy)),
            idle: self.idle_mw.map(over(idle)),
            send: self.send_nj_per_byte.map(moving(sent)),
            receive: self.receive_nj_per_byte.map(moving(received)),
        }
    }
}

impl Energy {
    /// Known once computing and the radio are. Waiting counts where the profile prices it.
    pub(crate) fn total(&self) -> Option<Millijoules> {
        Some(Millijoules(self.compute?.0 + self.send?.0 + self.receive?.0 + self.idle.map_or(0.0, |idle| idle.0)))
    }
}

impl fmt::Display for Millijoules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, unit) = match self.0 {
            ..1.0 => (self.0 * 1e3, "µJ"),
            1e3.. => (self.0 / 1e3, "J"),
            _ => (self.0, "mJ"),
        };
        f.pad(&format!("{} {unit}", three_digits(value)))
    }
}

/// A positive number to three significant digits, or whole: as far as a timing or an estimate can be trusted.
pub(crate) fn three_digits(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - (value * 1.0005).log10().floor()).clamp(0.0, 9.0) as usize } else { 0 };
    if decimals == 0 { thousands(value.round() as u64) } else { format!("{value:.decimals$}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POWER: Power =
        Power { active_mw: Some(30.0), idle_mw: None, send_nj_per_byte: Some(200.0), receive_nj_per_byte: Some(100.0) };

    fn estimate(power: Power) -> Energy {
        power.estimate(Nanos::millis(500), Nanos::secs(2), Bytes(5_000), Bytes(20_000))
    }

    #[test]
    fn energy_is_power_times_time_and_cost_times_bytes() {
        assert_eq!(estimate(POWER).total(), Some(Millijoules(15.0 + 1.0 + 2.0)));
        assert_eq!(estimate(Power { idle_mw: Some(4.0), ..POWER }).total(), Some(Millijoules(26.0)));
    }

    #[test]
    fn there_is_no_total_without_the_radio() {
        let energy = estimate(Power { send_nj_per_byte: None, ..POWER });
        assert_eq!((energy.compute, energy.total()), (Some(Millijoules(15.0)), None));
    }

    #[test]
    fn energy_shows_three_digits() {
        let shown = [0.0123, 4.567, 321.4, 12_340.0].map(|value| Millijoules(value).to_string());
        assert_eq!(shown, ["12.3 µJ", "4.57 mJ", "321 mJ", "12.3 J"]);
    }
}
