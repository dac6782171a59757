//! `analyze` on folders and many files.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{command, json, run, text};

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
    assert!(text(&words).starts_with("2 of 3 chains take more round trips than today with ML-DSA-65.\n"));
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
    fs::write(folder.path().join("notes.pem"), "not a certificate").unwrap();
    let output = run(&["analyze", &path, "--max-round-trips", "3", "--json"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("notes"));
    let fleet: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(fleet["summary"]["chains"], 2);
    assert!(fleet["errors"][0]["source"].as_str().unwrap().ends_with("notes.pem"));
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

fn sources(fleet: &Value, folder: &str) -> Vec<String> {
    let chains = fleet["chains"].as_array().unwrap();
    chains.iter().map(|chain| chain["source"].as_str().unwrap().replace(folder, "")).collect()
}

#[cfg(unix)]
#[test]
fn certbots_tree_and_a_mounted_secret_give_a_row_for_each_served_chain() {
    use std::os::unix::fs::symlink;
    let (folder, path) = folder(&[]);
    let at = |name: &str| folder.path().join(name);
    let whole = include_str!("../../chains/p256.pem");
    let (leaf, issuer) = whole.split_at(whole.rfind("-----BEGIN").unwrap());
    let key = "-----BEGIN PRIVATE KEY-----\nMAA=\n-----END PRIVATE KEY-----\n";
    for name in ["archive/site", "live/site", "secret/..2026"] {
        fs::create_dir_all(at(name)).unwrap();
    }
    for (name, content) in [("cert", leaf), ("chain", issuer), ("fullchain", whole), ("privkey", key)] {
        fs::write(at(&format!("archive/site/{name}1.pem")), include_str!("../../chains/rsa2048.pem")).unwrap();
        fs::write(at(&format!("archive/site/{name}2.pem")), content).unwrap();
        symlink(format!("../../archive/site/{name}2.pem"), at(&format!("live/site/{name}.pem"))).unwrap();
    }
    fs::write(at("live/README"), "Do not move these files.").unwrap();
    fs::write(at("secret/..2026/tls.crt"), include_str!("../../chains/mldsa65.pem")).unwrap();
    symlink("..2026", at("secret/..data")).unwrap();
    symlink("..data/tls.crt", at("secret/tls.crt")).unwrap();
    symlink("tls.crt", at("secret/twice.crt")).unwrap();

    let fleet = json(&["analyze", &path]);
    assert_eq!(sources(&fleet, &path), ["/live/site/fullchain.pem", "/secret/tls.crt"]);
    assert_eq!([&fleet["skipped_files"], &fleet["summary"]["slow"]], [4, 1]);

    fs::write(at("archive/site/fullchain2.pem"), &whole[..whole.len() - 100]).unwrap();
    assert_eq!(run(&["analyze", &path]).status.code(), Some(2));
}

#[test]
fn a_kubernetes_export_gives_a_row_for_each_secret() {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let (folder, path) = folder(&[]);
    let secret = |name: &str, chain: &str| serde_json::json!({"metadata": {"namespace": "shop", "name": name}, "data": {"tls.crt": BASE64_STANDARD.encode(chain)}});
    let [a, b] =
        [secret("a", include_str!("../../chains/p256.pem")), secret("b", include_str!("../../chains/mldsa65.pem"))];
    for content in [format!("{a}\n---\n{b}\n"), format!("kind: List\nitems:\n- {a}\n- {b}\n")] {
        fs::write(folder.path().join("all"), content).unwrap();
        let fleet = json(&["analyze", &format!("{path}/all")]);
        assert_eq!(sources(&fleet, &path), ["/all#shop/a", "/all#shop/b"]);
        assert_eq!(fleet["summary"]["slow"], 1);
    }
    for empty in ["data:\n  tls.crt:\n", "type: kubernetes.io/tls\n"] {
        fs::write(folder.path().join("all"), format!("{a}\n---\n{empty}")).unwrap();
        assert_eq!(run(&["analyze", &format!("{path}/all"), "--max-round-trips", "2"]).status.code(), Some(2));
    }
}

#[test]
fn no_window_is_advised_for_a_handshake_that_is_refused() {
    let fleet = json(&["analyze", "chains/mldsa65.pem", "--client", "chrome,firefox", "--transport", "tcp,quic"]);
    let summary = &fleet["summary"];
    assert_eq!([&summary["cannot_connect"], &summary["slow"], &summary["smallest_initcwnd"]], [3, 1, 13]);
}
