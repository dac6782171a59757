//! The inputs of a report that no flag gave, by where they came from.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::text::Origin,
    scenario::{Scenario, Subject},
};

/// Flatten it into a report. All three may hold foreign text.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Inputs {
    /// What a live server or a capture showed, as flags.
    pub(crate) measured: Vec<String>,
    /// What a capture suggests of its path and hosts, as flags.
    pub(crate) inferred: Vec<String>,
    pub(crate) assumed: Vec<String>,
}

impl Inputs {
    /// `own` are the command's assumptions beyond the scenario's defaults.
    pub(super) fn of(subject: &Subject, asked: &Scenario, own: impl IntoIterator<Item = String>) -> Self {
        Self {
            measured: subject.words(asked, Origin::Measured),
            inferred: subject.words(asked, Origin::Inferred),
            assumed: own.into_iter().chain(subject.scenario(asked).assumptions()).collect(),
        }
    }

    /// A label and a line for each kind that there is.
    pub(crate) fn terms(&self, separator: &str) -> Vec<(String, String)> {
        let kinds = [("Measured", &self.measured), ("Inferred", &self.inferred), ("Assumed", &self.assumed)];
        kinds
            .into_iter()
            .filter(|(_, all)| !all.is_empty())
            .map(|(label, all)| (label.into(), all.join(separator)))
            .collect()
    }
}
