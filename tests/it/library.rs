//! The library, as a program uses it. What compiles here is promised.

use std::time::Duration;

use certflight::{
    Algorithm, Chain, Compression, ErrorKind, Group, Scenario, Severity, Transport, analyze, latency, replay,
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
        analysis.findings().iter().any(|finding| (finding.code, finding.severity) == ("initial-window", "warning"))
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
