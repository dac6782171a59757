//! What every other folder uses.
//!
//! `error` has the one error type, `units` the integer quantities with their parsing and display, `text` the rules for
//! names, counts and foreign text, and `toml` the reading of versioned files.

pub(crate) mod error;
pub(crate) mod text;
pub(crate) mod toml;
pub(crate) mod units;

/// Gives types with a `Serialize` of their own the JSON Schema of what they write.
macro_rules! schema_as {
    ($($type:ty => $written:ty),+ $(,)?) => {$(
        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                <$written>::json_schema(generator)
            }
        }
    )+};
}
pub(crate) use schema_as;
