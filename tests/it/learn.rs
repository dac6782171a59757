//! `learn` on commands that go wrong. tests/external has the real programs.

#![cfg(target_os = "linux")]

use std::{fs, path::Path};

use crate::common::{command, refusal, words};

#[test]
fn a_command_that_hangs_crashes_or_never_connects_gets_its_output_and_leaves_nothing() {
    for (role, ending, cause) in [
        ("client", "sleep 600", "did not connect to {port} within 300 ms"),
        ("client", "kill -SEGV $$", "the command ended (signal: 11"),
        ("server", "exit 3", "the command ended (exit status: 3) and did not listen on {port}"),
        ("server", "trap '' TERM; sleep 600", "did not listen on {port} within 300 ms"),
    ] {
        let (folder, temporary) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let script = format!("setsid sleep 600 & echo $! > pid; echo said so; : {{port}} {{chain}} {{key}}; {ending}");
        let mut learn =
            command(&words("learn --name x --out x.toml --timeout 300ms", &[role, "--", "sh", "-c", &script]));
        let output = learn.current_dir(&folder).env("TMPDIR", temporary.path()).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{message}");
        assert!(message.contains(cause) && message.contains("its output: said so"), "{message}");
        let pid = fs::read_to_string(folder.path().join("pid")).unwrap();
        assert!(!Path::new("/proc").join(pid.trim()).exists(), "{ending} left a process");
        assert_eq!([&folder, &temporary].map(|it| fs::read_dir(it).unwrap().count()), [1, 0], "{ending}");
    }
}

#[test]
fn bad_usage_is_refused_before_anything_runs() {
    for (line, cause) in [
        ("client --name x --out x.toml -- true", "must hold {port}"),
        ("client --name a/b --out x.toml -- true {port}", "only letters"),
        ("client --name x --out Cargo.toml -- true {port}", "the file exists"),
        ("client --name go@1.26 --like go@1.26 --out x.toml -- true {port}", "is like itself"),
        ("server --name x --out x.toml --listen 127.0.0.1:0", "--listen is for a client"),
    ] {
        assert!(refusal(&words(&format!("learn {line}"), &[])).contains(cause), "{line}");
    }
}
