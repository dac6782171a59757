//! Numbers as programs and spreadsheets write them. Only a single mark before three digits can be read two ways.

use std::borrow::Cow;

use crate::base::text::named_enum;

named_enum! {
    DecimalMark {
        Point = "point",
        Comma = "comma",
    }
}

/// What is known of a file's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Notation {
    Known(DecimalMark),
    /// This one is taken for decimal, but the other is not therefore taken to group thousands.
    Likely(DecimalMark),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    /// With the decimal mark that it shows its file to have.
    Clear(f64, Option<DecimalMark>),
    /// Such as `1,250`: its mark, and its value if that groups thousands.
    Ambiguous(DecimalMark, f64),
}

impl DecimalMark {
    fn of(sign: u8) -> Option<Self> {
        match sign {
            b'.' => Some(Self::Point),
            b',' => Some(Self::Comma),
            _ => None,
        }
    }

    fn sign(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

impl Number {
    /// `None` for a negative one too.
    pub(super) fn parse(text: &str) -> Option<Self> {
        const SPACES: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];
        let text: Cow<str> = if text.contains(SPACES) { text.replace(SPACES, "").into() } else { text.into() };
        let plain = |text: &str| text.parse().ok().filter(|&number: &f64| number.is_finite() && number >= 0.0);
        let Some(last) = text.bytes().rev().find_map(DecimalMark::of) else {
            return Some(Self::Clear(plain(&text)?, None));
        };
        let (whole, fraction) = text.rsplit_once(last.sign())?;
        match ungrouped(&text, last) {
            Some(digits) if whole.contains(last.sign()) => Some(Self::Clear(plain(&digits)?, Some(last.other()))),
            Some(digits) => Some(Self::Ambiguous(last, plain(&digits)?)),
            None if last == DecimalMark::Point && !whole.contains(',') => Some(Self::Clear(plain(&text)?, Some(last))),
            None => {
                let whole = ungrouped(whole, last.other()).unwrap_or_else(|| whole.into());
                Some(Self::Clear(plain(&format!("{whole}.{fraction}"))?, Some(last)))
            }
        }
    }

    /// `None` if the notation leaves both readings.
    pub(super) fn value(self, notation: Notation) -> Option<f64> {
        match (self, notation) {
            (Self::Clear(value, _), _) => Some(value),
            (Self::Ambiguous(own, value), Notation::Known(mark) | Notation::Likely(mark)) if own == mark => {
                Some(value / 1_000.0)
            }
            (Self::Ambiguous(_, value), Notation::Known(_)) => Some(value),
            (Self::Ambiguous(..), _) => None,
        }
    }

    /// In a count, a mark before three digits groups thousands, unless it is known to be the decimal one.
    pub(super) fn whole(self, notation: Notation) -> Option<u64> {
        let value = match self {
            Self::Ambiguous(mark, value) if notation != Notation::Known(mark) || value % 1_000.0 != 0.0 => value,
            _ => self.value(notation)?,
        };
        (value.fract() == 0.0).then_some(value as u64)
    }
}

/// The digits, if `mark` could be grouping them in thousands.
fn ungrouped(text: &str, mark: DecimalMark) -> Option<String> {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let (first, rest) = text.split_once(mark.sign())?;
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && is_digits(first)
        && rest.split(mark.sign()).all(|group| group.len() == 3 && is_digits(group));
    is_grouped.then(|| text.replace(mark.sign(), ""))
}

/// The number and the unit of `1,250 ms` or `2%`.
pub(super) fn split_unit(text: &str) -> (&str, &str) {
    text.split_at(text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%').len())
}

#[cfg(test)]
mod tests {
    use super::{DecimalMark::*, *};

    #[test]
    fn only_one_mark_before_three_digits_needs_the_notation() {
        let value = |text, notation| Number::parse(text).and_then(|it| it.value(notation));
        for (text, expected) in
            [("20,5", 20.5), ("0.125", 0.125), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1.234.567", 1_234_567.0)]
        {
            assert_eq!(value(text, Notation::Unknown), Some(expected), "{text}");
        }
        assert_eq!(value("1 250", Notation::Unknown), Some(1_250.0));
        assert_eq!(value("2,05E+01", Notation::Unknown), Some(20.5));
        assert_eq!([Point, Comma].map(|it| value("1,250", Notation::Known(it))), [Some(1_250.0), Some(1.25)]);
        assert_eq!([Point, Comma].map(|it| value("45.000", Notation::Likely(it))), [Some(45.0), None]);
        for text in ["1,25,0", "1.2.3", "12,34.5", "-5", "inf", ""] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }
}
