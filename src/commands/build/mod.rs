//! The `build` command.

pub(crate) mod view;

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Status, emit,
    new_file::{self, NewFile, StagedFile},
};
use crate::{
    base::error::{Error, Result},
    output::Medium,
    pki::issue::Target,
    tasks::{build, build::Built},
};

const FILES: [&str; 3] = ["chain.pem", "root.pem", "leaf.key"];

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
        new_files(&arguments.out, arguments.force)?;
    } else if arguments.out.exists() {
        return Err(Error::usage("this is a file: --out names a folder").at(arguments.out.display()));
    } else if let Some(parent) = std::path::absolute(&arguments.out)?.ancestors().find(|folder| folder.exists()) {
        new_file::check_writable(parent, &arguments.out)?;
    }
    let mut built = build::build(&arguments.specification())?;
    built.report.files = write(&built, &arguments.out, arguments.force)?;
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
}

fn new_files(folder: &Path, force: bool) -> Result<Vec<NewFile>> {
    FILES.iter().map(|name| NewFile::at(&folder.join(name), force)).collect()
}

/// Writes every file or none, and returns their paths.
fn write(built: &Built, folder: &Path, force: bool) -> Result<Vec<String>> {
    fs::create_dir_all(folder).map_err(|error| Error::from(error).at(folder.display()))?;
    let paths = FILES.map(|name| folder.join(name));
    if let [.., key] = &paths
        && built.leaf_key.is_none()
        && key.exists()
    {
        return Err(Error::usage("a size-only leaf has no key to replace this one: remove it first").at(key.display()));
    }
    let contents =
        [(&built.chain, 0o666), (&built.root, 0o666)].into_iter().chain(built.leaf_key.iter().map(|key| (key, 0o600)));
    let files = new_files(folder, force)?.into_iter().zip(contents);
    let staged = files.map(|(file, (text, mode))| file.stage(text.as_bytes(), mode)).collect::<Result<Vec<_>>>()?;
    let written = paths.iter().take(staged.len()).map(|path| path.display().to_string()).collect();
    staged.into_iter().try_for_each(StagedFile::commit).map(|()| written)
}
