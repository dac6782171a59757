//! What `programs` reports.

use serde::Serialize;

use crate::{
    model::network::{QuicStack, Side},
    pki::algorithm::{Group, Signature},
    tasks::Versions,
    tls::{
        Stack,
        program::{Catalogue, Condition, Facts, Program},
    },
};

#[derive(Serialize)]
pub(super) struct Programs {
    #[serde(flatten)]
    versions: Versions,
    pub(super) programs: Vec<ProgramRow>,
}

#[derive(Serialize)]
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
    /// Whether a capture backs its own facts.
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
        let mut names = name.map_or_else(
            || catalogue.descriptions().iter().map(|it| it.spelling()).collect(),
            |name| vec![name.into()],
        );
        names.sort();
        names.dedup();
        let row = |name: String| catalogue.find(&name).map(|program| ProgramRow::of(name, &program));
        Ok(Self { versions: Versions::CURRENT, programs: names.into_iter().map(row).collect::<Result<_, _>>()? })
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
            post_quantum_key_exchange: usual
                .groups
                .all()
                .filter_map(Group::from_code_point)
                .any(Group::is_post_quantum),
            ml_dsa: Signature::ML_DSA_65.code_point.is_some_and(|scheme| usual.signature_schemes.contains(&scheme)),
            quic: program.behaviour(Some(Condition::Quic)).quic,
            verified: program.is_verified,
            notes: program.notes.clone(),
            facts: program.facts.to_vec(),
            stack: Stack::clone(&usual.stack),
        }
    }
}
