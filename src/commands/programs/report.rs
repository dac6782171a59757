//! What `programs` reports.

use schemars::JsonSchema;
use serde::Serialize;

use super::abilities::{Ability, Support};
use crate::{
    model::network::{QuicStack, Side},
    pki::algorithm::Signature,
    tasks::Versions,
    tls::{
        Stack,
        program::{Catalogue, Condition, Facts, Platform, Program, Vintage},
    },
};

#[derive(Serialize, JsonSchema)]
pub(crate) struct Programs {
    #[serde(flatten)]
    versions: Versions,
    pub(super) programs: Vec<ProgramRow>,
    /// From which version each has each ability. Empty when one program is asked for, as is `platforms`.
    pub(super) support: Vec<Support>,
    pub(super) platforms: Vec<PlatformRow>,
}

/// What one release of a distribution packages.
#[derive(Serialize, JsonSchema)]
pub(super) struct PlatformRow {
    /// As it stands after the `@`.
    pub(super) name: String,
    pub(super) title: String,
    pub(super) source: String,
    /// The packages that accept an ML-DSA chain or sign with such a key, those that do not, and those that may.
    pub(super) with_ml_dsa: Vec<String>,
    pub(super) without_ml_dsa: Vec<String>,
    pub(super) unknown: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ProgramRow {
    /// As `--client` and `--server` take it.
    pub(super) name: String,
    pub(super) title: String,
    pub(super) roles: Vec<Side>,
    pub(super) library: Option<String>,
    pub(super) post_quantum_key_exchange: bool,
    /// Whether it offers ML-DSA for the peer's leaf, over TCP.
    pub(super) ml_dsa: bool,
    pub(super) quic: Option<QuicStack>,
    #[serde(skip)]
    pub(super) abilities: Vec<Option<bool>>,
    /// Whether a capture or a run of `learn` backs its own facts.
    pub(super) verified: bool,
    pub(super) notes: Vec<String>,
    /// Its library's first. A later value replaces an earlier one.
    pub(super) facts: Vec<Facts>,
    /// Its records, writes and tickets.
    pub(super) stack: Stack,
}

impl Programs {
    /// All, or the one of that `name`.
    pub(super) fn of(catalogue: &Catalogue, name: Option<&str>) -> Result<Self, String> {
        let names: Vec<String> = name.map_or_else(
            || catalogue.descriptions().iter().map(|it| it.spelling()).collect(),
            |name| vec![name.into()],
        );
        let row = |name: String| catalogue.find(&name).map(|program| ProgramRow::of(name, &program));
        let programs = names.into_iter().map(row).collect::<Result<_, _>>()?;
        let platforms = catalogue.platforms().iter().filter(|_| name.is_none());
        Ok(Self {
            versions: Versions::CURRENT,
            programs,
            support: if name.is_none() { Support::of_all(catalogue) } else { Vec::new() },
            platforms: platforms.map(|platform| PlatformRow::of(catalogue, platform)).collect(),
        })
    }
}

impl PlatformRow {
    fn of(catalogue: &Catalogue, platform: &Platform) -> Self {
        let found = |name: &String| {
            let program = catalogue.find(&format!("{name}@{}", platform.name)).ok()?;
            let is_server = program.roles[0] == Side::Server;
            let has = if is_server { Ability::SignsMlDsa } else { Ability::AcceptsMlDsa }.of(&program);
            Some((name.clone(), has.filter(|&has| program.vintage != Vintage::Older || !has)))
        };
        let all = Vec::from_iter(platform.packages.keys().filter_map(found));
        let those = |answer| all.iter().filter(|(_, has)| *has == answer).map(|(name, _)| name.clone()).collect();
        Self {
            name: platform.name.clone(),
            title: platform.title.clone(),
            source: platform.source.clone(),
            with_ml_dsa: those(Some(true)),
            without_ml_dsa: those(Some(false)),
            unknown: those(None),
        }
    }
}

impl ProgramRow {
    fn of(name: String, program: &Program) -> Self {
        let usual = program.behaviour(None);
        Self {
            name,
            title: program.title.clone(),
            roles: program.roles.clone(),
            library: program.library.as_ref().map(|it| it.title.clone()),
            post_quantum_key_exchange: Ability::MlKem.of(program) == Some(true),
            ml_dsa: Signature::ML_DSA_65.code_point.is_some_and(|scheme| usual.signature_schemes.contains(&scheme)),
            quic: program.behaviour(Some(Condition::Quic)).quic,
            abilities: Ability::ALL.iter().map(|ability| ability.of(program)).collect(),
            verified: program.is_verified,
            notes: program.notes.clone(),
            facts: program.facts.to_vec(),
            stack: Stack::clone(&usual.stack),
        }
    }
}
