//! Timing a closure or the binary.

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

/// The least time of `runs`: the one that other work disturbed least.
pub fn fastest<T>(runs: u32, mut work: impl FnMut() -> T) -> Duration {
    let once = |_| {
        let start = Instant::now();
        std::hint::black_box(work());
        start.elapsed()
    };
    (0..runs).map(once).min().expect("at least one run")
}

/// The binary with these arguments, in the project's root, with its output thrown away.
pub fn certflight(words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_certflight"));
    command.args(words).current_dir(env!("CARGO_MANIFEST_DIR")).stdout(Stdio::null());
    command
}

/// The least time of a command that must succeed.
pub fn command_time(runs: u32, command: &mut Command) -> Duration {
    fastest(runs, || assert!(command.status().expect("the command starts").success(), "{command:?} failed"))
}

pub fn row(what: &str, figure: impl std::fmt::Display) {
    println!("  {what:<56} {figure}");
}
