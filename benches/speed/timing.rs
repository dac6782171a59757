//! Timing a closure or the binary.

use std::{
    fs,
    process::{Command, Stdio},
    thread,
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

/// Runs a command that must succeed, and gives its peak resident memory where `/proc` tells it.
pub fn peak_memory(command: &mut Command) -> String {
    let mut child = command.spawn().expect("the command starts");
    let mut peak: Option<u64> = None;
    loop {
        if let Some(status) = child.try_wait().expect("the command can be waited for") {
            assert!(status.success(), "{command:?} failed");
            return peak.map_or_else(|| "unknown here".into(), |kib| format!("{} MB", kib * 1_024 / 1_000_000));
        }
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = peak.max(line.and_then(|line| line.split_whitespace().next()?.parse().ok()));
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn row(what: &str, figure: impl std::fmt::Display) {
    println!("  {what:<56} {figure}");
}
