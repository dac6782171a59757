//! Reading the small files that arguments name.

use std::{
    ffi::OsStr,
    fs::File,
    io::{BufReader, Read},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use crate::{
    base::{
        error::{Error, Result},
        text::thousands,
        units::Bytes,
    },
    capture,
    pki::{
        chain::{Chain, Found, Roots, ber, decode_text},
        issue::{Target, filler, seeded},
    },
    scenario::device::DeviceProfile,
    tls::{
        LARGEST_STAPLE,
        compress::{Listing, Samples},
        dissect::KeyLog,
        program::{Catalogue, Program},
    },
};

/// The mean length of the subject names of the 144 roots in Debian's bundle.
const TYPICAL_CA_NAME: Bytes = Bytes(101);
const CA_COUNT_LIMIT: u64 = 10_000;
/// The most that a chain, staple, profile or password file may hold.
pub(super) const FILE_LIMIT: Bytes = Bytes(16 << 20);

/// A value that was read from a file, with the argument that named it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FromFile<T> {
    pub(crate) argument: String,
    pub(crate) value: Arc<T>,
}

/// Where the server's other chain comes from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SecondChain {
    File(FromFile<Chain>),
    /// The first one as it was given, under these algorithms.
    Reissued(Box<Target>),
    /// Takes away the one that a live server holds.
    Removed,
}

/// What a command may ask of its user. The library has none, so it never prompts or reads standard input.
#[derive(Clone, Copy)]
pub(crate) struct Terminal {
    pub(crate) standard_input: fn() -> Result<Box<dyn Read>>,
    /// The password of this file; `None` if nobody is there to type it.
    pub(crate) password: fn(&Path) -> Result<Option<String>>,
    /// Told of each file that is read, so that no output replaces it.
    pub(crate) note_input: fn(&Path),
}

/// Reads files, with the password for those that need one. It has no `Debug`, which would show that.
#[derive(Default)]
pub(crate) struct Files {
    terminal: Option<Terminal>,
    password: Option<String>,
    pub(crate) key_log: Option<PathBuf>,
    /// With the user's own programs, if there are any.
    pub(crate) catalogue: Option<Catalogue>,
    /// The user is asked once, however many files need a password.
    typed: OnceLock<Result<Option<String>>>,
}

impl<T> FromFile<T> {
    pub(crate) fn named(argument: impl ToString, value: impl Into<Arc<T>>) -> Self {
        Self { argument: argument.to_string(), value: value.into() }
    }
}

impl<T: Default> FromFile<T> {
    /// What the argument `none` stands for.
    pub(crate) fn none() -> Self {
        Self { argument: "none".into(), value: Arc::default() }
    }
}

/// The client of a capture's first handshake.
pub(crate) fn captured_client(capture: impl Read) -> Result<Program> {
    let mut first: Option<capture::Connection> = None;
    capture::read(capture, KeyLog::default(), |next| {
        let is_earlier = first.as_ref().is_none_or(|first| next.first_frame < first.first_frame);
        if is_earlier && next.tls.hello.as_ref().is_some_and(|hello| hello.whole) {
            first = Some(next);
        }
    })?;
    let hello = first.and_then(|first| first.tls.hello);
    Program::of_hello(&hello.ok_or_else(|| Error::input("it holds no whole ClientHello"))?)
}

/// An argument as a message may show it. One that is no file may be a URL that could not be read, with a password
/// before its `@` or among its parameters.
pub(crate) fn shown(argument: &Path) -> String {
    let text = argument.to_string_lossy();
    let (scheme, rest) = text.split_at(text.find("://").map_or(0, |at| at + "://".len()));
    let (user, host) = rest.rsplit_once('@').unwrap_or_default();
    if scheme.is_empty() && !user.contains(':') || argument.symlink_metadata().is_ok() {
        return text.into();
    }
    if host.is_empty() || rest.contains('=') { format!("{scheme}...") } else { format!("{scheme}...@{host}") }
}

