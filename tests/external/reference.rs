//! The reference configuration of the manual.

pub fn tests() -> Vec<libtest_mimic::Trial> {
    Vec::new()
}
