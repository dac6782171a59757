//! Words with the tone in which they are shown.

use std::fmt::Display;

use crate::base::units::Nanos;

/// How something went, or how much it matters. No medium shows it by colour alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    /// Between good and a warning, on a scale of shades.
    Fair,
    Warning,
    /// Between a warning and bad.
    Poor,
    Bad,
}

/// Unescaped words, which may come from a certificate, a capture or a file's name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text(pub(super) Vec<(Tone, String)>);

impl Tone {
    pub(crate) fn on(self, words: impl Display) -> Text {
        Text(vec![(self, words.to_string())])
    }
}

impl Text {
    pub(crate) fn then(mut self, next: impl Into<Self>) -> Self {
        self.0.extend(next.into().0);
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(|(_, words)| words.is_empty())
    }

    pub(super) fn words(&self) -> String {
        self.0.iter().map(|(_, words)| words.as_str()).collect()
    }

    /// The tone that it starts in.
    pub(super) fn tone(&self) -> Tone {
        self.0.first().map_or(Tone::Plain, |&(tone, _)| tone)
    }
}

impl<T: Display> From<T> for Text {
    fn from(words: T) -> Self {
        Tone::Plain.on(words)
    }
}

impl FromIterator<Text> for Text {
    fn from_iter<I: IntoIterator<Item = Text>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), Self::then)
    }
}

/// A time that may never come.
pub(crate) fn or_never(time: Option<Nanos>) -> String {
    time.map_or_else(|| "never".into(), |time| time.to_string())
}
