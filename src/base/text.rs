//! Small rules for words: matching names, counting things, and keeping foreign text inert.

use std::{borrow::Cow, fmt::Display};

/// Whether two names are the same apart from case and punctuation: `ML-DSA-65` and `mldsa65`.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !matches!(c, '-' | '_' | ' ')).map(|c| c.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// The choice that displays as `name`, or a message that lists them all.
pub(crate) fn choose<T: Display + Copy>(name: &str, choices: &[T]) -> Result<T, String> {
    let names: Vec<String> = choices.iter().map(T::to_string).collect();
    names
        .iter()
        .position(|choice| same_name(choice, name.trim()))
        .map(|index| choices[index])
        .ok_or_else(|| format!("expected one of {}", names.join(", ")))
}

/// ` (nearest: nginx)`, with the known names that are a slip of the finger away or begin as it does, or nothing.
pub(crate) fn near_names<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 3;
    /// One slip is allowed in this many letters.
    const LETTERS_PER_SLIP: usize = 3;
    let name = name.to_lowercase();
    let distance = |other: &str| {
        let (other, allowed) = (other.to_lowercase(), (name.chars().count() / LETTERS_PER_SLIP).max(1));
        let shares_start =
            name.len().min(other.len()) > LETTERS_PER_SLIP && (other.starts_with(&name) || name.starts_with(&other));
        Some(strsim::damerau_levenshtein(&name, &other)).filter(|&slips| slips <= allowed || shares_start)
    };
    let mut near: Vec<(usize, &str)> = known.into_iter().filter_map(|other| Some((distance(other)?, other))).collect();
    near.sort_unstable();
    near.dedup();
    let names: Vec<&str> = near.iter().take(MOST).map(|&(_, other)| other).collect();
    if names.is_empty() { String::new() } else { format!(" (nearest: {})", names.join(", ")) }
}

/// A clause as the start of a sentence. Only `the`, `a` and the like change, since a program's name may be in lower case.
pub(crate) fn capitalized(clause: &str) -> String {
    let is_plain = ["the ", "a ", "it ", "no ", "its ", "both "].iter().any(|word| clause.starts_with(word));
    if is_plain { clause[..1].to_uppercase() + &clause[1..] } else { clause.into() }
}

/// `a`, `a and b`, `a, b and c`.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut all: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    let last = all.pop().unwrap_or_default();
    if all.is_empty() { last } else { format!("{} and {last}", all.join(", ")) }
}

/// Declares an enum whose variants have one name each on the command line and in JSON.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, schemars::JsonSchema)]
        pub(crate) enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];

            pub(crate) const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(name: &str) -> std::result::Result<Self, String> {
                $crate::base::text::choose(name, Self::ALL)
            }
        }
    };
}
pub(crate) use named_enum;

named_enum! {
    /// Where one of the model's inputs came from.
    Origin {
        /// Seen at a live server.
        Measured = "measured",
        /// A flag.
        Given = "given",
        /// From a capture's packets.
        Inferred = "inferred",
        /// A default that nothing shows or contradicts.
        Assumed = "assumed",
    }
}

/// `16342` as `16,342`.
pub(crate) fn thousands(number: u64) -> String {
    Thousands(number).to_string()
}

/// The same, as part of a longer text.
pub(super) struct Thousands(pub(super) u64);

impl Display for Thousands {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 / 1_000 {
            0 => self.0.fmt(f),
            rest => write!(f, "{},{:03}", Self(rest), self.0 % 1_000),
        }
    }
}

/// `1 segment`, `13 segments`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", thousands(count))
}

pub(crate) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// Each once, in the order in which they first come. For short lists.
pub(crate) fn distinct<T: PartialEq>(all: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in all {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

/// Controls, line separators, and the marks that reorder what is shown (Unicode annex 9).
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Passes JSON on with the active characters escaped that JSON itself allows raw. Each write must be whole characters.
pub(crate) struct InertJson<W>(pub(crate) W);

impl<W: std::io::Write> std::io::Write for InertJson<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let mut written = 0;
        // In UTF-8 each such character starts with one of these bytes, and is at most three long.
        for start in memchr::memchr3_iter(0xc2, 0xd8, 0xe2, bytes) {
            let next = bytes[start..].get(..3).unwrap_or(&bytes[start..]).utf8_chunks().next();
            if let Some(c) = next.and_then(|chunk| chunk.valid().chars().next()).filter(|&c| is_active(c)) {
                self.0.write_all(&bytes[written..start])?;
                write!(self.0, "\\u{:04x}", u32::from(c))?;
                written = start + c.len_utf8();
            }
        }
        self.0.write_all(&bytes[written..]).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

/// Text from a certificate, a capture or a file name, with anything that a terminal would obey escaped.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_active(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// Foreign text as a CSV cell that a spreadsheet will not run as a formula.
pub(crate) fn spreadsheet_cell(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_ignore_case_and_hyphens() {
        assert!(same_name("ML-DSA-65", "mldsa65"));
        assert!(!same_name("ML-DSA-65", "mldsa6"));
    }

    #[test]
    fn digits_are_grouped_in_threes() {
        let grouped = [0, 999, 1_000, 1_234_567].map(thousands);
        assert_eq!(grouped, ["0", "999", "1,000", "1,234,567"]);
    }

    #[test]
    fn json_escapes_every_active_character_beyond_ascii_and_no_other() {
        use std::io::Write;
        for c in '\u{80}'..='\u{ffff}' {
            let mut json = InertJson(Vec::new());
            json.write_all(format!("{c}µ{c}").as_bytes()).unwrap();
            let shown = if is_active(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
            assert_eq!(str::from_utf8(&json.0).unwrap(), format!("{shown}µ{shown}"));
        }
    }

    #[test]
    fn foreign_text_stays_text() {
        assert_eq!(printable("a\x1b[2J\u{202e}é"), "a\\u{1b}[2J\\u{202e}é");
        assert_eq!(spreadsheet_cell(" =1+1"), "' =1+1");
        assert_eq!(spreadsheet_cell("example.com"), "example.com");
    }
}
