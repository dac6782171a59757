//! QUIC trials beside TCP trials, on the same chain and path.

use std::time::Duration;

use crate::timing::{certflight, command_time, row};

const TRIALS: u32 = 500_000;

pub fn run() {
    // Without reuse the engines are compared; with it, what a user waits for.
    for (chain, reuse) in [("mldsa65", false), ("p256", false), ("mldsa65", true)] {
        let [tcp, quic] = ["tcp", "quic"].map(|transport| trials_per_second(chain, transport, reuse));
        let what = format!("{chain} at 5% loss, {}", if reuse { "runs reused" } else { "every trial run" });
        row(&what, format!("{:.2} times TCP ({quic:.0} and {tcp:.0} trials a second)", quic / tcp));
    }
}

fn trials_per_second(chain: &str, transport: &str, reuse: bool) -> f64 {
    let time = |trials: u32| -> Duration {
        let (chain, trials) = (format!("chains/{chain}.pem"), trials.to_string());
        let mut command = certflight(&["sweep", &chain, "--transport", transport, "--loss", "5%", "--trials", &trials]);
        command_time(3, command.args(["--threads", "1", "--json"]).args((!reuse).then_some("--no-reuse")))
    };
    // Starting and reading the chain are no part of a trial.
    f64::from(TRIALS) / time(TRIALS).saturating_sub(time(1)).as_secs_f64()
}
