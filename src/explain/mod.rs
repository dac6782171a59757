//! Why a handshake is slow or fails, and what would help.
//!
//! `code.rs` lists all that can be found, and `change` all that can be done about it. `predicted` finds both for a plan,
//! by running the engine again without each obstacle. `observed` reads them off a capture's packets. A finding that both
//! can have gets its one rule in `rules`.

mod change;
mod code;
mod fix;
pub(crate) mod observed;
pub(crate) mod predicted;
pub(crate) mod rules;
mod stall;

pub(crate) use change::{Actor, Change, Proposal, Recipe, Standing};
pub(crate) use code::{Code, Finding, Severity};
pub(crate) use fix::Fix;
pub(crate) use stall::{is_stall, removal, smallest_window};
