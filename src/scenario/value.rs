//! How each type of value is written after a flag: alone, or in lists and ranges such as `1280,1500` and `4..20`.

use std::{
    ffi::{OsStr, OsString},
    fmt::Display,
    path::Path,
    str::FromStr,
    sync::Arc,
};

use super::{Files, FromFile, Key, SecondChain, TrustList, TrustSource};
use crate::{
    base::{
        error::{Error, Result},
        text::{choose, thousands},
        units::{BitRate, Bytes, Chance, Nanos, Segments},
    },
    model::network::{CongestionControl, DropList, Kernel, Preset, QuicStack, TcpStack, Transport},
    pki::{
        algorithm::{Group, Policy},
        chain::{Chain, Omit},
        issue::{Scts, Target},
    },
    scenario::device::DeviceProfile,
    tls::{
        App, Forwarding, StartTls,
        compress::{Compression, Listing, Samples},
        dissect::Version,
        program::{GroupList, Program},
    },
};

/// The most values that one list or range may stand for.
const RANGE_LIMIT: u64 = 1_000_000;

/// What a flag's argument may hold, and what it means to give the flag again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// Values, of which only a sweep takes more than one.
    List,
    /// A list of `on` and `off`. The bare flag is `on`.
    Switch,
    /// Parts of one value, which add up.
    Parts,
    /// One value, or a file's name. The last one counts.
    Single,
}

/// The value of a setting.
pub(super) trait Value: Sized {
    const SYNTAX: Syntax;

    /// The values in one argument. An error of kind `Usage` is a fault of the argument itself.
    fn parse(argument: &OsStr, files: &Files) -> Result<Vec<Self>>;

    /// As the flag takes it.
    fn word(&self) -> String;

    /// For [`Syntax::Parts`].
    fn and(self, later: Self) -> Self {
        later
    }
}

/// Unless the occurrences of a flag `add_up`, the last one counts, so that a fix's flags can be appended to a command.
pub(super) fn parse_all<T: Value>(key: Key, arguments: &[&OsStr], add_up: bool, files: &Files) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let replaced = if T::SYNTAX == Syntax::Single { arguments.len().saturating_sub(1) } else { 0 };
    for argument in &arguments[replaced..] {
        let place = || format!("invalid value '{}' for '{key} <{}>'", argument.display(), key.declaration().value_name);
        let parsed = T::parse(argument, files)
            .map_err(|error| if error.kind() == crate::ErrorKind::Usage { error.at(place()) } else { error })?;
        if !add_up && T::SYNTAX != Syntax::Parts {
            values.clear();
        }
        values.extend(parsed);
    }
    Ok(if T::SYNTAX == Syntax::Parts { Vec::from_iter(values.into_iter().reduce(T::and)) } else { values })
}

/// Implements [`Value`] from a syntax, a parser of an argument's text, and what writes a value back.
macro_rules! from_text {
    ($($($type:ty),+ => $syntax:ident, $parse:expr, $word:expr $(, $and:expr)?;)+) => {
        $(from_text!(@each [$($type),+] $syntax, $parse, $word, { $(fn and(self, later: Self) -> Self { $and(self, later) })? });)+
    };
    (@each [$($type:ty),+] $syntax:ident, $parse:expr, $word:expr, $rest:tt) => {
        $(from_text!(@one $type, $syntax, $parse, $word, $rest);)+
    };
    (@one $type:ty, $syntax:ident, $parse:expr, $word:expr, { $($rest:tt)* }) => {
        impl Value for $type {
            const SYNTAX: Syntax = Syntax::$syntax;

            fn parse(argument: &OsStr, _: &Files) -> Result<Vec<Self>> {
                let parse: fn(&str) -> Parsed<Vec<Self>> = $parse;
                parse(argument.to_str().ok_or_else(|| Error::usage("it is not UTF-8"))?).map_err(Error::usage)
            }

            fn word(&self) -> String {
                let word: fn(&Self) -> String = $word;
                word(self)
            }

            $($rest)*
        }
    };
}

