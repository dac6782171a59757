//! Chains and live servers, checked with OpenSSL and nginx.

pub mod server;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use server::Server;
use tempfile::{TempDir, tempdir};

use crate::{
    common::{json, number, text},
    needs::{self, test},
};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let openssl = needs::openssl();
    let nginx = openssl.clone().and_then(|openssl| Ok((openssl, needs::program("nginx")?)));
    vec![
        test("openssl::verifies_built_chains_strictly", &openssl, verifies_built_chains_strictly),
        test("openssl::issues_at_the_sizes_of_the_catalogue", &openssl, issues_at_the_sizes_of_the_catalogue),
        test("openssl::a_live_server_gives_its_chain_and_group", &openssl, a_live_server_gives_its_chain_and_group),
        test("openssl::nginx_gives_the_named_chain_and_its_staple", &nginx, nginx_gives_the_named_chain_and_its_staple),
    ]
}

/// A folder from `certflight build`, with the top of its chain as `ca.pem`. Commands run in it.
struct Pki {
    folder: TempDir,
    openssl: PathBuf,
}

impl Pki {
    fn build(openssl: &Path, flags: &str) -> Self {
        let pki = Self { folder: tempdir().unwrap(), openssl: openssl.into() };
        text(&["build", "--out", &pki.path("")].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
        let chain = fs::read_to_string(pki.path("chain.pem")).unwrap();
        fs::write(pki.path("ca.pem"), &chain[chain.rfind("-----BEGIN").unwrap()..]).unwrap();
        pki
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(&self.openssl);
        command.args(words.split_whitespace()).current_dir(&self.folder);
        command
    }

    fn run(&self, words: &str) -> Vec<u8> {
        let output = self.command(words).output().unwrap();
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    fn certificates(&self, file: &str) -> Value {
        json(&["analyze", &self.path(file)])["chain"]["certificates"].take()
    }
}

fn verifies_built_chains_strictly(openssl: PathBuf) {
    let orders = [
        "--alg ML-DSA-65",
        "--alg leaf=ML-DSA-44,ca=ML-DSA-87,root=SLH-DSA-SHA2-128f --seed 1",
        "--alg leaf=RSA-2048,ca=P-384,root=RSA-3072 --minimal",
        "--alg leaf=Ed25519,ca=P-256,root=Ed25519 --depth 5 --name *.example.com,192.0.2.1",
        "--alg leaf=SLH-DSA-SHAKE-128f,root=P-256 --depth 2",
        "--alg P-384 --days 1",
    ];
    for flags in orders {
        let pki = Pki::build(&openssl, flags);
        let purpose = "-purpose sslserver -verify_hostname www.example.com";
        pki.run(&format!(
            "verify -x509_strict -check_ss_sig {purpose} -CAfile root.pem -untrusted chain.pem chain.pem"
        ));
        assert_eq!(pki.run("pkey -in leaf.key -pubout"), pki.run("x509 -in chain.pem -pubkey -noout"), "{flags}");
    }
}

fn issues_at_the_sizes_of_the_catalogue(openssl: PathBuf) {
    let pki = Pki::build(&openssl, "--alg Ed25519");
    for row in json(&["algorithms"])["signatures"].as_array().unwrap() {
        let name = row["name"].as_str().unwrap();
        let (key, slack) = match row["family"].as_str().unwrap() {
            // The slowest to make are left to their neighbours.
            _ if name == "RSA-8192" || name.contains("SHAKE") && name.ends_with('s') => continue,
            "RSA" => (name.replace("RSA-", "rsa:"), 0.0),
            "ECDSA" => (format!("ec -pkeyopt ec_paramgen_curve:{name}"), 3.0),
            "EdDSA" | "ML-DSA" | "SLH-DSA" => (name.into(), 0.0),
            _ => continue,
        };
        pki.run(&format!("req -x509 -newkey {key} -noenc -keyout own.key -subj /CN=own -out own.pem"));
        let certificate = &pki.certificates("own.pem")[0];
        assert_eq!(certificate["key_algorithm"], name);
        assert_eq!(certificate["fields"]["public_key_bytes"], row["public_key_bytes"], "{name}");
        assert!(
            (number(&certificate["fields"]["signature_bytes"]) - number(&row["signature_bytes"])).abs() <= slack,
            "{name}"
        );
    }
}

fn a_live_server_gives_its_chain_and_group(openssl: PathBuf) {
    let cases = [
        // The post-quantum chain is sent, though the server has a classical one too.
        ("ML-DSA-65", "-dcert other.pem -dkey other.key", "1.3", "X25519MLKEM768"),
        ("ML-DSA-44", "-groups secp384r1", "1.3", "secp384r1"),
        ("P-256", "-tls1_2 -groups X25519:P-256", "1.2", "X25519"),
        ("P-256", "-tls1_2 -groups P-256 -Verify 1", "1.2", "secp256r1"),
    ];
    for (algorithm, flags, version, group) in cases {
        let pki = Pki::build(&openssl, &format!("--alg {algorithm}"));
        pki.run("req -x509 -newkey ed25519 -noenc -keyout other.key -subj /CN=other -out other.pem");
        let files = "-cert chain.pem -key leaf.key -cert_chain ca.pem";
        let server = Server::start(|address| pki.command(&format!("s_server -accept {address} {files} {flags}")));
        let report = json(&["analyze", &server.address, "--timeout", "60s"]);
        assert_eq!(report["chain"]["certificates"], pki.certificates("chain.pem"), "{flags}");
        assert_eq!([&report["server"]["version"], &report["server"]["group"]], [version, group]);
        assert_eq!(report["connects"].as_bool(), (!flags.contains("-Verify")).then_some(true), "{flags}");
        // TLS 1.2 has no certificate compression to leave unused.
        assert_eq!(report["findings"].to_string().contains("compression-unused"), version == "1.3", "{flags}");
    }
}

fn nginx_gives_the_named_chain_and_its_staple((openssl, nginx): (PathBuf, PathBuf)) {
    let (usual, named) = (Pki::build(&openssl, "--alg P-256"), Pki::build(&openssl, "--alg P-384 --name pq.example"));
    // OpenSSL 3.6 staples only a response that is about the certificate.
    fs::write(named.path("index"), "").unwrap();
    named.run(
        "ocsp -index index -CA ca.pem -rsigner chain.pem -rkey leaf.key -issuer ca.pem -cert chain.pem -respout staple",
    );
    let server = Server::start(|address| {
        let site = |pki: &Pki, more: &str| {
            let (chain, key) = (pki.path("chain.pem"), pki.path("leaf.key"));
            format!("server {{ listen {address} ssl; ssl_certificate {chain}; ssl_certificate_key {key}; {more} }}")
        };
        let stapling = format!("server_name pq.example; ssl_stapling on; ssl_stapling_file {};", named.path("staple"));
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;"));
        let http = [temporary.concat(), site(&usual, ""), site(&named, &stapling)].concat();
        // Run as root, nginx looks up a group that may not exist; otherwise it ignores `user`.
        let main = "user root; daemon off; master_process off; pid pid; events {}";
        fs::write(named.path("nginx.conf"), format!("{main} http {{ access_log off; {http} }}")).unwrap();
        let mut command = Command::new(nginx);
        command.args(["-e", "stderr", "-p", &named.path(""), "-c", &named.path("nginx.conf")]);
        command
    });
    let report = json(&["analyze", &server.address, "--sni", "pq.example", "--timeout", "60s"]);
    assert_eq!(report["chain"]["certificates"], named.certificates("chain.pem"));
    assert_eq!(report["server"]["staple_bytes"], fs::read(named.path("staple")).unwrap().len());
    let from_files = json(&["analyze", &named.path("chain.pem"), "--staple", &named.path("staple")]);
    assert_eq!(report["chain"]["certificate_message_bytes"], from_files["chain"]["certificate_message_bytes"]);
    let unnamed = json(&["analyze", &server.address, "--timeout", "60s"]);
    assert_eq!(unnamed["chain"]["certificates"], usual.certificates("chain.pem"));
}
