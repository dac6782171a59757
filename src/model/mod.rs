//! model.

pub(crate) mod handshake;
pub(crate) mod judge;
pub(crate) mod network;
pub(crate) mod sim;
pub(crate) mod trace;
pub(crate) mod trials;