impl Files {
    /// The password is the first line of its file.
    pub(crate) fn new(terminal: Option<Terminal>, password_file: Option<&Path>) -> Result<Self> {
        let files = Self { terminal, ..Self::default() };
        let first_line = |content: Vec<u8>| decode_text(&content).lines().next().unwrap_or("").into();
        Ok(Self { password: password_file.map(|path| files.read(path)).transpose()?.map(first_line), ..files })
    }

    /// The secrets of `--keylog`, if that is given.
    pub(crate) fn keys(&self) -> Result<KeyLog> {
        /// A million connections' secrets fit.
        const MAX_KEY_LOG: Bytes = Bytes(1 << 30);
        let Some(path) = &self.key_log else { return Ok(KeyLog::default()) };
        KeyLog::parse(&self.read_up_to(path, MAX_KEY_LOG)?).map_err(|error| error.at(path.display()))
    }

    /// Adds the programs in a user's file.
    pub(crate) fn add_programs(&mut self, path: &Path) -> Result<()> {
        let more = self.catalogue().clone().with(&self.read(path)?).map_err(|error| error.at(path.display()))?;
        self.catalogue = Some(more);
        Ok(())
    }

    pub(crate) fn catalogue(&self) -> &Catalogue {
        self.catalogue.as_ref().unwrap_or_else(|| Catalogue::built_in())
    }

    /// A program by its name, or the client of a capture's first handshake.
    pub(super) fn program(&self, argument: &OsStr) -> Result<Program> {
        let (path, spelling) = (Path::new(argument), argument.to_string_lossy());
        if self.catalogue().knows(&spelling) || !path.exists() && !spelling.contains(['/', '\\']) {
            return self.catalogue().find(&spelling).map_err(Error::usage);
        }
        self.note_input(path);
        let read = || captured_client(BufReader::new(File::open(path)?));
        read().map_err(|error| error.at(shown(path)))
    }

    pub(crate) fn note_input(&self, path: &Path) {
        self.terminal.inspect(|terminal| (terminal.note_input)(path));
    }

    /// The content of a small file; `-` is standard input.
    pub(crate) fn read(&self, path: &Path) -> Result<Vec<u8>> {
        self.read_up_to(path, FILE_LIMIT)
    }

    fn read_up_to(&self, path: &Path, limit: Bytes) -> Result<Vec<u8>> {
        self.note_input(path);
        self.peek(path, limit)
    }

    /// The same for a file that may turn out to be no input.
    pub(super) fn peek(&self, path: &Path, limit: Bytes) -> Result<Vec<u8>> {
        const NO_URL: &str = "it is no file, nor a server's URL that can be read: leave out any user and password";
        let placed = |error: std::io::Error| match shown(path) {
            name if Path::new(&name) != path && path.to_str().is_some() => Error::usage(NO_URL).at(name),
            name => Error::from(error).at(name),
        };
        let source: Box<dyn Read> = match self.terminal {
            _ if path != Path::new("-") => Box::new(File::open(path).map_err(placed)?),
            Some(terminal) => (terminal.standard_input)()?,
            None => return Err(Error::usage("the library does not read standard input: name a file")),
        };
        let mut content = Vec::new();
        source.take(limit.0 + 1).read_to_end(&mut content).map_err(placed)?;
        if Bytes::of(&content) > limit {
            return Err(Error::limit(format!("larger than the limit of {limit}")).at(path.display()));
        }
        Ok(content)
    }

    pub(crate) fn chain(&self, path: &Path) -> Result<Chain> {
        self.find_chain(path, &self.read(path)?)?.map_err(|none| none.error.at(path.display()))
    }

    /// In `content`, which is from `path`.
    pub(crate) fn find_chain(&self, path: &Path, content: &[u8]) -> Result<Found> {
        Chain::find(content, self.password.as_deref(), &|| self.ask(path)).map_err(|error| error.at(path.display()))
    }

