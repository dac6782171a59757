//! The `schema` command: a JSON Schema for each report and for each file that users write, made from the types.

use clap::{Args, Command, ValueEnum};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, json_schema};
use serde_json::{Map, Value, json};

use super::{Status, algorithms, analyze, emit, lab, learn, measure, programs};
use crate::{
    base::error::Result,
    scenario::{Estate, Key, value::Syntax},
    tasks,
    tls::program::ProgramsFile,
};

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Kind {
    /// The file of --config
    SettingsFile,
    /// The file of --programs
    ProgramsFile,
    /// The file of `rollout`
    EstateFile,
    /// The report on one chain
    Analyze,
    /// The report on several
    AnalyzeMany,
    Impact,
    Choose,
    Rollout,
    Build,
    Sweep,
    Replay,
    Lab,
    Measure,
    MeasureCompare,
    MeasureLeakage,
    Algorithms,
    Programs,
    Learn,
}

pub(super) fn run(kind: Kind) -> Result<Status> {
    let schema = match kind {
        Kind::SettingsFile => settings_file(),
        // Editors of TOML know draft 7 best.
        Kind::ProgramsFile => SchemaSettings::draft07().into_generator().into_root_schema_for::<ProgramsFile>(),
        Kind::EstateFile => estate_file(),
        Kind::Analyze => report::<tasks::analyze::report::Analysis>(),
        Kind::AnalyzeMany => report::<tasks::analyze::report::Fleet>(),
        Kind::Impact => report::<tasks::impact::report::Impact>(),
        Kind::Choose => report::<tasks::choose::report::Choices>(),
        Kind::Rollout => report::<tasks::rollout::report::Rollout>(),
        Kind::Build => report::<tasks::build::report::BuildReport>(),
        Kind::Sweep => report::<tasks::sweep::report::Sweep>(),
        Kind::Replay => report::<tasks::replay::report::Replay>(),
        Kind::Lab => report::<lab::report::Lab>(),
        Kind::Measure => report::<measure::report::Measurement>(),
        Kind::MeasureCompare => report::<measure::report::Comparison>(),
        Kind::MeasureLeakage => report::<measure::report::Leakage>(),
        Kind::Algorithms => report::<algorithms::report::AlgorithmsReport>(),
        Kind::Programs => report::<programs::report::Programs>(),
        Kind::Learn => report::<learn::LearnReport>(),
    };
    emit::json(&schema).map(|()| Status::Done)
}

fn report<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().for_serialize().into_generator().into_root_schema_for::<T>()
}

/// A flag as a key, with hyphens or with underscores. Its value is parsed as the flag's argument is.
fn flag(name: &str, help: &str, is_switch: bool) -> [(String, Value); 2] {
    let types = if is_switch { json!(["boolean", "string", "array"]) } else { json!(["string", "number", "array"]) };
    [name.into(), name.replace('-', "_")].map(|name| (name, json!({ "description": help.trim(), "type": types })))
}

fn scenario(keys: impl Iterator<Item = Key>) -> Map<String, Value> {
    keys.flat_map(|key| flag(key.name(), key.declaration().help, key.declaration().syntax == Syntax::Switch)).collect()
}

fn table(properties: Map<String, Value>, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn file(title: &str, version_key: &str, tables: [(&str, Value); 2]) -> Schema {
    let keys = [(version_key, json!({ "const": 1 }))].into_iter().chain(tables);
    json_schema!({
        "$schema": SchemaSettings::draft07().meta_schema,
        "title": title,
        "type": "object",
        "properties": Map::from_iter(keys.map(|(key, value)| (key.into(), value))),
        "required": [version_key],
        "additionalProperties": false,
    })
}

fn settings_file() -> Schema {
    let gate = analyze::GateFlags::augment_args(Command::new("gate"));
    let gate = gate.get_arguments().flat_map(|it| {
        let help = it.get_help().map(ToString::to_string).unwrap_or_default();
        flag(it.get_long().unwrap_or_default(), &help, it.is_require_equals_set())
    });
    let tables = [("scenario", table(scenario(Key::ALL.iter().copied()), &[])), ("gate", table(gate.collect(), &[]))];
    file("Settings", "config_version", tables)
}

fn estate_file() -> Schema {
    let own = |keys: &[(&str, &[&str], &str)]| {
        Map::from_iter(
            keys.iter().map(|&(key, types, help)| (key.into(), json!({ "description": help, "type": types }))),
        )
    };
    let mut link = scenario(Key::ALL.iter().copied().filter(|key| !Estate::RESERVED.contains(key)));
    link.extend(own(&Estate::LINK_KEYS));
    let list = |items: Value| json!({ "type": "array", "items": items });
    let tables = [
        ("service", list(table(own(&Estate::SERVICE_KEYS), &["name", "program"]))),
        ("link", list(table(link, &["from", "to"]))),
    ];
    file("Estate", "estate_version", tables)
}
