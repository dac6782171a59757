//! QUIC trials beside TCP trials.

pub fn run() {}
