//! Reading a capture beside tshark.

pub fn run() {}