    pub(crate) fn roots(&self, path: &Path) -> Result<Roots> {
        /// Ten thousand roots of ML-DSA-87 fit.
        const MAX_TRUST_STORE: Bytes = Bytes(128 << 20);
        let roots =
            Roots::parse(&self.read_up_to(path, MAX_TRUST_STORE)?, self.password.as_deref(), &|| self.ask(path));
        roots.map_err(|error| error.at(path.display()))
    }

    fn ask(&self, path: &Path) -> Result<Option<String>> {
        self.terminal.map_or(Ok(None), |terminal| self.typed.get_or_init(|| (terminal.password)(path)).clone())
    }

    /// A file, or else a shipped profile by its name.
    pub(crate) fn device(&self, path: &Path) -> Result<DeviceProfile> {
        let is_name =
            path != Path::new("-") && !path.exists() && path.iter().count() == 1 && path.extension().is_none();
        let profile = if is_name {
            DeviceProfile::shipped(&path.to_string_lossy())
        } else {
            DeviceProfile::parse(&self.read(path)?)
        };
        profile.map_err(|error| error.at(shown(path)))
    }

    pub(super) fn ca_bundle(&self, path: &Path) -> Result<Listing> {
        Ok(Listing::of(&self.chain(path)?))
    }

    pub(super) fn samples(&self, folder: &Path) -> Result<Samples> {
        let served = self.inventory(folder)?.served.into_iter();
        Samples::of(served.map(|stored| self.stored_chain(&stored)).collect::<Result<_>>()?)
            .map_err(|error| error.at(folder.display()))
    }

    /// `--staple`: a DER OCSP response from a file, seeded filler for a size, nothing for `none`.
    pub(super) fn staple(&self, argument: &Path) -> Result<Vec<u8>> {
        let too_large = || Error::limit(format!("a staple can have at most {LARGEST_STAPLE}")).at(argument.display());
        let staple = match argument.to_string_lossy().parse::<Bytes>() {
            Ok(size) if size > LARGEST_STAPLE => return Err(too_large()),
            Ok(size) => filler(size, &mut seeded(&[b"staple"])),
            Err(_) if argument == "none" => Vec::new(),
            Err(_) => self.ocsp_response(argument)?,
        };
        if Bytes::of(&staple) > LARGEST_STAPLE { Err(too_large()) } else { Ok(staple) }
    }

    /// `--ca-list`: the lengths of the subject names in a bundle, or a count of typical names.
    pub(super) fn ca_names(&self, argument: &Path) -> Result<Vec<Bytes>> {
        match argument.to_string_lossy().parse::<u64>() {
            Ok(count) if count <= CA_COUNT_LIMIT => Ok(vec![TYPICAL_CA_NAME; count as usize]),
            Ok(_) => Err(Error::limit(format!("--ca-list counts at most {} names", thousands(CA_COUNT_LIMIT)))),
            Err(_) if argument == "none" => Ok(Vec::new()),
            Err(_) => {
                // OpenSSL's `SSL_load_client_CA_file` lists a name once, however many certificates have it.
                let (bundle, mut seen) = (self.chain(argument)?, rustc_hash::FxHashSet::default());
                let names = bundle.certificates().iter().map(|certificate| certificate.subject_der());
                Ok(names.filter(|&name| seen.insert(name)).map(Bytes::of).collect())
            }
        }
    }

    /// A response begins with its status (RFC 6960, 4.2.1).
    fn ocsp_response(&self, path: &Path) -> Result<Vec<u8>> {
        let content = self.read(path)?;
        let response = ber::Element::first(&content).ok().filter(|response| response.tag == ber::SEQUENCE);
        match response.filter(|response| response.child(0).is_some_and(|status| status.tag == ber::ENUMERATED)) {
            Some(response) => Ok(response.bytes().into()),
            None => Err(Error::input("it is not a whole OCSP response in DER, as `openssl ocsp -respout` writes")
                .at(path.display())),
        }
    }
}
