//! What each ML-DSA level does to a chain's handshake: `cargo run --example compare_algorithms -- chains/rsa2048.pem`.

use std::{env, error::Error, fs, time::Duration};

use certflight::{Algorithm, Chain, Scenario, Severity, Transport, analyze};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("name a chain file")?;
    let chain = Chain::parse(&fs::read(path)?)?;
    for transport in [Transport::Tcp, Transport::Quic] {
        for algorithm in [Algorithm::ML_DSA_44, Algorithm::ML_DSA_65, Algorithm::ML_DSA_87] {
            let scenario = Scenario::default().algorithm(algorithm).transport(transport).rtt(Duration::from_millis(80));
            let analysis = analyze(&chain, &scenario)?;
            let signatures: u64 = analysis.field_sizes().iter().map(|sizes| sizes.signature_bytes).sum();
            println!("{transport:?}: {} Signatures take {signatures} B.", analysis.verdict());
            for finding in analysis.findings().iter().filter(|finding| finding.level == Severity::Error) {
                println!("  {}", finding.message);
            }
        }
    }
    Ok(())
}
