//! Parsing beside x509-cert, the three compressors, and `analyze` beside the brotli call that it cannot avoid.

use std::time::Duration;

use certflight::{Chain, Scenario};

use crate::{
    fleet::{CODECS, certificate_body},
    timing::{certflight, command_time, fastest, row},
};

const RUNS: u32 = 50;
const SAMPLE: &str = "chains/mldsa65.pem";
const PEM: &[u8] = include_bytes!("../../chains/mldsa65.pem");

pub fn run() {
    let chain = Chain::parse(PEM).expect("the sample is a chain");
    let parsing = fastest(2_000, || Chain::parse(PEM));
    let peer = fastest(2_000, || x509_cert::Certificate::load_pem_chain(PEM));
    row("parsing an ML-DSA-65 chain from PEM", beside(parsing, peer, "x509-cert"));

    let body = certificate_body(&chain.certificates().map(Vec::from).collect());
    let [_, brotli, _] = CODECS.map(|(name, compress)| {
        let time = fastest(RUNS, || compress(&body));
        row(&format!("{name} on its Certificate message"), format_args!("{time:.1?}"));
        time
    });

    // A chain that was seen before is not compressed again, so each run gets its own.
    let mut unseen: Vec<Chain> = (0..RUNS).map(|number| numbered(&chain, number)).collect();
    let analyze = |chain: Chain| certflight::analyze(&chain, &Scenario::default()).expect("it is analyzed");
    let in_process = fastest(RUNS, || unseen.pop().map(analyze));
    row("analyze, in process", beside(in_process, brotli, "brotli"));
    let command = |words: &[&str]| command_time(RUNS, &mut certflight(words));
    row("certflight analyze, start to exit", beside(command(&["analyze", SAMPLE]), brotli, "brotli"));
    let projected = command(&["analyze", "chains/rsa2048.pem", "--to", "ML-DSA-65"]);
    row("the same for RSA-2048 --to ML-DSA-65: two chains", beside(projected, brotli, "brotli"));
}

/// `chain` with `number` at the end of its last signature.
fn numbered(chain: &Chain, number: u32) -> Chain {
    let mut der = chain.certificates().collect::<Vec<_>>().concat();
    *der.last_chunk_mut().expect("a signature") = number.to_be_bytes();
    Chain::parse(&der).expect("it is still a chain")
}

fn beside(time: Duration, peer: Duration, name: &str) -> String {
    format!("{time:.1?}, {:.2} times {name}", time.div_duration_f64(peer))
}
