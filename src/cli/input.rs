//! Reading the files that arguments name.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use crate::{
    chain::Chain,
    error::{Error, Result},
    units::Bytes,
};

/// The most that a chain, staple, profile or password file may hold.
const FILE_LIMIT: Bytes = Bytes(16 << 20);

/// The content of a small file; `-` is standard input.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let read = if path == Path::new("-") {
        io::stdin().lock().take(FILE_LIMIT.0 + 1).read_to_end(&mut content)
    } else {
        File::open(path).and_then(|file| file.take(FILE_LIMIT.0 + 1).read_to_end(&mut content))
    };
    read.map_err(|error| Error::from(error).at(path.display()))?;
    if Bytes::of(&content) > FILE_LIMIT {
        return Err(Error::limit(format!("larger than the limit of {FILE_LIMIT}")).at(path.display()));
    }
    Ok(content)
}

/// Reads chain files, with the password for those that need one.
#[derive(Clone, Debug, Default)]
pub(super) struct ChainReader {
    password: Option<String>,
}

impl ChainReader {
    pub(super) fn new(password_file: Option<&Path>) -> Result<Self> {
        let password = password_file.map(read).transpose()?;
        Ok(Self { password: password.map(|content| String::from_utf8_lossy(&content).into_owned()) })
    }

    pub(super) fn chain(&self, path: &Path) -> Result<Chain> {
        Chain::parse(&read(path)?, self.password.as_deref()).map_err(|error| error.at(path.display()))
    }

    /// `--staple`: a DER OCSP response from a file, seeded filler for a size, nothing for `none`.
    pub(super) fn staple(&self, _argument: &str) -> Result<Vec<u8>> {
        todo!()
    }

    /// `--ca-list`: the lengths of the subject names in a bundle, or a count of typical names.
    pub(super) fn ca_names(&self, _argument: &str) -> Result<Vec<Bytes>> {
        todo!()
    }
}
