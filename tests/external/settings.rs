//! The reference configuration, and each setting that a fix prints as run: each is run here, and its effect seen.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::{
    common::{json, number},
    namespace::{self, Folder},
    needs::{self, test},
};

const PAGE: &str = include_str!("../../docs/configuration.md");

pub fn tests() -> Vec<Trial> {
    let routes = namespace::need();
    let openssl = needs::openssl().and(routes.clone());
    let nginx = openssl.clone().and(needs::all(&["nginx", "curl"]));
    let mosquitto = openssl.clone().and(needs::all(&["mosquitto", "nft"]));
    let far = nginx.clone().and(needs::all(&["python3"]));
    vec![
        test("settings::the_reference_serves_each_client_its_best", &nginx, |()| the_reference()),
        test("settings::nginx_does_what_its_settings_say", &nginx, |()| nginx_settings()),
        test("settings::nginx_takes_a_forwarded_certificate_up_to_its_limit", &nginx, |()| forwarded()),
        test("settings::openssl_does_what_its_settings_say", &openssl, |()| openssl_settings()),
        test("settings::mosquitto_sends_without_waiting", &mosquitto, |()| mosquitto_setting()),
        test("settings::the_first_fix_lets_in_a_client_with_only_todays_root", &nginx, |()| the_first_fix()),
        test("settings::the_default_route_gets_its_metrics", &far, |()| route_commands()),
        test("settings::a_probe_shows_that_a_larger_window_worked", &far, |()| a_probe_after_the_fix()),
    ]
}

/// The page's fenced block of that language that holds `word`, for a folder in place of `/etc/tls`.
fn block(language: &str, word: &str) -> String {
    let mut blocks = PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language));
    blocks.find(|block| block.contains(word)).expect("the page has the block").replace("/etc/tls/", "")
}

