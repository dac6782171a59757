//! The reference configuration of the manual, and the settings that fixes show, run for real.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use libtest_mimic::Trial;
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    common::json,
    needs::{self, Need},
    openssl::server::Server,
};

const PAGE: &str = include_str!("../../docs/configuration.md");

pub fn tests() -> Vec<Trial> {
    let openssl = needs::openssl();
    let nginx = openssl.clone().and_then(|_| needs::program("nginx"));
    vec![
        needs::test("reference::nginx_serves_each_client_its_chain", &nginx, nginx_serves_each_client_its_chain),
        needs::test("reference::openssl_serves_each_client_its_chain", &openssl, openssl_serves_each_client_its_chain),
        needs::test("reference::nginx_loads_the_settings_of_fixes", &nginx, nginx_loads_the_settings_of_fixes),
        needs::test("reference::openssl_makes_the_keys_of_fixes", &openssl, openssl_makes_the_keys_of_fixes),
        needs::test(
            "reference::the_route_commands_change_the_route",
            &namespace(),
            the_route_commands_change_the_route,
        ),
    ]
}

fn nginx_serves_each_client_its_chain(nginx: PathBuf) {
    let site = Site::new();
    let server = Server::start(|address| site.nginx(&nginx, address, ""));
    site.expect_both_chains(&server);
}

fn openssl_serves_each_client_its_chain(openssl: PathBuf) {
    let site = Site::new();
    let file = site.write("openssl.cnf", &site.block("ini", "post_quantum"));
    let server = Server::start(|address| {
        let mut command = Command::new(openssl);
        command.env("OPENSSL_CONF", file).args([
            "s_server",
            "-nocert",
            "-ssl_config",
            "post_quantum",
            "-accept",
            address,
        ]);
        command
    });
    site.expect_both_chains(&server);
}

fn nginx_loads_the_settings_of_fixes(nginx: PathBuf) {
    let site = Site::new();
    let nagle = settings("nginx", &["chains/rsa2048.pem", "--nagle", "--staple", "300"]);
    for directive in ["tcp_nodelay on;", "ssl_certificate_compression on;", "ssl_stapling off;", "ssl_certificate "] {
        let setting = nagle.iter().find(|setting| setting.starts_with(directive)).expect(directive);
        let setting = setting.replace("chain.pem", "p256/chain.pem");
        succeeds(site.nginx(&nginx, "127.0.0.1:8443", &setting).arg("-t"));
    }
}

fn openssl_makes_the_keys_of_fixes(_: PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let mut commands = settings("OpenSSL", &["chains/mldsa65.pem"]);
    commands.retain(|setting| setting.starts_with("openssl genpkey"));
    let shown = |command: &String| {
        succeeds(shell(&format!("{command} && openssl pkey -in leaf.key -text_pub -noout")).current_dir(&folder))
    };
    let keys: String = commands.iter().map(shown).collect();
    assert!(keys.contains("ML-DSA-44") && keys.contains("P-256"), "{keys}");
}

fn the_route_commands_change_the_route(unshare: PathBuf) {
    let first = |words: &[&str]| settings("Linux", words).swap_remove(0);
    let cases = [
        (block("sh", "ip route").to_owned(), "initcwnd 16"),
        (first(&["chains/mldsa65.pem"]), "initcwnd 13"),
        (first(&["chains/p256.pem", "--path-mtu", "1420", "--black-hole"]), "mtu 1420 advmss 1380"),
        (first(&["chains/mldsa44.pem", "--receive-window", "4096"]), "initrwnd"),
    ];
    for (command, expected) in cases {
        let script = format!("ip link set lo up\nip route add default dev lo\n{command}\nip route show default");
        let route = succeeds(Command::new(&unshare).args(["-rn", "sh", "-ec", &script]));
        assert!(route.contains(expected), "{command}: {route}");
    }
}

/// An `unshare` that can make a network namespace with `ip` in it.
fn namespace() -> Need<PathBuf> {
    let unshare = needs::program("unshare")?;
    let tried = Command::new(&unshare).args(["-rn", "ip", "link", "set", "lo", "up"]).output();
    tried.is_ok_and(|output| output.status.success()).then_some(unshare).ok_or_else(|| "needs ip and namespaces".into())
}

