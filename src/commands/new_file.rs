//! Files that are written whole or not at all.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::Metadata,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use tempfile::NamedTempFile;

use super::interrupt::Uninterrupted;
use crate::base::error::{Error, Result};

const ALSO_AN_INPUT: &str = "this file is also an input or another output";

/// The files that were read, behind any symbolic links. A settings file or a folder leads to some that no argument names.
static INPUTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub(super) fn note_input(path: &Path) {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner).extend(path.canonicalize());
}

fn was_read(path: &Path) -> bool {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner).contains(path)
}

/// A file that is about to be written. Make it after reading the small inputs and before the slow work, so that a bad
/// path fails early.
pub(super) struct NewFile {
    /// As the user named it.
    name: PathBuf,
    /// Behind any symbolic link, which stays.
    path: PathBuf,
    replaced: Option<Metadata>,
    force: bool,
}

impl NewFile {
    /// Refuses a path that exists, unless `force`, one that cannot be written, and one that the command also reads.
    pub(super) fn at(name: &Path, force: bool) -> Result<Self> {
        let path = name.canonicalize().unwrap_or_else(|_| name.into());
        let file = Self { name: name.into(), replaced: path.symlink_metadata().ok(), path, force };
        let fault = match &file.replaced {
            _ if name == Path::new("-") => {
                return Err(Error::usage("this output cannot go to standard output: name a file"));
            }
            Some(found) if found.is_dir() => "this is a folder: name a file",
            _ if is_named_twice(name) || was_read(&file.path) => ALSO_AN_INPUT,
            Some(_) if !force => "the file exists: add --force to replace it",
            Some(found) if found.is_symlink() => "this is a link that leads nowhere",
            Some(found) if !found.is_file() => "this is not a regular file",
            Some(found) if is_a_stream(found) => "this file is also standard input or output",
            Some(found) if found.permissions().readonly() => "the file is read-only",
            _ if !folder_of(&file.path).is_dir() => "its folder does not exist",
            _ => return check_writable(folder_of(&file.path), name).map(|()| file),
        };
        Err(Error::usage(fault).at(name.display()))
    }

    pub(super) fn write(self, content: &[u8]) -> Result<()> {
        self.stage(content, 0o666)?.commit()
    }

    /// Writes `content` beside the path, with Unix permissions of at most `mode`.
    /// Stage all files of a set before committing any.
    pub(super) fn stage(self, content: &[u8], mode: u32) -> Result<StagedFile> {
        if was_read(&self.path) {
            return Err(Error::usage(ALSO_AN_INPUT).at(self.name.display()));
        }
        let guard = Uninterrupted::begin();
        let staged = self.temporary(mode).and_then(|mut temporary| {
            temporary.write_all(content)?;
            temporary.as_file().sync_all()?;
            Ok(temporary)
        });
        Ok(StagedFile { temporary: staged.map_err(unwritable(&self.name))?, file: self, _guard: guard })
    }

    /// It gets the owner and the permissions of the file that it replaces, or else what the umask leaves.
    #[cfg(unix)]
    fn temporary(&self, mode: u32) -> io::Result<NamedTempFile> {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
        let permissions = std::fs::Permissions::from_mode(self.replaced.as_ref().map_or(mode, |old| old.mode() & mode));
        let temporary = tempfile::Builder::new().permissions(permissions.clone()).tempfile_in(folder_of(&self.path))?;
        if let Some(old) = &self.replaced {
            // Only root may give a file away.
            let _ = fchown(temporary.as_file(), Some(old.uid()), Some(old.gid()));
            temporary.as_file().set_permissions(permissions)?;
        }
        Ok(temporary)
    }

    #[cfg(not(unix))]
    fn temporary(&self, _mode: u32) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(folder_of(&self.path))
    }
}

/// Whether a file can be made in `folder`. The trial file has no name, so nothing is left behind.
pub(super) fn check_writable(folder: &Path, name: &Path) -> Result<()> {
    tempfile::tempfile_in(folder).map(drop).map_err(unwritable(name))
}

/// The error itself would name the temporary file.
fn unwritable(name: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::from(io::Error::from(error.kind())).at("cannot be written").at(name.display())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether two arguments of this command lead to the file: not even `--force` may replace an input.
fn is_named_twice(path: &Path) -> bool {
    let identity = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let names_it = |word: &OsString| {
        let value = word.to_str().and_then(|word| word.strip_prefix("--")?.split_once('='));
        identity(value.map_or(word.as_ref(), |(_, value)| value.as_ref())) == identity(path)
    };
    // The first two words are the program and the command.
    std::env::args_os().skip(2).filter(names_it).count() > 1
}

#[cfg(unix)]
fn is_a_stream(file: &Metadata) -> bool {
    use std::os::{fd::AsFd, unix::fs::MetadataExt};
    let streams = [io::stdin().as_fd().try_clone_to_owned(), io::stdout().as_fd().try_clone_to_owned()];
    let mut found = streams.into_iter().flatten().flat_map(|stream| std::fs::File::from(stream).metadata());
    found.any(|stream| (stream.dev(), stream.ino()) == (file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn is_a_stream(_: &Metadata) -> bool {
    false
}

/// A complete file under a temporary name. Dropping it removes it.
pub(super) struct StagedFile {
    temporary: NamedTempFile,
    file: NewFile,
    /// Last, so that it outlives the temporary name.
    _guard: Uninterrupted,
}

impl StagedFile {
    pub(super) fn commit(self) -> Result<()> {
        let NewFile { name, path, force, .. } = self.file;
        let moved = if force { self.temporary.persist(&path) } else { self.temporary.persist_noclobber(&path) };
        moved.map(drop).map_err(|failure| Error::from(failure.error).at(name.display()))
    }
}