/// The setting that an analysis prints for `software`, starting with `start`. It must be marked as run.
fn setting(software: &str, start: &str, flags: &str) -> String {
    let report = json(&["analyze"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
    let fixes =
        ["fixes", "not_enough", "for_other_clients"].into_iter().flat_map(|list| report[list].as_array().unwrap());
    let mut all = fixes.flat_map(|fix| fix["settings"].as_array().unwrap());
    let found = all.find(|it| it["software"] == software && it["setting"].as_str().unwrap().contains(start));
    let found = found.unwrap_or_else(|| panic!("{flags} prints no {start}"));
    assert_eq!(found["verified"], true);
    found["setting"].as_str().unwrap().into()
}

fn the_reference() {
    let folder = Folder::with_chains(&[]);
    folder.run(&block("sh", "certflight build"));
    std::fs::write(folder.path("openssl.cnf"), block("ini", "post_quantum")).unwrap();
    let nginx = format!("nginx_with '{}'", block("nginx", "listen 443"));
    let openssl = "OPENSSL_CONF=openssl.cnf openssl s_server -nocert -ssl_config post_quantum -accept 127.0.0.1:443 -www > /dev/null & await listens 443";
    for server in [&nginx, openssl] {
        for (client, expected) in [
            ("", ["mldsa65", "X25519MLKEM768"]),
            // One that would save the hybrid's bytes unless asked, and one that lists ECDSA first.
            ("-groups '*X25519:X25519MLKEM768'", ["mldsa65", "X25519MLKEM768"]),
            ("-sigalgs ecdsa_secp256r1_sha256:mldsa65", ["mldsa65", "X25519MLKEM768"]),
            ("-sigalgs ecdsa_secp256r1_sha256 -groups X25519", ["ecdsa", "X25519"]),
            ("-groups secp384r1", ["mldsa65", "secp384r1"]),
            ("-tls1_2", ["ecdsa", "TLSv1.2"]),
        ] {
            let seen = folder.run(&format!(
                "{server}\ncat */root.pem > roots; s_client -CAfile roots -verify_return_error {client}"
            ));
            assert!(expected.iter().all(|word| seen.contains(word)), "{client}: {seen}");
        }
    }
}

fn nginx_settings() {
    let folder = Folder::with_chains(&[("mldsa", "mldsa65"), ("p256", "p256")]);
    let probed = |chain: &str, directives: &str| -> Value {
        serde_json::from_str(&folder.run(&format!("nginx_for {chain} '{directives}'; probe"))).unwrap()
    };
    folder.run("cp p256/chain.pem classical.pem; cp p256/leaf.key classical.key; cp mldsa/root.pem ca.pem");
    let second = setting("nginx", "classical.pem", "chains/mldsa65.pem");
    assert!(probed("mldsa", "")["server"]["probes"][1]["chain"].is_null());
    assert_eq!(probed("mldsa", &second)["server"]["probes"][1]["chain"], "P-256");
    let groups =
        setting("nginx", "ssl_ecdh_curve", "chains/p256.pem --server nginx --client chrome --server-groups P-521");
    let hybrid = |directive: &str| probed("p256", directive)["server"]["post_quantum_key_exchange"].take();
    assert_eq!([hybrid("ssl_ecdh_curve P-384;"), hybrid(&groups)], [false, true]);

    let both = setting("nginx", "ssl_protocols", "chains/mldsa65.pem --server nginx --tls 1.2");
    let version = |protocols: &str| probed("p256", &format!("{protocols}\n"))["server"]["version"].take();
    assert_eq!([version("ssl_protocols TLSv1.2;"), version(&both)], ["1.2", "1.3"]);

    let no_names = setting("nginx", "ssl_trusted", "chains/mldsa44.pem --ca-list 100");
    let names = |trust: &str| {
        probed("p256", &format!("ssl_verify_client on; {trust}"))["server"]["probes"][0]["requested_cas"].take()
    };
    assert_eq!([names("ssl_client_certificate ca.pem;"), names(&no_names)], [1, 0]);

    // OpenSSL 3.6 staples only a response that is about the certificate.
    folder.run("cd p256; sed '1,/END/d' chain.pem > ca.pem; : > index
        openssl ocsp -index index -CA ca.pem -rsigner chain.pem -rkey leaf.key -issuer ca.pem -cert chain.pem -respout ../staple");
    let staple =
        |switch: &str| probed("p256", &format!("ssl_stapling_file staple; {switch}"))["server"]["staple_bytes"].take();
    assert!(number(&staple("ssl_stapling on;")) > 0.0);
    assert!(staple(&setting("nginx", "ssl_stapling", "chains/mldsa44.pem --staple 3000")).is_null());

    let alone = setting("nginx", "the leaf alone", "chains/mldsa65.pem");
    let script = format!(
        "sed '/END/q' mldsa/chain.pem > chain.pem; cp mldsa/leaf.key .; nginx_with 'server {{ listen 443 ssl; {alone}\n}}'; probe"
    );
    assert_eq!(
        serde_json::from_str::<Value>(&folder.run(&script)).unwrap()["chain"]["certificates"].as_array().unwrap().len(),
        1
    );
}

fn forwarded() {
    let folder = Folder::with_chains(&[("p256", "p256"), ("mldsa44", "mldsa44"), ("mldsa65", "mldsa65")]);
    let overflowing = "chains/p256.pem --client-chain chains/mldsa65.pem --server nginx --forward-to nginx";
    let raised = setting("nginx", "large_client_header_buffers", overflowing);
    for (client, directive, flags, expected) in [
        ("mldsa44", "", &[][..], "200"),
        ("mldsa65", "", &[], "400"),
        ("mldsa65", &raised, &["--header-limit", "16384"], "200"),
    ] {
        let status = folder.run(&format!(
            "nginx_with '{directive}
                server {{ listen 127.0.0.1:80; return 200; }}
                server {{ listen 127.0.0.1:443 ssl; ssl_certificate p256/chain.pem; ssl_certificate_key p256/leaf.key;
                    ssl_verify_client optional_no_ca;
                    location / {{ proxy_pass http://127.0.0.1; proxy_set_header X-Client-Cert $ssl_client_escaped_cert; }} }}'
            curl -sk -o /dev/null -w '%{{http_code}}' --cert {client}/chain.pem --key {client}/leaf.key https://127.0.0.1/"
        ));
        let (server, client) = (folder.path("p256/chain.pem"), folder.path(&format!("{client}/chain.pem")));
        let scenario = ["analyze", &server, "--client-chain", &client, "--server", "nginx", "--forward-to", "nginx"];
        assert_eq!(status, expected, "{client} {directive}");
        assert_eq!(json(&[&scenario, flags].concat())["connects"], expected == "200", "{client} {directive}");
    }
}

fn openssl_settings() {
    let folder = Folder::with_chains(&[("p256", "p256")]);
    for (start, name) in [("ML-DSA-44", "ML-DSA-44"), ("EC ", "P-256")] {
        let command = setting("OpenSSL", &format!("genpkey -algorithm {start}"), "chains/mldsa65.pem");
        assert!(folder.run(&format!("{command}; openssl pkey -in leaf.key -text_pub -noout")).contains(name));
    }
    let groups = setting("OpenSSL", "Groups", "chains/p256.pem --kex P-384 --hello-retry");
    let hellos = |client: &str, server: &str| {
        let seen = folder.run(&format!(
            "printf 'openssl_conf=a\\n[a]\\nssl_conf=b\\n[b]\\nsystem_default=c\\n[c]\\nOptions=Bugs\\n%s\\n' '{client}' > client.cnf
            openssl s_server -accept 127.0.0.1:443 -cert p256/chain.pem -key p256/leaf.key -www {server} > /dev/null &
            await listens 443; OPENSSL_CONF=client.cnf s_client -msg"
        ));
        assert!(seen.contains("Finished"), "{client} against {server}: {seen}");
        seen.matches(", ClientHello").count()
    };
    assert_eq!([hellos("", "-groups P-384"), hellos(&groups, "-groups P-384")], [2, 1]);
    // The client still reaches other servers.
    assert_eq!([hellos(&groups, "-tls1_2"), hellos(&groups, "-groups P-256")], [1, 2]);
}

/// With Nagle's algorithm, the short segments of a flight cannot be under way together.
fn mosquitto_setting() {
    let folder = Folder::with_chains(&[("mldsa", "mldsa44")]);
    let is_prompt = |more: &str| {
        let seen = folder.run(&format!(
            "printf 'user root\\n%s\\nlistener 443 127.0.0.1\\ncertfile mldsa/chain.pem\\nkeyfile mldsa/leaf.key\\n' '{more}' > conf
            LD_LIBRARY_PATH=$(dirname \"$(command -v openssl)\")/../lib mosquitto -c conf 2> log &
            await listens 443
            # Without the client's bare ACKs, only what the server sends at once ever arrives.
            nft 'add table t; add chain t c {{ type filter hook input priority 0; }}; add rule t c tcp dport 443 tcp flags == ack ip length < 80 drop'
            timeout 3 openssl s_client -connect 127.0.0.1:443 -groups X25519 -brief < /dev/null 2>&1 || true"
        ));
        seen.contains("CONNECTION ESTABLISHED")
    };
    let no_delay = setting("mosquitto", "set_tcp_nodelay", "chains/mldsa44.pem --server mosquitto");
    assert_eq!((is_prompt(""), is_prompt(&no_delay)), (false, true));
}

fn route_commands() {
    let folder = Folder::with_chains(&[("p256", "p256")]);
    let window = setting("Linux", "initcwnd", "chains/mldsa65.pem");
    let clamp = setting("Linux", "advmss", "chains/p256.pem --path-mtu 1420 --black-hole");
    let socket = |command: &str| {
        folder.run(&format!(
            "far_away 0; {command}
            openssl s_server -accept 192.0.2.1:443 -cert p256/chain.pem -key p256/leaf.key -www > /dev/null &
            await listens 443; from_afar bash -c 'exec 3<> /dev/tcp/192.0.2.1/443; sleep 60' &
            await bash -c 'ss -Htin | grep cwnd'"
        ))
    };
    assert!(socket("").contains("cwnd:10") && socket(&window).contains("cwnd:13"));
    assert!(socket(&clamp).contains("mss:1368") && socket(&block("sh", "route change")).contains("cwnd:16"));
    let over_ipv6 = setting("Linux", "initcwnd", "chains/mldsa65.pem --ipv6");
    let route =
        folder.run(&format!("far_away 0; ip -6 route add default dev near; {over_ipv6}; ip -6 route show default"));
    assert!(route.contains("initcwnd 13"), "{route}");
}

fn a_probe_after_the_fix() {
    let folder = Folder::with_chains(&[("mldsa", "mldsa65")]);
    let probed = |command: &str| -> Value {
        let report = folder.run(&format!(
            "far_away 0.1; {command}
            nginx_with 'server {{ listen 443 ssl; ssl_certificate mldsa/chain.pem; ssl_certificate_key mldsa/leaf.key; }}'
            from_afar certflight analyze 192.0.2.1:443 --timeout 60s --json"
        ));
        serde_json::from_str(&report).unwrap()
    };
    let before = probed("");
    assert_eq!([&before["transport"]["initcwnd"], &before["transport"]["round_trips"]], [10, 3]);
    assert!((600.0..700.0).contains(&number(&before["transport"]["handshake_ms"])), "{}", before["transport"]);
    let fix = before["fixes"].as_array().unwrap().iter().find(|fix| fix["flags"][0] == "--initcwnd").unwrap();
    assert_eq!(probed(fix["settings"][0]["setting"].as_str().unwrap())["transport"]["round_trips"], 2);
}

/// The clients hold only today's root, and offer ML-DSA.
fn the_first_fix() {
    let folder = Folder::with_chains(&[("old", "p256"), ("new", "mldsa44")]);
    let (chain, root) = (folder.path("old/chain.pem"), folder.path("old/root.pem"));
    let line = format!(
        "analyze {chain} --to ml-dsa-44 --second-chain current --server nginx --client curl --client-trust {root}"
    );
    let report = json(&line.split(' ').collect::<Vec<_>>());
    let first = &report["fixes"][0];
    assert_eq!((&report["connects"], &first["effect"]), (&false.into(), &"it connects".into()));
    let fetches = |curl: &str| {
        folder.run(&format!(
            "cat old/root.pem new/root.pem > both-roots.pem
            nginx_for new 'ssl_certificate old/chain.pem; ssl_certificate_key old/leaf.key;'
            {curl} -s --resolve www.example.com:443:127.0.0.1 https://www.example.com/ || true"
        )) == "hello"
    };
    assert!(!fetches("curl --cacert old/root.pem") && fetches(first["settings"][0]["setting"].as_str().unwrap()));
}
