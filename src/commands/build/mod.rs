//! The `build` command.

pub(crate) mod view;

use std::{
    fs,
    path::{Path, PathBuf},
};

use rustls::pki_types::{PrivateKeyDer, pem::PemObject};

use super::{
    Status, emit,
    new_file::{self, NewFile, StagedFile},
};
use crate::{
    base::error::{Error, Result},
    output::Medium,
    pki::issue::{Authority, Target},
    scenario::Files,
    tasks::{
        build,
        build::{Built, Kept, Relation},
    },
};

const CHAIN: &str = "chain.pem";
const ROOT: &str = "root.pem";
const LEAF_KEY: &str = "leaf.key";
const CA_KEY: &str = "ca.key";
const ROOT_KEY: &str = "root.key";
const CROSS_CERTIFICATES: [&str; 2] = ["cross.pem", "cross-reverse.pem"];

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// An algorithm, or leaf=A,ca=B,root=C for each level's key
    #[arg(long, value_name = "SPEC", default_value = "ML-DSA-65")]
    alg: Target,
    /// The folder for chain.pem (leaf first, no root), root.pem and leaf.key
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The leaf's DNS names, IP addresses or URIs such as spiffe://example.org/web, repeated or with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = build::leaf_name, default_value = build::DEFAULT_NAME)]
    name: Vec<String>,
    /// The organization in the CAs' names
    #[arg(long, value_name = "NAME", value_parser = build::organization, default_value = build::DEFAULT_ORGANIZATION)]
    organization: String,
    /// The certificates from the leaf to the root, both counted
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=16), default_value_t = 3)]
    depth: u8,
    /// Leave out the AIA, CRL and policy extensions, as a private PKI may
    #[arg(long)]
    minimal: bool,
    /// How long the chain is valid from now [default: 90; with --seed, 2025 to 2049]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    days: Option<u16>,
    /// Give the same bytes each time. Whoever knows the seed has the keys
    #[arg(long, value_name = "N", conflicts_with = "days")]
    seed: Option<u64>,
    /// Also write ca.key and root.key, for a later --issuer or --cross-sign
    #[arg(long)]
    keep_ca_keys: bool,
    /// Issue only a leaf, under the CA of this folder from an earlier build
    #[arg(long, value_name = "DIR", conflicts_with_all = ["depth", "keep_ca_keys", "cross_sign"])]
    issuer: Option<PathBuf>,
    /// Also write cross.pem, this root signed by that folder's root, and cross-reverse.pem, that root signed by this one
    #[arg(long, value_name = "DIR")]
    cross_sign: Option<PathBuf>,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    // Key generation can take seconds: refuse first, but make no folder until there is something to put in it.
    if arguments.out.is_dir() {
        arguments.new_files()?;
    } else if arguments.out.exists() {
        return Err(Error::usage("this is a file: --out names a folder").at(arguments.out.display()));
    } else if let Some(parent) = std::path::absolute(&arguments.out)?.ancestors().find(|folder| folder.exists()) {
        new_file::check_writable(parent, &arguments.out)?;
    }
    let mut built = build::build(&arguments.specification(), &arguments.relation()?)?;
    built.report.files = arguments.write(&built)?;
    if built.report.certificates.iter().any(|certificate| certificate.size_only) {
        let key = if built.leaf_key.is_none() { ", and there is no leaf.key" } else { "" };
        emit::warning(format!("size-only certificates hold random filler: the chain does not verify{key}"));
    }
    if arguments.seed.is_some() {
        emit::note("these keys follow from the seed: use them only for tests");
    }
    if arguments.json {
        emit::json(&built.report)
    } else {
        emit::document(&view::document(&built.report), Medium::Terminal)
    }?;
    Ok(Status::Done)
}

impl Arguments {
    fn specification(&self) -> build::Specification {
        build::Specification {
            target: self.alg,
            names: self.name.clone(),
            organization: self.organization.clone(),
            intermediates: self.depth - 2,
            is_web_like: !self.minimal,
            days: self.days,
            seed: self.seed,
        }
    }

    fn relation(&self) -> Result<Relation> {
        Ok(match (&self.issuer, &self.cross_sign) {
            (Some(folder), _) => Relation::Sibling(self.kept(folder, CA_KEY)?),
            (_, Some(folder)) => Relation::Crossed(self.kept(folder, ROOT_KEY)?),
            (None, None) => Relation::Unrelated,
        })
    }

    fn kept(&self, folder: &Path, key_name: &str) -> Result<Kept> {
        let (files, key_path) = (Files::default(), folder.join(key_name));
        if folder.canonicalize().is_ok_and(|folder| self.out.canonicalize().is_ok_and(|out| out == folder)) {
            return Err(Error::usage("this folder is also --out: name another").at(folder.display()));
        }
        let (chain, root) = (files.chain(&folder.join(CHAIN))?, files.chain(&folder.join(ROOT))?.leaf().clone());
        if !key_path.exists() {
            return Err(Error::input("it is missing: `build --keep-ca-keys` writes it").at(key_path.display()));
        }
        let issuer = chain.issuer_of(chain.leaf_index()).filter(|_| key_name == CA_KEY);
        let key =
            PrivateKeyDer::from_pem_slice(&files.read(&key_path)?).map_err(|_| Error::input("it holds no private key"));
        let authority =
            key.and_then(|key| Authority::new(issuer.map_or(&root, |it| &chain.certificates()[it]), key.secret_der()));
        Ok(Kept { authority: authority.map_err(|error| error.at(key_path.display()))?, chain, root })
    }

    fn file_names(&self) -> Vec<&'static str> {
        let keys = [CA_KEY, ROOT_KEY].into_iter().filter(|_| self.keep_ca_keys);
        let crossed = CROSS_CERTIFICATES.into_iter().filter(|_| self.cross_sign.is_some());
        [CHAIN, ROOT, LEAF_KEY].into_iter().chain(keys).chain(crossed).collect()
    }

    fn new_files(&self) -> Result<Vec<NewFile>> {
        self.file_names().iter().map(|name| NewFile::at(&self.out.join(name), self.force)).collect()
    }

    /// Writes every file or none, and returns their paths.
    fn write(&self, built: &Built) -> Result<Vec<String>> {
        fs::create_dir_all(&self.out).map_err(|error| Error::from(error).at(self.out.display()))?;
        let (mut staged, mut written) = (Vec::new(), Vec::new());
        for (name, file) in self.file_names().into_iter().zip(self.new_files()?) {
            let (content, mode) = match name {
                CHAIN => (Some(&built.chain), 0o666),
                ROOT => (Some(&built.root), 0o666),
                LEAF_KEY => (built.leaf_key.as_ref(), 0o600),
                CA_KEY => (built.ca_key.as_ref(), 0o600),
                ROOT_KEY => (built.root_key.as_ref(), 0o600),
                _ => (
                    built.cross_certificates.as_ref().map(|both| &both[usize::from(name != CROSS_CERTIFICATES[0])]),
                    0o666,
                ),
            };
            let path = self.out.join(name);
            if let Some(content) = content {
                staged.push(file.stage(content.as_bytes(), mode)?);
                written.push(path.display().to_string());
            } else if path.exists() {
                let cause = "a size-only certificate has no key to replace this one: remove it first";
                return Err(Error::usage(cause).at(path.display()));
            }
        }
        staged.into_iter().try_for_each(StagedFile::commit).map(|()| written)
    }
}
