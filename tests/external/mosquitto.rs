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
        test("mosquitto::p256_costs_what_the_model_says", &tools, |()| {
            compare("X25519", &["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]);
        }),
        test("mosquitto::ml_dsa_65_costs_what_the_model_says", &tools, |()| compare("X25519MLKEM768", &["ML-DSA-65"])),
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

/// Mutual TLS with chains under this kind of key, full and resumed.
fn compare(group: &str, key: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/external/mosquitto/connect.sh");
    let run = in_namespace()
        .args(["timeout", "60", "bash"])
        .arg(script)
        .arg(group)
        .args(key)
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let real: Vec<f64> = String::from_utf8(run.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect();

    let [broker, device] =
        ["broker-chain.pem", "device-chain.pem"].map(|name| folder.path().join(name).display().to_string());
    let report = common::json(&["analyze", &broker, "--client-chain", &device, "--kex", group, "--app", "mqtt"]);
    for (kind, real) in [("full", median(&real[0..])), ("resumed", median(&real[1..]))] {
        let model = number(&report["connection"][kind]["ip_bytes"]);
        println!("{group}, {kind}: mosquitto {real} B, model {model} B");
        assert!((model - real).abs() <= TOLERANCE * real, "{kind}: mosquitto took {real} B and the model {model} B");
    }
}

/// Of every second figure. Scheduling adds or saves an ACK now and then.
fn median(alternating: &[f64]) -> f64 {
    let mut figures: Vec<f64> = alternating.iter().copied().step_by(2).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
