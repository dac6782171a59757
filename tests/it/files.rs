//! No damage to anyone's files.

#![cfg(target_os = "linux")]

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::Path,
    process::Stdio,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::common::{TempFile, command, json, refusal, text, words};

const CHAIN: &str = "chains/mldsa65.pem";

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_damaged_begin_line_refuses_the_file() {
    let whole = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(CHAIN)).unwrap();
    let (first, second) = whole.rsplit_once("-----BEGIN CERTIFICATE-----").unwrap();
    for line in [
        "-----BEGIN CERTIFCATE-----",
        "-----BEGN CERTIFICATE-----",
        "BEGIN CERTIFICATE-----",
        "-----BEGIN CERTIFICATE",
        "",
    ] {
        let file = TempFile::with(format!("{first}{line}{second}"));
        assert!(refusal(&["analyze", file.path(), "--max-round-trips", "2"]).contains("certificate 2"), "{line}");
    }
}

#[test]
fn force_keeps_a_files_mode_and_a_link_to_it() {
    let (folder, page) = (tempfile::tempdir().unwrap(), TempFile::with("old"));
    fs::set_permissions(page.path(), Permissions::from_mode(0o600)).unwrap();
    let link = folder.path().join("link.html");
    symlink(page.path(), &link).unwrap();
    text(&["analyze", "chains/p256.pem", "--force", "--html", link.to_str().unwrap()]);
    assert!(link.is_symlink() && fs::read_to_string(page.path()).unwrap().starts_with("<!doctype"));
    assert_eq!(mode(page.path()), 0o600);
}

#[test]
fn a_new_key_is_private_whatever_the_old_one_was() {
    let folder = tempfile::tempdir().unwrap();
    let (build, key) = (
        ["build", "--alg", "p256", "--force", "--out", folder.path().to_str().unwrap()],
        folder.path().join("leaf.key"),
    );
    text(&build);
    fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap();
    text(&build);
    assert_eq!(mode(key), 0o600);
}

#[test]
fn the_file_on_standard_input_is_never_replaced() {
    let chain = TempFile::with(include_str!("../../chains/p256.pem"));
    let mut analyze = command(&["analyze", "-", "--force", "--html", chain.path()]);
    assert_eq!(analyze.stdin(File::open(chain.path()).unwrap()).output().unwrap().status.code(), Some(2));
    assert_eq!(fs::read_to_string(chain.path()).unwrap(), include_str!("../../chains/p256.pem"));
}

#[test]
fn an_unwritable_output_is_refused_before_the_work() {
    // Not even root can write there, and each of these would take minutes.
    for line in [
        "sweep --loss 5% --trials 1000000000 --html /proc/report.html",
        "measure --time 10min --out /proc/here.toml",
        "build --alg slh-dsa-shake-256s --depth 8 --out /proc/new/pki",
    ] {
        assert!(refusal(&words(line, &[])).contains("cannot be written"), "{line}");
    }
}

#[test]
fn an_interrupt_during_the_write_leaves_whole_files_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let names = || fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>();
    let mut build = command(&["build", "--alg", "p256", "--out", folder.path().to_str().unwrap()]);
    let mut child = build.stdout(Stdio::null()).spawn().unwrap();
    while names().is_empty() && child.try_wait().unwrap().is_none() {}
    // It may have ended already.
    let _ = child.try_wait().unwrap().is_none().then(|| kill(Pid::from_raw(child.id() as i32), Signal::SIGINT));
    child.wait().unwrap();
    let mut left = names();
    left.sort();
    assert_eq!(left, ["chain.pem", "leaf.key", "root.pem"]);
}

#[test]
fn a_name_need_not_be_utf_8() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(OsStr::from_bytes(b"caf\xe9"));
    for (flag, content) in
        [("--ca-list", &include_bytes!("../../chains/p256.pem")[..]), ("--staple", &[0x30, 3, 0x0a, 1, 0])]
    {
        fs::write(&path, content).unwrap();
        assert!(command(&["analyze", CHAIN, "--json", flag]).arg(&path).output().unwrap().status.success(), "{flag}");
    }
}

#[test]
fn a_sweep_takes_a_range_of_staples() {
    let cells = json(&["sweep", CHAIN, "--staple", "1..2000:1000,3000"])["cells"].take();
    let sizes: Vec<u64> =
        cells.as_array().unwrap().iter().map(|cell| cell["server_flight_bytes"].as_u64().unwrap()).collect();
    assert_eq!([sizes[1] - sizes[0], sizes[2] - sizes[1]], [1_000, 1_999]);
    assert!(refusal(&["analyze", CHAIN, "--staple", "1..2000"]).contains("sweep"));
}
