//! Why a handshake is slow or fails, and what would help.

mod change;
mod code;
mod fix;
pub(crate) mod observed;
pub(crate) mod predicted;
pub(crate) mod rules;
mod stall;

pub(crate) use change::{Actor, Change, Proposal};
pub(crate) use code::{Code, Finding, Severity};
pub(crate) use fix::Fix;
pub(crate) use stall::{is_stall, removal, smallest_window};
