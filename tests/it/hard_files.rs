//! Folders, Secrets and arguments that were skipped, crashed a run, or gave something away.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, KeyUsagePurpose};
use serde_json::Value;

use crate::common::{TempFile, json, refusal, run, text, words};

const CHAIN: &str = include_str!("../../chains/p256.pem");

fn folder(files: &[(&str, &str)]) -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    let path = folder.path().display().to_string();
    (folder, path)
}

fn secret(name: &str) -> String {
    format!("metadata:\n  name: {name}\ndata:\n  tls.crt: {}\n", STANDARD.encode(CHAIN))
}

/// It calls itself a CA, and has no names.
fn self_signed(key_usages: Vec<KeyUsagePurpose>) -> String {
    let mut parameters = CertificateParams::default();
    (parameters.is_ca, parameters.key_usages) = (IsCa::Ca(BasicConstraints::Unconstrained), key_usages);
    parameters.self_signed(&KeyPair::generate().unwrap()).unwrap().pem()
}

#[test]
fn a_folder_keeps_a_self_signed_server_and_names_what_it_skips() {
    let (broker, other_root) = (self_signed(Vec::new()), self_signed(vec![KeyUsagePurpose::KeyCertSign]));
    let log = format!("client certificate: {}", &CHAIN[..300]);
    let (_folder, path) = folder(&[("broker.pem", &broker), ("clients.pem", &other_root), ("error.log.1", &log)]);
    text(&["build", "--alg", "p256", "--out", &path]);
    fs::File::create(format!("{path}/dump")).unwrap().set_len(20 << 20).unwrap();

    let fleet = json(&["analyze", &path]);
    let names = |list: &Value| -> Vec<String> {
        let name = |it: &Value| it["source"].as_str().unwrap()[path.len() + 1..].to_owned();
        list.as_array().unwrap().iter().map(name).collect()
    };
    assert_eq!(names(&fleet["chains"]), ["broker.pem", "chain.pem"]);
    assert_eq!(names(&fleet["skipped"]), ["dump", "error.log.1", "leaf.key", "clients.pem", "root.pem"]);
    assert!(fleet["notes"].to_string().contains("Skipped: clients.pem and root.pem (a CA's); dump (too large"));
}

#[test]
fn secrets_are_read_with_stars_aliases_and_merges() {
    let plain = format!("# hosts: *\n{}---\n{}  hosts: [\"*.example\"]\n", secret("a"), secret("b"));
    let first = format!("- &a {{data: &d {{tls.crt: {}}}}}", STANDARD.encode(CHAIN));
    for content in [plain, format!("items:\n{first}\n- data: *d\n"), format!("items:\n{first}\n- <<: *a\n")] {
        assert_eq!(json(&["analyze", TempFile::with(&content).path()])["summary"]["chains"], 2, "{content}");
    }
}

#[test]
fn yaml_past_a_limit_is_refused_and_the_folder_goes_on() {
    let doubling = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect::<String>();
    let deepening = (1..100).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect::<String>();
    for (rest, limit) in [
        (format!("a0: &a0 x\n{doubling}"), "500,000 values"),
        (format!("a0: &a0 {}\n{doubling}", "x".repeat(10_000)), "32 MiB"),
        (format!("a0: &a0 x\n{deepening}"), "64 levels"),
        (format!("x:\n{}y\n", "- ".repeat(60_000)), "64 levels"),
    ] {
        let (_folder, path) = folder(&[("a.yaml", &(secret("a") + &rest)), ("b.pem", CHAIN)]);
        let output = run(&["analyze", &path, "--json"]);
        let fleet: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((output.status.code(), &fleet["summary"]["chains"]), (Some(2), &1.into()));
        assert!(fleet["errors"][0]["message"].as_str().unwrap().contains(limit), "{}", fleet["errors"]);
    }
}

#[test]
fn no_page_replaces_a_file_that_a_settings_file_or_a_folder_led_to() {
    let (leaf, config) =
        (CHAIN.split_at(CHAIN.rfind("-----BEGIN").unwrap()).0, "[scenario]\nsecond_chain = \"cert.pem\"");
    let config = format!("config_version = 1\n{config}");
    let (_folder, path) = folder(&[("full.pem", CHAIN), ("cert.pem", leaf), ("team.toml", &config)]);
    let [part, config, page] = ["cert.pem", "team.toml", "page.html"].map(|name| format!("{path}/{name}"));
    for command in ["analyze", "sweep", "impact --to p384"] {
        for inputs in [&[&path[..]][..], &["chains/p256.pem", "--config", &config]] {
            let line = words(command, &[inputs, &["--force", "--html", &part]].concat());
            assert!(refusal(&line).contains("also an input"), "{line:?}");
        }
    }
    assert_eq!(fs::read_to_string(&part).unwrap(), leaf);
    for _ in 0..2 {
        text(&["analyze", &path, "--force", "--html", &page]);
    }
}

#[test]
fn the_password_of_a_url_that_cannot_be_read_is_never_printed() {
    for url in [
        "postgres://me:sesame/x@127.0.0.1",
        "postgres://me:x@y/sesame@127.0.0.1",
        "amqps://me:sesame@127.0.0.1",
        "jdbc:postgresql://127.0.0.1/shop?password=x@sesame",
        "me:sesame@127.0.0.1:1",
    ] {
        for line in ["analyze --json chains/p256.pem", "analyze --baseline", "sweep", "impact --to p384", "choose"] {
            let output = run(&words(line, &[url]));
            let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(output.status.code() == Some(2) && !printed.contains("sesame"), "{line}: {printed}");
        }
    }
}
