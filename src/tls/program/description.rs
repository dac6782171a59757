//! A file of programs as it is written.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Facts, Release};
use crate::{
    base::{
        error::{Error, Result},
        toml::{Format, Spanned},
    },
    model::network::Side,
    tls::Stack,
};

pub(super) const FORMAT: Format = Format { name: "file of programs", version_key: "programs_version", version: 1 };

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProgramsFile {
    #[serde(rename = "programs_version")]
    _version: i64,
    #[serde(default)]
    #[schemars(with = "Vec<Description>")]
    pub(super) program: Vec<Spanned<Description>>,
    #[serde(default)]
    pub(super) platform: Vec<Platform>,
}

/// One `[[program]]`: a range of versions that behave alike.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Description {
    pub(crate) name: String,
    pub(crate) title: Option<String>,
    /// The last of the range.
    pub(crate) version: Release,
    /// The first, if that is earlier.
    pub(crate) since: Option<Release>,
    pub(crate) roles: Vec<Side>,
    pub(crate) like: Option<String>,
    /// The newest that it was shipped with.
    pub(crate) library: Option<String>,
    /// Others that it was shipped with. Where they give other answers, the verdict is unknown.
    #[serde(default, skip_serializing)]
    pub(crate) other_libraries: Vec<String>,
    #[serde(default, skip_serializing)]
    pub(crate) is_library: bool,
    /// Whether every analysis has a row for it.
    #[serde(default, skip_serializing)]
    pub(crate) is_common: bool,
    /// Whether fixes show its settings for an end that is not named.
    #[serde(default, skip_serializing)]
    pub(crate) is_example: bool,
    #[serde(skip_serializing)]
    pub(crate) stack: Option<Arc<Stack>>,
    #[serde(default)]
    pub(crate) facts: Vec<Facts>,
}

/// One `[[platform]]`: a release of a distribution. Later releases stand after earlier ones.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Platform {
    /// Letters, then the release's number: `debian12`.
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) source: String,
    /// The versions of each program and library over its updates, the newest first.
    pub(crate) packages: BTreeMap<String, Vec<Release>>,
}

impl Description {
    pub(crate) fn check_name(name: &str) -> std::result::Result<(), String> {
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        is_plain.then_some(()).ok_or_else(|| "a name has only letters, digits and hyphens".into())
    }

    pub(crate) fn title(&self) -> &str {
        self.title.as_ref().unwrap_or(&self.name)
    }

    pub(crate) fn first_version(&self) -> &Release {
        self.since.as_ref().unwrap_or(&self.version)
    }

    /// As a flag takes it.
    pub(crate) fn spelling(&self) -> String {
        format!("{}@{}", self.name, self.version)
    }

    /// As a file of programs with this one entry.
    pub(crate) fn to_toml(&self) -> Result<String> {
        #[derive(Serialize)]
        struct File<'a> {
            programs_version: i64,
            program: [&'a Description; 1],
        }
        let text =
            toml::to_string(&File { programs_version: FORMAT.version, program: [self] }).map_err(Error::input)?;
        // Code points are known by their hexadecimal form.
        let in_hex = |line: &str| {
            let (key, list) =
                line.split_once(" = [").filter(|(key, _)| key.ends_with("_schemes") || *key == "cipher_suites")?;
            let numbers = list.split([',', ' ', ']']).filter_map(|number| number.parse::<u16>().ok());
            Some(format!("{key} = [{}]", numbers.map(|it| format!("{it:#06x}")).collect::<Vec<_>>().join(", ")))
        };
        Ok(text.lines().map(|line| in_hex(line).unwrap_or_else(|| line.into()) + "\n").collect())
    }

    /// Gives its stack and its recipes its name, and makes that stack its own.
    pub(super) fn labelled(mut self) -> Self {
        let (title, spelling) = (self.title().to_owned(), self.spelling());
        if let Some(stack) = self.stack.as_mut().map(Arc::make_mut) {
            (stack.name, stack.title) = (self.name.clone(), title.clone());
            self.facts.insert(0, Facts { source: stack.source.clone(), stack: Some(spelling), ..Facts::default() });
        }
        let recipes = self.facts.iter_mut().flat_map(|facts| facts.recipes.values_mut());
        recipes.for_each(|recipe| recipe.software.clone_from(&title));
        self
    }
}

impl Platform {
    /// `debian` of `debian12`.
    pub(super) fn family(&self) -> &str {
        self.name.trim_end_matches(|c: char| !c.is_ascii_alphabetic())
    }
}
