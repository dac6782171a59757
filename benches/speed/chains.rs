//! Parsing and compression.

pub fn run() {}
