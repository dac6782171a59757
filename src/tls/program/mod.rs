//! Real clients and servers, as data.
//!
//! A program is a list of [`Facts`], each block with its source. Those of its library come first, then those of the
//! program that it is like, then its own, and a later value replaces an earlier one. What they come to is a
//! [`Behaviour`]. The built-in programs are in `programs/`, in the format that users write too.

mod captured;
mod catalogue;
mod facts;
mod limit;
mod recipe;
#[cfg(test)]
mod tests;
mod values;

use std::{fmt, sync::Arc};

pub(crate) use catalogue::Catalogue;
pub(crate) use facts::{Behaviour, Condition, Facts};
pub(crate) use limit::{CA_LIST_LIMIT, Counts, Limit, Limited, ca_list_bytes};
pub(crate) use recipe::{Directive, RecipeTemplate};
pub(crate) use values::{GroupList, ListsGroups, PicksChain, Problem, Release};

use crate::{
    base::error::{Error, Result},
    model::network::Side,
};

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
    pub(crate) facts: Arc<[Facts]>,
    usual: Arc<Behaviour>,
    over_quic: Arc<Behaviour>,
    under_tls12: Arc<Behaviour>,
    under_tls13: Arc<Behaviour>,
}

impl Program {
    pub(crate) fn behaviour(&self, condition: Option<Condition>) -> &Arc<Behaviour> {
        match condition {
            None => &self.usual,
            Some(Condition::Quic) => &self.over_quic,
            Some(Condition::Tls12) => &self.under_tls12,
            Some(Condition::Tls13) => &self.under_tls13,
        }
    }

    /// The title of its library, where that decides what it supports.
    pub(crate) fn deciding_library(&self) -> Option<&str> {
        self.library.as_ref().filter(|_| !self.usual.is_fixed).map(|(_, title)| title.as_str())
    }

    /// With `change` made under every condition.
    pub(crate) fn changed(&self, change: impl Fn(&mut Behaviour)) -> Self {
        let mut program = self.clone();
        let Self { usual, over_quic, under_tls12, under_tls13, .. } = &mut program;
        [usual, over_quic, under_tls12, under_tls13].into_iter().for_each(|behaviour| change(Arc::make_mut(behaviour)));
        program
    }

    pub(crate) fn check_role(&self, role: Side) -> Result<()> {
        let unknown =
            || Error::usage(format!("{} is not known as a {role}: `certflight programs` lists them", self.title));
        self.roles.contains(&role).then_some(()).ok_or_else(unknown)
    }

    pub(crate) fn is_generic(&self) -> bool {
        self.usual.is_generic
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
            Some(library) if self.is_generic() => write!(f, "{library} with every algorithm"),
            Some(library) => write!(f, "{} on {library}", self.title),
            None => f.write_str(&self.title),
        }
    }
}
