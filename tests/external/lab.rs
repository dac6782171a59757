//! Handshakes through the real kernel.

pub fn tests() -> Vec<libtest_mimic::Trial> {
    Vec::new()
}
