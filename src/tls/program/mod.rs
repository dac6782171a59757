//! Real clients and servers, as data.
//!
//! A program is a list of [`Facts`], each block with its source. Those of its library come first, then those of the
//! program that it is like, then its own, and a later value replaces an earlier one. What they come to is a
//! [`Behaviour`]. The built-in programs are in `programs/`, in the format that users write too.

mod captured;
mod catalogue;
mod description;
mod facts;
mod ladder;
mod limit;
mod recipe;
mod resolve;
#[cfg(test)]
mod tests;
mod values;

use std::{fmt, sync::Arc};

pub(crate) use catalogue::Catalogue;
pub(crate) use description::{Description, Platform, ProgramsFile};
pub(crate) use facts::{Behaviour, Condition, Facts};
pub(crate) use limit::{CA_LIST_LIMIT, Counts, Limit, Limited, ca_list_bytes};
pub(crate) use recipe::{Directive, RecipeTemplate};
pub(crate) use values::{
    Algorithms, GroupList, KeyForm, ListsGroups, PicksChain, Problem, Release, TwinKeys, VerifyDepth, WriteStyle,
};

use crate::{
    base::error::{Error, Result},
    model::network::{BySide, Side},
};

/// One version of a client or server, with the library that it is linked to.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// As a flag takes it, without a version.
    pub(crate) name: String,
    /// The whole of what it was found by.
    pub(crate) spelling: String,
    /// With the version, such as `nginx 1.31`.
    pub(crate) title: String,
    pub(crate) roles: Vec<Side>,
    pub(crate) library: Option<Library>,
    /// The title of the distribution whose package it is.
    pub(crate) platform: Option<String>,
    /// Sentences on how the version asked for differs from those that are known.
    pub(crate) notes: Vec<String>,
    /// The version asked for, where the title has another.
    pub(crate) stands_for: Option<Release>,
    pub(crate) vintage: Vintage,
    /// What else its spelling may mean: other libraries that it was shipped with, or the next known version.
    pub(crate) alternatives: Vec<Arc<Self>>,
    /// Whether it was read from a ClientHello, which does not say what the client accepts.
    pub(crate) is_captured: bool,
    /// Whether a capture or a run of `learn` backs its own facts, and not only those of its library.
    pub(crate) is_verified: bool,
    /// In the order in which they apply.
    pub(crate) facts: Arc<[Facts]>,
    /// In each role, under [`Condition::EACH`].
    ends: BySide<[Arc<Behaviour>; 4]>,
    /// `None` for a captured client.
    rung: Option<Arc<ladder::Rung>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Library {
    pub(crate) name: String,
    /// With the version.
    pub(crate) title: String,
}

/// How a version stands to those that are known, from the most certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Vintage {
    Known,
    Between,
    Newer,
    Older,
}

impl Program {
    /// What it does in `role`.
    pub(crate) fn end(&self, role: Side, condition: Option<Condition>) -> &Arc<Behaviour> {
        &self.ends[role][condition.map_or(0, |condition| 1 + condition as usize)]
    }

    /// The same in its first role, for facts that hold in both.
    pub(crate) fn behaviour(&self, condition: Option<Condition>) -> &Arc<Behaviour> {
        self.end(self.roles.first().copied().unwrap_or(Side::Client), condition)
    }

    /// The title of its library, where that decides what it supports.
    pub(crate) fn deciding_library(&self) -> Option<&str> {
        self.library.as_ref().filter(|_| !self.behaviour(None).has_own_library).map(|library| library.title.as_str())
    }

    /// With `change` made in every role and under every condition.
    pub(crate) fn changed(&self, change: impl Fn(&mut Behaviour)) -> Self {
        let mut program = Self { alternatives: Vec::new(), vintage: Vintage::Known, ..self.clone() };
        for side in Side::BOTH {
            program.ends[side].iter_mut().for_each(|behaviour| change(Arc::make_mut(behaviour)));
        }
        program
    }

    pub(crate) fn check_role(&self, role: Side) -> Result<()> {
        let unknown =
            || Error::usage(format!("{} is not known as a {role}: `certflight programs` lists them", self.title));
        self.roles.contains(&role).then_some(()).ok_or_else(unknown)
    }

    pub(crate) fn is_generic(&self) -> bool {
        self.behaviour(None).is_generic
    }
}

impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.vintage, it.alternatives.len());
        (&self.title, &self.library, &self.platform, key(self))
            == (&other.title, &other.library, &other.platform, key(other))
    }
}

/// With its deciding library: `nginx 1.22 on OpenSSL 3.0 (Debian 12)`.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.deciding_library() {
            Some(library) if self.is_generic() => write!(f, "{library} with every algorithm"),
            Some(library) => write!(f, "{} on {library}", self.title),
            None => f.write_str(&self.title),
        }?;
        self.platform.iter().try_for_each(|platform| write!(f, " ({platform})"))
    }
}
