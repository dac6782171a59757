//! Lists and ranges as the values of a flag: `1280,1500`, `4..20`, `20ms..100ms:20ms`.

use std::str::FromStr;

use crate::{
    compress::Compression,
    issue::Scts,
    network::{CongestionControl, Preset, QuicStack, Transport},
    text::thousands,
    tls::{App, Stack},
    units::{BitRate, Bytes, Chance, Nanos, Segments},
};

/// The most values that one range may stand for.
const RANGE_LIMIT: u64 = 1_000_000;

/// One value or many. Only `sweep` takes many.
#[derive(Clone, Debug)]
pub(super) struct Values<T>(pub(super) Vec<T>);

/// A value that may stand in a list.
pub(super) trait Listed: FromStr<Err = String> + Sized {
    /// How the value counts, if a range of it makes sense.
    const COUNTING: Option<Counting<Self>> = None;
}

/// A quantity as a whole number, and the step of a range that names none.
pub(super) struct Counting<T> {
    to_number: fn(&T) -> u64,
    from_number: fn(u64) -> T,
    step: u64,
}

impl<T: Listed> FromStr for Values<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut values = Vec::new();
        for word in text.split(',') {
            match (word.split_once(".."), T::COUNTING) {
                (Some((first, rest)), Some(counting)) => values.extend(counting.range(first, rest)?),
                _ => values.push(word.parse()?),
            }
            if values.len() as u64 > RANGE_LIMIT {
                return Err(format!("a list may have at most {} values", thousands(RANGE_LIMIT)));
            }
        }
        Ok(Self(values))
    }
}

impl<T: Listed> Counting<T> {
    fn range(&self, first: &str, rest: &str) -> Result<impl Iterator<Item = T> + use<T>, String> {
        let number = |word: &str| word.parse().map(|value| (self.to_number)(&value));
        let (last, step) = match rest.split_once(':') {
            Some((last, step)) => (last, number(step)?),
            None => (rest, self.step),
        };
        let (first, last) = (number(first)?, number(last.trim_start_matches('='))?);
        if first > last || step == 0 {
            return Err("a range must rise, as in 4..20 or 20ms..100ms:20ms".into());
        }
        let count = (last - first) / step + 1;
        if count > RANGE_LIMIT {
            return Err(format!(
                "the range has {} values, and the limit is {}",
                thousands(count),
                thousands(RANGE_LIMIT)
            ));
        }
        Ok((0..count).map(move |index| first + index * step).map(self.from_number))
    }
}

impl Listed for Bytes {
    const COUNTING: Option<Counting<Self>> = Some(Counting { to_number: |bytes| bytes.0, from_number: Self, step: 1 });
}

impl Listed for Segments {
    const COUNTING: Option<Counting<Self>> =
        Some(Counting { to_number: |count| count.0.into(), from_number: |count| Self(count as u32), step: 1 });
}

impl Listed for Nanos {
    const COUNTING: Option<Counting<Self>> =
        Some(Counting { to_number: |time| time.0, from_number: Self, step: Self::millis(1).0 });
}

impl Listed for Chance {
    const COUNTING: Option<Counting<Self>> =
        Some(Counting { to_number: |chance| chance.0, from_number: Self, step: Self::per_mille(10).0 });
}

impl Listed for Rate {}
impl Listed for Codec {}
impl Listed for Switch {}
impl Listed for App {}
impl Listed for CongestionControl {}
impl Listed for Preset {}
impl Listed for QuicStack {}
impl Listed for Scts {}
impl Listed for Stack {}
impl Listed for Transport {}

/// A rate, or `unlimited`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rate(pub(super) Option<BitRate>);

/// A compression algorithm, or `none`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Codec(pub(super) Option<Compression>);

/// `on` or `off`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Switch(pub(super) bool);

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (text.trim() != "unlimited").then(|| text.parse()).transpose().map(Self)
    }
}

impl FromStr for Codec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let codec = (!text.trim().eq_ignore_ascii_case("none")).then(|| text.parse());
        codec.transpose().map(Self).map_err(|expected| format!("{expected} or none"))
    }
}

impl FromStr for Switch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        crate::text::choose(text, &["on", "off"]).map(|word| Self(word == "on"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_include_both_ends_and_mix_with_lists() {
        let windows: Values<Segments> = "2,8..10".parse().unwrap();
        assert_eq!(windows.0, [2, 8, 9, 10].map(Segments));
        let times: Values<Nanos> = "20ms..60ms:20ms".parse().unwrap();
        assert_eq!(times.0, [20, 40, 60].map(Nanos::millis));
        assert!("9..4".parse::<Values<Segments>>().is_err());
        assert!("1..4000000000".parse::<Values<Segments>>().is_err());
    }
}
