//! `learn` on real programs: it must find what the catalogue says of them.

use std::{path::PathBuf, process::Command};

use libtest_mimic::Trial;
use serde_json::Value;

use crate::{
    common::json,
    namespace::{self, Folder},
    needs::{self, test},
};

pub const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/programs/learn/catalogue.sh");
/// `.ci/run` installs these.
const ENTRIES: [&str; 10] = [
    "jdk@17",
    "python@3.11",
    "python@3.13",
    "go@1.26",
    "nginx@1.22",
    "nginx@1.31",
    "haproxy@2.6",
    "postgresql@18",
    "psql@18",
    "curl@7.88",
];

pub fn tests() -> Vec<Trial> {
    let of_entry = |entry: &'static str| {
        let need = needs::catalogue(&[entry]).map(|cache| (cache, entry));
        test(&format!("catalogue::{entry}_is_as_described"), &need, |(cache, entry)| is_as_described(cache, entry))
    };
    let curl = needs::openssl().and(needs::all(&["curl"])).and(namespace::need());
    let others = [
        test("catalogue::a_program_that_differs_is_found_out", &curl, |()| a_difference()),
        test("catalogue::a_short_verification_depth_is_found", &curl, |()| a_short_depth()),
        test("catalogue::a_device_is_told_its_root_and_described", &curl, |()| a_device()),
    ];
    ENTRIES.into_iter().map(of_entry).chain(others).collect()
}

fn is_as_described(cache: PathBuf, entry: &str) {
    let mut command = Command::new(SCRIPT);
    command.args(["check", entry]).env("XDG_CACHE_HOME", cache).env("CERTFLIGHT", env!("CARGO_BIN_EXE_certflight"));
    let output = command.output().unwrap();
    assert!(output.status.success() && !output.stdout.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let report: Value = serde_json::from_str(line).unwrap();
        assert_eq!(report["differences"], serde_json::json!([]), "{}", report["facts"]);
    }
}

fn connects(folder: &Folder, chain: &str) -> Value {
    json(&["analyze", chain, "--programs", &folder.path("own.toml"), "--client", "own", "--server", "nginx"])["connects"].take()
}

fn a_difference() {
    let folder = Folder::with_chains(&[]);
    let report = folder.run(
        "certflight learn client --name own --like curl --out own.toml --json -- \
            curl -sS --sigalgs ecdsa_secp256r1_sha256 --cacert {roots} https://localhost:{port}/",
    );
    assert!(serde_json::from_str::<Value>(&report).unwrap()["differences"].to_string().contains("signature_schemes"));
    assert_eq!([connects(&folder, "chains/p256.pem"), connects(&folder, "chains/mldsa65.pem")], [true, false]);
}

fn a_short_depth() {
    let folder = Folder::with_chains(&[]);
    folder.run(
        "certflight build --alg p256 --depth 4 --out deep
        certflight learn client --name own --out own.toml -- \
            openssl s_client -connect localhost:{port} -CAfile {roots} -verify_return_error -verify_depth 1",
    );
    assert_eq!(["chains/p256.pem", &folder.path("deep/chain.pem")].map(|it| connects(&folder, it)), [true, false]);
}

fn a_device() {
    let folder = Folder::with_chains(&[]);
    folder.run(
        "certflight learn client --name own --out own.toml --listen 127.0.0.1:443 2> log & learning=$!
        await grep -q '[.]pem' log
        root=$(grep -o -m 1 '/[^ ]*[.]pem' log)
        while sleep 0.02; do curl -s --cacert \"$root\" https://localhost/ || true; done > /dev/null &
        wait $learning",
    );
    assert_eq!(connects(&folder, "chains/mldsa65.pem"), true);
}
