//! The library, as a program uses it. What compiles here is promised.

use std::time::Duration;

use certflight::{
    Algorithm, Chain, Client, Compression, ErrorKind, Group, Scenario, Server, Severity, Template, Transport, Visitors,
    analyze, choose, impact, issue, latency, replay,
};

fn ml_dsa() -> Chain {
    Chain::parse(include_bytes!("../../chains/mldsa65.pem")).unwrap()
}

#[test]
fn a_fix_applied_to_the_scenario_gives_its_figures() {
    let scenario = Scenario::default().rtt(Duration::from_millis(80));
    let analysis = analyze(&ml_dsa(), &scenario).unwrap();
    assert_eq!((analysis.server_flight_bytes(), analysis.server_segment_sizes().len()), (16_342, 13));
    assert_eq!((analysis.round_trips(), analysis.handshake_time()), (Some(3), Some(Duration::from_millis(240))));
    assert!(
        analysis
            .findings()
            .iter()
            .any(|finding| (finding.code, finding.level) == ("initial-window", Severity::Warning))
    );
    assert!(!analysis.fixes().is_empty());
    for fix in analysis.fixes() {
        let fixed = analyze(&ml_dsa(), &scenario.clone().flags(&fix.flags).unwrap()).unwrap();
        assert_eq!(
            (fixed.round_trips(), fixed.handshake_time()),
            (fix.round_trips, fix.handshake_time),
            "{}",
            fix.title
        );
    }
    assert!(analysis.to_json().starts_with(r#"{"schema_version":1"#));
}

#[test]
fn trials_give_the_percentiles_that_they_support() {
    let scenario = Scenario::default().initcwnd(13).flags(["--loss", "1%"]).unwrap();
    let latency = latency(&ml_dsa(), &scenario, 2_000, 1).unwrap();
    assert_eq!(latency.percentile(50.0), Some(Duration::from_millis(100)));
    assert!(latency.percentile(99.0) > Some(Duration::from_secs(1)));
    assert_eq!((latency.percentile(99.99), latency.percentile(f64::NAN), latency.failed()), (None, None, 0));
}

#[test]
fn typed_setters_are_the_flags() {
    let typed = Scenario::default()
        .algorithm(Algorithm::ML_DSA_87)
        .leaf_algorithm("p256".parse().unwrap())
        .group(Group::X25519)
        .compression(Some(Compression::Zlib))
        .transport(Transport::Quic)
        .loss_percent(2.5);
    let flags = "--to leaf=p256,ca=mldsa87,root=mldsa87 --kex X25519 --compress zlib --transport quic --loss 2.5%";
    let [typed, flagged] =
        [typed, Scenario::default().flags(flags.split(' ')).unwrap()].map(|it| analyze(&ml_dsa(), &it).unwrap());
    assert_eq!(typed.to_json(), flagged.to_json());
    for percent in [-1.0, 100.1, f64::NAN, f64::INFINITY] {
        assert_eq!(
            analyze(&ml_dsa(), &Scenario::default().loss_percent(percent)).unwrap_err().kind(),
            ErrorKind::Usage
        );
    }
}

#[test]
fn sizes_and_severities_are_typed() {
    let analysis = analyze(&ml_dsa(), &Scenario::default()).unwrap();
    let leaf = analysis.field_sizes()[0];
    assert_eq!((leaf.der_bytes, leaf.public_key_bytes, leaf.signature_bytes), (5_858, 1_952, 3_309));
    assert_eq!(
        (analysis.certificate_message_bytes(), analysis.compressed_message_bytes(Compression::Brotli)),
        (11_658, Some(11_119))
    );
    assert_eq!(analysis.findings()[0].level, Severity::Warning);
}

#[test]
fn a_failed_read_keeps_its_source_and_standard_input_is_never_read() {
    fn as_released<T: Clone + Eq + Send + Sync + std::panic::UnwindSafe + std::panic::RefUnwindSafe>(_: &T) {}
    let error = Scenario::default().flags(["--client-chain", "no/such.pem"]).unwrap_err();
    as_released(&error);
    let source = std::error::Error::source(&error).unwrap().downcast_ref::<std::io::Error>().unwrap();
    assert_eq!(source.kind(), std::io::ErrorKind::NotFound);
    for flag in ["--client-chain", "--password-file", "--staple", "--ca-list", "--client-device"] {
        assert!(Scenario::default().flags([flag, "-"]).unwrap_err().to_string().contains("standard input"), "{flag}");
    }
}

#[test]
fn a_capture_is_explained() {
    let replay = replay(&include_bytes!("../../pcaps/kernel/lossless-mldsa65.pcap")[..], None).unwrap();
    let handshake = replay.handshakes().next().unwrap();
    assert_eq!((handshake.agrees, handshake.causes[0].code), (Some(true), "initial-window"));
    assert_eq!(replay.warnings().len(), 0);
}

#[test]
fn bad_input_is_an_error_of_its_kind() {
    assert_eq!(Chain::parse(b"hello").unwrap_err().kind(), ErrorKind::Input);
    assert_eq!(replay(&b"hello"[..], None).unwrap_err().kind(), ErrorKind::Input);
    assert_eq!(Scenario::default().flags(["--rtt", "fast"]).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(analyze(&ml_dsa(), &Scenario::default().mtu(20)).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(analyze(&ml_dsa(), &Scenario::default().rtt(Duration::MAX)).unwrap_err().kind(), ErrorKind::Usage);
}

/// The command writes it in parts, and with another writer.
#[test]
fn a_replay_has_the_same_json_as_the_command() {
    for path in ["pcaps/kernel/loss-mldsa44-s14-s2-s5-syn1.pcap", "pcaps/field/stack-limit.pcap"] {
        let own = certflight::replay(std::fs::File::open(path).unwrap(), None).unwrap().to_json();
        assert_eq!(own, crate::common::text(&["replay", path, "--json"]).trim_end());
    }
}

#[test]
fn each_common_client_has_its_result_against_a_typed_server() {
    let (nginx, classical): (Server, _) = ("nginx".parse().unwrap(), issue(&Template::new(Algorithm::P256)).unwrap());
    let firefox = |scenario: &Scenario| {
        let clients = analyze(&ml_dsa(), scenario).unwrap().clients();
        clients.into_iter().find(|client| client.name.starts_with("firefox")).unwrap()
    };
    let scenario = Scenario::default().server(&nginx);
    let refused = firefox(&scenario);
    assert_eq!((refused.connects, refused.reason.as_deref()), (Some(false), Some("Firefox 153 offers no ML-DSA-65")));
    let served = firefox(&scenario.second_chain(&classical.chain));
    assert_eq!((served.connects, served.round_trips), (Some(true), Some(2)));
    assert_eq!("caddy".parse::<Client>().unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn a_captured_client_is_held_to_its_offer() {
    let firefox = Client::from_capture(&include_bytes!("../../pcaps/programs/firefox-nginx.pcap")[..]).unwrap();
    assert!(!analyze(&ml_dsa(), &Scenario::default().client(&firefox)).unwrap().connects());
}

#[test]
fn impact_weighs_the_visitors_and_choose_gives_flags_that_hold() {
    let today = Chain::parse(include_bytes!("../../chains/p256.pem")).unwrap();
    let mut visitors = Visitors::read(&b"rtt_ms,client,count\n20,chrome,6\n20,toaster,1\n"[..]).unwrap();
    visitors.add(&"firefox".parse().unwrap(), Duration::from_millis(30), 3).unwrap();
    let change = Scenario::default().algorithm(Algorithm::ML_DSA_65);
    let result = impact(&today, &change, Some(&visitors)).unwrap();
    let effect = result.effect();
    assert_eq!((effect.cannot_connect_percent, effect.slower_percent, result.unknown_percent()), (30.0, 60.0, 10.0));
    assert_eq!(
        (effect.median_added_time, &*result.clients()[1].title),
        (Some(Duration::from_millis(20)), "Firefox 153")
    );
    for (scenario, visitors) in [(&change, &Visitors::default()), (&Scenario::default(), &visitors)] {
        assert_eq!(impact(&today, scenario, Some(visitors)).unwrap_err().kind(), ErrorKind::Usage);
    }

    let best = choose(&today, &Scenario::default()).unwrap().choices().remove(0);
    let chosen = analyze(&today, &Scenario::default().flags(&best.flags).unwrap()).unwrap();
    assert_eq!(
        (best.security_level, chosen.round_trips(), chosen.server_flight_bytes()),
        (2, Some(2), best.server_flight_bytes)
    );
}

#[test]
fn an_issued_chain_is_the_one_that_build_writes() {
    let template = Template::new(Algorithm::ML_DSA_44).leaf_algorithm(Algorithm::P256).names(["a.example"]).seed(7);
    let (issued, folder) = (issue(&template).unwrap(), tempfile::tempdir().unwrap());
    let line = "build --alg leaf=p256,ca=mldsa44,root=mldsa44 --name a.example --seed 7 --out";
    crate::common::text(&crate::common::words(line, &[folder.path().to_str().unwrap()]));
    let written =
        ["chain.pem", "root.pem", "leaf.key"].map(|name| std::fs::read_to_string(folder.path().join(name)).ok());
    assert!(!format!("{issued:?}").contains("PRIVATE"));
    assert_eq!(written, [Some(issued.chain.to_pem()), Some(issued.root.to_pem()), issued.leaf_key]);
    for wrong in [template.clone().names(["a b"]), template.clone().intermediates(200), template.days(1)] {
        assert_eq!(issue(&wrong).unwrap_err().kind(), ErrorKind::Usage);
    }
}
