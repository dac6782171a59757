//! `--config`: a team's flags in a TOML file, as `docs/guides/ci.md` specifies it.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use serde::Deserialize;
use toml::Value;

use super::{Files, Key, value::Syntax};
use crate::base::{
    error::Result,
    text::{near_names, same_name},
    toml::{Checked, Format, Spanned, TomlText, fault},
};

const FORMAT: Format = Format { name: "settings file", version_key: "config_version", version: 1 };

pub(super) type ConfigTable = BTreeMap<Spanned<String>, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigFile {
    #[serde(rename = "config_version")]
    _version: i64,
    #[serde(default)]
    scenario: ConfigTable,
    #[serde(default)]
    gate: ConfigTable,
}

/// The lines of a settings file. Their values are parsed later, as those of the command line are.
#[derive(Debug, Default)]
pub(crate) struct Config {
    pub(super) scenario: BTreeMap<Key, ConfigLine>,
    /// Only `analyze` has a gate, so only it can tell which of these are known.
    pub(crate) gate: Vec<ConfigLine>,
    folder: PathBuf,
}

/// One flag in the file.
#[derive(Debug)]
pub(crate) struct ConfigLine {
    /// Without its dashes.
    pub(crate) flag: String,
    /// One for each time that the flag would be given.
    pub(crate) arguments: Vec<OsString>,
    /// The file and the line.
    pub(crate) place: String,
}

impl Config {
    pub(super) fn read(path: &Path, files: &Files) -> Result<Self> {
        let text = TomlText::of(&files.read(path)?);
        let config = FORMAT.parse(&text).and_then(|file| Self::of(file, path, &text));
        config.map_err(|fault| text.error(fault).at(path.display()))
    }

    fn of(file: ConfigFile, path: &Path, text: &TomlText) -> Checked<Self> {
        let line = |name: &Spanned<String>, value: &Value| {
            Checked::Ok(ConfigLine {
                flag: name.get_ref().replace('_', "-"),
                arguments: arguments(value).map_err(|cause| fault(name, cause))?,
                place: format!("{}: {}", path.display(), text.line(&name.span())),
            })
        };
        let mut config = Self { folder: path.parent().unwrap_or(path).into(), ..Self::default() };
        config.gate = file.gate.iter().map(|(name, value)| line(name, value)).collect::<Checked<_>>()?;
        for (name, value) in &file.scenario {
            let (key, arguments) = flag(&config.folder, name, value)?;
            if config.scenario.insert(key, ConfigLine { arguments, ..line(name, value)? }).is_some() {
                return Err(fault(name, format_args!("{key} is given twice")));
            }
        }
        Ok(config)
    }
}

/// A key of a file in `folder` as a scenario flag, with an argument for each time that the flag would be given.
pub(super) fn flag(folder: &Path, name: &Spanned<String>, value: &Value) -> Checked<(Key, Vec<OsString>)> {
    let (key, given) = (key_of(name)?, arguments(value).map_err(|cause| fault(name, cause))?);
    if key.declaration().syntax == Syntax::Single && given.len() > 1 {
        return Err(fault(name, format_args!("{key} takes one value")));
    }
    Ok((key, given.iter().flat_map(|argument| resolved(folder, key, argument)).collect()))
}

/// A file's name is relative to the `folder` of the file that names it, so that the command runs from any other.
pub(super) fn resolved(folder: &Path, key: Key, argument: &OsStr) -> Vec<OsString> {
    const PATHS: [&str; 3] = ["FILE", "FOLDER", "NAME[@VERSION]"];
    let (value_name, beside) = (key.declaration().value_name, folder.join(argument));
    if matches!(key, Key::ClientTrust | Key::ServerTrust) {
        let item = |word: &str| {
            if ["public", "current", "new"].contains(&word) { word.into() } else { folder.join(word).into() }
        };
        return argument.to_string_lossy().split(',').map(str::trim).map(item).collect();
    }
    let may_be_path = PATHS.iter().any(|name| value_name.contains(name));
    let is_path = may_be_path && (matches!(value_name, "FILE" | "FOLDER") || beside.is_file());
    vec![if is_path { beside.into() } else { argument.into() }]
}

fn key_of(name: &Spanned<String>) -> Checked<Key> {
    let key = Key::ALL.iter().copied().find(|key| same_name(key.name(), name.get_ref()));
    key.ok_or_else(|| {
        let near = near_names(name.get_ref(), Key::ALL.iter().map(|key| key.name()));
        fault(
            name,
            format_args!("`{}` is no scenario flag{near}: `certflight analyze --help` lists them", name.get_ref()),
        )
    })
}

fn arguments(value: &Value) -> std::result::Result<Vec<OsString>, &'static str> {
    let argument = |value: &Value| match value {
        Value::String(text) => Ok(text.into()),
        Value::Boolean(on) => Ok(if *on { "on" } else { "off" }.into()),
        Value::Integer(number) => Ok(number.to_string().into()),
        Value::Float(number) => Ok(number.to_string().into()),
        _ => Err("expected a text, a number, true, false or a list of those"),
    };
    match value {
        Value::Array(values) if values.is_empty() => Err("the list is empty"),
        Value::Array(values) => values.iter().map(argument).collect(),
        _ => Ok(vec![argument(value)?]),
    }
}
