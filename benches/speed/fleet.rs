//! Many chains beside their compressors alone.

pub fn run() {}
