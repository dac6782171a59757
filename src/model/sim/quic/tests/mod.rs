//! QUIC's rules in short cases, and the whole model against a real implementation.

#[cfg(feature = "cli")]
mod against_quinn;
mod rules;

use crate::pki::chain::Chain;

fn chain(name: &str) -> Chain {
    let path = format!("{}/chains/{name}.pem", env!("CARGO_MANIFEST_DIR"));
    Chain::parse(&std::fs::read(path).unwrap(), None).unwrap()
}
