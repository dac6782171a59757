//! Which roots an end holds, and the paths that lead to them.

use std::fs;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
};
use serde_json::Value;
use tempfile::TempDir;

use crate::common::{TempFile, json, refusal, run, text, words};

/// A P-256 PKI in `old`, and an ML-DSA one in `new` whose root and the old one have signed each other.
struct Pkis(TempDir);

impl Pkis {
    fn new() -> Self {
        let pkis = Self(tempfile::tempdir().unwrap());
        let [old, new] = ["old", "new"].map(|name| pkis.path(name));
        text(&words("build --alg p256 --depth 4 --organization Old --keep-ca-keys --out", &[&old]));
        text(&words("build --alg ml-dsa-44 --organization New --cross-sign", &[&old, "--out", &new]));
        pkis
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn joined(&self, names: &str) -> TempFile {
        TempFile::with(names.split(' ').map(|name| fs::read_to_string(self.path(name)).unwrap()).collect::<String>())
    }

    fn analyze(&self, sent: &str, roots: &str, client: &str) -> Value {
        let (sent, roots) = (self.joined(sent), self.joined(roots));
        json(&["analyze", sent.path(), "--client-trust", roots.path(), "--client", client, "--server", "nginx"])
    }
}

fn has(report: &Value, code: &str, severity: &str) -> bool {
    report["findings"].as_array().unwrap().iter().any(|it| it["code"] == code && it["severity"] == severity)
}

fn authority(name: &[(DnType, &str)]) -> CertificateParams {
    let mut ca = CertificateParams::default();
    (ca.is_ca, ca.distinguished_name) = (IsCa::Ca(BasicConstraints::Unconstrained), DistinguishedName::new());
    name.iter().for_each(|(kind, value)| ca.distinguished_name.push(kind.clone(), *value));
    ca
}

#[test]
fn a_path_ends_at_the_first_trusted_root_and_only_its_algorithms_count() {
    let pkis = Pkis::new();
    for (sent, roots, client, expected) in [
        ("new/chain.pem", "old/root.pem", "curl", false),
        ("new/chain.pem", "old/root.pem new/root.pem", "curl", true),
        ("new/chain.pem new/cross.pem", "old/root.pem", "curl", true),
        ("old/chain.pem new/cross-reverse.pem", "old/root.pem", "jdk@25", true),
        ("old/chain.pem new/cross-reverse.pem", "new/root.pem", "jdk@25", false),
        ("old/chain.pem new/cross-reverse.pem", "new/root.pem", "curl", true),
        // The two cross-certificates form a loop.
        ("new/chain.pem new/cross.pem new/cross-reverse.pem", "new/chain.pem", "openssl", false),
    ] {
        assert_eq!(pkis.analyze(sent, roots, client)["connects"], expected, "{sent} under {roots} at {client}");
    }
}

#[test]
fn with_known_roots_a_missing_intermediate_is_an_error_at_any_depth() {
    let pkis = Pkis::new();
    let whole = fs::read_to_string(pkis.path("old/chain.pem")).unwrap();
    let blocks = Vec::from_iter(whole.split_inclusive("-----END CERTIFICATE-----\n"));
    for kept in [1, 2] {
        fs::write(pkis.path("short"), blocks[..kept].concat()).unwrap();
        let report = pkis.analyze("short", "old/root.pem", "curl");
        assert!(report["connects"] == false && has(&report, "missing-intermediate", "error"), "{kept}");
    }
}

#[test]
fn a_further_leaf_is_issued_under_a_kept_key() {
    let pkis = Pkis::new();
    text(&words("build --alg leaf=ml-dsa-44 --issuer", &[&pkis.path("old"), "--out", &pkis.path("more")]));
    let report = pkis.analyze("more/chain.pem", "old/root.pem", "curl");
    assert_eq!(report["connects"], true);
    assert_eq!(report["chain"]["certificates"].as_array().unwrap().len(), 3);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(pkis.path("old/ca.key")).unwrap()) & 0o777, 0o600);
    assert!(
        refusal(&words("build --issuer", &[&pkis.path("new"), "--out", &pkis.path("no")])).contains("--keep-ca-keys")
    );
}

