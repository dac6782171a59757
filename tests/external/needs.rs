//! What a test needs of the machine, and skipping it where that is missing.

use std::{env, path::PathBuf, process::Command};

use libtest_mimic::Trial;

/// Something that the machine has, or the reason why not.
pub type Need<T> = Result<T, String>;

/// A test that runs with what it needs, and is otherwise ignored with the reason.
pub fn test<T: Clone + Send + 'static>(name: &str, need: &Need<T>, body: fn(T)) -> Trial {
    let need = need.clone();
    let excuse = need.clone().err().filter(|_| env::var_os("CERTFLIGHT_REQUIRE_TOOLS").is_none());
    let trial = Trial::test(name, move || Ok(need.map(body)?));
    match excuse {
        Some(reason) => trial.with_kind(reason).with_ignored_flag(true),
        None => trial,
    }
}

/// The first program of that name on PATH.
pub fn program(name: &str) -> Need<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file());
    found.ok_or_else(|| format!("needs {name}"))
}

pub fn all(names: &[&str]) -> Need<()> {
    names.iter().try_for_each(|name| program(name).map(drop))
}

/// An `openssl` that knows ML-DSA.
pub fn openssl() -> Need<PathBuf> {
    let openssl = program("openssl")?;
    let listed = Command::new(&openssl).args(["list", "-signature-algorithms"]).output();
    let has_ml_dsa = listed.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains("ML-DSA-65"));
    has_ml_dsa.then_some(openssl).ok_or_else(|| "needs OpenSSL 3.5 or later".into())
}

/// The folder in which `catalogue.sh` keeps its programs, if it has installed these entries.
pub fn catalogue(entries: &[&str]) -> Need<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let has = |cache: &PathBuf| entries.iter().all(|it| cache.join("certflight-programs/installed").join(it).exists());
    cache.filter(has).ok_or_else(|| format!("needs programs/learn/catalogue.sh install {}", entries.join(" ")))
}
