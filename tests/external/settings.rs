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
    vec![
        test("settings::the_reference_serves_each_client_its_best", &nginx, |()| the_reference()),
        test("settings::nginx_does_what_its_settings_say", &nginx, |()| nginx_settings()),
        test("settings::nginx_takes_a_forwarded_certificate_up_to_its_limit", &nginx, |()| forwarded()),
        test("settings::openssl_does_what_its_settings_say", &openssl, |()| openssl_settings()),
        test("settings::mosquitto_sends_without_waiting", &mosquitto, |()| mosquitto_setting()),
        test("settings::every_route_gets_its_metrics_and_keeps_the_rest", &openssl, |()| route_commands()),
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
    let ecdsa_first =
        folder.run(&format!("nginx_for mldsa '{second}'; s_client -sigalgs ecdsa_secp256r1_sha256:mldsa65"));
    assert!(ecdsa_first.contains("signature type: mldsa65"), "{ecdsa_first}");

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
        "sed '/END/q' mldsa/chain.pem > chain.pem; nginx_with 'server {{ listen 443 ssl; ssl_certificate_key mldsa/leaf.key; {alone}\n}}'; probe"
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
    let network = "ip link add near type veth peer name far; ip link set near up; ip link set far up
        ip address add 192.0.2.1/24 dev near; ip address add 2001:db8::1/64 dev near nodad
                ip address add 192.0.2.9/24 dev far
ip nexthop add id 5 via 192.0.2.2 dev near; ip route add default nhid 5 metric 7
        ip route add 198.51.100.0/24 nexthop via 192.0.2.2 nexthop via 192.0.2.3
        ip route add 203.0.113.0/24 via 192.0.2.2 mtu lock 1400 initcwnd 4; ip route add blackhole 10.0.0.0/8
        ip -6 route add default via 2001:db8::2 proto ra expires 600 mtu 1480";
    let window = setting("Linux", "initcwnd", "chains/mldsa65.pem");
    let clamp = setting("Linux", "advmss", "chains/p256.pem --path-mtu 1420 --black-hole");
    let routes = folder.run(&format!("{network}\n{window}\n{clamp}\nip -o route show type unicast"));
    assert_eq!(
        routes.lines().filter(|it| it.contains("initcwnd 13") && it.contains("mtu 1420 advmss 1380")).count(),
        4,
        "{routes}"
    );
    assert!(
        routes.contains("192.0.2.0/24 dev near")
            && routes.contains("192.0.2.0/24 dev far")
            && routes.contains("nhid 5")
            && routes.contains("metric 7")
            && routes.matches("nexthop").count() == 2,
        "{routes}"
    );
    let of_page = folder.run(&format!("{network}\n{}\nip -o route show type unicast", block("sh", "route change")));
    assert_eq!(of_page.matches("initcwnd 16").count(), 4, "{of_page}");

    let routes = folder
        .run(&format!("{network}\n{}\nip -6 -o route", setting("Linux", "initcwnd", "chains/mldsa65.pem --ipv6")));
    let (learned, own): (Vec<&str>, Vec<&str>) = routes.lines().partition(|route| route.contains("proto ra"));
    assert!(
        learned[0].contains("expires")
            && learned[0].contains("mtu 1480")
            && own[0].contains("initcwnd")
            && ["near", "far"].iter().all(|name| routes.contains(&format!("fe80::/64 dev {name}"))),
        "{routes}"
    );

    // A connection to a peer on the own subnet starts with the window and the MSS.
    let socket = folder.run(&format!(
        "ip link add near type veth peer name far; ip address add 192.0.2.1/24 dev near; ip link set near up
        unshare --net sleep 60 & peer=$!
        is_apart() {{ [ \"$(readlink /proc/$peer/ns/net)\" != \"$(readlink /proc/self/ns/net)\" ]; }}; await is_apart
        ip link set far netns $peer; nsenter -t $peer -n sh -c 'ip address add 192.0.2.2/24 dev far; ip link set far up'
        {window}\n{clamp}
        openssl s_server -accept 192.0.2.1:443 -cert p256/chain.pem -key p256/leaf.key -www > /dev/null &
        await listens 443; nsenter -t $peer -n bash -c 'exec 3<> /dev/tcp/192.0.2.1/443; sleep 60' &
        await bash -c 'ss -Htin | grep cwnd'"
    ));
    assert!(socket.contains("cwnd:13") && socket.contains("mss:1368"), "{socket}");
}