#[test]
fn a_new_root_is_a_warning_and_the_first_fix_unless_it_is_cross_signed() {
    let line = "analyze chains/p256.pem --to ml-dsa-44 --client curl";
    let report = json(&words(line, &[]));
    assert!(report["connects"] == true && has(&report, "new-root", "warning"));
    assert_eq!(report["fixes"][0]["flags"], serde_json::json!(["--client-trust", "current,new"]));
    let under_todays_root = |more: &[&str]| json(&words(line, &[&["--client-trust", "current"], more].concat()));
    let (plain, crossed) = (under_todays_root(&[]), under_todays_root(&["--cross-sign"]));
    assert_eq!([&plain["connects"], &crossed["connects"]], [false, true]);
    assert_eq!(crossed["chain"]["certificates"].as_array().unwrap().len(), 3);
}

#[test]
fn a_public_chain_fails_under_a_new_root_even_beside_todays() {
    // No signature is checked, so an issuer's name and algorithm are enough.
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let (country, organization) =
        ((DnType::CountryName, "US"), (DnType::OrganizationName, "Internet Security Research Group"));
    let root = authority(&[country, organization, (DnType::CommonName, "ISRG Root X2")]);
    let ca = authority(&[(DnType::CommonName, "Test CA")]);
    let leaf = CertificateParams::new(["www.example.com".into()]).unwrap();
    let signed =
        |subject: &CertificateParams, by| subject.signed_by(&key, &Issuer::from_params(by, &key)).unwrap().pem();
    let chain = TempFile::with(signed(&leaf, &ca) + &signed(&ca, &root));

    let line = format!("analyze {} --to ml-dsa-44 --second-chain current --server nginx --client", chain.path());
    let connects = |client| json(&words(&line, &[client]))["connects"].take();
    assert_eq!([connects("chrome"), connects("firefox")], [false, true]);
    assert_eq!(run(&words(&line, &["chrome", "--max-round-trips", "9"])).status.code(), Some(1));
    let report = json(&words(&line, &["chrome"]));
    assert_eq!(report["fixes"][0]["title"], "keep serving today's chain alone");
    assert!(report["transport"]["handshake_ms"].is_number());
}

#[test]
fn a_store_of_ten_thousand_roots_is_read_and_an_empty_one_refused() {
    let pkis = Pkis::new();
    let key = KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
    let root = |number: u32| authority(&[(DnType::CommonName, &number.to_string())]).self_signed(&key).unwrap().pem();
    fs::write(pkis.path("many"), (0..10_000).map(root).collect::<String>()).unwrap();
    let connects = |roots| pkis.analyze("old/chain.pem", roots, "curl")["connects"].take();
    assert_eq!([connects("many"), connects("many old/root.pem")], [false, true]);
    let empty = TempFile::with("# none yet\n");
    assert!(refusal(&words("analyze chains/p256.pem --client-trust", &[empty.path()])).contains(empty.path()));
}

#[test]
fn a_constraint_that_verifiers_may_enforce_makes_the_verdict_unknown() {
    let connects = |purpose: ExtendedKeyUsagePurpose, path_length: u8| {
        let (root_key, ca_key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let (mut root, ca) = (authority(&[(DnType::CommonName, "root")]), authority(&[(DnType::CommonName, "ca")]));
        root.is_ca = IsCa::Ca(BasicConstraints::Constrained(path_length));
        let mut leaf = CertificateParams::new(["web".into()]).unwrap();
        leaf.extended_key_usages = vec![purpose];
        let leaf = leaf.signed_by(&KeyPair::generate().unwrap(), &Issuer::from_params(&ca, &ca_key)).unwrap();
        let chain = leaf.pem() + &ca.signed_by(&ca_key, &Issuer::from_params(&root, &root_key)).unwrap().pem();
        let (chain, root) = (TempFile::with(chain), TempFile::with(root.self_signed(&root_key).unwrap().pem()));
        json(&words("analyze --client curl --client-trust", &[root.path(), chain.path()]))["connects"].as_bool()
    };
    assert_eq!(connects(ExtendedKeyUsagePurpose::ServerAuth, 1), Some(true));
    assert_eq!(connects(ExtendedKeyUsagePurpose::ClientAuth, 1), None);
    assert_eq!(connects(ExtendedKeyUsagePurpose::ServerAuth, 0), None);
}

#[test]
fn a_server_starts_with_a_key_that_tls_12_cannot_use() {
    let line = "analyze chains/mldsa65.pem --second-chain chains/p256.pem --server nginx --client curl --tls 1.2";
    assert_eq!(json(&words(line, &[]))["connects"], true);
}
