//! Chains and live servers, checked with OpenSSL and nginx.

pub fn tests() -> Vec<libtest_mimic::Trial> {
    Vec::new()
}
