//! Every command and the library see one server, one capture and one "today" alike.

use std::{fs, time::Duration};

use certflight::{Chain, Client, Scenario, Visitors};
use rayon::prelude::*;
use rustls::crypto::aws_lc_rs::kx_group::{SECP384R1, X25519MLKEM768};
use serde_json::{Value, json};

use crate::{
    common::{Dice, TempFile, json, number, run, words},
    server::Server,
};

const CAPTURES: [&str; 4] =
    ["programs/chrome-nginx", "programs/firefox-caddy-quic", "programs/mbedtls-mosquitto-tls12", "field/long-ca-list"];

/// One server, as the commands name it and as the library reads it.
struct Subject {
    arguments: String,
    chain: Chain,
}

fn file(name: &str) -> Subject {
    let arguments = format!("chains/{name}.pem");
    Subject { chain: Chain::parse(&fs::read(&arguments).unwrap()).unwrap(), arguments }
}

fn live(server: Server) -> Subject {
    let arguments = server.start();
    Subject { chain: Chain::fetch(&arguments, &Scenario::default()).unwrap(), arguments }
}

fn capture(name: &str) -> Subject {
    let [packets, keys] = ["pcap", "keys"].map(|ending| format!("pcaps/{name}.{ending}"));
    let chain = Chain::from_capture(fs::File::open(&packets).unwrap(), Some(&fs::read(&keys).unwrap())).unwrap();
    Subject { arguments: format!("{packets} --keylog {keys}"), chain }
}

fn report(line: &str) -> Value {
    json(&line.split_whitespace().collect::<Vec<_>>())
}

fn status(line: &str) -> Option<i32> {
    run(&words(line, &[])).status.code()
}

/// Draws a question about `subject` and asks it in each way. Returns whether it connects.
fn assert_same_answer(subject: &Subject, dice: &mut Dice) -> bool {
    let client = dice.pick(&["chrome", "firefox", "curl", "go@1.26", "node", "jdk", "mbedtls"]);
    let rtt = dice.between(10, 200);
    let flags = [
        dice.pick(&["--to p256", "--to ml-dsa-44", "--to leaf=p256,ca=ml-dsa-44", "--to ed25519"]),
        dice.pick(&["", "", "--server nginx", "--server caddy", "--server node"]),
        dice.pick(&["", "", "--second-chain current", "--initcwnd 4", "--mtu 1400", "--tls 1.3", "--staple 900"]),
    ];
    let (shared, flags) = (format!("{} {}", subject.arguments, flags.join(" ")), flags.join(" "));
    let asked = format!("{shared} --client {client} --rtt {rtt}ms");

    let analysis = report(&format!("analyze {asked}"));
    let (connects, transport) = (analysis["connects"] == true, &analysis["transport"]);
    let (flight, time) = (&analysis["handshake"]["server_flight_bytes"], transport["handshake_ms"].as_f64());
    let cell = report(&format!("sweep {asked} --trials 50"))["cells"][0].take();
    assert_eq!(
        [&cell["connects"], &cell["round_trips"], &cell["server_flight_bytes"]],
        [&analysis["connects"], &transport["round_trips"], flight],
        "sweep {asked}"
    );
    // Each trial draws the phase of the hosts' timers, which moves a device's time within this range.
    let [least, most] = [0, 1].map(|end| transport["handshake_ms_range"][end].as_f64());
    assert!((least..=most).contains(&cell["handshake_ms"]["p50"].as_f64()), "sweep {asked}");

    let visitors = TempFile::with(format!("rtt_ms,client\n{rtt},{client}\n"));
    let impact = report(&format!("impact {shared} --visitors {}", visitors.path()));
    let shares = [analysis["connects"] == false, analysis["connects"].is_null()].map(|it| if it { 100.0 } else { 0.0 });
    assert_eq!([&impact["cannot_connect_percent"], &impact["unknown_percent"]], shares, "impact {asked}");
    let before = analysis["baseline"]["transport"]["handshake_ms"].as_f64();
    let added = time.filter(|_| connects).zip(before).map(|(after, before)| (after - before).max(0.0));
    let micros = |millis: Option<f64>| millis.map(|it| (it * 1e3).round());
    assert_eq!(micros(impact["added_ms"]["p50"].as_f64()), micros(added), "impact {asked}");

    let scenario = Scenario::default().flags(flags.split_whitespace()).unwrap();
    let (client, rtt): (Client, _) = (client.parse().unwrap(), Duration::from_millis(rtt));
    let own = certflight::analyze(&subject.chain, &scenario.clone().client(&client).rtt(rtt)).unwrap();
    let own: Value = serde_json::from_str(&own.to_json()).unwrap();
    for key in ["verdict", "connects", "handshake", "transport", "baseline", "clients", "findings", "fixes"] {
        assert_eq!(own[key], analysis[key], "{key} of {asked}");
    }
    let mut visitors = Visitors::default();
    visitors.add(&client, rtt, 1).unwrap();
    let own = certflight::impact(&subject.chain, &scenario, Some(&visitors)).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&own.to_json()).unwrap()["changes"], impact["changes"], "{asked}");
    connects
}

