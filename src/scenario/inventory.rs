//! The chains that a file or a folder serves: certbot's tree, a mounted Secret, a Kubernetes export.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::Files;
use crate::{
    base::error::{Error, Result},
    pki::chain::{self, Chain},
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

/// What a path holds.
#[derive(Default)]
pub(crate) struct Inventory {
    pub(crate) served: Vec<Stored>,
    /// Keys, other files, and parts of a chain that stands beside them.
    pub(crate) skipped: usize,
}

/// A stored chain with what tells whether it is served.
struct Candidate {
    stored: Stored,
    /// Of each certificate. Empty if the file is damaged.
    fingerprints: BTreeSet<u64>,
    is_ca: bool,
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)?;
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
            return Ok(Inventory { served: self.chains_in(path, true), skipped: 0 });
        }
        let paths = files_in(path)?;
        let candidates: Vec<Vec<Candidate>> = paths.par_iter().map(|path| self.candidates(path)).collect();
        let mut skipped = candidates.iter().filter(|found| found.is_empty()).count();
        let candidates: Vec<Candidate> = candidates.into_iter().flatten().collect();

        let mut holders: BTreeMap<(Option<&Path>, u64), Vec<&Candidate>> = BTreeMap::new();
        let mut serving = BTreeSet::new();
        for candidate in &candidates {
            let folder = candidate.stored.path.parent();
            candidate.fingerprints.iter().for_each(|&it| holders.entry((folder, it)).or_default().push(candidate));
            serving.extend((!candidate.is_ca && !candidate.fingerprints.is_empty()).then_some(folder));
        }
        let is_part = |it: &Candidate| {
            let folder = it.stored.path.parent();
            let rarest = it.fingerprints.iter().map(|&own| &holders[&(folder, own)]).min_by_key(|others| others.len());
            let is_within = |other: &&Candidate| {
                other.fingerprints.len() > it.fingerprints.len() && other.fingerprints.is_superset(&it.fingerprints)
            };
            it.stored.secret.is_none()
                && (it.is_ca && serving.contains(&folder) || rarest.is_some_and(|others| others.iter().any(is_within)))
        };
        let served: Vec<Stored> = candidates.iter().filter(|it| !is_part(it)).map(|it| it.stored.clone()).collect();
        skipped += candidates.len() - served.len();
        if served.is_empty() {
            return Err(Error::input("no file in the folder holds a certificate").at(path.display()));
        }
        Ok(Inventory { served, skipped })
    }

    fn chains_in(&self, path: &Path, is_named: bool) -> Vec<Stored> {
        let stored = |secret, chain| Stored { path: path.into(), secret, chain: Some(chain) };
        let content = match self.read(path) {
            Ok(content) => content,
            Err(error) => return vec![stored(None, Err(error))],
        };
        if let Some(secrets) = chain::secrets(&content) {
            let read = |(name, value): (String, String)| {
                let chain = Chain::parse(value.as_bytes(), None)
                    .map_err(|error| error.at(format_args!("{}#{name}", path.display())));
                stored(Some(name), chain)
            };
            return secrets.into_iter().map(read).collect();
        }
        let should_be_chain =
            path.extension().is_some_and(|own| CHAIN_ENDINGS.iter().any(|it| own.eq_ignore_ascii_case(it)));
        match self.find_chain(path, &content) {
            Ok(Err(none)) if !is_named && (none.is_recognized || !should_be_chain) => Vec::new(),
            found => vec![stored(None, found.and_then(|found| found.map_err(|none| none.error.at(path.display()))))],
        }
    }

    fn candidates(&self, path: &Path) -> Vec<Candidate> {
        let candidate = |mut stored: Stored| {
            let chain = stored.chain.as_ref().and_then(|chain| chain.as_ref().ok());
            let fingerprint = |der: &[u8]| {
                let mut hasher = DefaultHasher::new();
                der.hash(&mut hasher);
                hasher.finish()
            };
            let fingerprints =
                chain.iter().flat_map(|chain| chain.certificates()).map(|it| fingerprint(it.der())).collect();
            // A server may well have a self-signed certificate that calls itself a CA. It then has names.
            let is_ca = chain.is_some_and(|chain| chain.leaf().is_ca() && chain.leaf().san_count() == 0);
            let is_of_a_whole_file = stored.secret.is_none();
            stored.chain.take_if(|chain| chain.is_ok() && is_of_a_whole_file);
            Candidate { stored, fingerprints, is_ca }
        };
        self.chains_in(path, false).into_iter().map(candidate).collect()
    }
}

/// The files under a folder, by name and each once. Hidden ones are left out: a mounted Secret repeats itself in
/// `..data`. So is certbot's `archive`, whose current files `live` links to.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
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
