//! Runs the binary as a user would, from the project's root.

#![allow(dead_code, reason = "each test file uses a part of this")]

use std::process::{Command, Output, Stdio};

use chacha20::{
    ChaCha8Rng,
    rand_core::{Rng, SeedableRng},
};
use serde_json::Value;

pub fn command(words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_certflight"));
    command.args(words).current_dir(env!("CARGO_MANIFEST_DIR")).stdin(Stdio::null());
    command
}

pub fn run(words: &[&str]) -> Output {
    command(words).output().expect("the binary starts")
}

/// The standard output of a command that must succeed.
pub fn text(words: &[&str]) -> String {
    let output = run(words);
    assert!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("the output is UTF-8")
}

pub fn json(words: &[&str]) -> Value {
    serde_json::from_str(&text(&[words, &["--json"]].concat())).expect("the output is JSON")
}

/// The message of a command that must exit with status 2 and print no result.
pub fn refusal(words: &[&str]) -> String {
    let output = run(words);
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(2), "{words:?}: {message}");
    assert!(output.stdout.is_empty(), "{words:?} printed a result");
    message
}

/// The words of a command line without quotes, and further ones that may hold spaces.
pub fn words<'a>(line: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    line.split(' ').chain(more.iter().copied()).collect()
}

/// A file with this content, which lasts as long as the value does.
pub struct TempFile(tempfile::TempPath);

impl TempFile {
    pub fn with(content: impl AsRef<[u8]>) -> Self {
        let path = tempfile::NamedTempFile::new().expect("a temporary file").into_temp_path();
        std::fs::write(&path, content).expect("room for it");
        Self(path)
    }

    pub fn path(&self) -> &str {
        self.0.to_str().expect("its name is UTF-8")
    }
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// The line of a report that starts with `label`, with one space between its cells.
pub fn row(report: &str, label: &str) -> String {
    let line = report.lines().find(|line| line.trim_start().starts_with(label));
    line.unwrap_or_else(|| panic!("no {label} in\n{report}")).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Seeded choices.
pub struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn between(&mut self, least: u64, most: u64) -> u64 {
        least + self.0.next_u64() % (most - least + 1)
    }

    pub fn chance(&mut self, percent: u64) -> bool {
        self.between(1, 100) <= percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.between(0, choices.len() as u64 - 1) as usize]
    }
}
