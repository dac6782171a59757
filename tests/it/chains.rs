//! `build`, `algorithms`, and the files that arguments name.

use std::{fs, path::Path};

use tempfile::tempdir;

use crate::common::{json, refusal, run, text};

fn word(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[test]
fn a_built_chain_is_analyzed_at_the_sizes_that_build_reported() {
    let folder = tempdir().unwrap();
    let out = folder.path().join("new/pki");
    let built = json(&["build", "--alg", "ed25519", "--out", word(&out), "--depth", "4", "--name", "*.a.example,::1"]);
    let analyzed = json(&["analyze", word(&out.join("chain.pem"))]);
    let sent = analyzed["chain"]["certificates"].as_array().unwrap();
    assert_eq!((sent.len(), &built["certificates"][3]["level"]), (3, &"root".into()));
    for (index, certificate) in sent.iter().enumerate() {
        assert_eq!(certificate["der_bytes"], built["certificates"][index]["der_bytes"]);
    }
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&out.join("leaf.key").metadata().unwrap()) & 0o777, 0o600);
}

#[test]
fn build_replaces_nothing_without_force_and_a_seed_repeats() {
    let folder = tempdir().unwrap();
    let words = ["build", "--alg", "p256", "--seed", "7", "--out", word(folder.path())];
    let key = folder.path().join("leaf.key");
    fs::write(&key, "mine").unwrap();
    assert!(refusal(&words).contains("--force"));
    assert_eq!((fs::read_to_string(&key).unwrap().as_str(), folder.path().read_dir().unwrap().count()), ("mine", 1));

    let forced = || {
        text(&[&words[..], &["--force"]].concat());
        ["chain.pem", "root.pem", "leaf.key"].map(|name| fs::read(folder.path().join(name)).unwrap())
    };
    assert!(forced() == forced());
}

#[test]
fn an_impossible_order_leaves_no_folder() {
    let folder = tempdir().unwrap();
    let out = folder.path().join("pki");
    for (flags, cause) in
        [(["--alg", "leaf=p256"], "add ca=NAME"), (["--name", "a b"], "DNS name"), (["--depth", "1"], "--depth")]
    {
        assert!(refusal(&[&["build", "--out", word(&out)], &flags[..]].concat()).contains(cause), "{flags:?}");
        assert!(!out.exists());
    }
}

#[test]
fn a_size_only_chain_is_labelled_and_has_no_key() {
    let folder = tempdir().unwrap();
    let output = run(&["build", "--alg", "falcon512", "--out", word(folder.path())]);
    assert!(String::from_utf8_lossy(&output.stdout).contains("size-only"));
    assert!(folder.path().join("chain.pem").exists() && !folder.path().join("leaf.key").exists());
}

#[test]
fn a_private_key_given_as_a_chain_is_never_shown() {
    let folder = tempdir().unwrap();
    let shown = text(&["build", "--alg", "ed25519", "--out", word(folder.path())]);
    let key = folder.path().join("leaf.key");
    let message = refusal(&["analyze", word(&key)]);
    let secret = fs::read_to_string(&key).unwrap().lines().nth(1).unwrap().to_owned();
    assert!(message.contains("leaf.key: it holds a private key"), "{message}");
    assert!(!message.contains(&secret) && !shown.contains(&secret));
}

#[test]
fn the_catalogue_has_sizes_levels_and_sources() {
    let catalogue = json(&["algorithms"]);
    let rows = ["signatures", "groups"].map(|table| catalogue[table].as_array().unwrap().clone()).concat();
    assert!(rows.len() >= 70);
    for row in &rows {
        assert!(row["nist_level"].is_u64() != row["classical_security_bits"].is_u64(), "{row}");
        assert_ne!(row["source"], "");
    }
    let found = &json(&["algorithms", "ml-dsa-65"])["signatures"][0];
    assert_eq!((&found["signature_bytes"], &found["size_only"]), (&3_309.into(), &false.into()));
    assert!(text(&["algorithms", "falcon"]).contains("size-only"));
}

#[test]
fn a_password_file_may_come_from_any_editor() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("password");
    let utf16 = "\u{feff}sésame\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [Vec::from("sésame"), Vec::from("\u{feff}sésame\r\n"), utf16] {
        fs::write(&file, content).unwrap();
        let report = json(&["analyze", "tests/data/chains/aes.p12", "--password-file", word(&file)]);
        assert_eq!(report["chain"]["certificates"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_staple_must_be_an_ocsp_response_or_a_size_that_fits() {
    assert!(
        refusal(&["analyze", "chains/p256.pem", "--staple", "chains/p256.pem"]).contains("not a whole OCSP response")
    );
    assert!(refusal(&["analyze", "chains/p256.pem", "--staple", "70000"]).contains("at most 65,527 B"));
}

#[test]
fn a_uri_is_a_name_of_its_own_kind_and_never_the_common_name() {
    use x509_cert::{
        der::DecodePem,
        ext::pkix::{SubjectAltName, name::GeneralName},
    };
    const ID: &str = "spiffe://example.org/ns/shop/sa/cart";
    let folder = tempdir().unwrap();
    let built = json(&["build", "--alg", "ed25519", "--depth", "2", "--out", word(folder.path()), "--name", ID]);
    assert_eq!(built["certificates"][0]["name"], ID);
    let leaf = x509_cert::Certificate::from_pem(fs::read(folder.path().join("chain.pem")).unwrap()).unwrap();
    let (_, SubjectAltName(names)) = leaf.tbs_certificate().get_extension().unwrap().unwrap();
    assert!(matches!(&names[..], [GeneralName::UniformResourceIdentifier(uri)] if uri.as_str() == ID));
    assert_eq!(leaf.tbs_certificate().subject().to_string(), "O=Example Trust");
    for bad in ["spiffe://", "spiffe://a b", "://a", "example.org:443"] {
        assert!(refusal(&["build", "--out", word(folder.path()), "--name", bad]).contains("URI"), "{bad}");
    }
}
