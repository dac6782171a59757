//! Reading the files that arguments name.

use std::{
    fmt,
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use walkdir::WalkDir;

use crate::{
    chain::{Chain, ber, decode_text},
    error::{Error, Result},
    issue::{filler, seeded},
    probe::Address,
    text::{printable, thousands},
    units::Bytes,
};

/// What a Certificate entry's extensions can hold, less the headers of status_request (RFC 8446, 4.4.2.1).
const STAPLE_LIMIT: Bytes = Bytes(65_535 - 8);
/// The mean length of the subject names of the 144 roots in Debian's bundle.
const TYPICAL_CA_NAME: Bytes = Bytes(101);
const CA_COUNT_LIMIT: u64 = 10_000;

/// The most that a chain, staple, profile or password file may hold.
const FILE_LIMIT: Bytes = Bytes(16 << 20);

/// The content of a small file; `-` is standard input.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let read = if path == Path::new("-") {
        static IS_TAKEN: AtomicBool = AtomicBool::new(false);
        if IS_TAKEN.swap(true, Ordering::Relaxed) {
            return Err(Error::usage("- is named twice, and standard input can be read only once"));
        }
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

/// Where one chain comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// `-` is standard input.
    File(PathBuf),
    Server(Address),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Server(address) => address.fmt(f),
        }
    }
}

/// What `CHAIN` arguments stand for. A file that exists is never taken for a server.
pub(super) fn sources(arguments: &[PathBuf]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for path in arguments {
        match path.to_str().and_then(Address::parse) {
            Some(address) if path.symlink_metadata().is_err() => sources.push(Source::Server(address)),
            _ if path.is_dir() && path != Path::new("-") => {
                sources.extend(files_in(path)?.into_iter().map(Source::File))
            }
            _ => sources.push(Source::File(path.clone())),
        }
    }
    Ok(sources)
}

/// Refuses an `output` that is among the `sources`, as a file in one of their folders may be.
pub(super) fn spare(sources: &[Source], output: &Path) -> Result<()> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    let is_target = |it: &Source| matches!(it, Source::File(path) if path.canonicalize().is_ok_and(|it| it == target));
    if sources.iter().any(is_target) {
        return Err(Error::usage("this file is also an input: name one outside the folder").at(output.display()));
    }
    Ok(())
}

/// The files under a folder, by name. Hidden ones are left out: a mounted Secret repeats itself in `..data`.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let visible =
        walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let files: Vec<PathBuf> = visible
        .filter_map(|entry| match entry {
            Ok(entry) => entry.file_type().is_file().then(|| entry.into_path()),
            Err(error) if error.loop_ancestor().is_some() => None,
            // Reading it fails in turn, and is then reported among the rest.
            Err(error) => error.path().map(PathBuf::from),
        })
        .collect();
    if files.is_empty() {
        return Err(Error::input("the folder holds no files").at(folder.display()));
    }
    Ok(files)
}

/// Reads chain files, with the password for those that need one. It has no `Debug`, which would show that.
#[derive(Clone, Default)]
pub(super) struct ChainReader {
    password: Option<String>,
    /// The user is asked once, however many files need a password.
    typed: Arc<OnceLock<Result<String>>>,
}

impl ChainReader {
    /// The password is the first line of its file.
    pub(super) fn new(password_file: Option<&Path>) -> Result<Self> {
        let first_line = |content: Vec<u8>| decode_text(&content).lines().next().unwrap_or("").into();
        Ok(Self { password: password_file.map(read).transpose()?.map(first_line), ..Self::default() })
    }

    pub(super) fn chain(&self, path: &Path) -> Result<Chain> {
        let chain = Chain::parse_asking(&read(path)?, self.password.as_deref(), &|| self.ask(path));
        chain.map_err(|error| error.at(path.display()))
    }

    fn ask(&self, path: &Path) -> Result<Option<String>> {
        let has_user = io::stderr().is_terminal() && (io::stdin().is_terminal() || path == Path::new("-"));
        let prompt = format!("Password for {}: ", printable(&path.to_string_lossy()));
        has_user.then(|| self.typed.get_or_init(|| Ok(rpassword::prompt_password(prompt)?)).clone()).transpose()
    }

    /// `--staple`: a DER OCSP response from a file, seeded filler for a size, nothing for `none`.
    pub(super) fn staple(&self, argument: &str) -> Result<Vec<u8>> {
        let too_large = || Error::limit(format!("a staple can have at most {STAPLE_LIMIT}")).at(argument);
        let staple = match argument.parse::<Bytes>() {
            Ok(size) if size > STAPLE_LIMIT => return Err(too_large()),
            Ok(size) => filler(size, &mut seeded(&[b"staple"])),
            Err(_) if argument == "none" => Vec::new(),
            Err(_) => ocsp_response(Path::new(argument))?,
        };
        if Bytes::of(&staple) > STAPLE_LIMIT { Err(too_large()) } else { Ok(staple) }
    }

    /// `--ca-list`: the lengths of the subject names in a bundle, or a count of typical names.
    pub(super) fn ca_names(&self, argument: &str) -> Result<Vec<Bytes>> {
        match argument.parse::<u64>() {
            Ok(count) if count <= CA_COUNT_LIMIT => Ok(vec![TYPICAL_CA_NAME; count as usize]),
            Ok(_) => Err(Error::limit(format!("--ca-list counts at most {} names", thousands(CA_COUNT_LIMIT)))),
            Err(_) if argument == "none" => Ok(Vec::new()),
            Err(_) => {
                // OpenSSL's `SSL_load_client_CA_file` lists a name once, however many certificates have it.
                let (bundle, mut seen) = (self.chain(Path::new(argument))?, rustc_hash::FxHashSet::default());
                let names = bundle.certificates().iter().map(|certificate| certificate.subject_der());
                Ok(names.filter(|&name| seen.insert(name)).map(Bytes::of).collect())
            }
        }
    }
}

/// A response begins with its status (RFC 6960, 4.2.1).
fn ocsp_response(path: &Path) -> Result<Vec<u8>> {
    let content = read(path)?;
    let response = ber::Element::first(&content).ok().filter(|response| response.tag == ber::SEQUENCE);
    match response.filter(|response| response.child(0).is_some_and(|status| status.tag == ber::ENUMERATED)) {
        Some(response) => Ok(response.bytes().into()),
        None => Err(Error::input("it is not a whole OCSP response in DER, as `openssl ocsp -respout` writes")
            .at(path.display())),
    }
}
