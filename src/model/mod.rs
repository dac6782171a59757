//! Handshakes as lengths and packets. Nothing here sees a certificate.
//!
//! A `handshake` is flights of messages, records and writes, and a `network` is the path with both hosts' transports.
//! `sim` runs one over the other and gives a `trace` of packets. A capture gives the same type, so one fold
//! (`trace::Outcome`) has the figures of both, and one `judge` compares them. `trials` runs the engine many times.

pub(crate) mod handshake;
pub(crate) mod judge;
pub(crate) mod network;
pub(crate) mod sim;
pub(crate) mod trace;
pub(crate) mod trials;
