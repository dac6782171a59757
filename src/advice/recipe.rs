//! Who makes a change, and the real setting that makes it.

use serde::Serialize;

use crate::text::named_enum;

named_enum! {
    /// Who must act.
    Actor {
        /// Whoever runs the server.
        Operator = "you",
        Ca = "your CA",
        Clients = "clients",
    }
}

/// A change as one piece of software takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Recipe {
    pub(crate) software: &'static str,
    pub(crate) setting: String,
}
