//! Trials beside ns-3, and on two threads.

use std::{path::Path, process::Command};

use crate::timing::{certflight, command_time, fastest, row};

const NS3_TRIALS: u32 = 2_000;

pub fn run() {
    let [reusing, engine] = [rate(20_000_000, "1", &[]), rate(2_000_000, "1", &["--no-reuse"])];
    row("ML-DSA-65 handshakes a second at 5% loss, one thread", format!("{reusing:.0}"));
    row("the same, running the engine for every trial", format!("{engine:.0}"));
    row("two threads to one", format!("{:.2}x", rate(20_000_000, "2", &[]) / reusing));
    match ns3_rate() {
        Ok(ns3) => {
            row("ns-3, the same bytes and path", format!("{ns3:.0}"));
            row("to ns-3", format!("{:.0}x", reusing / ns3));
            row("the engine alone to ns-3", format!("{:.0}x", engine / ns3));
        }
        Err(reason) => row("ns-3", format!("not run: {reason}")),
    }
}

/// Trials a second, with the start of the process counted in.
fn rate(trials: u32, threads: &str, more: &[&str]) -> f64 {
    let mut command = certflight(&["sweep", "chains/mldsa65.pem", "--rtt", "100ms", "--loss", "5%"]);
    command.args(["--trials", &trials.to_string(), "--threads", threads]).args(more);
    f64::from(trials) / command_time(3, &mut command).as_secs_f64()
}

/// The time of an empty run is taken off, so that ns-3 is not charged for loading its libraries.
fn ns3_rate() -> Result<f64, &'static str> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/speed/ns3.cc");
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ns3");
    let libraries = ["core", "network", "internet", "point-to-point"].map(|name| format!("-lns3-{name}"));
    let built =
        Command::new("g++").args(["-O2", "-std=c++17"]).arg(source).arg("-o").arg(&program).args(libraries).output();
    if !built.is_ok_and(|output| output.status.success()) {
        return Err("it needs g++, libns3-dev and libgsl-dev");
    }
    let time = |trials: u32| {
        fastest(3, || assert!(Command::new(&program).arg(trials.to_string()).status().expect("ns-3 starts").success()))
    };
    Ok(f64::from(NS3_TRIALS) / (time(NS3_TRIALS) - time(0)).as_secs_f64())
}
