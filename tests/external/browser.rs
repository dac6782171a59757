//! The HTML reports in headless Chromium.

pub fn tests() -> Vec<libtest_mimic::Trial> {
    Vec::new()
}
