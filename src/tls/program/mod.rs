//! Real clients and servers, as data.
//!
//! A program is a list of [`Facts`], each block with its source. Those of its library come first, then those of the
//! program that it is like, then its own, and a later value replaces an earlier one. What they come to is a
//! [`Behaviour`]. The built-in programs are in `programs/`, in the format that users write too.

mod captured;
mod catalogue;
mod facts;
mod limit;
#[cfg(test)]
mod tests;
mod values;

use std::{fmt, sync::Arc};

pub(crate) use catalogue::Catalogue;
pub(crate) use facts::{Behaviour, Condition, Facts};
pub(crate) use limit::{CA_LIST_LIMIT, Counts, Limit, Limited, ca_list_bytes};
pub(crate) use values::{GroupList, ListsGroups, PicksChain, Problem, Release};

use crate::model::network::Side;

/// One version of a client or server, with the library that it is linked to.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// As a flag takes it, without a version.
    pub(crate) name: String,
    /// With the version, such as `nginx 1.31`.
    pub(crate) title: String,
    pub(crate) roles: Vec<Side>,
    /// The name and the title of its library.
    pub(crate) library: Option<(String, String)>,
    /// Sentences on how the version asked for differs from the one that is known.
    pub(crate) notes: Vec<String>,
    /// The version asked for, where this one stands for it.
    pub(crate) stands_for: Option<Release>,
    /// Whether it was read from a ClientHello, which does not say what the client accepts.
    pub(crate) is_captured: bool,
    /// Whether a capture backs its own facts, and not only those of its library.
    pub(crate) is_verified: bool,
    /// In the order in which they apply.
    pub(crate) facts: Vec<Facts>,
    usual: Arc<Behaviour>,
    over_quic: Arc<Behaviour>,
    under_tls12: Arc<Behaviour>,
}

impl Program {
    pub(crate) fn behaviour(&self, condition: Option<Condition>) -> &Arc<Behaviour> {
        match condition {
            None => &self.usual,
            Some(Condition::Quic) => &self.over_quic,
            Some(Condition::Tls12) => &self.under_tls12,
        }
    }

    /// The title of its library, where that decides what it supports.
    pub(crate) fn deciding_library(&self) -> Option<&str> {
        self.library.as_ref().filter(|_| !self.usual.is_fixed).map(|(_, title)| title.as_str())
    }

    /// Whether settings for the program of that name apply to it.
    pub(crate) fn is_built_on(&self, name: &str) -> bool {
        self.name == name || self.library.as_ref().is_some_and(|(library, _)| library == name)
    }
}

impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        (&self.title, &self.library) == (&other.title, &other.library)
    }
}

/// With its deciding library: `nginx 1.31 on OpenSSL 3.6`.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.deciding_library() {
            Some(library) => write!(f, "{} on {library}", self.title),
            None => f.write_str(&self.title),
        }
    }
}
