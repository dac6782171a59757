//! Integer quantities, with the way users write them. In JSON, times are milliseconds and shares are percent.

use std::{
    fmt,
    iter::Sum,
    ops::{Add, AddAssign, Div, Mul, Sub, SubAssign},
    str::FromStr,
};

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::base::text::Thousands;

macro_rules! quantity {
    ($(#[$meta:meta])* $name:ident($inner:ty)) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub(crate) $inner);

        impl $name {
            pub(crate) const ZERO: Self = Self(0);

            pub(crate) const fn saturating_sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0 + other.0)
            }
        }

        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0 - other.0)
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                self.0 += other.0;
            }
        }

        impl SubAssign for $name {
            fn sub_assign(&mut self, other: Self) {
                self.0 -= other.0;
            }
        }

        impl Mul<$inner> for $name {
            type Output = Self;
            fn mul(self, factor: $inner) -> Self {
                Self(self.0 * factor)
            }
        }

        impl Div<$inner> for $name {
            type Output = Self;
            fn div(self, divisor: $inner) -> Self {
                Self(self.0 / divisor)
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
                parts.fold(Self::ZERO, Add::add)
            }
        }
    };
}

quantity!(
    /// A length, or an offset into a stream.
    Bytes(u64)
);
quantity!(
    /// A duration, or a time since the start of a connection.
    Nanos(u64)
);

/// IP bits each second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub(crate) struct BitRate(pub(crate) u64);

/// A number of packets, whatever their size: the unit of Linux's congestion window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub(crate) struct Segments(pub(crate) u32);

/// A probability in parts per billion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Chance(pub(crate) u64);

impl Bytes {
    pub(crate) const fn of(content: &[u8]) -> Self {
        Self(content.len() as u64)
    }

    pub(crate) const fn as_usize(self) -> usize {
        self.0 as usize
    }
}

impl From<usize> for Bytes {
    fn from(length: usize) -> Self {
        Self(length as u64)
    }
}

impl Segments {
    /// The largest initial window that is taken: no handshake fills it.
    pub(crate) const UNLIMITED: Self = Self(100_000);
}

impl Nanos {
    /// Later than any event: an unset timer.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) const fn micros(micros: u64) -> Self {
        Self(micros * 1_000)
    }

    pub(crate) const fn millis(millis: u64) -> Self {
        Self(millis * 1_000_000)
    }

    pub(crate) const fn secs(seconds: u64) -> Self {
        Self(seconds * 1_000_000_000)
    }

    /// Milliseconds, to the nearest microsecond.
    pub(crate) fn as_millis(self) -> f64 {
        (self.0.saturating_add(500) / 1_000) as f64 / 1e3
    }

    /// The exact value, as a flag takes it.
    pub(crate) fn as_flag(self) -> String {
        format!("{}ms", self.0 as f64 / 1e6)
    }
}

impl From<std::time::Duration> for Nanos {
    fn from(duration: std::time::Duration) -> Self {
        Self(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    }
}

impl From<Nanos> for std::time::Duration {
    fn from(nanos: Nanos) -> Self {
        Self::from_nanos(nanos.0)
    }
}

impl BitRate {
    /// How long `bytes` take to pass at this rate.
    pub(crate) const fn time_for(self, bytes: Bytes) -> Nanos {
        Nanos(bytes.0 * 8_000_000_000 / self.0)
    }
}

impl Chance {
    pub(crate) const ZERO: Self = Self(0);
    const CERTAIN: u64 = 1_000_000_000;
    pub(crate) const ALWAYS: Self = Self(Self::CERTAIN);

    /// What is no percentage comes out above [`Self::ALWAYS`].
    pub(crate) fn from_percent(percent: f64) -> Self {
        Self(if percent >= 0.0 { (percent * (Self::CERTAIN / 100) as f64).round() as u64 } else { u64::MAX })
    }

    pub(crate) const fn per_mille(parts: u64) -> Self {
        Self(parts * (Self::CERTAIN / 1_000))
    }

    pub(crate) fn as_fraction(self) -> f64 {
        self.0 as f64 / Self::CERTAIN as f64
    }

    pub(crate) fn as_percent(self) -> f64 {
        self.0 as f64 / (Self::CERTAIN / 100) as f64
    }
}

/// Reads a decimal number and one of `units`, each with its size in the base unit.
fn scaled(text: &str, units: &[(&str, f64)], example: &str) -> Result<u64, String> {
    // Leaves room to add and multiply quantities without overflow.
    const LARGEST: f64 = 1e15;
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let scale = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim_start())).map(|&(_, scale)| scale);
    match (number.parse::<f64>(), scale) {
        (Ok(0.0), None) if unit.is_empty() => Ok(0),
        (Ok(number), Some(scale)) if number * scale <= LARGEST => Ok((number * scale).round() as u64),
        (Ok(_), Some(_)) => Err("that is too large".into()),
        _ => Err(format!("expected {example}")),
    }
}

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const UNITS: [(&str, f64); 6] =
            [("", 1.0), ("B", 1.0), ("kB", 1e3), ("KiB", 1024.0), ("MB", 1e6), ("MiB", 1_048_576.0)];
        const EXAMPLE: &str = "a whole number of bytes, such as 1500 or 16kB";
        if text.contains('.') && !text.contains(['k', 'K', 'm', 'M']) {
            return Err(format!("expected {EXAMPLE}"));
        }
        scaled(text, &UNITS, EXAMPLE).map(Self)
    }
}

