//! Trials beside ns-3, and on two threads.

pub fn run() {}
