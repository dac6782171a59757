//! The `replay` command: its flags, its outputs and its exit status.

use std::fs;

use serde_json::{Value, json};

use crate::{common, common::number};

const WINDOW: &str = "pcaps/kernel/lossless-mldsa65.pcap";
const WINDOW_KEYS: &str = "pcaps/kernel/lossless-mldsa65.keys";
const RSA: &str = "pcaps/kernel/lossless-rsa2048.pcap";
const RSA_KEYS: &str = "pcaps/kernel/lossless-rsa2048.keys";

fn handshake(words: &[&str]) -> Value {
    common::json(&[&["replay"], words].concat())["handshakes"][0].clone()
}

fn source<'a>(handshake: &'a Value, name: &str) -> &'a Value {
    &handshake["inputs"].as_array().unwrap().iter().find(|input| input["name"] == name).unwrap()["source"]
}

#[test]
fn the_verdict_comes_first_and_the_assumptions_last() {
    let text = common::text(&["replay", WINDOW]);
    let lines: Vec<&str> = text.lines().collect();
    assert!(
        lines[0].starts_with("The handshake took 303.5 ms, and 100.")
            && lines[0].ends_with("13 segments, and the server's window is 10.")
    );
    assert!(lines[1].starts_with("The model agrees: 13 of 13 segments match"), "{text}");
    assert!(lines[lines.len() - 3].contains("Assumed: rate unlimited, cc cubic, stack openssl"), "{text}");
}

#[test]
fn a_cause_names_the_frames_around_its_wait() {
    assert_eq!(handshake(&[WINDOW])["causes"][0]["frames"], json!([16, 26]));
}

#[test]
fn a_fix_gives_what_the_same_flag_gives() {
    for (capture, flags, action, saving) in [
        (WINDOW, &["--initcwnd", "13"][..], "raise the server's initcwnd to 13", 100.0),
        ("pcaps/kernel/nagle-mldsa44-iw32.pcap", &["--nagle=off"], "set TCP_NODELAY before the handshake", 80.0),
        ("pcaps/kernel/loss-mldsa65-s11.pcap", &["--drop", "none"], "the same path without the loss", 156.0),
        ("pcaps/kernel/slow-link-p256-128kbit.pcap", &["--rate", "unlimited"], "a link too fast to matter", 289.0),
    ] {
        let fix = &handshake(&[capture])["causes"][0]["fix"];
        assert_eq!(fix["action"], action);
        assert!((number(&fix["saves_ms"]) - saving).abs() < 5.0, "{fix}");
        assert_eq!(fix["handshake_ms"], handshake(&[&[capture], flags].concat())["model"]["handshake_ms"], "{action}");
    }
}

#[test]
fn doing_without_a_hello_retry_saves_one_round_trip() {
    let cause = &handshake(&["pcaps/kernel/hello-retry-rsa2048-mtu1492-iw20.pcap"])["causes"][0];
    assert_eq!(cause["code"], "hello-retry");
    assert!((number(&cause["fix"]["saves_ms"]) - 60.0).abs() < 3.0, "{cause}");
}

#[test]
fn each_input_is_given_inferred_or_assumed() {
    let (filled, roomy) = (handshake(&[WINDOW, "--rtt", "100ms"]), handshake(&[RSA]));
    assert_eq!(
        [source(&filled, "rtt"), source(&filled, "initcwnd"), source(&filled, "cc")],
        ["given", "inferred", "assumed"]
    );
    assert_eq!([source(&roomy, "rtt"), source(&roomy, "initcwnd")], ["inferred", "assumed"]);
    assert_eq!((&roomy["path"]["initcwnd"], &roomy["path"]["initcwnd_at_least"]), (&Value::Null, &json!(3)));
}

#[test]
fn a_wrong_flag_fails_the_check_and_leaves_the_causes_alone() {
    assert!(common::run(&["replay", WINDOW, "--check"]).status.success());
    for wrong in [["--initcwnd", "64"], ["--rtt", "50ms"], ["--mtu", "1400"], ["--stack", "rustls"], ["--drop", "s13"]]
    {
        let output = common::run(&[&["replay", WINDOW, "--check"], &wrong[..]].concat());
        assert_eq!(output.status.code(), Some(1), "{wrong:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("disagrees with 1 of 1"));
        assert_eq!(handshake(&[&[WINDOW], &wrong[..]].concat())["causes"][0]["code"], "initial-window");
    }
}

#[test]
fn a_check_with_nothing_to_compare_fails() {
    assert!(common::text(&["replay", WINDOW, "--stream", "7"]).contains("matches none of the capture's 1 handshake"));
    assert_eq!(common::run(&["replay", WINDOW, "--stream", "7", "--check"]).status.code(), Some(1));
}

#[test]
fn migration_predicts_the_capture_of_the_migrated_server() {
    let real = handshake(&[WINDOW]);
    for (keys, is_assumed) in [(&["--keylog", RSA_KEYS][..], false), (&[], true)] {
        let migration = &handshake(&[&[RSA, "--to", "ml-dsa-65"], keys].concat())["migration"];
        assert_eq!(migration["chain_assumed"], is_assumed);
        assert_eq!(
            [&migration["baseline_round_trips"], &migration["round_trips"], &migration["server_segments"]],
            [2, 3, 13]
        );
        assert!((number(&migration["server_flight_bytes"]) - number(&real["server_flight_bytes"])).abs() < 32.0);
        assert!((number(&migration["handshake_ms"]) - number(&real["observed"]["handshake_ms"])).abs() < 5.0);
    }
}

#[test]
fn the_chain_is_written_only_where_it_is_visible_and_over_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("chain.pem");
    let path = file.to_str().unwrap();
    assert!(common::refusal(&["replay", WINDOW, "--write-chain", path]).contains("--keylog"));
    assert!(!file.exists());

    let words = ["replay", WINDOW, "--keylog", WINDOW_KEYS, "--write-chain", path];
    common::text(&words);
    let sent = &handshake(&[WINDOW])["certificate_message_bytes"];
    assert_eq!(&common::json(&["analyze", path])["chain"]["certificate_message_bytes"], sent);
    assert!(common::refusal(&words).contains("--force"));
}