impl FromStr for Nanos {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const UNITS: [(&str, f64); 7] =
            [("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9), ("min", 6e10), ("h", 3.6e12), ("d", 8.64e13)];
        scaled(text, &UNITS, "a time with its unit, such as 80ms or 1.5s").map(Self)
    }
}

impl FromStr for BitRate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const UNITS: [(&str, f64); 4] = [("bit", 1.0), ("kbit", 1e3), ("Mbit", 1e6), ("Gbit", 1e9)];
        let text = text.trim().trim_end_matches("/s");
        match scaled(text, &UNITS, "a rate with its unit, such as 256kbit or 10Mbit")? {
            0 => Err("a rate must be above zero".into()),
            rate => Ok(Self(rate)),
        }
    }
}

impl FromStr for Segments {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let count = text.trim().parse();
        count.map(Self).map_err(|_| "expected a whole number of segments".into())
    }
}

impl FromStr for Chance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match scaled(text, &[("%", 1e7)], "a percentage with its sign, such as 1%")? {
            parts if parts <= Self::CERTAIN => Ok(Self(parts)),
            _ => Err("a percentage cannot exceed 100%".into()),
        }
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pad(f, format_args!("{} B", Thousands(self.0)))
    }
}

impl fmt::Display for Nanos {
    /// Milliseconds, with one decimal where it says something; microseconds below one.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tenths = self.0.saturating_add(50_000) / 100_000;
        match (self.0, tenths % 10) {
            (1..10_000, _) => pad(f, format_args!("{:.2} µs", self.0 as f64 / 1e3)),
            (10_000..999_500, _) => pad(f, format_args!("{} µs", (self.0 + 500) / 1_000)),
            (_, 0) => pad(f, format_args!("{} ms", Thousands(tenths / 10))),
            (_, tenth) => pad(f, format_args!("{}.{tenth} ms", Thousands(tenths / 10))),
        }
    }
}

/// Only a column needs the whole text first.
fn pad(f: &mut fmt::Formatter<'_>, text: fmt::Arguments<'_>) -> fmt::Result {
    if f.width().is_some() { f.pad(&text.to_string()) } else { f.write_fmt(text) }
}

impl fmt::Display for BitRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scale, unit) = match self.0 {
            1_000_000_000.. => (1e9, "Gbit"),
            1_000_000.. => (1e6, "Mbit"),
            _ => (1e3, "kbit"),
        };
        f.pad(&format!("{}{unit}", self.0 as f64 / scale))
    }
}

impl fmt::Display for Segments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Chance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}%", self.as_percent()))
    }
}

super::schema_as!(Bytes => u64, Nanos => f64, Chance => f64, Micros => f64);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.0)
    }
}

impl Serialize for Nanos {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.as_millis())
    }
}

impl Serialize for Chance {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.as_percent())
    }
}

/// A time that JSON gives in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Micros(pub(crate) Nanos);

impl Serialize for Micros {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0.0 as f64 / 1e3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_with_their_units() {
        assert_eq!("78.623ms".parse(), Ok(Nanos::micros(78_623)));
        assert_eq!("1.5 s".parse(), Ok(Nanos::millis(1_500)));
        assert_eq!("256kbit".parse(), Ok(BitRate(256_000)));
        assert_eq!("16KiB".parse(), Ok(Bytes(16_384)));
        assert_eq!("0.5%".parse(), Ok(Chance::per_mille(5)));
        assert_eq!("0".parse(), Ok(Chance::ZERO));
    }

    #[test]
    fn ambiguous_or_impossible_quantities_are_refused() {
        assert!("80".parse::<Nanos>().is_err());
        assert!("-1ms".parse::<Nanos>().is_err());
        assert!("1".parse::<Chance>().is_err());
        assert!("150%".parse::<Chance>().is_err());
        assert!("0kbit".parse::<BitRate>().is_err());
        assert!("1.500".parse::<Bytes>().is_err());
        assert!("99999999999999999999".parse::<Bytes>().is_err());
    }

    #[test]
    fn times_show_a_decimal_only_where_it_matters() {
        assert_eq!(Nanos::millis(1_150).to_string(), "1,150 ms");
        assert_eq!(Nanos::micros(303_649).to_string(), "303.6 ms");
        assert_eq!(Nanos::micros(380).to_string(), "380 µs");
        assert_eq!(Nanos::ZERO.to_string(), "0 ms");
    }
}
