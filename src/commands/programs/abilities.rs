//! From which version each program has each ability.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::text::named_enum,
    model::network::Side,
    pki::{
        algorithm::{Signature, group_name},
        chain::KeyType,
    },
    tls::{
        accepts_leaf, can_sign, can_verify,
        dissect::Version,
        program::{Behaviour, Catalogue, Description, Program},
    },
};

named_enum! {
    /// Over TCP and with default settings, in any role.
    Ability {
        Tls13 = "TLS 1.3",
        MlKem = "ML-KEM",
        AcceptsMlDsa = "accepts ML-DSA",
        SignsMlDsa = "signs with ML-DSA",
    }
}

/// One program over all its known versions.
#[derive(Serialize, JsonSchema)]
pub(super) struct Support {
    pub(super) name: String,
    pub(super) roles: Vec<Side>,
    /// The versions that are known.
    pub(super) known: String,
    pub(super) abilities: Vec<Since>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Since {
    pub(super) ability: Ability,
    /// Whether the newest version has it. `null` if that is unknown.
    pub(super) supported: Option<bool>,
    /// The least version from which all have it. `null` if every known one does.
    pub(super) version: Option<String>,
    /// The least library that it then needs, if an older one lacks it.
    pub(super) library: Option<String>,
}

impl Ability {
    /// `None` if that is unknown, or depends on a library that the spelling leaves open.
    pub(super) fn of(self, program: &Program) -> Option<bool> {
        let alone = |program: &Program| {
            let mut roles = program.roles.iter().map(|&role| self.at(program.end(role, None)));
            if roles.clone().any(|it| it == Some(true)) { Some(true) } else { roles.try_fold(false, |_, it| it) }
        };
        alone(program).filter(|&own| program.alternatives.iter().all(|other| alone(other) == Some(own)))
    }

    fn at(self, end: &Behaviour) -> Option<bool> {
        let key = KeyType::from(Signature::ML_DSA_65);
        match self {
            Self::Tls13 => Some(end.enabled_version.min(end.highest_version) >= Version::Tls13),
            Self::MlKem => Some(end.groups.all().any(|group| group_name(group).contains("MLKEM"))),
            Self::AcceptsMlDsa => Some(accepts_leaf(end, &key)? && can_verify(end, &key)?),
            Self::SignsMlDsa => can_sign(end, &key),
        }
    }
}

impl Support {
    pub(super) fn of_all(catalogue: &Catalogue) -> Vec<Self> {
        let all = catalogue.descriptions();
        all.chunk_by(|one, other| one.name == other.name).filter_map(|versions| Self::of(catalogue, versions)).collect()
    }

    /// `versions` are from the oldest.
    fn of(catalogue: &Catalogue, versions: &[&Description]) -> Option<Self> {
        let (name, first, last) = (&versions[0].name, versions[0].first_version(), &versions.last()?.version);
        let newest = catalogue.find(name).ok().filter(|it| !it.is_generic())?;
        let roles = newest.roles.clone();
        // An ability may come with a newer library than the newest version was shipped with.
        let relinked = newest.upgrades().last().filter(|_| newest.deciding_library().is_some()).cloned();
        let since = |ability: Ability| {
            let has = |program: &&Arc<Program>| ability.of(program) == Some(true);
            let least = |earlier: &[Arc<Program>]| {
                earlier.last().filter(|oldest| !has(oldest))?;
                earlier.iter().take_while(has).last().cloned()
            };
            let library = |program: &Program| Some(program.library.as_ref()?.title.clone());
            let (supported, [versions, libraries]) = (ability.of(&newest), newest.assumed_versions());
            if let Some(rebuilt) = relinked.as_ref().filter(|it| supported == Some(false) && has(it)) {
                return Since { ability, supported: Some(true), version: None, library: library(rebuilt) };
            }
            let version = least(versions).and_then(|it| Some(it.rung_title().rsplit_once(' ')?.1.to_owned()));
            Since { ability, supported, version, library: least(libraries).and_then(|it| library(&it)) }
        };
        let known = if first == last { last.to_string() } else { format!("{first} to {last}") };
        Some(Self { name: name.clone(), roles, known, abilities: Ability::ALL.iter().copied().map(since).collect() })
    }
}