from_text! {
    App, CongestionControl, Forwarding, Policy, Preset, QuicStack, Scts, StartTls, TcpStack => List, |text| list(text, str::parse), Self::to_string;
    Kernel => List, |text| list(text, kernel), Self::to_string;
    Transport => List, |text| list(text, transport), Self::to_string;
    // Their own text may hold commas, so a sweep repeats the flag.
    Group, Target => List, whole, Self::to_string;
    GroupList => Single, whole, |groups| groups.to_string().replace(' ', "");
    String, u8 => Single, whole, Self::to_string;
    Omit, DropList => Parts, whole, Self::to_string, Self::and;
    bool => Switch, |text| list(text, |word| Ok(choose(word, &["on", "off"])? == "on")), |&on| if on { "on" } else { "off" }.into();
    Version => List, |text| list(text, |word| choose(word, &["1.2", "1.3"])?.parse()), Self::to_string;
    Bytes => List, |text| ranges(text, |bytes| bytes.0, Self, 1), |bytes| bytes.0.to_string();
    Segments => List, |text| ranges(text, |count| count.0.into(), |count| Self(count as u32), 1), Self::to_string;
    Nanos => List, |text| ranges(text, |time| time.0, Self, Self::millis(1).0), |time| time.as_flag();
    Chance => List, |text| ranges(text, |chance| chance.0, Self, Self::per_mille(10).0), Self::to_string;
    Option<BitRate> => List, |text| list(text, |word| optional(word, "unlimited")), |rate| or_word(rate, "unlimited");
    Option<Compression> => List, |text| list(text, |word| optional(word, "none")), |codec| or_word(codec, "none");
}

/// Implements [`Value`] for what a method of [`Files`] reads.
macro_rules! from_file {
    ($($type:ty => $read:ident;)+) => {$(
        impl Value for FromFile<$type> {
            const SYNTAX: Syntax = Syntax::Single;

            fn parse(argument: &OsStr, files: &Files) -> Result<Vec<Self>> {
                let value = Arc::new(files.$read(Path::new(argument))?);
                Ok(vec![Self { argument: argument.display().to_string(), value }])
            }

            fn word(&self) -> String {
                self.argument.clone()
            }
        }
    )+};
}

from_file! {
    Chain => chain;
    DeviceProfile => device;

    Listing => ca_bundle;
    Samples => samples;
}

/// The same for what a number can stand for too. A list or a range of those gives a value for each.
macro_rules! from_file_or_number {
    ($($type:ty => $read:ident;)+) => {$(
        impl Value for FromFile<$type> {
            const SYNTAX: Syntax = Syntax::Single;

            fn parse(argument: &OsStr, files: &Files) -> Result<Vec<Self>> {
                let read = |word: OsString| {
                    Ok(Self { value: Arc::new(files.$read(Path::new(&word))?), argument: word.display().to_string() })
                };
                numbers_or_name(argument)?.into_iter().map(read).collect()
            }

            fn word(&self) -> String {
                self.argument.clone()
            }
        }
    )+};
}

from_file_or_number! {
    Vec<u8> => staple;
    Vec<Bytes> => ca_names;
}

fn numbers_or_name(argument: &OsStr) -> Result<Vec<OsString>> {
    /// Each one's bytes are held.
    const MAX_VALUES: usize = 4_000;
    let is_list =
        |text: &&str| text.starts_with(|c: char| c.is_ascii_digit()) && (text.contains(',') || text.contains(".."));
    let Some(list) = argument.to_str().filter(|text| is_list(text) && !Path::new(text).exists()) else {
        return Ok(vec![argument.into()]);
    };
    match Bytes::parse(list.as_ref(), &Files::default())? {
        numbers if numbers.len() > MAX_VALUES => {
            Err(Error::usage(format!("the limit is {MAX_VALUES} values: add a step, as in 0..8000:100")))
        }
        numbers => Ok(numbers.iter().map(|number| number.word().into()).collect()),
    }
}

impl Value for FromFile<Program> {
    const SYNTAX: Syntax = Syntax::List;

    fn parse(argument: &OsStr, files: &Files) -> Result<Vec<Self>> {
        let named =
            |word: &OsStr| Ok(Self { argument: word.display().to_string(), value: Arc::new(files.program(word)?) });
        match argument.to_str().filter(|_| !Path::new(argument).is_file()) {
            Some(list) => list.split(',').map(|word| named(word.trim().as_ref())).collect(),
            None => Ok(vec![named(argument)?]),
        }
    }

    fn word(&self) -> String {
        self.argument.clone()
    }
}

impl Value for SecondChain {
    const SYNTAX: Syntax = Syntax::Single;

    /// A file that exists is never taken for an algorithm.
    fn parse(argument: &OsStr, files: &Files) -> Result<Vec<Self>> {
        match argument.to_str().filter(|_| !Path::new(argument).is_file()).map(str::parse) {
            Some(_) if argument == "none" => Ok(vec![Self::Removed]),
            Some(Ok(target)) => Ok(vec![Self::Reissued(Box::new(target))]),
            _ => Ok(FromFile::parse(argument, files)?.into_iter().map(Self::File).collect()),
        }
    }

