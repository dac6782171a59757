//! `analyze` on folders and many files.

use std::fs;

use crate::common::{command, json, run, text};
use serde_json::Value;
use tempfile::TempDir;

/// A folder with a copy of each sample, and its path.
fn folder(samples: &[&str]) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    for name in samples {
        fs::copy(format!("{}/chains/{name}.pem", env!("CARGO_MANIFEST_DIR")), folder.path().join(name)).unwrap();
    }
    let path = folder.path().to_str().unwrap().into();
    (folder, path)
}

#[test]
fn a_fleet_has_a_row_for_each_chain_and_the_share_that_gains_a_round_trip() {
    let (_folder, path) = folder(&["mldsa65", "p256", "rsa2048"]);
    let words = ["analyze", &path, "--to", "ml-dsa-65"];
    assert!(
        text(&words).starts_with("67% gain a round trip with ML-DSA-65: 2 of 3 chains.\nAn initcwnd of 13 would fit")
    );
    let (fleet, alone) = (json(&words), json(&["analyze", "chains/p256.pem", "--to", "ml-dsa-65"]));
    assert_eq!([&fleet["summary"]["slow"], &fleet["summary"]["gain_round_trips"]], [3, 2]);
    for part in ["verdict", "chain", "compression", "transport", "baseline", "findings"] {
        assert_eq!(fleet["chains"][1][part], alone[part], "{part}");
    }
}

#[test]
fn a_folder_of_one_chain_is_still_a_fleet() {
    let (_folder, path) = folder(&["p256"]);
    assert_eq!(json(&["analyze", &path])["summary"]["chains"], 1);
}

#[test]
fn the_output_does_not_depend_on_the_thread_count() {
    let (_folder, path) = folder(&["mixed", "mldsa44", "p256", "pqca", "rsa2048"]);
    let with =
        |threads| command(&["analyze", &path, "--csv"]).env("RAYON_NUM_THREADS", threads).output().unwrap().stdout;
    assert_eq!(String::from_utf8_lossy(&with("1")).lines().count(), 6);
    assert_eq!(with("1"), with("4"));
}

#[test]
fn a_bad_file_is_reported_the_rest_go_on_and_the_status_shows_it() {
    let (folder, path) = folder(&["mldsa65", "p256"]);
    fs::write(folder.path().join("notes"), "not a certificate").unwrap();
    let output = run(&["analyze", &path, "--max-round-trips", "3", "--json"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("notes"));
    let fleet: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(fleet["summary"]["chains"], 2);
    assert!(fleet["errors"][0]["source"].as_str().unwrap().ends_with("notes"));
    assert_eq!(fleet["gate"]["passed"], false);
}

#[test]
fn the_gate_names_the_chains_that_fail_it() {
    let output = run(&["analyze", "chains/p256.pem", "chains/mldsa65.pem", "--max-round-trips", "2"]);
    assert_eq!(output.status.code(), Some(1));
    let page = String::from_utf8(output.stdout).unwrap();
    let gate = page.split("\n\n").find(|part| part.starts_with("Gate failed")).unwrap();
    assert!(gate.contains("chains/mldsa65.pem: 3 round trips") && !gate.contains("p256"));
}

#[test]
fn a_name_from_a_certificate_stays_text_in_every_format() {
    const NAME: &str = "=cmd|\x1b[2J<img>\n# x";
    let mut parameters = rcgen::CertificateParams::default();
    parameters.distinguished_name.push(rcgen::DnType::CommonName, NAME);
    let certificate = parameters.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, certificate.pem().repeat(2)).unwrap();
    let shown = |format: &[&str]| text(&[&["analyze", file.path().to_str().unwrap()], format].concat());

    assert!(shown(&[]).contains(r"=cmd|\u{1b}[2J<img>\n# x"));
    assert!(shown(&["--markdown"]).contains(r"=cmd\|\\u{1b}\[2J\<img\>\\n\# x"));
    let table = shown(&["--csv"]);
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    let column = reader.headers().unwrap().iter().position(|name| name == "subject").unwrap();
    assert_eq!(&reader.records().next().unwrap().unwrap()[column], r"'=cmd|\u{1b}[2J<img>\n# x");
    assert_eq!(
        serde_json::from_str::<Value>(&shown(&["--json"])).unwrap()["chain"]["certificates"][0]["subject"],
        NAME
    );
}