fn assert_same_answers(subjects: &[Subject]) {
    let cases: Vec<(u64, &Subject)> = (0..).zip(subjects.iter().cycle().take(12)).collect();
    let connects: Vec<bool> =
        cases.par_iter().map(|&(seed, subject)| assert_same_answer(subject, &mut Dice::new(seed))).collect();
    assert!(connects.contains(&true) && connects.contains(&false), "{connects:?}");
}

#[test]
fn analyze_sweep_impact_and_the_library_agree_on_files() {
    assert_same_answers(&["p256", "rsa2048"].map(file));
}

#[test]
fn analyze_sweep_impact_and_the_library_agree_on_live_servers() {
    let plain = Server::default();
    let servers = [
        Server { is_tls12: true, ..plain },
        Server { only_group: Some(SECP384R1), ..plain },
        Server { has_ml_dsa: true, ..plain },
        Server { cas: 150, ..plain },
    ];
    assert_same_answers(&servers.map(live));
}

#[test]
fn analyze_sweep_impact_and_the_library_agree_on_captures() {
    assert_same_answers(&CAPTURES.map(capture));
}

#[test]
fn replay_and_analyze_agree_on_a_change_to_a_capture() {
    for arguments in CAPTURES.map(|name| capture(name).arguments) {
        let replayed = report(&format!("replay {arguments}"))["handshakes"][0].take();
        let flight = report(&format!("analyze {arguments}"))["handshake"]["server_flight_bytes"].take();
        // The server's QUIC transport parameters and its ticket of TLS 1.2 are assumed, not copied.
        let slack = 40.0;
        assert!((number(&flight) - number(&replayed["server_flight_bytes"])).abs() <= slack, "{arguments}: {flight}");
        for change in ["--to ed25519", "--to ml-dsa-65", "--to rsa4096 --kex X25519"] {
            let migration = report(&format!("replay {arguments} {change}"))["handshakes"][0]["migration"].take();
            let analysis = report(&format!("analyze {arguments} {change}"));
            assert_eq!(
                [&migration["connects"], &migration["round_trips"]],
                [&analysis["connects"], &analysis["transport"]["round_trips"]],
                "{arguments} {change}"
            );
        }
    }
    let chrome = report("replay pcaps/programs/chrome-nginx.pcap --to ed25519")["handshakes"][0]["migration"].take();
    assert_eq!([&chrome["connects"], &chrome["not_offered"]], [&json!(false), &json!(["Ed25519"])]);
}

#[test]
fn a_long_ca_list_counts_in_every_command_and_in_the_baseline() {
    let server = Server { cas: 150, ..Server::default() }.start();
    let sweep = report(&format!("sweep {server} --trials 1"));
    assert_eq!(sweep["cells"][0]["round_trips"], 3);
    assert!(sweep["measured"].as_array().unwrap().contains(&json!("--ca-list 150")), "{}", sweep["measured"]);
    let choice = report(&format!("choose {server}"))["choices"][0].take();
    assert!(choice["round_trips"] == 3 && number(&choice["server_flight_bytes"]) > 20_000.0, "{choice}");
    assert_eq!(status(&format!("analyze {server} --baseline {server} --fail-on-regression")), Some(0));
    // A flag that overrides what was measured is a change, and today keeps the list.
    let changed = report(&format!("analyze {server} --to p256 --ca-list none"));
    assert_eq!([&changed["baseline"]["transport"]["round_trips"], &changed["transport"]["round_trips"]], [3, 2]);
}

#[test]
fn a_baseline_has_the_path_and_the_client_of_what_it_is_compared_with() {
    let times = |line: String| {
        let report = report(&line);
        [&report["baseline"], &report].map(|figures| number(&figures["transport"]["handshake_ms"]))
    };
    for name in CAPTURES {
        let (packets, keys) = (format!("pcaps/{name}.pcap"), format!("--keylog pcaps/{name}.keys"));
        let [before, after] = times(format!("analyze {packets} --baseline {packets} {keys}"));
        assert_eq!(before, after, "{name}");
    }
    for name in &CAPTURES[..2] {
        let line = format!("analyze chains/p256.pem --baseline pcaps/{name}.pcap --keylog pcaps/{name}.keys");
        assert_eq!(times(line), [100.0, 100.0], "{name}");
    }
    let [before, after] = times(format!("analyze {} --baseline chains/p256.pem", capture(CAPTURES[0]).arguments));
    assert!(before == after && after > 400.0, "{before} {after}");
}

