//! Named clients and servers: who connects, who refuses, and what is then advised.

use serde_json::Value;

use crate::common::{json, refusal, run, text};

fn words(line: &str) -> Vec<&str> {
    ["analyze"].into_iter().chain(line.split(' ')).collect()
}

fn analyze(line: &str) -> Value {
    json(&words(line))
}

fn errors(report: &Value) -> String {
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "error");
    findings.map(|finding| finding["message"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

const PQ_CAS: &str = "chains/p256.pem --to leaf=p256,ca=ml-dsa-44,root=ml-dsa-44";

#[test]
fn a_refusal_names_who_refuses_and_the_error_and_gives_no_time() {
    let client_chain = "chains/p256.pem --client-chain chains/mldsa65.pem";
    for (line, expected) in [
        ("chains/mldsa65.pem --client firefox --server nginx".into(), "no suitable signature algorithm"),
        ("chains/mldsa65.pem --server caddy".into(), "failed to parse private key"),
        ("chains/mldsa65.pem --stack go@1.26".into(), "Go 1.26 cannot use a key of ML-DSA-65"),
        ("chains/mldsa65.pem --client chrome --server nginx --transport quic".into(), "offers no ML-DSA-65 over QUIC"),
        ("chains/mldsa65.pem --tls 1.2".into(), "no shared cipher"),
        (format!("{PQ_CAS} --client firefox --server nginx"), "The client refuses: Firefox 153 cannot verify"),
        (
            format!("{PQ_CAS} --client go@1.26 --server nginx"),
            "The server refuses: Go 1.26 offers no ML-DSA-44 for CAs",
        ),
        (format!("{PQ_CAS} --client go@1.26 --server caddy"), "The client refuses"),
        (format!("{PQ_CAS} --server nginx+openssl@3.0"), "ca md too weak"),
        ("chains/p256.pem --client mbedtls@2.28 --tls 1.3".into(), "goes no higher than TLS 1.2"),
        ("chains/p256.pem --client jdk@25 --kex X25519MLKEM768".into(), "JDK 25 has no X25519MLKEM768"),
        ("chains/p256.pem --client chrome --kex X448".into(), "no suitable key share"),
        ("chains/p256.pem --client node --transport quic".into(), "has no QUIC"),
        ("chains/p256.pem --client mbedtls@4.1 --pad 16000".into(), "-0x0087"),
        ("chains/p256.pem --client go@1.26 --transport quic --pad 15000".into(), "CRYPTO_BUFFER_EXCEEDED"),
        ("chains/mldsa65.pem --server tomcat+openssl --pad 2000".into(), "Tomcat 11 takes 17,408 B"),
        (format!("{client_chain} --server jdk@25"), "Empty client certificate chain"),
        (format!("{client_chain} --server nginx --forward-to nginx"), "large_client_header_buffers"),
        (format!("{client_chain} --server nginx --forward-to node --forward-as url-pem-chain"), "431"),
    ] {
        let report = analyze(&line);
        assert_eq!(report["connects"], false, "{line}");
        assert!(errors(&report).contains(expected), "{line}: {}", errors(&report));
        assert!(
            report["transport"]["handshake_ms"].is_null() && report["transport"]["round_trips"].is_null(),
            "{line}"
        );
        assert_eq!(run(&words(&format!("{line} --max-round-trips 9"))).status.code(), Some(1), "{line}");
        for fix in report["fixes"].as_array().unwrap() {
            let flags: Vec<&str> = fix["flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap()).collect();
            assert_eq!(analyze(&format!("{line} {}", flags.join(" ")))["connects"], true, "{line}: {flags:?}");
        }
    }
}

#[test]
fn the_terms_follow_from_both_ends() {
    for (programs, version, group, is_retried, round_trips) in [
        ("--client chrome --server nginx", "1.3", "X25519MLKEM768", false, 2),
        ("--client chrome --server envoy@1.39", "1.3", "X25519", false, 2),
        ("--client chrome --server nginx --kex P-384", "1.3", "secp384r1", true, 3),
        ("--client wolfssl --server caddy", "1.3", "secp256r1", false, 2),
        ("--client mbedtls@2.28 --server mosquitto", "1.2", "X25519", false, 3),
    ] {
        let report = analyze(&format!("chains/p256.pem {programs}"));
        let terms = &report["negotiated"];
        assert_eq!([&terms["version"], &terms["group"]], [version, group], "{programs}");
        assert_eq!(
            (&terms["hello_retry"], &report["transport"]["round_trips"]),
            (&is_retried.into(), &round_trips.into()),
            "{programs}"
        );
        assert!(!report["findings"].to_string().contains("split-client-hello"), "{programs}");
    }
}

#[test]
fn compression_and_a_staple_reach_only_the_clients_that_ask() {
    let with =
        |client: &str, flags: &str| analyze(&format!("chains/rsa2048.pem --server nginx --client {client} {flags}"));
    assert_eq!(with("chrome", "--compress brotli")["negotiated"]["compression"], "brotli");
    assert!(with("safari", "--compress brotli")["negotiated"]["compression"].is_null());
    assert!(with("chrome", "--compress brotli --staple 500")["negotiated"]["compression"].is_null());
    assert_eq!(
        [
            &with("chrome", "--staple 500")["chain"]["staple_bytes"],
            &with("curl", "--staple 500")["chain"]["staple_bytes"]
        ],
        [500, 0]
    );
}

#[test]
fn each_client_gets_its_chain_and_a_second_one_lets_everyone_in() {
    let gets = |line: &str| -> Vec<String> {
        let rows = analyze(line)["clients"].take();
        rows.as_array().unwrap().iter().map(|row| row["chain"].as_str().unwrap_or("-").into()).collect()
    };
    let line = "chains/p256.pem --to ml-dsa-65 --server nginx";
    assert_eq!(gets(line), ["ML-DSA-65", "-", "-", "ML-DSA-65", "ML-DSA-65", "-", "-"]);
    let fixes = analyze(line)["fixes"].take();
    assert_eq!(fixes[0]["flags"], serde_json::json!(["--client-trust", "current,new"]));
    assert_eq!(fixes[1]["flags"], serde_json::json!(["--second-chain", "current"]));
    assert!(
        fixes[1]["caveats"].to_string().contains("Until then it breaks Chrome 156, curl 8.23 and Node 26"),
        "{fixes}"
    );
    let others = analyze("chains/mldsa65.pem --stack rustls");
    assert_eq!(others["for_other_clients"][0]["flags"][0], "--second-chain");
    assert_eq!(others["for_other_clients"][0]["settings"][0]["software"], "rustls");
    assert_eq!(others["for_other_clients"][0], others["fixes"][0]);
    let both = gets(&format!("{line} --second-chain current"));
    assert!(both.iter().zip(gets(line)).all(|(now, before)| if before == "-" {
        now.starts_with("P-256")
    } else {
        *now == before
    }));
    // rustls lists ML-DSA last.
    assert_eq!(analyze(&format!("{line} --second-chain current --client rustls"))["negotiated"]["second_chain"], true);
    assert!(
        analyze(&format!("{PQ_CAS} --server nginx --second-chain current"))["findings"]
            .to_string()
            .contains("chain-replaced")
    );
}

#[test]
fn only_an_unnamed_client_is_held_to_every_librarys_limit() {
    assert!(errors(&analyze("chains/mldsa65.pem --pad 6000")).contains("mbedTLS"));
    assert_eq!(errors(&analyze("chains/mldsa65.pem --pad 6000 --client chrome")), "");
}

#[test]
fn a_round_trip_for_the_clients_chain_is_in_the_verdict_and_the_gate() {
    let line = "chains/p256.pem --client-chain chains/mldsa65.pem --client-to ml-dsa-87";
    let report = analyze(line);
    assert_eq!([&report["transport"]["round_trips"], &report["transport"]["client_chain_round_trips"]], [2, 1]);
    let verdict =
        "P-256 with a client of ML-DSA-87 adds no round trip (175 ms until the server is done), and still takes 3";
    assert!(report["verdict"].as_str().unwrap().starts_with(verdict), "{}", report["verdict"]);
    assert!(report["fixes"].to_string().contains("--client-to"));
    let status = |most| run(&words(&format!("{line} --max-round-trips {most}"))).status.code();
    assert_eq!((status(2), status(3)), (Some(1), Some(0)));
}

#[test]
fn a_full_queue_has_its_own_warning() {
    let report = analyze("chains/mldsa65.pem --rate 100Mbit --queue 4");
    let findings = report["findings"].to_string();
    assert!(findings.contains("queue-overflow") && !findings.contains("link-rate"), "{findings}");
}

#[test]
fn quic_has_the_servers_own_datagrams_and_window_and_no_setting_that_it_lacks() {
    let over_quic =
        |server: &str| analyze(&format!("chains/mldsa65.pem --transport quic --quic-token --server {server}"));
    let (go, nginx) = (over_quic("go@1.27"), over_quic("nginx"));
    assert_eq!(
        [&go["transport"]["server_segment_sizes"][1], &nginx["transport"]["server_segment_sizes"][1]],
        [1_280, 1_200]
    );
    assert_eq!([&go["transport"]["initcwnd"], &nginx["transport"]["initcwnd"]], [32, 10]);
    assert!(nginx["transport"]["round_trips"] == 2 && !nginx["fixes"].to_string().contains("--initcwnd"));
}

#[test]
fn starttls_adds_its_round_trips() {
    for (protocol, round_trips) in [("smtp", 5), ("imap", 4), ("postgres", 3)] {
        let report = analyze(&format!("chains/p256.pem --starttls {protocol}"));
        assert_eq!(
            (&report["transport"]["round_trips"], &report["fits"]),
            (&round_trips.into(), &true.into()),
            "{protocol}"
        );
    }
}

#[test]
fn a_sweep_gives_a_refused_cell_no_time() {
    let cells = json(&["sweep", "chains/mldsa65.pem", "--client", "chrome,firefox", "--trials", "50"])["cells"].take();
    assert_eq!(
        (&cells[0]["round_trips"], &cells[1]["connects"], &cells[1]["failed"]),
        (&3.into(), &false.into(), &50.into())
    );
    assert!(cells[1]["round_trips"].is_null() && cells[1]["handshake_ms"]["p50"].is_null());
}

#[test]
fn programs_are_listed_and_a_wrong_name_or_role_is_refused() {
    assert!(json(&["programs"])["programs"].as_array().unwrap().iter().any(|row| row["name"] == "nginx@1.31"));
    assert!(refusal(&words("chains/p256.pem --client chrom")).contains("nearest: chrome"));
    assert!(refusal(&words("chains/p256.pem --server chrome")).contains("not known as a server"));
    assert!(
        refusal(&words("chains/p256.pem --programs Cargo.toml")).contains("Cargo.toml: line 1: not a file of programs")
    );
    assert!(
        analyze("chains/p256.pem --client chrome@200")["notes"].to_string().contains("newer than any that is known")
    );
}

#[test]
fn a_refusal_is_offered_the_version_or_the_protocol_that_ends_it() {
    for (flags, title) in [
        ("--client go@1.26", "upgrade the client to Go 1.27"),
        ("--server nginx@1.22+openssl@3.0", "upgrade the server to nginx 1.23.4 on OpenSSL 3.5"),
        ("--tls 1.2", "enable TLS 1.3"),
    ] {
        let fixes = analyze(&format!("chains/mldsa44.pem {flags}"))["fixes"].take();
        assert!(fixes.as_array().unwrap().iter().any(|fix| fix["title"] == title), "{flags}: {fixes}");
    }
}

#[test]
fn browsers_lead_a_report_only_where_they_are_expected() {
    let report = |flags: &str| text(&words(&format!("chains/mldsa65.pem {flags}")));
    for flags in ["--server nginx", "--client chrome", "--client chrome,curl"] {
        assert!(report(flags).contains("Firefox 153"), "{flags}");
    }
    for flags in ["--client curl", "--client curl,node", "--client-tcp esp-idf --app mqtt"] {
        let report = report(flags).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(!report.contains("Firefox") && report.contains("no other kind of client"), "{report}");
    }
    assert!(report("--client-tcp esp-idf").contains("name it with --client"));
    assert!(report("--app mqtt").contains("2 of 4 common clients cannot connect: Go 1.26, JDK 25."));
    assert!(report("--client curl --verbose").contains("Firefox 153 offers no ML-DSA-65"));
}

#[test]
fn the_library_that_a_program_is_taken_to_have_is_in_the_default_report() {
    let eap = "--client-chain chains/p256.pem --transport eap-tls --server freeradius@3.2.1";
    for (flags, assumed) in [
        ("--server nginx", "nginx 1.31 on OpenSSL 3.6"),
        ("--server nginx@1.22 --client curl,node", "nginx 1.22 on OpenSSL 3.0"),
        (eap, "FreeRADIUS 3.2.1 on OpenSSL 3.0"),
    ] {
        let report = text(&words(&format!("chains/p256.pem {flags}"))).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(report.split("Assumed:").nth(1).unwrap().contains(assumed), "{report}");
    }
}

#[test]
fn a_client_that_gets_the_classical_chain_is_named_over_either_transport() {
    let report = |client: &str| {
        analyze(&format!("chains/p256.pem --to ml-dsa-44 --server nginx --second-chain current --client {client}"))
    };
    let quic = &report("chrome")["quic"];
    assert_eq!(quic["verdict"], "Over QUIC Chrome 156 gets the classical chain (P-256), which fits in one round trip.");
    assert_eq!(quic["second_chain"], true);
    assert_eq!(report("firefox")["notes"][0], "Here Firefox 153 gets the classical chain (P-256).");
}

#[test]
fn an_old_version_has_no_new_ability_and_an_open_library_no_verdict() {
    let (yes, no, unknown) = (Value::Bool(true), Value::Bool(false), Value::Null);
    for (flags, expected) in [
        ("--server nginx@1.22", &no),
        ("--server nginx@debian12", &no),
        ("--server nginx@debian13", &yes),
        ("--server nginx@1.26", &unknown),
        ("--server tomcat@10", &no),
        ("--client curl@ubuntu24.04", &no),
        ("--client python@3.11", &unknown),
        ("--client python@3.11+openssl@3.5", &yes),
        ("--client go@1.22", &no),
        ("--client firefox@999", &unknown),
        ("--client gnutls@3.8.13 --second-chain chains/p256.pem", &no),
    ] {
        assert_eq!(&analyze(&format!("chains/mldsa65.pem {flags}"))["connects"], expected, "{flags}");
    }
    assert!(
        analyze("chains/pqca.pem --second-chain chains/p256.pem --server jdk@21 --client go@1.24")["connects"]
            .is_null()
    );
    let haproxy = analyze("chains/mldsa65.pem --second-chain chains/p256.pem --server haproxy --client curl");
    assert_eq!(haproxy["negotiated"]["second_chain"], true);
}

#[test]
fn the_listing_says_from_which_version() {
    let listing = json(&["programs"]);
    let since = |name: &str, ability: &str| {
        let row = listing["support"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
        let cell = row["abilities"].as_array().unwrap().iter().find(|cell| cell["ability"] == ability).unwrap();
        format!("{} {} {}", cell["supported"], cell["version"], cell["library"]).replace('"', "")
    };
    assert_eq!(since("go", "ML-KEM"), "true 1.24 null");
    assert_eq!(since("nginx", "signs with ML-DSA"), "true null OpenSSL 3.5");
    assert_eq!(since("jdk", "accepts ML-DSA"), "false null null");
    assert_eq!(since("schannel", "accepts ML-DSA"), "null null null");
}
