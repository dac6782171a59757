//! The bytes of an MQTT connection beside a real broker's.

pub fn tests() -> Vec<libtest_mimic::Trial> {
    Vec::new()
}
