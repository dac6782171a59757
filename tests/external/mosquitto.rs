//! The bytes of an MQTT connection beside a real broker's, as the kernel counts them.

use libtest_mimic::Trial;

use crate::{
    common::{self, number},
    namespace::{self, Folder},
    needs::{self, test},
};

const TOLERANCE: f64 = 0.03;

pub fn tests() -> Vec<Trial> {
    let tools = needs::openssl().and(needs::program("mosquitto")).and(namespace::need());
    vec![
        test("mosquitto::p256_costs_what_the_model_says", &tools, |()| compare("P-256", "X25519")),
        test("mosquitto::ml_dsa_65_costs_what_the_model_says", &tools, |()| compare("ML-DSA-65", "X25519MLKEM768")),
    ]
}

/// Mutual TLS with two chains under `algorithm`, full and resumed.
fn compare(algorithm: &str, group: &str) {
    let folder = Folder::with_chains(&[]);
    let [broker, device] = [("broker", "1"), ("device", "2")].map(|(name, seed)| {
        let out = folder.path(name);
        common::text(&["build", "--alg", algorithm, "--seed", seed, "--out", &out]);
        format!("{out}/chain.pem")
    });
    let real: Vec<f64> = folder
        .run(&format!("source \"$TESTS/mosquitto/connect.sh\" {group}"))
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();

    let report = common::json(&["analyze", &broker, "--client-chain", &device, "--kex", group, "--app", "mqtt"]);
    for (kind, real) in [("full", mean(&real[0..])), ("resumed", mean(&real[1..]))] {
        let model = number(&report["connection"][kind]["ip_bytes"]);
        println!("{algorithm} with {group}, {kind}: mosquitto {real:.0} B, model {model} B");
        assert!((model - real).abs() <= TOLERANCE * real, "{kind}: mosquitto took {real} B and the model {model} B");
    }
}

/// Of every second figure. Scheduling adds or saves an ACK now and then.
fn mean(alternating: &[f64]) -> f64 {
    let figures = alternating.iter().step_by(2);
    figures.clone().sum::<f64>() / figures.count() as f64
}
