//! All that touches a socket, a namespace or the clock.
//!
//! `probe` asks a real server for its chain. `lab` runs real programs through the kernel and captures them, with the
//! rustls and quinn ends from `peer`. `learn` tries a real program against those. `measure` times the cryptography on this machine.

pub(crate) mod lab;
pub(crate) mod learn;
pub(crate) mod measure;
pub(crate) mod peer;
pub(crate) mod probe;