#[test]
fn not_even_force_replaces_the_capture() {
    let copy = tempfile::NamedTempFile::new().unwrap();
    let content = fs::read(format!("{}/{RSA}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    fs::write(&copy, &content).unwrap();
    let path = copy.path().to_str().unwrap();
    assert!(common::refusal(&["replay", path, "--html", path, "--force"]).contains("already reads"));
    assert_eq!(fs::read(&copy).unwrap(), content);
}

#[test]
fn csv_has_a_column_for_each_cause() {
    let csv = common::text(&["replay", WINDOW, "--csv"]);
    let rows: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let cell = |name| rows[1][rows[0].iter().position(|&column| column == name).unwrap()];
    assert_eq!(
        [cell("initcwnd"), cell("agrees"), cell("main_cause"), cell("loss_ms")],
        ["10", "true", "initial-window", "0"]
    );
    assert_eq!(cell("initial_window_ms"), handshake(&[WINDOW])["causes"][0]["ms"].to_string());
    assert_eq!(cell("certificate_count"), "");
}

#[test]
fn the_ladder_shows_lost_and_resent_packets_with_their_messages() {
    let text = common::text(&["replay", "pcaps/kernel/loss-p256-s2.pcap", "--packets"]);
    let has_line = |parts: &[&str]| text.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    assert!(has_line(&["lost", "x", "s2 1,404 B", "…Certificate, CertificateVerify, Finished"]), "{text}");
    assert!(has_line(&["8", "971.2", "s3 1,404 B", "[again: tail loss probe]"]), "{text}");
}

#[test]
fn standard_input_gives_the_same_report() {
    let capture = fs::File::open(format!("{}/{WINDOW}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let output = common::command(&["replay", "-"]).stdin(capture).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), common::text(&["replay", WINDOW]));
}

#[cfg(unix)]
#[test]
fn ctrl_c_reports_what_an_open_pipe_has_brought() {
    use std::{
        io::Write,
        process::{Command, Stdio},
    };
    let mut command = common::command(&["replay", "-", "--json"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the program is reading once this is written.
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(&fs::read("pcaps/field/haproxy-both-legs.pcap").unwrap()).unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("Interrupted"), "{output:?}");
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["capture"]["handshakes"], 6);
}

#[test]
fn bad_input_is_refused_with_the_file_and_the_cause() {
    for (words, expected) in [
        (&["absent.pcap"][..], "absent.pcap: "),
        (&["pcaps"], "pcaps: "),
        (&["chains/p256.pem"], "chains/p256.pem: this is a PEM file"),
        (&[WINDOW, "--keylog", "chains/p256.pem"], "chains/p256.pem: this is not a key log"),
        (&[WINDOW, "--address", "example.com"], "--sni"),
        (&[WINDOW, "--initcwnd", "0"], "--initcwnd"),
    ] {
        let message = common::refusal(&[&["replay"], words].concat());
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_flag_that_the_capture_answers_is_said_to_have_no_effect() {
    let output = common::run(&["replay", WINDOW, "--hello-retry"]);
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("--hello-retry has no effect"));
}

#[test]
fn the_flags_of_each_fix_give_its_time() {
    let replayed = |flags: &Value| {
        let flags = flags.as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        common::json(&["replay", WINDOW, "--keylog", WINDOW_KEYS].into_iter().chain(flags).collect::<Vec<_>>())["handshakes"][0].clone()
    };
    let entry = replayed(&json!([]));
    let (window, smaller) = (&entry["causes"][0]["fix"], entry["chain_fixes"].as_array().unwrap());
    assert_eq!(window["flags"], json!(["--initcwnd", "13"]));
    assert_eq!(replayed(&window["flags"])["model"]["handshake_ms"], window["handshake_ms"]);
    assert!(!smaller.is_empty() && !window["settings"].as_array().unwrap().is_empty());
    for fix in smaller {
        assert_eq!(replayed(&fix["flags"])["migration"]["handshake_ms"], fix["handshake_ms"], "{fix}");
    }
}

#[test]
fn a_round_trip_that_the_tolerance_hides_is_a_disagreement() {
    // The capture of three round trips, as if on a LAN.
    let capture = fs::read("pcaps/kernel/lossless-mldsa65.pcap").unwrap();
    let mut reader = pcap_file::pcap::PcapReader::new(&capture[..]).unwrap();
    let mut writer = pcap_file::pcap::PcapWriter::with_header(Vec::new(), reader.header()).unwrap();
    while let Some(packet) = reader.next_packet() {
        let packet = packet.unwrap();
        let faster =
            pcap_file::pcap::PcapPacket::new(packet.timestamp() / 25, packet.orig_len(), packet.data().to_vec());
        writer.write_packet(&faster.unwrap()).unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, writer.into_inner()).unwrap();
    let replayed = |window| {
        common::json(&["replay", file.path().to_str().unwrap(), "--initcwnd", window])["handshakes"][0].clone()
    };
    let (right, wrong) = (replayed("10"), replayed("20"));
    assert_eq!((&right["observed"]["round_trips"], &right["agrees"]), (&3.into(), &true.into()));
    assert_eq!(
        (&wrong["comparison"]["time_agrees"], &wrong["comparison"]["segments_agree"]),
        (&true.into(), &true.into())
    );
    assert_eq!(wrong["agrees"], false);
}
