//! Which roots an end holds, and the paths that lead to them.

use std::fs;

use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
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
fn a_flaw_that_verifiers_refuse_makes_the_verdict_unknown() {
    type Edit = fn(&mut [CertificateParams; 3]);
    let connects = |edit: Edit| {
        let leaf = CertificateParams::new(["web".into()]).unwrap();
        let mut all = [leaf, authority(&[(DnType::CommonName, "ca")]), authority(&[(DnType::CommonName, "root")])];
        edit(&mut all);
        let keys = [(); 3].map(|()| KeyPair::generate().unwrap());
        let signed = |at: usize| all[at].signed_by(&keys[at], &Issuer::from_params(&all[at + 1], &keys[at + 1]));
        let chain = TempFile::with(signed(0).unwrap().pem() + &signed(1).unwrap().pem());
        let root = TempFile::with(all[2].self_signed(&keys[2]).unwrap().pem());
        json(&words("analyze --client curl --client-trust", &[root.path(), chain.path()]))["connects"].as_bool()
    };
    assert_eq!(connects(|it| it[0].extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth]), Some(true));
    assert_eq!(connects(|it| it[2].is_ca = IsCa::Ca(BasicConstraints::Constrained(1))), Some(true));
    let flaws: [Edit; 6] = [
        |it| it[0].extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth],
        |it| it[1].extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth],
        |it| it[1].key_usages = vec![KeyUsagePurpose::CrlSign],
        |it| it[1].is_ca = IsCa::ExplicitNoCa,
        |it| it[2].is_ca = IsCa::Ca(BasicConstraints::Constrained(0)),
        |it| it[0].custom_extensions = vec![CustomExtension::new_acme_identifier(&[0; 32])],
    ];
    assert_eq!(flaws.map(connects), [None; 6]);
}

#[test]
fn an_order_that_programs_stumble_over_makes_the_verdict_unknown() {
    let pkis = Pkis::new();
    let connects = |sent, roots| pkis.analyze(sent, roots, "curl")["connects"].as_bool();
    assert_eq!(connects("new/root.pem new/chain.pem", "new/root.pem"), None);
    assert_eq!(connects("new/chain.pem new/root.pem new/cross.pem", "old/root.pem"), None);
    assert_eq!(connects("new/chain.pem new/cross.pem new/root.pem", "old/root.pem"), Some(true));
}

#[test]
fn a_self_signed_certificate_is_told_from_another_of_its_name() {
    let [own, other] =
        [(); 2].map(|()| TempFile::with(rcgen::generate_simple_self_signed(["web".into()]).unwrap().cert.pem()));
    let report = |flag, file: &TempFile| json(&["analyze", own.path(), "--client", "curl", flag, file.path()]);
    assert_eq!([&own, &other].map(|it| report("--client-trust", it)["connects"].take()), [true, false]);
    assert_eq!([&own, &other].map(|it| has(&report("--baseline", it), "new-root", "warning")), [false, true]);
}

#[test]
fn a_new_root_shows_however_the_chain_is_given() {
    let pkis = Pkis::new();
    let [old, new] = ["old/chain.pem", "new/chain.pem"].map(|name| pkis.path(name));
    let report = |flags: &[&str]| json(&words("analyze --server nginx --client curl", flags));
    let warns = |flags: &[&str]| has(&report(flags), "new-root", "warning");
    assert!(warns(&[&old, "--second-chain", &new]) && !warns(&[&new, "--second-chain", &old]));
    let connects = |roots| report(&[&new, "--baseline", &old, "--client-trust", roots])["connects"].take();
    assert_eq!(["current", "current,new"].map(connects), [false, true]);

    let choice = json(&words("choose --client curl --client-trust", &[&pkis.path("new/root.pem"), &new]));
    assert!(choice["verdict"].as_str().unwrap().ends_with("--to leaf=ML-DSA-44,ca=ML-DSA-44."), "{choice}");
}

#[test]
fn what_a_verifier_must_hold_or_be_set_to_is_said() {
    let pkis = Pkis::new();
    let chain = fs::read_to_string(pkis.path("old/chain.pem")).unwrap();
    let leaf = TempFile::with(chain.split_inclusive("END CERTIFICATE-----\n").next().unwrap());
    for flags in [
        ["chains/p256.pem", "--client-chain", leaf.path()],
        ["chains/rsa2048.pem", "--second-chain", leaf.path()],
        [leaf.path(), "--client-trust", "current"],
    ] {
        assert!(has(&json(&words("analyze", &flags)), "missing-intermediate", "warning"), "{flags:?}");
    }
    let mutual = text(&words("analyze chains/p256.pem --server nginx --client-chain", &[&pkis.path("old/chain.pem")]));
    assert!(mutual.contains("The server needs `ssl_verify_depth 2`"), "{mutual}");
}

#[test]
fn no_fix_works_by_taking_the_new_chain_out_of_service() {
    let line = "analyze chains/p256.pem --to ml-dsa-65 --second-chain current --client-trust current --client chrome --server nginx";
    let fixes = json(&words(line, &[]))["fixes"].to_string();
    assert!(fixes.contains("current,new") && !fixes.contains("leaf=P-256"), "{fixes}");
}

#[test]
fn a_server_starts_with_a_key_that_tls_12_cannot_use() {
    let line = "analyze chains/mldsa65.pem --second-chain chains/p256.pem --server nginx --client curl --tls 1.2";
    assert_eq!(json(&words(line, &[]))["connects"], true);
}
