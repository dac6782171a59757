//! Real Chromium, curl and Go against real nginx and Caddy, and the probe against both.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::{
    common::{json, number},
    namespace::{self, Folder},
    needs::{self, test},
};

pub fn tests() -> Vec<Trial> {
    let servers = needs::all(&["nginx", "caddy", "dumpcap"]).and(needs::openssl()).and(namespace::need());
    let all = servers.clone().and(needs::all(&["chromium", "curl", "go"]));
    vec![
        test("programs::the_verdict_and_the_packets_are_those_of_the_real_pair", &all, |()| real_pairs()),
        test("programs::a_probe_counts_what_the_server_did", &servers, |()| a_probe_counts_what_the_server_did()),
        test("programs::a_probe_speaks_quic_and_reads_a_file_of_hosts", &servers, |()| quic_and_hosts()),
    ]
}

fn real_pairs() {
    let folder =
        Folder::with_chains(&[("p256", "p256"), ("pqca", "leaf=p256,ca=mldsa65,root=mldsa65"), ("mldsa", "mldsa65")]);
    let met = folder.run("source \"$TESTS/programs/meet.sh\" p256 pqca mldsa");
    assert_eq!(met.lines().count(), 16, "{met}");
    // The catalogue's newest Go may be newer than the one that is installed.
    let go = format!("go@{}", folder.run("go env GOVERSION").trim().trim_start_matches("go"));
    for line in met.lines() {
        let [client, server, chain, has_page] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (file, spelling) = (folder.path(&format!("{chain}/chain.pem")), if client == "go" { &go } else { client });
        let model = json(&["analyze", &file, "--client", spelling, "--server", server]);
        assert_eq!(model["connects"].to_string(), has_page, "{line}");
        if has_page == "true" {
            let seen = &json(&["replay", &folder.path(&format!("{client}-{server}-{chain}.pcapng"))])["handshakes"][0];
            let [planned, real] =
                [&model["transport"], &seen["observed"]].map(|it| it["server_segment_sizes"].as_array().unwrap());
            // An ECDSA signature varies by two bytes, and Chrome's hello by its ECH decoy.
            let is_near = |a: &Value, b: &Value, slack: f64| (number(a) - number(b)).abs() <= slack;
            let are_alike = planned.len() == real.len() && planned.iter().zip(real).all(|(a, b)| is_near(a, b, 2.0));
            assert!(are_alike, "{line}: planned {planned:?}, seen {real:?}");
            // Its trust anchor IDs come with an update of its root store, which a fresh profile may lack.
            let slack = if client == "chrome" { 64.0 + 190.0 } else { 0.0 };
            assert!(is_near(&model["handshake"]["client_hello_bytes"], &seen["client_hello_bytes"], slack), "{line}");
        }
    }
}

fn probed(folder: &Folder, script: &str) -> Value {
    serde_json::from_str(&folder.run(script)).unwrap()
}

fn a_probe_counts_what_the_server_did() {
    let folder = Folder::with_chains(&[("p256", "p256"), ("mldsa", "mldsa44")]);
    let with = |directives: &str| probed(&folder, &format!("nginx_for p256 '{directives}'; probe"));
    for (directives, round_trips) in [("", 2), ("ssl_ecdh_curve secp384r1;", 3), ("ssl_protocols TLSv1.2;", 3)] {
        let report = with(directives);
        assert_eq!(report["transport"]["round_trips"], round_trips, "{directives}");
        assert_eq!(report["server"]["post_quantum_key_exchange"], directives.is_empty(), "{directives}");
    }
    let mutual = with("ssl_verify_client on; ssl_client_certificate mldsa/root.pem;");
    assert_eq!(mutual["server"]["probes"][0]["requested_cas"], 1);
    assert!(mutual["handshake"]["flights"].to_string().contains("CertificateRequest"));

    let both = with("ssl_certificate mldsa/chain.pem; ssl_certificate_key mldsa/leaf.key;");
    assert_eq!([&both["server"]["probes"][0]["chain"], &both["server"]["probes"][1]["chain"]], ["ML-DSA-44", "P-256"]);
    assert_eq!(both["server"]["post_quantum_authentication"], true);
    assert!(both["clients"].as_array().unwrap().iter().all(|row| row["connects"] == true));
}

fn quic_and_hosts() {
    let folder = Folder::with_chains(&[("p256", "p256")]);
    let report = probed(&folder, "caddy_for p256; probe --transport quic");
    assert_eq!(
        (&report["server"]["group"], &report["transport"]["round_trips"]),
        (&"X25519MLKEM768".into(), &1.into())
    );
    assert_eq!(report["transport"]["server_segment_sizes"][0], 1_280);
    // nginx has no QUIC here, so nothing may be measured of it.
    let over_tcp_only = folder.run("nginx_for p256; probe --transport quic 2>&1 || true");
    assert!(over_tcp_only.contains("nothing listens for QUIC"), "{over_tcp_only}");

    let script = "caddy_for p256; printf '# ours\\n127.0.0.1 www.example.com\\n127.0.0.1:444\\n' > hosts; certflight analyze --hosts hosts --csv || true";
    let table = folder.run(script);
    let rows: Vec<&str> = table.lines().collect();
    assert!(rows[1].contains(",1.3,X25519MLKEM768,true,false,") && rows[2].contains("cannot connect"), "{table}");
}