/// A folder that stands in for `/etc/tls`, with the page's two chains.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        succeeds(&mut shell(&site.block("sh", "certflight build")));
        site
    }

    fn block(&self, language: &str, word: &str) -> String {
        block(language, word).replace("/etc/tls", self.0.path().to_str().unwrap())
    }

    fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    /// One process that keeps all its files in the folder, with `extra` beside the page's server.
    fn nginx(&self, nginx: &Path, address: &str, extra: &str) -> Command {
        let server = self.block("nginx", "listen 443").replace("listen 443", &format!("listen {address}"));
        let kinds = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"];
        let scratch = kinds.map(|kind| format!("{kind}_temp_path {kind};")).concat();
        let http = format!("http {{ access_log off; {scratch}\n{extra}\n{server} }}");
        // Only root reads `user`, and its default names a group that may not exist.
        let main = "user root; daemon off; master_process off; pid pid; events {}";
        let file = self.write("nginx.conf", &format!("{main} {http}"));
        let mut command = Command::new(nginx);
        command.args(["-e", "stderr", "-p"]).arg(self.0.path()).arg("-c").arg(file);
        command
    }

    fn expect_both_chains(&self, server: &Server) {
        let connect = |chain: &str, options: &[&str]| {
            let mut client = Command::new("openssl");
            client.args(["s_client", "-connect", &server.address, "-verify_return_error"]);
            client
                .args(["-verify_hostname", "www.example.com", "-CAfile"])
                .arg(self.0.path().join(chain).join("root.pem"));
            succeeds(client.args(options)).to_lowercase()
        };
        let modern = connect("mldsa", &[]);
        assert!(modern.contains("signature type: mldsa65") && modern.contains("x25519mlkem768"), "{modern}");
        let classical = connect("p256", &["-sigalgs", "ecdsa_secp256r1_sha256", "-groups", "X25519"]);
        assert!(classical.contains("signature type: ecdsa"), "{classical}");
        connect("p256", &["-tls1_2"]);

        let live = json(&["analyze", &server.address, "--timeout", "60s"]);
        let stored = ["mldsa/chain.pem", "p256/chain.pem"].map(|name| self.0.path().join(name));
        assert!(stored.iter().any(|file| json(&["analyze", file.to_str().unwrap()])["chain"] == live["chain"]));
        assert_eq!(live["server"]["group"], "X25519MLKEM768");
        let is_measured = |input: &Value| input["origin"] == "measured" && input["text"] == "--kex X25519MLKEM768";
        assert!(live["assumptions"].as_array().unwrap().iter().any(is_measured));
        let is_unused = live["findings"].as_array().unwrap().iter().any(|it| it["code"] == "compression-unused");
        assert_eq!(is_unused, live["server"]["compression"].is_null());
    }
}

/// The page's fenced block of that language that holds `word`.
fn block(language: &str, word: &str) -> &'static str {
    let mut blocks = PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language));
    blocks.find(|block| block.contains(word)).expect("the page has the block")
}

/// What the fixes of an analysis tell `software` to do.
fn settings(software: &str, words: &[&str]) -> Vec<String> {
    let report = json(&[&["analyze"], words].concat());
    let all = report["fixes"].as_array().unwrap().iter().flat_map(|fix| fix["settings"].as_array().unwrap());
    all.filter(|it| it["software"] == software).map(|it| it["setting"].as_str().unwrap().into()).collect()
}

/// A shell that stops at the first failure, and finds the binary under test.
fn shell(script: &str) -> Command {
    let own = Path::new(env!("CARGO_BIN_EXE_certflight")).parent().unwrap().to_owned();
    let path = env::var_os("PATH").unwrap_or_default();
    let mut command = Command::new("sh");
    command
        .args(["-ec", script])
        .env("PATH", env::join_paths([own].into_iter().chain(env::split_paths(&path))).unwrap());
    command
}

fn succeeds(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().expect("the command starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
