//! Runs the binary as a user would, from the project's root.

#![allow(dead_code, reason = "each test file uses a part of this")]

use std::process::{Command, Output, Stdio};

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

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}
