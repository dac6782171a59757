//! Reading the TOML files that users write. Each kind has a version, and every fault names its line.

use std::{collections::BTreeMap, fmt::Display, ops::Range};

use serde::de::DeserializeOwned;
pub(crate) use toml::Spanned;

use super::error::{Error, Result};

/// One kind of file.
pub(crate) struct Format {
    /// Such as `device profile`.
    pub(crate) name: &'static str,
    pub(crate) version_key: &'static str,
    /// The newest. All older ones are read too.
    pub(crate) version: i64,
}

/// What is wrong, and the bytes of the file where it is.
pub(crate) struct Fault(pub(crate) Range<usize>, pub(crate) String);

pub(crate) type Checked<T> = std::result::Result<T, Fault>;

/// A file's text, in which places can be turned into lines.
pub(crate) struct TomlText(String);

impl Format {
    /// Parses `content`, and has `check` make a value of it.
    pub(crate) fn read<T: DeserializeOwned, U>(
        &self,
        content: &[u8],
        check: impl FnOnce(T) -> Checked<U>,
    ) -> Result<U> {
        let text = TomlText::of(content);
        self.parse(&text).and_then(check).map_err(|fault| text.error(fault))
    }

    /// The version is read first and alone, so that a newer file is not blamed for its new keys.
    pub(crate) fn parse<T: DeserializeOwned>(&self, text: &TomlText) -> Checked<T> {
        let Self { name, version_key, version } = self;
        let top: BTreeMap<Spanned<String>, toml::Value> = toml::from_str(&text.0)?;
        let Some((key, found)) = top.get_key_value(*version_key) else {
            return Err(Fault(0..0, format!("not a {name}: one starts with `{version_key} = {version}`")));
        };
        match found.as_integer() {
            Some(found) if (1..=*version).contains(&found) => Ok(toml::from_str(&text.0)?),
            _ => Err(fault(key, format_args!("this certflight reads a {name} of version {version}, not {found}"))),
        }
    }
}

impl TomlText {
    /// This follows a byte order mark, so UTF-16 from a Windows editor reads too.
    pub(crate) fn of(content: &[u8]) -> Self {
        Self(encoding_rs::UTF_8.decode(content).0.into())
    }

    /// `line 3`.
    pub(crate) fn line(&self, place: &Range<usize>) -> String {
        format!("line {}", self.0.bytes().take(place.start).filter(|&byte| byte == b'\n').count() + 1)
    }

    pub(crate) fn error(&self, Fault(place, cause): Fault) -> Error {
        Error::input(cause).at(self.line(&place))
    }
}

pub(crate) fn fault<T>(place: &Spanned<T>, cause: impl Display) -> Fault {
    Fault(place.span(), cause.to_string())
}

impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Self {
        Self(error.span().unwrap_or_default(), error.message().trim().into())
    }
}
