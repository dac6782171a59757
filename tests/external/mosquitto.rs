//! The bytes of an MQTT connection beside a real broker's, as the kernel counts them.

use std::{path::Path, process::Command};

use libtest_mimic::Trial;

use crate::{
    common::{self, number},
    needs::{self, Need, test},
};

const TOLERANCE: f64 = 0.03;

pub fn tests() -> Vec<Trial> {
    let tools = needs::openssl().and(needs::program("mosquitto")).and(needs::program("ip")).and(namespace());
    vec![
        test("mosquitto::p256_costs_what_the_model_says", &tools, |()| compare("P-256", "X25519")),
        test("mosquitto::ml_dsa_65_costs_what_the_model_says", &tools, |()| compare("ML-DSA-65", "X25519MLKEM768")),
    ]
}

fn in_namespace() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net"]);
    command
}

fn namespace() -> Need<()> {
    let works = in_namespace().arg("true").output().is_ok_and(|output| output.status.success());
    works.then_some(()).ok_or_else(|| "needs a network namespace".into())
}

/// Mutual TLS with two chains under `algorithm`, full and resumed.
fn compare(algorithm: &str, group: &str) {
    let folder = tempfile::tempdir().unwrap();
    let [broker, device] = [("broker", "1"), ("device", "2")].map(|(name, seed)| {
        let out = folder.path().join(name).display().to_string();
        common::text(&["build", "--alg", algorithm, "--seed", seed, "--out", &out]);
        format!("{out}/chain.pem")
    });
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/external/mosquitto/connect.sh");
    let run =
        in_namespace().args(["timeout", "60", "bash"]).arg(script).arg(group).current_dir(&folder).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let real: Vec<f64> = String::from_utf8(run.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect();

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
