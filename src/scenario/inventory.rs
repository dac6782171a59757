//! The chains that a file or a folder serves: certbot's tree, a mounted Secret, a Kubernetes export.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use walkdir::{DirEntry, WalkDir};

use super::{Files, files::FILE_LIMIT, shown};
use crate::{
    base::{
        error::{Error, Result},
        text::named_enum,
    },
    pki::chain::{self, Certificate, Chain},
};

/// A file with one of these endings is damaged if nothing of a PKI is in it.
const CHAIN_ENDINGS: [&str; 9] = ["pem", "crt", "cer", "der", "p7b", "p7c", "p12", "pfx", "jks"];

/// One chain on disk.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(crate) path: PathBuf,
    /// Its name, where the file holds several.
    secret: Option<String>,
    /// A folder may be too large to keep, so its files are read again.
    chain: Option<Result<Chain>>,
}

named_enum! {
    /// Why something in a folder gets no row.
    Skip {
        Authority = "authority",
        Part = "part-of-a-chain",
        TooLarge = "too-large",
        NoChain = "no-chain",
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Skipped {
    pub(crate) source: String,
    pub(crate) reason: Skip,
}

/// What a path holds.
#[derive(Default)]
pub(crate) struct Inventory {
    pub(crate) served: Vec<Stored>,
    pub(crate) skipped: Vec<Skipped>,
}

/// A stored chain with what tells whether it is served. Certificates and names are kept as hashes.
struct Candidate {
    stored: Stored,
    /// Empty if the file is damaged.
    certificates: BTreeSet<u64>,
    leaf: Option<u64>,
    /// The names of the other certificates that issued these.
    issuers: Vec<u64>,
    role: Role,
}

enum Role {
    Server,
    Authority,
    /// It calls itself a CA and has no names, as `openssl req -x509` makes both roots and servers. With its name.
    Either(u64),
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        shown(&self.path).fmt(f)?;
        self.secret.iter().try_for_each(|name| write!(f, "#{name}"))
    }
}

impl Files {
    pub(crate) fn stored_chain(&self, stored: &Stored) -> Result<Chain> {
        stored.chain.clone().unwrap_or_else(|| self.chain(&stored.path))
    }

    /// A file that is named is never skipped. `-` is standard input.
    pub(crate) fn inventory(&self, path: &Path) -> Result<Inventory> {
        if !path.is_dir() || path == Path::new("-") {
            return Ok(Inventory { served: self.chains_in(path, true), skipped: Vec::new() });
        }
        let paths = files_in(path)?;
        let found: Vec<_> = paths.par_iter().map(|path| self.candidates(path)).collect();
        let (mut inventory, mut candidates) = (Inventory::default(), Vec::new());
        for (path, found) in paths.iter().zip(found) {
            match found {
                Ok(found) => candidates.extend(found),
                Err(reason) => inventory.skipped.push(Skipped { source: path.display().to_string(), reason }),
            }
        }
        for (candidate, reason) in candidates.iter().zip(reasons_to_skip(&candidates)) {
            match reason {
                Some(reason) => inventory.skipped.push(Skipped { source: candidate.stored.to_string(), reason }),
                None => inventory.served.push(candidate.stored.clone()),
            }
        }
        if inventory.served.is_empty() {
            return Err(Error::input("no file in the folder holds a certificate").at(path.display()));
        }
        Ok(inventory)
    }

    fn chains_in(&self, path: &Path, is_named: bool) -> Vec<Stored> {
        let stored = |secret, chain| Stored { path: path.into(), secret, chain: Some(chain) };
        let read = |content: Vec<u8>| {
            if let Some(secrets) = chain::secrets(&content).map_err(|error| error.at(path.display()))? {
                let read = |(name, value): (String, String)| {
                    let chain = Chain::parse(value.as_bytes(), None)
                        .map_err(|error| error.at(format_args!("{}#{name}", path.display())));
                    stored(Some(name), chain)
                };
                return Ok(Some(secrets.into_iter().map(read).collect()));
            }
            match self.find_chain(path, &content)? {
                Ok(chain) => Ok(Some(vec![stored(None, Ok(chain))])),
                Err(none) if !is_named && none.is_recognized => Ok(Some(Vec::new())),
                Err(_) if !is_named && !has_ending(path, &CHAIN_ENDINGS) => Ok(None),
                Err(none) => Err(none.error.at(path.display())),
            }
        };
        let found =
            self.peek(path, FILE_LIMIT).and_then(read).unwrap_or_else(|error| Some(vec![stored(None, Err(error))]));
        // A key counts too, and a page that an earlier run wrote into the folder does not.
        found.inspect(|_| self.note_input(path)).unwrap_or_default()
    }

    fn candidates(&self, path: &Path) -> std::result::Result<Vec<Candidate>, Skip> {
        let is_too_large = path.metadata().is_ok_and(|it| it.len() > FILE_LIMIT.0);
        if is_log(path) {
            return Err(Skip::NoChain);
        } else if is_too_large && !has_ending(path, &CHAIN_ENDINGS) && !has_ending(path, &["yaml", "yml"]) {
            return Err(Skip::TooLarge);
        }
        let found = Vec::from_iter(self.chains_in(path, false).into_iter().map(Candidate::of));
        if found.is_empty() { Err(Skip::NoChain) } else { Ok(found) }
    }
}

impl Candidate {
    fn of(mut stored: Stored) -> Self {
        let hash = |bytes: &[u8]| BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes);
        let chain = stored.chain.as_ref().and_then(|chain| chain.as_ref().ok());
        let (all, leaf) = (chain.map_or(&[][..], Chain::certificates), chain.map(Chain::leaf));
        let is_issued = |it: &&Certificate| !it.is_self_signed();
        let role = match leaf.filter(|leaf| leaf.is_ca() && leaf.san_count() == 0) {
            None => Role::Server,
            Some(leaf) if all.len() == 1 && leaf.is_self_signed() && leaf.may_sign_handshakes() => {
                Role::Either(hash(leaf.subject_der()))
            }
            Some(_) => Role::Authority,
        };
        let certificates = all.iter().map(|it| hash(it.der())).collect();
        let issuers = all.iter().filter(is_issued).map(|it| hash(it.issuer_der())).collect();
        let (leaf, is_of_a_whole_file) = (leaf.map(|it| hash(it.der())), stored.secret.is_none());
        stored.chain.take_if(|chain| chain.is_ok() && is_of_a_whole_file);
        Self { stored, certificates, leaf, issuers, role }
    }

    fn folder(&self) -> Option<&Path> {
        self.stored.path.parent()
    }
}

