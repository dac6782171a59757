//! Scripts that run real programs in namespaces of their own. Whatever a script starts ends with it.

use std::{env, path::Path, process::Command};

use tempfile::TempDir;

use crate::needs::Need;

const PRELUDE: &str = include_str!("namespace/prelude.sh");

fn unshare() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    command
}

pub fn need() -> Need<()> {
    let works = unshare().args(["ip", "link", "set", "lo", "up"]).output().is_ok_and(|output| output.status.success());
    works.then_some(()).ok_or_else(|| "needs ip and namespaces".into())
}

/// A folder that is also the `HOME` of the scripts that run in it.
pub struct Folder(TempDir);

impl Folder {
    /// With a chain from `certflight build` for each name and `--alg`.
    pub fn with_chains(chains: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, algorithms) in chains {
            crate::common::text(&["build", "--alg", algorithms, "--out", &folder.path(name)]);
        }
        folder
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// The standard output of a script that must succeed. It has the functions of `prelude.sh`, and the binary under test.
    pub fn run(&self, script: &str) -> String {
        let own = Path::new(env!("CARGO_BIN_EXE_certflight")).parent().unwrap().display();
        let mut command = unshare();
        command.args(["timeout", "300", "bash", "-c", &format!("{PRELUDE}\n{script}")]).current_dir(&self.0);
        command.env("PATH", format!("{own}:{}", env::var("PATH").unwrap_or_default())).env("HOME", self.0.path());
        let output = command.env("TESTS", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/external")).output().unwrap();
        let [out, error] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text).into_owned());
        assert!(output.status.success(), "{script}\n{out}\n{error}");
        out
    }
}
