//! The versions of a JSON document. Its schema is the structs in each command's `report`, and only gains keys.

use schemars::JsonSchema;
use serde::Serialize;

/// The versions that open each document. Flatten it into a report.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct Versions {
    schema_version: u32,
    /// Rises when the same input can give other numbers.
    model_version: u32,
}

impl Versions {
    pub(crate) const CURRENT: Self = Self { schema_version: 1, model_version: 3 };
}