/// For each one. Where a certificate may be a server's, it is kept, so that no gate passes without it.
fn reasons_to_skip(candidates: &[Candidate]) -> Vec<Option<Skip>> {
    let issuers = BTreeSet::from_iter(candidates.iter().flat_map(|it| &it.issuers));
    let is_authority = |it: &Candidate| match it.role {
        Role::Server => false,
        Role::Authority => true,
        Role::Either(name) => issuers.contains(&name),
    };
    let serving = candidates.iter().filter(|it| it.leaf.is_some() && !is_authority(it));
    let serving = BTreeSet::from_iter(serving.map(Candidate::folder));
    let mut by_leaf: BTreeMap<_, Vec<&Candidate>> = BTreeMap::new();
    candidates.iter().for_each(|it| by_leaf.entry((it.folder(), it.leaf)).or_default().push(it));
    let reason = |it: &Candidate| {
        let is_within = |other: &&Candidate| {
            other.certificates.len() > it.certificates.len()
                && other.certificates.is_superset(&it.certificates)
                && (is_authority(it) || !is_authority(other))
        };
        match it.stored.secret {
            None if is_authority(it) && serving.contains(&it.folder()) => Some(Skip::Authority),
            None if by_leaf[&(it.folder(), it.leaf)].iter().any(is_within) => Some(Skip::Part),
            _ => None,
        }
    };
    candidates.iter().map(reason).collect()
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

/// A log may quote a client's certificate, or a part of one. Rotation adds a number or a date to its name.
fn is_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(".gz").trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
    name.ends_with(".log") || name.ends_with("_log")
}

/// The files under a folder, by name and each once. Hidden ones are left out: a mounted Secret repeats itself in
/// `..data`. So is certbot's `archive`, whose current files `live` links to.
pub(crate) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_left_out = |entry: &DirEntry| {
        let is_archive = entry.file_name() == "archive" && entry.path().with_file_name("live").is_dir();
        entry.depth() > 0 && (is_archive || entry.file_name().as_encoded_bytes().starts_with(b"."))
    };
    let walk =
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(|it| !is_left_out(it));
    let mut files: Vec<PathBuf> = walk
        .filter_map(|entry| match entry {
            Ok(entry) => entry.file_type().is_file().then(|| entry.into_path()),
            Err(error) if error.loop_ancestor().is_some() => None,
            // Reading it fails in turn, and is then reported among the rest.
            Err(error) => error.path().map(PathBuf::from),
        })
        .collect();
    let mut seen = BTreeSet::new();
    files.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    if files.is_empty() {
        return Err(Error::input("the folder holds no files").at(folder.display()));
    }
    Ok(files)
}