#[test]
fn a_live_baseline_keeps_both_of_its_chains() {
    let server = Server { has_ml_dsa: true, ..Server::default() }.start();
    let against = |chain: &str| status(&format!("analyze {chain} --baseline {server} --fail-on-regression"));
    assert_eq!([against(&server), against("chains/mldsa44.pem")], [Some(0), Some(1)]);
}

#[test]
fn each_client_negotiates_its_own_group_with_a_live_server() {
    let server = Server { only_group: Some(SECP384R1), ..Server::default() }.start();
    let negotiated = report(&format!("analyze {server} --client curl"))["negotiated"].take();
    assert_eq!([&negotiated["group"], &negotiated["hello_retry"]], [&json!("secp384r1"), &json!(true)]);
    // It has a share for P-384.
    assert_eq!(report(&format!("analyze {server} --client rustls"))["negotiated"]["hello_retry"], false);
}

#[test]
fn no_what_if_touches_today() {
    let today = report("analyze chains/p256.pem --client chrome --server nginx");
    for what_if in ["--second-chain chains/mldsa65.pem", "--pad 20000"] {
        let line =
            format!("analyze chains/p256.pem --client chrome --server nginx {what_if} --baseline chains/p256.pem");
        assert_eq!(report(&line)["baseline"]["handshake"], today["handshake"], "{what_if}");
        assert_eq!(status(&format!("{line} --fail-on-regression")), Some(1), "{what_if}");
    }
}

#[test]
fn a_stack_is_that_program_at_both_ends() {
    for program in ["jdk", "go@1.26", "rustls", "openssl", "node"] {
        let [short, long] = [format!("--stack {program}"), format!("--client {program} --server {program}")]
            .map(|flags| report(&format!("analyze chains/rsa2048.pem --compress zlib {flags}")));
        for key in ["negotiated", "handshake", "transport", "clients", "findings", "fixes"] {
            assert_eq!(short[key], long[key], "{key} of {program}");
        }
    }
}

#[test]
fn a_library_of_a_users_own_has_its_framing_and_its_settings() {
    let library = TempFile::with(
        r#"programs_version = 1
        [[program]]
        name = "tiny"
        version = "1"
        like = "openssl@3.6"
        roles = ["client", "server"]
        [program.stack]
        source = "Ours"
        framing = { fragment_bytes = 512, hellos = "each-record", handshake = "each-record", traffic = "each-record" }
        request_extensions = []
        tickets = { format = "session-id", count = 0, nonce_bytes = 0 }
        tls12 = {}
        [[program.facts]]
        source = "Ours"
        recipes.chain_file.setting = "tiny_chain: {content}"
        "#,
    );
    let report = report(&format!("analyze chains/mldsa65.pem --programs {} --server tiny", library.path()));
    let writes = report["handshake"]["flights"][1]["write_sizes"].as_array().unwrap();
    assert_eq!(writes.iter().map(number).fold(0.0, f64::max), 512.0 + 22.0);
    let tried = [&report["fixes"], &report["not_enough"]].map(Value::to_string).concat();
    assert!(tried.contains(r#""setting":"tiny_chain: the leaf alone","software":"tiny""#), "{tried}");
}

#[test]
fn a_probe_cannot_tell_whether_a_server_could_load_a_new_key() {
    let server = Server::default().start();
    let connects = |flags: &str| report(&format!("analyze {server} --to ml-dsa-44 {flags}"))["connects"].take();
    assert_eq!(
        [connects(""), connects("--server nginx@debian13"), connects("--server nginx@debian12")],
        [Value::Null, json!(true), json!(false)]
    );
    assert!(
        report(&format!("choose {server}"))["verdict"].as_str().unwrap().starts_with("If the server can load its key")
    );
}

#[test]
fn a_probe_makes_the_named_clients_own_offer() {
    let server = Server { only_group: Some(X25519MLKEM768), ..Server::default() }.start();
    let connects = |client: &str| report(&format!("analyze {server} --client {client}"))["connects"].take();
    assert_eq!([connects("go@1.24"), connects("go@1.22")], [true, false]);
}