    fn word(&self) -> String {
        match self {
            Self::File(file) => file.word(),
            Self::Reissued(target) => target.to_string(),
            Self::Removed => "none".into(),
        }
    }
}

impl Value for TrustList {
    const SYNTAX: Syntax = Syntax::Parts;

    /// A file that exists may have commas in its name, but a file named like one of the words needs a `./`.
    fn parse(argument: &OsStr, files: &Files) -> Result<Vec<Self>> {
        let source = |word: &OsStr| match word.to_str() {
            Some("public") => Ok(TrustSource::Public),
            Some("current") => Ok(TrustSource::Current),
            Some("new") => Ok(TrustSource::New),
            Some("") => Err(Error::usage("expected files, public, current or new")),
            _ => Ok(TrustSource::File(FromFile::named(word.display(), files.roots(Path::new(word))?))),
        };
        let sources = match argument.to_str().filter(|_| !Path::new(argument).is_file()) {
            Some(list) => list.split(',').map(|word| source(word.trim().as_ref())).collect::<Result<_>>()?,
            None => vec![source(argument)?],
        };
        Ok(vec![Self(sources)])
    }

    fn word(&self) -> String {
        self.0.iter().map(TrustSource::to_string).collect::<Vec<_>>().join(",")
    }

    fn and(self, later: Self) -> Self {
        Self::and(self, later)
    }
}

type Parsed<T> = std::result::Result<T, String>;

fn transport(name: &str) -> Parsed<Transport> {
    match choose(name, &["DTLS", "IKEv2", "IKE"]) {
        Ok(other) => Err(format!("{other} is not modelled: only tcp, quic and eap-tls are")),
        Err(_) => name.parse(),
    }
}

fn kernel(name: &str) -> Parsed<Kernel> {
    Kernel::nearest(name.trim())
        .ok_or("expected a version from 4.18 on, such as 6.1, or rhel9, debian12 or debian13".into())
}

fn whole<T: FromStr<Err: Display>>(text: &str) -> Parsed<Vec<T>> {
    text.parse().map(|value| vec![value]).map_err(|cause: T::Err| cause.to_string())
}

fn list<T>(text: &str, parse: fn(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
    text.split(',').map(parse).collect()
}

fn optional<T: FromStr<Err = String>>(word: &str, absent: &str) -> Parsed<Option<T>> {
    let value = (!word.trim().eq_ignore_ascii_case(absent)).then(|| word.parse());
    value.transpose().map_err(|expected| format!("{expected} or {absent}"))
}

fn or_word(value: &Option<impl Display>, absent: &str) -> String {
    value.as_ref().map_or_else(|| absent.into(), ToString::to_string)
}

/// A list of quantities and of ranges of them, such as `20ms..100ms:20ms`. `step` is for a range that names none.
fn ranges<T: FromStr<Err = String>>(
    text: &str,
    to_number: fn(T) -> u64,
    from_number: fn(u64) -> T,
    step: u64,
) -> Parsed<Vec<T>> {
    let number = |word: &str| word.parse().map(to_number);
    let mut values = Vec::new();
    for word in text.split(',') {
        let (first, rest) = word.split_once("..").unwrap_or((word, word));
        let (last, step) = match rest.split_once(':') {
            Some((last, step)) => (last, number(step)?),
            None => (rest, step),
        };
        let (first, last) = (number(first)?, number(last.trim_start_matches('='))?);
        if first > last || step == 0 {
            return Err("a range must rise, as in 4..20 or 20ms..100ms:20ms".into());
        }
        let (more, before) = ((last - first) / step + 1, values.len() as u64);
        if before + more > RANGE_LIMIT {
            return Err(format!(
                "that is {} values, and the limit is {}",
                thousands(before + more),
                thousands(RANGE_LIMIT)
            ));
        }
        values.extend((0..more).map(|index| from_number(first + index * step)));
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values<T: Value>(text: &str) -> Option<Vec<T>> {
        T::parse(text.as_ref(), &Files::default()).ok()
    }

    #[test]
    fn ranges_include_both_ends_and_mix_with_lists() {
        assert_eq!(values("2,8..10"), Some([2, 8, 9, 10].map(Segments).into()));
        assert_eq!(values("20ms..60ms:20ms"), Some([20, 40, 60].map(Nanos::millis).into()));
        assert_eq!([values::<Segments>("9..4"), values("1..4000000000")], [None, None]);
    }
}
