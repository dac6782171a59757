//! The one error type: a kind, a cause and the place where it arose.

use std::{fmt, io, panic::AssertUnwindSafe, sync::Arc};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is impossible, or settings contradict each other.
    Usage,
    /// A file or a peer gave something that cannot be read.
    Input,
    /// The input is past one of the documented limits.
    Limit,
    /// Reading or writing failed.
    Io,
    /// This machine lacks something that the job needs.
    Environment,
}

/// A failure, with a message that names its cause. Two are equal if their kinds and messages are.
///
/// Where the system refused something, [`source`](std::error::Error::source) is its [`io::Error`].
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// It is only ever read, so a panic cannot leave it half changed.
    source: Option<Arc<AssertUnwindSafe<io::Error>>>,
}

impl Error {
    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn usage(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, cause)
    }

    pub(crate) fn input(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Input, cause)
    }

    pub(crate) fn limit(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Limit, cause)
    }

    pub(crate) fn environment(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Environment, cause)
    }

    /// Names the place: call it from the inside out, as in `.at("certificate 2").at(file)`.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        let message = cause.to_string();
        Self { kind, message, source: None }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self { kind: ErrorKind::Io, message: error.to_string(), source: Some(Arc::new(AssertUnwindSafe(error))) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.message) == (other.kind, &other.message)
    }
}

impl Eq for Error {}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.source.as_ref()?.0)
    }
}
